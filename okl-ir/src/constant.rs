//! Folds expressions that are made of constants.

pub use okl_plan::constant::Constant;

use crate::operator::BinaryOp;
use crate::tree::{Callee, Expr, ExprKind, Program};

impl Program {
    /// The value of an expression of literals, constants, operators and math. It calls no helper.
    pub fn fold(&self, expr: &Expr) -> Option<Constant> {
        let scalar = expr.ty.scalar()?;
        match &expr.kind {
            ExprKind::Literal(value, _) => Some(*value),
            ExprKind::Convert(operand) | ExprKind::Cast(operand) => self.fold(operand)?.convert(scalar).ok(),
            ExprKind::Unary(op, operand) => self.fold(operand)?.unary(*op).ok(),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let left = self.fold(left)?;
                if left.is_true() == (*op == BinaryOp::Or) { Some(left) } else { self.fold(right) }
            }
            ExprKind::Binary(op, left, right) => self.fold(left)?.binary(*op, self.fold(right)?).ok(),
            ExprKind::Conditional(condition, then, otherwise) => {
                self.fold(if self.fold(condition)?.is_true() { then } else { otherwise })
            }
            ExprKind::Call(Callee::Math(math), arguments) => {
                let arguments: Option<Vec<_>> = arguments.iter().map(|argument| self.fold(argument)).collect();
                math.evaluate(&arguments?).ok()
            }
            _ => {
                let value = self.constant_part(expr)?.literal()?;
                Some(self.bit_width(expr).map_or(value, |width| value.low_bits(width)))
            }
        }
    }

    /// The width of the bit-field that `expr` stands for.
    pub fn bit_width(&self, expr: &Expr) -> Option<u64> {
        match &expr.kind {
            ExprKind::Member(base, position) => self[base.ty.record()?].fields[*position].bit_width,
            ExprKind::Binary(BinaryOp::Comma, _, last) => self.bit_width(last),
            ExprKind::Conditional(_, then, otherwise) => Some(self.bit_width(then)?.max(self.bit_width(otherwise)?)),
            ExprKind::Unary(op, _) if op.is_postfix() => None,
            _ => self.bit_width(expr.written_place()?),
        }
    }

    /// The value of an integer expression that [`fold`](Self::fold) can work out.
    pub fn fold_integer(&self, expr: &Expr) -> Option<i128> {
        self.fold(expr)?.integer()
    }

    /// `expr` as a literal, if it is an integer that [`fold`](Self::fold) can work out, and otherwise as it is.
    pub fn folded_integer(&self, expr: Expr) -> Expr {
        self.fold(&expr).filter(|_| expr.ty.is_integer()).map_or(expr, Expr::from)
    }

    /// The initialiser of a constant, or of the part of one that `place` names.
    pub fn constant_part(&self, place: &Expr) -> Option<&Expr> {
        let (whole, position) = match &place.kind {
            ExprKind::Variable(variable) => return self[*variable].constant.as_ref(),
            ExprKind::Member(whole, position) => (whole, *position),
            ExprKind::Index(whole, index) => (whole, usize::try_from(self.fold_integer(index)?).ok()?),
            _ => return None,
        };
        if let ExprKind::List(parts) = &self.constant_part(whole)?.kind { parts.get(position) } else { None }
    }
}
