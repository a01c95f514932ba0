//! Expressions, and the taints that flow through them.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, VarId};
use okl_sanitizer::debug_info::Event;

use super::Rewriter;
use super::arithmetic::checked_type;
use super::code::{Value, call, convert_pointer, explicit_cast, sequence, taint_type, void_call};
use crate::SanitizerMode;

impl Rewriter<'_> {
    /// The instrumented form of an expression whose value is wanted.
    pub(super) fn value(&mut self, mut expr: Expr) -> Value {
        let is_in_memory = self.is_in_memory(&expr);
        let mut value = match &mut expr.kind {
            ExprKind::List(_) | ExprKind::String(_) => self.with_instrumented_operands(expr),
            _ if expr.ty.is_array() => self.decayed(expr),
            ExprKind::Assign(..) => self.write(expr),
            ExprKind::Unary(op, _) if op.writes() => self.write(expr),
            ExprKind::Unary(UnaryOp::Address, place) if expr.ty.is_pointer() => self.address(place.take()),
            ExprKind::Unary(UnaryOp::Minus, _) => self.negation(expr),
            ExprKind::Temporary(copied) => self.address_of_copy(copied.take()),
            ExprKind::Convert(_) | ExprKind::Cast(_) => self.conversion(expr),
            ExprKind::Conditional(..) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => self.choice(expr),
            ExprKind::Binary(..) => self.binary(expr),
            ExprKind::Call(..) => self.call(expr),
            _ if is_in_memory => self.read(expr),
            &mut ExprKind::Variable(variable) => self.plain_variable(variable, expr),
            _ => self.with_instrumented_operands(expr),
        };
        value.taints.sort();
        value.taints.dedup();
        value
    }

    /// The same operation on instrumented operands. It has the taints of them all.
    pub(super) fn with_instrumented_operands(&mut self, mut expr: Expr) -> Value {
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
        if self.analysis.may_be_tainted(variable) && !self.taints.contains_key(&variable) {
            let taint = self.new_taint();
            self.taints.insert(variable, taint);
        }
        self.taints.get(&variable).copied()
    }

    /// A NaN can enter a launch only through its arguments, so only those reads are looked at for one.
    fn read(&mut self, place: Expr) -> Value {
        let span = place.span;
        let is_argument = self.analysis.is_always_initialized(self.program, &place) && place.whole_variable().is_none();
        let value = self.load(place);
        if is_argument { self.expect_finite(value, span, "reads") } else { value }
    }

    fn plain_variable(&mut self, variable: VarId, expr: Expr) -> Value {
        let Some(own_taint) = self.taint_of(variable) else { return Value::untainted(expr) };
        if !self.analysis.starts_unassigned(variable) {
            return Value { expr, taints: vec![own_taint] };
        }
        let taint = self.new_taint();
        let read = self.read_variable(variable, own_taint, expr.span);
        Value { expr: sequence([self.program.use_of(taint).assign(read)], expr), taints: vec![taint] }
    }

    /// The taint that a read at `span` gives: the variable's own, or one that blames this read if it has no value yet.
    pub(super) fn read_variable(&mut self, variable: VarId, own_taint: VarId, span: Span) -> Expr {
        let site = self.site(span, Event::Variable(self.program[variable].name.to_string()));
        call("okl_read_variable", [site, self.program.use_of(own_taint)], taint_type())
    }

    fn conversion(&mut self, mut expr: Expr) -> Value {
        let span = expr.span;
        let to = expr.ty.clone();
        let is_cast = matches!(expr.kind, ExprKind::Cast(_));
        let (ExprKind::Convert(operand) | ExprKind::Cast(operand)) = &mut expr.kind else {
            return self.with_instrumented_operands(expr);
        };
        let from = operand.ty.decayed();
        let Value { expr: mut converted, taints } = if is_cast && to.is_pointer() && operand.unconverted().ty.is_array()
        {
            // A cast is how a program says that it means an array's rows as one.
            self.first_element(operand.unconverted().clone())
        } else if operand.ty.is_array() {
            self.decayed(operand.take())
        } else {
            self.value(operand.take())
        };
        if from.is_pointer() && !to.is_pointer() && !to.is_void() {
            converted = convert_pointer("okl_raw_address", converted);
        }

        if from.is_opaque() && to.is_pointer() {
            // Foreign code made this address, so the sanitizer cannot judge it.
            let address = Expr::new(ExprKind::Cast(Box::new(converted)), to, span);
            return Value { expr: convert_pointer("okl_unchecked", address), taints };
        }
        **operand = converted;
        let value = Value { expr, taints };
        // A `double` may be too large for a `float`.
        if from.scalar() == Some(Scalar::F64) { self.expect_finite(value, span, "gives") } else { value }
    }

    /// `?:`, `&&` and `||`. One that only selects a value passes its condition's taint on, and is no branch.
    fn choice(&mut self, mut expr: Expr) -> Value {
        let only_selects = expr.operands().skip(1).all(|arm| self.program.is_pure(arm));
        let mut taints = Vec::new();
        // This gets the taint of whichever arm is evaluated.
        let mut arm_taint = None;
        for (position, operand) in expr.operands_mut().enumerate() {
            let is_condition = position == 0;
            if is_condition && !only_selects {
                *operand = self.condition(operand.take());
                continue;
            }
            let value = self.value(operand.take());
            if is_condition || value.taints.is_empty() {
                *operand = value.expr;
                taints.extend(value.taints);
            } else {
                let taint = *arm_taint.get_or_insert_with(|| self.new_taint());
                let set_taint = self.set_taint(taint, &value.taints);
                *operand = self.followed_by(value.expr, set_taint);
            }
        }
        if let Some(taint) = arm_taint {
            taints.push(taint);
            expr = sequence([self.set_taint(taint, &[])], expr);
        }
        Value { expr, taints }
    }

    fn binary(&mut self, mut expr: Expr) -> Value {
        let span = expr.span;
        let ExprKind::Binary(op, left_slot, right_slot) = &mut expr.kind else {
            return self.with_instrumented_operands(expr);
        };
        let op = *op;
        let are_both_pointers = left_slot.ty.is_pointer() && right_slot.ty.is_pointer();
        let mut left = self.value(left_slot.take());
        let mut right = self.value(right_slot.take());
        if op == BinaryOp::Comma {
            **left_slot = left.expr;
            **right_slot = right.expr;
            return Value { expr, taints: right.taints };
        }

        if let Some(scalar) = checked_type(op, &left.expr, &right.expr) {
            return self.checked(op, scalar, [left, right], span);
        }
        let taints = [left.taints.as_slice(), &right.taints].concat();
        if may_trap(op, &right.expr) {
            return Value { expr: self.division(op, left.expr, right, span), taints };
        }
        // Two pointers into one array may have been made from different rows of it.
        if are_both_pointers {
            left.expr = convert_pointer("okl_raw_address", left.expr);
            right.expr = convert_pointer("okl_raw_address", right.expr);
        }
        **left_slot = left.expr;
        **right_slot = right.expr;
        self.expect_finite(Value { expr, taints }, span, "gives")
    }

    /// An integer `/` or `%` that reports a divisor of zero, and does not trap.
    pub(super) fn division(&mut self, op: BinaryOp, dividend: Expr, divisor: Value, span: Span) -> Expr {
        let scalar = divisor.expr.ty.scalar().unwrap_or(Scalar::I64);
        let mut steps = Vec::new();
        let evaluated_divisor = self.evaluate_now(divisor.expr, &mut steps);
        let arguments = [
            self.site(span, Event::Division),
            explicit_cast(dividend, scalar),
            explicit_cast(evaluated_divisor, scalar),
            self.merged(&divisor.taints),
            Expr::boolean(op == BinaryOp::Rem),
        ];
        sequence(steps, call("okl_divide", arguments, scalar.into()))
    }

    /// `value`, with a report if it is a NaN or an infinity and the user has asked for that.
    pub(super) fn expect_finite(&mut self, value: Value, span: Span, verb: &str) -> Value {
        if self.file.mode != SanitizerMode::WithNan || !value.expr.ty.scalar().is_some_and(Scalar::is_float) {
            return value;
        }
        let mut steps = Vec::new();
        let result = self.evaluate_now(value.expr, &mut steps);
        let site = self.site(span, Event::Finite(verb.into()));
        steps.push(void_call("okl_expect_finite", [site, result.clone(), self.merged(&value.taints)]));
        Value { expr: sequence(steps, result), taints: value.taints }
    }
}

/// Whether this is an integer division by anything but a positive literal.
pub fn may_trap(op: BinaryOp, divisor: &Expr) -> bool {
    let is_harmless = divisor.unconverted().integer().is_some_and(|divisor| divisor > 0);
    matches!(op, BinaryOp::Div | BinaryOp::Rem) && divisor.ty.is_integer() && !is_harmless
}
