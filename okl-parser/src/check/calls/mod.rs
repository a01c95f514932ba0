//! Calls of helpers, constructors and overloaded operators.

mod generated;
mod library;
mod overloads;
mod traits;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::Math;
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, FunctionId, Type};

use crate::check::calls::overloads::Candidate;
use crate::check::expressions::conversions::Fit;
use crate::check::names::scope::{Entity, Overload, standard_name};
use crate::check::{Checked, Checker, Reported, all};
use crate::syntax::{self, ExprKind as Syntax, Path};

impl<'a> Checker<'a> {
    pub fn call(&mut self, callee: &'a syntax::Expr, arguments: &'a [syntax::Expr], span: Span) -> Checked<Expr> {
        let path = match &callee.kind {
            Syntax::Path(path) => path,
            Syntax::Member(object, name) => return self.method_call(object, name, arguments, span),
            _ => return self.expr(callee).and_then(|object| self.call_value(object, arguments, span)),
        };
        let entity = self.resolve(path)?;
        if let Some(Entity::Reference(pointer)) = entity
            && let Some(shaped) = self.shaped(&self.program.use_of(pointer))
        {
            let array = self.expr(callee)?;
            return self.dimension_access(array, shaped, arguments, span);
        }
        if let Some(Entity::Variable(_) | Entity::Reference(_) | Entity::Value(_)) = entity {
            return self.expr(callee).and_then(|object| self.call_value(object, arguments, span));
        }
        if let (None, "offsetof", [record, member]) = (&entity, &*path.name.name, arguments) {
            return self.offset_of(record, member, span);
        }
        let only = match &entity {
            Some(Entity::Functions(overloads)) if let [Overload::Function(only)] = overloads[..] => Some(only),
            _ => None,
        };
        let arguments = all(arguments.iter().enumerate().map(|(position, argument)| {
            match (&argument.kind, only.and_then(|only| self.signatures[&only].formals.get(position))) {
                (Syntax::List(_), Some(formal)) => self.initializer(&formal.ty.clone(), argument),
                _ => self.expr(argument),
            }
        }))?;
        let entity = match &path.scopes[..] {
            [] if !path.is_global => self.with_associated(entity, &path.name.name, &Vec::from_iter(&arguments)),
            _ => entity,
        };
        match (entity, self.builtin_type(path)) {
            (Some(Entity::Functions(overloads)), _) => self.overloaded_call(path, &overloads, arguments, span),
            (Some(Entity::Methods(overloads)), _) if let Some(Entity::Value(this)) = self.find("this") => {
                let arguments = [vec![this.pointee().at(callee.span)], arguments].concat();
                self.call_best(&path.name.name, &overloads, arguments, span)
            }
            (Some(Entity::Methods(_)), _) => {
                Err(self.error(callee.span, format!("`{}` must be called on a struct", path.name.name)))
            }
            (Some(Entity::RecordTemplate(template)), _) => {
                let ty = self.record_instance(template, path)?;
                self.construct(&ty, arguments, span).and_then(|value| self.copy_of(value, &ty, span))
            }
            (Some(Entity::Type(declared)), _) => {
                self.construct(&declared.ty, arguments, span).and_then(|value| self.copy_of(value, &declared.ty, span))
            }
            (Some(_), _) => Err(self.error(callee.span, format!("`{}` is not a function", path.name.name))),
            (None, Some(ty)) => self.construct(&ty, arguments, span).and_then(|value| self.copy_of(value, &ty, span)),
            (None, None) => self.library_call(path, arguments, span),
        }
    }

    /// A call of something that is not a function, which takes a `@dim` or an `operator()`.
    pub fn call_value(&mut self, object: Expr, arguments: &'a [syntax::Expr], span: Span) -> Checked<Expr> {
        if let Some(shaped) = self.shaped(&object) {
            return self.dimension_access(object, shaped, arguments, span);
        }
        if object.ty.is_opaque() {
            return self.foreign_method_call(object, "operator()".into(), arguments, span);
        }
        let arguments = all(arguments.iter().map(|argument| self.expr(argument)))?;
        let operands: Vec<_> = [&object].into_iter().chain(&arguments).collect();
        self.overloaded_operator("()", &operands, span).unwrap_or_else(|| {
            let error = Diagnostic::error(object.span, format!("cannot call {}", self.describe(&object.ty)));
            let help = object.ty.element().map(|_| "index it with `[]`, or give it a `@dim`");
            Err(self.report(error.label("not a function").optional_help(help)))
        })
    }

