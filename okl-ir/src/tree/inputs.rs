//! The values that an operation takes in.
//!
//! An operand is not always a value. In `m[i][j] = v` the operands of the assignment are `m[i][j]` and `v`, but nothing
//! is loaded from `m[i][j]` or `m[i]`: its inputs are `i`, `j` and `v`.

use super::{Expr, ExprKind};
use crate::operator::UnaryOp;

impl Expr {
    /// The subexpressions that are evaluated to values for this operation, as they stand from left to right.
    pub fn inputs(&self) -> Vec<&Self> {
        let mut inputs = Vec::new();
        self.collect_inputs(&mut inputs);
        inputs
    }

    fn collect_inputs<'a>(&'a self, inputs: &mut Vec<&'a Self>) {
        let takes_place = self.takes_place();
        for (position, operand) in self.operands().enumerate() {
            if operand.is_loaded(takes_place && position == 0) {
                inputs.push(operand);
            } else {
                operand.collect_inputs(inputs);
            }
        }
    }

    /// For each operand, the [inputs](Self::inputs) that lie in it.
    pub fn inputs_by_operand(&mut self) -> Vec<Vec<&mut Self>> {
        let takes_place = self.takes_place();
        let mut groups = Vec::new();
        for (position, operand) in self.operands_mut().enumerate() {
            if operand.is_loaded(takes_place && position == 0) {
                groups.push(vec![operand]);
            } else {
                groups.push(operand.inputs_by_operand().into_iter().flatten().collect());
            }
        }
        groups
    }

    /// Whether the first operand stands for a place, if it is one, and not for the value there.
    fn takes_place(&self) -> bool {
        self.written_place().is_some()
            || matches!(
                self.kind,
                ExprKind::Unary(UnaryOp::Address, _) | ExprKind::Member(..) | ExprKind::ForeignMember(..)
            )
    }

    /// Whether this operand is evaluated to a value of its own, and is not only a place or a way to lay out values.
    fn is_loaded(&self, stands_for_place: bool) -> bool {
        let is_layout = matches!(self.kind, ExprKind::List(_) | ExprKind::Union(..) | ExprKind::Temporary(_));
        !(is_layout || self.ty.is_array() || stands_for_place && self.is_place())
    }
}
