//! The rules of `@reduction` that need to know where pointers lead. The checker has seen to the rest.

use okl_ir::analysis::{Frame, Pointers, Root};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::tree::{Body, Expr, Program, Stmt, StmtKind};

/// The place that `stmt` combines a partial result into, if it is the statement that ends a reduction.
pub(super) fn reduced_place<'s>(program: &Program, stmt: &'s Stmt) -> Option<&'s Expr> {
    let StmtKind::Expr(update) = &stmt.kind else { return None };
    let place = update.written_place()?;
    let mut is_partial = |expr: &Expr| expr.variable().is_some_and(|variable| program.is_partial_result(variable));
    (!is_partial(place) && update.any(&mut is_partial)).then_some(place)
}

/// Checks a `block` that holds a loop and the statements that end its reductions, if that is what it holds.
pub(super) fn check(program: &Program, pointers: &Pointers, block: &[Stmt], is_host: bool) -> Option<Diagnostic> {
    block.first()?.declared().filter(|&variable| program.is_partial_result(variable))?;
    let reducing_loop = block.iter().find(|stmt| stmt.is_loop())?;
    for place in block.iter().filter_map(|stmt| reduced_place(program, stmt)) {
        let mut roots = pointers.storage(program, Frame::KERNEL, place);
        if is_host && roots.iter().any(|root| root.variable().is_some()) {
            let error = Diagnostic::error(place.span, "an `@outer` loop cannot reduce into a host variable");
            return Some(error.help("its place is in device memory, as in `@reduction(+, total[0])`"));
        }

        // A statement that names the place's own variable has been shown to mean another part of it.
        roots.remove(&Root::Unknown);
        let mut base = place;
        while let Some(operand) = base.operands().next() {
            base = operand;
        }
        let mut other_use = None;
        reducing_loop.as_body().walk_stmts(&mut |stmt| {
            if base.variable().is_some_and(|variable| stmt.exprs().any(|expr| expr.mentions(variable))) {
                return;
            }
            pointers.own_accesses(program, Frame::KERNEL, stmt, &mut |access| {
                if roots.contains(&access.root) {
                    other_use.get_or_insert(access.span);
                }
            });
        });
        if let Some(span) = other_use {
            let error = Diagnostic::error(span, "this may reach the place that the loop reduces into");
            return Some(error.related(place.span, "the place has no value until the loop ends"));
        }
    }
    None
}
