//! The iterator as a function of the counter, and the values that it can take.

use okl_ir::Scalar;
use okl_ir::analysis::Interval;
use okl_ir::operator::BinaryOp::{Add, Mul, Sub};
use okl_ir::tree::{Expr, Program, Range};

use crate::lower::Facts;

/// The value that lies `steps` steps of `range` from `start`. No operation in it overflows or wraps around, other than
/// in 64 bits. `distance_is_int` promises that an `int` holds the distance.
pub fn advanced(start: Expr, range: &Range, steps: Expr, distance_is_int: bool) -> Expr {
    let starts_at_zero = start.integer() == Some(0) && !range.descending;
    let is_unsigned = |expr: &Expr| expr.ty.scalar() == Some(Scalar::U32);
    let fits_unsigned = is_unsigned(&steps) && (starts_at_zero || is_unsigned(&start));
    let is_wide = steps.ty.scalar().is_some_and(|scalar| scalar.size() == 8);
    let mut distance = if distance_is_int || fits_unsigned || is_wide { steps } else { steps.cast(Scalar::I64) };
    if range.step.integer() != Some(1) {
        let step = if distance_is_int { range.step.clone().cast(Scalar::I32) } else { range.step.clone() };
        distance = distance.binary(Mul, step);
    }
    if starts_at_zero {
        return distance;
    }
    start.binary(if range.descending { Sub } else { Add }, distance)
}

/// Whether the iterator has at most 32 bits, and an `int` holds the distance that it covers in one tile.
pub fn tile_spans_an_int(range: &Range, size: &Expr) -> bool {
    let most_lanes = Interval::of(size, &|_| None).high;
    let longest_step = Interval::of(&range.step, &|_| None).high;
    range.start.ty.scalar().is_some_and(|scalar| scalar.size() < 8)
        && most_lanes.saturating_mul(longest_step) <= i32::MAX.into()
}

/// The values that the iterator may take.
pub fn iterator_values(program: &Program, facts: &Facts, range: &Range) -> Interval {
    let whole_type = Interval::of_type(&range.start.ty);
    let start = values_of(program, facts, &range.start);
    let bound = values_of(program, facts, &range.bound);
    let margin = i128::from(!range.inclusive);
    let values = if !range.descending {
        Interval { low: start.low, high: bound.high.saturating_sub(margin) }
    } else if whole_type.lies_within(Interval::of_type(&range.bound.ty)) {
        Interval { low: bound.low.saturating_add(margin), high: start.high }
    } else {
        // A negative iterator passes an unsigned bound.
        Interval { low: whole_type.low, high: start.high }
    };
    values.intersection(whole_type)
}

/// The most consecutive values that the range can span.
pub fn most_extent(program: &Program, facts: &Facts, range: &Range) -> i128 {
    let start = values_of(program, facts, &range.start.clone().convert(range.bound.ty.clone()));
    let bound = values_of(program, facts, &range.bound);
    let (low, high) = if range.descending { (bound.low, start.high) } else { (start.low, bound.high) };
    high.saturating_sub(low).saturating_add(range.inclusive.into())
}

fn values_of(program: &Program, facts: &Facts, expr: &Expr) -> Interval {
    Interval::of(&facts.resolve(program, expr), &|_| None)
}
