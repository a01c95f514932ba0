//! Places the barriers that make lanes see memory as if the loops had run in order.
//!
//! ```text
//! @inner t { s[t] = x[t]; }             @inner t { s[t] = x[t]; }
//! @inner t { y[t] = s[63 - t]; }   =>   barrier;
//!                                       @inner t { y[t] = s[63 - t]; }
//! ```
//!
//! A barrier goes as late as possible: just before the first code whose footprint conflicts with what other lanes have
//! done since the last one, on any path.

use std::mem;

use okl_ir::analysis::Pointers;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::query::{
    for_each_nest, has_barrier, has_label, involves_lanes, is_innermost, is_region, uses_exclusive_between_loops,
};
use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Loop, Program, Stmt, StmtKind, SubKernel};

use super::fission::lift_barriers;
use super::footprint::{Footprint, Footprints, Invariants, Position};
use super::variables::serialize_within;
use super::{Facts, before_continues};

/// Places barriers between the loops within an inner loop, and cuts that loop at them. `lanes_are_concurrent` is false
/// if nested loops will run in order, as they do on a CPU unless it has to act out the lanes.
pub fn place_nested_barriers(
    program: &mut Program,
    pointers: &Pointers,
    facts: &mut Facts,
    lanes_are_concurrent: bool,
    sub_kernel: &mut SubKernel,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let invariants = Invariants::of(sub_kernel);
    for_each_nest(&mut sub_kernel.body, &mut |nest| {
        if !lanes_are_concurrent && !uses_exclusive_between_loops(program, nest) {
            return;
        }
        let footprints = Footprints { program, pointers, facts, invariants: &invariants };
        place_within_loops(footprints, nest, &Position::outermost());
        if has_barrier(nest) && !lift_barriers(program, pointers, facts, nest) && !serialize_within(program, nest) {
            let message = "the `@inner` loops within this one need a barrier that not every iteration reaches";
            let help = "end this loop between them, or mark the arguments that cannot overlap `@restrict`";
            diagnostics.push(Diagnostic::error(nest.span, message).help(help));
        }
    });
}

/// Places barriers between the nests.
pub fn place_barriers(program: &Program, pointers: &Pointers, facts: &Facts, sub_kernel: &mut SubKernel) {
    let invariants = Invariants::of(sub_kernel);
    let footprints = Footprints { program, pointers, facts, invariants: &invariants };
    place_in(footprints, &mut sub_kernel.body, Position::outermost());
}

fn place_within_loops(footprints: Footprints, stmt: &mut Stmt, position: &Position) {
    let within = position.entering(stmt);
    match &mut stmt.kind {
        StmtKind::Counted(counted) if !is_innermost(counted) => {
            for child in &mut counted.body {
                place_within_loops(footprints, child, &within);
            }
            place_in(footprints, &mut counted.body, within);
        }
        StmtKind::Counted(_) | StmtKind::Once(_) => {}
        _ => {
            for child in stmt.bodies_mut().flatten() {
                place_within_loops(footprints, child, position);
            }
        }
    }
}

fn place_in(footprints: Footprints, body: &mut Vec<Stmt>, position: Position) {
    let everything = if has_label(body) { footprints.of_body(body, &position) } else { Footprint::default() };
    let mut placer = Placer { footprints, position, everything, is_second_pass: false };
    placer.body(body, &mut Pending::default(), &mut Jumps::default());
}

/// What has been done since the last barrier, on any path to here.
#[derive(Clone, Default)]
struct Pending {
    done: Footprint,
    /// What a `@nobarrier` loop did. The next inner loop need not wait for it, but the one after must.
    waived: Footprint,
}

impl Pending {
    fn merge(&mut self, other: &Self) {
        self.done.merge(&other.done);
        self.waived.merge(&other.waived);
    }

    fn is_empty(&self) -> bool {
        self.done.is_empty() && self.waived.is_empty()
    }
}

/// What is pending at the jumps within a loop or a switch.
#[derive(Default)]
struct Jumps {
    breaks: Pending,
    continues: Pending,
    /// What is pending on entry to the switch, and so at each of its cases.
    cases: Pending,
}

struct Placer<'a> {
    footprints: Footprints<'a>,
    position: Position,
    /// All that the code does, for a label that may be reached from anywhere.
    everything: Footprint,
    /// Set while following what one iteration of a loop leaves pending for the next. The first pass has seen to the rest.
    is_second_pass: bool,
}

