//! Python's buffer protocol, for NumPy and whatever else keeps its data on the CPU.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;

use pyo3::ffi::PyObject;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyMemoryView;

use super::{ForeignArray, LibraryStream};
use crate::dtypes::Element;

/// `Py_buffer`.
#[repr(C)]
struct Buffer {
    address: *mut c_void,
    _exporter: *mut PyObject,
    bytes: isize,
    item_size: isize,
    is_read_only: c_int,
    _dimensions: c_int,
    format: *const c_char,
    _rest: [*mut c_void; 4],
}

/// `PyBUF_FULL_RO`, which any exporter can satisfy.
const ANY_BUFFER: c_int = 0x11c;

// These joined the stable ABI only in Python 3.11, so PyO3 hides them from a wheel for 3.10, where they are the same.
unsafe extern "C" {
    fn PyObject_CheckBuffer(object: *mut PyObject) -> c_int;
    fn PyObject_GetBuffer(object: *mut PyObject, buffer: *mut Buffer, flags: c_int) -> c_int;
    fn PyBuffer_IsContiguous(buffer: *const Buffer, order: c_char) -> c_int;
    fn PyBuffer_Release(buffer: *mut Buffer);
}

pub fn is_offered(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is live.
    unsafe { PyObject_CheckBuffer(object.as_ptr()) != 0 }
}

pub fn import(object: &Bound<'_, PyAny>) -> PyResult<ForeignArray> {
    // For as long as the view lives, the exporter neither frees nor moves the memory.
    let view = PyMemoryView::from(object)?;
    let mut buffer = MaybeUninit::uninit();
    // SAFETY: the view is live, and fills in the buffer unless it fails.
    let buffer = unsafe {
        if PyObject_GetBuffer(view.as_ptr(), buffer.as_mut_ptr(), ANY_BUFFER) != 0 {
            return Err(PyErr::fetch(object.py()));
        }
        buffer.assume_init_mut()
    };

    // SAFETY: a view always has a format.
    let format = unsafe { CStr::from_ptr(buffer.format) }.to_bytes();
    let element = if format.starts_with(b"T{") {
        struct_element(object)
    } else {
        Ok(Element::of_format(format, buffer.item_size as usize))
    };
    let array = element.map(|element| ForeignArray {
        address: buffer.address as usize,
        bytes: buffer.bytes as usize,
        element,
        // SAFETY: the buffer has been filled in.
        is_contiguous: unsafe { PyBuffer_IsContiguous(buffer, b'C' as c_char) != 0 },
        is_writable: buffer.is_read_only == 0,
        owner: Some(view.into_any().unbind()),
        stream: LibraryStream::default(),
    });
    // SAFETY: it is released once, and holds a reference to the view until then.
    unsafe { PyBuffer_Release(buffer) };
    array
}

/// A struct's format leaves out some of its padding, so NumPy is asked for the offsets of its fields.
fn struct_element(object: &Bound<'_, PyAny>) -> PyResult<Element> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = object.py();
    let array = AS_ARRAY.import(py, "numpy", "asarray")?.call1((object,))?;
    Element::of_dtype(&array.getattr(intern!(py, "dtype"))?)
}
