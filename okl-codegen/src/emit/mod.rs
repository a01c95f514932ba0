//! Prints scheduled sub-kernels as source text.
//!
//! One [`Printer`] serves every target. Whatever differs between the back ends' languages is in a [`Dialect`], and
//! what a back end lacks is in its target's features.

mod atomics;
mod declarations;
mod dialect;
mod entries;
mod expressions;
mod library;
mod listing;
mod names;
mod printer;
mod statements;
mod types;
mod uses;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Sources;
use okl_ir::tree::Program;
use okl_sanitizer::PRELUDE;

use self::dialect::Dialect;
pub use self::dialect::pocl::UNSAFE_ON_POCL;
pub use self::listing::list_host_code;
use self::names::Names;
pub use self::names::entry_name;
use self::printer::{LineDirectives, Printer};
use self::uses::Uses;
use crate::lower::Block;
use crate::schedule::Schedule;
use crate::{Request, Target};

/// A sub-kernel that is ready to print.
pub struct Entry {
    pub name: String,
    pub block: Block,
    pub schedule: Schedule,
}

/// Gives the source text. Adds an error to `diagnostics` for whatever the target cannot express.
pub fn emit(
    program: &Program,
    entries: &[Entry],
    request: &Request,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> String {
    let target = request.target;
    let dialect = Dialect::of(target);
    let uses = Uses::of_entries(program, entries);
    let names = Names::new(program, dialect, &uses, entries.iter().map(|entry| entry.name.as_str()));

    let mut printer = Printer::new(program, sources, target, names);
    printer.line_directives =
        if request.line_directives { LineDirectives::Everywhere } else { LineDirectives::AtForeignCode };
    printer.uses_vector_math = request.optimize;
    if request.watching().is_some() {
        printer.require(PRELUDE);
    }
    printer.declarations(&uses);
    for entry in entries {
        printer.entry(entry);
    }
    diagnostics.append(&mut printer.refusals);

    let mut source = format!("// {} code, translated from OKL by okl.\n", target.name);
    for header in system_headers(program, dialect, &uses) {
        source += &format!("#include <{header}>\n");
    }
    source + &(dialect.file)(&printer.finish())
}

/// Whether the target's compiler declares a variable or type of this name with no header.
pub fn is_predeclared(target: Target, name: &str) -> bool {
    (Dialect::of(target).is_predeclared)(name)
}

/// Headers take most of a compile, so they are included only if some name may come from them.
fn system_headers(program: &Program, dialect: &Dialect, uses: &Uses) -> Vec<String> {
    if uses.foreign_words.iter().all(|word| word.starts_with("okl_")) {
        return Vec::new();
    }
    let included = program.system_headers.iter().map(|header| header.name.to_string());
    (dialect.system_headers)(included.collect())
}
