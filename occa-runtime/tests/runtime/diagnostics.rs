//! Errors as values.

use occa_runtime::{Job, Mode, NoteKind, Options, Severity, Source, SourceRange, translate};

use crate::support::storing;

fn place(range: &Option<SourceRange>) -> String {
    let SourceRange { path, line, column, end_line, end_column, .. } = range.as_ref().unwrap();
    format!("{path}:{line}:{column}-{end_line}:{end_column}")
}

#[test]
fn an_error_can_be_read_and_moved_to_other_lines() {
    let header = "#define BAD missing\n/* é */ int f() { return BAD; }";
    let source = Source::text("main.okl", format!("\n#include \"f.h\"\n{}", storing("f()"))).with_file("f.h", header);
    let error = translate(&Job::new(source, &Options::new()), Mode::Serial).unwrap_err();
    let [diagnostic] = error.diagnostics() else { panic!("{error}") };
    assert_eq!(diagnostic.to_string(), error.to_string());
    assert_eq!(diagnostic.severity, Severity::Error);
    assert!(diagnostic.message.contains("`missing`"), "{error}");
    assert_eq!(place(&diagnostic.range), "f.h:2:26-2:29");

    let note = |kind| diagnostic.notes.iter().find(|note| note.kind == kind).unwrap();
    assert!(place(&note(NoteKind::Include).range).starts_with("main.okl:2:"));
    assert_eq!(place(&note(NoteKind::Related).range), "f.h:1:13-1:20");

    let mut moved = diagnostic.clone();
    let range = moved.range.as_mut().unwrap();
    range.path = "script.py".into();
    range.line += 40;
    assert!(moved.to_string().contains("script.py:42:26") && moved.to_string().contains("42 | /* é */"), "{moved}");
}
