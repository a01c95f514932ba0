//! An innermost loop, while it is being rewritten.

use std::mem;

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Counted, Expr, ExprKind, Program, Stmt, StmtKind};

pub struct Leaf {
    pub counted: Counted,
    pub span: Span,
}

impl Leaf {
    pub fn into_stmt(self) -> Stmt {
        self.counted.into_stmt(self.span)
    }

    /// Moves the loop out, and leaves one over the same lanes that does nothing.
    pub fn take(&mut self) -> Self {
        let body = mem::take(&mut self.counted.body);
        Self { counted: Counted { body, ..self.counted.clone() }, span: self.span }
    }

    /// The condition for at least one lane to run, unless that is sure.
    pub fn runs_if(&self, program: &Program) -> Option<Expr> {
        let first = self.counted.first.clone().unwrap_or(Expr::int(0));
        let runs = first.binary(BinaryOp::Lt, self.counted.end());
        let is_sure = program.fold(&runs).is_some_and(|runs| runs.is_true());
        (!is_sure).then_some(runs)
    }

    /// Leaves out the lanes before `first`.
    pub fn start_from(&mut self, program: &Program, first: Expr) {
        let earlier = self.counted.first.take().unwrap_or(Expr::int(0));
        let first = program.folded_integer(earlier.extreme(Math::Max, first));
        if first.integer() != Some(0) {
            self.counted.first = Some(first);
        }
    }

    /// Leaves out the lanes from `end` on.
    pub fn stop_at(&mut self, program: &Program, end: Expr) {
        if let (Some(end), Some(count)) = (end.integer(), self.counted.count.integer())
            && end >= count
        {
            return;
        }
        self.counted.limit = Some(match self.counted.limit.take() {
            Some(earlier) => program.folded_integer(earlier.cast(Scalar::I64).extreme(Math::Min, end)),
            None => end,
        });
    }

    /// Opens blocks, and turns `if (done) continue;` into a condition on the rest.
    pub fn simplify(&mut self) {
        let mut waiting = mem::take(&mut self.counted.body);
        waiting.reverse();
        while let Some(stmt) = waiting.pop() {
            match stmt.kind {
                StmtKind::Block(inner) => waiting.extend(inner.into_iter().rev()),
                StmtKind::If(done, then, otherwise)
                    if otherwise.is_empty() && matches!(then[..], [Stmt { kind: StmtKind::Continue, .. }]) =>
                {
                    let rest = waiting.drain(..).rev().collect();
                    self.counted.body.push(Stmt::when(negated(done), rest, stmt.span));
                }
                kind => self.counted.body.push(Stmt::new(kind, stmt.span)),
            }
        }
    }
}

/// `statements`, behind `condition` if there is one.
pub fn guarded(condition: Option<Expr>, statements: Vec<Stmt>, span: Span) -> Vec<Stmt> {
    match condition {
        Some(condition) => vec![Stmt::when(condition, statements, span)],
        None => statements,
    }
}

/// The opposite of `condition`, in a form that narrowing can use.
fn negated(condition: Expr) -> Expr {
    match condition.kind {
        ExprKind::Binary(BinaryOp::Or, left, right) => negated(*left).binary(BinaryOp::And, negated(*right)),
        // A comparison of reals has no opposite, because of NaN.
        ExprKind::Binary(op, left, right)
            if left.ty.is_integer()
                && let Some(opposite) = opposite(op) =>
        {
            left.binary(opposite, *right)
        }
        ExprKind::Unary(UnaryOp::Not, inner) => *inner,
        _ => condition.unary(UnaryOp::Not),
    }
}

fn opposite(comparison: BinaryOp) -> Option<BinaryOp> {
    match comparison {
        BinaryOp::Lt => Some(BinaryOp::Ge),
        BinaryOp::Ge => Some(BinaryOp::Lt),
        BinaryOp::Gt => Some(BinaryOp::Le),
        BinaryOp::Le => Some(BinaryOp::Gt),
        BinaryOp::Ne => Some(BinaryOp::Eq),
        _ => None,
    }
}
