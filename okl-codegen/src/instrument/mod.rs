//! Rewrites a lowered sub-kernel, and copies of its helpers, to report what they do to the sanitizer.
//!
//! ```text
//! s[t] = x[i];      value = *okl_read(1, x + i), place = okl_begin_write(2, s + t, taint), *place = value, okl_end_write(0);
//! ```
//!
//! Arrays, structs, `@shared` and `@exclusive` variables, and whatever has its address taken, move into the sanitizer's
//! memory. A plain variable stays, with a second one beside it for its taint if it may ever be uninitialised. The
//! functions that the new code calls are those of the sanitizer's `prelude.h`.

mod arithmetic;
mod barriers;
mod calls;
mod code;
mod iterations;
mod layout;
mod places;
mod rewriter;
mod statements;
mod taint_analysis;
mod values;
mod writes;

use okl_ir::Scalar;
use okl_ir::analysis::{Frame, Pointers, Root, helpers_of};
use okl_ir::operator::BinaryOp;
use okl_ir::source::Sources;
use okl_ir::tree::{Body, Function, FunctionId, Kernel, Program, StmtKind, Storage, SubKernel, TypeKind, VarId};
use okl_sanitizer::debug_info::{self, DebugInfo, MemoryKind, PROTOCOL};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::barriers::count_arrivals_at_inner_barriers;
use self::code::{taint_type, void_call};
use self::rewriter::Rewriter;
use self::taint_analysis::TaintAnalysis;
use crate::{Request, SanitizerMode};

/// Instruments the kernels of one file, which share its debug information and its helpers.
pub struct Instrumenter {
    mode: SanitizerMode,
    debug_info: DebugInfo,
    /// The number of each iterator of an OKL loop as it was written.
    iterator_numbers: FxHashMap<VarId, usize>,
    /// The number of each variable that lives in the sanitizer's memory.
    variable_numbers: FxHashMap<VarId, usize>,
    /// The instrumented copy of each helper.
    copies: FxHashMap<FunctionId, FunctionId>,
}

impl Instrumenter {
    /// It is `None` unless the request is for the sanitizer.
    pub fn new(request: &Request) -> Option<Self> {
        Some(Self {
            mode: request.sanitizer_mode()?,
            debug_info: DebugInfo {
                protocol: PROTOCOL.into(),
                adds_barriers: request.add_barriers,
                ..Default::default()
            },
            iterator_numbers: FxHashMap::default(),
            variable_numbers: FxHashMap::default(),
            copies: FxHashMap::default(),
        })
    }

    /// This must come before lowering, which forgets which variables the user's loops run over.
    pub fn note_iterators(&mut self, program: &Program, kernel: &Kernel) {
        kernel.body.walk_stmts(&mut |stmt| {
            if let StmtKind::Parallel(parallel) = &stmt.kind {
                self.iterator_numbers.insert(parallel.iterator, self.debug_info.iterators.len());
                self.debug_info.iterators.push(program[parallel.iterator].name.to_string());
            }
        });
    }

    pub fn sub_kernel(&mut self, program: &mut Program, pointers: &Pointers, sub_kernel: &mut SubKernel) {
        let parameters: Vec<_> = sub_kernel.parameters().map(|capture| capture.variable).collect();
        let mut pointer_parameters = parameters.clone();
        pointer_parameters.retain(|&parameter| program[parameter].ty.is_pointer());
        self.describe_sub_kernel(program, pointers, sub_kernel, &pointer_parameters);
        self.mark_iterations(program, sub_kernel);

        let analysis = TaintAnalysis::of(program, &sub_kernel.body, &[], &pointer_parameters);
        let lane_counts = sub_kernel.lanes.iter().map(|lanes| lanes.clone().cast(Scalar::I64));
        let group_size = lane_counts.reduce(|product, lanes| product.binary(BinaryOp::Mul, lanes));
        let mut rewriter = Rewriter::new(self, program, analysis);
        rewriter.group_size = group_size;
        rewriter.prologue.push(void_call("okl_start_group", sub_kernel.lanes.to_vec()).into_stmt());
        let mut receptions = Vec::new();
        for variable in parameters.into_iter().chain(sub_kernel.grid.iter().map(|outer| outer.counter)) {
            receptions.extend(rewriter.receive(variable, None));
        }
        rewriter.body(&mut sub_kernel.body);
        sub_kernel.body.splice(0..0, rewriter.prologue.into_iter().chain(receptions));
    }

    pub fn finish(self, sources: Sources) -> DebugInfo {
        DebugInfo { sources, ..self.debug_info }
    }

