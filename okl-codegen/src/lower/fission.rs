//! Lifts barriers out of inner loops, since every lane must reach each one.
//!
//! The loop is cut at the barrier. Its locals become `@exclusive`, and so do the outcomes of the conditions around
//! the barrier, by which the later pieces are guarded. A serial loop that is the same in every lane moves outside.

use std::mem;

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Counted, Expr, ExprKind, Loop, Stmt, StmtKind, Storage, VarId};

use super::footprint::{Invariants, Lanes};
use super::reach::may_fault_on_host;
use super::{Lowering, before_continues};
use crate::query::{all_of, for_each_nest, has_barrier, has_label, is_innermost};

/// Something around the statements that are being cut.
enum Wrapper {
    /// With the flag that a `continue` clears, if it has one. An empty `Once` as its body marks a loop that had others
    /// within it, so that its pieces are still run by all their lanes.
    Lanes(Box<Counted>, Option<VarId>, Span),
    Condition(Expr),
}

struct Cutter {
    /// As it was before the cutting, with the iterators of the serial loops that move outside.
    nest: Stmt,
    iterators: Vec<VarId>,
    /// What all lanes know alike of the conditions around, without which a loop that moves outside must not start.
    guards: Vec<Expr>,
    wrappers: Vec<Wrapper>,
    exclusives: Vec<VarId>,
}

