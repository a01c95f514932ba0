//! The parser goes on after a syntax error.

use okl_codegen::{Input, Request, Target, translate};

use crate::{NoFiles, check, outcome};

const LOOP: &str = "for (int i = 0; i < 4; ++i; @tile(2, @outer, @inner))";

fn builds(text: &str, kernel: &str) -> Result<(), String> {
    let mut request = Request::new(Input::new("k.okl", text), Target::SERIAL);
    request.kernel = Some(kernel.into());
    translate(&request, &NoFiles).map(drop).map_err(|refusal| refusal.to_string())
}

#[test]
fn one_run_reports_each_syntax_error_once() {
    let text = "\
template <class T> T unused(T a) { return a +; }
struct S { int v; int get() { return v v; } };
@kernel void first(int *a) {
  for (int b = 0; b < 4 ++b; @outer) {
    int n = 1
    int m = (2;
    if (n m) a[0] = 1; else a[0] = 2;
    for (int t = 0; t < 4; ++t; @inner) a[t] = ;
  }
}
@kernel void second(int *a int n) {
  a[0] = 1 1;
}
@kernel void third(int *a) {
  for (int b = 0; b < 4; ++b; @outer) { a[b] = undeclared; }
}";
    check("syntax_errors_in_functions", Target::SERIAL, text);
    let text = "int 3;\nstruct S { int a b; int c = ; }\nvoid f() { 1 2; }\nnamespace n { int d = ); }\nint e[2 = 1;";
    check("syntax_errors_at_file_scope", Target::SERIAL, text);
}

#[test]
fn a_syntax_error_in_one_kernel_spares_the_others() {
    let broken = [
        format!("@kernel void bad(int *a) {{\n  {LOOP} a[i] = 1 +;\n}}"),
        format!("@kernel void bad(int *a) {{\n  {LOOP} a[i] = f(1;\n}}"),
        format!("@kernel void bad(int *a int n) {{\n  {LOOP} a[i] = n;\n}}"),
        format!("@kernel void bad(int *a {{\n  {LOOP} a[i] = 1;\n}}"),
        format!("@kernel bad(int *a) {{\n  {LOOP} a[i] = 1;\n}}"),
        format!("@kernel void bad(int *a) {{\n  {LOOP} {{\n    a[i] = 1;\n}}"),
        format!("@kernel void bad(int *a) {{\n  {LOOP}\n    a[i] = 1;\n  }}\n  a = 0;\n}}"),
        format!("@kernel void bad(int *a) {{\n  {LOOP} {{ printf(\"a); }}\n}}"),
        format!("int helper() {{ return 1 }}\n@kernel void bad(int *a) {{ {LOOP} a[i] = helper(); }}"),
        format!(
            "int f(float x x) {{}}\nint f(int) {{ return 1; }}\n@kernel void bad(int *a) {{ {LOOP} a[i] = f(1.f); }}"
        ),
    ];
    for bad in broken {
        let text = format!(
            "@kernel void before(int *a) {{ {LOOP} a[i] = i; }}\n{bad}\n\
             int twice(int n) {{\n  return 2 * n;\n}}\n@kernel void after(int *a) {{ {LOOP} a[i] = twice(i); }}"
        );
        assert_eq!(builds(&text, "before"), Ok(()), "{bad}");
        assert_eq!(builds(&text, "after"), Ok(()), "{bad}");
        let refusal = builds(&text, "bad").expect_err(&bad);
        assert_eq!(refusal.matches("error:").count(), 1, "{bad}\n{refusal}");
        assert_eq!(outcome(&text, Target::SERIAL), Err(refusal));
    }
}

#[test]
fn a_syntax_error_outside_every_function_stops_every_kernel() {
    let text = format!("typedef int 3;\n@kernel void k(int *a) {{ {LOOP} a[i] = i; }}");
    assert!(builds(&text, "k").unwrap_err().contains("k.okl:1:"));
}
