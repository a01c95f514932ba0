//! Finds the `@outer` loops that form a sub-kernel's grid, and gives every parallel loop its axis.
//!
//! ```text
//! @outer j below ny {                 grid: @outer(1) j below ny, @outer(0) i below nx
//!   const int row = j * nx;      =>   const int row = j * nx;
//!   @outer i below nx { ... }         ...
//! }
//! ```
//!
//! A loop joins the grid if the host can count it, nothing follows it, and the code before it can be repeated by every
//! group. Any other `@outer` loop becomes a plain loop within one group, with a warning.

use std::mem;

use okl_ir::analysis::{Frame, Pointers, Root};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::query::{has_label, involves_lanes};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Counted, Hints, Level, Program, Stmt, StmtKind, Storage, SubKernel};
use rustc_hash::FxHashSet;

use super::Facts;

pub fn extract_grid(
    program: &mut Program,
    pointers: &Pointers,
    facts: &Facts,
    sub_kernel: &mut SubKernel,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let SubKernel { grid, body, hints, .. } = sub_kernel;
    while let Some(outer) = (Search { program, pointers, facts, used: FxHashSet::default() }).take_outer_loop(body) {
        grid.push(outer);
    }
    body.rewrite_stmts(&mut |stmt| {
        let span = stmt.span;
        if stmt.counted().is_some_and(|counted| counted.role.level == Level::Outer)
            && let StmtKind::Counted(counted) = stmt.take().kind
        {
            diagnostics.push(if grid.is_empty() { cannot_count(span) } else { runs_in_turn(span) });
            *stmt = program.plain_loop(*counted, span);
        }
    });

    assign_outer_axes(grid);
    if assign_inner_axes(body, Axes::NONE).is_none() {
        // The user's choices cannot all be met, so none is.
        body.rewrite_stmts(&mut |stmt| {
            if let StmtKind::Counted(counted) = &mut stmt.kind {
                counted.role.axis = None;
            }
        });
        assign_inner_axes(body, Axes::NONE);
    }
    *hints = hints_of(grid);
}

/// A search for the next loop of the grid.
struct Search<'a> {
    program: &'a Program,
    pointers: &'a Pointers,
    facts: &'a Facts,
    /// What the code before the loop declares, reads and writes.
    used: FxHashSet<Root>,
}

impl Search<'_> {
    /// Replaces the loop with its body, and gives its header.
    fn take_outer_loop(&mut self, body: &mut [Stmt]) -> Option<Counted> {
        let (last, before) = body.split_last_mut()?;
        if !self.can_repeat(before, last) {
            return None;
        }
        let outer = match &mut last.kind {
            StmtKind::Counted(counted) if counted.role.level == Level::Outer => counted,
            StmtKind::Counted(counted) => return self.take_outer_loop(&mut counted.body),
            StmtKind::If(_, then, otherwise) if otherwise.is_empty() => return self.take_outer_loop(then),
            StmtKind::Block(inner) => return self.take_outer_loop(inner),
            _ => return None,
        };
        if self.writes_what_was_used(&outer.body) || !self.facts.is_host_value(self.program, &outer.count) {
            return None;
        }
        let inner = mem::take(&mut outer.body);
        let limit = outer.limit.take();
        let header = (**outer).clone();
        *last = match limit {
            Some(limit) => {
                Stmt::when(self.program.use_of(header.counter).binary(BinaryOp::Lt, limit), inner, last.span)
            }
            None => Stmt::new(StmtKind::Block(inner), last.span),
        };
        Some(header)
    }

    /// Whether every group may run `before` and the header of `last`. Takes note of what they use.
    fn can_repeat(&mut self, before: &[Stmt], last: &Stmt) -> bool {
        let mut accesses = self.pointers.accesses(self.program, before);
        self.pointers.own_accesses(self.program, Frame::KERNEL, last, &mut |access| accesses.push(access));
        self.used.extend(accesses.iter().map(|access| access.root));
        for variable in before.declarations() {
            if self.program[variable].storage == Storage::Private {
                self.used.insert(Root::Variable(variable));
            }
        }
        let stores = accesses.iter().any(|access| access.is_visible_store(self.program));
        !stores && !has_label(before) && !before.iter().any(involves_lanes)
    }

    /// Two arguments are taken to be apart, or a table that is read between two `@outer` loops would make the second
    /// run in turn. The language asks the user to see to that.
    fn writes_what_was_used(&self, body: &[Stmt]) -> bool {
        let meet = |a: Root, b: Root| a == b || [a, b].contains(&Root::Unknown) && a.may_overlap(b, self.program);
        let written = self.pointers.written_roots(self.program, body);
        written.into_iter().any(|root| self.used.iter().any(|&used| meet(used, root)))
    }
}

