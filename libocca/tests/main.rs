//! Compiles the programs in `programs/` against the library, and runs them. Each checks its own results.

#[macro_use]
extern crate okl_testing;

mod build;

use std::process::{Command, ExitCode, Output};
use std::sync::LazyLock;

use build::Program;
use occa_runtime::Mode;

static HANDLES: LazyLock<Program> = LazyLock::new(|| Program::build("handles.cpp", &[]));
static MEMORY: LazyLock<Program> = LazyLock::new(|| Program::build("memory.cpp", &[]));
static KERNELS: LazyLock<Program> = LazyLock::new(|| Program::build("kernels.cpp", &[]));

#[track_caller]
fn succeeds(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{printed}{complaints}", output.status);
    output
}

fn works_on(mode: Mode) {
    let properties = okl_testing::open(mode).info().properties();
    for program in [&HANDLES, &MEMORY, &KERNELS] {
        succeeds(program.command().arg(&properties));
    }
}

#[test]
fn serial() {
    works_on(Mode::Serial);
}

#[test]
fn openmp() {
    works_on(Mode::OpenMp);
}

#[test]
fn cuda() {
    works_on(Mode::Cuda);
}

#[test]
fn hip() {
    works_on(Mode::Hip);
}

#[test]
fn opencl() {
    works_on(Mode::OpenCl);
}

#[test]
fn sycl() {
    works_on(Mode::Sycl);
}

#[test]
fn the_cpu_takes_what_occa_takes() {
    let folder = tempfile::tempdir().unwrap();
    let output = succeeds(Program::build("host.cpp", &[]).command().arg(folder.path()));
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(complaints.contains("defaulting to [Serial] mode"), "{complaints}");
}

#[test]
fn copies_can_count_bytes() {
    let output = succeeds(&mut Program::build("bytes.cpp", &["-DOKL_COPIES_COUNT_BYTES=1"]).command());
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(complaints.contains("3 bytes is not a whole number of `int`"), "{complaints}");
}

#[test]
fn values_and_utilities() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("settings.json");
    std::fs::write(&config, "{kernel: {defines: {FROM_CONFIG: 7}}}").unwrap();
    succeeds(Program::build("values.cpp", &[]).command().arg(folder.path()).env("OCCA_CONFIG", config));
}

#[test]
fn c_works_in_both_dialects_and_ends_at_a_mistake() {
    succeeds(&mut Program::build("interface.c", &["-DOKL_COPIES_COUNT_BYTES=1"]).command());
    let program = Program::build("interface.c", &[]);
    succeeds(&mut program.command());

    for (mistake, expected) in [
        ("freed", "occaCopyMemToPtr: expected OCCA_MEMORY, but got an OCCA_MEMORY that has been freed"),
        ("stale", "this OCCA_MEMORY has been freed"),
        ("view", "this OCCA_JSON has been freed"),
        ("zeroed", "expected OCCA_DEVICE, but got a value that was never set"),
        ("kind", "expected OCCA_KERNEL, but got OCCA_JSON"),
        ("text", "the file's name is a null pointer"),
        ("range", "OCCA_DIALECT=bytes"),
        ("source", "redirected: okl: error in occaDeviceBuildKernelFromString"),
    ] {
        let output = program.command().arg(mistake).output().unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{mistake}: {complaints}");
        assert!(complaints.contains(expected), "{mistake}: {complaints}");
    }
}

#[test]
fn a_whole_program_can_be_checked() {
    let racy = Program::build("racy.cpp", &[]);
    succeeds(&mut racy.command());

    let output = racy.command().env("OKL_CHECK", "1").output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && complaints.contains("error[race]"), "{complaints}");
    succeeds(MEMORY.command().arg("{mode: 'CUDA'}").env("OKL_CHECK", "1"));
}

#[test]
fn lambdas_are_a_compile_error_that_says_so() {
    let output = build::compiler().arg("-fsyntax-only").arg(build::source("lambdas.cpp")).output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    let refusals = complaints.lines().filter(|line| line.contains("error") && line.contains("from C++ lambdas"));
    assert!(refusals.count() >= 4, "{complaints}");
}

fn main() -> ExitCode {
    okl_testing::main()
}
