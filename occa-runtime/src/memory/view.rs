//! Device memory as bytes: what `Memory<T>` is a typed shell over.

use std::cell::Cell;
use std::ops::Range;
use std::rc::{Rc, Weak};

use super::pool::Shelves;
use crate::backend::{Command, Handle, Kind, Raw, Region};
use crate::context::Context;
use crate::stream::{Queue, Tracked, overlap};
use crate::{Error, MemoryUsage, Result, Stream};

/// One allocation by the driver.
pub(crate) struct Buffer {
    handle: Tracked<Handle>,
    /// What it adds to the device's usage: nothing if it is foreign.
    pub bytes: usize,
    usage: Rc<Cell<MemoryUsage>>,
}

impl Buffer {
    /// Its contents are undefined unless the device is the host.
    pub fn allocate(context: &Rc<Context>, bytes: usize) -> Result<Rc<Self>> {
        if bytes == 0 {
            return Ok(Self::foreign(context, std::ptr::null_mut()));
        }
        // Some drivers promise any amount, and fail only when it is used.
        if bytes as u64 > context.info.memory_bytes && !context.info.mode.is_host() {
            return Err(Error::out_of_memory(bytes));
        }
        let raw = context.allocating(|| context.backend.allocate(bytes))?;
        let handle = Tracked::new(Handle::own(&context.backend, Kind::Buffer, raw));
        context.usage.set(context.usage.get().grown(bytes));
        Ok(Rc::new(Self { handle, bytes, usage: context.usage.clone() }))
    }

    pub fn foreign(context: &Rc<Context>, raw: Raw) -> Rc<Self> {
        let handle = Tracked::new(Handle::foreign(&context.backend, raw));
        Rc::new(Self { handle, bytes: 0, usage: context.usage.clone() })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.usage.set(self.usage.get().shrunk(self.bytes));
    }
}

/// A buffer in the user's hands, which all its slices share.
struct Lease {
    buffer: Rc<Buffer>,
    mapped: Cell<bool>,
    pool: Weak<Shelves>,
    context: Rc<Context>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.put_back(self.buffer.clone());
        }
    }
}

/// A range of bytes within a buffer.
#[derive(Clone)]
pub(crate) struct View {
    lease: Rc<Lease>,
    region: Region,
}

impl View {
    /// The first `bytes` of `buffer`, which goes back to `pool` afterwards if there is one.
    pub fn new(context: &Rc<Context>, buffer: Rc<Buffer>, bytes: usize, pool: Weak<Shelves>) -> Self {
        let region = Region { buffer: buffer.handle.raw(), start: 0, bytes };
        Self { lease: Rc::new(Lease { buffer, mapped: Cell::new(false), pool, context: context.clone() }), region }
    }

    #[inline]
    pub fn context(&self) -> &Rc<Context> {
        &self.lease.context
    }

    pub fn default_stream(&self) -> Stream {
        Stream { queue: self.context().default_queue.clone(), context: self.context().clone() }
    }

    #[inline]
    pub fn region(&self) -> Region {
        self.region
    }

    #[inline]
    fn range(&self) -> Range<usize> {
        self.region.start..self.region.start + self.region.bytes
    }

    /// The range is in bounds.
    pub fn part(&self, offset: usize, bytes: usize) -> Self {
        Self { lease: self.lease.clone(), region: self.region.part(offset, bytes) }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.region.buffer == other.region.buffer && overlap(&self.range(), &other.range())
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.lease, &other.lease) && self.range() == other.range()
    }

    #[inline]
    pub fn not_mapped(&self) -> Result<()> {
        if self.lease.mapped.get() { Err(Error::Mapped) } else { Ok(()) }
    }

    pub fn set_mapped(&self, mapped: bool) {
        self.lease.mapped.set(mapped);
    }

    #[inline]
    pub fn claim(&self, queue: &Rc<Queue>, writes: bool) -> Result<()> {
        self.lease.buffer.handle.claim(queue, self.range(), writes)
    }

    /// # Safety
    ///
    /// `from` holds as many bytes as the view, which stay as they are until the copy has finished.
    pub unsafe fn start_write(&self, stream: &Stream, from: *const u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.start_transfer(stream, Command::Write { to: self.region, from }, true) }
    }

    /// # Safety
    ///
    /// `to` has room for the view, and nothing else uses it until the copy has finished.
    pub unsafe fn start_read(&self, stream: &Stream, to: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.start_transfer(stream, Command::Read { to, from: self.region }, false) }
    }

    unsafe fn start_transfer(&self, stream: &Stream, command: Command<'_>, writes: bool) -> Result<()> {
        stream.context.not_recording("copy between host and device")?;
        stream.context.access(&stream.queue, self, writes)?;
        if self.region.bytes == 0 {
            return Ok(());
        }
        // SAFETY: the region is in bounds and claimed, and the caller vouches for the host's side.
        unsafe { stream.context.submit(&stream.queue, &command) }
    }

    /// Runs `start` on the default stream and waits for it, even if it fails half way. A recording does not wait.
    pub fn blocking(&self, start: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let stream = self.default_stream();
        let started = start(&stream);
        if stream.context.is_recording() { started } else { started.and(stream.queue.finish()) }
    }

    /// `from` is as long as the view.
    pub fn copy_from(&self, stream: &Stream, from: &Self) -> Result<()> {
        stream.context.access(&stream.queue, from, false)?;
        stream.context.access(&stream.queue, self, true)?;
        if self.region.bytes == 0 || self.is_same(from) {
            return Ok(());
        }
        if self.overlaps(from) {
            return Err(Error::Invalid("cannot copy between slices that overlap".into()));
        }
        // SAFETY: both regions are in bounds, claimed, of one length and apart.
        unsafe { stream.context.submit(&stream.queue, &Command::Copy { to: self.region, from: from.region }) }
    }

    /// Repeats `pattern`, whose length divides the view's. Drivers repeat only bytes and words, so a longer pattern is
    /// written once and then doubled by copies.
    pub fn fill(&self, stream: &Stream, pattern: &[u8]) -> Result<()> {
        stream.context.access(&stream.queue, self, true)?;
        let all = self.region;
        if all.bytes == 0 {
            return Ok(());
        }
        // SAFETY: each command below stays within the claimed region, and fills words only at multiples of four.
        let submit = |command: Command<'_>| unsafe { stream.context.submit(&stream.queue, &command) };
        let unit = if all.start.is_multiple_of(4) && pattern.len().is_multiple_of(4) { 4 } else { 1 };
        let fill = |to: Region, piece: &[u8]| match *piece {
            [a, b, c, d] => submit(Command::FillWords { to, word: u32::from_ne_bytes([a, b, c, d]) }),
            _ => submit(Command::FillBytes { to, byte: piece[0] }),
        };
        for piece in [&pattern[..1], &pattern[..unit]] {
            if pattern.chunks(piece.len()).all(|other| other == piece) {
                return fill(all, piece);
            }
        }
        pattern.chunks(unit).enumerate().try_for_each(|(index, piece)| fill(all.part(index * unit, unit), piece))?;
        let mut filled = pattern.len();
        while filled < all.bytes {
            let bytes = filled.min(all.bytes - filled);
            submit(Command::Copy { to: all.part(filled, bytes), from: all.part(0, bytes) })?;
            filled += bytes;
        }
        Ok(())
    }
}