    fn describe_sub_kernel(
        &mut self,
        program: &Program,
        pointers: &Pointers,
        sub_kernel: &SubKernel,
        pointer_parameters: &[VarId],
    ) {
        let accesses = pointers.accesses(program, &sub_kernel.body);
        let writes = accesses.iter().filter(|access| access.writes());
        let written: FxHashSet<_> = writes.map(|access| access.root).collect();
        let mut described = Vec::new();
        for &parameter in pointer_parameters {
            let roots = pointers.held_by(program, Frame::KERNEL, parameter);
            let origin = match Vec::from_iter(&roots).as_slice() {
                [Root::Argument(origin)] => Some(&program[*origin]),
                _ => None,
            };
            described.push(debug_info::Pointer {
                parameter: origin.map(|origin| debug_info::Parameter {
                    name: origin.name.to_string(),
                    span: origin.span,
                    is_restrict: origin.ty.qualifiers.restrict,
                }),
                variable: self.describe_variable(program, parameter, MemoryKind::Global),
                is_written: written.contains(&Root::Unknown) || roots.iter().any(|root| written.contains(root)),
            });
        }
        self.debug_info.sub_kernels.push(debug_info::SubKernel {
            entry: sub_kernel.name.clone(),
            pointers: described,
            follows_stored_pointers: accesses.iter().any(|access| access.root == Root::Unknown),
        });
    }

    /// Adds a variable to the debug information, and gives its number. A global one is a pointer parameter.
    fn describe_variable(&mut self, program: &Program, id: VarId, kind: MemoryKind) -> usize {
        let variable = &program[id];
        let has_elements = kind == MemoryKind::Global || variable.ty.is_array();
        let strides = if has_elements { layout::strides(program, &variable.ty) } else { Vec::new() };
        let variables = &mut self.debug_info.variables;
        variables.push(debug_info::Variable { name: variable.name.to_string(), span: variable.span, kind, strides });
        variables.len() - 1
    }

    /// The number of a variable that lives in the sanitizer's memory.
    fn variable_number(&mut self, program: &Program, variable: VarId) -> usize {
        if let Some(&number) = self.variable_numbers.get(&variable) {
            return number;
        }
        let kind = match program[variable].storage {
            Storage::Shared => MemoryKind::Shared,
            Storage::Exclusive => MemoryKind::Exclusive,
            Storage::Static => MemoryKind::Constant,
            Storage::Private | Storage::Label => MemoryKind::Private,
        };
        let number = self.describe_variable(program, variable, kind);
        self.variable_numbers.insert(variable, number);
        number
    }

    /// The instrumented copy of a helper. After its own parameters it takes their taints.
    fn instrumented_helper(&mut self, program: &mut Program, original: FunctionId) -> FunctionId {
        if let Some(&copy) = self.copies.get(&original) {
            return copy;
        }
        // All that it reaches are done here, callees first, so that a long chain of calls needs no deep recursion.
        let mut helpers = helpers_of(program, program.body_of(original));
        helpers.retain(|&helper| {
            helper != original && program[helper].body.is_some() && !self.copies.contains_key(&helper)
        });
        helpers.push(original);
        for &helper in &helpers {
            self.copies.insert(helper, program.add_function(program[helper].clone()));
        }
        for helper in &helpers {
            self.rewrite_helper(program, self.copies[helper]);
        }
        self.copies[&original]
    }

    fn rewrite_helper(&mut self, program: &mut Program, helper: FunctionId) {
        let Function { span, parameters, body, .. } = program[helper].clone();
        let mut body = body.unwrap_or_default();
        let taints: Vec<_> = parameters.iter().map(|_| program.local("taint", taint_type(), span)).collect();

        let analysis = TaintAnalysis::of(program, &body, &parameters, &[]);
        let mut rewriter = Rewriter::new(self, program, analysis);
        rewriter.helper_span = Some(span);
        rewriter.prologue.push(void_call("okl_poll", []).into_stmt());
        let mut receptions = Vec::new();
        for (&parameter, &taint) in parameters.iter().zip(&taints) {
            receptions.extend(rewriter.receive(parameter, Some(taint)));
        }
        rewriter.body(&mut body);
        rewriter.release_at_exits(&mut body);
        body.splice(0..0, rewriter.prologue.into_iter().chain(receptions));

        program[helper].parameters.extend(taints);
        program[helper].body = Some(body);
    }
}

/// Whether a variable moves into the sanitizer's memory.
fn lives_in_sanitizer(program: &Program, id: VarId) -> bool {
    let variable = &program[id];
    if variable.ty.innermost().kind == TypeKind::Unknown {
        return false;
    }
    variable.ty.is_aggregate()
        || variable.address_taken
        || matches!(variable.storage, Storage::Shared | Storage::Exclusive)
}
