//! Typed device memory.

#[cfg(feature = "ndarray")]
mod arrays;
mod buffer;
mod copy;
mod mapping;
mod moving;
mod pinned;
mod pool;
mod view;

use std::any::type_name;
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::rc::Rc;

pub(crate) use buffer::Buffer;
use bytemuck::{Pod, Zeroable};
pub use mapping::Mapping;
pub use moving::Parcel;
pub use pinned::Pinned;
pub(crate) use pool::FreeLists;
pub use pool::Pool;
pub(crate) use view::View;

use crate::context::Context;
use crate::{Device, Error, Result};

/// An array on a device. Clones, slices and casts share one allocation, which is freed when the last of them and the
/// last queued work have let go of it.
///
/// The methods here wait for earlier work on these elements, on any stream, and have finished when they return.
/// [`Stream`](crate::Stream) has the forms that do not wait. To copy a range, take a [slice](Self::slice).
///
/// ```
/// # use occa_runtime::Device;
/// let memory = Device::best()?.upload(&[1, 2, 3, 4, 5])?;
/// memory.slice(1..3)?.fill(0)?;
/// memory.slice(3..)?.write(&[8, 9])?;
/// assert_eq!(memory.to_vec()?, [1, 0, 0, 8, 9]);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
pub struct Memory<T> {
    view: View,
    element: PhantomData<T>,
}

/// A byte of no particular type. A kernel takes `Memory<Untyped>` for any pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Untyped(pub u8);

// SAFETY: it is a transparent `u8`.
unsafe impl Zeroable for Untyped {}
// SAFETY: it is a transparent `u8`.
unsafe impl Pod for Untyped {}

/// How much device memory a [`Device`]'s allocations and pools hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// Now.
    pub bytes: u64,
    /// The most at any one time.
    pub peak_bytes: u64,
}

impl MemoryUsage {
    fn grown(self, by: usize) -> Self {
        let bytes = self.bytes + by as u64;
        Self { bytes, peak_bytes: self.peak_bytes.max(bytes) }
    }

    fn shrunk(self, by: usize) -> Self {
        Self { bytes: self.bytes - by as u64, ..self }
    }
}

/// The size of `len` elements.
pub(crate) fn byte_size<T>(len: usize) -> Result<usize> {
    const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 64, "an element needs a size, and alignment of at most 64") };
    let bytes = len.saturating_mul(size_of::<T>());
    if isize::try_from(bytes).is_ok() { Ok(bytes) } else { Err(Error::out_of_memory(bytes)) }
}

impl<T: Pod> Memory<T> {
    pub(crate) fn new(view: View) -> Self {
        Self { view, element: PhantomData }
    }

    /// The caller must set every element before the user sees it, unless the device is the host.
    pub(crate) fn undefined(context: &Rc<Context>, len: usize) -> Result<Self> {
        let bytes = byte_size::<T>(len)?;
        Ok(Self::new(View::new(context, Buffer::allocate(context, bytes)?, bytes)))
    }

    /// Makes a new allocation hold zeros.
    pub(crate) fn define_as_zeros(&self) -> Result<()> {
        if self.view.context().info.mode.is_host() { Ok(()) } else { self.fill(T::zeroed()) }
    }

