//! Helpers and kernels: their signatures, their overloads, and what surrounds their bodies.

use std::mem;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Callee, Expr, ExprKind, Function, FunctionId, Name, Stmt, StmtKind, TuningAttribute, Type, TypeKind, VarId,
};
use rustc_hash::FxHashMap;

use crate::check::attributes::Attributes;
use crate::check::attributes::reductions::Reduced;
use crate::check::declarations::misplaced_restrict;
use crate::check::names::scope::{Entity, Overload, ScopeId};
use crate::check::statements::jumps;
use crate::check::statements::switches::Switch;
use crate::check::types::Declared;
use crate::check::{Checked, Checker, Reported};
use crate::syntax::{self, Base, Declarator, Derived, Ident, Specifiers, TypeName};

const PARAMETER_ATTRIBUTES: &[&str] =
    &["restrict", "shared", "exclusive", "global", "globalPtr", "implicitArg", "dim", "dimOrder"];

/// What a call needs to know of a function, beyond what the typed tree says.
#[derive(Clone, Default)]
pub(crate) struct Signature {
    pub formals: Vec<Formal>,
    pub returns_reference: bool,
    /// Whether it returns a `const` struct by value, on which only `const` member functions can be called.
    pub returns_const: bool,
    /// The attributes that it passes on to the sub-kernels in its body.
    pub tuning: Vec<TuningAttribute>,
    /// Whether its first parameter is the struct that it is called on.
    pub is_method: bool,
    /// If it is an instance whose body is yet to be checked, its template and the scope that holds the arguments.
    pub template: Option<(usize, ScopeId)>,
}

/// A formal parameter. The type of a reference is the type that it refers to.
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
    /// The variable that holds the new struct, if the function is a constructor.
    pub constructed: Option<VarId>,
    /// The labels that have been named so far, by a `goto` or in their own place.
    pub labels: FxHashMap<Name, Label>,
    /// How many loops are open.
    pub loops: usize,
    /// The enclosing `switch` statements, with the innermost last.
    pub switches: Vec<Switch>,
    /// The reductions of its loops so far.
    pub reductions: Vec<Reduced>,
}

pub(crate) struct Label {
    pub variable: VarId,
    is_placed: bool,
}

/// A parameter that has been checked.
struct Parameter<'a> {
    variable: VarId,
    formal: Formal,
    attributes: Attributes<'a>,
}

impl<'a> Checker<'a> {
    pub fn prototype(&mut self, specifiers: &'a Specifiers, declarator: &'a Declarator) -> Checked<()> {
        self.declare_function(specifiers, declarator).map(drop)
    }

    pub fn function_definition(&mut self, definition: &'a syntax::Function) {
        if let Ok((function, scope)) = self.declare_function(&definition.specifiers, &definition.declarator) {
            self.function_body(function, scope, definition, None);
        }
    }

