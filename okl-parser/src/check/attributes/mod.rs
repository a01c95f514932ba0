//! Which attributes exist, where each belongs, and their arguments.

mod atomics;
mod loops;

use okl_ir::diagnostic::{Diagnostic, closest};
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, VarId};

use crate::check::{Checked, Checker, all};
use crate::syntax::{self, Attribute, AttributeArgument};

/// Each attribute, what it applies to, and whether it takes arguments.
const ATTRIBUTES: &[(&str, &str, bool)] = &[
    ("atomic", "a statement", false),
    ("barrier", "an empty statement, as in `@barrier;`", true),
    ("dim", "a pointer, an array or a typedef", true),
    ("dimOrder", "a pointer, an array or a typedef", true),
    ("exclusive", "a variable", false),
    ("global", "a pointer", false),
    ("globalPtr", "a pointer", false),
    ("implicitArg", "a parameter", false),
    ("inner", "a `for` loop", true),
    ("kernel", "a function", false),
    ("max_inner_dims", "an `@outer` loop", true),
    ("nobarrier", "an `@inner` loop", false),
    ("outer", "a `for` loop", true),
    ("restrict", "a pointer", false),
    ("shared", "a variable", false),
    ("simd_length", "an `@outer` loop", true),
    ("tile", "a `for` loop", true),
];

/// Attributes that are known to belong where they stand.
#[derive(Clone, Default)]
pub(crate) struct Attributes<'a>(pub Vec<&'a Attribute>);

impl<'a> Attributes<'a> {
    /// The last of that name, so that a variable's overrides its typedef's.
    pub fn get(&self, name: &str) -> Option<&'a Attribute> {
        self.0.iter().rfind(|attribute| &*attribute.name.name == name).copied()
    }
}

impl<'a> Checker<'a> {
    /// Keeps the attributes that are `allowed`, and reports the rest.
    pub fn screen(&mut self, given: impl IntoIterator<Item = &'a Attribute>, allowed: &[&str]) -> Attributes<'a> {
        let mut kept = Vec::new();
        for attribute in given {
            let name = &*attribute.name.name;
            let error = |message| Diagnostic::error(attribute.span, message);
            let problem = match ATTRIBUTES.iter().find(|known| known.0 == name) {
                Some((_, place, _)) if !allowed.contains(&name) => {
                    error(format!("`@{name}` does not belong here")).help(format!("it applies to {place}"))
                }
                Some((.., false)) if !attribute.arguments.is_empty() => error(format!("`@{name}` takes no arguments")),
                Some(_) => {
                    kept.push(attribute);
                    continue;
                }
                None => {
                    let close = closest(name, ATTRIBUTES.iter().map(|known| known.0));
                    let help = close.map(|close| format!("did you mean `@{close}`?"));
                    error(format!("unknown attribute `@{name}`")).optional_help(help)
                }
            };
            self.report(problem);
        }
        Attributes(kept)
    }

    /// The arguments of an attribute that takes from `least` to `most` plain values.
    pub fn values(&mut self, attribute: &'a Attribute, least: usize, most: usize) -> Checked<Vec<&'a syntax::Expr>> {
        let value = |argument: &'a _| if let AttributeArgument::Value(value) = argument { Some(value) } else { None };
        let values: Option<Vec<_>> = attribute.arguments.iter().map(value).collect();
        values.filter(|values| (least..=most).contains(&values.len())).ok_or_else(|| {
            let count = match (least, most) {
                (0, 1) => "at most one value".to_owned(),
                (1, 1) => "one value".to_owned(),
                (1, usize::MAX) => "at least one value".to_owned(),
                _ if least == most => format!("{most} values here"),
                _ => format!("from {least} to {most} values"),
            };
            self.error(attribute.span, format!("`@{}` takes {count}", attribute.name.name))
        })
    }

    /// Records a variable's `@dim` and `@dimOrder`.
    pub fn declare_dimensions(&mut self, variable: VarId, attributes: &Attributes<'a>) -> Checked<()> {
        let (dim, order) = match (attributes.get("dim"), attributes.get("dimOrder")) {
            (None, None) => return Ok(()),
            (None, Some(order)) => return Err(self.error(order.span, "`@dimOrder` needs a `@dim`")),
            (Some(dim), order) => (dim, order),
        };
        self.dimensions.insert(variable, Vec::new());
        if self.program[variable].ty.element().is_none() {
            return Err(self.error(dim.span, "`@dim` applies to a pointer or an array"));
        }
        let extents = self.values(dim, 1, usize::MAX)?;
        let extents = all(extents
            .into_iter()
            .map(|extent| self.integer(extent, "an extent of `@dim`").and_then(|extent| self.copyable(extent))))?;
        let mut positions: Vec<usize> = (0..extents.len()).collect();
        if let Some(order) = order {
            let values = self.values(order, extents.len(), extents.len())?;
            let values =
                all(values.into_iter().map(|value| self.integer_constant(value, "a position of `@dimOrder`")))?;
            if !positions.iter().all(|&position| values.contains(&(position as i128))) {
                let last = extents.len() - 1;
                return Err(self.error(order.span, format!("`@dimOrder` must list each of 0 to {last} once")));
            }
            positions = values.into_iter().map(|value| value as usize).collect();
        }
        self.dimensions.insert(variable, positions.into_iter().map(|at| (at, extents[at].clone())).collect());
        Ok(())
    }

    /// `array(i, j)`, for a variable with `@dim`.
    pub fn dimension_access(
        &mut self,
        array: Expr,
        variable: VarId,
        indices: &'a [syntax::Expr],
        span: Span,
    ) -> Checked<Expr> {
        let dimensions = self.dimensions[&variable].clone();
        let indices = all(indices.iter().map(|index| self.integer(index, "an index")))?;
        let ((slowest, last_extent), faster) = dimensions.split_last().ok_or(crate::check::Reported)?;
        if indices.len() != dimensions.len() {
            let (name, wanted, given) = (&self.program[variable].name, dimensions.len(), indices.len());
            return Err(self.error(span, format!("the `@dim` of `{name}` has {wanted} dimensions, not {given}")));
        }
        let offset = faster.iter().rev().fold(indices[*slowest].clone(), |slower, (position, extent)| {
            indices[*position].clone().binary(BinaryOp::Add, extent.clone().binary(BinaryOp::Mul, slower))
        });
        let shape = (dimensions.len(), self.program.fold_integer(last_extent));
        // The instances of a template share their places.
        let known = self.program.dim_accesses.entry(span).or_insert(shape);
        known.1 = known.1.filter(|_| *known == shape);
        Ok(array.index(offset).at(span))
    }
}
