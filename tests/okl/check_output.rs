//! The forms of `okl check` that editors and build scripts use.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{AXPY, Outcome, Sandbox};

/// The JSON of a check that must have failed.
#[track_caller]
fn failed(outcome: Outcome) -> Value {
    assert_eq!(outcome.status, Some(1), "{outcome:#?}");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["passed"], false);
    report
}

#[test]
fn standard_input_is_checked_and_the_errors_are_json() {
    let text = format!("#include \"bad.h\"\n#ifdef OCCA_USING_GPU\n#warning slow\n#endif\n{AXPY}");
    let sandbox = Sandbox::with(&[("k.okl", &text), ("bad.h", "int f() { return missing; }")]);
    let input = File::open(sandbox.path("k.okl")).unwrap();
    let report = failed(Outcome::of(sandbox.command("check --json -").stdin(input)));
    assert_eq!((&report["errors"], &report["warnings"]), (&json!(1), &json!(1)));

    let [error, warning] = [0, 1].map(|position| &report["diagnostics"][position]);
    assert_eq!(error["range"], json!({ "path": "bad.h", "line": 1, "column": 18, "end_line": 1, "end_column": 25 }));
    assert_eq!((&error["severity"], &error["only_for"]), (&json!("error"), &Value::Null));
    assert_eq!(error["notes"][0]["range"]["path"], "<stdin>");
    assert_eq!(warning["only_for"], json!(["CUDA", "HIP", "OpenCL", "SYCL"]));
    assert!(warning["rendered"].as_str().unwrap().contains("<stdin>:3:"));
}

#[test]
fn warnings_can_be_denied() {
    let sandbox = Sandbox::with(&[("clean.okl", AXPY), ("k.okl", &format!("#warning mind the gap\n{AXPY}"))]);
    let clean = json!({ "passed": true, "errors": 0, "warnings": 0, "diagnostics": [] });
    assert_eq!(sandbox.okl("check --deny-warnings --json clean.okl").json(), clean);
    assert_eq!(sandbox.okl("check --json k.okl").json()["warnings"], 1);
    sandbox.okl("check --deny-warnings k.okl").fails(1, "k.okl has 1 warning, and --deny-warnings allows none");
    sandbox.okl("check --deny-warnings k.okl n=1 a=1 x=[1] y=[1]").fails(1, "--deny-warnings allows none");
}

#[test]
fn findings_and_other_failures_are_json_too() {
    let text = "@kernel void k(int *x) { for (int i = 0; i < 2; ++i; @tile(2, @outer, @inner)) {
                  printf(\"not JSON\"); x[0] = i; } }";
    let sandbox = Sandbox::with(&[("k.okl", text)]);
    let race = &failed(sandbox.okl("check --json k.okl x=zeros:1"))["diagnostics"][0];
    assert_eq!((&race["code"], &race["range"]["line"]), (&json!("race"), &json!(2)));

    let absent = &failed(sandbox.okl("check --json absent.okl"))["diagnostics"][0];
    assert!(absent["range"].is_null() && absent["message"].as_str().unwrap().contains("absent.okl"));
    sandbox.okl("check --json k.okl k stray").fails(2, "name=value");
}
