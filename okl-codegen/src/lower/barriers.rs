//! Places barriers: each as late as possible, just before the first code that may clash with what other lanes have
//! done since the last one.

use std::mem;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Loop, Stmt, StmtKind};

use super::footprint::{Footprint, Invariants, Lanes};
use super::{Block, Lowering, before_continues};
use crate::query::{
    for_each_nest, has_barrier, has_label, involves_lanes, is_innermost, is_region, uses_exclusive_between_loops,
};

/// What has been done since the last barrier, on any path to here.
#[derive(Clone, Default)]
struct Pending {
    done: Footprint,
    /// By a `@nobarrier` loop, which the next inner loop need not wait for.
    excused: Footprint,
}

/// The same, at the jumps within a statement.
#[derive(Default)]
struct Jumps {
    breaks: Pending,
    continues: Pending,
    /// On entry to the enclosing switch.
    cases: Pending,
}

struct Placer<'a, 'b> {
    lowering: &'a Lowering<'b>,
    invariants: &'a Invariants,
    lanes: Lanes,
    /// All that the code does, for a label that may be reached from anywhere.
    everything: Footprint,
    /// Set while following what one pass of a loop leaves for the next, when the rest is already taken care of.
    is_carrying: bool,
}

impl Lowering<'_> {
    pub(super) fn place_barriers(&mut self, block: &mut Block) {
        let invariants = self.invariants(block);
        let mut is_split = false;
        let is_as_on_gpu = self.request.target.is_gpu() || self.request.watching().is_some();
        for_each_nest(&mut block.body, &mut |nest| {
            // The CPU runs nested loops in order, unless it has to act out the lanes.
            if is_as_on_gpu || uses_exclusive_between_loops(self.program, nest) {
                self.place_between_nested(nest, &Lanes::outermost(), &invariants);
                is_split |= has_barrier(nest);
                self.lift_found_barriers(nest);
            }
        });
        if is_split {
            self.pointers.update(self.program, &block.body);
        }
        self.place_in(&mut block.body, Lanes::outermost(), &invariants);
    }

    fn place_between_nested(&self, stmt: &mut Stmt, lanes: &Lanes, invariants: &Invariants) {
        let within = lanes.entering(stmt);
        match &mut stmt.kind {
            StmtKind::Counted(counted) if !is_innermost(counted) => {
                counted.body.iter_mut().for_each(|inner| self.place_between_nested(inner, &within, invariants));
                self.place_in(&mut counted.body, within, invariants);
            }
            StmtKind::Counted(_) | StmtKind::Once(_) => {}
            _ => stmt.bodies_mut().flatten().for_each(|inner| self.place_between_nested(inner, lanes, invariants)),
        }
    }

    fn lift_found_barriers(&mut self, nest: &mut Stmt) {
        if has_barrier(nest) && !self.lift_barriers(nest) && !self.serialize_within(nest) {
            let error = Diagnostic::error(
                nest.span,
                "the `@inner` loops within this one need a barrier that not every iteration reaches",
            )
            .help("end this loop between them, or mark the arguments that cannot overlap `@restrict`");
            self.diagnostics.push(error);
        }
    }

    fn place_in(&self, body: &mut Vec<Stmt>, lanes: Lanes, invariants: &Invariants) {
        let mut everything = Footprint::default();
        if has_label(body) {
            body.iter().for_each(|stmt| everything.merge(&self.footprint(stmt, &lanes, invariants)));
        }
        let mut placer = Placer { lowering: self, invariants, lanes, everything, is_carrying: false };
        placer.body(body, &mut Pending::default(), &mut Jumps::default());
    }
}

impl Pending {
    fn merge(&mut self, other: &Self) {
        self.done.merge(&other.done);
        self.excused.merge(&other.excused);
    }

    fn is_empty(&self) -> bool {
        self.done.is_empty() && self.excused.is_empty()
    }
}

impl Placer<'_, '_> {
    fn body(&mut self, body: &mut Vec<Stmt>, pending: &mut Pending, jumps: &mut Jumps) {
        for mut stmt in mem::take(body) {
            if !(self.is_carrying && pending.is_empty() && !stmt.has_case()) {
                self.statement(&mut stmt, body, pending, jumps);
            }
            body.push(stmt);
        }
    }

