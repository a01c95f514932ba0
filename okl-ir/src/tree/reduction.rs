//! What `@reduction` leaves in the tree.
//!
//! ```text
//! for (...; @inner @reduction(+, sum))        double partial = -0.0;
//!   sum += x[t];                         =>   for (...; @inner) partial += x[t];
//!                                             sum = sum + partial;
//! ```
//!
//! That is right as it stands if the loop runs in order. The variable `partial` carries a [`Reduction`], which tells
//! lowering that the loop does nothing with it but update it, and that the updates may be regrouped.

use super::{Callee, Expr, ExprKind, FunctionId, Program, Stmt, VarId};
use crate::library::Math;
use crate::operator::BinaryOp;

#[derive(Clone, Debug)]
pub struct Reduction {
    pub combiner: Combiner,
    /// The value that changes nothing when it is combined with another.
    pub identity: Expr,
    /// For a loop that is launched, where its groups leave their results.
    pub results: Option<GroupResults>,
}

/// How two partial results become one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combiner {
    Binary(BinaryOp),
    /// `min` or `max`.
    Extreme(Math),
    /// An operator on complex numbers or vectors.
    Helper(FunctionId),
}

/// The host variables through which one sub-kernel hands its groups' results to the next.
#[derive(Clone, Copy, Debug)]
pub struct GroupResults {
    /// It points at room for one result from each group.
    pub array: VarId,
    /// The number of groups.
    pub count: VarId,
}

impl Combiner {
    /// The two values, which have one type, combined into one of that type.
    pub fn combine(self, left: Expr, right: Expr) -> Expr {
        let ty = left.ty.unqualified();
        match self {
            Self::Binary(op) => left.binary(op, right).convert(ty),
            Self::Extreme(math) => left.extreme(math, right).convert(ty),
            Self::Helper(helper) => {
                let span = left.span;
                Expr::new(ExprKind::Call(Callee::Function(helper), vec![left, right]), ty, span)
            }
        }
    }

    /// The statement that combines `value` into `place`.
    pub fn update(self, place: Expr, value: Expr) -> Stmt {
        place.clone().assign(self.combine(place, value)).into_stmt()
    }
}

impl Program {
    /// Whether `variable` gathers the updates of a `@reduction`.
    pub fn is_partial_result(&self, variable: VarId) -> bool {
        self[variable].reduction.is_some()
    }
}
