//! On a GPU each `@outer` iteration is a group, and each `@inner` iteration a lane.

use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Barrier, Body, Expr, Program, Stmt, StmtKind, Storage};

use super::Schedule;
use super::lanes::Lane;
use crate::Request;
use crate::lower::Block;
use crate::query::has_barrier;

pub fn schedule(program: &mut Program, block: &mut Block, request: &Request) -> Schedule {
    let (target, shared) = (request.target, block.shared_variables(program));
    block.body.rewrite_stmts(&mut |stmt| {
        if stmt.declared().is_some_and(|variable| program[variable].storage == Storage::Shared) {
            stmt.take();
        }
    });
    if target.features.needs_rejoins && block.body.iter().any(has_barrier) {
        rejoin_around_branches(&mut block.body);
    }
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

/// PoCL turns the code between two barriers into a loop over the lanes. Where that code both parts the lanes and chooses
/// which barrier comes next, every lane follows the first one. So the two kinds of branch are kept apart.
fn rejoin_around_branches(body: &mut Vec<Stmt>) {
    let rejoin = |body: &mut Vec<Stmt>, span| {
        if !body.last().is_some_and(|last| matches!(last.kind, StmtKind::Barrier(_)) || last.jumps()) {
            body.push(Stmt::new(StmtKind::Barrier(Barrier::Rejoin), span));
        }
    };
    for mut stmt in std::mem::take(body) {
        let span = stmt.span;
        let returns = stmt.any(&mut |stmt| matches!(stmt.kind, StmtKind::Return(_)));
        let steers = has_barrier(&stmt) || stmt.continues() || stmt.breaks() || returns;
        match &mut stmt.kind {
            StmtKind::Block(inner) => rejoin_around_branches(inner),
            StmtKind::If(..) | StmtKind::Loop(_) | StmtKind::Switch(..) if steers => {
                rejoin(body, span);
                for inner in stmt.bodies_mut().filter(|inner| inner.iter().any(has_barrier)) {
                    rejoin_around_branches(inner);
                    rejoin(inner, span);
                }
            }
            _ => {}
        }
        body.push(stmt);
    }
}
