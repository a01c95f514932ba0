//! Marks where groups, iterations and barriers come, so that the watcher knows who makes each access.

use std::mem;

use okl_ir::query::{has_barrier, is_innermost, is_region};
use okl_ir::source::Span;
use okl_ir::tree::{
    Barrier, Body, Callee, Counted, Expr, ExprKind, Program, Stmt, StmtKind, Storage, SubKernel, VarId,
};
use rustc_hash::FxHashMap;

use super::Instrumenter;
use super::code::{number, tell};
use okl_sanitizer::legend::Scope;

/// Counts an iteration's arrivals at a barrier. Until it gets its site, its span is the barrier's.
pub const ATTEND: &str = "okl_attend";

/// Has each iteration count its arrivals at the barriers within inner loops, before lowering moves those out.
pub fn mark_inner_barriers(body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        let is_marked = matches!(stmt.kind, StmtKind::Counted(_)) && has_barrier(&stmt);
        if is_marked {
            stmt.as_body_mut().rewrite_stmts(&mut count_arrivals);
        } else {
            stmt.bodies_mut().for_each(mark_inner_barriers);
        }
        body.push(stmt);
        body.extend(is_marked.then(|| tell("okl_tally", []).into_stmt()));
    }
}

fn count_arrivals(stmt: &mut Stmt) {
    let attend = |barrier: Span, arrivals| tell(ATTEND, [number(arrivals)]).at(barrier).into_stmt();
    match &mut stmt.kind {
        StmtKind::Barrier(_) => stmt.kind = StmtKind::Block(vec![attend(stmt.span, 1), stmt.take()]),
        StmtKind::Counted(counted) => {
            let mut expected = Vec::new();
            counted.body.walk_stmts(&mut |inner| {
                expected.extend(matches!(inner.kind, StmtKind::Barrier(_)).then(|| attend(inner.span, 0)));
            });
            // The iterator may be declared first.
            let start = usize::from(matches!(counted.body[..], [Stmt { kind: StmtKind::Declare(..), .. }, ..]));
            counted.body.splice(start..start, expected);
        }
        _ => {}
    }
}

pub fn is_attendance(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(Callee::Foreign(name), _) if &**name == ATTEND)
}

/// Where a statement stands among the inner loops.
#[derive(Clone)]
struct Position {
    scope: usize,
    /// By axis: that of the loop around it, if there is one.
    counters: [Option<VarId>; 3],
}

struct Marker<'a> {
    file: &'a mut Instrumenter,
    program: &'a Program,
    lanes: &'a [Expr; 3],
    /// By a loop's counter: iterators that became `@exclusive` when it was cut, and that only its first piece sets.
    carried: FxHashMap<VarId, Vec<VarId>>,
}

impl Instrumenter {
    pub(super) fn mark_iterations(&mut self, program: &Program, block: &mut SubKernel) {
        let mut marker = Marker { file: self, program, lanes: &block.lanes, carried: FxHashMap::default() };
        let grid: Vec<_> = block.grid.iter().map(|outer| outer.counter).collect();
        let scope = Scope { iterators: Vec::new(), is_collective: true, is_outer: true, no_barrier: None };
        marker.region(&mut block.body, scope, [None; 3], grid);
    }
}

impl Marker<'_> {
    /// `given` are the variables that have their values on entry, among which may be iterators.
    fn region(&mut self, body: &mut Vec<Stmt>, mut scope: Scope, counters: [Option<VarId>; 3], given: Vec<VarId>) {
        let own = given.iter().copied().chain(self.iterators_set_in(body));
        scope.iterators.extend(own.filter_map(|variable| self.file.iterators.get(&variable)));
        scope.is_collective &= (0..3).any(|axis| counters[axis].is_none() && self.lanes[axis].integer() != Some(1));
        self.file.legend.scopes.push(scope);
        let position = Position { scope: self.file.legend.scopes.len() - 1, counters };
        self.body(body, &position);
        let values = given.into_iter().filter_map(|variable| self.iterator_mark(variable));
        body.splice(0..0, [self.position_mark(&position)].into_iter().chain(values));
    }

    fn body(&mut self, body: &mut Vec<Stmt>, position: &Position) {
        for mut stmt in mem::take(body) {
            let around = self.file.legend.scopes[position.scope].clone();
            let mark = match &mut stmt.kind {
                StmtKind::Counted(counted) => {
                    self.inner_loop(counted, around, position, stmt.span);
                    Some(self.position_mark(position))
                }
                StmtKind::Once(inner) if !inner.is_empty() => {
                    self.region(inner, Scope { is_collective: false, ..around }, position.counters, Vec::new());
                    Some(self.position_mark(position))
                }
                StmtKind::Barrier(kind) => {
                    Some(tell("okl_barrier", [Expr::boolean(*kind == Barrier::Warp)]).into_stmt())
                }
                StmtKind::Critical(inner) => {
                    inner.insert(0, tell("okl_critical", [number(1)]).into_stmt());
                    Some(tell("okl_critical", [number(0)]).into_stmt())
                }
                StmtKind::Loop(serial) => {
                    self.body(&mut serial.body, position);
                    let iterator = serial.init.first().and_then(Stmt::declared);
                    serial.body.splice(0..0, iterator.and_then(|iterator| self.iterator_mark(iterator)));
                    None
                }
                _ => {
                    stmt.bodies_mut().for_each(|inner| self.body(inner, position));
                    variable_set_by(&stmt).and_then(|variable| self.iterator_mark(variable))
                }
            };
            body.push(stmt);
            body.extend(mark);
        }
    }

    fn inner_loop(&mut self, counted: &mut Counted, around: Scope, position: &Position, span: Span) {
        let mut counters = position.counters;
        counters[counted.axis()] = Some(counted.counter);
        let mut exclusive = self.iterators_set_in(&counted.body);
        exclusive.retain(|&iterator| self.program[iterator].storage == Storage::Exclusive);
        let carried = self.carried.entry(counted.counter).or_default();
        let given = [counted.counter].into_iter().chain(carried.iter().copied()).collect();
        carried.extend(exclusive);
        let no_barrier = around.no_barrier.or(counted.hints.no_barrier.then_some(span));
        let scope = Scope { is_collective: !is_innermost(counted), is_outer: false, no_barrier, ..around };
        self.region(&mut counted.body, scope, counters, given);
    }

    /// Those of the inner loops within `body` are left out.
    fn iterators_set_in(&self, body: &[Stmt]) -> Vec<VarId> {
        let mut found = Vec::new();
        for stmt in body.iter().filter(|stmt| !is_region(stmt)) {
            found.extend(variable_set_by(stmt).filter(|variable| self.file.iterators.contains_key(variable)));
            stmt.bodies().for_each(|inner| found.extend(self.iterators_set_in(inner)));
        }
        found
    }

    fn position_mark(&self, position: &Position) -> Stmt {
        let [x, y, z] =
            position.counters.map(|counter| counter.map_or(number(0), |counter| self.program.use_of(counter)));
        tell("okl_iteration", [number(position.scope), x, y, z]).into_stmt()
    }

    fn iterator_mark(&self, variable: VarId) -> Option<Stmt> {
        let &iterator = self.file.iterators.get(&variable)?;
        Some(tell("okl_iterator", [number(iterator), self.program.use_of(variable)]).into_stmt())
    }
}

fn variable_set_by(stmt: &Stmt) -> Option<VarId> {
    match &stmt.kind {
        StmtKind::Declare(variable, Some(_)) => Some(*variable),
        StmtKind::Expr(expr) => expr.written_place()?.variable(),
        _ => None,
    }
}
