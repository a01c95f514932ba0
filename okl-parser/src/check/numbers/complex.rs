//! `std::complex<float>` and `std::complex<double>`. This file settles the types; `library/complex.okl` computes.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, Numeric, Type};

use crate::check::templates::Argument;
use crate::check::{Checked, Checker, all};
use crate::syntax::{self, Ident, Path};

/// The functions that take a real number as they take a complex one with no imaginary part.
const ACCESSORS: &[&str] = &["real", "imag", "arg", "norm", "conj", "proj"];
/// The functions that `math.h` has for real numbers.
const MATH: &[&str] = &[
    "abs", "exp", "log", "log10", "sqrt", "pow", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan",
    "asinh", "acosh", "atanh",
];

pub(in crate::check) fn is_complex_function(name: &str) -> bool {
    ACCESSORS.contains(&name) || MATH.contains(&name)
}

impl<'a> Checker<'a> {
    /// The type that `path` names, whose last name is `complex`. Other instances are left to a system header.
    pub fn complex_named(&mut self, path: &'a Path) -> Checked<Option<Type>> {
        let arguments = self.template_arguments(path.arguments.as_deref().unwrap_or_default())?;
        let part = match &arguments[..] {
            [Argument::Type(ty)] => ty.scalar().filter(|scalar| scalar.is_float()),
            _ => None,
        };
        match (part, path.member.as_ref().map(|member| &*member.name)) {
            (Some(part), None) => Ok(Some(self.numeric_type(Numeric::Complex(part)))),
            (Some(part), Some("value_type")) => Ok(Some(part.into())),
            _ if self.passes_through(path) => Ok(None),
            _ => Err(self.error(path.span, "the complex types are `std::complex<float>` and `std::complex<double>`")),
        }
    }

    /// Whether a value of type `ty` is a complex number or has one among its parts.
    pub fn holds_complex(&self, ty: &Type) -> bool {
        let ty = ty.innermost();
        self.program.complex(ty).is_some() || self.structure_of(ty).is_some_and(|structure| structure.holds_complex)
    }

    pub(super) fn converted_to_complex(&mut self, value: Expr, part: Scalar) -> Checked<Expr> {
        let span = value.span;
        let ty = self.numeric_type(Numeric::Complex(part));
        if self.program.complex(&value.ty).is_none() {
            return self.make_numeric(&ty, vec![value, Expr::int(0)], span);
        }
        self.call_generated("converted", &ty, vec![value], span, |this, parameters| {
            let parts = [0, 1].map(|position| this.program.member(parameters[0].clone(), position));
            Ok((Vec::new(), Some(this.make_numeric(&ty, parts.into(), span)?)))
        })
    }

    /// The type of the parts in which to compute, if some of `operands` are complex and the rest are numbers. A real
    /// operand takes the complex one's precision.
    pub fn common_complex(&self, operands: &[&Expr]) -> Option<Scalar> {
        let are_numbers = operands.iter().all(|operand| self.is_any_number(&operand.ty) || operand.ty.is_opaque());
        operands.iter().filter_map(|operand| self.program.complex(&operand.ty)).max().filter(|_| are_numbers)
    }

    /// Checks a sign before a complex number.
    pub fn complex_sign(&mut self, op: UnaryOp, operand: Expr, part: Scalar, span: Span) -> Checked<Expr> {
        if op == UnaryOp::Minus {
            return self.call_complex("negate", part, vec![operand], span);
        }
        let ty = operand.ty.unqualified();
        self.copy_of(operand, &ty, span)
    }

    /// Checks `left op right`, if that is an operation of complex numbers.
    pub fn complex_binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr, span: Span) -> Option<Checked<Expr>> {
        let part = self.common_complex(&[left, right])?;
        let operands = vec![left.clone(), right.clone()];
        Some(match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div => {
                self.call_complex(op.word(), part, operands, span)
            }
            BinaryOp::Eq => self.call_complex("equal", part, operands, span),
            BinaryOp::Ne => self.call_complex("equal", part, operands, span).map(|equal| equal.unary(UnaryOp::Not)),
            _ => return None,
        })
    }

    /// Calls the function `name` of `<complex>`, if there is one for these arguments.
    pub fn complex_function(&mut self, name: &str, arguments: &[Expr], span: Span) -> Option<Checked<Expr>> {
        let part = match self.common_complex(&Vec::from_iter(arguments)) {
            Some(part) if is_complex_function(name) => part,
            None if name == "polar" || ACCESSORS.contains(&name) => self.precision_of_reals(arguments)?,
            _ => return None,
        };
        let wanted = match name {
            "pow" => 2,
            "polar" => arguments.len().clamp(1, 2),
            _ => 1,
        };
        if arguments.len() != wanted {
            return Some(Err(self.wrong_count(name, wanted, arguments.len(), span, None)));
        }
        if name == "pow" && arguments[1].ty.is_integer() {
            return Some(self.call_library("complex_whole_power", Some(part), arguments.to_vec(), span));
        }
        Some(self.call_complex(name, part, arguments.to_vec(), span))
    }

    /// The precision in which the library takes these real numbers, if they are such and the file uses `complex`.
    fn precision_of_reals(&self, arguments: &[Expr]) -> Option<Scalar> {
        self.library_entity("complex_polar")?;
        let mut precision = Scalar::F32;
        for argument in arguments {
            let scalar = self.program.short_float(&argument.ty).map(|_| Scalar::F32).or(argument.ty.scalar())?;
            if scalar != Scalar::F32 {
                precision = Scalar::F64;
            }
        }
        Some(precision)
    }

    fn call_complex(&mut self, name: &str, part: Scalar, arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let complex = self.numeric_type(Numeric::Complex(part));
        let arguments = all(arguments.into_iter().map(|argument| {
            let is_complex = self.program.complex(&argument.ty).is_some();
            self.convert(argument, &if is_complex { complex.clone() } else { part.into() })
        }))?;
        self.call_library(&format!("complex_{name}"), Some(part), arguments, span)
    }

    /// Checks `z.real()` and `z.imag()`, and the forms that set a part.
    pub fn complex_method(
        &mut self,
        z: Expr,
        name: &Ident,
        arguments: &'a [syntax::Expr],
        span: Span,
    ) -> Checked<Expr> {
        let Some(position) = ["real", "imag"].iter().position(|known| **known == *name.name) else {
            let message = format!("{} has no member function `{}`", self.describe(&z.ty), name.name);
            return Err(self.error(name.span, message));
        };
        let part = self.program.member(z, position).at(span);
        match arguments {
            [] => {
                let ty = part.ty.unqualified();
                self.copy_of(part, &ty, span)
            }
            [value] => {
                let value = self.expr(value)?;
                self.assign(None, part, value, span)
            }
            _ => Err(self.wrong_count(&name.name, 1, arguments.len(), span, None)),
        }
    }
}
