//! Has the lanes of a group stop together, when one of them fails an assertion before a barrier.
//!
//! A lane that left by itself would keep the others waiting at that barrier, or leave them to compute on values that it
//! never wrote. So it only skips to the next point that all lanes reach, and there the group votes:
//!
//! ```text
//! vote: if (failure) { *status = failure; has_failed = 1; }
//!       barrier; if (has_failed) return; barrier;
//! ```
//!
//! The second barrier keeps a fast lane from setting the flag in a later vote before a slow one has read it.

use std::mem;

use okl_ir::Scalar;
use okl_ir::query::has_barrier;
use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Body, Expr, Program, Stmt, StmtKind, Storage, VarId};

use super::statement;

/// How a lane leaves its entry point after a failure.
pub struct Exit {
    /// The number of the assertion that it failed, or zero.
    pub failure: Expr,
    /// Stores that in the status word.
    pub report: Stmt,
    /// The label at the end of the entry point.
    pub stop: VarId,
}

impl Exit {
    /// Puts a vote in place of each jump to the end that would miss a barrier. Gives the `@shared` flag, if one is needed.
    pub fn take_together(&self, program: &mut Program, body: &mut Vec<Stmt>) -> Option<VarId> {
        let last_barrier = body.iter().rposition(has_barrier)?;
        if !body[..=last_barrier].iter().any(|stmt| self.is_taken_in(stmt)) {
            return None;
        }
        let flag = program.local("has_failed", Scalar::I32.into(), Span::default());
        program[flag].storage = Storage::Shared;

        let mut after_barriers = body.split_off(last_barrier + 1);
        self.add_votes(program, flag, body);
        body.splice(0..0, [program.use_of(flag).assign(Expr::int(0)).into_stmt(), barrier()]);
        body.append(&mut after_barriers);
        Some(flag)
    }

    fn is_taken_in(&self, stmt: &Stmt) -> bool {
        stmt.any(&mut |inner| matches!(inner.kind, StmtKind::Goto(label) if label == self.stop))
    }

    /// All lanes reach each statement of `body` together. That also holds within one that has a barrier or jumps out.
    fn add_votes(&self, program: &mut Program, flag: VarId, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            let mut vote = Vec::new();
            if has_barrier(&stmt) || self.jumps_out(&stmt) {
                for inner in stmt.bodies_mut() {
                    self.add_votes(program, flag, inner);
                }
            } else if self.is_taken_in(&stmt) {
                let label = program.label("vote", Span::default());
                stmt.as_body_mut().rename(&[(self.stop, label)].into_iter().collect());
                vote = self.vote(label, program.use_of(flag));
            }
            body.push(stmt);
            body.append(&mut vote);
        }
    }

    fn vote(&self, label: VarId, flag: Expr) -> Vec<Stmt> {
        let raise_flag = flag.clone().assign(Expr::int(1)).into_stmt();
        vec![
            statement(StmtKind::Label(label)),
            Stmt::when(self.failure.clone(), vec![self.report.clone(), raise_flag], Span::default()),
            barrier(),
            Stmt::when(flag, vec![statement(StmtKind::Return(None))], Span::default()),
            barrier(),
        ]
    }

    /// Whether control may leave `stmt` other than at its end or by a failure, or enter it by a `case`.
    fn jumps_out(&self, stmt: &Stmt) -> bool {
        let own_labels = stmt.as_body().declarations();
        let leaves = |inner: &Stmt| match inner.kind {
            StmtKind::Return(_) => true,
            StmtKind::Goto(label) => label != self.stop && !own_labels.contains(&label),
            _ => false,
        };
        stmt.breaks() || stmt.continues() || stmt.has_case() || stmt.any(&mut |inner| leaves(inner))
    }
}

fn barrier() -> Stmt {
    statement(StmtKind::Barrier(Barrier::Automatic))
}
