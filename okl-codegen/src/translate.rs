//! From text to text: the front end, the passes, and the printer.

use std::sync::Arc;

use okl_ir::diagnostic::{Diagnostic, LocatedDiagnostic, Severity, has_errors};
use okl_ir::source::Sources;
use okl_ir::tree::FunctionId;
use okl_parser::check::{CheckedFile, check};
use okl_parser::{Input, Loader, parse};
use rustc_hash::FxHashSet;

use crate::emit::{emit, fusable, is_predeclared};
use crate::pipeline::{self, Finished, Unit};
use crate::portability::Portability;
use crate::{Refusal, Request, Translation, remarks, resources};

/// Enough for the deepest tree that the front end's limits allow. Only what is used gets touched.
const STACK_BYTES: usize = 256 << 20;
/// The most errors that are shown, and the most warnings.
const MAX_MESSAGES: usize = 100;

/// Translates the kernels of one file.
pub fn translate(request: &Request, loader: &dyn Loader) -> Result<Translation, Refusal> {
    let request = &effective(request, None)?;
    stacker::grow(STACK_BYTES, || {
        let Checked { mut file, kernels, sources, diagnostics } = front_end(request, loader)?;
        let mut unit = Unit::new(&mut file, kernels, request, &sources, diagnostics);
        pipeline::run(&mut unit, request, None);
        let Finished { sub_kernels, mut plans, instrumenter, mut diagnostics } = unit.finish();
        refuse_errors(&diagnostics, &sources)?;

        let program = &file.program;
        let mut portability = Portability::new(program, request.target);
        for (sub_kernel, planned) in sub_kernels.iter().zip(plans.iter_mut().flat_map(|plan| &mut plan.blocks)) {
            resources::describe(program, sub_kernel, request.target, &sources, planned);
            planned.fusable = fusable(program, sub_kernel, request, &sources);
            if request.check_portability {
                portability.sub_kernel(sub_kernel, planned);
            }
        }
        let source = emit(program, &sub_kernels, request, &sources, &mut diagnostics);
        refuse_errors(&diagnostics, &sources)?;

        let warnings = locate(&diagnostics, &sources);
        let portability = locate(&portability.diagnostics, &sources);
        let vectorization = remarks::describe(&sub_kernels, &sources);
        let has_vectors = sub_kernels.iter().any(|sub_kernel| sub_kernel.vectorization.has_vectors);
        let debug_info = instrumenter.map(|instrumenter| Arc::new(instrumenter.finish(sources)));
        Ok(Translation { source, plans, warnings, portability, vectorization, has_vectors, debug_info })
    })
}

/// The intermediate representation of a file after the pass named `pass`, as text for a person.
pub fn intermediate(request: &Request, loader: &dyn Loader, pass: &str) -> Result<String, Refusal> {
    let request = &effective(request, Some(pass))?;
    stacker::grow(STACK_BYTES, || {
        let Checked { mut file, kernels, sources, diagnostics } = front_end(request, loader)?;
        let mut unit = Unit::new(&mut file, kernels, request, &sources, diagnostics);
        pipeline::run(&mut unit, request, Some(pass));
        let text = unit.print();
        refuse_errors(&unit.finish().diagnostics, &sources)?;
        Ok(text)
    })
}

/// The file's tokens after preprocessing, unless that fails.
pub fn tokens(request: &Request, loader: &dyn Loader) -> Option<Vec<String>> {
    stacker::grow(STACK_BYTES, || okl_parser::tokens(&whole_input(request), loader))
}

/// The request as it will be carried out, if the passes that it and `last_pass` name exist.
fn effective(request: &Request, last_pass: Option<&str>) -> Result<Request, Refusal> {
    if let Err(message) = pipeline::check_names(request, last_pass) {
        return Err(Refusal::Diagnostics(vec![LocatedDiagnostic::unplaced(Severity::Error, message)]));
    }
    // Under the sanitizer, code must make each access just as it was written.
    Ok(Request { optimize: request.optimize && request.sanitizer_mode().is_none(), ..request.clone() })
}

fn whole_input(request: &Request) -> Input {
    let mut input = request.input.clone();
    input.defines.splice(0..0, request.target.predefined_macros());
    input
}

/// What the front end has made of a file, which may hold errors.
struct Checked {
    file: CheckedFile,
    /// The kernels that were asked for.
    kernels: Vec<FunctionId>,
    sources: Sources,
    /// The diagnostics that bear on those kernels.
    diagnostics: Vec<Diagnostic>,
}

fn front_end(request: &Request, loader: &dyn Loader) -> Result<Checked, Refusal> {
    let mut sources = Sources::default();
    let mut diagnostics = Vec::new();
    let Some(syntax) = parse(&whole_input(request), loader, &mut sources, &mut diagnostics) else {
        return Err(Refusal::Diagnostics(locate(&diagnostics, &sources)));
    };
    let file = check(&syntax, &|name| is_predeclared(request.target, name));

    let name_of = |&kernel: &FunctionId| file.program[kernel].name.to_string();
    let chosen = file.kernels.iter().copied().find(|kernel| Some(name_of(kernel)) == request.kernel);
    diagnostics.extend(file.diagnostics(chosen));
    diagnostics.extend(file.program.wrong_assumptions());
    // An error may be the reason that the kernel was not found.
    if let Some(wanted) = &request.kernel
        && chosen.is_none()
        && !has_errors(&diagnostics)
    {
        return Err(Refusal::NoSuchKernel {
            wanted: wanted.clone(),
            found: file.kernels.iter().map(name_of).collect(),
        });
    }
    let kernels = chosen.map_or_else(|| file.kernels.clone(), |kernel| vec![kernel]);
    Ok(Checked { file, kernels, sources, diagnostics })
}

fn refuse_errors(diagnostics: &[Diagnostic], sources: &Sources) -> Result<(), Refusal> {
    if has_errors(diagnostics) { Err(Refusal::Diagnostics(locate(diagnostics, sources))) } else { Ok(()) }
}

/// A helper that is used in several places gives each of its messages once.
fn locate(diagnostics: &[Diagnostic], sources: &Sources) -> Vec<LocatedDiagnostic> {
    let mut seen = FxHashSet::default();
    let mut messages = Vec::new();
    let mut errors = 0;
    let mut warnings = 0;
    for diagnostic in diagnostics {
        let (shown, kind) = match diagnostic.severity {
            Severity::Error => (&mut errors, "error"),
            Severity::Warning => (&mut warnings, "warning"),
        };
        let message = match *shown {
            ..MAX_MESSAGES => diagnostic.locate(sources),
            MAX_MESSAGES => {
                let message = format!("there are more {kind}s than these {MAX_MESSAGES}");
                LocatedDiagnostic::unplaced(diagnostic.severity, message)
            }
            _ => continue,
        };
        if seen.insert(message.to_string()) {
            *shown += 1;
            messages.push(message);
        }
    }
    messages
}
