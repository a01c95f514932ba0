//! Judges each read and write.

use std::ops::Range;
use std::ptr;

use super::Run;
use super::clock::{ATOMIC_READ, ATOMIC_WRITE, Kinds, READ, WRITE};
use super::findings::{Finding, Race, Stray};
use super::memory::Storage;
use super::objects::{Target, trusted_address};
use super::port::Place;
use super::progress::Health;
use crate::legend::{Access, Contents, Event, Home, Legend};

/// An access that is in bounds.
#[derive(Clone)]
pub struct Visit {
    pub site: usize,
    pub pointer: u64,
    pub memory: usize,
    /// The bytes of that memory which it touches.
    pub range: Range<usize>,
}

#[derive(Default)]
pub struct OpenWrite {
    /// `None` if the write is suppressed.
    visit: Option<Visit>,
    old_value: Vec<u8>,
    /// Where suppressed reads and writes go. Code may still be about to read an earlier one.
    spares: Vec<(usize, Storage, Storage)>,
}

impl Legend {
    #[inline]
    pub(super) fn access(&self, site: usize) -> &Access {
        let Event::Access(access) = &self.sites[site].event else {
            unreachable!("only an access's site is used for one")
        };
        access
    }
}

impl Run<'_> {
    #[inline]
    pub(super) fn read(&mut self, site: usize, pointer: u64, bytes: usize) -> Place {
        let access = self.legend.access(site);
        match self.locate(site, access, pointer, bytes) {
            Some((visit, address)) => Place { address, taint: self.note_read(&visit, access) },
            None => self.suppress(site, pointer, bytes),
        }
    }

    #[inline]
    pub(super) fn open(&mut self, site: usize, pointer: u64, bytes: usize) -> Place {
        let access = self.legend.access(site);
        let Some((visit, address)) = self.locate(site, access, pointer, bytes) else {
            return self.suppress(site, pointer, bytes);
        };
        let taint = if access.reads { self.note_read(&visit, access) } else { 0 };
        let memory = &mut self.objects.memories[visit.memory];
        if memory.home == Home::Global {
            // Pointer analysis may have missed this write, if foreign code hid it.
            memory.is_contested = true;
            memory.save(visit.range.clone());
        }
        if memory.is_contested {
            self.open_write.old_value.clear();
            self.open_write.old_value.extend_from_slice(memory.contents(visit.range.clone()));
        }
        self.open_write.visit = Some(visit);
        Place { address, taint }
    }

    #[inline]
    pub(super) fn close(&mut self, taint: u64) {
        let Some(visit) = self.open_write.visit.take() else { return };
        if self.objects.memories[visit.memory].is_contested {
            let access = self.legend.access(visit.site);
            if !access.pointers.is_empty() {
                self.publish_pointers(&visit, access);
            }
            let (old, new) =
                (&self.open_write.old_value, self.objects.memories[visit.memory].contents(visit.range.clone()));
            let changes_value = match &access.contents {
                Contents::Fields(fields) if !fields.is_empty() => {
                    fields.iter().any(|at| old[at.clone()] != new[at.clone()])
                }
                _ => old != new,
            };
            self.progress.changes += u64::from(changes_value);
            let kind = if access.is_atomic || self.is_in_critical { ATOMIC_WRITE } else { WRITE };
            self.contest(&visit, kind, changes_value);
        }
        self.write_taint(visit.site, visit.memory, visit.range, taint);
    }

    /// Also gives the address. `None` if the access must not be made, or cannot be judged.
    #[inline(always)]
    fn locate(&mut self, site: usize, access: &Access, pointer: u64, bytes: usize) -> Option<(Visit, *mut u8)> {
        self.tick += 1;
        let target = self.objects.target(pointer).filter(|target| target.object.holds(target.offset, bytes))?;
        let (memory, start) = (&self.objects.memories[target.object.memory], target.position(self.port.lane));
        let address = memory.address(start);
        // A row may have outlived its variable, and then another has its memory.
        let is_there = bytes > 0 && start + bytes <= memory.bytes;
        let is_allowed =
            address.addr() & (access.alignment - 1) == 0 && !(access.writes && memory.home == Home::Constant);
        let range = match &access.contents {
            Contents::BitField(part) => start + part.start..start + part.end.min(bytes),
            _ => start..start + bytes,
        };
        (is_there && is_allowed).then_some((Visit { site, pointer, memory: target.object.memory, range }, address))
    }

    /// Gives the value's taint.
    #[inline(always)]
    fn note_read(&mut self, visit: &Visit, access: &Access) -> u64 {
        let memory = &self.objects.memories[visit.memory];
        let (is_contested, has_taints) = (memory.is_contested, memory.has_taints());
        if is_contested {
            self.contest(visit, if access.is_atomic || self.is_in_critical { ATOMIC_READ } else { READ }, false);
        }
        if !has_taints {
            return 0;
        }
        if !self.questions.is_empty() {
            self.answer_read(visit.site, Some(visit.pointer));
        }
        self.read_taint(visit.site, access, visit.memory, visit.range.clone())
    }

    /// Looks for a race. What an iteration does after another fault would only mislead.
    #[inline(always)]
    fn contest(&mut self, visit: &Visit, kind: Kinds, changes_value: bool) {
        if self.health != Health::Sound {
            return;
        }
        if !self.questions.is_empty() {
            self.answer_races(visit, kind);
        }
        let (now, cells) = (&self.clock.now, self.objects.memories[visit.memory].races.cells(visit.range.clone()));
        let rivals = cells.iter_mut().fold(0, |rivals, cell| rivals | now.touch(cell, kind, changes_value));
        if rivals != 0 {
            self.report_race(visit, rivals);
        }
    }

    #[cold]
    fn report_race(&mut self, visit: &Visit, rivals: Kinds) {
        if self.is_new("race", visit.site) {
            let later = self.witness(visit.site, Some(visit.pointer));
            let (visit, moment, tick) = (visit.clone(), self.clock.now, self.tick);
            self.findings.push(Finding::Race(Box::new(Race { visit, moment, tick, rivals, later, earlier: None })));
        }
    }

    /// A pointer that is stored in global memory outlasts the launch, and so must be a plain address.
    #[cold]
    fn publish_pointers(&mut self, visit: &Visit, access: &Access) {
        for start in access.pointers.iter().map(|offset| visit.range.start + offset) {
            let memory = &self.objects.memories[visit.memory];
            if memory.home == Home::Global
                && start < visit.range.end
                && !matches!(access.contents, Contents::BitField(_))
            {
                let mut pointer = [0; 8];
                pointer.copy_from_slice(memory.contents(start..start + 8));
                let address = self.objects.real(u64::from_ne_bytes(pointer), self.port.lane);
                self.objects.memories[visit.memory].overwrite(start, &address.to_ne_bytes());
            }
        }
    }

    /// Reports an access that `locate` refused. A read then gives zero, and a write goes nowhere.
    #[cold]
    fn suppress(&mut self, site: usize, pointer: u64, bytes: usize) -> Place {
        // A wild index can forge a trusted pointer, though hardly at its first try.
        let trusted = trusted_address(pointer);
        if let Some(address) = trusted.filter(|_| !self.has_strayed) {
            return Place { address: ptr::with_exposed_provenance_mut(address as usize), taint: 0 };
        }
        let (access, target) = (self.legend.access(site), self.objects.target(pointer));
        let stray = self.classify(access, pointer, target, bytes);
        if bytes > 0 && trusted.is_none() && self.health != Health::Confused && self.is_new(stray.code(), site) {
            self.findings.push(Finding::Stray(stray, self.witness(site, Some(pointer))));
        }
        if bytes > 0 {
            self.has_strayed = true;
            self.sicken(Health::Strayed);
        }
        if let Contents::Bytes = access.contents {
            return Place { address: ptr::null_mut(), taint: 0 };
        }
        let spares = &mut self.open_write.spares;
        if spares.last().is_none_or(|(room, ..)| *room < bytes) {
            spares.push((bytes, Storage::default(), Storage::default()));
        }
        let Some((room, for_reads, for_writes)) = spares.last_mut() else { unreachable!("one was just added") };
        Place { address: if access.writes { for_writes } else { for_reads }.zeros(*room), taint: 0 }
    }

    fn classify(&self, access: &Access, pointer: u64, target: Option<Target>, bytes: usize) -> Stray {
        let Some(target) = target else {
            // A null pointer may have been indexed in either direction.
            return if (pointer as i64).unsigned_abs() < 1 << 32 { Stray::Null } else { Stray::Wild };
        };
        let memory = &self.objects.memories[target.object.memory];
        match () {
            _ if memory.address(0).is_null() => Stray::Null,
            _ if !target.object.holds(target.offset, bytes) => Stray::Outside(target, bytes),
            _ if access.writes && memory.home == Home::Constant => Stray::Constant,
            _ if target.position(self.port.lane) + bytes > memory.bytes => Stray::Wild,
            _ => Stray::Misaligned(access.alignment),
        }
    }
}
