//! Copies between host and device that run while the host goes on.

use std::fmt;
use std::ops::DerefMut;
use std::rc::Rc;

use bytemuck::Pod;

use super::{Event, Stream};
use crate::{Memory, Pinned, Result};

/// Host memory that a [`Transfer`] can own: a `Vec` or a [`Pinned`].
pub trait HostBuffer<T>: DerefMut<Target = [T]> + sealed::Sealed + 'static {}

mod sealed {
    pub trait Sealed {}
}

impl<T> sealed::Sealed for Vec<T> {}
impl<T: Pod> HostBuffer<T> for Vec<T> {}
impl<T: Pod> sealed::Sealed for Pinned<T> {}
impl<T: Pod> HostBuffer<T> for Pinned<T> {}

/// A copy in progress, which owns its host buffer. It may be dropped: the stream then keeps the buffer as long as needed.
pub struct Transfer<H: 'static> {
    /// `None` once it has been handed back.
    host: Option<H>,
    done: Event,
}

impl<H> Transfer<H> {
    pub(super) fn start<T: Pod>(stream: &Stream, memory: &Memory<T>, mut host: H, to_device: bool) -> Result<Self>
    where
        H: HostBuffer<T>,
    {
        memory.same_length(host.len())?;
        let view = memory.view();
        let address = host.as_mut_ptr().cast::<u8>();
        // SAFETY: the buffer is as long as the view, and its elements do not move with it. Nobody can reach it until
        // the copy has finished: it goes to the transfer or, after a failure, to the queue.
        let started =
            unsafe { if to_device { view.start_write(stream, address) } else { view.start_read(stream, address) } };
        match started.and_then(|()| stream.event()) {
            Ok(done) => Ok(Self { host: Some(host), done }),
            Err(error) => {
                stream.queue.keep(Rc::new(host));
                Err(error)
            }
        }
    }

    /// Waits for the copy, and hands the host buffer back.
    pub fn wait(mut self) -> Result<H> {
        self.done.wait()?;
        Ok(self.host.take().expect("only `wait` and `drop` take the buffer"))
    }

    /// The event that happens when the copy has finished.
    pub fn event(&self) -> &Event {
        &self.done
    }
}

impl<H> Drop for Transfer<H> {
    fn drop(&mut self) {
        if let (Some(host), Some(queue)) = (self.host.take(), self.done.marker.busy_queue()) {
            queue.keep(Rc::new(host));
        }
    }
}

impl<H> fmt::Debug for Transfer<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transfer").field(&self.done).finish()
    }
}