impl Lowering<'_> {
    /// Where the iterations share no data, a `@barrier` that cannot be lifted has nothing to order and is dropped.
    pub(super) fn lift_written_barriers(&mut self, body: &mut [Stmt]) {
        for_each_nest(body, &mut |nest| {
            if !has_barrier(nest) || self.lift_barriers(nest) {
                return;
            }
            let exchanges =
                self.footprint(nest, &Lanes::default(), &Invariants::default()).exchanges().next().is_some();
            nest.as_body_mut().rewrite_stmts(&mut |stmt| {
                if matches!(stmt.kind, StmtKind::Barrier(_)) && exchanges {
                    let error = Diagnostic::error(
                        stmt.span,
                        "not every iteration of the `@inner` loop is sure to reach this `@barrier`",
                    );
                    self.diagnostics.push(error.help("end the `@inner` loop before it, and start another after it"));
                }
                if matches!(stmt.kind, StmtKind::Barrier(_)) {
                    stmt.take();
                }
            });
        });
        self.pointers.update(self.program, body);
    }

    /// Replaces `nest` with statements whose barriers are outside their inner loops, if that can be done.
    pub(super) fn lift_barriers(&mut self, nest: &mut Stmt) -> bool {
        let (mut iterators, mut pieces) = (Vec::new(), Vec::new());
        if has_label(nest.as_body()) || !self.can_cut(nest, nest, &mut iterators) {
            return false;
        }
        let (guards, wrappers, exclusives) = Default::default();
        let mut cutter = Cutter { nest: nest.clone(), iterators, guards, wrappers, exclusives };
        self.cut(vec![nest.take()], &mut cutter, &mut pieces);
        let declarations = cutter.exclusives.into_iter().map(|variable| Stmt::declare(variable, None, nest.span));
        nest.kind = StmtKind::Block(declarations.chain(pieces).collect());
        true
    }

    /// `iterators` are those of the serial loops around `stmt` that will move outside.
    fn can_cut(&self, stmt: &Stmt, nest: &Stmt, iterators: &mut Vec<VarId>) -> bool {
        match &stmt.kind {
            _ if !has_barrier(stmt) => return true,
            StmtKind::Barrier(_) | StmtKind::Block(_) | StmtKind::If(..) => {}
            StmtKind::Counted(counted) if !counted.strided => {}
            StmtKind::Loop(serial) if self.is_same_in_every_lane(serial, nest, iterators) => {}
            _ => return false,
        }
        stmt.children().all(|child| self.can_cut(child, nest, iterators))
    }

    fn is_same_in_every_lane(&self, serial: &Loop, nest: &Stmt, iterators: &mut Vec<VarId>) -> bool {
        let (Some(iterator), Some(update)) = (serial.init.first().and_then(Stmt::declared), &serial.update) else {
            return false;
        };
        iterators.push(iterator);
        let mut header = serial.init.iter().flat_map(Stmt::exprs).chain(&serial.condition).chain(update.operands());
        let steps_iterator = update.written_place().and_then(Expr::variable) == Some(iterator);
        steps_iterator
            && !self.writes(&serial.body, iterator)
            && !serial.body.iter().any(|stmt| stmt.breaks() || stmt.continues())
            && header.all(|expr| self.can_move_outside(expr, nest, iterators))
    }

    fn can_move_outside(&self, expr: &Expr, nest: &Stmt, iterators: &[VarId]) -> bool {
        let is_settled =
            |variable| iterators.contains(&variable) || self.is_uniform(&self.program.use_of(variable), nest);
        self.facts.is_arithmetic(self.program, expr)
            && self.facts.device_variables(self.program, expr).into_iter().all(is_settled)
    }

    /// A condition that all lanes agree on, and that holds wherever `condition` does.
    fn common_part(&self, condition: &Expr, cutter: &Cutter) -> Option<Expr> {
        if !may_fault_on_host(condition) && self.can_move_outside(condition, &cutter.nest, &cutter.iterators) {
            return Some(condition.clone());
        }
        let ExprKind::Binary(BinaryOp::And, left, right) = &condition.kind else { return None };
        all_of([left, right].into_iter().filter_map(|part| self.common_part(part, cutter)))
    }

    fn cut(&mut self, body: Vec<Stmt>, cutter: &mut Cutter, pieces: &mut Vec<Stmt>) {
        let last_cut = body.iter().rposition(has_barrier);
        let mut run = Vec::new();
        for (position, mut stmt) in body.into_iter().enumerate() {
            if !has_barrier(&stmt) {
                match stmt.kind {
                    StmtKind::Declare(variable, _) if Some(position) < last_cut => {
                        // The header of a loop that moves outside may use a constant, so that moves outside too.
                        if let Some(constant) = self.program[variable].constant.clone() {
                            pieces.push(Stmt::declare(variable, Some(constant), stmt.span));
                        } else {
                            run.extend(self.take_initializer(&mut stmt));
                            self.make_exclusive(variable, cutter);
                        }
                    }
                    _ => run.push(stmt),
                }
                continue;
            }
            let (span, mut guards) = (stmt.span, [None, None]);
            if let StmtKind::If(condition, ..) = &mut stmt.kind {
                guards = [condition, &condition.clone().unary(UnaryOp::Not)].map(|side| self.common_part(side, cutter));
                let taken = self.flag("taken", span, cutter);
                run.push(
                    self.program.use_of(taken).assign(mem::replace(condition, self.program.use_of(taken))).into_stmt(),
                );
            }
            self.add_piece(mem::take(&mut run), cutter, pieces);
            self.cut_within(stmt, guards, cutter, pieces);
        }
        self.add_piece(run, cutter, pieces);
    }

    /// `guards` are for the two branches of an `if`.
    fn cut_within(&mut self, stmt: Stmt, guards: [Option<Expr>; 2], cutter: &mut Cutter, pieces: &mut Vec<Stmt>) {
        let span = stmt.span;
        match stmt.kind {
            StmtKind::Block(body) => self.cut(body, cutter, pieces),
            StmtKind::If(taken, then, otherwise) => {
                let branches = [(taken.clone(), then), (taken.unary(UnaryOp::Not), otherwise)];
                for ((condition, body), guard) in branches.into_iter().zip(guards) {
                    let outer_guards = cutter.guards.len();
                    cutter.guards.extend(guard);
                    cutter.wrappers.push(Wrapper::Condition(condition));
                    self.cut(body, cutter, pieces);
                    cutter.wrappers.pop();
                    cutter.guards.truncate(outer_guards);
                }
            }
            StmtKind::Loop(mut serial) => {
                self.cut(mem::take(&mut serial.body), cutter, &mut serial.body);
                pieces.push(match all_of(cutter.guards.iter().cloned()) {
                    Some(guard) => Stmt::when(guard, vec![serial.into_stmt(span)], span),
                    None => serial.into_stmt(span),
                });
            }
            StmtKind::Counted(mut counted) => {
                let marker = (!is_innermost(&counted)).then(|| Stmt::new(StmtKind::Once(Vec::new()), span));
                let body = mem::replace(&mut counted.body, Vec::from_iter(marker));
                let running = body.iter().any(Stmt::continues).then(|| self.flag("running", span, cutter));
                cutter.wrappers.push(Wrapper::Lanes(counted.clone(), None, span));
                let start = running.map(|running| self.program.use_of(running).assign(Expr::boolean(true)).into_stmt());
                self.add_piece(Vec::from_iter(start), cutter, pieces);
                cutter.wrappers.pop();
                cutter.wrappers.push(Wrapper::Lanes(counted, running, span));
                self.cut(body, cutter, pieces);
                cutter.wrappers.pop();
            }
            kind => pieces.push(Stmt::new(kind, span)),
        }
    }

    fn flag(&mut self, name: &str, span: Span, cutter: &mut Cutter) -> VarId {
        let flag = self.program.local(name, Scalar::Bool.into(), span);
        self.make_exclusive(flag, cutter);
        flag
    }

    fn make_exclusive(&mut self, variable: VarId, cutter: &mut Cutter) {
        self.program[variable].storage = Storage::Exclusive;
        cutter.exclusives.push(variable);
    }

    /// Adds `run` to `pieces`, within the loops and conditions that were around it.
    fn add_piece(&mut self, mut run: Vec<Stmt>, cutter: &Cutter, pieces: &mut Vec<Stmt>) {
        let Some(span) = run.first().map(|first| first.span) else { return };
        for wrapper in cutter.wrappers.iter().rev() {
            run = vec![match wrapper {
                Wrapper::Condition(condition) => Stmt::when(condition.clone(), run, span),
                Wrapper::Lanes(header, running, span) => {
                    if let Some(running) = running.map(|running| self.program.use_of(running)) {
                        before_continues(&mut run, &|_| running.clone().assign(Expr::boolean(false)).into_stmt());
                        run = vec![Stmt::when(running, run, *span)];
                    }
                    let mut piece = header.clone();
                    piece.body.extend(run);
                    Stmt::new(StmtKind::Counted(piece), *span)
                }
            }];
        }
        pieces.extend(run);
    }
}
