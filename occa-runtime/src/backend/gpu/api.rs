//! CUDA's driver and HIP's module interface are the same calls under two sets of names. This is the table of both.
//!
//! A `CUdeviceptr` is passed as a pointer is, so one type serves for each call.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self as cuda, CUdevice_attribute, CUfunction_attribute, CUresult};
use libloading::Library;

use crate::backend::Raw;
use crate::toolchain::{Toolkit, search};
use crate::{Error, Mode, Result};

// HIP gives all of these the numbers that CUDA does.
pub(super) const OUT_OF_MEMORY: c_int = CUresult::CUDA_ERROR_OUT_OF_MEMORY as c_int;
pub(super) const NOT_FOUND: c_int = CUresult::CUDA_ERROR_NOT_FOUND as c_int;
pub(super) const NOT_READY: c_int = CUresult::CUDA_ERROR_NOT_READY as c_int;
pub(super) const STREAM_BLOCKING: c_uint = cuda::CUstream_flags::CU_STREAM_DEFAULT as c_uint;
pub(super) const STREAM_NON_BLOCKING: c_uint = cuda::CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint;
pub(super) const CAPTURE_RELAXED: c_int = cuda::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as c_int;
pub(super) const FUNCTION_MAX_THREADS: c_int = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK as c_int;
pub(super) const FUNCTION_SHARED_BYTES: c_int = CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as c_int;
pub(super) const FUNCTION_LOCAL_BYTES: c_int = CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES as c_int;
pub(super) const FUNCTION_REGISTERS: c_int = CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS as c_int;

/// The numbers of a device's attributes, on which the two differ. Those for y and z follow the one for x.
pub(super) struct Attributes {
    pub max_threads: c_int,
    pub max_block_x: c_int,
    pub max_grid_x: c_int,
    pub max_shared_bytes: c_int,
    pub multiprocessors: c_int,
}

const CUDA_ATTRIBUTES: Attributes = Attributes {
    max_threads: CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK as c_int,
    max_block_x: CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X as c_int,
    max_grid_x: CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X as c_int,
    max_shared_bytes: CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK as c_int,
    multiprocessors: CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT as c_int,
};

/// From `hipDeviceAttribute_t` in ROCm 6.3's `hip_runtime_api.h`.
const HIP_ATTRIBUTES: Attributes =
    Attributes { max_threads: 56, max_block_x: 26, max_grid_x: 29, max_shared_bytes: 74, multiprocessors: 63 };

/// `hipDeviceProp_tR0600`, for the one field that no attribute gives.
#[repr(C, align(8))]
pub(super) struct HipProperties {
    _before: [u8; 1160],
    pub gcn_arch_name: [u8; 256],
    _after: [u8; 56],
}

/// A function of the driver, with its name for messages.
pub(super) struct Function<F> {
    pub name: &'static str,
    pub address: F,
}

/// Declares a struct of functions, and a `load` that takes each one's name from the given column.
macro_rules! table {
    ($table:ident { $($field:ident: $($name:literal)|+ ($($parameter:ty),*);)* }) => {
        pub(super) struct $table {
            $(pub $field: Function<unsafe extern "C" fn($($parameter),*) -> c_int>,)*
        }

        impl $table {
            fn load(library: &'static Library, column: usize) -> Result<Self, libloading::Error> {
                Ok(Self {$($field: {
                    let name = [$($name),+][column];
                    // SAFETY: the type is the one in the vendor's header, and the library is never unloaded.
                    Function { name, address: *unsafe { library.get(name) }? }
                },)*})
            }
        }
    };
}

