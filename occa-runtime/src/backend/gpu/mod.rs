//! CUDA and HIP: one back end, over a table of either's calls.

mod api;
mod device;
mod small_reads;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_uint};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use api::{Api, Vendor, call, fetch};
use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig};
pub(super) use device::devices;

use super::frame::Frame;
use super::{Backend, Call, Command, Kind, Raw};
use crate::toolchain::{Toolchain, Toolkit};
use crate::{Binary, DeviceInfo, Error, Resources, Result};

pub(super) struct Gpu {
    api: &'static Api,
    info: DeviceInfo,
    device: c_int,
    /// Null on HIP.
    context: Raw,
    /// Whether we hold a reference to the primary context.
    retained: bool,
    frame: RefCell<Frame>,
    /// The buffers that were allocated here, as opposed to pinned or wrapped.
    own_buffers: RefCell<BTreeSet<Raw>>,
    small_reads: small_reads::SmallReads,
}

impl Gpu {
    fn allocated(&self, call: &'static str, status: c_int, bytes: usize) -> Result<()> {
        if status == api::OUT_OF_MEMORY { Err(Error::out_of_memory(bytes)) } else { self.api.check(call, status) }
    }

    /// For cleaning up and waiting, which are tried even if the device cannot be made current.
    fn enter_anyway(&self) -> &'static Api {
        self.enter().unwrap_or(self.api)
    }

    /// The sizes are within the device's limits, so they fit 32 bits.
    #[inline]
    unsafe fn launch(&self, stream: Raw, call: Call, arguments: *mut Raw) -> Result<()> {
        let Call { function, grid, lanes, .. } = call;
        let shared_bytes = call.dynamic_shared_bytes as c_uint;
        let ([gx, gy, gz], [x, y, z]) = (grid.map(|n| n as c_uint), lanes.map(|n| n as c_uint));
        let api = self.api;
        let extra = ptr::null_mut();
        match &api.vendor {
            Vendor::Cuda(cuda) => {
                // SAFETY: zeros are a valid attribute.
                let mut early_start: CUlaunchAttribute = unsafe { std::mem::zeroed() };
                early_start.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
                early_start.value.programmaticStreamSerializationAllowed = 1;
                let config = CUlaunchConfig {
                    gridDimX: gx,
                    gridDimY: gy,
                    gridDimZ: gz,
                    blockDimX: x,
                    blockDimY: y,
                    blockDimZ: z,
                    sharedMemBytes: shared_bytes,
                    hStream: stream.cast(),
                    attrs: &raw mut early_start,
                    numAttrs: (call.starts_early && api.has_early_starts).into(),
                };
                // SAFETY: as `submit`.
                unsafe { call!(api, cuda.launch, &raw const config, function, arguments, extra) }
            }
            // SAFETY: as `submit`.
            Vendor::Hip(hip) => unsafe {
                call!(api, hip.launch, function, gx, gy, gz, x, y, z, shared_bytes, stream, arguments, extra)
            },
        }
    }

    /// Runs `commands` into a capture of `stream`, and makes a graph that can be launched.
    unsafe fn capture(&self, stream: Raw, commands: &mut dyn Iterator<Item = Command<'_>>) -> Result<Raw> {
        let api = self.api;
        let mut captured = ptr::null_mut();
        // SAFETY: the stream is live and ours alone, the commands are valid, and the capture always ends.
        unsafe {
            call!(api, api.calls.begin_capture, stream, api::CAPTURE_RELAXED)?;
            let submitted =
                commands.map(|command| self.submit(stream, &command)).find(Result::is_err).unwrap_or(Ok(()));
            let ended = call!(api, api.calls.end_capture, stream, &raw mut captured);
            let graph = submitted.and(ended).and_then(|()| fetch!(api, api.calls.instantiate_graph, captured, 0));
            if !captured.is_null() {
                let _ = call!(api, api.calls.destroy_capture, captured);
            }
            graph
        }
    }
}

