//! Memory that goes to another device or another thread.

use std::thread;

use occa_runtime::{Device, Memory, Mode};

use crate::support::{Outcome, assert_fails, iota, kernel, reopen};

on_every_back_end!(a_copy_between_devices_waits_for_both, a_parcel_takes_memory_to_a_thread_and_back);

/// Memory that holds `iota(len)` once the work on another stream has finished.
fn being_written(device: &Device, len: usize) -> occa_runtime::Result<(Memory<i32>, occa_runtime::Stream)> {
    let memory = device.zeros(len)?;
    let stream = device.create_stream()?;
    unsafe { kernel(device, "slowIota")?.launch_on(&stream, (len, 0, &memory)) }?;
    Ok((memory, stream))
}

fn a_copy_between_devices_waits_for_both(device: &Device) -> Outcome {
    for other in [reopen(device)?, Device::open(Mode::Serial)?] {
        let (ours, _stream) = being_written(device, 100)?;
        let theirs = other.zeros(100)?;
        theirs.copy_from(&ours)?;
        assert_eq!(theirs.to_vec()?, iota(100));
        ours.slice(..2)?.copy_from(&theirs.slice(98..)?)?;
        assert_eq!(ours.slice(..3)?.to_vec()?, [99, 100, 3]);
        ours.slice(..0)?.copy_from(&other.zeros(0)?)?;
        assert_fails(ours.copy_from(&theirs.slice(1..)?), "the lengths differ");
    }
    Ok(())
}

fn a_parcel_takes_memory_to_a_thread_and_back(device: &Device) -> Outcome {
    let (memory, _stream) = being_written(device, 100)?;
    let address = memory.as_raw();
    let shared = memory.slice(..2)?.into_parcel()?;
    let parcel = memory.into_parcel()?;
    assert_eq!(device.memory_usage().bytes, 0);

    let properties = device.info().properties();
    let worker = thread::spawn(move || {
        let memory = parcel.into_memory(&Device::open(properties)?)?;
        memory.slice(98..)?.copy_from(&shared.into_memory(&memory.device())?)?;
        memory.into_parcel()
    });
    let memory = worker.join().unwrap()?.into_memory(device)?;
    assert_eq!(memory.slice(97..)?.to_vec()?, [98, 1, 2]);
    assert_eq!(device.memory_usage().bytes, 400);
    if !matches!(device.info().mode, Mode::OpenCl | Mode::Sycl) {
        assert_eq!(memory.as_raw(), address);
    }
    Ok(())
}
