//! Work that makes every kind of driver call, for tests that make each fail in turn. The crate's unit tests use it too.

use super::{Device, Options, Source};

const KERNEL: &str = "@kernel void step(int *x) {
    for (int i = 0; i < 2; ++i; @tile(2, @outer, @inner)) x[i] *= 2;
    for (int i = 0; i < 2; ++i; @tile(2, @outer, @inner)) x[i] += 1;
}";

/// Gives `[15, 15]` if kernels run.
pub fn run(device: &Device, options: &Options) -> Result<Vec<i32>, super::Error> {
    let step = device.build_kernel(Source::text("step.okl", KERNEL), "step", options)?;
    let x = device.upload(&[0, 0])?;
    let y = device.create_pool().zeros::<i32>(2)?;
    let stream = device.create_stream()?;
    let recording = device.record(|| {
        // SAFETY: the kernel uses two elements.
        unsafe { step.launch((&x,)) }?;
        y.copy_from(&x)
    })?;
    stream.write(&x, device.pinned(2)?)?;
    stream.fill(&x, 1)?;
    // SAFETY: as above.
    unsafe {
        step.launch_on(&stream, (&x,))?;
        step.time_blocks((&x,))?;
        recording.replay_on(&stream)?;
    }
    drop((step, recording, x));
    y.map()?.reverse();
    stream.read(&y, vec![0; 2])?.wait()
}
