//! What the pointers of watched code lead to.
//!
//! Such a pointer is the number of an object in its top 16 bits, and an offset in the rest. So wherever arithmetic
//! takes it, it is still judged by the object that it was made from. One whose number is zero is a plain address.

use std::ptr;

use rustc_hash::FxHashMap;

use super::memory::Memory;
use super::taints::stored;
use super::{Extent, WatchedLaunch};
use crate::legend::{Block, Home};

const NUMBER_SHIFT: u32 = 48;
/// Added to each offset, which may be negative.
const BIAS: u64 = 1 << 47;
/// The numbers from here on are of rows.
const FIRST_ROW: usize = 0xc000;
/// The number that `okl_trust` in prelude.h puts on a plain address.
const TRUSTED: usize = 0xfffe;

/// What a pointer may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    /// `None` for memory that was reached by a plain address.
    pub variable: Option<usize>,
    pub memory: usize,
    /// Where its first byte is in that memory.
    pub start: usize,
    pub bytes: usize,
    /// Where the variable's element zero is, from its first byte.
    pub origin: isize,
    /// The distance between the copies of an `@exclusive` variable.
    stride: usize,
    /// Whether it is an array within the variable.
    pub is_row: bool,
}

/// An offset in an object, which may be out of its bounds.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub object: Object,
    pub offset: isize,
}

pub struct Objects {
    pub memories: Vec<Memory>,
    /// How many memories are global: the first ones, by address.
    globals: usize,
    /// By number. First each variable of the legend has a place, for an argument or a table. Then comes the stack.
    objects: Vec<Option<Object>>,
    stack_start: usize,
    /// The memory that each place on the stack last had, which mostly serves again.
    stack_memories: Vec<usize>,
    rows: Vec<Object>,
    row_numbers: FxHashMap<Object, usize>,
}

impl Objects {
    /// Also replaces each pointer among the launch's arguments. Arguments that overlap share one memory.
    ///
    /// # Safety
    ///
    /// As [`Watcher::launch`](super::Watcher::launch), for as long as the result lives.
    pub unsafe fn for_launch(launch: &WatchedLaunch<'_>, block: &Block, allocations: &[Extent]) -> Self {
        let given = launch.pointers.iter().zip(&block.pointers);
        let null = (Extent { start: ptr::null_mut(), bytes: 0 }, false);
        let extents = given.clone().map(|(&(_, extent, _), pointer)| (extent, pointer.is_written));
        let extents = extents.chain(allocations.iter().map(|&extent| (extent, true))).chain([null]);
        // SAFETY: the caller's promise.
        let borrow = |(extent, is_written)| unsafe { Memory::borrowed(extent, Home::Global, is_written) };
        let memories: Vec<_> = merged(extents.collect()).into_iter().map(borrow).collect();
        let stack_start = launch.legend.variables.len() + 1;
        let (globals, objects) = (memories.len(), vec![None; stack_start]);
        let (stack_memories, rows, row_numbers) = Default::default();
        let mut this = Self { memories, globals, objects, stack_start, stack_memories, rows, row_numbers };
        for (&(position, extent, origin), pointer) in given {
            let memory = this.global_at(extent.start.addr());
            let start = extent.start.addr() - this.memories[memory].address(0).addr();
            let object = Object { start, origin, ..Object::whole(Some(pointer.variable), memory, extent.bytes) };
            this.objects[pointer.variable + 1] = Some(object);
            // SAFETY: the argument is a pointer, and the launch lets it be overwritten.
            unsafe { launch.arguments.add(position).read().cast::<u64>().write(encode(pointer.variable + 1, origin)) };
        }
        this
    }

    /// The last global memory that starts at or before `address`. The first starts at zero.
    fn global_at(&self, address: usize) -> usize {
        self.memories[..self.globals].partition_point(|memory| memory.address(0).addr() <= address) - 1
    }

    pub fn start_group(&mut self) {
        self.objects.truncate(self.stack_start);
        self.rows.clear();
        self.row_numbers.clear();
    }

    /// Puts a variable on the stack. If the numbers have run out, it gives a pointer to nothing.
    pub fn create(&mut self, variable: usize, home: Home, bytes: usize, copies: usize) -> u64 {
        let (number, total) = (self.objects.len(), bytes * copies.max(1));
        if number >= FIRST_ROW {
            return 0;
        }
        let depth = number - self.stack_start;
        if depth == self.stack_memories.len() {
            self.stack_memories.push(self.memories.len());
            self.memories.push(Memory::owned(total, home));
        }
        let memory = &mut self.memories[self.stack_memories[depth]];
        if (memory.bytes, memory.home) == (total, home) {
            memory.forget();
            memory.races.clear();
        } else {
            *memory = Memory::owned(total, home);
        }
        let stride = if home == Home::Exclusive { bytes } else { 0 };
        self.objects.push(Some(Object { stride, ..Object::whole(Some(variable), self.stack_memories[depth], bytes) }));
        encode(number, 0)
    }

    /// Takes a variable off the stack, with all that came after it.
    pub fn release(&mut self, pointer: u64) {
        self.objects.truncate(decode(pointer).0.max(self.stack_start));
    }

    pub fn table(&mut self, variable: usize, start: *mut u8, bytes: usize) -> u64 {
        if self.objects[variable + 1].is_none() {
            self.objects[variable + 1] = Some(Object::whole(Some(variable), self.memories.len(), bytes));
            // SAFETY: it is a constant of the module, which stays loaded during the launch.
            self.memories.push(unsafe { Memory::borrowed(Extent { start, bytes }, Home::Constant, false) });
        }
        encode(variable + 1, 0)
    }

