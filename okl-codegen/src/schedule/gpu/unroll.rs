//! Tells the back end's compiler how far to unroll plain loops.
//!
//! ```text
//! for (int k = 0; k < 5; ++k) ...             #pragma unroll
//!                                        =>   for (int k = 0; k < 5; ++k) ...
//! for (int m = 0; m < 84; ++m) ...            #pragma unroll 8
//!                                             for (int m = 0; m < 84; ++m) ...
//! ```
//!
//! Unrolling is always allowed. A private array stays in registers only if the loops that index it are written out, so
//! those are never unrolled less than they were.

use okl_ir::analysis::LoopHeader;
use okl_ir::query::node_count;
use okl_ir::tree::{Body, ExprKind, Loop, Program, Stmt, StmtKind, SubKernel, Unroll, VarId};

/// The most operations that one loop is written out to.
const MAX_SIZE: u64 = 40_000;
/// What a loop counts as if its trips are not a constant.
const UNKNOWN_TRIPS: u64 = 8;

pub fn unroll_loops(program: &Program, sub_kernel: &mut SubKernel) {
    let limit = sub_kernel.schedule.unroll;
    if limit == 0 {
        return;
    }
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Loop(serial) = &mut stmt.kind
            && let Some(unroll) = choose(program, serial, limit)
        {
            serial.unroll = Some(unroll);
        }
    });
}

fn choose(program: &Program, serial: &Loop, limit: u64) -> Option<Unroll> {
    let header = unrollable(program, serial)?;
    let trips = header.trips(program);
    if trips.unwrap_or(limit).min(limit).saturating_mul(unrolled_size(program, &serial.body)) > MAX_SIZE {
        return None;
    }
    if trips.is_some_and(|trips| trips <= limit) {
        return Some(Unroll::Fully);
    }
    let has_rolled_loop = serial.body.any_stmt(&mut |stmt| match &stmt.kind {
        StmtKind::Loop(inner) => written_out_trips(program, inner).is_none(),
        _ => false,
    });
    if has_rolled_loop || indexes_private_array(program, &serial.body, header.iterator) {
        return None;
    }
    Some(Unroll::By(if trips.is_some() { limit } else { limit.min(UNKNOWN_TRIPS) }))
}

/// A pragma that we do not know may forbid it.
fn unrollable<'a>(program: &Program, serial: &'a Loop) -> Option<LoopHeader<'a>> {
    LoopHeader::of(program, serial).filter(|_| serial.pragmas.is_empty())
}

fn indexes_private_array(program: &Program, body: &[Stmt], iterator: VarId) -> bool {
    body.any_expr(&mut |expr| {
        let ExprKind::Index(_, index) = &expr.kind else { return false };
        let is_private = |array: VarId| program[array].storage.is_of_one_lane();
        expr.whole_variable().is_some_and(is_private) && index.mentions(iterator)
    })
}

/// The trips of a loop whose pragma has all of them written out.
fn written_out_trips(program: &Program, serial: &Loop) -> Option<u64> {
    let trips = LoopHeader::of(program, serial)?.trips(program)?;
    match serial.unroll? {
        Unroll::Fully => Some(trips),
        Unroll::By(count) | Unroll::Trips(count) => (count >= trips).then_some(trips),
    }
}

/// The trips of the longest loop that [`unroll_loops`] could change, or zero.
pub fn longest_loop(program: &Program, body: &[Stmt]) -> u64 {
    let mut longest = 0;
    body.walk_stmts(&mut |stmt| {
        if let StmtKind::Loop(serial) = &stmt.kind
            && let Some(header) = unrollable(program, serial)
        {
            longest = longest.max(header.trips(program).unwrap_or(UNKNOWN_TRIPS));
        }
    });
    longest
}

/// The number of operations in `body`, once its pragmas have been obeyed.
pub fn unrolled_size(program: &Program, body: &[Stmt]) -> u64 {
    let mut total = 0_u64;
    for stmt in body {
        let mut size = stmt.exprs().map(node_count).sum::<usize>() as u64;
        for inner in stmt.bodies() {
            size = size.saturating_add(unrolled_size(program, inner));
        }
        if let StmtKind::Loop(serial) = &stmt.kind {
            size = size.saturating_mul(written_out_trips(program, serial).unwrap_or(1));
        }
        total = total.saturating_add(size);
    }
    total
}
