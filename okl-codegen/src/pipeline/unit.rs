//! A file on its way through the passes. Only the pipeline sees all of this: a pass is handed the parts that it needs.

use std::mem;
use std::ops::Range;

use okl_ir::analysis::{Pointers, callees_first, direct_callees};
use okl_ir::diagnostic::{Diagnostic, has_errors};
use okl_ir::print::Printer;
use okl_ir::source::Sources;
use okl_ir::tree::{Body, Expr, FunctionId, Kernel, Program, StmtKind, SubKernel, VarId};
use okl_ir::verify::{Stage, verify};
use okl_parser::check::CheckedFile;
use okl_parser::rules;
use okl_plan::Plan;
use rustc_hash::FxHashSet;

use super::{LaunchPass, SubKernelPass};
use crate::emit::{entry_name, list_host_code};
use crate::instrument::Instrumenter;
use crate::lower::{self, Facts, Specializer};
use crate::plan::plan;
use crate::promotions::promoting_literals;
use crate::{Request, assertions, schedule, stack};

pub struct Unit<'a> {
    file: &'a mut CheckedFile,
    request: &'a Request,
    sources: &'a Sources,
    /// The kernels to translate.
    chosen: Vec<FunctionId>,
    /// The same, once their helpers are inlined.
    kernels: Vec<KernelState>,
    /// Those of all kernels, in order.
    sub_kernels: Vec<SubKernel>,
    instrumenter: Option<Instrumenter>,
    /// What the front end found.
    earlier_diagnostics: Vec<Diagnostic>,
    /// What the last passes find, which belongs to no one kernel.
    later_diagnostics: Vec<Diagnostic>,
}

struct KernelState {
    /// From outlining on, its body is the host code.
    kernel: Kernel,
    /// Whether the front end found no error in it. If it did, the tree may be incomplete, and no pass looks at it.
    is_checked: bool,
    /// The positions of its sub-kernels in the unit's list.
    sub_kernels: Range<usize>,
    pointers: Pointers,
    facts: Facts,
    diagnostics: Vec<Diagnostic>,
    plan: Option<Plan>,
}

/// Which kernels a pass runs on.
#[derive(Clone, Copy)]
pub enum Kernels {
    /// Those that the front end accepted.
    Checked,
    /// Those that no pass has refused either.
    WithoutErrors,
}

impl KernelState {
    fn context<'a>(&'a mut self, program: &'a mut Program, request: &'a Request) -> Context<'a> {
        Context {
            program,
            request,
            parameters: &self.kernel.parameters,
            pointers: &mut self.pointers,
            facts: &mut self.facts,
            diagnostics: &mut self.diagnostics,
        }
    }

    fn is_among(&self, kernels: Kernels) -> bool {
        match kernels {
            Kernels::Checked => self.is_checked,
            Kernels::WithoutErrors => self.is_checked && !has_errors(&self.diagnostics),
        }
    }
}

fn select(states: &mut [KernelState], kernels: Kernels) -> impl Iterator<Item = &mut KernelState> {
    states.iter_mut().filter(move |state| state.is_among(kernels))
}

/// All that a pass on a sub-kernel may ask for.
pub struct Context<'a> {
    pub program: &'a mut Program,
    pub request: &'a Request,
    /// The kernel's parameters.
    pub parameters: &'a [VarId],
    pub pointers: &'a mut Pointers,
    /// These are kept up to date until lowering ends.
    pub facts: &'a mut Facts,
    pub diagnostics: &'a mut Vec<Diagnostic>,
}

/// The host's launch of a sub-kernel.
pub struct Launch<'a> {
    pub kernel: &'a str,
    /// The sub-kernel's position within that kernel.
    pub number: usize,
    /// Three counts of groups, three of lanes, and the arguments.
    pub values: &'a mut Vec<Expr>,
}

