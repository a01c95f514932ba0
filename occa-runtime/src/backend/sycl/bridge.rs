//! Builds and loads `bridge.cpp`.

use std::ffi::{CStr, c_char};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::backend::Raw;
use crate::backend::frame::NativeWords;
use crate::backend::shared_object::SharedObject;
use crate::toolchain::SPIR_V;
use crate::{Compiler, DeviceInfo, Error, Job, Mode, Options, Result, Source};

/// As in `bridge.cpp`.
#[repr(C)]
pub(super) struct Description {
    platform_id: u64,
    device_id: u64,
    is_gpu: u64,
    memory_bytes: u64,
    compute_units: u64,
    max_block_size: u64,
    max_block_shape: [u64; 3],
    max_shared_bytes: u64,
    name: [u8; 256],
}

impl Description {
    pub fn info(&self) -> DeviceInfo {
        DeviceInfo {
            mode: Mode::Sycl,
            platform_id: self.platform_id as usize,
            device_id: self.device_id as usize,
            name: CStr::from_bytes_until_nul(&self.name).unwrap_or_default().to_string_lossy().trim().into(),
            architecture: SPIR_V.into(),
            is_gpu: self.is_gpu != 0,
            memory_bytes: self.memory_bytes,
            compute_units: self.compute_units as u32,
            max_block_size: self.max_block_size,
            max_block_shape: self.max_block_shape,
            max_grid: [i32::MAX as u64; 3],
            max_shared_bytes: self.max_shared_bytes,
        }
    }
}

/// Declares the bridge's functions, each as a method that turns its message into an error.
macro_rules! bridge {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        pub(super) struct Bridge {
            $($name: unsafe extern "C" fn($($type),*) -> *const c_char,)*
        }

        impl Bridge {
            /// # Safety
            ///
            /// `object` is `bridge.cpp`, and is never unloaded.
            unsafe fn bind(object: &SharedObject) -> Result<Self> {
                Ok(Self {$(
                    // SAFETY: the caller's promise, and the type is the one that the function has there.
                    $name: unsafe {
                        std::mem::transmute::<Raw, unsafe extern "C" fn($($type),*) -> *const c_char>(
                            object.address(concat!("okl_", stringify!($name)))?,
                        )
                    },
                )*})
            }

            $(pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                // SAFETY: the caller gives what the function takes. It returns null or a string.
                unsafe {
                    let message = (self.$name)($($parameter),*);
                    if message.is_null() {
                        return Ok(());
                    }
                    Err(Error::driver(concat!("SYCL's ", stringify!($name)), CStr::from_ptr(message).to_string_lossy()))
                }
            })*
        }
    };
}

bridge! {
    list(list: *mut Vec<DeviceInfo>, add: extern "C" fn(&mut Vec<DeviceInfo>, &Description));
    open(out: *mut Raw, platform: usize, id: usize);
    wrap(out: *mut Raw, queue: Raw, description: *mut Description);
    close(device: Raw);
    allocate(out: *mut Raw, device: Raw, bytes: usize, pinned: bool);
    free(device: Raw, memory: Raw);
    create_queue(out: *mut Raw, device: Raw);
    destroy_queue(queue: Raw);
    finish(queue: Raw);
    copy(queue: Raw, to: *mut u8, from: *const u8, bytes: usize);
    fill_bytes(queue: Raw, to: *mut u8, byte: u8, count: usize);
    fill_words(queue: Raw, to: *mut u8, word: u32, count: usize);
    launch(queue: Raw, entry: Raw, grid: &[u64; 3], lanes: &[u64; 3], arguments: *mut Raw);
    launch_native(
        queue: Raw, function: Raw, grid: &[u64; 3], lanes: &[u64; 3], words: &mut NativeWords,
        call: unsafe extern "C-unwind" fn(Raw, &NativeWords)
    );
    record_event(out: *mut Raw, device: Raw, queue: Raw);
    destroy_event(event: Raw);
    wait_in_queue(device: Raw, queue: Raw, event: Raw);
    wait(event: Raw);
    has_happened(out: *mut bool, event: Raw);
    event_time(out: *mut u64, event: Raw);
}

impl Bridge {
    /// A process can hold one SYCL runtime, which is that of the first compiler to be used.
    pub fn get(options: &Options) -> Result<&'static Self> {
        static BRIDGE: OnceLock<Bridge> = OnceLock::new();
        static BUILDING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bridge) = BRIDGE.get() {
            return Ok(bridge);
        }
        let job =
            Job::new(Source::text("okl-sycl-bridge.cpp", include_str!("bridge.cpp")), &options.tools().native(true));
        let object = SharedObject::for_good(&Compiler::new(Mode::Sycl, SPIR_V)?.compile(&job)?);
        // Intel's math library calls glibc's as it loads, yet does not name it, and crashes if the program lacks it.
        // SAFETY: it is the system's own library.
        std::mem::forget(unsafe { libloading::Library::new("libm.so.6") });
        // SAFETY: it is `bridge.cpp`, loaded for good.
        let bridge = unsafe { Self::bind(&object) }?;
        Ok(BRIDGE.get_or_init(|| bridge))
    }

    pub fn devices(&self) -> Result<Vec<DeviceInfo>> {
        extern "C" fn add(list: &mut Vec<DeviceInfo>, description: &Description) {
            list.push(description.info());
        }
        let mut devices = Vec::new();
        // SAFETY: the bridge only hands the list back to `add`.
        unsafe { self.list(&raw mut devices, add) }?;
        if devices.is_empty() {
            return Err(Mode::Sycl.unavailable(
                "its runtime finds no device; install a driver such as Intel's CPU runtime (intel-opencl-rt), and if \
                 `sycl-ls` lists one already, put the compiler's `lib` folder first on LD_LIBRARY_PATH",
            ));
        }
        Ok(devices)
    }
}
