//! The names of types, and the declarators of variables.

use okl_ir::Scalar;
use okl_ir::source::Span;
use okl_ir::tree::{Space, Type, TypeKind, VarId};

use super::{LineDirectives, Printer};

impl Printer<'_> {
    pub(super) fn scalar_name(&self, scalar: Scalar) -> &'static str {
        match scalar {
            Scalar::I64 => self.dialect.syntax.long,
            Scalar::U64 => self.dialect.syntax.unsigned_long,
            _ => scalar.name(),
        }
    }

    /// The type as a cast spells it.
    pub(super) fn type_name(&self, ty: &Type) -> String {
        self.declarator(ty, "")
    }

    /// The declaration of something called `name`, with no semicolon.
    pub(super) fn declarator(&self, ty: &Type, name: &str) -> String {
        let mut base_name = |base: &Type| match &base.kind {
            TypeKind::Scalar(scalar) => self.scalar_name(*scalar).into(),
            TypeKind::Record(record) => self.names.records[record].to_string(),
            TypeKind::Foreign(name) => name.to_string(),
            TypeKind::Void => "void".into(),
            _ => self.dialect.syntax.deduced_type.into(),
        };
        if self.target.features.generic_pointers {
            with_spaces(ty, &|_| None).declare(name, &mut base_name)
        } else {
            ty.declare(name, &mut base_name)
        }
    }

    /// Names `variable` in the current scope, and gives its declaration.
    pub(super) fn variable(&mut self, id: VarId) -> String {
        let variable = &self.program[id];
        let name = self.names.declare(self.program, id);
        self.locate_variable(id);
        self.declarator(&variable.ty, &name) + &aligned(variable.alignment)
    }

    /// Prepares for a line that declares this variable, in case the compiler does not know its type.
    pub(super) fn locate_variable(&mut self, id: VarId) {
        let variable = &self.program[id];
        self.locate_declaration(&variable.ty, variable.span);
    }

    /// As [`locate_variable`](Self::locate_variable), for anything that is declared at `span`.
    pub(super) fn locate_declaration(&mut self, ty: &Type, span: Span) {
        let mut base = ty;
        while let Some(element) = base.element() {
            base = element;
        }
        if base.is_opaque() && self.line_directives == LineDirectives::Everywhere {
            self.anchor_words_of(span);
        }
    }
}

/// The attribute that asks for an alignment, with a space before it.
pub fn aligned(alignment: Option<u64>) -> String {
    match alignment {
        Some(bytes) => format!(" __attribute__((aligned({bytes})))"),
        None => String::new(),
    }
}

/// `ty` with the address space of each of its pointers changed.
pub fn with_spaces(ty: &Type, change: &dyn Fn(Option<Space>) -> Option<Space>) -> Type {
    match &ty.kind {
        TypeKind::Pointer(pointee) => {
            let kind = TypeKind::Pointer(with_spaces(pointee, change).into());
            Type { kind, qualifiers: ty.qualifiers, space: change(ty.space) }
        }
        TypeKind::Array(element, length) => TypeKind::Array(with_spaces(element, change).into(), *length).into(),
        _ => ty.clone(),
    }
}
