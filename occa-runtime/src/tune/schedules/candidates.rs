//! The schedules that are worth timing: a broad first round, and then the neighbours of the best so far.

use okl_codegen::{Schedule, ScheduleSpace};

/// Code with more operations than this is slow to compile, and its long loops are faster if they are not written out.
const LARGE_CODE: u64 = 10_000;
/// The registers of one multiprocessor.
const REGISTERS: u64 = 64 << 10;

/// One of each family of schedules that wins on some kernels.
pub fn first_round(space: &ScheduleSpace) -> Vec<Schedule> {
    let plain = Schedule::PLAIN;
    let padded = Schedule { pad: 1, ..plain };
    let unrolled = Schedule { unroll: 16, ..padded };
    let mut candidates = vec![plain, padded, unrolled];
    for threads in [128, 256] {
        candidates.push(space.packed_to(padded, threads));
        candidates.push(space.packed_to(unrolled, threads));
    }
    if let Some(products) = space.products {
        // One matrix instruction serves eight columns.
        for (columns, matrix) in [(8, 2), (8, 5), (16, 5)] {
            candidates.push(Schedule { matrix, pack: (columns / products.columns).max(1), ..plain });
        }
    }

    let mut coarsened = Vec::new();
    for groups in [[2, 1], [4, 1], [2, 2], [4, 4], [1, 4]] {
        coarsened.push(Schedule { groups, ..padded });
    }
    for axis in 0..3 {
        for factor in divisors(space, axis).filter(|factor| (2..=8).contains(factor)).take(2) {
            let mut schedule = padded;
            schedule.lanes[axis] = factor;
            coarsened.push(schedule);
            if axis == 0 {
                coarsened.push(Schedule { groups: [2, 1], ..schedule });
            }
        }
    }
    candidates.extend(coarsened.into_iter().map(|schedule| space.packed_to(schedule, 128)));
    candidates.into_iter().map(|schedule| affordable(space, schedule)).collect()
}

/// The schedules that differ from `best` in one part. `registers` are those that each of its threads has.
pub fn neighbours(space: &ScheduleSpace, best: Schedule, registers: Option<u64>) -> Vec<Schedule> {
    let mut found = Vec::new();
    // A bound on thread blocks suits only the code that it was found for.
    let unbounded = Schedule { blocks: 0, ..best };
    for axis in 0..2 {
        let groups = best.groups[axis];
        for factor in [groups * 2, groups + groups.div_ceil(2), groups / 2] {
            let mut schedule = unbounded;
            schedule.groups[axis] = factor.max(1);
            found.push(schedule);
        }
    }
    let threads = space.threads(&best);
    for axis in 0..3 {
        let more = divisors(space, axis).find(|&factor| factor > best.lanes[axis]);
        let fewer = divisors(space, axis).filter(|&factor| factor < best.lanes[axis]).last();
        for factor in [more, fewer].into_iter().flatten() {
            let mut schedule = unbounded;
            schedule.lanes[axis] = factor;
            found.push(space.packed_to(schedule, threads.unwrap_or(0).min(256)));
        }
    }
    if let Some(threads) = threads {
        found.push(Schedule { pack: 1, ..unbounded });
        found.push(space.packed_to(unbounded, threads * 2));
        found.push(space.packed_to(unbounded, threads / 2));
    }
    if best.matrix > 0 {
        found.extend([1, 2, 3, 5, 9].map(|matrix| Schedule { matrix, ..unbounded }));
        found.extend([best.pack * 2, best.pack.div_ceil(2)].map(|pack| Schedule { pack, ..unbounded }));
    }
    for unroll in [0, 4, 16, 64] {
        found.push(Schedule { unroll, ..best });
    }
    for pad in [0, 1, 2] {
        found.push(Schedule { pad, ..best });
    }
    if let (Some(threads), Some(registers)) = (threads, registers) {
        let resident = REGISTERS / (threads.next_multiple_of(32) * registers.max(1).next_multiple_of(8));
        for blocks in [resident * 2 / 3, resident + resident.div_ceil(6), resident + resident.div_ceil(2)] {
            found.push(Schedule { blocks, ..best });
        }
    }
    found.into_iter().map(|schedule| affordable(space, schedule)).collect()
}

/// The numbers of lanes that one thread can run along an axis, in rising order.
fn divisors(space: &ScheduleSpace, axis: usize) -> impl Iterator<Item = u64> {
    let lanes = space.lanes.filter(|_| space.coarsens_lanes[axis]).map_or(1, |lanes| lanes[axis]);
    (1..=lanes.min(16)).filter(move |&factor| lanes.is_multiple_of(factor))
}

/// Rolls up the long loops of a schedule whose code would be too large.
fn affordable(space: &ScheduleSpace, schedule: Schedule) -> Schedule {
    let mut schedule = space.fit(schedule);
    if schedule.copies() > 1 && space.size.saturating_mul(schedule.copies()) > LARGE_CODE {
        schedule.unroll = if schedule.unroll == 0 { 8 } else { schedule.unroll.min(16) };
    }
    space.fit(schedule)
}
