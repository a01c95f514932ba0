//! Has each iteration count its arrivals at the barriers within inner loops, so that the sanitizer can compare them.
//!
//! This must be done before lowering moves those barriers out of their loops.

use std::mem;

use okl_ir::query::has_barrier;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Stmt, StmtKind};

use super::code::{number, void_call};

/// The function that counts. Its calls have the span of their barrier, and get their site with the other calls.
pub const COUNT_ARRIVALS: &str = "okl_count_arrivals";

pub fn count_arrivals_at_inner_barriers(body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        if matches!(stmt.kind, StmtKind::Counted(_)) && has_barrier(&stmt) {
            stmt.as_body_mut().rewrite_stmts(&mut add_counts);
            body.extend([stmt, void_call("okl_compare_arrivals", []).into_stmt()]);
        } else {
            for inner in stmt.bodies_mut() {
                count_arrivals_at_inner_barriers(inner);
            }
            body.push(stmt);
        }
    }
}

/// A barrier counts one arrival. An iteration starts by counting none, in case it never arrives.
fn add_counts(stmt: &mut Stmt) {
    match &mut stmt.kind {
        StmtKind::Barrier(_) => stmt.kind = StmtKind::Block(vec![count(stmt.span, 1), stmt.take()]),
        StmtKind::Counted(counted) => {
            let mut zero_counts = Vec::new();
            counted.body.walk_stmts(&mut |inner| {
                if let StmtKind::Barrier(_) = inner.kind {
                    zero_counts.push(count(inner.span, 0));
                }
            });
            // They come after the declaration of the iterator, whose value a finding shows.
            let starts_with_declaration = matches!(counted.body[..], [Stmt { kind: StmtKind::Declare(..), .. }, ..]);
            let position = usize::from(starts_with_declaration);
            counted.body.splice(position..position, zero_counts);
        }
        _ => {}
    }
}

fn count(barrier: Span, arrivals: usize) -> Stmt {
    void_call(COUNT_ARRIVALS, [number(arrivals)]).at(barrier).into_stmt()
}
