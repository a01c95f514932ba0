//! Integer expressions as sums of products, so that like terms cancel.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::tree::{Expr, ExprKind};

const MAX_TERMS: usize = 32;
const MAX_COEFFICIENT: i128 = 1 << 40;

/// Arithmetic is taken not to wrap around.
#[derive(Clone, Debug, Default)]
pub struct Polynomial {
    /// No coefficient is zero. The constant term has no factors.
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub coefficient: i128,
    pub factors: Vec<Expr>,
}

impl Term {
    fn is_like(&self, other: &Self) -> bool {
        let count = |term: &Self, factor: &Expr| term.factors.iter().filter(|other| *other == factor).count();
        self.factors.len() == other.factors.len()
            && self.factors.iter().all(|factor| count(self, factor) == count(other, factor))
    }
}

impl PartialEq for Polynomial {
    fn eq(&self, other: &Self) -> bool {
        self.clone().plus(other.clone(), -1).terms.is_empty()
    }
}

impl Polynomial {
    pub fn of(expr: &Expr) -> Self {
        let expanded = match &expr.kind {
            _ if !expr.ty.is_integer() => None,
            ExprKind::Literal(value, _) => value.integer().map(Self::constant),
            ExprKind::Convert(inner) | ExprKind::Cast(inner) if keeps_value(inner, expr) => Some(Self::of(inner)),
            ExprKind::Unary(UnaryOp::Minus, inner) => Some(Self::default().plus(Self::of(inner), -1)),
            ExprKind::Binary(BinaryOp::Add, left, right) => Some(Self::of(left).plus(Self::of(right), 1)),
            ExprKind::Binary(BinaryOp::Sub, left, right) if !left.ty.is_pointer() => {
                Some(Self::of(left).plus(Self::of(right), -1))
            }
            ExprKind::Binary(BinaryOp::Mul, left, right) => Some(Self::of(left).times(&Self::of(right))),
            ExprKind::Binary(BinaryOp::Shl, left, right) => right
                .integer()
                .filter(|bits| (0..31).contains(bits))
                .map(|bits| Self::of(left).times(&Self::constant(1 << bits))),
            _ => None,
        };
        let is_small = |sum: &Self| {
            sum.terms.len() <= MAX_TERMS && sum.terms.iter().all(|term| term.coefficient.abs() <= MAX_COEFFICIENT)
        };
        expanded
            .filter(is_small)
            .unwrap_or_else(|| Self { terms: vec![Term { coefficient: 1, factors: vec![expr.clone()] }] })
    }

    pub fn constant(value: i128) -> Self {
        Self { terms: Vec::from_iter((value != 0).then(|| Term { coefficient: value, factors: Vec::new() })) }
    }

    /// `self + scale * other`
    pub fn plus(mut self, other: Self, scale: i128) -> Self {
        for term in other.terms {
            match self.terms.iter_mut().find(|own| own.is_like(&term)) {
                Some(own) => own.coefficient += scale * term.coefficient,
                None => self.terms.push(Term { coefficient: scale * term.coefficient, ..term }),
            }
        }
        self.terms.retain(|term| term.coefficient != 0);
        self
    }

    fn times(&self, other: &Self) -> Self {
        let product = |a: &Term, b: &Term| Term {
            coefficient: a.coefficient * b.coefficient,
            factors: [&a.factors[..], &b.factors].concat(),
        };
        let terms = self.terms.iter().flat_map(|a| other.terms.iter().map(move |b| product(a, b))).collect();
        Self::default().plus(Self { terms }, 1)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.iter().map(|term| term.factors.is_empty().then_some(term.coefficient)).sum()
    }

    /// In `long` arithmetic, unless it is one `int`.
    pub fn to_expr(&self) -> Expr {
        if let [Term { coefficient: 1, factors }] = &self.terms[..]
            && let [only] = &factors[..]
            && only.ty.scalar() == Some(Scalar::I32)
        {
            return only.clone();
        }
        let product = |term: &Term| {
            let factors = term.factors.iter().map(|factor| factor.clone().cast(Scalar::I64));
            let scale = (term.coefficient != 1 || term.factors.is_empty()).then(|| Expr::int(term.coefficient));
            scale.into_iter().chain(factors).reduce(|a, b| a.binary(BinaryOp::Mul, b))
        };
        self.terms.iter().filter_map(product).reduce(|a, b| a.binary(BinaryOp::Add, b)).unwrap_or(Expr::int(0))
    }
}

/// Whether a conversion between integers leaves the sums within it as they are.
fn keeps_value(from: &Expr, to: &Expr) -> bool {
    let Some((source, target)) = from.ty.scalar().zip(to.ty.scalar()).filter(|_| from.ty.is_integer()) else {
        return false;
    };
    let is_widened_exactly = source.size() < target.size() && (source.is_signed() || from.variable().is_some());
    is_widened_exactly && (target.is_signed() || target.size() == 8 || !source.is_signed())
        || source.size() == 8 && target.size() == 8
}
