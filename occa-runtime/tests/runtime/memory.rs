use occa_runtime::{Device, Error, Untyped};

use crate::support::{Outcome, assert_fails, kernel};

on_every_back_end!(
    data_goes_there_and_back,
    empty_memory_works_everywhere,
    slices_start_at_any_element,
    fills_repeat_any_pattern,
    copies_stay_in_their_ranges,
    casts_share_the_bytes,
    a_mapping_locks_its_allocation,
    pinned_memory_is_a_slice,
    many_small_reads_each_see_the_launch_before,
    a_pool_reuses_blocks_and_moves_none,
    usage_follows_allocations,
    running_out_leaves_the_device_usable,
);

fn data_goes_there_and_back(device: &Device) -> Outcome {
    let host: Vec<u64> = (0..100_000).map(|i| i * i).collect();
    assert_eq!(device.upload(&host)?.to_vec()?, host);
    let memory = device.zeros::<i16>(3)?;
    assert_eq!(memory.to_vec()?, [0; 3]);
    memory.write(&[1, -2, 3])?;
    let mut back = [0; 3];
    memory.read(&mut back)?;
    assert_eq!(back, [1, -2, 3]);
    assert_fails(memory.write(&[1, 2]), "the lengths differ: 3 elements and 2");
    assert_fails(memory.read(&mut [0; 4]), "the lengths differ");
    Ok(())
}

fn empty_memory_works_everywhere(device: &Device) -> Outcome {
    for empty in
        [device.zeros::<f32>(0)?, device.upload(&[])?, device.zeros(5)?.slice(5..)?, device.create_pool().zeros(0)?]
    {
        empty.fill(1.0)?;
        empty.copy_from(&device.zeros(0)?)?;
        unsafe { kernel(device, "axpy")?.launch((0, 1.0, &empty, &empty)) }?;
        assert!(empty.map()?.is_empty() && empty.to_vec()?.is_empty());
        assert!(device.stream().read(&empty, device.pinned(0)?)?.wait()?.is_empty());
    }
    Ok(())
}

