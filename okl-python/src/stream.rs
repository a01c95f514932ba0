//! The user's own streams, and which of them each thread has entered.

use std::cell::RefCell;
use std::sync::Arc;

use pyo3::prelude::*;

use crate::device::Device;
use crate::lock::{Guarded, State};
use crate::recording;

type SharedStream = Arc<Guarded<occa_runtime::Stream>>;

thread_local! {
    /// The streams of this thread's open `with` blocks, of all devices, innermost last.
    static ENTERED: RefCell<Vec<SharedStream>> = const { RefCell::new(Vec::new()) };
}

/// The stream of the device that this thread entered last.
pub fn entered(state: &State) -> Option<occa_runtime::Stream> {
    ENTERED.with_borrow(|streams| {
        let stream = streams.iter().rfind(|stream| stream.belongs_to(state))?;
        Some(stream.get(state).clone())
    })
}

#[pyclass(frozen, module = "okl._native")]
pub struct Stream(SharedStream);

#[pymethods]
impl Stream {
    #[new]
    fn new(py: Python<'_>, device: &Device) -> PyResult<Self> {
        let stream = device.shared.run(py, |state| Ok(Guarded::new(state, state.device.create_stream()?)))?;
        Ok(Self(Arc::new(stream)))
    }

    fn enter(&self) {
        ENTERED.with_borrow_mut(|streams| streams.push(self.0.clone()));
    }

    fn exit(&self) {
        ENTERED.with_borrow_mut(|streams| {
            if let Some(index) = streams.iter().rposition(|stream| Arc::ptr_eq(stream, &self.0)) {
                streams.remove(index);
            }
        });
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        let device = self.0.device();
        recording::refuse(device, "wait for a stream")?;
        device.run(py, |state| self.0.get(state).finish())
    }
}
