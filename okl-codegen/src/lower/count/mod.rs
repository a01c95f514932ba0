//! Brings OKL's loops to a normal form: a counter that runs from zero, and the user's iterator computed from it.
//!
//! ```text
//! for (int i = 1; i < n; ++i; @tile(256, @outer, @inner))
//!
//! =>   on the host: i_count = max(n - 1, 0), i_tiles = ceil(i_count / 256)
//!      @outer i_tile below i_tiles
//!        @inner i_lane below 256 and i_count - i_tile * 256
//!          const int i = 1 + (i_tile * 256 + i_lane);
//! ```
//!
//! OKL's rules allow it, since a body changes neither its iterator nor its bound or step. No value beyond the last
//! iteration is ever formed, so a range may reach the end of its type.

mod header;
mod iterator;

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::Interval;
use okl_ir::operator::BinaryOp::{Add, Mul, Sub};
use okl_ir::operator::UnaryOp;
use okl_ir::query::has_label;
use okl_ir::tree::{
    Counted, Expr, Hints, Level, Parallel, Program, Role, Stmt, StmtKind, SubKernel, Tile, Type, VarId,
};
use rustc_hash::FxHashMap;

use self::header::{Count, Header, Quantity, quotient};
use self::iterator::{advanced, iterator_values, tile_spans_an_int};
use super::Facts;
use super::path::PathCondition;

pub fn count_loops(program: &mut Program, facts: &mut Facts, sub_kernel: &mut SubKernel) {
    let SubKernel { body, setup, iterators, .. } = sub_kernel;
    let mut normalizer = Normalizer { program, facts, setup: &mut setup.outermost, iterators };
    for outer_loop in mem::take(body) {
        body.extend(normalizer.normalize(outer_loop, &PathCondition::default()));
    }
    normalizer.setup = &mut setup.inner;
    for stmt in body {
        normalizer.facts.learn(normalizer.program, stmt);
        for inner in stmt.bodies_mut() {
            normalizer.body(inner, PathCondition::default());
        }
    }
}

struct Normalizer<'a> {
    program: &'a mut Program,
    facts: &'a mut Facts,
    /// Receives the host code that works out counts.
    setup: &'a mut Vec<Stmt>,
    iterators: &'a mut FxHashMap<VarId, Interval>,
}

impl Normalizer<'_> {
    fn body(&mut self, body: &mut Vec<Stmt>, mut path: PathCondition) {
        let has_loop = body.iter().any(|stmt| matches!(stmt.kind, StmtKind::Parallel(_)));
        let is_jumped_into = has_loop && (has_label(body) || body.iter().any(Stmt::has_case));
        for stmt in mem::take(body) {
            let span = stmt.span;
            let mut normalized = self.normalize(stmt, &path);
            // No jump may pass the declarations that a loop needs before it.
            if is_jumped_into && normalized.len() > 1 {
                normalized = vec![Stmt::new(StmtKind::Block(normalized), span)];
            }
            for mut stmt in normalized {
                self.facts.learn(self.program, &stmt);
                let paths = self.paths_within(&stmt, &path);
                for (inner, path) in stmt.bodies_mut().zip(paths) {
                    self.body(inner, path);
                }
                path.is_partial = path.is_partial || stmt.jumps();
                body.push(stmt);
            }
        }
    }

    /// The path condition of each of the two bodies that a statement may have.
    fn paths_within(&self, stmt: &Stmt, path: &PathCondition) -> [PathCondition; 2] {
        let both = match &stmt.kind {
            _ if path.is_long() => path.partial(),
            StmtKind::If(condition, ..) => match self.on_host(condition) {
                Some(condition) if !stmt.jumps() => {
                    return [path.in_branch(condition.clone()), path.in_branch(condition.unary(UnaryOp::Not))];
                }
                _ => path.partial(),
            },
            StmtKind::Counted(counted) => match self.on_host(&counted.count) {
                Some(count) => path.in_loop(&count),
                None => path.clone(),
            },
            StmtKind::Block(_) => path.clone(),
            _ => path.partial(),
        };
        [both.clone(), both]
    }

    /// `expr` in a form that the host can compute, if it has one.
    fn on_host(&self, expr: &Expr) -> Option<Expr> {
        Some(self.facts.resolve(self.program, expr)).filter(|value| self.facts.is_host_value(self.program, value))
    }

    /// Gives what takes the place of `stmt`: for an OKL loop, the values that it needs first and then its normal form.
    fn normalize(&mut self, stmt: Stmt, path: &PathCondition) -> Vec<Stmt> {
        let StmtKind::Parallel(parallel) = stmt.kind else { return vec![stmt] };
        let Parallel { iterator, range, mut role, mut tile, hints, body } = *parallel;
        let role_in_tile = tile.as_ref().and_then(|tile| tile.role);
        if role.is_none() && role_in_tile.is_some_and(|role| role.level == Level::Outer) {
            // Groups run side by side whichever tile they are in.
            role = role_in_tile;
            tile = None;
        }
        let values = match &tile {
            // The last tile may run past the bound.
            Some(Tile { check: false, .. }) => Interval::of_type(&range.start.ty),
            _ => iterator_values(self.program, self.facts, &range),
        };

        let name = self.program[iterator].name.to_string();
        let mut header = Header::new(self.program, self.facts, self.setup, path, name, stmt.span, range);
        let count = header.count();
        header.program[iterator].ty = header.program[iterator].ty.constant();
        let mut builder = Builder { header, iterators: self.iterators, iterator, values, hints };
        let outermost = match tile {
            Some(tile) => builder.tiled(role, count, tile, body),
            None => builder.untiled(role, count, body),
        };
        let mut statements = builder.header.before;
        statements.push(outermost);
        statements
    }
}

