//! Declarations of variables and typedefs. Functions and initialisers have files of their own.

mod broken;
pub(super) mod functions;
mod initializers;

use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Stmt, Storage, Type, TypeKind, VarId};

use crate::check::attributes::Attributes;
use crate::check::expressions::places::qualified_type;
use crate::check::names::scope::Entity;
use crate::check::types::Declared;
use crate::check::{Checked, Checker, Reported};
use crate::syntax::{self, Base, Declaration, Declarator, Ident, Keyword, Specifiers};

const VARIABLE_ATTRIBUTES: &[&str] =
    &["shared", "exclusive", "restrict", "global", "globalPtr", "dim", "dimOrder", "atomic"];

pub(crate) const STATIC_MUST_BE_CONST: &str =
    "a `static` variable must be `const`, since no back end keeps it between launches";

impl<'a> Checker<'a> {
    /// Declares each name of `declaration`, and returns the statements for those that are local variables.
    pub fn declaration(&mut self, declaration: &'a Declaration) -> Vec<Stmt> {
        let Declaration { specifiers, declarators, .. } = declaration;
        let first_name = declarators.first().and_then(|declarator| declarator.name.as_ref());
        let base = self.base_type(specifiers, first_name.map(|name| &name.name));
        let common_attributes = match declarators.first() {
            // A prototype validates its own attributes.
            Some(first) if first.is_function() => Attributes::default(),
            _ => self.validate_attributes(&specifiers.attributes, VARIABLE_ATTRIBUTES),
        };

        let mut statements = Vec::new();
        for declarator in declarators {
            let Some(name) = &declarator.name else {
                continue;
            };
            let declared =
                base.clone().and_then(|base| self.declare(specifiers, declarator, name, base, &common_attributes));
            match declared {
                Ok(Some(statement)) => statements.push(statement),
                Ok(None) => {}
                Err(Reported) => self.poison(name),
            }
        }
        statements
    }

    /// Declares one prototype, typedef or variable, whose `specifiers` give the type `base`.
    fn declare(
        &mut self,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
        name: &Ident,
        base: Declared<'a>,
        common_attributes: &Attributes<'a>,
    ) -> Checked<Option<Stmt>> {
        let is_typedef = specifiers.has(Keyword::Typedef);
        if declarator.is_function() && !is_typedef {
            self.prototype(specifiers, declarator)?;
            return Ok(None);
        }
        let base = self.vectorized(base, &declarator.attributes)?;
        let mut declared = self.derive(base, &declarator.derived, declarator.span)?;
        declared.attributes.extend(&common_attributes.0);
        declared.attributes.extend(self.validate_attributes(&declarator.attributes, VARIABLE_ATTRIBUTES).0);
        if is_typedef {
            self.bind(name, Entity::Type(declared))?;
            return Ok(None);
        }
        self.variable(specifiers, declarator, name, declared)
    }

    /// Declares a variable. A static one has no statement, since it is a constant of the whole module.
    fn variable(
        &mut self,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
        name: &Ident,
        mut declared: Declared<'a>,
    ) -> Checked<Option<Stmt>> {
        let attributes = Attributes(std::mem::take(&mut declared.attributes));
        let storage = self.storage(specifiers, declarator, &attributes, name)?;
        let is_static = storage == Storage::Static;
        let is_written_const = declared.ty.is_const() || specifiers.has(Keyword::Constexpr);
        if is_written_const || is_static {
            declared.ty = declared.ty.constant();
        }
        if let Some(restrict) = misplaced_restrict(&attributes, &declared.ty) {
            self.warning(restrict, format!("`@restrict` is ignored on {}", self.describe(&declared.ty)));
        }
        if is_static && declarator.init.is_none() {
            self.current_scope_mut().names.entry(name.name.clone()).or_insert(Entity::Valueless(name.span));
            return Ok(None);
        }

        let is_inferred = declared.is_reference || matches!(specifiers.base, Base::Auto);
        let (variable, mut init) = match &declarator.init {
            Some(init) if is_inferred => self.inferred_variable(name, declared, init)?,
            None if is_inferred || declared.ty.is_const() && self.default_value(&declared.ty).is_none() => {
                return Err(self.error(name.span, format!("`{}` needs an initialiser", name.name)));
            }
            init => self.typed_variable(name, declared.ty, init.as_ref())?,
        };
        self.program[variable].storage = storage;
        // A complex number starts as zero, as in C++, but `@shared` memory always starts undefined.
        if declarator.init.is_none() && storage != Storage::Shared && self.holds_complex(&self.program[variable].ty) {
            init.get_or_insert_with(|| self.program.zero(&self.program[variable].ty));
        }
        self.program[variable].alignment = self.declared_alignment(specifiers, declarator)?;
        if let Some(init) = &mut init {
            self.note_constant(variable, init);
        }
        // `restrict` is kept only on parameters, where no transformation can change what it promises.
        self.program[variable].ty = self.program[variable].ty.requalified(|qualifiers| qualifiers.restrict = false);
        self.declare_dimensions(variable, &attributes);

        if is_static {
            if !is_written_const && self.context.function.is_some() {
                self.assumed_constant.insert(variable);
            }
            if self.program[variable].constant.is_none()
                && let Some(init) = init
            {
                self.static_without_value(name, variable, init)?;
            }
            return Ok(None);
        }
        if let Some(atomic) = attributes.get("atomic") {
            init = Some(self.atomic_initializer(init, atomic.span)?);
        }
        Ok(Some(Stmt::declare(variable, init, name.span)))
    }

