//! Lays a sub-kernel on the threads of a GPU, as its [`Schedule`](okl_plan::Schedule) says.
//!
//! With the plain schedule, each `@outer` iteration is a thread block and each `@inner` iteration a thread:
//!
//! ```text
//! grid: @outer(0) g below n            const int g = GroupNumber(0);
//! lanes(64, 1, 1)                 =>   { const int t = LaneNumber(0); if (t < 32) ...; }
//! @inner(0) t below 32 { ... }         if (LaneNumber(0) == 0) ...;
//! once { ... }
//! ```
//!
//! Lowering has seen to it that every lane may run the code outside the regions.
//!
//! | File | Its job |
//! |---|---|
//! | [`space`] | Which schedules a sub-kernel can have |
//! | [`model`] | Which one it gets if nobody chooses |
//! | [`choose`] | Settles the schedule, and changes the launch to suit |
//! | [`unroll`], [`pad`], [`pack`], [`coarsen`], [`matrix`] | One part of a schedule each |
//! | [`contract`] | Keeps the compiler's rounding from changing with the schedule |
//! | [`block`] | The code of a thread block that runs several groups, the last of which may be missing |
//! | [`guards`] | Tests once for a thread block the guards that hold in all but the last |
//! | [`elementwise`] | Whether a recording may fuse it with its neighbours |
//! | [`divergence`], [`ranges`] | The analyses that those rest on |

mod block;
mod choose;
mod coarsen;
mod contract;
mod divergence;
mod elementwise;
mod guards;
mod matrix;
mod model;
mod pack;
mod pad;
mod ranges;
mod space;
mod unroll;

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Counted, Expr, Intrinsic, Loop, Program, Stmt, Storage, SubKernel};

pub use self::choose::{choose_schedule, group_count_on_device};
pub use self::contract::settle_contractions;
pub use self::elementwise::note_memory_uses;
pub use self::pad::pad_shared_rows;
pub use self::space::can_be_rescheduled;
pub use self::unroll::unroll_loops;
use super::lanes::Lane;
use super::return_at_continues;
use crate::Target;

pub fn schedule_on_lanes(program: &mut Program, target: Target, sub_kernel: &mut SubKernel) {
    // OpenCL and SYCL declare `@shared` variables only at the top of an entry point.
    sub_kernel.shared = sub_kernel.shared_variables(program);
    remove_shared_declarations(program, &mut sub_kernel.body);

    if sub_kernel.schedule.copies() > 1 || sub_kernel.schedule.pack > 1 || sub_kernel.schedule.matrix > 0 {
        block::reshape(program, target, sub_kernel);
        return;
    }
    return_at_continues(&mut sub_kernel.body);
    running_lane(&sub_kernel.lanes).take_share(program, &mut sub_kernel.body);
    let mut counters = Vec::new();
    for outer in &sub_kernel.grid {
        let number = block_number(program, sub_kernel, outer);
        counters.push(Stmt { span: sub_kernel.span, ..declare_counter(program, outer, number) });
    }
    sub_kernel.body.splice(0..0, counters);
}

fn remove_shared_declarations(program: &Program, body: &mut [Stmt]) {
    body.rewrite_stmts(&mut |stmt| {
        if stmt.declared().is_some_and(|variable| program[variable].storage == Storage::Shared) {
            stmt.take();
        }
    });
}

/// The lane that a thread runs, if it runs just one.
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

/// The number of the running thread block along the axis of `outer`, among those of all launches.
fn block_number(program: &Program, sub_kernel: &SubKernel, outer: &Counted) -> Expr {
    let number = as_int(Intrinsic::GroupNumber(outer.axis()));
    match sub_kernel.first_groups.iter().find(|(axis, _)| *axis == outer.axis()) {
        Some(&(_, first)) => program.use_of(first).binary(BinaryOp::Add, number),
        None => number,
    }
}

fn declare_counter(program: &mut Program, outer: &Counted, value: Expr) -> Stmt {
    let counter = &mut program[outer.counter];
    counter.ty = counter.ty.constant();
    Stmt::declare(outer.counter, Some(value.convert(counter.ty.clone())), Default::default())
}

/// Gives each `continue` of the grid's loops a loop to end, since a thread may have more groups to run.
fn catch_continues(body: Vec<Stmt>) -> Vec<Stmt> {
    match body.iter().find(|stmt| stmt.continues()) {
        Some(&Stmt { span, .. }) => vec![Loop::one_trip(body).into_stmt(span)],
        None => body,
    }
}

fn as_int(index: Intrinsic) -> Expr {
    index.call(Vec::new()).cast(Scalar::I32)
}

fn int(value: u64) -> Expr {
    Expr::int(value.into())
}

/// Adds the declaration of a constant to `code`, and gives a use of it.
fn constant(program: &mut Program, code: &mut Vec<Stmt>, name: &str, value: Expr) -> Expr {
    program.declare_constant(name, value, Span::default(), code)
}