fn cannot_count(span: Span) -> Diagnostic {
    Diagnostic::error(span, "the host cannot work out how many iterations this `@outer` loop has")
        .help("its bounds and step may use arguments, host variables, math and helpers that take no pointers")
}

fn runs_in_turn(span: Span) -> Diagnostic {
    Diagnostic::warning(span, "the iterations of this `@outer` loop run one after another, within one group")
        .help("to run side by side it needs a count that the host knows, and only reads and declarations beside it")
}

/// Each hint comes from the outermost loop that gives it.
fn hints_of(grid: &[Counted]) -> Hints {
    let mut hints = grid.first().map(|outermost| outermost.hints.clone()).unwrap_or_default();
    hints.no_barrier = false;
    for outer in grid {
        if hints.max_inner_dims.is_empty() {
            hints.max_inner_dims.clone_from(&outer.hints.max_inner_dims);
        }
        hints.simd_length = hints.simd_length.or(outer.hints.simd_length);
    }
    hints
}

/// A set of axes.
#[derive(Clone, Copy)]
struct Axes([bool; 3]);

impl Axes {
    const NONE: Self = Self([false; 3]);

    fn with(mut self, axis: Option<usize>) -> Self {
        if let Some(axis) = axis {
            self.0[axis] = true;
        }
        self
    }

    fn union(self, other: Self) -> Self {
        Self([0, 1, 2].map(|axis| self.0[axis] || other.0[axis]))
    }

    fn lowest_free(self) -> Option<usize> {
        self.0.iter().position(|&is_taken| !is_taken)
    }
}

/// The axis that was asked for if it is free, or else the lowest free one, if possible one that no other loop asks for.
fn choose_axis(wish: Option<usize>, taken: Axes, other_wishes: Axes) -> Option<usize> {
    match wish {
        Some(axis) if !taken.0[axis] => Some(axis),
        _ => taken.union(other_wishes).lowest_free().or(taken.lowest_free()),
    }
}

fn assign_outer_axes(grid: &mut [Counted]) {
    let wishes = grid.iter().fold(Axes::NONE, |wishes, outer| wishes.with(outer.role.axis));
    let mut taken = Axes::NONE;
    for outer in grid.iter_mut().rev() {
        outer.role.axis = choose_axis(outer.role.axis, taken, wishes).or(Some(0));
        taken = taken.with(outer.role.axis);
    }
}

/// Gives the axes used, or `None` if the user's choices leave some loop without one. `wishes` are those of the loops
/// around `body`.
fn assign_inner_axes(body: &mut [Stmt], wishes: Axes) -> Option<Axes> {
    let mut used = Axes::NONE;
    for stmt in body {
        if let StmtKind::Counted(counted) = &mut stmt.kind {
            let within = assign_inner_axes(&mut counted.body, wishes.with(counted.role.axis))?;
            counted.role.axis = Some(choose_axis(counted.role.axis, within, wishes)?);
            used = used.union(within).with(counted.role.axis);
            continue;
        }
        for inner in stmt.bodies_mut() {
            used = used.union(assign_inner_axes(inner, wishes)?);
        }
    }
    Some(used)
}
