//! Finds the memory of another library's array, without copying it.

pub mod buffer;
mod tensor;

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;

use crate::dlpack::Location;
use crate::dtypes::Element;

/// An array of another library.
pub struct ForeignArray {
    pub address: usize,
    pub bytes: usize,
    pub element: Element,
    /// Whether it is in C's order, with no gaps.
    pub is_contiguous: bool,
    pub is_writable: bool,
    /// Keeps the memory alive. A stream takes it away to hold it for longer than the call.
    pub owner: Option<Py<PyAny>>,
    pub stream: LibraryStream,
}

/// The stream on which a GPU array's library puts its work. The default is the null stream.
#[derive(Default)]
pub struct LibraryStream {
    pub handle: usize,
    /// Keeps the stream alive, if its library would destroy it.
    pub owner: Option<Py<PyAny>>,
    /// The library does not say where its later work goes, so a launch must have finished when it returns.
    pub is_unknown: bool,
}

/// Why an object cannot serve as an array.
pub enum Refusal {
    NotAnArray,
    Elsewhere(Location),
    /// Its library raised this.
    Failed(PyErr),
}

impl From<PyErr> for Refusal {
    fn from(error: PyErr) -> Self {
        Self::Failed(error)
    }
}

/// Describes `object`, whose memory must be at `wanted`. It takes the cheapest protocol that the object has.
pub fn import(object: &Bound<'_, PyAny>, wanted: Option<Location>) -> Result<ForeignArray, Refusal> {
    let py = object.py();
    let has_buffer = buffer::is_offered(object);
    let has_dlpack = || object.hasattr(intern!(py, "__dlpack_device__"));

    if has_buffer && wanted == Some(Location::HOST) {
        match buffer::import(object) {
            Ok(array) => return Ok(array),
            // CuPy and JAX offer a buffer, but refuse it for an array on a GPU. DLPack says where that is.
            Err(error) if error.is_instance_of::<PyException>(py) && has_dlpack()? => {}
            Err(error) => return Err(error.into()),
        }
    }
    if let Some(array) = tensor::import_through_c(object, wanted)? {
        return Ok(array);
    }
    if has_dlpack()? {
        return tensor::import_through_python(object, wanted);
    }
    Err(if has_buffer { Refusal::Elsewhere(Location::HOST) } else { Refusal::NotAnArray })
}
