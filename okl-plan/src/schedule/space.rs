//! The schedules that one sub-kernel can have.

use serde::{Deserialize, Serialize};

use super::Schedule;

/// The most threads that GPUs allow along the last axis.
const MAX_DEPTH: u64 = 64;
/// The most threads that one multiprocessor holds, and the most thread blocks.
const RESIDENT_THREADS: u64 = 2048;
const RESIDENT_BLOCKS: u64 = 32;
/// The threads of one of NVIDIA's warps.
pub const WARP: u64 = 32;
const MAX_PAD: u64 = 4;

/// What a sub-kernel and its target allow. The translator works it out, and the tuner searches within it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScheduleSpace {
    /// The shape of a group, if it is a constant.
    pub lanes: Option<[u64; 3]>,
    /// For each axis, whether one thread can run several lanes.
    pub coarsens_lanes: [bool; 3],
    /// For each axis, the most groups that one thread block can run.
    pub most_groups: [u64; 2],
    /// Whether groups can lie side by side in a thread block.
    pub packs: bool,
    /// The most iterations that one thread may run, lest its code grow without bound.
    pub most_copies: u64,
    /// The most threads that packing may make of a thread block.
    pub most_threads: u64,
    /// The most `@shared` memory that a schedule may make it use.
    pub most_shared_bytes: u64,
    /// Its `@shared` variables.
    pub shared: Vec<SharedUse>,
    /// Present if it has products that matrix instructions can compute.
    pub products: Option<Products>,
    /// The trips of its longest plain loop that can be unrolled, or zero.
    pub longest_loop: u64,
    /// Whether the compiler can be told how many thread blocks to leave room for.
    pub bounds_blocks: bool,
    /// Roughly how many operations its code has, once the compiler has unrolled the loops that it was asked to.
    pub size: u64,
    /// Whether it updates reals atomically, so that its results may differ by rounding from one launch to the next.
    pub has_unordered_sums: bool,
}

/// What the matrix products of one group come to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Products {
    /// The vectors that a matrix is applied to, in the product that has fewest.
    pub columns: u64,
    /// The most sums that share one matrix.
    pub sums: u64,
    /// The `@shared` memory that their results take.
    pub bytes: u64,
}

/// How a `@shared` variable grows with the schedule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SharedUse {
    /// Its size as written.
    pub bytes: u64,
    /// What each element of padding adds. It is zero if it cannot be padded.
    pub bytes_per_pad: u64,
    /// Whether it has one row, so that padding only moves packed groups apart.
    pub is_one_row: bool,
    /// For each axis, whether the groups that one thread runs need a copy each.
    pub varies: [bool; 2],
    /// Whether packed groups can share one copy.
    pub is_common: bool,
}

impl SharedUse {
    /// Whether `schedule` pads it.
    pub fn is_padded_by(&self, schedule: &Schedule) -> bool {
        let has_rows = !self.is_one_row || schedule.pack > 1 && !self.is_common;
        schedule.pad > 0 && self.bytes_per_pad > 0 && has_rows
    }

    fn bytes_with(&self, schedule: &Schedule) -> u64 {
        let mut bytes = self.bytes;
        if self.is_padded_by(schedule) {
            bytes += schedule.pad * self.bytes_per_pad;
        }
        if !self.is_common {
            bytes *= schedule.pack;
        }
        // It may be aligned for the widest vectors.
        bytes = bytes.next_multiple_of(16);
        for axis in (0..2).filter(|&axis| self.varies[axis]) {
            bytes *= schedule.groups[axis];
        }
        bytes
    }
}

impl ScheduleSpace {
    /// The schedule that is allowed and comes nearest to `wanted`. No part of it is larger than was asked for.
    pub fn fit(&self, wanted: Schedule) -> Schedule {
        let mut schedule = wanted;
        if wanted.matrix > 0 {
            let Some(products) = self.products else { return self.fit(Schedule { matrix: 0, ..wanted }) };
            // With matrix instructions, each thread runs one iteration.
            schedule = Schedule { lanes: [1; 3], groups: [1; 2], matrix: wanted.matrix.min(products.sums), ..wanted };
        }
        self.fit_lanes(&mut schedule);
        self.fit_groups(&mut schedule);
        self.fit_shared_memory(&mut schedule);
        if schedule.matrix > 0 && !self.has_room_for_products(&schedule) {
            return self.fit(Schedule { matrix: 0, ..wanted });
        }
        schedule.unroll = schedule.unroll.min(self.longest_loop);
        schedule.blocks = match self.threads(&schedule) {
            Some(threads) if self.bounds_blocks => {
                schedule.blocks.min(RESIDENT_THREADS / threads.next_multiple_of(WARP)).min(RESIDENT_BLOCKS)
            }
            _ => 0,
        };
        schedule
    }

