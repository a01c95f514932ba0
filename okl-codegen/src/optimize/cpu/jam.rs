//! Runs several rows of a group together, where they multiply by the same matrix. This blocks a product in registers.
//!
//! ```text
//! for (y = 0; y < 16; ++y)                 for (y = 0; y < 16; y += 2)
//!   for (x = 0; x < 16; ++x)          =>     for (x = 0; x < 16; ++x)
//!     for (k = 0; k < n; ++k)                  for (k = 0; k < n; ++k) {
//!       c[y][x] += a[y][k] * b[k][x];            c[y][x] += a[y][k] * b[k][x];
//!                                                c[y + 1][x] += a[y + 1][k] * b[k][x];
//!                                              }
//! ```
//!
//! The compiler then loads `b[k][x]` once for all of them. Rows are independent, so it is allowed if every row makes the
//! same trips of the loop over `k` and nothing jumps. Each lane still adds in its own order.

use std::mem;

use okl_ir::analysis::LoopHeader;
use okl_ir::operator::BinaryOp::{Add, And, Lt, Sub};
use okl_ir::query::node_count;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Expr, ExprKind, InnerLoop, Loop, Program, Stmt, StmtKind, SubKernel, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

const ROWS: i128 = 4;
/// A larger loop has enough to do for each load already.
const MAX_LOOP_NODES: usize = 64;
const MAX_BODY_NODES: usize = 110;
const MIN_TRIPS: u64 = 8;

pub fn jam_rows(program: &mut Program, sub_kernel: &mut SubKernel) {
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Loop(rows) = &mut stmt.kind
            && let Some(statements) = jam(program, rows, stmt.span)
        {
            stmt.kind = StmtKind::Block(statements);
        }
    });
}

fn jam(program: &mut Program, rows: &Loop, span: Span) -> Option<Vec<Stmt>> {
    let Some(InnerLoop::Rows { most }) = rows.inner else { return None };
    let header = LoopHeader::of(program, rows).filter(|_| i128::from(most) >= ROWS)?;
    let counter = header.iterator;
    let body = flattened(rows.body.clone());
    if !is_worth_it(program, counter, &body) {
        return None;
    }

    let name = program[counter].name.clone();
    let ty = program[counter].ty.clone();
    let first_row = program.local(format!("{name}_first"), ty.clone(), span);
    let next = program.use_of(first_row);
    let mut copies = Vec::new();
    for offset in 0..ROWS {
        let own = next.clone().binary(Add, Expr::int(offset)).convert(ty.clone());
        let mut copy = vec![Stmt::declare(counter, Some(own), span)];
        copy.extend(body.clone());
        let renamed =
            copy.declarations().into_iter().map(|variable| (variable, program.copy_variable(variable))).collect();
        copy.rename(&renamed);
        copies.push(copy);
    }

    // An unsigned counter never passes its bound, so the subtraction cannot wrap around.
    let has_room = next.clone().binary(Lt, header.bound.clone());
    let has_room = has_room.binary(And, Expr::int(ROWS - 1).binary(Lt, header.bound.clone().binary(Sub, next.clone())));
    let jammed = Loop::new(Vec::new(), Some(has_room), Some(next.clone().update(Add, Expr::int(ROWS))), zip(copies));
    let mut statements = vec![Stmt::declare(first_row, Some(header.start.clone()), span), jammed.into_stmt(span)];
    if header.trips(program).is_none_or(|trips| i128::from(trips) % ROWS != 0) {
        let rest = Loop { init: vec![Stmt::declare(counter, Some(next), span)], inner: None, ..rows.clone() };
        statements.push(rest.into_stmt(span));
    }
    Some(statements)
}

/// `body` with its blocks opened, at every depth.
fn flattened(body: Vec<Stmt>) -> Vec<Stmt> {
    let mut flat = Vec::new();
    for mut stmt in body {
        for inner in stmt.bodies_mut() {
            *inner = flattened(mem::take(inner));
        }
        match stmt.kind {
            StmtKind::Block(inner) => flat.extend(inner),
            _ => flat.push(stmt),
        }
    }
    flat
}

