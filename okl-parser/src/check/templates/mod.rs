//! Templates of functions and structs. Each set of arguments gets its own checked copy.

mod deduction;

use std::cmp::Reverse;

use okl_ir::constant::Constant;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, FunctionId, Program, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::check::expressions::places::qualified_type;
use crate::check::names::scope::{Entity, Overload, ScopeId, ScopeKind};
use crate::check::templates::deduction::Deduction;
use crate::check::{Checked, Checker, Reported, all};
use crate::limits;
use crate::syntax::{self, Base, Declarator, Ident, Item, Path, Specifiers, TemplateParameter, TypeName, TypeOrExpr};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Argument {
    Type(Type),
    Value(i128),
}

pub(crate) struct Template<'a> {
    parameters: &'a [TemplateParameter],
    item: &'a Item,
    scope: ScopeId,
    functions: FxHashMap<Vec<Argument>, FunctionId>,
    records: FxHashMap<Vec<Argument>, Type>,
    /// The instances whose signatures are being checked.
    unfinished: Vec<FunctionId>,
    /// Of a struct. Each is a template itself.
    specializations: Vec<usize>,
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
            functions: FxHashMap::default(),
            records: FxHashMap::default(),
            unfinished: Vec::new(),
            specializations: Vec::new(),
        });
        if let Some((record, name)) = record_of(item).and_then(|record| Some((record, record.name.as_ref()?))) {
            return self.record_template(id, record, name).map(|defined| self.mark_place(defined));
        }
        let Some((specifiers, declarator @ Declarator { name: Some(name), .. })) = header_of(item) else {
            let span = parameters.first().map(|parameter| parameter.name.span).unwrap_or_default();
            return Err(self.error(span, "only functions and structs can be templates in OKL"));
        };
        if let Some(kernel) = specifiers.attributes.iter().find(|attribute| &*attribute.name.name == "kernel") {
            return Err(self.error(kernel.span, "a `@kernel` cannot be a template; choose its types with defines"));
        }
        let is_prototype_of_this = |other: &Template| {
            let is_alike = header_of(other.item).is_some_and(|(_, other)| have_like_parameters(other, declarator));
            matches!(other.item, Item::Declaration(_)) && other.parameters.len() == parameters.len() && is_alike
        };
        let prototype = self.own_overloads(name).iter().find_map(|overload| match *overload {
            Overload::Template(other) => is_prototype_of_this(&self.templates[other]).then_some(other),
            Overload::Function(_) => None,
        });
        match (item, prototype) {
            (Item::Function(special), _) if parameters.is_empty() => self.specialize_function(special, name)?,
            _ if parameters.is_empty() => {}
            (_, Some(prototype)) => self.templates.swap(prototype, id),
            (_, None) => self.add_overload(name, Overload::Template(id)),
        }
        self.mark_place(prototype.filter(|_| !parameters.is_empty()).unwrap_or(id));
        Ok(())
    }

    /// Lets the template see what has been declared so far, itself included.
    fn mark_place(&mut self, template: usize) {
        self.templates[template].scope = self.new_scope_of_kind(self.scope, ScopeKind::Template);
    }

    /// Gives the template that now holds `record`.
    fn record_template(&mut self, id: usize, record: &syntax::Record, name: &Ident) -> Checked<usize> {
        match (self.scopes[self.scope.0].get(&name.name), &record.arguments) {
            (Some(Entity::RecordTemplate(primary)), Some(_)) => self.templates[primary].specializations.push(id),
            (_, Some(_)) => return Err(self.error(name.span, format!("`{}` is not a template", name.name))),
            (Some(Entity::RecordTemplate(earlier)), None)
                if record_of(self.templates[earlier].item).is_some_and(|earlier| earlier.members.is_none()) =>
            {
                let Template { parameters, item, .. } = self.templates[id];
                (self.templates[earlier].parameters, self.templates[earlier].item) = (parameters, item);
                return Ok(earlier);
            }
            _ => self.bind(name, Entity::RecordTemplate(id))?,
        }
        Ok(id)
    }

    /// Gives the instance that `special` is for its body.
    fn specialize_function(&mut self, special: &'a syntax::Function, name: &Ident) -> Checked<()> {
        let explicit = self.template_arguments(special.declarator.arguments.as_deref().unwrap_or_default())?;
        let (own, scope) = (self.new_function(name), self.new_scope(self.scope));
        self.within(scope, |this| this.signature(own, &special.specifiers, &special.declarator))?;
        let values: Vec<_> =
            self.signatures[&own].formals.iter().map(|formal| Expr::foreign("", formal.ty.clone())).collect();
        let mut instances = Vec::new();
        for overload in self.own_overloads(name).to_vec() {
            if let Overload::Template(template) = overload {
                instances.extend(self.function_instance(template, &explicit, &Vec::from_iter(&values), name.span)?);
            }
        }
        instances.retain(|&(instance, _)| self.take_same_parameters(instance, own));
        let Some(&(instance, _)) = instances.iter().max_by_key(|(_, precision)| precision) else {
            return Err(self.error(name.span, format!("no template `{}` has these parameters", name.name)));
        };
        if self.signatures.entry(instance).or_default().template.take().is_none() {
            return Err(self.error(name.span, "a specialisation must come before its first use, and only once"));
        }
        self.program[instance].parameters = self.program[own].parameters.clone();
        self.function_body(instance, scope, special, None);
        Ok(())
    }

    /// How many parameters of a function template are pointers or references to `const`.
    pub fn const_patterns(&self, template: usize) -> usize {
        let header = header_of(self.templates[template].item);
        let parameters = header.map(|(_, declarator)| declarator.parameters()).unwrap_or_default();
        parameters.iter().filter(|parameter| points_to_const(parameter)).count()
    }

    /// The template of which `ty` is an instance.
    pub fn template_of(&self, ty: &Type) -> Option<usize> {
        Some(self.instances.get(&ty.record()?)?.0)
    }

    pub fn template_arguments(&mut self, arguments: &'a [TypeOrExpr]) -> Checked<Vec<Argument>> {
        all(arguments.iter().map(|argument| self.template_argument(argument)))
    }

    fn template_argument(&mut self, argument: &'a TypeOrExpr) -> Checked<Argument> {
        Ok(match argument {
            TypeOrExpr::Type(name) => match self.type_name(name)? {
                declared if declared.is_reference => {
                    return Err(self.error(name.specifiers.span, "a template argument cannot be a reference in OKL"));
                }
                declared => Argument::Type(declared.ty),
            },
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
                        let scalar = this.type_name(ty)?.ty.scalar().ok_or_else(|| {
                            this.error(ty.specifiers.span, "this parameter must name an integer type in OKL")
                        })?;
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

    pub fn instantiating<T>(
        &mut self,
        template: usize,
        span: Span,
        work: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        let Template { functions, records, .. } = &self.templates[template];
        if self.instantiations.len() >= limits::TEMPLATE_DEPTH
            || functions.len() + records.len() > limits::TEMPLATE_INSTANCES
        {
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
        let given = self.template_arguments(path.arguments.as_deref().unwrap_or_default())?;
        let Some((scope, arguments)) = self.bind_arguments(template, given.into_iter().map(Some).collect())? else {
            return Err(self.error(path.span, format!("these arguments do not fit the template `{}`", path.name.name)));
        };
        if let Some(ty) = self.templates[template].records.get(&arguments) {
            return Ok(ty.clone());
        }
        let (chosen, scope) = self.specialization(template, &arguments, path.span)?.unwrap_or((template, scope));
        let record = record_of(self.templates[chosen].item).ok_or(Reported)?;
        let id = self.new_record(self.instance_name(&path.name, &arguments).name, record);
        self.templates[template].records.insert(arguments.clone(), TypeKind::Record(id).into());
        self.instances.insert(id, (template, arguments));
        self.instantiating(template, path.span, |this| this.within(scope, |this| this.define_record(id, record)))
    }

    /// The specialisation that fits `arguments` most closely, and the scope that holds its own arguments.
    fn specialization(
        &mut self,
        primary: usize,
        arguments: &[Argument],
        span: Span,
    ) -> Checked<Option<(usize, ScopeId)>> {
        let mut fitting = Vec::new();
        for special in self.templates[primary].specializations.clone() {
            let Template { parameters, item, .. } = self.templates[special];
            let patterns = record_of(item).and_then(|record| record.arguments.as_deref()).unwrap_or_default();
            let mut deduction = Deduction::new(parameters, &[]);
            let precision = self.deduce_arguments(patterns, arguments, &mut deduction);
            let Some((scope, _)) = self.bind_deduced(special, deduction)? else { continue };
            let wanted =
                self.instantiating(primary, span, |this| this.within(scope, |this| this.template_arguments(patterns)))?;
            let wanted = self.bind_arguments(primary, wanted.into_iter().map(Some).collect())?;
            if wanted.is_some_and(|(_, wanted)| wanted == arguments) {
                fitting.push(((parameters.len(), Reverse(precision)), special, scope));
            }
        }
        fitting.sort_by_key(|&(vagueness, ..)| vagueness);
        match fitting[..] {
            [(a, ..), (b, ..), ..] if a == b => {
                Err(self.error(span, "two specialisations fit these arguments equally well"))
            }
            _ => Ok(fitting.first().map(|&(_, special, scope)| (special, scope))),
        }
    }

    fn bind_deduced(&mut self, template: usize, deduction: Deduction) -> Checked<Option<(ScopeId, Vec<Argument>)>> {
        deduction.outcome().map_or(Ok(None), |known| self.bind_arguments(template, known))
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
        let mut deduction = Deduction::new(parameters, explicit);
        let precision = declarator
            .parameters()
            .iter()
            .zip(values)
            .map(|(formal, value)| self.deduce_formal(formal, &qualified_type(value), &mut deduction))
            .sum();
        let Some((scope, arguments)) = self.bind_deduced(template, deduction)? else { return Ok(None) };
        if let Some(&function) = self.templates[template].functions.get(&arguments) {
            self.depend_on(function);
            return if self.signatures.contains_key(&function) {
                Ok(Some((function, precision)))
            } else if self.templates[template].unfinished.contains(&function) {
                Ok(None)
            } else {
                Err(Reported)
            };
        }
        let function = self.new_function(&self.instance_name(declarator.name.as_ref().ok_or(Reported)?, &arguments));
        self.templates[template].functions.insert(arguments, function);
        self.depend_on(function);
        let scope = self.new_scope(scope);
        self.templates[template].unfinished.push(function);
        let signature = self.instantiating(template, span, |this| {
            this.in_function(function, scope, |this| this.signature(function, specifiers, declarator))
        });
        self.templates[template].unfinished.pop();
        signature?;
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
            this.function_body(function, scope, definition, None);
            Ok(())
        })
    }
}

fn points_to_const(parameter: &TypeName) -> bool {
    parameter.specifiers.qualifiers.constant && !parameter.declarator.derived.is_empty()
}

/// Whether two function templates have parameters of the same form, as a prototype and its definition do.
fn have_like_parameters(a: &Declarator, b: &Declarator) -> bool {
    let form = |parameter: &TypeName| (parameter.declarator.derived.len(), points_to_const(parameter));
    a.parameters().iter().map(form).eq(b.parameters().iter().map(form))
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
    header.1.is_function().then_some(header)
}
