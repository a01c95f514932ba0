//! On a GPU each `@outer` iteration is a group, and each `@inner` iteration a lane.
//!
//! ```text
//! grid: @outer(0) g below n            const int g = GroupNumber(0);
//! lanes(64, 1, 1)                 =>   { const int t = LaneNumber(0); if (t < 32) ...; }
//! @inner(0) t below 32 { ... }         if (LaneNumber(0) == 0) ...;
//! once { ... }
//! ```
//!
//! Lowering has seen to it that every lane may run the code outside the regions.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Body, Expr, Intrinsic, Program, Stmt, Storage, SubKernel};

use super::lanes::Lane;
use super::return_at_continues;

pub fn schedule_on_lanes(program: &mut Program, sub_kernel: &mut SubKernel) {
    return_at_continues(&mut sub_kernel.body);

    // OpenCL and SYCL declare `@shared` variables only at the top of an entry point.
    sub_kernel.shared = sub_kernel.shared_variables(program);
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if stmt.declared().is_some_and(|variable| program[variable].storage == Storage::Shared) {
            stmt.take();
        }
    });

    running_lane(&sub_kernel.lanes).take_share(program, &mut sub_kernel.body);
    let counters = declare_grid_counters(program, sub_kernel);
    sub_kernel.body.splice(0..0, counters);
}

fn running_lane(planned: &[Expr; 3]) -> Lane {
    let number = [0, 1, 2].map(|axis| match planned[axis].integer() {
        Some(1) => Expr::int(0),
        _ => as_int(Intrinsic::LaneNumber(axis)),
    });
    let count = [0, 1, 2].map(|axis| match planned[axis].integer() {
        Some(lanes) => Expr::int(lanes),
        None => as_int(Intrinsic::LaneCount(axis)),
    });
    Lane { number, count, planned: planned.clone() }
}

fn declare_grid_counters(program: &mut Program, sub_kernel: &SubKernel) -> Vec<Stmt> {
    let mut declarations = Vec::new();
    for outer in &sub_kernel.grid {
        let mut number = as_int(Intrinsic::GroupNumber(outer.axis()));
        if let Some(&(_, first)) = sub_kernel.first_groups.iter().find(|(axis, _)| *axis == outer.axis()) {
            number = program.use_of(first).binary(BinaryOp::Add, number);
        }
        let ty = program[outer.counter].ty.constant();
        program[outer.counter].ty = ty.clone();
        declarations.push(Stmt::declare(outer.counter, Some(number.convert(ty)), sub_kernel.span));
    }
    declarations
}

fn as_int(index: Intrinsic) -> Expr {
    index.call(Vec::new()).cast(Scalar::I32)
}
