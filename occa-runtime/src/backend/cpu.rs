//! Serial, OpenMP and Check. A command has finished by the time it is submitted, so streams hold nothing.

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, ptr, slice};

use super::checker::Checker;
use super::frame::{Frame, call_native};
use super::shared_object::{self, SharedObject};
use super::{Backend, Call, Command, Kind, Operand, Raw};
use crate::toolchain::{self, Toolchain, processor};
use crate::{Binary, DeviceInfo, Error, Mode, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
/// The most stack that generated code takes, and a quarter more for its small variables and the libraries that it calls.
const KERNEL_STACK_BYTES: usize = okl_codegen::MAX_STACK_BYTES as usize / 4 * 5;
const HUGE_PAGE: usize = 2 << 20;

pub(super) struct Cpu {
    info: DeviceInfo,
    frame: RefCell<Frame>,
    checker: Option<Checker>,
    /// The alignment of each allocation, which is a power of two.
    alignment: usize,
}

pub(super) fn info(mode: Mode) -> DeviceInfo {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    // SAFETY: `sysconf` only reads.
    let (pages, page_size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    DeviceInfo {
        mode,
        platform_id: 0,
        device_id: 0,
        name: processor::processor().name.clone(),
        architecture: toolchain::NATIVE.into(),
        is_gpu: false,
        memory_bytes: pages.max(0) as u64 * page_size.max(0) as u64,
        compute_units: if mode == Mode::OpenMp { cores } else { 1 },
        max_block_size: u64::MAX,
        max_block_shape: [u64::MAX; 3],
        max_grid: [u64::MAX; 3],
        max_shared_bytes: mode.target().limits.shared_bytes,
    }
}

impl Cpu {
    pub fn new(mode: Mode) -> Self {
        Self {
            info: info(mode),
            frame: RefCell::new(Frame::new()),
            checker: (mode == Mode::Check).then(Checker::default),
            alignment: wanted_alignment(),
        }
    }

    unsafe fn launch(&self, call: Call, operands: &[Operand]) -> Result<()> {
        let mut frame = self.frame.borrow_mut();
        // SAFETY: the function is live, and the operands are what it takes, in its convention.
        unsafe {
            let function = shared_object::entry_point(call.function)?;
            if call.native {
                frame.with_native_words(0, operands, |words| call_native(function, words));
            } else if let Some(checker) = &self.checker {
                checker.launch(call.function, operands, frame.pack(operands))?;
            } else {
                let entry = mem::transmute::<Raw, unsafe extern "C" fn(*mut Raw)>(function);
                entry(frame.pack(operands).as_mut_ptr());
            }
        }
        Ok(())
    }
}

/// `OCCA_MEM_BYTE_ALIGN` can ask for more than the usual alignment.
fn wanted_alignment() -> usize {
    let Ok(text) = std::env::var("OCCA_MEM_BYTE_ALIGN") else { return ALIGNMENT };
    match text.trim().parse::<usize>() {
        Ok(bytes) if bytes.is_power_of_two() => bytes.max(ALIGNMENT),
        _ => {
            log::warn!("ignoring OCCA_MEM_BYTE_ALIGN, since `{text}` is not a power of two");
            ALIGNMENT
        }
    }
}

/// They spare a kernel that sweeps a large array most of its TLB misses. The system is free to decline.
fn prefer_huge_pages(block: *mut u8, bytes: usize) {
    let skipped = block.align_offset(HUGE_PAGE);
    if bytes >= 2 * HUGE_PAGE {
        // SAFETY: the range is within the block, and the advice changes none of its contents.
        unsafe { libc::madvise(block.add(skipped).cast(), (bytes - skipped) & !(HUGE_PAGE - 1), libc::MADV_HUGEPAGE) };
    }
}

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn toolchain(&self) -> Result<Arc<dyn Toolchain>> {
        toolchain::for_architecture(self.info.mode, &self.info.architecture)
    }

    fn context(&self) -> Raw {
        ptr::null_mut()
    }

    /// `calloc` leaves large blocks untouched, so that each page lands near the thread that first writes it. It has
    /// no aligned form: the word before the aligned address says how far back the block starts.
    fn allocate(&self, bytes: usize) -> Result<Raw> {
        // SAFETY: `calloc` takes any size.
        let block = unsafe { libc::calloc(bytes.saturating_add(self.alignment), 1) }.cast::<u8>();
        if block.is_null() {
            return Err(Error::out_of_memory(bytes));
        }
        prefer_huge_pages(block, bytes);
        let padding = self.alignment - block.addr() % self.alignment;
        let start = block.wrapping_add(padding);
        // SAFETY: `calloc` aligns to at least a word, so the padding holds one, and is within the extra bytes.
        unsafe { start.cast::<usize>().sub(1).write(padding) };
        self.adopt(start.cast(), bytes);
        Ok(start.cast())
    }

    fn disown(&self, buffer: Raw) {
        if let Some(checker) = &self.checker {
            checker.freed(buffer.cast());
        }
    }

    fn adopt(&self, buffer: Raw, bytes: usize) {
        if let Some(checker) = &self.checker {
            checker.allocated(buffer.cast(), bytes);
        }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<(Raw, *mut u8)> {
        self.allocate(bytes).map(|raw| (raw, raw.cast()))
    }

    fn max_private_bytes(&self) -> u64 {
        self.info.memory_bytes
    }

    fn create_stream(&self) -> Result<Raw> {
        Ok(ptr::null_mut())
    }

    unsafe fn submit(&self, _: Raw, command: &Command<'_>) -> Result<()> {
        // SAFETY: regions are live, in bounds and aligned as the command says, and no mapping borrows them.
        unsafe {
            match *command {
                Command::Write { to, from } => ptr::copy(from, to.address(), to.bytes),
                Command::Read { to, from } => ptr::copy(from.address(), to, from.bytes),
                Command::Copy { to, from } => ptr::copy(from.address(), to.address(), to.bytes),
                Command::FillBytes { to, byte } => ptr::write_bytes(to.address(), byte, to.bytes),
                Command::FillWords { to, word } => {
                    slice::from_raw_parts_mut(to.address().cast::<[u8; 4]>(), to.bytes / 4).fill(word.to_ne_bytes());
                }
                Command::Launch(call, operands) if call.native => self.launch(call, operands)?,
                // The calling thread's own stack may be small, or nearly used up.
                Command::Launch(call, operands) => {
                    stacker::maybe_grow(KERNEL_STACK_BYTES, 4 * KERNEL_STACK_BYTES, || self.launch(call, operands))?;
                }
                Command::Graph(_) => unreachable!("the CPU builds no graph"),
            }
        }
        Ok(())
    }

    fn take_findings(&self) -> Result<()> {
        self.checker.as_ref().map_or(Ok(()), Checker::take_findings)
    }

    unsafe fn finish(&self, _: Raw) -> Result<()> {
        Ok(())
    }

    unsafe fn record_event(&self, _: Raw) -> Result<Raw> {
        Ok(Box::into_raw(Box::new(Instant::now())).cast())
    }

    unsafe fn wait_in_stream(&self, _: Raw, _: Raw) -> Result<()> {
        Ok(())
    }

    unsafe fn wait_on_host(&self, _: Raw) -> Result<()> {
        Ok(())
    }

    unsafe fn has_happened(&self, _: Raw) -> Result<bool> {
        Ok(true)
    }

    unsafe fn elapsed(&self, start: Raw, end: Raw) -> Result<Duration> {
        // SAFETY: an event is a boxed `Instant`.
        Ok(unsafe { (*end.cast::<Instant>()).saturating_duration_since(*start.cast::<Instant>()) })
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Raw> {
        // SAFETY: the trait's contract.
        unsafe { SharedObject::new(binary).into_module() }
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
        // SAFETY: each kind is undone as it was made above, once.
        unsafe {
            match kind {
                Kind::Buffer | Kind::Pinned => {
                    self.disown(raw);
                    libc::free(raw.byte_sub(raw.cast::<usize>().sub(1).read()));
                }
                Kind::Event => drop(Box::from_raw(raw.cast::<Instant>())),
                Kind::Module | Kind::Function => shared_object::release(kind, raw),
                Kind::Stream | Kind::Graph => {}
            }
        }
        Ok(())
    }
}
