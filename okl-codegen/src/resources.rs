//! What a finished sub-kernel needs of its device and of the runtime.

use std::cmp::Reverse;

use okl_ir::analysis::{helpers_of, reaches_expr};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::query::byte_size;
use okl_ir::source::Sources;
use okl_ir::tree::{AtomicOp, Body, Callee, Expr, ExprKind, Program, Space, Stmt, StmtKind, SubKernel, VarId};

use crate::Target;

/// `@shared` variables that lie in one buffer, whose size is given at the launch.
pub struct DynamicShared {
    /// Each variable with its offset in bytes.
    pub offsets: Vec<(VarId, u64)>,
    pub bytes: u64,
    pub alignment: u64,
}

/// Completes the plan of a sub-kernel with what only its finished code tells.
pub fn describe(
    program: &Program,
    entry: &SubKernel,
    target: Target,
    sources: &Sources,
    planned: &mut okl_plan::Block,
) {
    if let Some(dynamic) = dynamic_shared(program, entry, target) {
        planned.shared_bytes = dynamic.bytes;
        planned.dynamic_shared_bytes = dynamic.bytes;
    } else if target.is_gpu() {
        planned.shared_bytes = entry.shared.iter().map(|&variable| size(program, variable)).sum();
    }
    count_private_bytes(program, entry, target, planned);
    if let Some(assertions) = &entry.assertions {
        for &(number, span) in &assertions.numbers {
            let failure = Diagnostic::error(span, "this assertion fails").code("assertion");
            planned.assertions.push((number, failure.render(sources)));
        }
    }
    planned.coarse_grained_entry = coarse_grained_entry(program, entry, target);
}

/// The layout of a sub-kernel's `@shared` variables, if they may be too large to be declared. A variable whose size only
/// the back end's compiler knows is left out.
pub fn dynamic_shared(program: &Program, entry: &SubKernel, target: Target) -> Option<DynamicShared> {
    let mut variables = entry.shared.clone();
    variables.retain(|&variable| size(program, variable) > 0);
    // This order leaves the least padding.
    variables.sort_by_key(|&variable| Reverse(alignment(program, variable)));
    let largest_alignment = alignment(program, *variables.first()?);
    // The compiler may choose any order for the variables that are declared.
    let padded_sizes = variables.iter().map(|&variable| size(program, variable).next_multiple_of(largest_alignment));
    if padded_sizes.sum::<u64>() <= target.limits.static_shared_bytes {
        return None;
    }

    let mut offsets = Vec::new();
    let mut bytes = 0_u64;
    for variable in variables {
        let offset = bytes.next_multiple_of(alignment(program, variable));
        offsets.push((variable, offset));
        bytes = offset + size(program, variable);
    }
    Some(DynamicShared { offsets, bytes, alignment: largest_alignment })
}

/// The name of a second form of the entry point, if it is worth having one that adds reals with the instruction that
/// works only on coarse-grained memory. The runtime can vouch only for the memory of arguments.
pub fn coarse_grained_entry(program: &Program, entry: &SubKernel, target: Target) -> Option<String> {
    let body = &entry.body;
    let is_worth_it = target.features.coarse_grained_atomics
        && reaches_expr(program, body, &mut adds_real_atomically)
        && !reaches_expr(program, body, &mut finds_pointer);
    is_worth_it.then(|| format!("{}_coarse", entry.name))
}

fn adds_real_atomically(expr: &Expr) -> bool {
    let ExprKind::Call(Callee::Atomic(AtomicOp::Binary(BinaryOp::Add | BinaryOp::Sub)), arguments) = &expr.kind else {
        return false;
    };
    let address = &arguments[0].ty;
    let is_real = address.pointee().and_then(|place| place.scalar()).is_some_and(|scalar| scalar.is_float());
    is_real && address.space.unwrap_or(Space::Global) == Space::Global
}

/// Whether `expr` is a pointer that need not lead into any argument: one that is loaded, or made from something else.
fn finds_pointer(expr: &Expr) -> bool {
    if !expr.ty.is_pointer() {
        return false;
    }
    match &expr.kind {
        ExprKind::Member(..) | ExprKind::Index(..) => true,
        ExprKind::Cast(operand) | ExprKind::Convert(operand) => operand.ty.element().is_none(),
        _ => expr.is_indirection() || expr.is_foreign(),
    }
}

/// Counts the arrays and structs, and leaves out the numbers, which are mostly in registers.
fn count_private_bytes(program: &Program, entry: &SubKernel, target: Target, planned: &mut okl_plan::Block) {
    let helpers = helpers_of(program, &entry.body);
    let mut for_each_lane = 0_u64;
    let mut for_the_group = 0_u64;
    let mut count = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Declare(variable, _) if target.is_gpu() && program[*variable].ty.is_aggregate() => {
            for_each_lane = for_each_lane.saturating_add(size(program, *variable));
        }
        StmtKind::Allocate(pointer, copies) => {
            let bytes = program[*pointer].ty.pointee().map_or(0, |element| byte_size(program, element));
            match program.fold_integer(copies) {
                Some(copies) => for_the_group = for_the_group.saturating_add(bytes.saturating_mul(copies as u64)),
                None => for_each_lane = for_each_lane.saturating_add(bytes),
            }
        }
        _ => {}
    };
    entry.body.walk_stmts(&mut count);
    for helper in helpers {
        program.body_of(helper).walk_stmts(&mut count);
    }
    planned.lane_private_bytes = for_each_lane;
    planned.group_private_bytes = for_the_group;
}

fn size(program: &Program, variable: VarId) -> u64 {
    byte_size(program, &program[variable].ty)
}

/// Kernels cast their arrays to vectors of up to 16 bytes, so each is aligned for the widest that divides its size. That
/// costs no padding.
fn alignment(program: &Program, variable: VarId) -> u64 {
    let natural = program.layout(&program[variable].ty).map_or(1, |layout| layout.align);
    let for_vectors = 1 << size(program, variable).trailing_zeros().min(4);
    natural.max(for_vectors).max(program[variable].alignment.unwrap_or(1))
}
