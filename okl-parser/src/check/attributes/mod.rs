//! OKL's attributes: which exist, where each belongs, and what arguments it takes.

mod atomics;
pub(super) mod dimensions;
mod loop_headers;
mod loops;
pub(super) mod reductions;

use okl_ir::diagnostic::{Diagnostic, closest};
use okl_ir::tree::TuningAttribute;

use crate::check::{Checked, Checker};
use crate::syntax::{self, Attribute, AttributeArgument, GNU_ATTRIBUTES};

struct Known {
    name: &'static str,
    /// What it applies to, in the words of an error message.
    place: &'static str,
    takes_arguments: bool,
}

const ATTRIBUTES: &[Known] = &[
    Known { name: "atomic", place: "a statement", takes_arguments: false },
    Known { name: "barrier", place: "an empty statement, as in `@barrier;`", takes_arguments: true },
    Known { name: "dim", place: "a pointer, an array or a typedef", takes_arguments: true },
    Known { name: "dimOrder", place: "a pointer, an array or a typedef", takes_arguments: true },
    Known { name: "exclusive", place: "a variable", takes_arguments: false },
    Known { name: "global", place: "a pointer", takes_arguments: false },
    Known { name: "globalPtr", place: "a pointer", takes_arguments: false },
    Known { name: "implicitArg", place: "a parameter", takes_arguments: false },
    Known { name: "inner", place: "a `for` loop", takes_arguments: true },
    Known { name: "kernel", place: "a function", takes_arguments: false },
    Known { name: "max_inner_dims", place: "an `@outer` loop", takes_arguments: true },
    Known { name: "nobarrier", place: "an `@inner` loop", takes_arguments: false },
    Known { name: "outer", place: "a `for` loop", takes_arguments: true },
    Known { name: "reduction", place: "an `@outer`, `@inner` or tiled loop", takes_arguments: true },
    Known { name: "restrict", place: "a pointer", takes_arguments: false },
    Known { name: "shared", place: "a variable", takes_arguments: false },
    Known { name: "simd_length", place: "an `@outer` loop", takes_arguments: true },
    Known { name: "tile", place: "a `for` loop", takes_arguments: true },
];

/// Attributes that are known to belong where they stand.
#[derive(Clone, Default)]
pub(crate) struct Attributes<'a>(pub Vec<&'a Attribute>);

impl<'a> Attributes<'a> {
    /// The last attribute of that name, so that one on a variable overrides one on its typedef.
    pub fn get(&self, name: &str) -> Option<&'a Attribute> {
        self.0.iter().rfind(|attribute| &*attribute.name.name == name).copied()
    }
}

impl<'a> Checker<'a> {
    /// Returns those of the `given` attributes that are `allowed` here, and reports the rest.
    pub fn validate_attributes(
        &mut self,
        given: impl IntoIterator<Item = &'a Attribute>,
        allowed: &[&str],
    ) -> Attributes<'a> {
        let mut valid = Vec::new();
        for attribute in given {
            if GNU_ATTRIBUTES.contains(&&*attribute.name.name) {
                continue;
            }
            match attribute_error(attribute, allowed) {
                Some(error) => _ = self.report(error),
                None => valid.push(attribute),
            }
        }
        Attributes(valid)
    }

    /// The arguments of an attribute that takes from `least` to `most` plain values.
    pub fn values(&mut self, attribute: &'a Attribute, least: usize, most: usize) -> Checked<Vec<&'a syntax::Expr>> {
        let mut values = Vec::new();
        for argument in &attribute.arguments {
            if let AttributeArgument::Value(value) = argument {
                values.push(value);
            }
        }
        if values.len() == attribute.arguments.len() && (least..=most).contains(&values.len()) {
            return Ok(values);
        }

        let count = match (least, most) {
            (0, 1) => "at most one value".to_owned(),
            (1, 1) => "one value".to_owned(),
            (1, usize::MAX) => "at least one value".to_owned(),
            _ if least == most => format!("{most} values here"),
            _ => format!("from {least} to {most} values"),
        };
        let name = &*attribute.name.name;
        let written = if GNU_ATTRIBUTES.contains(&name) { name.trim_matches('_').into() } else { format!("@{name}") };
        Err(self.error(attribute.span, format!("`{written}` takes {count}")))
    }

    /// The GNU attributes among `given` that tune one back end's compiler. A bad one is reported and left out.
    pub fn tuning_attributes(&mut self, given: impl IntoIterator<Item = &'a Attribute>) -> Vec<TuningAttribute> {
        let mut tuning = Vec::new();
        for attribute in given {
            let name = &*attribute.name.name;
            if GNU_ATTRIBUTES.contains(&name)
                && name.starts_with("__amdgpu_")
                && let Ok(arguments) = self.tuning_arguments(attribute)
            {
                tuning.push(TuningAttribute { name: name.trim_matches('_').into(), arguments });
            }
        }
        tuning
    }

    fn tuning_arguments(&mut self, attribute: &'a Attribute) -> Checked<Vec<u32>> {
        let mut arguments = Vec::new();
        for value in self.values(attribute, 1, 2)? {
            let number = self.integer_constant(value, "an attribute's argument")?;
            let Ok(number) = u32::try_from(number) else {
                return Err(self.error(value.span, format!("this argument cannot be {number}")));
            };
            arguments.push(number);
        }
        Ok(arguments)
    }
}

/// What is wrong with `attribute` in a place where only those that are `allowed` belong.
fn attribute_error(attribute: &Attribute, allowed: &[&str]) -> Option<Diagnostic> {
    let name = &*attribute.name.name;
    let Some(known) = ATTRIBUTES.iter().find(|known| known.name == name) else {
        let meant = closest(name, ATTRIBUTES.iter().map(|known| known.name));
        let error = Diagnostic::error(attribute.span, format!("unknown attribute `@{name}`"));
        return Some(error.optional_help(meant.map(|meant| format!("did you mean `@{meant}`?"))));
    };
    if !allowed.contains(&name) {
        let error = Diagnostic::error(attribute.span, format!("`@{name}` does not belong here"));
        return Some(error.help(format!("it applies to {}", known.place)));
    }
    if !known.takes_arguments && !attribute.arguments.is_empty() {
        return Some(Diagnostic::error(attribute.span, format!("`@{name}` takes no arguments")));
    }
    None
}
