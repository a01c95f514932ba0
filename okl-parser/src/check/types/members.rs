//! Member functions and constructors.
//!
//! A member function becomes a helper that is given the struct's address, and a constructor becomes one that returns
//! the struct.

use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, FunctionId, RecordId, Stmt, StmtKind, Type, TypeKind, VarId};

use crate::check::declarations::functions::Formal;
use crate::check::names::scope::{Entity, Overload, ScopeId};
use crate::check::types::defaults::Defaults;
use crate::check::{Checked, Checker, Reported, all};
use crate::syntax::{self, Ident, Item, Keyword};

/// What the checker knows of a struct, beyond the fields that the typed tree has.
pub(crate) struct Structure {
    /// The scope that holds its member functions, static members and nested types.
    pub scope: ScopeId,
    /// How many pointers, arrays and structs deep it is.
    pub nesting: usize,
    /// Whether a complex number is among its parts.
    pub holds_complex: bool,
    constructors: Vec<Overload>,
    pub defaults: Defaults,
}

/// A member function whose body is yet to be checked.
pub(crate) struct Method<'a> {
    record: RecordId,
    definition: &'a syntax::Function,
    /// The scope that holds its parameters.
    scope: ScopeId,
    /// The variable that holds the new struct, if it is a constructor.
    constructed: Option<VarId>,
}

impl Structure {
    pub fn new(scope: ScopeId) -> Self {
        Self { scope, nesting: 0, holds_complex: false, constructors: Vec::new(), defaults: Defaults::default() }
    }
}

