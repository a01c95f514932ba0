//! Compares places by how they are written, so that `*out` is `out[0]` and is apart from `out[1]`.

use okl_ir::analysis::Polynomial;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Program, VarId};

/// A variable, and the steps from it to one of its parts or to what it points at.
#[derive(Clone)]
pub struct Place {
    pub variable: VarId,
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    Element(Expr),
    /// The members of a union all count as its first.
    Member {
        position: usize,
        storage: usize,
    },
}

impl Place {
    pub fn of(program: &Program, expr: &Expr) -> Option<Self> {
        let (base, step) = match &expr.kind {
            ExprKind::Variable(variable) => return Some(Self { variable: *variable, steps: Vec::new() }),
            ExprKind::Index(base, index) => (&**base, Step::Element((**index).clone())),
            ExprKind::Unary(UnaryOp::Deref, pointer) => match &pointer.kind {
                ExprKind::Binary(BinaryOp::Add, base, offset) => (&**base, Step::Element((**offset).clone())),
                _ => (&**pointer, Step::Element(Expr::int(0))),
            },
            &ExprKind::Member(ref base, position) => {
                let storage = if program[base.ty.record()?].is_union { 0 } else { position };
                (&**base, Step::Member { position, storage })
            }
            _ => return None,
        };
        let mut place = Self::of(program, base.unconverted())?;
        place.steps.push(step);
        Some(place)
    }

    /// Whether `expr` names this very place.
    pub fn is(&self, program: &Program, expr: &Expr) -> bool {
        let Some(other) = self.within_same_variable(program, expr) else { return false };
        let is_same = |(own, other): (&Step, &Step)| match (own, other) {
            (Step::Element(a), Step::Element(b)) => a == b || distance(program, a, b) == Some(0),
            (Step::Member { position: a, .. }, Step::Member { position: b, .. }) => a == b,
            _ => false,
        };
        self.steps.len() == other.steps.len() && self.steps.iter().zip(&other.steps).all(is_same)
    }

    /// The first part of `expr` that may reach this place.
    pub fn first_use_in(&self, program: &Program, expr: &Expr) -> Option<Span> {
        let Some(other) = self.within_same_variable(program, expr) else {
            return expr.operands().find_map(|operand| self.first_use_in(program, operand));
        };
        let is_apart = |(own, other): (&Step, &Step)| match (own, other) {
            (Step::Element(a), Step::Element(b)) => distance(program, a, b).is_some_and(|distance| distance != 0),
            (Step::Member { storage: a, .. }, Step::Member { storage: b, .. }) => a != b,
            _ => false,
        };
        if !self.steps.iter().zip(&other.steps).any(is_apart) {
            return Some(expr.span);
        }
        other.steps.iter().find_map(|step| match step {
            Step::Element(index) => self.first_use_in(program, index),
            Step::Member { .. } => None,
        })
    }

    fn within_same_variable(&self, program: &Program, expr: &Expr) -> Option<Self> {
        if !expr.is_place() || !expr.mentions(self.variable) {
            return None;
        }
        Self::of(program, expr).filter(|other| other.variable == self.variable)
    }
}

/// `a - b`, if that is a constant.
fn distance(program: &Program, a: &Expr, b: &Expr) -> Option<i128> {
    let [a, b] = [a, b].map(|index| {
        let mut index = index.clone();
        index.rewrite(&mut |part| *part = program.folded_integer(part.take()));
        Polynomial::of(&index)
    });
    a.minus(b).as_constant()
}
