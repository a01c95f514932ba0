//! Works out a template's arguments by matching its patterns against types.

use okl_ir::tree::{Type, TypeKind};

use crate::check::Checker;
use crate::check::templates::Argument;
use crate::syntax::{self, Base, Derived, Path, Specifiers, TemplateParameter, TypeName, TypeOrExpr};

/// The arguments of a template, as far as they are known.
pub(crate) struct Deduction<'a> {
    parameters: &'a [TemplateParameter],
    known: Vec<Option<Argument>>,
    explicit: usize,
    conflicts: bool,
}

impl<'a> Checker<'a> {
    pub fn deduce_formal(&self, formal: &'a TypeName, value: &Type, deduction: &mut Deduction) -> usize {
        match &formal.declarator.derived[..] {
            [Derived::Reference, rest @ ..] => self.deduce(&formal.specifiers, rest, value, deduction),
            [Derived::Array(_), rest @ ..] => {
                value.element().map_or(0, |element| 1 + self.deduce(&formal.specifiers, rest, element, deduction))
            }
            derived => self.deduce(&formal.specifiers, derived, &value.decayed(), deduction),
        }
    }

    pub fn deduce_arguments(
        &self,
        patterns: &'a [TypeOrExpr],
        arguments: &[Argument],
        deduction: &mut Deduction,
    ) -> usize {
        let mut precision = 0;
        for pair in patterns.iter().zip(arguments) {
            match pair {
                (TypeOrExpr::Type(name), Argument::Type(ty)) => {
                    precision += self.deduce(&name.specifiers, &name.declarator.derived, ty, deduction);
                }
                (TypeOrExpr::Expr(pattern), Argument::Value(value)) => deduction.learn_value(pattern, *value),
                _ => {}
            }
        }
        precision
    }

    /// Matches a pattern against `ty`, and counts the parts of it that are more than a bare parameter.
    fn deduce(
        &self,
        specifiers: &'a Specifiers,
        derived: &'a [Derived],
        ty: &Type,
        deduction: &mut Deduction,
    ) -> usize {
        match (derived, &ty.kind, &specifiers.base) {
            ([Derived::Pointer(_), rest @ ..], TypeKind::Pointer(inner), _) => {
                1 + self.deduce(specifiers, rest, inner, deduction)
            }
            ([Derived::Array(pattern), rest @ ..], TypeKind::Array(inner, length), _) => {
                pattern.iter().zip(length).for_each(|(pattern, &length)| deduction.learn_value(pattern, length.into()));
                1 + self.deduce(specifiers, rest, inner, deduction)
            }
            ([], TypeKind::Record(record), Base::Named(Path { arguments: Some(patterns), .. })) => {
                let arguments = self.instances.get(record).map_or(&[][..], |(_, arguments)| arguments);
                1 + self.deduce_arguments(patterns, arguments, deduction)
            }
            ([], _, Base::Named(path)) => {
                let ty = ty.requalified(|qualifiers| {
                    qualifiers.constant &= !specifiers.qualifiers.constant;
                    qualifiers.volatile &= !specifiers.qualifiers.volatile;
                });
                usize::from(!deduction.learn(path, Argument::Type(ty)))
            }
            _ => 1,
        }
    }
}

impl<'a> Deduction<'a> {
    pub fn new(parameters: &'a [TemplateParameter], explicit: &[Argument]) -> Self {
        let mut known: Vec<_> = explicit.iter().cloned().map(Some).collect();
        known.resize(known.len().max(parameters.len()), None);
        Self { parameters, known, explicit: explicit.len(), conflicts: false }
    }

    /// What is known of each parameter, unless one would have to be two things.
    pub fn outcome(self) -> Option<Vec<Option<Argument>>> {
        (!self.conflicts).then_some(self.known)
    }

    /// Whether `path` is a parameter.
    fn learn(&mut self, path: &Path, argument: Argument) -> bool {
        let Some(position) = self.parameters.iter().position(|parameter| parameter.name.name == path.name.name) else {
            return false;
        };
        self.conflicts |=
            position >= self.explicit && *self.known[position].get_or_insert(argument.clone()) != argument;
        true
    }

    fn learn_value(&mut self, pattern: &syntax::Expr, value: i128) {
        if let syntax::ExprKind::Path(path) = &pattern.kind {
            self.learn(path, Argument::Value(value));
        }
    }
}
