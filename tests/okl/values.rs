//! Values in, and results out.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::support::{AXPY, Outcome, Sandbox};

/// Copies `value` to `out[0]`.
const STORE: &str = "\
struct mixed { int count; float weight; };
@kernel void store(const T value, T *out) {
  for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) out[i] = value;
}
";

fn store(type_name: &str, values: &str) -> Outcome {
    Sandbox::with(&[("store.okl", STORE)]).okl(&format!("run -m Serial --json -D 'T={type_name}' store.okl {values}"))
}

#[test]
fn json_holds_every_array_in_the_order_of_the_signature() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    let outcome = sandbox.okl("run --json axpy.okl 'y=[1, 1, 1.5,]' x=iota:3 a=2 n=3");
    assert!(outcome.stderr.contains("running on"), "{outcome:?}");
    assert_eq!(outcome.success(), "{\"x\": [0, 1, 2], \"y\": [1, 3, 5.5]}\n");
    let empty = sandbox.okl("run -m serial --json axpy.okl axpy n=0 a=2 x=null y=[]");
    assert_eq!(empty.json(), json!({"x": null, "y": []}));
}

#[test]
fn a_person_sees_the_written_arrays_in_brief() {
    let printed = Sandbox::with(&[("axpy.okl", AXPY)]).okl("run -m Serial axpy.okl n=1e3 a=-2 x=iota:1e3 y=zeros:1000");
    let wanted = "y = [0, -2, -4, -6, ..., -1996, -1998]  (1000 numbers, min -1998, max 0, sum -999000)\n";
    assert_eq!(printed.success(), wanted);
}

#[test]
fn numbers_keep_their_value_to_the_ends_of_their_types() {
    for (type_name, given, printed) in [
        ("char", "-128", "-128"),
        ("unsigned short", "0xffff", "65535"),
        ("bool", "true", "1"),
        ("long", "-9223372036854775808", "-9223372036854775808"),
        ("size_t", "18446744073709551615", "18446744073709551615"),
        ("float", "0.1", "0.1"),
        ("float", "4294967296", "4294967296"),
        ("double", "-5e-324", "-5e-324"),
        ("double", "1.7976931348623157e308", "1.7976931348623157e308"),
        ("double", "-inf", "\"-Infinity\""),
        ("float", "nan", "\"NaN\""),
    ] {
        let json = store(type_name, &format!("value={given} out=[0,{given}]")).success();
        assert_eq!(json, format!("{{\"out\": [{printed}, {printed}]}}\n"));
    }
}

#[test]
fn a_number_that_does_not_fit_is_refused() {
    for (type_name, given) in
        [("char", "128"), ("unsigned int", "-1"), ("int", "2.5"), ("int", "nan"), ("float", "1e39"), ("long", "1e18")]
    {
        let message = format!("argument `value` of `store`: `{type_name}` cannot hold {given}");
        store(type_name, &format!("value={given} out=zeros:1")).fails(1, &message);
    }
    store("char", "value=1 out=iota:200").fails(1, "`char` cannot hold 128");
}

#[test]
fn vectors_are_given_as_their_numbers_and_mixed_structs_as_bytes() {
    assert_eq!(store("float4", "value=[1,2,3,4.5] out=zeros:2").json()["out"], json!([1, 2, 3, 4.5, 0, 0, 0, 0]));
    assert_eq!(store("int2", "value=zeros:1 out=[[1,2],[3,4]]").json()["out"], json!([0, 0, 3, 4]));
    store("float4", "value=[1,2] out=zeros:1").fails(1, "one `float4` is 4 numbers, but 2 were given");
    let bytes = json!([7, 0, 0, 0, 0, 0, 128, 63]);
    assert_eq!(store("mixed", &format!("value={bytes} out=zeros:1")).json()["out"], bytes);
    store("mixed", "value=zeros:1 out=iota:1").fails(1, "is not made of one type of number");
}

