//! `OKL_BUILD_LIST`, and the commands that take its file.

use std::process::{Command, Stdio};
use std::{env, fs, thread};

use occa_runtime::{Device, Options, Source};

use crate::support::{AXPY, Outcome, Sandbox, skip_unless_it_compiles};

const RUN: &str = "run -m Serial -D real=float axpy.okl n=1 a=2 x=[3] y=[4]";

fn listing(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.command(line);
    command.env("OKL_BUILD_LIST", "builds.jsonl");
    command
}

#[track_caller]
fn assert_says(outcome: Outcome, message: &str) {
    assert!(outcome.status == Some(0) && outcome.stderr.contains(message), "wanted {message:?}: {outcome:#?}");
}

/// An application with a source in memory, options on its device, a library, and one of the ready-made operations.
fn application() {
    let device = Device::open("{mode: 'Serial', kernel: {defines: {real: 'float'}}}").unwrap();
    let options = Options::parse("{modes: {Serial: {compiler_flags: '-O1'}}}").unwrap().library("app", "kernels");
    let text = Source::text("in memory.okl", "#include \"embedded.h\"\n#include \"occa://app/axpy.okl\"")
        .with_file("embedded.h", b"// caf\xe9\n".as_slice());
    device.build_module(text, &options).unwrap();
    device.build_kernel("kernels/axpy.okl", "axpy", &Options::new().define("SIZE", 7)).unwrap();
    device.build_module(Source::text("broken.okl", "@kernel void"), &options).unwrap_err();
    assert_eq!(device.upload(&[1, 2]).unwrap().sum().unwrap(), 3);
}

#[test]
fn after_the_list_is_compiled_a_run_compiles_nothing() {
    if env::var_os("OKL_TEST_CHILD").is_some() {
        return application();
    }
    let sandbox = Sandbox::with(&[("app/kernels/axpy.okl", AXPY)]);
    let rank = |cache: &str| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([thread::current().name().unwrap(), "--exact"]).current_dir(sandbox.path("app"));
        command.env("OKL_TEST_CHILD", "1").env("OCCA_CACHE_DIR", sandbox.path(cache)).env("OCCA_CXXFLAGS", "-O0");
        command
    };
    let start = || rank("first").env("OKL_BUILD_LIST", "../builds.jsonl").stdout(Stdio::null()).spawn().unwrap();
    for mut child in [start(), start(), start(), start()] {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(fs::read_to_string(sandbox.path("builds.jsonl")).unwrap().lines().count(), 3);

    // The command runs in another folder, with another cache, and without the run's flags.
    assert_says(sandbox.okl("compile builds.jsonl"), "compiled 3 builds for Serial (native)");
    assert_says(Outcome::of(rank("cache").env("OKL_PROFILE", "1")), "(0 compiled, 3 from the cache)");
    assert_says(sandbox.okl("check builds.jsonl"), "builds.jsonl");
}

#[test]
fn a_list_is_compiled_for_another_target() {
    skip_unless_it_compiles("nvrtc", &["--arch", "sm_90"]);
    let other = "@kernel void hostOnly(int *x) {
        for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) x[i] = ON_HOST;
    }
    ";
    let both = format!("#ifndef OCCA_USING_GPU\n#define ON_HOST 1\n#endif\n{AXPY}{other}");
    let sandbox = Sandbox::with(&[("both.okl", &both)]);
    Outcome::of(&mut listing(&sandbox, "compile -m Serial both.okl")).success();
    sandbox.okl("compile --arch sm_90 builds.jsonl").fails(1, "1 of 2 builds did not compile");
    assert_says(sandbox.okl("compile --arch sm_90 both.okl axpy"), "1 from the cache");
    sandbox.okl("check builds.jsonl").fails(1, "ON_HOST");
}

#[test]
fn mistakes_with_a_list_are_named() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    Outcome::of(&mut listing(&sandbox, RUN)).success();
    sandbox.okl("compile builds.jsonl axpy.okl").fails(2, "goes only with other lists");
    sandbox.okl("compile -D N=1 builds.jsonl").fails(2, "has its own defines");
    sandbox.okl("compile builds.jsonl -o out").fails(2, "cannot go with a list");

    // A line that was cut short does not swallow the next.
    let line = fs::read_to_string(sandbox.path("builds.jsonl")).unwrap();
    sandbox.write("builds.jsonl", &line[..40]);
    Outcome::of(&mut listing(&sandbox, RUN)).success();
    assert_eq!(fs::read_to_string(sandbox.path("builds.jsonl")).unwrap(), format!("{}\n{line}", &line[..40]));
    sandbox.okl("compile builds.jsonl").fails(1, "builds.jsonl:1: this line is not a build");
    sandbox.write("builds.jsonl", line.replacen(":1,", ":2,", 1));
    sandbox.okl("compile builds.jsonl").fails(1, "has version 2");

    // A file that is no list is left as it is, and the run goes on.
    assert_says(Outcome::of(sandbox.command(RUN).env("OKL_BUILD_LIST", "axpy.okl")), "the file holds something else");
    assert_eq!(fs::read_to_string(sandbox.path("axpy.okl")).unwrap(), AXPY);
}
