//! Settles the schedule of each sub-kernel, and changes its launch to suit.
//!
//! ```text
//! launch 0(n, 1, 1, 10, 1, 1, x);   =>   launch 0((n + 11) / 12, 1, 1, 5, 12, 1, x, n);     // lanes=2 pack=12
//! ```
//!
//! The schedule is the one that was asked for, or else the cost model's, cut down to what the sub-kernel allows.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, Div};
use okl_ir::tree::{Body, Capture, Expr, Kernel, Program, StmtKind, SubKernel};

use super::int;
use super::model::default_schedule;
use super::space::schedule_space;
use crate::Request;
use crate::target::MAX_LANES;

/// `kernel` holds the host code.
pub fn choose_schedules(program: &mut Program, request: &Request, kernel: &mut Kernel, sub_kernels: &mut [SubKernel]) {
    for (number, sub_kernel) in sub_kernels.iter_mut().enumerate() {
        let Some(space) = schedule_space(program, request, sub_kernel) else { continue };
        let wanted = match request.schedule_of(&kernel.name, number) {
            Some(wanted) => wanted,
            None => default_schedule(program, request.target, sub_kernel, &space),
        };
        sub_kernel.schedule = space.fit(wanted);
        if space.lanes.is_none() && !sub_kernel.schedule.is_plain() && sub_kernel.hints.max_inner_dims.is_empty() {
            // The schedule must not take so many registers that a launch with more lanes fails.
            sub_kernel.hints.max_inner_dims = vec![MAX_LANES];
        }
        sub_kernel.schedule_space = Some(space);
    }
    kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Launch(number, values) = &mut stmt.kind {
            resize_launch(program, &mut sub_kernels[*number], values);
        }
    });
}

/// Afterwards, the count of each loop whose groups share thread blocks is a literal or a parameter of the entry point.
fn resize_launch(program: &mut Program, sub_kernel: &mut SubKernel, values: &mut Vec<Expr>) {
    let schedule = sub_kernel.schedule;
    if let Some(lanes) = sub_kernel.static_lanes().filter(|_| !schedule.is_plain()) {
        for (axis, threads) in schedule.threads(lanes).into_iter().enumerate() {
            values[3 + axis] = int(threads).convert(Scalar::I64);
        }
    }
    for outer in &mut sub_kernel.grid {
        let groups = schedule.groups_in_block()[outer.axis()];
        if groups == 1 {
            continue;
        }
        let count = values[outer.axis()].take();
        values[outer.axis()] = count.binary(Add, int(groups - 1)).binary(Div, int(groups));

        let is_captured = sub_kernel.captures.iter().any(|capture| Some(capture.variable) == outer.count.variable());
        if outer.count.literal().is_none() && !is_captured {
            let name = format!("{}_count", program[outer.counter].name);
            let variable = program.local(name, outer.count.ty.constant(), sub_kernel.span);
            values.push(std::mem::replace(&mut outer.count, program.use_of(variable)));
            sub_kernel.captures.push(Capture { variable, restrict: false });
        }
    }
}
