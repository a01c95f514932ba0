//! Joins neighbouring inner loops of the same shape.
//!
//! ```text
//! @inner t below 64 { s[t] = x[t]; }   =>   @inner t below 64 { s[t] = x[t]; y[t] = s[t]; }
//! @inner t below 64 { y[t] = s[t]; }
//! ```
//!
//! It is allowed if no barrier parts them although barriers were placed, since no lane of the second then needs another
//! lane of the first. The second must not print, or its lines would come in another order.

use std::mem;

use okl_ir::analysis::reaches_expr;
use okl_ir::query::{is_innermost, uses_exclusive_between_loops};
use okl_ir::tree::{Body, Callee, Counted, Expr, ExprKind, Program, Stmt, StmtKind};
use rustc_hash::FxHashMap;

/// A loop of this many statements takes in no other.
const MAX_STATEMENTS: usize = 64;

pub fn fuse_loops(program: &Program, body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        if stmt.counted().is_none() {
            for inner in stmt.bodies_mut() {
                fuse_loops(program, inner);
            }
        }
        match body.last_mut() {
            Some(earlier)
                if can_fuse(program, earlier, &stmt)
                    && !uses_exclusive_between_loops(program, earlier)
                    && !uses_exclusive_between_loops(program, &stmt) =>
            {
                append(earlier, stmt);
            }
            _ => body.push(stmt),
        }
    }
}

fn can_fuse(program: &Program, earlier: &Stmt, later: &Stmt) -> bool {
    let (Some(first), Some(second)) = (earlier.counted(), later.counted()) else { return false };
    if !have_one_header(program, first, second) {
        return false;
    }
    if is_innermost(first) && is_innermost(second) {
        let mut prints = |expr: &Expr| matches!(expr.kind, ExprKind::Call(Callee::Printf, _));
        return first.body.len() < MAX_STATEMENTS
            && !first.body.iter().chain(&second.body).any(Stmt::jumps)
            && !reaches_expr(program, &second.body, &mut prints);
    }
    match (&first.body[..], &second.body[..]) {
        ([first_inner], [second_inner]) => can_fuse(program, first_inner, second_inner),
        _ => false,
    }
}

fn have_one_header(program: &Program, first: &Counted, second: &Counted) -> bool {
    let is_plain = |counted: &Counted| {
        !counted.strided && !counted.hints.no_barrier && counted.limit.is_none() && counted.count.literal().is_some()
    };
    // Two loops with one counter are the pieces of a loop that was cut for a reason.
    is_plain(first)
        && is_plain(second)
        && first.role == second.role
        && first.count == second.count
        && first.counter != second.counter
        && program[first.counter].ty.kind == program[second.counter].ty.kind
}

fn append(earlier: &mut Stmt, later: Stmt) {
    let (StmtKind::Counted(first), StmtKind::Counted(mut second)) = (&mut earlier.kind, later.kind) else { return };
    second.body.rename(&FxHashMap::from_iter([(second.counter, first.counter)]));
    if is_innermost(first) {
        first.body.append(&mut second.body);
    } else {
        append(&mut first.body[0], second.body.remove(0));
    }
}
