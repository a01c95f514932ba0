//! What the pointers of instrumented code lead to.
//!
//! Such a pointer has the number of an object in its top 16 bits, and an offset in the rest. So wherever arithmetic
//! takes it, it is still judged by the object that it was made from. One whose number is zero is a plain address.

use std::ptr;

use rustc_hash::FxHashMap;

use super::aliases::Aliases;
use super::memory::Memory;
use super::taints::to_cell;
use crate::debug_info::{MemoryKind, SubKernel};
use crate::{Extent, Launch};

const NUMBER_SHIFT: u32 = 48;
const OFFSET_MASK: u64 = (1 << NUMBER_SHIFT) - 1;
/// This is added to each offset, which may be negative.
const OFFSET_BIAS: u64 = 1 << 47;
/// The numbers from here on are those of rows.
const FIRST_ROW: usize = 0xc000;
/// The number that `okl_unchecked` in `prelude.h` puts on a plain address.
const UNCHECKED: usize = 0xfffe;

/// The bytes that a pointer may reach: a variable, an argument, or a *row*, which is an array within one of those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    /// It is `None` for global memory that was reached by a plain address.
    pub variable: Option<usize>,
    pub memory: usize,
    /// Where its first byte is in that memory.
    pub start: usize,
    pub bytes: usize,
    /// Where element zero of the variable is, counted from the object's first byte.
    pub origin: isize,
    /// The distance between the lanes' copies of an `@exclusive` variable.
    lane_stride: usize,
    pub is_row: bool,
}

/// Where a pointer points: an offset in an object, which may be out of its bounds.
#[derive(Clone, Copy, Debug)]
pub struct Pointee {
    pub object: Object,
    pub offset: isize,
}

pub struct Objects {
    /// The global memories come first, sorted by address.
    pub memories: Vec<Memory>,
    global_count: usize,
    /// The objects by number. Variable `v` has the number `v + 1` if it is an argument or a constant. After all those
    /// comes a stack of the variables that are alive.
    objects: Vec<Option<Object>>,
    stack_start: usize,
    /// The memory that each position on the stack last had, which can mostly be used again.
    stack_memories: Vec<usize>,
    rows: Vec<Object>,
    row_numbers: FxHashMap<Object, usize>,
}

impl Objects {
    /// Also replaces each address among the launch's arguments with a pointer. Arguments that overlap share one memory.
    ///
    /// # Safety
    ///
    /// As [`Sanitizer::launch`](crate::Sanitizer::launch), for as long as the result lives.
    pub unsafe fn for_launch(launch: &Launch<'_>, sub_kernel: &SubKernel) -> Self {
        let mut memories = Vec::new();
        for (extent, is_written) in global_extents(launch, sub_kernel) {
            // SAFETY: the caller's promise.
            memories.push(unsafe { Memory::borrowed(extent, MemoryKind::Global, is_written) });
        }
        let stack_start = launch.debug_info.variables.len() + 1;
        let mut this = Self {
            global_count: memories.len(),
            memories,
            objects: vec![None; stack_start],
            stack_start,
            stack_memories: Vec::new(),
            rows: Vec::new(),
            row_numbers: FxHashMap::default(),
        };
        for (argument, pointer) in launch.pointers.iter().zip(&sub_kernel.pointers) {
            let address = argument.extent.start.addr();
            let memory = this.global_at(address);
            let start = address - this.memories[memory].address(0).addr();
            let whole = Object::whole(Some(pointer.variable), memory, argument.extent.bytes);
            let number = pointer.variable + 1;
            this.objects[number] = Some(Object { start, origin: argument.offset, ..whole });
            // SAFETY: the argument is a pointer, and the launch lets it be overwritten.
            unsafe {
                launch.arguments.add(argument.position).read().cast::<u64>().write(encode(number, argument.offset))
            };
        }
        for memory in 0..this.global_count {
            this.memories[memory].aliases = Aliases::of(&this, memory, sub_kernel).map(Box::new);
        }
        this
    }

    /// The position of the memory that an argument leads into.
    pub fn memory_of(&self, variable: usize) -> Option<usize> {
        Some(self.objects[variable + 1]?.memory)
    }

    /// The last global memory that starts at or before `address`. The first starts at zero.
    fn global_at(&self, address: usize) -> usize {
        self.memories[..self.global_count].partition_point(|memory| memory.address(0).addr() <= address) - 1
    }

