//! Memory that a device keeps for the intermediate results of scans, selections and sorts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bytemuck::Pod;

use crate::context::Context;
use crate::memory::{Buffer, View, byte_size};
use crate::{Memory, Result};

/// What an array is for. One operation uses each at most once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Keys,
    Values,
    Counts,
    /// The sums of a scan's tiles. Those are scanned in turn, one level further down.
    Sums(usize),
}

/// The largest array that has been needed for each purpose. Operations on different streams take turns with it.
#[derive(Default)]
pub(crate) struct Workspace(RefCell<HashMap<Purpose, Rc<Buffer>>>);

impl Workspace {
    /// Gives the memory back to the driver, once no queued work or recording needs it.
    pub fn release(&self) {
        self.0.take();
    }
}

/// `len` elements whose values are undefined.
pub(super) fn workspace<T: Pod>(context: &Rc<Context>, purpose: Purpose, len: usize) -> Result<Memory<T>> {
    let arrays = &context.helpers.workspace.0;
    let bytes = byte_size::<T>(len)?;
    let kept = arrays.borrow_mut().remove(&purpose).filter(|buffer| buffer.bytes >= bytes);
    let buffer = match kept {
        Some(buffer) => buffer,
        None => context.unrecorded(|| Buffer::allocate(context, bytes))?,
    };
    arrays.borrow_mut().insert(purpose, buffer.clone());
    Ok(Memory::new(View::internal(context, buffer, bytes)))
}
