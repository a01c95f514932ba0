//! What the tests share.

use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fmt};

use occa_runtime::{Device, Kernel, Mode, Module, Options, Source};

pub type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Makes a test for each back end out of each named `fn(&Device) -> Outcome`.
macro_rules! on_every_back_end {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            on_every_back_end!(@ $test: serial Serial, openmp OpenMp, cuda Cuda, hip Hip, opencl OpenCl, sycl Sycl);
        }
    )*};
    (@ $test:ident: $($name:ident $mode:ident),*) => {$(
        #[test]
        fn $name() -> crate::support::Outcome {
            let _turn = crate::support::take_turn(occa_runtime::Mode::$mode);
            super::$test(&okl_testing::open(occa_runtime::Mode::$mode))
        }
    )*};
}

/// PoCL before 6.0 can abort when two threads run the same kernel, so OpenCL's tests run one at a time.
pub fn take_turn(mode: Mode) -> Option<MutexGuard<'static, ()>> {
    static OPENCL: Mutex<()> = Mutex::new(());
    (mode == Mode::OpenCl).then(|| OPENCL.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Opens the same device again.
pub fn reopen(device: &Device) -> occa_runtime::Result<Device> {
    Device::open(device.info().properties())
}

pub fn module(device: &Device) -> occa_runtime::Result<Module> {
    device.build_module(Source::text("kernels.okl", include_str!("../kernels.okl")), &Options::new())
}

pub fn kernel(device: &Device, name: &str) -> occa_runtime::Result<Kernel> {
    module(device)?.kernel(name)
}

/// What `slowIota` writes.
pub fn iota(n: usize) -> Vec<i32> {
    (1..=n as i32).collect()
}

/// A kernel that stores `value`, an expression.
pub fn storing(value: &str) -> String {
    format!(
        "@kernel void store(int *out) {{ for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) out[i] = {value}; }}"
    )
}

/// Runs the kernel of `storing`.
pub fn stored(kernel: &Kernel) -> occa_runtime::Result<i32> {
    let out = kernel.device().zeros::<i32>(1)?;
    unsafe { kernel.launch((&out,)) }?;
    Ok(out.to_vec()?[0])
}

#[track_caller]
pub fn assert_fails<T: fmt::Debug>(result: occa_runtime::Result<T>, expected: &str) {
    let message = result.expect_err(expected).to_string();
    assert!(message.contains(expected), "expected `{expected}` in: {message}");
}

/// Whether this process was started by `this_test`.
pub fn is_child() -> bool {
    env::var_os("OKL_TEST_CHILD").is_some()
}

/// A command that runs the current test again, alone in a process, for what needs its own environment.
pub fn this_test() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture", "--test-threads=2"]);
    command.env("OKL_TEST_CHILD", "1").stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
pub fn assert_passed(child: Output) -> Outcome {
    let out = String::from_utf8_lossy(&child.stdout);
    let errors = String::from_utf8_lossy(&child.stderr);
    assert!(child.status.success() && out.contains(" 1 passed"), "{}\n{out}\n{errors}", child.status);
    print!("{errors}");
    Ok(())
}

/// What the library logs on this thread, at `Info` and above, while `work` runs.
pub fn logged<R>(work: impl FnOnce() -> R) -> (R, String) {
    static LINES: Mutex<Vec<(std::thread::ThreadId, String)>> = Mutex::new(Vec::new());
    struct Logger;
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            LINES
                .lock()
                .unwrap()
                .push((std::thread::current().id(), format!("{}: {}\n", record.level(), record.args())));
        }
        fn flush(&self) {}
    }
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
    while log::max_level() != log::LevelFilter::Info {
        std::thread::yield_now();
    }
    let take = || -> String {
        let mut lines = LINES.lock().unwrap();
        lines.extract_if(.., |(thread, _)| *thread == std::thread::current().id()).map(|(_, line)| line).collect()
    };
    take();
    (work(), take())
}
