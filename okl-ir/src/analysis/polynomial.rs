//! Integer expressions as sums of products, so that like terms cancel and affine indices show their coefficients.

use crate::Scalar;
use crate::operator::{BinaryOp, UnaryOp};
use crate::tree::{Expr, ExprKind};

/// An expression that would expand to more is kept as one factor.
const MAX_TERMS: usize = 32;
const MAX_COEFFICIENT: i128 = 1 << 40;

/// A sum of terms. Arithmetic is taken not to wrap around.
#[derive(Clone, Debug, Default)]
pub struct Polynomial {
    /// No coefficient is zero, and no two terms have the same factors. The constant term has none.
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub coefficient: i128,
    /// Expressions that could not be expanded, in any order.
    pub factors: Vec<Expr>,
}

impl Term {
    fn has_same_factors(&self, other: &Self) -> bool {
        let count = |term: &Self, factor: &Expr| term.factors.iter().filter(|other| *other == factor).count();
        self.factors.len() == other.factors.len()
            && self.factors.iter().all(|factor| count(self, factor) == count(other, factor))
    }

    /// The product, in `long` arithmetic.
    fn to_expr(&self) -> Expr {
        let mut product = (self.coefficient != 1).then(|| Expr::int(self.coefficient));
        for factor in &self.factors {
            let factor = factor.clone().cast(Scalar::I64);
            product = Some(match product {
                Some(product) => product.binary(BinaryOp::Mul, factor),
                None => factor,
            });
        }
        product.unwrap_or(Expr::int(1))
    }
}

impl PartialEq for Polynomial {
    fn eq(&self, other: &Self) -> bool {
        self.clone().minus(other.clone()).terms.is_empty()
    }
}

impl Polynomial {
    pub fn of(expr: &Expr) -> Self {
        match Self::expand(expr) {
            Some(sum) if sum.is_small() => sum,
            _ => Self { terms: vec![Term { coefficient: 1, factors: vec![expr.clone()] }] },
        }
    }

    fn expand(expr: &Expr) -> Option<Self> {
        if !expr.ty.is_integer() {
            return None;
        }
        Some(match &expr.kind {
            ExprKind::Literal(value, _) => Self::constant(value.integer()?),
            ExprKind::Convert(inner) | ExprKind::Cast(inner) if keeps_sums(inner, expr) => Self::of(inner),
            ExprKind::Unary(UnaryOp::Minus, inner) => Self::default().minus(Self::of(inner)),
            ExprKind::Binary(BinaryOp::Add, left, right) => Self::of(left).plus(Self::of(right)),
            ExprKind::Binary(BinaryOp::Sub, left, right) if !left.ty.is_pointer() => {
                Self::of(left).minus(Self::of(right))
            }
            ExprKind::Binary(BinaryOp::Mul, left, right) => Self::of(left).times(&Self::of(right)),
            ExprKind::Binary(BinaryOp::Shl, left, right) => {
                let bits = right.integer().filter(|bits| (0..31).contains(bits))?;
                Self::of(left).times(&Self::constant(1 << bits))
            }
            _ => return None,
        })
    }

    fn is_small(&self) -> bool {
        self.terms.len() <= MAX_TERMS && self.terms.iter().all(|term| term.coefficient.abs() <= MAX_COEFFICIENT)
    }

    pub fn constant(value: i128) -> Self {
        Self::default().plus(Self { terms: vec![Term { coefficient: value, factors: Vec::new() }] })
    }

    pub fn plus(self, other: Self) -> Self {
        self.plus_multiple(other, 1)
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus_multiple(other, -1)
    }

    /// `self + scale * other`
    pub fn plus_multiple(mut self, other: Self, scale: i128) -> Self {
        for term in other.terms {
            let coefficient = scale * term.coefficient;
            match self.terms.iter_mut().find(|own| own.has_same_factors(&term)) {
                Some(own) => own.coefficient += coefficient,
                None => self.terms.push(Term { coefficient, ..term }),
            }
        }
        self.terms.retain(|term| term.coefficient != 0);
        self
    }

    fn times(&self, other: &Self) -> Self {
        let mut terms = Vec::new();
        for a in &self.terms {
            for b in &other.terms {
                let factors = [&a.factors[..], &b.factors].concat();
                terms.push(Term { coefficient: a.coefficient * b.coefficient, factors });
            }
        }
        Self::default().plus(Self { terms })
    }

    pub fn as_constant(&self) -> Option<i128> {
        match &self.terms[..] {
            [] => Some(0),
            [only] if only.factors.is_empty() => Some(only.coefficient),
            _ => None,
        }
    }

    /// The sum as an expression in `long` arithmetic, unless it is one `int`.
    pub fn to_expr(&self) -> Expr {
        if let [Term { coefficient: 1, factors }] = &self.terms[..]
            && let [only] = &factors[..]
            && only.ty.scalar() == Some(Scalar::I32)
        {
            return only.clone();
        }
        self.terms.iter().map(Term::to_expr).reduce(|a, b| a.binary(BinaryOp::Add, b)).unwrap_or(Expr::int(0))
    }
}

/// Whether a conversion between integers leaves the sums within it as they are.
fn keeps_sums(from: &Expr, to: &Expr) -> bool {
    let (Some(source), Some(target)) = (from.ty.scalar(), to.ty.scalar()) else { return false };
    if source.is_float() {
        return false;
    }
    if source.size() == 8 && target.size() == 8 {
        return true;
    }
    // An unsigned sum may have wrapped around before it is widened.
    let cannot_have_wrapped = source.is_signed() || from.variable().is_some();
    let keeps_sign = target.is_signed() || target.size() == 8 || !source.is_signed();
    source.size() < target.size() && cannot_have_wrapped && keeps_sign
}
