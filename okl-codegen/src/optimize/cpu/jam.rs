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
//! same trips of the loop over `k` and nothing jumps. Each lane still adds in its own order. A row may stand behind a
//! guard: from the first rows that do not all pass it, they run one by one.

use std::mem;

use okl_ir::analysis::LoopHeader;
use okl_ir::operator::BinaryOp::{Add, And, Lt, Sub};
use okl_ir::operator::UnaryOp;
use okl_ir::query::{all_of, node_count};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Expr, ExprKind, InnerLoop, Loop, Program, Stmt, StmtKind, SubKernel, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

const MAX_ROWS: u64 = 4;
/// A larger body would take too long to compile several times.
const MAX_BODY_NODES: usize = 260;
const MIN_TRIPS: u64 = 6;

/// `registers` is the number of vectors that the sums may take.
pub fn jam_rows(program: &mut Program, registers: u64, sub_kernel: &mut SubKernel) {
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Loop(rows) = &mut stmt.kind
            && let Some(statements) = jam(program, registers, rows, stmt.span)
        {
            stmt.kind = StmtKind::Block(statements);
        }
    });
}

fn jam(program: &mut Program, registers: u64, rows: &Loop, span: Span) -> Option<Vec<Stmt>> {
    let Some(InnerLoop::Rows { most }) = rows.inner else { return None };
    let header = LoopHeader::of(program, rows)?;
    let counter = header.iterator;
    let body = flattened(rows.body.clone());
    let sums = sums_of_product(program, counter, &body)?;
    let together = i128::from((registers / sums).min(MAX_ROWS).min(most));
    if together < 2 {
        return None;
    }

    let ty = program[counter].ty.clone();
    let first_row = program.local(format!("{}_first", program[counter].name), ty.clone(), span);
    let next = program.use_of(first_row);
    let mut copies = Vec::new();
    for offset in 0..together {
        let own = next.clone().binary(Add, Expr::int(offset)).convert(ty.clone());
        let mut copy = vec![Stmt::declare(counter, Some(own), span)];
        copy.extend(body.clone());
        let renamed = copy.declarations().into_iter().map(|it| (it, program.copy_variable(it))).collect();
        copy.rename(&renamed);
        copies.push(copy);
    }

    // The first test keeps the subtraction from wrapping around.
    let rows_left = header.bound.clone().binary(Sub, next.clone());
    let has_room =
        next.clone().binary(Lt, header.bound.clone()).binary(And, Expr::int(together - 1).binary(Lt, rows_left));
    let jammed =
        Loop::new(Vec::new(), Some(has_room), Some(next.clone().update(Add, Expr::int(together))), zip(copies));
    let mut statements = vec![Stmt::declare(first_row, Some(header.start.clone()), span), jammed.into_stmt(span)];
    let has_guard = body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::If(..)));
    if has_guard || header.trips(program).is_none_or(|trips| i128::from(trips) % together != 0) {
        let mut rest = Loop { init: vec![Stmt::declare(counter, Some(next), span)], inner: None, ..rows.clone() };
        rest.body.rewrite_stmts(&mut |stmt| {
            if let StmtKind::Loop(serial) = &mut stmt.kind {
                serial.unroll = None;
            }
        });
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

/// The loop over lanes that `row` ends with, if only guards and declarations with no effects come before it.
fn lanes_of<'a>(program: &Program, row: &'a [Stmt]) -> Option<&'a Loop> {
    let (last, before) = row.split_last()?;
    let is_pure = |stmt: &Stmt| stmt.exprs().all(|expr| program.is_pure(expr));
    if !before.iter().all(|stmt| matches!(stmt.kind, StmtKind::Declare(..)) && is_pure(stmt)) {
        return None;
    }
    match &last.kind {
        StmtKind::If(_, then, otherwise) if otherwise.is_empty() && is_pure(last) => lanes_of(program, then),
        StmtKind::Loop(lanes) if matches!(lanes.inner, Some(InnerLoop::Lanes { .. })) => Some(lanes),
        _ => None,
    }
}

