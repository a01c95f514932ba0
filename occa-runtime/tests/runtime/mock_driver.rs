//! The back end that CUDA and HIP share, against `drivers/mock_hip.c`. It needs no GPU.

use std::process::Command;
use std::{env, fs};

use libloading::Library;
use occa_runtime::{Compiler, Device, Error, Job, Mode, Options, Source};

use crate::support::{Outcome, assert_fails, assert_passed, is_child, kernel, module, storing, this_test};

#[path = "support/workout.rs"]
mod workout;

struct Mock(Library);

impl Mock {
    fn counter(&self, name: &str) -> *mut i64 {
        *unsafe { self.0.get::<*mut i64>(format!("mock_{name}")) }.unwrap()
    }

    fn get(&self, name: &str) -> i64 {
        unsafe { self.counter(name).read_volatile() }
    }
}

/// Runs `test` in a process whose ROCm is the mock.
fn with_mock(test: impl FnOnce(&Mock) -> Outcome) -> Outcome {
    if is_child() {
        let mock = Mock(unsafe { Library::new(env::var("ROCM_PATH")? + "/lib/libamdhip64.so.6") }?);
        test(&mock)?;
        assert_eq!(mock.get("alive"), 0);
        return Ok(());
    }
    let rocm = tempfile::tempdir()?;
    let source = rocm.path().join("mock.c");
    let lib = rocm.path().join("lib");
    fs::create_dir(&lib)?;
    fs::write(&source, include_str!("../drivers/mock_hip.c"))?;
    let library = lib.join("libamdhip64.so.6");
    assert!(Command::new("c++").args(["-xc", "-shared", "-fPIC", "-o"]).args([&library, &source]).status()?.success());
    std::os::unix::fs::symlink(&library, lib.join("libhiprtc.so.6"))?;
    assert_passed(this_test().env("ROCM_PATH", rocm.path()).env("OCCA_CACHE_DIR", rocm.path()).output()?)
}

#[test]
fn a_failure_of_any_driver_call_leaks_nothing() -> Outcome {
    with_mock(|mock| {
        let run = |fail_at: i64| {
            unsafe { mock.counter("calls").write(0) };
            unsafe { mock.counter("fail_at").write(fail_at) };
            workout::run(&Device::open(Mode::Hip)?, &Options::new().cache(None)).map(drop)
        };
        run(-1)?;
        let calls = mock.get("calls");
        let mut reported = 0;
        for call in 0..calls {
            if let Err(error) = run(call) {
                assert!(error.to_string().contains("injected"), "{error}");
                reported += 1;
            }
            assert_eq!(mock.get("alive"), 0, "after failing call {call}");
        }
        // The rest failed while something was being dropped.
        assert!(calls > 150 && reported > calls / 2, "{reported} of {calls}");
        Ok(())
    })
}

#[test]
fn two_devices_take_turns_on_one_thread() -> Outcome {
    with_mock(|_| {
        let first = Device::open("{mode: 'HIP'}")?;
        let second = Device::open("{mode: 'HIP', device_id: 1}")?;
        assert_eq!((first.info().max_block_size, second.info().max_block_size), (1024, 2048));
        let x = first.upload(&[1])?;
        let y = second.upload(&[2])?;
        assert_eq!([x.to_vec()?, y.to_vec()?], [[1], [2]]);
        assert_fails(
            second.load(module(&first)?.binary()),
            "built for gfx90a:sramecc+:xnack-, but the device is gfx1100",
        );
        assert_fails(
            Device::open("{mode: 'HIP', device_id: 2}"),
            "HIP has no device 2; it has {mode: 'HIP', device_id: 0} (Mock 0), ",
        );
        assert!(matches!(first.zeros::<u8>(2 << 20), Err(Error::OutOfMemory { .. })));
        Ok(())
    })
}

#[test]
fn a_replay_is_one_graph_launch() -> Outcome {
    with_mock(|mock| {
        let device = Device::open(Mode::Hip)?;
        let steps = kernel(&device, "doubleThenAdd")?;
        let x = device.zeros::<i32>(1)?;
        unsafe { device.record(|| steps.launch((1, 99, &x)))?.replay() }?;
        assert_eq!((mock.get("launches"), mock.get("graph_launches")), (0, 1));
        Ok(())
    })
}

#[test]
fn a_launch_is_two_driver_calls_and_no_allocation() -> Outcome {
    with_mock(|mock| {
        let device = Device::open(Mode::Hip)?;
        let reverse = kernel(&device, "reverse")?;
        let x = device.zeros::<i32>(32)?;
        let before = mock.get("calls");
        unsafe { reverse.launch((&x,)) }?;
        assert_eq!(mock.get("calls") - before, 2);
        crate::resources::a_launch_allocates_nothing(&device)
    })
}

