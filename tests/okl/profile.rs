//! `OKL_PROFILE`'s values, and what `perf` needs. The runtime's own tests read the table and the trace.

use std::fs;

use crate::support::{AXPY, Outcome, Sandbox};

const RUN: &str = "run -m Serial axpy.okl n=2 a=1 x=[1,2] y=[3,4]";

#[test]
fn the_profile_is_off_or_on_or_refused() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    let run = |value: &str| Outcome::of(sandbox.command(RUN).env("OKL_PROFILE", value));
    assert_eq!(run("0").stderr, "");
    let profiled = run("1");
    assert!(profiled.stderr.contains("(0 compiled, 1 from the cache)"), "{}", profiled.stderr);
    assert_eq!(profiled.success(), "y = [4, 6]\n");
    run("axpy.okl").fails(1, "OKL_PROFILE must be 0, 1 or a .json file, not `axpy.okl`");
    run("absent/trace.json").fails(1, "cannot write absent/trace.json: No such file");
}

#[test]
fn under_perf_the_code_of_a_kernel_outlives_the_process() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let files_left_by = |variables: &[(&str, &str)]| {
        let mut command = sandbox.command(RUN);
        command.env_remove("PERF_BUILDID_DIR").envs(variables.iter().copied());
        Outcome::of(command.env("TMPDIR", sandbox.path("tmp"))).success();
        let files = fs::read_dir(sandbox.path("tmp")).unwrap();
        files.map(|file| fs::read(file.unwrap().path()).unwrap()).collect::<Vec<_>>()
    };
    assert!(files_left_by(&[]).is_empty());
    let [library] = &files_left_by(&[("PERF_BUILDID_DIR", "debug")])[..] else { panic!("not one file") };
    assert!(library.starts_with(b"\x7fELF") && String::from_utf8_lossy(library).contains("axpy_"));
}
