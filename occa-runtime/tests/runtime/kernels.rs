use occa_runtime::{Arg, Device, Error, Job, Options, Source};

use crate::support::{Outcome, assert_fails, kernel, module, stored, storing};

on_every_back_end!(
    every_kind_of_number_arrives,
    structs_go_by_value,
    each_launch_gets_its_own_arguments,
    wrong_arguments_are_named,
    blocks_run_in_order_and_are_timed,
    host_code_faults_are_errors,
    a_module_describes_its_kernels,
    limits_give_both_numbers,
    namesakes_run_their_own_code,
);

fn every_kind_of_number_arrives(device: &Device) -> Outcome {
    let out = device.zeros::<f64>(7)?;
    unsafe { kernel(device, "scalars")?.launch((true, -3, 65_535, -7_i64, 1_u64 << 40, 0.5, 3, &out)) }?;
    assert_eq!(out.to_vec()?, [1.0, -3.0, 65_535.0, -7.0, (1_u64 << 40) as f64, 0.5, 3.0]);
    Ok(())
}

fn structs_go_by_value(device: &Device) -> Outcome {
    let affine = kernel(device, "affine")?;
    let x = device.upload(&[1.0, 2.0])?;
    let scale_and_shift = [2.5_f64.to_bits(), 10];
    unsafe { affine.launch((2, Arg::value(&scale_and_shift), &x)) }?;
    assert_eq!(x.to_vec()?, [12.5, 15.0]);
    assert_fails(unsafe { affine.launch((2, Arg::value(&1.0), &x)) }, "(16 bytes), but was given a value of 8 bytes");
    Ok(())
}

/// A launch that is like the one before skips the host code.
fn each_launch_gets_its_own_arguments(device: &Device) -> Outcome {
    let module = module(device)?;
    let axpy = module.kernel("axpy")?;
    let x = device.upload(&[1.0_f32; 3])?;
    let y = device.zeros::<f32>(3)?;
    for (n, a, from, to) in [(2, 1, &x, &y), (2, 10, &x, &y), (3, 100, &x, &y), (3, 1, &y, &x)] {
        unsafe { axpy.launch((n, a, from, to)) }?;
    }
    assert_eq!(x.to_vec()?, [112.0, 112.0, 101.0]);

    let steps = module.kernel("doubleThenAdd")?;
    let x = device.zeros::<i32>(1)?;
    [1, 1, 3, 3, 0, 0].into_iter().try_for_each(|times| unsafe { steps.launch((1, times, &x)) })?;
    assert_eq!(x.to_vec()?, [84]);

    let steered = module.kernel("steered")?;
    let out = device.zeros::<i32>(4)?;
    for (skip, count, value) in [(0, 1, 5), (0, 4, 6), (0, 2, 7), (1, 2, 8)] {
        unsafe { steered.launch((skip, Arg::value(&[0_u64, count]), value, &out)) }?;
    }
    assert_eq!(out.to_vec()?, [7, 8, 8, 6]);
    Ok(())
}

fn wrong_arguments_are_named(device: &Device) -> Outcome {
    let axpy = kernel(device, "axpy")?;
    let x = device.zeros::<f32>(1)?;
    let doubles = device.zeros::<f64>(1)?;
    unsafe {
        assert_fails(
            axpy.launch((1, &x)),
            "`axpy(int n, float a, const float *x, float *y)` takes 4 arguments, but was given 2",
        );
        assert_fails(
            axpy.launch((1_i64 << 31, 1.0, &x, &x)),
            "`n` of `axpy`: `int` cannot hold the integer 2147483648",
        );
        assert_fails(axpy.launch((1, &x, &x, &x)), "`a` of `axpy`: expected `float`, but was given memory of `f32`");
        assert_fails(
            axpy.launch((1, 1.0, &doubles, &x)),
            "`x` of `axpy`: expected memory of `float`, but was given memory of `f64`",
        );
        assert_fails(
            axpy.launch((1, 1.0, &x, 0)),
            "`y` of `axpy`: expected memory of `float`, but was given the integer 0",
        );
    }
    Ok(())
}

