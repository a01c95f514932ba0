//! The pieces that instrumented expressions are made of.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Type, TypeKind, VarId};

/// An instrumented expression. Just after it is evaluated, its value is uninitialised if one of `taints` is not zero.
pub struct Value {
    pub expr: Expr,
    pub taints: Vec<VarId>,
}

impl Value {
    pub fn untainted(expr: Expr) -> Self {
        Self { expr, taints: Vec::new() }
    }

    /// Changes the expression, and keeps the taints.
    pub fn map(self, change: impl FnOnce(Expr) -> Expr) -> Self {
        Self { expr: change(self.expr), ..self }
    }
}

pub fn taint_type() -> Type {
    Scalar::U64.into()
}

/// The taint of a value that is initialised.
pub fn no_taint() -> Expr {
    Expr::int(0).convert(taint_type())
}

pub fn number(value: usize) -> Expr {
    Expr::int(value as i128)
}

/// A call of a function of the prelude, whose result has the type `ty`.
pub fn call(name: &str, arguments: impl Into<Vec<Expr>>, ty: Type) -> Expr {
    Expr::new(ExprKind::Call(Callee::Foreign(name.into()), arguments.into()), ty, Span::default())
}

/// A call of a function of the prelude that has no result.
pub fn void_call(name: &str, arguments: impl Into<Vec<Expr>>) -> Expr {
    call(name, arguments, TypeKind::Void.into())
}

/// A call of a function of the prelude that turns a pointer into another of the same type, and null into null.
pub fn convert_pointer(name: &str, pointer: Expr) -> Expr {
    if pointer.unconverted().kind == ExprKind::Null {
        return pointer;
    }
    let ty = pointer.ty.clone();
    call(name, [pointer], ty)
}

/// `steps` in order, and then `last`, which gives the value.
pub fn sequence(steps: impl IntoIterator<Item = Expr>, last: Expr) -> Expr {
    match steps.into_iter().reduce(comma) {
        Some(steps) => comma(steps, last),
        None => last,
    }
}

fn comma(first: Expr, second: Expr) -> Expr {
    let ty = second.ty.clone();
    Expr::new(ExprKind::Binary(BinaryOp::Comma, Box::new(first), Box::new(second)), ty, Span::default())
}

/// `target = value`, for arrays too.
pub fn assignment(target: Expr, value: Expr) -> Expr {
    if target.ty.is_array() { void_call("okl_assign", [target, value]) } else { target.assign(value) }
}

/// `&place`. Unlike `Program::address_of`, it does not mark the variable, which would move that into memory.
pub fn address_of(place: Expr) -> Expr {
    let ty = place.ty.clone().pointer();
    Expr::new(ExprKind::Unary(UnaryOp::Address, Box::new(place)), ty, Span::default())
}

/// A cast that is always printed, for a template to deduce its type from.
pub fn explicit_cast(value: Expr, scalar: Scalar) -> Expr {
    Expr::new(ExprKind::Cast(Box::new(value)), scalar.into(), Span::default())
}
