//! Follows values that come from memory that nothing wrote.
//!
//! Reading such memory is no finding by itself: the lanes of a last, partly filled block often compute on it and throw
//! the result away. The value gets a taint that names the read, and passes it on to whatever is computed from it. The
//! finding comes when a tainted value reaches global memory or the output, or decides a branch or an address.

use std::ops::Range;

use super::Run;
use super::findings::Finding;
use super::progress::Health;
use crate::legend::{Access, Contents, Event, Home};

/// The taint of memory that nothing has written or read. `okl_unwritten` in prelude.h is the same.
const UNWRITTEN: u64 = 1;
/// Above these bits for its site, the taint of a read has its tick.
const SITE_BITS: u32 = 20;
/// Marks the taint of a struct, whose other bits say where the taints of its bytes are.
const PARTIAL: u64 = 1 << 63;
/// A struct's taint is needed only until its expression ends, so a few places serve in turn.
const PARTIAL_PLACES: usize = 256;

/// Converts a taint to or from its form in a shadow, where zero is unwritten.
#[inline]
pub fn stored(taint: u64) -> u64 {
    taint ^ UNWRITTEN
}

#[derive(Default)]
pub struct PartialTaints {
    places: Vec<Vec<u64>>,
    next: usize,
}

impl PartialTaints {
    fn add(&mut self, bytes: Vec<u64>) -> u64 {
        let place = self.next % PARTIAL_PLACES;
        self.places.resize(self.places.len().max(place + 1), Vec::new());
        (self.places[place], self.next) = (bytes, place + 1);
        PARTIAL | place as u64
    }

    fn bytes(&self, taint: u64) -> Option<&[u64]> {
        (taint & PARTIAL != 0).then(|| &self.places[(taint & !PARTIAL) as usize][..])
    }

    /// The read that is to blame, if there is one.
    fn origin(&self, taint: u64) -> Option<u64> {
        self.bytes(taint).unwrap_or(&[taint]).iter().copied().find(|&taint| taint > UNWRITTEN)
    }
}

impl Run<'_> {
    /// The taint of a value that is read from a variable.
    #[inline]
    pub(super) fn read_taint(&mut self, site: usize, access: &Access, memory: usize, range: Range<usize>) -> u64 {
        let cells = self.objects.memories[memory].taints.cells(range.clone());
        match (cells.iter().map(|&cell| stored(cell)).find(|&taint| taint != 0), &access.contents) {
            (None, _) => 0,
            (_, Contents::Fields(fields)) => self.read_fields(site, memory, range, fields),
            (_, Contents::Bytes) => {
                self.read_fields(site, memory, range.clone(), std::slice::from_ref(&(0..range.len())))
            }
            (Some(UNWRITTEN), _) => self.blame(site),
            (Some(taint), _) => taint,
        }
    }

    /// A private struct may be copied with fields left out, and those stay merely unwritten in the copy.
    #[cold]
    fn read_fields(&mut self, site: usize, memory: usize, range: Range<usize>, fields: &[Range<usize>]) -> u64 {
        let (memory, mut bytes) = (&self.objects.memories[memory], vec![0; range.len()]);
        let counted = || fields.iter().cloned().flatten();
        counted().for_each(|at| bytes[at] = stored(memory.taints.at(range.start + at)));
        if memory.home != Home::Private || counted().all(|at| bytes[at] == UNWRITTEN) {
            let origin = self.blame(site);
            bytes.iter_mut().filter(|taint| **taint == UNWRITTEN).for_each(|taint| *taint = origin);
        }
        if bytes.iter().any(|&taint| taint != 0) { self.partial_taints.add(bytes) } else { 0 }
    }

    #[inline]
    pub(super) fn write_taint(&mut self, site: usize, memory: usize, range: Range<usize>, taint: u64) {
        let memory = &mut self.objects.memories[memory];
        match self.partial_taints.bytes(taint) {
            _ if !memory.has_taints() => self.decide(site, taint),
            None => memory.taints.cells(range).fill(stored(taint)),
            Some(bytes) if bytes.len() != range.len() => memory.taints.cells(range).fill(stored(0)),
            Some(bytes) => bytes.chunk_by(|a, b| a == b).for_each(|run| {
                let start = range.start + (run.as_ptr().addr() - bytes.as_ptr().addr()) / size_of::<u64>();
                memory.taints.cells(start..start + run.len()).fill(stored(run[0]));
            }),
        }
    }

    /// A plain variable is read before it is assigned.
    pub(super) fn unassigned(&mut self, site: usize) -> u64 {
        self.tick += 1;
        self.answer_read(site, None);
        self.blame(site)
    }

    fn blame(&self, site: usize) -> u64 {
        self.tick << SITE_BITS | (site % (1 << SITE_BITS)) as u64
    }

    /// A value is put to a use that matters.
    #[inline]
    pub(super) fn decide(&mut self, site: usize, taint: u64) {
        if let Some(origin) = (taint != 0).then(|| self.partial_taints.origin(taint)).flatten() {
            self.report_unwritten(site, origin);
        }
    }

    #[cold]
    fn report_unwritten(&mut self, site: usize, origin: u64) {
        let source = origin as usize % (1 << SITE_BITS);
        if self.health == Health::Sound && self.is_new("uninitialized", source) {
            let used = self.witness(site, None);
            self.findings.push(Finding::Unwritten { tick: origin >> SITE_BITS, read: None, used });
        }
        if !matches!(self.legend.sites[site].event, Event::Access(_)) {
            self.sicken(Health::Confused);
        }
    }
}
