//! Calls of helpers, constructors and overloaded operators.

mod bits;
mod generated;
mod library;
mod overloads;
pub(super) mod traits;

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::Math;
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, FunctionId, Type};

use crate::check::calls::overloads::Candidate;
use crate::check::expressions::conversions::Fit;
use crate::check::names::scope::{Entity, Overload, standard_name};
use crate::check::numbers::is_complex_function;
use crate::check::templates::Argument;
use crate::check::{Checked, Checker, Reported, all};
use crate::syntax::{self, ExprKind as Syntax, Path};

impl<'a> Checker<'a> {
    /// Checks `callee(arguments)`, which may also construct a value or index an array that has a `@dim`.
    pub fn call(&mut self, callee: &'a syntax::Expr, arguments: &'a [syntax::Expr], span: Span) -> Checked<Expr> {
        let path = match &callee.kind {
            Syntax::Path(path) => path,
            Syntax::Member(object, name) => return self.method_call(object, name, arguments, span),
            _ => {
                let object = self.expr(callee)?;
                return self.call_value(object, arguments, span);
            }
        };
        let mut entity = self.resolve(path)?;
        if let Some(Entity::Reference(pointer)) = entity
            && let Some(shaped) = self.shaped(&self.program.use_of(pointer))
        {
            let array = self.expr(callee)?;
            return self.dimension_access(array, shaped, arguments, span);
        }
        if let Some(Entity::Variable(_) | Entity::Reference(_) | Entity::Value(_)) = entity {
            let object = self.expr(callee)?;
            return self.call_value(object, arguments, span);
        }
        if let (None, "offsetof", [record, member]) = (&entity, &*path.name.name, arguments) {
            return self.offset_of(record, member, span);
        }

        if entity.is_none() && standard_name(path) == Some("philox4x32") {
            entity = self.library_entity("philox4x32");
        }

        let arguments = self.call_arguments(entity.as_ref(), arguments)?;
        if path.scopes.is_empty() && !path.is_global {
            entity = self.with_associated(entity, &path.name.name, &Vec::from_iter(&arguments));
        }
        self.call_entity(entity, path, arguments, span)
    }

    /// Checks the arguments of a call of `callee`. A braced list can be one only if there are no overloads, since it
    /// takes its type from its parameter.
    fn call_arguments(&mut self, callee: Option<&Entity>, arguments: &'a [syntax::Expr]) -> Checked<Vec<Expr>> {
        let only_function = match callee {
            Some(Entity::Functions(overloads)) if let [Overload::Function(only)] = overloads[..] => Some(only),
            _ => None,
        };
        all(arguments.iter().enumerate().map(|(position, argument)| {
            if let Syntax::List(_) = argument.kind
                && let Some(function) = only_function
                && let Some(formal) = self.signatures[&function].formals.get(position)
            {
                return self.initializer(&formal.ty.clone(), argument);
            }
            self.expr(argument)
        }))
    }

    /// Calls the `entity` that `path` names, which is `None` if the file does not declare it.
    fn call_entity(
        &mut self,
        entity: Option<Entity<'a>>,
        path: &'a Path,
        mut arguments: Vec<Expr>,
        span: Span,
    ) -> Checked<Expr> {
        let name = &path.name.name;
        let constructed = match entity {
            Some(Entity::Functions(overloads)) => return self.overloaded_call(path, &overloads, arguments, span),
            Some(Entity::Methods(overloads)) => {
                let Some(Entity::Value(this)) = self.find("this") else {
                    return Err(self.error(path.span, format!("`{name}` must be called on a struct")));
                };
                arguments.insert(0, this.pointee().at(path.span));
                return self.call_best(name, &overloads, arguments, span);
            }
            Some(Entity::RecordTemplate(template)) => self.record_instance(template, path)?,
            Some(Entity::Type(declared)) => declared.ty,
            Some(_) => return Err(self.error(path.span, format!("`{name}` is not a function"))),
            None => match self.builtin_type(path)? {
                Some(ty) => ty,
                None => return self.library_call(path, arguments, span),
            },
        };
        let value = self.construct(&constructed, arguments, span)?;
        self.copy_of(value, &constructed, span)
    }

