//! A failed `assert` is an error of its launch, and harms nothing.

use occa_runtime::{Device, Error, Kernel, Options, Result, Source};

use crate::support::Outcome;

on_every_back_end!(
    a_failure_stops_its_lane,
    a_failure_stops_its_group_and_launch,
    a_failure_stops_a_replay,
    an_assertion_guards_what_follows
);

fn kernel(device: &Device, name: &str) -> Result<Kernel> {
    device.build_module(Source::text("assertions.okl", include_str!("assertions.okl")), &Options::new())?.kernel(name)
}

#[track_caller]
fn assert_fails_at(line: u32, launched: Result<()>) {
    let Err(Error::Assertion { message, .. }) = launched else { panic!("{launched:?}") };
    assert!(message.contains(&format!("--> assertions.okl:{line}:")), "{message}");
}

/// The numbers from 0 to 63, but for one.
fn indices_with(position: usize, value: i32) -> Vec<i32> {
    let mut indices: Vec<_> = (0..64).collect();
    indices[position] = value;
    indices
}

fn a_failure_stops_its_lane(device: &Device) -> Outcome {
    let scatter = kernel(device, "scatter")?;
    let x = device.zeros::<i32>(64)?;
    let wild = device.upload(&indices_with(37, i32::MAX))?;
    assert_fails_at(5, unsafe { scatter.launch((64, &wild, &x)) });

    unsafe { scatter.launch((64, &device.upload(&indices_with(0, 0))?, &x)) }?;
    assert_eq!(x.to_vec()?, (1..=64).collect::<Vec<_>>());
    Ok(())
}

fn a_failure_stops_its_group_and_launch(device: &Device) -> Outcome {
    let rotate = kernel(device, "rotate")?;
    let x = device.zeros::<i32>(65)?;
    let from = device.upload(&indices_with(37, 64 + 37))?;
    assert_fails_at(21, unsafe { rotate.launch((10, &from, &x)) });
    assert_eq!(x.to_vec()?, [0; 65]);

    // The second group stops in its second round, and the last loop does not run.
    assert_fails_at(25, unsafe { rotate.launch((3, &from, &x)) });
    assert_eq!(x.to_vec()?, [vec![3; 32], vec![1; 32], vec![0]].concat());

    x.fill(0)?;
    unsafe { rotate.launch((1, &from, &x)) }?;
    assert_eq!(x.to_vec()?, [1; 65]);
    Ok(())
}

fn a_failure_stops_a_replay(device: &Device) -> Outcome {
    let scatter = kernel(device, "scatter")?;
    let to = device.upload(&indices_with(5, -1))?;
    let x = device.zeros::<i32>(64)?;
    let done = device.zeros::<i32>(1)?;
    let recording = device.record(|| {
        unsafe { scatter.launch((64, &to, &x)) }?;
        done.fill(1)
    })?;
    drop(scatter);
    assert_fails_at(5, unsafe { recording.replay() });
    assert_eq!(done.to_vec()?, [0]);

    to.write(&indices_with(0, 0))?;
    unsafe { recording.replay() }?;
    assert_eq!(done.to_vec()?, [1]);
    Ok(())
}

fn an_assertion_guards_what_follows(device: &Device) -> Outcome {
    let text = "@kernel void divide(int n, int m, int *y) {
      for (int t = 0; t < 8; ++t; @tile(8, @outer, @inner)) {
        assert(n > 0);
        const int quotient = m / n;
        y[t] = quotient + t;
      }
    }";
    let divide = device.build_kernel(Source::text("assertions.okl", text), "divide", &Options::new())?;
    assert_fails_at(3, unsafe { divide.launch((0, 7, &device.zeros::<i32>(8)?)) });
    Ok(())
}
