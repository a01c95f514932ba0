//! Puts findings into words.

mod elements;
mod races;

use okl_ir::diagnostic::{Diagnostic, LocatedDiagnostic};
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use rustc_hash::FxHashSet;

use crate::DebugInfo;
use crate::debug_info::{Event, MemoryKind, Parameter, Purpose};
use crate::run::{Finding, InvalidAccess, Occurrence};

/// Leaves out a race that is another seen from its other end, and a read that is only too early for its write.
pub fn report(debug_info: &DebugInfo, findings: &[Finding]) -> Vec<LocatedDiagnostic> {
    let mut sites_that_race = FxHashSet::default();
    for finding in findings {
        if let Finding::Race(race) = finding
            && let Some((earlier, _)) = &race.earlier
        {
            sites_that_race.insert(earlier.site);
        }
    }

    let mut racing_pairs = FxHashSet::default();
    let mut diagnostics = Vec::new();
    for finding in findings {
        let diagnostic = match finding {
            Finding::Race(race) => {
                // With no earlier access, the iteration has only met its own, which another's race had disguised.
                let Some((earlier, relation)) = &race.earlier else { continue };
                let earlier_span = debug_info.span(earlier);
                let later_span = debug_info.span(&race.later);
                let is_mirror = racing_pairs.contains(&(later_span, earlier_span));
                racing_pairs.insert((earlier_span, later_span));
                if is_mirror {
                    continue;
                }
                debug_info.race(earlier, &race.later, *relation)
            }
            Finding::UninitializedUse { read: Some(read), .. } if sites_that_race.contains(&read.site) => continue,
            Finding::UninitializedUse { read, used, .. } => {
                debug_info.uninitialized_use(read.as_ref().unwrap_or(used), used)
            }
            Finding::InvalidAccess(reason, access) => debug_info.invalid_access(*reason, access),
            Finding::BarrierDivergence(iterations) => debug_info.barrier_divergence(iterations),
            Finding::Alias(access, parameters) => debug_info.alias(access, parameters),
            Finding::Fault(occurrence, numbers) => debug_info.fault(occurrence, *numbers),
        };
        diagnostics.push(diagnostic.locate(&debug_info.sources));
    }
    diagnostics
}

impl DebugInfo {
    fn invalid_access(&self, reason: InvalidAccess, access: &Occurrence) -> Diagnostic {
        let element = self.element(access);
        let variable = self.accessed_variable(access);
        let (message, help) = match reason {
            InvalidAccess::OutOfBounds { pointee, bytes } => {
                (format!("{element} is out of bounds"), self.describe_bounds(pointee, bytes))
            }
            InvalidAccess::Null => {
                let message = match variable {
                    Some(variable) => format!("{element} is used, but `{}` is null or empty", variable.name),
                    None => "this pointer is null".into(),
                };
                (message, "test the pointer first, or give it memory".into())
            }
            InvalidAccess::Wild => (
                "this pointer leads to no memory of the device".into(),
                "it may be far out of bounds, or point at a variable of a helper that has returned".into(),
            ),
            InvalidAccess::ReadOnly => (format!("{element} is a constant"), "write to a copy of it".into()),
            InvalidAccess::Misaligned { alignment } => (
                format!("the address of {element} is not a multiple of {alignment}, as this access needs"),
                "use an aligned offset, or the array's own element type".into(),
            ),
        };
        let error = self.error(reason.code(), access, message, self.action(access.site)).help(help);
        match variable {
            Some(variable) if variable.kind != MemoryKind::Global => error.related(variable.span, "declared here"),
            _ => error,
        }
    }

    fn alias(&self, access: &Occurrence, [own, other]: &[Parameter; 2]) -> Diagnostic {
        let message = format!("{} is also reached through `{}`, and is written", self.element(access), other.name);
        let promised = if own.is_restrict { own } else { other };
        self.error("restrict", access, message, self.action(access.site))
            .help("pass memory that does not overlap, or take `@restrict` off both parameters")
            .related(promised.span, "this promises that no other argument reaches its memory")
    }

    fn uninitialized_use(&self, read: &Occurrence, used: &Occurrence) -> Diagnostic {
        let element = match &self.sites[read.site].event {
            Event::Variable(name) => format!("`{name}`"),
            _ => self.element(read),
        };
        let help = match self.accessed_variable(read).map(|variable| variable.kind) {
            Some(MemoryKind::Shared) => {
                "`@shared` memory starts out undefined in each `@outer` iteration; write it in an earlier `@inner` loop"
            }
            Some(MemoryKind::Exclusive) => {
                "each iteration has an `@exclusive` value of its own; assign it in every iteration that uses it"
            }
            _ => "give it a value where it is declared",
        };
        let consequence = match self.sites[used.site].event {
            Event::Use(Purpose::Branch) => "decides what happens",
            Event::Use(Purpose::Address) => "goes into an address",
            Event::Use(Purpose::Output) => "is printed",
            _ => "reaches global memory",
        };
        let message = format!("{element} is read, but nothing has written it");
        let note = format!("the value {consequence} here, {}", self.iteration(used));
        self.error("uninitialized", read, message, "read").help(help).related(self.span(used), note)
    }