    #[inline]
    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    pub(crate) fn same_length(&self, other: usize) -> Result<()> {
        if self.len() != other {
            return Err(Error::Invalid(format!("the lengths differ: {} elements and {other}", self.len())));
        }
        Ok(())
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.region().bytes / size_of::<T>()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that it is on.
    pub fn device(&self) -> Device {
        Device { context: self.view.context().clone() }
    }

    /// Some of its elements, sharing their storage. The range may start anywhere.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        if start > end || end > self.len() {
            return Err(Error::Invalid(format!("the range {start}..{end} is not within {} elements", self.len())));
        }
        Ok(Self::new(self.view.part(start * size_of::<T>(), (end - start) * size_of::<T>())))
    }

    /// The same bytes as another type, whose size must divide their number and whose alignment their start must have.
    pub fn cast<U: Pod>(&self) -> Result<Memory<U>> {
        let region = self.view.region();
        let size = byte_size::<U>(1)?;
        let name = type_name::<U>();
        if !region.bytes.is_multiple_of(size) {
            return Err(Error::Invalid(format!("{} bytes are not a whole number of `{name}`", region.bytes)));
        }
        if !self.is_aligned_to(align_of::<U>()) {
            return Err(Error::Invalid(format!("a slice at byte {} is not aligned for `{name}`", region.start)));
        }
        Ok(Memory::new(self.view.clone()))
    }

    fn is_aligned_to(&self, alignment: usize) -> bool {
        let region = self.view.region();
        // Foreign host memory may start anywhere, and a mapping hands out references into it.
        let start = if self.view.context().info.mode.is_host() { region.address().addr() } else { region.start };
        start.is_multiple_of(alignment)
    }

    /// Copies `host`, which must be as long, to the device. When it returns, every stream and foreign queue sees the data.
    pub fn write(&self, host: &[T]) -> Result<()> {
        self.same_length(host.len())?;
        // SAFETY: the lengths agree, and `host` is borrowed until the copy has finished.
        self.view.blocking(|stream| unsafe { self.view.start_write(stream, host.as_ptr().cast()) })
    }

    /// Copies the elements into `host`, which must be as long.
    pub fn read(&self, host: &mut [T]) -> Result<()> {
        self.same_length(host.len())?;
        // SAFETY: the lengths agree, any bytes are a `T`, and `host` is borrowed until the copy has finished.
        self.view.blocking(|stream| unsafe { self.view.start_read(stream, host.as_mut_ptr().cast()) })
    }

    /// Copies the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut host = Vec::<T>::new();
        host.try_reserve_exact(self.len()).map_err(|_| Error::out_of_memory(self.view.region().bytes))?;
        // SAFETY: the vector has room for the view, and outlives the copy.
        self.view.blocking(|stream| unsafe { self.view.start_read(stream, host.as_mut_ptr().cast()) })?;
        // SAFETY: the copy set every byte, and any bytes are a `T`.
        unsafe { host.set_len(self.len()) };
        Ok(host)
    }

    /// Copies `other`, which must be as long and must not overlap. It may be on another device, of any mode.
    pub fn copy_from(&self, other: &Self) -> Result<()> {
        if !Rc::ptr_eq(self.view.context(), other.view.context()) {
            return self.copy_from_other_device(other);
        }
        self.view.blocking(|stream| stream.copy(self, other))
    }

    /// Sets every element to `value`.
    pub fn fill(&self, value: T) -> Result<()> {
        self.view.blocking(|stream| stream.fill(self, value))
    }

    /// Lends the elements to the host. Until the mapping is dropped, any other use of the allocation is an error.
    pub fn map(&self) -> Result<Mapping<T>> {
        Mapping::new(self)
    }

    /// The address of the first element, or on OpenCL the whole allocation's `cl_mem`, in which this starts at
    /// [`byte_offset`](Self::byte_offset). Foreign code must order its own work against ours.
    pub fn as_raw(&self) -> *mut c_void {
        let region = self.view.region();
        if self.view.context().info.mode == crate::Mode::OpenCl { region.buffer } else { region.address().cast() }
    }

    /// Where the host can read and write its elements: on the CPU, and for [`Device::host_memory`]. The host must
    /// order its own accesses against queued work.
    pub fn host_address(&self) -> Option<*mut T> {
        if self.view.context().info.mode.is_host() {
            return Some(self.view.region().address().cast());
        }
        self.view.pinned_address().map(<*mut u8>::cast)
    }

    /// How far into its allocation it starts.
    pub fn byte_offset(&self) -> usize {
        self.view.region().start
    }
}

impl<T> Clone for Memory<T> {
    fn clone(&self) -> Self {
        Self { view: self.view.clone(), element: PhantomData }
    }
}

impl<T: Pod> fmt::Debug for Memory<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory([{}; {}] on {})", type_name::<T>(), self.len(), self.view.context().info)
    }
}
