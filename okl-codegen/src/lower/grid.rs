//! Finds the `@outer` loops that form a block's grid, and gives every parallel loop its axis.

use std::mem;

use okl_ir::analysis::{Frame, Root};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Body, Counted, Hints, Level, Stmt, StmtKind, Storage};
use rustc_hash::FxHashSet;

use super::{Lowering, serial_loop};
use crate::query::{has_label, involves_lanes};

impl Lowering<'_> {
    /// Takes the grid's loops out of `body`. Code between them stays, and so is repeated by every group.
    pub(super) fn extract_grid(&mut self, body: &mut [Stmt]) -> (Vec<Counted>, Hints) {
        let mut grid: Vec<Counted> = Vec::new();
        while let Some(outer) = self.take_outer(body, &mut FxHashSet::default()) {
            grid.push(outer);
        }
        body.rewrite_stmts(&mut |stmt| {
            if let StmtKind::Counted(counted) = &stmt.kind
                && counted.role.level == Level::Outer
            {
                self.run_in_turn(stmt, grid.is_empty());
            }
        });
        let mut taken = 0;
        let wishes = grid.iter().filter_map(|outer| outer.role.axis).fold(0, |axes, axis| axes | 1 << axis);
        for outer in grid.iter_mut().rev() {
            let axis = choose_axis(outer.role.axis, taken, wishes).unwrap_or(0);
            (outer.role.axis, taken) = (Some(axis), taken | 1 << axis);
        }
        if assign_inner_axes(body, 0).is_none() {
            body.rewrite_stmts(&mut |stmt| {
                if let StmtKind::Counted(counted) = &mut stmt.kind {
                    counted.role.axis = None;
                }
            });
            assign_inner_axes(body, 0);
        }
        let all_hints = || grid.iter().map(|outer| &outer.hints);
        let max_inner_dims = all_hints().map(|hints| hints.max_inner_dims.clone()).find(|dims| !dims.is_empty());
        let simd_length = all_hints().find_map(|hints| hints.simd_length);
        let tuning = all_hints().next().map(|hints| hints.tuning.clone()).unwrap_or_default();
        (grid, Hints { no_barrier: false, max_inner_dims: max_inner_dims.unwrap_or_default(), simd_length, tuning })
    }

    /// An `@outer` loop joins the grid if the host can count it, nothing follows it, and what comes before it can be
    /// repeated. `used` gathers what that code declares and reads.
    fn take_outer(&mut self, body: &mut [Stmt], used: &mut FxHashSet<Root>) -> Option<Counted> {
        let (last, before) = body.split_last_mut()?;
        let accesses = self.accesses(before);
        let mut own = Vec::new();
        self.pointers.own_accesses(self.program, Frame::KERNEL, last, &mut |access| own.push(access));
        let stores = accesses.iter().chain(&own).any(|access| self.is_store(access));
        if stores || has_label(before) || before.iter().any(involves_lanes) {
            return None;
        }
        used.extend(accesses.iter().chain(&own).map(|access| access.root));
        let private =
            before.declarations().into_iter().filter(|&variable| self.program[variable].storage == Storage::Private);
        used.extend(private.map(Root::Variable));
        let outer = match &mut last.kind {
            StmtKind::Counted(counted) if counted.role.level == Level::Outer => counted,
            StmtKind::Counted(counted) => return self.take_outer(&mut counted.body, used),
            StmtKind::If(_, inner, otherwise) if otherwise.is_empty() => return self.take_outer(inner, used),
            StmtKind::Block(inner) => return self.take_outer(inner, used),
            _ => return None,
        };
        // Two arguments are taken to be apart, or a table read between two `@outer` loops would serialise the second.
        let meet = |a: Root, b: Root| a == b || [a, b].contains(&Root::Unknown) && a.may_overlap(b, self.program);
        let mut written = self.accesses(&outer.body).into_iter().filter(|access| access.writes());
        let is_carried = written.any(|access| used.iter().any(|&root| meet(root, access.root)));
        if is_carried || !self.facts.is_host_value(self.program, &outer.count) {
            return None;
        }
        let (inner, limit) = (mem::take(&mut outer.body), outer.limit.take());
        let header = (**outer).clone();
        *last = match limit {
            Some(limit) => {
                Stmt::when(self.program.use_of(header.counter).binary(BinaryOp::Lt, limit), inner, last.span)
            }
            None => Stmt::new(StmtKind::Block(inner), last.span),
        };
        Some(header)
    }

    fn run_in_turn(&mut self, stmt: &mut Stmt, is_outermost: bool) {
        self.diagnostics.push(if is_outermost {
            Diagnostic::error(stmt.span, "the host cannot work out how many iterations this `@outer` loop has")
                .help("its bounds and step may use arguments, host variables, math and helpers that take no pointers")
        } else {
            Diagnostic::warning(
                stmt.span,
                "the iterations of this `@outer` loop run one after another, within one group",
            )
            .help("to run side by side it needs a count that the host knows, and only reads and declarations beside it")
        });
        if let StmtKind::Counted(counted) = stmt.take().kind {
            *stmt = serial_loop(self.program, *counted, stmt.span);
        }
    }
}

/// The axis that was asked for if it is free, else the lowest free one that no loop further out asks for.
fn choose_axis(wish: Option<usize>, taken: u8, wishes: u8) -> Option<usize> {
    let lowest_not_in = |axes: u8| (0..3).find(|axis| axes & 1 << axis == 0);
    wish.filter(|axis| taken & 1 << axis == 0).or(lowest_not_in(taken | wishes)).or(lowest_not_in(taken))
}

/// Gives the axes used, or `None` if the user's choices leave some loop without one.
fn assign_inner_axes(body: &mut [Stmt], wishes: u8) -> Option<u8> {
    body.iter_mut().try_fold(0, |used, stmt| {
        let StmtKind::Counted(counted) = &mut stmt.kind else {
            return stmt.bodies_mut().try_fold(used, |used, inner| Some(used | assign_inner_axes(inner, wishes)?));
        };
        let within = assign_inner_axes(&mut counted.body, wishes | counted.role.axis.map_or(0, |axis| 1 << axis))?;
        counted.role.axis = Some(choose_axis(counted.role.axis, within, wishes)?);
        Some(used | within | 1 << counted.axis())
    })
}
