//! Describes a race, and says how to mend it.

use okl_ir::diagnostic::Diagnostic;

use crate::DebugInfo;
use crate::run::{Occurrence, Relation};

impl DebugInfo {
    pub(super) fn race(&self, earlier: &Occurrence, later: &Occurrence, relation: Relation) -> Diagnostic {
        let element = self.element(later);
        let level = if relation == Relation::OtherGroup { "@outer" } else { "@inner" };
        let message = format!("two `{level}` iterations race on {element}");

        let mut note = self.action(earlier.site).to_owned();
        let earlier_element = self.element(earlier);
        if earlier_element != element {
            note += &format!(" as {earlier_element}");
        }
        note += &format!(" {}, with nothing to order the two", self.iteration(earlier));

        let error = self.error("race", later, message, self.action(later.site));
        let error = error.related(self.span(earlier), note).help(self.advice(earlier, later, relation));
        match earlier.call {
            Some(call) if earlier.call != later.call => {
                error.related(self.sites[call].span, "that was within this call")
            }
            _ => error,
        }
    }

    fn advice(&self, earlier: &Occurrence, later: &Occurrence, relation: Relation) -> String {
        if let Some(first) = self.accessed_variable(earlier)
            && let Some(second) = self.accessed_variable(later)
            && first.name != second.name
        {
            return format!(
                "`{}` and `{}` lead to the same memory; give the kernel separate arrays",
                first.name, second.name
            );
        }
        let is_between_loops = relation != Relation::OtherGroup && earlier.loop_number != later.loop_number;
        if is_between_loops {
            self.advice_on_barriers(earlier)
        } else {
            self.advice_on_accesses(earlier, later, relation)
        }
        .into()
    }

    fn advice_on_barriers(&self, earlier: &Occurrence) -> &'static str {
        if !self.adds_barriers {
            "`okl/add_barriers` is off, so put a `@barrier` between the two"
        } else if self.scopes[earlier.scope].no_barrier.is_some() {
            "take `@nobarrier` off the earlier loop, or put a `@barrier` between the two"
        } else {
            "put a `@barrier` between the two"
        }
    }

    fn advice_on_accesses(&self, earlier: &Occurrence, later: &Occurrence, relation: Relation) -> &'static str {
        let accesses = [self.access(earlier.site), self.access(later.site)];
        if accesses.iter().any(|access| access.is_atomic) {
            "`@atomic` guards only against other `@atomic` statements; mark both, or do this in a later loop"
        } else if accesses.iter().all(|access| access.writes && access.reads) {
            "mark the update `@atomic`, or give each iteration a place of its own"
        } else if accesses.iter().all(|access| access.writes && !access.reads) {
            "the two store different values; let one iteration store, or give each a place of its own"
        } else if relation == Relation::OtherGroup {
            "no barrier orders `@outer` iterations; write to another array, or read in a later `@outer` loop"
        } else {
            "read in one `@inner` loop and write in another, so that a barrier can stand between them"
        }
    }
}
