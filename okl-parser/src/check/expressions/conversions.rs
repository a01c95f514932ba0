//! Implicit conversions, casts and reference binding.

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Storage, Type, TypeKind};

use crate::check::names::scope::FILE_SCOPE_IS_CONSTANT;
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
        let fit = if value.ty.is_opaque() { Some(Fit::Conversion) } else { pointee_fit(&value.ty, to) };
        fit.filter(|&fit| is_addressable(value) && fit != Fit::Lenient)
    }

    /// Whether a reference to `to` binds to a copy of `value`, not to `value` itself.
    pub fn needs_temporary(&self, value: &Expr, to: &Type) -> bool {
        let is_named_number =
            value.variable().is_some_and(|id| self.program[id].constant.is_some()) && !to.is_aggregate();
        let is_same_type = value.ty.unqualified() == to.unqualified();
        to.is_const()
            && !to.is_array()
            && (!is_addressable(value) || !is_same_type || is_named_number || self.program.bit_width(value).is_some())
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
            let (from, to) = (self.program.describe(&value.ty), self.program.describe(to));
            let what = if is_addressable(&value) { format!("`{from}`") } else { "a temporary value".to_owned() };
            return Err(self.error(span, format!("a reference to `{to}` cannot refer to {what}")));
        }
        let address = self.address(value)?;
        Ok(if address.ty.is_opaque() { address } else { address.convert(pointer) })
    }

    pub fn address(&mut self, place: Expr) -> Checked<Expr> {
        let span = place.span;
        match place.kind {
            ExprKind::Conditional(condition, then, otherwise)
                if is_addressable(&then) && is_addressable(&otherwise) =>
            {
                let (then, otherwise) = (self.address(*then)?, self.address(*otherwise)?);
                self.conditional(*condition, then, otherwise, span)
            }
            _ if self.program.bit_width(&place).is_some() => Err(self.error(span, "a bit-field has no address")),
            _ if is_addressable(&place) => Ok(self.program.address_of(place)),
            _ => Err(self.error(span, "this value has no address")),
        }
    }

    /// In arithmetic, a bit-field's type goes by its width, so a narrow `unsigned` one is an `int`.
    pub fn promote_bit_field(&self, value: Expr) -> Expr {
        match (self.program.bit_width(&value), value.ty.scalar().filter(|&scalar| scalar > Scalar::I32)) {
            (Some(..32), Some(_)) | (Some(32), Some(Scalar::I64)) => value.cast(Scalar::I32),
            (Some(32), Some(_)) => value.cast(Scalar::U32),
            _ => value,
        }
    }

    /// `target` as a place that may be written.
    pub fn writable(&mut self, target: Expr) -> Checked<Expr> {
        let target =
            if matches!(target.kind, ExprKind::Conditional(..)) { self.address(target)?.pointee() } else { target };
        let variable = target.whole_variable().map(|variable| &self.program[variable]);
        let error = |message: String| Diagnostic::error(target.span, message);
        let error = match variable {
            _ if !is_addressable(&target) => error("this is a value, not something that can be assigned to".into()),
            _ if target.ty.is_array() => error("an array cannot be assigned as a whole".into()),
            _ if !target.ty.is_const() => return Ok(target),
            Some(variable) if variable.storage == Storage::Static => {
                error(format!("cannot assign to `{}`", variable.name))
                    .related(variable.span, "declared here")
                    .help(FILE_SCOPE_IS_CONSTANT)
            }
            Some(variable) => error(format!("cannot assign to `{}`, which is `const`", variable.name))
                .related(variable.span, "declared here"),
            None => error("cannot write through a pointer or reference to `const`".into()),
        };
        Err(self.report(error))
    }
}

/// How well a pointer to `from` serves as a pointer to `to`.
fn pointee_fit(from: &Type, to: &Type) -> Option<Fit> {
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

pub(crate) fn is_addressable(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Conditional(_, then, otherwise) => is_addressable(then) && is_addressable(otherwise),
        ExprKind::Foreign(_) => true,
        _ => value.is_place(),
    }
}

/// Whether C++ takes it to name a place, as it does the result of an assignment.
pub(crate) fn is_lvalue(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Binary(BinaryOp::Comma, _, last) => is_lvalue(last),
        ExprKind::Unary(op, _) if op.is_postfix() => false,
        _ => is_addressable(value) || value.written_place().is_some(),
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
