//! What a search reports.

use std::time::Duration;

use super::Variant;

/// How far a search has come. All variants are built before any is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The variants that need no more building.
    pub built: usize,
    /// Those that have an outcome.
    pub tried: usize,
    /// All of them.
    pub total: usize,
}

/// What became of a variant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its results are right. This is the median time of one launch, by the device's clock.
    Timed(Duration),
    /// Its results are not the reference's. The text names the first number that is out.
    Differs(String),
    /// It could not be built or launched, for this reason.
    Skipped(String),
}

/// A variant and its outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    /// Its defines.
    pub variant: Variant,
    /// What became of it.
    pub outcome: Outcome,
    /// Whether the outcome is from an earlier search.
    pub was_stored: bool,
}

impl Outcome {
    /// Sorts the fastest first, then those that differ, then those that were skipped.
    pub(super) fn rank(&self) -> (Duration, bool) {
        match self {
            Self::Timed(time) => (*time, false),
            Self::Differs(_) => (Duration::MAX, false),
            Self::Skipped(_) => (Duration::MAX, true),
        }
    }
}

impl Trial {
    /// Its time, if its results are right.
    pub fn time(&self) -> Option<Duration> {
        if let Outcome::Timed(time) = self.outcome { Some(time) } else { None }
    }
}

/// The trials of a search, at least one of which was timed.
#[derive(Clone, Debug)]
pub struct Ranking {
    trials: Vec<Trial>,
    reference: Trial,
}

impl Ranking {
    /// Takes the trials in the order of their space.
    pub(super) fn new(mut trials: Vec<Trial>) -> Option<Self> {
        let reference = trials.iter().find(|trial| trial.time().is_some())?.clone();
        trials.sort_by_key(|trial| trial.outcome.rank());
        Some(Self { trials, reference })
    }

    /// The fastest first, then those that differ, then those that were skipped.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// The fastest.
    pub fn winner(&self) -> &Trial {
        &self.trials[0]
    }

    /// The first variant that could run, whose results the others had to match.
    pub fn reference(&self) -> &Trial {
        &self.reference
    }
}
