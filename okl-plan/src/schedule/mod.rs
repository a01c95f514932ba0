//! Schedules: how the groups and lanes of a sub-kernel are laid on the threads of a GPU.

mod space;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::space::{Products, ScheduleSpace, SharedUse, WARP};

/// The largest number that any part of a schedule may have.
const MAX_NUMBER: u64 = 1024;

/// How one sub-kernel runs on a GPU. It never changes what the sub-kernel computes.
///
/// Its text is `plain`, or the parts that differ from that, as in `lanes=2 groups=4x8 pack=3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Schedule {
    /// The lanes that one thread runs, along each axis.
    pub lanes: [u64; 3],
    /// The groups that one thread runs, along the first two axes.
    pub groups: [u64; 2],
    /// The groups that lie side by side in one thread block, each on threads of its own.
    pub pack: u64,
    /// Plain loops of up to this many trips are written out, and longer ones this many at a time. Zero leaves them.
    pub unroll: u64,
    /// The elements that are added to each even row of a `@shared` array.
    pub pad: u64,
    /// The thread blocks that the compiler must leave room for on one multiprocessor. Zero leaves that to it.
    pub blocks: u64,
    /// Matrix instructions compute its small dense products, up to this many sums at a time. Zero leaves the loops.
    pub matrix: u64,
}

impl Schedule {
    /// One thread for each lane, and one thread block for each group.
    pub const PLAIN: Self = Self { lanes: [1; 3], groups: [1; 2], pack: 1, unroll: 0, pad: 0, blocks: 0, matrix: 0 };

    /// Whether it leaves the sub-kernel as it was written.
    pub fn is_plain(&self) -> bool {
        *self == Self::PLAIN
    }

    /// The iterations that one thread runs, and so the copies that its code has of most statements.
    pub fn copies(&self) -> u64 {
        self.lanes.iter().chain(&self.groups).product()
    }

    /// The groups that one thread block runs, along each axis.
    pub fn groups_in_block(&self) -> [u64; 3] {
        [self.groups[0] * self.pack, self.groups[1], 1]
    }

    /// The shape of the thread block for groups of this shape. Packed groups lie along the first axis that the lanes
    /// leave free, or else along the last.
    pub fn threads(&self, lanes: [u64; 3]) -> [u64; 3] {
        let mut threads = [0, 1, 2].map(|axis| lanes[axis] / self.lanes[axis]);
        threads[Self::pack_axis(lanes)] *= self.pack;
        threads
    }

    /// The axis of the thread block along which groups of this shape are packed.
    pub fn pack_axis(lanes: [u64; 3]) -> usize {
        if lanes[1] == 1 && lanes[2] == 1 { 1 } else { 2 }
    }

    /// Each part's name and numbers, with the number that changes nothing.
    fn parts(&mut self) -> [(&'static str, &mut [u64], u64); 7] {
        [
            ("lanes", &mut self.lanes, 1),
            ("groups", &mut self.groups, 1),
            ("pack", std::slice::from_mut(&mut self.pack), 1),
            ("unroll", std::slice::from_mut(&mut self.unroll), 0),
            ("pad", std::slice::from_mut(&mut self.pad), 0),
            ("blocks", std::slice::from_mut(&mut self.blocks), 0),
            ("matrix", std::slice::from_mut(&mut self.matrix), 0),
        ]
    }

    fn set(&mut self, word: &str) -> Result<(), String> {
        let (wanted, values) = word.split_once('=').unwrap_or((word, ""));
        let Some((name, numbers, least)) = self.parts().into_iter().find(|(name, ..)| *name == wanted) else {
            let names = self.parts().map(|(name, ..)| name).join(", ");
            return Err(format!("`{wanted}` is no part of a schedule; these are: {names}"));
        };
        let values: Vec<_> = values.split('x').collect();
        if values.len() > numbers.len() {
            return Err(format!("`{word}` has too many numbers: `{name}` takes {}", numbers.len()));
        }
        for (number, value) in numbers.iter_mut().zip(values) {
            match value.parse() {
                Ok(value) if (least..=MAX_NUMBER).contains(&value) => *number = value,
                _ => return Err(format!("`{word}` needs whole numbers from {least} to {MAX_NUMBER}")),
            }
        }
        Ok(())
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self::PLAIN
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut copy = *self;
        let mut words = Vec::new();
        for (name, numbers, neutral) in copy.parts() {
            if let Some(last) = numbers.iter().rposition(|&number| number != neutral) {
                let numbers: Vec<_> = numbers[..=last].iter().map(u64::to_string).collect();
                words.push(format!("{name}={}", numbers.join("x")));
            }
        }
        if words.is_empty() { f.pad("plain") } else { f.pad(&words.join(" ")) }
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut schedule = Self::PLAIN;
        for word in text.split_whitespace().filter(|&word| word != "plain") {
            schedule.set(word)?;
        }
        Ok(schedule)
    }
}

impl From<Schedule> for String {
    fn from(schedule: Schedule) -> Self {
        schedule.to_string()
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
