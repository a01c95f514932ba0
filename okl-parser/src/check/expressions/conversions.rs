//! Implicit conversions, casts and reference binding.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Type, TypeKind};

use crate::check::expressions::places::{is_lvalue, qualified_type};
use crate::check::{Checked, Checker};

/// How well a value suits a type. The best comes first.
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
    /// How well `value` suits the type `to`, or `None` if it does not convert implicitly.
    pub fn fit(&self, value: &Expr, to: &Type) -> Option<Fit> {
        let from = value.ty.decayed();
        match (&from.kind, &to.kind) {
            (a, b) if a == b => Some(Fit::Exact),
            _ if from.is_opaque() || to.is_opaque() => Some(Fit::Conversion),
            (TypeKind::Scalar(a), TypeKind::Scalar(b)) => {
                let promotes = (*a < Scalar::I32 && *b == Scalar::I32) || (*a, *b) == (Scalar::F32, Scalar::F64);
                Some(if promotes { Fit::Promotion } else { Fit::Conversion })
            }
            _ if let Some(fit) = self.numeric_fit(&from, to) => Some(fit),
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

    /// Converts `value` implicitly to the type `to`.
    pub fn convert(&mut self, value: Expr, to: &Type) -> Checked<Expr> {
        let span = value.span;
        let Some(fit) = self.fit(&value, to) else {
            let message = format!("cannot convert {} to {}", self.describe(&value.ty), self.describe(to));
            return Err(self.error(span, message));
        };
        if to.is_pointer() && is_null(&value) {
            return Ok(Expr::new(ExprKind::Null, to.unqualified(), span));
        }
        if fit == Fit::Exact {
            return Ok(value.decay());
        }
        if let Some(numeric) = self.numeric(to) {
            return self.convert_to_numeric(value, numeric);
        }
        let value = self.widened(value);
        match fit {
            // The back end's compiler may not allow it implicitly, so it is written as a cast.
            Fit::Lenient if to.is_pointer() => Ok(value.decay().cast(to.clone())),
            Fit::Lenient => self.construct(to, vec![value], span),
            _ if to.kind == TypeKind::Unknown => Ok(value.decay()),
            _ => Ok(value.decay().convert(to.clone())),
        }
    }

    /// Converts `value` explicitly to the type `to`.
    pub fn cast(&mut self, value: Expr, to: &Type, span: Span) -> Checked<Expr> {
        let value = if self.program.short_float(to).is_some() { value } else { self.widened(value) };
        let from = value.ty.decayed();
        if self.program.vector(to).is_some() && from.scalar().is_some() {
            return self.make_vector(to, comma_operands(value), span);
        }
        if to.is_pointer() && is_null(&value) {
            return self.convert(value, to);
        }
        let holds_address = |ty: &Type| ty.is_pointer() || ty.is_integer();
        let is_allowed = to.is_void() || holds_address(&from) && holds_address(to) || self.fit(&value, to).is_some();
        if !is_allowed {
            return Err(self.error(span, format!("cannot cast {} to {}", self.describe(&from), self.describe(to))));
        }
        if to.record().is_some() && (!from.is_opaque() || self.numeric(to).is_some()) {
            return self.convert(value, to);
        }
        Ok(Expr::new(ExprKind::Cast(Box::new(value.decay())), to.unqualified(), span))
    }

    /// How well `value` suits a reference to `to`, or `None` if the reference cannot bind to it.
    pub fn reference_fit(&self, value: &Expr, to: &Type) -> Option<Fit> {
        if self.needs_temporary(value, to) {
            return self.fit(value, to);
        }
        if !is_lvalue(value) {
            return None;
        }
        if value.ty.is_opaque() {
            return Some(Fit::Conversion);
        }
        pointee_fit(&qualified_type(value), to).filter(|&fit| fit != Fit::Lenient)
    }

    /// Whether a reference to `to` binds to a copy of `value`, not to `value` itself.
    pub fn needs_temporary(&self, value: &Expr, to: &Type) -> bool {
        if !to.is_const() || to.is_array() {
            return false;
        }
        let is_other_type = value.ty.unqualified() != to.unqualified();
        // A named constant is copied, so that it needs no storage of its own.
        let is_named_number =
            !to.is_aggregate() && value.variable().is_some_and(|id| self.program[id].constant.is_some());
        !is_lvalue(value) || is_other_type || is_named_number || self.program.bit_width(value).is_some()
    }

    /// Whether a cast to a reference to `to` makes a new value. Otherwise it gives the same bytes another type.
    pub fn converts_for_reference(&self, value: &Expr, to: &Type) -> bool {
        let is_other_type = value.ty.kind != to.kind && !value.ty.is_opaque() && !to.is_opaque();
        is_other_type && to.is_const() && self.program.vector(to).is_none() && self.fit(value, to).is_some()
    }

    /// Binds a reference to `to`, and returns the pointer that stands for it.
    pub fn bind_reference(&mut self, value: Expr, to: &Type) -> Checked<Expr> {
        let pointer = to.clone().pointer();
        let span = value.span;
        if self.needs_temporary(&value, to) {
            let copy = self.convert(value, to)?;
            return Ok(Expr::new(ExprKind::Temporary(Box::new(copy)), pointer, span));
        }
        if self.reference_fit(&value, to).is_none() {
            let found = if is_lvalue(&value) || value.ty.is_const() {
                format!("`{}`", self.program.describe(&qualified_type(&value)))
            } else {
                "a temporary value".to_owned()
            };
            return Err(
                self.error(span, format!("a reference to `{}` cannot refer to {found}", self.program.describe(to)))
            );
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

    /// Gives a bit-field the type that it has in arithmetic. That goes by its width, so a narrow `unsigned` is an `int`.
    pub fn promote_bit_field(&self, value: Expr) -> Expr {
        // The usual promotions already make an `int` of every smaller type.
        let Some(scalar) = value.ty.scalar().filter(|&scalar| scalar > Scalar::I32) else {
            return value;
        };
        match self.program.bit_width(&value) {
            Some(..32) => value.cast(Scalar::I32),
            Some(32) if scalar == Scalar::I64 => value.cast(Scalar::I32),
            Some(32) => value.cast(Scalar::U32),
            _ => value,
        }
    }
}

/// How well a pointer to `from` serves as a pointer to `to`.
pub(crate) fn pointee_fit(from: &Type, to: &Type) -> Option<Fit> {
    let before = from.innermost().qualifiers;
    let after = to.innermost().qualifiers;
    if before.constant && !after.constant {
        return None;
    }
    let from = from.unqualified();
    let to = to.unqualified();
    if from == to {
        return Some(if before.volatile && !after.volatile {
            Fit::Lenient
        } else if before.constant == after.constant && before.volatile == after.volatile {
            Fit::Exact
        } else {
            Fit::AddsQualifier
        });
    }
    if to.is_void() || from.innermost().is_opaque() || to.innermost().is_opaque() {
        return Some(Fit::Conversion);
    }
    if from.is_void() {
        return Some(Fit::Lenient);
    }
    // What is left is a pointer to a pointer, such as `int **` for `const int **`.
    let inner = pointee_fit(from.pointee()?, to.pointee()?)?;
    (inner <= Fit::AddsQualifier).then_some(Fit::Lenient)
}

/// Whether `value` is `nullptr` or a literal zero, either of which converts to any pointer.
pub(crate) fn is_null(value: &Expr) -> bool {
    let is_untyped = value.kind == ExprKind::Null && value.ty.pointee().is_some_and(Type::is_void);
    is_untyped || value.integer() == Some(0)
}

/// Splits `(a, b, c)` into its operands, because OpenCL writes a vector as `(float3)(a, b, c)`.
fn comma_operands(value: Expr) -> Vec<Expr> {
    let ExprKind::Binary(BinaryOp::Comma, left, right) = value.kind else { return vec![value] };
    let mut operands = comma_operands(*left);
    operands.push(*right);
    operands
}
