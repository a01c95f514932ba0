//! Works out which schedules a lowered sub-kernel can have.

use okl_ir::Scalar;
use okl_ir::analysis::{helpers_of, reaches, reaches_expr};
use okl_ir::operator::BinaryOp;
use okl_ir::query::{body_node_count, byte_size};
use okl_ir::source::Span;
use okl_ir::tree::{AtomicOp, Body, Callee, Expr, ExprKind, Program, Stmt, StmtKind, Storage, SubKernel, VarId};
use okl_plan::{ScheduleSpace, SharedUse};

use super::contract::leaves_contractions_open;
use super::divergence::{Across, Divergence};
use super::pad::Padding;
use super::unroll::{longest_loop, unrolled_size};
use super::{catch_continues, matrix, pack, remove_shared_declarations, running_lane};
use crate::target::MAX_LANES;
use crate::{Architecture, Request};

/// The most iterations that one thread runs, and the most operations that its code is made to have.
const MAX_COPIES: u64 = 32;
const MAX_NODES: u64 = 100_000;
/// What every GPU of OpenCL and SYCL has.
const PORTABLE_THREADS: u64 = 256;
const PORTABLE_SHARED_BYTES: u64 = 32 << 10;
/// The room that the counts of groups take among the parameters.
const COUNT_BYTES: u64 = 24;

/// It is `None` if only the plain schedule is safe.
pub fn schedule_space(program: &mut Program, request: &Request, sub_kernel: &SubKernel) -> Option<ScheduleSpace> {
    if !can_be_rescheduled(program, request, sub_kernel) {
        return None;
    }
    let lanes = sub_kernel.static_lanes();
    let (code, lane_seeds) = code_of_one_thread(program, sub_kernel);

    let coarsens_lanes = [0, 1, 2].map(|axis| {
        lanes.is_some_and(|lanes| lanes[axis] > 1)
            && Divergence::of(program, &code, lane_seeds[axis], Across::Lanes).keeps_barriers_together(program, &code)
    });
    let mut most_groups = [1; 2];
    let mut across_groups = [None, None];
    for outer in sub_kernel.grid.iter().filter(|outer| outer.axis() < 2) {
        let divergence = Divergence::of(program, &code, outer.counter, Across::Groups);
        if divergence.keeps_barriers_together(program, &code) {
            most_groups[outer.axis()] = outer.count.integer().map_or(u32::MAX.into(), |count| count.max(1) as u64);
            across_groups[outer.axis()] = Some(divergence);
        }
    }

    let variables = sub_kernel.shared_variables(program);
    let padding = Padding::of(program, sub_kernel);
    let usage = |&variable: &VarId| {
        let varies = across_groups.each_ref().map(|it| it.as_ref().is_none_or(|it| it.variable_varies(variable)));
        SharedUse {
            bytes: byte_size(program, &program[variable].ty),
            bytes_per_pad: padding.bytes_per_element(program, variable),
            is_one_row: !program[variable].ty.element().is_some_and(|row| row.is_array()),
            varies,
            is_common: !varies[0] && pack::is_filled_before_use(program, &sub_kernel.body, variable),
        }
    };
    let shared: Vec<_> = variables.iter().map(usage).collect();
    let keeps_arithmetic = request.settles_contractions() && leaves_contractions_open(program, &sub_kernel.body);
    let may_use_matrices = request.target.features.matrix_instructions && request.settles_contractions();
    let has_columns = lanes.is_some() && sub_kernel.grid.iter().any(|outer| outer.axis() == 0);
    let mut products = None;
    if may_use_matrices && has_columns && !keeps_arithmetic {
        products = matrix::survey(program, sub_kernel, &own_variables(&variables, &shared));
    }
    let keeps_alignment = |&variable: &VarId| {
        byte_size(program, &program[variable].ty).is_multiple_of(program[variable].alignment.unwrap_or(1))
    };

    let nodes = 1 + body_node_count(&code) as u64;
    let is_known = request.target.architecture != Architecture::Any;
    Some(ScheduleSpace {
        lanes,
        coarsens_lanes,
        most_groups,
        packs: variables.iter().all(keeps_alignment) && pack::can_mask(program, &sub_kernel.body),
        most_copies: if keeps_arithmetic { 1 } else { (MAX_NODES / nodes).clamp(1, MAX_COPIES) },
        most_threads: if is_known { MAX_LANES } else { PORTABLE_THREADS },
        most_shared_bytes: if is_known { request.target.limits.shared_bytes } else { PORTABLE_SHARED_BYTES },
        shared,
        products,
        longest_loop: if keeps_arithmetic { 0 } else { longest_loop(program, &sub_kernel.body) },
        bounds_blocks: request.target.features.least_blocks,
        size: unrolled_size(program, &sub_kernel.body),
        has_unordered_sums: reaches_expr(program, &sub_kernel.body, &mut |expr| {
            is_atomic(expr) && expr.ty.scalar().is_some_and(Scalar::is_float)
        }),
    })
}