/// What the passes have made of a file.
pub struct Finished {
    pub sub_kernels: Vec<SubKernel>,
    /// One for each kernel, unless `diagnostics` holds an error.
    pub plans: Vec<Plan>,
    pub instrumenter: Option<Instrumenter>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Unit<'a> {
    /// `diagnostics` are those of the front end.
    pub fn new(
        file: &'a mut CheckedFile,
        chosen: Vec<FunctionId>,
        request: &'a Request,
        sources: &'a Sources,
        diagnostics: Vec<Diagnostic>,
    ) -> Self {
        Self {
            file,
            request,
            sources,
            chosen,
            kernels: Vec::new(),
            sub_kernels: Vec::new(),
            instrumenter: Instrumenter::new(request),
            earlier_diagnostics: diagnostics,
            later_diagnostics: Vec::new(),
        }
    }

    pub fn finish(self) -> Finished {
        let mut diagnostics = self.earlier_diagnostics;
        let mut plans = Vec::new();
        for state in self.kernels {
            diagnostics.extend(state.diagnostics);
            plans.extend(state.plan);
        }
        diagnostics.extend(self.later_diagnostics);
        Finished { sub_kernels: self.sub_kernels, plans, instrumenter: self.instrumenter, diagnostics }
    }

    /// The kernels as they now stand, after the helpers that they reach.
    pub fn print(&self) -> String {
        let program = &self.file.program;
        let mut called = if self.kernels.is_empty() { self.chosen.clone() } else { Vec::new() };
        called.extend(self.kernels.iter().flat_map(|state| direct_callees(&state.kernel.body)));
        called.extend(self.sub_kernels.iter().flat_map(|sub_kernel| direct_callees(&sub_kernel.body)));
        let mut printer = Printer::new(program);
        let mut seen = FxHashSet::default();
        for function in callees_first(program, called, &mut |function| seen.insert(function)) {
            printer.function(function);
        }
        for state in &self.kernels {
            printer.kernel(&state.kernel, &self.sub_kernels[state.sub_kernels.clone()]);
        }
        printer.finish()
    }

    pub(super) fn for_each_sub_kernel(&mut self, kernels: Kernels, pass: SubKernelPass) {
        for state in select(&mut self.kernels, kernels) {
            for sub_kernel in &mut self.sub_kernels[state.sub_kernels.clone()] {
                pass(state.context(&mut self.file.program, self.request), sub_kernel);
            }
        }
    }

    /// Runs a pass that comes before outlining.
    pub(super) fn for_each_kernel(&mut self, pass: fn(&mut Program, &mut Kernel)) {
        for state in select(&mut self.kernels, Kernels::Checked) {
            pass(&mut self.file.program, &mut state.kernel);
        }
    }

    pub(super) fn for_each_launch(&mut self, pass: LaunchPass) {
        for state in select(&mut self.kernels, Kernels::WithoutErrors) {
            let sub_kernels = &mut self.sub_kernels[state.sub_kernels.clone()];
            let kernel = state.kernel.name.clone();
            let mut host_code = mem::take(&mut state.kernel.body);
            host_code.rewrite_stmts(&mut |stmt| {
                let StmtKind::Launch(number, values) = &mut stmt.kind else { return };
                let launch = Launch { kernel: &kernel, number: *number, values };
                pass(state.context(&mut self.file.program, self.request), &mut sub_kernels[*number], launch);
            });
            state.kernel.body = host_code;
        }
    }

    pub(super) fn update_pointers(&mut self) {
        for state in select(&mut self.kernels, Kernels::Checked) {
            for sub_kernel in &self.sub_kernels[state.sub_kernels.clone()] {
                state.pointers.update(&self.file.program, &sub_kernel.body);
            }
        }
    }

    /// Panics if the pass that has just run broke an invariant.
    pub(super) fn verify(&self, pass: &str, stage: Stage) {
        for state in self.kernels.iter().filter(|state| state.is_among(Kernels::WithoutErrors)) {
            let sub_kernels = &self.sub_kernels[state.sub_kernels.clone()];
            if let Err(violation) = verify(&self.file.program, &state.pointers, &state.kernel, sub_kernels, stage) {
                let message = format!("the tree is invalid after the pass `{pass}`: {}", violation.message);
                panic!("{}", Diagnostic::error(violation.span, message).locate(self.sources));
            }
        }
    }

    fn has_errors(&self) -> bool {
        has_errors(&self.earlier_diagnostics) || self.kernels.iter().any(|state| has_errors(&state.diagnostics))
    }
}

