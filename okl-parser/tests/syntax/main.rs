//! Tests of the step from text to the syntax tree.

mod errors;
mod files;
mod limits;
mod shapes;

use std::io;
use std::path::Path;

use okl_ir::source::Sources;
use okl_parser::syntax::Unit;
use okl_parser::{Input, Loader};

struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Loader for Files<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| text.as_bytes().to_vec()))
    }
}

/// Parses on the stack that the pipeline has, and returns what `inspect` makes of the tree, or else the messages.
fn parse_input<T>(
    input: &Input,
    files: &[(&str, &str)],
    inspect: impl FnOnce(Unit, &Sources) -> T,
) -> Result<T, String> {
    stacker::grow(256 << 20, || {
        let mut sources = Sources::default();
        let mut diagnostics = Vec::new();
        let unit = okl_parser::parse(input, &Files(files), &mut sources, &mut diagnostics);
        for broken in unit.iter().flat_map(|unit| &unit.broken_functions) {
            diagnostics.extend(broken.errors.iter().cloned());
        }
        let messages: Vec<_> = diagnostics.iter().map(|diagnostic| diagnostic.render(&sources)).collect();
        let unit = unit.filter(|unit| unit.broken_functions.is_empty());
        unit.map(|unit| inspect(unit, &sources)).ok_or(messages.join("\n"))
    })
}

fn parse(text: &str) -> Result<(), String> {
    parse_input(&Input::new("k.okl", text), &[], |_, _| ())
}

/// The warnings for a text that parses.
fn warnings(text: &str) -> String {
    let mut sources = Sources::default();
    let mut diagnostics = Vec::new();
    let unit = okl_parser::parse(&Input::new("k.okl", text), &Files(&[]), &mut sources, &mut diagnostics);
    let messages: Vec<_> = diagnostics.iter().map(|diagnostic| diagnostic.render(&sources)).collect();
    assert!(unit.is_some() && !messages.is_empty(), "{text}: {messages:?}");
    messages.join("\n")
}
