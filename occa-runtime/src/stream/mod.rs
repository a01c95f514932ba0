//! Streams and events.

mod queue;
mod transfer;

use std::ffi::c_void;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use bytemuck::Pod;
pub(crate) use queue::{Marker, Queue, Tracked, overlap};
pub use transfer::{HostBuffer, Transfer};

use crate::context::Context;
use crate::{Memory, Result};

/// A queue of work that runs in order, alongside the host and other streams. A clone is the same stream, and dropping
/// the last one waits for its work.
///
/// Work on two streams overlaps unless it conflicts: where one writes bytes that the other uses, the later call waits
/// for the earlier one's stream. A kernel counts as using all of each [`Memory`] that it is given, and as writing
/// those that it does not declare `const`. Pass [slices](Memory::slice) to let two streams share one allocation.
///
/// ```
/// # use occa_runtime::Device;
/// let device = Device::best()?;
/// let memory = device.zeros::<f32>(3)?;
/// let copies = device.create_stream()?;
/// copies.write(&memory, vec![1.0, 2.0, 3.0])?;
/// // Kernels that do not use `memory` would run during the copy. This read waits for it.
/// assert_eq!(memory.to_vec()?, [1.0, 2.0, 3.0]);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    pub(crate) queue: Rc<Queue>,
    pub(crate) context: Rc<Context>,
}

impl Stream {
    pub(crate) fn current(context: &Rc<Context>) -> Self {
        Self { queue: context.queue(), context: context.clone() }
    }

    /// Starts a copy from the host into `memory`, which must be as long. Only a [`Pinned`](crate::Pinned) buffer is
    /// sure to be copied while the host goes on.
    pub fn write<T: Pod, H: HostBuffer<T>>(&self, memory: &Memory<T>, host: H) -> Result<Transfer<H>> {
        Transfer::start(self, memory, host, true)
    }

    /// Starts a copy of `memory` into a host buffer of the same length, which [`Transfer::wait`] hands back.
    pub fn read<T: Pod, H: HostBuffer<T>>(&self, memory: &Memory<T>, host: H) -> Result<Transfer<H>> {
        Transfer::start(self, memory, host, false)
    }

    /// Starts a copy into `memory` from host memory that the stream does not own.
    ///
    /// # Safety
    ///
    /// `host` points at as many elements as `memory` has, which stay as they are until the copy has finished.
    pub unsafe fn write_borrowed<T: Pod>(&self, memory: &Memory<T>, host: *const T) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { memory.view().start_write(self, host.cast()) }
    }

    /// Starts a copy of `memory` into host memory that the stream does not own.
    ///
    /// # Safety
    ///
    /// `host` has room for the elements of `memory`, and nothing else uses it until the copy has finished.
    pub unsafe fn read_borrowed<T: Pod>(&self, memory: &Memory<T>, host: *mut T) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { memory.view().start_read(self, host.cast()) }
    }

    /// Starts a copy within the device. The two must be of one length, and must not overlap.
    pub fn copy<T: Pod>(&self, to: &Memory<T>, from: &Memory<T>) -> Result<()> {
        to.same_length(from.len())?;
        to.view().copy_from(self, from.view())
    }

    /// Starts setting every element of `memory` to `value`.
    pub fn fill<T: Pod>(&self, memory: &Memory<T>, value: T) -> Result<()> {
        memory.view().fill(self, bytemuck::bytes_of(&value))
    }

    /// An event that happens when the work now in the stream has finished.
    pub fn event(&self) -> Result<Event> {
        self.context.not_recording("make an event")?;
        Ok(Event { marker: self.queue.mark()?, context: self.context.clone() })
    }

    /// Makes later work in this stream wait for `event`, and returns at once. Conflicts with work before the event
    /// are then settled, so this stream does not also wait for what its stream was given after it.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.context.not_recording("wait for an event")?;
        self.context.owns(&event.context, "event")?;
        self.queue.follow(&event.marker)
    }

    /// Waits until all work in the stream has finished.
    pub fn finish(&self) -> Result<()> {
        self.context.not_recording("wait for a stream")?;
        self.queue.finish()
    }

    /// Whether other code is capturing its work into a CUDA or HIP graph. Its events cannot be waited for meanwhile.
    #[doc(hidden)]
    pub fn is_capturing(&self) -> bool {
        // SAFETY: the stream is live.
        unsafe { self.context.backend.is_capturing(self.queue.raw()) }
    }

    /// The `CUstream`, `hipStream_t`, `cl_command_queue` or `sycl::queue *`; null on the CPU.
    pub fn as_raw(&self) -> *mut c_void {
        self.queue.raw()
    }
}

/// A point in a stream, to wait for or to measure from.
///
/// ```
/// # use occa_runtime::Device;
/// let device = Device::best()?;
/// let memory = device.zeros::<f32>(1 << 20)?;
/// let stream = device.stream();
/// let start = stream.event()?;
/// stream.fill(&memory, 1.0)?;
/// println!("the fill took {:?}", stream.event()?.duration_since(&start)?);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
pub struct Event {
    marker: Marker,
    context: Rc<Context>,
}

impl Event {
    /// Waits until it has happened.
    pub fn wait(&self) -> Result<()> {
        self.marker.wait()
    }

    /// Whether it has happened.
    pub fn is_done(&self) -> Result<bool> {
        self.marker.is_reached()
    }

    /// The `CUevent`, `hipEvent_t`, `cl_event` or `sycl::event *`; null on the CPU.
    pub fn as_raw(&self) -> *mut c_void {
        if self.context.info.mode.is_host() { std::ptr::null_mut() } else { self.marker.event.raw() }
    }

    /// Waits for both events, and gives the time between them by the device's clock: zero if `start` came later.
    pub fn duration_since(&self, start: &Self) -> Result<Duration> {
        self.context.owns(&start.context, "event")?;
        start.wait()?;
        self.wait()?;
        // SAFETY: both events are live, of this back end, and have happened.
        unsafe { self.context.backend.elapsed(start.marker.event.raw(), self.marker.event.raw()) }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:?} on {})", self.as_raw(), self.context.info)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:?} on {})", self.marker.event.raw(), self.context.info)
    }
}
