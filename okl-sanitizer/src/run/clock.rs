//! Decides which accesses a GPU may make at the same time.
//!
//! Groups run one after another here, and so do the stretches between a group's barriers. Each iteration in each
//! stretch has a serial number, and these only grow from stretch to stretch. So one word for each piece of memory
//! tells all that matters: the serial number of its last user, and the kinds of access made by others at each distance.

use rustc_hash::FxHashMap;

/// The lanes that `@barrier("warp")` holds together.
const WARP: u64 = 32;

/// Kinds of access, as a set of four bits.
pub type Kinds = u64;
pub const READ: Kinds = 1;
pub const WRITE: Kinds = 2;
pub const ATOMIC_READ: Kinds = 4;
pub const ATOMIC_WRITE: Kinds = 8;
const ALL: Kinds = 15;

// Where a word keeps each set. The first three are of the last user's own lane, warp and group. The others are of
// those that no barrier parts from it.
const LANE: u32 = 0;
const WARP_MATES: u32 = 4;
const GROUP: u32 = 8;
const OTHER_LANES: u32 = 12;
const OTHER_WARPS: u32 = 16;
const OTHER_GROUPS: u32 = 20;
/// The other 40 bits last for days of running.
const SERIAL: u32 = 24;

/// Who is running, and since when. Each field but the width is a serial number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub serial: u64,
    pub group_start: u64,
    last_barrier: u64,
    /// Of either kind.
    last_warp_barrier: u64,
    /// A power of two. A serial number's remainder by it is its lane.
    width: u64,
}

/// How an earlier access stands to the running iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Same,
    OtherGroup,
    BeforeBarrier,
    OtherWarp,
    BeforeWarpBarrier,
    OtherLane,
}

#[derive(Default)]
pub struct Clock {
    pub now: Moment,
    lanes: [u64; 3],
    /// The running iteration's serial number, counted from the last barrier.
    index: u64,
    /// The highest such number so far.
    highest: u64,
    /// Numbers the rounds of loops that have more iterations than the group has lanes.
    rounds: FxHashMap<[u64; 3], u64>,
}

impl Clock {
    pub fn start_group(&mut self, lanes: [u64; 3]) {
        self.lanes = lanes.map(|count| count.max(1));
        self.now.width = self.lanes.iter().product::<u64>().max(WARP).next_power_of_two();
        self.barrier(false);
        self.now.group_start = self.now.last_barrier;
    }

    /// Code that all lanes run alike counts as one more iteration, apart from each of theirs.
    #[inline]
    pub fn enter(&mut self, mut counters: [u64; 3], is_collective: bool) {
        let mut round = 0;
        if (0..3).any(|axis| counters[axis] >= self.lanes[axis]) {
            let next = self.rounds.len() as u64 + 1;
            round = *self.rounds.entry([0, 1, 2].map(|axis| counters[axis] / self.lanes[axis])).or_insert(next);
            counters = [0, 1, 2].map(|axis| counters[axis] % self.lanes[axis]);
        }
        let lane = counters[0] + self.lanes[0] * (counters[1] + self.lanes[1] * counters[2]);
        self.index = (2 * round + u64::from(is_collective)) * self.now.width + lane;
        self.highest = self.highest.max(self.index);
        self.now.serial = self.now.last_warp_barrier + self.index;
    }

    pub fn barrier(&mut self, is_warp: bool) {
        let now = &mut self.now;
        now.last_warp_barrier += (self.highest + 1).next_multiple_of(now.width);
        if !is_warp {
            now.last_barrier = now.last_warp_barrier;
        }
        (now.serial, self.highest) = (now.last_warp_barrier + self.index, self.index);
    }
}

impl Moment {
    #[inline]
    pub fn relation(&self, earlier: u64) -> Relation {
        match earlier {
            _ if earlier == self.serial => Relation::Same,
            _ if earlier < self.group_start => Relation::OtherGroup,
            _ if earlier < self.last_barrier => Relation::BeforeBarrier,
            _ if (earlier ^ self.serial) & (self.width - WARP) != 0 => Relation::OtherWarp,
            _ if earlier < self.last_warp_barrier => Relation::BeforeWarpBarrier,
            _ => Relation::OtherLane,
        }
    }

    /// Notes an access in the word of a piece of memory, and gives the kinds of those that it races with.
    ///
    /// A store of the value that is already there races with no other store, and then neither does reading it back.
    #[inline]
    pub fn touch(&self, cell: &mut u64, kind: Kinds, changes_value: bool) -> Kinds {
        let set = |word: u64, position: u32| word >> position & ALL;
        let old = *cell;
        let (group, warp) =
            (old & (ALL << OTHER_GROUPS | ALL << GROUP), old & (ALL << OTHER_WARPS | ALL << WARP_MATES));
        let word = match self.relation(old >> SERIAL) {
            Relation::Same => old & ((1 << SERIAL) - 1),
            Relation::OtherGroup => (set(old, OTHER_GROUPS) | set(old, GROUP)) << OTHER_GROUPS,
            Relation::BeforeBarrier => group,
            Relation::OtherWarp => group | (set(old, OTHER_WARPS) | set(old, WARP_MATES)) << OTHER_WARPS,
            Relation::BeforeWarpBarrier => group | warp,
            Relation::OtherLane => group | warp | (set(old, OTHER_LANES) | set(old, LANE)) << OTHER_LANES,
        };
        let unless_read_back = |position| if kind == READ && set(word, position) & WRITE != 0 { 0 } else { ALL };
        let (near, far) = (unless_read_back(LANE), unless_read_back(GROUP));
        *cell = word | self.serial << SERIAL | ((kind & near) * (1 << LANE | 1 << WARP_MATES)) | (kind & far) << GROUP;
        let others = (set(word, OTHER_LANES) | set(word, OTHER_WARPS)) & near | set(word, OTHER_GROUPS) & far;
        others & rivals(kind, changes_value)
    }
}

impl Relation {
    pub fn is_concurrent(self) -> bool {
        matches!(self, Self::OtherGroup | Self::OtherWarp | Self::OtherLane)
    }
}

/// The kinds of access that must not come at the same time as this one.
#[inline]
fn rivals(kind: Kinds, changes_value: bool) -> Kinds {
    match kind {
        READ => WRITE | ATOMIC_WRITE,
        ATOMIC_READ => WRITE,
        ATOMIC_WRITE => READ | WRITE,
        _ if changes_value => ALL,
        _ => ALL & !WRITE,
    }
}
