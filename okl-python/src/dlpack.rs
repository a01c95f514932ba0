//! The C structures of DLPack 1, and the capsules in which we hand an array out.

use std::ffi::{CStr, c_int, c_void};
use std::fmt;
use std::ptr::{self, NonNull};

use occa_runtime::{DeviceInfo, Mode};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub const MAJOR_VERSION: u32 = 1;
pub const READ_ONLY: u64 = 1;

/// `DLDataTypeCode`.
pub mod code {
    pub const INT: u8 = 0;
    pub const UINT: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const BFLOAT: u8 = 4;
    pub const COMPLEX: u8 = 5;
    pub const BOOL: u8 = 6;
}

/// `DLDevice`: where memory is.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub kind: i32,
    pub number: i32,
}

impl Location {
    const CPU: i32 = 1;
    const CUDA: i32 = 2;
    const CUDA_HOST: i32 = 3;
    const ROCM: i32 = 10;
    const ROCM_HOST: i32 = 11;
    const CUDA_MANAGED: i32 = 13;

    pub const HOST: Self = Self { kind: Self::CPU, number: 0 };

    /// OpenCL and SYCL have none, since their memory is tied to a context that DLPack cannot name.
    pub fn of(device: &DeviceInfo) -> Option<Self> {
        let number = device.device_id as i32;
        match device.mode {
            Mode::Serial | Mode::OpenMp | Mode::Check => Some(Self::HOST),
            Mode::Cuda => Some(Self { kind: Self::CUDA, number }),
            Mode::Hip => Some(Self { kind: Self::ROCM, number }),
            _ => None,
        }
    }

    /// The location of the device whose kernels use this memory.
    pub fn owner(self) -> Self {
        match self.kind {
            Self::CPU | Self::CUDA_HOST | Self::ROCM_HOST => Self::HOST,
            Self::CUDA_MANAGED => Self { kind: Self::CUDA, ..self },
            _ => self,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.owner().kind {
            Self::CPU => write!(f, "the CPU"),
            Self::CUDA => write!(f, "CUDA device {}", self.number),
            Self::ROCM => write!(f, "HIP device {}", self.number),
            kind => write!(f, "a device of DLPack's type {kind}"),
        }
    }
}

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

/// `DLTensor`.
#[repr(C)]
pub struct Tensor {
    pub data: *mut c_void,
    pub location: Location,
    pub dimensions: i32,
    pub data_type: DataType,
    pub shape: *const i64,
    /// In elements. Null stands for C's order with no gaps.
    pub strides: *const i64,
    pub byte_offset: u64,
}

/// `DLPackVersion`.
#[repr(C)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub struct Versioned {
    pub version: Version,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub tensor: Tensor,
}

/// `DLManagedTensor`, from before version 1.
#[repr(C)]
pub struct Unversioned {
    pub tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLPackExchangeAPI`: functions that a library offers in place of `__dlpack__`, which cost no Python call.
#[repr(C)]
pub struct ExchangeApi {
    pub version: Version,
    _unused: [*const c_void; 4],
    pub describe: Option<unsafe extern "C" fn(*mut PyObject, *mut Tensor) -> c_int>,
    pub current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

/// Either of the two structures that a capsule can hold.
pub trait Managed: Sized {
    /// The capsule's name, until a consumer takes the tensor over by renaming it.
    const NAME: &CStr;

    fn new(tensor: Tensor, deleter: unsafe extern "C" fn(*mut Self)) -> Self;
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Tensor, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        let version = Version { major: MAJOR_VERSION, minor: 0 };
        Self { version, context: ptr::null_mut(), deleter: Some(deleter), flags: 0, tensor }
    }
}

impl Managed for Unversioned {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Tensor, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self { tensor, context: ptr::null_mut(), deleter: Some(deleter) }
    }
}

/// What a capsule holds, if it has this name.
pub fn contents<T>(capsule: &Bound<'_, PyAny>, name: &CStr) -> Option<NonNull<T>> {
    let capsule = capsule.cast::<PyCapsule>().ok()?;
    if !capsule.is_valid_checked(Some(name)) {
        return None;
    }
    capsule.pointer_checked(Some(name)).ok().map(NonNull::cast)
}

/// A tensor with all that it points at. The tensor comes first, so that its address is the box's.
#[repr(C)]
struct Export<M> {
    managed: M,
    _owner: Box<dyn Send>,
}

/// Makes a capsule of `tensor`. `owner` keeps its memory, shape and strides alive, and may be dropped on any thread.
pub fn capsule<M: Managed>(py: Python<'_>, tensor: Tensor, owner: Box<dyn Send>) -> PyResult<Bound<'_, PyCapsule>> {
    let export = Box::new(Export { managed: M::new(tensor, delete::<M>), _owner: owner });
    let pointer = NonNull::from(Box::leak(export)).cast();
    // SAFETY: the box lives until either the consumer or the capsule's destructor deletes it.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, pointer, M::NAME, Some(delete_unless_taken::<M>)) }
}

unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: it is the start of the box that `capsule` made, and a consumer calls this once.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

unsafe extern "C" fn delete_unless_taken<M: Managed>(capsule: *mut PyObject) {
    // SAFETY: Python passes a live capsule, which still owns the tensor if it has its first name.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) != 0 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}
