//! The Check device: findings are errors, and a faulty launch harms nothing.

use occa_runtime::{Arg, Device, Error, Kernel, Mode, Options, Source};

use crate::support::{Outcome, assert_fails, assert_passed, is_child, this_test};

const KERNELS: &str = "
@kernel void shift(int n, const int *from, int *to) {
  for (int i = 0; i < n; ++i; @tile(4, @outer, @inner)) to[i] = from[i + 1];
}
@kernel void twice(int n, int *x) {
  for (int i = 0; i < n; ++i; @tile(4, @outer, @inner)) x[0] += 1;
  for (int i = 0; i < n; ++i; @tile(4, @outer, @inner)) x[n + i] = 1;
}
struct Span { @globalPtr int *data; long n; };
@kernel void fill(const Span span) {
  for (int i = 0; i < span.n; ++i; @tile(4, @outer, @inner)) span.data[i] = i;
}";

fn kernel(device: &Device, name: &str) -> occa_runtime::Result<Kernel> {
    device.build_module(Source::text("checked.okl", KERNELS), &Options::new())?.kernel(name)
}

#[test]
fn a_stray_write_is_an_error_and_touches_nothing() -> Outcome {
    let device = Device::open(Mode::Check)?;
    let shift = kernel(&device, "shift")?;
    let from = device.upload(&[1, 2, 3, 4])?;
    let to = device.zeros::<i32>(3)?;
    assert_fails(unsafe { shift.launch((3, &from, &to.slice(..2)?)) }, "`to[2]` is out of bounds");
    assert_eq!(to.to_vec()?, [2, 3, 0]);
    unsafe { shift.launch((3, &from, &to)) }?;
    assert_eq!(to.to_vec()?, [2, 3, 4]);
    Ok(())
}

#[test]
fn arguments_that_overlap_can_race() -> Outcome {
    let device = Device::open(Mode::Check)?;
    let shift = kernel(&device, "shift")?;
    let x = device.upload(&[1, 2, 3, 4, 5])?;
    unsafe { shift.launch((2, &x, &x.slice(3..)?)) }?;
    assert_fails(unsafe { shift.launch((2, &x, &x)) }, "`from` and `to` lead to the same memory");
    Ok(())
}

#[test]
fn each_launch_reports_the_faults_of_all_its_blocks() -> Outcome {
    let device = Device::open(Mode::Check)?;
    let twice = kernel(&device, "twice")?;
    let x = device.zeros::<i32>(4)?;
    let recording = device.record(|| unsafe { twice.launch((4, &x)) })?;
    for outcome in [unsafe { twice.launch((4, &x)) }, unsafe { recording.replay() }] {
        let Err(Error::Findings { findings, .. }) = outcome else { panic!("{outcome:?}") };
        let headings: Vec<_> = findings.iter().filter_map(|finding| finding.split(':').next()).collect();
        assert_eq!(headings, ["error[race]", "error[out-of-bounds]"]);
    }
    // Looking for the earlier access of a race repeats no effect.
    assert_eq!(x.to_vec()?[0], 8);
    Ok(())
}

#[test]
fn a_pointer_inside_a_struct_is_judged_by_its_allocation() -> Outcome {
    let device = Device::open(Mode::Check)?;
    let fill = kernel(&device, "fill")?;
    let x = device.zeros::<i32>(3)?;
    let launch = |n: u64| unsafe { fill.launch([Arg::value(&[x.as_raw() as u64, n])]) };
    launch(3)?;
    assert_eq!(x.to_vec()?, [0, 1, 2]);
    assert_fails(launch(4), "error[out-of-bounds]");
    Ok(())
}

#[test]
fn the_environment_makes_the_best_device_a_checking_one() -> Outcome {
    if !is_child() {
        return assert_passed(this_test().env("OKL_CHECK", "1").output()?);
    }
    let device = Device::best()?;
    assert_eq!(device.mode(), Mode::Check);
    assert_eq!(device.upload(&vec![2; 5000])?.sum()?, 10_000);
    Ok(())
}
