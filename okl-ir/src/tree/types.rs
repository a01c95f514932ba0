//! Types, and their layout in memory.

use std::rc::Rc;

use super::{Name, Program, RecordId};
use crate::Scalar;
use crate::source::Span;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: TypeKind,
    /// An array has none: its elements have them.
    pub qualifiers: Qualifiers,
    /// The memory that a pointer points into, once a target that needs to know has worked it out.
    pub space: Option<Space>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Scalar(Scalar),
    Pointer(Rc<Type>),
    /// The length is absent until an initialiser gives it.
    Array(Rc<Type>, Option<u64>),
    Record(RecordId),
    /// A type that only the back end's compiler knows.
    Foreign(Name),
    /// The type of an expression that only the back end's compiler can work out.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    Global,
    Shared,
    Constant,
    Private,
}

/// A struct, a union, a built-in vector, or a built-in number that is no [`Scalar`] of the tree.
#[derive(Clone, Debug)]
pub struct Record {
    pub name: Name,
    pub span: Span,
    pub is_union: bool,
    /// The type of a vector's components.
    pub component: Option<Scalar>,
    pub numeric: Option<Numeric>,
    pub fields: Vec<Field>,
    /// `None` until its definition ends, and where a field's type is foreign.
    pub layout: Option<Layout>,
    pub is_defined: bool,
    pub alignment: Option<u64>,
}

/// A type of number that the front end has made a struct of, and whose operations it has made calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    /// [`Scalar::F16`] or [`Scalar::BF16`]. Its one field holds its bits.
    ShortFloat(Scalar),
    /// Its two fields are its real and imaginary parts, which have this type.
    Complex(Scalar),
}

#[derive(Clone, Debug)]
pub struct Field {
    /// `None` for an anonymous struct or union, whose fields are reached through it.
    pub name: Option<Name>,
    pub ty: Type,
    pub span: Span,
    pub offset: u64,
    pub bit_width: Option<u64>,
    pub alignment: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Qualifiers {
    pub constant: bool,
    pub volatile: bool,
    /// `restrict`, `__restrict` or `__restrict__`.
    pub restrict: bool,
}

impl From<TypeKind> for Type {
    fn from(kind: TypeKind) -> Self {
        Self { kind, qualifiers: Qualifiers::default(), space: None }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        TypeKind::Scalar(scalar).into()
    }
}

impl Type {
    pub fn pointer(self) -> Self {
        TypeKind::Pointer(Rc::new(self)).into()
    }

    pub fn array(self, length: u64) -> Self {
        TypeKind::Array(Rc::new(self), Some(length)).into()
    }

    pub fn scalar(&self) -> Option<Scalar> {
        if let TypeKind::Scalar(scalar) = self.kind { Some(scalar) } else { None }
    }

    pub fn record(&self) -> Option<RecordId> {
        if let TypeKind::Record(record) = self.kind { Some(record) } else { None }
    }

    pub fn pointee(&self) -> Option<&Self> {
        if let TypeKind::Pointer(pointee) = &self.kind { Some(pointee) } else { None }
    }

    /// What indexing an array or a pointer gives.
    pub fn element(&self) -> Option<&Self> {
        if let TypeKind::Pointer(element) | TypeKind::Array(element, _) = &self.kind { Some(element) } else { None }
    }

    /// The type itself, or for an array its elements' after every dimension.
    pub fn innermost(&self) -> &Self {
        if let TypeKind::Array(element, _) = &self.kind { element.innermost() } else { self }
    }

    /// The same array, or lack of one, with `change` applied to the type of its innermost elements.
    pub fn with_elements(&self, change: &dyn Fn(Self) -> Self) -> Self {
        match &self.kind {
            TypeKind::Array(element, Some(length)) => element.with_elements(change).array(*length),
            _ => change(self.clone()),
        }
    }

    pub fn is_void(&self) -> bool {
        self.kind == TypeKind::Void
    }

    pub fn is_pointer(&self) -> bool {
        self.pointee().is_some()
    }

    /// The number of elements in each innermost row, if it is an array.
    pub fn row_length(&self) -> Option<u64> {
        let TypeKind::Array(element, length) = &self.kind else { return None };
        if element.is_array() { element.row_length() } else { *length }
    }

    /// The same array, with so many elements in each innermost row.
    #[must_use]
    pub fn with_row_length(&self, length: u64) -> Self {
        match &self.kind {
            TypeKind::Array(row, Some(rows)) if row.is_array() => row.with_row_length(length).array(*rows),
            TypeKind::Array(element, _) => Self::clone(element).array(length),
            _ => self.clone(),
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, TypeKind::Array(..))
    }

    pub fn is_aggregate(&self) -> bool {
        self.is_array() || self.record().is_some()
    }

    pub fn is_integer(&self) -> bool {
        self.scalar().is_some_and(|scalar| !scalar.is_float())
    }

    /// Whether only the back end's compiler knows what can be done with it.
    pub fn is_opaque(&self) -> bool {
        matches!(self.kind, TypeKind::Foreign(_) | TypeKind::Unknown)
    }