    /// Records the value of `variable` if it is `const` and its initialiser can be worked out now.
    fn note_constant(&mut self, variable: VarId, init: &mut Expr) {
        let declared = &self.program[variable];
        if !declared.ty.is_const() || !matches!(declared.storage, Storage::Private | Storage::Static) {
            return;
        }
        let Some(constant) = self.constant_value(init) else {
            return;
        };
        // The helpers that made the constant need not run on the device, where they may not recurse.
        if init.any(&mut |part| matches!(part.kind, ExprKind::Call(Callee::Function(_), _))) {
            *init = constant.clone();
        }
        self.program[variable].constant = Some(constant);
    }

    /// Deals with a static variable whose initialiser cannot be worked out. If that is because it names a constant of a
    /// system header, the variable's name comes to stand for the initialiser.
    fn static_without_value(&mut self, name: &Ident, variable: VarId, init: Expr) -> Checked<()> {
        let ty = self.program[variable].ty.clone();
        if ty.scalar().is_none() || !self.is_foreign_constant(&init) {
            return Err(self.not_constant(&init, &format!("the value of `{}`", name.name)));
        }
        let value = self.copyable(init.cast(ty))?;
        self.current_scope_mut().names.insert(name.name.clone(), Entity::Value(value));
        Ok(())
    }

    /// Where a variable lives, going by its attributes, its keywords and its scope.
    fn storage(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        attributes: &Attributes<'a>,
        name: &Ident,
    ) -> Checked<Storage> {
        let is_local = self.context.function.is_some();
        match (attributes.get("shared"), attributes.get("exclusive")) {
            (Some(_), Some(exclusive)) => {
                return Err(self.error(exclusive.span, "a variable cannot be both `@shared` and `@exclusive`"));
            }
            (Some(attribute), None) | (None, Some(attribute)) if !is_local => {
                let message = "this must be declared between an `@outer` loop and its `@inner` loops";
                return Err(self.error(attribute.span, message));
            }
            (Some(_), None) => return Ok(Storage::Shared),
            (None, Some(_)) => return Ok(Storage::Exclusive),
            (None, None) => {}
        }

        if !is_local {
            return Ok(Storage::Static);
        }
        if specifiers.has(Keyword::Static) {
            let is_constant = specifiers.qualifiers.constant || specifiers.has(Keyword::Constexpr);
            if !is_constant && declarator.init.is_none() {
                return Err(self.error(name.span, STATIC_MUST_BE_CONST));
            }
            return Ok(Storage::Static);
        }
        if specifiers.has(Keyword::Extern) {
            return Err(self.error(name.span, "`extern` variables are not supported in OKL"));
        }
        Ok(Storage::Private)
    }

    /// Declares a variable whose type is written out, and returns it with its first value. As in C, the name is in scope
    /// in its own initialiser.
    fn typed_variable(
        &mut self,
        name: &Ident,
        ty: Type,
        init: Option<&'a syntax::Expr>,
    ) -> Checked<(VarId, Option<Expr>)> {
        let takes_length_from_init = init.is_some() && matches!(ty.kind, TypeKind::Array(_, None));
        if !takes_length_from_init {
            self.require_complete(&ty, name.span)?;
        }
        let variable = self.program.local(name.name.clone(), ty.clone(), name.span);
        self.bind(name, Entity::Variable(variable))?;
        let Some(init) = init else {
            return Ok((variable, self.default_value(&ty)));
        };

        let Ok(init) = self.initializer(&ty, init) else {
            // Without its value or its length, such a variable would cause further errors. Any other can still be used.
            if ty.is_const() || ty.is_array() {
                self.current_scope_mut().names.remove(&name.name);
                return Err(Reported);
            }
            return Ok((variable, None));
        };
        if let (TypeKind::Array(element, None), TypeKind::Array(_, length)) = (&ty.kind, &init.ty.kind) {
            self.program[variable].ty = TypeKind::Array(element.clone(), *length).into();
        }
        Ok((variable, Some(init)))
    }