    /// Checks a call of something that is not a function, and so needs a `@dim` or an `operator()`.
    pub fn call_value(&mut self, object: Expr, arguments: &'a [syntax::Expr], span: Span) -> Checked<Expr> {
        if let Some(shaped) = self.shaped(&object) {
            return self.dimension_access(object, shaped, arguments, span);
        }
        if object.ty.is_opaque() {
            return self.foreign_method_call(object, "operator()".into(), arguments, span);
        }
        let arguments = all(arguments.iter().map(|argument| self.expr(argument)))?;
        let mut operands = vec![&object];
        operands.extend(&arguments);
        if let Some(call) = self.overloaded_operator("()", &operands, span) {
            return call;
        }

        let message = format!("cannot call {}", self.describe(&object.ty));
        let mut error = Diagnostic::error(object.span, message).label("not a function");
        if object.ty.element().is_some() {
            error = error.help("index it with `[]`, or give it a `@dim`");
        }
        Err(self.report(error))
    }

    /// Checks `T(arguments)`, where `T` is `ty`.
    pub fn construct(&mut self, ty: &Type, mut arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        if self.program.vector(ty).is_some() {
            return self.make_vector(ty, arguments, span);
        }
        if self.numeric(ty).is_some() {
            return self.make_numeric(ty, arguments, span);
        }
        if arguments.is_empty() {
            self.imply_defaults(ty, span)?;
            return Ok(self.default_value(ty).unwrap_or_else(|| self.program.zero(ty)));
        }
        let is_copy = arguments.len() == 1 && arguments[0].ty.kind == ty.kind && ty.is_aggregate();
        if is_copy {
            return Ok(arguments.remove(0));
        }
        let constructors = self.constructors(ty).to_vec();
        if !constructors.is_empty() {
            let name = self.program.describe(&ty.unqualified());
            return self.call_best(&name, &constructors, arguments, span);
        }
        if arguments.len() == 1 {
            return self.cast(arguments.remove(0), ty, span);
        }
        Err(self.error(span, format!("{} has no constructor; give its members in braces", self.describe(ty))))
    }

    /// Calls the best of the user's `overloads`, or the math function of that name if it suits better.
    fn overloaded_call(
        &mut self,
        path: &'a Path,
        overloads: &[Overload],
        arguments: Vec<Expr>,
        span: Span,
    ) -> Checked<Expr> {
        let explicit = match &path.arguments {
            Some(given) => Some(self.template_arguments(given)?),
            None => None,
        };
        let mut candidates = self.candidates(overloads, explicit.as_deref(), &Vec::from_iter(&arguments), span)?;
        if let Some((math, _)) = standard_name(path).and_then(Math::named) {
            candidates.retain(|candidate| self.overrides_library(candidate, math, &arguments));
            if candidates.is_empty() {
                return self.library_call(path, arguments, span);
            }
        }
        // C++ finds the functions of `<complex>` beside their arguments' type, whatever else has their names.
        if standard_name(path).is_some_and(is_complex_function)
            && self.common_complex(&Vec::from_iter(&arguments)).is_some()
        {
            candidates.retain(|candidate| candidate.worst_fit() <= Fit::AddsQualifier);
            if candidates.is_empty() {
                return self.library_call(path, arguments, span);
            }
        }
        let fallbacks = if explicit.is_none() { overloads } else { &[] };
        self.call_candidate(&path.name.name, &candidates, fallbacks, arguments, span)
    }

    /// Whether `candidate` takes the place of the math function of its name. That has an overload for every kind of
    /// number, so on numbers only a helper that needs no conversion does.
    fn overrides_library(&self, candidate: &Candidate, math: Math, arguments: &[Expr]) -> bool {
        let function = candidate.function;
        let is_defined = self.program[function].body.is_some() || self.signatures[&function].template.is_some();
        if !is_defined || self.file.kernels.contains(&function) {
            return false;
        }
        let library_fits =
            arguments.len() == math.arity() && arguments.iter().all(|value| self.is_any_number(&value.ty));
        !library_fits || candidate.worst_fit() <= Fit::AddsQualifier
    }

