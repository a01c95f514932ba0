//! Variables and typedefs.

mod broken;
pub(super) mod functions;
mod initializers;

use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Stmt, Storage, Type, TypeKind, VarId};

use crate::check::attributes::Attributes;
use crate::check::expressions::places::qualified_type;
use crate::check::names::scope::Entity;
use crate::check::types::Declared;
use crate::check::{Checked, Checker};
use crate::syntax::{self, Base, Declaration, Declarator, Ident, Keyword, Specifiers};

const VARIABLE_ATTRIBUTES: &[&str] =
    &["shared", "exclusive", "restrict", "global", "globalPtr", "dim", "dimOrder", "atomic"];

pub(crate) const STATIC_MUST_BE_CONST: &str =
    "a `static` variable must be `const`, since no back end keeps it between launches";

impl<'a> Checker<'a> {
    /// The statements that declare the local variables, if there are any.
    pub fn declaration(&mut self, declaration: &'a Declaration) -> Vec<Stmt> {
        let Declaration { specifiers, declarators, .. } = declaration;
        let first_name = declarators.first().and_then(|declarator| declarator.name.as_ref());
        let base = self.base_type(specifiers, first_name.map(|name| &name.name));
        let common = match declarators.first() {
            Some(first) if first.is_function() => Attributes::default(),
            _ => self.screen(&specifiers.attributes, VARIABLE_ATTRIBUTES),
        };
        let mut statements = Vec::new();
        for declarator in declarators {
            let Some(name) = &declarator.name else { continue };
            let result = base.clone().and_then(|base| {
                if declarator.is_function() && !specifiers.has(Keyword::Typedef) {
                    return self.prototype(specifiers, declarator).map(|()| None);
                }
                let base = self.vectorized(base, &declarator.attributes)?;
                let mut declared = self.derive(base, &declarator.derived, declarator.span)?;
                declared.attributes.extend(&common.0);
                declared.attributes.extend(self.screen(&declarator.attributes, VARIABLE_ATTRIBUTES).0);
                if specifiers.has(Keyword::Typedef) {
                    return self.bind(name, Entity::Type(declared)).map(|()| None);
                }
                self.variable(specifiers, declarator, name, declared)
            });
            match result {
                Ok(statement) => statements.extend(statement),
                Err(_) => self.poison(name),
            }
        }
        statements
    }

