//! Scans, sorts, selections and random fills, against the same done on the host.

use std::cmp::Ordering;

use occa_runtime::{Device, Mode, Number};

use crate::support::{Outcome, assert_fails};

/// SYCL is left out, since it takes minutes to build these kernels, and runs the same ones as OpenCL.
macro_rules! tests {
    ($($test:ident),*) => {$(
        mod $test {
            on_every_back_end!(@ $test: serial Serial, openmp OpenMp, cuda Cuda, hip Hip, opencl OpenCl);
        }
    )*};
}

tests!(
    scans_match_the_host,
    a_sort_by_key_is_stable,
    a_sort_puts_nans_last,
    a_selection_keeps_the_order,
    random_fills_have_their_distribution
);

/// Empty, within a tile, around the end of one, and enough for several groups on the host.
const LENGTHS: [usize; 7] = [0, 1, 2, 255, 4096, 4097, 300_001];

/// Numbers that look random, with all 64 bits in use.
fn scrambled(len: usize) -> impl Iterator<Item = u64> {
    (1..=len as u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(0xbf58_476d_1ce4_e5b9))
}

fn scans_match_the_host(device: &Device) -> Outcome {
    for len in LENGTHS {
        let host: Vec<i32> = scrambled(len + 1).map(|bits| bits as i32).collect();
        let mut sums = vec![0_i32];
        for (i, term) in host[1..].iter().enumerate() {
            sums.push(sums[i].wrapping_add(*term));
        }
        let x = device.upload(&host)?.slice(1..)?;
        let out = device.zeros(len)?;
        out.inclusive_scan(&x)?;
        assert!(out.to_vec()? == sums[1..], "{len}");
        x.exclusive_scan(&x)?;
        assert!(x.to_vec()? == sums[..len], "{len}");
    }
    // The sums of this many tiles are more than one tile themselves.
    let halves = device.upload(&vec![0.5; 2048 * 2048 + 1])?;
    halves.inclusive_scan(&halves)?;
    assert!(halves.to_vec()?.iter().zip(1..).all(|(sum, count)| *sum == 0.5 * f64::from(count)));
    assert_fails(halves.slice(1..3)?.inclusive_scan(&halves.slice(..2)?), "overlaps the values in part");
    assert_fails(halves.inclusive_scan(&halves.slice(1..)?), "the lengths differ");
    Ok(())
}

fn check_sort_by_key<T: Number>(device: &Device, host: Vec<T>) -> Outcome {
    let mut expected: Vec<[u32; 3]> = (0..host.len() as u32).map(|i| [i, !i, 7]).collect();
    let keys = device.upload(&host)?;
    let values = device.upload(&expected)?;
    keys.sort_by_key(&values)?;
    let key = |value: &[u32; 3]| host[value[0] as usize];
    expected.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
    assert!(values.to_vec()? == expected, "{} of {}", host.len(), std::any::type_name::<T>());
    assert!(keys.to_vec()?.into_iter().eq(expected.iter().map(key)));
    Ok(())
}

fn a_sort_by_key_is_stable(device: &Device) -> Outcome {
    for len in LENGTHS {
        check_sort_by_key(device, scrambled(len).map(|bits| (bits >> 56) as i8).collect())?;
    }
    check_sort_by_key(device, scrambled(9000).map(|bits| bits & 0xf0f0_0f0f_00ff_ff00).collect())?;
    // Magnitudes that are far apart, with many equal keys among the small ones.
    check_sort_by_key(device, scrambled(140_000).map(|bits| (bits as i64 >> (bits % 61)) as u64).collect())?;
    let keys = device.zeros::<i8>(4)?;
    assert_fails(keys.sort_by_key(&keys), "overlap their keys");
    Ok(())
}

