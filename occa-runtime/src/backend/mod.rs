//! The boundary with the drivers. A back end allocates, copies, loads and launches, and checks nothing: ranges,
//! types, ordering and lifetimes are the business of the layer above.

mod checker;
mod cpu;
mod frame;
mod gpu;
mod opencl;
mod shared_object;
mod sycl;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use shared_object::memory_file;

use crate::options::DeviceSpec;
use crate::toolchain::Toolchain;
use crate::{Binary, DeviceInfo, Error, Mode, Resources, Result};

/// A driver's handle.
pub(crate) type Raw = *mut c_void;

/// The most arguments that a native C++ kernel may take, and the number that a launch has room for from the start.
pub(crate) const MAX_ARGUMENTS: usize = 128;

/// One open device.
///
/// # Safety of the unsafe methods
///
/// Every handle given must be live, of the right kind, and this back end's own. Regions must be in bounds and not
/// empty. Whatever a command uses must stay live until the command has finished.
pub(crate) trait Backend {
    fn info(&self) -> &DeviceInfo;
    fn toolchain(&self) -> Result<Arc<dyn Toolchain>>;
    /// The driver's context, or null if it has none.
    fn context(&self) -> Raw;

    /// `bytes` is not zero. Host modes return zeros; elsewhere the contents are undefined.
    fn allocate(&self, bytes: usize) -> Result<Raw>;
    /// A handle, and the address of its `bytes` undefined bytes, aligned to 64.
    fn allocate_pinned(&self, bytes: usize) -> Result<(Raw, *mut u8)>;

    /// Forgets a buffer that another back end with the same address space is to release.
    fn disown(&self, _buffer: Raw) {}
    /// Takes over a buffer that another has disowned. Only the CPU, CUDA and HIP can.
    fn adopt(&self, _buffer: Raw, _bytes: usize) {}

    /// Whether a buffer is known to be coarse-grained, as AMD calls the memory that only the device uses during a launch.
    fn is_coarse_grained(&self, _buffer: Raw) -> bool {
        false
    }
    /// The most private memory that all lanes of a group may have together.
    fn max_private_bytes(&self) -> u64 {
        u64::MAX
    }

    /// A queue that runs its commands in order.
    fn create_stream(&self) -> Result<Raw>;
    /// A queue that is also ordered with the driver's null stream, if it has one.
    fn create_blocking_stream(&self) -> Result<Raw> {
        self.create_stream()
    }
    unsafe fn submit(&self, stream: Raw, command: &Command<'_>) -> Result<()>;
    /// Fails if the launches since the last call ran under the sanitizer, and were at fault.
    fn take_findings(&self) -> Result<()> {
        Ok(())
    }
    /// Even if it fails, nothing is left running on the stream.
    unsafe fn finish(&self, stream: Raw) -> Result<()>;
    /// Whether other code is capturing the stream's work into a graph.
    unsafe fn is_capturing(&self, _stream: Raw) -> bool {
        false
    }

    /// A new event, which happens when the work now in `stream` has finished.
    unsafe fn record_event(&self, stream: Raw) -> Result<Raw>;
    unsafe fn wait_in_stream(&self, stream: Raw, event: Raw) -> Result<()>;
    unsafe fn wait_on_host(&self, event: Raw) -> Result<()>;
    unsafe fn has_happened(&self, event: Raw) -> Result<bool>;
    /// Both events have happened. Zero if `end` came first.
    unsafe fn elapsed(&self, start: Raw, end: Raw) -> Result<Duration>;

    /// Whether code of this mode, built for `architecture`, runs here. A processor's features are checked apart.
    fn can_run(&self, _architecture: &str) -> bool {
        true
    }
    /// The device can run `binary`, which outlives the module.
    unsafe fn load(&self, binary: &Binary) -> Result<Raw>;
    unsafe fn function(&self, module: Raw, name: &CStr) -> Result<Option<Raw>>;
    /// Does whatever loading was put off until the function's first launch.
    unsafe fn link(&self, _function: Raw) -> Result<()> {
        Ok(())
    }
    /// Lets the function's launches ask for this many bytes of shared memory.
    unsafe fn allow_dynamic_shared(&self, _function: Raw, _bytes: u64) -> Result<()> {
        Ok(())
    }
    unsafe fn resources(&self, _function: Raw) -> Result<Resources> {
        Ok(Resources::default())
    }
    /// The share of a multiprocessor's threads that groups of `threads` can fill.
    unsafe fn occupancy(&self, _function: Raw, _threads: u64, _dynamic_shared_bytes: u64) -> Option<f64> {
        None
    }

    /// A graph of the commands for [`Command::Graph`], or `None` if the driver has no graphs.
    unsafe fn build_graph(&self, _commands: &mut dyn Iterator<Item = Command<'_>>) -> Result<Option<Raw>> {
        Ok(None)
    }

    /// Called once for each handle, when no queued work uses it, and for a function before its module.
    unsafe fn release(&self, kind: Kind, raw: Raw) -> Result<()>;
}

/// What a handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Buffer,
    Pinned,
    Stream,
    Event,
    Module,
    Function,
    Graph,
}

