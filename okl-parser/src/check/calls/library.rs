//! Calls of the built-in library, and of functions that only the back end's compiler knows.

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::{Math, Shape};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Name, Type, TypeKind};

use crate::check::names::scope::standard_name;
use crate::check::{Checked, Checker, all};
use crate::syntax::{Path, TypeOrExpr};

impl<'a> Checker<'a> {
    /// A call of a function that the file does not define.
    pub fn library_call(&mut self, path: &'a Path, arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let name = standard_name(path).unwrap_or_default();
        if let Some(value) = self.type_property(path).filter(|_| arguments.is_empty()) {
            return value;
        }
        if !name.is_empty()
            && let Some(call) =
                self.bit_function(path, &arguments, span).or_else(|| self.complex_function(name, &arguments, span))
        {
            return call;
        }
        let is_typed = arguments.iter().all(|argument| !argument.ty.is_opaque());
        if let Some((math, mut fixed)) = Math::named(name).filter(|(_, fixed)| is_typed || fixed.is_some()) {
            if let Some([TypeOrExpr::Type(explicit)]) = path.arguments.as_deref() {
                fixed = self.type_name(explicit)?.ty.scalar();
            }
            return self.math_call(math, fixed, arguments, span);
        }
        if let Some(vector) = name.strip_prefix("make_").and_then(|name| self.vector_named(name)) {
            return self.make_vector(&vector, arguments, span);
        }
        if let Some(call) =
            self.vector_geometry(name, &arguments, span).or_else(|| self.utility(name, &arguments, span))
        {
            return call;
        }
        let mut arguments: Vec<_> = arguments.into_iter().map(|argument| self.widened(argument).decay()).collect();
        let (callee, ty) = match name {
            "printf" if !arguments.is_empty() => (Callee::Printf, Scalar::I32.into()),
            "assert" if arguments.len() == 1 => {
                arguments[0] = self.convert(arguments[0].take(), &Scalar::Bool.into())?;
                (Callee::Assert, TypeKind::Void.into())
            }
            _ => (Callee::Foreign(self.unknown_function(path)?), TypeKind::Unknown.into()),
        };
        Ok(Expr::new(ExprKind::Call(callee, arguments), ty, span))
    }

    fn unknown_function(&mut self, path: &'a Path) -> Checked<Name> {
        let name = self.foreign_spelling(path)?;
        if !self.unknown_calls.contains_key(&name) && !self.passes_through(path) {
            self.unknown_calls.insert(name.clone(), (path.span, self.context.function));
            let library: Vec<_> =
                Math::ALL.iter().map(|math| math.name()).filter(|name| Math::named(name).is_some()).collect();
            if let Some(help) = self.suggestion(&name, &library).filter(|_| Math::named(&name).is_none()) {
                let message = format!("unknown function `{name}` is left to the back end's compiler");
                self.report(Diagnostic::warning(path.span, message).help(help));
            }
        }
        Ok(name)
    }

    /// As in C++, the result is a `float` only if every real argument is one.
    pub fn math_call(&mut self, math: Math, fixed: Option<Scalar>, arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let name = math.name();
        let shape = math.shape();
        if arguments.len() != math.arity() {
            return Err(self.wrong_count(name, math.arity(), arguments.len(), span, None));
        }
        let arguments: Vec<_> = arguments.into_iter().map(|argument| self.widened(argument)).collect();
        if let Some(vector) = self.vector_shape(&arguments.iter().collect::<Vec<_>>()) {
            return self.vector_math(math, &vector, arguments, span);
        }
        let typed = if matches!(shape, Shape::Scaled(_) | Shape::Split(_)) { 1 } else { arguments.len() };
        let scalars = arguments[..typed].iter().map(|argument| argument.ty.scalar().unwrap_or(Scalar::F64));
        let scalar = fixed.unwrap_or(match shape {
            Shape::Generic(_) => scalars.fold(Scalar::I32, Scalar::common),
            _ => scalars
                .map(|scalar| if scalar == Scalar::F32 { scalar } else { Scalar::F64 })
                .fold(Scalar::F32, Scalar::common),
        });
        let second: Type = match shape {
            Shape::Scaled(_) => Scalar::I32.into(),
            Shape::Split(part) => Type::from(part.unwrap_or(scalar)).pointer(),
            _ => scalar.into(),
        };
        let types = [scalar.into(), second, scalar.into()];
        let arguments = all(arguments.into_iter().zip(&types).map(|(argument, ty)| self.convert(argument, ty)))?;
        let result = match shape {
            Shape::Test(_) => Scalar::Bool,
            Shape::Whole(whole, _) => whole,
            _ => scalar,
        };
        Ok(Expr::new(ExprKind::Call(Callee::Math(math), arguments), result.into(), span))
    }
}
