//! The front end of `okl`: OKL text to a checked tree. It knows no back end and touches no file system.

pub mod check;
mod input;
mod library;
mod limits;
mod parse;
mod preprocess;
pub mod rules;
pub mod syntax;
mod warnings;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Sources;

pub use self::input::{Input, Loader, NoFiles};

/// The spelling of each token that the parser would read, unless the preprocessor refuses `input`.
pub fn tokens(input: &Input, loader: &dyn Loader) -> Option<Vec<String>> {
    let output = preprocess::preprocess(input, loader, &mut Sources::default(), &mut Vec::new()).ok()?;
    Some(output.tokens.iter().map(|token| output.symbols.text(token).to_owned()).collect())
}

/// Preprocesses and parses `input`, and adds its warnings to `diagnostics`.
///
/// If there is an error outside every function, this adds all the errors too and returns `None`. Otherwise the errors
/// stay in the unit, and the checker reports each for the kernels that it bears on.
pub fn parse(
    input: &Input,
    loader: &dyn Loader,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<syntax::Unit> {
    let parsed = match preprocess::preprocess(input, loader, sources, diagnostics) {
        Ok(tokens) => {
            let library = library::items_for(&tokens.symbols);
            parse::parse(tokens, sources, diagnostics).map(|unit| syntax::Unit { library, ..unit })
        }
        Err(error) => Err(vec![*error]),
    };
    match parsed {
        Ok(unit) => Some(unit),
        Err(errors) => {
            diagnostics.extend(errors);
            None
        }
    }
}
