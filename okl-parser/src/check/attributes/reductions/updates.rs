//! Recognises the statements that update a reduction's place.
//!
//! ```text
//! sum += x;    sum -= x;    ++sum;    sum = x + sum + y;
//! low = min(low, x);    low = x < low ? x : low;    if (x < low) low = x;
//! ```

use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Combiner, Expr, ExprKind, FunctionId, Program, Stmt, StmtKind, Type};
use rustc_hash::FxHashMap;

use super::Reduced;

pub struct Updates<'a> {
    pub program: &'a Program,
    pub operator_helpers: &'a FxHashMap<FunctionId, BinaryOp>,
    pub reduced: &'a Reduced,
}

impl Updates<'_> {
    /// The first use of the place in `body` that is no update.
    pub fn first_other_use(&self, body: &[Stmt]) -> Option<Span> {
        body.iter().find_map(|stmt| match &stmt.kind {
            StmtKind::Expr(expr) => self.other_use_in_statement(expr),
            StmtKind::If(condition, then, otherwise) if otherwise.is_empty() && self.keeps_extreme(condition, then) => {
                None
            }
            _ => {
                let in_header = stmt.exprs().find_map(|expr| self.first_use(expr));
                in_header.or_else(|| stmt.bodies().find_map(|inner| self.first_other_use(inner)))
            }
        })
    }

    /// The value of `expr` is not used.
    fn other_use_in_statement(&self, expr: &Expr) -> Option<Span> {
        match &expr.kind {
            ExprKind::Binary(BinaryOp::Comma, first, second) => {
                self.other_use_in_statement(first).or_else(|| self.other_use_in_statement(second))
            }
            _ if self.is_update(expr) => None,
            _ => self.first_use(expr),
        }
    }

    fn first_use(&self, expr: &Expr) -> Option<Span> {
        self.reduced.place.first_use_in(self.program, expr)
    }

    fn is_place(&self, expr: &Expr) -> bool {
        self.reduced.place.is(self.program, expr.unconverted())
    }

    fn is_update(&self, expr: &Expr) -> bool {
        if !expr.written_place().is_some_and(|target| self.is_place(target)) {
            return false;
        }
        match &expr.kind {
            ExprKind::Assign(None, _, value) => !self.is_place(value) && self.carries_place(value),
            ExprKind::Assign(Some(op), target, value) => self.combines(Combiner::Binary(*op), &value.ty, target, value),
            _ => self.reduced.operation == Combiner::Binary(BinaryOp::Add),
        }
    }

    /// Whether `value` is the place, combined with any number of values that do not use it.
    fn carries_place(&self, value: &Expr) -> bool {
        let value = value.unconverted();
        let (operation, left, right) = match &value.kind {
            ExprKind::Binary(op, left, right) => (Combiner::Binary(*op), &**left, &**right),
            ExprKind::Call(callee, arguments) if let [left, right] = &arguments[..] => match callee {
                Callee::Math(Math::Min | Math::Fmin) => (Combiner::Extreme(Math::Min), left, right),
                Callee::Math(Math::Max | Math::Fmax) => (Combiner::Extreme(Math::Max), left, right),
                Callee::Function(helper) if let Some(&op) = self.operator_helpers.get(helper) => {
                    (Combiner::Binary(op), left, right)
                }
                _ => return false,
            },
            ExprKind::Conditional(condition, then, otherwise) => {
                return self.chooses_extreme(condition, then, otherwise);
            }
            _ => return self.is_place(value),
        };
        self.combines(operation, &value.ty, left, right)
    }

    /// Whether `left` and `right`, combined by `operation` in the type `ty`, carry the place on.
    fn combines(&self, operation: Combiner, ty: &Type, left: &Expr, right: &Expr) -> bool {
        let wanted = self.reduced.operation;
        let subtracts = (wanted, operation) == (Combiner::Binary(BinaryOp::Add), Combiner::Binary(BinaryOp::Sub));
        let carries = |place, other| self.first_use(other).is_none() && self.carries_place(place);
        let is_carried = if operation == wanted {
            carries(left, right) || carries(right, left)
        } else {
            subtracts && carries(left, right)
        };
        is_carried && self.can_be_regrouped_in(ty)
    }

    /// An integer that is cut from a real at each step, or compared without its sign, depends on the grouping.
    fn can_be_regrouped_in(&self, ty: &Type) -> bool {
        let (Some(place), Some(operation)) = (self.reduced.target.ty.scalar(), ty.scalar()) else { return true };
        let is_extreme = matches!(self.reduced.operation, Combiner::Extreme(_));
        let loses_sign = is_extreme && place.is_signed() && !operation.is_signed();
        place.is_float() || !(operation.is_float() || loses_sign)
    }

    /// Whether `if (condition) then` is like `if (x < low) low = x;`.
    fn keeps_extreme(&self, condition: &Expr, then: &[Stmt]) -> bool {
        let [Stmt { kind: StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. }), .. }] = then else {
            return false;
        };
        self.is_place(target) && self.chooses_extreme(condition, value, target)
    }

    /// Whether `condition ? then : otherwise` is the reduction's `min` or `max` of the place and another value.
    fn chooses_extreme(&self, condition: &Expr, then: &Expr, otherwise: &Expr) -> bool {
        use BinaryOp::{Ge, Gt, Le, Lt};
        let ExprKind::Binary(op @ (Lt | Le | Gt | Ge), left, right) = &condition.kind else { return false };
        let compared = [left.unconverted(), right.unconverted()];
        let is_minimum = if compared == [then.unconverted(), otherwise.unconverted()] {
            matches!(op, Lt | Le)
        } else if compared == [otherwise.unconverted(), then.unconverted()] {
            matches!(op, Gt | Ge)
        } else {
            return false;
        };
        let extreme = Combiner::Extreme(if is_minimum { Math::Min } else { Math::Max });
        self.program.is_pure(condition) && self.combines(extreme, &left.ty, left, right)
    }
}
