//! Settles the plain variables that are written further in than they are declared.
//!
//! ```text
//! double r;                                   @inner t { double r; r = x[t]; y[t] = r * r; }
//! @inner t { r = x[t]; y[t] = r * r; }   =>
//! int sum = 0;                                @shared int sum; once { sum = 0; }
//! @inner t { sum += x[t]; }                   once { for (t ...) sum += x[t]; }
//! ```
//!
//! Each lane has its own copy of a plain variable, while the sequential meaning has just one. So a variable that only
//! serves as scratch space moves into the loops that use it, and any other becomes `@shared`. If its value then depends
//! on the order of a loop's iterations, that loop runs in order on one lane.

use std::collections::BTreeMap;

use okl_ir::analysis::{Frame, Pointers};
use okl_ir::diagnostic::{Diagnostic, has_errors};
use okl_ir::query::{for_each_nest, has_barrier, involves_lanes, is_region, uses_exclusive};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Program, Stmt, StmtKind, Storage, SubKernel, VarId};
use rustc_hash::FxHashMap;

use super::Facts;
use super::once::{StoreWrapper, check_exclusive_uses, separate_shared_initializers};
use super::scratch::VariableFlow;

pub fn settle_variables(
    program: &mut Program,
    pointers: &mut Pointers,
    facts: &mut Facts,
    sub_kernel: &mut SubKernel,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let body = &mut sub_kernel.body;
    // A new `Once` may write variables from outside it, and a new `@shared` variable needs `Once` regions in turn.
    loop {
        separate_shared_initializers(program, facts, body);
        if !body.iter().any(involves_lanes) {
            break;
        }
        pointers.update(program, body);
        StoreWrapper { program, pointers, facts, diagnostics }.body(body);
        pointers.update(program, body);
        let mut search = Search { program, pointers, depths: FxHashMap::default(), found: BTreeMap::new() };
        search.body(body, 0);
        let crossings = search.found;
        if crossings.is_empty() || has_errors(diagnostics) {
            break;
        }
        for (variable, crossing) in crossings {
            let outcome = Settler { program, pointers, facts, variable }.settle(body, crossing.depth);
            diagnostics.extend(outcome.diagnostic(program, variable, crossing.write));
        }
    }
    check_exclusive_uses(program, pointers, body, false, diagnostics);
}

/// A variable is written within a region that its declaration is outside of.
struct Crossing {
    /// How many regions enclose the declaration.
    depth: usize,
    /// The first such write.
    write: Span,
}

struct Search<'a> {
    program: &'a Program,
    pointers: &'a Pointers,
    /// How many regions enclose the declaration of each plain variable that is in scope.
    depths: FxHashMap<VarId, usize>,
    found: BTreeMap<VarId, Crossing>,
}

impl Search<'_> {
    fn body(&mut self, body: &[Stmt], depth: usize) {
        for stmt in body {
            self.statement(stmt, depth);
        }
        self.leave_scope(body);
    }

    fn statement(&mut self, stmt: &Stmt, depth: usize) {
        if let Some(variable) = stmt.declared().filter(|&it| self.program[it].storage == Storage::Private) {
            self.depths.insert(variable, depth);
        }
        self.pointers.own_accesses(self.program, Frame::KERNEL, stmt, &mut |access| {
            if access.writes()
                && let Some(variable) = access.root.variable()
                && let Some(&declared_at) = self.depths.get(&variable)
                && declared_at < depth
            {
                self.found.entry(variable).or_insert(Crossing { depth: declared_at, write: access.span });
            }
        });
        if let StmtKind::Loop(serial) = &stmt.kind {
            for init in &serial.init {
                self.statement(init, depth);
            }
            self.body(&serial.body, depth);
            self.leave_scope(&serial.init);
        } else {
            for inner in stmt.bodies() {
                self.body(inner, depth + usize::from(is_region(stmt)));
            }
        }
        if let Some(counted) = stmt.counted() {
            self.depths.remove(&counted.counter);
        }
    }

    /// The alias analysis may find that a pointer reaches a variable whose scope has ended, but no write does.
    fn leave_scope(&mut self, body: &[Stmt]) {
        for variable in body.iter().filter_map(Stmt::declared) {
            self.depths.remove(&variable);
        }
    }
}

/// What settling a variable came to, from the most harmless to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    /// The order of the iterations never mattered.
    Harmless,
    /// Iterations give it different values, but none sees another's.
    Unclear,
    /// A loop now runs in order.
    Serialized,
    /// A loop cannot run in order, but none of its iterations reads what another wrote.
    Races,
    /// A loop cannot run in order, and must.
    Impossible,
}

