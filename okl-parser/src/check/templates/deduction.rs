//! Template argument deduction, which learns a template's arguments by matching its patterns against types.
//!
//! Each match also returns the pattern's *specificity*, which counts its parts that are more than a bare parameter.
//! That of `T` is 0 and that of `T *` is 1. Of two templates that fit equally well, the more specific is chosen.

use okl_ir::tree::{Type, TypeKind};

use crate::check::Checker;
use crate::check::names::scope::standard_name;
use crate::check::templates::Argument;
use crate::syntax::{self, Base, Derived, Path, Specifiers, TemplateParameter, TypeName, TypeOrExpr};

/// The arguments of a template, as far as they are known.
pub(crate) struct Deduction<'a> {
    parameters: &'a [TemplateParameter],
    known: Vec<Option<Argument>>,
    /// How many of the first arguments were written out, and so are not deduced.
    explicit: usize,
    /// Whether one parameter has been matched with two different arguments.
    conflicts: bool,
}

impl<'a> Checker<'a> {
    /// Matches a function's parameter against the type of its argument.
    pub fn deduce_formal(&self, formal: &'a TypeName, value: &Type, deduction: &mut Deduction) -> usize {
        match &formal.declarator.derived[..] {
            [Derived::Reference, rest @ ..] => self.deduce(&formal.specifiers, rest, value, deduction),
            [Derived::Array(_), rest @ ..] => match value.element() {
                Some(element) => 1 + self.deduce(&formal.specifiers, rest, element, deduction),
                None => 0,
            },
            derived => self.deduce(&formal.specifiers, derived, &value.decayed(), deduction),
        }
    }

    /// Matches the patterns of `S<T *, N>` against the arguments of an instance of `S`.
    pub fn deduce_arguments(
        &self,
        patterns: &'a [TypeOrExpr],
        arguments: &[Argument],
        deduction: &mut Deduction,
    ) -> usize {
        let mut specificity = 0;
        for pair in patterns.iter().zip(arguments) {
            match pair {
                (TypeOrExpr::Type(name), Argument::Type(ty)) => {
                    specificity += self.deduce(&name.specifiers, &name.declarator.derived, ty, deduction);
                }
                (TypeOrExpr::Expr(pattern), Argument::Value(value)) => deduction.learn_value(pattern, *value),
                _ => {}
            }
        }
        specificity
    }

    /// Matches the pattern that `specifiers` and `derived` spell against `ty`.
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
                if let (Some(pattern), Some(length)) = (pattern, *length) {
                    deduction.learn_value(pattern, length.into());
                }
                1 + self.deduce(specifiers, rest, inner, deduction)
            }
            ([], TypeKind::Record(record), Base::Named(path @ Path { arguments: Some(patterns), .. })) => {
                let names_complex = &*path.name.name == "complex" && standard_name(path).is_some();
                match (self.program.complex(ty), self.instances.get(record)) {
                    (Some(part), _) if names_complex => {
                        1 + self.deduce_arguments(patterns, &[Argument::Type(part.into())], deduction)
                    }
                    (_, Some((_, arguments))) if !names_complex || self.find_path(path).is_some() => {
                        1 + self.deduce_arguments(patterns, arguments, deduction)
                    }
                    _ => 1,
                }
            }
            ([], _, Base::Named(path)) => {
                // A qualifier that the pattern spells is no part of the parameter.
                let ty = ty.requalified(|qualifiers| {
                    qualifiers.constant &= !specifiers.qualifiers.constant;
                    qualifiers.volatile &= !specifiers.qualifiers.volatile;
                });
                let is_bare_parameter = deduction.learn(path, Argument::Type(ty));
                if is_bare_parameter { 0 } else { 1 }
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

    /// What is known of each parameter, or `None` if one would have to be two things.
    pub fn outcome(self) -> Option<Vec<Option<Argument>>> {
        (!self.conflicts).then_some(self.known)
    }

    /// Notes that the parameter that `path` names is `argument`. Returns whether `path` names a parameter at all.
    fn learn(&mut self, path: &Path, argument: Argument) -> bool {
        let Some(position) = self.parameters.iter().position(|parameter| parameter.name.name == path.name.name) else {
            return false;
        };
        if position >= self.explicit {
            match &self.known[position] {
                Some(earlier) => self.conflicts |= *earlier != argument,
                None => self.known[position] = Some(argument),
            }
        }
        true
    }

    fn learn_value(&mut self, pattern: &syntax::Expr, value: i128) {
        if let syntax::ExprKind::Path(path) = &pattern.kind {
            self.learn(path, Argument::Value(value));
        }
    }
}
