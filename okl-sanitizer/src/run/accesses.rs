//! Judges each read and write.

use std::ops::Range;
use std::ptr;

use super::Run;
use super::findings::{Finding, InvalidAccess, Race};
use super::interface::Place;
use super::memory::AlignedBytes;
use super::objects::{Pointee, unchecked_address};
use super::progress::State;
use super::races::{ATOMIC_READ, ATOMIC_WRITE, Kinds, READ, WRITE};
use crate::debug_info::{Access, Contents, MemoryKind};

/// A null pointer that is indexed, in either direction, stays within this distance of zero.
const NULL_REACH: u64 = 1 << 32;

/// An access that is in bounds and aligned.
#[derive(Clone)]
pub struct ValidAccess {
    pub site: usize,
    pub pointer: u64,
    pub memory: usize,
    /// The bytes of that memory which it touches.
    pub range: Range<usize>,
}

/// The write that the code has begun and not yet ended.
#[derive(Default)]
pub struct PendingWrite {
    /// It is `None` if the write is suppressed.
    access: Option<ValidAccess>,
    old_value: Vec<u8>,
    /// The last is in use. The earlier ones are kept, since the code may still be about to read one.
    sinks: Vec<Sink>,
}

/// Where suppressed accesses go.
struct Sink {
    bytes: usize,
    for_reads: AlignedBytes,
    for_writes: AlignedBytes,
}

