//! Implicit conversions, casts and reference binding.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Type, TypeKind};

use crate::check::expressions::places::{is_lvalue, qualified_type};
use crate::check::{Checked, Checker};

/// How well an argument fits a parameter, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Exact,
    AddsQualifier,
    Promotion,
    Conversion,
    /// C or a vector library allows it, but C++ would not choose an overload by it.
    Lenient,
}

impl Checker<'_> {
    pub fn fit(&self, value: &Expr, to: &Type) -> Option<Fit> {
        let from = value.ty.decayed();
        match (&from.kind, &to.kind) {
            (a, b) if a == b => Some(Fit::Exact),
            _ if from.is_opaque() || to.is_opaque() => Some(Fit::Conversion),
            (TypeKind::Scalar(a), TypeKind::Scalar(b)) => {
                let promotes = (*a < Scalar::I32 && *b == Scalar::I32) || (*a, *b) == (Scalar::F32, Scalar::F64);
                Some(if promotes { Fit::Promotion } else { Fit::Conversion })
            }
            (TypeKind::Pointer(_), TypeKind::Scalar(Scalar::Bool)) => Some(Fit::Conversion),
            (_, TypeKind::Pointer(_)) if is_null(value) => Some(Fit::Conversion),
            // C, and GNU C++, let a string literal be given for a `char *`.
            (_, TypeKind::Pointer(b)) if matches!(value.kind, ExprKind::String(_)) && **b == Scalar::I8.into() => {
                Some(Fit::Lenient)
            }
            (TypeKind::Pointer(a), TypeKind::Pointer(b)) => pointee_fit(a, b),
            (_, TypeKind::Record(record)) if self.is_constructible(*record, &from) => Some(Fit::Lenient),
            (TypeKind::Scalar(_), TypeKind::Record(_)) => self.program.vector(to).map(|_| Fit::Lenient),
            _ => None,
        }
    }

    pub fn convert(&mut self, value: Expr, to: &Type) -> Checked<Expr> {
        match self.fit(&value, to) {
            None => {
                let (from, to) = (self.describe(&value.ty), self.describe(to));
                Err(self.error(value.span, format!("cannot convert {from} to {to}")))
            }
            Some(_) if to.is_pointer() && is_null(&value) => {
                Ok(Expr::new(ExprKind::Null, to.unqualified(), value.span))
            }
            Some(Fit::Lenient) if to.is_pointer() => Ok(value.decay().cast(to.clone())),
            Some(Fit::Lenient) => {
                let span = value.span;
                self.construct(to, vec![value], span)
            }
            Some(_) if to.kind == TypeKind::Unknown => Ok(value.decay()),
            Some(_) => Ok(value.decay().convert(to.clone())),
        }
    }

    pub fn cast(&mut self, value: Expr, to: &Type, span: Span) -> Checked<Expr> {
        let from = value.ty.decayed();
        let is_address = |ty: &Type| ty.is_pointer() || ty.is_integer();
        if self.program.vector(to).is_some() && from.scalar().is_some() {
            return self.make_vector(to, comma_operands(value), span);
        }
        if to.is_pointer() && is_null(&value) {
            return self.convert(value, to);
        }
        if !(to.is_void() || is_address(&from) && is_address(to) || self.fit(&value, to).is_some()) {
            return Err(self.error(span, format!("cannot cast {} to {}", self.describe(&from), self.describe(to))));
        }
        if to.record().is_some() && !from.is_opaque() {
            return self.convert(value, to);
        }
        Ok(Expr::new(ExprKind::Cast(Box::new(value.decay())), to.unqualified(), span))
    }

    pub fn reference_fit(&self, value: &Expr, to: &Type) -> Option<Fit> {
        if self.needs_temporary(value, to) {
            return self.fit(value, to);
        }
        let fit = if value.ty.is_opaque() { Some(Fit::Conversion) } else { pointee_fit(&qualified_type(value), to) };
        fit.filter(|&fit| is_lvalue(value) && fit != Fit::Lenient)
    }

    /// Whether a reference to `to` binds to a copy of `value`, not to `value` itself.
    pub fn needs_temporary(&self, value: &Expr, to: &Type) -> bool {
        let is_named_number =
            value.variable().is_some_and(|id| self.program[id].constant.is_some()) && !to.is_aggregate();
        let is_same_type = value.ty.unqualified() == to.unqualified();
        to.is_const()
            && !to.is_array()
            && (!is_lvalue(value) || !is_same_type || is_named_number || self.program.bit_width(value).is_some())
    }

    /// Whether a cast to a reference to `to` makes a new value. Otherwise it gives the same bytes another type.
    pub fn converts_for_reference(&self, value: &Expr, to: &Type) -> bool {
        let is_other_type = value.ty.kind != to.kind && !value.ty.is_opaque() && !to.is_opaque();
        is_other_type && to.is_const() && self.program.vector(to).is_none() && self.fit(value, to).is_some()
    }

    /// The pointer that stands for a reference to `to`.
    pub fn bind_reference(&mut self, value: Expr, to: &Type) -> Checked<Expr> {
        let (pointer, span) = (to.clone().pointer(), value.span);
        if self.needs_temporary(&value, to) {
            let copy = self.convert(value, to)?;
            return Ok(Expr::new(ExprKind::Temporary(Box::new(copy)), pointer, span));
        }
        if self.reference_fit(&value, to).is_none() {
            let (from, to) = (self.program.describe(&qualified_type(&value)), self.program.describe(to));
            let what = if is_lvalue(&value) || value.ty.is_const() {
                format!("`{from}`")
            } else {
                "a temporary value".to_owned()
            };
            return Err(self.error(span, format!("a reference to `{to}` cannot refer to {what}")));
        }
        let address = self.address(value)?;
        Ok(if address.ty.is_opaque() { address } else { address.convert(pointer) })
    }

    /// The address of the struct that a member function is called on. A temporary is not `const` unless its type says so,
    /// so it is given a place that the function may write.
    pub fn bind_object(&mut self, object: Expr, to: &Type) -> Checked<Expr> {
        let is_copied = !is_lvalue(&object) || to.is_const() && !object.is_place();
        if !is_copied || pointee_fit(&qualified_type(&object), to).is_none() {
            return self.bind_reference(object, to);
        }
        let pointer = object.ty.constant().pointer();
        let span = object.span;
        Ok(Expr::new(ExprKind::Temporary(Box::new(object)), pointer, span).cast(to.clone().pointer()))
    }

    /// In arithmetic, a bit-field's type goes by its width, so a narrow `unsigned` one is an `int`.
    pub fn promote_bit_field(&self, value: Expr) -> Expr {
        match (self.program.bit_width(&value), value.ty.scalar().filter(|&scalar| scalar > Scalar::I32)) {
            (Some(..32), Some(_)) | (Some(32), Some(Scalar::I64)) => value.cast(Scalar::I32),
            (Some(32), Some(_)) => value.cast(Scalar::U32),
            _ => value,
        }
    }
}

