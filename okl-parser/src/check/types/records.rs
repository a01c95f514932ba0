//! Structs, unions and enums.

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::diagnostic::{Diagnostic, closest};
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Field, Record, RecordId, Storage, Type, TypeKind, VarId};

use crate::check::attributes::Attributes;
use crate::check::attributes::dimensions::Shaped;
use crate::check::names::scope::{Entity, ScopeKind, Tag};
use crate::check::types::members::Structure;
use crate::check::{Checked, Checker, all};
use crate::syntax::{self, Base, Declarator, Ident, Item, Keyword, Name};

const FIELD_ATTRIBUTES: &[&str] = &["restrict", "global", "globalPtr", "shared", "dim", "dimOrder"];

/// A field, with the parts of its declaration that can be checked only once the struct is complete.
struct DeclaredField<'a> {
    field: Field,
    default: Option<&'a syntax::Expr>,
    attributes: Attributes<'a>,
}

impl<'a> Checker<'a> {
    pub fn record(&mut self, record: &'a syntax::Record, name_hint: Option<&Name>) -> Checked<Type> {
        let earlier = record.name.as_ref().and_then(|name| match record.members {
            Some(_) => self.scopes[self.scope.0].tags.get(&name.name).cloned(),
            None => self.find_tag(&name.name),
        });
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

    pub fn declare_tag(&mut self, name: Option<&Ident>, tag: Tag) {
        self.scopes[self.scope.0].tags.extend(name.map(|name| (name.name.clone(), tag)));
    }

    pub fn define_record(&mut self, id: RecordId, record: &'a syntax::Record) -> Checked<Type> {
        let ty = Type::from(TypeKind::Record(id));
        let Some(members) = &record.members else { return Ok(ty) };
        if self.program[id].is_defined || self.structures.contains_key(&id) {
            let error = Diagnostic::error(record.span, format!("{} is defined twice", self.describe(&ty)));
            return Err(self.report(error.related(self.program[id].span, "first defined here")));
        }
        let scope = self.new_scope_of_kind(self.scope, ScopeKind::Struct);
        self.structures.insert(id, Structure::new(scope));
        let defined = self.within(scope, |this| {
            this.declare_tag(record.name.as_ref(), Tag { ty: ty.clone(), enumerators: None });
            let fields = all(members.iter().map(|member| this.fields(member)));
            this.program[id].alignment = this.alignment(record.alignment.as_deref())?;
            let fields: Vec<DeclaredField> = fields?.into_iter().flatten().collect();
            this.program.define_record(id, fields.iter().map(|declared| declared.field.clone()).collect());
            this.declare_field_shapes(id, &fields);
            this.declare_members(id, members, fields.iter().map(|declared| declared.default).collect())
        });
        // As in C, a struct that is declared within another is visible after it.
        for (name, tag) in self.scopes[scope.0].tags.clone() {
            if self.find_tag(&name).is_none() {
                self.scopes[self.scope.0].tags.insert(name, tag);
            }
        }
        defined.inspect_err(|_| record.name.iter().for_each(|name| self.poison(name))).map(|()| ty)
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

    /// The fields that `item` declares. Anything else but a function is declared now.
    fn fields(&mut self, item: &'a Item) -> Checked<Vec<DeclaredField<'a>>> {
        let member = match item {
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
        let specifiers = &member.specifiers;
        let base = self.base_type(specifiers, None)?;
        if member.declarators.is_empty() && matches!(&specifiers.base, Base::Record(inner) if inner.name.is_none()) {
            let field = Field::new(None, base.ty, member.span);
            return Ok(vec![DeclaredField { field, default: None, attributes: Attributes::default() }]);
        }
        all(member.declarators.iter().map(|declarator| {
            let own = self.screen(specifiers.attributes.iter().chain(&declarator.attributes), FIELD_ATTRIBUTES);
            let base = self.vectorized(base.clone(), &declarator.attributes)?;
            let declared = self.derive(base, &declarator.derived, declarator.span)?;
            let unsupported = match &declared.ty.kind {
                _ if declared.is_reference => Some("a reference as a member"),
                _ if declarator.name.is_none() => Some("an unnamed bit-field"),
                TypeKind::Array(_, None | Some(0)) => Some("an array member of no size"),
                _ => None,
            };
            if let Some(what) = unsupported {
                return Err(self.error(declarator.span, format!("{what} is not supported in OKL")));
            }
            self.require_complete(&declared.ty, declarator.span)?;
            let ty = declared.ty.requalified(|qualifiers| qualifiers.restrict = false);
            let field = Field {
                bit_width: self.bit_width(declarator, &ty)?,
                alignment: self
                    .alignment(declarator.alignment.as_deref().or(specifiers.alignment.as_deref()))?
                    .max(declared.field_alignment),
                ..Field::new(declarator.name.as_ref().map(|name| name.name.clone()), ty, declarator.span)
            };
            let attributes = Attributes([declared.attributes, own.0].concat());
            Ok(DeclaredField { field, default: declarator.init.as_ref(), attributes })
        }))
    }

    fn bit_width(&mut self, declarator: &'a Declarator, ty: &Type) -> Checked<Option<u64>> {
        let Some(width) = &declarator.bit_width else { return Ok(None) };
        let most = ty.scalar().filter(|scalar| !scalar.is_float()).map_or(0, |scalar| 8 * scalar.size() as i128);
        match self.integer_constant(width, "the width of a bit-field")? {
            bits if (1..=most).contains(&bits) => Ok(Some(bits as u64)),
            bits => Err(self.error(width.span, format!("{} cannot have {bits} bits", self.describe(ty)))),
        }
    }

    /// The positions that lead to a field, through any anonymous members.
    pub fn find_field(&self, record: RecordId, name: &str) -> Option<Vec<usize>> {
        self.program[record].fields.iter().enumerate().find_map(|(position, field)| match &field.name {
            Some(own) => (&**own == name).then(|| vec![position]),
            None => Some([vec![position], self.find_field(field.ty.record()?, name)?].concat()),
        })
    }

    pub fn field_path(&mut self, ty: &Type, name: &Ident) -> Checked<Vec<usize>> {
        let found = ty.record().and_then(|id| self.find_field(id, &name.name).or(self.component_alias(id, &name.name)));
        found.ok_or_else(|| {
            let error = Diagnostic::error(name.span, format!("{} has no member `{}`", self.describe(ty), name.name));
            let fields = ty.record().into_iter().flat_map(|id| &self.program[id].fields);
            let help = match closest(&name.name, fields.filter_map(|field| field.name.as_deref())) {
                _ if ty.is_pointer() => Some("it is a pointer: use `->`".to_owned()),
                close => close.map(|close| format!("did you mean `{close}`?")),
            };
            self.report(error.optional_help(help))
        })
    }

    pub fn member(&mut self, base: Expr, name: &Ident, span: Span) -> Checked<Expr> {
        if let Some(Entity::Variable(constant)) =
            self.member_entity(&base.ty, &name.name).filter(|_| self.program.assume_pure(&base))
        {
            return Ok(self.program.use_of(constant).at(span));
        }
        if base.ty.is_opaque() {
            let kind = ExprKind::ForeignMember(Box::new(base), name.name.clone());
            return Ok(Expr::new(kind, TypeKind::Unknown.into(), span));
        }
        let path = self.field_path(&base.ty, name)?;
        Ok(path.into_iter().fold(base, |base, position| self.program.member(base, position)).at(span))
    }

    /// An enum is its integer type, and each enumerator a constant.
    pub fn enumeration(&mut self, enumeration: &'a syntax::Enum) -> Checked<Type> {
        let underlying = enumeration.underlying.as_ref().map(|name| self.type_name(name)).transpose()?;
        let fixed = underlying.and_then(|declared| declared.ty.scalar()).filter(|scalar| !scalar.is_float());
        let Some(enumerators) = &enumeration.enumerators else {
            let known = enumeration.name.as_ref().and_then(|name| self.find_tag(&name.name));
            return Ok(known.map_or(fixed.unwrap_or(Scalar::I32).into(), |tag| tag.ty));
        };
        let (outer, members) = (self.scope, self.new_scope(self.scope));
        let mut constants: Vec<(VarId, i128)> = Vec::new();
        // The value of the previous enumerator, if only the back end's compiler knows it.
        let mut foreign: Option<Expr> = None;
        for (name, written) in enumerators {
            let given = written.as_ref().and_then(|written| self.within(members, |this| this.expr(written)).ok());
            foreign = match &given {
                Some(given) if self.is_foreign_constant(given) => {
                    Some(given.clone().cast(fixed.unwrap_or(Scalar::I32)))
                }
                Some(_) => None,
                None => foreign.map(|previous| previous.binary(BinaryOp::Add, Expr::int(1))),
            };
            let entity = match &foreign {
                Some(value) => Entity::Value(self.copyable(value.clone())?),
                None => {
                    let next = constants.last().map_or(0, |(_, last)| last + 1);
                    let value =
                        given.and_then(|given| self.integer_value(&given, "an enumerator").ok()).unwrap_or(next);
                    let scalar = fixed.unwrap_or(type_that_holds([value].into_iter()));
                    let constant = self.program.local(name.name.clone(), Type::from(scalar).constant(), name.span);
                    self.program[constant].storage = Storage::Static;
                    self.program[constant].constant = Some(Constant::from_integer(scalar, value).into());
                    constants.push((constant, value));
                    Entity::Variable(constant)
                }
            };
            self.scopes[members.0].names.insert(name.name.clone(), entity.clone());
            if !enumeration.scoped {
                _ = self.within(outer, |this| this.bind(name, entity));
            }
        }
        // After the closing brace, every enumerator has the type of the whole.
        let scalar = fixed.unwrap_or(type_that_holds(constants.iter().map(|&(_, value)| value)));
        let ty = Type::from(scalar);
        for (constant, value) in constants {
            self.program[constant].ty = ty.constant();
            self.program[constant].constant = Some(Constant::from_integer(scalar, value).into());
        }
        self.declare_tag(enumeration.name.as_ref(), Tag { ty: ty.clone(), enumerators: Some(members) });
        Ok(ty)
    }
}

fn type_that_holds(values: impl Iterator<Item = i128> + Clone) -> Scalar {
    let fits =
        |&scalar: &Scalar| values.clone().all(|value| Constant::from_integer(scalar, value).integer() == Some(value));
    [Scalar::I32, Scalar::U32, Scalar::I64].into_iter().find(fits).unwrap_or(Scalar::U64)
}