/// Whether a row is declarations and one loop over lanes, in which all rows run the same short loop, and load something
/// there that depends on the lane but not on the row.
fn is_worth_it(program: &Program, counter: VarId, row: &[Stmt]) -> bool {
    let mut nodes = 0;
    let has_no_jam = row.any_stmt(&mut |stmt| {
        nodes += stmt.exprs().map(node_count).sum::<usize>();
        !matches!(stmt.kind, StmtKind::Declare(..) | StmtKind::Expr(_) | StmtKind::Loop(_))
    });
    let has_call =
        row.any_expr(&mut |expr| matches!(&expr.kind, ExprKind::Call(callee, _) if !callee.is_pure_builtin()));
    if has_no_jam || has_call || nodes > MAX_BODY_NODES {
        return false;
    }
    let Some((Stmt { kind: StmtKind::Loop(lanes), .. }, before)) = row.split_last() else { return false };
    let Some(InnerLoop::Lanes { .. }) = lanes.inner else { return false };
    let Some(lane) = lanes.init.first().and_then(Stmt::declared) else { return false };
    if before.iter().any(|stmt| stmt.declared().is_none() || stmt.is_loop()) {
        return false;
    }

    let by_row = dependents(program, counter, row);
    let by_lane = dependents(program, lane, row);
    let uses = |expr: &Expr, variables: &FxHashSet<VarId>| {
        expr.any(&mut |part| part.variable().is_some_and(|it| variables.contains(&it)))
    };
    let mut shares_load = false;
    let differs = row.any_stmt(&mut |stmt| {
        let StmtKind::Loop(serial) = &stmt.kind else { return false };
        let Some(header) = LoopHeader::of(program, serial) else { return true };
        if serial.inner.is_none() && header.trips(program).is_none_or(|trips| trips >= MIN_TRIPS) {
            let nodes: usize = serial.body.iter().flat_map(Stmt::exprs).map(node_count).sum();
            let mut is_shared = |expr: &Expr| {
                let is_element = matches!(expr.kind, ExprKind::Index(..)) && !expr.ty.is_array();
                is_element && expr.mentions(header.iterator) && uses(expr, &by_lane) && !uses(expr, &by_row)
            };
            shares_load |= nodes <= MAX_LOOP_NODES
                && !serial.body.iter().any(Stmt::is_loop)
                && serial.body.any_expr(&mut is_shared);
        }
        let reads_memory =
            |expr: &Expr| expr.any(&mut |part| part.is_indirection() || matches!(part.kind, ExprKind::Index(..)));
        [header.start, header.bound, &header.step].into_iter().any(|expr| uses(expr, &by_row) || reads_memory(expr))
    });
    shares_load && !differs
}

/// `source`, the variables that `body` initialises from it, and those that may be assigned anything.
fn dependents(program: &Program, source: VarId, body: &[Stmt]) -> FxHashSet<VarId> {
    let mut found = FxHashSet::from_iter([source]);
    body.walk_stmts(&mut |stmt| {
        if let StmtKind::Expr(expr) | StmtKind::Declare(_, Some(expr)) = &stmt.kind {
            expr.walk(&mut |part| found.extend(part.written_place().and_then(Expr::whole_variable)));
        }
    });
    body.walk_stmts(&mut |stmt| {
        let StmtKind::Declare(variable, init) = &stmt.kind else { return };
        let follows = |init: &Expr| init.any(&mut |part| part.variable().is_some_and(|used| found.contains(&used)));
        if program[*variable].address_taken
            || program[*variable].ty.is_aggregate()
            || init.as_ref().is_some_and(follows)
        {
            found.insert(*variable);
        }
    });
    found
}

/// Interleaves copies of one list of statements. Each loop becomes one, with the iterator of the first copy.
fn zip(copies: Vec<Vec<Stmt>>) -> Vec<Stmt> {
    let mut copies: Vec<_> = copies.into_iter().map(Vec::into_iter).collect();
    let mut zipped = Vec::new();
    while let Some(mut first) = copies[0].next() {
        let others: Vec<_> = copies[1..].iter_mut().filter_map(Iterator::next).collect();
        let StmtKind::Loop(serial) = &mut first.kind else {
            zipped.push(first);
            zipped.extend(others);
            continue;
        };
        let mut bodies = vec![mem::take(&mut serial.body)];
        for other in others {
            let StmtKind::Loop(mut other) = other.kind else { unreachable!("the copies are alike") };
            let iterators = other.init.declarations().into_iter().zip(serial.init.declarations());
            other.body.rename(&iterators.collect::<FxHashMap<_, _>>());
            bodies.push(other.body);
        }
        serial.body = zip(bodies);
        serial.unroll = None;
        zipped.push(first);
    }
    zipped
}
