use occa_runtime::{Device, Mode};

use crate::support::{Outcome, assert_fails, iota, kernel};

on_every_back_end!(foreign_handles_are_used_and_not_freed, threads_open_their_own_devices);

fn foreign_handles_are_used_and_not_freed(owner: &Device) -> Outcome {
    let (memory, stream) = (owner.zeros::<i32>(100)?, owner.create_stream()?);
    for _ in 0..2 {
        let guest = match owner.mode() {
            Mode::Cuda | Mode::OpenCl | Mode::Sycl => unsafe { Device::from_raw(owner.mode(), owner.as_raw()) }?,
            _ => Device::open(owner.info().properties())?,
        };
        assert_eq!(guest.info(), owner.info());
        unsafe {
            let (memory, stream) =
                (guest.wrap_memory::<i32>(memory.as_raw(), 100)?, guest.wrap_stream(stream.as_raw()));
            kernel(&guest, "slowIota")?.launch_on(&stream, (100, 0, &memory))?;
            assert_fails(guest.wrap_memory::<i32>(std::ptr::null_mut(), 1), "null");
        }
        assert_eq!(guest.memory_usage().peak_bytes, 0);
        assert_eq!(stream.read(&memory, vec![0; 100])?.wait()?, iota(100));
    }
    Ok(())
}

fn threads_open_their_own_devices(device: &Device) -> Outcome {
    let (binary, properties) = (kernel(device, "slowIota")?.binary().clone(), device.info().properties());
    let work = |n: usize| {
        let device = Device::open(&properties)?;
        let out = device.zeros::<i32>(n)?;
        unsafe { device.load(&binary)?.kernel("slowIota")?.launch((n, 0, &out)) }?;
        out.to_vec()
    };
    std::thread::scope(|scope| {
        for (n, thread) in [100, 200, 300].map(|n| (n, scope.spawn(move || work(n)))) {
            assert_eq!(thread.join().unwrap()?, iota(n));
        }
        Ok(())
    })
}
