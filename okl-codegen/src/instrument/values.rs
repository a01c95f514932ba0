//! Expressions, and the taints that flow through them.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, TypeKind, VarId};

use super::code::{Value, after, ask, tell, through};
use super::places::Use;
use super::{Rewriter, taint_type};
use crate::Watch;
use okl_sanitizer::legend::{Event, Purpose};

impl Rewriter<'_> {
    pub(super) fn value(&mut self, mut expr: Expr) -> Value {
        let (span, is_in_memory) = (expr.span, self.is_in_memory(&expr));
        let mut value = match &mut expr.kind {
            ExprKind::List(_) | ExprKind::String(_) => self.natively(expr),
            _ if expr.ty.is_array() => self.decayed(expr),
            ExprKind::Assign(..) => self.write(expr),
            ExprKind::Unary(op, _) if op.writes() => self.write(expr),
            ExprKind::Unary(UnaryOp::Address, place) if expr.ty.is_pointer() => self.address(place.take()),
            ExprKind::Temporary(copied) => self.address_of_copy(copied.take()),
            ExprKind::Convert(_) | ExprKind::Cast(_) => self.conversion(expr),
            ExprKind::Conditional(..) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => self.choice(expr),
            ExprKind::Binary(..) => self.binary(expr),
            ExprKind::Call(..) => self.call(expr),
            _ if is_in_memory => {
                let is_given = self.suspects.is_always_written(self.program, &expr) && expr.whole_variable().is_none();
                let value = self.load(expr);
                if is_given { self.finite(value, span, "reads") } else { value }
            }
            &mut ExprKind::Variable(variable) => self.variable(variable, expr),
            _ => self.natively(expr),
        };
        value.taints.sort();
        value.taints.dedup();
        value
    }

    /// The same operation on instrumented operands.
    pub(super) fn natively(&mut self, mut expr: Expr) -> Value {
        let mut taints = Vec::new();
        for operand in expr.operands_mut() {
            let value = self.value(operand.take());
            *operand = value.expr;
            taints.extend(value.taints);
        }
        Value { expr, taints }
    }

    /// The variable that holds the taint of a plain one, if it needs one.
    pub(super) fn taint_of(&mut self, variable: VarId) -> Option<VarId> {
        if self.suspects.contains(variable) && !self.taints.contains_key(&variable) {
            let taint = self.new_taint();
            self.taints.insert(variable, taint);
        }
        self.taints.get(&variable).copied()
    }

    fn variable(&mut self, variable: VarId, expr: Expr) -> Value {
        match self.taint_of(variable) {
            Some(own) if self.suspects.starts_unassigned(variable) => {
                let taint = self.new_taint();
                Value { expr: after([self.note_read(variable, own, taint, expr.span)], expr), taints: vec![taint] }
            }
            taint => Value { expr, taints: Vec::from_iter(taint) },
        }
    }

    /// Sets `result` to `own`, or if the variable has no value yet, to a taint that blames this read.
    fn note_read(&mut self, variable: VarId, own: VarId, result: VarId, span: Span) -> Expr {
        let site = self.site(span, Event::Variable(self.program[variable].name.to_string()));
        self.program.use_of(result).assign(ask("okl_assigned", [site, self.program.use_of(own)], taint_type()))
    }

    fn conversion(&mut self, mut expr: Expr) -> Value {
        let (span, ty, is_cast) = (expr.span, expr.ty.clone(), matches!(expr.kind, ExprKind::Cast(_)));
        let (ExprKind::Convert(slot) | ExprKind::Cast(slot)) = &mut expr.kind else { return self.natively(expr) };
        let operand = slot.take();
        let (from, is_array) = (operand.ty.decayed(), operand.unconverted().ty.is_array());
        let value = match () {
            // A cast is how a program says that it means an array's rows as one.
            _ if is_array && is_cast && ty.is_pointer() => self.first_element(operand.unconverted().clone()),
            _ if operand.ty.is_array() => self.decayed(operand),
            _ => self.value(operand),
        };
        let needs_address = from.is_pointer() && !ty.is_pointer() && !ty.is_void();
        **slot = if needs_address { through("okl_real", value.expr) } else { value.expr };
        let taints = value.taints;
        match () {
            _ if from.is_opaque() && ty.is_pointer() => Value { expr: trusted(expr), taints },
            _ if from.scalar() == Some(Scalar::F64) => self.finite(Value { expr, taints }, span, "gives"),
            _ => Value { expr, taints },
        }
    }

    /// `?:`, `&&` and `||`. One that only selects a value passes its condition's taint on.
    fn choice(&mut self, mut expr: Expr) -> Value {
        let only_selects = expr.operands().skip(1).all(|arm| self.program.is_pure(arm));
        let mut operands = expr.operands_mut();
        let (mut taints, mut chosen) = (Vec::new(), None);
        if let Some(condition) = operands.next() {
            if only_selects {
                Value { expr: *condition, taints } = self.value(condition.take());
            } else {
                *condition = self.decision(condition.take());
            }
        }
        for arm in operands {
            let value = self.value(arm.take());
            *arm = value.expr;
            if !value.taints.is_empty() {
                let chosen = *chosen.get_or_insert_with(|| self.new_taint());
                let note = self.program.use_of(chosen).assign(self.merged(&value.taints));
                *arm = self.followed_by(arm.take(), note);
            }
        }
        taints.extend(chosen);
        Value { expr: after(chosen.map(|chosen| self.program.use_of(chosen).assign(Expr::int(0))), expr), taints }
    }

    fn binary(&mut self, mut expr: Expr) -> Value {
        let span = expr.span;
        let ExprKind::Binary(op, left, right) = &mut expr.kind else { return self.natively(expr) };
        let compares_addresses = *op != BinaryOp::Comma && left.ty.is_pointer() && right.ty.is_pointer();
        let [mut a, b] = [left.take(), right.take()].map(|operand| self.value(operand));
        if *op == BinaryOp::Comma {
            a.taints.clear();
        }
        let taints = [&a.taints[..], &b.taints].concat();
        if may_trap(*op, &b.expr) {
            return Value { expr: self.division(*op, a.expr, b, span), taints };
        }
        [**left, **right] =
            [a.expr, b.expr].map(|side| if compares_addresses { through("okl_real", side) } else { side });
        let is_arithmetic = *op != BinaryOp::Comma;
        if is_arithmetic { self.finite(Value { expr, taints }, span, "gives") } else { Value { expr, taints } }
    }

    fn division(&mut self, op: BinaryOp, dividend: Expr, divisor: Value, span: Span) -> Expr {
        let (ty, mut steps) = (divisor.expr.ty.unqualified(), Vec::new());
        let held = self.hold(divisor.expr, &mut steps);
        let [a, b] = [dividend, held].map(|operand| explicit(operand, ty.scalar().unwrap_or(Scalar::I64)));
        let (site, is_remainder) = (self.site(span, Event::Division), Expr::boolean(op == BinaryOp::Rem));
        after(steps, ask("okl_divide", [site, a, b, self.merged(&divisor.taints), is_remainder], ty))
    }

    /// An assignment, an increment or a decrement.
    fn write(&mut self, mut expr: Expr) -> Value {
        let (span, mut steps) = (expr.span, Vec::new());
        let usage = if matches!(expr.kind, ExprKind::Assign(None, ..)) { Use::Write } else { Use::Update };
        let mut operands = expr.operands_mut();
        let Some(target) = operands.next() else { unreachable!("a write has a target") };
        let is_in_memory = self.is_in_memory(target);
        let is_given = is_in_memory && self.suspects.is_always_written(self.program, target);
        let own = target.variable().filter(|_| !is_in_memory).and_then(|id| Some((id, self.taint_of(id)?)));
        let mut taints = Vec::new();
        if let Some(source) = operands.next() {
            let mut value = self.value(source.take());
            if is_given && usage == Use::Write {
                value = self.finite(value, span, "stores");
            }
            *source = if is_in_memory { self.hold(value.expr, &mut steps) } else { value.expr };
            taints = value.taints;
        }
        let source_taints = taints.clone();
        if is_in_memory {
            let opened = self.open(target.take(), usage, &mut steps);
            *target = opened.place;
            taints.extend((usage == Use::Update).then_some(opened.taint));
        } else if let Some((variable, own)) = own.filter(|_| usage == Use::Update) {
            steps.extend(
                self.suspects.starts_unassigned(variable).then(|| self.note_read(variable, own, own, target.span)),
            );
            taints.push(own);
        } else if target.variable().is_none() {
            *target = self.natively(target.take()).expr;
        }
        drop(operands);
        let mut written = Value { expr: self.without_trap(expr, source_taints), taints };
        if usage == Use::Update {
            written = self.finite(written, span, "gives");
        }
        let merged = self.merged(&written.taints);
        let note = match own {
            _ if is_in_memory => tell("okl_close", [merged]),
            Some((_, own)) => self.program.use_of(own).assign(merged),
            None => return written.map(|written| after(steps, written)),
        };
        written.map(|written| after(steps, self.followed_by(written, note)))
    }

    /// Spells out an integer `/=` or `%=`, whose target by now does nothing when it is evaluated.
    fn without_trap(&mut self, write: Expr, taints: Vec<VarId>) -> Expr {
        match write.kind {
            ExprKind::Assign(Some(op), target, divisor) if target.ty.is_integer() && may_trap(op, &divisor) => {
                let result = self.division(op, (*target).clone(), Value { expr: *divisor, taints }, write.span);
                target.assign(result)
            }
            kind => Expr { kind, ..write },
        }
    }

    /// `value`, which reports if it is a NaN or an infinity and the user has asked for that.
    pub(super) fn finite(&mut self, value: Value, span: Span, verb: &str) -> Value {
        if self.file.watch != Watch::AccessesAndReals || !value.expr.ty.scalar().is_some_and(Scalar::is_float) {
            return value;
        }
        let mut steps = Vec::new();
        let held = self.hold(value.expr, &mut steps);
        let site = self.site(span, Event::Real(verb.into()));
        steps.push(tell("okl_finite", [site, held.clone(), self.merged(&value.taints)]));
        Value { expr: after(steps, held), ..value }
    }

    /// An argument of code that knows nothing of the watcher. Whatever it may write counts as written.
    pub(super) fn for_foreign_code(&mut self, argument: Expr) -> Value {
        if let ExprKind::String(_) = argument.unconverted().kind {
            return Value::known(argument);
        }
        let (span, value) = (argument.span, self.value(argument));
        let Some(pointee) = value.expr.ty.pointee() else { return value };
        let function = if pointee.is_const() { "okl_real" } else { "okl_lend" };
        Value::known(through(function, self.decided(value, span, Purpose::Address)))
    }
}

fn may_trap(op: BinaryOp, divisor: &Expr) -> bool {
    let is_harmless = divisor.unconverted().integer().is_some_and(|divisor| divisor > 0);
    matches!(op, BinaryOp::Div | BinaryOp::Rem) && divisor.ty.is_integer() && !is_harmless
}

/// A cast that is always printed, for a template to deduce its type from.
fn explicit(value: Expr, scalar: Scalar) -> Expr {
    Expr::new(ExprKind::Cast(Box::new(value)), TypeKind::Scalar(scalar).into(), Span::default())
}

/// An address that foreign code made, which the watcher cannot judge.
fn trusted(conversion: Expr) -> Expr {
    let (ExprKind::Convert(address) | ExprKind::Cast(address)) = conversion.kind else { return conversion };
    through("okl_trust", Expr { kind: ExprKind::Cast(address), ..conversion })
}
