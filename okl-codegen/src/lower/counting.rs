//! Brings OKL loops to normal form: a counter from zero, and the user's iterator computed from it.
//!
//! No value beyond the last iteration is ever formed, so a range may reach the end of its type.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::Interval;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, Div, Ge, Gt, Le, Lt, Mul, Or, Sub};
use okl_ir::operator::UnaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{
    Callee, Counted, Expr, ExprKind, Level, Parallel, Program, Range, Role, Stmt, StmtKind, Type, VarId,
};

use super::Lowering;
use super::polynomial::Polynomial;
use super::reach::{Reach, may_fault_on_host};
use crate::query::has_label;

/// One loop while it is being rewritten.
struct Header {
    name: String,
    span: Span,
    reach: Reach,
    /// Values that the device works out just before it.
    before: Vec<Stmt>,
    /// The most values that its range can span.
    most_extent: i128,
}

impl Lowering<'_> {
    /// Also gives how much of the setup belongs to the outermost loop.
    pub(super) fn count_loops(&mut self, outer: Stmt) -> (Vec<Stmt>, usize) {
        let mut body = self.normalize(outer, &Reach::default());
        let outermost_setup = self.setup.len();
        for stmt in &mut body {
            self.facts.learn(self.program, stmt);
            // The rest of the setup runs only if the outermost loop has an iteration.
            stmt.bodies_mut().for_each(|inner| self.count_within(inner, Reach::default()));
        }
        (body, outermost_setup)
    }

    fn count_within(&mut self, body: &mut Vec<Stmt>, mut reach: Reach) {
        let has_loop = body.iter().any(|stmt| matches!(stmt.kind, StmtKind::Parallel(_)));
        let is_entered = has_loop && (has_label(body) || body.iter().any(Stmt::has_case));
        for stmt in mem::take(body) {
            let span = stmt.span;
            let mut normalized = self.normalize(stmt, &reach);
            // No jump may pass the declarations that a loop needs before it.
            if is_entered && normalized.len() > 1 {
                normalized = vec![Stmt::new(StmtKind::Block(normalized), span)];
            }
            for mut stmt in normalized {
                self.facts.learn(self.program, &stmt);
                let within = self.reach_within(&stmt, &reach);
                stmt.bodies_mut().zip(within).for_each(|(inner, reach)| self.count_within(inner, reach));
                reach.is_in_doubt = reach.is_in_doubt || stmt.jumps();
                body.push(stmt);
            }
        }
    }

    /// One for each body that a statement may have.
    fn reach_within(&self, stmt: &Stmt, reach: &Reach) -> [Reach; 2] {
        let on_host = |expr| {
            Some(self.facts.resolve(self.program, expr)).filter(|value| self.facts.is_host_value(self.program, value))
        };
        let both = match &stmt.kind {
            _ if reach.is_long() => reach.in_doubt(),
            StmtKind::If(condition, ..) if let Some(condition) = on_host(condition).filter(|_| !stmt.jumps()) => {
                return [reach.in_branch(condition.clone()), reach.in_branch(condition.unary(UnaryOp::Not))];
            }
            StmtKind::Counted(counted) if let Some(count) = on_host(&counted.count) => reach.in_loop(&count),
            StmtKind::Block(_) | StmtKind::Counted(_) => reach.clone(),
            _ => reach.in_doubt(),
        };
        [both.clone(), both]
    }

    fn normalize(&mut self, stmt: Stmt, reach: &Reach) -> Vec<Stmt> {
        let StmtKind::Parallel(parallel) = stmt.kind else { return vec![stmt] };
        let Parallel { iterator, mut range, mut role, mut tile, hints, mut body } = *parallel;
        if let Some(within) =
            tile.as_ref().and_then(|tile| tile.role).filter(|within| role.is_none() && within.level == Level::Outer)
        {
            // Groups run side by side whichever tile they are in.
            (role, tile) = (Some(within), None);
        }
        let span = stmt.span;
        let mut values = self.iterator_values(&range);
        let name = self.program[iterator].name.to_string();
        let most_extent = self.most_extent(&range);
        let mut header = Header { name, span, reach: reach.clone(), before: Vec::new(), most_extent };
        if let Some(start) = self.program.fold(&range.start) {
            range.start = Expr::from(start).at(range.start.span);
        } else if !self.facts.is_stable(self.program, &range.start) || range.start.operands().next().is_some() {
            range.start = self.fix(&mut header, "start", range.start.take());
        }
        range.step = self.fix(&mut header, "step", range.step.take());
        let (count, limit) = self.count(&mut header, &range);
        self.program[iterator].ty = self.program[iterator].ty.constant();
        let new_loop = |this: &mut Self, role, counter, count, limit, body| {
            let placeholder = Role { level: Level::Inner, axis: None };
            let counted = Counted {
                role: placeholder,
                counter,
                count,
                first: None,
                limit,
                strided: false,
                hints: hints.clone(),
                body,
            };
            match role {
                Some(role) => Stmt::new(StmtKind::Counted(Box::new(Counted { role, ..counted })), span),
                None => {
                    this.facts.written.insert(counter);
                    serial_loop(this.program, counted, span)
                }
            }
        };
        let scalar = self.program[iterator].ty.scalar().filter(|scalar| scalar.size() >= 4);
        let holds_count = scalar.is_some()
            && (count.ty.scalar() == scalar || count.ty.scalar() == Some(Scalar::I32) && count.literal().is_some());
        let counts_up = range.start.integer() == Some(0) && range.step.integer() == Some(1) && !range.descending;
        // A small count of large steps may cover more than an `int` holds.
        let distance = count.integer().zip(range.step.integer()).map_or(0, |(count, step)| count * step);
        let distance_is_int = count.ty.scalar() == Some(Scalar::I32) && distance <= i32::MAX.into();
        let outermost = match tile {
            None if counts_up && holds_count => new_loop(self, role, iterator, count, limit, body),
            None => {
                let counter = self.counter(&header, "number", &count);
                let value = advanced(range.start.clone(), &range, self.program.use_of(counter), distance_is_int);
                body.insert(0, self.declare_iterator(iterator, value, values));
                new_loop(self, role, counter, count, limit, body)
            }
            Some(tile) => {
                // Whole tiles may lie past a limit, and what is left for them must come out negative.
                let is_signed = tile.size.ty.scalar().is_some_and(Scalar::is_signed);
                let size = if limit.is_some() && !is_signed { tile.size.cast(Scalar::I64) } else { tile.size };
                let size = self.fix(&mut header, "tile_size", size);
                let size = size.integer().map_or(size, Expr::int);
                self.require_positive(&header, &size, &count, "the size of a tile must be positive");
                let tiles = self.quotient(count.clone(), size.clone());
                let tiles = self.fix(&mut header, "tiles", tiles);
                let (number, within) = (self.counter(&header, "tile", &count), self.counter(&header, "lane", &size));
                let first = self.program.use_of(number).binary(Mul, size.clone());
                let is_even = limit.is_none()
                    && count.integer().zip(size.integer()).is_some_and(|(count, size)| size > 0 && count % size == 0);
                let exact = limit.unwrap_or(count).convert(self.program[number].ty.clone());
                let rest = (tile.check && !is_even).then(|| remaining(exact, first.clone()));
                let lane = self.program.use_of(within);
                let lane_is_int = lane.ty.scalar() == Some(Scalar::I32);
                let mut tile_body = Vec::new();
                let value = if distance_is_int || !lane_is_int || !tile_spans_an_int(&range, &size) {
                    advanced(range.start.clone(), &range, first.binary(Add, lane), distance_is_int && lane_is_int)
                } else {
                    // Only the start of the tile takes 64 bits, so a compiler sees that the lanes are consecutive.
                    let ty = Type::from(range.start.ty.scalar().unwrap_or(Scalar::I64).promoted());
                    let tile_start = self.program.local(format!("{}_first", header.name), ty.constant(), span);
                    let value = advanced(range.start.clone(), &range, first, false).convert(ty);
                    tile_body.push(Stmt::declare(tile_start, Some(value), span));
                    advanced(self.program.use_of(tile_start), &range, lane, true)
                };
                if !tile.check {
                    values = Interval::of_type(&range.start.ty);
                }
                body.insert(0, self.declare_iterator(iterator, value, values));
                tile_body.push(new_loop(self, tile.role, within, size, rest, body));
                new_loop(self, role, number, tiles, None, tile_body)
            }
        };
        header.before.push(outermost);
        header.before
    }

    fn counter(&mut self, header: &Header, suffix: &str, count: &Expr) -> VarId {
        let scalar = count.ty.scalar().unwrap_or(Scalar::I64).promoted();
        self.program.local(format!("{}_{suffix}", header.name), Type::from(scalar).constant(), header.span)
    }

    fn declare_iterator(&mut self, iterator: VarId, value: Expr, values: Interval) -> Stmt {
        let ty = self.program[iterator].ty.clone();
        let is_plain_int = ty.scalar() == Some(Scalar::I32) && value.ty.scalar() == Some(Scalar::I32);
        if !is_plain_int && ty.scalar().is_some_and(|scalar| scalar.size() < 8) {
            self.iterators.insert(iterator, values);
        }
        Stmt::declare(iterator, Some(value.convert(ty)), self.program[iterator].span)
    }

    fn values_of(&self, expr: &Expr) -> Interval {
        Interval::of(&self.facts.resolve(self.program, expr), &|_| None)
    }

    /// The values that the iterator may take.
    fn iterator_values(&self, range: &Range) -> Interval {
        let whole_type = Interval::of_type(&range.start.ty);
        let start = self.values_of(&range.start);
        let bound = self.values_of(&range.bound);
        let margin = i128::from(!range.inclusive);
        let values = if !range.descending {
            Interval { low: start.low, high: bound.high - margin }
        } else if whole_type.lies_within(Interval::of_type(&range.bound.ty)) {
            Interval { low: bound.low + margin, high: start.high }
        } else {
            // A negative iterator passes an unsigned bound.
            Interval { low: whole_type.low, high: start.high }
        };
        values.intersection(whole_type)
    }

    fn most_extent(&self, range: &Range) -> i128 {
        let start = self.values_of(&range.start.clone().convert(range.bound.ty.clone()));
        let bound = self.values_of(&range.bound);
        let distance = if range.descending { start.high - bound.low } else { bound.high - start.low };
        distance + i128::from(range.inclusive)
    }

    /// `value` in a form that is cheap to repeat and stays the same while the loop runs. The host computes it if it can.
    fn fix(&mut self, header: &mut Header, suffix: &str, value: Expr) -> Expr {
        let resolved = self.facts.resolve(self.program, &value);
        let name = format!("{}_{suffix}", header.name);
        let (reach, is_risky) = (&header.reach, may_fault_on_host(&resolved));
        if !(is_risky && reach.is_in_doubt) && self.facts.is_host_value(self.program, &resolved) {
            let is_plain = |value: &Expr| value.operands().next().is_none();
            // In a branch that is not taken, a value may overflow, and a count may be more than a group can hold.
            let may_be_wild = !is_plain(&resolved) || suffix == "count" && resolved.literal().is_none();
            let is_guarded = is_risky || reach.is_in_branch && may_be_wild;
            let value = if is_guarded { reach.choose(resolved, Expr::int(0)) } else { resolved };
            return if is_plain(&value) { value } else { self.host_variable(name, value.at(header.span)) };
        }
        // OKL's rules keep a loop from writing the variables of its bound and step, but not those of its start.
        let is_fixed = if suffix == "start" {
            self.facts.is_stable(self.program, &value)
        } else {
            self.facts.is_arithmetic(self.program, &value)
        };
        if is_fixed {
            return value;
        }
        let variable = self.program.local(name, value.ty.constant(), header.span);
        header.before.push(Stmt::declare(variable, Some(value), header.span));
        self.program.use_of(variable)
    }

    /// The number of iterations, where zero or less means none; or a constant that it stays below, and then it.
    fn count(&mut self, header: &mut Header, range: &Range) -> (Expr, Option<Expr>) {
        let (mut extent, in_order) = self.extent(range);
        // With an `int` count the device needs no 64-bit arithmetic.
        if extent.ty.scalar() == Some(Scalar::I64)
            && header.most_extent <= i32::MAX.into()
            && in_order.is_none()
            && self.facts.is_host_value(self.program, &self.facts.resolve(self.program, &extent))
        {
            extent = extent.extreme(Math::Max, Expr::int(0)).cast(Scalar::I32);
        }
        if range.step.integer() != Some(1) {
            extent = self.fix(header, "extent", extent);
        }
        self.require_positive(header, &range.step, &extent, "this loop's step does not move it towards its bound");
        let count = self.quotient(extent, range.step.clone());
        let count = self.fix(header, "count", count);
        if self.facts.is_host_value(self.program, &count) {
            let limit = in_order.map(|holds| self.fix(header, "limit", holds.select(count.clone(), Expr::int(0))));
            return (count, limit);
        }
        let bound = self.facts.resolve(self.program, &range.bound);
        let most = nearer_bounds(bound.unconverted(), range.descending).into_iter().flatten().find_map(|bound| {
            let bound = bound.clone().convert(range.bound.ty.clone());
            let (extent, _) = self.extent(&Range { bound, ..range.clone() });
            let most = self.facts.resolve(self.program, &self.quotient(extent, range.step.clone()));
            most.literal().map(|_| most)
        });
        most.map_or((count.clone(), None), |most| (most, Some(count)))
    }

    /// How many consecutive values the range spans, and any condition without which it spans none.
    fn extent(&self, range: &Range) -> (Expr, Option<Expr>) {
        let (start, bound) = (range.start.clone().convert(range.bound.ty.clone()), range.bound.clone());
        let (low, high) = if range.descending { (bound, start) } else { (start, bound) };
        let [known_low, known_high] = [&low, &high].map(|end| self.facts.resolve(self.program, end));
        let extra = i128::from(range.inclusive);
        if let Some((low, high)) = known_low.integer().zip(known_high.integer()) {
            return (Expr::int((high - low + extra).clamp(0, i64::MAX.into())), None);
        }
        if known_low.integer() == Some(0) && !range.inclusive {
            return (high, None);
        }
        let difference =
            Polynomial::of(&known_high).plus(Polynomial::of(&known_low), -1).plus(Polynomial::constant(extra), 1);
        let is_host = |expr: &Expr| self.facts.is_host_value(self.program, expr);
        let scalar = high.ty.scalar().unwrap_or(Scalar::I64);
        let in_order = low.clone().binary(if range.inclusive { Le } else { Lt }, high.clone());
        // Terms cancel only if neither end wraps around, as an unsigned one may.
        let unless_wrapped = (!scalar.is_signed()).then(|| in_order.clone());
        match difference.as_constant() {
            Some(extent) => (Expr::int(extent.max(0)), unless_wrapped),
            None if !(is_host(&known_low) && is_host(&known_high)) && is_host(&difference.to_expr()) => {
                (difference.to_expr(), unless_wrapped)
            }
            None if scalar.size() < 8 => (plus(high.cast(Scalar::I64).binary(Sub, low), extra), None),
            None => {
                let distance = high.cast(Scalar::U64).binary(Sub, low.cast(Scalar::U64));
                (in_order.select(plus(distance, extra), Expr::int(0)), None)
            }
        }
    }

    /// `extent / size`, rounded up.
    fn quotient(&self, extent: Expr, size: Expr) -> Expr {
        match (extent.integer(), size.integer()) {
            (_, Some(1)) => extent,
            (Some(extent), Some(size @ 1..)) => Expr::int((extent.max(0) + size - 1) / size),
            _ => {
                let ty = extent.ty.scalar().unwrap_or(Scalar::I64).promoted();
                let quotient = plus(extent.clone().binary(Sub, Expr::int(1)).binary(Div, size), 1).cast(ty);
                extent.binary(Gt, Expr::int(0)).select(quotient, Expr::int(0))
            }
        }
    }

    fn require_positive(&mut self, header: &Header, value: &Expr, extent: &Expr, message: &str) {
        let holds = value.clone().binary(Gt, Expr::int(0)).binary(Or, extent.clone().binary(Le, Expr::int(0)));
        let is_settled = value.integer().is_some_and(|value| value > 0);
        if !is_settled && !header.reach.is_in_doubt && self.facts.is_host_value(self.program, &holds) {
            let holds = header.reach.choose(holds, Expr::boolean(true));
            self.setup.push(Stmt::new(StmtKind::Require(holds, message.to_owned()), header.span));
        }
    }
}

