//! The front end of `okl`: OKL text to a checked tree. It knows no back end and touches no file system.

#[doc(hidden)]
pub mod diagnostic;
mod input;
mod limits;
#[doc(hidden)]
pub mod operator;
mod parse;
mod preprocess;
mod scalar;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod syntax;

pub use input::{Input, Loader};
pub use scalar::Scalar;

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
