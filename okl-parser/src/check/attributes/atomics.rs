//! `@atomic`: finds the atomic operations that a statement amounts to.
//!
//! In order of preference: one operation for each of several independent updates; one operation that also gives the
//! old value; a compare-and-swap loop around anything that writes just one place; a critical section.

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{AtomicOp, Body, Callee, Expr, ExprKind, Loop, Program, Stmt, StmtKind, Storage, Type};

use crate::check::{Checked, Checker};

struct Update {
    target: Expr,
    op: AtomicOp,
    operand: Expr,
    /// Whether the expression's value is the one from before the update.
    gives_old: bool,
}

impl Checker<'_> {
    pub fn atomic(&mut self, statements: Vec<Stmt>, span: Span) -> Vec<Stmt> {
        let body = match <[Stmt; 1]>::try_from(statements) {
            Ok([Stmt { kind: StmtKind::Block(body), .. }]) => body,
            Ok(single) => single.into(),
            Err(several) => several,
        };
        if let Some(parts) = self.sum_of_complex(&body, span) {
            return vec![Stmt::new(StmtKind::Block(parts), span)];
        }
        let is_okl = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Parallel(_) | StmtKind::Barrier(_));
        if body.iter().any(Stmt::jumps) || body.any_stmt(&mut |stmt| is_okl(stmt)) {
            self.error(span, "an `@atomic` statement cannot hold an OKL loop, a barrier or a jump out of it");
            return body;
        }
        if !body.is_empty()
            && body.iter().all(|stmt| matches!(&stmt.kind, StmtKind::Expr(expr) if self.program.is_pure(expr)))
        {
            self.error(span, "this `@atomic` statement updates nothing");
        }
        let mut stores_short_float = |expr: &Expr| matches!(&expr.kind, ExprKind::Assign(_, target, _) if self.program.short_float(&target.ty).is_some());
        if body.any_expr(&mut stores_short_float) {
            self.error(span, "a short float cannot be updated atomically; add up in a `float`");
        }
        let atomic = self.captured(&body).or_else(|| self.independent(&body)).or_else(|| self.retried(&body, span));
        let mut atomic = atomic.unwrap_or_else(|| vec![Stmt::new(StmtKind::Critical(body), span)]);
        if atomic.len() > 1 {
            atomic = vec![Stmt::new(StmtKind::Block(atomic), span)];
        }
        atomic
    }

    /// The initialiser in `@atomic int slot = count[0]++;`.
    pub fn atomic_initializer(&mut self, init: Option<Expr>, span: Span) -> Checked<Expr> {
        init.and_then(|init| self.atomic_value(&init)).ok_or_else(|| {
            self.error(span, "an `@atomic` declaration needs an update as its value, as in `count[0]++`")
        })
    }

    /// `z += w` or `z -= w` on a complex number, as an atomic update of each part.
    fn sum_of_complex(&mut self, body: &[Stmt], span: Span) -> Option<Vec<Stmt>> {
        let [Stmt { kind: StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, sum), .. }), .. }] = body else {
            return None;
        };
        let ExprKind::Call(Callee::Function(helper), operands) = &sum.kind else { return None };
        let (op @ (BinaryOp::Add | BinaryOp::Sub), [old, term]) = (*self.operator_helpers.get(helper)?, &operands[..])
        else {
            return None;
        };
        if self.program.complex(&target.ty).is_none() || old != &**target || term.any(&mut |part| part == old) {
            return None;
        }
        let term = self.convert(term.clone(), &target.ty).ok()?;
        let saved = self.program.local("term", target.ty.unqualified().constant(), span);
        let mut statements = vec![Stmt::declare(saved, Some(term), span)];
        for position in 0..2 {
            let target = self.program.member(old.clone(), position);
            let operand = self.program.member(self.program.use_of(saved), position);
            statements.push(
                self.operation(Update { target, op: AtomicOp::Binary(op), operand, gives_old: false }).into_stmt(),
            );
        }
        Some(statements)
    }

    fn operation(&mut self, update: Update) -> Expr {
        let ty = update.target.ty.unqualified();
        let span = update.target.span;
        let arguments = vec![self.program.address_of(update.target), update.operand];
        Expr::new(ExprKind::Call(Callee::Atomic(update.op), arguments), ty, span)
    }

    /// An atomic update that has the value of `expr`.
    fn atomic_value(&mut self, expr: &Expr) -> Option<Expr> {
        let update = update_of(&self.program, expr.unconverted())?;
        let op = update.op;
        let operand = update.operand.clone();
        let gives_old = update.gives_old;
        let value = match op {
            _ if gives_old => self.operation(update),
            AtomicOp::Binary(op) if self.program.assume_pure(&operand) => {
                self.operation(update).binary(op, operand).cast(expr.unconverted().ty.clone())
            }
            _ => return None,
        };
        Some(value.convert(expr.ty.clone()))
    }

    fn is_local(&self, place: &Expr) -> bool {
        place.whole_variable().is_some_and(|variable| self.program[variable].storage != Storage::Shared)
    }

    /// `old = x++;`, or `old = x; x += y;`.
    fn captured(&mut self, body: &[Stmt]) -> Option<Vec<Stmt>> {
        let mut capture = body.first()?.clone();
        let StmtKind::Expr(Expr { kind: ExprKind::Assign(None, local, value), .. }) = &mut capture.kind else {
            return None;
        };
        **value = match &body[1..] {
            [] => self.atomic_value(value)?,
            [Stmt { kind: StmtKind::Expr(second), .. }] if self.is_local(local) => {
                let update = update_of(&self.program, second).filter(|update| update.target == *value.unconverted())?;
                (!update.operand.any(&mut |part| part == &**local))
                    .then(|| self.operation(update).convert(value.ty.clone()))?
            }
            _ => return None,
        };
        Some(vec![capture])
    }

    fn independent(&mut self, body: &[Stmt]) -> Option<Vec<Stmt>> {
        let update =
            |stmt: &Stmt| if let StmtKind::Expr(expr) = &stmt.kind { update_of(&self.program, expr) } else { None };
        let updates: Vec<_> = body.iter().map(update).collect::<Option<_>>()?;
        let reads = |expr: &Expr, target: &Expr| expr.any(&mut |part| part.is_place() && may_overlap(part, target));
        let commute = |a: &Update, b: &Update| {
            let is_sum = |op| matches!(op, AtomicOp::Binary(BinaryOp::Add | BinaryOp::Sub));
            let in_any_order = is_sum(a.op) && is_sum(b.op) || !may_overlap(&a.target, &b.target);
            let feeds = reads(&b.operand, &a.target) || b.target.operands().any(|part| reads(part, &a.target));
            in_any_order && a.op != AtomicOp::Exchange && !feeds
        };
        let pairs = || updates.iter().enumerate().flat_map(|(at, a)| updates[..at].iter().map(move |b| (a, b)));
        let are_independent = pairs().all(|(a, b)| commute(a, b) && commute(b, a));
        are_independent.then(|| updates.into_iter().map(|update| self.operation(update).into_stmt()).collect())
    }

    /// Runs `body` on a copy of the one place that it writes, until the copy can be stored with no write in between.
    fn retried(&mut self, body: &[Stmt], span: Span) -> Option<Vec<Stmt>> {
        let own = body.declarations();
        let is_own = |place: &Expr| place.whole_variable().is_some_and(|variable| own.contains(&variable));
        let mut written = Vec::new();
        body.walk_exprs(&mut |expr| written.extend(expr.written_place().filter(|place| !is_own(place))));
        let target = (*written.first()?).clone();
        let has_other_effects =
            body.any_expr(&mut |expr| matches!(expr.kind, ExprKind::Call(..)) && !self.program.assume_pure(expr));
        let is_fixed = self.program.assume_pure(&target) && !own.iter().any(|&variable| target.mentions(variable));
        if written.iter().any(|&place| *place != target) || has_other_effects || !is_fixed {
            return None;
        }
        let ty = Type::from(target.ty.scalar()?);
        let [seen, value] = ["seen", "value"].map(|name| self.program.local(name, ty.clone(), span));
        let mut attempt = body.to_vec();
        attempt.rewrite_exprs(&mut |expr| {
            if *expr == target {
                *expr = self.program.use_of(value);
            }
        });
        attempt.insert(0, self.program.use_of(value).assign(self.program.use_of(seen)).into_stmt());
        // Swapping zero for zero reads the place, where a plain read would itself be a race.
        let declarations = [seen, value].map(|variable| Stmt::declare(variable, Some(self.program.zero(&ty)), span));
        let arguments = vec![
            self.program.address_of(target),
            self.program.address_of(self.program.use_of(seen)),
            self.program.use_of(value),
        ];
        let stored =
            Expr::new(ExprKind::Call(Callee::Atomic(AtomicOp::CompareExchange), arguments), Scalar::Bool.into(), span);
        let first_look = Stmt::new(StmtKind::Expr(stored.clone()), span);
        let retry = Loop { tests_last: true, ..Loop::new(Vec::new(), Some(stored.unary(UnaryOp::Not)), None, attempt) };
        Some(declarations.into_iter().chain([first_look, retry.into_stmt(span)]).collect())
    }
}

