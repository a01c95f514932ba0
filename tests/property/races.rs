//! Notices the races of a generated kernel that are beyond doubt, in the plainest way. It may miss others.

use std::collections::HashMap;

/// Who is running, and when.
#[derive(Clone, Default)]
pub struct Moment {
    /// These four count the launches, outer iterations, nests of `@inner` loops and written barriers so far.
    pub launch: usize,
    pub group: usize,
    pub nest: usize,
    pub barriers: usize,
    /// The iteration of each enclosing `@inner` loop.
    pub lane: Vec<i32>,
    pub is_atomic: bool,
}

#[derive(Default)]
pub struct RaceDetector {
    /// Whether no barriers are added between nests.
    pub lacks_barriers: bool,
    pub has_race: bool,
    /// By variable and indices.
    history: HashMap<(String, Vec<i32>), History>,
}

/// The last write, and the reads since.
type History = (Option<Moment>, Vec<Moment>);

impl RaceDetector {
    /// A variable is declared anew.
    pub fn forget(&mut self, name: &str) {
        self.history.retain(|(known, _), _| known != name);
    }

    pub fn read(&mut self, name: &str, cell: &[i32], now: &Moment) {
        let (write, reads) = self.history.entry((name.into(), cell.into())).or_default();
        self.has_race |= write.iter().any(|write| write.races_with(now, self.lacks_barriers));
        reads.push(now.clone());
    }

    pub fn write(&mut self, name: &str, cell: &[i32], now: &Moment, changes_value: bool) {
        let (write, reads) = self.history.entry((name.into(), cell.into())).or_default();
        let mut earlier = write.replace(now.clone()).into_iter().chain(reads.drain(..));
        self.has_race |= changes_value && earlier.any(|other| other.races_with(now, self.lacks_barriers));
    }
}

impl Moment {
    fn races_with(&self, later: &Self, lacks_barriers: bool) -> bool {
        let is_other_lane = self.lane != later.lane && self.lane.len() == later.lane.len();
        let is_unordered = self.nest == later.nest || lacks_barriers && self.barriers == later.barriers;
        self.launch == later.launch
            && !(self.is_atomic && later.is_atomic)
            && (self.group != later.group || is_other_lane && is_unordered)
    }
}
