//! Device memory as bytes: what `Memory<T>` is a typed shell over.

use std::cell::Cell;
use std::ops::Range;
use std::rc::{Rc, Weak};

use super::Buffer;
use super::pool::FreeLists;
use crate::backend::Region;
use crate::context::Context;
use crate::stream::{Queue, overlap};
use crate::{Error, Result};

/// A buffer in the user's hands, which all its slices share.
struct Lease {
    buffer: Rc<Buffer>,
    mapped: Cell<bool>,
    /// The user does not know of it, and so cannot be left to order its uses on different streams.
    is_internal: bool,
    /// The pool that gets the buffer back, if there is one.
    pool: Weak<FreeLists>,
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
    /// The first `bytes` of `buffer`.
    pub fn new(context: &Rc<Context>, buffer: Rc<Buffer>, bytes: usize) -> Self {
        Self::lease(context, buffer, bytes, Weak::new(), false)
    }

    /// The first `bytes` of a buffer in which the library keeps intermediate results.
    pub fn internal(context: &Rc<Context>, buffer: Rc<Buffer>, bytes: usize) -> Self {
        Self::lease(context, buffer, bytes, Weak::new(), true)
    }

    /// The first `bytes` of `buffer`, which goes back to `pool` afterwards if there is one.
    pub(super) fn lease(
        context: &Rc<Context>,
        buffer: Rc<Buffer>,
        bytes: usize,
        pool: Weak<FreeLists>,
        is_internal: bool,
    ) -> Self {
        let region = Region { buffer: buffer.raw(), start: 0, bytes };
        let lease = Lease { buffer, mapped: Cell::new(false), is_internal, pool, context: context.clone() };
        Self { lease: Rc::new(lease), region }
    }

    #[inline]
    pub fn context(&self) -> &Rc<Context> {
        &self.lease.context
    }

    #[inline]
    pub fn region(&self) -> Region {
        self.region
    }

    #[inline]
    fn range(&self) -> Range<usize> {
        self.region.start..self.region.start + self.region.bytes
    }

    /// Where the host finds it, if it is pinned host memory.
    pub fn pinned_address(&self) -> Option<*mut u8> {
        let start = self.lease.buffer.pinned_address()?;
        Some(start.as_ptr().wrapping_add(self.region.start))
    }

    #[inline]
    pub fn is_mirrored(&self) -> bool {
        self.lease.buffer.is_mirrored()
    }

    /// Some of its bytes. The caller has checked the range.
    pub fn part(&self, offset: usize, bytes: usize) -> Self {
        Self { lease: self.lease.clone(), region: self.region.part(offset, bytes) }
    }

    /// Whether it is the only way to an ordinary allocation.
    pub fn is_sole_owner(&self) -> bool {
        let Lease { buffer, pool, .. } = &*self.lease;
        Rc::strong_count(&self.lease) == 1
            && Rc::strong_count(buffer) == 1
            && pool.strong_count() == 0
            && buffer.is_plain()
    }

    /// See [`Buffer::hand_over`]. It is the sole owner.
    pub fn hand_over(self, heir: &Rc<Context>) -> Self {
        let buffer = self.lease.buffer.hand_over(heir);
        Self { region: self.region, ..Self::new(heir, buffer, 0) }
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

    /// Keeps the buffer alive for the next commands on `queue`, and orders them after the work that they conflict with.
    #[inline]
    pub fn claim(&self, queue: &Rc<Queue>, writes: bool) -> Result<()> {
        let is_ordered_here = self.context().orders_streams.get() || self.lease.is_internal;
        // An empty range conflicts with nothing.
        let contested = if is_ordered_here { self.range() } else { 0..0 };
        self.lease.buffer.claim(queue, contested, writes)
    }
}
