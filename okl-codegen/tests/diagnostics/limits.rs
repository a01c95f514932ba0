//! Input at the limits, through the whole pipeline.

use std::thread;

use okl_codegen::Target;

use crate::outcome;

/// A kernel with `body` in its `@inner` loop, after `before`.
fn kernel(before: &str, body: &str) -> String {
    format!(
        "{before}\n@kernel void k(int n, int *a) {{ for (int i = 0; i < n; ++i; @tile(4, @outer, @inner)) {{ {body} }} }}"
    )
}

fn series(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(line).collect()
}

/// Runs on a thread with the stack that Rust gives by default.
fn on_a_small_stack(text: String, target: Target) -> Result<String, String> {
    thread::Builder::new().stack_size(2 << 20).spawn(move || outcome(&text, target)).unwrap().join().unwrap()
}

#[test]
fn deep_code_is_translated() {
    let nested = |open: &str, core: &str, close: &str| format!("{}{core}{}", open.repeat(300), close.repeat(300));
    let helpers = series(2000, |k| format!("int f{k}(int *p) {{ return f{}(p) + 1; }}\n", k - 1));
    let structs = series(1000, |k| format!("struct S{k} {{ S{} s; }};\n", k - 1));
    for text in [
        kernel("", &format!("a[i] = {}1;", "n + ".repeat(10_000))),
        kernel("", &format!("{} a[i] = 0;", series(5000, |k| format!("if (n == {k}) a[i] = {k}; else ")))),
        kernel("", &format!("a[i] = {};", nested("a[", "i", "]"))),
        kernel("", &nested("if (a[i]) {", "a[i] = 1;", "}")),
        kernel(&format!("int f0(int *p) {{ return *p; }}\n{helpers}"), "a[i] = f2000(a + i);"),
        kernel(&format!("struct S0 {{ int a; }};\n{structs}"), "S1000 s = {n}; a[i] = sizeof s;"),
    ] {
        for target in [Target::SERIAL, Target::OPENCL] {
            assert_eq!(on_a_small_stack(text.clone(), target).as_deref(), Ok(""), "{}", &text[..200]);
        }
    }
}

#[test]
fn code_that_multiplies_is_refused() {
    let helpers = series(30, |k| format!("void f{k}() {{ f{0}(); f{0}(); }}\n", k - 1));
    let structs = series(60, |k| format!("struct S{k} {{ S{} a, b; }};\n", k - 1));
    let chain = series(100, |k| format!("int f{k}() {{ return f{}(){}; }}\n", k - 1, " + 1".repeat(500)));
    let defaults = series(60, |k| format!("int f{k}(int a = f{0}() + f{0}()) {{ return a; }}\n", k - 1));
    let copies = series(60, |k| format!("struct S{k} {{ S{0} a, b; }} const s{k} = {{s{0}, s{0}}};\n", k - 1));
    let pointers = series(2000, |k| format!("typedef T{} *T{k};\n", k - 1));
    for (text, message) in [
        (kernel(&format!("void f0() {{ @barrier; }}\n{helpers}"), "f30();"), "too large"),
        (kernel(&format!("struct S0 {{ int a = 1; }};\n{structs}"), ""), "imply more than"),
        (kernel(&format!("int f0() {{ return 0; }}\n{defaults}"), ""), "too long to repeat"),
        (kernel(&format!("struct S0 {{ long a; }} const s0 = {{1}};\n{copies}"), ""), "imply more than"),
        (kernel("", "int b[] = {[1000000000] = 1};"), "imply more than"),
        (kernel(&format!("int f0() {{ return 0; }}\n{chain}"), "f100();"), "too deeply"),
        (kernel(&format!("typedef int T0;\n{pointers}"), ""), "more than 1024"),
        (kernel("template <class T> int f(T a) { return f(&a) + f((const T *) &a); }", "f(n);"), "without end"),
        (kernel("constexpr int f() { for (;;) {} }", "int b[f()];"), "known at compile time"),
        (kernel("", &series(5000, |k| format!("a[i] = missing{k};\n"))), "more errors"),
    ] {
        let refusal = on_a_small_stack(text, Target::CUDA).unwrap_err();
        assert!(refusal.contains(message) && refusal.len() < 50_000, "{message}: {refusal:.1000}");
    }
}
