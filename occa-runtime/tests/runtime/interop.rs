use occa_runtime::{Device, Mode};

use crate::support::{Outcome, assert_fails, iota, kernel, reopen};

on_every_back_end!(
    foreign_handles_are_used_and_not_freed,
    threads_open_their_own_devices,
    work_goes_to_the_current_stream,
    the_caller_can_order_streams,
    scratch_memory_is_ordered_all_the_same,
    a_blocking_stream_takes_turns_with_the_null_stream,
);

const N: usize = 4096;

fn work_goes_to_the_current_stream(device: &Device) -> Outcome {
    let out = device.zeros::<i32>(N)?;
    let stream = device.create_stream()?;
    unsafe { device.order_streams(false) };
    device.set_stream(&stream)?;
    assert_eq!(device.stream().as_raw(), stream.as_raw());

    unsafe { kernel(device, "slowIota")?.launch((N, 0, &out)) }?;
    assert_eq!(stream.read(&out, vec![0; N])?.wait()?, iota(N));
    assert_fails(device.set_stream(&reopen(device)?.stream()), "the stream belongs to another device");
    Ok(())
}

fn the_caller_can_order_streams(device: &Device) -> Outcome {
    let all = unsafe { device.uninitialized::<i32>(2 * N) }?;
    let copies = device.create_stream()?;
    let halo = vec![-1; N];
    let mut result = vec![0; 2 * N];
    unsafe {
        device.order_streams(false);
        kernel(device, "slowIota")?.launch((N, 0, &all))?;
        copies.write_borrowed(&all.slice(N..)?, halo.as_ptr())?;
        copies.wait_for(&device.stream().event()?)?;
        copies.read_borrowed(&all, result.as_mut_ptr())?;
    }
    copies.finish()?;
    assert_eq!(result, [iota(N), halo].concat());
    Ok(())
}

fn a_blocking_stream_takes_turns_with_the_null_stream(device: &Device) -> Outcome {
    let out = device.zeros::<i32>(N)?;
    let blocking = device.create_blocking_stream()?;
    let reader = match device.mode() {
        Mode::Cuda | Mode::Hip => unsafe { device.wrap_stream(std::ptr::null_mut()) },
        _ => blocking.clone(),
    };
    unsafe { device.order_streams(false) };
    unsafe { kernel(device, "slowIota")?.launch_on(&blocking, (N, 0, &out)) }?;
    assert_eq!(reader.read(&out, vec![0; N])?.wait()?, iota(N));
    Ok(())
}

fn foreign_handles_are_used_and_not_freed(owner: &Device) -> Outcome {
    let memory = owner.zeros::<i32>(100)?;
    let stream = owner.create_stream()?;
    for _ in 0..2 {
        let guest = match owner.mode() {
            Mode::Cuda | Mode::OpenCl | Mode::Sycl => unsafe { Device::from_raw(owner.mode(), owner.as_raw()) }?,
            _ => Device::open(owner.info().properties())?,
        };
        assert_eq!(guest.info(), owner.info());
        unsafe {
            let memory = guest.wrap_memory::<i32>(memory.as_raw(), 100)?;
            let stream = guest.wrap_stream(stream.as_raw());
            kernel(&guest, "slowIota")?.launch_on(&stream, (100, 0, &memory))?;
            assert_fails(guest.wrap_memory::<i32>(std::ptr::null_mut(), 1), "null");
        }
        assert_eq!(guest.memory_usage().peak_bytes, 0);
        assert_eq!(stream.read(&memory, vec![0; 100])?.wait()?, iota(100));
    }
    Ok(())
}

fn threads_open_their_own_devices(device: &Device) -> Outcome {
    let binary = kernel(device, "slowIota")?.binary().clone();
    let properties = device.info().properties();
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

fn scratch_memory_is_ordered_all_the_same(device: &Device) -> Outcome {
    let ones = device.upload(&vec![1_i32; 1 << 22])?;
    let twos = device.upload(&vec![2_i32; 1 << 22])?;
    let first = device.create_stream()?;
    let second = device.create_stream()?;
    unsafe { device.order_streams(false) };
    for _ in 0..10 {
        let sums = [first.sum(&ones)?, second.sum(&twos)?];
        assert_eq!(sums.map(|sum| sum.wait().ok()), [Some(1 << 22), Some(1 << 23)]);
    }
    Ok(())
}
