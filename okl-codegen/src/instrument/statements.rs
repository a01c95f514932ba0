//! Statements. Each stays one statement, since the schedule decides for each whether every lane runs it.

use std::mem;

use okl_ir::Scalar;
use okl_ir::operator::UnaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Asm, Body, Callee, Expr, ExprKind, Loop, Stmt, StmtKind, VarId};

use super::code::{Value, after, number, raw_address, tell, through};
use super::{Rewriter, is_watched, taint_type};
use okl_sanitizer::legend::{Event, Purpose};

impl Rewriter<'_> {
    pub(super) fn body(&mut self, body: &mut [Stmt]) {
        body.iter_mut().for_each(|stmt| self.statement(stmt));
    }

    /// Gives the statement, if one is needed, that moves a parameter or a counter into watched memory.
    pub(super) fn take_in(&mut self, variable: VarId, taint: Option<VarId>) -> Option<Stmt> {
        if !is_watched(self.program, variable) {
            self.taints.extend(taint.map(|taint| (variable, taint)));
            return None;
        }
        let value = Value { expr: self.program.use_of(variable), taints: Vec::from_iter(taint) };
        Some(self.initialization(variable, value).into_stmt())
    }

    /// A helper's variables leave the watcher's memory when it returns.
    pub(super) fn release_at_exits(&self, body: &mut Vec<Stmt>) {
        let Some(first) = self.first_home else { return };
        let release = tell("okl_release", [self.program.use_of(first)]).into_stmt();
        body.rewrite_stmts(&mut |stmt| {
            if let StmtKind::Return(_) = stmt.kind {
                stmt.kind = StmtKind::Block(vec![release.clone(), stmt.take()]);
            }
        });
        body.push(release);
    }

    fn statement(&mut self, stmt: &mut Stmt) {
        let span = stmt.span;
        stmt.kind = match stmt.take().kind {
            StmtKind::Expr(expr) => StmtKind::Expr(self.value(expr).expr),
            StmtKind::Declare(variable, init) => self.declaration(variable, init),
            StmtKind::Loop(serial) => self.serial_loop(serial, span),
            StmtKind::Return(Some(value)) => self.return_value(value, span),
            StmtKind::Asm(asm) => self.asm(asm, span),
            jump @ StmtKind::Goto(_) => StmtKind::Block(vec![tell("okl_pass", []).into_stmt(), Stmt::new(jump, span)]),
            StmtKind::Pragma(_) => StmtKind::Block(Vec::new()),
            kind => {
                let mut compound = Stmt::new(kind, span);
                compound.exprs_mut().for_each(|header| *header = self.decision(header.take()));
                compound.bodies_mut().for_each(|inner| self.body(inner));
                if let StmtKind::Counted(counted) = &mut compound.kind {
                    counted.body.splice(0..0, self.take_in(counted.counter, None));
                }
                compound.kind
            }
        };
    }

    pub(super) fn decision(&mut self, condition: Expr) -> Expr {
        let (span, value) = (condition.span, self.value(condition));
        self.decided(value, span, Purpose::Branch)
    }

    fn declaration(&mut self, variable: VarId, init: Option<Expr>) -> StmtKind {
        let init = init.map(|init| self.value(init));
        if is_watched(self.program, variable) {
            return StmtKind::Expr(match init {
                Some(value) => self.initialization(variable, value),
                None => tell("okl_forget", [self.home(variable)]),
            });
        }
        let Some(taint) = self.taint_of(variable).map(|taint| self.program.use_of(taint)) else {
            return StmtKind::Declare(variable, init.map(|value| value.expr));
        };
        if let Some(value) = init {
            let note = taint.assign(self.merged(&value.taints));
            return StmtKind::Declare(variable, Some(self.followed_by(value.expr, note)));
        }
        // It starts as zero, so that every run reports the same.
        let zero = self.program.zero(&self.program[variable].ty);
        let unassigned = taint.assign(Expr::foreign("okl_unwritten", taint_type()));
        self.program[variable].ty = self.program[variable].ty.mutable();
        let start = after([self.program.use_of(variable).assign(zero.clone())], unassigned);
        self.prologue.extend([Stmt::declare(variable, Some(zero), Span::default()), start.clone().into_stmt()]);
        StmtKind::Expr(start)
    }

    fn serial_loop(&mut self, mut serial: Box<Loop>, span: Span) -> StmtKind {
        let mut checks = vec![tell("okl_pass", [])];
        let mut statements = Vec::new();
        if only_waits(&serial) {
            let passes = self.temporary("passes", Scalar::U64.into());
            statements.push(passes.clone().assign(number(0)).into_stmt());
            let counted = Expr::new(ExprKind::Unary(UnaryOp::PreIncrement, Box::new(passes)), taint_type(), span);
            let place = serial.condition.as_ref().map_or(span, |condition| condition.span);
            checks.push(tell("okl_wait", [self.site(place, Event::Wait), counted]));
        }
        self.body(&mut serial.init);
        let condition = serial.condition.take().map_or(Expr::boolean(true), |condition| self.decision(condition));
        serial.condition = Some(after(checks, condition));
        serial.update = serial.update.take().map(|update| self.value(update).expr);
        serial.pragmas.clear();
        self.body(&mut serial.body);
        statements.push(serial.into_stmt(span));
        StmtKind::Block(statements)
    }

    fn return_value(&mut self, value: Expr, span: Span) -> StmtKind {
        let (value, mut steps) = (self.value(value), Vec::new());
        let held = self.hold(value.expr, &mut steps);
        let evaluation = after(steps, tell("okl_return", [self.merged(&value.taints)]));
        StmtKind::Block(vec![evaluation.into_stmt(), Stmt::new(StmtKind::Return(Some(held)), span)])
    }

    fn asm(&mut self, mut asm: Box<Asm>, span: Span) -> StmtKind {
        let mut statements = Vec::new();
        for (position, operand) in mem::take(&mut asm.operands).into_iter().enumerate() {
            asm.operands.push(match operand.variable() {
                _ if position >= asm.outputs => self.for_foreign_code(operand).expr,
                Some(variable) if !is_watched(self.program, variable) => {
                    let taint = self.taint_of(variable).map(|taint| self.program.use_of(taint));
                    statements.extend(taint.map(|taint| taint.assign(number(0)).into_stmt()));
                    operand
                }
                _ => through("okl_lend", self.value(raw_address(operand)).expr).pointee(),
            });
        }
        statements.push(Stmt::new(StmtKind::Asm(asm), span));
        StmtKind::Block(statements)
    }
}

/// Whether each pass does just what the last one did, unless memory has changed.
fn only_waits(serial: &Loop) -> bool {
    let (mut assigned, mut values, mut is_idle) = (Vec::new(), Vec::new(), true);
    let mut note = |expr: &Expr| match &expr.kind {
        ExprKind::Assign(None, target, value) if let Some(variable) = target.variable() => {
            assigned.push(variable);
            values.push((**value).clone());
        }
        ExprKind::Call(callee, _) => is_idle &= matches!(callee, Callee::Math(_) | Callee::Atomic(_)),
        _ => is_idle &= expr.written_place().is_none(),
    };
    serial.condition.iter().chain(&serial.update).for_each(|expr| expr.walk(&mut note));
    serial.body.walk_exprs(&mut note);
    let own = serial.body.declarations();
    let is_carried = |value: &Expr| assigned.iter().chain(&own).any(|&variable| value.mentions(variable));
    let is_own_business = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Asm(_) | StmtKind::Counted(_));
    is_idle && !values.iter().any(is_carried) && !serial.body.any_stmt(&mut |stmt| is_own_business(stmt))
}
