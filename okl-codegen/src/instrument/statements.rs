//! Statements. Each stays one statement, since the schedule decides for each whether every lane runs it.

use std::mem;

use okl_ir::Scalar;
use okl_ir::operator::UnaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Asm, Body, Callee, Expr, ExprKind, Loop, Stmt, StmtKind, VarId};
use okl_sanitizer::debug_info::{Event, Purpose};

use super::code::{Value, address_of, convert_pointer, number, sequence, taint_type, void_call};
use super::{Rewriter, lives_in_sanitizer};

impl Rewriter<'_> {
    pub(super) fn body(&mut self, body: &mut [Stmt]) {
        for stmt in body {
            self.statement(stmt);
        }
    }

    /// Prepares a parameter or a counter, whose value comes from outside with `taint`. If it moves into the sanitizer's
    /// memory, this gives the statement that copies it there.
    pub(super) fn receive(&mut self, variable: VarId, taint: Option<VarId>) -> Option<Stmt> {
        if lives_in_sanitizer(self.program, variable) {
            let value = Value { expr: self.program.use_of(variable), taints: Vec::from_iter(taint) };
            return Some(self.initialization(variable, value).into_stmt());
        }
        if let Some(taint) = taint {
            self.taints.insert(variable, taint);
        }
        None
    }

    /// A helper's variables leave the sanitizer's memory when it returns.
    pub(super) fn release_at_exits(&self, body: &mut Vec<Stmt>) {
        let Some(first) = self.first_pointer else { return };
        let release = void_call("okl_release", [self.program.use_of(first)]).into_stmt();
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
            StmtKind::Loop(details) => self.plain_loop(details, span),
            StmtKind::Return(Some(value)) => self.return_value(value, span),
            StmtKind::Asm(asm) => self.asm(asm, span),
            // A `goto` can make a loop.
            jump @ StmtKind::Goto(_) => {
                StmtKind::Block(vec![void_call("okl_poll", []).into_stmt(), Stmt::new(jump, span)])
            }
            // A pragma may be about the next statement, which no longer has the form that it expects.
            StmtKind::Pragma(_) => StmtKind::Block(Vec::new()),
            kind => self.compound(Stmt::new(kind, span)),
        };
    }

    /// A statement whose expressions, if it has any, decide which of its parts run.
    fn compound(&mut self, mut stmt: Stmt) -> StmtKind {
        for expr in stmt.exprs_mut() {
            *expr = self.condition(expr.take());
        }
        for inner in stmt.bodies_mut() {
            self.body(inner);
        }
        if let StmtKind::Counted(counted) = &mut stmt.kind
            && let Some(reception) = self.receive(counted.counter, None)
        {
            counted.body.insert(0, reception);
        }
        stmt.kind
    }

    /// An expression that decides what happens next.
    pub(super) fn condition(&mut self, condition: Expr) -> Expr {
        let span = condition.span;
        let value = self.value(condition);
        self.require_initialized(value, span, Purpose::Branch)
    }

    fn declaration(&mut self, variable: VarId, init: Option<Expr>) -> StmtKind {
        let init = init.map(|init| self.value(init));
        if lives_in_sanitizer(self.program, variable) {
            return StmtKind::Expr(match init {
                Some(value) => self.initialization(variable, value),
                None => void_call("okl_poison", [self.pointer_to(variable)]),
            });
        }
        match (self.taint_of(variable), init) {
            (None, init) => StmtKind::Declare(variable, init.map(|value| value.expr)),
            (Some(taint), Some(value)) => {
                let set_taint = self.set_taint(taint, &value.taints);
                StmtKind::Declare(variable, Some(self.followed_by(value.expr, set_taint)))
            }
            (Some(taint), None) => self.unassigned_variable(variable, taint),
        }
    }

    /// It is really zero, so that every run reports the same. It is declared in the prologue, since a jump may pass a
    /// declaration only if that has no initialiser.
    fn unassigned_variable(&mut self, variable: VarId, taint: VarId) -> StmtKind {
        self.program[variable].ty = self.program[variable].ty.mutable();
        let zero = self.program.zero(&self.program[variable].ty);
        let clear = self.program.use_of(variable).assign(zero.clone());
        let mark_unwritten = self.program.use_of(taint).assign(Expr::foreign("okl_unwritten", taint_type()));
        let reset = sequence([clear], mark_unwritten);
        self.prologue.extend([Stmt::declare(variable, Some(zero), Span::default()), reset.clone().into_stmt()]);
        StmtKind::Expr(reset)
    }

    fn plain_loop(&mut self, mut details: Box<Loop>, span: Span) -> StmtKind {
        let mut statements = Vec::new();
        let mut before_each_pass = vec![void_call("okl_poll", [])];
        if is_spin_loop(&details) {
            let passes = self.temporary("passes", Scalar::U64.into());
            statements.push(passes.clone().assign(number(0)).into_stmt());
            let count = Expr::new(ExprKind::Unary(UnaryOp::PreIncrement, Box::new(passes)), Scalar::U64.into(), span);
            let blamed = details.condition.as_ref().map_or(span, |condition| condition.span);
            before_each_pass.push(void_call("okl_spin", [self.site(blamed, Event::SpinLoop), count]));
        }
        self.body(&mut details.init);
        let condition = match details.condition.take() {
            Some(condition) => self.condition(condition),
            None => Expr::boolean(true),
        };
        details.condition = Some(sequence(before_each_pass, condition));
        details.update = details.update.take().map(|update| self.value(update).expr);
        details.pragmas.clear();
        self.body(&mut details.body);
        statements.push(details.into_stmt(span));
        StmtKind::Block(statements)
    }

    fn return_value(&mut self, value: Expr, span: Span) -> StmtKind {
        let value = self.value(value);
        let mut steps = Vec::new();
        let result = self.evaluate_now(value.expr, &mut steps);
        let evaluation = sequence(steps, void_call("okl_return_taint", [self.merged(&value.taints)]));
        StmtKind::Block(vec![evaluation.into_stmt(), Stmt::new(StmtKind::Return(Some(result)), span)])
    }

    fn asm(&mut self, mut asm: Box<Asm>, span: Span) -> StmtKind {
        let mut statements = Vec::new();
        for (position, operand) in mem::take(&mut asm.operands).into_iter().enumerate() {
            let instrumented = if position < asm.outputs {
                self.asm_output(operand, &mut statements)
            } else {
                self.argument_of_foreign_code(operand).expr
            };
            asm.operands.push(instrumented);
        }
        statements.push(Stmt::new(StmtKind::Asm(asm), span));
        StmtKind::Block(statements)
    }

    /// An output counts as written. For a plain variable, that takes a statement `before` the `asm`.
    fn asm_output(&mut self, place: Expr, before: &mut Vec<Stmt>) -> Expr {
        match place.variable() {
            Some(variable) if !lives_in_sanitizer(self.program, variable) => {
                if let Some(taint) = self.taint_of(variable) {
                    before.push(self.set_taint(taint, &[]).into_stmt());
                }
                place
            }
            _ => convert_pointer("okl_escape", self.value(address_of(place)).expr).pointee(),
        }
    }
}

/// Whether each pass does just what the last one did, unless something else has changed memory.
fn is_spin_loop(details: &Loop) -> bool {
    let mut has_other_effects =
        details.body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::Asm(_) | StmtKind::Counted(_)));
    let mut changed_variables = details.body.declarations();
    let mut assigned_values = Vec::new();
    let mut note = |expr: &Expr| match &expr.kind {
        ExprKind::Assign(None, target, value) if let Some(variable) = target.variable() => {
            changed_variables.push(variable);
            assigned_values.push((**value).clone());
        }
        ExprKind::Call(callee, _) => has_other_effects |= !matches!(callee, Callee::Math(_) | Callee::Atomic(_)),
        _ => has_other_effects |= expr.written_place().is_some(),
    };
    for expr in details.condition.iter().chain(&details.update) {
        expr.walk(&mut note);
    }
    details.body.walk_exprs(&mut note);

    let depends_on_last_pass = |value: &Expr| changed_variables.iter().any(|&variable| value.mentions(variable));
    !has_other_effects && !assigned_values.iter().any(depends_on_last_pass)
}