/// Whether the iterator has at most 32 bits, and an `int` holds the distance that it covers in one tile.
fn tile_spans_an_int(range: &Range, size: &Expr) -> bool {
    let [most_lanes, longest_step] = [size, &range.step].map(|value| Interval::of(value, &|_| None).high);
    range.start.ty.scalar().is_some_and(|scalar| scalar.size() < 8)
        && most_lanes.saturating_mul(longest_step) <= i32::MAX.into()
}

/// The value that lies `steps` steps of `range` from `start`. No operation in it overflows or wraps around, other than
/// in 64 bits. `distance_is_int` promises that an `int` holds the distance.
fn advanced(start: Expr, range: &Range, steps: Expr, distance_is_int: bool) -> Expr {
    let starts_at_zero = start.integer() == Some(0) && !range.descending;
    let is_unsigned = |expr: &Expr| expr.ty.scalar() == Some(Scalar::U32);
    let fits_unsigned = is_unsigned(&steps) && (starts_at_zero || is_unsigned(&start));
    let is_wide = steps.ty.scalar().is_some_and(|scalar| scalar.size() == 8);
    let mut distance = if distance_is_int || fits_unsigned || is_wide { steps } else { steps.cast(Scalar::I64) };
    if range.step.integer() != Some(1) {
        let step = if distance_is_int { range.step.clone().cast(Scalar::I32) } else { range.step.clone() };
        distance = distance.binary(Mul, step);
    }
    if starts_at_zero { distance } else { start.binary(if range.descending { Sub } else { Add }, distance) }
}