/// Those of the `@shared` variables that packed groups cannot have in common.
pub fn own_variables<'a>(variables: &[VarId], usages: impl IntoIterator<Item = &'a SharedUse>) -> Vec<VarId> {
    variables.iter().zip(usages).filter(|(_, usage)| !usage.is_common).map(|(&variable, _)| variable).collect()
}

/// Whether the sub-kernel's iterations may be laid on threads in any way.
pub fn can_be_rescheduled(program: &Program, request: &Request, sub_kernel: &SubKernel) -> bool {
    is_independent_of_threads(program, request, sub_kernel) && has_room(program, request, sub_kernel)
}

/// The plain code of a thread, with a seed added to its lane's number along each axis.
fn code_of_one_thread(program: &mut Program, sub_kernel: &SubKernel) -> (Vec<Stmt>, [VarId; 3]) {
    let seeds = [(); 3].map(|()| program.local("seed", Scalar::I32.into(), Span::default()));
    let mut lane = running_lane(&sub_kernel.lanes);
    for (number, &seed) in lane.number.iter_mut().zip(&seeds) {
        *number = number.take().binary(BinaryOp::Add, program.use_of(seed));
    }
    let mut code = sub_kernel.body.clone();
    remove_shared_declarations(program, &mut code);
    lane.take_share(program, &mut code);
    (catch_continues(code), seeds)
}

/// Whether nothing in the sub-kernel can tell which thread runs an iteration, or count on two running at once.
fn is_independent_of_threads(program: &Program, request: &Request, sub_kernel: &SubKernel) -> bool {
    let body = &sub_kernel.body;
    let is_opaque = reaches(program, body, &mut |stmt| match &stmt.kind {
        StmtKind::Asm(_) | StmtKind::Pragma(_) | StmtKind::Critical(_) => true,
        _ => stmt.declared().is_some_and(|variable| program[variable].ty.innermost().is_opaque()),
    });
    let sees_threads = reaches_expr(program, body, &mut |expr| match &expr.kind {
        ExprKind::Call(Callee::Function(helper), _) => program[*helper].body.is_none(),
        ExprKind::Call(callee, _) => callee.builtin_effects().is_none_or(|it| it.depends_on_lane || it.may_stop),
        _ => expr.is_foreign() || is_volatile_beyond_the_group(program, expr),
    });
    // A loop that waives its barrier may count on the lanes of a warp keeping step.
    let waives_barriers =
        !request.add_barriers || body.any_stmt(&mut |stmt| stmt.counted().is_some_and(|it| it.hints.no_barrier));
    let has_goto = body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::Label(_) | StmtKind::Return(_)));
    let is_hand_tuned = !sub_kernel.hints.tuning.is_empty();
    !(is_opaque || sees_threads || waives_barriers || has_goto || is_hand_tuned || may_wait_for_another(program, body))
}

fn is_volatile_beyond_the_group(program: &Program, expr: &Expr) -> bool {
    let is_shared = expr.whole_variable().is_some_and(|variable| program[variable].storage == Storage::Shared);
    expr.is_place() && expr.ty.qualifiers.volatile && !is_shared
}

/// Whether a loop may look at the result of an atomic update, as one that waits for a lock does.
fn may_wait_for_another(program: &Program, body: &[Stmt]) -> bool {
    let mut uses_result = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Expr(Expr { kind: ExprKind::Call(Callee::Atomic(AtomicOp::CompareExchange), _), .. }) => true,
        StmtKind::Expr(update) if is_atomic(update) => update.operands().any(|operand| operand.any(&mut is_atomic)),
        _ => stmt.exprs().any(|expr| expr.any(&mut is_atomic)),
    };
    let helpers = helpers_of(program, body);
    let mut bodies = helpers.iter().map(|&helper| program.body_of(helper)).chain([body]);
    bodies.any(|body| {
        body.any_stmt(&mut |stmt| {
            matches!(stmt.kind, StmtKind::Loop(_)) && reaches(program, stmt.as_body(), &mut uses_result)
        })
    })
}

fn is_atomic(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Call(Callee::Atomic(_), _))
}

/// Whether the sub-kernel is within the target's limits, and stays so with a few more parameters. One that is not must
/// be refused for what was written.
fn has_room(program: &Program, request: &Request, sub_kernel: &SubKernel) -> bool {
    let limits = request.target.limits;
    let padded_size = |variable: VarId| byte_size(program, &program[variable].ty).next_multiple_of(16);
    let parameter_bytes: u64 = sub_kernel.parameters().map(|capture| padded_size(capture.variable)).sum();
    let has_usual_size = match sub_kernel.static_lanes() {
        Some(lanes) => sub_kernel.static_group_size() <= Some(MAX_LANES) && !lanes.contains(&0) && lanes[2] <= 64,
        None => true,
    };
    has_usual_size
        && parameter_bytes + COUNT_BYTES <= limits.parameter_bytes
        && sub_kernel.shared_bytes(program) <= limits.shared_bytes.min(1 << 20)
}
