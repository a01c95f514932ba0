//! Prints scheduled sub-kernels as source text.
//!
//! One [`Printer`] serves every target. Whatever differs between the back ends' languages is in a [`Dialect`], and
//! what a back end lacks is in its target's features.

mod atomics;
mod columns;
mod declarations;
mod dialect;
mod entries;
mod expressions;
mod fusion;
mod library;
mod listing;
mod names;
mod printer;
mod statements;
mod types;
mod uses;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Sources;
use okl_ir::tree::{Program, SubKernel};
use okl_sanitizer::PRELUDE;

use self::dialect::Dialect;
pub use self::dialect::pocl::UNSAFE_ON_POCL;
pub use self::fusion::{FUSED_ENTRY, fusable, fuse};
pub use self::listing::list_host_code;
use self::names::Names;
pub use self::names::entry_name;
use self::printer::{LineDirectives, Printer};
use self::uses::Uses;
pub use self::uses::foreign_text;
use crate::resources::coarse_grained_entry;
use crate::{Request, Target};

/// Gives the source text. Adds an error to `diagnostics` for whatever the target cannot express.
pub fn emit(
    program: &Program,
    entries: &[SubKernel],
    request: &Request,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> String {
    let dialect = Dialect::of(request.target);
    let named_entries: Vec<_> = entries.iter().map(|entry| (entry.name.clone(), entry)).collect();
    let uses = Uses::of_entries(program, entries);
    let mut printer = printer_for(program, &named_entries, &uses, request, sources);
    if request.sanitizer_mode().is_some() {
        printer.require(PRELUDE);
    }
    printer.definitions(&uses, &named_entries);
    diagnostics.append(&mut printer.refusals);

    let mut source = format!("// {} code, translated from OKL by okl.\n", request.target.name);
    for header in system_headers(program, dialect, &uses) {
        source += &format!("#include <{header}>\n");
    }
    source += &(dialect.file)(&printer.finish());
    source + &coarse_grained_forms(program, entries, request, sources)
}

/// The second forms of the entry points that have one. They need their own copies of the helpers.
fn coarse_grained_forms(program: &Program, entries: &[SubKernel], request: &Request, sources: &Sources) -> String {
    let mut named_entries = Vec::new();
    for entry in entries {
        if let Some(name) = coarse_grained_entry(program, entry, request.target) {
            named_entries.push((name, entry));
        }
    }
    if named_entries.is_empty() {
        return String::new();
    }
    let uses = Uses::of_entries(program, named_entries.iter().map(|&(_, entry)| entry));
    let mut printer = printer_for(program, &named_entries, &uses, request, sources);
    printer.has_coarse_grained_memory = true;
    printer.definitions(&uses, &named_entries);
    format!("\nnamespace okl_coarse_grained {{\n{}\n}}\n", printer.finish())
}

fn printer_for<'a>(
    program: &'a Program,
    named_entries: &[(String, &SubKernel)],
    uses: &Uses,
    request: &Request,
    sources: &'a Sources,
) -> Printer<'a> {
    let entry_names = named_entries.iter().map(|(name, _)| name.as_str());
    let names = Names::new(program, Dialect::of(request.target), uses, entry_names);
    let mut printer = Printer::new(program, sources, request.target, names);
    printer.line_directives =
        if request.line_directives { LineDirectives::Everywhere } else { LineDirectives::AtForeignCode };
    printer.uses_vector_math = request.optimize;
    printer
}

/// Whether the target's compiler declares a variable or type of this name with no header.
pub fn is_predeclared(target: Target, name: &str) -> bool {
    (Dialect::of(target).is_predeclared)(name)
}

/// Whether a name is of the kind that the generated code declares for itself, such as the vectoriser's types.
pub fn is_generated_name(name: &str) -> bool {
    name.starts_with("okl_")
}

/// Headers take most of a compile, so they are included only if some name may come from them.
fn system_headers(program: &Program, dialect: &Dialect, uses: &Uses) -> Vec<String> {
    if uses.foreign_words.iter().all(|word| is_generated_name(word)) {
        return Vec::new();
    }
    let included = program.system_headers.iter().map(|header| header.name.to_string());
    (dialect.system_headers)(included.collect())
}
