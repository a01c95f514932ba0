use occa_runtime::Device;

use crate::support::{Outcome, iota, kernel};

on_every_back_end!(kernels_and_the_host_share_it, it_is_either_end_of_a_copy);

fn kernels_and_the_host_share_it(device: &Device) -> Outcome {
    let memory = device.host_memory::<i32>(8)?;
    let address = memory.host_address().unwrap();
    unsafe { address.add(5).write(10) };
    unsafe { kernel(device, "doubleThenAdd")?.launch((3, 1, &memory.slice(4..)?)) }?;
    device.finish()?;
    assert_eq!(unsafe { std::slice::from_raw_parts(address, 8) }, [0, 0, 0, 0, 1, 21, 1, 0]);
    assert_eq!(memory.slice(4..)?.host_address(), Some(address.wrapping_add(4)));
    assert_eq!(device.memory_usage().bytes, 32);
    Ok(())
}

fn it_is_either_end_of_a_copy(device: &Device) -> Outcome {
    let first = device.host_memory::<i32>(100)?;
    let second = device.host_memory::<i32>(100)?;
    let on_device = device.zeros::<i32>(100)?;

    unsafe { kernel(device, "slowIota")?.launch((100, 0, &on_device)) }?;
    device.stream().copy(&first, &on_device)?;
    device.stream().copy(&second, &first)?;
    assert_eq!(second.to_vec()?, iota(100));

    second.slice(1..)?.fill(7)?;
    second.slice(99..)?.write(&[9])?;
    on_device.copy_from(&second)?;
    assert_eq!(on_device.to_vec()?, [vec![1], vec![7; 98], vec![9]].concat());
    Ok(())
}
