//! Which attributes exist, where each belongs, and their arguments.

mod atomics;
pub(super) mod dimensions;
mod loops;

use okl_ir::diagnostic::{Diagnostic, closest};
use okl_ir::tree::TuningAttribute;

use crate::check::{Checked, Checker};
use crate::syntax::{self, Attribute, AttributeArgument, GNU_ATTRIBUTES};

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
            if GNU_ATTRIBUTES.contains(&name) {
                continue;
            }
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
            let name = &*attribute.name.name;
            let written =
                if GNU_ATTRIBUTES.contains(&name) { name.trim_matches('_').into() } else { format!("@{name}") };
            self.error(attribute.span, format!("`{written}` takes {count}"))
        })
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
