//! Runs the last steps of a `@shared` tree reduction in the registers of one warp, with no barrier between them.
//!
//! ```text
//! @inner t { if (t < 16) s[t] += s[t + 16]; }        @inner t below 32 {
//! barrier;                                             double own = s[t], other;
//! @inner t { if (t < 8) s[t] += s[t + 8]; }     =>     other = shuffle_down(own, 16); if (t < 16) own += other;
//!                                                      other = shuffle_down(own, 8); if (t < 8) own += other;
//!                                                      if (t < 16) s[t] = own;
//!                                                    }
//! ```
//!
//! Each number comes from the same operations in the same order. It is allowed if each step works on `s[t]` and
//! `s[t + k]` alone, in no more than the first `k` lanes, and a group's first lanes are a warp. A loop over the steps
//! is written out first.

use std::mem;

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::operator::BinaryOp::{self, Add, And, Lt};
use okl_ir::source::Span;
use okl_ir::tree::{
    Barrier, Body, Counted, Expr, ExprKind, Intrinsic, Loop, Program, Role, Shuffle, Stmt, StmtKind, Storage,
    SubKernel, TypeKind, VarId,
};

const WARP: i128 = okl_plan::WARP as i128;
/// A tree over the largest group has ten steps.
const MOST_STEPS: usize = 12;

pub fn shuffle_trees(program: &mut Program, sub_kernel: &mut SubKernel) {
    let keeps_warps = sub_kernel.schedule.lanes == [1; 3] && sub_kernel.schedule.pack == 1;
    if keeps_warps && matches!(sub_kernel.static_lanes(), Some([32..=1024, 1, 1])) {
        rewrite(program, &mut sub_kernel.body);
    }
}

fn rewrite(program: &mut Program, body: &mut Vec<Stmt>) {
    let mut statements = Vec::new();
    for mut stmt in mem::take(body) {
        if let StmtKind::Loop(serial) = &stmt.kind
            && let Some(steps) = written_out(program, serial)
        {
            statements.extend(steps);
            continue;
        }
        if matches!(stmt.kind, StmtKind::Block(_) | StmtKind::If(..) | StmtKind::Loop(_)) {
            for inner in stmt.bodies_mut() {
                rewrite(program, inner);
            }
        }
        statements.push(stmt);
    }

    let mut rest = &statements[..];
    while let [first, ..] = rest {
        let steps = leading_steps(program, rest);
        if steps.len() < 2 {
            body.push(first.clone());
            rest = &rest[1..];
            continue;
        }
        // The work of the later steps moves up, above the barriers that kept it apart from what comes before.
        if !body.last().is_some_and(is_barrier) {
            body.push(Stmt::automatic_barrier(first.span));
        }
        body.push(in_one_warp(program, &steps, first.span));
        rest = &rest[2 * steps.len() - 1..];
        // What follows may count on one of the barriers that have gone.
        if !rest.first().is_some_and(is_barrier) {
            body.push(Stmt::automatic_barrier(first.span));
        }
    }
}

fn is_barrier(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Barrier(Barrier::Group | Barrier::Automatic))
}

/// The steps within a warp that `body` starts with, which have one barrier between each two.
fn leading_steps(program: &Program, body: &[Stmt]) -> Vec<Step> {
    let mut steps = Vec::new();
    for pair in body.chunks(2) {
        let Some(step) = Step::of(program, &pair[0]).filter(|step| 2 * step.distance <= WARP) else { break };
        steps.push(step);
        if !pair.get(1).is_some_and(is_barrier) {
            break;
        }
    }
    steps
}