    /// `schedule` with so many groups packed that it has about `wanted` threads, and leaves few of its warps idle.
    pub fn packed_to(&self, schedule: Schedule, wanted: u64) -> Schedule {
        let alone = self.fit(Schedule { pack: 1, ..schedule });
        let Some(each) = self.threads(&alone) else { return alone };
        let cost = |pack: u64| {
            let threads = pack * each;
            let idle_share = 1.0 - threads as f64 / threads.next_multiple_of(WARP) as f64;
            idle_share + 0.1 * (threads as f64 / wanted.max(1) as f64).ln().abs()
        };
        let most = (wanted * 3 / 2 / each).max(1);
        let pack = (1..=most).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(1);
        self.fit(Schedule { pack, ..schedule })
    }

    /// The threads of one thread block, if that is a constant.
    pub fn threads(&self, schedule: &Schedule) -> Option<u64> {
        Some(schedule.threads(self.lanes?).iter().product())
    }

    /// The most `@shared` memory that one thread block has.
    pub fn shared_bytes(&self, schedule: &Schedule) -> u64 {
        let written: u64 = self.shared.iter().map(|variable| variable.bytes_with(schedule)).sum();
        let products = self.products.filter(|_| schedule.matrix > 0);
        written + products.map_or(0, |products| schedule.pack * products.bytes)
    }

    fn has_room_for_products(&self, schedule: &Schedule) -> bool {
        let has_warp = self.threads(schedule).is_some_and(|threads| threads >= WARP);
        has_warp && self.shared_bytes(schedule) <= self.most_shared_bytes
    }

    /// Each factor divides its axis, so that no thread is left with fewer lanes than the others.
    fn fit_lanes(&self, schedule: &mut Schedule) {
        let mut room = self.most_copies;
        for (axis, factor) in schedule.lanes.iter_mut().enumerate() {
            let lanes = self.lanes.filter(|_| self.coarsens_lanes[axis]).map_or(1, |lanes| lanes[axis]);
            *factor = (1..=room.min(*factor)).rfind(|&divisor| lanes.is_multiple_of(divisor)).unwrap_or(1);
            room /= *factor;
        }
    }

    fn fit_groups(&self, schedule: &mut Schedule) {
        let mut room = self.most_copies / schedule.lanes.iter().product::<u64>();
        for (factor, most) in schedule.groups.iter_mut().zip(self.most_groups) {
            *factor = room.min(most).min(*factor).max(1);
            room /= *factor;
        }

        let mut most_packed = 1;
        if let Some(lanes) = self.lanes.filter(|_| self.packs) {
            let one_group = Schedule { pack: 1, ..*schedule }.threads(lanes);
            most_packed = self.most_threads / one_group.iter().product::<u64>();
            most_packed = most_packed.min(self.most_groups[0] / schedule.groups[0]);
            if Schedule::pack_axis(lanes) == 2 {
                most_packed = most_packed.min(MAX_DEPTH / one_group[2]);
            }
        }
        schedule.pack = schedule.pack.min(most_packed).max(1);
    }

    /// Gives up packed groups first, then the groups of each thread, then the padding.
    fn fit_shared_memory(&self, schedule: &mut Schedule) {
        schedule.pad = schedule.pad.min(MAX_PAD);
        while self.shared_bytes(schedule) > self.most_shared_bytes {
            let largest_axis = usize::from(schedule.groups[1] > schedule.groups[0]);
            if schedule.pack > 1 {
                schedule.pack -= 1;
            } else if schedule.groups[largest_axis] > 1 {
                schedule.groups[largest_axis] -= 1;
            } else {
                schedule.pad = 0;
                break;
            }
        }
        if !self.shared.iter().any(|variable| variable.is_padded_by(schedule)) {
            schedule.pad = 0;
        }
    }
}
