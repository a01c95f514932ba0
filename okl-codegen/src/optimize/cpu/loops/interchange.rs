//! Swaps an innermost loop with a plain loop inside it, so that neighbouring lanes run side by side.
//!
//! ```text
//! @inner t {                                          for (long next = first; next < n; next += step)
//!   for (int i = first + t; i < n; i += step)    =>     @inner t below 64 and n - next
//!     y[i] = x[i];                                        y[next + t] = x[next + t];
//! }
//! ```
//!
//! It is allowed for a plain loop whose bound and step are uniform, and whose start is either uniform too or
//! consecutive from lane to lane, as in a grid-stride loop. Each lane still does its own work in its own order.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::{LoopHeader, Pointers, Uniformity, step_of};
use okl_ir::operator::BinaryOp::{Add, Le, Lt, Mul, Sub};
use okl_ir::query::mentions;
use okl_ir::tree::{Body, Counted, Expr, ExprKind, Loop, Program, Stmt, StmtKind, VarId};
use rustc_hash::FxHashSet;

use super::cut::{Cuts, Isolation, with_definitions};
use super::leaf::{Leaf, guarded};
use super::unroll::unrolled_trips;

/// A loop over fewer lanes fills no vector.
const MIN_LANES: i128 = 4;

/// A row of fewer lanes is not much longer than the vectors that run together.
const MIN_STREAMING_LANES: i128 = 64;
/// The rows of so many trips stay in the cache from one vector to the next.
const MAX_CACHED_TRIPS: u64 = 128;

/// Where a plain loop starts.
enum Start {
    Uniform,
    /// At this value in lane zero, and at one more in each further lane.
    Consecutive(Expr),
}

/// With `only_for_memory`, a loop is swapped only if that lets it stream through memory.
pub fn interchange(
    program: &mut Program,
    pointers: &mut Pointers,
    only_for_memory: bool,
    leaf: &mut Leaf,
) -> Option<Vec<Stmt>> {
    if leaf.counted.count.integer().is_some_and(|lanes| lanes < MIN_LANES) {
        return None;
    }
    complete_headers(program, pointers, leaf);
    leaf.simplify();
    if !leaf.counted.body.iter().any(Stmt::is_loop) {
        return None;
    }
    let uniformity = Uniformity::of_loop(program, pointers, &leaf.counted);
    let cuts = Cuts::of(program, &leaf.counted, &uniformity);
    for (position, stmt) in leaf.counted.body.iter().enumerate() {
        let StmtKind::Loop(serial) = &stmt.kind else { continue };
        let Some(start) = start_if_worth_swapping(program, &uniformity, serial) else { continue };
        if only_for_memory && matches!(start, Start::Uniform) && !streams(program, &uniformity, &leaf.counted, serial) {
            continue;
        }
        match cuts.isolate(position) {
            Isolation::Done => return Some(swap(program, leaf.take(), start)),
            Isolation::NeedsCut(at) => return Some(cuts.at(at).apply(program, pointers, leaf)),
            Isolation::Impossible => {}
        }
    }
    None
}

/// Writes `int i = t; while (i < n) { ...; i += step; }` as a `for` loop.
fn complete_headers(program: &Program, pointers: &Pointers, leaf: &mut Leaf) {
    // Moving a declaration into its loop changes nothing that this analysis knows.
    let mut uniformity = None;
    for position in (0..leaf.counted.body.len()).rev() {
        let Some((iterator, step)) = incomplete_header(&leaf.counted.body[position]) else { continue };
        let uniformity = uniformity.get_or_insert_with(|| Uniformity::of_loop(program, pointers, &leaf.counted));
        let body = &mut leaf.counted.body;
        let Some(declared_at) = body[..position].iter().position(|stmt| stmt.declared() == Some(iterator)) else {
            continue;
        };
        let can_move = body[declared_at].exprs().all(|start| uniformity.is_recomputable(start))
            && uniformity.is_uniform(&step)
            && !mentions(&body[declared_at + 1..position], iterator)
            && !mentions(&body[position + 1..], iterator);
        if !can_move {
            continue;
        }
        let declaration = body[declared_at].take();
        let StmtKind::Loop(serial) = &mut body[position].kind else { continue };
        serial.init.push(declaration);
        if serial.update.is_none()
            && let Some(Stmt { kind: StmtKind::Expr(update), .. }) = serial.body.pop()
        {
            serial.update = Some(update);
        }
    }
}

/// The iterator and the step of a loop that declares none, but ends each iteration by stepping a variable.
fn incomplete_header(stmt: &Stmt) -> Option<(VarId, Expr)> {
    let StmtKind::Loop(serial) = &stmt.kind else { return None };
    if !serial.init.is_empty() || serial.tests_last {
        return None;
    }
    let update = match (&serial.update, &serial.body.last()?.kind) {
        (Some(update), _) => update,
        (None, StmtKind::Expr(update)) if !serial.body.iter().any(Stmt::continues) => update,
        _ => return None,
    };
    let iterator = update.written_variable()?;
    Some((iterator, step_of(update, iterator)?))
}

