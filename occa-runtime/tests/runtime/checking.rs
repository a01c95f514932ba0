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

#[test]
fn restrict_is_broken_only_by_written_bytes_that_two_parameters_reach() -> Outcome {
    let text = "@kernel void add(int n, @restrict const int *a, const int *b, int *sum) {
      for (int i = 0; i < n; ++i; @tile(4, @outer, @inner)) sum[i] = a[i] + b[i];
    }";
    let device = Device::open(Mode::Check)?;
    let add = device.build_kernel(Source::text("add.okl", text), "add", &Options::new())?;
    let x = device.upload(&[1, 2, 3, 4])?;
    let y = device.zeros::<i32>(4)?;
    unsafe { add.launch((4, &x, &x, &y)) }?;
    unsafe { add.launch((4, &x, &y, &y)) }?;
    unsafe { add.launch((2, &x, &y, &x.slice(2..)?)) }?;
    assert_eq!(x.to_vec()?, [1, 2, 4, 8]);
    assert_fails(unsafe { add.launch((4, &x, &y, &x)) }, "`sum[0]` is also reached through `a`");
    Ok(())
}

#[test]
fn undefined_integer_arithmetic_is_found() -> Outcome {
    let faults = [
        ("y[i] = most + 1;", "2147483647 + 1 overflows `int`"),
        ("y[i] = least - 1;", "-2147483648 - 1 overflows `int`"),
        ("y[i] = 4L * most * most;", "overflows `long`"),
        ("y[i] = -least;", "0 - -2147483648 overflows"),
        ("y[i] = least / (i - 1);", "the division of -2147483648 by -1 overflows"),
        ("y[i] = most; y[i] *= 2;", "2147483647 * 2 overflows"),
        ("int count = most; y[i] = count++;", "2147483647 + 1 overflows"),
        ("y[i] = 1u << (32 + i);", "a 32-bit integer is shifted by 32"),
        ("long bits = 1; bits >>= i - 1; y[i] = bits;", "a 64-bit integer is shifted by -1"),
    ];
    let defined = "unsigned char small = 255; small += 255; int unset; int idle = unset + most + most;
                   y[i] = (1 << (31 + i)) + (most + 1u) + (most + 1L) + small;";
    let mut text = String::new();
    for (number, body) in faults.iter().map(|(body, _)| *body).chain([defined]).enumerate() {
        text += &format!(
            "@kernel void k{number}(int least, int most, int *y) {{
               for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) {{ {body} }} }}\n"
        );
    }
    let device = Device::open(Mode::Check)?;
    let module = device.build_module(Source::text("arithmetic.okl", text), &Options::new())?;
    let y = device.zeros::<i32>(1)?;
    let launch = |number: usize| unsafe { module.kernel(&format!("k{number}"))?.launch((i32::MIN, i32::MAX, &y)) };
    for (number, (_, message)) in faults.iter().enumerate() {
        assert_fails(launch(number), message);
    }
    launch(faults.len())?;
    assert_eq!(y.to_vec()?, [i32::MIN + 254]);
    Ok(())
}