fn blocks_run_in_order_and_are_timed(device: &Device) -> Outcome {
    let x = device.upload(&[1, 2, 3])?;
    let times = unsafe { kernel(device, "doubleThenAdd")?.time_blocks((3, 5, &x)) }?;
    assert_eq!(x.to_vec()?, [7, 9, 11]);
    assert_eq!(times.iter().map(|block| block.launches).collect::<Vec<_>>(), [1, 5]);
    assert_eq!(times[1].line, times[0].line + 2);
    assert!(!times[1].duration.is_zero());
    Ok(())
}

fn host_code_faults_are_errors(device: &Device) -> Outcome {
    let divide = kernel(device, "divide")?;
    let out = device.zeros::<i32>(2)?;
    assert!(
        matches!(unsafe { divide.launch((4, 0, &out)) }, Err(Error::HostCode { message, .. }) if message.contains("kernels.okl:"))
    );
    unsafe { divide.launch((4, 2, &out)) }?;
    assert_eq!(out.to_vec()?, [2, 2]);
    Ok(())
}

fn a_module_describes_its_kernels(device: &Device) -> Outcome {
    let module = module(device)?;
    assert_fails(module.kernel("axpby"), "no kernel is named `axpby`; the file has: axpy, slowIota");
    let signature = &module.binary().signatures()[0];
    let described: Vec<_> =
        signature.parameters().iter().map(|p| (p.name(), p.is_pointer(), p.is_writable())).collect();
    assert_eq!(described, [("n", false, false), ("a", false, false), ("x", true, false), ("y", true, true)]);

    let reverse = module.kernel("reverse")?;
    let x = device.upload(&(0..32).collect::<Vec<i32>>())?;
    unsafe { reverse.launch((&x,)) }?;
    assert_eq!(x.to_vec()?, (0..32).rev().collect::<Vec<_>>());
    assert!(matches!(reverse.resources()[..], [block] if block.shared_bytes >= Some(128)));
    Ok(())
}

fn limits_give_both_numbers(device: &Device) -> Outcome {
    let info = device.info();
    let one_block = kernel(device, "oneBlock")?;
    let out = device.zeros::<i32>(1)?;
    if let Some(lanes) = info.max_block_size.checked_add(1) {
        assert_fails(
            unsafe { one_block.launch((lanes, &out)) },
            &format!("is {lanes}, but the limit is {}", lanes - 1),
        );
    }
    let most = info.max_block_size.min(100_000);
    unsafe { one_block.launch((most, &out)) }?;
    assert_eq!(out.to_vec()?, [most as i32]);

    let bytes = info.max_shared_bytes + 4;
    let greedy = "@kernel void greedy(char *x) { for (int b = 0; b < 1; ++b; @outer) {
        @shared char all[BYTES];
        for (int i = 0; i < 2; ++i; @inner) all[x[i]] = i;
        for (int i = 0; i < 2; ++i; @inner) x[i] = all[x[i + 2]];
    } }";
    let built = device.build_module(Source::text("greedy.okl", greedy), &Options::new().define("BYTES", bytes));
    assert_fails(built, &format!("of `greedy` at line 1, in bytes, is {bytes}, but the limit is {}", bytes - 4));
    Ok(())
}

fn namesakes_run_their_own_code(device: &Device) -> Outcome {
    let job = |value| Job::new(Source::text("store.okl", storing("VALUE")), &Options::new().define("VALUE", value));
    let mut ended = Vec::new();
    let modules = device.build_all(&[job("1"), job("nonsense"), job("3")], |at| ended.push((at.done, at.total)));
    assert_eq!(ended, [(1, 3), (2, 3), (3, 3)]);
    let [first, broken, third] = <[_; 3]>::try_from(modules).unwrap();
    assert!(matches!(broken, Err(Error::Diagnostics { text, .. }) if text.contains("nonsense")));
    let first = first?.kernel("store")?;
    let third = third?.kernel("store")?;
    assert_eq!([stored(&first)?, stored(&third)?, stored(&first)?], [1, 3, 1]);
    Ok(())
}
