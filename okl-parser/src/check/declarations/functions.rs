//! Helpers and kernels: their signatures, and the frame around their bodies.

use std::mem;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Callee, Expr, ExprKind, Function, FunctionId, Name, Stmt, StmtKind, TuningAttribute, Type, TypeKind, VarId,
};
use rustc_hash::FxHashMap;

use crate::check::attributes::Attributes;
use crate::check::declarations::misplaced_restrict;
use crate::check::names::scope::{Entity, Overload, ScopeId};
use crate::check::statements::jumps;
use crate::check::statements::switches::Switch;
use crate::check::{Checked, Checker, Reported, all};
use crate::syntax::{self, Base, Declarator, Derived, Ident, Specifiers, TypeName};

const PARAMETER_ATTRIBUTES: &[&str] =
    &["restrict", "shared", "exclusive", "global", "globalPtr", "implicitArg", "dim", "dimOrder"];

#[derive(Clone, Default)]
pub(crate) struct Signature {
    pub formals: Vec<Formal>,
    pub returns_reference: bool,
    /// Whether it returns a `const` struct by value, on which only `const` member functions can be called.
    pub returns_const: bool,
    /// The attributes that it passes on to the sub-kernels in its body.
    pub tuning: Vec<TuningAttribute>,
    /// Whether the first formal is the struct that it is called on.
    pub is_method: bool,
    /// For an instance whose body is yet to be checked: its template, and the scope that holds the arguments.
    pub template: Option<(usize, ScopeId)>,
}

#[derive(Clone)]
pub(crate) struct Formal {
    pub ty: Type,
    pub is_reference: bool,
    pub default: Option<Expr>,
}

/// What checking a statement needs to know of the function around it.
#[derive(Default)]
pub(crate) struct Context {
    pub function: Option<FunctionId>,
    /// In a constructor, the struct that it makes.
    pub constructed: Option<VarId>,
    /// Each label, and whether it has been placed.
    pub labels: FxHashMap<Name, (VarId, bool)>,
    pub loops: usize,
    /// The enclosing `switch` statements, with the innermost last.
    pub switches: Vec<Switch>,
}

impl<'a> Checker<'a> {
    pub fn prototype(&mut self, specifiers: &'a Specifiers, declarator: &'a Declarator) -> Checked<()> {
        self.declare_function(specifiers, declarator).map(drop)
    }

    pub fn function_definition(&mut self, definition: &'a syntax::Function) {
        let Ok((function, scope)) = self.declare_function(&definition.specifiers, &definition.declarator) else {
            return;
        };
        self.function_body(function, scope, definition, None);
    }

    pub fn new_function(&mut self, name: &Ident) -> FunctionId {
        let (span, returns) = (name.span, TypeKind::Void.into());
        self.program.add_function(Function {
            name: name.name.clone(),
            span,
            parameters: Vec::new(),
            returns,
            body: None,
        })
    }

