//! Value ranges: the least and the greatest value that an integer expression can have.
//!
//! Signed arithmetic is taken not to overflow, as in C. Nothing is cached, so there is nothing to invalidate.

use crate::Scalar;
use crate::library::Math;
use crate::operator::{BinaryOp, UnaryOp};
use crate::tree::{Callee, Expr, ExprKind, Type, VarId};

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

/// Gives the range of a variable, where more is known of it than its type.
pub type KnownRanges<'a> = &'a dyn Fn(VarId) -> Option<Interval>;

impl Interval {
    const EVERYTHING: Self = Self { low: i128::MIN, high: i128::MAX };

    /// The values of `expr`.
    pub fn of(expr: &Expr, known: KnownRanges) -> Self {
        let whole_type = Self::of_type(&expr.ty);
        let exact = Self::before_wrapping(expr, known);
        let is_arithmetic = matches!(expr.kind, ExprKind::Unary(..) | ExprKind::Binary(..));
        if exact.lies_within(whole_type) {
            exact
        } else if is_arithmetic && whole_type.low < 0 {
            exact.intersection(whole_type)
        } else {
            whole_type
        }
    }

    /// Whether the outermost operation or conversion of `expr` gives the mathematical result.
    pub fn is_exact(expr: &Expr, known: KnownRanges) -> bool {
        let is_signed_arithmetic = matches!(expr.kind, ExprKind::Unary(..) | ExprKind::Binary(..))
            && expr.ty.scalar().is_some_and(Scalar::is_signed);
        is_signed_arithmetic || Self::before_wrapping(expr, known).lies_within(Self::of_type(&expr.ty))
    }

    /// The values of a type. One that is no integer may have any.
    pub fn of_type(ty: &Type) -> Self {
        let Some(scalar) = ty.scalar().filter(|scalar| !scalar.is_float()) else { return Self::EVERYTHING };
        let bits = if scalar == Scalar::Bool { 1 } else { 8 * scalar.size() };
        if scalar.is_signed() {
            Self { low: -(1 << (bits - 1)), high: (1 << (bits - 1)) - 1 }
        } else {
            Self { low: 0, high: (1 << bits) - 1 }
        }
    }

    pub fn lies_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The values that the outermost operation of `expr` would give with integers of any size.
    fn before_wrapping(expr: &Expr, known: KnownRanges) -> Self {
        if !expr.ty.is_integer() {
            return Self::EVERYTHING;
        }
        let range = |operand| Self::of(operand, known);
        match &expr.kind {
            ExprKind::Literal(..) if let Some(value) = expr.integer() => Self { low: value, high: value },
            ExprKind::Variable(variable) => known(*variable).unwrap_or(Self::of_type(&expr.ty)),
            ExprKind::Convert(operand) | ExprKind::Cast(operand) => range(operand),
            ExprKind::Unary(UnaryOp::Minus, operand) => Self { low: 0, high: 0 }.combine(BinaryOp::Sub, range(operand)),
            ExprKind::Binary(op, left, right) if left.ty.is_integer() => range(left).combine(*op, range(right)),
            ExprKind::Conditional(_, then, otherwise) => {
                let then = range(then);
                let otherwise = range(otherwise);
                Self { low: then.low.min(otherwise.low), high: then.high.max(otherwise.high) }
            }
            ExprKind::Call(Callee::Math(math @ (Math::Min | Math::Max)), pair) => {
                let choose = if *math == Math::Min { i128::min } else { i128::max };
                let a = range(&pair[0]);
                let b = range(&pair[1]);
                Self { low: choose(a.low, b.low), high: choose(a.high, b.high) }
            }
            _ => Self::EVERYTHING,
        }
    }

    fn combine(self, op: BinaryOp, right: Self) -> Self {
        // These operations are monotonic in each operand, so their extremes lie at the corners.
        let apply = match op {
            BinaryOp::Add => i128::saturating_add,
            BinaryOp::Sub => i128::saturating_sub,
            BinaryOp::Mul => i128::saturating_mul,
            BinaryOp::Div if right.low > 0 => i128::saturating_div,
            BinaryOp::Rem if right.low > 0 => {
                return Self { low: self.low.clamp(1 - right.high, 0), high: self.high.clamp(0, right.high - 1) };
            }
            BinaryOp::BitAnd if right.low >= 0 => return Self { low: 0, high: right.high },
            _ => return Self::EVERYTHING,
        };
        let mut corners = [
            apply(self.low, right.low),
            apply(self.low, right.high),
            apply(self.high, right.low),
            apply(self.high, right.high),
        ];
        corners.sort_unstable();
        Self { low: corners[0], high: corners[3] }
    }
}
