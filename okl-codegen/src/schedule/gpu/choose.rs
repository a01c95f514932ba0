//! Settles the schedule of a sub-kernel, and changes its launch to suit.
//!
//! ```text
//! launch 0(n, 1, 1, 10, 1, 1, x);   =>   launch 0((n + 11) / 12, 1, 1, 5, 12, 1, x, n);     // lanes=2 pack=12
//! ```
//!
//! The schedule is the one that was asked for, or else the cost model's, cut down to what the sub-kernel allows.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, Div};
use okl_ir::tree::{Capture, Expr, Program, SubKernel};
use okl_plan::Schedule;

use super::int;
use super::model::default_schedule;
use super::space::schedule_space;
use crate::Request;
use crate::target::MAX_LANES;

/// `launch` holds the sizes and arguments of the sub-kernel's launch.
pub fn choose_schedule(
    program: &mut Program,
    request: &Request,
    wanted: Option<Schedule>,
    sub_kernel: &mut SubKernel,
    launch: &mut Vec<Expr>,
) {
    let Some(space) = schedule_space(program, request, sub_kernel) else { return };
    let schedule = space.fit(wanted.unwrap_or_else(|| default_schedule(program, request.target, sub_kernel, &space)));
    sub_kernel.schedule = schedule;
    sub_kernel.schedule_space = Some(space);
    if schedule.is_plain() {
        return;
    }

    if let Some(lanes) = sub_kernel.static_lanes() {
        for (axis, threads) in schedule.threads(lanes).into_iter().enumerate() {
            launch[3 + axis] = int(threads).convert(Scalar::I64);
        }
    } else if sub_kernel.hints.max_inner_dims.is_empty() {
        // The schedule must not take so many registers that a launch with more lanes fails.
        sub_kernel.hints.max_inner_dims = vec![MAX_LANES];
    }
    for position in 0..sub_kernel.grid.len() {
        let axis = sub_kernel.grid[position].axis();
        let groups = schedule.groups_in_block()[axis];
        if groups > 1 {
            launch[axis] = launch[axis].take().binary(Add, int(groups - 1)).binary(Div, int(groups));
            sub_kernel.grid[position].count = group_count_on_device(program, sub_kernel, position, launch);
        }
    }
}

/// The count of the grid's loop at `position`, as a literal or a parameter, which is added if need be.
pub fn group_count_on_device(
    program: &mut Program,
    sub_kernel: &mut SubKernel,
    position: usize,
    launch: &mut Vec<Expr>,
) -> Expr {
    let outer = &sub_kernel.grid[position];
    let is_captured = sub_kernel.captures.iter().any(|capture| Some(capture.variable) == outer.count.variable());
    if outer.count.literal().is_some() || is_captured {
        return outer.count.clone();
    }
    let name = format!("{}_count", program[outer.counter].name);
    let variable = program.local(name, outer.count.ty.constant(), sub_kernel.span);
    launch.push(outer.count.clone());
    sub_kernel.captures.push(Capture { variable, restrict: false });
    program.use_of(variable)
}
