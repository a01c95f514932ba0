//! Opening a device, and making things on it.

use std::ffi::c_void;
use std::fmt;
use std::rc::Rc;

use bytemuck::Pod;

use crate::backend::{self, Handle, Kind};
use crate::context::Context;
use crate::memory::{Buffer, View, byte_size};
use crate::options::DeviceSpec;
use crate::{
    Binary, BuildProgress, Compiler, Error, Job, Kernel, Memory, MemoryUsage, Mode, Module, Options, Pinned, Pool,
    Recording, Result, Source, Stream,
};

/// A GPU, or the CPU. A clone is the same device; opening it again makes another, which shares nothing with it.
///
/// ```
/// # use occa_runtime::{Device, Mode};
/// let serial = Device::open(Mode::Serial)?;
/// let tuned = Device::open("{mode: 'Serial', kernel: {compiler_flags: '-O2'}}")?;
/// assert_eq!(serial.info().name, tuned.info().name);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    pub(crate) context: Rc<Context>,
}

/// What a device is and what it allows. `Display` gives its mode and name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its back end.
    pub mode: Mode,
    /// Its OpenCL or SYCL platform; otherwise zero.
    pub platform_id: usize,
    /// Its number within the back end or platform.
    pub device_id: usize,
    /// What its maker calls it.
    pub name: String,
    /// What its kernels are built for, such as `sm_90`, `gfx90a` or `native`.
    pub architecture: String,
    /// Whether it is a GPU.
    pub is_gpu: bool,
    /// The size of its memory.
    pub memory_bytes: u64,
    /// Its multiprocessors or cores.
    pub compute_units: u32,
    /// The most `@inner` iterations in one `@outer` iteration; `u64::MAX` on the CPU.
    pub max_block_size: u64,
    /// The same along each axis, innermost first.
    pub max_block_shape: [u64; 3],
    /// The largest grid of a native kernel. OKL kernels may be longer.
    pub max_grid: [u64; 3],
    /// The most `@shared` memory in one block.
    pub max_shared_bytes: u64,
}

impl DeviceInfo {
    /// The property string with which [`Device::open`] opens it.
    pub fn properties(&self) -> String {
        let Self { mode, platform_id, device_id, .. } = self;
        match mode {
            Mode::OpenCl | Mode::Sycl => {
                format!("{{mode: '{mode}', platform_id: {platform_id}, device_id: {device_id}}}")
            }
            Mode::Cuda | Mode::Hip => format!("{{mode: '{mode}', device_id: {device_id}}}"),
            _ => format!("{{mode: '{mode}'}}"),
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.mode, self.name)
    }
}

impl Device {
    /// Opens a [`Mode`], the name of one, or an OCCA property string such as `{mode: 'CUDA', device_id: 1}`.
    /// Its `kernel` properties apply to every build on the device.
    ///
    /// If `OKL_CHECK` is `1` or `nan`, it opens a [`Mode::Check`] device whatever the mode.
    pub fn open(properties: impl AsRef<str>) -> Result<Self> {
        let spec = DeviceSpec::parse(properties.as_ref())?.or_checked()?;
        Ok(Self { context: Context::new(backend::open(&spec)?, spec.kernel)? })
    }

    /// Opens the first GPU that CUDA, HIP or OpenCL can build for, or else OpenMP.
    pub fn best() -> Result<Self> {
        for mode in [Mode::Cuda, Mode::Hip, Mode::OpenCl] {
            let devices = match mode.devices() {
                Ok(devices) => devices,
                Err(Error::Unavailable { .. }) => continue,
                Err(error) => {
                    log::warn!("passing over {mode}: {error}");
                    continue;
                }
            };
            let Some(gpu) = devices.into_iter().find(|device| device.is_gpu) else { continue };
            match Self::open(gpu.properties()).and_then(|device| device.compiler().tool().map(|_| device)) {
                Ok(device) => return Ok(device),
                Err(error) => log::warn!("passing over {gpu}: {error}"),
            }
        }
        Self::open(Mode::OpenMp)
    }

    /// Works in a context that other code owns: a `CUcontext`, a `cl_context` (on its first device), or the context
    /// and device of a `sycl::queue *`.
    ///
    /// # Safety
    ///
    /// `context` is of that type, and outlives the device and everything made from it.
    pub unsafe fn from_raw(mode: Mode, context: *mut c_void) -> Result<Self> {
        if context.is_null() {
            return Err(Error::Invalid("cannot wrap a null context".into()));
        }
        // SAFETY: the caller's promise.
        Ok(Self { context: Context::new(unsafe { backend::wrap(mode, context) }?, Options::new())? })
    }

    /// What [`from_raw`](Self::from_raw) takes; null on HIP and the CPU. On CUDA it is the device's primary context,
    /// which the CUDA runtime and cudarc use too.
    pub fn as_raw(&self) -> *mut c_void {
        self.context.backend.context()
    }

    /// Its back end.
    pub fn mode(&self) -> Mode {
        self.context.info.mode
    }

    /// What it is and what it allows.
    pub fn info(&self) -> &DeviceInfo {
        &self.context.info
    }

