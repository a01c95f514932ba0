//! Whether a launch has enough work to pay for waking other threads.

use okl_ir::library::Math;
use okl_ir::tree::{Callee, Expr, ExprKind, Program, Stmt, StmtKind};

use super::serial::Header;
use crate::lower::Block;

/// In nodes of expressions: a few microseconds of vectorised work.
const WORTH_THREADS: u64 = 150_000;
const SLOW_CALL: u64 = 200;

/// The least number of groups for which threads are worth it.
pub fn groups_worth_threads(program: &Program, block: &Block) -> u64 {
    body_cost(program, &block.body, 0).map_or(2, |cost| (WORTH_THREADS / cost.max(1)).max(2))
}

/// `None` if it is unknown, or large anyway. `depth` counts helpers.
fn body_cost(program: &Program, body: &[Stmt], depth: usize) -> Option<u64> {
    body.iter().try_fold(0, |sum: u64, stmt| {
        let trips = match &stmt.kind {
            StmtKind::Counted(counted) => u64::try_from(counted.count.integer()?).ok()?,
            StmtKind::Loop(serial) => Header::of(program, serial)?.trips(program)?,
            StmtKind::Goto(_) => return None,
            _ => 1,
        };
        let own: Option<u64> = stmt.exprs().map(|expr| expr_cost(program, expr, depth)).sum();
        let within: Option<u64> = stmt.bodies().map(|inner| body_cost(program, inner, depth)).sum();
        sum.checked_add(trips.checked_mul(own? + within?)?).filter(|&sum| sum < WORTH_THREADS)
    })
}

fn expr_cost(program: &Program, expr: &Expr, depth: usize) -> Option<u64> {
    let own = match &expr.kind {
        ExprKind::Call(Callee::Function(helper), _) if depth < 4 => {
            body_cost(program, program.body_of(*helper), depth + 1)?
        }
        ExprKind::Call(Callee::Function(_), _) => return None,
        ExprKind::Call(Callee::Math(Math::Abs | Math::Fabs | Math::Min | Math::Max | Math::Fmin | Math::Fmax), _) => 1,
        ExprKind::Call(..) => SLOW_CALL,
        _ => 1,
    };
    expr.operands().try_fold(own, |sum, operand| Some(sum + expr_cost(program, operand, depth)?))
}
