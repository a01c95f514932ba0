//! Turns each assertion, and each call of a helper that may fail one, into statements that jump when it fails.
//!
//! C cannot jump out of an expression, so those parts move in front of their statement. That keeps the order of
//! evaluation, since lowering has spelled it out with commas wherever it matters.

use std::mem;

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Loop, Program, Stmt, StmtKind, Type, TypeKind, VarId};

use super::{File, statement};

/// Rewrites a function's body so that a failure stores its number in the place `failure`, and goes to `stop`. Gives
/// declarations for the top of the function, where no jump passes them.
pub fn jump_at_failures(
    program: &mut Program,
    file: &File,
    body: &mut Vec<Stmt>,
    failure: Expr,
    stop: VarId,
) -> Vec<Stmt> {
    let mut rewriter = Rewriter { program, file, failure, stop, declarations: Vec::new() };
    rewriter.body(body);
    rewriter.declarations
}

struct Rewriter<'a> {
    program: &'a mut Program,
    file: &'a File,
    failure: Expr,
    stop: VarId,
    declarations: Vec<Stmt>,
}

impl Rewriter<'_> {
    fn body(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            let has_fallible_expr = stmt.exprs().any(|expr| self.may_fail(expr));
            if let StmtKind::Loop(details) = &mut stmt.kind
                && (has_fallible_expr || self.file.may_fail(&details.init))
            {
                stmt.kind = StmtKind::Block(self.without_header(details, stmt.span));
            } else if has_fallible_expr {
                for expr in stmt.exprs_mut() {
                    expr.rewrite(&mut |part| self.prolong_temporary(part));
                    self.hoist(expr, body);
                }
            }
            for inner in stmt.bodies_mut() {
                self.body(inner);
            }
            if !is_nothing(&stmt) {
                body.push(stmt);
            }
        }
    }

    fn may_fail(&self, expr: &Expr) -> bool {
        expr.any(&mut |part| self.file.is_fallible_call(part))
    }

    /// The same loop with its header's expressions at the top of its body, where a `continue` still comes to them.
    fn without_header(&mut self, details: &mut Loop, span: Span) -> Vec<Stmt> {
        let has_started = self.variable("has_started", Scalar::Bool.into());
        let mut on_later_passes = Vec::from_iter(details.update.take().map(Expr::into_stmt));
        let mut on_every_pass = vec![has_started.clone().assign(Expr::boolean(true)).into_stmt()];
        if let Some(condition) = details.condition.take() {
            let test = Stmt::when(condition.unary(UnaryOp::Not), vec![statement(StmtKind::Break)], span);
            if details.tests_last { on_later_passes.push(test) } else { on_every_pass.push(test) }
        }

        let mut body = vec![Stmt::when(has_started.clone(), on_later_passes, span)];
        body.append(&mut on_every_pass);
        body.append(&mut details.body);
        let mut statements = mem::take(&mut details.init);
        statements.push(has_started.assign(Expr::boolean(false)).into_stmt());
        statements.push(Loop::new(Vec::new(), None, None, body).into_stmt(span));
        statements
    }

    /// A temporary lasts only until the end of its statement, which is about to become several. So it gets a variable.
    fn prolong_temporary(&mut self, expr: &mut Expr) {
        let ExprKind::Temporary(value) = &mut expr.kind else { return };
        let ty = expr.ty.pointee().unwrap_or(&value.ty).unqualified();
        if ty.is_array() || ty.kind == TypeKind::Unknown {
            return;
        }
        let variable = self.variable("temporary", ty);
        let assignment = variable.clone().assign(value.take());
        let address = self.program.address_of(variable);
        expr.kind = ExprKind::Binary(BinaryOp::Comma, Box::new(assignment), Box::new(address));
    }

    /// Adds to `before` the parts of `expr` that may fail, and all that must run before those.
    fn hoist(&mut self, expr: &mut Expr, before: &mut Vec<Stmt>) {
        if !self.may_fail(expr) {
            return;
        }
        match &mut expr.kind {
            ExprKind::Binary(BinaryOp::Comma, first, second) => {
                self.hoist(first, before);
                let first = first.take().into_stmt();
                if !is_nothing(&first) {
                    before.push(first);
                }
                self.hoist(second, before);
                *expr = second.take();
            }
            ExprKind::Binary(BinaryOp::And, left, right) => self.hoist_branches(left, Some(right), None, before),
            ExprKind::Binary(BinaryOp::Or, left, right) => self.hoist_branches(left, None, Some(right), before),
            ExprKind::Conditional(condition, then, otherwise) => {
                self.hoist_branches(condition, Some(then), Some(otherwise), before);
            }
            _ => {
                for operand in expr.operands_mut() {
                    self.hoist(operand, before);
                }
                if self.file.is_fallible_call(expr) {
                    *expr = self.hoist_call(expr.take(), before);
                }
            }
        }
    }

    /// The condition is evaluated once, and then chooses both among the hoisted parts and among what is left.
    fn hoist_branches(
        &mut self,
        condition: &mut Expr,
        then: Option<&mut Expr>,
        otherwise: Option<&mut Expr>,
        before: &mut Vec<Stmt>,
    ) {
        self.hoist(condition, before);
        let [then, otherwise] = [then, otherwise].map(|branch| {
            let mut statements = Vec::new();
            if let Some(branch) = branch {
                self.hoist(branch, &mut statements);
            }
            statements
        });
        let holds = self.variable("holds", Scalar::Bool.into());
        before.push(holds.clone().assign(mem::replace(condition, holds.clone())).into_stmt());
        before.push(statement(StmtKind::If(holds, then, otherwise)));
    }

    /// Gives what stands for the call's result.
    fn hoist_call(&mut self, mut call: Expr, before: &mut Vec<Stmt>) -> Expr {
        let span = call.span;
        let jump = statement(StmtKind::Goto(self.stop));
        let ExprKind::Call(callee, arguments) = &mut call.kind else { return call };
        let Callee::Function(helper) = *callee else {
            let note_failure = self.failure.clone().assign(Expr::int(self.file.numbers[&span].into())).into_stmt();
            before.push(Stmt::when(arguments[0].take().unary(UnaryOp::Not), vec![note_failure, jump], span));
            return nothing();
        };
        arguments.push(self.program.address_of(self.failure.clone()));
        let returns = self.program[helper].returns.unqualified();
        let result = match returns.kind {
            // No variable can be declared for it, so the failure waits for the next test.
            TypeKind::Unknown => return call,
            TypeKind::Void => {
                before.push(call.into_stmt());
                nothing()
            }
            _ => {
                let value = self.variable("value", returns);
                before.push(value.clone().assign(call).at(span).into_stmt());
                value
            }
        };
        before.push(Stmt::when(self.failure.clone(), vec![jump], Span::default()));
        result
    }

    fn variable(&mut self, name: &str, ty: Type) -> Expr {
        let variable = self.program.local(name, ty, Span::default());
        self.declarations.push(Stmt::declare(variable, None, Span::default()));
        self.program.use_of(variable)
    }
}

/// `(void)0`
fn nothing() -> Expr {
    Expr::int(0).cast(TypeKind::Void)
}

fn is_nothing(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Expr(expr) if *expr == nothing())
}
