//! Has the compiler unroll the short plain loops within an innermost one, which can then be vectorised.
//!
//! ```text
//! @inner t {                                        @inner t {
//!   for (int k = 0; k < 3; ++k) y[k][t] = k;   =>     for (int k = 0; k < 3; ++k) unroll(Trips(3)) y[k][t] = k;
//! }                                                 }
//! ```
//!
//! It is always allowed, and done if the number of trips is a small constant and the code stays small.

use okl_ir::analysis::LoopHeader;
use okl_ir::query::node_count;
use okl_ir::tree::{Body, Loop, Program, Stmt, StmtKind, Unroll};

const MAX_UNROLLED_TRIPS: u64 = 16;
/// The most nodes of expressions that a loop may be unrolled to.
const MAX_UNROLLED_SIZE: u64 = 1200;

pub fn unroll_short_loops(program: &Program, body: &mut [Stmt]) {
    body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Loop(serial) = &mut stmt.kind
            && serial.pragmas.is_empty()
            && let Some(trips @ 2..) = unrolled_trips(program, serial)
        {
            serial.unroll = Some(Unroll::Trips(trips));
        }
    });
}

/// The number of trips, if the loop and those within it are short enough to be written out.
pub fn unrolled_trips(program: &Program, serial: &Loop) -> Option<u64> {
    let trips = few_trips(program, serial)?;
    (trips * unrolled_size(program, &serial.body)? <= MAX_UNROLLED_SIZE).then_some(trips)
}

/// The nodes that `body` has with its loops written out, or `None` if some statement of it would be too large.
pub fn unrolled_size(program: &Program, body: &[Stmt]) -> Option<u64> {
    let mut total = 0;
    for stmt in body {
        total += statement_size(program, stmt).filter(|&size| size <= MAX_UNROLLED_SIZE)?;
    }
    Some(total)
}

fn statement_size(program: &Program, stmt: &Stmt) -> Option<u64> {
    if let StmtKind::Loop(serial) = &stmt.kind {
        return Some(few_trips(program, serial)? * unrolled_size(program, &serial.body)?);
    }
    let mut size = stmt.exprs().map(node_count).sum::<usize>() as u64;
    for inner in stmt.bodies() {
        size += unrolled_size(program, inner)?;
    }
    Some(size)
}

fn few_trips(program: &Program, serial: &Loop) -> Option<u64> {
    LoopHeader::of(program, serial)?.trips(program).filter(|&trips| trips <= MAX_UNROLLED_TRIPS)
}
