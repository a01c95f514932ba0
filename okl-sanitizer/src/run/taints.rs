//! Follows values that come from memory that nothing wrote.
//!
//! Reading such memory is no finding by itself: the lanes of a last, partly filled group often compute on it and throw
//! the result away. The value gets a taint that names the read, and passes it on to whatever is computed from it. The
//! finding comes when a tainted value reaches global memory or the output, or decides a branch or an address.

use std::ops::Range;
use std::slice;

use super::Run;
use super::findings::Finding;
use super::progress::State;
use crate::debug_info::{Access, Contents, Event, MemoryKind};

/// The taint of memory that nothing has written or read. `okl_unwritten` in `prelude.h` is the same.
const UNWRITTEN: u64 = 1;
/// The taint of a read has its site in this many low bits, and the number of the access above them.
const SITE_BITS: u32 = 20;
/// This bit marks the taint of a struct. The other bits say which slot of [`StructTaints`] has those of its bytes.
const IS_STRUCT: u64 = 1 << 63;
/// A struct's taint is needed only until its expression ends, so a few slots are used in turn.
const STRUCT_SLOTS: usize = 256;

/// A taint as a shadow holds it. There zero stands for unwritten, so that a new shadow needs no filling.
#[inline]
pub fn to_cell(taint: u64) -> u64 {
    taint ^ UNWRITTEN
}

#[inline]
fn from_cell(cell: u64) -> u64 {
    cell ^ UNWRITTEN
}

/// The taints of each byte of the structs that were read last.
#[derive(Default)]
pub struct StructTaints {
    slots: Vec<Vec<u64>>,
    next_slot: usize,
}

impl StructTaints {
    /// Gives the taint that stands for those of the bytes.
    fn add(&mut self, byte_taints: Vec<u64>) -> u64 {
        let slot = self.next_slot;
        self.next_slot = (slot + 1) % STRUCT_SLOTS;
        if slot == self.slots.len() {
            self.slots.push(Vec::new());
        }
        self.slots[slot] = byte_taints;
        IS_STRUCT | slot as u64
    }

    /// The taints of the bytes, if `taint` is a struct's.
    fn of_bytes(&self, taint: u64) -> Option<&[u64]> {
        if taint & IS_STRUCT == 0 {
            return None;
        }
        Some(&self.slots[(taint & !IS_STRUCT) as usize])
    }

    /// The taint of the read that is to blame, if there is one.
    fn origin(&self, taint: u64) -> Option<u64> {
        let taints = self.of_bytes(taint).unwrap_or(slice::from_ref(&taint));
        taints.iter().copied().find(|&taint| taint > UNWRITTEN)
    }
}

impl Run<'_> {
    /// The taint of a value that is read from a variable.
    #[inline]
    pub(super) fn read_taint(&mut self, site: usize, described: &Access, memory: usize, range: Range<usize>) -> u64 {
        let cells = self.objects.memories[memory].taints.cells(range.clone());
        let Some(taint) = cells.iter().map(|&cell| from_cell(cell)).find(|&taint| taint != 0) else { return 0 };
        match &described.contents {
            Contents::Fields(fields) => self.read_struct_taint(site, memory, range, fields),
            Contents::Bytes => {
                let all_bytes = 0..range.len();
                self.read_struct_taint(site, memory, range, slice::from_ref(&all_bytes))
            }
            Contents::Scalar | Contents::BitField(_) if taint == UNWRITTEN => self.taint_of_this_read(site),
            Contents::Scalar | Contents::BitField(_) => taint,
        }
    }

    #[cold]
    fn read_struct_taint(&mut self, site: usize, memory: usize, range: Range<usize>, fields: &[Range<usize>]) -> u64 {
        let memory = &self.objects.memories[memory];
        let mut byte_taints = vec![0; range.len()];
        let mut is_all_unwritten = true;
        for byte in fields.iter().cloned().flatten() {
            byte_taints[byte] = from_cell(memory.taints.at(range.start + byte));
            is_all_unwritten &= byte_taints[byte] == UNWRITTEN;
        }
        // A private struct may be copied with some fields left out, and those stay merely unwritten in the copy.
        if memory.kind != MemoryKind::Private || is_all_unwritten {
            for taint in byte_taints.iter_mut().filter(|taint| **taint == UNWRITTEN) {
                *taint = self.taint_of_this_read(site);
            }
        }
        if byte_taints.iter().all(|&taint| taint == 0) { 0 } else { self.struct_taints.add(byte_taints) }
    }

    #[inline]
    pub(super) fn write_taint(&mut self, site: usize, memory: usize, range: Range<usize>, taint: u64) {
        let memory = &mut self.objects.memories[memory];
        if !memory.has_taints() {
            return self.use_value(site, taint);
        }
        match self.struct_taints.of_bytes(taint) {
            None => memory.taints.cells(range).fill(to_cell(taint)),
            Some(byte_taints) if byte_taints.len() != range.len() => memory.taints.cells(range).fill(to_cell(0)),
            Some(byte_taints) => {
                let mut start = range.start;
                for equal_taints in byte_taints.chunk_by(|a, b| a == b) {
                    let end = start + equal_taints.len();
                    memory.taints.cells(start..end).fill(to_cell(equal_taints[0]));
                    start = end;
                }
            }
        }
    }

    /// Gives the taint of a plain variable that is read before it is assigned.
    pub(super) fn read_unassigned(&mut self, site: usize) -> u64 {
        self.access_count += 1;
        self.complete_uninitialized_uses(site, None);
        self.taint_of_this_read(site)
    }

    fn taint_of_this_read(&self, site: usize) -> u64 {
        self.access_count << SITE_BITS | (site % (1 << SITE_BITS)) as u64
    }

    /// A value is put to a use for which it must be initialised.
    #[inline]
    pub(super) fn use_value(&mut self, site: usize, taint: u64) {
        if taint != 0
            && let Some(origin) = self.struct_taints.origin(taint)
        {
            self.report_uninitialized_use(site, origin);
        }
    }

    #[cold]
    fn report_uninitialized_use(&mut self, site: usize, origin: u64) {
        let site_of_read = origin as usize % (1 << SITE_BITS);
        if self.state == State::Valid && self.is_first_report("uninitialized", site_of_read) {
            let used = self.occurrence(site, None);
            self.findings.push(Finding::UninitializedUse { access_number: origin >> SITE_BITS, read: None, used });
        }
        // Merely storing the value changes nothing that the iteration does next.
        if !matches!(self.debug_info.sites[site].event, Event::Access(_)) {
            self.degrade(State::Derailed);
        }
    }
}
