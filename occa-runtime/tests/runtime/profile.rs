//! `OKL_PROFILE`, in a process of its own for each test.

use std::{fs, mem};

use occa_runtime::Device;
use serde_json::Value;

use crate::support::{Outcome, assert_passed, is_child, module, reopen, this_test};

on_every_back_end!(the_table_counts_every_call, the_trace_has_every_call_in_order);

/// More than the profiler reads at once.
const LAUNCHES: usize = 100;

/// Works on two devices that are dropped, and one that never is.
fn work(like: &Device) -> Outcome {
    let mut devices = Vec::new();
    for _ in 0..3 {
        let device = reopen(like)?;
        let module = module(&device)?;
        let axpy = module.kernel("axpy")?;
        let x = device.upload(&[1.0_f32; 64])?;
        let y = device.upload(&[0.0_f32; 64])?;
        let side = device.create_stream()?;
        for _ in 0..LAUNCHES {
            unsafe { axpy.launch_on(&side, (64, 1.0, &x, &y)) }?;
        }
        assert_eq!(y.to_vec()?, [LAUNCHES as f32; 64]);
        unsafe { module.kernel("doubleThenAdd")?.launch((64, 2, &x.cast::<i32>()?)) }?;
        device.finish()?;
        devices.push(device);
    }
    mem::forget(devices.pop());
    Ok(())
}

fn the_table_counts_every_call(device: &Device) -> Outcome {
    if is_child() {
        return work(device);
    }
    let mut child = this_test().env("OKL_PROFILE", "1").output()?;
    let table = String::from_utf8(mem::take(&mut child.stderr))?;
    assert!(child.status.success(), "{table}");
    assert_passed(child)?;
    let row = |name: &str| -> Vec<&str> {
        let row = table.lines().find_map(|line| line.trim().strip_prefix(name));
        row.unwrap_or_else(|| panic!("no `{name}` in {table}")).split_whitespace().collect()
    };
    assert!(matches!(row("axpy")[..], ["300", _, _, _, _, "kernels.okl"]), "{table}");
    assert_eq!(row("doubleThenAdd (line 25)")[0], "3");
    assert_eq!(row("doubleThenAdd (line 27)")[0], "6");
    assert!(matches!(row("copy to device")[..], ["6", _, _, _, "1536"]), "{table}");
    assert!(matches!(row("copy to host")[..], ["3", _, _, _, "768"]), "{table}");
    assert!(!table.contains("No time is known"), "{table}");
    let shares = table.split_whitespace().filter_map(|word| word.strip_suffix('%')?.parse::<f64>().ok());
    assert!((shares.sum::<f64>() - 100.0).abs() < 0.5, "{table}");
    Ok(())
}

fn the_trace_has_every_call_in_order(device: &Device) -> Outcome {
    if is_child() {
        return work(device);
    }
    let folder = tempfile::tempdir()?;
    let mut child = this_test();
    child.env("OKL_PROFILE", folder.path().join("trace.json"));
    assert_passed(child.env("OMPI_COMM_WORLD_RANK", "3").env("SLURM_PROCID", "0").output()?)?;

    let trace: Value = serde_json::from_slice(&fs::read(folder.path().join("trace.3.json"))?)?;
    let events = trace["traceEvents"].as_array().unwrap();
    let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
    assert!(events.iter().all(|event| event["pid"] == 3));
    assert_eq!(named("axpy").count(), 3 * LAUNCHES);
    assert_eq!(named("build kernels.okl").count(), 3);
    assert!(named("copy to host").all(|copy| copy["args"]["bytes"] == 256));

    for track in named("thread_name") {
        let mut end = 0.0;
        for slice in events.iter().filter(|event| event["ph"] == "X" && event["tid"] == track["tid"]) {
            let start = slice["ts"].as_f64().unwrap();
            assert!(start >= end, "{slice} starts before {end}");
            end = start + slice["dur"].as_f64().unwrap();
        }
    }
    Ok(())
}
