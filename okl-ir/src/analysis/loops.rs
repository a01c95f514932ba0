//! Recognises plain loops that count.

use crate::operator::{BinaryOp, UnaryOp};
use crate::tree::{Body, Expr, ExprKind, Loop, Program, StmtKind, VarId};

/// `for (iterator = start; iterator < bound; iterator += step)`, or the same with `<=`.
pub struct LoopHeader<'a> {
    pub iterator: VarId,
    pub start: &'a Expr,
    pub bound: &'a Expr,
    pub is_inclusive: bool,
    pub step: Expr,
}

impl<'a> LoopHeader<'a> {
    /// The header of a loop of that form, if nothing else ends the loop or changes its iterator.
    pub fn of(program: &Program, serial: &'a Loop) -> Option<Self> {
        let StmtKind::Declare(iterator, Some(start)) = &serial.init.first()?.kind else { return None };
        let iterator = *iterator;
        let condition = serial.condition.as_ref()?;
        let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), compared, bound) = &condition.kind else {
            return None;
        };
        let step = step_of(serial.update.as_ref()?, iterator)?;

        let is_wide_integer = program[iterator].ty.scalar().is_some_and(|ty| !ty.is_float() && ty.size() >= 4);
        if compared.unconverted().variable() != Some(iterator) || !bound.ty.is_integer() || !is_wide_integer {
            return None;
        }
        let may_be_disturbed = program[iterator].address_taken
            || serial.body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::Asm(_) | StmtKind::Goto(_)))
            || serial.body.any_expr(&mut |expr| expr.written_variable() == Some(iterator))
            || serial.body.iter().any(|stmt| stmt.breaks() || stmt.has_case());
        if may_be_disturbed {
            return None;
        }
        Some(Self { iterator, start, bound, is_inclusive: *op == BinaryOp::Le, step })
    }

    /// The number of iterations, if it is a constant.
    pub fn trips(&self, program: &Program) -> Option<u64> {
        let end = program.fold_integer(self.bound)? + i128::from(self.is_inclusive);
        let extent = end - program.fold_integer(self.start)?;
        let step = u64::try_from(program.fold_integer(&self.step)?).ok().filter(|&step| step > 0)?;
        Some(u64::try_from(extent.max(0)).ok()?.div_ceil(step))
    }
}

/// What `update` adds to `iterator`, if that is all it does.
pub fn step_of(update: &Expr, iterator: VarId) -> Option<Expr> {
    if update.written_variable() != Some(iterator) {
        return None;
    }
    let step = match &update.kind {
        ExprKind::Unary(UnaryOp::PreIncrement | UnaryOp::PostIncrement, _) => return Some(Expr::int(1)),
        ExprKind::Assign(Some(BinaryOp::Add), _, step) => step,
        ExprKind::Assign(None, _, value) => match &value.unconverted().kind {
            ExprKind::Binary(BinaryOp::Add, own, step) if own.unconverted().variable() == Some(iterator) => step,
            _ => return None,
        },
        _ => return None,
    };
    step.ty.is_integer().then(|| (**step).clone())
}
