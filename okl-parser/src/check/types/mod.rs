//! Types. This file builds them from specifiers and declarators.

mod defaults;
mod enums;
pub(super) mod members;
mod records;
mod vectors;

use std::rc::Rc;

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{Numeric, Type, TypeKind};

use crate::check::expressions::places::{is_lvalue, qualified_type};
use crate::check::names::scope::{Entity, spelling, standard_name};
use crate::check::{Checked, Checker};
use crate::limits;
use crate::syntax::{self, Attribute, Base, Declarator, Derived, Name, Path, Specifiers, TypeName, TypeOf};

const COMMON_TYPES: &[&str] =
    &["bool", "char", "short", "int", "long", "unsigned", "float", "double", "size_t", "void"];

/// A type as a declaration gives it. With `auto`, the type at the bottom is `Unknown`.
#[derive(Clone)]
pub(crate) struct Declared<'a> {
    pub ty: Type,
    /// Whether it is a reference to `ty`.
    pub is_reference: bool,
    /// The attributes that came with a typedef.
    pub attributes: Vec<&'a Attribute>,
    /// The alignment of a GNU vector as a field, which may be more than that of the built-in type that stands for it.
    pub field_alignment: Option<u64>,
}

impl From<Type> for Declared<'_> {
    fn from(ty: Type) -> Self {
        Self { ty, is_reference: false, attributes: Vec::new(), field_alignment: None }
    }
}

