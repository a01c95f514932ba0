//! The default values of structs and of their fields.

use std::collections::BTreeMap;

use okl_ir::source::Span;
use okl_ir::tree::{Expr, Function, FunctionId, RecordId, Stmt, StmtKind, Type, TypeKind};

use crate::check::names::scope::{Entity, Overload};
use crate::check::{Checked, Checker, all};
use crate::syntax::{self, Item};

#[derive(Default)]
pub(crate) struct Defaults {
    /// What each field holds when nothing sets it.
    fields: Vec<Option<Expr>>,
    setters: Vec<Setter>,
    /// What a variable of the struct holds when it has no initialiser.
    whole: Option<Expr>,
}

/// A default that uses other members, as in `int area = width * height;`, cannot stand in a braced list. It becomes a
/// helper that takes the struct and returns it with that field set.
pub(crate) struct Setter {
    pub position: usize,
    pub function: FunctionId,
}

impl<'a> Checker<'a> {
    /// Checks the default that is `written` for each field. A field that has none takes the default of its type.
    pub(super) fn declare_field_defaults(
        &mut self,
        record: RecordId,
        members: &[Item],
        written: &[Option<&'a syntax::Expr>],
    ) -> Checked<()> {
        let defaults = all(written.iter().enumerate().map(|(position, init)| match init {
            Some(init) => self.scoped(|this| this.field_default(record, position, members, init)).map(Some),
            None => Ok(self.default_value(&self.program[record].fields[position].ty)),
        }))?;
        if self.program[record].is_union && defaults.iter().any(Option::is_some) {
            return Err(self.error(self.program[record].span, "a union's members cannot have default values in OKL"));
        }
        self.structure_mut(record)?.defaults.fields = defaults;
        Ok(())
    }

    /// Works out what a variable of the struct holds by default, from its default constructor or else its fields.
    pub(super) fn declare_default_value(&mut self, record: RecordId) -> Checked<()> {
        let ty = Type::from(TypeKind::Record(record));
        let span = self.program[record].span;
        let needs_no_arguments = |constructor: &Overload| match constructor {
            Overload::Function(id) => self.signatures[id].formals.iter().all(|formal| formal.default.is_some()),
            Overload::Template(_) => false,
        };
        let constructors: Vec<_> = self.constructors(&ty).iter().copied().filter(needs_no_arguments).collect();
        let value = if !constructors.is_empty() {
            self.call_best(&self.program.describe(&ty), &constructors, Vec::new(), span)?
        } else if self.parts_with_defaults(&ty) > 0 {
            self.with_parts(&ty, BTreeMap::new(), span)
        } else {
            return Ok(());
        };
        self.structure_mut(record)?.defaults.whole = Some(value);
        Ok(())
    }

    /// The default value of the field at `position`, or zero if it needs a [`Setter`].
    fn field_default(
        &mut self,
        record: RecordId,
        position: usize,
        members: &[Item],
        init: &'a syntax::Expr,
    ) -> Checked<Expr> {
        let ty = Type::from(TypeKind::Record(record));
        let span = init.span;
        let own = self.program.local("self", ty.clone(), span);
        let object = self.program.use_of(own);
        self.bind_fields(self.scope, &object);
        self.hide_method_names(&ty, members);

        let field = self.program.member(object.clone(), position);
        let value = self.initializer(&field.ty, init)?;
        let value = self.usable_as_default(value, Some(own), span)?;
        if !value.mentions(own) {
            return Ok(value);
        }
        if field.ty.scalar().is_none() || field.ty.is_const() {
            return Err(self.error(span, "only a number that is not `const` can take its default from other members"));
        }

        let zero = self.program.zero(&field.ty);
        let body = vec![field.assign(value).into_stmt(), Stmt::new(StmtKind::Return(Some(object)), span)];
        let name = format!("{}_default", self.program[record].name).into();
        let function =
            self.program.add_function(Function { name, span, parameters: vec![own], returns: ty, body: Some(body) });
        self.structure_mut(record)?.defaults.setters.push(Setter { position, function });
        Ok(zero)
    }

    /// A default cannot call the member functions of `ty`, which are not declared yet, but they must hide outer names.
    fn hide_method_names(&mut self, ty: &Type, members: &[Item]) {
        for member in members {
            if let Item::Function(method) = member
                && let Some(name) = &method.declarator.name
            {
                let is_constructor = self.find_tag(&name.name).is_some_and(|tag| tag.ty == *ty);
                if !is_constructor {
                    self.current_scope_mut().names.insert(name.name.clone(), Entity::Methods(Vec::new()));
                }
            }
        }
    }

    pub fn setters(&self, ty: &Type) -> &[Setter] {
        self.structure_of(ty).map_or(&[], |structure| &structure.defaults.setters)
    }

    /// What a variable of type `ty` holds when it has no initialiser, unless that is undefined.
    pub fn default_value(&self, ty: &Type) -> Option<Expr> {
        if ty.record().is_some() {
            return self.structure_of(ty)?.defaults.whole.clone();
        }
        if self.parts_with_defaults(ty) == 0 {
            return None;
        }
        Some(self.with_parts(ty, BTreeMap::new(), Span::default()))
    }

    /// What the element or field at `position` holds when an initialiser leaves it out, unless that is zero.
    pub fn part_default(&self, ty: &Type, position: usize) -> Option<Expr> {
        if ty.record().is_some() {
            return self.structure_of(ty)?.defaults.fields.get(position)?.clone();
        }
        self.default_value(ty.element()?)
    }

    /// How many of the first elements or fields it takes to reach every one that has a default.
    pub fn parts_with_defaults(&self, ty: &Type) -> usize {
        let Some(structure) = self.structure_of(ty.innermost()) else {
            return 0;
        };
        match ty.kind {
            TypeKind::Array(_, Some(length)) if structure.defaults.whole.is_some() => length as usize,
            TypeKind::Record(_) => {
                structure.defaults.fields.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
            }
            _ => 0,
        }
    }

    /// Counts the values that a variable of type `ty` may be given by default against the limit on implied values.
    pub fn imply_defaults(&mut self, ty: &Type, span: Span) -> Checked<()> {
        let parts = self.parts_with_defaults(ty);
        if parts == 0 {
            return Ok(());
        }
        // Each value has at least one byte, so the size bounds their number.
        let count = self.program.layout(ty).map_or(parts as u64, |layout| layout.size);
        self.imply(count, span)
    }
}