    /// Declares a reference or an `auto` variable, whose initialiser is needed to know what it is.
    fn inferred_variable(
        &mut self,
        name: &Ident,
        declared: Declared<'a>,
        init: &'a syntax::Expr,
    ) -> Checked<(VarId, Option<Expr>)> {
        let value = match &init.kind {
            syntax::ExprKind::List(items) if let [(_, only)] = &items[..] => self.expr(only)?,
            _ => self.expr(init)?,
        };
        let source = if declared.is_reference { qualified_type(&value) } else { value.ty.decayed() };
        let Some(ty) = deduce_auto(&declared.ty, &source) else {
            let message = format!("{} cannot be made from {}", self.describe(&declared.ty), self.describe(&source));
            return Err(self.error(init.span, message));
        };
        self.bind_value(name, ty, declared.is_reference, value)
    }

    /// Declares `name` as a copy of `value` or as a reference to it, and returns the variable with its first value.
    pub fn bind_value(
        &mut self,
        name: &Ident,
        ty: Type,
        is_reference: bool,
        value: Expr,
    ) -> Checked<(VarId, Option<Expr>)> {
        if is_reference && !self.needs_temporary(&value, &ty) {
            let address = self.bind_reference(value, &ty)?;
            let pointer = if ty.kind == TypeKind::Unknown { ty } else { ty.pointer() };
            let variable = self.program.local(name.name.clone(), pointer.constant(), name.span);
            self.bind(name, Entity::Reference(variable))?;
            return Ok((variable, Some(address)));
        }
        // A reference to a temporary keeps it alive, so it is the same as a variable.
        self.require_complete(&ty, name.span)?;
        let copy = self.convert(value, &ty)?;
        let variable = self.program.local(name.name.clone(), ty, name.span);
        self.bind(name, Entity::Variable(variable))?;
        Ok((variable, Some(copy)))
    }

    /// Works out every value of `init`, if that can be done at compile time.
    pub fn constant_value(&mut self, init: &Expr) -> Option<Expr> {
        let kind = match &init.kind {
            ExprKind::Literal(..) | ExprKind::Null | ExprKind::String(_) => init.kind.clone(),
            ExprKind::Convert(text) if matches!(text.kind, ExprKind::String(_)) => init.kind.clone(),
            ExprKind::List(parts) => {
                let values: Option<Vec<_>> = parts.iter().map(|part| self.constant_value(part)).collect();
                ExprKind::List(values?)
            }
            ExprKind::Union(position, part) => ExprKind::Union(*position, Box::new(self.constant_value(part)?)),
            _ if self.numeric(&init.ty).is_some() => return self.constant_numeric(init),
            _ if init.ty.is_aggregate() => {
                // A copy of another constant spells all its values out again, so they count against the limit.
                self.program.constant_part(init)?;
                self.imply(self.program.layout(&init.ty)?.size, init.span).ok()?;
                return self.program.constant_part(init).cloned();
            }
            _ => ExprKind::Literal(self.program.evaluate(init)?, None),
        };
        Some(Expr::new(kind, init.ty.clone(), init.span))
    }
}

/// The place of a `@restrict` among `attributes`, if `ty` is not a type that it applies to.
fn misplaced_restrict(attributes: &Attributes, ty: &Type) -> Option<Span> {
    let restrict = attributes.get("restrict")?;
    (ty.element().is_none() && !ty.is_opaque()).then_some(restrict.span)
}

/// Replaces the `auto` in `pattern` so that it matches the type `value`. Returns `None` if it cannot match.
pub(crate) fn deduce_auto(pattern: &Type, value: &Type) -> Option<Type> {
    match (&pattern.kind, &value.kind) {
        (TypeKind::Unknown, _) => Some(value.qualified(pattern.qualifiers)),
        (TypeKind::Pointer(inner), TypeKind::Pointer(pointee)) => {
            Some(deduce_auto(inner, pointee)?.pointer().qualified(pattern.qualifiers))
        }
        (TypeKind::Pointer(inner), _) if inner.kind == TypeKind::Unknown && !value.is_opaque() => None,
        _ => Some(pattern.clone()),
    }
}
