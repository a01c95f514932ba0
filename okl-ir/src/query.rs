//! Small questions about the shape of code, which several passes ask.
//!
//! A *region* is a statement that chooses which lanes run its body: an inner loop, or a `Once`. A *nest* is a region
//! that no other encloses.

use rustc_hash::FxHashSet;

use crate::operator::{BinaryOp, UnaryOp};
use crate::tree::{Body, Counted, Expr, ExprKind, Program, Stmt, StmtKind, Storage, Type, VarId};

/// The most nodes of a definition that is substituted for its variable. Without a bound, definitions that use one
/// another would grow exponentially.
pub const MAX_DEFINITION_NODES: usize = 64;

pub fn is_region(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Counted(_) | StmtKind::Once(_))
}

/// Visits the nests of `body`.
pub fn for_each_nest(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Stmt)) {
    for stmt in body {
        if is_region(stmt) {
            visit(stmt);
            continue;
        }
        for inner in stmt.bodies_mut() {
            for_each_nest(inner, visit);
        }
    }
}

/// Whether `stmt` holds a region or a barrier, so that every lane must reach it.
pub fn involves_lanes(stmt: &Stmt) -> bool {
    stmt.any(&mut |stmt| is_region(stmt) || matches!(stmt.kind, StmtKind::Barrier(_)))
}

/// Whether `counted` has no region within it.
pub fn is_innermost(counted: &Counted) -> bool {
    !counted.body.any_stmt(&mut is_region)
}

pub fn is_innermost_loop(stmt: &Stmt) -> bool {
    stmt.counted().is_some_and(is_innermost)
}

pub fn has_barrier(stmt: &Stmt) -> bool {
    stmt.any(&mut |stmt| matches!(stmt.kind, StmtKind::Barrier(_)))
}

pub fn has_label(body: &[Stmt]) -> bool {
    body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::Label(_)))
}

pub fn mentions(body: &[Stmt], variable: VarId) -> bool {
    body.any_expr(&mut |expr| expr.variable() == Some(variable))
}

/// Whether `expr` is an `@exclusive` variable.
pub fn is_exclusive(program: &Program, expr: &Expr) -> bool {
    expr.variable().is_some_and(|variable| program[variable].storage == Storage::Exclusive)
}

pub fn uses_exclusive(program: &Program, body: &[Stmt]) -> bool {
    body.any_expr(&mut |expr| is_exclusive(program, expr))
}

/// Whether the statement's own expressions use an `@exclusive` variable. The statements within it do not count.
pub fn header_uses_exclusive(program: &Program, stmt: &Stmt) -> bool {
    stmt.exprs().any(|expr| expr.any(&mut |part| is_exclusive(program, part)))
}

/// Whether code that several lanes run alike, outside the innermost loops, uses an `@exclusive` variable.
pub fn uses_exclusive_between_loops(program: &Program, stmt: &Stmt) -> bool {
    if header_uses_exclusive(program, stmt) {
        return true;
    }
    !is_innermost_loop(stmt) && stmt.children().any(|child| uses_exclusive_between_loops(program, child))
}

/// The arrays, and the structs with arrays, that some pointer may step through. Their elements must stay side by side.
pub fn addressed_arrays(body: &[Stmt]) -> FxHashSet<VarId> {
    let mut addressed = FxHashSet::default();
    let whole_array = |value: &Expr| if value.ty.is_array() { value.whole_variable() } else { None };
    body.walk_stmts(&mut |stmt| addressed.extend(stmt.exprs().filter_map(whole_array)));
    body.walk_exprs(&mut |expr| match &expr.kind {
        ExprKind::Index(..) => {}
        ExprKind::Unary(UnaryOp::Address, place) if place.variable().is_none() => {
            addressed.extend(place.whole_variable());
        }
        _ => addressed.extend(expr.operands().filter_map(whole_array)),
    });
    addressed
}

/// The conditions joined by `&&`, if there are any.
pub fn all_of(conditions: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    conditions.into_iter().reduce(|all, next| all.binary(BinaryOp::And, next))
}

pub fn node_count(expr: &Expr) -> usize {
    1 + expr.operands().map(node_count).sum::<usize>()
}

/// The nodes of all expressions in `body`, however deep their statements lie.
pub fn body_node_count(body: &[Stmt]) -> usize {
    let mut nodes = 0;
    body.walk_stmts(&mut |stmt| nodes += stmt.exprs().map(node_count).sum::<usize>());
    nodes
}

/// The size of a type, or zero if only the back end's compiler knows it.
pub fn byte_size(program: &Program, ty: &Type) -> u64 {
    program.layout(ty).map_or(0, |layout| layout.size)
}