    pub fn start_group(&mut self) {
        self.objects.truncate(self.stack_start);
        self.rows.clear();
        self.row_numbers.clear();
    }

    /// Puts a variable on the stack, and gives a pointer to it. If the numbers have run out, the pointer is null.
    pub fn allocate(&mut self, variable: usize, kind: MemoryKind, bytes: usize, copies: usize) -> u64 {
        let number = self.objects.len();
        if number >= FIRST_ROW {
            return 0;
        }
        let memory = self.stack_memory(number - self.stack_start, kind, bytes * copies.max(1));
        let lane_stride = if kind == MemoryKind::Exclusive { bytes } else { 0 };
        self.objects.push(Some(Object { lane_stride, ..Object::whole(Some(variable), memory, bytes) }));
        encode(number, 0)
    }

    /// Unwritten memory for this position on the stack.
    fn stack_memory(&mut self, position: usize, kind: MemoryKind, bytes: usize) -> usize {
        if position == self.stack_memories.len() {
            self.stack_memories.push(self.memories.len());
            self.memories.push(Memory::owned(bytes, kind));
        }
        let memory = &mut self.memories[self.stack_memories[position]];
        if memory.bytes == bytes && memory.kind == kind {
            memory.poison();
            memory.races.clear();
        } else {
            *memory = Memory::owned(bytes, kind);
        }
        self.stack_memories[position]
    }

    /// Takes a variable off the stack, with all that came after it.
    pub fn release(&mut self, pointer: u64) {
        let (number, _) = decode(pointer);
        self.objects.truncate(number.max(self.stack_start));
    }

    /// A pointer to a constant of the module, which lies at `start`.
    pub fn constant(&mut self, variable: usize, start: *mut u8, bytes: usize) -> u64 {
        let number = variable + 1;
        if self.objects[number].is_none() {
            self.objects[number] = Some(Object::whole(Some(variable), self.memories.len(), bytes));
            // SAFETY: the module stays loaded during the launch.
            self.memories.push(unsafe { Memory::borrowed(Extent { start, bytes }, MemoryKind::Constant, false) });
        }
        encode(number, 0)
    }

    /// Marks a variable as unwritten, when its declaration is reached.
    pub fn poison(&mut self, pointer: u64) {
        if let Some(pointee) = self.pointee(pointer) {
            self.memories[pointee.object.memory].poison();
        }
    }

    /// `pointer + offset`, confined to the `bytes` at `pointer`. If those are out of bounds themselves, so is the result.
    pub fn confine(&mut self, pointer: u64, bytes: usize, offset: u64) -> u64 {
        let Some(Pointee { object, offset: start }) = self.pointee(pointer) else {
            return pointer.wrapping_add(offset);
        };
        if !object.holds(start, 1) {
            return pointer;
        }
        if FIRST_ROW + self.rows.len() == UNCHECKED {
            // The numbers have run out, and pointers to the earlier rows may still be in use.
            return pointer.wrapping_add(offset);
        }
        let row = Object {
            start: object.start + start as usize,
            bytes: bytes.min(object.bytes - start as usize),
            origin: object.origin - start,
            is_row: true,
            ..object
        };
        let number = *self.row_numbers.entry(row).or_insert_with(|| {
            self.rows.push(row);
            FIRST_ROW + self.rows.len() - 1
        });
        encode(number, 0).wrapping_add(offset)
    }

    /// It is `None` for a pointer to nothing that the sanitizer knows.
    #[inline]
    pub fn pointee(&self, pointer: u64) -> Option<Pointee> {
        let (number, offset) = decode(pointer);
        match self.objects.get(number) {
            Some(&Some(object)) => Some(Pointee { object, offset }),
            _ => self.row_or_address(pointer),
        }
    }

    #[cold]
    fn row_or_address(&self, pointer: u64) -> Option<Pointee> {
        let (number, offset) = decode(pointer);
        if number != 0 {
            let row = self.rows.get(number.checked_sub(FIRST_ROW)?)?;
            return Some(Pointee { object: *row, offset });
        }
        let address = pointer as usize;
        if let Some(pointee) = self.address_within(address, None, self.global_at(address)) {
            return Some(pointee);
        }
        let mut variables = self.objects.iter().flatten().filter(|object| object.memory >= self.global_count);
        variables.find_map(|object| self.address_within(address, object.variable, object.memory))
    }

