//! `translate`, `check`, and the commands about the machine and the cache.

use std::fs;

use crate::support::{AXPY, Outcome, Sandbox};

#[test]
fn a_malformed_command_line_exits_with_2() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    for (line, message) in [
        ("", "Usage"),
        ("transalte axpy.okl", "translate"),
        ("translate", "<FILE>"),
        ("translate -m Metal axpy.okl", "the modes are Serial, OpenMP"),
        ("translate -D =1 axpy.okl", "a name"),
        ("run -m Serial -d '{mode: \"Serial\"}' axpy.okl", "cannot be used with"),
        ("clear --max-size much", "size"),
    ] {
        sandbox.okl(line).fails(2, message);
    }
}

#[test]
fn translate_takes_the_flags_of_occa_in_both_forms() {
    let kernel = format!("#include \"scale.h\"\n{}", AXPY.replace("a * x[i]", "SCALE(EMPTY x[i])"));
    let sandbox = Sandbox::with(&[("k.okl", &kernel), ("my headers/scale.h", "#define SCALE(x) OP(x, FACTOR)")]);
    let short =
        "translate -m cuda -I 'my headers' -Dreal=float -D EMPTY= -D 'OP(a,b)=a*b' -k '{defines: {FACTOR: 37}}' k.okl";
    let long = "translate k.okl --mode CUDA --include-path 'my headers' --define real=float --define EMPTY= \
                --define 'OP(a,b)=a*b' --kernel-props '{defines: {FACTOR: 1}}' --kernel-props \"{'defines/FACTOR': 37}\"";
    let source = sandbox.okl(short).success();
    assert!(["__global__", "float", "x[i], 37.0f"].iter().all(|part| source.contains(part)), "{source}");
    assert_eq!(sandbox.okl(long).success(), source);
    sandbox.okl("translate -k '{defines: ' k.okl").fails(1, "propert");
}

#[test]
fn translate_prints_serial_code_without_line_directives() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    let source = sandbox.okl("translate axpy.okl").success();
    assert_eq!(source, sandbox.okl("translate -m Serial axpy.okl").success());
    assert!(!source.contains("#line"));
    let plan = sandbox.okl("translate -m CUDA -l axpy.okl").success();
    assert!(plan.contains("axpy") && !plan.contains("__global__"), "{plan}");
}

#[test]
fn check_prints_a_warning_once() {
    let sandbox = Sandbox::with(&[("k.okl", &format!("#warning mind the gap\n{AXPY}"))]);
    let outcome = sandbox.okl("check k.okl");
    assert_eq!(outcome.stderr.matches("k.okl:1:").count(), 1, "{outcome:#?}");
    assert_eq!(outcome.success(), "");
}

#[test]
fn check_names_the_back_ends_that_alone_refuse_a_kernel() {
    let sandbox = Sandbox::with(&[("k.okl", &format!("#ifdef OCCA_USING_GPU\n#error not here\n#endif\n{AXPY}"))]);
    sandbox.okl("check k.okl").fails(1, "note: only for CUDA, HIP, OpenCL, SYCL");
}

#[test]
fn the_machine_is_described() {
    let sandbox = Sandbox::with(&[]);
    let info = sandbox.okl("info").success();
    let modes = sandbox.okl("modes").success();
    assert!(occa_runtime::Mode::ALL.iter().all(|mode| info.contains(mode.name())), "{info}");
    assert!(modes.starts_with("Serial\n"));
    assert_eq!(info.matches("not available").count() + modes.lines().count(), occa_runtime::Mode::ALL.len());
    assert_eq!(sandbox.okl("version").success(), concat!(env!("CARGO_PKG_VERSION"), "\n"));
    assert!(sandbox.okl("autocomplete bash").success().contains("--kernel-props"));
    let environment = Outcome::of(sandbox.command("env").env("OCCA_CXXFLAGS", "-O1")).success();
    assert!(environment.contains("-O1") && environment.contains(sandbox.path("cache").to_str().unwrap()));
}

#[test]
fn a_missing_compiler_is_named() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    Outcome::of(sandbox.command("compile -m Serial axpy.okl").env("OCCA_CXX", "absent-c++")).fails(1, "absent-c++");
}

#[test]
fn clear_trims_or_empties_our_own_folder_only() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY), ("cache/cache/binary", "OCCA's")]);
    let entries = |wanted: &str| assert!(sandbox.okl("env").success().contains(wanted), "{wanted}");
    for (flags, left) in [
        ("--max-age 1d", ": 1 build,"),
        ("--max-size 1G", ": 1 build,"),
        ("--locks -y", ": 1 build,"),
        ("--max-size 0", ": 0 builds"),
        ("--max-age 0s", ": 0 builds"),
        ("--kernels --yes", ": 0 builds"),
        ("-a", ": 0 builds"),
        ("", ": 0 builds"),
    ] {
        sandbox.okl("compile -m Serial axpy.okl").success();
        sandbox.okl(&format!("clear {flags}")).success();
        entries(left);
    }
    assert_eq!(fs::read_to_string(sandbox.path("cache/cache/binary")).unwrap(), "OCCA's");
}

#[test]
fn a_failed_assertion_is_one_error_after_what_was_printed() {
    let text = "@kernel void k(int *x) {
      for (int t = 0; t < 4; ++t; @tile(4, @outer, @inner)) {
        if (t == 0) printf(\"so far\\n\");
        assert(x[t] == 1);
      }
    }";
    let outcome = Sandbox::with(&[("k.okl", text)]).okl("run -m Serial k.okl x=zeros:4");
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(1), "so far\n"));
    assert!(outcome.stderr.contains("error[assertion]: this assertion fails\n --> k.okl:4:9"), "{outcome:?}");
    assert_eq!(outcome.stderr.matches("error").count(), 1);
}
