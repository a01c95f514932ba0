//! Device memory lent to the host.

use std::ops::{Deref, DerefMut};
use std::{fmt, mem, slice};

use bytemuck::Pod;

use crate::{Memory, Result};

/// The elements of a [`Memory`] as a slice. It owns the allocation, so it outlives the `Memory` and the `Device`.
///
/// On the CPU it is the memory itself. Elsewhere it is a copy, which is written back on drop if it was changed.
///
/// ```
/// # use occa_runtime::Device;
/// let memory = Device::best()?.zeros::<u32>(3)?;
/// let mut mapping = memory.map()?;
/// mapping[1] = 7;
/// assert!(memory.to_vec().is_err());
/// mapping.unmap()?;
/// assert_eq!(memory.to_vec()?, [0, 7, 0]);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
pub struct Mapping<T: Pod> {
    memory: Memory<T>,
    copy: Option<Vec<T>>,
    changed: bool,
}

impl<T: Pod> Mapping<T> {
    pub(super) fn new(memory: &Memory<T>) -> Result<Self> {
        let context = memory.view.context();
        context.not_recording("map memory")?;
        memory.view.not_mapped()?;
        let in_place = context.info.mode.is_host() && !memory.is_empty();
        let copy = if in_place { None } else { Some(memory.to_vec()?) };
        memory.view.set_mapped(true);
        Ok(Self { memory: memory.clone(), copy, changed: false })
    }

    /// Ends the mapping as dropping it does, but returns a failure to write back where dropping only logs it.
    pub fn unmap(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        self.memory.view.set_mapped(false);
        let (Some(copy), true) = (&self.copy, mem::take(&mut self.changed)) else { return Ok(()) };
        // The changes were made before any recording that is now under way, and must not be lost to it.
        self.memory.view.context().unrecorded(|| self.memory.write(copy))
    }
}

impl<T: Pod> Deref for Mapping<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: with no copy this is live, aligned, initialised host memory, which all else refuses while it is mapped.
        self.copy
            .as_deref()
            .unwrap_or_else(|| unsafe { slice::from_raw_parts(self.memory.as_raw().cast(), self.memory.len()) })
    }
}

impl<T: Pod> DerefMut for Mapping<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.changed = true;
        match &mut self.copy {
            Some(copy) => copy,
            // SAFETY: as in `deref`, and an allocation has one mapping at a time.
            None => unsafe { slice::from_raw_parts_mut(self.memory.as_raw().cast(), self.memory.len()) },
        }
    }
}

impl<T: Pod> Drop for Mapping<T> {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log::warn!("writing a mapping back: {error}");
        }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Mapping<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