    /// Allocates `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Memory<T>> {
        let memory = Memory::undefined(&self.context, len)?;
        memory.define_as_zeros()?;
        Ok(memory)
    }

    /// Allocates `len` elements without setting them, which on a GPU saves a fill and a wait.
    ///
    /// # Safety
    ///
    /// No element may be read into Rust before it has been written.
    pub unsafe fn uninitialized<T: Pod>(&self, len: usize) -> Result<Memory<T>> {
        Memory::undefined(&self.context, len)
    }

    /// Allocates `len` zeros of page-locked host memory that kernels can use too. [`Memory::host_address`] says where
    /// it is. On OpenCL a kernel works on a copy, which is made before its launch and written back after.
    pub fn host_memory<T: Pod>(&self, len: usize) -> Result<Memory<T>> {
        let bytes = byte_size::<T>(len)?;
        let buffer = Buffer::allocate_on_host(&self.context, bytes)?;
        Ok(Memory::new(View::new(&self.context, buffer, bytes)))
    }

    /// Allocates a copy of `host`.
    pub fn upload<T: Pod>(&self, host: &[T]) -> Result<Memory<T>> {
        let memory = Memory::undefined(&self.context, host.len())?;
        memory.write(host)?;
        Ok(memory)
    }

    /// Allocates `len` zeros of page-locked host memory.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        Pinned::zeros(&self.context, len)
    }

    /// Makes an empty pool.
    pub fn create_pool(&self) -> Pool {
        Pool::new(self.context.clone())
    }

    /// Uses memory that other code owns and frees: a device address, a `cl_mem`, or on the CPU a host address.
    ///
    /// # Safety
    ///
    /// `raw` holds `len` initialised, aligned elements on this device. It outlives the result, its slices and the work
    /// queued on them, and nothing else uses it during that work or while it is mapped.
    pub unsafe fn wrap_memory<T: Pod>(&self, raw: *mut c_void, len: usize) -> Result<Memory<T>> {
        if raw.is_null() && len > 0 {
            return Err(Error::Invalid("cannot wrap a null pointer".into()));
        }
        let buffer = Buffer::foreign(&self.context, raw);
        Ok(Memory::new(View::new(&self.context, buffer, byte_size::<T>(len)?)))
    }

    /// How much memory has been allocated through this device.
    pub fn memory_usage(&self) -> MemoryUsage {
        self.context.usage.get()
    }

    /// The current stream, which everything uses that is given no other.
    pub fn stream(&self) -> Stream {
        Stream::current(&self.context)
    }

    /// Makes `stream` the current one.
    pub fn set_stream(&self, stream: &Stream) -> Result<()> {
        self.context.owns(&stream.context, "stream")?;
        self.context.current_queue.replace(stream.queue.clone());
        Ok(())
    }

    /// Makes another stream.
    pub fn create_stream(&self) -> Result<Stream> {
        let backend = &self.context.backend;
        Ok(self.adopt_stream(Handle::own(backend, Kind::Stream, backend.create_stream()?)))
    }

    /// Makes a stream that takes turns with CUDA's or HIP's null stream, which foreign code uses when it names none.
    /// On other back ends it is like any other stream.
    pub fn create_blocking_stream(&self) -> Result<Stream> {
        let backend = &self.context.backend;
        Ok(self.adopt_stream(Handle::own(backend, Kind::Stream, backend.create_blocking_stream()?)))
    }

    /// Chooses whether work on two streams is ordered where it conflicts, as it is at first. Without that, a copy can
    /// fill one part of an array while a kernel, which was given all of it, reads another.
    ///
    /// # Safety
    ///
    /// While it is off, the caller orders conflicting work with events or by waiting. That includes the methods of
    /// [`Memory`], which then wait for the current stream alone, and the reuse of a [`Pool`]'s blocks.
    pub unsafe fn order_streams(&self, automatically: bool) {
        self.context.orders_streams.set(automatically);
    }

    /// Uses a stream that other code owns and destroys.
    ///
    /// # Safety
    ///
    /// `raw` is an in-order stream of this device's context, of the type that [`Stream::as_raw`] gives, and outlives
    /// the result and its clones.
    pub unsafe fn wrap_stream(&self, raw: *mut c_void) -> Stream {
        self.adopt_stream(Handle::foreign(&self.context.backend, raw))
    }

    fn adopt_stream(&self, handle: Handle) -> Stream {
        Stream { queue: self.context.add_queue(handle), context: self.context.clone() }
    }

    /// Waits until the work in every stream has finished.
    pub fn finish(&self) -> Result<()> {
        self.context.not_recording("wait for the device")?;
        self.context.finish()
    }

    /// Builds one kernel of a file, or takes it from the cache. An error in another of its kernels does no harm.
    pub fn build_kernel(&self, source: impl Into<Source>, name: &str, options: &Options) -> Result<Kernel> {
        self.load(&self.compiler().compile(&Job::new(source, options).kernel(name))?)?.kernel(name)
    }

    /// Builds all kernels of a file as one module, or takes it from the cache.
    pub fn build_module(&self, source: impl Into<Source>, options: &Options) -> Result<Module> {
        self.load(&self.compiler().compile(&Job::new(source, options))?)
    }

    /// Builds on all cores, and gives one result for each job, in order. See [`Compiler::compile_all`].
    pub fn build_all(&self, jobs: &[Job], progress: impl FnMut(BuildProgress<'_>)) -> Vec<Result<Module>> {
        self.compiler().compile_all(jobs, progress).into_iter().map(|binary| self.load(&binary?)).collect()
    }

    /// The compiler for this device, which other threads can use.
    pub fn compiler(&self) -> &Compiler {
        &self.context.compiler
    }

    /// Loads compiled kernels, which needs no compiler and no file. A binary for another target is refused.
    pub fn load(&self, binary: &Binary) -> Result<Module> {
        Module::load(&self.context, binary)
    }

    /// Records the launches, fills and copies within the device that `work` makes, on any stream, in place of running
    /// them. So it does scans, sorts, random fills and a [`Stream`]'s reductions. Allocating, waiting and copying to or
    /// from the host are errors meanwhile.
    pub fn record(&self, work: impl FnOnce() -> Result<()>) -> Result<Recording> {
        Recording::make(&self.context, work)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.info())
    }
}
