//! Decides which accesses a GPU may make at the same time.
//!
//! Here groups run one after another, and so do the intervals between a group's barriers. Each iteration in each
//! interval has a serial number, and these only grow from interval to interval. So one word for each piece of memory
//! tells all that matters: the serial number of its last user, and the kinds of access that others have made.

use rustc_hash::FxHashMap;

/// The number of lanes that `@barrier("warp")` holds together.
const WARP: u64 = 32;

/// A set of kinds of access, in four bits.
pub type Kinds = u64;
pub const READ: Kinds = 1;
pub const WRITE: Kinds = 2;
pub const ATOMIC_READ: Kinds = 4;
pub const ATOMIC_WRITE: Kinds = 8;
const ALL: Kinds = 15;

// A shadow word holds six such sets, at these bits. The first three are the accesses by the last user's own lane, warp
// and group. The next three are the accesses by others that no barrier separates from the last user.
const OWN_LANE: u32 = 0;
const OWN_WARP: u32 = 4;
const OWN_GROUP: u32 = 8;
const OTHER_LANES: u32 = 12;
const OTHER_WARPS: u32 = 16;
const OTHER_GROUPS: u32 = 20;
/// The remaining 40 bits are the last user's serial number. They last for days of running.
const SERIAL: u32 = 24;

/// Which iteration is running, and when the barriers before it were.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timestamp {
    /// The serial number of the iteration.
    pub serial: u64,
    /// The first serial number of its group.
    group_start: u64,
    /// The first serial number after the last barrier of the whole group.
    last_barrier: u64,
    /// The first serial number after the last barrier of either kind.
    last_warp_barrier: u64,
    /// The size of a group, rounded up to a power of two. A serial number's remainder by it is its lane.
    width: u64,
}

/// How an earlier access stands to the running iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    SameIteration,
    OtherGroup,
    BeforeBarrier,
    OtherWarp,
    BeforeWarpBarrier,
    OtherLane,
}

/// Issues the serial numbers.
#[derive(Default)]
pub struct Clock {
    pub now: Timestamp,
    /// The size of the group along each axis.
    lanes: [u64; 3],
    /// The running iteration's serial number, counted from the last barrier.
    index: u64,
    /// The highest such index since that barrier.
    highest_index: u64,
    /// A loop with more iterations than the group has lanes runs in rounds. This numbers them from one.
    rounds: FxHashMap<[u64; 3], u64>,
}

impl Clock {
    pub fn start_group(&mut self, lanes: [u64; 3]) {
        self.lanes = lanes.map(|count| count.max(1));
        self.now.width = self.lanes.iter().product::<u64>().max(WARP).next_power_of_two();
        self.barrier(false);
        self.now.group_start = self.now.last_barrier;
    }

    /// Uniform code, which all lanes run alike, counts as one more iteration, apart from each of theirs.
    #[inline]
    pub fn start_iteration(&mut self, mut counters: [u64; 3], is_uniform: bool) {
        let lanes = self.lanes;
        let mut round = 0;
        if (0..3).any(|axis| counters[axis] >= lanes[axis]) {
            let next_round = self.rounds.len() as u64 + 1;
            let round_by_axis = [0, 1, 2].map(|axis| counters[axis] / lanes[axis]);
            round = *self.rounds.entry(round_by_axis).or_insert(next_round);
            counters = [0, 1, 2].map(|axis| counters[axis] % lanes[axis]);
        }
        let lane = counters[0] + lanes[0] * (counters[1] + lanes[1] * counters[2]);
        self.index = (2 * round + u64::from(is_uniform)) * self.now.width + lane;
        self.highest_index = self.highest_index.max(self.index);
        self.now.serial = self.now.last_warp_barrier + self.index;
    }

    pub fn barrier(&mut self, is_warp: bool) {
        let now = &mut self.now;
        now.last_warp_barrier += (self.highest_index + 1).next_multiple_of(now.width);
        if !is_warp {
            now.last_barrier = now.last_warp_barrier;
        }
        now.serial = now.last_warp_barrier + self.index;
        self.highest_index = self.index;
    }
}

impl Timestamp {
    /// `earlier` is the serial number of an iteration that has run already.
    #[inline]
    pub fn relation(&self, earlier: u64) -> Relation {
        let warp_bits = self.width - WARP;
        if earlier == self.serial {
            Relation::SameIteration
        } else if earlier < self.group_start {
            Relation::OtherGroup
        } else if earlier < self.last_barrier {
            Relation::BeforeBarrier
        } else if earlier & warp_bits != self.serial & warp_bits {
            Relation::OtherWarp
        } else if earlier < self.last_warp_barrier {
            Relation::BeforeWarpBarrier
        } else {
            Relation::OtherLane
        }
    }

    /// Records an access in the shadow word of a piece of memory, and gives the kinds of those that it races with.
    ///
    /// A store of the value that is already there races with no other store, and then neither does reading it back.
    #[inline]
    pub fn record(&self, cell: &mut u64, kind: Kinds, changes_value: bool) -> Kinds {
        let mut word = self.seen_from_here(*cell);
        let lane_reads_back = kind == READ && kinds_at(word, OWN_LANE) & WRITE != 0;
        let group_reads_back = kind == READ && kinds_at(word, OWN_GROUP) & WRITE != 0;
        let mut concurrent = 0;
        if !lane_reads_back {
            concurrent |= kinds_at(word, OTHER_LANES) | kinds_at(word, OTHER_WARPS);
            word |= kind << OWN_LANE | kind << OWN_WARP;
        }
        if !group_reads_back {
            concurrent |= kinds_at(word, OTHER_GROUPS);
            word |= kind << OWN_GROUP;
        }
        *cell = word | self.serial << SERIAL;
        concurrent & conflicting_kinds(kind, changes_value)
    }

    /// The six sets of a shadow word, as they are for the running iteration. What was the last user's own may now be
    /// another's, and what a barrier has ordered is dropped.
    #[inline]
    fn seen_from_here(&self, old: u64) -> u64 {
        let of_groups = old & (ALL << OWN_GROUP | ALL << OTHER_GROUPS);
        let of_warps = old & (ALL << OWN_WARP | ALL << OTHER_WARPS);
        let as_others = |own: u32, others: u32| (kinds_at(old, own) | kinds_at(old, others)) << others;
        match self.relation(old >> SERIAL) {
            Relation::SameIteration => old & ((1 << SERIAL) - 1),
            Relation::OtherGroup => as_others(OWN_GROUP, OTHER_GROUPS),
            Relation::BeforeBarrier => of_groups,
            Relation::OtherWarp => of_groups | as_others(OWN_WARP, OTHER_WARPS),
            Relation::BeforeWarpBarrier => of_groups | of_warps,
            Relation::OtherLane => of_groups | of_warps | as_others(OWN_LANE, OTHER_LANES),
        }
    }
}

impl Relation {
    /// Whether nothing orders the two accesses.
    pub fn is_concurrent(self) -> bool {
        matches!(self, Self::OtherGroup | Self::OtherWarp | Self::OtherLane)
    }
}

#[inline]
fn kinds_at(word: u64, bit: u32) -> Kinds {
    word >> bit & ALL
}

/// The kinds of access that must not come at the same time as this one.
#[inline]
fn conflicting_kinds(kind: Kinds, changes_value: bool) -> Kinds {
    match kind {
        READ => WRITE | ATOMIC_WRITE,
        ATOMIC_READ => WRITE,
        ATOMIC_WRITE => READ | WRITE,
        _ if changes_value => ALL,
        _ => ALL & !WRITE,
    }
}
