//! The front end of `okl`: OKL text to a checked tree. It knows no back end and touches no file system.

pub mod check;
mod input;
mod limits;
mod parse;
mod preprocess;
pub mod rules;
pub mod syntax;
mod warnings;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Sources;

pub use self::input::{Input, Loader};

/// The spelling of each token that the parser would read, unless the preprocessor refuses `input`.
pub fn tokens(input: &Input, loader: &dyn Loader) -> Option<Vec<String>> {
    let output = preprocess::preprocess(input, loader, &mut Sources::default(), &mut Vec::new()).ok()?;
    Some(output.tokens.iter().map(|token| output.symbols.text(token).to_owned()).collect())
}

/// Preprocesses and parses `input`. Returns `None` once `diagnostics` holds the error that stopped it.
pub fn parse(
    input: &Input,
    loader: &dyn Loader,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<syntax::Unit> {
    preprocess::preprocess(input, loader, sources, diagnostics)
        .and_then(|tokens| parse::parse(tokens, sources, diagnostics))
        .map_err(|error| diagnostics.push(*error))
        .ok()
}
