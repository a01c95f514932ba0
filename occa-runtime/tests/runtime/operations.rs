use occa_runtime::{Device, Mode};

use crate::support::{Outcome, assert_fails};

on_every_back_end!(
    reductions_match_the_host,
    reductions_repeat_bit_for_bit,
    gather_and_scatter_check_their_indices,
    an_expression_fills_each_element,
);

fn reductions_match_the_host(device: &Device) -> Outcome {
    let host: Vec<i32> = (0..5_000_003_i32).map(|i| i.wrapping_mul(40_503) % 100_000 - 40_000).collect();
    let all = device.upload(&host)?;
    for len in [0, 1, 255, 2049, host.len() - 1] {
        let x = all.slice(1..1 + len)?;
        let host = || host[1..1 + len].iter().copied();
        assert_eq!(x.sum()?, host().fold(0, i32::wrapping_add), "{len}");
        assert_eq!(x.dot(&x)?, host().fold(0_i32, |sum, x| sum.wrapping_add(x.wrapping_mul(x))), "{len}");
        assert_eq!(x.min()?, host().min().unwrap_or(i32::MAX), "{len}");
    }
    assert_fails(all.dot(&all.slice(1..)?), "the lengths differ");
    let floats = device.upload(&[f32::NAN, -2.0, f32::NAN, -3.0])?;
    assert_eq!((floats.max()?, floats.slice(..0)?.max()?), (-2.0, f32::NEG_INFINITY));
    Ok(())
}

fn reductions_repeat_bit_for_bit(device: &Device) -> Outcome {
    let host: Vec<f64> = (1..300_000).map(|i| f64::from(i).sin() * 1e3).collect();
    let x = device.upload(&host)?;
    let stream = device.create_stream()?;
    let first = x.sum()?;
    assert!((first - host.iter().sum::<f64>()).abs() < 1e-6);
    for pending in (0..10).map(|_| stream.sum(&x)).collect::<Vec<_>>() {
        assert_eq!(pending?.wait()?.to_bits(), first.to_bits());
    }
    Ok(())
}

fn gather_and_scatter_check_their_indices(device: &Device) -> Outcome {
    let values = device.upload(&[10, 20, 30])?;
    let out = device.zeros::<i32>(3)?;
    let order = device.upload(&[2, 0, 1])?;
    out.gather(&values, &order)?;
    assert_eq!(out.to_vec()?, [30, 10, 20]);
    out.scatter(&values, &order)?;
    assert_eq!(out.to_vec()?, [20, 30, 10]);
    assert_fails(out.scatter(&values, &device.upload(&[-1, 0, 3])?), "an index to scatter by is not within 3 elements");
    assert_eq!(out.to_vec()?, [20, 30, 10]);
    assert_fails(out.gather(&device.zeros(0)?, &order), "not within 0 elements");
    assert_fails(out.gather(&out, &order), "overlaps");
    Ok(())
}

fn an_expression_fills_each_element(device: &Device) -> Outcome {
    let counts = device.upload(&[1_u8, 4, 9])?;
    let y = device.upload(&[0.5, 0.25, 0.0])?;
    let operands = [("a", 10.0.into()), ("n", (&counts).into()), ("y", (&y).into())];
    unsafe { y.assign("a * sqrt((double) n) + y + i", &operands) }?;
    assert_eq!(y.to_vec()?, [10.5, 21.25, 32.0]);
    assert_fails(unsafe { y.assign("b", &operands) }, "`b`");
    assert_fails(
        unsafe { y.slice(1..)?.assign("n", &operands) },
        "the operand `n` has 3 elements, but the result has 2",
    );
    Ok(())
}

#[test]
fn narrow_integers_wrap() -> Outcome {
    let device = Device::open(Mode::Serial)?;
    let signed = device.upload(&[100_i8, 100])?;
    let unsigned = device.upload(&[65_535_u16; 2])?;
    assert_eq!((signed.sum()?, unsigned.dot(&unsigned)?), (-56, 2));
    assert_eq!(device.upload(&[u64::MAX - 1, 3])?.max()?, u64::MAX - 1);
    Ok(())
}

#[test]
fn the_users_defines_do_not_reach_them() -> Outcome {
    let device = Device::open("{mode: 'Serial', kernel: {defines: {share: 0, total: 'x'}}}")?;
    assert_eq!(device.upload(&[1, 2])?.sum()?, 3);
    Ok(())
}