fn a_sort_puts_nans_last(device: &Device) -> Outcome {
    let infinity = f32::INFINITY;
    let x = device.upload(&[-f32::NAN, 0.0, infinity, -1.5, -0.0, f32::NAN, 1e-45, -infinity, -2.0])?;
    x.sort()?;
    let expected = [-infinity, -2.0, -1.5, 0.0, -0.0, 1e-45, infinity, -f32::NAN, f32::NAN];
    assert_eq!(x.cast::<u32>()?.to_vec()?, expected.map(f32::to_bits));

    let mut host: Vec<f32> = scrambled(140_000).map(|bits| bits as i64 as f32).collect();
    let x = device.upload(&host)?;
    x.sort()?;
    let wide = device.upload(&host.iter().map(|key| f64::from(*key)).collect::<Vec<_>>())?;
    device.upload(&host)?.sort_by_key(&wide)?;
    host.sort_by(f32::total_cmp);
    assert!(wide.to_vec()?.into_iter().eq(host.iter().map(|key| f64::from(*key))));
    assert!(x.to_vec()? == host);
    Ok(())
}

fn a_selection_keeps_the_order(device: &Device) -> Outcome {
    for len in LENGTHS {
        let host: Vec<u64> = scrambled(len).collect();
        let mask: Vec<u8> = host.iter().map(|bits| (bits % 3) as u8).collect();
        let x = device.upload(&host)?;
        let selected = x.select(&device.upload(&mask)?)?.to_vec()?;
        assert!(selected.iter().eq(host.iter().filter(|bits| *bits % 3 != 0)), "{len}");
        assert!(x.select(&device.zeros::<u8>(len)?)?.is_empty());
    }
    Ok(())
}

fn random_fills_have_their_distribution(device: &Device) -> Outcome {
    let words = device.zeros::<u64>(1)?;
    words.fill_random(0)?;
    assert_eq!(words.to_vec()?, [0xe169_c58d_6627_e8d5], "Philox's published answer for zeros");
    assert_fails(words.fill_normal(0), "normal numbers are floats");

    let x = device.zeros::<f32>(100_001)?;
    let moments = || Ok::<_, occa_runtime::Error>([x.sum()?, x.dot(&x)?].map(|sum| sum / x.len() as f32));
    x.fill_random(1)?;
    let [mean, square] = moments()?;
    assert!((mean - 0.5).abs() < 0.005 && (square - 1.0 / 3.0).abs() < 0.005, "{mean} {square}");
    x.fill_normal(1)?;
    let [mean, square] = moments()?;
    assert!(mean.abs() < 0.015 && (square - 1.0).abs() < 0.02, "{mean} {square}");
    x.slice(..0)?.fill_normal(1)?;
    Ok(())
}

/// It takes 32 GB, so it runs only on a large GPU.
#[test]
fn more_than_2_to_the_31_elements() -> Outcome {
    let device = okl_testing::open(Mode::Cuda);
    if device.info().memory_bytes < 40 << 30 {
        return Ok(());
    }
    let len = (1 << 31) + (1 << 28) + 12_345_usize;
    let order = device.zeros::<u32>(len)?;
    order.fill(1)?;
    order.exclusive_scan(&order)?;
    let flags = device.zeros::<u8>(len)?;
    let count_wrong = |condition: &str| {
        unsafe { flags.assign(condition, &[("order", (&order).into()), ("n", len.into())]) }?;
        order.select(&flags).map(|wrong| wrong.len())
    };
    assert_eq!(count_wrong("order != i")?, 0);

    unsafe { flags.assign("i % 1000 != 0", &[]) }?;
    let selected = order.select(&flags)?;
    assert_eq!(selected.len(), len - len.div_ceil(1000));
    assert_eq!(selected.slice(selected.len() - 1..)?.to_vec()?, [len as u32 - 1]);
    drop(selected);

    // The multiples of 1000 come first, and then the others.
    flags.sort_by_key(&order)?;
    let first = len.div_ceil(1000);
    assert_eq!(count_wrong(&format!("order != (i < {first} ? i * 1000 : i - {first} + (i - {first}) / 999 + 1)"))?, 0);

    order.fill_random(0)?;
    let sum = order.sum()?;
    order.sort()?;
    let before = order.slice(..len - 1)?;
    let after = order.slice(1..)?;
    let descents = flags.slice(1..)?;
    unsafe { descents.assign("a > b", &[("a", (&before).into()), ("b", (&after).into())]) }?;
    assert_eq!((descents.max()?, order.sum()?), (0, sum));
    Ok(())
}
