//! Member functions, constructors and default values.
//!
//! A member function becomes a helper that is given the struct's address, and a constructor one that returns the struct.

use std::collections::BTreeMap;

use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Function, FunctionId, RecordId, Stmt, StmtKind, Type, TypeKind, VarId};

use crate::check::declarations::functions::Formal;
use crate::check::names::scope::{Entity, Overload, ScopeId};
use crate::check::{Checked, Checker, Reported, all};
use crate::syntax::{self, Ident, Item, Keyword};

/// What a struct has besides its fields.
pub(crate) struct Structure {
    pub scope: ScopeId,
    /// How deep its type is.
    pub nesting: usize,
    constructors: Vec<Overload>,
    /// For each field, what it is when nothing sets it.
    defaults: Vec<Option<Expr>>,
    /// For each field whose default uses other members, a helper that takes the struct and returns it with that set.
    setters: Vec<(usize, FunctionId)>,
    /// What a variable is when it has no initialiser.
    default: Option<Expr>,
}

pub(crate) struct Method<'a> {
    record: RecordId,
    definition: &'a syntax::Function,
    /// Holds its parameters.
    scope: ScopeId,
    constructed: Option<VarId>,
}

impl Structure {
    pub fn new(scope: ScopeId) -> Self {
        Self { scope, nesting: 0, constructors: Vec::new(), defaults: Vec::new(), setters: Vec::new(), default: None }
    }
}

impl<'a> Checker<'a> {
    /// Completes a struct whose fields are defined, from within its scope.
    pub fn declare_members(
        &mut self,
        record: RecordId,
        members: &'a [Item],
        given: Vec<Option<&'a syntax::Expr>>,
    ) -> Checked<()> {
        let (ty, span) = (Type::from(TypeKind::Record(record)), self.program[record].span);
        let given = all(given.into_iter().enumerate().map(|(position, init)| {
            init.map(|init| self.scoped(|this| this.field_default(record, position, members, init))).transpose()
        }))?;
        let fields = self.program[record].fields.iter().zip(given);
        let defaults: Vec<_> = fields.map(|(field, given)| given.or_else(|| self.default_value(&field.ty))).collect();
        let has_defaults = defaults.iter().any(Option::is_some);
        if has_defaults && self.program[record].is_union {
            return Err(self.error(span, "a union's members cannot have default values in OKL"));
        }
        let deepest = self.program[record].fields.iter().map(|field| self.nesting_of(&field.ty)).max();
        let structure = self.structure(record)?;
        (structure.defaults, structure.nesting) = (defaults, 1 + deepest.unwrap_or(0));
        all(members
            .iter()
            .map(|member| if let Item::Function(method) = member { self.method(record, method) } else { Ok(()) }))?;
        let needs_nothing = |constructor: &Overload| match constructor {
            Overload::Function(id) => self.signatures[id].formals.iter().all(|formal| formal.default.is_some()),
            Overload::Template(_) => false,
        };
        let constructors: Vec<_> = self.constructors(&ty).iter().copied().filter(needs_nothing).collect();
        self.structure(record)?.default = match constructors[..] {
            [] => has_defaults.then(|| self.with_parts(&ty, BTreeMap::new(), span)),
            _ => Some(self.call_best(&self.program.describe(&ty), &constructors, Vec::new(), span)?),
        };
        Ok(())
    }

