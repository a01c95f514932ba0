//! Our own device arrays.

use std::slice;
use std::sync::Arc;

use occa_runtime::{Memory, Untyped};
use pyo3::exceptions::{PyBufferError, PyMemoryError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::device::Device;
use crate::dlpack::{self, Tensor, Unversioned, Versioned};
use crate::dtypes::Element;
use crate::foreign::{ForeignArray, buffer};
use crate::lock::Guarded;
use crate::recording;

#[pyclass(frozen, subclass, module = "okl._native")]
pub struct Array {
    pub memory: Arc<Guarded<Memory<Untyped>>>,
    pub element: Element,
    #[pyo3(get, name = "_bytes")]
    pub bytes: usize,
    #[pyo3(get, name = "_shape")]
    shape: Vec<i64>,
}

#[pymethods]
impl Array {
    /// Allocates zeros. `dtype` is NumPy's.
    #[new]
    fn new(py: Python<'_>, device: &Device, shape: Vec<i64>, dtype: &Bound<'_, PyAny>) -> PyResult<Self> {
        let element = Element::of_dtype(dtype)?;
        if matches!(element, Element::Objects) {
            return Err(PyTypeError::new_err("an array on a device cannot hold Python objects"));
        }
        let mut bytes: usize = dtype.getattr(intern!(py, "itemsize"))?.extract()?;
        for &length in &shape {
            let length = usize::try_from(length).map_err(|_| PyValueError::new_err("a length is negative"))?;
            bytes = bytes.checked_mul(length).ok_or_else(|| PyMemoryError::new_err("the array is too large"))?;
        }
        let memory = device.shared.run(py, |state| {
            let memory = state.submit(&mut [], |state, _| state.device.zeros(bytes))?;
            Ok(Guarded::new(state, memory))
        })?;
        Ok(Self { memory: Arc::new(memory), element, bytes, shape })
    }

    fn _write(&self, py: Python<'_>, host: &Bound<'_, PyAny>) -> PyResult<()> {
        let host = self.counterpart(host)?;
        // SAFETY: the host's array has that many bytes, and lives until the copy has finished.
        let bytes = unsafe { slice::from_raw_parts(host.address as *const Untyped, host.bytes) };
        self.memory.device().run(py, |state| state.submit(&mut [], |state, _| self.memory.get(state).write(bytes)))
    }

    fn _read(&self, py: Python<'_>, host: &Bound<'_, PyAny>) -> PyResult<()> {
        let host = self.counterpart(host)?;
        // SAFETY: the host's array has that many bytes, and the caller has just made it.
        let bytes = unsafe { slice::from_raw_parts_mut(host.address as *mut Untyped, host.bytes) };
        self.memory.device().run(py, |state| state.submit(&mut [], |state, _| self.memory.get(state).read(bytes)))
    }

    /// DLPack's device type and number, if other libraries can share it.
    #[getter]
    fn _location(&self) -> Option<(i32, i32)> {
        self.memory.device().location.map(|location| (location.kind, location.number))
    }

    /// The device is waited for, which orders the array with every stream that a consumer could name.
    fn _export<'py>(&self, py: Python<'py>, is_versioned: bool) -> PyResult<Bound<'py, PyCapsule>> {
        let device = self.memory.device();
        recording::refuse(device, "share an array")?;
        let (Some(location), Some(data_type)) = (device.location, self.element.to_dlpack()) else {
            return Err(PyBufferError::new_err("DLPack cannot describe this array; copy it with `to_numpy`"));
        };
        let address = device.run(py, |state| {
            state.streams.finish(&state.device)?;
            Ok(self.memory.get(state).as_raw() as usize)
        })?;

        let shape = self.shape.clone();
        let mut strides = vec![1_i64; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
        }
        let tensor = Tensor {
            data: address as *mut _,
            location,
            dimensions: shape.len() as i32,
            data_type,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        let owner = Box::new((self.memory.clone(), shape, strides));
        if is_versioned {
            dlpack::capsule::<Versioned>(py, tensor, owner)
        } else {
            dlpack::capsule::<Unversioned>(py, tensor, owner)
        }
    }
}

impl Array {
    /// The host's side of a copy.
    fn counterpart(&self, host: &Bound<'_, PyAny>) -> PyResult<ForeignArray> {
        recording::refuse(self.memory.device(), "copy between host and device")?;
        let host = buffer::import(host)?;
        if !host.is_contiguous || host.bytes != self.bytes {
            return Err(PyValueError::new_err("a copy needs a contiguous array of the same size"));
        }
        Ok(host)
    }
}
