use occa_runtime::{Arg, Device, Options, Recording, Source};

use crate::support::{Outcome, assert_fails, kernel};

on_every_back_end!(
    a_recording_replays_and_keeps_what_it_uses,
    recordings_nest,
    elementwise_launches_give_what_they_give_one_by_one,
    the_host_cannot_be_recorded,
    arguments_change_between_replays_of_a_reduction,
);

fn a_recording_replays_and_keeps_what_it_uses(device: &Device) -> Outcome {
    let x = device.upload(&[1.0, 2.0])?;
    let ones = device.zeros::<f64>(2)?;
    let copy = device.zeros::<f64>(4)?;
    let affine = kernel(device, "affine")?;
    let recording = device.record(|| {
        unsafe { affine.launch((2, Arg::value(&[2.0_f64.to_bits(), 1]), &x)) }?;
        ones.fill(1.0)?;
        copy.slice(..2)?.copy_from(&x)?;
        copy.slice(2..)?.copy_from(&ones)
    })?;
    assert_eq!(x.to_vec()?, [1.0, 2.0]);
    drop((affine, x, ones));
    let stream = device.create_stream()?;
    unsafe { recording.replay().and(recording.replay_on(&stream)).and(recording.replay()) }?;
    drop(recording);
    assert_eq!(copy.to_vec()?, [15.0, 23.0, 1.0, 1.0]);
    assert_eq!(device.memory_usage().bytes, 32);
    Ok(())
}

fn recordings_nest(device: &Device) -> Outcome {
    let step = kernel(device, "doubleThenAdd")?;
    let x = device.zeros::<i32>(1)?;
    let nothing = device.record(|| Ok(()))?;
    let once = device.record(|| unsafe { step.launch((1, 1, &x)) })?;
    unsafe { device.record(|| (0..4).try_for_each(|_| once.replay().and(nothing.replay())))?.replay() }?;
    assert_eq!(x.to_vec()?, [15]);
    Ok(())
}

pub const ELEMENTWISE: &str = "@kernel void update(int n, const double *x, double *y) {
  for (int i = 0; i < n; ++i; @tile(256, @outer, @inner)) y[i] = 0.7 * x[INDEX] + 0.1 * y[i];
}";

fn elementwise_launches_give_what_they_give_one_by_one(device: &Device) -> Outcome {
    let build = |index| {
        let options = Options::new().define("INDEX", index);
        device.build_kernel(Source::text("update.okl", ELEMENTWISE), "update", &options)
    };
    let own = build("i")?;
    let mirrored = build("n - 1 - i")?;
    let n = 1_000_003;
    let results = |is_recorded: bool| -> occa_runtime::Result<Vec<f64>> {
        let x = device.upload(&Vec::from_iter((0..=n).map(|i| 1.0 / (i + 1) as f64)))?;
        let y = device.zeros::<f64>(n + 1)?;
        let shifted = y.slice(1..)?;
        let work = || unsafe {
            own.launch((n, &x, &y))?;
            own.launch((n - 2, &y, &x))?;
            mirrored.launch((n, &x, &y))?;
            own.launch((n, &shifted, &x))?;
            own.launch((n, &x, &shifted))
        };
        if is_recorded {
            unsafe { device.record(work)?.replay() }?;
        } else {
            work()?;
        }
        y.to_vec()
    };
    assert!(results(true)? == results(false)?);
    Ok(())
}

fn the_host_cannot_be_recorded(device: &Device) -> Outcome {
    let x = device.upload(&[1])?;
    assert_fails(
        device.record(|| x.fill(2).and(x.to_vec().map(drop))),
        "cannot copy between host and device while recording",
    );
    assert_fails(device.record(|| device.zeros::<i32>(1).map(drop)), "cannot allocate while recording");
    assert_fails(device.record(|| device.finish()), "while recording");
    assert_eq!(x.to_vec()?, [1]);
    Ok(())
}

fn arguments_change_between_replays_of_a_reduction(device: &Device) -> Outcome {
    let axpy = kernel(device, "axpy")?;
    let x = device.upload(&[1.0_f32; 300])?;
    let y = device.zeros::<f32>(300)?;
    let mut sum = None;
    let mut recording = device.record(|| {
        y.fill(0.0)?;
        unsafe { axpy.launch((2, 1.0, &x, &y)).and(axpy.launch((1, 100.0, &x, &y))) }?;
        sum = Some(device.stream().sum(&y)?);
        Ok(())
    })?;
    let sum = sum.ok_or("nothing was recorded")?;
    let replayed = |recording: &Recording| unsafe { recording.replay() }.and_then(|()| sum.memory().to_vec());
    assert_eq!(replayed(&recording)?, [102.0]);
    recording.set_argument_of(0, "n", 300)?;
    assert_eq!(replayed(&recording)?, [400.0]);
    recording.set_argument("a", 2.0)?;
    assert_eq!(replayed(&recording)?, [602.0]);

    assert_fails(recording.set_argument("n", 0.5), "argument `n` of `axpy`: expected `int`");
    assert_fails(recording.set_argument("x", &y), "only values can be changed");
    assert_fails(recording.set_argument("share", 1), "no such recorded launch has a parameter `share`");
    assert_fails(recording.set_argument_of(2, "n", 1), "the recording has no launch 2");

    let mut outer = device.record(|| unsafe { recording.replay() })?;
    outer.set_argument_of(1, "n", 0)?;
    assert_eq!(replayed(&outer)?, [600.0]);
    assert_eq!(replayed(&recording)?, [602.0]);
    Ok(())
}