fn slices_start_at_any_element(device: &Device) -> Outcome {
    let all = device.upload(&[0.0_f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let x = all.slice(1..3)?;
    let y = all.slice(3..)?.slice(2..=3)?;
    unsafe { kernel(device, "axpy")?.launch((2, 10.0, &x, &y)) }?;
    assert_eq!(all.to_vec()?, [0.0, 1.0, 2.0, 3.0, 4.0, 15.0, 26.0]);
    assert_eq!((y.len(), y.byte_offset()), (2, 20));
    assert_fails(x.slice(1..3), "the range 1..3 is not within 2 elements");
    assert_fails(x.slice(..=usize::MAX), "is not within");
    Ok(())
}

fn fills_repeat_any_pattern(device: &Device) -> Outcome {
    fn check<T: occa_runtime::Pod + PartialEq + std::fmt::Debug>(device: &Device, value: T) -> Outcome {
        let memory = device.zeros::<T>(1000)?;
        let mut expected = vec![T::zeroed(); 1000];
        memory.slice(1..998)?.fill(value)?;
        expected[1..998].fill(value);
        assert_eq!(memory.to_vec()?, expected);
        Ok(())
    }
    check(device, 7_u8)?;
    check(device, 0x0102_u16)?;
    check(device, [1_u8, 2, 3])?;
    check(device, 1.5_f32)?;
    check(device, -0.1_f64)?;
    check(device, [1_i32, 2, 3])
}

fn copies_stay_in_their_ranges(device: &Device) -> Outcome {
    let from = device.upload(&[1_u8, 2, 3, 4, 5])?;
    let to = device.zeros::<u8>(6)?;
    to.slice(1..4)?.copy_from(&from.slice(2..)?)?;
    to.slice(4..)?.copy_from(&to.slice(1..3)?)?;
    assert_eq!(to.to_vec()?, [0, 3, 4, 5, 3, 4]);
    assert_fails(to.slice(1..4)?.copy_from(&to.slice(2..5)?), "overlap");
    assert_fails(to.copy_from(&from), "the lengths differ");
    Ok(())
}

fn casts_share_the_bytes(device: &Device) -> Outcome {
    let floats = device.upload(&[1.0_f32, 2.0, 3.0])?;
    assert_eq!(floats.cast::<u32>()?.to_vec()?[1], 2.0_f32.to_bits());
    let untyped = floats.cast::<Untyped>()?;
    unsafe { kernel(device, "axpy")?.launch((1, 1.0, &untyped.slice(8..)?, &untyped)) }?;
    assert_eq!(floats.to_vec()?, [4.0, 2.0, 3.0]);
    assert_fails(floats.cast::<f64>(), "12 bytes are not a whole number of `f64`");
    assert_fails(floats.slice(1..)?.cast::<f64>(), "a slice at byte 4 is not aligned for `f64`");
    Ok(())
}

fn a_mapping_locks_its_allocation(device: &Device) -> Outcome {
    let memory = device.upload(&[1.0_f32, 2.0, 3.0])?;
    let mut mapping = memory.slice(1..)?.map()?;
    mapping[0] = 7.0;
    assert!(matches!(memory.to_vec(), Err(Error::Mapped)));
    assert!(matches!(memory.map(), Err(Error::Mapped)));
    let launched = unsafe { kernel(device, "axpy")?.launch((1, 1.0, &device.zeros::<f32>(1)?, &memory)) };
    assert_fails(launched, "argument `y` of `axpy`: the memory is mapped");
    drop(mapping);
    assert_eq!(memory.to_vec()?, [1.0, 7.0, 3.0]);
    Ok(())
}

/// CUDA goes over to another way of reading once there have been many.
fn many_small_reads_each_see_the_launch_before(device: &Device) -> Outcome {
    let step = crate::support::kernel(device, "doubleThenAdd")?;
    let x = device.zeros::<i32>(4)?;
    let mut pinned = device.pinned::<i32>(3)?;
    for round in 0..150 {
        x.fill(round)?;
        unsafe { step.launch((3, 1, &x)) }?;
        pinned = device.stream().read(&x.slice(1..)?, pinned)?.wait()?;
        assert_eq!(*pinned, [2 * round + 1, 2 * round + 1, round]);
    }
    Ok(())
}

fn pinned_memory_is_a_slice(device: &Device) -> Outcome {
    let mut pinned = device.pinned::<i64>(3)?;
    let memory = device.zeros(3)?;
    let stream = device.create_stream()?;
    assert_eq!(*pinned, [0; 3]);
    pinned.copy_from_slice(&[4, 5, 6]);
    let mut pinned = stream.write(&memory, pinned)?.wait()?;
    pinned.fill(0);
    assert_eq!(*stream.read(&memory, pinned)?.wait()?, [4, 5, 6]);
    Ok(())
}

fn a_pool_reuses_blocks_and_moves_none(device: &Device) -> Outcome {
    let pool = device.create_pool();
    let kept = pool.alloc::<i32>(1000)?;
    let temporary = pool.alloc::<i32>(1000)?;
    let kept_at = kept.as_raw();
    let temporary_at = temporary.as_raw();
    kept.fill(1)?;
    temporary.fill(2)?;
    drop(temporary);
    let again = pool.zeros::<i32>(990)?;
    assert_eq!((again.as_raw(), again.to_vec()?), (temporary_at, vec![0; 990]));
    drop((again, pool.alloc::<i32>(1 << 20)?));
    assert!(pool.idle_bytes() >= 4 << 20);
    pool.trim();
    assert_eq!((pool.idle_bytes(), device.memory_usage().bytes), (0, 4096));
    drop(pool);
    assert_eq!((kept.as_raw(), kept.to_vec()?), (kept_at, vec![1; 1000]));
    Ok(())
}

fn usage_follows_allocations(device: &Device) -> Outcome {
    let large = device.zeros::<f64>(1000)?;
    let small = device.zeros::<u8>(10)?;
    let slice = large.slice(..1)?;
    drop((large, small));
    assert_eq!(device.memory_usage().bytes, 8000);
    drop(slice);
    assert_eq!((device.memory_usage().bytes, device.memory_usage().peak_bytes), (0, 8010));
    Ok(())
}

fn running_out_leaves_the_device_usable(device: &Device) -> Outcome {
    for len in [1 << 50, usize::MAX] {
        assert!(matches!(device.zeros::<f64>(len), Err(Error::OutOfMemory { .. })));
        assert!(matches!(device.create_pool().alloc::<f64>(len), Err(Error::OutOfMemory { .. })));
    }
    assert_eq!(device.upload(&[1, 2])?.to_vec()?, [1, 2]);
    Ok(())
}
