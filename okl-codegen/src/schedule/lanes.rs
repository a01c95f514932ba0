//! One lane's share of the inner loops.

use okl_ir::operator::BinaryOp::{Add, Eq, Lt};
use okl_ir::source::Span;
use okl_ir::tree::{Counted, Expr, Loop, Program, Stmt, StmtKind};

use crate::lower::end_of;
use crate::query::{all_of, is_innermost};

/// Each by axis.
pub struct Lane {
    pub number: [Expr; 3],
    /// The size of the group, as the running code finds it.
    pub count: [Expr; 3],
    /// The same, as the host has it.
    pub planned: [Expr; 3],
}

impl Lane {
    /// Replaces the inner loops and `Once` regions of `body`.
    pub fn take_share(&self, program: &mut Program, body: &mut [Stmt]) {
        self.within(program, body, self.planned.each_ref().map(|lanes| lanes.integer() != Some(1)));
    }

    /// `idle` has the axes that no loop around `body` runs along.
    fn within(&self, program: &mut Program, body: &mut [Stmt], idle: [bool; 3]) {
        for stmt in body {
            let span = stmt.span;
            stmt.kind = match stmt.take().kind {
                StmtKind::Once(inner) => StmtKind::Block(guarded(self.is_first(idle).collect(), inner, span)),
                StmtKind::Counted(counted) => StmtKind::Block(self.iterations(program, *counted, idle, span)),
                kind => {
                    stmt.kind = kind;
                    stmt.bodies_mut().for_each(|inner| self.within(program, inner, idle));
                    continue;
                }
            };
        }
    }

    fn iterations(&self, program: &mut Program, mut counted: Counted, mut idle: [bool; 3], span: Span) -> Vec<Stmt> {
        let axis = counted.axis();
        idle[axis] = false;
        let mut conditions: Vec<_> = self.is_first(idle).filter(|_| is_innermost(&counted)).collect();
        self.within(program, &mut counted.body, idle);
        let (counter, first) = (program.use_of(counted.counter), self.number[axis].clone());
        if counted.strided {
            let end = end_of(&counted);
            let every = program.count_up(counted.counter, first, end, counted.body);
            let update = Some(counter.update(Add, self.count[axis].clone()));
            return guarded(conditions, vec![Loop { update, ..every }.into_stmt(span)], span);
        }
        let count = Some(counted.count).filter(|count| *count != self.planned[axis]);
        conditions.extend(count.into_iter().chain(counted.limit).map(|end| counter.clone().binary(Lt, end)));
        let mut body = counted.body;
        if body.iter().any(Stmt::continues) {
            body = vec![
                Loop { tests_last: true, ..Loop::new(Vec::new(), Some(Expr::boolean(false)), None, body) }
                    .into_stmt(span),
            ];
        }
        program[counted.counter].ty = counter.ty.constant();
        let declaration = Stmt::declare(counted.counter, Some(first.convert(counter.ty)), span);
        [declaration].into_iter().chain(guarded(conditions, body, span)).collect()
    }

    fn is_first(&self, idle: [bool; 3]) -> impl Iterator<Item = Expr> {
        (0..3).filter(move |&axis| idle[axis]).map(|axis| self.number[axis].clone().binary(Eq, Expr::int(0)))
    }
}

fn guarded(conditions: Vec<Expr>, body: Vec<Stmt>, span: Span) -> Vec<Stmt> {
    match all_of(conditions) {
        Some(condition) if !body.is_empty() => vec![Stmt::when(condition, body, span)],
        _ => body,
    }
}