impl<'a> Checker<'a> {
    /// Completes a struct whose fields are defined, from within its scope. `defaults` has an entry for each field.
    pub fn declare_members(
        &mut self,
        record: RecordId,
        members: &'a [Item],
        defaults: &[Option<&'a syntax::Expr>],
    ) -> Checked<()> {
        self.declare_field_defaults(record, members, defaults)?;
        let deepest = self.program[record].fields.iter().map(|field| self.nesting_of(&field.ty)).max();
        self.structure_mut(record)?.nesting = 1 + deepest.unwrap_or(0);
        let holds_complex = self.program[record].fields.iter().any(|field| self.holds_complex(&field.ty));
        self.structure_mut(record)?.holds_complex = holds_complex;
        all(members.iter().map(|member| match member {
            Item::Function(method) => self.method(record, method),
            _ => Ok(()),
        }))?;
        self.declare_default_value(record)
    }

    pub(super) fn structure_mut(&mut self, record: RecordId) -> Checked<&mut Structure> {
        self.structures.get_mut(&record).ok_or(Reported)
    }

    /// What is known of `ty`, if it is a struct that the file defines.
    pub fn structure_of(&self, ty: &Type) -> Option<&Structure> {
        self.structures.get(&ty.record()?)
    }

    /// Declares a member function or a constructor. Its body is checked at its first call.
    fn method(&mut self, record: RecordId, definition: &'a syntax::Function) -> Checked<()> {
        let syntax::Function { specifiers, declarator, .. } = definition;
        let name = declarator.name.as_ref().ok_or(Reported)?;
        let ty = Type::from(TypeKind::Record(record));
        let is_constructor = self.current_scope().tags.contains_key(&name.name);
        let full_name = if is_constructor {
            format!("make {}", self.program[record].name)
        } else {
            format!("{}::{}", self.program[record].name, name.name)
        };
        let function = self.new_function(&Ident { name: full_name.into(), span: name.span });

        // The fields and `this` have a scope of their own, so that a parameter can hide them.
        let object_scope = self.new_scope(self.scope);
        let scope = self.new_scope(object_scope);
        let attributes = specifiers.attributes.iter().chain(&declarator.attributes);
        self.validate_attributes(attributes, &["restrict", "global", "globalPtr"]);
        self.within(scope, |this| this.signature(function, specifiers, declarator))?;

        let formals = &self.signatures[&function].formals;
        let takes_own_type = matches!(&formals[..], [only] if only.ty.kind == ty.kind);
        if takes_own_type && (is_constructor || &*name.name == "operator=") {
            return Err(self.error(name.span, "a struct is always copied member by member in OKL"));
        }
        let does_nothing =
            definition.member_initializers.is_empty() && definition.body.is_empty() && definition.broken.is_none();
        if is_constructor && formals.is_empty() && does_nothing {
            return Ok(());
        }

        let constructed = is_constructor.then(|| self.program.local("self", ty.clone(), name.span));
        self.unchecked_methods.insert(function, Method { record, definition, scope, constructed });
        if specifiers.has(Keyword::Static) {
            self.add_overload(name, Overload::Function(function));
            return Ok(());
        }
        let object = match constructed {
            Some(constructed) => {
                self.structure_mut(record)?.constructors.push(Overload::Function(function));
                self.program.use_of(constructed)
            }
            None => self.add_method(function, name, if definition.is_const { ty.constant() } else { ty })?,
        };
        self.bind_fields(object_scope, &object);
        let this = self.program.address_of(object);
        self.scopes[object_scope.0].names.insert("this".into(), Entity::Value(this));
        Ok(())
    }

    /// Gives `function` a first parameter that points to a struct of type `ty`, and returns that struct.
    fn add_method(&mut self, function: FunctionId, name: &Ident, ty: Type) -> Checked<Expr> {
        let this = self.program.local("self", ty.clone().pointer(), name.span);
        self.program[function].parameters.insert(0, this);
        let signature = self.signatures.entry(function).or_default();
        signature.formals.insert(0, Formal { ty, is_reference: true, default: None });
        signature.is_method = true;
        match self.current_scope_mut().names.get_mut(&name.name) {
            Some(Entity::Methods(overloads)) => overloads.push(Overload::Function(function)),
            _ => self.bind(name, Entity::Methods(vec![Overload::Function(function)]))?,
        }
        Ok(self.program.use_of(this).pointee())
    }

    /// Makes the name of each field of `object` stand for that field in `scope`.
    pub fn bind_fields(&mut self, scope: ScopeId, object: &Expr) {
        let Some(record) = object.ty.record() else {
            return;
        };
        for position in 0..self.program[record].fields.len() {
            let field = self.program.member(object.clone(), position);
            if let Some(name) = self.program[record].fields[position].name.clone() {
                self.scopes[scope.0].names.insert(name, Entity::Value(field));
            } else {
                self.bind_fields(scope, &field);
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

    /// Puts the declaration of the struct `constructed` before a constructor's `body`, and its return after it.
    pub fn constructor_body(
        &mut self,
        constructed: VarId,
        definition: &'a syntax::Function,
        body: Vec<Stmt>,
    ) -> Checked<Vec<Stmt>> {
        let object = self.program.use_of(constructed);
        let span = object.span;
        let first_value = match self.delegation(&object.ty, definition) {
            Some(arguments) => self.delegate(&object.ty, definition, arguments)?,
            None => {
                let initializers = definition.member_initializers.iter();
                let given = all(initializers.map(|(name, init)| self.member_initializer(constructed, name, init)))?;
                self.with_parts(&object.ty, given.into_iter().collect(), span)
            }
        };
        let mut statements = vec![Stmt::declare(constructed, Some(first_value), span)];
        statements.extend(body);
        statements.push(Stmt::new(StmtKind::Return(Some(object)), span));
        Ok(statements)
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
            syntax::ExprKind::List(items) => self.item_values(items)?,
            _ => vec![self.expr(arguments)?],
        };
        let value = self.construct(ty, values, arguments.span)?;
        if matches!(value.kind, ExprKind::Call(Callee::Function(called), _) if Some(called) == self.context.function) {
            return Err(self.error(arguments.span, "this constructor calls itself"));
        }
        Ok(value)
    }

    /// Checks `object.name(arguments)`.
    pub fn method_call(
        &mut self,
        object: &'a syntax::Expr,
        name: &Ident,
        arguments: &'a [syntax::Expr],
        span: Span,
    ) -> Checked<Expr> {
        let object = self.expr(object)?;
        if object.ty.is_opaque() {
            return self.foreign_method_call(object, name.name.clone(), arguments, span);
        }
        if self.program.complex(&object.ty).is_some() {
            return self.complex_method(object, name, arguments, span);
        }
        let mut values = Vec::new();
        let overloads = match self.member_entity(&object.ty, &name.name) {
            Some(Entity::Methods(overloads)) => {
                values.push(object);
                overloads
            }
            // A static member function has no use for the object.
            Some(Entity::Functions(overloads)) if self.program.assume_pure(&object) => overloads,
            _ => {
                let field = self.member(object, name, span)?;
                return self.call_value(field, arguments, span);
            }
        };
        values.extend(all(arguments.iter().map(|argument| self.expr(argument)))?);
        self.call_best(&name.name, &overloads, values, span)
    }

    /// What `name` means in the struct `ty`, unless it is a field.
    pub fn member_entity(&self, ty: &Type, name: &str) -> Option<Entity<'a>> {
        let structure = self.structure_of(ty)?;
        self.scopes[structure.scope.0].get(name)
    }

    /// What `T::name` means, where `T` is `ty`.
    pub fn named_member(&mut self, ty: &Type, name: &Ident) -> Checked<Entity<'a>> {
        match self.member_entity(ty, &name.name) {
            Some(entity) => self.usable(entity, name),
            None => Err(self.error(name.span, format!("{} has no static member `{}`", self.describe(ty), name.name))),
        }
    }

    pub fn constructors(&self, ty: &Type) -> &[Overload] {
        self.structure_of(ty).map_or(&[], |structure| &structure.constructors)
    }

    /// Whether `record` has a constructor that converts a single value of the type `from`.
    pub fn is_constructible(&self, record: RecordId, from: &Type) -> bool {
        let converts = |formals: &[Formal]| {
            let Some((first, rest)) = formals.split_first() else {
                return false;
            };
            let are_numbers = first.ty.scalar().is_some() && from.scalar().is_some();
            (first.ty.kind == from.kind || are_numbers) && rest.iter().all(|formal| formal.default.is_some())
        };
        let constructors = self.constructors(&TypeKind::Record(record).into());
        constructors
            .iter()
            .any(|constructor| matches!(constructor, Overload::Function(id) if converts(&self.signatures[id].formals)))
    }
}
