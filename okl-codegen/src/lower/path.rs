//! Path conditions. The host works out a loop's count before the launch, and must not fail on the count of a loop that
//! is never reached, such as one that divides by `n` behind `if (n > 0)`. The exception is a count that overflows
//! behind a condition which only the device can test.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp;
use okl_ir::query::{MAX_DEFINITION_NODES, node_count};
use okl_ir::tree::{Callee, Expr, ExprKind};

/// What it takes to reach a place within a sub-kernel.
#[derive(Clone, Default)]
pub struct PathCondition {
    /// The part that the host can work out.
    guard: Option<Expr>,
    /// Whether `guard` holds the condition of an `if`, and not only that some loops have iterations.
    pub has_branch: bool,
    /// Whether the device may skip the place although `guard` holds.
    pub is_partial: bool,
}

impl PathCondition {
    /// The same condition, for a place that the device may skip for reasons of its own.
    pub fn partial(&self) -> Self {
        Self { is_partial: true, ..self.clone() }
    }

    /// Whether the guard should grow no more, as in a long chain of `else if`.
    pub fn is_long(&self) -> bool {
        self.guard.as_ref().is_some_and(|guard| node_count(guard) > MAX_DEFINITION_NODES)
    }

    /// The condition within a loop whose count is a host value.
    pub fn in_loop(&self, count: &Expr) -> Self {
        if count.literal().is_some() {
            return self.clone();
        }
        self.and(count.clone().binary(BinaryOp::Gt, Expr::int(0)))
    }

    /// The condition within a branch whose own condition is a host value.
    pub fn in_branch(&self, condition: Expr) -> Self {
        if condition.integer() == Some(1) || self.is_partial && may_fault_on_host(&condition) {
            return self.clone();
        }
        Self { has_branch: true, ..self.and(condition) }
    }

    /// `value`, or `otherwise` where the host knows that the place is not reached.
    pub fn choose(&self, value: Expr, otherwise: Expr) -> Expr {
        let Some(guard) = self.guard.clone() else { return value };
        let otherwise = otherwise.convert(value.ty.clone());
        guard.select(value, otherwise)
    }

    fn and(&self, condition: Expr) -> Self {
        let guard = match self.guard.clone() {
            Some(guard) => guard.binary(BinaryOp::And, condition),
            None => condition,
        };
        Self { guard: Some(guard), ..*self }
    }
}

/// Whether some values of its variables make `expr` undefined, other than by overflow.
pub fn may_fault_on_host(expr: &Expr) -> bool {
    expr.any(&mut |part| match &part.kind {
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr, _, right) => {
            right.literal().is_none()
        }
        ExprKind::Convert(real) | ExprKind::Cast(real) => {
            part.ty.is_integer() && real.ty.scalar().is_some_and(Scalar::is_float) && real.literal().is_none()
        }
        kind => matches!(kind, ExprKind::Index(..) | ExprKind::Call(Callee::Function(_), _)),
    })
}
