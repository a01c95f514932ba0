//! Marks where iterations start and barriers come, so that the sanitizer knows who makes each access.

use std::mem;

use okl_ir::query::{is_innermost, is_region};
use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Counted, Expr, Program, Stmt, StmtKind, Storage, SubKernel, VarId};
use okl_sanitizer::debug_info::Scope;
use rustc_hash::FxHashMap;

use super::Instrumenter;
use super::code::{number, void_call};

/// For each axis, the counter of the inner loop along it that encloses a statement, if one does.
type Counters = [Option<VarId>; 3];

/// Where a statement stands among the inner loops.
#[derive(Clone, Copy)]
struct Position {
    scope: usize,
    counters: Counters,
}

struct Marker<'a> {
    file: &'a mut Instrumenter,
    program: &'a Program,
    lanes: &'a [Expr; 3],
    /// Lowering cuts a loop in pieces at its barriers. For each loop's counter, these are the iterators that an earlier
    /// piece has set, and that later ones have as `@exclusive` variables.
    carried_iterators: FxHashMap<VarId, Vec<VarId>>,
}

impl Instrumenter {
    pub(super) fn mark_iterations(&mut self, program: &Program, sub_kernel: &mut SubKernel) {
        let mut marker =
            Marker { file: self, program, lanes: &sub_kernel.lanes, carried_iterators: FxHashMap::default() };
        let grid_counters: Vec<_> = sub_kernel.grid.iter().map(|outer| outer.counter).collect();
        let scope = Scope { iterators: Vec::new(), is_uniform: true, is_outer: true, no_barrier: None };
        marker.scope(&mut sub_kernel.body, scope, [None; 3], &grid_counters);
    }
}

impl Marker<'_> {
    /// Adds `scope` to the debug information, and marks its body. Some of the variables that have their values
    /// `on_entry` may be iterators.
    fn scope(&mut self, body: &mut Vec<Stmt>, mut scope: Scope, counters: Counters, on_entry: &[VarId]) {
        for variable in on_entry.iter().chain(&self.iterators_set_in(body)) {
            scope.iterators.extend(self.file.iterator_numbers.get(variable));
        }
        let has_idle_lanes = (0..3).any(|axis| counters[axis].is_none() && self.lanes[axis].integer() != Some(1));
        scope.is_uniform &= has_idle_lanes;
        let scopes = &mut self.file.debug_info.scopes;
        scopes.push(scope);
        let position = Position { scope: scopes.len() - 1, counters };

        self.body(body, position);
        let mut marks = vec![self.start_iteration(position)];
        marks.extend(on_entry.iter().filter_map(|&variable| self.set_iterator(variable)));
        body.splice(0..0, marks);
    }

    fn body(&mut self, body: &mut Vec<Stmt>, position: Position) {
        for mut stmt in mem::take(body) {
            let mark = self.statement(&mut stmt, position);
            body.push(stmt);
            body.extend(mark);
        }
    }

    /// Marks what is within `stmt`, and gives the mark that must follow it.
    fn statement(&mut self, stmt: &mut Stmt, position: Position) -> Option<Stmt> {
        match &mut stmt.kind {
            StmtKind::Counted(counted) => {
                self.inner_loop(counted, position, stmt.span);
                Some(self.start_iteration(position))
            }
            StmtKind::Once(inner) if !inner.is_empty() => {
                let scope = Scope { is_uniform: false, ..self.file.debug_info.scopes[position.scope].clone() };
                self.scope(inner, scope, position.counters, &[]);
                Some(self.start_iteration(position))
            }
            StmtKind::Barrier(kind) => {
                Some(void_call("okl_barrier", [Expr::boolean(*kind == Barrier::Warp)]).into_stmt())
            }
            StmtKind::Critical(inner) => {
                inner.insert(0, void_call("okl_critical_section", [number(1)]).into_stmt());
                Some(void_call("okl_critical_section", [number(0)]).into_stmt())
            }
            // An OKL loop that has to run in order has become a plain one.
            StmtKind::Loop(details) => {
                self.body(&mut details.body, position);
                let iterator = details.init.first().and_then(Stmt::declared)?;
                details.body.insert(0, self.set_iterator(iterator)?);
                None
            }
            _ => {
                for inner in stmt.bodies_mut() {
                    self.body(inner, position);
                }
                self.set_iterator(variable_set_by(stmt)?)
            }
        }
    }

    fn inner_loop(&mut self, counted: &mut Counted, outside: Position, span: Span) {
        let mut counters = outside.counters;
        counters[counted.axis()] = Some(counted.counter);

        let mut newly_carried = self.iterators_set_in(&counted.body);
        newly_carried.retain(|&iterator| self.program[iterator].storage == Storage::Exclusive);
        let carried = self.carried_iterators.entry(counted.counter).or_default();
        let mut on_entry = vec![counted.counter];
        on_entry.extend_from_slice(carried);
        carried.extend(newly_carried);

        let mut scope = self.file.debug_info.scopes[outside.scope].clone();
        scope.is_uniform = !is_innermost(counted);
        scope.is_outer = false;
        if counted.hints.no_barrier {
            scope.no_barrier.get_or_insert(span);
        }
        self.scope(&mut counted.body, scope, counters, &on_entry);
    }

    /// It leaves out those that are set in the inner loops within `body`.
    fn iterators_set_in(&self, body: &[Stmt]) -> Vec<VarId> {
        let mut iterators = Vec::new();
        for stmt in body.iter().filter(|stmt| !is_region(stmt)) {
            if let Some(variable) = variable_set_by(stmt)
                && self.file.iterator_numbers.contains_key(&variable)
            {
                iterators.push(variable);
            }
            for inner in stmt.bodies() {
                iterators.extend(self.iterators_set_in(inner));
            }
        }
        iterators
    }

    fn start_iteration(&self, position: Position) -> Stmt {
        let [x, y, z] = position.counters.map(|counter| match counter {
            Some(counter) => self.program.use_of(counter),
            None => number(0),
        });
        void_call("okl_start_iteration", [number(position.scope), x, y, z]).into_stmt()
    }

    /// The statement that tells the sanitizer the value of `variable`, if that is an iterator.
    fn set_iterator(&self, variable: VarId) -> Option<Stmt> {
        let &iterator = self.file.iterator_numbers.get(&variable)?;
        Some(void_call("okl_set_iterator", [number(iterator), self.program.use_of(variable)]).into_stmt())
    }
}

fn variable_set_by(stmt: &Stmt) -> Option<VarId> {
    match &stmt.kind {
        StmtKind::Declare(variable, Some(_)) => Some(*variable),
        StmtKind::Expr(expr) => expr.written_place()?.variable(),
        _ => None,
    }
}
