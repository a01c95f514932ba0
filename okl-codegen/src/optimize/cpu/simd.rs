//! Tells the back end's compiler which loops it may run as SIMD lanes without proving them independent itself.
//!
//! ```text
//! @inner t { y[t] += x[t]; }   =>   @inner t simd { y[t] += x[t]; }
//! ```
//!
//! The author has promised that iterations are independent, except where they meet in an atomic update, in output, or
//! in code that we cannot see. Their locals must also be [sure to be private](super::privacy).

use okl_ir::analysis::{Pointers, reaches};
use okl_ir::query::{has_label, is_innermost};
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Program, Stmt, StmtKind, SubKernel};

use super::privacy::locals_are_private;

pub fn mark_simd_loops(program: &Program, pointers: &Pointers, sub_kernel: &mut SubKernel) {
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Counted(counted) = &mut stmt.kind {
            counted.is_simd = is_innermost(counted)
                && !has_label(&counted.body)
                && !reaches(program, &counted.body, &mut must_run_in_order)
                && locals_are_private(program, pointers, &counted.body);
        }
    });
}

fn must_run_in_order(stmt: &Stmt) -> bool {
    let mut is_ordered_call = |expr: &Expr| match &expr.kind {
        ExprKind::Call(callee, _) => !matches!(callee, Callee::Math(_) | Callee::Function(_)),
        _ => false,
    };
    matches!(stmt.kind, StmtKind::Critical(_) | StmtKind::Asm(_)) || stmt.exprs().any(|it| it.any(&mut is_ordered_call))
}
