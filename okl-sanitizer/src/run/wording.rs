//! Puts findings into words.

use okl_ir::diagnostic::{Diagnostic, LocatedDiagnostic};
use okl_ir::source::Span;
use rustc_hash::FxHashSet;

use super::clock::Relation;
use super::findings::{Finding, Stray, Witness};
use super::objects::{Object, Target};
use crate::legend::{Event, Home, Legend, Purpose, Variable};

/// Leaves out a race that is another seen from its other end, and a read that is only too early for its write.
pub fn render(legend: &Legend, findings: &[Finding]) -> Vec<LocatedDiagnostic> {
    let (mut pairs, mut racing) = (FxHashSet::default(), FxHashSet::default());
    for finding in findings {
        if let Finding::Race(race) = finding {
            racing.extend(race.earlier.iter().map(|(earlier, _)| earlier.site));
        }
    }
    let diagnostics = findings.iter().filter_map(|finding| match finding {
        Finding::Race(race) => {
            // With no earlier access, the iteration has only met its own, which another's race had disguised.
            let (earlier, relation) = race.earlier.as_ref()?;
            let (first, second) = (legend.span(earlier), legend.span(&race.later));
            let is_mirror = pairs.contains(&(second, first));
            pairs.insert((first, second));
            (!is_mirror).then(|| legend.race(earlier, &race.later, *relation))
        }
        Finding::Unwritten { read: Some(read), .. } if racing.contains(&read.site) => None,
        Finding::Unwritten { read, used, .. } => Some(legend.unwritten(read.as_ref().unwrap_or(used), used)),
        Finding::Stray(stray, witness) => Some(legend.stray(*stray, witness)),
        Finding::Divergence(pair) => Some(legend.divergence(pair)),
        Finding::Fault(witness, first, second) => Some(legend.fault(witness, *first, *second)),
    });
    diagnostics.map(|diagnostic| diagnostic.locate(&legend.sources)).collect()
}

impl Legend {
    fn race(&self, earlier: &Witness, later: &Witness, relation: Relation) -> Diagnostic {
        let element = self.element(later);
        let level = if relation == Relation::OtherGroup { "@outer" } else { "@inner" };
        let message = format!("two `{level}` iterations race on {element}");
        let error = self.error("race", later, message, self.deed(later));
        let alias = Some(self.element(earlier)).filter(|other| *other != element);
        let alias = alias.map(|other| format!(" as {other}")).unwrap_or_default();
        let note = format!("{}{alias} {}, with nothing to order the two", self.deed(earlier), self.iteration(earlier));
        let error = error.related(self.span(earlier), note).help(self.cure(earlier, later, relation));
        let call = earlier.call.filter(|_| earlier.call != later.call).map(|call| self.sites[call].span);
        call.into_iter().fold(error, |error, call| error.related(call, "that was within this call"))
    }

    fn cure(&self, earlier: &Witness, later: &Witness, relation: Relation) -> String {
        let [first, second] = [earlier, later].map(|witness| self.access(witness.site));
        let names = [earlier, later].map(|witness| Some(&self.variable(witness.target?.object)?.name));
        let is_one_loop = earlier.nest == later.nest;
        let cure = match () {
            _ if let [Some(a), Some(b)] = names
                && a != b =>
            {
                return format!("`{a}` and `{b}` lead to the same memory; give the kernel separate arrays");
            }
            _ if relation != Relation::OtherGroup && !is_one_loop => match self.scopes[earlier.scope].no_barrier {
                _ if !self.adds_barriers => "`okl/add_barriers` is off, so put a `@barrier` between the two",
                Some(_) => "take `@nobarrier` off the earlier loop, or put a `@barrier` between the two",
                None => "put a `@barrier` between the two",
            },
            _ if first.is_atomic || second.is_atomic => {
                "`@atomic` guards only against other `@atomic` statements; mark both, or do this in a later loop"
            }
            _ if first.reads && first.writes && second.reads && second.writes => {
                "mark the update `@atomic`, or give each iteration a place of its own"
            }
            _ if first.writes && second.writes && !first.reads && !second.reads => {
                "the two store different values; let one iteration store, or give each a place of its own"
            }
            _ if relation == Relation::OtherGroup => {
                "no barrier orders `@outer` iterations; write to another array, or read in a later `@outer` loop"
            }
            _ => "read in one `@inner` loop and write in another, so that a barrier can stand between them",
        };
        cure.into()
    }

