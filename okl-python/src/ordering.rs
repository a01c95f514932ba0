//! Orders work with the streams of other libraries, and keeps their arrays alive until it is done.
//!
//! Work goes to the stream that its arrays' library is using, which needs no event. Where a second stream is involved,
//! the two wait for each other, before and after.
//!
//! The arrays stay with their library's stream in batches, each of which is released when one event has happened. So a
//! loop over the same small arrays makes no event at all.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Weak;
use std::time::Duration;
use std::{mem, ptr, thread};

use occa_runtime::{Device, Event, Mode, Result, Stream};
use pyo3::prelude::*;

use crate::arguments::Value;
use crate::foreign::{ForeignArray, LibraryStream};
use crate::lock::{SharedDevice, State};
use crate::stream;

/// A batch is closed when it has this many arrays or bytes.
const BATCH_ARRAYS: usize = 32;
const BATCH_BYTES: usize = 16 << 20;
/// The host waits rather than hold more than this fraction of the device's memory for earlier batches.
const HELD_FRACTION: u64 = 16;
/// A program that keeps making streams is waited for now and then, so that the old ones can go.
const MOST_STREAMS: usize = 128;
const RELEASE_INTERVAL: Duration = Duration::from_millis(10);

/// The streams of one device that work goes to outside a `with` block.
pub struct Streams {
    /// The first is the default stream.
    known: Vec<KnownStream>,
    closed: VecDeque<(Event, Batch)>,
    /// Whether arrays of other libraries are still in use when a launch returns.
    is_asynchronous: bool,
    has_releaser: bool,
}

struct KnownStream {
    stream: Stream,
    _owner: Option<Py<PyAny>>,
    open: Batch,
}

/// Arrays that queued work uses.
#[derive(Default)]
struct Batch {
    owners: Vec<Py<PyAny>>,
    bytes: usize,
}

impl State {
    /// Runs `work` with the current stream set to the right one for `values`, and holds their arrays for it.
    pub fn submit<R>(&mut self, values: &mut [Value], work: impl FnOnce(&Self, &[Value]) -> Result<R>) -> Result<R> {
        let involved = self.streams.involved(&self.device, values)?;
        let stream = match stream::entered(self) {
            Some(stream) => stream,
            None => self.streams.known[involved.first().copied().unwrap_or_default()].stream.clone(),
        };
        self.device.set_stream(&stream)?;

        for &index in &involved {
            order(&self.streams.known[index].stream, &stream)?;
        }
        // Work that fails may have queued part of itself, so what follows is needed either way.
        let result = work(self, values);
        for &index in &involved {
            order(&stream, &self.streams.known[index].stream)?;
            self.streams.hold(&self.device, index, values)?;
        }

        if !involved.is_empty() && foreign_arrays(values).any(|array| array.stream.is_unknown) {
            stream.finish()?;
        }
        if !self.streams.closed.is_empty() && !self.streams.has_releaser {
            let device = self.shared.clone();
            self.streams.has_releaser = thread::Builder::new().spawn(move || release_when_done(&device)).is_ok();
        }
        result
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Err(error) = self.streams.finish(&self.device) {
            log::warn!("closing {}: {error}", self.device.info());
        }
    }
}

impl Streams {
    /// On CUDA and HIP the default is the null stream, as it is for PyTorch and CuPy.
    pub fn new(device: &Device) -> Result<Self> {
        let is_asynchronous = matches!(device.mode(), Mode::Cuda | Mode::Hip);
        if is_asynchronous {
            // SAFETY: every context has the null stream, for as long as it lives.
            device.set_stream(&unsafe { device.wrap_stream(ptr::null_mut()) })?;
        }
        let default = KnownStream { stream: device.stream(), _owner: None, open: Batch::default() };
        Ok(Self { known: vec![default], closed: VecDeque::new(), is_asynchronous, has_releaser: false })
    }

    /// Waits for all work, and lets go of other libraries' arrays and streams.
    pub fn finish(&mut self, device: &Device) -> Result<()> {
        device.set_stream(&self.known[0].stream)?;
        let finished = device.finish();
        self.closed.clear();
        self.known.truncate(1);
        self.known[0].open = Batch::default();
        finished
    }

