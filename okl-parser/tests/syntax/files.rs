//! Defines, includes and places.

use okl_ir::source::Sources;
use okl_parser::Input;
use okl_parser::syntax::{Item, Unit};

use crate::parse_input;

/// Each declared name with its file and line, and then the system headers.
fn declared(unit: Unit, sources: &Sources) -> Vec<String> {
    let names = unit.items.iter().filter_map(|item| match item {
        Item::Declaration(declaration) => declaration.declarators[0].name.as_ref(),
        _ => None,
    });
    let places = names.chain(&unit.system_headers).map(|name| (name, sources.locate(name.span).unwrap()));
    places.map(|(name, at)| format!("{} {}:{}", name.name, at.path, at.line)).collect()
}

#[test]
fn the_parts_of_an_input_are_read_in_order() {
    let text = "#include \"a.h\"\n#include NAME\n#include <cuda_fp16.h>\n#include \"math.h\"\nDECLARE(last)";
    let mut input = Input::new("src/k.okl", text);
    input.defines = vec![("DECLARE(a)".into(), "int // a\n a\n;".into()), ("NAME".into(), "<b.h>".into())];
    input.includes = vec!["a.h".into()];
    input.headers = vec!["DECLARE(header)".into()];
    input.include_paths = vec!["lib".into()];
    let files = [("src/a.h", "#pragma once\nDECLARE(a)"), ("lib/a.h", "wrong"), ("lib/b.h", "int b;")];
    let expected = ["a src/a.h:2", "header src/<headers>:1", "b lib/b.h:1", "last src/k.okl:5"];
    let names = parse_input(&input, &files, declared).unwrap();
    assert_eq!(names, [&expected[..], &["cuda_fp16.h src/k.okl:3", "math.h src/k.okl:4"]].concat());
}

#[test]
fn an_error_in_a_header_shows_how_it_was_included() {
    let files = [("a.h", "\n#include \"b.h\""), ("b.h", "int a = ;"), ("self.h", "#include \"self.h\"")];
    let error = |text| parse_input(&Input::new("k.okl", text), &files, declared).unwrap_err();
    insta::assert_snapshot!(error("#include \"a.h\"") + "\n\n" + &error("#include \"self.h\""));
}

#[test]
fn a_header_may_leave_its_endif_to_the_file_that_includes_it() {
    let input = Input::new("k.okl", "#include \"a.h\"\nint b;\n#endif");
    assert_eq!(parse_input(&input, &[("a.h", "#if 1\nint a;")], |unit, _| unit.items.len()), Ok(2));
    // OCCA would skip `int b;` here, so the meaning is not evident.
    assert!(parse_input(&input, &[("a.h", "#if 0\nint a;")], |_, _| ()).unwrap_err().contains("without `#if`"));
}

#[test]
fn a_missing_header_can_be_left_to_the_back_end() {
    let mut input = Input::new("k.okl", "#include \"elsewhere.h\"");
    input.defers_missing_includes = true;
    assert_eq!(parse_input(&input, &[], |unit, _| unit.system_headers[0].name.to_string()).unwrap(), "elsewhere.h");
}
