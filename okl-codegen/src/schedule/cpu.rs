//! On a CPU one thread runs a whole group: its inner loops stay loops, and barriers have nothing to do.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::Pointers;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Counted, Expr, ExprKind, Loop, Program, Stmt, StmtKind, Storage, VarId};

use super::Schedule;
use super::lanes::Lane;
use super::storage::Arrays;
use crate::Request;
use crate::calls::reaches;
use crate::lower::{Block, end_of};
use crate::optimize::{groups_worth_threads, locals_are_private};
use crate::query::{
    has_label, header_uses_exclusive, involves_lanes, is_innermost, is_region, uses_exclusive_between_loops,
};

pub fn schedule(program: &mut Program, pointers: &Pointers, block: &mut Block, request: &Request) -> Schedule {
    // A critical section would have to exclude atomic operations too, and one thread is faster than that.
    let is_critical = reaches(program, &block.body, &mut |stmt| matches!(stmt.kind, StmtKind::Critical(_)));
    let least = if request.optimize { groups_worth_threads(program, block) } else { 2 };
    let threaded_from = (request.target.has_threads() && !is_critical).then_some(least);
    separate_exclusive_initializers(program, &mut block.body);
    let arrays = Arrays::for_lanes(program, block, request.optimize);
    let mut loops = Loops { program, pointers, arrays: &arrays, lanes: &block.lanes, vectorizes: request.optimize };
    loops.body(&mut block.body, &[0; 3].map(Expr::int));
    arrays.declare(program, block);
    Schedule { threaded_from, ..Schedule::default() }
}

fn separate_exclusive_initializers(program: &mut Program, body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        stmt.bodies_mut().for_each(|inner| separate_exclusive_initializers(program, inner));
        let assignment = match &mut stmt.kind {
            StmtKind::Declare(variable, init) if program[*variable].storage == Storage::Exclusive => {
                init.take().map(|init| program.initializer_as_assignment(*variable, init))
            }
            _ => None,
        };
        body.push(stmt);
        body.extend(assignment);
    }
}

struct Loops<'a> {
    program: &'a mut Program,
    pointers: &'a Pointers,
    arrays: &'a Arrays,
    lanes: &'a [Expr; 3],
    vectorizes: bool,
}

impl Loops<'_> {
    /// `lane` has the counters of the inner loops around `body`.
    fn body(&mut self, body: &mut [Stmt], lane: &[Expr; 3]) {
        for stmt in body {
            let is_compound = involves_lanes(stmt) && !is_region(stmt);
            if let StmtKind::Barrier(_) = stmt.kind {
                stmt.take();
            } else if is_compound && !header_uses_exclusive(self.program, stmt) {
                stmt.bodies_mut().for_each(|inner| self.body(inner, lane));
            } else if uses_exclusive_between_loops(self.program, stmt) {
                *stmt = self.for_each_lane(stmt.take());
            } else {
                self.nest(stmt, lane);
            }
        }
    }

    fn nest(&mut self, stmt: &mut Stmt, lane: &[Expr; 3]) {
        let span = stmt.span;
        stmt.kind = match stmt.take().kind {
            StmtKind::Once(inner) => StmtKind::Block(inner),
            StmtKind::Counted(mut counted) => {
                let mut lane = lane.clone();
                let (axis, counter) = (counted.axis(), self.program.use_of(counted.counter));
                lane[axis] =
                    if counted.strided { counter.binary(BinaryOp::Rem, self.lanes[axis].clone()) } else { counter };
                let is_leaf = is_innermost(&counted);
                let is_simd = is_leaf
                    && self.vectorizes
                    && may_run_as_simd(self.program, &counted.body)
                    && locals_are_private(self.program, self.pointers, &counted.body);
                if is_leaf {
                    self.arrays.choose_lane(self.program, &mut counted.body, &lane);
                } else {
                    self.body(&mut counted.body, &lane);
                }
                return *stmt = self.plain_loop(*counted, is_simd, span);
            }
            kind => kind,
        };
        stmt.span = span;
    }

    fn plain_loop(&mut self, counted: Counted, is_simd: bool, span: Span) -> Stmt {
        let end = end_of(&counted);
        let first = counted.first.map_or(Expr::int(0), |first| first.extreme(Math::Min, counted.count));
        let is_narrowed = end.ty.kind != self.program[counted.counter].ty.kind;
        let end = if is_narrowed { end.extreme(Math::Max, Expr::int(0)) } else { end };
        let mut statements = Vec::new();
        let [first, end] = [("first", first), ("end", end)]
            .map(|(name, value)| self.bound(counted.counter, name, value, &mut statements));
        let serial = self.program.count_up(counted.counter, first, end, counted.body);
        statements.push(Loop { pragmas: Vec::from_iter(is_simd.then(|| "omp simd".into())), ..serial }.into_stmt(span));
        Stmt::new(StmtKind::Block(statements), span)
    }

    /// `value` as a literal or a variable of the counter's type, which is the form that OpenMP asks for.
    fn bound(&mut self, counter: VarId, name: &str, value: Expr, before: &mut Vec<Stmt>) -> Expr {
        let (ty, span) = (self.program[counter].ty.constant(), self.program[counter].span);
        let value = self.program.fold(&value).map_or(value, Expr::from).cast(ty.clone());
        if value.operands().next().is_none() {
            return value;
        }
        let variable = self.program.local(format!("{}_{name}", self.program[counter].name), ty, span);
        before.push(Stmt::declare(variable, Some(value), span));
        self.program.use_of(variable)
    }

    /// Acts out each lane of a GPU in turn, for code outside the innermost loops that uses `@exclusive` variables.
    fn for_each_lane(&mut self, stmt: Stmt) -> Stmt {
        let span = stmt.span;
        let counters = [0, 1, 2].map(|axis| {
            let name = ["lane_x", "lane_y", "lane_z"][axis];
            (self.lanes[axis].integer() != Some(1)).then(|| self.program.local(name, Scalar::I32.into(), span))
        });
        let number = counters.map(|counter| counter.map_or(Expr::int(0), |counter| self.program.use_of(counter)));
        let lane = Lane { number, count: self.lanes.clone(), planned: self.lanes.clone() };
        let mut body = vec![stmt];
        lane.take_share(self.program, &mut body);
        self.arrays.choose_lane(self.program, &mut body, &lane.number);
        for (counter, count) in counters.into_iter().zip(lane.count) {
            if let Some(counter) = counter {
                body = vec![self.program.count_up(counter, Expr::int(0), count, body).into_stmt(span)];
            }
        }
        Stmt::new(StmtKind::Block(body), span)
    }
}

/// Iterations are independent, except where they meet in an atomic update, in output, or in code that we cannot see.
fn may_run_as_simd(program: &Program, body: &[Stmt]) -> bool {
    let is_ordered = |expr: &Expr| matches!(&expr.kind, ExprKind::Call(callee, _) if !matches!(callee, Callee::Math(_) | Callee::Function(_)));
    !has_label(body)
        && !reaches(program, body, &mut |stmt| {
            matches!(stmt.kind, StmtKind::Critical(_) | StmtKind::Asm(_))
                || stmt.exprs().any(|expr| expr.any(&mut |part| is_ordered(part)))
        })
}
