//! One allocation by the driver.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use crate::backend::{Handle, Kind, Raw};
use crate::context::Context;
use crate::stream::{Queue, Tracked};
use crate::{Error, MemoryUsage, Mode, Result};

/// An allocation, with a record of the queued work that uses it.
pub(crate) struct Buffer {
    storage: Tracked<Storage>,
    /// Where the host finds it, if it is pinned host memory.
    pinned_address: Option<NonNull<u8>>,
    /// What it adds to the device's usage, which is nothing if it is foreign.
    pub bytes: usize,
    usage: Rc<Cell<MemoryUsage>>,
}

/// The driver's objects, which queued work keeps alive.
struct Storage {
    /// What kernels are given.
    handle: Handle,
    /// The pinned memory that `handle` mirrors, on a back end whose kernels cannot use host memory.
    mirrored: Option<Handle>,
}

impl Buffer {
    /// Allocates device memory. Its contents are undefined unless the device is the host.
    pub fn allocate(context: &Context, bytes: usize) -> Result<Rc<Self>> {
        if bytes == 0 {
            return Ok(Self::foreign(context, ptr::null_mut()));
        }
        let storage = Storage { handle: allocate_on_device(context, bytes)?, mirrored: None };
        Ok(Self::new(context, storage, None, bytes))
    }

    /// Allocates zeros in host memory that kernels can use.
    pub fn allocate_on_host(context: &Context, bytes: usize) -> Result<Rc<Self>> {
        if bytes == 0 || context.info.mode.is_host() {
            return Self::allocate(context, bytes);
        }
        let (raw, address) = context.allocating(|| context.backend.allocate_pinned(bytes))?;
        let pinned = Handle::own(&context.backend, Kind::Pinned, raw);
        // SAFETY: the allocation has that many bytes.
        unsafe { address.write_bytes(0, bytes) };

        // OpenCL 1.2 leaves it undefined what a kernel sees of a buffer that the host has mapped.
        let storage = if context.info.mode == Mode::OpenCl {
            Storage { handle: allocate_on_device(context, bytes)?, mirrored: Some(pinned) }
        } else {
            Storage { handle: pinned, mirrored: None }
        };
        Ok(Self::new(context, storage, NonNull::new(address), bytes))
    }

    /// Stands for memory that other code owns.
    pub fn foreign(context: &Context, raw: Raw) -> Rc<Self> {
        let storage = Storage { handle: Handle::foreign(&context.backend, raw), mirrored: None };
        Self::new(context, storage, None, 0)
    }

    /// Whether it is an ordinary allocation, which another device could take over.
    pub fn is_plain(&self) -> bool {
        self.bytes > 0 && self.pinned_address.is_none()
    }

    /// The same allocation as `heir`'s, which has the same address space. No work uses it, and `self` is not used again.
    pub fn hand_over(&self, heir: &Context) -> Rc<Self> {
        let storage = Storage { handle: self.storage.handle.hand_over(&heir.backend, self.bytes), mirrored: None };
        Self::new(heir, storage, None, self.bytes)
    }

    fn new(context: &Context, storage: Storage, pinned_address: Option<NonNull<u8>>, bytes: usize) -> Rc<Self> {
        let usage = context.usage.clone();
        usage.set(usage.get().grown(bytes));
        Rc::new(Self { storage: Tracked::new(storage), pinned_address, bytes, usage })
    }

    pub fn raw(&self) -> Raw {
        self.storage.handle.raw()
    }

    pub fn pinned_address(&self) -> Option<NonNull<u8>> {
        self.pinned_address
    }

    /// Whether kernels use a copy on the device, which must be kept in step with the pinned memory.
    #[inline]
    pub fn is_mirrored(&self) -> bool {
        self.storage.mirrored.is_some()
    }

    /// See [`Tracked::claim`].
    #[inline]
    pub fn claim(&self, queue: &Rc<Queue>, bytes: Range<usize>, writes: bool) -> Result<()> {
        self.storage.claim(queue, bytes, writes)
    }
}

fn allocate_on_device(context: &Context, bytes: usize) -> Result<Handle> {
    // Some drivers promise any amount, and fail only when it is used.
    if bytes as u64 > context.info.memory_bytes && !context.info.mode.is_host() {
        return Err(Error::out_of_memory(bytes));
    }
    let raw = context.allocating(|| context.backend.allocate(bytes))?;
    Ok(Handle::own(&context.backend, Kind::Buffer, raw))
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.usage.set(self.usage.get().shrunk(self.bytes));
        // Foreign memory is kept alive by its owner, so no queue needs to spend an event on it.
        if self.bytes == 0 {
            self.storage.forget_uses();
        }
    }
}