    /// The default value of a field, or zero if it takes a setter.
    fn field_default(
        &mut self,
        record: RecordId,
        position: usize,
        members: &[Item],
        init: &'a syntax::Expr,
    ) -> Checked<Expr> {
        let (ty, span) = (Type::from(TypeKind::Record(record)), init.span);
        let own = self.program.local("self", ty.clone(), span);
        let object = self.program.use_of(own);
        self.bind_fields(self.scope, &object);
        // Member functions cannot be called yet, but they hide outer names.
        for member in members {
            if let Item::Function(method) = member
                && let Some(name) = &method.declarator.name
                && self.find_tag(&name.name).is_none_or(|tag| tag.ty != ty)
            {
                self.scopes[self.scope.0].names.insert(name.name.clone(), Entity::Methods(Vec::new()));
            }
        }
        let field = self.program.member(object.clone(), position);
        let value = self.initializer(&field.ty, init)?;
        let value = self.usable_as_default(value, Some(own), span)?;
        if !value.mentions(own) {
            return Ok(value);
        }
        if field.ty.scalar().is_none() || field.ty.is_const() {
            return Err(self.error(span, "only a number that is not `const` can take its default from other members"));
        }
        let (name, zero) = (format!("{}_default", self.program[record].name).into(), self.program.zero(&field.ty));
        let body = Some(vec![field.assign(value).into_stmt(), Stmt::new(StmtKind::Return(Some(object)), span)]);
        let setter = self.program.add_function(Function { name, span, parameters: vec![own], returns: ty, body });
        self.structure(record)?.setters.push((position, setter));
        Ok(zero)
    }

    pub fn setters(&self, ty: &Type) -> &[(usize, FunctionId)] {
        ty.record().and_then(|record| self.structures.get(&record)).map_or(&[], |structure| &structure.setters)
    }

    fn structure(&mut self, record: RecordId) -> Checked<&mut Structure> {
        self.structures.get_mut(&record).ok_or(Reported)
    }

    fn method(&mut self, record: RecordId, definition: &'a syntax::Function) -> Checked<()> {
        let syntax::Function { specifiers, declarator, .. } = definition;
        let (name, ty) = (declarator.name.as_ref().ok_or(Reported)?, Type::from(TypeKind::Record(record)));
        let is_constructor = self.scopes[self.scope.0].tags.contains_key(&name.name);
        let full_name = if is_constructor {
            format!("make {}", self.program[record].name)
        } else {
            format!("{}::{}", self.program[record].name, name.name)
        };
        let function = self.new_function(&Ident { name: full_name.into(), span: name.span });
        let object_scope = self.new_scope(self.scope);
        let scope = self.new_scope(object_scope);
        self.screen(specifiers.attributes.iter().chain(&declarator.attributes), &["restrict", "global", "globalPtr"]);
        self.within(scope, |this| this.signature(function, specifiers, declarator))?;
        let formals = &self.signatures[&function].formals;
        if matches!(&formals[..], [only] if only.ty.kind == ty.kind) && (is_constructor || &*name.name == "operator=") {
            return Err(self.error(name.span, "a struct is always copied member by member in OKL"));
        }
        if is_constructor
            && formals.is_empty()
            && definition.member_initializers.is_empty()
            && definition.body.is_empty()
            && definition.broken.is_none()
        {
            return Ok(());
        }
        let constructed = is_constructor.then(|| self.program.local("self", ty.clone(), name.span));
        self.unchecked_methods.insert(function, Method { record, definition, scope, constructed });
        let object = match constructed {
            _ if specifiers.has(Keyword::Static) => {
                self.add_overload(name, Overload::Function(function));
                return Ok(());
            }
            Some(made) => {
                self.structure(record)?.constructors.push(Overload::Function(function));
                self.program.use_of(made)
            }
            None => self.add_method(function, name, if definition.is_const { ty.constant() } else { ty })?,
        };
        self.bind_fields(object_scope, &object);
        let this = self.program.address_of(object);
        self.scopes[object_scope.0].names.insert("this".into(), Entity::Value(this));
        Ok(())
    }

    /// Makes `function` take a struct of type `ty` first, and gives that struct.
    fn add_method(&mut self, function: FunctionId, name: &Ident, ty: Type) -> Checked<Expr> {
        let this = self.program.local("self", ty.clone().pointer(), name.span);
        self.program[function].parameters.insert(0, this);
        let signature = self.signatures.entry(function).or_default();
        signature.formals.insert(0, Formal { ty, is_reference: true, default: None });
        signature.is_method = true;
        match self.scopes[self.scope.0].names.get_mut(&name.name) {
            Some(Entity::Methods(overloads)) => overloads.push(Overload::Function(function)),
            _ => self.bind(name, Entity::Methods(vec![Overload::Function(function)]))?,
        }
        Ok(self.program.use_of(this).pointee())
    }

