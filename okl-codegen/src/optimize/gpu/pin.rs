//! Keeps the compiler from moving the sums of a loop down into a later branch.
//!
//! ```text
//! for (int k = 0; k < 35; ++k)            for (int k = 0; k < 35; ++k)
//!   sum = fma(d[k], q[k], sum);     =>      sum = Pinned(fma(d[k], q[k], sum));
//! if (e < n) y[e] = sum;                  if (e < n) y[e] = sum;
//! ```
//!
//! NVRTC writes out such a loop, moves the whole chain of `fma`s to where its result is used, and keeps all their operands
//! in registers until then. It is always allowed. But a pin also stops NVRTC from unrolling a loop of unknown length, so
//! only loops with a constant number of trips get one.

use okl_ir::analysis::{LoopHeader, helpers_of};
use okl_ir::library::Math;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Intrinsic, Program, Stmt, StmtKind, SubKernel, VarId};
use rustc_hash::FxHashSet;

pub fn pin_sums(program: &mut Program, sub_kernel: &mut SubKernel) {
    for helper in helpers_of(program, &sub_kernel.body) {
        let Some(mut body) = program[helper].body.clone() else { continue };
        // Its caller may use any of its results in a branch.
        let mut used_in_branch = FxHashSet::from_iter(body.declarations());
        pin(program, &mut body, false, &mut used_in_branch);
        program[helper].body = Some(body);
    }
    pin(program, &mut sub_kernel.body, false, &mut FxHashSet::default());
}

/// Goes backwards through `body`. `used_in_branch` holds the variables whose values reach a later branch.
fn pin(program: &Program, body: &mut [Stmt], may_be_written_out: bool, used_in_branch: &mut FxHashSet<VarId>) {
    for stmt in body.iter_mut().rev() {
        match &mut stmt.kind {
            StmtKind::Declare(variable, Some(value)) if used_in_branch.contains(variable) => {
                note_variables(value, used_in_branch);
            }
            StmtKind::Expr(Expr { kind: ExprKind::Assign(_, place, value), .. })
                if place.whole_variable().is_some_and(|variable| used_in_branch.contains(&variable)) =>
            {
                note_variables(value, used_in_branch);
                if may_be_written_out && matches!(value.kind, ExprKind::Call(Callee::Math(Math::Fma), _)) {
                    **value = Intrinsic::Pinned.call(vec![value.take()]);
                }
            }
            StmtKind::Loop(serial) => {
                let has_constant_trips = LoopHeader::of(program, serial).is_some_and(|it| it.trips(program).is_some());
                pin(program, &mut serial.body, has_constant_trips, used_in_branch);
            }
            _ => {
                for inner in stmt.bodies_mut() {
                    pin(program, inner, may_be_written_out, used_in_branch);
                }
                if matches!(stmt.kind, StmtKind::If(..) | StmtKind::Switch(..)) {
                    stmt.as_body().walk_exprs(&mut |expr| used_in_branch.extend(expr.variable()));
                }
            }
        }
    }
}

fn note_variables(value: &Expr, variables: &mut FxHashSet<VarId>) {
    value.walk(&mut |part| variables.extend(part.variable()));
}