impl Placer<'_> {
    fn body(&mut self, body: &mut Vec<Stmt>, pending: &mut Pending, jumps: &mut Jumps) {
        for mut stmt in mem::take(body) {
            let is_settled = self.is_second_pass && pending.is_empty() && !stmt.has_case();
            if !is_settled {
                self.statement(&mut stmt, body, pending, jumps);
            }
            body.push(stmt);
        }
    }

    /// `before` holds the statements that come before `stmt`, and receives a barrier if it needs one.
    fn statement(&mut self, stmt: &mut Stmt, before: &mut Vec<Stmt>, pending: &mut Pending, jumps: &mut Jumps) {
        if is_region(stmt) || !involves_lanes(stmt) && !stmt.jumps() {
            return self.indivisible(stmt, before, pending);
        }
        let span = stmt.span;
        let header = self.footprints.of_header(stmt, &self.position);
        match &mut stmt.kind {
            StmtKind::Barrier(Barrier::Warp) => {}
            StmtKind::Barrier(_) | StmtKind::Goto(_) => *pending = Pending::default(),
            StmtKind::Break => jumps.breaks.merge(&mem::take(pending)),
            StmtKind::Continue => jumps.continues.merge(&mem::take(pending)),
            StmtKind::Case(_) => pending.merge(&jumps.cases),
            StmtKind::Label(_) => pending.done.merge(&self.everything),
            StmtKind::If(_, then, otherwise) => {
                self.admit(&header, span, before, pending);
                let mut other_branch = pending.clone();
                self.body(then, pending, jumps);
                self.body(otherwise, &mut other_branch, jumps);
                pending.merge(&other_branch);
            }
            StmtKind::Switch(_, body) => {
                self.admit(&header, span, before, pending);
                let mut inner = Jumps { cases: pending.clone(), ..Jumps::default() };
                self.body(body, pending, &mut inner);
                pending.merge(&inner.breaks);
                pending.merge(&inner.cases);
                jumps.continues.merge(&inner.continues);
            }
            StmtKind::Loop(serial) => {
                for init in &serial.init {
                    self.indivisible(init, before, pending);
                }
                self.admit(&header, span, before, pending);
                self.plain_loop(serial, &header, span, pending);
            }
            _ => {
                for inner in stmt.bodies_mut() {
                    self.body(inner, pending, jumps);
                }
            }
        }
    }

    /// Adds a barrier to the end of `before` if code with this footprint needs one.
    fn wait_if_needed(&self, next: &Footprint, span: Span, before: &mut Vec<Stmt>, pending: &mut Pending) {
        if pending.done.conflicts_with(next, self.footprints.program) {
            before.push(Stmt::automatic_barrier(span));
            *pending = Pending::default();
        }
    }

    /// Waits if that is needed, and then takes note of `next`.
    fn admit(&self, next: &Footprint, span: Span, before: &mut Vec<Stmt>, pending: &mut Pending) {
        self.wait_if_needed(next, span, before, pending);
        pending.done.merge(next);
    }

    /// Admits a statement that gets no barrier within it.
    fn indivisible(&self, stmt: &Stmt, before: &mut Vec<Stmt>, pending: &mut Pending) {
        let footprint = self.footprints.of_statement(stmt, &self.position);
        if stmt.counted().is_none() {
            return self.admit(&footprint, stmt.span, before, pending);
        }
        self.wait_if_needed(&footprint, stmt.span, before, pending);
        let previously_waived = mem::take(&mut pending.waived);
        if stmt.any(&mut |inner| inner.counted().is_some_and(|counted| counted.hints.no_barrier)) {
            pending.waived = footprint;
        } else {
            pending.done.merge(&footprint);
        }
        pending.done.merge(&previously_waived);
    }

    /// Makes one pass for what comes into the loop, and one for what an iteration leaves for the next.
    fn plain_loop(&mut self, serial: &mut Loop, header: &Footprint, span: Span, pending: &mut Pending) {
        let was_second_pass = self.is_second_pass;
        let passes = if was_second_pass { 1 } else { 2 };
        let mut state = pending.clone();
        for _ in 0..passes {
            let mut jumps = Jumps::default();
            self.body(&mut serial.body, &mut state, &mut jumps);
            self.admit(header, span, &mut serial.body, &mut state);
            if jumps.continues.done.conflicts_with(header, self.footprints.program) {
                before_continues(&mut serial.body, &Stmt::automatic_barrier);
                jumps.continues = Pending::default();
            }
            state.merge(&jumps.continues);
            pending.merge(&state);
            pending.merge(&jumps.breaks);
            self.is_second_pass = true;
        }
        self.is_second_pass = was_second_pass;
    }
}
