//! Page-locked host memory.

use std::ops::{Deref, DerefMut};
use std::{fmt, ptr};

use bytemuck::Pod;

use super::byte_size;
use crate::Result;
use crate::backend::{Handle, Kind};
use crate::context::Context;

/// A host array that the device copies at full speed, and while the host goes on. It is used as a slice.
///
/// ```
/// # use occa_runtime::Device;
/// let device = Device::best()?;
/// let memory = device.upload(&[1.5_f32, 2.5])?;
/// let transfer = device.create_stream()?.read(&memory, device.pinned(2)?)?;
/// assert_eq!(*transfer.wait()?, [1.5, 2.5]);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
pub struct Pinned<T: Pod> {
    elements: *mut [T],
    _handle: Handle,
}

impl<T: Pod> Pinned<T> {
    pub(crate) fn zeros(context: &Context, len: usize) -> Result<Self> {
        let bytes = byte_size::<T>(len)?;
        let (raw, address) = context.allocating(|| context.backend.allocate_pinned(bytes.max(1)))?;
        let _handle = Handle::own(&context.backend, Kind::Pinned, raw);
        // SAFETY: the allocation has that many bytes.
        unsafe { address.write_bytes(0, bytes) };
        Ok(Self { elements: ptr::slice_from_raw_parts_mut(address.cast(), len), _handle })
    }
}

impl<T: Pod> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are live, aligned and initialised, and the device uses them only while a transfer owns this.
        unsafe { &*self.elements }
    }
}

impl<T: Pod> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.elements }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