impl Backend for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn toolchain(&self) -> Result<Arc<dyn Toolchain>> {
        Ok(Toolkit::of(self.info.mode).compiler_for(&self.info.architecture, self.api.cuda_version))
    }

    fn context(&self) -> Raw {
        self.context
    }

    fn allocate(&self, bytes: usize) -> Result<Raw> {
        let allocate = &self.enter()?.calls.allocate;
        let mut raw = ptr::null_mut();
        // SAFETY: it takes any size.
        self.allocated(allocate.name, unsafe { (allocate.address)(&raw mut raw, bytes) }, bytes)?;
        self.adopt(raw, bytes);
        Ok(raw)
    }

    fn disown(&self, buffer: Raw) {
        self.own_buffers.borrow_mut().remove(&buffer);
    }

    fn adopt(&self, buffer: Raw, _bytes: usize) {
        self.own_buffers.borrow_mut().insert(buffer);
    }

    /// What `hipMalloc` gives is coarse-grained. Pinned memory is not, and nothing is known of a wrapped pointer.
    fn is_coarse_grained(&self, buffer: Raw) -> bool {
        self.own_buffers.borrow().contains(&buffer)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<(Raw, *mut u8)> {
        let allocate = &self.enter()?.calls.allocate_pinned;
        let mut raw = ptr::null_mut();
        // SAFETY: it takes any size.
        self.allocated(allocate.name, unsafe { (allocate.address)(&raw mut raw, bytes, 0) }, bytes)?;
        self.small_reads.pinned.borrow_mut().insert(raw.addr(), bytes);
        Ok((raw, raw.cast()))
    }

    fn create_stream(&self) -> Result<Raw> {
        let api = self.enter()?;
        // SAFETY: the device is current.
        unsafe { fetch!(api, api.calls.create_stream, api::STREAM_NON_BLOCKING) }
    }

    fn create_blocking_stream(&self) -> Result<Raw> {
        let api = self.enter()?;
        // SAFETY: the device is current.
        unsafe { fetch!(api, api.calls.create_stream, api::STREAM_BLOCKING) }
    }

    unsafe fn submit(&self, stream: Raw, command: &Command<'_>) -> Result<()> {
        let api = self.enter()?;
        let calls = &api.calls;
        // SAFETY: the trait's contract.
        unsafe {
            match *command {
                Command::Launch(call, operands) => {
                    self.launch(stream, call, self.frame.borrow_mut().pack(operands).as_mut_ptr())
                }
                Command::Write { to, from } => call!(api, calls.write, to.address(), from, to.bytes, stream),
                Command::Read { to, from } => match self.read_with_kernel(stream, to, from) {
                    Some(outcome) => outcome,
                    None => call!(api, calls.read, to, from.address(), from.bytes, stream),
                },
                Command::Copy { to, from } => call!(api, calls.copy, to.address(), from.address(), to.bytes, stream),
                Command::FillBytes { to, byte } => call!(api, calls.fill_bytes, to.address(), byte, to.bytes, stream),
                Command::FillWords { to, word } => {
                    call!(api, calls.fill_words, to.address(), word, to.bytes / 4, stream)
                }
                Command::Graph(graph) => call!(api, calls.launch_graph, graph, stream),
            }
        }
    }

    unsafe fn finish(&self, stream: Raw) -> Result<()> {
        let api = self.enter_anyway();
        // SAFETY: the trait's contract.
        unsafe { call!(api, api.calls.finish_stream, stream) }
    }

    unsafe fn is_capturing(&self, stream: Raw) -> bool {
        let api = self.enter_anyway();
        let mut status = 0;
        // SAFETY: the trait's contract.
        let asked = unsafe { call!(api, api.calls.capture_status, stream, &raw mut status) };
        // The null stream answers with an error while a stream that it takes turns with is being captured.
        asked.is_err() || status != 0
    }

    unsafe fn record_event(&self, stream: Raw) -> Result<Raw> {
        let api = self.enter()?;
        // SAFETY: the stream is live, and the event is either returned or destroyed.
        unsafe {
            let event = fetch!(api, api.calls.create_event, 0)?;
            call!(api, api.calls.record_event, event, stream).map(|()| event).inspect_err(|_| {
                let _ = self.release(Kind::Event, event);
            })
        }
    }

    unsafe fn wait_in_stream(&self, stream: Raw, event: Raw) -> Result<()> {
        let api = self.enter()?;
        // SAFETY: the trait's contract.
        unsafe { call!(api, api.calls.wait_in_stream, stream, event, 0) }
    }

    unsafe fn wait_on_host(&self, event: Raw) -> Result<()> {
        let api = self.enter()?;
        // SAFETY: the trait's contract.
        unsafe { call!(api, api.calls.wait_for_event, event) }
    }

    unsafe fn has_happened(&self, event: Raw) -> Result<bool> {
        let calls = &self.enter()?.calls;
        let query = &calls.query_event;
        // Outside the relaxed mode, a query spoils a graph that other code is capturing, even on another thread.
        let mut mode = api::CAPTURE_RELAXED;
        // SAFETY: the trait's contract. The thread gets its own mode back.
        let status = unsafe {
            (calls.exchange_capture_mode.address)(&raw mut mode);
            let status = (query.address)(event);
            (calls.exchange_capture_mode.address)(&raw mut mode);
            status
        };
        match status {
            api::NOT_READY => Ok(false),
            status => self.api.check(query.name, status).map(|()| true),
        }
    }

    unsafe fn elapsed(&self, start: Raw, end: Raw) -> Result<Duration> {
        let api = self.enter()?;
        // SAFETY: the trait's contract.
        let milliseconds = unsafe { fetch!(api, api.calls.elapsed_ms, start, end) }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    fn can_run(&self, architecture: &str) -> bool {
        crate::toolchain::may_run_on(self.info.mode, architecture, &self.info.architecture)
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Raw> {
        let api = self.enter()?;
        // SAFETY: the trait's contract.
        unsafe { fetch!(api, api.calls.load_module, binary.code().as_ptr()) }
    }

    unsafe fn function(&self, module: Raw, name: &CStr) -> Result<Option<Raw>> {
        let look_up = &self.enter()?.calls.function;
        let mut function = ptr::null_mut();
        // SAFETY: the trait's contract.
        match unsafe { (look_up.address)(&raw mut function, module, name.as_ptr()) } {
            api::NOT_FOUND => Ok(None),
            status => self.api.check(look_up.name, status).map(|()| Some(function)),
        }
    }

    unsafe fn allow_dynamic_shared(&self, function: Raw, bytes: u64) -> Result<()> {
        let api = self.enter()?;
        let Vendor::Cuda(cuda) = &api.vendor else { return Ok(()) };
        // SAFETY: the trait's contract.
        unsafe {
            call!(api, cuda.set_function_attribute, function, api::FUNCTION_MAX_DYNAMIC_SHARED_BYTES, bytes as c_int)
        }
    }

    unsafe fn resources(&self, function: Raw) -> Result<Resources> {
        let api = self.enter()?;
        // SAFETY: the trait's contract.
        let attribute = |which| unsafe { fetch!(api, api.calls.function_attribute, which, function) };
        let figure = |which| attribute(which).map(|value| u64::try_from(value).ok());
        Ok(Resources {
            registers: figure(api::FUNCTION_REGISTERS)?,
            shared_bytes: figure(api::FUNCTION_SHARED_BYTES)?,
            private_bytes: figure(api::FUNCTION_LOCAL_BYTES)?,
            max_block_size: figure(api::FUNCTION_MAX_THREADS)?,
        })
    }

    unsafe fn occupancy(&self, function: Raw, threads: u64, dynamic_shared_bytes: u64) -> Option<f64> {
        let api = self.enter().ok()?;
        let Vendor::Cuda(cuda) = &api.vendor else { return None };
        // SAFETY: the trait's contract.
        let blocks =
            unsafe { fetch!(api, cuda.resident_blocks, function, threads as c_int, dynamic_shared_bytes as usize) };
        // SAFETY: it only reads a property of the device.
        let most_threads = unsafe { fetch!(api, api.calls.device_attribute, api::RESIDENT_THREADS, self.device) };
        Some(f64::from(blocks.ok()?) * threads.next_multiple_of(32) as f64 / f64::from(most_threads.ok()?))
    }

    unsafe fn build_graph(&self, commands: &mut dyn Iterator<Item = Command<'_>>) -> Result<Option<Raw>> {
        let stream = self.create_stream()?;
        // SAFETY: the commands are valid, and the stream is new and is left with no work.
        unsafe {
            let graph = self.capture(stream, commands);
            let _ = self.release(Kind::Stream, stream);
            graph.map(Some)
        }
    }

    unsafe fn release(&self, kind: Kind, raw: Raw) -> Result<()> {
        let api = self.enter_anyway();
        if kind == Kind::Buffer {
            self.disown(raw);
        } else if kind == Kind::Pinned {
            self.small_reads.pinned.borrow_mut().remove(&raw.addr());
        }
        let release = match kind {
            Kind::Buffer => &api.calls.free,
            Kind::Pinned => &api.calls.free_pinned,
            Kind::Stream => &api.calls.destroy_stream,
            Kind::Event => &api.calls.destroy_event,
            Kind::Module => &api.calls.unload_module,
            Kind::Graph => &api.calls.destroy_graph,
            Kind::Function => return Ok(()),
        };
        // SAFETY: the trait's contract.
        unsafe { call!(api, release, raw) }
    }
}