#[test]
fn random_arrays_repeat_and_stay_in_range() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    for (real, bound) in [("float", 1.0), ("double", 1.0), ("int", 1000.0)] {
        let line = format!("run -m Serial --json -D real={real} axpy.okl n=0 a=0 x=random:1000 y=random:1000");
        let arrays = sandbox.okl(&line).json();
        assert_eq!(arrays, sandbox.okl(&line).json());
        assert_ne!(arrays["x"], arrays["y"]);
        let x: Vec<f64> = serde_json::from_value(arrays["x"].clone()).unwrap();
        assert!(x.iter().all(|number| (0.0..bound).contains(number)));
        assert!((x.iter().sum::<f64>() / 1000.0 / bound - 0.5).abs() < 0.05);
    }
}

#[test]
fn mistakes_in_values_are_named() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    for (values, status, message) in [
        ("n=1 a=1", 1, "no value for `x`, `y`"),
        ("n=1 a=1 x=[1] z=[1]", 1, "`axpy` has no parameter `z`"),
        ("n=one a=1 x=[1] y=[1]", 1, "argument `n` of `axpy`: `one` is not a number"),
        ("n=1 a=1 x=1 y=[1]", 1, "`const double *x` takes [1,2,3]"),
        ("n=1 a=1 x=[1,,2] y=[1]", 1, "is not a number"),
        ("n=1 a=1 x=[1,2 y=[1]", 1, "brackets do not match"),
        ("n=1 a=1 x=zeros:-1 y=[1]", 1, "`-1` is not a number of elements"),
        ("n=1 a=1 x=zeros:18446744073709551615 y=[1]", 1, "out of memory"),
        ("n=1 a=1 x=iota:18446744073709551615 y=[1]", 1, "no memory"),
        ("n=1 a=1 x=absent.npy y=[1]", 1, "absent.npy: No such file"),
        ("saxpy n=1 a=1 x=[1] y=[1]", 1, "no kernel is named `saxpy`; the file has: axpy"),
        ("n=1 n=2 a=1 x=[1] y=[1]", 2, "`n` is given twice"),
        ("n=1 a=1 x=[1, 2] y=[1]", 2, "`2]` is not of the form name=value"),
    ] {
        sandbox.okl(&format!("run -m Serial axpy.okl {values}")).fails(status, message);
    }
}

#[test]
fn a_kernel_must_be_named_only_where_there_are_several() {
    let sandbox = Sandbox::with(&[("two.okl", &format!("{AXPY}{}", AXPY.replace("axpy", "other"))), ("none.okl", "")]);
    sandbox.okl("run -m Serial two.okl n=0").fails(1, "name one of: axpy, other");
    sandbox.okl("run -m Serial none.okl").fails(1, "kernel");
    assert_eq!(sandbox.okl("run -m Serial two.okl other n=1 a=3 x=[2] y=[1]").success(), "y = [7]\n");
}

