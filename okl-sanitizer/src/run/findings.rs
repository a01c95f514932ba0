//! What a run finds, and how a replay completes it.

use super::Run;
use super::accesses::Visit;
use super::clock::{Kinds, Moment, Relation};
use super::objects::Target;
use crate::legend::Home;

/// Something that one iteration did.
#[derive(Clone, Debug)]
pub struct Witness {
    pub site: usize,
    /// The block's call through which it came to a site in a helper.
    pub call: Option<usize>,
    pub scope: usize,
    /// The values of the scope's iterators.
    pub iterators: Vec<i64>,
    /// Numbers the runs of outermost inner loops.
    pub nest: u64,
    pub target: Option<Target>,
}

pub enum Finding {
    Race(Box<Race>),
    Stray(Stray, Witness),
    /// A value from the read at `tick` is put to a use that matters.
    Unwritten {
        tick: u64,
        read: Option<Witness>,
        used: Witness,
    },
    /// Two iterations, each with how often it reaches a barrier.
    Divergence(Box<[(Witness, u64); 2]>),
    /// Its meaning and that of the two numbers depend on the site.
    Fault(Witness, u64, u64),
}

pub struct Race {
    /// These four are of the later access.
    pub visit: Visit,
    pub moment: Moment,
    pub tick: u64,
    pub later: Witness,
    /// The kinds that the earlier access may be of.
    pub rivals: Kinds,
    pub earlier: Option<(Witness, Relation)>,
}

/// Why an access was suppressed.
#[derive(Clone, Copy)]
pub enum Stray {
    /// With the length of the access.
    Outside(Target, usize),
    Null,
    Wild,
    Constant,
    /// With the alignment that it needs.
    Misaligned(usize),
}

impl Stray {
    pub fn code(self) -> &'static str {
        match self {
            Self::Misaligned(_) => "misaligned",
            Self::Constant => "read-only",
            Self::Outside(..) | Self::Null | Self::Wild => "out-of-bounds",
        }
    }
}

impl Finding {
    pub fn needs_replay(&self) -> bool {
        matches!(self, Self::Race(_) | Self::Unwritten { .. })
    }
}

impl Run<'_> {
    /// Whether this is the first fault of its kind at its place.
    pub(super) fn is_new(&mut self, code: &'static str, site: usize) -> bool {
        self.port.is_troubled = 1;
        self.reported.insert((code, self.legend.sites[site].span))
    }

    pub(super) fn witness(&self, site: usize, pointer: Option<u64>) -> Witness {
        Witness {
            site,
            call: self.legend.sites[site].is_in_helper.then_some(self.port.call),
            scope: self.scope,
            iterators: self.legend.scopes[self.scope].iterators.iter().map(|&number| self.iterators[number]).collect(),
            nest: self.progress.nests,
            target: pointer.and_then(|pointer| self.objects.target(pointer)),
        }
    }

    /// In a replay, notes this read if it is one that a taint named.
    #[inline(never)]
    pub(super) fn answer_read(&mut self, site: usize, pointer: Option<u64>) {
        let mut questions = std::mem::take(&mut self.questions);
        for question in &mut questions {
            if let Finding::Unwritten { tick, read, .. } = question
                && *tick == self.tick
            {
                *read = Some(self.witness(site, pointer));
            }
        }
        self.questions = questions;
    }

    /// In a replay, notes this access if it is the first that a later one races with.
    #[inline(never)]
    pub(super) fn answer_races(&mut self, visit: &Visit, kind: Kinds) {
        let mut questions = std::mem::take(&mut self.questions);
        for question in &mut questions {
            let Finding::Race(race) = question else { continue };
            let (ours, theirs) = (&visit.range, &race.visit.range);
            let overlaps = visit.memory == race.visit.memory && ours.start < theirs.end && theirs.start < ours.end;
            if overlaps && race.earlier.is_none() && race.rivals & kind != 0 && self.tick < race.tick {
                let relation = race.moment.relation(self.clock.now.serial);
                let is_other_copy =
                    relation == Relation::OtherGroup && self.objects.memories[visit.memory].home != Home::Global;
                if relation.is_concurrent() && !is_other_copy {
                    race.earlier = Some((self.witness(visit.site, Some(visit.pointer)), relation));
                }
            }
        }
        self.questions = questions;
    }
}
