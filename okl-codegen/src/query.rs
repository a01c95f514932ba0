//! Small questions about lowered code, which several passes ask.

use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Body, Counted, Expr, Program, Stmt, StmtKind, Storage, Type, VarId};

/// Definitions are substituted into one another, so their size must be bounded.
pub const MAX_DEFINITION_NODES: usize = 64;

/// Whether `stmt` chooses the lanes that run its body.
pub fn is_region(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Counted(_) | StmtKind::Once(_))
}

/// Visits the regions that no other encloses.
pub fn for_each_nest(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Stmt)) {
    for stmt in body {
        if is_region(stmt) { visit(stmt) } else { stmt.bodies_mut().for_each(|inner| for_each_nest(inner, visit)) }
    }
}

/// Whether every lane must reach `stmt`.
pub fn involves_lanes(stmt: &Stmt) -> bool {
    stmt.any(&mut |stmt| is_region(stmt) || matches!(stmt.kind, StmtKind::Barrier(_)))
}

/// Whether `counted` has no region within it.
pub fn is_innermost(counted: &Counted) -> bool {
    !counted.body.any_stmt(&mut is_region)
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

pub fn is_exclusive(program: &Program, expr: &Expr) -> bool {
    expr.variable().is_some_and(|variable| program[variable].storage == Storage::Exclusive)
}

pub fn uses_exclusive(program: &Program, body: &[Stmt]) -> bool {
    body.any_expr(&mut |expr| is_exclusive(program, expr))
}

/// Leaves out the statements within `stmt`.
pub fn header_uses_exclusive(program: &Program, stmt: &Stmt) -> bool {
    stmt.exprs().any(|expr| expr.any(&mut |part| is_exclusive(program, part)))
}

/// Whether code that several lanes run alike, outside the innermost loops, uses an `@exclusive` variable.
pub fn uses_exclusive_between_loops(program: &Program, stmt: &Stmt) -> bool {
    let is_leaf = matches!(&stmt.kind, StmtKind::Counted(counted) if is_innermost(counted));
    header_uses_exclusive(program, stmt)
        || !is_leaf && stmt.children().any(|child| uses_exclusive_between_loops(program, child))
}

/// The conditions joined by `&&`, if there are any.
pub fn all_of(conditions: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    conditions.into_iter().reduce(|all, next| all.binary(BinaryOp::And, next))
}

pub fn node_count(expr: &Expr) -> usize {
    1 + expr.operands().map(node_count).sum::<usize>()
}

/// Zero if only the back end's compiler knows it.
pub fn byte_size(program: &Program, ty: &Type) -> u64 {
    program.layout(ty).map_or(0, |layout| layout.size)
}