fn plus(value: Expr, amount: i128) -> Expr {
    if amount == 0 { value } else { value.binary(Add, Expr::int(amount)) }
}

/// `count - first`, where an unsigned count may already have been passed.
fn remaining(count: Expr, first: Expr) -> Expr {
    let difference = count.binary(Sub, first);
    if difference.ty.scalar().is_some_and(Scalar::is_signed) { difference } else { difference.cast(Scalar::I64) }
}

/// The two values of which `bound` is whichever the loop reaches first, as in `min(n, first + 64)`.
fn nearer_bounds(bound: &Expr, descending: bool) -> Option<[&Expr; 2]> {
    let (is_smaller, a, b) = match &bound.kind {
        ExprKind::Call(Callee::Math(math @ (Math::Min | Math::Max)), pair) => (*math == Math::Min, &pair[0], &pair[1]),
        ExprKind::Conditional(condition, then, otherwise) => match &condition.kind {
            ExprKind::Binary(op @ (Lt | Le | Gt | Ge), a, b) if (a, b) == (then, otherwise) => {
                (matches!(op, Lt | Le), &**a, &**b)
            }
            ExprKind::Binary(op @ (Lt | Le | Gt | Ge), a, b) if (b, a) == (then, otherwise) => {
                (matches!(op, Gt | Ge), &**a, &**b)
            }
            _ => return None,
        },
        _ => return None,
    };
    (is_smaller != descending).then_some([a, b])
}

/// The first number that the counter of a loop does not reach.
pub fn end_of(counted: &Counted) -> Expr {
    match counted.limit.clone() {
        Some(limit) => counted.count.clone().extreme(Math::Min, limit),
        None => counted.count.clone(),
    }
}

/// The same iterations, one after another.
pub fn serial_loop(program: &mut Program, counted: Counted, span: Span) -> Stmt {
    let end = end_of(&counted);
    program.count_up(counted.counter, Expr::int(0), end, counted.body).into_stmt(span)
}