impl<'a> Checker<'a> {
    /// The type in a cast, a `sizeof` or a template's arguments.
    pub fn type_name(&mut self, name: &'a TypeName) -> Checked<Declared<'a>> {
        let attributes = name.specifiers.attributes.iter().chain(&name.declarator.attributes);
        self.validate_attributes(attributes, &["restrict", "global", "globalPtr", "shared"]);
        let base = self.base_type(&name.specifiers, None)?;
        let base = self.vectorized(base, &name.declarator.attributes)?;
        self.derive(base, &name.declarator.derived, name.declarator.span)
    }

    /// The type that `specifiers` give. A struct that has no name of its own is called `name_hint`.
    pub fn base_type(&mut self, specifiers: &'a Specifiers, name_hint: Option<&Name>) -> Checked<Declared<'a>> {
        let mut declared = match &specifiers.base {
            Base::Words(words) => self.keyword_type(words, specifiers.span)?.into(),
            Base::Auto => Type::from(TypeKind::Unknown).into(),
            Base::TypeOf(expr, form) => self.type_of(expr, *form)?,
            Base::Named(path) => self.named_type(path)?,
            Base::Record(record) => self.record(record, name_hint)?.into(),
            Base::Enum(enumeration) => self.enumeration(enumeration)?.into(),
        };
        // A qualifier applies to the reference itself, where it means nothing.
        if !declared.is_reference {
            declared.ty = declared.ty.qualified(specifiers.qualifiers);
        }
        self.vectorized(declared, &specifiers.attributes)
    }

    /// Checks `decltype` or `typeof`.
    fn type_of(&mut self, expr: &'a syntax::Expr, form: TypeOf) -> Checked<Declared<'a>> {
        let value = self.expr(expr)?;
        let is_reference = match (form, &expr.kind) {
            (TypeOf::Name, syntax::ExprKind::Path(path)) => matches!(self.resolve(path)?, Some(Entity::Reference(_))),
            (TypeOf::Expression, _) => is_lvalue(&value) && !value.ty.is_opaque(),
            _ => false,
        };
        let ty = if is_reference { qualified_type(&value) } else { value.ty };
        Ok(Declared { is_reference, ..ty.into() })
    }

    /// The type that keywords such as `unsigned long int` spell, in any order.
    fn keyword_type(&mut self, words: &[Name], span: Span) -> Checked<Type> {
        let has = |word: &str| words.iter().any(|other| &**other == word);
        let mut rest: Vec<&str> = words.iter().map(|word| &**word).collect();
        rest.retain(|word| !matches!(*word, "signed" | "unsigned"));
        rest.sort_unstable();
        if rest.iter().filter(|&&word| word == "long").count() == 3 && !has("double") {
            self.warning(span, "`long long long` is taken to mean `long long`");
            rest.dedup();
        }

        let is_unsigned = has("unsigned");
        let choose = |signed, unsigned| Some(if is_unsigned { unsigned } else { signed });
        let scalar = match rest[..] {
            _ if is_unsigned && has("signed") => None,
            ["void"] if words.len() == 1 => return Ok(TypeKind::Void.into()),
            ["bool"] if !is_unsigned => Some(Scalar::Bool),
            ["float"] if !is_unsigned => Some(Scalar::F32),
            ["double"] if !is_unsigned => Some(Scalar::F64),
            ["char"] => choose(Scalar::I8, Scalar::U8),
            ["short"] | ["int", "short"] => choose(Scalar::I16, Scalar::U16),
            [] | ["int"] => choose(Scalar::I32, Scalar::U32),
            ["long"] | ["long", "long"] | ["int", "long"] | ["int", "long", "long"] => choose(Scalar::I64, Scalar::U64),
            ["double", "long"] => return Err(self.error(span, "GPUs have no `long double`; use `double`")),
            _ => None,
        };
        match scalar {
            Some(scalar) => Ok(scalar.into()),
            None => Err(self.error(span, format!("`{}` is not a type", words.join(" ")))),
        }
    }

    fn named_type(&mut self, path: &'a Path) -> Checked<Declared<'a>> {
        match self.resolve(path)? {
            Some(Entity::Type(declared)) => return Ok(declared),
            Some(Entity::RecordTemplate(template)) => return Ok(self.record_instance(template, path)?.into()),
            Some(_) => return Err(self.error(path.span, format!("`{}` is not a type", path.name.name))),
            None => {}
        }
        if let Some(ty) = self.builtin_type(path)? {
            return Ok(ty.into());
        }
        if !self.passes_through(path) {
            return Err(self.undeclared(path, "type", COMMON_TYPES));
        }
        let foreign = TypeKind::Foreign(self.foreign_spelling(path)?);
        Ok(Type::from(foreign).into())
    }

    pub fn builtin_type(&mut self, path: &'a Path) -> Checked<Option<Type>> {
        let Some(name) = standard_name(path) else { return Ok(None) };
        Ok(match name {
            "complex" => self.complex_named(path)?,
            "float16_t" => Some(self.numeric_type(Numeric::ShortFloat(Scalar::F16))),
            "bfloat16_t" => Some(self.numeric_type(Numeric::ShortFloat(Scalar::BF16))),
            _ if let Some(Entity::Type(declared)) = self.library_entity(name) => Some(declared.ty),
            _ => builtin_scalar(name).map(Type::from).or_else(|| self.vector_named(name)),
        })
    }

    /// The text of `path` for the back end's compiler, with its template arguments worked out.
    pub fn foreign_spelling(&mut self, path: &'a Path) -> Checked<Name> {
        let Some(arguments) = &path.arguments else { return Ok(spelling(path)) };
        let arguments = self.template_arguments(arguments)?;
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.describe(&self.program)).collect();
        let member = path.member.as_ref().map(|member| format!("::{}", member.name)).unwrap_or_default();
        Ok(format!("{}<{}>{member}", spelling(path), arguments.join(", ")).into())
    }

    /// Applies a declarator's pointers, arrays and reference to `declared`.
    pub fn derive(&mut self, mut declared: Declared<'a>, derived: &'a [Derived], span: Span) -> Checked<Declared<'a>> {
        for step in derived.iter().rev() {
            declared.ty = match step {
                Derived::Reference => {
                    declared.is_reference = true;
                    continue;
                }
                _ if declared.is_reference => return Err(self.error(span, "a reference has no pointers or arrays")),
                Derived::Pointer(qualifiers) => {
                    declared.field_alignment = None;
                    declared.ty.pointer().qualified(*qualifiers)
                }
                Derived::Array(length) => self.array_type(declared.ty, length.as_ref(), span)?,
                Derived::Function(_) => {
                    let error = Diagnostic::error(span, "function pointers are not supported in OKL");
                    return Err(self.report(error.help("not every GPU has them; choose the function with a define")));
                }
            };
        }
        if self.nesting_of(&declared.ty) > limits::NESTING {
            return Err(self.error(span, format!("this type is nested more than {} deep", limits::NESTING)));
        }
        if !declared.is_reference {
            self.imply_defaults(&declared.ty, span)?;
        }
        Ok(declared)
    }

    /// How many pointers, arrays and structs deep `ty` is. Later passes recurse this far.
    pub fn nesting_of(&self, ty: &Type) -> usize {
        match ty.element() {
            Some(element) => 1 + self.nesting_of(element),
            None => self.structure_of(ty).map_or(0, |structure| structure.nesting),
        }
    }

    fn array_type(&mut self, element: Type, length: Option<&'a syntax::Expr>, span: Span) -> Checked<Type> {
        let Some(written) = length else {
            self.require_complete(&element, span)?;
            return Ok(TypeKind::Array(Rc::new(element), None).into());
        };
        let length = self.expr(written)?.at(written.span);
        if let Some(foreign) = self.foreign_array(&element, &length) {
            return Ok(foreign);
        }
        let value = self.integer_value(&length, "the size of an array")?;
        let Ok(length) = u64::try_from(value) else {
            return Err(self.error(written.span, format!("the size of this array is {value}")));
        };
        self.require_complete(&element, span)?;
        Ok(element.array(length))
    }

    /// Fails unless a value of type `ty` has a size, which may be one that only the back end's compiler knows.
    pub fn require_complete(&mut self, ty: &Type, span: Span) -> Checked<()> {
        if self.program.layout(ty).is_some() {
            return Ok(());
        }
        let innermost = ty.innermost();
        // A struct that is defined and has no layout holds something foreign.
        let is_foreign = innermost.is_opaque() || innermost.record().is_some_and(|id| self.program[id].is_defined);
        let problem = if matches!(ty.kind, TypeKind::Array(_, None)) {
            "has no size"
        } else if self.program.layout(innermost).is_some() {
            "is too large"
        } else if is_foreign {
            return Ok(());
        } else {
            "is an incomplete type"
        };
        Err(self.error(span, format!("{} {problem}", self.describe(ty))))
    }

    /// The alignment that a declaration asks for. One on the declarator overrides one among the specifiers.
    pub fn declared_alignment(
        &mut self,
        specifiers: &'a Specifiers,
        declarator: &'a Declarator,
    ) -> Checked<Option<u64>> {
        self.alignment(declarator.alignment.as_deref().or(specifiers.alignment.as_deref()))
    }

    pub fn alignment(&mut self, expr: Option<&'a syntax::Expr>) -> Checked<Option<u64>> {
        let Some(expr) = expr else {
            return Ok(None);
        };
        match u64::try_from(self.integer_constant(expr, "an alignment")?) {
            Ok(alignment) if alignment.is_power_of_two() && alignment <= 1 << 20 => Ok(Some(alignment)),
            _ => Err(self.error(expr.span, "an alignment must be a power of two")),
        }
    }
}

pub(crate) fn builtin_scalar(name: &str) -> Option<Scalar> {
    Some(match name {
        "int8_t" => Scalar::I8,
        "uint8_t" | "uchar" => Scalar::U8,
        "int16_t" => Scalar::I16,
        "uint16_t" | "ushort" | "char16_t" => Scalar::U16,
        "int32_t" | "wchar_t" => Scalar::I32,
        "uint32_t" | "uint" | "char32_t" => Scalar::U32,
        "int64_t" | "ptrdiff_t" | "ssize_t" | "intptr_t" => Scalar::I64,
        "uint64_t" | "size_t" | "uintptr_t" | "ulong" => Scalar::U64,
        _ => return None,
    })
}