    /// `T(arguments)`
    pub fn construct(&mut self, ty: &Type, mut arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let constructors = self.constructors(ty).to_vec();
        match arguments.len() {
            _ if self.program.vector(ty).is_some() => self.make_vector(ty, arguments, span),
            0 => {
                self.imply_defaults(ty, span).map(|()| self.default_value(ty).unwrap_or_else(|| self.program.zero(ty)))
            }
            1 if arguments[0].ty.kind == ty.kind && ty.is_aggregate() => Ok(arguments.remove(0)),
            _ if !constructors.is_empty() => {
                self.call_best(&self.program.describe(&ty.unqualified()), &constructors, arguments, span)
            }
            1 => self.cast(arguments.remove(0), ty, span),
            _ => Err(self.error(span, format!("{} has no constructor; give its members in braces", self.describe(ty)))),
        }
    }

    fn overloaded_call(
        &mut self,
        path: &'a Path,
        overloads: &[Overload],
        arguments: Vec<Expr>,
        span: Span,
    ) -> Checked<Expr> {
        let explicit = path.arguments.as_deref().map(|given| self.template_arguments(given)).transpose()?;
        let mut candidates =
            self.candidates(overloads, explicit.as_deref(), &arguments.iter().collect::<Vec<_>>(), span)?;
        let name = &path.name.name;
        if let Some((math, _)) = standard_name(path).and_then(Math::named) {
            // The library has an overload for every type, so only a helper that fits as well can take its place.
            let is_for_numbers =
                arguments.len() == math.arity() && arguments.iter().all(|value| value.ty.scalar().is_some());
            candidates.retain(|candidate| {
                let is_helper = self.program[candidate.function].body.is_some()
                    || self.signatures[&candidate.function].template.is_some();
                let is_exact = candidate.worst_fit() <= Fit::AddsQualifier;
                is_helper && !self.file.kernels.contains(&candidate.function) && (is_exact || !is_for_numbers)
            });
            if candidates.is_empty() {
                return self.library_call(path, arguments, span);
            }
        }
        self.call_candidate(name, &candidates, if explicit.is_none() { overloads } else { &[] }, arguments, span)
    }

    /// Calls the one of `overloads` that suits `arguments` best.
    pub fn call_best(&mut self, name: &str, overloads: &[Overload], arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let candidates = self.candidates(overloads, None, &arguments.iter().collect::<Vec<_>>(), span)?;
        self.call_candidate(name, &candidates, overloads, arguments, span)
    }

    /// Where there is just one function to choose from, calling it gives the better message.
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

    /// The call of the user's own operator on structs, if one fits.
    pub fn overloaded_operator(&mut self, operator: &str, operands: &[&Expr], span: Span) -> Option<Checked<Expr>> {
        operands.iter().find(|operand| operand.ty.record().is_some())?;
        let name = format!("operator{operator}");
        let mut overloads = Vec::new();
        for entity in [self.find_free_operator(&name, operands), self.member_entity(&operands[0].ty, &name)] {
            if let Some(Entity::Functions(found) | Entity::Methods(found)) = entity {
                overloads.extend(found);
            }
        }
        let has_vector = operands.iter().any(|operand| self.program.vector(&operand.ty).is_some());
        let function = match self.candidates(&overloads, None, operands, span) {
            Ok(mut candidates) => {
                candidates.retain(|candidate| !has_vector || candidate.worst_fit() != Fit::Lenient);
                self.best(&name, &candidates, span)?
            }
            Err(reported) => Err(reported),
        };
        Some(
            function
                .and_then(|function| self.call_function(function, operands.iter().copied().cloned().collect(), span)),
        )
    }

    fn call_function(&mut self, function: FunctionId, mut arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        self.depend_on(function);
        self.instantiate_body(function, span)?;
        self.method_body(function, span)?;
        let signature = self.signatures[&function].clone();
        let given = arguments.len();
        arguments.extend(signature.formals.iter().skip(given).map_while(|formal| formal.default.clone()));
        if arguments.len() != signature.formals.len() {
            let declared = self.program[function].clone();
            let [wanted, given] =
                [signature.formals.len(), given].map(|count| count - usize::from(signature.is_method));
            return Err(self.wrong_count(&declared.name, wanted, given, span, Some(declared.span)));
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

    pub fn wrong_count(
        &mut self,
        name: &str,
        wanted: usize,
        given: usize,
        span: Span,
        declared: Option<Span>,
    ) -> Reported {
        let plural = if wanted == 1 { "" } else { "s" };
        let error = Diagnostic::error(span, format!("`{name}` takes {wanted} argument{plural}, not {given}"));
        self.report(declared.into_iter().fold(error, |error, span| error.related(span, "declared here")))
    }
}
