//! On a GPU each `@outer` iteration is a group, and each `@inner` iteration a lane.

use okl_parser::operator::BinaryOp;
use okl_parser::tree::{Body, Expr, Program, Stmt, Storage};

use super::Schedule;
use super::lanes::Lane;
use crate::Request;
use crate::lower::Block;

pub fn schedule(program: &mut Program, block: &mut Block, request: &Request) -> Schedule {
    let (target, shared) = (request.target, block.shared_variables(program));
    block.body.rewrite_stmts(&mut |stmt| {
        if stmt.declared().is_some_and(|variable| program[variable].storage == Storage::Shared) {
            stmt.take();
        }
    });
    let known = block.lanes.each_ref().map(Expr::integer);
    let lane = Lane {
        number: [0, 1, 2].map(|axis| if known[axis] == Some(1) { Expr::int(0) } else { target.lane_number(axis) }),
        count: [0, 1, 2].map(|axis| known[axis].map_or_else(|| target.lane_count(axis), Expr::int)),
        planned: block.lanes.clone(),
    };
    lane.take_share(program, &mut block.body);
    let counters = block.grid.iter().map(|outer| {
        let mut number = target.group_number(outer.axis());
        if let Some(&(_, first)) = block.first_groups.iter().find(|(axis, _)| *axis == outer.axis()) {
            number = program.use_of(first).binary(BinaryOp::Add, number);
        }
        program[outer.counter].ty = program[outer.counter].ty.constant();
        Stmt::declare(outer.counter, Some(number.convert(program[outer.counter].ty.clone())), block.span)
    });
    block.body.splice(0..0, counters.collect::<Vec<_>>());
    Schedule { shared, ..Schedule::default() }
}