    pub fn bind_fields(&mut self, scope: ScopeId, object: &Expr) {
        let Some(record) = object.ty.record() else { return };
        for position in 0..self.program[record].fields.len() {
            let field = self.program.member(object.clone(), position);
            match self.program[record].fields[position].name.clone() {
                Some(name) => _ = self.scopes[scope.0].names.insert(name, Entity::Value(field)),
                None => self.bind_fields(scope, &field),
            }
        }
    }

    /// Checks the body of a member function that a call has chosen, the first time.
    pub fn method_body(&mut self, function: FunctionId, span: Span) -> Checked<()> {
        let Some(Method { record, definition, scope, constructed }) = self.unchecked_methods.remove(&function) else {
            return Ok(());
        };
        let check = |this: &mut Self| {
            this.function_body(function, scope, definition, constructed);
            Ok(())
        };
        match self.instances.get(&record) {
            Some(&(template, _)) => self.instantiating(template, span, check),
            None => check(self),
        }
    }

    /// Puts the declaration of the struct `made` before a constructor's statements, and its return after them.
    pub fn constructor_body(
        &mut self,
        made: VarId,
        definition: &'a syntax::Function,
        body: Vec<Stmt>,
    ) -> Checked<Vec<Stmt>> {
        let (object, span) = (self.program.use_of(made), self.program[made].span);
        let first_value = match self.delegation(&object.ty, definition) {
            Some(arguments) => self.delegate(&object.ty, definition, arguments)?,
            None => {
                let initializers = definition.member_initializers.iter();
                let given = all(initializers.map(|(name, init)| self.member_initializer(made, name, init)))?;
                self.with_parts(&object.ty, given.into_iter().collect(), span)
            }
        };
        let start = Stmt::declare(made, Some(first_value), span);
        Ok([vec![start], body, vec![Stmt::new(StmtKind::Return(Some(object)), span)]].concat())
    }

    /// Checks `name(init)` in a constructor of the struct `made`, and returns the field's position and value.
    fn member_initializer(&mut self, made: VarId, name: &Ident, init: &'a syntax::Expr) -> Checked<(usize, Expr)> {
        let object = self.program.use_of(made);
        let [position] = self.field_path(&object.ty, name)?[..] else {
            return Err(self.error(name.span, "set this member in the constructor's body"));
        };
        let field = self.program.member(object, position);
        let value = self.initializer(&field.ty, init)?;
        if value.mentions(made) {
            return Err(self.error(init.span, "this uses another member, so set it in the constructor's body"));
        }
        Ok((position, value))
    }