/// The number of sums that each lane of a row makes, if the row is a product that gains from being jammed: all rows run
/// one loop alike, and at least half of what they load there is the same for all.
fn sums_of_product(program: &Program, counter: VarId, row: &[Stmt]) -> Option<u64> {
    let lanes = lanes_of(program, row)?;
    let mut nodes = 0;
    let mut loops = Vec::new();
    let is_irregular = lanes.body.any_stmt(&mut |stmt| {
        nodes += stmt.exprs().map(node_count).sum::<usize>();
        if let StmtKind::Loop(serial) = &stmt.kind {
            loops.push(&**serial);
        }
        !matches!(stmt.kind, StmtKind::Declare(..) | StmtKind::Expr(_) | StmtKind::Loop(_))
    });
    let has_call =
        row.any_expr(&mut |expr| matches!(&expr.kind, ExprKind::Call(callee, _) if !callee.is_pure_builtin()));
    let [product] = loops[..] else { return None };
    if is_irregular || has_call || nodes > MAX_BODY_NODES {
        return None;
    }

    let lane_header = LoopHeader::of(program, lanes)?;
    let header = LoopHeader::of(program, product)?;
    let by_row = dependents(program, counter, row);
    let by_lane = dependents(program, lane_header.iterator, row);
    let mut bounds = [&lane_header, &header].into_iter().flat_map(|header| [header.start, header.bound, &header.step]);
    let may_differ =
        |bound: &Expr| uses(bound, &by_row) || bound.any(&mut |part| part.is_indirection() || is_element(part));
    if bounds.any(may_differ) || header.trips(program).is_some_and(|trips| trips < MIN_TRIPS) {
        return None;
    }

    let by_trip = dependents_by_declaration(header.iterator, &product.body);
    let mut shared_loads = 0;
    let mut own_loads = 0;
    let mut sums = Vec::new();
    product.body.walk_exprs(&mut |expr| {
        if let Some(sum) = expr.written_place().filter(|sum| !sums.contains(sum)) {
            sums.push(sum);
        }
        if is_element(expr) && uses(expr, &by_trip) {
            own_loads += usize::from(uses(expr, &by_row));
            shared_loads += usize::from(uses(expr, &by_lane) && !uses(expr, &by_row));
        }
    });
    (shared_loads >= own_loads.max(1) && !sums.is_empty()).then_some(sums.len() as u64)
}

fn is_element(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Index(..)) && !expr.ty.is_array()
}

fn uses(expr: &Expr, variables: &FxHashSet<VarId>) -> bool {
    expr.any(&mut |part| part.variable().is_some_and(|variable| variables.contains(&variable)))
}

/// `source`, and the variables that `body` initialises from it.
fn dependents_by_declaration(source: VarId, body: &[Stmt]) -> FxHashSet<VarId> {
    let mut found = FxHashSet::from_iter([source]);
    body.walk_stmts(&mut |stmt| {
        if stmt.exprs().any(|init| uses(init, &found)) {
            found.extend(stmt.declared());
        }
    });
    found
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
        let follows = |init: &Expr| uses(init, &found);
        if program[*variable].address_taken
            || program[*variable].ty.is_aggregate()
            || init.as_ref().is_some_and(follows)
        {
            found.insert(*variable);
        }
    });
    found
}

/// Interleaves copies of one list of statements. Each loop becomes one, with the iterator of the first copy, and each
/// guard leaves the loop over rows unless all copies pass it.
fn zip(copies: Vec<Vec<Stmt>>) -> Vec<Stmt> {
    let mut copies: Vec<_> = copies.into_iter().map(Vec::into_iter).collect();
    let mut zipped = Vec::new();
    while let Some(mut first) = copies[0].next() {
        let others: Vec<_> = copies[1..].iter_mut().filter_map(Iterator::next).collect();
        if let StmtKind::If(..) = first.kind {
            let span = first.span;
            let mut conditions = Vec::new();
            let mut bodies = Vec::new();
            for guard in [first].into_iter().chain(others) {
                let StmtKind::If(condition, body, _) = guard.kind else { unreachable!("the copies are alike") };
                conditions.push(condition);
                bodies.push(body);
            }
            let all_pass = all_of(conditions).expect("there are several copies");
            zipped.push(Stmt::when(all_pass.unary(UnaryOp::Not), vec![Stmt::new(StmtKind::Break, span)], span));
            zipped.extend(zip(bodies));
            continue;
        }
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
