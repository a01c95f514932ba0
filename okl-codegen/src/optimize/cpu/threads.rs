//! Keeps a small launch on one thread, since waking the others would cost more than its work.
//!
//! ```text
//! #pragma omp parallel if (groups >= 2)   =>   #pragma omp parallel if (groups >= 260)
//! ```
//!
//! Groups are independent, so it is always allowed. A group's work is estimated in nodes of expressions.

use okl_ir::analysis::LoopHeader;
use okl_ir::library::Math;
use okl_ir::tree::{Callee, Expr, ExprKind, Program, Stmt, StmtKind, SubKernel};

/// The work that pays for threads: a few microseconds of vectorised code.
const WORTH_THREADS: u64 = 150_000;
/// The work of a call of the library, such as `exp`.
const SLOW_CALL: u64 = 200;
/// Helpers that are nested more deeply count as much work.
const MAX_HELPER_DEPTH: usize = 4;

pub fn choose_threshold_for_threads(program: &Program, sub_kernel: &mut SubKernel) {
    if let Some(cost) = body_cost(program, &sub_kernel.body, 0) {
        sub_kernel.threaded_from = Some((WORTH_THREADS / cost.max(1)).max(2));
    }
}

/// Gives `None` if the cost is unknown, or large anyway. `depth` counts helpers.
fn body_cost(program: &Program, body: &[Stmt], depth: usize) -> Option<u64> {
    let mut total: u64 = 0;
    for stmt in body {
        let trips = match &stmt.kind {
            StmtKind::Counted(counted) => u64::try_from(counted.count.integer()?).ok()?,
            StmtKind::Loop(serial) => LoopHeader::of(program, serial)?.trips(program)?,
            StmtKind::Goto(_) => return None,
            _ => 1,
        };
        let mut each_trip = 0;
        for expr in stmt.exprs() {
            each_trip += expr_cost(program, expr, depth)?;
        }
        for inner in stmt.bodies() {
            each_trip += body_cost(program, inner, depth)?;
        }
        total = total.saturating_add(trips.saturating_mul(each_trip));
        if total >= WORTH_THREADS {
            return None;
        }
    }
    Some(total)
}

fn expr_cost(program: &Program, expr: &Expr, depth: usize) -> Option<u64> {
    let mut cost = match &expr.kind {
        ExprKind::Call(Callee::Function(_), _) if depth == MAX_HELPER_DEPTH => return None,
        ExprKind::Call(Callee::Function(helper), _) => body_cost(program, program.body_of(*helper), depth + 1)?,
        ExprKind::Call(Callee::Math(Math::Abs | Math::Fabs | Math::Min | Math::Max | Math::Fmin | Math::Fmax), _) => 1,
        ExprKind::Call(..) => SLOW_CALL,
        _ => 1,
    };
    for operand in expr.operands() {
        cost += expr_cost(program, operand, depth)?;
    }
    Some(cost)
}
