//! Templates of functions and structs. Each set of arguments gets its own checked copy.

use std::collections::HashMap;

use super::scope::{Entity, Overload, ScopeId};
use super::{Checked, Checker, Reported, all};
use crate::Scalar;
use crate::constant::Constant;
use crate::source::Span;
use crate::syntax::{
    self, Base, Declarator, Derived, Ident, Item, Path, Specifiers, TemplateParameter, TypeName, TypeOrExpr,
};
use crate::tree::{Expr, FunctionId, Program, Type, TypeKind};

const MAX_DEPTH: usize = 256;
const MAX_INSTANCES: usize = 4096;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Argument {
    Type(Type),
    Value(i128),
}

pub(super) struct Template<'a> {
    parameters: &'a [TemplateParameter],
    item: &'a Item,
    scope: ScopeId,
    functions: HashMap<Vec<Argument>, FunctionId>,
    records: HashMap<Vec<Argument>, Type>,
}

/// The arguments of a template, as far as they are known.
struct Deduction<'a> {
    parameters: &'a [TemplateParameter],
    known: Vec<Option<Argument>>,
    explicit: usize,
    conflicts: bool,
}

impl Argument {
    pub fn describe(&self, program: &Program) -> String {
        match self {
            Self::Type(ty) => program.describe(ty),
            Self::Value(value) => value.to_string(),
        }
    }
}

impl<'a> Checker<'a> {
    pub fn template(&mut self, parameters: &'a [TemplateParameter], item: &'a Item) -> Checked<()> {
        let id = self.templates.len();
        self.templates.push(Template {
            parameters,
            item,
            scope: self.scope,
            functions: HashMap::new(),
            records: HashMap::new(),
        });
        if let Some(name) = record_of(item).and_then(|record| record.name.as_ref()) {
            return self.bind(name, Entity::RecordTemplate(id));
        }
        let Some((specifiers, declarator @ Declarator { name: Some(name), .. })) = header_of(item) else {
            let span = parameters.first().map(|parameter| parameter.name.span).unwrap_or_default();
            return Err(self.error(span, "only functions and structs can be templates in OKL"));
        };
        if let Some(kernel) = specifiers.attributes.iter().find(|attribute| &*attribute.name.name == "kernel") {
            return Err(self.error(kernel.span, "a `@kernel` cannot be a template; choose its types with defines"));
        }
        let is_prototype_of_this = |other: &Template| {
            let is_alike =
                header_of(other.item).is_some_and(|(_, other)| formals(other).len() == formals(declarator).len());
            matches!(other.item, Item::Declaration(_)) && other.parameters.len() == parameters.len() && is_alike
        };
        let prototype = self.own_overloads(name).iter().find_map(|overload| match *overload {
            Overload::Template(other) => is_prototype_of_this(&self.templates[other]).then_some(other),
            Overload::Function(_) => None,
        });
        match (item, prototype) {
            (Item::Function(specialization), _) if parameters.is_empty() => self.function_definition(specialization),
            (_, Some(prototype)) => self.templates.swap(prototype, id),
            (_, None) => self.add_overload(name, Overload::Template(id)),
        }
        Ok(())
    }

    pub fn template_arguments(&mut self, arguments: &'a [TypeOrExpr]) -> Checked<Vec<Argument>> {
        all(arguments.iter().map(|argument| self.template_argument(argument)))
    }

    fn template_argument(&mut self, argument: &'a TypeOrExpr) -> Checked<Argument> {
        Ok(match argument {
            TypeOrExpr::Type(name) => Argument::Type(self.type_name(name)?.ty),
            TypeOrExpr::Expr(value) => Argument::Value(self.integer_constant(value, "a template argument")?),
        })
    }

