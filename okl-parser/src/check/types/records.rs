//! Structs and unions, and their fields.

use okl_ir::diagnostic::{Diagnostic, closest};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Field, Record, RecordId, Type, TypeKind};

use crate::check::attributes::Attributes;
use crate::check::attributes::dimensions::Shaped;
use crate::check::names::scope::{Entity, ScopeKind, Tag};
use crate::check::types::Declared;
use crate::check::types::members::Structure;
use crate::check::{Checked, Checker, all};
use crate::syntax::{self, Base, Declarator, Ident, Item, Keyword, Name, Specifiers};

const FIELD_ATTRIBUTES: &[&str] = &["restrict", "global", "globalPtr", "shared", "dim", "dimOrder"];

/// A field, with the parts of its declaration that can be checked only once the struct is complete.
struct DeclaredField<'a> {
    field: Field,
    default: Option<&'a syntax::Expr>,
    attributes: Attributes<'a>,
}

impl<'a> Checker<'a> {
    /// The type of a `struct` or `union` specifier, which declares it if it is new and defines it if it has a body.
    pub fn record(&mut self, record: &'a syntax::Record, name_hint: Option<&Name>) -> Checked<Type> {
        let earlier = match &record.name {
            // A definition completes only a struct of its own scope, and hides any other.
            Some(name) if record.members.is_some() => self.current_scope().tags.get(&name.name).cloned(),
            Some(name) => self.find_tag(&name.name),
            None => None,
        };
        let id = match earlier.and_then(|tag| tag.ty.record()) {
            Some(id) => id,
            None => {
                let name = record.name.as_ref().map(|name| &name.name).or(name_hint);
                let id = self.new_record(name.cloned().unwrap_or_else(|| "unnamed".into()), record);
                self.declare_tag(record.name.as_ref(), Tag { ty: TypeKind::Record(id).into(), enumerators: None });
                id
            }
        };
        self.define_record(id, record)
    }

    pub fn new_record(&mut self, name: Name, record: &syntax::Record) -> RecordId {
        self.program.add_record(Record::new(name, record.span, record.is_union))
    }

    /// Declares the name of a struct, a union or an enum, if it has one.
    pub fn declare_tag(&mut self, name: Option<&Ident>, tag: Tag) {
        if let Some(name) = name {
            self.current_scope_mut().tags.insert(name.name.clone(), tag);
        }
    }

    /// Gives the struct `id` the members of `record`, if that has a body.
    pub fn define_record(&mut self, id: RecordId, record: &'a syntax::Record) -> Checked<Type> {
        let ty = Type::from(TypeKind::Record(id));
        let Some(members) = &record.members else {
            return Ok(ty);
        };
        if self.program[id].is_defined || self.structures.contains_key(&id) {
            let error = Diagnostic::error(record.span, format!("{} is defined twice", self.describe(&ty)));
            return Err(self.report(error.related(self.program[id].span, "first defined here")));
        }

        let scope = self.new_scope_of_kind(self.scope, ScopeKind::Struct);
        self.structures.insert(id, Structure::new(scope));
        let defined = self.within(scope, |this| this.record_members(id, record, members));
        // As in C, a struct that is declared within another is visible after it.
        for (name, tag) in self.scopes[scope.0].tags.clone() {
            if self.find_tag(&name).is_none() {
                self.current_scope_mut().tags.insert(name, tag);
            }
        }
        if defined.is_err()
            && let Some(name) = &record.name
        {
            self.poison(name);
        }
        defined.map(|()| ty)
    }

    /// Checks the `members` of a struct from within its scope. The fields come first, since the rest may use them.
    fn record_members(&mut self, id: RecordId, record: &'a syntax::Record, members: &'a [Item]) -> Checked<()> {
        self.declare_tag(record.name.as_ref(), Tag { ty: TypeKind::Record(id).into(), enumerators: None });
        let fields = all(members.iter().map(|member| self.fields(member)));
        self.program[id].alignment = self.alignment(record.alignment.as_deref())?;
        let fields: Vec<DeclaredField> = fields?.into_iter().flatten().collect();

        self.program.define_record(id, fields.iter().map(|declared| declared.field.clone()).collect());
        self.declare_field_shapes(id, &fields);
        let defaults: Vec<_> = fields.iter().map(|declared| declared.default).collect();
        self.declare_members(id, members, &defaults)
    }

