//! Overload resolution: which of several functions suits the arguments of a call best, by C++'s rules.

use std::cmp::Ordering;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, FunctionId, Type};

use crate::check::declarations::functions::Formal;
use crate::check::expressions::conversions::{Fit, pointee_fit};
use crate::check::expressions::places::qualified_type;
use crate::check::names::scope::Overload;
use crate::check::templates::Argument;
use crate::check::{Checked, Checker};

/// A function that can take the arguments of a call.
pub(super) struct Candidate {
    pub function: FunctionId,
    /// There is one for each argument.
    ranks: Vec<Rank>,
    /// This breaks ties: a plain function beats a template, and a template beats one with a less specific pattern.
    specificity: usize,
    /// This breaks the ties that remain: `const T &` is a more specific pattern than `T &`.
    const_patterns: usize,
}

/// How well one argument suits its parameter.
struct Rank {
    fit: Fit,
    /// What the parameter refers to, if it is a reference.
    referent: Option<Type>,
}

impl Rank {
    /// The lesser is the better. Qualifiers decide only between two references to one type, so `const int &` is no worse
    /// than `int`.
    fn compare(&self, other: &Self) -> Ordering {
        let qualifiers = |ty: &Type| u8::from(ty.is_const()) + u8::from(ty.innermost().qualifiers.volatile);
        self.fit.cmp(&other.fit).then_with(|| match (&self.referent, &other.referent) {
            (Some(a), Some(b)) if a.unqualified() == b.unqualified() => qualifiers(a).cmp(&qualifiers(b)),
            _ => Ordering::Equal,
        })
    }
}

impl Candidate {
    pub fn worst_fit(&self) -> Fit {
        self.ranks.iter().map(|rank| rank.fit).max().unwrap_or(Fit::Exact)
    }

    fn beats(&self, other: &Self) -> bool {
        let pairs = || self.ranks.iter().zip(&other.ranks);
        if pairs().any(|(own, other)| own.compare(other).is_gt()) {
            return false;
        }
        if pairs().any(|(own, other)| own.compare(other).is_lt()) {
            return true;
        }
        if self.specificity != other.specificity {
            return self.specificity > other.specificity;
        }
        let bind_alike = pairs().all(|(own, other)| own.referent.is_some() == other.referent.is_some());
        bind_alike && self.const_patterns > other.const_patterns
    }
}

impl Checker<'_> {
    /// Those of `overloads` that can take `arguments`. Only templates can take `explicit` template arguments.
    pub(super) fn candidates(
        &mut self,
        overloads: &[Overload],
        explicit: Option<&[Argument]>,
        arguments: &[&Expr],
        span: Span,
    ) -> Checked<Vec<Candidate>> {
        let mut candidates = Vec::new();
        for &overload in overloads {
            let (function, specificity, const_patterns) = match overload {
                Overload::Function(_) if explicit.is_some() => continue,
                Overload::Function(function) => (function, usize::MAX, 0),
                Overload::Template(template) => {
                    match self.function_instance(template, explicit.unwrap_or_default(), arguments, span)? {
                        Some((instance, specificity)) => (instance, specificity, self.const_patterns(template)),
                        None => continue,
                    }
                }
            };
            if let Some(ranks) = self.ranks(function, arguments) {
                candidates.push(Candidate { function, ranks, specificity, const_patterns });
            }
        }
        Ok(candidates)
    }

    /// How well each of `arguments` suits `function`, or `None` if it cannot take them.
    fn ranks(&self, function: FunctionId, arguments: &[&Expr]) -> Option<Vec<Rank>> {
        let signature = &self.signatures[&function];
        let omitted = signature.formals.get(arguments.len()..)?;
        if omitted.iter().any(|formal| formal.default.is_none()) {
            return None;
        }
        let mut ranks = Vec::with_capacity(arguments.len());
        for (value, formal) in arguments.iter().zip(&signature.formals) {
            let is_object = signature.is_method && ranks.is_empty();
            let fit = self.formal_fit(value, formal, is_object)?;
            ranks.push(Rank { fit, referent: formal.is_reference.then(|| formal.ty.clone()) });
        }
        Some(ranks)
    }

    fn formal_fit(&self, value: &Expr, formal: &Formal, is_object: bool) -> Option<Fit> {
        if !formal.is_reference {
            return self.fit(value, &formal.ty);
        }
        // Unlike any other reference, the object of a member function binds to a temporary without being `const`.
        let fit = if is_object {
            pointee_fit(&qualified_type(value), &formal.ty)?
        } else {
            self.reference_fit(value, &formal.ty)?
        };
        // To bind a more qualified reference is no conversion. `Rank::compare` weighs the qualifiers.
        let binds_directly = value.ty.unqualified() == formal.ty.unqualified();
        Some(if binds_directly { Fit::Exact } else { fit })
    }

    /// The candidate that beats all the others, which it is an error not to have. Returns `None` if there are none.
    pub(super) fn best(&mut self, name: &str, candidates: &[Candidate], span: Span) -> Option<Checked<FunctionId>> {
        let best = candidates.iter().reduce(|best, other| if other.beats(best) { other } else { best })?;
        let unbeaten = candidates.iter().find(|other| other.function != best.function && !best.beats(other));
        let Some(unbeaten) = unbeaten else {
            return Some(Ok(best.function));
        };
        let error = Diagnostic::error(span, format!("this call of `{name}` is ambiguous"))
            .related(self.program[best.function].span, "it could mean this")
            .related(self.program[unbeaten.function].span, "or this")
            .help("cast the arguments to the types that one of them takes");
        Some(Err(self.report(error)))
    }
}
