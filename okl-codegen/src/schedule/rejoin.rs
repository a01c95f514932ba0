//! Shows PoCL that all lanes are together wherever the code chooses which barrier comes next.
//!
//! ```text
//! @inner t { if (t < n) ...; }        @inner t { if (t < n) ...; }
//! if (flag) { barrier; ... }     =>   rejoin; if (flag) { barrier; ...; rejoin; }
//! ```
//!
//! PoCL turns the code between two barriers into a loop over the lanes. Where that code both parts the lanes and chooses
//! the next barrier, every lane follows the first one, so the two kinds of branch are kept apart. A rejoin is allowed
//! wherever a barrier is.

use std::mem;

use okl_ir::query::has_barrier;
use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Stmt, StmtKind, SubKernel};

pub fn rejoin_around_branches(sub_kernel: &mut SubKernel) {
    if sub_kernel.body.iter().any(has_barrier) {
        add_rejoins(&mut sub_kernel.body);
    }
}

fn add_rejoins(body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        let span = stmt.span;
        let chooses_next_barrier = has_barrier(&stmt) || stmt.continues() || stmt.breaks();
        match &mut stmt.kind {
            StmtKind::Block(inner) => add_rejoins(inner),
            StmtKind::If(..) | StmtKind::Loop(_) | StmtKind::Switch(..) if chooses_next_barrier => {
                rejoin_at_end(body, span);
                for inner in stmt.bodies_mut().filter(|inner| inner.iter().any(has_barrier)) {
                    add_rejoins(inner);
                    rejoin_at_end(inner, span);
                }
            }
            _ => {}
        }
        body.push(stmt);
    }
}

fn rejoin_at_end(body: &mut Vec<Stmt>, span: Span) {
    let needs_none = body.last().is_some_and(|last| matches!(last.kind, StmtKind::Barrier(_)) || last.jumps());
    if !needs_none {
        body.push(Stmt::new(StmtKind::Barrier(Barrier::Rejoin), span));
    }
}