    /// Adds a function that has no parameters, result or body yet.
    pub fn new_function(&mut self, name: &Ident) -> FunctionId {
        self.program.add_function(Function {
            name: name.name.clone(),
            span: name.span,
            parameters: Vec::new(),
            returns: TypeKind::Void.into(),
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

    /// Declares a function, which may have been declared before. Returns it and the scope of its parameters.
    fn declare_function(
        &mut self,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
    ) -> Checked<(FunctionId, ScopeId)> {
        let name = declarator.name.as_ref().ok_or(Reported)?;
        let new = self.new_function(name);
        let scope = self.new_scope(self.scope);
        let attributes = self.in_function(new, scope, |this| {
            let given = specifiers.attributes.iter().chain(&declarator.attributes);
            this.validate_attributes(given, &["kernel", "restrict", "global", "globalPtr"])
        });
        let has_signature = self.in_function(new, scope, |this| this.signature(new, specifiers, declarator)).is_ok();

        let function = if has_signature { self.merge_declaration(name, new) } else { new };
        // The errors of this declaration belong to `new`, even if an earlier declaration stands for both.
        self.file.uses.entry(function).or_default().push(new);
        if attributes.get("kernel").is_some() && !self.file.kernels.contains(&function) {
            self.in_function(function, scope, |this| this.declare_kernel(function, specifiers.span));
        }
        if !has_signature {
            self.current_scope_mut().names.insert(name.name.clone(), Entity::Invalid(Some(new)));
            self.signatures.insert(new, Signature::default());
        } else if function == new {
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

    /// Fills in the result and the parameters of `function`, and declares the parameters in the current scope.
    pub fn signature(
        &mut self,
        function: FunctionId,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
    ) -> Checked<()> {
        let Some((Derived::Function(written), result_derivations)) = declarator.derived.split_first() else {
            return Err(Reported);
        };
        let mut parameters = Vec::new();
        for parameter in written {
            match (self.parameter(parameter), &parameter.declarator.name) {
                (Ok(checked), _) => parameters.push(checked),
                (Err(Reported), Some(name)) => self.poison(name),
                (Err(Reported), None) => {}
            }
        }

        // The parameters must not hide the name of the result's type, but a `decltype` may use them.
        let scope = if let Base::TypeOf(..) = specifiers.base { self.scope } else { self.outer_scope() };
        let result = self.within(scope, |this| {
            let base = this.base_type(specifiers, None)?;
            let base = this.vectorized(base, &declarator.attributes)?;
            this.derive(base, result_derivations, declarator.span)
        });
        self.program[function].returns = match &result {
            Ok(result) if result.is_reference => result.ty.clone().pointer(),
            Ok(result) => result.ty.unqualified(),
            Err(Reported) => TypeKind::Unknown.into(),
        };
        // An extent may name a later parameter, so this waits until they are all declared.
        for parameter in &parameters {
            self.declare_dimensions(parameter.variable, &parameter.attributes);
        }
        if parameters.len() < written.len() {
            return Err(Reported);
        }

        self.program[function].parameters = parameters.iter().map(|parameter| parameter.variable).collect();
        let result = result?;
        let signature = Signature {
            formals: parameters.into_iter().map(|parameter| parameter.formal).collect(),
            returns_reference: result.is_reference,
            returns_const: !result.is_reference && result.ty.is_const() && result.ty.record().is_some(),
            tuning: self.tuning_attributes(specifiers.attributes.iter().chain(&declarator.attributes)),
            ..Signature::default()
        };
        self.signatures.insert(function, signature);
        Ok(())
    }

    fn parameter(&mut self, parameter: &'a TypeName) -> Checked<Parameter<'a>> {
        let TypeName { specifiers, declarator } = parameter;
        let own =
            self.validate_attributes(specifiers.attributes.iter().chain(&declarator.attributes), PARAMETER_ATTRIBUTES);
        let Declared { mut ty, is_reference, attributes: inherited, .. } = self.parameter_type(parameter)?;
        let attributes = Attributes([inherited, own.0].concat());
        if let Some(restrict) = misplaced_restrict(&attributes, &ty) {
            return Err(
                self.error(restrict, format!("`@restrict` applies to a pointer, not to {}", self.describe(&ty)))
            );
        }
        ty.qualifiers.restrict = ty.is_pointer() && (ty.qualifiers.restrict || attributes.get("restrict").is_some());

        let name = declarator.name.clone().unwrap_or(Ident { name: "unused".into(), span: specifiers.span });
        let stored = if is_reference { ty.clone().pointer() } else { ty.clone() };
        let variable = self.program.local(name.name.clone(), stored, name.span);
        let default = self.declared_default(declarator, &ty)?;
        if declarator.name.is_some() {
            let entity = if is_reference { Entity::Reference(variable) } else { Entity::Variable(variable) };
            self.bind(&name, entity)?;
        }
        Ok(Parameter { variable, formal: Formal { ty, is_reference, default }, attributes })
    }

    /// The type of a parameter. As in C, an array is a pointer to its first element.
    fn parameter_type(&mut self, parameter: &'a TypeName) -> Checked<Declared<'a>> {
        let TypeName { specifiers, declarator } = parameter;
        let base = self.base_type(specifiers, None)?;
        let base = self.vectorized(base, &declarator.attributes)?;
        let declared = match &declarator.derived[..] {
            // The first dimension means nothing, so it is not checked and need not be constant.
            [Derived::Array(_), rest @ ..] => {
                let element = self.derive(base, rest, declarator.span)?;
                Declared { ty: element.ty.pointer(), ..element }
            }
            derived => {
                let declared = self.derive(base, derived, declarator.span)?;
                if declared.ty.is_array() && !declared.is_reference {
                    Declared { ty: declared.ty.decayed(), ..declared }
                } else {
                    declared
                }
            }
        };
        if declared.ty.kind == TypeKind::Unknown {
            return Err(self.error(specifiers.span, "a parameter cannot be `auto`; use a template"));
        }
        self.require_complete(&declared.ty, declarator.span)?;
        Ok(declared)
    }

    /// Whether `a` and `b` are one overload. The qualifiers of a parameter that is passed by value do not count.
    pub fn take_same_parameters(&self, a: FunctionId, b: FunctionId) -> bool {
        let key = |formal: &Formal| {
            let ty = if formal.is_reference { formal.ty.clone() } else { formal.ty.unqualified() };
            (ty, formal.is_reference)
        };
        let keys = |function| self.signatures[&function].formals.iter().map(key);
        keys(a).eq(keys(b))
    }

    /// Adds `new` to the overloads of its name, unless it declares one of them again. Returns the function that it is.
    fn merge_declaration(&mut self, name: &Ident, new: FunctionId) -> FunctionId {
        let earlier = self.own_overloads(name).iter().find_map(|overload| match *overload {
            Overload::Function(earlier) if self.take_same_parameters(earlier, new) => Some(earlier),
            _ => None,
        });
        let Some(earlier) = earlier else {
            self.add_overload(name, Overload::Function(new));
            return new;
        };

        // A body that follows uses the new declaration's parameters.
        if self.program[earlier].body.is_none() {
            self.program[earlier] = self.program[new].clone();
        }
        let added = self.signatures[&new].clone();
        let signature = self.signatures.entry(earlier).or_default();
        for (formal, added) in signature.formals.iter_mut().zip(added.formals) {
            if formal.default.is_none() {
                formal.default = added.default;
            }
        }
        if !added.tuning.is_empty() {
            signature.tuning = added.tuning;
        }
        earlier
    }

    /// The overloads of `name` that the current scope itself declares.
    pub fn own_overloads(&self, name: &Ident) -> &[Overload] {
        match self.current_scope().names.get(&name.name) {
            Some(Entity::Functions(overloads)) => overloads,
            _ => &[],
        }
    }

    pub fn add_overload(&mut self, name: &Ident, overload: Overload) {
        self.note_arrival(name, &[overload]);
        match self.current_scope_mut().names.get_mut(&name.name) {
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

    /// Checks the body of `function`, whose parameters are in `scope`. A constructor makes the variable `constructed`.
    pub fn function_body(
        &mut self,
        function: FunctionId,
        scope: ScopeId,
        definition: &'a syntax::Function,
        constructed: Option<VarId>,
    ) {
        if let Some(index) = definition.broken {
            self.broken_body(function, index);
            return;
        }
        self.in_function(function, scope, |this| {
            this.context.constructed = constructed;
            this.define_function(function, definition);
        });
    }

    fn define_function(&mut self, function: FunctionId, definition: &'a syntax::Function) {
        if self.program[function].body.is_some() {
            let Function { name, span, .. } = &self.program[function];
            let error = Diagnostic::error(definition.declarator.span, format!("`{name}` is defined twice"));
            self.report(error.related(*span, "first defined here"));
            return;
        }
        if self.file.kernels.contains(&function) {
            self.take_references_by_value(function);
        }

        let mut body = self.scoped(|this| this.statements(&definition.body));
        if let Some(constructed) = self.context.constructed {
            body = self.constructor_body(constructed, definition, body).unwrap_or_default();
        }
        self.report_missing_labels();
        // A default value brings along calls that were checked elsewhere.
        body.walk_exprs(&mut |expr| {
            if let ExprKind::Call(Callee::Function(helper), _) = expr.kind {
                self.depend_on(helper);
            }
        });
        self.return_zero_at_end(function, &mut body);
        jumps::allow_past_declarations(&mut self.program, &mut body);

        let checked = &mut self.program[function];
        checked.body = Some(body);
        // If no `return` has given an `auto` result a type, there is no result.
        if checked.returns.kind == TypeKind::Unknown && !self.signatures[&function].returns_reference {
            checked.returns = TypeKind::Void.into();
        }
    }

    fn report_missing_labels(&mut self) {
        let unplaced = self.context.labels.values().filter(|label| !label.is_placed);
        let mut missing: Vec<_> = unplaced.map(|label| label.variable).collect();
        missing.sort_unstable();
        for label in missing {
            self.error(self.program[label].span, format!("there is no label `{}`", self.program[label].name));
        }
    }

    /// Adds a `return` if the body may end without one. C allows that as long as the caller uses no value, but a C++
    /// compiler takes such an end to be unreachable.
    fn return_zero_at_end(&mut self, function: FunctionId, body: &mut Vec<Stmt>) {
        let Function { returns, span, .. } = &self.program[function];
        if self.program.layout(returns).is_some() && jumps::may_reach_end(body) {
            let zero = self.program.zero(returns);
            body.push(Stmt::new(StmtKind::Return(Some(zero)), *span));
        }
    }

    /// A kernel is given everything by value, so a reference parameter, as in `const int &n`, becomes a plain one.
    fn take_references_by_value(&mut self, kernel: FunctionId) {
        let parameters = self.program[kernel].parameters.clone();
        let formals = &mut self.signatures.entry(kernel).or_default().formals;
        for (formal, parameter) in formals.iter_mut().zip(parameters) {
            if formal.is_reference {
                formal.is_reference = false;
                self.program[parameter].ty = formal.ty.clone();
                let name = self.program[parameter].name.clone();
                self.scopes[self.scope.0].names.insert(name, Entity::Variable(parameter));
            }
        }
    }

    /// The label `name` of the current function, which a `goto` may name before it is placed.
    pub fn label(&mut self, name: &Ident) -> &mut Label {
        self.context
            .labels
            .entry(name.name.clone())
            .or_insert_with(|| Label { variable: self.program.label(name.name.clone(), name.span), is_placed: false })
    }

    /// Checks `name:`.
    pub fn place_label(&mut self, name: &Ident) -> Checked<VarId> {
        let label = self.label(name);
        if label.is_placed {
            return Err(self.error(name.span, format!("there are two labels `{}`", name.name)));
        }
        label.is_placed = true;
        Ok(label.variable)
    }
}