table!(Calls {
    init: "cuInit" | "hipInit" (c_uint);
    error_string: "cuGetErrorString" | "hipDrvGetErrorString" (c_int, *mut *const c_char);
    device_count: "cuDeviceGetCount" | "hipGetDeviceCount" (*mut c_int);
    device: "cuDeviceGet" | "hipDeviceGet" (*mut c_int, c_int);
    device_name: "cuDeviceGetName" | "hipDeviceGetName" (*mut u8, c_int, c_int);
    device_memory: "cuDeviceTotalMem_v2" | "hipDeviceTotalMem" (*mut usize, c_int);
    device_attribute: "cuDeviceGetAttribute" | "hipDeviceGetAttribute" (*mut c_int, c_int, c_int);

    allocate: "cuMemAlloc_v2" | "hipMalloc" (*mut Raw, usize);
    free: "cuMemFree_v2" | "hipFree" (Raw);
    allocate_pinned: "cuMemHostAlloc" | "hipHostMalloc" (*mut Raw, usize, c_uint);
    free_pinned: "cuMemFreeHost" | "hipHostFree" (Raw);
    write: "cuMemcpyHtoDAsync_v2" | "hipMemcpyHtoDAsync" (*mut u8, *const u8, usize, Raw);
    read: "cuMemcpyDtoHAsync_v2" | "hipMemcpyDtoHAsync" (*mut u8, *const u8, usize, Raw);
    copy: "cuMemcpyDtoDAsync_v2" | "hipMemcpyDtoDAsync" (*mut u8, *const u8, usize, Raw);
    fill_bytes: "cuMemsetD8Async" | "hipMemsetD8Async" (*mut u8, u8, usize, Raw);
    fill_words: "cuMemsetD32Async" | "hipMemsetD32Async" (*mut u8, u32, usize, Raw);

    create_stream: "cuStreamCreate" | "hipStreamCreateWithFlags" (*mut Raw, c_uint);
    destroy_stream: "cuStreamDestroy_v2" | "hipStreamDestroy" (Raw);
    finish_stream: "cuStreamSynchronize" | "hipStreamSynchronize" (Raw);
    wait_in_stream: "cuStreamWaitEvent" | "hipStreamWaitEvent" (Raw, Raw, c_uint);

    create_event: "cuEventCreate" | "hipEventCreateWithFlags" (*mut Raw, c_uint);
    destroy_event: "cuEventDestroy_v2" | "hipEventDestroy" (Raw);
    record_event: "cuEventRecord" | "hipEventRecord" (Raw, Raw);
    query_event: "cuEventQuery" | "hipEventQuery" (Raw);
    wait_for_event: "cuEventSynchronize" | "hipEventSynchronize" (Raw);
    elapsed_ms: "cuEventElapsedTime" | "hipEventElapsedTime" (*mut f32, Raw, Raw);

    load_module: "cuModuleLoadData" | "hipModuleLoadData" (*mut Raw, *const u8);
    unload_module: "cuModuleUnload" | "hipModuleUnload" (Raw);
    function: "cuModuleGetFunction" | "hipModuleGetFunction" (*mut Raw, Raw, *const c_char);
    function_attribute: "cuFuncGetAttribute" | "hipFuncGetAttribute" (*mut c_int, c_int, Raw);

    begin_capture: "cuStreamBeginCapture_v2" | "hipStreamBeginCapture" (Raw, c_int);
    end_capture: "cuStreamEndCapture" | "hipStreamEndCapture" (Raw, *mut Raw);
    destroy_capture: "cuGraphDestroy" | "hipGraphDestroy" (Raw);
    instantiate_graph: "cuGraphInstantiateWithFlags" | "hipGraphInstantiateWithFlags" (*mut Raw, Raw, u64);
    launch_graph: "cuGraphLaunch" | "hipGraphLaunch" (Raw, Raw);
    destroy_graph: "cuGraphExecDestroy" | "hipGraphExecDestroy" (Raw);
});

table!(CudaCalls {
    retain_context: "cuDevicePrimaryCtxRetain" (*mut Raw, c_int);
    release_context: "cuDevicePrimaryCtxRelease_v2" (c_int);
    current_context: "cuCtxGetCurrent" (*mut Raw);
    set_context: "cuCtxSetCurrent" (Raw);
    context_device: "cuCtxGetDevice" (*mut c_int);
    // It is about 2% quicker than `cuLaunchKernel`.
    launch: "cuLaunchKernelEx" (*const cuda::CUlaunchConfig, Raw, *mut Raw, *mut Raw);
});

