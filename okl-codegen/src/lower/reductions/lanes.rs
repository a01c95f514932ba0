//! Gives each iteration of a reducing `@inner` loop its slot, which is an element of a `@shared` array.
//!
//! A nest of constant lengths that fits a group has a slot for each iteration. In any other loop, iteration `t` has the
//! slot `t % 256`, and the iterations of one slot run in order.

use std::mem;

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, Div, Eq, Lt, Mul, Rem};
use okl_ir::query::{has_barrier, is_innermost, mentions, uses_exclusive};
use okl_ir::tree::{Body, Counted, Expr, Role, Stmt, StmtKind, Type};
use rustc_hash::FxHashMap;

use super::trees::Slots;
use super::{Lowering, SHARED_SLOTS, partials_from_outside};
use crate::lower::before_continues;
use crate::lower::variables::serialize;
use crate::target::MAX_LANES;

impl Lowering<'_> {
    pub(super) fn nests(&mut self, body: &mut [Stmt]) {
        for stmt in body {
            if stmt.counted().is_none() {
                for inner in stmt.bodies_mut() {
                    self.nests(inner);
                }
                continue;
            }
            self.span = stmt.span;
            self.serialize_reductions_within(stmt);
            if !partials_from_outside(self.program, stmt.as_body()).is_empty() {
                stmt.kind = StmtKind::Block(self.nest(stmt.take()));
            }
        }
    }

    /// A loop that reduces into a variable of an enclosing `@inner` iteration runs in order within that iteration.
    fn serialize_reductions_within(&mut self, nest: &mut Stmt) {
        let own = nest.as_body().declarations();
        nest.as_body_mut().rewrite_stmts(&mut |stmt| {
            if stmt.counted().is_some()
                && partials_from_outside(self.program, stmt.as_body()).iter().any(|it| own.contains(&it.variable))
            {
                self.run_in_order(stmt.as_body_mut());
            }
        });
    }

    /// Makes plain loops of the `@inner` loops of `body`.
    fn run_in_order(&mut self, body: &mut [Stmt]) {
        body.walk_stmts(&mut |stmt| {
            let Some(counted) = stmt.counted() else { return };
            self.facts.note_written(counted.counter);
            if uses_exclusive(self.program, stmt.as_body()) || has_barrier(stmt) {
                let message =
                    "the reduction runs this loop in order, so it cannot use `@exclusive` variables or `@barrier`";
                let help = "reduce over the whole nest, and give its loops constant lengths";
                self.diagnostics.push(Diagnostic::error(stmt.span, message).help(help));
            }
        });
        serialize(self.program, body);
    }

    /// Gives the statements that take the place of `nest`.
    fn nest(&mut self, mut nest: Stmt) -> Vec<Stmt> {
        let partials = partials_from_outside(self.program, nest.as_body());
        let updates = |stmt: &Stmt| partials.iter().any(|partial| mentions(stmt.as_body(), partial.variable));
        let mut extents = Vec::new();
        let is_constant = measure(&nest, &updates, 0, &mut extents);
        let size = extents.iter().copied().fold(1, i128::saturating_mul);
        let needs_own_lanes = uses_exclusive(self.program, nest.as_body()) || has_barrier(&nest);
        nest.as_body_mut().rewrite_stmts(&mut |stmt| {
            if let StmtKind::Counted(counted) = &mut stmt.kind {
                counted.hints.no_barrier = false;
            }
        });
        let StmtKind::Counted(counted) = nest.kind else { return vec![nest] };

        let mut code = Vec::new();
        if is_constant && size <= MAX_LANES.into() {
            let slots = self.declare_slots(partials, size, &mut code);
            self.one_slot_each(*counted, &extents, &slots, &mut code);
            self.fold_all(&slots, &mut code);
        } else if needs_own_lanes {
            let slots = self.declare_slots(partials, SHARED_SLOTS, &mut code);
            self.in_rounds(*counted, extents.len() > 1, &slots, &mut code);
            self.fold_all(&slots, &mut code);
        } else {
            let slots = self.declare_slots(partials, SHARED_SLOTS, &mut code);
            let used = self.one_lane_for_each_slot(*counted, &slots, &mut code);
            self.fold_first(&slots, used, &mut code);
        }
        self.synchronize(&mut code);
        code
    }

    fn one_slot_each(&mut self, mut counted: Counted, extents: &[i128], slots: &Slots, code: &mut Vec<Stmt>) {
        let written = counted.count.integer().filter(|_| is_innermost(&counted) && counted.limit.is_none());
        self.clear_from(slots, written.unwrap_or(0).max(0), code);
        if written.is_some() {
            let slot = self.program.use_of(counted.counter).cast(Scalar::I32);
            self.accumulate_privately(&mut counted.body, slots, &slot, true);
        } else {
            self.synchronize(code);
            self.update_slots(&mut counted, None, extents, slots);
        }
        code.push(counted.into_stmt(self.span));
    }

    /// Numbers the iterations of a nest row by row. `row` is the slot of the first iteration of `counted`.
    fn update_slots(&mut self, counted: &mut Counted, row: Option<&Expr>, extents: &[i128], slots: &Slots) {
        let mut slot = self.program.use_of(counted.counter).cast(Scalar::I32);
        if extents.len() > 1 {
            slot = slot.binary(Mul, Expr::int(extents[1..].iter().product()));
        }
        if let Some(row) = row {
            slot = row.clone().binary(Add, slot);
        }
        self.update_slot(counted, &slot, &extents[1..], slots);
    }

    /// Makes an iteration of `counted` update `slot`, and the loops within it the slots that follow.
    fn update_slot(&mut self, counted: &mut Counted, slot: &Expr, extents: &[i128], slots: &Slots) {
        if is_innermost(counted) {
            return self.accumulate_privately(&mut counted.body, slots, slot, false);
        }
        let mut waiting: Vec<&mut Stmt> = counted.body.iter_mut().collect();
        while let Some(stmt) = waiting.pop() {
            if !slots.arrays.iter().any(|(partial, _)| mentions(stmt.as_body(), partial.variable)) {
                continue;
            }
            if let StmtKind::Counted(nested) = &mut stmt.kind {
                self.update_slots(nested, Some(slot), extents, slots);
                continue;
            }
            for expr in stmt.exprs_mut() {
                expr.rewrite(&mut |part| {
                    if let Some((_, array)) = slots.arrays.iter().find(|it| Some(it.0.variable) == part.variable()) {
                        *part = array.clone().index(slot.clone()).at(part.span);
                    }
                });
            }
            waiting.extend(stmt.bodies_mut().flatten());
        }
    }

    /// Makes the body of an innermost loop update variables of its own, which it stores in `slot` as it ends. They start
    /// as the slot's values, unless the iteration `is_first` to use it.
    fn accumulate_privately(&mut self, body: &mut Vec<Stmt>, slots: &Slots, slot: &Expr, is_first: bool) {
        let mut declarations = Vec::new();
        let mut stores = Vec::new();
        for (partial, array) in &slots.arrays {
            let own = self.program.copy_variable(partial.variable);
            self.program[own].reduction = None;
            self.facts.note_written(own);
            body.rename(&FxHashMap::from_iter([(partial.variable, own)]));
            let element = array.clone().index(slot.clone());
            let first_value = if is_first { partial.reduction.identity.clone() } else { element.clone() };
            declarations.push(Stmt::declare(own, Some(first_value), self.span));
            stores.push(element.assign(self.program.use_of(own)).into_stmt());
        }
        before_continues(body, &|span| Stmt::new(StmtKind::Block(stores.clone()), span));
        body.splice(0..0, declarations);
        body.append(&mut stores);
    }

    /// Runs the iterations of each slot on one lane. Gives the number of slots that are used.
    fn one_lane_for_each_slot(&mut self, mut counted: Counted, slots: &Slots, code: &mut Vec<Stmt>) -> Expr {
        let count = self.constant("count", counted.end().cast(Scalar::I64), code);
        let used = count.clone().extreme(Math::Max, Expr::int(0)).extreme(Math::Min, Expr::int(SHARED_SLOTS));
        let used = self.constant("used_slots", used.cast(Scalar::I32), code);
        let slot = self.program.local("slot", Type::from(Scalar::I32).constant(), self.span);

        self.run_in_order(&mut counted.body);
        let number = self.stepped_variable("number", Scalar::I64);
        let counter = self.program.use_of(number).convert(self.program[counted.counter].ty.clone());
        counted.body.insert(0, Stmt::declare(counted.counter, Some(counter), self.span));
        let mut iterations = self.program.count_up(number, self.program.use_of(slot), count, counted.body);
        iterations.update = Some(self.program.use_of(number).update(Add, Expr::int(SHARED_SLOTS)));

        let mut body = vec![iterations.into_stmt(self.span)];
        self.accumulate_privately(&mut body, slots, &self.program.use_of(slot), true);
        let role = Role::FIRST_INNER;
        code.push(Counted::new(role, slot, used.clone(), body).into_stmt(self.span));
        used
    }

    /// Keeps each iteration on its own lane, and lets 256 of them run at a time.
    fn in_rounds(&mut self, mut counted: Counted, has_nested_updates: bool, slots: &Slots, code: &mut Vec<Stmt>) {
        if has_nested_updates {
            self.run_in_order(&mut counted.body);
        }
        self.clear_from(slots, 0, code);
        let counter = self.program.use_of(counted.counter);
        let slot = counter.clone().binary(Rem, Expr::int(SHARED_SLOTS)).cast(Scalar::I32);
        self.update_slot(&mut counted, &slot, &[], slots);

        let round = self.stepped_variable("round", Scalar::I64);
        let is_its_turn = counter.binary(Div, Expr::int(SHARED_SLOTS)).binary(Eq, self.program.use_of(round));
        counted.body = vec![Stmt::when(is_its_turn, mem::take(&mut counted.body), self.span)];
        let first_of_round = self.program.use_of(round).binary(Mul, Expr::int(SHARED_SLOTS));
        let has_iterations = first_of_round.binary(Lt, counted.end().cast(Scalar::I64));

        let mut body = Vec::new();
        self.synchronize(&mut body);
        body.push(counted.into_stmt(self.span));
        let mut rounds = self.program.count_up(round, Expr::int(0), Expr::int(0), body);
        rounds.condition = Some(has_iterations);
        code.push(rounds.into_stmt(self.span));
    }
}

/// Raises `extents` to the length of the longest loop at each depth that `updates`. Gives whether all are constants.
fn measure(stmt: &Stmt, updates: &dyn Fn(&Stmt) -> bool, mut depth: usize, extents: &mut Vec<i128>) -> bool {
    let mut is_constant = true;
    if let Some(counted) = stmt.counted() {
        if !updates(stmt) {
            return true;
        }
        if extents.len() == depth {
            extents.push(1);
        }
        extents[depth] = extents[depth].max(counted.count.integer().unwrap_or(1));
        is_constant = counted.count.integer().is_some();
        depth += 1;
    }
    for child in stmt.children() {
        is_constant &= measure(child, updates, depth, extents);
    }
    is_constant
}