    /// Binds the parameters in a new scope, with defaults where `known` has gaps. `None` if they do not fit.
    fn bind_arguments(
        &mut self,
        template: usize,
        known: Vec<Option<Argument>>,
    ) -> Checked<Option<(ScopeId, Vec<Argument>)>> {
        let Template { parameters, scope, .. } = self.templates[template];
        let scope = self.new_scope(scope);
        let mut arguments = Vec::new();
        if known.len() > parameters.len() {
            return Ok(None);
        }
        self.within(scope, |this| {
            for (position, parameter) in parameters.iter().enumerate() {
                let argument = match (known.get(position).cloned().flatten(), &parameter.default) {
                    (Some(argument), _) => argument,
                    (None, Some(default)) => this.template_argument(default)?,
                    (None, None) => return Ok(None),
                };
                let entity = match (&argument, &parameter.ty) {
                    (Argument::Type(ty), None) => Entity::Type(ty.clone().into()),
                    (Argument::Value(value), Some(ty)) => {
                        let scalar = this.type_name(ty)?.ty.scalar().unwrap_or(Scalar::I32);
                        Entity::Value(Constant::from_integer(scalar, *value).into())
                    }
                    _ => return Ok(None),
                };
                this.bind(&parameter.name, entity)?;
                arguments.push(argument);
            }
            Ok(Some((scope, arguments)))
        })
    }

    fn instantiating<T>(
        &mut self,
        template: usize,
        span: Span,
        work: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        let Template { functions, records, .. } = &self.templates[template];
        if self.instantiations.len() >= MAX_DEPTH || functions.len() + records.len() > MAX_INSTANCES {
            return Err(self.error(span, "this template is instantiated without end"));
        }
        self.instantiations.push(span);
        let result = work(self);
        self.instantiations.pop();
        result
    }

    fn instance_name(&self, name: &Ident, arguments: &[Argument]) -> Ident {
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.describe(&self.program)).collect();
        // Instances within instances would double the length at each level.
        let arguments: String = arguments.join(", ").chars().take(60).collect();
        Ident { name: format!("{}<{arguments}>", name.name).into(), span: name.span }
    }

    pub fn record_instance(&mut self, template: usize, path: &'a Path) -> Checked<Type> {
        let record = record_of(self.templates[template].item).ok_or(Reported)?;
        let given = self.template_arguments(path.arguments.as_deref().unwrap_or_default())?;
        let Some((scope, arguments)) = self.bind_arguments(template, given.into_iter().map(Some).collect())? else {
            return Err(self.error(path.span, format!("these arguments do not fit the template `{}`", path.name.name)));
        };
        if let Some(ty) = self.templates[template].records.get(&arguments) {
            return Ok(ty.clone());
        }
        let id = self.new_record(self.instance_name(&path.name, &arguments).name, record);
        self.templates[template].records.insert(arguments.clone(), TypeKind::Record(id).into());
        self.instances.insert(id, arguments);
        self.instantiating(template, path.span, |this| this.within(scope, |this| this.define_record(id, record)))
    }

    /// The instance that a call could mean, with only its signature checked, and how precise its pattern is.
    pub fn function_instance(
        &mut self,
        template: usize,
        explicit: &[Argument],
        values: &[&Expr],
        span: Span,
    ) -> Checked<Option<(FunctionId, usize)>> {
        let Template { parameters, item, .. } = self.templates[template];
        let (specifiers, declarator) = header_of(item).ok_or(Reported)?;
        let mut known: Vec<_> = explicit.iter().cloned().map(Some).collect();
        known.resize(known.len().max(parameters.len()), None);
        let mut deduction = Deduction { parameters, known, explicit: explicit.len(), conflicts: false };
        let precision = formals(declarator)
            .iter()
            .zip(values)
            .map(|(formal, value)| self.deduce_formal(formal, &value.ty, &mut deduction))
            .sum();
        let bound = if deduction.conflicts { None } else { self.bind_arguments(template, deduction.known)? };
        let Some((scope, arguments)) = bound else { return Ok(None) };
        if let Some(&function) = self.templates[template].functions.get(&arguments) {
            self.depend_on(function);
            return if self.signatures.contains_key(&function) {
                Ok(Some((function, precision)))
            } else {
                Err(Reported)
            };
        }
        let function = self.new_function(&self.instance_name(declarator.name.as_ref().ok_or(Reported)?, &arguments));
        self.templates[template].functions.insert(arguments, function);
        self.depend_on(function);
        let scope = self.new_scope(scope);
        self.instantiating(template, span, |this| {
            this.in_function(function, scope, |this| this.signature(function, specifiers, declarator))
        })?;
        self.signatures.entry(function).or_default().template = Some((template, scope));
        Ok(Some((function, precision)))
    }

    /// Checks the body of an instance that a call has chosen, the first time.
    pub fn instantiate_body(&mut self, function: FunctionId, span: Span) -> Checked<()> {
        let Some((template, scope)) = self.signatures.entry(function).or_default().template.take() else {
            return Ok(());
        };
        let Item::Function(definition) = self.templates[template].item else {
            return Err(self.error(span, "a template must be defined before it is used"));
        };
        self.instantiating(template, span, |this| {
            this.function_body(function, scope, definition);
            Ok(())
        })
    }

    fn deduce_formal(&self, formal: &'a TypeName, value: &Type, deduction: &mut Deduction) -> usize {
        match &formal.declarator.derived[..] {
            [Derived::Reference, rest @ ..] => self.deduce(&formal.specifiers, rest, value, deduction),
            [Derived::Array(_), rest @ ..] => {
                value.element().map_or(0, |element| 1 + self.deduce(&formal.specifiers, rest, element, deduction))
            }
            derived => self.deduce(&formal.specifiers, derived, &value.decayed(), deduction),
        }
    }

    /// Matches a pattern against `ty`, and counts the parts of it that are more than a bare parameter.
    fn deduce(
        &self,
        specifiers: &'a Specifiers,
        derived: &'a [Derived],
        ty: &Type,
        deduction: &mut Deduction,
    ) -> usize {
        match (derived, &ty.kind, &specifiers.base) {
            ([Derived::Pointer(_), rest @ ..], TypeKind::Pointer(inner), _) => {
                1 + self.deduce(specifiers, rest, inner, deduction)
            }
            ([Derived::Array(pattern), rest @ ..], TypeKind::Array(inner, length), _) => {
                pattern.iter().zip(length).for_each(|(pattern, &length)| deduction.learn_value(pattern, length.into()));
                1 + self.deduce(specifiers, rest, inner, deduction)
            }
            ([], TypeKind::Record(record), Base::Named(Path { arguments: Some(patterns), .. })) => {
                let arguments = self.instances.get(record).into_iter().flatten();
                for pair in patterns.iter().zip(arguments) {
                    match pair {
                        (TypeOrExpr::Type(name), Argument::Type(ty)) => {
                            _ = self.deduce(&name.specifiers, &name.declarator.derived, ty, deduction)
                        }
                        (TypeOrExpr::Expr(pattern), Argument::Value(value)) => deduction.learn_value(pattern, *value),
                        _ => {}
                    }
                }
                1
            }
            ([], _, Base::Named(path)) => {
                let ty = ty.requalified(|qualifiers| {
                    qualifiers.constant &= !specifiers.qualifiers.constant;
                    qualifiers.volatile &= !specifiers.qualifiers.volatile;
                });
                usize::from(!deduction.learn(path, Argument::Type(ty)))
            }
            _ => 1,
        }
    }
}

