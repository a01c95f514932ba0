//! Joins neighbouring inner loops of the same shape. With no barrier between them, no lane of the second needs
//! another lane of the first.

use std::mem;

use okl_ir::tree::{Body, Callee, Counted, Expr, ExprKind, Program, Stmt, StmtKind};
use rustc_hash::FxHashMap;

use crate::calls::reaches_expr;
use crate::query::{is_innermost, uses_exclusive_between_loops};

/// A loop of this many statements takes in no other.
const MAX_STATEMENTS: usize = 64;

pub fn adjacent_nests(program: &Program, body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        if !matches!(stmt.kind, StmtKind::Counted(_)) {
            stmt.bodies_mut().for_each(|inner| adjacent_nests(program, inner));
        }
        let is_plain = |stmt: &Stmt| !uses_exclusive_between_loops(program, stmt);
        match (body.last_mut(), &mut stmt) {
            (Some(earlier), later)
                if is_plain(later) && have_one_shape(program, earlier, later) && is_plain(earlier) =>
            {
                append(earlier, later.take())
            }
            _ => body.push(stmt),
        }
    }
}

fn counted(stmt: &Stmt) -> Option<&Counted> {
    if let StmtKind::Counted(counted) = &stmt.kind { Some(counted) } else { None }
}

fn have_one_shape(program: &Program, earlier: &Stmt, later: &Stmt) -> bool {
    let Some((a, b)) = counted(earlier).zip(counted(later)) else { return false };
    let is_plain = |counted: &Counted| {
        !counted.strided && !counted.hints.no_barrier && counted.limit.is_none() && counted.count.literal().is_some()
    };
    let is_same = is_plain(a) && is_plain(b) && a.role == b.role && a.count == b.count && a.counter != b.counter;
    is_same
        && program[a.counter].ty.kind == program[b.counter].ty.kind
        && match (&a.body[..], &b.body[..]) {
            _ if is_innermost(a) && is_innermost(b) => {
                let mut prints = |expr: &Expr| matches!(expr.kind, ExprKind::Call(Callee::Printf, _));
                !a.body.iter().chain(&b.body).any(Stmt::jumps)
                    && a.body.len() < MAX_STATEMENTS
                    && !reaches_expr(program, &b.body, &mut prints)
            }
            ([a], [b]) => have_one_shape(program, a, b),
            _ => false,
        }
}

fn append(earlier: &mut Stmt, later: Stmt) {
    let (StmtKind::Counted(first), StmtKind::Counted(mut second)) = (&mut earlier.kind, later.kind) else { return };
    second.body.rename(&FxHashMap::from_iter([(second.counter, first.counter)]));
    match (is_innermost(first), first.body.first_mut()) {
        (false, Some(inner)) => second.body.into_iter().for_each(|next| append(inner, next)),
        _ => first.body.append(&mut second.body),
    }
}
