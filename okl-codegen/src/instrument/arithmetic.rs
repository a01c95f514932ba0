//! The integer operations that C leaves undefined: a signed overflow, and a shift past the width.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, VarId};
use okl_sanitizer::debug_info::Event;

use super::Rewriter;
use super::code::{Value, call, explicit_cast, sequence};

/// The type in which `left op right` is worked out, if the operation can be undefined.
pub fn checked_type(op: BinaryOp, left: &Expr, right: &Expr) -> Option<Scalar> {
    if !left.ty.is_integer() || !right.ty.is_integer() {
        return None;
    }
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => {
            Some(left.ty.scalar()?.common(right.ty.scalar()?)).filter(|common| common.is_signed())
        }
        BinaryOp::Shl | BinaryOp::Shr => {
            let shifted = left.ty.scalar()?.promoted();
            let width = 8 * shifted.size() as i128;
            let is_harmless = right.unconverted().integer().is_some_and(|count| (0..width).contains(&count));
            (!is_harmless).then_some(shifted)
        }
        _ => None,
    }
}

impl Rewriter<'_> {
    /// `left op right` in `scalar`, with a report if that is undefined and the operands are initialised.
    pub(super) fn checked(&mut self, op: BinaryOp, scalar: Scalar, [left, right]: [Value; 2], span: Span) -> Value {
        let taints = [left.taints, right.taints].concat();
        let mut operands = [left.expr, right.expr];
        let mut steps = Vec::new();
        // An operand sets its taint as it is evaluated.
        if !taints.is_empty() {
            operands = operands.map(|operand| self.evaluate_now(operand, &mut steps));
        }
        let (function, right_type) = match op {
            BinaryOp::Add => ("okl_checked_add", scalar),
            BinaryOp::Sub => ("okl_checked_subtract", scalar),
            BinaryOp::Mul => ("okl_checked_multiply", scalar),
            BinaryOp::Shl => ("okl_checked_shift_left", Scalar::I64),
            _ => ("okl_checked_shift_right", Scalar::I64),
        };
        let [left, right] = operands;
        let site = self.site(span, Event::Arithmetic(op, scalar));
        let arguments = [site, explicit_cast(left, scalar), explicit_cast(right, right_type), self.merged(&taints)];
        Value { expr: sequence(steps, call(function, arguments, scalar.into())), taints }
    }

    /// `-operand`, which overflows for the least signed number.
    pub(super) fn negation(&mut self, mut expr: Expr) -> Value {
        let span = expr.span;
        if let ExprKind::Unary(_, operand) = &mut expr.kind
            && operand.literal().is_none()
            && let Some(scalar) = checked_type(BinaryOp::Sub, &Expr::int(0), operand)
        {
            let operands = [Value::untainted(Expr::int(0)), self.value(operand.take())];
            return self.checked(BinaryOp::Sub, scalar, operands, span);
        }
        self.with_instrumented_operands(expr)
    }

    /// Adds the steps that check an update such as `x += y` or `++x` before it is made. By now its target has no
    /// effects, so it may be evaluated twice.
    pub(super) fn check_update(&mut self, update: &mut Expr, taints: Vec<VarId>, steps: &mut Vec<Expr>) {
        let mut one = Expr::int(1);
        let (op, target, source) = match &mut update.kind {
            ExprKind::Assign(Some(op), target, source) => (*op, target, &mut **source),
            ExprKind::Unary(UnaryOp::PreIncrement | UnaryOp::PostIncrement, target) => {
                (BinaryOp::Add, target, &mut one)
            }
            ExprKind::Unary(_, target) => (BinaryOp::Sub, target, &mut one),
            _ => return,
        };
        let Some(scalar) = checked_type(op, target, source).filter(|_| !target.is_foreign()) else { return };
        *source = self.evaluate_now(source.take(), steps);
        let operands = [Value::untainted((**target).clone()), Value { expr: source.clone(), taints }];
        steps.push(self.checked(op, scalar, operands, update.span).expr);
    }
}
