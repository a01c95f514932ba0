//! Finds the sub-kernels that a recording may fuse, and notes how they use their memory. It changes no code.
//!
//! ```text
//! @outer g, @inner t below 256 {
//!   y[256 * g + t] += x[index[256 * g + t]];   =>   y: own element, written; index: own element; x: anywhere
//! }
//! ```
//!
//! A sub-kernel qualifies if its grid and its groups each have one axis, its lanes exchange nothing, and it does nothing
//! with a pointer but index a parameter.

use okl_ir::analysis::{Polynomial, helpers_of, reaches_expr};
use okl_ir::query::{byte_size, has_barrier};
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Program, Stmt, SubKernel, VarId};
use okl_plan::MemoryUse;

use super::ranges::Ranges;

/// A larger sub-kernel gains little from the launch that it would save.
const MOST_OPERATIONS: u64 = 1000;

pub fn note_memory_uses(program: &Program, sub_kernel: &mut SubKernel) {
    let Some([lanes, 1, 1]) = sub_kernel.static_lanes() else { return };
    if !has_independent_threads(program, sub_kernel) || !only_indexes_parameters(program, sub_kernel) {
        return;
    }

    let ranges = Ranges::of(program, sub_kernel);
    let own_indices = own_indices(program, sub_kernel, lanes);
    let mut uses = Vec::new();
    for (slot, capture) in sub_kernel.captures.iter().enumerate() {
        let Some(element) = program[capture.variable].ty.pointee() else { continue };
        let strays = sub_kernel.body.any_expr(&mut |expr| {
            index_into(expr, capture.variable)
                .is_some_and(|index| !own_indices.contains(&Polynomial::of(&ranges.resolve(index))))
        });
        // An index into a row may lead into the next one.
        let own_element_bytes = (!strays && !element.is_array()).then(|| byte_size(program, element));
        uses.push((slot, MemoryUse { writes: !element.is_const(), own_element_bytes }));
    }
    sub_kernel.memory_uses = Some(uses);
}

fn has_independent_threads(program: &Program, sub_kernel: &SubKernel) -> bool {
    let body = &sub_kernel.body;
    // Only a sub-kernel that can be rescheduled has a space, and such a one is blind to the thread that runs it.
    let is_small = sub_kernel.schedule_space.as_ref().is_some_and(|space| space.size <= MOST_OPERATIONS);
    let has_effects = reaches_expr(program, body, &mut |expr| match &expr.kind {
        ExprKind::Call(Callee::Function(_), _) => false,
        ExprKind::Call(callee, _) => !callee.is_pure_builtin(),
        _ => false,
    });
    is_small
        && !has_effects
        && sub_kernel.grid.len() == 1
        && sub_kernel.grid[0].axis() == 0
        && sub_kernel.schedule.lanes == [1; 3]
        && sub_kernel.schedule.matrix == 0
        && sub_kernel.shared_variables(program).is_empty()
        && !body.iter().any(has_barrier)
}

fn only_indexes_parameters(program: &Program, sub_kernel: &SubKernel) -> bool {
    let mut pointers = 0;
    let mut indexed_parameters = 0;
    sub_kernel.body.walk_exprs(&mut |expr| {
        pointers += usize::from(expr.ty.is_pointer());
        let indexes_parameter = sub_kernel.captures.iter().any(|capture| index_into(expr, capture.variable).is_some());
        indexed_parameters += usize::from(indexes_parameter);
    });
    let has_pointer = |body: &[Stmt]| body.any_expr(&mut |expr| expr.ty.is_pointer());
    let helpers = helpers_of(program, &sub_kernel.body);
    pointers == indexed_parameters && !helpers.into_iter().any(|helper| has_pointer(program.body_of(helper)))
}

/// The number of the running iteration, as each of the inner loops would write it.
fn own_indices(program: &Program, sub_kernel: &SubKernel, lanes: u64) -> Vec<Polynomial> {
    let counter = |variable: VarId| Polynomial::of(&program.use_of(variable));
    let group = counter(sub_kernel.grid[0].counter);
    let mut indices = Vec::new();
    sub_kernel.body.walk_stmts(&mut |stmt| {
        if let Some(inner) = stmt.counted().filter(|inner| inner.axis() == 0 && !inner.strided) {
            indices.push(counter(inner.counter).plus_multiple(group.clone(), lanes.into()));
        }
    });
    indices
}

/// The index, if `expr` is `pointer[index]`.
fn index_into(expr: &Expr, pointer: VarId) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Index(base, index) if base.ty.is_pointer() && base.variable() == Some(pointer) => Some(index),
        _ => None,
    }
}