    /// The arguments that a constructor of `ty` hands to another one, as in `S() : S(1, 2) {}`.
    fn delegation(&self, ty: &Type, constructor: &'a syntax::Function) -> Option<&'a syntax::Expr> {
        let names_struct =
            |name: &Ident| matches!(self.find(&name.name), Some(Entity::Type(named)) if named.ty.kind == ty.kind);
        let (_, arguments) = constructor.member_initializers.iter().find(|(name, _)| names_struct(name))?;
        Some(arguments)
    }

    /// Calls the constructor of `ty` to which `constructor` hands `arguments`.
    fn delegate(&mut self, ty: &Type, constructor: &syntax::Function, arguments: &'a syntax::Expr) -> Checked<Expr> {
        if constructor.member_initializers.len() > 1 {
            return Err(self.error(arguments.span, "a constructor that calls another cannot initialise members too"));
        }
        let values = match &arguments.kind {
            syntax::ExprKind::List(items) => all(items.iter().map(|(_, item)| self.expr(item)))?,
            _ => vec![self.expr(arguments)?],
        };
        let value = self.construct(ty, values, arguments.span)?;
        if matches!(value.kind, ExprKind::Call(Callee::Function(called), _) if Some(called) == self.context.function) {
            return Err(self.error(arguments.span, "this constructor calls itself"));
        }
        Ok(value)
    }

    /// `object.name(arguments)`
    pub fn method_call(
        &mut self,
        object: &'a syntax::Expr,
        name: &Ident,
        arguments: &'a [syntax::Expr],
        span: Span,
    ) -> Checked<Expr> {
        let object = self.expr(object)?;
        let (overloads, mut values) = match self.member_entity(&object.ty, &name.name) {
            _ if object.ty.is_opaque() => return self.foreign_method_call(object, name.name.clone(), arguments, span),
            Some(Entity::Methods(overloads)) => (overloads, vec![object]),
            Some(Entity::Functions(overloads)) if self.program.assume_pure(&object) => (overloads, Vec::new()),
            _ => return self.member(object, name, span).and_then(|field| self.call_value(field, arguments, span)),
        };
        values.extend(all(arguments.iter().map(|argument| self.expr(argument)))?);
        self.call_best(&name.name, &overloads, values, span)
    }

    /// What `name` means in the struct `ty`, unless it is a field.
    pub fn member_entity(&self, ty: &Type, name: &str) -> Option<Entity<'a>> {
        self.scopes[self.structures.get(&ty.record()?)?.scope.0].get(name)
    }

    /// `T::name`
    pub fn named_member(&mut self, ty: &Type, name: &Ident) -> Checked<Entity<'a>> {
        match self.member_entity(ty, &name.name) {
            Some(entity) => self.usable(entity, name),
            None => Err(self.error(name.span, format!("{} has no static member `{}`", self.describe(ty), name.name))),
        }
    }

    pub fn constructors(&self, ty: &Type) -> &[Overload] {
        ty.record().and_then(|record| self.structures.get(&record)).map_or(&[], |structure| &structure.constructors)
    }

    /// Whether a constructor takes just one value like `from`.
    pub fn is_constructible(&self, record: RecordId, from: &Type) -> bool {
        self.constructors(&TypeKind::Record(record).into()).iter().any(|constructor| {
            let Overload::Function(function) = constructor else { return false };
            let Some((first, rest)) = self.signatures[function].formals.split_first() else { return false };
            let takes_it = first.ty.kind == from.kind || first.ty.scalar().and(from.scalar()).is_some();
            takes_it && rest.iter().all(|formal| formal.default.is_some())
        })
    }

    /// What a variable with no initialiser holds, if its type says.
    pub fn default_value(&self, ty: &Type) -> Option<Expr> {
        match ty.record() {
            Some(record) => self.structures.get(&record)?.default.clone(),
            None => (self.parts_with_defaults(ty) > 0).then(|| self.with_parts(ty, BTreeMap::new(), Span::default())),
        }
    }

    /// What the element or field at `position` holds when an initialiser leaves it out, unless that is zero.
    pub fn part_default(&self, ty: &Type, position: usize) -> Option<Expr> {
        match ty.record() {
            Some(record) => self.structures.get(&record)?.defaults.get(position)?.clone(),
            None => self.default_value(ty.element()?),
        }
    }

    /// How many of the first elements or fields it takes to reach every one that has a default.
    pub fn parts_with_defaults(&self, ty: &Type) -> usize {
        let structure = ty.innermost().record().and_then(|record| self.structures.get(&record));
        match (&ty.kind, structure) {
            (TypeKind::Array(_, Some(length)), Some(Structure { default: Some(_), .. })) => *length as usize,
            (TypeKind::Record(_), Some(own)) => {
                own.defaults.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
            }
            _ => 0,
        }
    }

    /// Counts the values that a variable of type `ty` may be given by default.
    pub fn imply_defaults(&mut self, ty: &Type, span: Span) -> Checked<()> {
        match self.parts_with_defaults(ty) {
            0 => Ok(()),
            parts => self.imply(self.program.layout(ty).map_or(parts as u64, |layout| layout.size), span),
        }
    }
}
