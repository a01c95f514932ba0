//! What the passes must leave alone, and what they must not assume.

use okl_codegen::Target;

use crate::{code, translated};

const DRAW: &str = "int draw(int &state) { return ++state; }";

fn with_helpers(helpers: &str, statements: &str) -> String {
    let kernel = "@kernel void k(int n, const int *x, int *y)";
    let lanes = "for (int i = 0; i < n; ++i; @tile(64, @outer, @inner))";
    translated(Target::OPENMP, true, &format!("{helpers} {kernel} {{ {lanes} {{ {statements} }} }}"))
}

#[test]
fn values_are_saved_only_where_order_matters() {
    let saves = |helpers, statements| with_helpers(helpers, statements).contains("earlier");
    assert!(saves(DRAW, "int s = i; y[i] = draw(s) - draw(s);"));
    assert!(!saves(DRAW, "int s = i, r = i; y[i] += x[i] * draw(s) - draw(r);"));
    assert!(!saves(DRAW, "int s = i; y[i] = y[n + i] = draw(s) && draw(s);"));
    assert!(!saves("int get(int *p) { int own[1]; int *q = own; *q = *p; return *q; }", "y[i] = get(y) + get(y + 1);"));
    assert!(!saves("int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }", "y[i] = fib(i) + fib(n);"));
}

#[test]
fn a_loop_is_simd_only_if_its_locals_can_live_in_registers() {
    let is_simd = |helpers, statements| with_helpers(helpers, statements).contains("omp simd");
    assert!(is_simd(DRAW, "int s = x[i]; y[i] = draw(s);"));
    assert!(is_simd("int f(int a) { int two[2] = {a, 1}; return two[0] + two[1]; }", "y[i] = f(x[i]);"));
    assert!(is_simd("", "int own[3]; for (int k = 2; k >= 0; --k) own[k] = x[i + k]; y[i] = own[1];"));
    assert!(!is_simd("", "int own[2] = {}; own[x[i]] = 1; y[i] = own[1];"));
    assert!(!is_simd("int f(int a) { int two[2] = {}; two[a] = 1; return two[0]; }", "y[i] = f(x[i]);"));
    assert!(!is_simd("struct S { int at[2]; }; S f(int a) { return {{a, 1}}; }", "y[i] = f(i).at[x[i]];"));
    assert!(!is_simd("int f(const int &a, const int &b) { return *(a ? &a : &b); }", "y[i] = f(x[i] + 1, 2);"));
}

#[test]
fn a_sum_does_not_wait_past_a_read_through_another_type() {
    let waits = |read: &str| code(Target::OPENMP, true, &format!("LANES {{ @atomic p[t] += 1; y[t] = {read}; }}"));
    assert!(waits("x[t]").contains("okl_pending_sums"));
    assert!(!waits("((unsigned char *)q)[t]").contains("okl_pending_sums"));
    assert!(!waits("((int *)q)[t]").contains("okl_pending_sums"));
}

#[test]
fn lanes_are_added_to_an_iterator_in_its_own_arithmetic() {
    let iterator = |header: &str| {
        let text =
            format!("@kernel void k(int a, int b, int *y) {{ for ({header}; @tile(256, @outer, @inner)) y[i] = 1; }}");
        let code = translated(Target::CUDA, true, &text);
        code.lines().find(|line| line.contains(" i = ")).expect("the iterator is declared").trim().to_owned()
    };
    assert_eq!(iterator("int i = 1; i < b - 1; ++i"), "const int i = 1 + (i_tile * 256 + i_lane);");
    assert_eq!(iterator("int i = b - 1; i >= 0; --i"), "const int i = i_start - (i_tile * 256 + i_lane);");
    assert_eq!(iterator("int i = a; i < b; i += 2"), "const int i = i_first + i_lane * 2;");
}