fn start_if_worth_swapping(program: &Program, uniformity: &Uniformity, serial: &Loop) -> Option<Start> {
    let header = LoopHeader::of(program, serial)?;
    if !uniformity.is_uniform(header.bound) || !uniformity.is_uniform(&header.step) {
        return None;
    }
    if uniformity.is_uniform(header.start) {
        // A short loop is better unrolled.
        let is_worthwhile = unrolled_trips(program, serial).is_none()
            && !walks_own_memory(&uniformity.within(serial, header.iterator), serial, header.iterator);
        return is_worthwhile.then_some(Start::Uniform);
    }
    let is_signed = |expr: &Expr| expr.ty.scalar().is_some_and(Scalar::is_signed);
    let is_consecutive =
        uniformity.stride(header.start) == Some(1) && is_signed(header.bound) && is_signed(header.step.unconverted());
    is_consecutive.then(|| Start::Consecutive(uniformity.at_lane_zero(header.start)))
}

/// Whether each of many trips reads a long row of global memory, of which a few vectors would use only a piece.
fn streams(program: &Program, uniformity: &Uniformity, lanes: &Counted, serial: &Loop) -> bool {
    let Some(header) = LoopHeader::of(program, serial) else { return false };
    let has_few_lanes = lanes.count.integer().is_some_and(|count| count < MIN_STREAMING_LANES);
    if has_few_lanes || header.trips(program).is_some_and(|trips| trips <= MAX_CACHED_TRIPS) {
        return false;
    }
    let within = uniformity.within(serial, header.iterator);
    let mut moving = FxHashSet::from_iter([header.iterator]);
    let moves = |moving: &FxHashSet<VarId>, expr: &Expr| {
        expr.any(&mut |part| part.variable().is_some_and(|it| moving.contains(&it)))
    };
    serial.body.walk_stmts(&mut |stmt| {
        if let StmtKind::Declare(variable, Some(init)) = &stmt.kind
            && moves(&moving, init)
        {
            moving.insert(*variable);
        }
    });
    serial.body.any_expr(&mut |expr| {
        let ExprKind::Index(base, index) = &expr.kind else { return false };
        // An index that the iterator only adds to stays on the same row.
        let mut jumps = |part: &Expr| matches!(part.kind, ExprKind::Binary(Mul, ..)) && moves(&moving, part);
        let is_defined =
            index.any(&mut |part| part.variable().is_some_and(|it| it != header.iterator && moving.contains(&it)));
        !base.ty.is_array()
            && within.stride(index).is_some_and(|stride| stride != 0)
            && (is_defined || index.any(&mut jumps))
    })
}

/// Whether each lane goes through memory of its own, such as a row of a matrix, which it should then finish first.
fn walks_own_memory(uniformity: &Uniformity, serial: &Loop, iterator: VarId) -> bool {
    let mut changing: FxHashSet<_> = serial.body.declarations().into_iter().collect();
    changing.insert(iterator);
    serial.body.any_expr(&mut |expr| {
        let ExprKind::Index(base, index) = &expr.kind else { return false };
        let moves = expr.any(&mut |part| part.variable().is_some_and(|variable| changing.contains(&variable)));
        let lanes_are_neighbours = base.ty.is_array()
            || uniformity.is_uniform(base) && uniformity.stride(index).is_some_and(|stride| stride.abs() <= 1);
        moves && !lanes_are_neighbours
    })
}

/// The plain loop is the last statement of `lanes`, after some definitions.
fn swap(program: &mut Program, mut lanes: Leaf, start: Start) -> Vec<Stmt> {
    let Some(Stmt { kind: StmtKind::Loop(mut serial), span }) = lanes.counted.body.pop() else {
        unreachable!("the loop has been isolated");
    };
    let runs = lanes.runs_if(program);
    let mut body = mem::take(&mut serial.body);
    if let Start::Consecutive(start) = start {
        let (outer, iterator) = loop_of_lane_zero(program, &serial, start, &mut lanes);
        *serial = outer;
        body.insert(0, iterator);
    }
    lanes.counted.body = with_definitions(&lanes.counted.body, body);
    serial.body.push(lanes.into_stmt());
    serial.pragmas.clear();
    guarded(runs, vec![serial.into_stmt(span)], span)
}

/// Gives a loop over the values that the iterator of `serial` has in lane zero, and the declaration of each lane's own
/// iterator. It also limits `lanes` to those that are still within the bound.
fn loop_of_lane_zero(program: &mut Program, serial: &Loop, start: Expr, lanes: &mut Leaf) -> (Loop, Stmt) {
    let header = LoopHeader::of(program, serial).expect("the header has been recognised");
    let name = program[header.iterator].name.clone();
    let ty = program[header.iterator].ty.clone();
    let span = lanes.span;
    // Lane zero may step past the end of the iterator's type when no lane of the source does.
    let wide = program.local(format!("{name}_next"), Scalar::I64.into(), span);
    let narrow = program.local(format!("{name}_first"), ty.constant(), span);
    let next = program.use_of(wide);
    let bound = header.bound.clone().cast(Scalar::I64);

    let in_first_lane = match lanes.counted.first.clone() {
        Some(first) => next.clone().binary(Add, first),
        None => next.clone(),
    };
    let condition = in_first_lane.binary(if header.is_inclusive { Le } else { Lt }, bound.clone());
    let mut lanes_left = bound.binary(Sub, next.clone());
    if header.is_inclusive {
        lanes_left = lanes_left.binary(Add, Expr::int(1));
    }
    lanes.stop_at(program, lanes_left);

    let init = vec![Stmt::declare(wide, Some(program.folded_integer(start)), span)];
    let body = vec![Stmt::declare(narrow, Some(next.clone().convert(ty.clone())), span)];
    let outer = Loop::new(init, Some(condition), Some(next.update(Add, header.step)), body);
    let own = program.use_of(narrow).binary(Add, program.use_of(lanes.counted.counter));
    (outer, Stmt::declare(header.iterator, Some(own.convert(ty)), span))
}