impl Outcome {
    fn diagnostic(self, program: &Program, variable: VarId, write: Span) -> Option<Diagnostic> {
        let message = format!("an `@inner` loop assigns `{}`, which is declared outside it", program[variable].name);
        let diagnostic = match self {
            Self::Harmless => return None,
            Self::Unclear => Diagnostic::warning(write, message),
            Self::Serialized => {
                Diagnostic::warning(write, format!("{message}, so its iterations run one after another"))
            }
            Self::Races => Diagnostic::warning(write, format!("{message}, so on a GPU its iterations race")),
            Self::Impossible => Diagnostic::error(write, format!("{message}, so its iterations depend on one another")),
        };
        let help = "declare it inside the loop, or make it `@exclusive` or `@shared`";
        Some(diagnostic.related(program[variable].span, "declared here").help(help))
    }
}

/// Settles one variable.
struct Settler<'a> {
    program: &'a mut Program,
    pointers: &'a mut Pointers,
    facts: &'a mut Facts,
    variable: VarId,
}

impl Settler<'_> {
    /// `depth` is the number of regions around the variable's declaration.
    fn settle(&mut self, body: &mut [Stmt], depth: usize) -> Outcome {
        if self.flow().is_scratch(body) {
            let mut order_matters = false;
            for_each_nest(body, &mut |nest| order_matters = order_matters || self.flow().depends_on_order(nest));
            self.move_inwards(body);
            if order_matters { Outcome::Unclear } else { Outcome::Harmless }
        } else if depth == 0 {
            self.make_shared(body)
        } else {
            self.serialize_its_scope(body)
        }
    }

    fn flow(&self) -> VariableFlow<'_> {
        VariableFlow { program: self.program, pointers: self.pointers, variable: self.variable }
    }

    /// Gives each region that writes the variable a copy of its own.
    fn move_inwards(&mut self, body: &mut [Stmt]) {
        let variable = self.variable;
        body.rewrite_stmts(&mut |stmt| {
            if !is_region(stmt) || !self.flow().is_written_in(stmt.as_body()) || declares(stmt, variable) {
                return;
            }
            let copy = self.program.copy_variable(variable);
            self.facts.note_written(copy);
            let declaration = Stmt::declare(copy, None, stmt.span);
            for inner in stmt.bodies_mut() {
                inner.rename(&FxHashMap::from_iter([(variable, copy)]));
                inner.insert(0, declaration.clone());
            }
            self.pointers.update(self.program, stmt.as_body());
        });
    }

    /// Makes the variable `@shared`, and runs in order each loop for which that matters.
    fn make_shared(&mut self, body: &mut [Stmt]) -> Outcome {
        let mut worst = Outcome::Harmless;
        for_each_nest(body, &mut |nest| {
            if !self.flow().depends_on_order(nest) {
                return;
            }
            let needs_its_lanes = uses_exclusive(self.program, nest.as_body()) || has_barrier(nest);
            let outcome = if !needs_its_lanes {
                serialize(self.program, nest.as_body_mut());
                *nest = Stmt::new(StmtKind::Once(vec![nest.take()]), nest.span);
                Outcome::Serialized
            } else if self.flow().reads_what_differs(nest) {
                Outcome::Impossible
            } else {
                Outcome::Races
            };
            worst = worst.max(outcome);
        });
        let variable = &mut self.program[self.variable];
        variable.storage = Storage::Shared;
        variable.ty = variable.ty.mutable();
        worst
    }

    /// Makes the region that declares the variable an innermost one, if that can be done.
    fn serialize_its_scope(&mut self, body: &mut [Stmt]) -> Outcome {
        let mut succeeded = None;
        body.rewrite_stmts(&mut |stmt| {
            if succeeded.is_none() && is_region(stmt) && declares(stmt, self.variable) {
                succeeded = Some(serialize_within(self.program, stmt));
            }
        });
        if succeeded == Some(false) { Outcome::Impossible } else { Outcome::Serialized }
    }
}

fn declares(stmt: &Stmt, variable: VarId) -> bool {
    stmt.any(&mut |inner| inner.declared() == Some(variable))
}

/// Runs the inner loops within `region` in order. Gives false if they need their lanes for `@exclusive` variables.
pub(super) fn serialize_within(program: &mut Program, region: &mut Stmt) -> bool {
    let mut needs_lanes = |stmt: &Stmt| stmt.counted().is_some() && uses_exclusive(program, stmt.as_body());
    if region.children().any(|child| child.any(&mut needs_lanes)) {
        return false;
    }
    for inner in region.bodies_mut() {
        serialize(program, inner);
    }
    true
}

/// Makes `body` code for one lane: plain loops in place of inner ones, and no barriers.
pub(super) fn serialize(program: &mut Program, body: &mut [Stmt]) {
    body.rewrite_stmts(&mut |stmt| {
        let span = stmt.span;
        match stmt.take().kind {
            StmtKind::Counted(counted) => *stmt = program.plain_loop(*counted, span),
            StmtKind::Once(inner) => stmt.kind = StmtKind::Block(inner),
            StmtKind::Barrier(_) => {}
            other => stmt.kind = other,
        }
    });
}