    pub fn is_const(&self) -> bool {
        self.innermost().qualifiers.constant
    }

    /// Changes the qualifiers, which for an array are its elements'.
    pub fn requalified(&self, change: impl FnOnce(&mut Qualifiers)) -> Self {
        if let TypeKind::Array(element, length) = &self.kind {
            return TypeKind::Array(Rc::new(element.requalified(change)), *length).into();
        }
        let mut ty = self.clone();
        change(&mut ty.qualifiers);
        ty
    }

    pub fn qualified(&self, more: Qualifiers) -> Self {
        self.requalified(|qualifiers| {
            qualifiers.constant |= more.constant;
            qualifiers.volatile |= more.volatile;
            qualifiers.restrict |= more.restrict;
        })
    }

    pub fn unqualified(&self) -> Self {
        self.requalified(|qualifiers| *qualifiers = Qualifiers::default())
    }

    pub fn constant(&self) -> Self {
        self.requalified(|qualifiers| qualifiers.constant = true)
    }

    pub fn mutable(&self) -> Self {
        self.requalified(|qualifiers| qualifiers.constant = false)
    }

    /// The type of a value of this type: an array becomes a pointer, and qualifiers go.
    pub fn decayed(&self) -> Self {
        match &self.kind {
            TypeKind::Array(element, _) => TypeKind::Pointer(element.clone()).into(),
            _ => self.unqualified(),
        }
    }
}

impl Program {
    /// `None` for a type that is incomplete, foreign or absurdly large.
    pub fn layout(&self, ty: &Type) -> Option<Layout> {
        match &ty.kind {
            TypeKind::Scalar(scalar) => Some(Layout { size: scalar.size() as u64, align: scalar.size() as u64 }),
            TypeKind::Pointer(_) => Some(Layout { size: 8, align: 8 }),
            TypeKind::Array(element, length) => {
                let element = self.layout(element)?;
                let size = element.size.checked_mul((*length)?).filter(|&size| size < 1 << 46)?;
                Some(Layout { size, ..element })
            }
            TypeKind::Record(record) => self[*record].layout,
            TypeKind::Void | TypeKind::Foreign(_) | TypeKind::Unknown => None,
        }
    }

    /// The component type and count of a built-in vector.
    pub fn vector(&self, ty: &Type) -> Option<(Scalar, usize)> {
        let record = &self[ty.record()?];
        Some((record.component?, record.fields.len()))
    }

    /// Which short float `ty` is, if it is one.
    pub fn short_float(&self, ty: &Type) -> Option<Scalar> {
        if let Numeric::ShortFloat(scalar) = self[ty.record()?].numeric? { Some(scalar) } else { None }
    }

    /// The type of the parts of a complex number.
    pub fn complex(&self, ty: &Type) -> Option<Scalar> {
        if let Numeric::Complex(part) = self[ty.record()?].numeric? { Some(part) } else { None }
    }

    /// The type as a message names it.
    pub fn describe(&self, ty: &Type) -> String {
        ty.declare("", &mut |ty| match &ty.kind {
            TypeKind::Record(record) => self[*record].name.to_string(),
            TypeKind::Scalar(scalar) => scalar.name().into(),
            TypeKind::Foreign(name) => name.to_string(),
            TypeKind::Void => "void".into(),
            _ => "auto".into(),
        })
    }
}

impl Type {
    /// C's declaration of `name`, which may be empty, with `base` spelling the type at the bottom.
    pub fn declare(&self, name: &str, base: &mut dyn FnMut(&Self) -> String) -> String {
        self.declare_in(None, name, base)
    }

    fn declare_in(&self, space: Option<Space>, name: &str, base: &mut dyn FnMut(&Self) -> String) -> String {
        let space_word = space.and_then(Space::keyword);
        let Qualifiers { constant, volatile, restrict } = self.qualifiers;
        let mut words = space_word.map(|word| format!("{word} ")).unwrap_or_default();
        if constant {
            words += "const ";
        }
        if volatile {
            words += "volatile ";
        }
        match &self.kind {
            TypeKind::Array(element, length) => {
                // No target allows an empty array.
                let length = length.map(|length| length.max(1).to_string()).unwrap_or_default();
                element.declare_in(space, &format!("{name}[{length}]"), base)
            }
            TypeKind::Pointer(pointee) => {
                let declarator = format!("*{words}{}{name}", if restrict { "__restrict__ " } else { "" });
                let declarator = declarator.trim_end();
                let declarator = if pointee.is_array() { &format!("({declarator})") } else { declarator };
                pointee.declare_in(self.space, declarator, base)
            }
            _ => format!("{words}{} {name}", base(self)).trim_end().to_owned(),
        }
    }
}

impl Space {
    /// Its qualifier in the C dialects that have address spaces.
    pub fn keyword(self) -> Option<&'static str> {
        match self {
            Self::Global => Some("__global"),
            Self::Shared => Some("__local"),
            Self::Constant => Some("__constant"),
            Self::Private => None,
        }
    }
}
