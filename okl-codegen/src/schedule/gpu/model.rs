//! The cost model, which chooses a schedule where nobody has timed any.
//!
//! A quarter of all schedules are slower than the plain one, so it acts only on three plain faults, whose cures cost a
//! build next to nothing. The figures are those of an H100 and an H200. On other GPUs only the worst cases are
//! cured, and where the architecture is unknown, as on OpenCL and SYCL, none is.

use okl_ir::analysis::Polynomial;
use okl_ir::query::byte_size;
use okl_ir::tree::{Body, Expr, ExprKind, Program, Storage, SubKernel};
use okl_plan::{Schedule, ScheduleSpace};

use super::ranges::Ranges;
use crate::{Architecture, Target};

/// A multiprocessor holds 32 thread blocks and starts one about every 80 ns, so small ones leave it idle.
const PACKED_THREADS: u64 = 96;
/// Code with more operations than this has so many registers that larger thread blocks fit badly.
const LARGE_CODE: u64 = 3000;
/// Code with fewer only streams through memory.
const STREAMING_CODE: u64 = 60;
/// The bytes that a thread must move for memory to be kept busy.
const BYTES_FOR_EACH_THREAD: u64 = 24;
/// Rows that are a multiple of this long start in at most two of the places that the banks offer.
const CONFLICTING_ROW_BYTES: u64 = 64;

pub fn default_schedule(program: &Program, target: Target, sub_kernel: &SubKernel, space: &ScheduleSpace) -> Schedule {
    let Some(lanes) = space.threads(&Schedule::PLAIN) else { return Schedule::PLAIN };
    let is_measured = match target.architecture {
        Architecture::Any => return Schedule::PLAIN,
        architecture => architecture == Architecture::Nvidia(90),
    };
    let is_streaming = space.size <= STREAMING_CODE && space.shared.is_empty();
    let mut schedule = Schedule::PLAIN;
    if is_measured && reads_down_a_column(program, sub_kernel) {
        schedule.pad = 1;
    }
    if is_measured && lanes >= 128 && is_streaming {
        schedule.groups[0] = groups_to_keep_memory_busy(program, sub_kernel);
    }

    let is_too_small = match lanes {
        ..=16 => true,
        _ if !is_measured => false,
        // A fifth of their threads or more would idle.
        17..=25 | 33..=48 => true,
        26..=32 | 49..=64 => is_streaming,
        _ => false,
    };
    if !is_too_small {
        return schedule;
    }
    let threads = match space.size {
        ..=STREAMING_CODE => 2 * PACKED_THREADS,
        size if is_measured && size <= LARGE_CODE => PACKED_THREADS,
        _ => 64,
    };
    // A thread block that needs more than can be declared would leave room for few others.
    let modest = ScheduleSpace { most_shared_bytes: space.most_shared_bytes.min(24 << 10), ..space.clone() };
    modest.packed_to(schedule, threads)
}

/// Whether neighbouring lanes read different rows of a `@shared` array, whose rows all start in the same banks.
fn reads_down_a_column(program: &Program, sub_kernel: &SubKernel) -> bool {
    let mut counters = Vec::new();
    let mut stores = Vec::new();
    sub_kernel.body.walk_stmts(&mut |stmt| {
        counters.extend(stmt.counted().filter(|counted| counted.axis() == 0).map(|counted| counted.counter));
    });
    sub_kernel.body.walk_exprs(&mut |expr| stores.extend(expr.written_place()));

    let ranges = Ranges::of(program, sub_kernel);
    let steps_with_lane = |index: &Expr| {
        let is_counter =
            |factors: &[Expr]| matches!(factors, [only] if only.variable().is_some_and(|it| counters.contains(&it)));
        Polynomial::of(&ranges.resolve(index)).terms.iter().any(|term| is_counter(&term.factors))
    };
    sub_kernel.body.any_expr(&mut |element| {
        let ExprKind::Index(row, column) = &element.kind else { return false };
        let ExprKind::Index(_, row_number) = &row.kind else { return false };
        element.indexed_variable().is_some_and(|array| program[array].storage == Storage::Shared)
            && !element.ty.is_array()
            && byte_size(program, &row.ty).is_multiple_of(CONFLICTING_ROW_BYTES)
            && steps_with_lane(row_number)
            && !steps_with_lane(column)
            && !stores.iter().any(|&store| std::ptr::eq(store, element))
    })
}

/// How many groups each thread of a streaming sub-kernel should run.
fn groups_to_keep_memory_busy(program: &Program, sub_kernel: &SubKernel) -> u64 {
    let mut bytes = 0;
    let mut is_simple = sub_kernel.grid.len() == 1;
    sub_kernel.body.walk_stmts(&mut |stmt| is_simple &= stmt.counted().is_some() || !stmt.is_loop());
    sub_kernel.body.walk_exprs(&mut |expr| match &expr.kind {
        ExprKind::Call(callee, _) => is_simple &= callee.is_pure_builtin(),
        // An update both reads and writes.
        ExprKind::Assign(Some(_), place, _) if place.is_indirection() => bytes += byte_size(program, &place.ty),
        _ if expr.is_indirection() => bytes += byte_size(program, &expr.ty),
        _ => {}
    });
    if is_simple && bytes > 0 { BYTES_FOR_EACH_THREAD.div_ceil(bytes).min(4) } else { 1 }
}
