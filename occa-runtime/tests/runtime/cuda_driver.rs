//! What is said of a CUDA driver that is installed but cannot be used. It needs no GPU.

use std::fs;
use std::process::Command;

use occa_runtime::{Device, Mode};

use crate::support::{Outcome, assert_fails, assert_passed, is_child, logged, this_test};

const STUB: &str = "int cuDriverGetVersion(int *version) { return 34; }";
const CUDA_11: &str = "int cuDriverGetVersion(int *version) { return *version = 11080, 0; }";

/// Runs the test again with `libraries`, each a name and its C source, alone on the loader's path.
fn expect_with(libraries: &[(&str, &str)], expected: &str) -> Outcome {
    if is_child() {
        let (best, log) = logged(Device::best);
        assert_ne!(best?.mode(), Mode::Cuda);
        assert!(log.contains("WARN: cannot use CUDA") && log.contains(expected), "{log}");
        assert_fails(Device::open(Mode::Cuda), expected);
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("driver.c");
    for (name, text) in libraries {
        fs::write(&source, text)?;
        let mut compiler = Command::new("c++");
        compiler.args(["-xc", "-shared", "-fPIC", "-o"]).arg(folder.path().join(name)).arg(&source);
        assert!(compiler.status()?.success());
    }
    assert_passed(this_test().env("LD_LIBRARY_PATH", folder.path()).output()?)
}

#[test]
fn the_toolkits_stub_does_not_hide_the_driver_or_its_age() -> Outcome {
    expect_with(&[("libcuda.so", STUB), ("libcuda.so.1", CUDA_11)], "the driver is for CUDA 11.8")
}

#[test]
fn a_stub_under_the_drivers_name_is_named() -> Outcome {
    expect_with(&[("libcuda.so.1", STUB)], "libcuda.so.1 is the toolkit's stub")
}
