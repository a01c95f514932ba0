//! SYCL 2020, through a bridge in C++.

mod bridge;

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, ptr};

use bridge::{Bridge, Description};

use super::frame::{Frame, call_native};
use super::shared_object::{self, SharedObject};
use super::{Backend, Call, Command, Kind, Operand, Raw, choose, worker_stack_share};
use crate::options::DeviceSpec;
use crate::toolchain::{self, Toolchain};
use crate::{Binary, DeviceInfo, Error, Mode, Options, Result};

pub(super) struct Sycl {
    bridge: &'static Bridge,
    /// The bridge's context and device.
    device: Raw,
    /// A queue that stands for the context to foreign code.
    queue: Raw,
    info: DeviceInfo,
    frame: RefCell<Frame>,
}

pub(super) fn devices() -> Result<Vec<DeviceInfo>> {
    Bridge::get(&Options::new())?.devices()
}

/// Runs a call that returns a value through a pointer.
fn fetch<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

impl Sycl {
    pub fn open(spec: &DeviceSpec) -> Result<Self> {
        let bridge = Bridge::get(&spec.kernel)?;
        let info = choose(bridge.devices()?, spec)?;
        // SAFETY: the bridge checks the numbers.
        Self::new(bridge, fetch(|out| unsafe { bridge.open(out, info.platform_id, info.device_id) })?, info)
    }

    /// # Safety
    ///
    /// `queue` is a live `sycl::queue *`.
    pub unsafe fn wrap(queue: Raw) -> Result<Self> {
        let bridge = Bridge::get(&Options::new())?;
        // SAFETY: the caller's promise, and a description is only numbers.
        unsafe {
            let mut description: Description = mem::zeroed();
            Self::new(bridge, fetch(|out| bridge.wrap(out, queue, &raw mut description))?, description.info())
        }
    }

    fn new(bridge: &'static Bridge, device: Raw, info: DeviceInfo) -> Result<Self> {
        let mut sycl = Self { bridge, device, queue: ptr::null_mut(), info, frame: RefCell::new(Frame::new()) };
        sycl.queue = sycl.create_stream()?;
        Ok(sycl)
    }

    fn allocate_in(&self, bytes: usize, pinned: bool) -> Result<Raw> {
        // SAFETY: the device is live.
        let raw = fetch(|out| unsafe { self.bridge.allocate(out, self.device, bytes, pinned) })?;
        if raw.is_null() { Err(Error::out_of_memory(bytes)) } else { Ok(raw) }
    }

    unsafe fn launch(&self, queue: Raw, call: Call, operands: &[Operand]) -> Result<()> {
        let (mut frame, Call { grid, lanes, .. }) = (self.frame.borrow_mut(), &call);
        // SAFETY: the function is live, and the operands are what it takes, in its convention.
        unsafe {
            let function = shared_object::entry_point(call.function)?;
            if call.native {
                frame.with_native_words(2, operands, |words| {
                    self.bridge.launch_native(queue, function, grid, lanes, words, call_native)
                })
            } else {
                self.bridge.launch(queue, function, grid, lanes, frame.pack(operands).as_mut_ptr())
            }
        }
    }
}

impl Backend for Sycl {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn toolchain(&self) -> Result<Arc<dyn Toolchain>> {
        toolchain::for_architecture(Mode::Sycl, &self.info.architecture)
    }

    fn context(&self) -> Raw {
        self.queue
    }

    fn allocate(&self, bytes: usize) -> Result<Raw> {
        self.allocate_in(bytes, false)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<(Raw, *mut u8)> {
        self.allocate_in(bytes, true).map(|raw| (raw, raw.cast()))
    }

    fn max_private_bytes(&self) -> u64 {
        if self.info.is_gpu { u64::MAX } else { worker_stack_share() }
    }

    fn create_stream(&self) -> Result<Raw> {
        // SAFETY: the device is live.
        fetch(|out| unsafe { self.bridge.create_queue(out, self.device) })
    }

    unsafe fn submit(&self, queue: Raw, command: &Command<'_>) -> Result<()> {
        let bridge = self.bridge;
        // SAFETY: the trait's contract.
        unsafe {
            match *command {
                Command::Write { to, from } => bridge.copy(queue, to.address(), from, to.bytes),
                Command::Read { to, from } => bridge.copy(queue, to, from.address(), from.bytes),
                Command::Copy { to, from } => bridge.copy(queue, to.address(), from.address(), to.bytes),
                Command::FillBytes { to, byte } => bridge.fill_bytes(queue, to.address(), byte, to.bytes),
                Command::FillWords { to, word } => bridge.fill_words(queue, to.address(), word, to.bytes / 4),
                Command::Launch(call, operands) => self.launch(queue, call, operands),
                Command::Graph(_) => unreachable!("SYCL builds no graph"),
            }
        }
    }

    unsafe fn finish(&self, queue: Raw) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.bridge.finish(queue) }
    }

    unsafe fn record_event(&self, queue: Raw) -> Result<Raw> {
        // SAFETY: the trait's contract.
        fetch(|out| unsafe { self.bridge.record_event(out, self.device, queue) })
    }

    unsafe fn wait_in_stream(&self, queue: Raw, event: Raw) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.bridge.wait_in_queue(self.device, queue, event) }
    }

    unsafe fn wait_on_host(&self, event: Raw) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.bridge.wait(event) }
    }

    unsafe fn has_happened(&self, event: Raw) -> Result<bool> {
        // SAFETY: the trait's contract.
        fetch(|out| unsafe { self.bridge.has_happened(out, event) })
    }

    unsafe fn elapsed(&self, start: Raw, end: Raw) -> Result<Duration> {
        // SAFETY: the trait's contract.
        let time = |event| fetch(|out| unsafe { self.bridge.event_time(out, event) });
        Ok(Duration::from_nanos(time(end)?.saturating_sub(time(start)?)))
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Raw> {
        // SAFETY: the trait's contract.
        unsafe { SharedObject::for_good(binary).into_module() }
    }

    unsafe fn function(&self, module: Raw, name: &CStr) -> Result<Option<Raw>> {
        // SAFETY: the trait's contract.
        Ok(unsafe { shared_object::function(module, name) })
    }

    unsafe fn link(&self, function: Raw) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { shared_object::entry_point(function) }.map(drop)
    }

    unsafe fn release(&self, kind: Kind, raw: Raw) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            match kind {
                Kind::Buffer | Kind::Pinned => self.bridge.free(self.device, raw)?,
                Kind::Stream => self.bridge.destroy_queue(raw)?,
                Kind::Event => self.bridge.destroy_event(raw)?,
                Kind::Module | Kind::Function | Kind::Graph => shared_object::release(kind, raw),
            }
        }
        Ok(())
    }
}

impl Drop for Sycl {
    fn drop(&mut self) {
        // SAFETY: both are ours, the queue may be null, and every other handle has been released.
        if let Err(error) = unsafe { self.bridge.destroy_queue(self.queue).and(self.bridge.close(self.device)) } {
            log::warn!("closing {}: {error}", self.info);
        }
    }
}
