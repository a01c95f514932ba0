//! Folds the slots of a reduction in halves: slot `t` takes in slot `t + half`, for `half` = 512, 256, ..., 1.
//!
//! Where the number of slots is a constant, a lane does four of those steps at once, which saves their barriers:
//!
//! ```text
//! @inner t below 16 { s[t] = (s[t] + s[t + 32]) + (s[t + 16] + s[t + 48]); }
//! sum = sum + ((((s[0] + s[8]) + (s[4] + s[12])) + ...
//! ```

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, Div, Gt, Shl, Shr, Sub};
use okl_ir::tree::{Combiner, Counted, Expr, Loop, Role, Stmt, Storage, Type};

use super::{Lowering, Partial};

/// The most slots that one lane combines at once.
const FAN_IN: i128 = 16;

/// The `@shared` arrays of one nest.
pub struct Slots {
    /// Each partial result, with a use of its array.
    pub arrays: Vec<(Partial, Expr)>,
    /// The length of each, which may include some padding.
    length: i128,
}

/// How many lanes fold `length` slots.
fn folding_lanes(length: i128) -> i128 {
    ((length as u64).next_power_of_two() as i128 / FAN_IN).max(FAN_IN)
}

impl Lowering<'_> {
    /// Declares room for `count` slots for each of `partials`.
    pub(super) fn declare_slots(&mut self, partials: Vec<Partial>, count: i128, code: &mut Vec<Stmt>) -> Slots {
        let length =
            if count <= FAN_IN { count } else { (count as u64).next_multiple_of(folding_lanes(count) as u64).into() };
        let mut arrays = Vec::new();
        for partial in partials {
            let variable = &self.program[partial.variable];
            let (name, ty) = (format!("{}s", variable.name), variable.ty.clone().array(length as u64));
            let array = self.program.local(name, ty, self.span);
            self.program[array].storage = Storage::Shared;
            self.facts.note_written(array);
            self.facts.note_written(partial.variable);
            code.push(Stmt::declare(array, None, self.span));
            arrays.push((partial, self.program.use_of(array)));
        }
        Slots { arrays, length }
    }

    /// Sets the slots from `first` on to the identity.
    pub(super) fn clear_from(&mut self, slots: &Slots, first: i128, code: &mut Vec<Stmt>) {
        if first < slots.length {
            code.push(self.on_spare_lanes(Expr::int(slots.length - first), slots, |partial, array, lane| {
                array.clone().index(offset(lane, first)).assign(partial.reduction.identity.clone()).into_stmt()
            }));
        }
    }

    /// Folds all slots, and combines the outcome into each partial result.
    pub(super) fn fold_all(&mut self, slots: &Slots, code: &mut Vec<Stmt>) {
        let mut length = slots.length;
        while length > FAN_IN {
            let lanes = folding_lanes(length);
            self.synchronize(code);
            code.push(self.on_spare_lanes(Expr::int(lanes), slots, |partial, array, lane| {
                let element = |position| array.clone().index(offset(lane, position));
                let folded = fold(partial.reduction.combiner, &element, 0, lanes, length);
                element(0).assign(folded).into_stmt()
            }));
            length = lanes;
        }
        self.synchronize(code);
        for (partial, array) in &slots.arrays {
            let combiner = partial.reduction.combiner;
            let folded = fold(combiner, &|position| array.clone().index(Expr::int(position)), 0, 1, length);
            code.push(combiner.update(self.program.use_of(partial.variable), folded));
        }
    }

    /// As [`fold_all`](Self::fold_all), for the first `used` slots. That is an `int`, which only the device may know.
    pub(super) fn fold_first(&mut self, slots: &Slots, used: Expr, code: &mut Vec<Stmt>) {
        let variable = self.stepped_variable("half", Scalar::I32);
        let half = self.program.use_of(variable);
        let pairs = used.clone().binary(Sub, half.clone()).extreme(Math::Min, half.clone());
        let mut step = Vec::new();
        self.synchronize(&mut step);
        step.push(self.on_spare_lanes(pairs, slots, |partial, array, lane| {
            let other = array.clone().index(lane.clone().binary(Add, half.clone()));
            partial.reduction.combiner.update(array.clone().index(lane.clone()), other)
        }));

        // The first step is by the greatest power of two that is below `used`.
        let last = used.clone().binary(Sub, Expr::int(1)).extreme(Math::Max, Expr::int(0)).cast(Scalar::U32);
        let width = Expr::int(32).binary(Sub, Expr::on_bits(Math::Clz, vec![last]));
        let first_half = Expr::int(1).binary(Shl, width).binary(Shr, Expr::int(1));
        let init = vec![Stmt::declare(variable, Some(first_half), self.span)];
        let condition = half.clone().binary(Gt, Expr::int(0));
        code.push(Loop::new(init, Some(condition), Some(half.update(Div, Expr::int(2))), step).into_stmt(self.span));

        self.synchronize(code);
        let mut last_updates = Vec::new();
        for (partial, array) in &slots.arrays {
            let folded = array.clone().index(Expr::int(0));
            last_updates.push(partial.reduction.combiner.update(self.program.use_of(partial.variable), folded));
        }
        code.push(Stmt::when(used.binary(Gt, Expr::int(0)), last_updates, self.span));
    }

    /// A loop of `count` iterations, which runs on whatever lanes the group has. `statement` makes its work on one array.
    fn on_spare_lanes(
        &mut self,
        count: Expr,
        slots: &Slots,
        statement: impl Fn(&Partial, &Expr, &Expr) -> Stmt,
    ) -> Stmt {
        let counter = self.program.local("t", Type::from(Scalar::I32).constant(), self.span);
        let lane = self.program.use_of(counter);
        let body = slots.arrays.iter().map(|(partial, array)| statement(partial, array, &lane)).collect();
        let mut counted = Counted::new(Role::FIRST_INNER, counter, count, body);
        counted.hints.asks_for_no_lanes = true;
        counted.into_stmt(self.span)
    }
}

fn offset(lane: &Expr, distance: i128) -> Expr {
    if distance == 0 { lane.clone() } else { lane.clone().binary(Add, Expr::int(distance)) }
}

/// What folding in halves makes of the elements `first`, `first + stride` and so on, below `length`.
fn fold(combiner: Combiner, element: &dyn Fn(i128) -> Expr, first: i128, stride: i128, length: i128) -> Expr {
    if first + stride >= length {
        return element(first);
    }
    let even = fold(combiner, element, first, 2 * stride, length);
    let odd = fold(combiner, element, first + stride, 2 * stride, length);
    combiner.combine(even, odd)
}
