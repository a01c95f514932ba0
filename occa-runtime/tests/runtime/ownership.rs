//! The rules of ownership and ordering, each as the bug that it answers. The first, that one module is freed once, is
//! counted at the back end's boundary, by the crate's unit tests.

use std::ptr;

use occa_runtime::{Arg, Device, Mode};
use opencl3::command_queue as queue;

use crate::support::{Outcome, assert_fails, iota, kernel, reopen, take_turn};

on_every_back_end!(
    a_mapping_owns_its_allocation,
    no_device_state_in_statics,
    queued_work_keeps_what_it_uses,
    a_finished_write_is_finished,
);

const N: usize = 4096;

/// ArrayFire #3163.
fn a_mapping_owns_its_allocation(other: &Device) -> Outcome {
    let device = reopen(other)?;
    let memory = device.zeros::<i32>(N)?;
    unsafe { kernel(&device, "slowIota")?.launch_on(&device.create_stream()?, (N, 0, &memory)) }?;
    let mut mapping = memory.map()?;
    drop((memory, device));
    let _over_it = other.upload(&[-1; N])?;
    assert_eq!(*mapping, iota(N));
    mapping[0] = 0;
    Ok(mapping.unmap()?)
}

/// ArrayFire #3420.
fn no_device_state_in_statics(like: &Device) -> Outcome {
    let mut previous = like.zeros::<i32>(3)?;
    for device in [reopen(like)?, reopen(like)?, Device::open(Mode::Serial)?, reopen(like)?] {
        let assign = kernel(&device, "assignIndexed")?;
        let from = device.upload(&[1, 2, 3])?;
        let to = device.zeros::<i32>(3)?;
        let empty = device.zeros::<i32>(0)?;
        for no_index in [Arg::NULL, (&empty).into()] {
            to.fill(0)?;
            unsafe { assign.launch((3, no_index, &from, &to)) }?;
            to.scatter(&empty, &empty)?;
            assert_eq!(to.to_vec()?, [1, 2, 3]);
        }
        let launched = unsafe { assign.launch((3, Arg::NULL, &previous, &to)) };
        assert_fails(launched, "argument `from` of `assignIndexed`: the memory belongs to another device");
        previous = to;
    }
    Ok(())
}

/// intel/llvm #3498.
fn queued_work_keeps_what_it_uses(device: &Device) -> Outcome {
    let stream = device.create_stream()?;
    let pool = device.create_pool();
    let copy = device.zeros::<i32>(2 * N)?;
    for round in 0..10 {
        let allocate = || if round % 2 == 0 { device.zeros::<i32>(N) } else { pool.zeros(N) };
        let input = allocate()?;
        unsafe { kernel(device, "slowIota")?.launch_on(&stream, (N, 0, &input)) }?;
        let sum = stream.sum(&input)?;
        stream.copy(&copy.slice(..N)?, &input)?;
        stream.write(&copy.slice(N..)?, vec![round; N])?;
        stream.read(&input, device.pinned(N)?)?;
        drop(input);

        let over_host = std::hint::black_box(vec![-1; N]);
        allocate()?.write(&over_host)?;
        assert_eq!(sum.wait()?, iota(N).iter().sum::<i32>());
        assert_eq!(copy.to_vec()?, [iota(N), vec![round; N]].concat());
    }
    Ok(())
}

/// intel/llvm #870. The readers see the buffers as foreign, so that nothing orders them but the write's own promise.
fn a_finished_write_is_finished(device: &Device) -> Outcome {
    const LEN: usize = 1 << 16;
    let memory = device.zeros::<i32>(LEN)?;
    let copy = device.zeros::<i32>(LEN)?;
    let reader = device.create_stream()?;
    for round in 0..200 {
        memory.write(&[round; LEN])?;
        let written = if round % 2 == 0 { &memory } else { copy.copy_from(&memory).map(|()| &copy)? };
        let unknown = unsafe { device.wrap_memory::<i32>(written.as_raw(), LEN) }?;
        assert_eq!(reader.read(&unknown.slice(LEN - 2..)?, vec![-1; 2])?.wait()?, [round; 2]);
    }
    Ok(())
}

#[test]
fn a_finished_write_is_finished_for_a_foreign_opencl_queue() -> Outcome {
    const LEN: usize = 1 << 16;
    let _turn = take_turn(Mode::OpenCl);
    let device = okl_testing::open(Mode::OpenCl);
    let id = queue::get_command_queue_info(device.stream().as_raw(), queue::CL_QUEUE_DEVICE).unwrap().to_ptr();
    let foreign = unsafe { queue::create_command_queue(device.as_raw(), id as _, 0) }.unwrap();
    let memory = device.zeros::<i32>(LEN)?;
    for round in 0..200 {
        memory.write(&[round; LEN])?;
        let mut last = -1;
        unsafe {
            let offset = 4 * (LEN - 1);
            let to = (&raw mut last).cast();
            let event = queue::enqueue_read_buffer(foreign, memory.as_raw(), 1, offset, 4, to, 0, ptr::null());
            opencl3::event::release_event(event.unwrap()).unwrap();
        }
        assert_eq!(last, round);
    }
    unsafe { queue::release_command_queue(foreign) }.unwrap();
    Ok(())
}
