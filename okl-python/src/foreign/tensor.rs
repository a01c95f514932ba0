//! DLPack, for PyTorch, CuPy, JAX and other libraries of tensors.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::{ForeignArray, LibraryStream, Refusal};
use crate::dlpack::{self, ExchangeApi, Location, Managed, Tensor, Unversioned, Versioned};
use crate::dtypes::Element;

/// Uses DLPack's table of C functions, which PyTorch has. It gives `None` if the object's type has no such table.
pub fn import_through_c(object: &Bound<'_, PyAny>, wanted: Option<Location>) -> Result<Option<ForeignArray>, Refusal> {
    let py = object.py();
    let Some(capsule) = object.get_type().getattr_opt(intern!(py, "__dlpack_c_exchange_api__"))? else {
        return Ok(None);
    };
    let Some(api) = dlpack::contents::<ExchangeApi>(&capsule, c"dlpack_exchange_api") else { return Ok(None) };
    // SAFETY: every version of the table starts with its version.
    if unsafe { api.cast::<dlpack::Version>().as_ref() }.major != dlpack::MAJOR_VERSION {
        return Ok(None);
    }
    // SAFETY: the table is of our version, and lives as long as the process.
    let api = unsafe { api.as_ref() };
    let Some(describe) = api.describe else { return Ok(None) };

    let mut tensor = MaybeUninit::uninit();
    // SAFETY: the object is of the table's type. The call fills in the tensor unless it fails.
    let tensor = unsafe {
        if describe(object.as_ptr(), tensor.as_mut_ptr()) != 0 {
            return Err(PyErr::fetch(py).into());
        }
        tensor.assume_init()
    };
    let location = check_location(tensor.location, wanted)?;
    // SAFETY: no Python code has run since the tensor was filled in.
    let mut array = unsafe { read(&tensor, object) }?;

    if location != Location::HOST {
        let mut stream = ptr::null_mut();
        // SAFETY: the library has a tensor on that device.
        if unsafe { (api.current_stream)(location.kind, location.number, &raw mut stream) } != 0 {
            return Err(PyErr::fetch(py).into());
        }
        array.stream.handle = stream as usize;
    }
    Ok(Some(array))
}

/// What `okl._interop.export` returns.
#[derive(FromPyObject)]
struct Export<'py> {
    capsule: Bound<'py, PyAny>,
    is_immutable: bool,
    stream: Option<usize>,
    stream_owner: Option<Py<PyAny>>,
}

/// Uses `__dlpack__`.
pub fn import_through_python(object: &Bound<'_, PyAny>, wanted: Option<Location>) -> Result<ForeignArray, Refusal> {
    static EXPORT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = object.py();
    let (kind, number) = object.call_method0(intern!(py, "__dlpack_device__"))?.extract()?;
    let location = check_location(Location { kind, number }, wanted)?;

    let export = EXPORT.import(py, "okl._interop", "export")?;
    let export: Export<'_> = export.call1((object, location.kind, location.number))?.extract()?;
    let mut array = read_capsule(&export.capsule)?;
    array.is_writable &= !export.is_immutable;
    array.stream = LibraryStream {
        handle: export.stream.unwrap_or_default(),
        owner: export.stream_owner,
        is_unknown: export.stream.is_none(),
    };
    Ok(array)
}

fn check_location(found: Location, wanted: Option<Location>) -> Result<Location, Refusal> {
    let owner = found.owner();
    if Some(owner) == wanted { Ok(owner) } else { Err(Refusal::Elsewhere(found)) }
}

/// The capsule keeps its name, so it goes on owning the tensor, and deletes it when it is dropped.
fn read_capsule(capsule: &Bound<'_, PyAny>) -> PyResult<ForeignArray> {
    if let Some(managed) = dlpack::contents::<Versioned>(capsule, Versioned::NAME) {
        // SAFETY: every version of the structure starts with its version.
        let major = unsafe { managed.cast::<dlpack::Version>().as_ref() }.major;
        if major != dlpack::MAJOR_VERSION {
            return Err(PyBufferError::new_err(format!("it speaks version {major} of DLPack")));
        }
        // SAFETY: the structure is of our version, and the capsule keeps it alive.
        let managed = unsafe { managed.as_ref() };
        // SAFETY: the same.
        let array = unsafe { read(&managed.tensor, capsule) }?;
        return Ok(ForeignArray { is_writable: managed.flags & dlpack::READ_ONLY == 0, ..array });
    }
    match dlpack::contents::<Unversioned>(capsule, Unversioned::NAME) {
        // SAFETY: the name says what the capsule holds, and the capsule keeps it alive.
        Some(managed) => unsafe { read(&managed.as_ref().tensor, capsule) },
        None => Err(PyBufferError::new_err("its `__dlpack__` returned no DLPack capsule")),
    }
}

/// # Safety
///
/// The tensor's shape and strides are live.
unsafe fn read(tensor: &Tensor, owner: &Bound<'_, PyAny>) -> PyResult<ForeignArray> {
    let numbers = |start: *const i64| match usize::try_from(tensor.dimensions) {
        // SAFETY: the caller's promise.
        Ok(dimensions) if !start.is_null() => unsafe { slice::from_raw_parts(start, dimensions) },
        _ => &[],
    };
    let shape = numbers(tensor.shape);
    let strides = numbers(tensor.strides);

    let count = shape.iter().fold(1_usize, |count, &length| count.saturating_mul(length as usize));
    let element_bits = usize::from(tensor.data_type.bits) * usize::from(tensor.data_type.lanes);
    if tensor.data.is_null() && count > 0 {
        return Err(PyBufferError::new_err("it has no memory of its own"));
    }
    Ok(ForeignArray {
        address: tensor.data as usize + tensor.byte_offset as usize,
        bytes: count.saturating_mul(element_bits).div_ceil(8),
        element: Element::of_dlpack(tensor.data_type),
        is_contiguous: count == 0 || is_contiguous(shape, strides),
        is_writable: true,
        owner: Some(owner.clone().unbind()),
        stream: LibraryStream::default(),
    })
}

/// No strides at all stand for C's order. The stride of an axis of one element means nothing.
fn is_contiguous(shape: &[i64], strides: &[i64]) -> bool {
    let mut expected: i64 = 1;
    for (&length, &stride) in shape.iter().zip(strides).rev() {
        if length != 1 && stride != expected {
            return false;
        }
        expected = expected.saturating_mul(length);
    }
    true
}
