//! Combines a group's atomic updates of one place, and makes a single one.
//!
//! ```text
//! @inner t {                         @exclusive double partial = 0;
//!   @atomic total[0] += x[t];   =>   @inner t { partial += x[t]; }
//! }                                  ... the partial sums are added up through @shared memory ...
//!                                    once { if (sum != 0) @atomic total[0] += sum; }
//! ```
//!
//! It is allowed if the address is uniform, the result is unused, and nothing in the loop looks at the place afterwards.

use okl_ir::Scalar;
use okl_ir::analysis::{Pointers, Uniformity};
use okl_ir::operator::BinaryOp;
use okl_ir::query::{for_each_nest, is_innermost};
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Counted, Expr, ExprKind, Program, Role, Space, Stmt, StmtKind, Storage, SubKernel, Type, VarId,
};

use super::Update;
use crate::target::MAX_LANES;

/// A sub-kernel that already has more keeps its updates as they are, lest it lose occupancy or no longer fit.
const MAX_SHARED_BYTES: u64 = 16 << 10;
/// How many lanes add up the first stage.
const COLUMNS: i128 = 16;

/// `contended` are the spaces in which an atomic update is dear enough.
pub fn combine_updates(program: &mut Program, pointers: &Pointers, contended: &[Space], sub_kernel: &mut SubKernel) {
    let Some([lanes @ 32..=MAX_LANES, 1, 1]) = sub_kernel.static_lanes() else { return };
    let mut room = MAX_SHARED_BYTES.saturating_sub(sub_kernel.shared_bytes(program));
    // The reduction has barriers, which cannot stand within another inner loop.
    for_each_nest(&mut sub_kernel.body, &mut |nest| {
        let span = nest.span;
        let StmtKind::Counted(counted) = &mut nest.kind else { return };
        if !is_innermost(counted) || counted.axis() != 0 || counted.strided {
            return;
        }
        let mut before = Vec::new();
        let mut after = Vec::new();
        while let Some(update) = update_of_one_place(program, pointers, contended, counted) {
            let Some(room_left) = room.checked_sub(lanes * update.scalar.size() as u64) else { break };
            room = room_left;
            let partial = variable(program, "partial", update.partial_type().into(), Storage::Exclusive, span);
            before.push(Stmt::declare(partial, Some(update.identity()), span));
            accumulate(&mut counted.body, &update, &program.use_of(partial));
            // Of two updates of one place, the later in the source is found first.
            after.splice(..0, reduction(program, &update, partial, lanes, span));
        }
        if !before.is_empty() {
            before.push(nest.take());
            before.append(&mut after);
            nest.kind = StmtKind::Block(before);
        }
    });
}

/// An update that can be combined, and that most lanes are likely to make. Otherwise it costs more than it saves.
fn update_of_one_place(
    program: &Program,
    pointers: &Pointers,
    contended: &[Space],
    counted: &Counted,
) -> Option<Update> {
    if !counted.body.any_stmt(&mut |stmt| Update::of(stmt).is_some()) {
        return None;
    }
    let uniformity = Uniformity::of_loop(program, pointers, counted);
    let mut updates = Vec::new();
    collect_likely_updates(&uniformity, &counted.body, &mut updates);
    updates.into_iter().find(|update| {
        update.address.ty.space.is_some_and(|space| contended.contains(&space))
            && uniformity.is_uniform(&update.address)
            && update.is_unobserved(program, pointers, &counted.body)
    })
}

/// Gathers the updates that are behind no condition other than a guard such as `i < n`.
fn collect_likely_updates(uniformity: &Uniformity, body: &[Stmt], updates: &mut Vec<Update>) {
    let mut picks_few_lanes = |part: &Expr| match &part.kind {
        ExprKind::Binary(BinaryOp::Eq, ..) => true,
        ExprKind::Binary(BinaryOp::Lt, _, bound) => bound.literal().is_some(),
        _ => false,
    };
    for stmt in body {
        if let StmtKind::If(condition, ..) = &stmt.kind
            && (!uniformity.is_recomputable(condition) || condition.any(&mut picks_few_lanes))
        {
            continue;
        }
        updates.extend(Update::of(stmt));
        for inner in stmt.bodies() {
            collect_likely_updates(uniformity, inner, updates);
        }
    }
}

/// Makes each update like `update`, and of the same place, go to `partial`.
fn accumulate(body: &mut [Stmt], update: &Update, partial: &Expr) {
    body.rewrite_stmts(&mut |stmt| {
        if let Some(found) = Update::of(stmt)
            && found.address == update.address
            && found.is_like(update)
        {
            *stmt = update.combine(partial.clone().at(stmt.span), found.value);
        }
    });
}

/// Brings the lanes' partial results together through `@shared` memory, in two stages, and makes the update.
fn reduction(program: &mut Program, update: &Update, partial: VarId, lanes: u64, span: Span) -> Vec<Stmt> {
    let ty = Type::from(update.partial_type());
    let partials = variable(program, "partials", ty.clone().array(lanes), Storage::Shared, span);
    let lane = program.local("t", Scalar::I32.into(), span);
    let column = program.local("t", Scalar::I32.into(), span);
    let row = program.local("k", Scalar::I32.into(), span);
    let total = program.local("total", ty, span);
    let [at_lane, at_column, at_row] =
        [lane, column, row].map(|index| program.use_of(partials).index(program.use_of(index)));
    let lanes = i128::from(lanes);

    let publish = at_lane.assign(program.use_of(partial)).into_stmt();

    // Each of the first lanes takes in every `COLUMNS`th result after its own.
    let second_row = program.use_of(column).binary(BinaryOp::Add, Expr::int(COLUMNS));
    let mut first_stage =
        program.count_up(row, second_row, Expr::int(lanes), vec![update.combine(at_column, at_row.clone())]);
    first_stage.update = Some(program.use_of(row).update(BinaryOp::Add, Expr::int(COLUMNS)));

    let sum = program.use_of(total);
    let second_stage =
        program.count_up(row, Expr::int(0), Expr::int(COLUMNS), vec![update.combine(sum.clone(), at_row)]);
    // If no lane made an update, the address need not be valid.
    let has_updates = sum.clone().binary(BinaryOp::Ne, update.identity());
    let finish = vec![
        Stmt::declare(total, Some(update.identity()), span),
        second_stage.into_stmt(span),
        Stmt::when(has_updates, vec![update.with_value(sum)], span),
    ];

    let role = Role::FIRST_INNER;
    let barrier = Stmt::automatic_barrier(span);
    vec![
        Stmt::declare(partials, None, span),
        Counted::new(role, lane, Expr::int(lanes), vec![publish]).into_stmt(span),
        barrier.clone(),
        Counted::new(role, column, Expr::int(COLUMNS), vec![first_stage.into_stmt(span)]).into_stmt(span),
        barrier.clone(),
        Stmt::new(StmtKind::Once(finish), span),
        barrier,
    ]
}

fn variable(program: &mut Program, name: &str, ty: Type, storage: Storage, span: Span) -> VarId {
    let variable = program.local(name, ty, span);
    program[variable].storage = storage;
    variable
}