    /// Adds a barrier to the end of `before` if `next` needs one, and takes note of `next`.
    fn admit(&self, next: &Footprint, span: Span, before: &mut Vec<Stmt>, pending: &mut Pending) {
        if pending.done.conflicts_with(next, self.lowering.program) {
            before.push(automatic_barrier(span));
            *pending = Pending::default();
        }
        pending.done.merge(next);
    }

    fn statement(&mut self, stmt: &mut Stmt, before: &mut Vec<Stmt>, pending: &mut Pending, jumps: &mut Jumps) {
        let span = stmt.span;
        let is_unit = is_region(stmt) || !involves_lanes(stmt) && !stmt.jumps();
        if is_unit {
            return self.unit(stmt, before, pending);
        }
        let header = self.lowering.header_footprint(stmt, &self.lanes, self.invariants);
        match &mut stmt.kind {
            StmtKind::Barrier(Barrier::Warp) => {}
            StmtKind::Barrier(_) | StmtKind::Goto(_) => *pending = Pending::default(),
            StmtKind::Break => jumps.breaks.merge(&mem::take(pending)),
            StmtKind::Continue => jumps.continues.merge(&mem::take(pending)),
            StmtKind::Case(_) => pending.merge(&jumps.cases),
            StmtKind::Label(_) => pending.done.merge(&self.everything),
            StmtKind::If(_, then, otherwise) => {
                self.admit(&header, span, before, pending);
                let mut other = pending.clone();
                self.body(then, pending, jumps);
                self.body(otherwise, &mut other, jumps);
                pending.merge(&other);
            }
            StmtKind::Switch(_, body) => {
                self.admit(&header, span, before, pending);
                let mut inner = Jumps { cases: pending.clone(), ..Jumps::default() };
                self.body(body, pending, &mut inner);
                [inner.breaks, inner.cases].iter().for_each(|path| pending.merge(path));
                jumps.continues.merge(&inner.continues);
            }
            StmtKind::Loop(serial) => {
                serial.init.iter().for_each(|init| self.unit(init, before, pending));
                self.admit(&header, span, before, pending);
                self.serial_loop(serial, &header, span, pending);
            }
            _ => stmt.bodies_mut().for_each(|inner| self.body(inner, pending, jumps)),
        }
    }

    fn unit(&self, stmt: &Stmt, before: &mut Vec<Stmt>, pending: &mut Pending) {
        let footprint = self.lowering.footprint(stmt, &self.lanes, self.invariants);
        let StmtKind::Counted(_) = stmt.kind else { return self.admit(&footprint, stmt.span, before, pending) };
        let is_excused =
            stmt.any(&mut |inner| matches!(&inner.kind, StmtKind::Counted(counted) if counted.hints.no_barrier));
        let earlier = is_excused.then(|| pending.done.clone());
        let length = before.len();
        self.admit(&footprint, stmt.span, before, pending);
        if let Some(earlier) = earlier {
            pending.done = if before.len() > length { Footprint::default() } else { earlier };
        }
        let waived = mem::replace(&mut pending.excused, if is_excused { footprint } else { Footprint::default() });
        pending.done.merge(&waived);
    }

    /// One pass for what comes into the loop, and one for what the first leaves for the next iteration.
    fn serial_loop(&mut self, serial: &mut Loop, header: &Footprint, span: Span, pending: &mut Pending) {
        let was_carrying = self.is_carrying;
        let mut state = pending.clone();
        for _ in 0..if was_carrying { 1 } else { 2 } {
            let mut jumps = Jumps::default();
            self.body(&mut serial.body, &mut state, &mut jumps);
            self.admit(header, span, &mut serial.body, &mut state);
            if jumps.continues.done.conflicts_with(header, self.lowering.program) {
                before_continues(&mut serial.body, &automatic_barrier);
                jumps.continues = Pending::default();
            }
            state.merge(&jumps.continues);
            pending.merge(&state);
            pending.merge(&jumps.breaks);
            self.is_carrying = true;
        }
        self.is_carrying = was_carrying;
    }
}

fn automatic_barrier(span: Span) -> Stmt {
    Stmt::new(StmtKind::Barrier(Barrier::Automatic), span)
}