    fn stray(&self, stray: Stray, witness: &Witness) -> Diagnostic {
        let (element, variable) =
            (self.element(witness), witness.target.and_then(|target| self.variable(target.object)));
        let (message, help) = match stray {
            Stray::Outside(target, bytes) => (format!("{element} is out of bounds"), self.bounds(target, bytes)),
            Stray::Null => (
                variable.map_or("this pointer is null".into(), |variable| {
                    format!("{element} is used, but `{}` is null or empty", variable.name)
                }),
                "test the pointer first, or give it memory".into(),
            ),
            Stray::Wild => (
                "this pointer leads to no memory of the device".into(),
                "it may be far out of bounds, or point at a variable of a helper that has returned".into(),
            ),
            Stray::Constant => (format!("{element} is a constant"), "write to a copy of it".into()),
            Stray::Misaligned(alignment) => (
                format!("the address of {element} is not a multiple of {alignment}, as this access needs"),
                "use an aligned offset, or the array's own element type".into(),
            ),
        };
        let error = self.error(stray.code(), witness, message, self.deed(witness)).help(help);
        let declared = variable.filter(|variable| variable.home != Home::Global);
        declared.into_iter().fold(error, |error, variable| error.related(variable.span, "declared here"))
    }

    /// Says how far the object reaches.
    fn bounds(&self, Target { object, offset }: Target, bytes: usize) -> String {
        let Some(variable) = self.variable(object) else { return format!("that memory has {} bytes", object.bytes) };
        let depth = if object.is_row { row_depth(variable, object) } else { Some(0) };
        let name = path(variable, -object.origin * isize::from(object.is_row), depth.unwrap_or(usize::MAX));
        let Some(&stride) = depth.and_then(|depth| variable.strides.get(depth)) else {
            let whole = if object.is_row { "the array in " } else { "" };
            let (count, index) = (object.bytes / bytes, offset.div_euclid(bytes as isize));
            let elements = format!("{count} elements, and the index is {index}");
            return format!("{whole}`{name}` has room for {elements}");
        };
        let origin = if object.is_row { 0 } else { object.origin };
        let (first, end) = (-(origin / stride as isize), (object.bytes as isize - origin).div_euclid(stride as isize));
        let extent = match () {
            _ if first >= end => format!("`{name}` has no elements"),
            _ if first == 0 => format!("`{name}` has {end} element{}", if end == 1 { "" } else { "s" }),
            _ => format!("host code has moved `{name}`, so its indices run from {first} to {}", end - 1),
        };
        let cure = match () {
            _ if object.holds(offset, 1) => format!("this access of {bytes} bytes runs past the end"),
            _ if object.is_row => "each index must stay within its own dimension".into(),
            _ if variable.home == Home::Global && offset > 0 => "guard the access, or pass a longer array".into(),
            _ => "guard the access, or correct the index".into(),
        };
        format!("{extent}; {cure}")
    }

    fn unwritten(&self, read: &Witness, used: &Witness) -> Diagnostic {
        let variable = read.target.and_then(|target| self.variable(target.object));
        let element = match &self.sites[read.site].event {
            Event::Variable(name) => format!("`{name}`"),
            _ => self.element(read),
        };
        let help = match variable.map(|variable| variable.home) {
            Some(Home::Shared) => {
                "`@shared` memory starts out undefined in each `@outer` iteration; write it in an earlier `@inner` loop"
            }
            Some(Home::Exclusive) => {
                "each iteration has an `@exclusive` value of its own; assign it in every iteration that uses it"
            }
            _ => "give it a value where it is declared",
        };
        let error = self.error("uninitialized", read, format!("{element} is read, but nothing has written it"), "read");
        let fate = match self.sites[used.site].event {
            Event::Decision(Purpose::Branch) => "decides what happens",
            Event::Decision(Purpose::Address) => "goes into an address",
            Event::Decision(Purpose::Output) => "is printed",
            _ => "reaches global memory",
        };
        error.help(help).related(self.span(used), format!("the value {fate} here, {}", self.iteration(used)))
    }

    fn divergence(&self, [(often, most), (seldom, fewest)]: &[(Witness, u64); 2]) -> Diagnostic {
        let times = |count| match count {
            0 => "never".into(),
            1 => "once".into(),
            _ => format!("{count} times"),
        };
        let [often_by, seldom_by] = [often, seldom].map(|witness| self.iteration(witness));
        Diagnostic::error(self.span(often), "only some iterations reach this `@barrier`")
            .code("barrier")
            .label(format!("reached {} {often_by}, but {} {seldom_by}", times(*most), times(*fewest)))
            .help("end the `@inner` loop before the barrier, and start another after it")
    }