    fn variable(
        &mut self,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
        name: &Ident,
        mut declared: Declared<'a>,
    ) -> Checked<Option<Stmt>> {
        let attributes = Attributes(std::mem::take(&mut declared.attributes));
        let storage = self.storage(specifiers, declarator, &attributes, name)?;
        let is_assumed_constant = storage == Storage::Static
            && self.context.function.is_some()
            && !specifiers.has(Keyword::Constexpr)
            && !declared.ty.is_const();
        if specifiers.has(Keyword::Constexpr) || storage == Storage::Static {
            declared.ty = declared.ty.constant();
        }
        if let Some(restrict) = misplaced_restrict(&attributes, &declared.ty) {
            self.warning(restrict, format!("`@restrict` is ignored on {}", self.describe(&declared.ty)));
        }
        if storage == Storage::Static && declarator.init.is_none() {
            self.scopes[self.scope.0].names.entry(name.name.clone()).or_insert(Entity::Valueless(name.span));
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
        let alignment = self.alignment(declarator.alignment.as_deref().or(specifiers.alignment.as_deref()))?;
        let is_constant = self.program[variable].ty.is_const() && matches!(storage, Storage::Private | Storage::Static);
        let constant = init.as_ref().filter(|_| is_constant).and_then(|init| self.constant_value(init));
        // The helpers that made a constant need not run on the device, where they may not recurse.
        let calls_helper =
            |init: &Expr| init.any(&mut |part| matches!(part.kind, ExprKind::Call(Callee::Function(_), _)));
        if constant.is_some() && init.as_ref().is_some_and(calls_helper) {
            init = constant.clone();
        }
        let stored = &mut self.program[variable];
        // `restrict` is kept only on parameters, where no transformation can change what it promises.
        stored.ty = stored.ty.requalified(|qualifiers| qualifiers.restrict = false);
        (stored.storage, stored.alignment, stored.constant) = (storage, alignment, constant);
        self.declare_dimensions(variable, &attributes);
        if is_assumed_constant {
            self.assumed_constant.insert(variable);
        }
        if storage == Storage::Static {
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

    /// Deals with a static variable whose initialiser cannot be worked out. If that is because it names a constant of a
    /// system header, the variable's name comes to stand for the initialiser.
    fn static_without_value(&mut self, name: &Ident, variable: VarId, init: Expr) -> Checked<()> {
        let ty = self.program[variable].ty.clone();
        if ty.scalar().is_none() || !self.is_foreign_constant(&init) {
            return Err(self.not_constant(&init, &format!("the value of `{}`", name.name)));
        }
        let value = self.copyable(init.cast(ty))?;
        self.scopes[self.scope.0].names.insert(name.name.clone(), Entity::Value(value));
        Ok(())
    }

    fn storage(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        attributes: &Attributes<'a>,
        name: &Ident,
    ) -> Checked<Storage> {
        let is_local = self.context.function.is_some();
        let is_constant = specifiers.qualifiers.constant || specifiers.has(Keyword::Constexpr);
        let (span, problem) = match (attributes.get("shared"), attributes.get("exclusive")) {
            (Some(_), Some(both)) => (both.span, "a variable cannot be both `@shared` and `@exclusive`"),
            (Some(attribute), None) | (None, Some(attribute)) if !is_local => {
                (attribute.span, "this must be declared between an `@outer` loop and its `@inner` loops")
            }
            (Some(_), None) => return Ok(Storage::Shared),
            (None, Some(_)) => return Ok(Storage::Exclusive),
            _ if specifiers.has(Keyword::Static) && is_local && !is_constant && declarator.init.is_none() => {
                (name.span, STATIC_MUST_BE_CONST)
            }
            _ if specifiers.has(Keyword::Static) || !is_local => return Ok(Storage::Static),
            _ if specifiers.has(Keyword::Extern) => (name.span, "`extern` variables are not supported in OKL"),
            _ => return Ok(Storage::Private),
        };
        Err(self.error(span, problem))
    }

    /// The name is in scope in its own initialiser, as in C. A bad initialiser is reported and left out.
    fn typed_variable(
        &mut self,
        name: &Ident,
        ty: Type,
        init: Option<&'a syntax::Expr>,
    ) -> Checked<(VarId, Option<Expr>)> {
        if init.is_none() || !matches!(ty.kind, TypeKind::Array(_, None)) {
            self.require_complete(&ty, name.span)?;
        }
        let variable = self.program.local(name.name.clone(), ty.clone(), name.span);
        self.bind(name, Entity::Variable(variable))?;
        let Some(init) = init else { return Ok((variable, self.default_value(&ty))) };
        let Ok(init) = self.initializer(&ty, init) else {
            if ty.is_const() || ty.is_array() {
                self.scopes[self.scope.0].names.remove(&name.name);
                return Err(crate::check::Reported);
            }
            return Ok((variable, None));
        };
        if let (TypeKind::Array(element, None), TypeKind::Array(_, length)) = (&ty.kind, &init.ty.kind) {
            self.program[variable].ty = TypeKind::Array(element.clone(), *length).into();
        }
        Ok((variable, Some(init)))
    }

    fn inferred_variable(
        &mut self,
        name: &Ident,
        declared: Declared<'a>,
        init: &'a syntax::Expr,
    ) -> Checked<(VarId, Option<Expr>)> {
        let value = match &init.kind {
            syntax::ExprKind::List(items) if items.len() == 1 => self.expr(&items[0].1)?,
            _ => self.expr(init)?,
        };
        let source = if declared.is_reference { qualified_type(&value) } else { value.ty.decayed() };
        let ty = deduce_auto(&declared.ty, &source).ok_or_else(|| {
            self.error(
                init.span,
                format!("{} cannot be made from {}", self.describe(&declared.ty), self.describe(&source)),
            )
        })?;
        self.bind_value(name, ty, declared.is_reference, value)
    }

    /// Declares `name` as a copy of `value` or a reference to it.
    pub fn bind_value(
        &mut self,
        name: &Ident,
        ty: Type,
        is_reference: bool,
        value: Expr,
    ) -> Checked<(VarId, Option<Expr>)> {
        let (ty, init, entity): (_, _, fn(VarId) -> Entity<'a>) = if is_reference && !self.needs_temporary(&value, &ty)
        {
            let address = self.bind_reference(value, &ty)?;
            let pointer = if ty.kind == TypeKind::Unknown { ty } else { ty.pointer() };
            (pointer.constant(), address, Entity::Reference)
        } else {
            self.require_complete(&ty, name.span)?;
            (ty.clone(), self.convert(value, &ty)?, Entity::Variable)
        };
        let variable = self.program.local(name.name.clone(), ty, name.span);
        self.bind(name, entity(variable))?;
        Ok((variable, Some(init)))
    }

    /// `init` with every value worked out, if that can be done now.
    pub fn constant_value(&mut self, init: &Expr) -> Option<Expr> {
        let kind = match &init.kind {
            ExprKind::Literal(..) | ExprKind::Null | ExprKind::String(_) => init.kind.clone(),
            ExprKind::Convert(text) if matches!(text.kind, ExprKind::String(_)) => init.kind.clone(),
            ExprKind::List(parts) => {
                ExprKind::List(parts.iter().map(|part| self.constant_value(part)).collect::<Option<_>>()?)
            }
            ExprKind::Union(position, part) => ExprKind::Union(*position, Box::new(self.constant_value(part)?)),
            _ if init.ty.is_aggregate() => {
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

/// `pattern` with its `auto` replaced so that it matches `value`.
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
