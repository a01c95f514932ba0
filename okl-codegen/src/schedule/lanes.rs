//! One lane's share of the regions.

use okl_ir::operator::BinaryOp::{Add, Eq, Lt};
use okl_ir::query::{all_of, is_innermost};
use okl_ir::source::Span;
use okl_ir::tree::{Counted, Expr, Loop, Program, Stmt, StmtKind};

/// A lane, described along each axis.
pub struct Lane {
    pub number: [Expr; 3],
    /// The size of the group, as the running code finds it.
    pub count: [Expr; 3],
    /// The size of the group, as the host has it.
    pub planned: [Expr; 3],
}

/// For each axis, whether it has several lanes and no enclosing loop runs along it. Only the first lane along such an
/// axis does any work.
type IdleAxes = [bool; 3];

impl Lane {
    /// Replaces the inner loops and `Once` regions of `body` with what this lane does of them.
    pub fn take_share(&self, program: &mut Program, body: &mut [Stmt]) {
        self.body(program, body, self.planned.each_ref().map(|lanes| lanes.integer() != Some(1)));
    }

    fn body(&self, program: &mut Program, body: &mut [Stmt], idle: IdleAxes) {
        for stmt in body {
            let span = stmt.span;
            match stmt.take().kind {
                StmtKind::Once(inner) => stmt.kind = StmtKind::Block(guarded(self.is_first_along(idle), inner, span)),
                StmtKind::Counted(counted) => {
                    stmt.kind = StmtKind::Block(self.iterations(program, *counted, idle, span))
                }
                other => {
                    stmt.kind = other;
                    for inner in stmt.bodies_mut() {
                        self.body(program, inner, idle);
                    }
                }
            }
        }
    }

    fn iterations(&self, program: &mut Program, mut counted: Counted, mut idle: IdleAxes, span: Span) -> Vec<Stmt> {
        let axis = counted.axis();
        idle[axis] = false;
        let mut conditions = if is_innermost(&counted) { self.is_first_along(idle) } else { Vec::new() };
        self.body(program, &mut counted.body, idle);
        let counter = program.use_of(counted.counter);
        let number = self.number[axis].clone();

        if counted.strided {
            let end = counted.end();
            let mut strides = program.count_up(counted.counter, number, end, counted.body);
            strides.update = Some(counter.update(Add, self.count[axis].clone()));
            return guarded(conditions, vec![strides.into_stmt(span)], span);
        }

        if counted.count != self.planned[axis] {
            conditions.push(counter.clone().binary(Lt, counted.count));
        }
        if let Some(limit) = counted.limit {
            conditions.push(counter.clone().binary(Lt, limit));
        }
        let mut body = counted.body;
        if body.iter().any(Stmt::continues) {
            body = vec![Loop::one_trip(body).into_stmt(span)];
        }
        program[counted.counter].ty = counter.ty.constant();
        let mut statements = vec![Stmt::declare(counted.counter, Some(number.convert(counter.ty)), span)];
        statements.extend(guarded(conditions, body, span));
        statements
    }

    /// The conditions for this to be the first lane along each idle axis.
    fn is_first_along(&self, idle: IdleAxes) -> Vec<Expr> {
        (0..3).filter(|&axis| idle[axis]).map(|axis| self.number[axis].clone().binary(Eq, Expr::int(0))).collect()
    }
}

fn guarded(conditions: Vec<Expr>, body: Vec<Stmt>, span: Span) -> Vec<Stmt> {
    match all_of(conditions) {
        Some(condition) if !body.is_empty() => vec![Stmt::when(condition, body, span)],
        _ => body,
    }
}
