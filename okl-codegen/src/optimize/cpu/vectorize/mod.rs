//! Runs the lanes of each innermost loop side by side, in explicit vectors.
//!
//! ```text
//! for (int t = 0; t < 64; ++t) {        for (long t = 0; t < 64; t += 8) {
//!   const float v = x[ids[t]];     =>     const okl_float8 v = lookup(x, load(&ids[t]));
//!   if (v > 0) y[t] = v;                  if (any(v > 0)) store(&y[t], v, v > 0);
//! }                                     }
//! ```
//!
//! OKL's promise that iterations are independent allows it. Each lane does its own operations in its own order, and an
//! idle lane touches no memory. A loop stays as it is if it has an [obstacle](obstacles), or if vectors would not pay.
//!
//! The code is generated on the hope that every variable keeps the shape of its first value and that all lanes jump
//! together. Where that fails, the failure is noted and the code generated again, so there is no separate analysis.

mod arithmetic;
mod calls;
mod control;
mod cost;
mod expressions;
mod gang;
mod locals;
mod memory;
mod obstacles;
mod places;
mod plan;
mod statements;
mod value;

use okl_ir::tree::{Body, LoopRemark, Program, StmtKind, SubKernel, Verdict};

pub use self::calls::VECTOR_LIBRARY;
pub use self::obstacles::find_obstacle;
pub use self::plan::Machine;
use self::plan::{LaneLoop, Planner};

/// What stands before the name of each function of the C++ library.
pub const SIMD_NAMESPACE: &str = "okl_simd::";

pub fn vectorize(program: &mut Program, machine: Machine, sub_kernel: &mut SubKernel) {
    let SubKernel { body, vectorization, .. } = sub_kernel;
    body.rewrite_stmts(&mut |stmt| {
        let StmtKind::Loop(serial) = &stmt.kind else { return };
        let Some(lanes) = LaneLoop::of(serial, stmt.span) else { return };
        let verdict = match Planner::new(program, machine, &lanes).plan() {
            Ok(plan) => {
                vectorization.has_vectors = true;
                vectorization.calls_math |= plan.calls_math;
                stmt.kind = StmtKind::Block(plan.code);
                Verdict::Vectorized { width: plan.width, parts: plan.parts }
            }
            Err(verdict) => verdict,
        };
        vectorization.remarks.push(LoopRemark { span: stmt.span, verdict });
    });
}
