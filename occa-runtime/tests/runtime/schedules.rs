//! No schedule and no rewrite for a GPU changes a bit of a result, at any size.

use occa_runtime::{Device, Kernel, Mode, Module, Options, Source};

use crate::support::{Outcome, assert_fails, take_turn};

const KERNELS: [&str; 7] = ["stream", "element", "guarded", "product", "tree", "uneven", "scatter"];
const SIZES: [usize; 9] = [0, 1, 2, 5, 6, 12, 13, 38, 2500];
/// A CPU's drivers build slowly, so they get only the first, which has every kind of part.
const SCHEDULES: [&str; 9] = [
    "lanes=2x2 groups=2x2 pack=3 unroll=4 pad=1 blocks=2",
    "default",
    "pack=5 pad=2",
    "groups=3",
    "groups=4x3 unroll=16",
    "lanes=4 pack=7",
    "lanes=1x6 groups=2",
    "lanes=3 blocks=1",
    "groups=1x2 pack=2",
];

fn build(device: &Device, options: &Options) -> occa_runtime::Result<Module> {
    device.build_module(Source::text("schedules.okl", include_str!("schedules.okl")), options)
}

/// The bits that `kernel` leaves in `y`.
fn results(kernel: &Kernel, n: usize) -> occa_runtime::Result<Vec<u64>> {
    let length = 64 * n + 4096;
    let x = kernel.device().upload(&Vec::from_iter((0..length).map(|i| (i as f64 * 0.618_034).fract())))?;
    let y = kernel.device().upload(&Vec::from_iter((0..length).map(|i| (i % 10) as f64)))?;
    unsafe { kernel.launch((n, &x, &y)) }?;
    Ok(y.to_vec()?.into_iter().map(f64::to_bits).collect())
}

fn results_are_those_of_the_plain_code(mode: Mode) -> Outcome {
    let _turn = take_turn(mode);
    let device = okl_testing::open(mode);
    let plain = build(&device, &Options::new().optimize(false))?;
    let schedules = if device.info().is_gpu { &SCHEDULES[..] } else { &SCHEDULES[..1] };
    for &schedule in schedules {
        let scheduled = build(&device, &Options::new().schedule(schedule))?;
        for name in KERNELS {
            let kernel = scheduled.kernel(name)?;
            for n in SIZES {
                let is_same = results(&kernel, n)? == results(&plain.kernel(name)?, n)?;
                assert!(is_same, "`{name}` differs for n = {n} with {:?}", kernel.schedules());
            }
        }
    }

    let scheduled = build(&device, &Options::new().schedule("lanes=2x2 groups=2x2 pack=3 pad=1"))?;
    let got = |name| scheduled.kernel(name).map(|kernel| kernel.schedules().concat());
    assert_eq!(got("stream")?, "lanes=2 groups=2 pack=3");
    assert_eq!(got("guarded")?, "lanes=2x2 groups=2 pack=3 pad=1");
    assert_eq!(got("product")?, "lanes=2x2 groups=2x2 pack=3 pad=1");
    assert_eq!(got("uneven")?, "lanes=2");
    Ok(())
}

#[test]
fn cuda() -> Outcome {
    results_are_those_of_the_plain_code(Mode::Cuda)
}

#[test]
fn hip() -> Outcome {
    results_are_those_of_the_plain_code(Mode::Hip)
}

#[test]
fn opencl() -> Outcome {
    results_are_those_of_the_plain_code(Mode::OpenCl)
}

#[test]
fn sycl() -> Outcome {
    results_are_those_of_the_plain_code(Mode::Sycl)
}

#[test]
fn cuda_matrix_instructions_keep_every_bit() -> Outcome {
    let _turn = take_turn(Mode::Cuda);
    let device = okl_testing::open(Mode::Cuda);
    if device.info().architecture != "sm_90" {
        okl_testing::skip("sm_90", "no other GPU has its matrix instructions used");
    }
    let build = |options| device.build_module(Source::text("products.okl", include_str!("products.okl")), &options);
    let plain = build(Options::new().optimize(false))?;
    for schedule in ["pack=2 matrix=1", "pack=8 pad=1 matrix=4", "pack=13 matrix=1"] {
        let scheduled = build(Options::new().schedule(schedule))?;
        for name in ["gradient", "lift", "twice", "extremes"] {
            let kernel = scheduled.kernel(name)?;
            assert!(kernel.schedules()[0].contains("matrix"), "`{name}` has {:?}", kernel.schedules());
            for n in SIZES {
                let is_same = results(&kernel, n)? == results(&plain.kernel(name)?, n)?;
                assert!(is_same, "`{name}` differs for n = {n} with {:?}", kernel.schedules());
            }
        }
    }
    Ok(())
}

#[test]
fn a_malformed_schedule_is_refused() {
    let device = okl_testing::open(Mode::Serial);
    let build = |schedule| build(&device, &Options::new().schedule(schedule));
    assert_fails(build("pak=2"), "`pak` is no part of a schedule; these are: lanes, groups, pack");
    assert_fails(build("plain; pack=0"), "`pack=0` needs whole numbers from 1 to 1024");
    assert_fails(build("groups=2x2x2"), "`groups` takes 2");
}

on_every_back_end!(a_guard_on_a_huge_number_is_not_assumed);

fn a_guard_on_a_huge_number_is_not_assumed(device: &Device) -> Outcome {
    let text = "@kernel void mark(int n, long first, int *y) {
      for (int i = n - 1; i >= 0; --i; @tile(4, @outer, @inner)) if (i >= first) y[i] = 1;
    }";
    let mark = device.build_kernel(Source::text("mark.okl", text), "mark", &Options::new().schedule("groups=2"))?;
    for (first, marked) in [(i64::MAX, 0), (3, 13), (i64::MIN, 16)] {
        let y = device.zeros::<i32>(16)?;
        unsafe { mark.launch((16, first, &y)) }?;
        assert_eq!(y.to_vec()?.iter().sum::<i32>(), marked);
    }
    Ok(())
}