/// The passes that work on more than one sub-kernel at a time.
impl Unit<'_> {
    pub(super) fn order_evaluation(&mut self) {
        lower::order_evaluation(&mut self.file.program, &self.chosen);
    }

    pub(super) fn inline_and_check_rules(&mut self) {
        let file_has_errors = has_errors(&self.earlier_diagnostics);
        for &function in &self.chosen {
            let is_whole = !file_has_errors || !has_errors(&self.file.diagnostics(Some(function)));
            let mut diagnostics = Vec::new();
            let kernel = rules::kernel(&mut self.file.program, function, &mut diagnostics);
            self.kernels.push(KernelState {
                kernel,
                is_checked: is_whole && !has_errors(&diagnostics),
                sub_kernels: 0..0,
                pointers: Pointers::default(),
                facts: Facts::default(),
                diagnostics,
                plan: None,
            });
        }
    }

    pub(super) fn outline(&mut self) {
        let program = &self.file.program;
        for state in select(&mut self.kernels, Kernels::Checked) {
            let KernelState { kernel, pointers, facts, .. } = state;
            if let Some(instrumenter) = &mut self.instrumenter {
                instrumenter.note_iterators(program, kernel);
            }
            *pointers = Pointers::of(program, &kernel.parameters, &kernel.body);
            *facts = Facts::of(program, pointers, kernel);
            let name = kernel.name.clone();
            let first = self.sub_kernels.len();
            self.sub_kernels.extend(lower::outline(program, facts, kernel, &|number| entry_name(&name, number)));
            state.sub_kernels = first..self.sub_kernels.len();
        }
    }

    pub(super) fn complete_launches(&mut self) {
        for state in select(&mut self.kernels, Kernels::Checked) {
            lower::complete_launches(&mut state.kernel, &mut self.sub_kernels[state.sub_kernels.clone()]);
        }
    }

    pub(super) fn place_pointers_in_spaces(&mut self) {
        let mut specializer = Specializer::new(self.request.target);
        for state in select(&mut self.kernels, Kernels::WithoutErrors) {
            let sub_kernels = &mut self.sub_kernels[state.sub_kernels.clone()];
            specializer.kernel(&mut self.file.program, &state.pointers, sub_kernels, &mut state.diagnostics);
        }
    }

    /// It also runs on kernels that lowering refused, since it is what finds the errors of host code.
    pub(super) fn make_plans(&mut self) {
        let program = &self.file.program;
        for state in select(&mut self.kernels, Kernels::Checked) {
            let sub_kernels = &self.sub_kernels[state.sub_kernels.clone()];
            let written = &state.facts.written_arguments;
            match plan(program, &state.kernel, sub_kernels, written, self.request.target, self.sources) {
                Ok(mut plan) => {
                    if self.request.counts_work {
                        for (block, sub_kernel) in plan.blocks.iter_mut().zip(sub_kernels) {
                            block.promoting_literals = promoting_literals(program, sub_kernel, self.sources);
                        }
                    }
                    state.plan = Some(Plan { listing: list_host_code(program, &state.kernel, self.sources), ..plan });
                }
                Err(error) => state.diagnostics.push(*error),
            }
        }
    }

    pub(super) fn instrument(&mut self) {
        let Some(instrumenter) = &mut self.instrumenter else { return };
        for state in select(&mut self.kernels, Kernels::WithoutErrors) {
            for sub_kernel in &mut self.sub_kernels[state.sub_kernels.clone()] {
                instrumenter.sub_kernel(&mut self.file.program, &state.pointers, sub_kernel);
            }
        }
    }

    pub(super) fn settle_contractions(&mut self) {
        if !self.has_errors() {
            schedule::settle_contractions(&mut self.file.program, &mut self.sub_kernels);
        }
    }

    pub(super) fn lower_assertions(&mut self) {
        if !self.has_errors() {
            assertions::lower_assertions(&mut self.file.program, &mut self.sub_kernels);
        }
    }

    pub(super) fn move_large_variables_to_heap(&mut self) {
        if !self.has_errors() {
            let program = &mut self.file.program;
            stack::move_large_variables_to_heap(program, &mut self.sub_kernels, &mut self.later_diagnostics);
        }
    }
}
