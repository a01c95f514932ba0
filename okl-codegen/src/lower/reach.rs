//! The host works out a loop's counts before the launch, and must not fail on those of a loop that is never reached.

use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Callee, Expr, ExprKind};

use crate::query::{MAX_DEFINITION_NODES, all_of, node_count};

/// What it takes to reach a place within a block.
#[derive(Clone, Default)]
pub(super) struct Reach {
    /// The part that the host can work out.
    guard: Option<Expr>,
    /// Whether `guard` holds the condition of an `if`, and not only that some loops have iterations.
    pub is_in_branch: bool,
    /// Whether the device may skip the place although `guard` holds.
    pub is_in_doubt: bool,
}

impl Reach {
    pub fn in_doubt(&self) -> Self {
        Self { is_in_doubt: true, ..self.clone() }
    }

    /// Whether the guard should grow no more, as in a long chain of `else if`.
    pub fn is_long(&self) -> bool {
        self.guard.as_ref().is_some_and(|guard| node_count(guard) > MAX_DEFINITION_NODES)
    }

    /// Within a loop whose count is a host value.
    pub fn in_loop(&self, count: &Expr) -> Self {
        if count.literal().is_some() {
            self.clone()
        } else {
            self.and(count.clone().binary(BinaryOp::Gt, Expr::int(0)))
        }
    }

    /// Within a branch whose condition is a host value.
    pub fn in_branch(&self, condition: Expr) -> Self {
        match condition.integer() {
            Some(1) => self.clone(),
            _ if self.is_in_doubt && may_fault_on_host(&condition) => self.clone(),
            _ => Self { is_in_branch: true, ..self.and(condition) },
        }
    }

    /// `value`, or `otherwise` where the host knows that the place is not reached.
    pub fn choose(&self, value: Expr, otherwise: Expr) -> Expr {
        match self.guard.clone() {
            Some(guard) => guard.select(value.clone(), otherwise.convert(value.ty)),
            None => value,
        }
    }

    fn and(&self, condition: Expr) -> Self {
        Self { guard: all_of(self.guard.iter().cloned().chain([condition])), ..*self }
    }
}

/// Whether some values of its variables make `expr` undefined, other than by overflow.
pub(super) fn may_fault_on_host(expr: &Expr) -> bool {
    expr.any(&mut |part| match &part.kind {
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr, _, right) => {
            right.literal().is_none()
        }
        kind => matches!(kind, ExprKind::Index(..) | ExprKind::Call(Callee::Function(_), _)),
    })
}
