//! What a run finds, and how a replay completes it.

use std::mem;

use super::Run;
use super::accesses::ValidAccess;
use super::objects::Pointee;
use super::races::{Kinds, Relation, Timestamp};
use crate::debug_info::{MemoryKind, Parameter};

/// One iteration's visit to one site.
#[derive(Clone, Debug)]
pub struct Occurrence {
    pub site: usize,
    /// For a site in a helper, the site of the sub-kernel's call that led there.
    pub call: Option<usize>,
    pub scope: usize,
    /// The values of the scope's iterators.
    pub iterators: Vec<i64>,
    /// This is the same for all that happens within one run of an outermost inner loop.
    pub loop_number: u64,
    /// What it accessed.
    pub pointee: Option<Pointee>,
}

pub enum Finding {
    Race(Box<Race>),
    InvalidAccess(InvalidAccess, Occurrence),
    /// A value that comes from unwritten memory is put to a use that matters.
    UninitializedUse {
        /// The number of the access that read it.
        access_number: u64,
        /// That access, once a replay has found it.
        read: Option<Occurrence>,
        used: Occurrence,
    },
    /// Two iterations, each with how often it reaches a barrier. The first reaches it more often.
    BarrierDivergence(Box<[(Occurrence, u64); 2]>),
    /// An access through the first parameter meets one through the second, against the promise of `@restrict`.
    Alias(Occurrence, [Parameter; 2]),
    /// A check that the code makes by itself has failed. What the two numbers mean depends on the site.
    Fault(Occurrence, [u64; 2]),
}

pub struct Race {
    /// The access at which the race was noticed. The next three fields say more about it.
    pub later: Occurrence,
    pub(super) access: ValidAccess,
    pub(super) timestamp: Timestamp,
    pub(super) access_number: u64,
    /// The kinds that the earlier access may be of.
    pub(super) conflicts: Kinds,
    /// The access that it races with, once a replay has found it.
    pub earlier: Option<(Occurrence, Relation)>,
}

/// Why an access was suppressed.
#[derive(Clone, Copy)]
pub enum InvalidAccess {
    OutOfBounds {
        pointee: Pointee,
        bytes: usize,
    },
    Null,
    /// The pointer leads to nothing that the sanitizer knows.
    Wild,
    ReadOnly,
    Misaligned {
        alignment: usize,
    },
}

impl InvalidAccess {
    /// The name of the finding, as in `error[out-of-bounds]`.
    pub fn code(self) -> &'static str {
        match self {
            Self::Misaligned { .. } => "misaligned",
            Self::ReadOnly => "read-only",
            Self::OutOfBounds { .. } | Self::Null | Self::Wild => "out-of-bounds",
        }
    }
}

impl Finding {
    pub fn needs_replay(&self) -> bool {
        matches!(self, Self::Race(_) | Self::UninitializedUse { .. })
    }
}

impl Run<'_> {
    /// Notes a fault, and says whether it is the first of its kind at its place.
    pub(super) fn is_first_report(&mut self, code: &'static str, site: usize) -> bool {
        self.interface.has_fault = 1;
        self.reported.insert((code, self.debug_info.sites[site].span))
    }

    /// The running iteration's visit to `site`, where it may use `pointer`.
    pub(super) fn occurrence(&self, site: usize, pointer: Option<u64>) -> Occurrence {
        let iterators = &self.debug_info.scopes[self.scope].iterators;
        Occurrence {
            site,
            call: self.debug_info.sites[site].is_in_helper.then_some(self.interface.call),
            scope: self.scope,
            iterators: iterators.iter().map(|&number| self.iterators[number]).collect(),
            loop_number: self.progress.loop_number,
            pointee: pointer.and_then(|pointer| self.objects.pointee(pointer)),
        }
    }

    /// In a replay, adds the current read to each finding whose uninitialised value comes from it.
    #[inline(never)]
    pub(super) fn complete_uninitialized_uses(&mut self, site: usize, pointer: Option<u64>) {
        let mut findings = mem::take(&mut self.findings_to_complete);
        for finding in &mut findings {
            if let Finding::UninitializedUse { access_number, read, .. } = finding
                && *access_number == self.access_count
            {
                *read = Some(self.occurrence(site, pointer));
            }
        }
        self.findings_to_complete = findings;
    }

    /// In a replay, adds the current access to each race in which it is the first that the later one conflicts with.
    #[inline(never)]
    pub(super) fn complete_races(&mut self, access: &ValidAccess, kind: Kinds) {
        let mut findings = mem::take(&mut self.findings_to_complete);
        for finding in &mut findings {
            if let Finding::Race(race) = finding
                && race.earlier.is_none()
                && let Some(relation) = self.relation_in_race(race, access, kind)
            {
                race.earlier = Some((self.occurrence(access.site, Some(access.pointer)), relation));
            }
        }
        self.findings_to_complete = findings;
    }

    /// How the current access stands to the later one of `race`, if the two race.
    fn relation_in_race(&self, race: &Race, access: &ValidAccess, kind: Kinds) -> Option<Relation> {
        let later = &race.access;
        let overlaps = access.memory == later.memory
            && access.range.start < later.range.end
            && later.range.start < access.range.end;
        if !overlaps || race.conflicts & kind == 0 || self.access_count >= race.access_number {
            return None;
        }
        let relation = race.timestamp.relation(self.clock.now.serial);
        // Groups take turns with one copy of `@shared` memory here, where a GPU gives each its own.
        let is_global = self.objects.memories[access.memory].kind == MemoryKind::Global;
        let is_other_copy = relation == Relation::OtherGroup && !is_global;
        (relation.is_concurrent() && !is_other_copy).then_some(relation)
    }
}