/// How well a pointer to `from` serves as a pointer to `to`.
pub(crate) fn pointee_fit(from: &Type, to: &Type) -> Option<Fit> {
    let (had, has) = (from.innermost().qualifiers, to.innermost().qualifiers);
    match (from.unqualified(), to.unqualified()) {
        _ if had.constant && !has.constant => None,
        (a, b) if a == b && had.volatile && !has.volatile => Some(Fit::Lenient),
        (a, b) if a == b => Some(if (had.constant, had.volatile) == (has.constant, has.volatile) {
            Fit::Exact
        } else {
            Fit::AddsQualifier
        }),
        (a, b) if b.is_void() || a.innermost().is_opaque() || b.innermost().is_opaque() => Some(Fit::Conversion),
        (a, _) if a.is_void() => Some(Fit::Lenient),
        (a, b) => {
            pointee_fit(a.pointee()?, b.pointee()?).filter(|&fit| fit <= Fit::AddsQualifier).map(|_| Fit::Lenient)
        }
    }
}

pub(crate) fn is_null(value: &Expr) -> bool {
    let is_untyped = value.kind == ExprKind::Null && value.ty.pointee().is_some_and(Type::is_void);
    is_untyped || value.integer() == Some(0)
}

/// `(a, b, c)` as a list, for OpenCL's way of writing a vector: `(float3)(a, b, c)`.
fn comma_operands(value: Expr) -> Vec<Expr> {
    let ExprKind::Binary(BinaryOp::Comma, left, right) = value.kind else { return vec![value] };
    let mut operands = comma_operands(*left);
    operands.push(*right);
    operands
}
