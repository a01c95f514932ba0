//! The helpers that a piece of code reaches.

use okl_ir::tree::{Body, Callee, Expr, ExprKind, FunctionId, Program, Stmt};
use rustc_hash::FxHashSet;

/// Each helper that `body` calls, directly or not, after those that it calls in turn.
pub fn helpers_of(program: &Program, body: &[Stmt]) -> Vec<FunctionId> {
    let mut helpers = Vec::new();
    collect_helpers(program, body, &mut FxHashSet::default(), &mut helpers);
    helpers
}

pub fn collect_helpers(
    program: &Program,
    body: &[Stmt],
    seen: &mut FxHashSet<FunctionId>,
    helpers: &mut Vec<FunctionId>,
) {
    body.walk_exprs(&mut |expr| {
        if let Some(helper) = called_helper(expr).filter(|&helper| seen.insert(helper)) {
            collect_helpers(program, program.body_of(helper), seen, helpers);
            helpers.push(helper);
        }
    });
}

pub fn called_helper(expr: &Expr) -> Option<FunctionId> {
    if let ExprKind::Call(Callee::Function(helper), _) = expr.kind { Some(helper) } else { None }
}

/// Whether `test` holds for a statement of `body` or of a helper that it reaches.
pub fn reaches(program: &Program, body: &[Stmt], test: &mut dyn FnMut(&Stmt) -> bool) -> bool {
    body.any_stmt(test) || helpers_of(program, body).into_iter().any(|helper| program.body_of(helper).any_stmt(test))
}

/// As [`reaches`], for expressions.
pub fn reaches_expr(program: &Program, body: &[Stmt], test: &mut dyn FnMut(&Expr) -> bool) -> bool {
    reaches(program, body, &mut |stmt| stmt.exprs().any(|expr| expr.any(test)))
}

pub fn is_atomic(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Call(Callee::Atomic(_), _))
}
