//! Records the launches of a `with` block.
//!
//! They are collected for the thread that makes them, and go to the runtime together at the end of the block. So the
//! device's mutex is never held while Python code runs, and other threads launch as usual.

use std::cell::RefCell;
use std::sync::Arc;

use occa_runtime::Kernel;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{Value, with_args};
use crate::device::Device;
use crate::foreign::{self, ForeignArray};
use crate::lock::{Guarded, SharedDevice};

/// The launches of an open `with` block.
struct Tape {
    device: Arc<SharedDevice>,
    launches: Vec<Launch>,
}

struct Launch {
    kernel: Arc<Guarded<Kernel>>,
    objects: Py<PyTuple>,
    values: Vec<Value>,
}

thread_local! {
    /// At most one for each device.
    static TAPES: RefCell<Vec<Tape>> = const { RefCell::new(Vec::new()) };
}

fn position(device: &Arc<SharedDevice>) -> Option<usize> {
    TAPES.with_borrow(|tapes| tapes.iter().position(|tape| Arc::ptr_eq(&tape.device, device)))
}

/// Whether this thread is recording on the device.
pub fn is_open(device: &Arc<SharedDevice>) -> bool {
    position(device).is_some()
}

/// Fails while this thread is recording, since `action` would run ahead of the launches before it.
pub fn refuse(device: &Arc<SharedDevice>, action: &str) -> PyResult<()> {
    if is_open(device) {
        return Err(PyValueError::new_err(format!("cannot {action} while recording: only launches can be recorded")));
    }
    Ok(())
}

/// `values` were made from `objects`.
pub fn add_launch(kernel: &Arc<Guarded<Kernel>>, objects: &Bound<'_, PyTuple>, values: Vec<Value>) {
    let index = position(kernel.device()).expect("the caller has seen that a recording is open");
    let launch = Launch { kernel: kernel.clone(), objects: objects.clone().unbind(), values };
    TAPES.with_borrow_mut(|tapes| tapes[index].launches.push(launch));
}

fn take_tape(device: &Arc<SharedDevice>) -> Option<Tape> {
    let index = position(device)?;
    Some(TAPES.with_borrow_mut(|tapes| tapes.remove(index)))
}

#[pyclass(frozen, module = "okl._native")]
pub struct Recording {
    recording: Guarded<occa_runtime::Recording>,
    /// Each array of another library, with what it was when it was recorded.
    arrays: Vec<(Py<PyAny>, ForeignArray)>,
}

#[pymethods]
impl Recording {
    #[staticmethod]
    fn start(device: &Device) -> PyResult<()> {
        refuse(&device.shared, "start another recording")?;
        TAPES.with_borrow_mut(|tapes| tapes.push(Tape { device: device.shared.clone(), launches: Vec::new() }));
        Ok(())
    }

    #[staticmethod]
    fn cancel(device: &Device) {
        take_tape(&device.shared);
    }

    #[staticmethod]
    fn end(py: Python<'_>, device: &Device) -> PyResult<Self> {
        let Some(Tape { device, mut launches }) = take_tape(&device.shared) else {
            return Err(PyValueError::new_err("a recording must end on the thread that started it"));
        };
        let to_record = &mut launches;
        let recording = device.run(py, move |state| {
            let recording = state.device.record(|| {
                for Launch { kernel, values, .. } in &*to_record {
                    // SAFETY: nothing runs yet.
                    with_args(state, values, |args| unsafe { kernel.get(state).launch(args) })?;
                }
                Ok(())
            })?;
            Ok(Guarded::new(state, recording))
        })?;

        let mut arrays: Vec<(Py<PyAny>, ForeignArray)> = Vec::new();
        for Launch { objects, values, .. } in launches {
            for (object, value) in objects.bind(py).iter().zip(values) {
                if let Value::Foreign(array) = value
                    && !arrays.iter().any(|(known, was)| object.is(known) && was.address == array.address)
                {
                    arrays.push((object.unbind(), array));
                }
            }
        }
        Ok(Self { recording, arrays })
    }

    fn replay(&self, py: Python<'_>) -> PyResult<()> {
        let device = self.recording.device();
        refuse(device, "replay")?;

        // Each library is asked again, since it may be using another stream by now.
        let mut values = Vec::with_capacity(self.arrays.len());
        for (object, was) in &self.arrays {
            match foreign::import(object.bind(py), device.location) {
                Ok(array) if array.address == was.address && array.bytes == was.bytes => {
                    values.push(Value::Foreign(array));
                }
                _ => return Err(PyValueError::new_err("an array has been resized or moved since it was recorded")),
            }
        }
        // SAFETY: as for a launch.
        device.run(py, |state| state.submit(&mut values, |state, _| unsafe { self.recording.get(state).replay() }))
    }
}
