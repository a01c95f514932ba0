//! Lays several small groups side by side in one thread block, so that they fill its warps.
//!
//! ```text
//! @shared double d[10], q[10];          @shared double d[10], q[3][10];
//! @inner t {                            if (is_present) @inner t {
//!   d[t] = D[t];                   =>     if (slot == 0) d[t] = D[t];
//!   q[t] = Q[10 * g + t];                 q[slot][t] = Q[10 * g + t];
//! }                                     }
//! ```
//!
//! Each group has a *slot*. A table that is the same for all is kept once. It is allowed if all groups reach each
//! barrier together.
//!
//! The threads of a slot beyond the last group must reach the barriers too. They take that group's number and its
//! `@shared` variables, and skip the regions, just as its own idle lanes do.

use okl_ir::operator::BinaryOp;
use okl_ir::query::{for_each_nest, involves_lanes, is_region, mentions, uses_exclusive};
use okl_ir::tree::{Barrier, Body, Expr, ExprKind, Program, Stmt, StmtKind, VarId};

/// Gives each slot its own copy of the variables in `own`, and has the first slot fill those in `common`. The threads
/// use the copies of the slot `owner`.
pub fn separate_shared(
    program: &Program,
    own: &[VarId],
    common: &[VarId],
    slot: &Expr,
    owner: &Expr,
    body: &mut [Stmt],
) {
    body.rewrite_stmts(&mut |stmt| {
        if stored_variable(program, stmt).is_some_and(|variable| common.contains(&variable)) {
            let span = stmt.span;
            *stmt = Stmt::when(slot.clone().binary(BinaryOp::Eq, Expr::int(0)), vec![stmt.take()], span);
        }
    });
    body.rewrite_exprs(&mut |expr| select_copy(program, own, owner, expr));
}

/// If `expr` is one of the variables in `own`, makes it the copy that belongs to `slot`.
pub fn select_copy(program: &Program, own: &[VarId], slot: &Expr, expr: &mut Expr) {
    if let Some(variable) = expr.variable().filter(|variable| own.contains(variable)) {
        *expr = program.use_of(variable).at(expr.span).index(slot.clone());
    }
}

/// Has the threads for which `is_present` is false act as idle lanes.
pub fn mask(program: &Program, is_present: &Expr, body: &mut Vec<Stmt>) {
    let guard = |stmt: &mut Stmt| {
        let span = stmt.span;
        *stmt = Stmt::when(is_present.clone(), vec![stmt.take()], span);
    };
    if !body.iter().any(involves_lanes) {
        // A group with one lane has no regions, and may store anywhere.
        *body = vec![Stmt::when(is_present.clone(), std::mem::take(body), Default::default())];
        return;
    }
    for_each_use_of_exclusive(program, body, &mut |stmt| guard(stmt));
    for_each_nest(body, &mut |nest| guard(nest));
}

/// Whether [`mask`] can keep idle threads from every use of their `@exclusive` variables, which hold nothing.
pub fn can_mask(program: &Program, body: &[Stmt]) -> bool {
    let mut can_mask = true;
    for_each_use_of_exclusive(program, &mut body.to_vec(), &mut |stmt| can_mask &= stmt.declared().is_none());
    can_mask
}

/// Visits the statements outside the regions that use `@exclusive` variables.
fn for_each_use_of_exclusive(program: &Program, body: &mut [Stmt], visit: &mut dyn FnMut(&mut Stmt)) {
    for stmt in body.iter_mut().filter(|stmt| !is_region(stmt)) {
        if involves_lanes(stmt) {
            for inner in stmt.bodies_mut() {
                for_each_use_of_exclusive(program, inner, visit);
            }
        } else if uses_exclusive(program, stmt.as_body()) {
            visit(stmt);
        }
    }
}

/// Whether one slot can fill `table` for all, given that all would fill it alike. It must be filled by plain stores,
/// and a barrier must follow them before anything reads it.
pub fn is_filled_before_use(program: &Program, body: &[Stmt], table: VarId) -> bool {
    let fills = |stmt: &Stmt| stored_variable(program, stmt) == Some(table);
    let Some(last_filling) = body.iter().rposition(|stmt| stmt.any(&mut |inner| fills(inner))) else { return false };
    let (filling, rest) = body.split_at(last_filling + 1);
    if let [.., Stmt { kind: StmtKind::Block(inner), .. }] = filling
        && rest.is_empty()
        && !mentions(&body[..last_filling], table)
    {
        return is_filled_before_use(program, inner, table);
    }

    let is_read_meanwhile = filling.any_stmt(&mut |stmt| {
        let mut uses = 0;
        for expr in stmt.exprs() {
            expr.walk(&mut |part| uses += usize::from(part.variable() == Some(table)));
        }
        uses > usize::from(fills(stmt))
    });
    let is_written_later =
        rest.any_expr(&mut |expr| expr.written_place().and_then(Expr::whole_variable) == Some(table));
    !is_read_meanwhile && !is_written_later && !is_used_before_barrier(rest, table)
}

/// The variable that `stmt` stores into, if it does nothing else.
fn stored_variable(program: &Program, stmt: &Stmt) -> Option<VarId> {
    let StmtKind::Expr(Expr { kind: ExprKind::Assign(None, place, value), .. }) = &stmt.kind else { return None };
    place.whole_variable().filter(|_| program.is_pure(place) && program.is_pure(value))
}

fn is_used_before_barrier(body: &[Stmt], table: VarId) -> bool {
    for stmt in body {
        let is_used = match &stmt.kind {
            StmtKind::Barrier(Barrier::Group | Barrier::Automatic) => return false,
            // A jump may pass a barrier.
            _ if stmt.any(&mut |inner| matches!(inner.kind, StmtKind::Switch(..))) => mentions(stmt.as_body(), table),
            _ => {
                stmt.exprs().any(|expr| expr.mentions(table))
                    || stmt.bodies().any(|inner| is_used_before_barrier(inner, table))
            }
        };
        if is_used {
            return true;
        }
    }
    false
}