table!(HipCalls {
    set_device: "hipSetDevice" (c_int);
    properties: "hipGetDevicePropertiesR0600" (*mut HipProperties, c_int);
    launch: "hipModuleLaunchKernel" (Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *mut Raw, *mut Raw);
});

/// The calls that only one of the two has.
pub(super) enum Vendor {
    Cuda(CudaCalls),
    Hip(HipCalls),
}

/// A loaded driver. It holds nothing about any device.
pub(super) struct Api {
    pub mode: Mode,
    pub calls: Calls,
    pub vendor: Vendor,
    pub attributes: Attributes,
}

/// Calls a [`Function`] of `$api`, and turns its status into a `Result`.
macro_rules! call {
    ($api:expr, $function:expr $(, $argument:expr)*) => {
        $api.check($function.name, ($function.address)($($argument),*))
    };
}

/// As `call!`, for a function that returns a value through its first parameter.
macro_rules! fetch {
    ($api:expr, $function:expr $(, $argument:expr)*) => {{
        let mut value = std::mem::zeroed();
        call!($api, $function, &raw mut value $(, $argument)*).map(|()| value)
    }};
}

pub(super) use {call, fetch};

impl Api {
    /// Loads and starts the driver, the first time that it is asked for.
    pub fn get(mode: Mode) -> Result<&'static Self> {
        static LOADED: [OnceLock<Result<Api, String>>; 2] = [const { OnceLock::new() }; 2];
        let load = if mode == Mode::Cuda { Self::cuda } else { Self::hip };
        let api = LOADED[usize::from(mode == Mode::Hip)].get_or_init(load).as_ref();
        let api = api.map_err(|reason| mode.unavailable(reason))?;
        // SAFETY: it may be called any number of times.
        unsafe { call!(api, api.calls.init, 0) }.map_err(|error| api.no_device(&error.to_string()))?;
        Ok(api)
    }

    fn cuda() -> Result<Self, String> {
        // cudarc panics where there is no driver, so it is asked only once we have one open.
        // SAFETY: the vendor's library is sound to load.
        let _present = unsafe { Library::new("libcuda.so.1") }
            .map_err(|error| format!("{}; install NVIDIA's driver", search::describe(&error)))?;
        // SAFETY: as above.
        let library = unsafe { cuda::culib() };
        let old = |error| format!("{}; a driver for CUDA 12 or later is needed", search::describe(&error));
        let vendor = Vendor::Cuda(CudaCalls::load(library, 0).map_err(old)?);
        Ok(Self { mode: Mode::Cuda, calls: Calls::load(library, 0).map_err(old)?, vendor, attributes: CUDA_ATTRIBUTES })
    }

    fn hip() -> Result<Self, String> {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        let path = Toolkit::of(Mode::Hip).library("amdhip64", "hipInit")?;
        let unusable = |error| search::describe(&error);
        // SAFETY: the vendor's library is sound to load.
        let library = unsafe { Library::new(&path) }.map_err(unusable)?;
        let library = LIBRARY.get_or_init(|| library);
        let vendor = Vendor::Hip(HipCalls::load(library, 0).map_err(unusable)?);
        Ok(Self {
            mode: Mode::Hip,
            calls: Calls::load(library, 1).map_err(unusable)?,
            vendor,
            attributes: HIP_ATTRIBUTES,
        })
    }

    pub fn no_device(&self, detail: &str) -> Error {
        let maker = if self.mode == Mode::Cuda { "NVIDIA" } else { "AMD" };
        self.mode.unavailable(format!("its driver is installed, but finds no {maker} GPU to use ({detail})"))
    }

    #[inline]
    pub fn check(&self, call: &'static str, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.error(call, status)) }
    }

    #[cold]
    fn error(&self, call: &'static str, status: c_int) -> Error {
        let mut text = ptr::null();
        // SAFETY: it gives a static string, or leaves null for a status that it does not know.
        let text = unsafe {
            (self.calls.error_string.address)(status, &raw mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        Error::driver(call, format!("{} (error {status})", text.to_string_lossy()))
    }
}
