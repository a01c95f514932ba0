use std::time::{Duration, Instant};

use occa_runtime::Device;

use crate::support::{Outcome, assert_fails, iota, kernel, reopen};

on_every_back_end!(
    a_stream_waits_for_an_event,
    conflicting_work_is_ordered_by_itself,
    a_write_waits_for_earlier_reads,
    a_copy_and_a_kernel_share_one_allocation,
    events_measure_time,
    handles_of_another_device_are_refused,
);

const N: usize = 4096;

fn a_stream_waits_for_an_event(device: &Device) -> Outcome {
    let producer = device.create_stream()?;
    let consumer = device.create_stream()?;
    let out = device.zeros::<i32>(N)?;
    unsafe { kernel(device, "slowIota")?.launch_on(&producer, (N, 0, &out)) }?;
    let produced = producer.event()?;
    consumer.wait_for(&produced)?;
    consumer.finish()?;
    assert!(produced.is_done()?);
    assert_eq!(consumer.read(&out, vec![0; N])?.wait()?, iota(N));
    Ok(())
}

fn conflicting_work_is_ordered_by_itself(device: &Device) -> Outcome {
    let slow = kernel(device, "slowIota")?;
    let twice = kernel(device, "doubleThenAdd")?;
    let streams = [device.create_stream()?, device.create_stream()?, device.create_stream()?];
    let x = device.zeros::<i32>(N)?;
    let y = device.zeros::<i32>(N)?;
    unsafe { slow.launch_on(&streams[0], (N, 0, &x)) }?;
    streams[1].copy(&y, &x)?;
    unsafe { twice.launch_on(&streams[2], (N, 0, &y)) }?;
    assert_eq!(y.to_vec()?, iota(N).iter().map(|i| 2 * i).collect::<Vec<_>>());
    Ok(())
}

fn a_write_waits_for_earlier_reads(device: &Device) -> Outcome {
    let reader = device.create_stream()?;
    let from = device.upload(&[7; N])?;
    let to = device.zeros::<i32>(N)?;
    unsafe { kernel(device, "slowIota")?.launch_on(&reader, (N, 0, &to)) }?;
    reader.copy(&to, &from)?;
    from.fill(-1)?;
    assert_eq!(to.to_vec()?, [7; N]);
    Ok(())
}

fn a_copy_and_a_kernel_share_one_allocation(device: &Device) -> Outcome {
    let all = device.zeros::<i32>(2 * N)?;
    let copies = device.create_stream()?;
    let mut halo = device.pinned(N)?;
    halo.fill(-1);
    unsafe { kernel(device, "slowIota")?.launch((N, 0, &all.slice(..N)?)) }?;
    let transfer = copies.write(&all.slice(N..)?, halo)?;
    device.finish()?;
    assert!(transfer.event().is_done()?);
    assert_eq!(all.to_vec()?, [iota(N), vec![-1; N]].concat());
    Ok(())
}

fn events_measure_time(device: &Device) -> Outcome {
    let slow = kernel(device, "slowIota")?;
    let out = device.zeros::<i32>(N)?;
    let stream = device.stream();
    let clock = Instant::now();
    let start = stream.event()?;
    unsafe { slow.launch((N, 0, &out)) }?;
    let end = stream.event()?;
    let between = end.duration_since(&start)?;
    assert!(between > Duration::from_micros(1) && between < 2 * clock.elapsed(), "{between:?}");
    assert_eq!(start.duration_since(&end)?, Duration::ZERO);
    Ok(())
}

fn handles_of_another_device_are_refused(device: &Device) -> Outcome {
    let stream = reopen(device)?.stream();
    let ours = device.zeros::<i32>(1)?;
    assert_fails(stream.fill(&ours, 1), "the memory belongs to another device");
    assert_fails(device.stream().wait_for(&stream.event()?), "the event belongs to another device");
    let launched = unsafe { kernel(device, "slowIota")?.launch_on(&stream, (1, 0, &ours)) };
    assert_fails(launched, "the stream belongs to another device");
    Ok(())
}