/// Builds the one or two loops that stand for an OKL loop.
struct Builder<'a> {
    header: Header<'a>,
    iterators: &'a mut FxHashMap<VarId, Interval>,
    iterator: VarId,
    /// The values that the iterator may take.
    values: Interval,
    hints: Hints,
}

impl Builder<'_> {
    fn untiled(&mut self, role: Option<Role>, count: Count, mut body: Vec<Stmt>) -> Stmt {
        if self.iterator_can_count(&count.most) {
            return self.new_loop(role, self.iterator, count, body);
        }
        let counter = self.counter("number", &count.most);
        let range = &self.header.range;
        let number = self.header.program.use_of(counter);
        let value = advanced(range.start.clone(), range, number, self.distance_is_int(&count.most));
        body.insert(0, self.declare_iterator(value));
        self.new_loop(role, counter, count, body)
    }

    fn tiled(&mut self, role: Option<Role>, count: Count, tile: Tile, mut body: Vec<Stmt>) -> Stmt {
        let size = self.tile_size(tile.size, &count);
        let tiles = self.header.fix(Quantity::Tiles, quotient(count.most.clone(), size.clone()));
        let tile_counter = self.counter("tile", &count.most);
        let lane_counter = self.counter("lane", &size);
        let first = self.header.program.use_of(tile_counter).binary(Mul, size.clone());

        let mut tile_body = Vec::new();
        let lane = self.header.program.use_of(lane_counter);
        let value = self.value_in_tile(first.clone(), lane, &size, &count.most, &mut tile_body);
        body.insert(0, self.declare_iterator(value));

        let tiles_are_whole = match (count.most.integer(), size.integer(), &count.limit) {
            (Some(count), Some(size @ 1..), None) => count % size == 0,
            _ => false,
        };
        let mut lanes = Count { most: size, limit: None };
        if tile.check && !tiles_are_whole {
            let exact = count.limit.unwrap_or(count.most).convert(self.header.program[tile_counter].ty.clone());
            lanes.limit = Some(remaining(exact, first));
        }
        tile_body.push(self.new_loop(tile.role, lane_counter, lanes, body));
        self.new_loop(role, tile_counter, Count { most: tiles, limit: None }, tile_body)
    }

    fn tile_size(&mut self, mut size: Expr, count: &Count) -> Expr {
        // Whole tiles may lie past a limit, and what is left for them must come out negative.
        if count.limit.is_some() && !size.ty.scalar().is_some_and(Scalar::is_signed) {
            size = size.cast(Scalar::I64);
        }
        let size = self.header.fix(Quantity::TileSize, size);
        let size = size.integer().map_or(size, Expr::int);
        self.header.require_positive(&size, &count.most, "the size of a tile must be positive");
        size
    }

    /// The iterator's value in iteration `first + lane`. What all lanes of the tile share is added to `tile_body`.
    fn value_in_tile(&mut self, first: Expr, lane: Expr, size: &Expr, count: &Expr, tile_body: &mut Vec<Stmt>) -> Expr {
        let distance_is_int = self.distance_is_int(count);
        let lane_is_int = lane.ty.scalar() == Some(Scalar::I32);
        let Header { program, range, name, span, .. } = &mut self.header;
        if distance_is_int || !lane_is_int || !tile_spans_an_int(range, size) {
            return advanced(range.start.clone(), range, first.binary(Add, lane), distance_is_int && lane_is_int);
        }
        // Only the start of the tile takes 64 bits, so a compiler sees that the lanes are consecutive.
        let ty = Type::from(range.start.ty.scalar().unwrap_or(Scalar::I64).promoted());
        let tile_start = program.local(format!("{name}_first"), ty.constant(), *span);
        let value = advanced(range.start.clone(), range, first, false).convert(ty);
        tile_body.push(Stmt::declare(tile_start, Some(value), *span));
        advanced(program.use_of(tile_start), range, lane, true)
    }

    /// Whether the iterator already runs from zero in steps of one, and has a type that holds the count.
    fn iterator_can_count(&self, count: &Expr) -> bool {
        let range = &self.header.range;
        let counts_up = range.start.integer() == Some(0) && range.step.integer() == Some(1) && !range.descending;
        let scalar = self.header.program[self.iterator].ty.scalar().filter(|scalar| scalar.size() >= 4);
        let is_small_literal = count.literal().is_some() && count.ty.scalar() == Some(Scalar::I32);
        counts_up && scalar.is_some() && (count.ty.scalar() == scalar || is_small_literal)
    }

    /// Whether an `int` holds the distance from the first value to the last.
    fn distance_is_int(&self, count: &Expr) -> bool {
        // A small count of large steps may cover more than an `int` holds.
        let is_far = match (count.integer(), self.header.range.step.integer()) {
            (Some(count), Some(step)) => count * step > i32::MAX.into(),
            _ => false,
        };
        count.ty.scalar() == Some(Scalar::I32) && !is_far
    }

    /// A new counter, of a type that holds `count`.
    fn counter(&mut self, suffix: &str, count: &Expr) -> VarId {
        let ty = Type::from(count.ty.scalar().unwrap_or(Scalar::I64).promoted()).constant();
        self.header.program.local(format!("{}_{suffix}", self.header.name), ty, self.header.span)
    }

    fn declare_iterator(&mut self, value: Expr) -> Stmt {
        let iterator = &self.header.program[self.iterator];
        let is_plain_int = iterator.ty.scalar() == Some(Scalar::I32) && value.ty.scalar() == Some(Scalar::I32);
        if !is_plain_int && iterator.ty.scalar().is_some_and(|scalar| scalar.size() < 8) {
            self.iterators.insert(self.iterator, self.values);
        }
        Stmt::declare(self.iterator, Some(value.convert(iterator.ty.clone())), iterator.span)
    }

    /// A counted loop with this role, or a plain loop if it has none.
    fn new_loop(&mut self, role: Option<Role>, counter: VarId, count: Count, body: Vec<Stmt>) -> Stmt {
        let mut counted =
            Counted::new(role.unwrap_or(Role { level: Level::Inner, axis: None }), counter, count.most, body);
        counted.limit = count.limit;
        counted.hints = self.hints.clone();
        if role.is_some() {
            return counted.into_stmt(self.header.span);
        }
        self.header.facts.note_written(counter);
        self.header.program.plain_loop(counted, self.header.span)
    }
}

/// `count - first`, which is negative if `first` has passed the count, even an unsigned one.
fn remaining(count: Expr, first: Expr) -> Expr {
    let difference = count.binary(Sub, first);
    if difference.ty.scalar().is_some_and(Scalar::is_signed) { difference } else { difference.cast(Scalar::I64) }
}
