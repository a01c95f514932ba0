//! Calls of math functions and of `printf`.

use okl_ir::Scalar;
use okl_ir::library::{Math, Shape};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Intrinsic};

use super::Printer;
use super::expressions::{ASSIGNMENT, POSTFIX, PREFIX, Printed};

impl Printer<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Expr], span: Span) -> String {
        let Some(spelling) = (self.dialect.intrinsic)(self, intrinsic, arguments) else {
            self.refuse(span, "this operation", "it is built into another back end");
            return String::new();
        };
        if arguments.is_empty() { spelling } else { format!("{spelling}({})", self.arguments(arguments)) }
    }

    pub(super) fn math_call(&mut self, math: Math, arguments: &[Expr]) -> Printed {
        let scalar = arguments[0].ty.scalar().unwrap_or(Scalar::F64);
        if let Shape::Bits(_) = math.shape() {
            let function = self.bit_operation(math, scalar);
            return Printed::new(format!("{function}({})", self.arguments(arguments)), POSTFIX);
        }
        let math = match math {
            Math::Abs if scalar.is_float() => Math::Fabs,
            Math::Min if scalar.is_float() => Math::Fmin,
            Math::Max if scalar.is_float() => Math::Fmax,
            Math::Abs if !scalar.is_signed() => return Printed::new(self.expr(&arguments[0], POSTFIX), POSTFIX),
            _ => math,
        };
        let function = (self.dialect.math)(self, math, scalar);
        let call = format!("{}({})", function.name, self.arguments(arguments));
        // A test such as `isnan` may give any integer for true.
        let cast = if matches!(math.shape(), Shape::Test(_)) { Some(Scalar::Bool) } else { function.cast };
        match cast {
            Some(result) => Printed::new(format!("({}){call}", self.scalar_name(result)), PREFIX),
            None => Printed::new(call, POSTFIX),
        }
    }

    /// Defines the function for an operation on the bits of a `scalar`, and gives its name.
    fn bit_operation(&mut self, math: Math, scalar: Scalar) -> String {
        let name = format!("okl_{}_{}", math.name(), scalar.one_word());
        let ty = self.scalar_name(scalar);
        let parameters = if math.arity() == 1 { format!("{ty} a") } else { format!("{ty} a, {ty} b") };
        let qualifiers = self.dialect.syntax.helper_qualifiers;
        let result = self.scalar_name(math.bits_result(scalar));
        let body = (self.dialect.bit_operation)(math, scalar).replace('\n', "\n  ");
        self.require(&format!("{qualifiers} {result} {name}({parameters}) {{\n  {body}\n}}"));
        name
    }

    pub(super) fn printf_call(&mut self, arguments: &[Expr]) -> String {
        let mut texts = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let text = self.expr(argument, ASSIGNMENT);
            let is_format = position == 0 && matches!(argument.unconverted().kind, ExprKind::String(_));
            texts.push(if is_format { (self.dialect.printf_format)(text) } else { text });
        }
        format!("{}({})", self.dialect.printf, texts.join(", "))
    }
}