    /// Runs `work` as part of `function`, which gets the blame for its errors.
    pub fn in_function<T>(&mut self, function: FunctionId, scope: ScopeId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.context, Context { function: Some(function), ..Context::default() });
        let result = self.within(scope, work);
        self.context = outer;
        result
    }

    /// Gives the function, which may have been declared before, and the scope of its parameters.
    fn declare_function(
        &mut self,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
    ) -> Checked<(FunctionId, ScopeId)> {
        let name = declarator.name.as_ref().ok_or(Reported)?;
        let (new, scope) = (self.new_function(name), self.new_scope(self.scope));
        let (attributes, signature) = self.in_function(new, scope, |this| {
            let attributes = specifiers.attributes.iter().chain(&declarator.attributes);
            (
                this.screen(attributes, &["kernel", "restrict", "global", "globalPtr"]),
                this.signature(new, specifiers, declarator),
            )
        });
        let function = if signature.is_ok() { self.merge_declaration(name, new) } else { new };
        if attributes.get("kernel").is_some() && !self.file.kernels.contains(&function) {
            self.in_function(function, scope, |this| this.declare_kernel(function, specifiers.span));
        }
        if signature.is_err() {
            self.scopes[self.scope.0].names.insert(name.name.clone(), Entity::Invalid(Some(new)));
            self.signatures.insert(new, Signature::default());
        }
        self.file.uses.entry(function).or_default().push(new);
        if signature.is_ok() && function == new {
            self.refuse_operator_without_struct(name, function);
        }
        Ok((function, scope))
    }

    fn refuse_operator_without_struct(&mut self, name: &Ident, function: FunctionId) {
        let is_symbol = |c: char| c.is_ascii_punctuation() && !matches!(c, '_' | '$');
        let is_operator = name.name.strip_prefix("operator").is_some_and(|rest| rest.starts_with(is_symbol));
        let may_be_struct = |formal: &Formal| formal.ty.record().is_some() || formal.ty.is_opaque();
        if is_operator && !self.signatures[&function].formals.iter().any(may_be_struct) {
            let message = format!("`{}` must take a struct", name.name);
            let help = "an enum is its integer type in OKL, with the built-in operators; use a named function";
            self.report(Diagnostic::error(name.span, message).help(help));
        }
    }

    /// Fills in the function's result and parameters, and binds those in the current scope.
    pub fn signature(
        &mut self,
        function: FunctionId,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
    ) -> Checked<()> {
        let Some((Derived::Function(parameters), rest)) = declarator.derived.split_first() else {
            return Err(Reported);
        };
        let parameters = Vec::from_iter(parameters.iter().map(|parameter| {
            self.parameter(parameter)
                .inspect_err(|_| parameter.declarator.name.iter().for_each(|name| self.poison(name)))
        }));
        // Only `decltype` sees the parameters.
        let scope = if let Base::TypeOf(..) = specifiers.base { self.scope } else { self.outer_scope() };
        let result = self.within(scope, |this| {
            let base = this.base_type(specifiers, None)?;
            let base = this.vectorized(base, &declarator.attributes)?;
            this.derive(base, rest, declarator.span)
        });
        self.program[function].returns = match &result {
            Ok(result) if result.is_reference => result.ty.clone().pointer(),
            Ok(result) => result.ty.unqualified(),
            Err(_) => TypeKind::Unknown.into(),
        };
        // An extent may name a later parameter.
        for (variable, _, attributes) in parameters.iter().flatten() {
            self.declare_dimensions(*variable, attributes);
        }
        let (variables, formals) =
            all(parameters.into_iter())?.into_iter().map(|(variable, formal, _)| (variable, formal)).unzip();
        self.program[function].parameters = variables;
        let result = result?;
        let signature = Signature {
            formals,
            returns_reference: result.is_reference,
            returns_const: !result.is_reference && result.ty.is_const() && result.ty.record().is_some(),
            tuning: self.tuning_attributes(specifiers.attributes.iter().chain(&declarator.attributes)),
            ..Signature::default()
        };
        self.signatures.insert(function, signature);
        Ok(())
    }

    fn parameter(&mut self, parameter: &'a TypeName) -> Checked<(VarId, Formal, Attributes<'a>)> {
        let TypeName { specifiers, declarator } = parameter;
        let own = self.screen(specifiers.attributes.iter().chain(&declarator.attributes), PARAMETER_ATTRIBUTES);
        let base = self.base_type(specifiers, None)?;
        let base = self.vectorized(base, &declarator.attributes)?;
        // The first dimension of an array parameter means nothing, so it need not be constant.
        let (is_array, derived) = match &declarator.derived[..] {
            [Derived::Array(_), rest @ ..] => (true, rest),
            derived => (false, derived),
        };
        let declared = self.derive(base, derived, declarator.span)?;
        let attributes = Attributes([declared.attributes, own.0].concat());
        let mut ty = match declared.ty {
            ty if is_array => ty.pointer(),
            ty if ty.is_array() && !declared.is_reference => ty.decayed(),
            ty if ty.kind == TypeKind::Unknown => {
                return Err(self.error(specifiers.span, "a parameter cannot be `auto`; use a template"));
            }
            ty => ty,
        };
        self.require_complete(&ty, declarator.span)?;
        if let Some(restrict) = misplaced_restrict(&attributes, &ty) {
            return Err(
                self.error(restrict, format!("`@restrict` applies to a pointer, not to {}", self.describe(&ty)))
            );
        }
        ty.qualifiers.restrict = ty.is_pointer() && (ty.qualifiers.restrict || attributes.get("restrict").is_some());
        let name = declarator.name.clone().unwrap_or(Ident { name: "unused".into(), span: specifiers.span });
        let stored = if declared.is_reference { ty.clone().pointer() } else { ty.clone() };
        let variable = self.program.local(name.name.clone(), stored, name.span);
        let default = self.declared_default(declarator, &ty)?;
        if declarator.name.is_some() {
            self.bind(
                &name,
                if declared.is_reference { Entity::Reference(variable) } else { Entity::Variable(variable) },
            )?;
        }
        Ok((variable, Formal { ty, is_reference: declared.is_reference, default }, attributes))
    }

    pub fn take_same_parameters(&self, a: FunctionId, b: FunctionId) -> bool {
        let key = |formal: &Formal| {
            (if formal.is_reference { formal.ty.clone() } else { formal.ty.unqualified() }, formal.is_reference)
        };
        let keys = |function| self.signatures[&function].formals.iter().map(key);
        keys(a).eq(keys(b))
    }

    /// Adds `new` to the overloads of its name, unless it declares one of them again.
    fn merge_declaration(&mut self, name: &Ident, new: FunctionId) -> FunctionId {
        let earlier = self.own_overloads(name).iter().find_map(|overload| match *overload {
            Overload::Function(earlier) => self.take_same_parameters(earlier, new).then_some(earlier),
            Overload::Template(_) => None,
        });
        let Some(earlier) = earlier else {
            self.add_overload(name, Overload::Function(new));
            return new;
        };
        if self.program[earlier].body.is_none() {
            self.program[earlier] = self.program[new].clone();
        }
        let defaults: Vec<_> = self.signatures[&new].formals.iter().map(|formal| formal.default.clone()).collect();
        for (formal, default) in self.signatures.entry(earlier).or_default().formals.iter_mut().zip(defaults) {
            formal.default = formal.default.take().or(default);
        }
        let tuning = self.signatures[&new].tuning.clone();
        if !tuning.is_empty() {
            self.signatures.entry(earlier).or_default().tuning = tuning;
        }
        earlier
    }

    pub fn own_overloads(&self, name: &Ident) -> &[Overload] {
        if let Some(Entity::Functions(overloads)) = self.scopes[self.scope.0].names.get(&name.name) {
            overloads
        } else {
            &[]
        }
    }

    pub fn add_overload(&mut self, name: &Ident, overload: Overload) {
        self.note_arrival(name, &[overload]);
        match self.scopes[self.scope.0].names.get_mut(&name.name) {
            Some(Entity::Functions(overloads)) => return overloads.push(overload),
            // A call may be meant for the overload whose header has errors, so every call must fail.
            Some(Entity::Invalid(Some(_))) => return,
            _ => {}
        }
        _ = self.bind(name, Entity::Functions(vec![overload]));
        if let Some((call, caller)) = self.unknown_calls.remove(&name.name) {
            let error = Diagnostic::error(call, format!("`{}` is called before it is declared", name.name));
            let error = error.related(name.span, "declared here").help("move it up, or give a prototype first");
            self.file.diagnostics.push((caller, error));
        }
    }

    fn declare_kernel(&mut self, kernel: FunctionId, result_span: Span) {
        let Function { name, span, returns, .. } = self.program[kernel].clone();
        if !returns.is_void() {
            self.error(result_span, "a `@kernel` must return `void`");
        }
        match self.file.kernels.iter().find(|&&other| self.program[other].name == name) {
            Some(&other) => {
                let error = Diagnostic::error(span, format!("there are two kernels named `{name}`"));
                self.report(error.related(self.program[other].span, "the first is here"));
                self.file.uses.entry(other).or_default().push(kernel);
            }
            None => self.file.kernels.push(kernel),
        }
    }

    pub fn function_body(
        &mut self,
        function: FunctionId,
        scope: ScopeId,
        definition: &'a syntax::Function,
        constructed: Option<VarId>,
    ) {
        if let Some(index) = definition.broken {
            return self.broken_body(function, index);
        }
        self.in_function(function, scope, |this| {
            if this.program[function].body.is_some() {
                let Function { name, span, .. } = &this.program[function];
                let error = Diagnostic::error(definition.declarator.span, format!("`{name}` is defined twice"));
                this.report(error.related(*span, "first defined here"));
                return;
            }
            if this.file.kernels.contains(&function) {
                this.take_references_by_value(function);
            }
            this.context.constructed = constructed;
            let mut body = this.scoped(|this| this.statements(&definition.body));
            if let Some(made) = constructed {
                body = this.constructor_body(made, definition, body).unwrap_or_default();
            }
            let mut missing: Vec<_> =
                this.context.labels.values().filter(|label| !label.1).map(|label| label.0).collect();
            missing.sort_unstable();
            for label in missing {
                this.error(this.program[label].span, format!("there is no label `{}`", this.program[label].name));
            }
            // A default value brings along calls that were checked elsewhere.
            body.walk_exprs(&mut |expr| {
                if let ExprKind::Call(Callee::Function(helper), _) = expr.kind {
                    this.depend_on(helper);
                }
            });
            this.return_zero_at_end(function, &mut body);
            jumps::allow_past_declarations(&mut this.program, &mut body);
            let checked = &mut this.program[function];
            checked.body = Some(body);
            if checked.returns.kind == TypeKind::Unknown && !this.signatures[&function].returns_reference {
                checked.returns = TypeKind::Void.into();
            }
        });
    }

    /// C lets a function end with no value if its caller uses none, but a C++ compiler takes that end to be unreachable.
    fn return_zero_at_end(&mut self, function: FunctionId, body: &mut Vec<Stmt>) {
        let Function { returns, span, .. } = &self.program[function];
        if self.program.layout(returns).is_some() && jumps::may_reach_end(body) {
            body.push(Stmt::new(StmtKind::Return(Some(self.program.zero(returns))), *span));
        }
    }

    /// A kernel is given everything by value, so a reference parameter, as in `const int &n`, becomes a plain one.
    fn take_references_by_value(&mut self, kernel: FunctionId) {
        let signature = self.signatures.entry(kernel).or_default();
        for (formal, &parameter) in signature.formals.iter_mut().zip(&self.program[kernel].parameters.clone()) {
            if mem::take(&mut formal.is_reference) {
                self.program[parameter].ty = formal.ty.clone();
                self.scopes[self.scope.0]
                    .names
                    .insert(self.program[parameter].name.clone(), Entity::Variable(parameter));
            }
        }
    }

    pub fn label(&mut self, name: &Ident, is_placed: bool) -> Checked<VarId> {
        let program = &mut self.program;
        let (label, was_placed) = self
            .context
            .labels
            .entry(name.name.clone())
            .or_insert_with(|| (program.label(name.name.clone(), name.span), false));
        let (label, is_repeat) = (*label, *was_placed && is_placed);
        *was_placed |= is_placed;
        if is_repeat { Err(self.error(name.span, format!("there are two labels `{}`", name.name))) } else { Ok(label) }
    }
}