impl Deduction<'_> {
    /// Whether `path` is a parameter.
    fn learn(&mut self, path: &Path, argument: Argument) -> bool {
        let Some(position) = self.parameters.iter().position(|parameter| parameter.name.name == path.name.name) else {
            return false;
        };
        self.conflicts |=
            position >= self.explicit && *self.known[position].get_or_insert(argument.clone()) != argument;
        true
    }

    fn learn_value(&mut self, pattern: &syntax::Expr, value: i128) {
        if let syntax::ExprKind::Path(path) = &pattern.kind {
            self.learn(path, Argument::Value(value));
        }
    }
}

fn record_of(item: &Item) -> Option<&syntax::Record> {
    let Item::Declaration(declaration) = item else { return None };
    if let Base::Record(record) = &declaration.specifiers.base {
        declaration.declarators.is_empty().then_some(record)
    } else {
        None
    }
}

fn header_of(item: &Item) -> Option<(&Specifiers, &Declarator)> {
    let header = match item {
        Item::Function(function) => (&function.specifiers, &function.declarator),
        Item::Declaration(declaration) => (&declaration.specifiers, declaration.declarators.first()?),
        _ => return None,
    };
    matches!(header.1.derived.first(), Some(Derived::Function(_))).then_some(header)
}

fn formals(declarator: &Declarator) -> &[TypeName] {
    if let Some(Derived::Function(formals)) = declarator.derived.first() { formals } else { &[] }
}
