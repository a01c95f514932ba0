//! `okl check` with values: faults are found, and nothing else is.

use crate::cases::{Case, accepted};
use crate::support::{AXPY, Outcome, Sandbox, judge_all};

/// Review changes to the wording with `cargo insta review`.
#[test]
fn every_planted_fault_is_found_at_its_line() {
    let bugs = Case::all_in("tests/bugs");
    judge_all(&bugs, |bug| {
        let findings = bug.fails_at("finding", &mut bug.runs(&["check"])[0])?;
        let heading = format!("error[{}]", bug.directives("finding")[0][0]);
        if findings.contains(&heading) { Ok(()) } else { bug.complaint(format_args!("no {heading} in\n{findings}")) }
    });
    // This time the kernels come from the cache.
    let findings: Vec<_> = bugs.iter().map(|bug| Outcome::of(&mut bug.runs(&["check"])[0]).stderr).collect();
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("findings", findings.join("\n\n"));
    });
}

/// A finding would fail the run.
#[test]
fn the_cases_raise_no_alarm_and_compute_the_same() {
    judge_all(&accepted(), |case| case.computes(&["-m", "Check"]));
}

#[test]
fn near_misses_raise_no_alarm_and_compute_the_same() {
    judge_all(&Case::all_in("tests/near-misses"), |case| {
        case.succeeds(&mut case.runs(&["check"])[0])?;
        let results = |mode| case.succeeds(&mut case.runs(&["run", "--json", "-m", mode])[0]);
        let watched = results("Check")?;
        let plain = results("Serial")?;
        if watched == plain { Ok(()) } else { case.complaint(format_args!("{watched} is not {plain}")) }
    });
}

#[test]
fn barriers_that_are_switched_off_are_missed() {
    let reverse = "@kernel void reverse(int *x) {
      for (int b = 0; b < 1; ++b; @outer) {
        @shared int s[4];
        for (int t = 0; t < 4; ++t; @inner) s[t] = x[t];
        for (int t = 0; t < 4; ++t; @inner) x[t] = s[3 - t];
      }
    }";
    let sandbox = Sandbox::with(&[("reverse.okl", reverse)]);
    sandbox.okl("check reverse.okl x=iota:4").success();
    sandbox.okl("check -k 'okl/add_barriers: false' reverse.okl x=iota:4").fails(1, "`okl/add_barriers` is off");
}

#[test]
fn the_first_nan_or_infinity_is_reported_on_request() {
    let roots = "@kernel void roots(const double *x, double *y) {
      for (int i = 0; i < 2; ++i; @tile(2, @outer, @inner)) {
        const double root = sqrt(min(x[i], INFINITY));
        y[i] = 1 / root;
      }
    }";
    let sandbox = Sandbox::with(&[("roots.okl", roots)]);
    sandbox.okl("check roots.okl x=[-1,0] y=zeros:2").success();
    sandbox.okl("check --nan roots.okl x=[1,4] y=zeros:2").success();
    let first = |x: &str| sandbox.okl(&format!("check --nan roots.okl x={x} y=zeros:2"));
    first("[-1,0]").fails(1, "error[nan]: this gives the launch's first NaN\n --> roots.okl:3:29");
    first("[0,-1]").fails(1, "error[nan]: this gives the launch's first infinity\n --> roots.okl:4:16");
    first("[0,-1]").fails(1, "`roots` has 1 fault");
}

#[test]
fn the_environment_has_any_command_checked() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    let run = |setting, values: &str| {
        let line = format!("run -m CUDA -k \"compiler_flags: '--use_fast_math -Dreal=float'\" axpy.okl {values}");
        Outcome::of(sandbox.command(&line).env("OKL_CHECK", setting))
    };
    assert_eq!(run("1", "n=2 a=2 x=[1,3e38] y=zeros:2").status, Some(0));
    run("nan", "n=2 a=2 x=[1,3e38] y=zeros:2").fails(1, "error[nan]");
    run("1", "n=3 a=2 x=iota:2 y=zeros:3").fails(1, "error[out-of-bounds]: `x[2]`");
    run("yes", "n=2 a=2 x=iota:2 y=zeros:2").fails(1, "OKL_CHECK must be 0, 1 or nan, not `yes`");
}

#[test]
fn the_static_check_vouches_only_for_what_it_knows() {
    let check = |declaration: &str, lanes: u32, value: &str| {
        let text = format!(
            "@kernel void k(float *x) {{ for (int b = 0; b < 1; ++b; @outer) {{ {declaration}
               for (int t = 0; t < {lanes}; ++t; @inner) x[t] = {value}; }} }}"
        );
        Sandbox::with(&[("k.okl", &text)]).okl("check k.okl")
    };
    let everywhere = "with 1 warning, but may not build or run on Serial, OpenMP, CUDA, HIP, OpenCL, SYCL";
    check("", 4, "sqrt(2.0)").fails(0, "k.okl is valid on every back end, with 0 warnings");
    check("", 4, "rand()").fails(0, "`rand` is left to the back end's compiler");
    check("", 4, "rand()").fails(0, everywhere);
    check("", 4, "sqrtt(2.0)").fails(0, everywhere);
    check("__half h = 1;", 4, "h").fails(0, "`__half` is left to the back end's compiler");
    check("@shared float s[16384];", 4, "s[t]").fails(0, "may not build or run on CUDA, HIP, OpenCL, SYCL");
    check("@shared float s[200000];", 4, "s[t]").fails(1, "800000 bytes of `@shared` memory, but the limit is 232448");
    check("", 2000, "1").fails(1, "2000 lanes in a group, but the limit is 1024");
}
