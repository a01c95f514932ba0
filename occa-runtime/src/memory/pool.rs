//! Reuses allocations.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::{Rc, Weak};

use bytemuck::Pod;

use super::{Buffer, View, byte_size};
use crate::context::Context;
use crate::{Error, Memory, Result, Stream};

/// Hands out memory, and keeps it for reuse when it is dropped, so that temporaries cost no driver call and no wait.
/// A live block never moves, and may outlive the pool.
///
/// ```
/// # use occa_runtime::Device;
/// let pool = Device::best()?.create_pool();
/// let first = pool.zeros::<f64>(1000)?.as_raw();
/// assert_eq!(pool.zeros::<f64>(990)?.as_raw(), first);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool {
    idle: Rc<FreeLists>,
    context: Rc<Context>,
    /// Whether its blocks hold the library's intermediate results, whose uses the user cannot order.
    is_internal: bool,
}

/// Idle buffers, by size. Each remembers its queued work, so its next user is ordered after its last.
#[derive(Default)]
pub(crate) struct FreeLists(RefCell<BTreeMap<usize, Vec<Rc<Buffer>>>>);

impl FreeLists {
    pub(super) fn put_back(&self, buffer: Rc<Buffer>) {
        self.0.borrow_mut().entry(buffer.bytes).or_default().push(buffer);
    }
}

/// Rounds up by at most an eighth, so that similar sizes share blocks.
fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 16).max(256))
}

impl Pool {
    pub(crate) fn new(context: Rc<Context>) -> Self {
        Self { idle: Rc::default(), context, is_internal: false }
    }

    pub(crate) fn internal(context: Rc<Context>, idle: Rc<FreeLists>) -> Self {
        Self { idle, context, is_internal: true }
    }

    /// `len` elements that hold zeros or whatever the block held last.
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Memory<T>> {
        self.context.not_recording("allocate")?;
        let bytes = byte_size::<T>(len)?;
        let class = size_class(bytes);
        let idle = self.idle.0.borrow_mut().get_mut(&class).and_then(Vec::pop);
        let buffer = match idle {
            Some(buffer) => buffer,
            None => self.grow(class).or_else(|error| {
                let Error::OutOfMemory { .. } = error else { return Err(error) };
                self.trim();
                self.grow(class)
            })?,
        };
        Ok(Memory::new(View::lease(&self.context, buffer, bytes, Rc::downgrade(&self.idle), self.is_internal)))
    }

    fn grow(&self, bytes: usize) -> Result<Rc<Buffer>> {
        let buffer = Buffer::allocate(&self.context, bytes)?;
        Memory::<u8>::new(View::lease(&self.context, buffer.clone(), bytes, Weak::new(), self.is_internal))
            .define_as_zeros()?;
        Ok(buffer)
    }

    /// `len` zeros, written on the current stream without waiting.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Memory<T>> {
        let memory = self.alloc(len)?;
        memory.view.fill(&Stream::current(&self.context), &[0])?;
        Ok(memory)
    }

    /// The bytes that it holds for reuse.
    pub fn idle_bytes(&self) -> u64 {
        self.idle.0.borrow().iter().map(|(bytes, buffers)| (bytes * buffers.len()) as u64).sum()
    }

    /// Gives the idle blocks back to the driver.
    pub fn trim(&self) {
        self.idle.0.take();
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pool({} idle bytes on {})", self.idle_bytes(), self.context.info)
    }
}
