//! Copies and fills of a [`View`].

use std::{ptr, slice};

use super::View;
use crate::backend::{Command, Region};
use crate::stream::Queue;
use crate::{Error, Result, Stream};

impl View {
    /// Runs `start` on the current stream and waits for it, even if it fails half way. A recording does not wait.
    pub fn blocking(&self, start: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let stream = Stream::current(self.context());
        let started = start(&stream);
        if stream.context.is_recording() {
            return started;
        }
        let finished = stream.queue.finish();
        started.and(finished)
    }

    /// # Safety
    ///
    /// `from` holds as many bytes as the view, which stay as they are until the copy has finished.
    pub unsafe fn start_write(&self, stream: &Stream, from: *const u8) -> Result<()> {
        let to = self.region();
        self.claim_for_transfer(stream, true)?;
        if to.bytes == 0 {
            return Ok(());
        }
        if let Some(address) = self.pinned_address() {
            stream.queue.finish()?;
            // SAFETY: both sides hold that many bytes, and the work that used the view has finished.
            unsafe { ptr::copy(from, address, to.bytes) };
            return Ok(());
        }
        // SAFETY: the region is in bounds and claimed, and the caller vouches for the host's side.
        unsafe { stream.context.submit(&stream.queue, &Command::Write { to, from }) }
    }

    /// # Safety
    ///
    /// `to` has room for the view, and nothing else uses it until the copy has finished.
    pub unsafe fn start_read(&self, stream: &Stream, to: *mut u8) -> Result<()> {
        let from = self.region();
        self.claim_for_transfer(stream, false)?;
        if from.bytes == 0 {
            return Ok(());
        }
        if let Some(address) = self.pinned_address() {
            stream.queue.finish()?;
            // SAFETY: both sides hold that many bytes, and the work that wrote the view has finished.
            unsafe { ptr::copy(address, to, from.bytes) };
            return Ok(());
        }
        // SAFETY: the region is in bounds and claimed, and the caller vouches for the host's side.
        unsafe { stream.context.submit(&stream.queue, &Command::Read { to, from }) }
    }

    fn claim_for_transfer(&self, stream: &Stream, writes: bool) -> Result<()> {
        stream.context.not_recording("copy between host and device")?;
        stream.context.access(&stream.queue, self, writes)
    }

    /// Starts a copy of `from`, which is as long as the view.
    pub fn copy_from(&self, stream: &Stream, from: &Self) -> Result<()> {
        stream.context.access(&stream.queue, from, false)?;
        stream.context.access(&stream.queue, self, true)?;
        if self.region().bytes == 0 || self.is_same(from) {
            return Ok(());
        }
        if self.overlaps(from) {
            return Err(Error::Invalid("cannot copy between slices that overlap".into()));
        }
        if let Some(address) = from.pinned_address() {
            // SAFETY: the source is as long as the view, and has been claimed.
            return unsafe { self.start_write(stream, address) };
        }
        if let Some(address) = self.pinned_address() {
            // SAFETY: the view is as long as the source, and has been claimed.
            return unsafe { from.start_read(stream, address) };
        }
        // SAFETY: both regions are in bounds, claimed, of one length and apart.
        unsafe { stream.context.submit(&stream.queue, &Command::Copy { to: self.region(), from: from.region() }) }
    }

    /// Starts repeating `pattern`, whose length divides the view's.
    pub fn fill(&self, stream: &Stream, pattern: &[u8]) -> Result<()> {
        stream.context.access(&stream.queue, self, true)?;
        let region = self.region();
        if region.bytes == 0 {
            return Ok(());
        }
        let Some(address) = self.pinned_address() else {
            // SAFETY: the region is in bounds and claimed.
            return unsafe { fill_on_device(stream, region, pattern) };
        };
        stream.context.not_recording("fill host memory")?;
        stream.queue.finish()?;
        // SAFETY: the view's bytes are initialised, and the work that used them has finished.
        let bytes = unsafe { slice::from_raw_parts_mut(address, region.bytes) };
        for element in bytes.chunks_exact_mut(pattern.len()) {
            element.copy_from_slice(pattern);
        }
        Ok(())
    }

    /// Brings the device's mirror of pinned memory up to date, before a kernel uses it.
    ///
    /// # Safety
    ///
    /// The view has been claimed on `queue`.
    #[cold]
    pub unsafe fn refresh_mirror(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.sync_mirror(queue, |to, from| Command::Write { to, from }) }
    }

    /// Brings pinned memory up to date, after a kernel has written the device's mirror of it.
    ///
    /// # Safety
    ///
    /// The view has been claimed for writing on `queue`.
    #[cold]
    pub unsafe fn write_mirror_back(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.sync_mirror(queue, |from, to| Command::Read { to, from }) }
    }

    unsafe fn sync_mirror(&self, queue: &Queue, copy: fn(Region, *mut u8) -> Command<'static>) -> Result<()> {
        self.context().not_recording("give host memory to an OpenCL kernel")?;
        match self.pinned_address() {
            // SAFETY: the mirror and the pinned memory are equally long, and the caller has claimed them.
            Some(address) if self.region().bytes > 0 => unsafe {
                self.context().submit(queue, &copy(self.region(), address))
            },
            _ => Ok(()),
        }
    }
}

/// Drivers repeat only bytes and words, so a longer pattern is written once and then doubled by copies.
///
/// # Safety
///
/// `region` is in bounds, is not empty, and has been claimed for writing.
unsafe fn fill_on_device(stream: &Stream, region: Region, pattern: &[u8]) -> Result<()> {
    // SAFETY: each command below stays within the region, and fills words only at multiples of four.
    let submit = |command: Command<'_>| unsafe { stream.context.submit(&stream.queue, &command) };
    let fill = |to: Region, piece: &[u8]| match *piece {
        [a, b, c, d] => submit(Command::FillWords { to, word: u32::from_ne_bytes([a, b, c, d]) }),
        _ => submit(Command::FillBytes { to, byte: piece[0] }),
    };

    let is_in_words = region.start.is_multiple_of(4) && pattern.len().is_multiple_of(4);
    let unit = if is_in_words { 4 } else { 1 };
    for piece in [&pattern[..1], &pattern[..unit]] {
        let repeats = pattern.chunks(piece.len()).all(|other| other == piece);
        if repeats {
            return fill(region, piece);
        }
    }

    for (index, piece) in pattern.chunks(unit).enumerate() {
        fill(region.part(index * unit, unit), piece)?;
    }
    let mut filled = pattern.len();
    while filled < region.bytes {
        let bytes = filled.min(region.bytes - filled);
        submit(Command::Copy { to: region.part(filled, bytes), from: region.part(0, bytes) })?;
        filled += bytes;
    }
    Ok(())
}