    fn address_within(&self, address: usize, variable: Option<usize>, memory: usize) -> Option<Pointee> {
        let object = Object::whole(variable, memory, self.memories[memory].bytes);
        let offset = address as isize - self.memories[memory].address(0).addr() as isize;
        object.holds(offset, 1).then_some(Pointee { object, offset })
    }

    /// The plain address, for code that compares it or that the sanitizer cannot see into.
    pub fn raw_address(&self, pointer: u64, lane: usize) -> u64 {
        let Some(pointee) = self.pointee(pointer) else { return unchecked_address(pointer).unwrap_or(pointer) };
        self.memories[pointee.object.memory].address(pointee.position(lane)).expose_provenance() as u64
    }

    /// As [`raw_address`](Self::raw_address), for code that may write anywhere in the object.
    pub fn escape(&mut self, pointer: u64, lane: usize) -> u64 {
        if let Some(Pointee { object, .. }) = self.pointee(pointer) {
            let memory = &mut self.memories[object.memory];
            let start = Pointee { object, offset: 0 }.position(lane);
            let range = start..memory.bytes.min(start + object.bytes);
            if !range.is_empty() && memory.has_taints() {
                memory.taints.cells(range).fill(to_cell(0));
            } else if !range.is_empty() && memory.kind == MemoryKind::Global {
                memory.save(range);
            }
        }
        self.raw_address(pointer, lane)
    }

    /// Puts global memory back as it was before the launch.
    pub fn undo(&mut self) {
        for memory in &mut self.memories[..self.global_count] {
            memory.undo();
        }
    }
}

impl Object {
    fn whole(variable: Option<usize>, memory: usize, bytes: usize) -> Self {
        Self { variable, memory, start: 0, bytes, origin: 0, lane_stride: 0, is_row: false }
    }

    /// Whether `bytes` bytes from `offset` are within it. A negative offset counts as a huge one.
    #[inline]
    pub fn holds(&self, offset: isize, bytes: usize) -> bool {
        bytes <= self.bytes && offset as usize <= self.bytes - bytes
    }
}

impl Pointee {
    /// The offset in the object's memory.
    #[inline]
    pub fn position(&self, lane: usize) -> usize {
        (self.object.start + lane * self.object.lane_stride).wrapping_add_signed(self.offset)
    }
}

/// The address in a pointer that foreign code made, which the sanitizer cannot judge.
pub fn unchecked_address(pointer: u64) -> Option<u64> {
    let (number, _) = decode(pointer);
    (number == UNCHECKED).then_some(pointer & OFFSET_MASK)
}

fn encode(number: usize, offset: isize) -> u64 {
    ((number as u64) << NUMBER_SHIFT | OFFSET_BIAS).wrapping_add_signed(offset as i64)
}

#[inline]
fn decode(pointer: u64) -> (usize, isize) {
    let number = (pointer >> NUMBER_SHIFT) as usize;
    let offset = (pointer & OFFSET_MASK) as isize - OFFSET_BIAS as isize;
    (number, offset)
}

/// The global memory that a launch can reach, sorted and with overlaps joined. Each part comes with whether it may be
/// written. The first part is empty, and stands for null.
fn global_extents(launch: &Launch<'_>, sub_kernel: &SubKernel) -> Vec<(Extent, bool)> {
    let mut extents = vec![(Extent { start: ptr::null_mut(), bytes: 0 }, false)];
    for (argument, pointer) in launch.pointers.iter().zip(&sub_kernel.pointers) {
        extents.push((argument.extent, pointer.is_written));
    }
    if sub_kernel.follows_stored_pointers {
        extents.extend((launch.allocations)().into_iter().map(|extent| (extent, true)));
    }
    extents.sort_by_key(|(extent, _)| extent.start);

    let mut joined: Vec<(Extent, bool)> = Vec::new();
    for (extent, is_written) in extents {
        if let Some((last, is_last_written)) = joined.last_mut() {
            let distance = extent.start.addr() - last.start.addr();
            if distance < last.bytes.max(1) {
                last.bytes = last.bytes.max(distance + extent.bytes);
                *is_last_written |= is_written;
                continue;
            }
        }
        joined.push((extent, is_written));
    }
    joined
}
