//! The language's corner cases, on every back end.

mod case;

use std::fs;
use std::path::Path;

pub use case::Case;

use crate::support::{Sandbox, judge_all, skip_unless_it_compiles};

pub fn accepted() -> Vec<Case> {
    Case::all_in("tests/cases").into_iter().filter(|case| !case.is_refused()).collect()
}

fn compute_on(mode: &str) {
    skip_unless_it_compiles(mode, &["-m", mode]);
    judge_all(&accepted(), |case| case.computes(&["-m", mode]));
}

fn compile_with(compiler: &str, architecture: &str) {
    skip_unless_it_compiles(compiler, &["--arch", architecture]);
    judge_all(&accepted(), |case| case.succeeds(&mut case.command(&["compile", "--arch", architecture])).map(drop));
}

#[test]
fn serial() {
    compute_on("Serial");
}

#[test]
fn openmp() {
    compute_on("OpenMP");
}

#[test]
fn system_headers_serve_on_the_cpu() {
    let cases = Case::all_in("tests/cpu-cases");
    for mode in ["Serial", "OpenMP"] {
        skip_unless_it_compiles(mode, &["-m", mode]);
        judge_all(&cases, |case| case.computes(&["-m", mode]));
    }
}

#[test]
fn cuda() {
    compute_on("CUDA");
}

#[test]
fn hip() {
    compute_on("HIP");
}

#[test]
fn opencl() {
    compute_on("OpenCL");
}

#[test]
fn sycl() {
    compute_on("SYCL");
}

#[test]
fn nvrtc_compiles_them() {
    compile_with("nvrtc", "sm_90");
}

#[test]
fn hiprtc_compiles_them() {
    compile_with("hiprtc", "gfx90a");
}

#[test]
fn every_target_refuses_at_the_right_line() {
    let refused: Vec<_> = Case::all_in("tests/cases").into_iter().filter(Case::is_refused).collect();
    judge_all(&refused, |case| {
        for mode in occa_runtime::Mode::ALL {
            case.fails_at("error", &mut case.command(&["translate", "-m", mode.name()]))?;
        }
        case.fails_at("error", &mut case.command(&["check"])).map(drop)
    });
}

#[test]
fn the_static_check_accepts_them() {
    judge_all(&accepted(), |case| case.succeeds(&mut case.command(&["check"])).map(drop));
}

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// Everything that Oclgrind reports for a case's runs.
fn oclgrind_log(case: &Case) -> Result<String, String> {
    let sandbox = Sandbox::with(&[("vendors/oclgrind.icd", OCLGRIND)]);
    let mut log = String::new();
    for values in case.directives("args") {
        let mut run = case.command(&["run", "-m", "OpenCL"]);
        // Oclgrind interprets, so the cases that make millions of atomic updates get fewer blocks.
        let cut_down = |value| if matches!(value, "blocks=32767" | "blocks=32768") { "blocks=8" } else { value };
        run.args(case.directives("kernel").concat()).args(values.into_iter().map(cut_down));
        run.env("OCL_ICD_VENDORS", sandbox.path("vendors")).env("OCLGRIND_DATA_RACES", "1");
        run.env("OCLGRIND_LOG", sandbox.path("log"));
        match case.succeeds(&mut run) {
            // Its optimiser leaves this in an inlined helper that returns a struct, and its interpreter cannot run it.
            Err(failure) if failure.contains("llvm.experimental.noalias.scope.decl") => {
                // Our own variable changes the cache's key too, so the first build is not loaded again.
                case.succeeds(run.env("OCCA_OPENCL_COMPILER_FLAGS", "-cl-opt-disable"))?
            }
            outcome => outcome?,
        };
        log += &fs::read_to_string(sandbox.path("log")).unwrap();
    }
    Ok(log)
}

#[test]
fn oclgrind_finds_no_fault() {
    if !Path::new(OCLGRIND).exists() {
        okl_testing::skip("oclgrind", "Oclgrind is not installed");
    }
    // An empty log means something only if a race does fill it.
    let racy = Case::all_in("tests/bugs").into_iter().find(|case| case.path.ends_with("sum-without-atomic.okl"));
    assert!(oclgrind_log(&racy.unwrap()).unwrap().contains("data race"));
    judge_all(&accepted(), |case| match oclgrind_log(case)? {
        log if log.is_empty() => Ok(()),
        log => case.complaint(log.lines().take(30).collect::<Vec<_>>().join("\n")),
    });
}
