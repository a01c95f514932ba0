//! The numbers that C lacks: short floats and complex numbers. Each type is a struct, and each operation a call.
//!
//! ```text
//! h = h * 2;    =>   h = (float16_t){to_float16(from_float16(h.bits) * 2)};
//! z = z * w;    =>   z = complex_multiply<double>(z, w);
//! ```

mod complex;
mod short_floats;

use okl_ir::Scalar;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Field, Numeric, Record, Type, TypeKind};

pub(super) use self::complex::is_complex_function;
use crate::check::expressions::conversions::Fit;
use crate::check::{Checked, Checker};

impl Checker<'_> {
    /// It has the size and the alignment of the host's type of that name.
    pub fn numeric_type(&mut self, numeric: Numeric) -> Type {
        if let Some(&id) = self.numerics.get(&numeric) {
            return TypeKind::Record(id).into();
        }
        let (name, field_names, field_type) = match numeric {
            Numeric::ShortFloat(scalar) => (scalar.name().to_owned(), &["bits"][..], Scalar::U16),
            Numeric::Complex(part) => (format!("std::complex<{part}>"), &["re", "im"][..], part),
        };
        let nowhere = Span::default();
        let id = self.program.add_record(Record { numeric: Some(numeric), ..Record::new(name.into(), nowhere, false) });
        let fields = field_names.iter().map(|&name| Field::new(Some(name.into()), field_type.into(), nowhere));
        self.program.define_record(id, fields.collect());
        self.numerics.insert(numeric, id);
        TypeKind::Record(id).into()
    }

    pub fn numeric(&self, ty: &Type) -> Option<Numeric> {
        self.program[ty.record()?].numeric
    }

    /// Whether `ty` is one of C's numbers, a short float or a complex number.
    pub fn is_any_number(&self, ty: &Type) -> bool {
        ty.scalar().is_some() || self.numeric(ty).is_some()
    }

    /// How well one type of number suits another, if at least one is not C's and the conversion exists.
    pub fn numeric_fit(&self, from: &Type, to: &Type) -> Option<Fit> {
        if !self.is_any_number(from) || !self.is_any_number(to) {
            return None;
        }
        match (self.numeric(from), self.numeric(to)) {
            (_, Some(Numeric::Complex(_))) => Some(Fit::Lenient),
            (Some(Numeric::Complex(_)), _) | (None, None) => None,
            (Some(_), None) if to.scalar() == Some(Scalar::F32) => Some(Fit::Promotion),
            _ => Some(Fit::Conversion),
        }
    }

    /// Converts a number of another type, or a foreign value that is taken for a real, to a short float or a complex.
    pub fn convert_to_numeric(&mut self, value: Expr, to: Numeric) -> Checked<Expr> {
        let value = self.widened(value);
        match to {
            Numeric::ShortFloat(scalar) => self.narrowed(value, scalar),
            Numeric::Complex(part) => self.converted_to_complex(value, part),
        }
    }

    /// The value of `T(arguments)` or `T{arguments}`, where `T` is `ty`, a short float or a complex number.
    pub fn make_numeric(&mut self, ty: &Type, mut arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        match (arguments.len(), self.program.complex(ty)) {
            (0, _) => Ok(self.program.zero(ty).at(span)),
            (1, _) => self.convert(arguments.remove(0), ty),
            (2, Some(part)) => {
                let parts = crate::check::all(arguments.into_iter().map(|value| self.convert(value, &part.into())))?;
                Ok(Expr::new(ExprKind::List(parts), ty.unqualified(), span))
            }
            (given, _) => Err(self.error(span, format!("{} cannot be made of {given} values", self.describe(ty)))),
        }
    }

    /// The value of a short float or a complex number, if it can be worked out at compile time.
    pub fn constant_numeric(&self, value: &Expr) -> Option<Expr> {
        let mut parts = Vec::new();
        for position in 0..self.program[value.ty.record()?].fields.len() {
            parts.push(self.program.evaluate(&self.program.member(value.clone(), position))?.into());
        }
        Some(Expr::new(ExprKind::List(parts), value.ty.clone(), value.span))
    }
}