/// The trips of a loop such as `for (int k = 128; k > 0; k /= 2)`, if each is a step and a barrier.
fn written_out(program: &mut Program, serial: &Loop) -> Option<Vec<Stmt>> {
    let [Stmt { kind: StmtKind::Declare(iterator, Some(start)), .. }] = &serial.init[..] else { return None };
    let update = serial.update.as_ref().filter(|update| update.written_variable() == Some(*iterator))?;
    let ExprKind::Assign(op, _, operand) = &update.kind else { return None };
    let next = op.map_or((**operand).clone(), |op| program.use_of(*iterator).binary(op, (**operand).clone()));
    let is_step_and_barrier = serial.body.len() == 2 && serial.body.iter().any(is_barrier);
    if serial.tests_last
        || !is_step_and_barrier
        || serial.body.any_expr(&mut |it| it.written_variable() == Some(*iterator))
    {
        return None;
    }
    let with_value = |expr: &mut Expr, value: Constant| {
        expr.rewrite(&mut |part| {
            if part.variable() == Some(*iterator) {
                *part = value.into();
            }
        });
    };
    let evaluate = |program: &Program, expr: &Expr, value: Constant| {
        let mut expr = expr.clone();
        with_value(&mut expr, value);
        program.fold(&expr)
    };

    let mut trips = Vec::new();
    let mut value = program.fold(start).filter(|_| start.ty.is_integer())?;
    while evaluate(program, serial.condition.as_ref()?, value)?.is_true() {
        let mut trip = serial.body.clone();
        trip.rewrite_roots(&mut |expr| with_value(expr, value));
        let is_step = trip.iter().any(|stmt| Step::of(program, stmt).is_some());
        if !is_step || trips.len() == 2 * MOST_STEPS {
            return None;
        }
        let own = trip.declarations().into_iter().map(|variable| (variable, program.copy_variable(variable))).collect();
        trip.rename(&own);
        trips.extend(trip);
        value = evaluate(program, &next, value)?.convert(value.scalar).ok()?;
    }
    Some(trips)
}

/// `@inner t { if (t < distance && ...) s[t] = f(s[t], s[t + distance]); }`, perhaps for several arrays.
struct Step {
    counter: VarId,
    distance: i128,
    condition: Expr,
    updates: Vec<Stmt>,
    arrays: Vec<VarId>,
}

impl Step {
    fn of(program: &Program, stmt: &Stmt) -> Option<Self> {
        let counted =
            stmt.counted().filter(|counted| counted.axis() == 0 && counted.limit.is_none() && !counted.strided)?;
        let counter = program.use_of(counted.counter);
        let mut condition = counter.clone().binary(Lt, counted.count.clone());
        let mut updates = &counted.body;
        if let [Stmt { kind: StmtKind::If(guard, then, otherwise), .. }] = &updates[..]
            && otherwise.is_empty()
        {
            condition =
                if counted.count.integer()? >= WARP { guard.clone() } else { condition.binary(And, guard.clone()) };
            updates = then;
        }
        let distance = first_lanes(program, &condition, counted.counter)?.min(counted.count.integer()?);
        let mut step =
            Self { counter: counted.counter, distance, condition, updates: updates.clone(), arrays: Vec::new() };

        let mut arrays = Vec::new();
        for update in updates {
            let StmtKind::Expr(assignment @ Expr { kind: ExprKind::Assign(_, place, _), .. }) = &update.kind else {
                return None;
            };
            step.element(program, place).filter(|&(_, offset)| offset == 0)?;
            if !assignment.operands().all(|operand| step.is_arithmetic(program, operand, &mut arrays)) {
                return None;
            }
        }
        let mut read_by_condition = Vec::new();
        let has_plain_condition = step.is_arithmetic(program, &step.condition, &mut read_by_condition);
        step.arrays = arrays;
        (has_plain_condition && read_by_condition.is_empty() && distance > 0).then_some(step)
    }

    /// The array and the offset of `s[t]` or `s[t + distance]`, if a warp can hold the first elements of `s`.
    fn element(&self, program: &Program, expr: &Expr) -> Option<(VarId, i128)> {
        let ExprKind::Index(array, index) = &expr.kind else { return None };
        let variable = array.variable().filter(|&variable| program[variable].storage == Storage::Shared)?;
        let is_long_enough = matches!(array.ty.kind, TypeKind::Array(_, Some(32..)));
        expr.ty.scalar().filter(|scalar| scalar.size() >= 4 && is_long_enough)?;
        let is_counter = |expr: &Expr| expr.unconverted().variable() == Some(self.counter);
        match &index.kind {
            _ if is_counter(index) => Some((variable, 0)),
            ExprKind::Binary(Add, lane, offset)
                if is_counter(lane) && program.fold_integer(offset)? == self.distance =>
            {
                Some((variable, self.distance))
            }
            _ => None,
        }
    }

