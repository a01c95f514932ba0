//! Assignments, increments and decrements.

use okl_ir::tree::{Expr, ExprKind, VarId};

use super::Rewriter;
use super::code::{Value, sequence, void_call};
use super::places::AccessKind;
use super::values::may_trap;

/// Where the taint of a written value goes.
#[derive(Clone, Copy)]
enum Destination {
    /// The place is in the sanitizer's memory, which keeps the taint.
    Memory,
    /// The place is a plain variable, and this one beside it holds its taint.
    TaintVariable(VarId),
    /// The place is a plain variable that is never tainted, or is foreign.
    Nowhere,
}

impl Rewriter<'_> {
    pub(super) fn write(&mut self, mut expr: Expr) -> Value {
        let span = expr.span;
        let kind = if matches!(expr.kind, ExprKind::Assign(None, ..)) { AccessKind::Write } else { AccessKind::Update };
        let (target, source) = match &mut expr.kind {
            ExprKind::Assign(_, target, source) => (target, Some(source)),
            ExprKind::Unary(_, target) => (target, None),
            _ => unreachable!("a write is an assignment, an increment or a decrement"),
        };
        let destination = self.destination(target);
        let mut steps = Vec::new();

        // As in C++17, the value is worked out before the place.
        let mut source_taints = Vec::new();
        if let Some(source) = source {
            let mut value = self.value(source.take());
            if let Destination::Memory = destination {
                if kind == AccessKind::Write && self.analysis.is_always_initialized(self.program, target) {
                    value = self.expect_finite(value, span, "stores");
                }
                value.expr = self.evaluate_now(value.expr, &mut steps);
            }
            **source = value.expr;
            source_taints = value.taints;
        }
        let old_taint = self.prepare_target(target, destination, kind, &mut steps);

        let mut taints = source_taints.clone();
        self.check_update(&mut expr, taints.iter().copied().chain(old_taint).collect(), &mut steps);
        let expr = self.without_trap(expr, source_taints);
        let mut written = if kind == AccessKind::Update {
            taints.extend(old_taint);
            self.expect_finite(Value { expr, taints }, span, "gives")
        } else {
            Value { expr, taints }
        };
        let store_taint = match destination {
            Destination::Memory => Some(void_call("okl_end_write", [self.merged(&written.taints)])),
            Destination::TaintVariable(taint) => Some(self.set_taint(taint, &written.taints)),
            Destination::Nowhere => None,
        };
        if let Some(store_taint) = store_taint {
            written.expr = self.followed_by(written.expr, store_taint);
        }
        written.map(|written| sequence(steps, written))
    }

    fn destination(&mut self, target: &Expr) -> Destination {
        if self.is_in_memory(target) {
            return Destination::Memory;
        }
        match target.variable().and_then(|variable| self.taint_of(variable)) {
            Some(taint) => Destination::TaintVariable(taint),
            None => Destination::Nowhere,
        }
    }

    /// Instruments the place that is written. Gives the variable that then has the taint of its old value, if any does.
    fn prepare_target(
        &mut self,
        target: &mut Expr,
        destination: Destination,
        kind: AccessKind,
        steps: &mut Vec<Expr>,
    ) -> Option<VarId> {
        match (destination, target.variable()) {
            (Destination::Memory, _) => {
                let write = self.begin_write(target.take(), kind, steps);
                *target = write.place;
                Some(write.old_taint)
            }
            (Destination::TaintVariable(taint), Some(variable)) => {
                if kind == AccessKind::Update && self.analysis.starts_unassigned(variable) {
                    let read = self.read_variable(variable, taint, target.span);
                    steps.push(self.program.use_of(taint).assign(read));
                }
                Some(taint)
            }
            (_, Some(_)) => None,
            (_, None) => {
                *target = self.with_instrumented_operands(target.take()).expr;
                None
            }
        }
    }

    /// Spells out an integer `/=` or `%=`. By now its target has no effects, so it may be evaluated twice.
    fn without_trap(&mut self, write: Expr, divisor_taints: Vec<VarId>) -> Expr {
        match write.kind {
            ExprKind::Assign(Some(op), target, divisor) if target.ty.is_integer() && may_trap(op, &divisor) => {
                let divisor = Value { expr: *divisor, taints: divisor_taints };
                let result = self.division(op, (*target).clone(), divisor, write.span);
                target.assign(result)
            }
            kind => Expr { kind, ..write },
        }
    }
}