    fn barrier_divergence(&self, [(often, most), (seldom, fewest)]: &[(Occurrence, u64); 2]) -> Diagnostic {
        let arrivals = |iteration: &Occurrence, count: u64| match count {
            0 => format!("never {}", self.iteration(iteration)),
            1 => format!("once {}", self.iteration(iteration)),
            _ => format!("{count} times {}", self.iteration(iteration)),
        };
        Diagnostic::error(self.span(often), "only some iterations reach this `@barrier`")
            .code("barrier")
            .label(format!("reached {}, but {}", arrivals(often, *most), arrivals(seldom, *fewest)))
            .help("end the `@inner` loop before the barrier, and start another after it")
    }

    /// `prelude.h` shows which two numbers each check reports.
    fn fault(&self, occurrence: &Occurrence, [first, second]: [u64; 2]) -> Diagnostic {
        let error = |code, message: &str, action| self.error(code, occurrence, message.into(), action);
        match &self.sites[occurrence.site].event {
            Event::Dimension(name) => {
                let message = format!("the index {} is outside a dimension of `{name}`", first as i64);
                let help = format!("its `@dim` gives that dimension {} elements", second as i64);
                error("out-of-bounds", &message, "used").help(help)
            }
            Event::Finite(verb) => {
                let value = if f64::from_bits(first).is_nan() { "NaN" } else { "infinity" };
                error("nan", &format!("this {verb} the launch's first {value}"), "reached")
            }
            Event::SpinLoop => {
                error("race", "this loop waits for a change that no earlier iteration makes", "run without end")
                    .help("iterations cannot wait for one another; do the rest in a later loop")
            }
            Event::Arithmetic(BinaryOp::Shl | BinaryOp::Shr, scalar) => {
                let width = 8 * scalar.size();
                error("shift", &format!("a {width}-bit integer is shifted by {}", second as i64), "reached")
                    .help(format!("back ends differ unless the count is from 0 to {}", width - 1))
            }
            Event::Arithmetic(op, scalar) => {
                let message = format!("{} {} {} overflows `{scalar}`", first as i64, op.spelling(), second as i64);
                error("overflow", &message, "reached").help("use a wider type, or an unsigned one to wrap around")
            }
            Event::Division if second != 0 => {
                error("overflow", &format!("the division of {} by -1 overflows", first as i64), "reached")
            }
            Event::Assertion => error("assertion", "this assertion fails", "reached"),
            _ => error("division-by-zero", "an integer is divided by zero", "reached").help("test the divisor first"),
        }
    }

    /// An error at the place of `occurrence`, whose label says which iteration did `action`.
    fn error(&self, code: &'static str, occurrence: &Occurrence, message: String, action: &str) -> Diagnostic {
        let span = self.span(occurrence);
        let label = format!("{action} {}", self.iteration(occurrence));
        let error = Diagnostic::error(span, message).code(code).label(label);
        match occurrence.call.map(|call| self.sites[call].span) {
            Some(call) if call != span => error.related(call, "within this call"),
            _ => error,
        }
    }

    /// The code of a helper that the front end wrote has no place, so there it is that of the call.
    fn span(&self, occurrence: &Occurrence) -> Span {
        let own = self.sites[occurrence.site].span;
        match occurrence.call {
            Some(call) if own == Span::default() => self.sites[call].span,
            _ => own,
        }
    }

    /// What the access at `site` does, as in "written".
    fn action(&self, site: usize) -> &'static str {
        let access = self.access(site);
        match (access.reads, access.writes) {
            (_, true) if access.is_atomic => "updated atomically",
            (true, true) => "updated",
            (false, true) => "written",
            (_, false) => "read",
        }
    }

    /// Who did it, as in "by iteration b = 0, t = 2".
    fn iteration(&self, occurrence: &Occurrence) -> String {
        let scope = &self.scopes[occurrence.scope];
        let mut values = Vec::new();
        for (&iterator, value) in scope.iterators.iter().zip(&occurrence.iterators) {
            values.push(format!("{} = {value}", self.iterators[iterator]));
        }
        if values.is_empty() {
            "outside the `@inner` loops".into()
        } else if scope.is_uniform {
            format!("by all lanes of iteration {}", values.join(", "))
        } else {
            format!("by iteration {}", values.join(", "))
        }
    }
}