    pub fn forget(&mut self, pointer: u64) {
        if let Some(target) = self.target(pointer) {
            self.memories[target.object.memory].forget();
        }
    }

    /// `pointer + offset`, confined to the `bytes` at `pointer`. If those are out of bounds themselves, so is the result.
    pub fn narrow(&mut self, pointer: u64, bytes: usize, offset: u64) -> u64 {
        let Some(Target { object, offset: start }) = self.target(pointer) else { return pointer.wrapping_add(offset) };
        if !object.holds(start, 1) {
            return pointer;
        }
        let (bytes, origin) = (bytes.min(object.bytes - start as usize), object.origin - start);
        let row = Object { start: object.start + start as usize, bytes, origin, is_row: true, ..object };
        if FIRST_ROW + self.rows.len() == TRUSTED {
            // Pointers to the other rows may still be in use, and those to the last are the least likely to be.
            return pointer.wrapping_add(offset);
        }
        let number = *self.row_numbers.entry(row).or_insert_with(|| {
            self.rows.push(row);
            FIRST_ROW + self.rows.len() - 1
        });
        encode(number, 0).wrapping_add(offset)
    }

    /// `None` for a pointer to nothing that the watcher knows.
    #[inline]
    pub fn target(&self, pointer: u64) -> Option<Target> {
        let (number, offset) = decode(pointer);
        match self.objects.get(number) {
            Some(&Some(object)) => Some(Target { object, offset }),
            _ => self.unusual_target(pointer),
        }
    }

    #[cold]
    fn unusual_target(&self, pointer: u64) -> Option<Target> {
        let (number, offset) = decode(pointer);
        if number != 0 {
            return Some(Target { object: *self.rows.get(number.checked_sub(FIRST_ROW)?)?, offset });
        }
        let global = self.global_at(pointer as usize);
        let variables = self.objects.iter().flatten().filter(|object| object.memory >= self.globals);
        let whole = |(variable, memory): (_, usize)| Object::whole(variable, memory, self.memories[memory].bytes);
        let mut candidates =
            [(None, global)].into_iter().chain(variables.map(|object| (object.variable, object.memory))).map(whole);
        candidates.find_map(|object| {
            let offset = pointer as isize - self.memories[object.memory].address(0).addr() as isize;
            object.holds(offset, 1).then_some(Target { object, offset })
        })
    }

    /// The plain address, for code that compares it or that the watcher cannot see into.
    pub fn real(&self, pointer: u64, lane: usize) -> u64 {
        match self.target(pointer) {
            Some(target) => {
                self.memories[target.object.memory].address(target.position(lane)).expose_provenance() as u64
            }
            None => trusted_address(pointer).unwrap_or(pointer),
        }
    }

    /// As `real`, for code that may write anywhere in the object.
    pub fn lend(&mut self, pointer: u64, lane: usize) -> u64 {
        if let Some(target) = self.target(pointer) {
            let (start, memory) =
                (Target { offset: 0, ..target }.position(lane), &mut self.memories[target.object.memory]);
            match start..memory.bytes.min(start + target.object.bytes) {
                range if range.is_empty() => {}
                range if memory.has_taints() => memory.taints.cells(range).fill(stored(0)),
                range if memory.home == Home::Global => memory.save(range),
                _ => {}
            }
        }
        self.real(pointer, lane)
    }

    /// Puts global memory back as it was before the launch.
    pub fn undo(&mut self) {
        self.memories[..self.globals].iter_mut().for_each(Memory::undo);
    }
}

impl Object {
    fn whole(variable: Option<usize>, memory: usize, bytes: usize) -> Self {
        Self { variable, memory, start: 0, bytes, origin: 0, stride: 0, is_row: false }
    }

    #[inline]
    pub fn holds(&self, offset: isize, bytes: usize) -> bool {
        bytes <= self.bytes && offset as usize <= self.bytes - bytes
    }
}

impl Target {
    /// The offset in the object's memory.
    #[inline]
    pub fn position(&self, lane: usize) -> usize {
        (self.object.start + lane * self.object.stride).wrapping_add_signed(self.offset)
    }
}

pub fn trusted_address(pointer: u64) -> Option<u64> {
    (decode(pointer).0 == TRUSTED).then_some(pointer & ((1 << NUMBER_SHIFT) - 1))
}

fn encode(number: usize, offset: isize) -> u64 {
    ((number as u64) << NUMBER_SHIFT | BIAS).wrapping_add_signed(offset as i64)
}

#[inline]
fn decode(pointer: u64) -> (usize, isize) {
    ((pointer >> NUMBER_SHIFT) as usize, (pointer & ((1 << NUMBER_SHIFT) - 1)) as isize - BIAS as isize)
}

/// Joins the extents that overlap, and sorts them. Each comes with whether it is written.
fn merged(mut extents: Vec<(Extent, bool)>) -> Vec<(Extent, bool)> {
    extents.sort_by_key(|(extent, _)| extent.start);
    extents.dedup_by(|(next, is_next_written), (joined, is_written)| {
        let distance = next.start.addr() - joined.start.addr();
        let overlaps = distance < joined.bytes.max(1);
        if overlaps {
            joined.bytes = joined.bytes.max(distance + next.bytes);
            *is_written |= *is_next_written;
        }
        overlaps
    });
    extents
}
