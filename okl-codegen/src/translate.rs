//! The whole pipeline, from text to text.

use std::sync::Arc;

use okl_ir::diagnostic::{Diagnostic, LocatedDiagnostic, Severity};
use okl_ir::source::Sources;
use okl_ir::tree::FunctionId;
use okl_parser::check::{CheckedFile, check};
use okl_parser::{Input, Loader, parse, rules};
use rustc_hash::FxHashSet;

use crate::assertions::lower_assertions;
use crate::emit::{Entry, emit, is_predeclared};
use crate::instrument::Instrumenter;
use crate::lower::{lower, order_evaluation};
use crate::optimize::optimize;
use crate::plan::plan;
use crate::portability::Portability;
use crate::resources;
use crate::schedule::schedule;
use crate::specialize::Specializer;
use crate::stack::move_large_variables_to_heap;
use crate::{Plan, Refusal, Request, Translation};

/// Enough for the deepest tree that the front end's limits allow. Only what is used gets touched.
const STACK_BYTES: usize = 256 << 20;
/// Of errors, and of warnings.
const MAX_MESSAGES: usize = 100;

/// Translates the kernels of one file.
pub fn translate(request: &Request, loader: &dyn Loader) -> Result<Translation, Refusal> {
    // Watched code must make each access just as it was written.
    let request = &Request { optimize: request.optimize && request.watching().is_none(), ..request.clone() };
    stacker::grow(STACK_BYTES, || {
        let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
        let (mut outcome, mut instrumenter) = (None, Instrumenter::new(request));
        if let Some(unit) = parse(&whole_input(request), loader, &mut sources, &mut diagnostics) {
            let mut file = check(&unit, &|name| is_predeclared(request.target, name));
            let kernels = choose_kernels(&file, request, &mut diagnostics)?;
            outcome = generate(&mut file, &kernels, request, &mut instrumenter, &sources, &mut diagnostics);
        }
        let messages = locate(&diagnostics, &sources);
        match outcome {
            Some((source, plans, portability)) => {
                let portability = locate(&portability, &sources);
                let legend = instrumenter.map(|instrumenter| Arc::new(instrumenter.finish(sources)));
                Ok(Translation { source, plans, warnings: messages, portability, legend })
            }
            None => Err(Refusal::Diagnostics(messages)),
        }
    })
}

/// The file's tokens after preprocessing, unless that fails.
pub fn tokens(request: &Request, loader: &dyn Loader) -> Option<Vec<String>> {
    stacker::grow(STACK_BYTES, || okl_parser::tokens(&whole_input(request), loader))
}

fn whole_input(request: &Request) -> Input {
    let mut input = request.input.clone();
    input.defines.splice(0..0, request.target.predefined_macros());
    input
}

/// Also adds the diagnostics that bear on them.
fn choose_kernels(
    file: &CheckedFile,
    request: &Request,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<FunctionId>, Refusal> {
    let names = || file.kernels.iter().map(|&kernel| file.program[kernel].name.to_string());
    let chosen =
        request.kernel.as_ref().and_then(|wanted| names().position(|name| name == *wanted)).map(|at| file.kernels[at]);
    diagnostics.extend(file.diagnostics(chosen));
    match (&request.kernel, chosen) {
        (_, Some(kernel)) => Ok(vec![kernel]),
        (Some(wanted), None) if !has_errors(diagnostics) => {
            Err(Refusal::NoSuchKernel { wanted: wanted.clone(), found: names().collect() })
        }
        _ => Ok(file.kernels.clone()),
    }
}

/// `None` once `diagnostics` holds an error.
fn generate(
    file: &mut CheckedFile,
    kernels: &[FunctionId],
    request: &Request,
    instrumenter: &mut Option<Instrumenter>,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<(String, Vec<Plan>, Vec<Diagnostic>)> {
    let (mut plans, mut entries) = (Vec::new(), Vec::new());
    let mut specializer = Specializer::new(request.target);
    diagnostics.extend(file.program.wrong_assumptions());
    order_evaluation(&mut file.program, kernels);
    for &id in kernels {
        let is_whole = !has_errors(diagnostics) || !has_errors(&file.diagnostics(Some(id)));
        let (program, mut found) = (&mut file.program, Vec::new());
        let kernel = rules::kernel(program, id, &mut found);
        if is_whole && !has_errors(&found) {
            instrumenter.iter_mut().for_each(|instrumenter| instrumenter.note_iterators(program, &kernel));
            let mut lowered = lower(program, kernel, request, &mut found);
            if !has_errors(&found) {
                specializer.kernel(program, &mut lowered, &mut found);
                if request.optimize {
                    lowered
                        .blocks
                        .iter_mut()
                        .for_each(|block| optimize(program, &mut lowered.pointers, block, request));
                }
            }
            let plan = plan(program, &lowered, request.target, sources).map_err(|error| found.push(*error));
            if let Some(plan) = plan.ok().filter(|_| !has_errors(&found)) {
                for (mut block, planned) in lowered.blocks.into_iter().zip(&plan.blocks) {
                    if let Some(instrumenter) = instrumenter {
                        instrumenter.block(program, &lowered.pointers, &mut block, &planned.entry);
                    }
                    let schedule = schedule(program, &lowered.pointers, &mut block, request);
                    entries.push(Entry { name: planned.entry.clone(), block, schedule, assertions: None });
                }
                plans.push(plan);
            }
        }
        diagnostics.append(&mut found);
    }
    if has_errors(diagnostics) {
        return None;
    }
    let program = &mut file.program;
    lower_assertions(program, &mut entries);
    if !request.target.is_gpu() {
        move_large_variables_to_heap(program, &mut entries, diagnostics);
    }
    let mut portability = Portability::new(program, request.target);
    for (entry, planned) in entries.iter().zip(plans.iter_mut().flat_map(|plan| &mut plan.blocks)) {
        resources::describe(program, entry, request.target, sources, planned);
        if request.check_portability {
            portability.sub_kernel(entry, planned);
        }
    }
    let source = emit(program, &entries, request, sources, diagnostics);
    (!has_errors(diagnostics)).then_some((source, plans, portability.diagnostics))
}

pub fn has_errors(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
}

/// A helper that is used in several places gives each of its messages once.
fn locate(diagnostics: &[Diagnostic], sources: &Sources) -> Vec<LocatedDiagnostic> {
    let (mut seen, mut messages) = (FxHashSet::default(), Vec::new());
    let (mut errors, mut warnings) = (0, 0);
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
