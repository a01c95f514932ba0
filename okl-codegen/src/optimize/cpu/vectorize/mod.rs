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
mod loops;
mod memory;
mod obstacles;
mod padding;
mod places;
mod plan;
mod sink;
mod statements;
mod value;

use okl_ir::tree::{Body, LoopRemark, Program, StmtKind, SubKernel, Verdict};

pub use self::calls::VECTOR_LIBRARY;
pub use self::gang::library_call;
pub use self::obstacles::find_obstacle;
use self::padding::{PaddedRows, pad_rows};
use self::plan::{LaneLoop, Planner};
use crate::Request;

/// What stands before the name of each function of the C++ library.
pub const SIMD_NAMESPACE: &str = "okl_simd::";

#[derive(Clone, Copy)]
pub struct Settings {
    /// The size of a vector register.
    vector_bytes: u64,
    /// Whether atomic updates come in no fixed order anyway.
    has_threads: bool,
    pads_rows: bool,
    /// If not, every loop that can be vectorised is.
    weighs_costs: bool,
}

impl Settings {
    pub fn of(request: &Request) -> Self {
        Self {
            vector_bytes: request.vector_bytes,
            has_threads: request.target.has_threads(),
            pads_rows: request.allows("pad"),
            weighs_costs: request.allows("vector-costs"),
        }
    }

    /// Whether loads and stores take a mask at no cost, as with AVX-512.
    fn has_free_masks(self) -> bool {
        self.vector_bytes == 64
    }

    /// The vector registers that a loop's own variables may take. The others are for what it loads and computes.
    pub fn registers(self) -> u64 {
        if self.vector_bytes == 64 { 24 } else { 12 }
    }
}

pub fn vectorize(program: &mut Program, settings: Settings, sub_kernel: &mut SubKernel) {
    let SubKernel { body, vectorization, .. } = sub_kernel;
    let rows = if settings.pads_rows { pad_rows(program, settings.vector_bytes, body) } else { PaddedRows::default() };
    body.rewrite_stmts(&mut |stmt| {
        let StmtKind::Loop(serial) = &stmt.kind else { return };
        let Some(lanes) = LaneLoop::of(serial, stmt.span) else { return };
        let mut body = lanes.body.to_vec();
        sink::sink_stores(program, &mut body);
        let lanes = LaneLoop { body: &body, ..lanes };
        let mut planner = Planner::new(program, settings, &rows, &lanes);
        let plan = planner.plan();
        vectorization.may_reuse_tiles |= !planner.only_streams;
        let is_scattered = planner.is_scattered;
        let verdict = match plan {
            Ok(plan) => {
                vectorization.has_vectors = true;
                vectorization.calls_math |= plan.calls_math;
                stmt.kind = StmtKind::Block(plan.code);
                Verdict::Vectorized { width: plan.width, parts: plan.parts }
            }
            Err(verdict) => {
                // Told that it may, a compiler vectorises whatever that costs.
                if let (StmtKind::Loop(serial), Verdict::Unprofitable(_)) = (&mut stmt.kind, verdict) {
                    serial.is_simd &= !is_scattered;
                }
                verdict
            }
        };
        vectorization.remarks.push(LoopRemark { span: stmt.span, verdict });
    });
}
