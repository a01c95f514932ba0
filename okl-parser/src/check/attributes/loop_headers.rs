//! The header of a parallel loop, whose iterations must be countable before the first of them runs.

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::Math;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Range, Stmt, StmtKind, Type, VarId};

use crate::check::{Checked, Checker, Reported};
use crate::syntax;

/// What the third clause of a header does to the iterator.
struct Step {
    subtracts: bool,
    amount: Expr,
}

impl<'a> Checker<'a> {
    /// Checks the header of the loop at `span`, and returns its iterator and its range.
    pub(super) fn range(&mut self, header: &'a syntax::For, span: Span) -> Checked<(VarId, Range)> {
        // All three clauses are checked before any fails, so that each reports its own errors.
        let reported_before = self.file.diagnostics.len();
        let init = self.statements(std::slice::from_ref(&header.init));
        let condition = header.condition.as_ref().map(|condition| self.expr(condition)).transpose();
        let update = header.update.as_ref().map(|update| self.expr(update)).transpose();
        let condition = condition?;
        let update = update?;

        let (iterator, start) = match <[Stmt; 1]>::try_from(init).map(|[init]| init.kind) {
            Ok(StmtKind::Declare(iterator, Some(start))) if self.program[iterator].ty.is_integer() => (iterator, start),
            // The declaration or its value is missing because of an error that has been reported.
            Ok(StmtKind::Declare(_, None)) | Err(_) if self.file.diagnostics.len() > reported_before => {
                return Err(Reported);
            }
            _ => return Err(self.bad_header(header.init.span, "declare one integer iterator with a first value")),
        };
        let update_span = update.as_ref().map_or(span, |update| update.span);
        let Some(step) = update.and_then(|update| step_of(&update, iterator)) else {
            return Err(self.bad_header(update_span, "add to or subtract from its iterator"));
        };
        let condition_span = condition.as_ref().map_or(span, |condition| condition.span);
        let Some((comparison, bound)) = condition.and_then(|condition| comparison_of(&condition, iterator)) else {
            return Err(self.bad_header(condition_span, "compare its iterator with a bound"));
        };

        let amount = self.require_integer(step.amount, "a step")?;
        let start = self.header_value(start, None)?;
        let bound = self.header_value(bound, Some(iterator))?;
        let step = Step { amount: self.header_value(amount, Some(iterator))?, ..step };

        let descending = self.is_descending(comparison, &step, bound.span)?;
        let inclusive = matches!(comparison, BinaryOp::Le | BinaryOp::Ge);
        let step = self.distance(step, descending, update_span)?;
        let bound = self.integer_bound(bound, descending == inclusive)?;
        let range = Range { start, bound, step, descending, inclusive };
        self.require_end(iterator, &range)?;
        Ok((iterator, range))
    }

    /// An iterator and a range that stand in for those of a bad header.
    pub(super) fn placeholder_range(&mut self, span: Span) -> (VarId, Range) {
        let iterator = self.program.local("i", Scalar::I32.into(), span);
        let range =
            Range { start: Expr::int(0), bound: Expr::int(1), step: Expr::int(1), descending: false, inclusive: false };
        (iterator, range)
    }

    fn bad_header(&mut self, span: Span, requirement: &str) -> Reported {
        let error = Diagnostic::error(span, format!("an `@outer` or `@inner` loop must {requirement}"));
        self.report(error.help("write it like `for (int i = start; i < end; i += step)`"))
    }

    /// Checks a start, bound, step or tile size. It is evaluated once, apart from the iterations.
    pub(super) fn header_value(&mut self, value: Expr, iterator: Option<VarId>) -> Checked<Expr> {
        if iterator.is_some_and(|iterator| value.mentions(iterator)) {
            return Err(self.bad_header(value.span, "have a bound and a step that do not depend on its iterator"));
        }
        if value.any(&mut |part| part.written_place().is_some()) {
            return Err(self.bad_header(value.span, "change nothing but its iterator in its header"));
        }
        Ok(if value.ty.is_opaque() { value.cast(Scalar::I64) } else { value })
    }

    /// How much each iteration adds to the iterator, if that is a constant.
    fn constant_change(&self, step: &Step) -> Option<i128> {
        let amount = self.program.fold_integer(&step.amount)?;
        Some(if step.subtracts { -amount } else { amount })
    }

