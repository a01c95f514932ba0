//! `okl compile`.

use std::fs;

use occa_runtime::{Binary, Device, Mode};

use crate::support::{AXPY, Sandbox, skip_unless_it_compiles};

const BROKEN: &str =
    "@kernel void broken(int *out) {\n for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) out[i] = typo;\n}\n";

fn exported(sandbox: &Sandbox, name: &str) -> Binary {
    // SAFETY: `okl compile` has just written the file.
    unsafe { Binary::from_bytes(&fs::read(sandbox.path(name)).unwrap()) }.unwrap()
}

#[test]
fn one_bad_file_does_not_stop_the_others() {
    let sandbox = Sandbox::with(&[("a.okl", AXPY), ("bad.okl", BROKEN), ("b.okl", &AXPY.replace("+=", "-="))]);
    let outcome = sandbox.okl("compile -m Serial a.okl bad.okl b.okl");
    assert!(outcome.stderr.contains("bad.okl:2:"), "{outcome:#?}");
    outcome.fails(1, "1 of 3 files");
    assert!(sandbox.okl("env").success().contains(": 2 builds"));
}

#[test]
fn a_named_kernel_builds_beside_a_broken_one() {
    let sandbox = Sandbox::with(&[("both.okl", &format!("{BROKEN}{AXPY}"))]);
    sandbox.okl("compile -d \"{mode: 'Serial'}\" both.okl").fails(1, "both.okl:2:");
    sandbox.okl("compile --device-props \"{mode: 'Serial'}\" both.okl axpy").success();
}

#[test]
fn a_program_loads_an_exported_file() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    sandbox.okl("compile -m Serial axpy.okl -o axpy.bin").success();
    let binary = exported(&sandbox, "axpy.bin");
    let device = Device::open(Mode::Serial).unwrap();
    let x = device.upload(&[1.0, 2.0]).unwrap();
    let y = device.zeros::<f64>(2).unwrap();
    // SAFETY: both arrays hold `n` elements.
    unsafe { device.load(&binary).unwrap().kernel("axpy").unwrap().launch((2, 3.0, &x, &y)) }.unwrap();
    assert_eq!(y.to_vec().unwrap(), [3.0, 6.0]);
    sandbox.okl("compile -m Serial axpy.okl axpy.okl -o axpy.bin").fails(2, "one file");
    sandbox.okl("run -m Serial axpy.bin").fails(1, "is an exported kernel");
}

#[test]
fn the_source_is_never_overwritten() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    sandbox.okl("compile -m Serial axpy.okl -o ./axpy.okl").fails(2, "overwrite");
    sandbox.okl("run -m Serial axpy.okl n=1 a=1 x=[1] y=[1] --save y=axpy.okl").fails(2, ".npy");
    assert_eq!(fs::read_to_string(sandbox.path("axpy.okl")).unwrap(), AXPY);
}

#[test]
fn a_file_with_no_kernel_gets_a_warning() {
    let outcome = Sandbox::with(&[("empty.okl", "")]).okl("compile -d OpenMP -d Serial empty.okl");
    assert!(outcome.stderr.contains("empty.okl has no `@kernel`"), "{outcome:#?}");
    assert!(outcome.stderr.contains("for Serial"), "{outcome:#?}");
}

#[test]
fn an_unknown_architecture_is_refused() {
    Sandbox::with(&[("axpy.okl", AXPY)]).okl("compile --arch z80 axpy.okl").fails(1, "z80");
}

#[test]
fn nvrtc_needs_no_gpu() {
    an_architecture_needs_no_gpu("nvrtc", "sm_90", Mode::Cuda);
}

#[test]
fn hiprtc_needs_no_gpu() {
    an_architecture_needs_no_gpu("hiprtc", "gfx90a", Mode::Hip);
}

fn an_architecture_needs_no_gpu(compiler: &str, architecture: &str, mode: Mode) {
    skip_unless_it_compiles(compiler, &["--arch", architecture]);
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    sandbox.okl(&format!("compile --arch {architecture} axpy.okl -o out.bin")).success();
    let binary = exported(&sandbox, "out.bin");
    assert_eq!((binary.mode(), binary.architecture()), (mode, architecture));
    sandbox.okl(&format!("compile -m {mode} --arch {architecture}99 axpy.okl")).fails(1, "architecture");
}

#[test]
fn details_are_shown_only_when_asked_for() {
    let kernel = "@kernel void one(int *x) { for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) x[i] = 1; }";
    let sandbox = Sandbox::with(&[("one.okl", kernel)]);
    let notes = |flags: &str| sandbox.okl(&format!("compile -m Serial one.okl {flags}")).stderr;
    assert!(!notes("-k '{verbose: false}'").contains("note:"));
    assert!(notes("-k '{verbose: true}'").contains("note: cache hit"));
    assert!(notes("-v -D OTHER").contains("note: built"));
}