#[test]
fn what_is_dropped_lives_until_its_work_has_finished() -> Outcome {
    with_mock(|mock| {
        let device = Device::open(Mode::Hip)?;
        let idle = mock.get("alive");
        let reverse = kernel(&device, "reverse")?;
        let x = device.zeros::<i32>(32)?;
        unsafe { reverse.launch((&x,)) }?;
        device.stream().read(&x, device.pinned(32)?)?;
        drop((reverse, x));
        // A module, a buffer and pinned memory, each with an event.
        assert_eq!(mock.get("alive"), idle + 6);
        device.finish()?;
        assert_eq!(mock.get("alive"), idle);
        Ok(())
    })
}

#[test]
fn a_gpu_hits_what_was_built_without_its_features() -> Outcome {
    with_mock(|_| {
        let file = Source::text("store.okl", storing("1"));
        for architecture in ["gfx90a", "gfx90a:xnack+", "gfx942"] {
            Compiler::new(Mode::Hip, architecture)?.compile(&Job::new(&file, &Options::new()))?;
        }
        let kernel = Device::open(Mode::Hip)?.build_kernel(&file, "store", &Options::new())?;
        assert_eq!((kernel.binary().was_cached(), kernel.binary().architecture()), (true, "gfx90a"));
        Ok(())
    })
}

#[test]
fn a_busy_hiprtc_is_helped_by_another_process() -> Outcome {
    with_mock(|mock| {
        let compiler = Compiler::new(Mode::Hip, "gfx90a")?;
        let build = |value| compiler.compile(&Job::new(Source::text("store.okl", storing(value)), &Options::new()));
        // The mock in this process stays in its compile until the other build has ended.
        unsafe { mock.counter("stall").write(1) };
        std::thread::scope(|scope| {
            let stalled = scope.spawn(|| build("1111"));
            while mock.get("stall") != 2 && !stalled.is_finished() {
                std::thread::yield_now();
            }
            let helped = build("2222");
            let was_at_once = mock.get("stall") == 2;
            unsafe { mock.counter("stall").write_volatile(0) };
            assert!(was_at_once && helped?.to_bytes().windows(4).any(|text| text == b"2222"));
            stalled.join().unwrap()?;
            Ok(())
        })
    })
}

#[test]
fn gfx90a_adds_reals_in_hardware_only_in_memory_that_we_allocated() -> Outcome {
    let text = "@kernel void given(double *sum) {
      for (int i = 0; i < 64; ++i; @tile(64, @outer, @inner)) @atomic sum[i % 2] += 1;
    }
    @kernel void stored(double *table) {
      for (int i = 0; i < 64; ++i; @tile(64, @outer, @inner)) @atomic (*(double **)table)[i % 2] += 1;
    }";
    with_mock(|mock| {
        let is_coarse = |device: &Device, name, memory: &occa_runtime::Memory<f64>| -> occa_runtime::Result<bool> {
            let kernel = device.build_kernel(Source::text("sum.okl", text), name, &Options::new())?;
            let before = mock.get("coarse_launches");
            unsafe { kernel.launch((memory,)) }?;
            Ok(mock.get("coarse_launches") > before)
        };
        let gfx90a = Device::open(Mode::Hip)?;
        assert!(is_coarse(&gfx90a, "given", &gfx90a.zeros(4)?.slice(2..)?)?);
        assert!(!is_coarse(&gfx90a, "given", &gfx90a.host_memory(2)?)?);
        assert!(!is_coarse(&gfx90a, "stored", &gfx90a.zeros(2)?)?);
        let gfx1100 = Device::open("{mode: 'HIP', device_id: 1}")?;
        assert!(!is_coarse(&gfx1100, "given", &gfx1100.zeros(2)?)?);
        Ok(())
    })
}

#[test]
fn launches_are_fused_only_if_no_thread_could_see_the_work_of_another() -> Outcome {
    with_mock(|mock| {
        let device = Device::open(Mode::Hip)?;
        let build = |index, flags| {
            let options = Options::new().define("INDEX", index).compiler_flags(flags);
            device.build_kernel(Source::text("update.okl", crate::recording::ELEMENTWISE), "update", &options)
        };
        let own = build("i", "")?;
        let mirrored = build("n - 1 - i", "")?;
        let fast = build("i", "-ffast-math")?;
        let x = device.zeros::<f64>(600)?;
        let y = device.zeros::<f64>(600)?;
        let z = device.zeros::<f64>(600)?;
        let is_fused = |second: &occa_runtime::Kernel, n: i32, from, to| {
            let before = mock.get("captured_launches");
            let recording = device.record(|| unsafe { own.launch((500, &x, &y)).and(second.launch((n, from, to))) });
            unsafe { recording.unwrap().replay() }.unwrap();
            mock.get("captured_launches") - before == 1
        };
        let shifted = y.slice(1..)?;
        assert!(is_fused(&own, 500, &y, &z));
        assert!(is_fused(&own, 499, &y, &x));
        assert!(is_fused(&mirrored, 500, &x, &z));
        assert!(!is_fused(&mirrored, 500, &y, &z));
        assert!(!is_fused(&own, 500, &shifted, &z));
        assert!(!is_fused(&own, 500, &z, &shifted));
        assert!(!is_fused(&own, 600, &y, &z));
        assert!(!is_fused(&fast, 500, &y, &z));
        Ok(())
    })
}