/// Work for a stream.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Command<'a> {
    Write {
        to: Region,
        from: *const u8,
    },
    Read {
        to: *mut u8,
        from: Region,
    },
    /// The regions do not overlap.
    Copy {
        to: Region,
        from: Region,
    },
    FillBytes {
        to: Region,
        byte: u8,
    },
    /// The region's ends are multiples of four.
    FillWords {
        to: Region,
        word: u32,
    },
    Launch(Call, &'a [Operand]),
    Graph(Raw),
}

/// Part of a buffer. The buffer is null if the allocation is empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub buffer: Raw,
    pub start: usize,
    pub bytes: usize,
}

impl Region {
    pub const NULL: Self = Self { buffer: std::ptr::null_mut(), start: 0, bytes: 0 };

    /// Where it starts, on a back end whose buffers are addresses.
    #[inline]
    pub fn address(self) -> *mut u8 {
        self.buffer.cast::<u8>().wrapping_add(self.start)
    }

    pub fn part(self, offset: usize, bytes: usize) -> Self {
        Self { start: self.start + offset, bytes, ..self }
    }
}

/// One launch of one entry point, within the device's limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub function: Raw,
    pub grid: [u64; 3],
    pub lanes: [u64; 3],
    /// The shared memory that the entry point does not declare.
    pub dynamic_shared_bytes: u64,
    /// Whether the entry point waits for the launch ahead of it, and so may be started before that has ended.
    pub starts_early: bool,
    /// Whether the user wrote the entry point, which then has OCCA's calling convention and not ours.
    pub native: bool,
}

/// One argument of an entry point. The back end has copied it by the time `submit` returns.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operand {
    /// The low `size` bytes of `bits`.
    Scalar {
        bits: u64,
        size: usize,
    },
    /// A pointer `offset` bytes from the start of the memory that the user gave, which is `extent`.
    Pointer {
        extent: Region,
        offset: isize,
    },
    Struct(*const [u8]),
}

/// A handle that is released exactly once, unless it is foreign. It keeps its back end open.
pub(crate) struct Handle {
    backend: Rc<dyn Backend>,
    /// `None` if somebody else releases it.
    kind: Cell<Option<Kind>>,
    raw: Raw,
}

impl Handle {
    /// Takes over a handle that `backend` has just made.
    pub fn own(backend: &Rc<dyn Backend>, kind: Kind, raw: Raw) -> Self {
        Self { backend: backend.clone(), kind: Cell::new(Some(kind)), raw }
    }

    pub fn foreign(backend: &Rc<dyn Backend>, raw: Raw) -> Self {
        Self { backend: backend.clone(), kind: Cell::new(None), raw }
    }