    /// Records the `@dim` of each field that has one. Its extents may name the other fields.
    fn declare_field_shapes(&mut self, record: RecordId, fields: &[DeclaredField<'a>]) {
        if fields.iter().all(|declared| declared.attributes.0.is_empty()) {
            return;
        }
        let owner = self.program.local("self", TypeKind::Record(record).into(), self.program[record].span);
        self.scoped(|this| {
            this.bind_fields(this.scope, &this.program.use_of(owner));
            for (position, declared) in fields.iter().enumerate() {
                let shaped = Shaped::Field(record, position);
                this.declare_shape(shaped, &declared.field.ty, &declared.attributes, Some(owner));
            }
        });
    }

    /// The fields that `item` declares. A typedef or a static member is declared now, and a function is left for later.
    fn fields(&mut self, item: &'a Item) -> Checked<Vec<DeclaredField<'a>>> {
        let declaration = match item {
            Item::Declaration(member)
                if !member.specifiers.has(Keyword::Static) && !member.specifiers.has(Keyword::Typedef) =>
            {
                member
            }
            Item::Function(_) => return Ok(Vec::new()),
            _ => {
                self.items(std::slice::from_ref(item));
                return Ok(Vec::new());
            }
        };
        let specifiers = &declaration.specifiers;
        let base = self.base_type(specifiers, None)?;
        let has_unnamed_struct = matches!(&specifiers.base, Base::Record(inner) if inner.name.is_none());
        if has_unnamed_struct && declaration.declarators.is_empty() {
            let field = Field::new(None, base.ty, declaration.span);
            return Ok(vec![DeclaredField { field, default: None, attributes: Attributes::default() }]);
        }
        all(declaration.declarators.iter().map(|declarator| self.field(specifiers, declarator, base.clone())))
    }

    fn field(
        &mut self,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
        base: Declared<'a>,
    ) -> Checked<DeclaredField<'a>> {
        let span = declarator.span;
        let own =
            self.validate_attributes(specifiers.attributes.iter().chain(&declarator.attributes), FIELD_ATTRIBUTES);
        let base = self.vectorized(base, &declarator.attributes)?;
        let declared = self.derive(base, &declarator.derived, span)?;
        if declared.is_reference {
            return Err(self.error(span, "a reference as a member is not supported in OKL"));
        }
        let Some(name) = &declarator.name else {
            return Err(self.error(span, "an unnamed bit-field is not supported in OKL"));
        };
        if let TypeKind::Array(_, None | Some(0)) = declared.ty.kind {
            return Err(self.error(span, "an array member of no size is not supported in OKL"));
        }
        self.require_complete(&declared.ty, span)?;

        let ty = declared.ty.requalified(|qualifiers| qualifiers.restrict = false);
        let mut field = Field::new(Some(name.name.clone()), ty, span);
        field.bit_width = self.bit_width(declarator, &field.ty)?;
        field.alignment = self.declared_alignment(specifiers, declarator)?.max(declared.field_alignment);
        let attributes = Attributes([declared.attributes, own.0].concat());
        Ok(DeclaredField { field, default: declarator.init.as_ref(), attributes })
    }

    fn bit_width(&mut self, declarator: &'a Declarator, ty: &Type) -> Checked<Option<u64>> {
        let Some(written) = &declarator.bit_width else {
            return Ok(None);
        };
        let bits = self.integer_constant(written, "the width of a bit-field")?;
        let widest = match ty.scalar() {
            Some(scalar) if !scalar.is_float() => 8 * scalar.size() as i128,
            _ => 0,
        };
        if !(1..=widest).contains(&bits) {
            return Err(self.error(written.span, format!("{} cannot have {bits} bits", self.describe(ty))));
        }
        Ok(Some(bits as u64))
    }

    /// The positions that lead to the field `name`. There are several if it is within an anonymous member.
    pub fn find_field(&self, record: RecordId, name: &str) -> Option<Vec<usize>> {
        for (position, field) in self.program[record].fields.iter().enumerate() {
            if field.name.as_deref() == Some(name) {
                return Some(vec![position]);
            }
            if field.name.is_none()
                && let Some(anonymous) = field.ty.record()
                && let Some(mut path) = self.find_field(anonymous, name)
            {
                path.insert(0, position);
                return Some(path);
            }
        }
        None
    }

    /// The positions that lead to the field `name` of `ty`, which it is an error not to have.
    pub fn field_path(&mut self, ty: &Type, name: &Ident) -> Checked<Vec<usize>> {
        if let Some(record) = ty.record()
            && let Some(path) = self.find_field(record, &name.name).or_else(|| self.component_alias(record, &name.name))
        {
            return Ok(path);
        }
        let mut error = Diagnostic::error(name.span, format!("{} has no member `{}`", self.describe(ty), name.name));
        if ty.is_pointer() {
            error = error.help("it is a pointer: use `->`");
        } else if let Some(record) = ty.record() {
            let names = self.program[record].fields.iter().filter_map(|field| field.name.as_deref());
            error = error.optional_help(closest(&name.name, names).map(|meant| format!("did you mean `{meant}`?")));
        }
        Err(self.report(error))
    }

    /// Checks `base.name`, which may be a field or a static constant.
    pub fn member(&mut self, base: Expr, name: &Ident, span: Span) -> Checked<Expr> {
        if let Some(Entity::Variable(constant)) = self.member_entity(&base.ty, &name.name)
            && self.program.assume_pure(&base)
        {
            return Ok(self.program.use_of(constant).at(span));
        }
        if base.ty.is_opaque() {
            let kind = ExprKind::ForeignMember(Box::new(base), name.name.clone());
            return Ok(Expr::new(kind, TypeKind::Unknown.into(), span));
        }
        let mut field = base;
        for position in self.field_path(&field.ty, name)? {
            field = self.program.member(field, position);
        }
        Ok(field.at(span))
    }
}
