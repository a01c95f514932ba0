//! `.npy` files, laid out here byte by byte so that the library that reads them is not its own judge.

use std::fs;

use serde_json::json;

use crate::support::{AXPY, Outcome, Sandbox};

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{:117}\n", format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

fn read_as(real: &str, file: &[u8]) -> Outcome {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    sandbox.write("x: 1.npy", file);
    sandbox.okl(&format!("run -m Serial --json -D real={real} axpy.okl n=0 a=0 'x=x: 1.npy' y=null"))
}

#[test]
fn types_and_byte_orders_are_converted_exactly() {
    for (real, descr, data, wanted) in [
        ("double", "'<f8'", [0.1, -2.0].map(f64::to_le_bytes).concat(), json!([0.1, -2])),
        ("double", "'>f8'", [0.1, -2.0].map(f64::to_be_bytes).concat(), json!([0.1, -2])),
        ("double", "'<f4'", [0.1, -2.0].map(f32::to_le_bytes).concat(), json!([0.10000000149011612, -2])),
        ("float", "'<f8'", [0.5, f64::NAN].map(f64::to_le_bytes).concat(), json!([0.5, "NaN"])),
        ("int", "'>i8'", [7, -1].map(i64::to_be_bytes).concat(), json!([7, -1])),
        ("int", "'|b1'", vec![1, 0], json!([1, 0])),
    ] {
        assert_eq!(read_as(real, &npy(descr, "False", "(2,)", &data)).json()["x"], wanted, "{descr} as {real}");
    }
}

#[test]
fn fortran_order_becomes_c_order() {
    let stored = [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11];
    assert_eq!(read_as("int", &npy("'|u1'", "True", "(2, 3, 2)", &stored)).json()["x"], json!(Vec::from_iter(0..12)));
}

#[test]
fn what_cannot_be_read_exactly_is_refused_by_name() {
    for (real, descr, shape, data, message) in [
        (
            "float",
            "'<f8'",
            "(1,)",
            0.1_f64.to_le_bytes(),
            "it holds float64, and element 0, 0.1, is not exactly a `float`",
        ),
        ("int", "'<i8'", "(1,)", (1_i64 << 31).to_le_bytes(), "2147483648, is not exactly a `int`"),
        ("double", "'<i8'", "(1,)", ((1_i64 << 53) + 1).to_le_bytes(), "is not exactly a `double`"),
        ("float", "'<c8'", "(1,)", [0; 8], "it holds complex numbers, which a `float` is not"),
        ("float", "[('a', '<f4'), ('b', '<i4')]", "(1,)", [0; 8], "is not a C integer"),
        ("double", "'<f8'", "(2,)", [0; 8], "8 bytes of data are not an array of shape [2]"),
        ("double", "'<f8'", "(1000000000000000,)", [0; 8], "are not an array of shape"),
    ] {
        read_as(real, &npy(descr, "False", shape, &data)).fails(1, message);
    }
    read_as("double", b"1, 2, 3\n").fails(1, "x: 1.npy: not a .npy file");
    read_as("double", b"").fails(1, "not a .npy file");
}

#[test]
fn a_saved_array_keeps_its_shape() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    sandbox.write("y.npy", npy("'|i1'", "False", "(2, 2)", &[1, 1, 1, 1]));
    sandbox.write("a.npy", npy("'|i1'", "False", "()", &[2]));
    sandbox.okl("run -m Serial axpy.okl n=4 a=a.npy x=iota:4 y=y.npy --save y=y.npy").success();
    let saved = fs::read(sandbox.path("y.npy")).unwrap();
    let (header, data) = saved.split_at(saved.len() - 32);
    let header = String::from_utf8_lossy(header).replace(' ', "");
    assert!(
        ["'descr':'<f8'", "'fortran_order':False", "'shape':(2,2"].iter().all(|field| header.contains(field)),
        "{header}"
    );
    assert_eq!(data, [1.0, 3.0, 5.0, 7.0].map(f64::to_le_bytes).concat());
    assert_eq!(sandbox.okl("run -m Serial axpy.okl n=0 a=0 x=null y=y.npy").success(), "y = [1, 3, 5, 7]\n");

    let run = "run -m Serial axpy.okl n=0 a=0 x=null y=[1]";
    sandbox.okl(&format!("{run} --save x=x.npy")).fails(1, "`x` is not an array argument");
    sandbox.okl(&format!("{run} --save y=absent/y.npy")).fails(1, "absent/y.npy: No such file");
}

#[test]
fn a_header_that_would_cost_much_memory_or_time_is_refused() {
    let with_header =
        |text: &str| [b"\x93NUMPY\x02\x00".as_slice(), &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    read_as("double", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{").fails(1, "its header claims 4294967295 bytes");
    read_as("double", b"\x93NUMPY\x01\x00\xff\x00{").fails(1, "its header is cut short");
    for opening in ["[", "(", "{", "[']',"] {
        read_as("double", &with_header(&opening.repeat(10_000))).fails(1, "its header is nested");
    }
    for shape in ["(4294967296, 4294967296)", "(0, 4294967296, 4294967296)"] {
        read_as("double", &npy("'<f8'", "False", shape, &[])).fails(1, "too many elements");
    }
    read_as("double", &npy("'<f8'", "False", "(0xffffffffffff, 0xffffffffffff)", &[])).fails(1, "in place of a length");
    read_as("double", &npy("'<f8'", "False", "(1,)", &[0; 9])).fails(1, "more data than an array of shape [1]");
}

#[test]
fn short_floats_and_complex_numbers_are_read_and_saved() {
    let one_and_a_half = 1.5_f32.to_le_bytes();
    let parts = [1.0_f64, -2.0].map(f64::to_le_bytes).concat();
    for (real, given, data, saved, saved_data) in [
        ("float16_t", "'<f2'", vec![0, 0x3e], "'<f2'", vec![0, 0x3e]),
        ("bfloat16_t", "'<V2'", one_and_a_half[2..].to_vec(), "'<f4'", one_and_a_half.to_vec()),
        ("std::complex<double>", "'>c8'", [1.0_f32, -2.0].map(f32::to_be_bytes).concat(), "'<c16'", parts),
    ] {
        let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
        sandbox.write("in.npy", npy(given, "False", "(1,)", &data));
        sandbox
            .okl(&format!("run -m Serial -D 'real={real}' axpy.okl n=0 a=0 x=null y=in.npy --save y=out.npy"))
            .success();
        let file = fs::read(sandbox.path("out.npy")).unwrap();
        assert!(String::from_utf8_lossy(&file).contains(saved) && file.ends_with(&saved_data), "{real}");
    }
}