    /// Whether the loop counts down. Its comparison says so, unless that is `!=`.
    fn is_descending(&mut self, comparison: BinaryOp, step: &Step, bound: Span) -> Checked<bool> {
        if comparison != BinaryOp::Ne {
            return Ok(matches!(comparison, BinaryOp::Gt | BinaryOp::Ge));
        }
        match self.constant_change(step) {
            Some(1) => Ok(false),
            Some(-1) => Ok(true),
            _ => Err(self.bad_header(bound, "step by one to be compared with `!=`")),
        }
    }

    /// How far each iteration moves towards the bound.
    fn distance(&mut self, step: Step, descending: bool, span: Span) -> Checked<Expr> {
        let Some(change) = self.constant_change(&step) else {
            let is_towards_bound = step.subtracts == descending;
            return Ok(if is_towards_bound {
                step.amount
            } else {
                step.amount.cast(Scalar::I64).unary(UnaryOp::Minus)
            });
        };
        let distance = if descending { -change } else { change };
        if distance <= 0 {
            return Err(self.bad_header(span, "move towards its bound"));
        }
        Ok(Expr::int(distance))
    }

    /// Replaces a real bound with the integer that lets the same iterations through.
    fn integer_bound(&mut self, bound: Expr, rounds_up: bool) -> Checked<Expr> {
        if bound.ty.is_integer() {
            return Ok(bound);
        }
        let span = bound.span;
        let rounding = if rounds_up { Math::Ceil } else { Math::Floor };
        let rounded = self.math_call(rounding, None, vec![bound], span)?;
        Ok(rounded.cast(Scalar::I64))
    }

    /// Refuses `i >= 0` where the comparison is unsigned.
    fn require_end(&mut self, iterator: VarId, range: &Range) -> Checked<()> {
        let is_unsigned = |ty: &Type| ty.scalar().is_some_and(|scalar| !scalar.is_signed());
        let wraps = is_unsigned(&self.program[iterator].ty) || is_unsigned(&range.bound.ty);
        if wraps && range.descending && range.inclusive && self.program.fold_integer(&range.bound) == Some(0) {
            let message = "this loop never ends, since an unsigned value is never below zero";
            return Err(self.error(range.bound.span, message));
        }
        Ok(())
    }
}

fn is_use_of(expr: &Expr, iterator: VarId) -> bool {
    expr.unconverted().variable() == Some(iterator)
}

/// Recognises `++i`, `i--`, `i += s`, `i -= s`, `i = i + s`, `i = i - s` and `i = s + i`.
fn step_of(update: &Expr, iterator: VarId) -> Option<Step> {
    if !is_use_of(update.written_place()?, iterator) {
        return None;
    }
    let (op, amount) = match &update.kind {
        ExprKind::Unary(op, _) => {
            let subtracts = matches!(op, UnaryOp::PreDecrement | UnaryOp::PostDecrement);
            return Some(Step { subtracts, amount: Expr::int(1) });
        }
        ExprKind::Assign(Some(op), _, amount) => (*op, amount),
        ExprKind::Assign(None, _, value) => match &value.unconverted().kind {
            ExprKind::Binary(op, left, amount) if is_use_of(left, iterator) => (*op, amount),
            ExprKind::Binary(BinaryOp::Add, amount, right) if is_use_of(right, iterator) => (BinaryOp::Add, amount),
            _ => return None,
        },
        _ => return None,
    };
    if !matches!(op, BinaryOp::Add | BinaryOp::Sub) {
        return None;
    }
    Some(Step { subtracts: op == BinaryOp::Sub, amount: amount.unconverted().clone() })
}

/// The operator and the bound of `condition`, as they would be with the iterator on the left.
fn comparison_of(condition: &Expr, iterator: VarId) -> Option<(BinaryOp, Expr)> {
    let ExprKind::Binary(op, left, right) = &condition.kind else {
        return None;
    };
    // Only a comparison can be mirrored.
    let mirrored = op.mirrored()?;
    if *op == BinaryOp::Eq {
        None
    } else if is_use_of(left, iterator) {
        Some((*op, (**right).clone()))
    } else if is_use_of(right, iterator) {
        Some((mirrored, (**left).clone()))
    } else {
        None
    }
}