    /// Makes `heir` the one that releases this buffer. The two back ends have one address space.
    pub fn hand_over(&self, heir: &Rc<dyn Backend>, bytes: usize) -> Self {
        self.backend.disown(self.raw);
        heir.adopt(self.raw, bytes);
        Self { backend: heir.clone(), kind: Cell::new(self.kind.take()), raw: self.raw }
    }

    #[inline]
    pub fn raw(&self) -> Raw {
        self.raw
    }

    #[inline]
    pub fn backend(&self) -> &Rc<dyn Backend> {
        &self.backend
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let Some(kind) = self.kind.get() else { return };
        // SAFETY: this is the handle's only owner, and a handle that queued work uses is kept by its queue.
        if let Err(error) = unsafe { self.backend.release(kind, self.raw) } {
            log::warn!("releasing a {kind:?}: {error}");
        }
    }
}

pub(crate) fn devices(mode: Mode) -> Result<Vec<DeviceInfo>> {
    match mode {
        Mode::Serial | Mode::OpenMp | Mode::Check => Ok(vec![cpu::info(mode)]),
        Mode::Cuda | Mode::Hip => gpu::devices(mode),
        Mode::OpenCl => opencl::devices(),
        Mode::Sycl => sycl::devices(),
    }
}

pub(crate) fn open(spec: &DeviceSpec) -> Result<Rc<dyn Backend>> {
    Ok(match spec.mode {
        Mode::Serial | Mode::OpenMp | Mode::Check => Rc::new(cpu::Cpu::new(spec.mode)),
        Mode::Cuda | Mode::Hip => Rc::new(gpu::Gpu::open(spec)?),
        Mode::OpenCl => Rc::new(opencl::OpenCl::open(spec)?),
        Mode::Sycl => Rc::new(sycl::Sycl::open(spec)?),
    })
}

/// # Safety
///
/// As [`Device::from_raw`](crate::Device::from_raw).
pub(crate) unsafe fn wrap(mode: Mode, context: Raw) -> Result<Rc<dyn Backend>> {
    // SAFETY: the caller's promise.
    unsafe {
        match mode {
            Mode::Cuda => Ok(Rc::new(gpu::Gpu::wrap(context)?)),
            Mode::OpenCl => Ok(Rc::new(opencl::OpenCl::wrap(context)?)),
            Mode::Sycl => Ok(Rc::new(sycl::Sycl::wrap(context)?)),
            _ => Err(Error::Invalid(format!("{mode} has no context to wrap: open the device by its number"))),
        }
    }
}

/// What a group may take of the stack where a driver runs all its lanes on one thread of the CPU. The rest is left
/// for the driver, and for the numbers that the lanes keep there.
fn worker_stack_share() -> u64 {
    let mut bytes = 0;
    // SAFETY: the attributes are initialised before they are read, and destroyed after.
    unsafe {
        let mut attributes = std::mem::zeroed();
        libc::pthread_attr_init(&raw mut attributes);
        libc::pthread_attr_getstacksize(&raw const attributes, &raw mut bytes);
        libc::pthread_attr_destroy(&raw mut attributes);
    }
    bytes as u64 / 8 * 7
}

/// The device that `spec` names.
fn choose(devices: Vec<DeviceInfo>, spec: &DeviceSpec) -> Result<DeviceInfo> {
    let has_platforms = matches!(spec.mode, Mode::OpenCl | Mode::Sycl);
    let usual = devices.iter().find(|device| device.is_gpu).or(devices.first()).map(|device| device.platform_id);
    let platform_id = spec.platform_id.filter(|_| has_platforms).or(usual).unwrap_or_default();
    let named = |device: &&DeviceInfo| (device.platform_id, device.device_id) == (platform_id, spec.device_id);
    devices.iter().find(named).cloned().ok_or_else(|| {
        let platform = if has_platforms { format!(" on platform {platform_id}") } else { String::new() };
        let present: Vec<_> =
            devices.iter().map(|device| format!("{} ({})", device.properties(), device.name)).collect();
        Error::Invalid(format!(
            "{} has no device {}{platform}; it has {}",
            spec.mode,
            spec.device_id,
            present.join(", ")
        ))
    })
}
