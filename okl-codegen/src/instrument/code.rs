//! The pieces that instrumented expressions are made of.

use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Type, TypeKind, VarId};

use super::{Rewriter, taint_type};
use okl_sanitizer::legend::{Event, Purpose};

/// An instrumented expression. Just after it is evaluated, its value is unknown if one of `taints` is not zero.
pub struct Value {
    pub expr: Expr,
    pub taints: Vec<VarId>,
}

impl Value {
    pub fn known(expr: Expr) -> Self {
        Self { expr, taints: Vec::new() }
    }

    pub fn map(self, change: impl FnOnce(Expr) -> Expr) -> Self {
        Self { expr: change(self.expr), ..self }
    }
}

pub fn number(value: usize) -> Expr {
    Expr::int(value as i128)
}

/// A call of a function of the prelude.
pub fn ask(name: &str, arguments: impl Into<Vec<Expr>>, ty: Type) -> Expr {
    Expr::new(ExprKind::Call(Callee::Foreign(name.into()), arguments.into()), ty, Span::default())
}

/// As [`ask`], with no result.
pub fn tell(name: &str, arguments: impl Into<Vec<Expr>>) -> Expr {
    ask(name, arguments, TypeKind::Void.into())
}

/// As [`ask`], for a function that gives a pointer like the one that it takes.
pub fn through(name: &str, pointer: Expr) -> Expr {
    let ty = pointer.ty.clone();
    if pointer.unconverted().kind == ExprKind::Null { pointer } else { ask(name, [pointer], ty) }
}

/// `steps` in order, and then `last`, which gives the value.
pub fn after(steps: impl IntoIterator<Item = Expr>, last: Expr) -> Expr {
    let comma = |first, second: Expr| {
        let ty = second.ty.clone();
        Expr::new(ExprKind::Binary(BinaryOp::Comma, Box::new(first), Box::new(second)), ty, Span::default())
    };
    match steps.into_iter().reduce(comma) {
        Some(steps) => comma(steps, last),
        None => last,
    }
}

/// `target = value`, for arrays too.
pub fn assignment(target: Expr, value: Expr) -> Expr {
    if target.ty.is_array() { tell("okl_copy", [target, value]) } else { target.assign(value) }
}

/// `&place`, with nothing noted about its variable.
pub fn raw_address(place: Expr) -> Expr {
    let ty = place.ty.clone().pointer();
    Expr::new(ExprKind::Unary(UnaryOp::Address, Box::new(place)), ty, Span::default())
}

impl Rewriter<'_> {
    /// The first of `taints` that is not zero.
    pub(super) fn merged(&self, taints: &[VarId]) -> Expr {
        match taints {
            [] => Expr::int(0),
            [only] => self.program.use_of(*only),
            _ => {
                let (first, second) = taints.split_at(taints.len() / 2);
                ask("okl_either", [self.merged(first), self.merged(second)], taint_type())
            }
        }
    }

    /// Adds the evaluation of `expr` to `steps`, and gives an expression for its value that does nothing more.
    pub(super) fn hold(&mut self, expr: Expr, steps: &mut Vec<Expr>) -> Expr {
        let is_literal = matches!(expr.unconverted().kind, ExprKind::Literal(..) | ExprKind::Null);
        if is_literal || expr.ty.kind == TypeKind::Unknown {
            return expr;
        }
        if expr.ty.is_void() {
            steps.push(expr);
            return Expr::int(0).cast(TypeKind::Void);
        }
        let held = self.temporary("value", expr.ty.clone());
        steps.push(assignment(held.clone(), expr));
        held
    }

    /// `expr`, with `effect` after its evaluation.
    pub(super) fn followed_by(&mut self, expr: Expr, effect: Expr) -> Expr {
        let mut steps = Vec::new();
        let held = self.hold(expr, &mut steps);
        steps.push(effect);
        after(steps, held)
    }

    /// The expression of `value`, which reports if it is unknown.
    pub(super) fn decided(&mut self, value: Value, span: Span, purpose: Purpose) -> Expr {
        if value.taints.is_empty() {
            return value.expr;
        }
        let report = tell("okl_decide", [self.site(span, Event::Decision(purpose)), self.merged(&value.taints)]);
        self.followed_by(value.expr, report)
    }
}