    /// Calls the function `name` of the built-in library, or its instance for the type `instance`.
    pub fn call_library(
        &mut self,
        name: &str,
        instance: Option<Scalar>,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Checked<Expr> {
        let Some(Entity::Functions(overloads)) = self.library_entity(name) else {
            return Err(self.error(span, format!("`{name}` is missing from the built-in library")));
        };
        let explicit = instance.map(|scalar| [Argument::Type(scalar.into())]);
        let explicit = explicit.as_ref().map(|explicit| &explicit[..]);
        let candidates = self.candidates(&overloads, explicit, &Vec::from_iter(&arguments), span)?;
        self.call_candidate(name, &candidates, &overloads, arguments, span)
    }

    /// Calls the one of `overloads` that suits `arguments` best.
    pub fn call_best(&mut self, name: &str, overloads: &[Overload], arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let candidates = self.candidates(overloads, None, &Vec::from_iter(&arguments), span)?;
        self.call_candidate(name, &candidates, overloads, arguments, span)
    }

    /// Calls the best of `candidates`. If there are none and `overloads` is a single function, that is called anyway,
    /// because the error for its arguments says more than one for the whole call.
    fn call_candidate(
        &mut self,
        name: &str,
        candidates: &[Candidate],
        overloads: &[Overload],
        arguments: Vec<Expr>,
        span: Span,
    ) -> Checked<Expr> {
        let function = match (self.best(name, candidates, span), overloads) {
            (Some(best), _) => best?,
            (None, &[Overload::Function(only)]) => only,
            (None, _) => {
                let types: Vec<_> = arguments.iter().map(|argument| self.describe(&argument.ty)).collect();
                return Err(self.error(span, format!("no `{name}` takes the arguments ({})", types.join(", "))));
            }
        };
        self.call_function(function, arguments, span)
    }

    /// Calls the user's own operator on structs. Returns `None` if there is none that can take `operands`.
    pub fn overloaded_operator(&mut self, operator: &str, operands: &[&Expr], span: Span) -> Option<Checked<Expr>> {
        if operands.iter().all(|operand| operand.ty.record().is_none()) {
            return None;
        }
        let name = format!("operator{operator}");
        let mut overloads = Vec::new();
        for entity in [self.find_free_operator(&name, operands), self.member_entity(&operands[0].ty, &name)] {
            if let Some(Entity::Functions(found) | Entity::Methods(found)) = entity {
                overloads.extend(found);
            }
        }

        let mut candidates = match self.candidates(&overloads, None, operands, span) {
            Ok(candidates) => candidates,
            Err(reported) => return Some(Err(reported)),
        };
        // Vectors have built-in operators, which beat one that needs a number to be made into a vector.
        if operands.iter().any(|operand| self.program.vector(&operand.ty).is_some()) {
            candidates.retain(|candidate| candidate.worst_fit() != Fit::Lenient);
        }
        // So have short floats and complex numbers, which beat one that needs any conversion.
        let is_arithmetic = matches!(operator.trim_end_matches('='), "+" | "-" | "*" | "/" | "!" | "");
        if is_arithmetic && operands.iter().all(|operand| self.is_any_number(&operand.ty)) {
            candidates.retain(|candidate| candidate.worst_fit() <= Fit::AddsQualifier);
        }
        let best = self.best(&name, &candidates, span)?;
        let arguments = operands.iter().map(|&operand| operand.clone()).collect();
        Some(best.and_then(|function| self.call_function(function, arguments, span)))
    }

    /// Calls `function`, with its default arguments added and each argument converted for its parameter.
    fn call_function(&mut self, function: FunctionId, mut arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        self.depend_on(function);
        self.instantiate_body(function, span)?;
        self.method_body(function, span)?;

        let signature = self.signatures[&function].clone();
        let given = arguments.len();
        arguments.extend(signature.formals.iter().skip(given).map_while(|formal| formal.default.clone()));
        if arguments.len() != signature.formals.len() {
            // The user does not count the object of a member function as an argument.
            let hidden = usize::from(signature.is_method);
            let name = self.program[function].name.clone();
            let declared = self.program[function].span;
            return Err(self.wrong_count(
                &name,
                signature.formals.len() - hidden,
                given - hidden,
                span,
                Some(declared),
            ));
        }

        let pairs = arguments.into_iter().zip(&signature.formals);
        let arguments = all(pairs.enumerate().map(|(position, (value, formal))| {
            if signature.is_method && position == 0 {
                self.bind_object(value, &formal.ty)
            } else if formal.is_reference {
                self.bind_reference(value, &formal.ty)
            } else {
                self.convert(value, &formal.ty)
            }
        }))?;
        let returns = &self.program[function].returns;
        let ty = if signature.returns_const { returns.constant() } else { returns.clone() };
        let call = Expr::new(ExprKind::Call(Callee::Function(function), arguments), ty, span);
        Ok(if signature.returns_reference { call.pointee() } else { call })
    }

    /// Reports a call with the wrong number of arguments. A built-in function is `declared` nowhere.
    pub fn wrong_count(
        &mut self,
        name: &str,
        wanted: usize,
        given: usize,
        span: Span,
        declared: Option<Span>,
    ) -> Reported {
        let plural = if wanted == 1 { "" } else { "s" };
        let mut error = Diagnostic::error(span, format!("`{name}` takes {wanted} argument{plural}, not {given}"));
        if let Some(declared) = declared {
            error = error.related(declared, "declared here");
        }
        self.report(error)
    }
}
