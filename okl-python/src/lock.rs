//! Lets any thread use a device, although the runtime's handles belong to one thread at a time.
//!
//! Each device has one mutex, and its handles are used, cloned and dropped only under it. No thread waits for that
//! mutex while it holds the interpreter's lock, and no Python code runs under it, so the two cannot deadlock. A Python
//! object that is dropped under the mutex is released by PyO3 once a thread holds the interpreter's lock again.

use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use occa_runtime::{Compiler, Device, DeviceInfo, Result};
use pyo3::prelude::*;

use crate::dlpack::Location;
use crate::ordering::Streams;
use crate::report;

/// An open device, as every Python object that was made from it holds it.
pub struct SharedDevice {
    pub info: DeviceInfo,
    pub compiler: Compiler,
    /// Where its memory is, or `None` if other libraries cannot share it.
    pub location: Option<Location>,
    /// Handles whose owners were dropped while another thread had the mutex.
    dropped: Mutex<Vec<Box<dyn Send>>>,
    state: Mutex<State>,
}

/// What the mutex guards. A reference to it shows that the mutex is held.
pub struct State {
    pub streams: Streams,
    pub device: Device,
    pub shared: Weak<SharedDevice>,
}

// SAFETY: all other handles of the device are `Guarded`, so they pass from thread to thread together with this.
unsafe impl Send for State {}

impl SharedDevice {
    /// `device` is the only handle so far.
    pub fn new(device: Device) -> Result<Arc<Self>> {
        let location = Location::of(device.info());
        let streams = Streams::new(&device)?;
        Ok(Arc::new_cyclic(|shared| Self {
            info: device.info().clone(),
            compiler: device.compiler().clone(),
            location,
            dropped: Mutex::default(),
            state: Mutex::new(State { streams, device, shared: shared.clone() }),
        }))
    }

    /// Runs `work` on the device while other Python threads go on, and raises its error.
    pub fn run<R: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut State) -> Result<R> + Send) -> PyResult<R> {
        let result = py.detach(|| self.with_state(work));
        report::outcome(py, result)
    }

    /// Runs `work` under the mutex. The thread must not hold the interpreter's lock.
    pub fn with_state<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let result = work(&mut state);
        self.release_dropped(&state);
        result
    }

    fn release_dropped(&self, _state: &State) {
        let handles = mem::take(&mut *self.dropped.lock().unwrap_or_else(PoisonError::into_inner));
        drop(handles);
    }
}

/// One of the runtime's handles, which can be reached only under its device's mutex.
pub struct Guarded<T: 'static> {
    handle: ManuallyDrop<T>,
    device: Arc<SharedDevice>,
}

// SAFETY: the handle is used and dropped only under the mutex.
unsafe impl<T> Send for Guarded<T> {}
// SAFETY: the same.
unsafe impl<T> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    /// `handle` was made from `state`, and holds no Python object.
    pub fn new(state: &State, handle: T) -> Self {
        let device = state.shared.upgrade().expect("the caller holds the device");
        Self { handle: ManuallyDrop::new(handle), device }
    }

    pub fn get<'a>(&'a self, state: &'a State) -> &'a T {
        assert!(self.belongs_to(state), "the handle is of another device");
        &self.handle
    }

    pub fn belongs_to(&self, state: &State) -> bool {
        ptr::eq(state.shared.as_ptr(), Arc::as_ptr(&self.device))
    }

    pub fn device(&self) -> &Arc<SharedDevice> {
        &self.device
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        struct Dropped<T>(T);
        // SAFETY: it is dropped under the mutex, or by the device's last owner.
        unsafe impl<T> Send for Dropped<T> {}

        // SAFETY: the field is not used again.
        let handle = Dropped(unsafe { ManuallyDrop::take(&mut self.handle) });
        self.device.dropped.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(handle));

        // This thread may hold the interpreter's lock, so it must not wait. If the mutex is taken, its holder cleans up.
        if let Ok(state) = self.device.state.try_lock() {
            self.device.release_dropped(&state);
        }
    }
}