    /// Whether `expr` is made of such elements, whose arrays are added to `arrays`, the counter and constants.
    fn is_arithmetic(&self, program: &Program, expr: &Expr, arrays: &mut Vec<VarId>) -> bool {
        if let Some((array, _)) = self.element(program, expr) {
            arrays.push(array);
            return true;
        }
        let is_plain = match &expr.kind {
            ExprKind::Variable(variable) => *variable == self.counter || program.fold(expr).is_some(),
            ExprKind::Call(callee, _) => callee.is_pure_builtin(),
            ExprKind::Unary(..) => expr.written_place().is_none() && !expr.is_indirection(),
            kind => matches!(
                kind,
                ExprKind::Literal(..)
                    | ExprKind::Binary(..)
                    | ExprKind::Conditional(..)
                    | ExprKind::Convert(_)
                    | ExprKind::Cast(_)
            ),
        };
        is_plain
            && expr.ty.scalar().is_some()
            && expr.operands().all(|operand| self.is_arithmetic(program, operand, arrays))
    }
}

/// A number such that `condition` is false in all lanes from it on.
fn first_lanes(program: &Program, condition: &Expr, counter: VarId) -> Option<i128> {
    match &condition.kind {
        ExprKind::Binary(And, left, right) => {
            [left, right].into_iter().filter_map(|part| first_lanes(program, part, counter)).min()
        }
        ExprKind::Binary(op, lane, bound)
            if lane.unconverted().variable() == Some(counter) && bound.ty.is_integer() =>
        {
            match op {
                Lt => program.fold_integer(bound),
                BinaryOp::Eq | BinaryOp::Le => Some(program.fold_integer(bound)? + 1),
                _ => None,
            }
        }
        _ => None,
    }
}

fn in_one_warp(program: &mut Program, steps: &[Step], span: Span) -> Stmt {
    let counter = program.local("t", Scalar::I32.into(), span);
    let lane = program.use_of(counter);
    let mut arrays: Vec<_> = steps.iter().flat_map(|step| &step.arrays).copied().collect();
    arrays.sort();
    arrays.dedup();

    let mut body = Vec::new();
    let mut registers = Vec::new();
    for array in arrays {
        let element = program.use_of(array).index(lane.clone());
        let [own, other] = ["own", "other"].map(|name| program.local(name, element.ty.unqualified(), span));
        body.push(Stmt::declare(own, Some(element), span));
        body.push(Stmt::declare(other, None, span));
        registers.push((array, program.use_of(own), program.use_of(other)));
    }
    let mut stores = Vec::new();
    for (array, own, _) in &registers {
        let writes = |step: &&Step| {
            step.updates.any_expr(&mut |expr| expr.written_place().and_then(Expr::whole_variable) == Some(*array))
        };
        let Some(written) = steps.iter().filter(writes).map(|step| step.distance).max() else { continue };
        let store = program.use_of(*array).index(lane.clone()).assign(own.clone()).into_stmt();
        stores.push(Stmt::when(lane.clone().binary(Lt, Expr::int(written)), vec![store], span));
    }

    for step in steps {
        for (_, own, other) in registers.iter().filter(|(array, ..)| step.arrays.contains(array)) {
            let all_lanes = Constant::from_integer(Scalar::U32, u32::MAX.into()).into();
            let shuffle =
                Intrinsic::Shuffle(Shuffle::Down).call(vec![all_lanes, own.clone(), Expr::int(step.distance)]);
            body.push(other.clone().assign(shuffle).into_stmt());
        }
        let mut update = [Stmt::when(step.condition.clone(), step.updates.clone(), span)];
        update.rewrite_exprs(&mut |expr| {
            if let Some((array, offset)) = step.element(program, expr)
                && let Some((_, own, other)) = registers.iter().find(|(known, ..)| *known == array)
            {
                *expr = if offset == 0 { own.clone() } else { other.clone() };
            }
        });
        update.rewrite_exprs(&mut |expr| {
            if expr.variable() == Some(step.counter) {
                *expr = lane.clone().convert(expr.ty.clone());
            }
        });
        body.extend(update);
    }
    body.extend(stores);
    Counted::new(Role::FIRST_INNER, counter, Expr::int(WARP), body).into_stmt(span)
}