fn update_of(program: &Program, expr: &Expr) -> Option<Update> {
    let target = expr.written_place()?;
    let ty = target.ty.scalar()?;
    let is_target = |expr: &Expr| expr.unconverted() == target && program.assume_pure(target);
    let (op, operand) = match &expr.kind {
        ExprKind::Unary(UnaryOp::PreIncrement | UnaryOp::PostIncrement, _) => {
            (AtomicOp::Binary(BinaryOp::Add), Expr::int(1).cast(ty.promoted()))
        }
        ExprKind::Unary(..) => (AtomicOp::Binary(BinaryOp::Sub), Expr::int(1).cast(ty.promoted())),
        ExprKind::Assign(Some(op), _, operand) => (AtomicOp::Binary(*op), (**operand).clone()),
        ExprKind::Assign(None, _, value) => match &value.unconverted().kind {
            ExprKind::Binary(op, a, b) if op.has_compound_form() && is_target(a) => {
                (AtomicOp::Binary(*op), (**b).clone())
            }
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Mul), a, b) if is_target(b) => {
                (AtomicOp::Binary(*op), (**a).clone())
            }
            ExprKind::Call(Callee::Math(math @ (Math::Min | Math::Fmin | Math::Max | Math::Fmax)), pair)
                if pair.iter().any(is_target) =>
            {
                let op = if matches!(math, Math::Min | Math::Fmin) { AtomicOp::Min } else { AtomicOp::Max };
                (op, pair[usize::from(is_target(&pair[0]))].clone())
            }
            _ => (AtomicOp::Exchange, (**value).clone()),
        },
        _ => return None,
    };
    let operand = if operand.ty.is_opaque() { operand.cast(ty) } else { operand };
    let gives_old = matches!(expr.kind, ExprKind::Unary(op, _) if op.is_postfix());
    (!operand.any(&mut |part| part == target)).then(|| Update { target: target.clone(), op, operand, gives_old })
}

/// Judged by how two places are written: through different variables they count as different.
fn may_overlap(a: &Expr, b: &Expr) -> bool {
    match (&a.kind, &b.kind) {
        (ExprKind::Index(a, i), ExprKind::Index(b, j)) => {
            may_overlap(a, b) && i.integer().zip(j.integer()).is_none_or(|(i, j)| i == j)
        }
        (ExprKind::Member(a, i), ExprKind::Member(b, j)) => may_overlap(a, b) && i == j,
        (ExprKind::Variable(a), ExprKind::Variable(b)) => a == b,
        (ExprKind::Variable(_), _) | (_, ExprKind::Variable(_)) => false,
        _ => a.any(&mut |part| {
            part.ty.element().is_some() && part.variable().is_some_and(|variable| b.mentions(variable))
        }),
    }
}