    fn fault(&self, witness: &Witness, first: u64, second: u64) -> Diagnostic {
        let error = |code, message: &str, deed| self.error(code, witness, message.into(), deed);
        match &self.sites[witness.site].event {
            Event::Dimension(name) => {
                let message = format!("the index {} is outside a dimension of `{name}`", first as i64);
                let help = format!("its `@dim` gives that dimension {} elements", second as i64);
                error("out-of-bounds", &message, "used").help(help)
            }
            Event::Real(verb) => {
                let value = if f64::from_bits(first).is_nan() { "NaN" } else { "infinity" };
                error("nan", &format!("this {verb} the launch's first {value}"), "reached")
            }
            Event::Wait => {
                error("race", "this loop waits for a change that no earlier iteration makes", "run without end")
                    .help("iterations cannot wait for one another; do the rest in a later loop")
            }
            Event::Assertion => error("assertion", "this assertion fails", "reached"),
            _ => error("division-by-zero", "an integer is divided by zero", "reached").help("test the divisor first"),
        }
    }

    fn error(&self, code: &'static str, witness: &Witness, message: String, deed: &str) -> Diagnostic {
        let error = Diagnostic::error(self.span(witness), message).code(code);
        let error = error.label(format!("{deed} {}", self.iteration(witness)));
        let call = witness.call.map(|call| self.sites[call].span).filter(|&call| call != self.span(witness));
        call.into_iter().fold(error, |error, call| error.related(call, "within this call"))
    }

    fn span(&self, witness: &Witness) -> Span {
        let own = Some(self.sites[witness.site].span).filter(|&span| span != Span::default());
        own.or(witness.call.map(|call| self.sites[call].span)).unwrap_or_default()
    }

    fn deed(&self, witness: &Witness) -> &'static str {
        let access = self.access(witness.site);
        match (access.reads, access.writes) {
            (_, true) if access.is_atomic => "updated atomically",
            (true, true) => "updated",
            (false, true) => "written",
            _ => "read",
        }
    }

    /// As in "by iteration b = 0, t = 2".
    fn iteration(&self, witness: &Witness) -> String {
        let scope = &self.scopes[witness.scope];
        let names = scope.iterators.iter().map(|&number| &self.iterators[number]);
        let values: Vec<_> = names.zip(&witness.iterators).map(|(name, value)| format!("{name} = {value}")).collect();
        match values.join(", ") {
            values if values.is_empty() => "outside the `@inner` loops".into(),
            values if scope.is_collective => format!("by all lanes of iteration {values}"),
            values => format!("by iteration {values}"),
        }
    }

    fn variable(&self, object: Object) -> Option<&Variable> {
        Some(&self.variables[object.variable?])
    }

    /// As in `tile[0][4]`, with its backquotes.
    fn element(&self, witness: &Witness) -> String {
        let Some((Target { object, offset }, variable)) =
            witness.target.and_then(|target| Some((target, self.variable(target.object)?)))
        else {
            return "the memory behind a stored pointer".into();
        };
        let text = match row_depth(variable, object) {
            _ if !object.is_row || object.holds(offset, 1) => path(variable, offset - object.origin, usize::MAX),
            Some(depth) => path(variable, -object.origin, depth) + &indices(&variable.strides[depth..], offset),
            None => return format!("this element of an array in `{}`", path(variable, -object.origin, usize::MAX)),
        };
        format!("`{text}`")
    }
}

/// How many indices lead from a variable to a row, unless that is inside a struct.
fn row_depth(variable: &Variable, row: Object) -> Option<usize> {
    let depth = variable.strides.iter().position(|&stride| stride == row.bytes)? + 1;
    (depth < variable.strides.len()).then_some(depth)
}

/// The variable with its first `depth` indices, for a byte of it.
fn path(variable: &Variable, offset: isize, depth: usize) -> String {
    variable.name.clone() + &indices(&variable.strides[..depth.min(variable.strides.len())], offset)
}

fn indices(strides: &[usize], mut offset: isize) -> String {
    let index = |&stride: &usize| {
        let index = offset.div_euclid(stride as isize);
        offset = offset.rem_euclid(stride as isize);
        format!("[{index}]")
    };
    strides.iter().map(index).collect()
}
