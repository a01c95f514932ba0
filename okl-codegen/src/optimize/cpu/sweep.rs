//! Runs tiles that were shaped for a GPU in the order of the rows of their arrays.
//!
//! ```text
//! for (each tile)                     for (each run of 64 tiles)
//!   for (y = 0; y < 16; ++y)     =>     for (y = 0; y < 16; ++y)
//!     for (x = 0; x < 16; ++x)            for (each tile of the run)
//!       v[...] = u[...];                    for (x = 0; x < 16; ++x) v[...] = u[...];
//! ```
//!
//! A tile reads a cache line or two from each of many rows, which no prefetcher follows. Rows and groups are both
//! independent, so the loops may be swapped if a group does nothing but declare constants and run one nest.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::{LoopHeader, reaches_expr};
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, And, Ge, Lt};
use okl_ir::tree::{Body, Callee, Expr, ExprKind, InnerLoop, Program, Stmt, StmtKind, SubKernel, Type, VarId};

use super::vectorize::SIMD_NAMESPACE;

/// The lanes that one row of a run of tiles should have.
const RUN_LANES: u64 = 1024;
/// A row of a tile with more lanes is long enough by itself.
const MAX_TILE_LANES: u64 = 64;
const MIN_GROUPS: i128 = 256;

pub fn sweep_rows(program: &mut Program, sub_kernel: &mut SubKernel) {
    let Some([lanes @ 1..=MAX_TILE_LANES, ..]) = sub_kernel.static_lanes() else { return };
    let [_, .., fastest] = &sub_kernel.grid[..] else { return };
    // Each run is one piece of work for a thread, so there must be enough of them.
    let known_groups = sub_kernel
        .grid
        .iter()
        .map(|outer| outer.count.integer())
        .try_fold(1_i128, |all, count| Some(all.saturating_mul(count?)));
    if known_groups.is_some_and(|groups| groups < MIN_GROUPS) {
        return;
    }
    let mut has_order = |expr: &Expr| match &expr.kind {
        ExprKind::Call(Callee::Foreign(name), _) => !name.starts_with(SIMD_NAMESPACE),
        ExprKind::Call(callee, _) => !matches!(callee, Callee::Math(_) | Callee::Function(_)),
        _ => false,
    };
    if sub_kernel.vectorization.may_reuse_tiles
        || fastest.axis() != 0
        || reaches_expr(program, &sub_kernel.body, &mut has_order)
        || sub_kernel.body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::Return(_)))
    {
        return;
    }
    let mut rows = Vec::new();
    take_out_rows(program, &mut sub_kernel.body, &mut rows);
    if rows.is_empty() {
        return;
    }

    let span = sub_kernel.span;
    let groups = RUN_LANES / lanes;
    let long = Type::from(Scalar::I64);
    let first = program.local("first_group", long.clone(), span);
    let group = program.local("group", long, span);
    let fastest = sub_kernel.grid.last_mut().expect("the grid has loops");
    let counter = mem::replace(&mut fastest.counter, first);
    let end = program.use_of(first).binary(Add, Expr::int(groups.into()));
    let end = end.extreme(Math::Min, fastest.count.clone().cast(Scalar::I64));

    let mut body = vec![Stmt::declare(counter, Some(program.use_of(group).convert(program[counter].ty.clone())), span)];
    body.append(&mut sub_kernel.body);
    body = vec![program.count_up(group, program.use_of(first), end, body).into_stmt(span)];
    for (row, most) in rows.into_iter().rev() {
        body = vec![program.count_up(row, Expr::int(0), Expr::int(most.into()), body).into_stmt(span)];
    }
    sub_kernel.body = body;
    sub_kernel.groups_in_call = groups;
}

/// Makes each loop over rows that ends `body` run only the row that its counter names. Adds those counters to
/// `rows`, each with the most rows that there are, outermost first.
fn take_out_rows(program: &mut Program, body: &mut [Stmt], rows: &mut Vec<(VarId, u64)>) {
    let Some((last, before)) = body.split_last_mut() else { return };
    if !before.iter().all(|stmt| is_definition(program, stmt)) {
        return;
    }
    match &mut last.kind {
        StmtKind::Block(inner) => take_out_rows(program, inner, rows),
        StmtKind::Loop(serial) => {
            let Some(InnerLoop::Rows { most: most @ ..=RUN_LANES }) = serial.inner else { return };
            let Some(header) = LoopHeader::of(program, serial) else { return };
            if serial.body.iter().any(Stmt::continues) {
                return;
            }
            let counter = header.iterator;
            let row = program.use_of(counter);
            let runs = row.clone().binary(Ge, header.start.clone()).binary(And, row.binary(Lt, header.bound.clone()));
            rows.push((counter, most));
            let mut inner = mem::take(&mut serial.body);
            take_out_rows(program, &mut inner, rows);
            *last = Stmt::when(runs, inner, last.span);
        }
        _ => {}
    }
}

/// Whether `stmt` does nothing, or gives a number a value that it would get again later.
fn is_definition(program: &Program, stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Declare(variable, Some(init)) => {
            let mut touches_memory = |part: &Expr| part.is_indirection() || part.called_helper().is_some();
            !program[*variable].ty.is_aggregate() && program.is_pure(init) && !init.any(&mut touches_memory)
        }
        StmtKind::Block(inner) => inner.is_empty(),
        _ => false,
    }
}
