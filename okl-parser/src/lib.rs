//! The front end of `okl`: OKL text to a checked tree. It knows no back end and touches no file system.

#[doc(hidden)]
pub mod check;
mod input;
mod limits;
mod parse;
mod preprocess;
#[doc(hidden)]
pub mod rules;
#[doc(hidden)]
pub mod syntax;

pub use input::{Input, Loader};
pub use okl_ir::Scalar;
#[doc(hidden)]
pub use okl_ir::{analysis, constant, diagnostic, library, machine, operator, source, tree};

/// The spelling of each token that the parser would read, unless the preprocessor refuses `input`.
#[doc(hidden)]
pub fn tokens(input: &Input, loader: &dyn Loader) -> Option<Vec<String>> {
    let output = preprocess::preprocess(input, loader, &mut source::Sources::default(), &mut Vec::new()).ok()?;
    Some(output.tokens.iter().map(|token| output.symbols.text(token).to_owned()).collect())
}

/// Preprocesses and parses `input`. Returns `None` once `diagnostics` holds the error that stopped it.
#[doc(hidden)]
pub fn parse(
    input: &Input,
    loader: &dyn Loader,
    sources: &mut source::Sources,
    diagnostics: &mut Vec<diagnostic::Diagnostic>,
) -> Option<syntax::Unit> {
    preprocess::preprocess(input, loader, sources, diagnostics)
        .and_then(|tokens| parse::parse(tokens, sources))
        .map_err(|error| diagnostics.push(*error))
        .ok()
}