#[test]
fn what_a_kernel_prints_stays_out_of_the_json() {
    let sandbox = Sandbox::with(&[("loud.okl", &AXPY.replace("y[i] += a * x[i]", r#"printf("at %d\n", i)"#))]);
    assert_eq!(sandbox.okl("run -m Serial loud.okl n=2 a=0 x=null y=[5]").success(), "at 0\nat 1\ny = [5]\n");
    let outcome = sandbox.okl("run -m Serial --json loud.okl n=2 a=0 x=null y=[5]");
    assert_eq!(outcome.stderr, "at 0\nat 1\n");
    assert_eq!(outcome.json(), json!({"x": null, "y": [5]}));
}

#[test]
fn sibling_loops_print_in_order() {
    let kernel = r#"void say(int t) { printf("c%d ", t); }
    @kernel void loud() {
      for (int g = 0; g < 1; ++g; @outer) {
        for (int t = 0; t < 2; ++t; @inner) printf("a%d ", t);
        for (int t = 0; t < 2; ++t; @inner) printf("b%d ", t);
        for (int t = 0; t < 2; ++t; @inner) say(t);
      }
    }"#;
    assert_eq!(Sandbox::with(&[("loud.okl", kernel)]).okl("run -m Serial loud.okl").success(), "a0 a1 b0 b1 c0 c1 ");
}

#[test]
fn a_crash_in_a_kernel_is_a_failure_with_advice() {
    Sandbox::with(&[("axpy.okl", AXPY)]).okl("run -m Serial axpy.okl n=1 a=1 x=null y=[1]").fails(1, "okl check");
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    let mut command = sandbox.command("run -m Serial --json axpy.okl n=0 a=0 x=iota:1e6 y=null");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), b"".as_slice()));
}

#[test]
fn elements_of_an_unknown_size_are_not_counted_as_bytes() {
    let kernel = "#include <stdlib.h>
        @kernel void clear(div_t *x, void *raw) { for (int i = 0; i < 2; ++i; @tile(2, @outer, @inner)) x[i] = x[2 + i]; }";
    let sandbox = Sandbox::with(&[("clear.okl", kernel)]);
    let run = |values: &str| sandbox.okl(&format!("run -m Serial --json clear.okl {values}"));
    for value in ["zeros:4", "[1,2,3,4]", "iota:4"] {
        run(&format!("x={value} raw=null")).fails(1, "only the back end's compiler knows the size of `div_t`");
    }
    assert_eq!(run("x=bytes:32 raw=zeros:2").json(), json!({"x": vec![0; 32], "raw": [0, 0]}));
}

#[test]
fn too_many_elements_for_a_value_are_refused_before_they_are_made() {
    store("float4", "value=zeros:99999999999 out=zeros:1").fails(1, "one `float4` is 4 numbers");
}

#[test]
fn a_length_may_be_arithmetic_on_other_arguments() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    let run =
        |length: &str| sandbox.okl(&format!("run -m Serial --json axpy.okl n=2 a=0.5 x=ones:n 'y=ones:{length}'"));
    assert_eq!(run("(n + 1)*n/2").json()["y"], json!([1.5, 1.5, 1]));
    run("n-3").fails(1, "it comes to -1");
    run("n/(n-2)").fails(1, "it divides by zero");
    run("a*4").fails(1, "`a` is neither a whole number nor an argument that is one");
    run("n n").fails(1, "is not a number of elements");
}

#[test]
fn a_struct_is_given_by_its_fields() {
    let bytes = |count: i32, weight: f32| [count.to_le_bytes(), weight.to_le_bytes()].concat();
    for value in ["[-3,2.5]", "{-3,2.5}", "[weight=2.5,count=-3]", "{count: -3, .weight = 2.5}"] {
        let stored = store("mixed", &format!("'value={value}' 'out=[{{}},{{weight=1}}]'"));
        assert_eq!(stored.json()["out"], json!([bytes(-3, 2.5), bytes(0, 1.0)].concat()), "{value}");
    }
    assert_eq!(store("mixed", "value=[2,3] out=ones:2").json()["out"], json!([bytes(2, 3.0), bytes(1, 1.0)].concat()));
    store("mixed", "value=[mass=1] out=zeros:1").fails(1, "there is no field `mass` among count, weight");
    store("mixed", "value=[0.5,1] out=zeros:1").fails(1, "field `count`: `int` cannot hold 0.5");
}

#[test]
fn short_floats_and_complex_numbers_are_read() {
    assert_eq!(store("float16_t", "value=2049 out=[0,0.5]").json()["out"], json!([2048, 0.5]));
    store("float16_t", "value=1e5 out=zeros:1").fails(1, "`float16_t` cannot hold 1e5");
    let stored = store("std::complex<double>", "value=1e-1-2e+1i out=[0,-i,3,2.5j]");
    assert_eq!(stored.json()["out"], json!([0.1, -20, 0, -1, 3, 0, 0, 2.5]));
}