impl Run<'_> {
    #[inline]
    pub(super) fn read(&mut self, site: usize, pointer: u64, bytes: usize) -> Place {
        let described = self.debug_info.access(site);
        match self.validate(site, described, pointer, bytes) {
            Some((access, address)) => Place { address, taint: self.record_read(&access, described) },
            None => self.suppress(site, pointer, bytes),
        }
    }

    #[inline]
    pub(super) fn begin_write(&mut self, site: usize, pointer: u64, bytes: usize) -> Place {
        let described = self.debug_info.access(site);
        let Some((access, address)) = self.validate(site, described, pointer, bytes) else {
            return self.suppress(site, pointer, bytes);
        };
        let taint = if described.reads { self.record_read(&access, described) } else { 0 };
        let memory = &mut self.objects.memories[access.memory];
        if memory.kind == MemoryKind::Global {
            // Pointer analysis may have missed this write, if foreign code hid it.
            memory.can_race = true;
            memory.save(access.range.clone());
        }
        if memory.can_race {
            self.pending_write.old_value.clear();
            self.pending_write.old_value.extend_from_slice(memory.contents(access.range.clone()));
        }
        self.pending_write.access = Some(access);
        Place { address, taint }
    }

    /// `taint` is that of the value which was stored.
    #[inline]
    pub(super) fn end_write(&mut self, taint: u64) {
        let Some(access) = self.pending_write.access.take() else { return };
        if self.objects.memories[access.memory].can_race {
            let described = self.debug_info.access(access.site);
            if !described.pointers.is_empty() {
                self.store_raw_addresses(&access, described);
            }
            let changes_value = self.has_changed_value(&access, described);
            self.progress.visible_changes += u64::from(changes_value);
            let kind = if self.is_atomic(described) { ATOMIC_WRITE } else { WRITE };
            self.look_for_race(&access, kind, changes_value);
        }
        self.write_taint(access.site, access.memory, access.range, taint);
    }

    /// Gives the access and its address, or `None` if it must not be made or cannot be judged.
    #[inline(always)]
    fn validate(
        &mut self,
        site: usize,
        described: &Access,
        pointer: u64,
        bytes: usize,
    ) -> Option<(ValidAccess, *mut u8)> {
        self.access_count += 1;
        let pointee = self.objects.pointee(pointer)?;
        if bytes == 0 || !pointee.object.holds(pointee.offset, bytes) {
            return None;
        }
        let memory = &self.objects.memories[pointee.object.memory];
        let start = pointee.position(self.interface.lane);
        let address = memory.address(start);
        // A row may have outlived its variable, and then a smaller one may have its memory.
        let is_in_memory = start + bytes <= memory.bytes;
        let is_aligned = address.addr() & (described.alignment - 1) == 0;
        let writes_constant = described.writes && memory.kind == MemoryKind::Constant;
        if !is_in_memory || !is_aligned || writes_constant {
            return None;
        }
        let range = match &described.contents {
            Contents::BitField(part) => start + part.start..start + part.end.min(bytes),
            _ => start..start + bytes,
        };
        Some((ValidAccess { site, pointer, memory: pointee.object.memory, range }, address))
    }

    /// Gives the taint of the value that is read.
    #[inline(always)]
    fn record_read(&mut self, access: &ValidAccess, described: &Access) -> u64 {
        let memory = &self.objects.memories[access.memory];
        let has_taints = memory.has_taints();
        if memory.can_race {
            let kind = if self.is_atomic(described) { ATOMIC_READ } else { READ };
            self.look_for_race(access, kind, false);
        }
        if !has_taints {
            return 0;
        }
        if self.is_replay() {
            self.complete_uninitialized_uses(access.site, Some(access.pointer));
        }
        self.read_taint(access.site, described, access.memory, access.range.clone())
    }

    #[inline(always)]
    fn is_atomic(&self, described: &Access) -> bool {
        described.is_atomic || self.is_in_critical_section
    }

    /// Whether the pending write stored something new. A struct's padding does not count.
    #[inline(always)]
    fn has_changed_value(&self, access: &ValidAccess, described: &Access) -> bool {
        let old = &self.pending_write.old_value;
        let new = self.objects.memories[access.memory].contents(access.range.clone());
        match &described.contents {
            Contents::Fields(fields) if !fields.is_empty() => {
                fields.iter().any(|field| old[field.clone()] != new[field.clone()])
            }
            _ => old != new,
        }
    }

    #[inline(always)]
    fn look_for_race(&mut self, access: &ValidAccess, kind: Kinds, changes_value: bool) {
        // What an iteration does after another fault would only mislead.
        if self.state != State::Valid {
            return;
        }
        if self.is_replay() {
            self.complete_races(access, kind);
        }
        let mut conflicts = 0;
        for cell in self.objects.memories[access.memory].races.cells(access.range.clone()) {
            conflicts |= self.clock.now.record(cell, kind, changes_value);
        }
        if conflicts != 0 {
            self.report_race(access, conflicts);
        }
        if self.objects.memories[access.memory].aliases.is_some() {
            self.look_for_alias(access, kind & (WRITE | ATOMIC_WRITE) != 0);
        }
    }

    #[cold]
    fn report_race(&mut self, access: &ValidAccess, conflicts: Kinds) {
        if !self.is_first_report("race", access.site) {
            return;
        }
        let race = Race {
            later: self.occurrence(access.site, Some(access.pointer)),
            access: access.clone(),
            timestamp: self.clock.now,
            access_number: self.access_count,
            conflicts,
            earlier: None,
        };
        self.findings.push(Finding::Race(Box::new(race)));
    }

    /// A pointer that is stored in global memory outlasts the launch, and so must be a plain address.
    #[cold]
    fn store_raw_addresses(&mut self, access: &ValidAccess, described: &Access) {
        let is_global = self.objects.memories[access.memory].kind == MemoryKind::Global;
        if !is_global || matches!(described.contents, Contents::BitField(_)) {
            return;
        }
        for offset in &described.pointers {
            let start = access.range.start + offset;
            if start >= access.range.end {
                continue;
            }
            let mut pointer = [0; 8];
            pointer.copy_from_slice(self.objects.memories[access.memory].contents(start..start + 8));
            let address = self.objects.raw_address(u64::from_ne_bytes(pointer), self.interface.lane);
            self.objects.memories[access.memory].overwrite(start, &address.to_ne_bytes());
        }
    }

    /// Reports an access that [`validate`](Self::validate) refused. A read then gives zero, and a write goes nowhere.
    #[cold]
    fn suppress(&mut self, site: usize, pointer: u64, bytes: usize) -> Place {
        // A wild index can forge an unchecked pointer, though hardly at its first try.
        let unchecked = unchecked_address(pointer);
        if let Some(address) = unchecked
            && !self.has_suppressed_access
        {
            return Place { address: ptr::with_exposed_provenance_mut(address as usize), taint: 0 };
        }
        let described = self.debug_info.access(site);
        if bytes > 0 {
            let reason = self.why_invalid(described, pointer, bytes);
            let is_own_fault = unchecked.is_none() && self.state != State::Derailed;
            if is_own_fault && self.is_first_report(reason.code(), site) {
                self.findings.push(Finding::InvalidAccess(reason, self.occurrence(site, Some(pointer))));
            }
            self.has_suppressed_access = true;
            self.degrade(State::AccessSuppressed);
        }
        let address = match described.contents {
            Contents::Bytes => ptr::null_mut(),
            _ => self.pending_write.sink(bytes, described.writes),
        };
        Place { address, taint: 0 }
    }

    fn why_invalid(&self, described: &Access, pointer: u64, bytes: usize) -> InvalidAccess {
        let Some(pointee) = self.objects.pointee(pointer) else {
            let is_near_null = (pointer as i64).unsigned_abs() < NULL_REACH;
            return if is_near_null { InvalidAccess::Null } else { InvalidAccess::Wild };
        };
        let Pointee { object, offset } = pointee;
        let memory = &self.objects.memories[object.memory];
        if memory.address(0).is_null() {
            InvalidAccess::Null
        } else if !object.holds(offset, bytes) {
            InvalidAccess::OutOfBounds { pointee, bytes }
        } else if described.writes && memory.kind == MemoryKind::Constant {
            InvalidAccess::ReadOnly
        } else if pointee.position(self.interface.lane) + bytes > memory.bytes {
            InvalidAccess::Wild
        } else {
            InvalidAccess::Misaligned { alignment: described.alignment }
        }
    }
}

impl PendingWrite {
    /// The address of at least `bytes` zeros.
    fn sink(&mut self, bytes: usize, is_for_write: bool) -> *mut u8 {
        if self.sinks.last().is_none_or(|sink| sink.bytes < bytes) {
            self.sinks.push(Sink { bytes, for_reads: AlignedBytes::default(), for_writes: AlignedBytes::default() });
        }
        let last = self.sinks.len() - 1;
        let sink = &mut self.sinks[last];
        let storage = if is_for_write { &mut sink.for_writes } else { &mut sink.for_reads };
        storage.zeros(sink.bytes)
    }
}
