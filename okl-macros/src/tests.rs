//! What `cargo build` says when it refuses the macro, and which files it watches.

use std::fs;

use proc_macro2::TokenStream;
use quote::quote;

const FILL: &str =
    "@kernel void fill(int n, int *x) {\n  for (int i = 0; i < n; ++i; @tile(8, @outer, @inner)) x[i] = VALUE;\n}";

/// The expansion or the error, in a crate that holds `files`.
fn expand(files: &[(&str, &str)], input: TokenStream) -> Result<String, String> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(root.path().join(name), text).unwrap();
    }
    let without_root = |text: String| text.replace(root.path().to_str().unwrap(), "ROOT");
    crate::expand(root.path(), input)
        .map(|code| without_root(code.to_string()))
        .map_err(|error| without_root(error.to_string()))
}

#[test]
fn an_okl_error_names_its_line() {
    let error = expand(&[("fill.okl", FILL)], quote!(struct Fill = "fill.okl";)).unwrap_err();
    assert!(error.contains("fill.okl:2:64") && error.contains("`VALUE`"), "{error}");
}

#[test]
fn every_listed_mode_is_checked() {
    let files = [("fill.okl", &*format!("#ifdef OCCA_USING_GPU\n#error no GPU\n#endif\n{FILL}"))];
    expand(&files, quote!(#[okl(define(VALUE = -1))] struct Fill = "fill.okl";)).unwrap();
    let error =
        expand(&files, quote!(#[okl(define(VALUE = 1), modes(Serial, cuda))] struct Fill = "fill.okl";)).unwrap_err();
    assert!(error.starts_with("the OKL file is refused for CUDA") && error.contains("no GPU"), "{error}");
}

#[test]
fn mistakes_in_the_declaration_are_named() {
    let refusal = |setting| expand(&[], quote!(#[okl(#setting)] struct Fill = "fill.okl";)).unwrap_err();
    assert_eq!(refusal(quote!()), "there is no file `ROOT/fill.okl`; paths start at the crate's Cargo.toml");
    assert_eq!(refusal(quote!(defines(N = 1))), "expected `define`, `include`, `include_path` or `modes`");
    assert_eq!(refusal(quote!(define(N = 1_u8))), "expected a number with no suffix, or C text in quotes");
    assert_eq!(refusal(quote!(define(real = double))), "expected a number with no suffix, or C text in quotes");
    assert!(refusal(quote!(modes(Metal))).starts_with("there is no mode `Metal`; the modes are Serial, "));
}

#[test]
fn every_header_is_watched_even_under_a_false_condition() {
    let files = [
        (
            "fill.okl",
            &*format!("#include \"used.h\"\n#if 0\n# include \"spare.h\"\n#include \"absent.h\"\n#endif\n{FILL}"),
        ),
        ("forced.h", "#define ONE 1"),
        ("used.h", "#define VALUE ONE"),
        ("spare.h", "#include \"./spare.h\"\n#include \"nested.h\""),
        ("nested.h", ""),
        ("unrelated.h", ""),
    ];
    let code = expand(&files, quote!(#[okl(include = "forced.h")] struct Fill = "fill.okl";)).unwrap();
    let watched = files.map(|(name, _)| code.contains(&format!("include_bytes ! (\"ROOT/{name}\")")));
    assert_eq!(watched, [true, true, true, true, true, false], "{code}");
}
