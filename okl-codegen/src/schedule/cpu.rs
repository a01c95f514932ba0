//! On a CPU one thread runs a whole group: its inner loops stay loops, and barriers have nothing to do.
//!
//! ```text
//! @exclusive float v;                       float v[64];
//! @inner t below 64 { v = x[t]; }      =>   for (int t = 0; t < 64; ++t) v[t] = x[t];
//! barrier;                                  for (int t = 0; t < 64; ++t) y[t] = v[t];
//! @inner t below 64 { y[t] = v; }
//! ```
//!
//! Lowering has left no barrier inside an inner loop, so running each loop to its end keeps every barrier's promise.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::reaches;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::query::{
    header_uses_exclusive, involves_lanes, is_innermost, is_region, uses_exclusive, uses_exclusive_between_loops,
};
use okl_ir::source::Span;
use okl_ir::tree::{Counted, Expr, InnerLoop, Program, Stmt, StmtKind, Storage, SubKernel, VarId};

use super::lanes::Lane;
use super::return_at_continues;
use super::storage::Arrays;

/// `lanes_last` asks for the layout of `@exclusive` arrays that suits SIMD.
pub fn schedule_as_loops(program: &mut Program, has_threads: bool, lanes_last: bool, sub_kernel: &mut SubKernel) {
    return_at_continues(&mut sub_kernel.body);

    // A critical section would have to exclude atomic operations too, and one thread is faster than that.
    let is_critical = reaches(program, &sub_kernel.body, &mut |stmt| matches!(stmt.kind, StmtKind::Critical(_)));
    let least_groups = sub_kernel.threaded_from.unwrap_or(2);
    sub_kernel.threaded_from = (has_threads && !is_critical).then_some(least_groups);

    separate_exclusive_initializers(program, &mut sub_kernel.body);
    let arrays = Arrays::for_lanes(program, sub_kernel, lanes_last);
    Loops { program, arrays: &arrays, lanes: &sub_kernel.lanes }.body(&mut sub_kernel.body, &[0; 3].map(Expr::int));
    arrays.declare(program, &mut sub_kernel.body);
}

/// Gives each `@exclusive` variable's initialiser a statement of its own, which can then be run for each lane.
fn separate_exclusive_initializers(program: &mut Program, body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        for inner in stmt.bodies_mut() {
            separate_exclusive_initializers(program, inner);
        }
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
    arrays: &'a Arrays,
    /// The size of the group along each axis.
    lanes: &'a [Expr; 3],
}

impl Loops<'_> {
    /// `lane` has the lane's number along each axis, as the inner loops around `body` give it.
    fn body(&mut self, body: &mut [Stmt], lane: &[Expr; 3]) {
        for stmt in body {
            let encloses_regions = involves_lanes(stmt) && !is_region(stmt);
            if let StmtKind::Barrier(_) = stmt.kind {
                stmt.take();
            } else if encloses_regions && !header_uses_exclusive(self.program, stmt) {
                for inner in stmt.bodies_mut() {
                    self.body(inner, lane);
                }
            } else if uses_exclusive_between_loops(self.program, stmt) {
                *stmt = self.for_each_lane(stmt.take());
            } else {
                stmt.kind = match stmt.take().kind {
                    StmtKind::Once(inner) => StmtKind::Block(inner),
                    StmtKind::Counted(counted) => StmtKind::Block(self.inner_loop(*counted, lane, stmt.span)),
                    other => other,
                };
            }
        }
    }

    fn inner_loop(&mut self, mut counted: Counted, enclosing: &[Expr; 3], span: Span) -> Vec<Stmt> {
        let axis = counted.axis();
        let mut lane = enclosing.clone();
        lane[axis] = self.program.use_of(counted.counter);
        if counted.strided {
            lane[axis] = lane[axis].take().binary(BinaryOp::Rem, self.lanes[axis].clone());
        }
        // The iterations that one lane runs in turn share its `@exclusive` variables.
        let shares_variables = counted.strided && uses_exclusive(self.program, &counted.body);
        let most = counted.count.integer().map_or(u64::MAX, |count| count.max(0) as u64);
        let inner = if is_innermost(&counted) { InnerLoop::Lanes { most } } else { InnerLoop::Rows { most } };
        if is_innermost(&counted) {
            self.arrays.choose_lane(self.program, &mut counted.body, &lane);
        } else {
            self.body(&mut counted.body, &lane);
        }

        // The bounds may be wider than the counter, so they are brought within the count before they are converted.
        let mut end = counted.end();
        if end.ty.kind != self.program[counted.counter].ty.kind {
            end = end.extreme(Math::Max, Expr::int(0));
        }
        let first = match counted.first {
            Some(first) => first.extreme(Math::Min, counted.count),
            None => Expr::int(0),
        };
        let mut statements = Vec::new();
        let first = self.bound(counted.counter, "first", first, &mut statements);
        let end = self.bound(counted.counter, "end", end, &mut statements);
        let mut serial = self.program.count_up(counted.counter, first, end, counted.body);
        serial.is_simd = counted.is_simd;
        serial.inner = (!shares_variables).then_some(inner);
        statements.push(serial.into_stmt(span));
        statements
    }

    /// `value` as a literal or a variable of the counter's type, which is the form that OpenMP asks for.
    fn bound(&mut self, counter: VarId, name: &str, value: Expr, before: &mut Vec<Stmt>) -> Expr {
        let ty = self.program[counter].ty.constant();
        let value = self.program.fold(&value).map_or(value, Expr::from).cast(ty.clone());
        if value.is_leaf() {
            return value;
        }
        let span = self.program[counter].span;
        let variable = self.program.local(format!("{}_{name}", self.program[counter].name), ty, span);
        before.push(Stmt::declare(variable, Some(value), span));
        self.program.use_of(variable)
    }

    /// Acts out each lane of a GPU in turn, for code outside the innermost loops that uses `@exclusive` variables.
    fn for_each_lane(&mut self, stmt: Stmt) -> Stmt {
        let span = stmt.span;
        let mut counters = Vec::new();
        let mut number = [0; 3].map(Expr::int);
        for (axis, name) in ["lane_x", "lane_y", "lane_z"].into_iter().enumerate() {
            if self.lanes[axis].integer() != Some(1) {
                let counter = self.program.local(name, Scalar::I32.into(), span);
                number[axis] = self.program.use_of(counter);
                counters.push((counter, self.lanes[axis].clone()));
            }
        }
        let lane = Lane { number, count: self.lanes.clone(), planned: self.lanes.clone() };
        let mut body = vec![stmt];
        lane.take_share(self.program, &mut body);
        self.arrays.choose_lane(self.program, &mut body, &lane.number);
        for (counter, count) in counters {
            body = vec![self.program.count_up(counter, Expr::int(0), count, body).into_stmt(span)];
        }
        Stmt::new(StmtKind::Block(body), span)
    }
}