    /// The positions of the streams that the arrays' libraries are using, each once.
    fn involved(&mut self, device: &Device, values: &mut [Value]) -> Result<Vec<usize>> {
        let mut involved = Vec::new();
        if !self.is_asynchronous {
            return Ok(involved);
        }
        if self.known.len() > MOST_STREAMS {
            self.finish(device)?;
        }
        for array in foreign_arrays(values) {
            let index = self.position(device, &mut array.stream);
            if !involved.contains(&index) {
                involved.push(index);
            }
        }
        Ok(involved)
    }

    fn position(&mut self, device: &Device, wanted: &mut LibraryStream) -> usize {
        if let Some(index) = self.known.iter().position(|known| known.stream.as_raw() as usize == wanted.handle) {
            return index;
        }
        // SAFETY: the stream is of this device. PyTorch never destroys its own, and CuPy's is held through its owner.
        let stream = unsafe { device.wrap_stream(wanted.handle as *mut c_void) };
        self.known.push(KnownStream { stream, _owner: wanted.owner.take(), open: Batch::default() });
        self.known.len() - 1
    }

    /// Holds the arrays that belong to the stream at `index`, until the work that is now in it is done.
    fn hold(&mut self, device: &Device, index: usize, values: &mut [Value]) -> Result<()> {
        let KnownStream { stream, open, .. } = &mut self.known[index];
        let earlier_arrays = open.owners.len();
        let earlier_bytes = open.bytes;
        for array in foreign_arrays(values) {
            if array.stream.handle == stream.as_raw() as usize {
                open.add(array);
            }
        }
        if open.owners.len() < BATCH_ARRAYS && open.bytes < BATCH_BYTES {
            return Ok(());
        }
        if stream.is_capturing() {
            // Nothing has been queued, and the library that makes the graph looks after its memory.
            open.owners.truncate(earlier_arrays);
            open.bytes = earlier_bytes;
            return Ok(());
        }

        let event = stream.event()?;
        let batch = mem::take(open);
        self.release_finished();
        let made_room = self.wait_until_within(device.info().memory_bytes / HELD_FRACTION);
        self.closed.push_back((event, batch));
        made_room
    }

    /// Without this, a host that runs far ahead of the device would fill its memory with temporaries.
    fn wait_until_within(&mut self, limit: u64) -> Result<()> {
        let mut held: u64 = self.closed.iter().map(|(_, batch)| batch.bytes as u64).sum();
        while held > limit
            && let Some((event, batch)) = self.closed.front()
        {
            event.wait()?;
            held -= batch.bytes as u64;
            self.closed.pop_front();
        }
        Ok(())
    }

    /// A device that has failed runs nothing more, and its next wait reports the failure.
    fn release_finished(&mut self) {
        while self.closed.front().is_some_and(|(event, _)| event.is_done().unwrap_or(true)) {
            self.closed.pop_front();
        }
    }
}

impl Batch {
    fn add(&mut self, array: &mut ForeignArray) {
        let is_new = |owner: &mut Py<PyAny>| self.owners.iter().all(|held| held.as_ptr() != owner.as_ptr());
        if let Some(owner) = array.owner.take_if(is_new) {
            self.owners.push(owner);
            self.bytes += array.bytes;
        }
    }
}

/// Makes later work in `second` wait for the work that is now in `first`.
fn order(first: &Stream, second: &Stream) -> Result<()> {
    if first.as_raw() == second.as_raw() {
        return Ok(());
    }
    second.wait_for(&first.event()?)
}

fn foreign_arrays(values: &mut [Value]) -> impl Iterator<Item = &mut ForeignArray> {
    values.iter_mut().filter_map(|value| match value {
        Value::Foreign(array) => Some(array),
        _ => None,
    })
}

/// Releases the closed batches, so that large arrays are freed even if the program never calls us again.
fn release_when_done(device: &Weak<SharedDevice>) {
    loop {
        thread::sleep(RELEASE_INTERVAL);
        let Some(device) = device.upgrade() else { return };
        let (released, remaining) = device.with_state(|State { streams, .. }| {
            let before = streams.closed.len();
            streams.release_finished();
            streams.has_releaser = !streams.closed.is_empty();
            (before - streams.closed.len(), streams.closed.len())
        });
        if released > 0 {
            // Taking the interpreter's lock makes PyO3 release the objects that were dropped without it.
            Python::try_attach(|_| ());
        }
        if remaining == 0 {
            return;
        }
    }
}
