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
    /// The scope that marks where it was written.
    scope: ScopeId,
    /// Its instances so far, if it is a function.
    functions: FxHashMap<Vec<Argument>, FunctionId>,
    /// Its instances so far, if it is a struct.
    records: FxHashMap<Vec<Argument>, Type>,
    /// The instances whose signatures are being checked.
    unfinished: Vec<FunctionId>,
    /// The specialisations of a struct, each of which is a template itself.
    specializations: Vec<usize>,
}

/// The arguments of one instance, and the scope in which the template's parameters stand for them.
struct Binding {
    scope: ScopeId,
    arguments: Vec<Argument>,
}

impl Argument {
    pub fn as_type(&self) -> Option<&Type> {
        match self {
            Self::Type(ty) => Some(ty),
            Self::Value(_) => None,
        }
    }

    pub fn describe(&self, program: &Program) -> String {
        match self {
            Self::Type(ty) => program.describe(ty),
            Self::Value(value) => value.to_string(),
        }
    }
}

impl<'a> Checker<'a> {
    /// Declares a template. Nothing in it is checked until it is used.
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
        let defined = match record_of(item) {
            Some(record @ syntax::Record { name: Some(name), .. }) => self.record_template(id, record, name)?,
            _ => self.function_template(id)?,
        };
        self.mark_place(defined);
        Ok(())
    }

    /// Declares the function template `id`, and returns the template that now holds its definition.
    fn function_template(&mut self, id: usize) -> Checked<usize> {
        let Template { parameters, item, .. } = self.templates[id];
        let Some((specifiers, Declarator { name: Some(name), .. })) = header_of(item) else {
            let span = parameters.first().map(|parameter| parameter.name.span).unwrap_or_default();
            return Err(self.error(span, "only functions and structs can be templates in OKL"));
        };
        if let Some(kernel) = specifiers.attributes.iter().find(|attribute| &*attribute.name.name == "kernel") {
            return Err(self.error(kernel.span, "a `@kernel` cannot be a template; choose its types with defines"));
        }
        // `template <>` starts a specialisation.
        if parameters.is_empty() {
            if let Item::Function(specialization) = item {
                self.specialize_function(specialization, name)?;
            }
            return Ok(id);
        }

        let prototype = self.own_overloads(name).iter().find_map(|overload| match *overload {
            Overload::Template(other) if self.templates[other].is_prototype_of(&self.templates[id]) => Some(other),
            _ => None,
        });
        match prototype {
            Some(prototype) => {
                self.templates.swap(prototype, id);
                Ok(prototype)
            }
            None => {
                self.add_overload(name, Overload::Template(id));
                Ok(id)
            }
        }
    }

    /// Lets the template see what has been declared so far, which includes itself.
    fn mark_place(&mut self, template: usize) {
        self.templates[template].scope = self.new_scope_of_kind(self.scope, ScopeKind::Template);
    }

    /// Declares the struct template `id`, and returns the template that now holds its definition.
    fn record_template(&mut self, id: usize, record: &syntax::Record, name: &Ident) -> Checked<usize> {
        let earlier = match self.current_scope().get(&name.name) {
            Some(Entity::RecordTemplate(earlier)) => Some(earlier),
            _ => None,
        };
        if record.arguments.is_some() {
            let Some(primary) = earlier else {
                return Err(self.error(name.span, format!("`{}` is not a template", name.name)));
            };
            self.templates[primary].specializations.push(id);
            return Ok(id);
        }
        // A forward declaration takes the definition, since its specialisations and its users refer to it.
        if let Some(earlier) = earlier
            && record_of(self.templates[earlier].item).is_some_and(|earlier| earlier.members.is_none())
        {
            self.templates[earlier].parameters = self.templates[id].parameters;
            self.templates[earlier].item = self.templates[id].item;
            return Ok(earlier);
        }
        self.bind(name, Entity::RecordTemplate(id))?;
        Ok(id)
    }

    /// Makes the body of `specialization` that of the instance that has its parameters.
    fn specialize_function(&mut self, specialization: &'a syntax::Function, name: &Ident) -> Checked<()> {
        let syntax::Function { specifiers, declarator, .. } = specialization;
        let explicit = self.template_arguments(declarator.arguments.as_deref().unwrap_or_default())?;
        let written = self.new_function(name);
        let scope = self.new_scope(self.scope);
        self.within(scope, |this| this.signature(written, specifiers, declarator))?;

        // The instance is found as it would be for a call whose arguments have exactly these types.
        let formals = &self.signatures[&written].formals;
        let values: Vec<_> = formals.iter().map(|formal| Expr::foreign("", formal.ty.clone())).collect();
        let mut instances = Vec::new();
        for overload in self.own_overloads(name).to_vec() {
            if let Overload::Template(template) = overload
                && let Some((instance, specificity)) =
                    self.function_instance(template, &explicit, &Vec::from_iter(&values), name.span)?
                && self.take_same_parameters(instance, written)
            {
                instances.push((instance, specificity));
            }
        }
        let Some(&(instance, _)) = instances.iter().max_by_key(|(_, specificity)| specificity) else {
            return Err(self.error(name.span, format!("no template `{}` has these parameters", name.name)));
        };

        let unchecked_body = self.signatures.entry(instance).or_default().template.take();
        if unchecked_body.is_none() {
            return Err(self.error(name.span, "a specialisation must come before its first use, and only once"));
        }
        self.program[instance].parameters = self.program[written].parameters.clone();
        self.function_body(instance, scope, specialization, None);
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
        let (template, _) = self.instances.get(&ty.record()?)?;
        Some(*template)
    }

    pub fn template_arguments(&mut self, arguments: &'a [TypeOrExpr]) -> Checked<Vec<Argument>> {
        all(arguments.iter().map(|argument| self.template_argument(argument)))
    }

    fn template_argument(&mut self, argument: &'a TypeOrExpr) -> Checked<Argument> {
        match argument {
            TypeOrExpr::Type(name) => {
                let declared = self.type_name(name)?;
                if declared.is_reference {
                    return Err(self.error(name.specifiers.span, "a template argument cannot be a reference in OKL"));
                }
                Ok(Argument::Type(declared.ty))
            }
            TypeOrExpr::Expr(value) => self.integer_constant(value, "a template argument").map(Argument::Value),
        }
    }

    /// Declares the parameters of `template` in a new scope, as the `known` arguments or else their defaults. Returns
    /// `None` if the arguments do not fit.
    fn bind_arguments(&mut self, template: usize, known: Vec<Option<Argument>>) -> Checked<Option<Binding>> {
        let Template { parameters, scope, .. } = self.templates[template];
        let scope = self.new_scope(scope);
        if known.len() > parameters.len() {
            return Ok(None);
        }
        let mut known = known.into_iter();
        let mut arguments = Vec::new();
        for parameter in parameters {
            let given = known.next().flatten();
            match self.within(scope, |this| this.bind_argument(parameter, given))? {
                Some(argument) => arguments.push(argument),
                None => return Ok(None),
            }
        }
        Ok(Some(Binding { scope, arguments }))
    }

    /// Declares one parameter, and returns its argument. Returns `None` if it has none, or one of the wrong kind.
    fn bind_argument(
        &mut self,
        parameter: &'a TemplateParameter,
        given: Option<Argument>,
    ) -> Checked<Option<Argument>> {
        let argument = match (given, &parameter.default) {
            (Some(argument), _) => argument,
            (None, Some(default)) => self.template_argument(default)?,
            (None, None) => return Ok(None),
        };
        let entity = match (&argument, &parameter.ty) {
            (Argument::Type(ty), None) => Entity::Type(ty.clone().into()),
            (Argument::Value(value), Some(ty)) => {
                let Some(scalar) = self.type_name(ty)?.ty.scalar() else {
                    return Err(self.error(ty.specifiers.span, "this parameter must name an integer type in OKL"));
                };
                Entity::Value(Constant::from_integer(scalar, *value).into())
            }
            _ => return Ok(None),
        };
        self.bind(&parameter.name, entity)?;
        Ok(Some(argument))
    }

    /// Binds `arguments` that have all been written out.
    fn bind_written(&mut self, template: usize, arguments: Vec<Argument>) -> Checked<Option<Binding>> {
        self.bind_arguments(template, arguments.into_iter().map(Some).collect())
    }

    /// Runs `work` as part of instantiating `template` for the use at `span`.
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

    /// The struct that `path` names, which is an instance of `template` and is defined now if it is new.
    pub fn record_instance(&mut self, template: usize, path: &'a Path) -> Checked<Type> {
        let given = self.template_arguments(path.arguments.as_deref().unwrap_or_default())?;
        let Some(Binding { scope, arguments }) = self.bind_written(template, given)? else {
            return Err(self.error(path.span, format!("these arguments do not fit the template `{}`", path.name.name)));
        };
        if let Some(ty) = self.templates[template].records.get(&arguments) {
            return Ok(ty.clone());
        }

        let (chosen, scope) = self.specialization(template, &arguments, path.span)?.unwrap_or((template, scope));
        let record = record_of(self.templates[chosen].item).ok_or(Reported)?;
        let name = self.instance_name(&path.name, &arguments);
        let id = self.new_record(name.name, record);
        // The instance is recorded before it is defined, so that its members can name it.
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
        for specialization in self.templates[primary].specializations.clone() {
            let Template { parameters, item, .. } = self.templates[specialization];
            let patterns = record_of(item).and_then(|record| record.arguments.as_deref()).unwrap_or_default();
            let mut deduction = Deduction::new(parameters, &[]);
            let specificity = self.deduce_arguments(patterns, arguments, &mut deduction);
            let Some(Binding { scope, .. }) = self.bind_deduced(specialization, deduction)? else {
                continue;
            };
            // Deduction only learns the parameters. The patterns fit if, with those filled in, they give `arguments`.
            let filled_in =
                self.instantiating(primary, span, |this| this.within(scope, |this| this.template_arguments(patterns)))?;
            if self.bind_written(primary, filled_in)?.is_some_and(|binding| binding.arguments == arguments) {
                let generality = (parameters.len(), Reverse(specificity));
                fitting.push((generality, specialization, scope));
            }
        }

        fitting.sort_by_key(|&(generality, ..)| generality);
        match fitting[..] {
            [] => Ok(None),
            [(best, ..), (second, ..), ..] if best == second => {
                Err(self.error(span, "two specialisations fit these arguments equally well"))
            }
            [(_, specialization, scope), ..] => Ok(Some((specialization, scope))),
        }
    }

    fn bind_deduced(&mut self, template: usize, deduction: Deduction) -> Checked<Option<Binding>> {
        match deduction.outcome() {
            Some(known) => self.bind_arguments(template, known),
            None => Ok(None),
        }
    }

    /// The instance of `template` that a call with these `values` could mean, and the specificity of its parameters.
    /// Only its signature is checked, since the call may choose another overload.
    pub fn function_instance(
        &mut self,
        template: usize,
        explicit: &[Argument],
        values: &[&Expr],
        span: Span,
    ) -> Checked<Option<(FunctionId, usize)>> {
        let Template { parameters, item, .. } = self.templates[template];
        let (_, declarator) = header_of(item).ok_or(Reported)?;
        let mut deduction = Deduction::new(parameters, explicit);
        let mut specificity = 0;
        for (formal, value) in declarator.parameters().iter().zip(values) {
            specificity += self.deduce_formal(formal, &qualified_type(value), &mut deduction);
        }
        let Some(binding) = self.bind_deduced(template, deduction)? else {
            return Ok(None);
        };

        let Some(&function) = self.templates[template].functions.get(&binding.arguments) else {
            let function = self.new_function_instance(template, binding, span)?;
            return Ok(Some((function, specificity)));
        };
        self.depend_on(function);
        if self.signatures.contains_key(&function) {
            Ok(Some((function, specificity)))
        } else if self.templates[template].unfinished.contains(&function) {
            // A `decltype` in its own signature cannot call it.
            Ok(None)
        } else {
            Err(Reported)
        }
    }

    fn new_function_instance(&mut self, template: usize, binding: Binding, span: Span) -> Checked<FunctionId> {
        let (specifiers, declarator) = header_of(self.templates[template].item).ok_or(Reported)?;
        let name = declarator.name.as_ref().ok_or(Reported)?;
        let function = self.new_function(&self.instance_name(name, &binding.arguments));
        self.templates[template].functions.insert(binding.arguments, function);
        self.depend_on(function);

        let scope = self.new_scope(binding.scope);
        self.templates[template].unfinished.push(function);
        let signature = self.instantiating(template, span, |this| {
            this.in_function(function, scope, |this| this.signature(function, specifiers, declarator))
        });
        self.templates[template].unfinished.pop();
        signature?;
        self.signatures.entry(function).or_default().template = Some((template, scope));
        Ok(function)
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

impl Template<'_> {
    /// Whether this is a prototype whose parameters have the same form as those of `definition`.
    fn is_prototype_of(&self, definition: &Self) -> bool {
        let (Some((_, own)), Some((_, other))) = (header_of(self.item), header_of(definition.item)) else {
            return false;
        };
        let form = |parameter: &TypeName| (parameter.declarator.derived.len(), points_to_const(parameter));
        matches!(self.item, Item::Declaration(_))
            && self.parameters.len() == definition.parameters.len()
            && own.parameters().iter().map(form).eq(other.parameters().iter().map(form))
    }
}

/// The struct that `item` declares, if that is all that it does.
fn record_of(item: &Item) -> Option<&syntax::Record> {
    let Item::Declaration(declaration) = item else {
        return None;
    };
    match &declaration.specifiers.base {
        Base::Record(record) if declaration.declarators.is_empty() => Some(record),
        _ => None,
    }
}

/// The header of the function that `item` declares or defines.
fn header_of(item: &Item) -> Option<(&Specifiers, &Declarator)> {
    let (specifiers, declarator) = match item {
        Item::Function(function) => (&function.specifiers, &function.declarator),
        Item::Declaration(declaration) => (&declaration.specifiers, declaration.declarators.first()?),
        _ => return None,
    };
    declarator.is_function().then_some((specifiers, declarator))
}
