//! CUDA's driver and HIP's module interface are the same calls under two sets of names. This is the table of both.
//!
//! A `CUdeviceptr` is passed as a pointer is, so one type serves for each call.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self as cuda, CUdevice_attribute, CUfunction_attribute, CUresult};
use libloading::Library;

use crate::backend::Raw;
use crate::error::warn_once;
use crate::toolchain::{Toolkit, search};
use crate::{Error, Mode, Result};

// HIP gives all of these the numbers that CUDA does.
pub(super) const OUT_OF_MEMORY: c_int = CUresult::CUDA_ERROR_OUT_OF_MEMORY as c_int;
const NO_DEVICE: c_int = CUresult::CUDA_ERROR_NO_DEVICE as c_int;
const INVALID_DEVICE: c_int = CUresult::CUDA_ERROR_INVALID_DEVICE as c_int;
pub(super) const NOT_FOUND: c_int = CUresult::CUDA_ERROR_NOT_FOUND as c_int;
pub(super) const NOT_READY: c_int = CUresult::CUDA_ERROR_NOT_READY as c_int;
pub(super) const STREAM_BLOCKING: c_uint = cuda::CUstream_flags::CU_STREAM_DEFAULT as c_uint;
pub(super) const STREAM_NON_BLOCKING: c_uint = cuda::CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint;
pub(super) const CAPTURE_RELAXED: c_int = cuda::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as c_int;
pub(super) const FUNCTION_MAX_THREADS: c_int = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK as c_int;
pub(super) const FUNCTION_SHARED_BYTES: c_int = CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as c_int;
pub(super) const FUNCTION_LOCAL_BYTES: c_int = CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES as c_int;
pub(super) const FUNCTION_REGISTERS: c_int = CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS as c_int;

pub(super) const RESIDENT_THREADS: c_int =
    CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR as c_int;

const STUB_LIBRARY: c_int = CUresult::CUDA_ERROR_STUB_LIBRARY as c_int;
const OLDEST_CUDA: u32 = 12;
pub(super) const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: c_int =
    CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as c_int;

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
    max_shared_bytes: CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as c_int,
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

    capture_status: "cuStreamIsCapturing" | "hipStreamIsCapturing" (Raw, *mut c_int);
    exchange_capture_mode: "cuThreadExchangeStreamCaptureMode" | "hipThreadExchangeStreamCaptureMode" (*mut c_int);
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
    resident_blocks: "cuOccupancyMaxActiveBlocksPerMultiprocessor" (*mut c_int, Raw, c_int, usize);
    set_function_attribute: "cuFuncSetAttribute" (Raw, c_int, c_int);
    // It is about 2% quicker than `cuLaunchKernel`.
    launch: "cuLaunchKernelEx" (*const cuda::CUlaunchConfig, Raw, *mut Raw, *mut Raw);
});

// An old driver has this, though it may lack the others.
table!(CudaVersionCall {
    driver_version: "cuDriverGetVersion" (*mut u32);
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
    /// The major version of CUDA that the driver supports. HIP has none.
    pub cuda_version: Option<u32>,
    /// Whether a launch may ask to start early, even on a stream that is being captured.
    pub has_early_starts: bool,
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
        static CUDA: OnceLock<Result<Api, String>> = OnceLock::new();
        static HIP: OnceLock<Result<Api, String>> = OnceLock::new();
        let loaded = if mode == Mode::Cuda { CUDA.get_or_init(Self::cuda) } else { HIP.get_or_init(Self::hip) };
        let api = loaded.as_ref().map_err(|reason| mode.unavailable(reason))?;

        let init = &api.calls.init;
        // SAFETY: it may be called any number of times.
        match unsafe { (init.address)(0) } {
            0 => Ok(api),
            // Some versions of ROCm call it an invalid device when there is none.
            status @ (NO_DEVICE | INVALID_DEVICE) => Err(api.no_device(&api.error(init.name, status).to_string())),
            STUB_LIBRARY if mode == Mode::Cuda => Err(mode.unavailable(stub_in_the_way(init.address as Raw))),
            status => Err(api.error(init.name, status)),
        }
    }

    /// Only `libcuda.so.1` is the driver. The toolkit's `lib64/stubs/libcuda.so` is for linking against.
    fn cuda() -> Result<Self, String> {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        // SAFETY: the vendor's library is sound to load.
        let library = unsafe { Library::new("libcuda.so.1") };
        let library = library.map_err(|error| format!("{}; install NVIDIA's driver", search::describe(&error)))?;
        let library = LIBRARY.get_or_init(|| library);
        let unusable = |error| in_the_way(Mode::Cuda, search::describe(&error));

        let get_version = CudaVersionCall::load(library, 0).map_err(unusable)?.driver_version.address;
        let mut version = 0;
        // SAFETY: it writes one number, such as 12040 for 12.4, and needs no `cuInit` first.
        if unsafe { get_version(&raw mut version) } == STUB_LIBRARY {
            return Err(stub_in_the_way(get_version as Raw));
        }
        let major = version / 1000;
        if major < OLDEST_CUDA {
            let minor = version % 1000 / 10;
            let reason = format!("the driver is for CUDA {major}.{minor}, but {OLDEST_CUDA} or later is needed");
            return Err(in_the_way(Mode::Cuda, reason));
        }

        Ok(Self {
            mode: Mode::Cuda,
            calls: Calls::load(library, 0).map_err(unusable)?,
            vendor: Vendor::Cuda(CudaCalls::load(library, 0).map_err(unusable)?),
            attributes: CUDA_ATTRIBUTES,
            cuda_version: Some(major),
            has_early_starts: version >= 12_030,
        })
    }

    fn hip() -> Result<Self, String> {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        let path = Toolkit::of(Mode::Hip).library("amdhip64", "hipInit")?;
        let unusable = |error| in_the_way(Mode::Hip, search::describe(&error));
        // SAFETY: the vendor's library is sound to load.
        let library = unsafe { Library::new(&path) }.map_err(unusable)?;
        let library = LIBRARY.get_or_init(|| library);
        Ok(Self {
            mode: Mode::Hip,
            calls: Calls::load(library, 1).map_err(unusable)?,
            vendor: Vendor::Hip(HipCalls::load(library, 0).map_err(unusable)?),
            attributes: HIP_ATTRIBUTES,
            cuda_version: None,
            has_early_starts: false,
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

/// Warns of a driver that is installed but unusable, since a caller may take it for absent and run on the CPU.
fn in_the_way(mode: Mode, reason: String) -> String {
    warn_once(format!("cannot use {mode}: {reason}"));
    reason
}

fn stub_in_the_way(function: Raw) -> String {
    let path = search::library_holding(function).unwrap_or_default();
    let reason =
        format!("{} is the toolkit's stub of the driver; take its folder off the loader's path", path.display());
    in_the_way(Mode::Cuda, reason)
}
