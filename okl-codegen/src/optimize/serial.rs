//! The plain loops within an innermost one.

use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::tree::{Body, Expr, ExprKind, Loop, Program, Stmt, StmtKind, VarId};

use crate::query::node_count;

const MAX_UNROLLED_TRIPS: u64 = 16;
/// In nodes of expressions.
const MAX_UNROLLED_SIZE: u64 = 1200;

/// `for (iterator = start; iterator < bound; iterator += step)`, or the same with `<=`.
pub struct Header<'a> {
    pub iterator: VarId,
    pub start: &'a Expr,
    pub bound: &'a Expr,
    pub is_inclusive: bool,
    pub step: Expr,
}

impl<'a> Header<'a> {
    /// Only of a loop that nothing but its header ends or steps.
    pub fn of(program: &Program, serial: &'a Loop) -> Option<Self> {
        let StmtKind::Declare(iterator, Some(start)) = &serial.init.first()?.kind else { return None };
        let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), compared, bound) = &serial.condition.as_ref()?.kind
        else {
            return None;
        };
        let step = step_of(serial.update.as_ref()?, *iterator)?;
        let is_plain = compared.unconverted().variable() == Some(*iterator)
            && bound.ty.is_integer()
            && program[*iterator].ty.scalar().is_some_and(|scalar| !scalar.is_float() && scalar.size() >= 4)
            && !program[*iterator].address_taken
            && !serial.body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::Asm(_) | StmtKind::Goto(_)))
            && !serial.body.any_expr(&mut |expr| expr.written_place().and_then(Expr::variable) == Some(*iterator))
            && !serial.body.iter().any(|stmt| stmt.breaks() || stmt.has_case());
        is_plain.then(|| Self { iterator: *iterator, start, bound, is_inclusive: *op == BinaryOp::Le, step })
    }

    pub fn trips(&self, program: &Program) -> Option<u64> {
        let extent =
            program.fold_integer(self.bound)? + i128::from(self.is_inclusive) - program.fold_integer(self.start)?;
        let step = u64::try_from(program.fold_integer(&self.step)?).ok().filter(|&step| step > 0)?;
        Some(u64::try_from(extent.max(0)).ok()?.div_ceil(step))
    }
}

/// What `update` adds to `iterator`.
pub fn step_of(update: &Expr, iterator: VarId) -> Option<Expr> {
    update.written_place().filter(|place| place.variable() == Some(iterator))?;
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

/// The number of trips, if the loop and those within it are short enough to be written out.
pub fn unrolled_trips(program: &Program, serial: &Loop) -> Option<u64> {
    let trips = few_trips(program, serial)?;
    (trips * unrolled_size(program, &serial.body)? <= MAX_UNROLLED_SIZE).then_some(trips)
}

fn few_trips(program: &Program, serial: &Loop) -> Option<u64> {
    Header::of(program, serial)?.trips(program).filter(|&trips| trips <= MAX_UNROLLED_TRIPS)
}

/// `None` if some loop within `body` is not short.
pub fn unrolled_size(program: &Program, body: &[Stmt]) -> Option<u64> {
    let size = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Loop(serial) => few_trips(program, serial)?.checked_mul(unrolled_size(program, &serial.body)?),
        _ => stmt.bodies().try_fold(stmt.exprs().map(node_count).sum::<usize>() as u64, |sum, inner| {
            sum.checked_add(unrolled_size(program, inner)?)
        }),
    };
    body.iter().try_fold(0, |sum, stmt| Some(sum + size(stmt).filter(|&size| size <= MAX_UNROLLED_SIZE)?))
}

/// With no loop left inside it, the loop over lanes can be vectorised.
pub fn unroll_short_loops(program: &Program, body: &mut [Stmt]) {
    body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Loop(serial) = &mut stmt.kind
            && serial.pragmas.is_empty()
            && let Some(trips @ 2..) = unrolled_trips(program, serial)
        {
            serial.pragmas.push(format!("GCC unroll {trips}"));
        }
    });
}
