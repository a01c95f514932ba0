//! OpenCL 1.2.

mod device;
mod launch;
mod program;

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use device::Context;
pub(super) use device::devices;
use opencl3::error_codes::{self as codes, error_text};
use opencl3::{command_queue as queue, event, kernel, memory};

use super::{Backend, Command, Kind, Raw, Region, worker_stack_share};
use crate::options::DeviceSpec;
use crate::toolchain::Toolchain;
use crate::{Binary, DeviceInfo, Error, Resources, Result};

const PINNED_ALIGNMENT: usize = 64;

pub(super) struct OpenCl {
    context: Arc<Context>,
}

/// Host memory that the driver allocated, with the queue that mapped it. A field is null until it has been made.
struct PinnedBuffer {
    queue: Raw,
    buffer: Raw,
    address: Raw,
}

fn failed(call: &'static str) -> impl Fn(i32) -> Error {
    move |code| Error::driver(call, format!("{} (error {code})", error_text(code)))
}

/// Drivers may put off an allocation until its first use, so any call that touches a buffer can run out of memory.
fn failed_with(call: &'static str, bytes: usize) -> impl Fn(i32) -> Error {
    move |code| match code {
        codes::CL_INVALID_BUFFER_SIZE | codes::CL_MEM_OBJECT_ALLOCATION_FAILURE | codes::CL_OUT_OF_HOST_MEMORY => {
            Error::out_of_memory(bytes)
        }
        _ => failed(call)(code),
    }
}

impl OpenCl {
    pub fn open(spec: &DeviceSpec) -> Result<Self> {
        Ok(Self { context: Arc::new(Context::open(spec)?) })
    }

    /// # Safety
    ///
    /// `context` is a live `cl_context`.
    pub unsafe fn wrap(context: Raw) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { context: Arc::new(unsafe { Context::wrap(context) }?) })
    }

    fn create_buffer(&self, flags: memory::cl_mem_flags, bytes: usize) -> Result<Raw> {
        // SAFETY: the context is live, and no host pointer is given.
        unsafe { memory::create_buffer(self.context.raw, memory::CL_MEM_READ_WRITE | flags, bytes, ptr::null_mut()) }
            .map_err(failed_with("clCreateBuffer", bytes))
    }

    /// Returns the command's event.
    unsafe fn enqueue(&self, stream: Raw, command: &Command<'_>) -> Result<Raw> {
        let none = ptr::null();
        // SAFETY: as `submit`. The driver copies a pattern before it returns.
        unsafe {
            let fill = |to: Region, pattern: &[u8]| {
                let start = pattern.as_ptr().cast();
                let size = pattern.len();
                queue::enqueue_fill_buffer(stream, to.buffer, start, size, to.start, to.bytes, 0, none)
                    .map_err(failed_with("clEnqueueFillBuffer", to.bytes))
            };
            match *command {
                Command::Write { to, from } => {
                    queue::enqueue_write_buffer(stream, to.buffer, 0, to.start, to.bytes, from.cast(), 0, none)
                        .map_err(failed_with("clEnqueueWriteBuffer", to.bytes))
                }
                Command::Read { to, from } => {
                    queue::enqueue_read_buffer(stream, from.buffer, 0, from.start, from.bytes, to.cast(), 0, none)
                        .map_err(failed("clEnqueueReadBuffer"))
                }
                Command::Copy { to, from } => {
                    queue::enqueue_copy_buffer(stream, from.buffer, to.buffer, from.start, to.start, to.bytes, 0, none)
                        .map_err(failed("clEnqueueCopyBuffer"))
                }
                Command::FillBytes { to, byte } => fill(to, &[byte]),
                Command::FillWords { to, word } => fill(to, &word.to_ne_bytes()),
                Command::Launch(call, operands) => self.launch(stream, call, operands),
                Command::Graph(_) => unreachable!("OpenCL builds no graph"),
            }
        }
    }
}

impl Backend for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.context.info
    }

    fn toolchain(&self) -> Result<Arc<dyn Toolchain>> {
        Ok(self.context.clone())
    }

    fn context(&self) -> Raw {
        self.context.raw
    }

    fn allocate(&self, bytes: usize) -> Result<Raw> {
        self.create_buffer(0, bytes)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<(Raw, *mut u8)> {
        let null = ptr::null_mut();
        let bytes = bytes + PINNED_ALIGNMENT;
        let mut pinned = Box::new(PinnedBuffer { queue: self.create_stream()?, buffer: null, address: null });
        pinned.buffer = self.create_buffer(memory::CL_MEM_ALLOC_HOST_PTR, bytes)?;
        let access = memory::CL_MAP_READ | memory::CL_MAP_WRITE;
        let mut address = null;
        // SAFETY: the whole of a new buffer is mapped, blocking, and the event is ours.
        unsafe {
            let mapped = queue::enqueue_map_buffer(
                pinned.queue,
                pinned.buffer,
                1,
                access,
                0,
                bytes,
                &mut address,
                0,
                ptr::null(),
            );
            let _ = event::release_event(mapped.map_err(failed_with("clEnqueueMapBuffer", bytes))?);
        }
        pinned.address = address;
        Ok((Box::into_raw(pinned).cast(), address.map_addr(|at| at.next_multiple_of(PINNED_ALIGNMENT)).cast()))
    }

    fn max_private_bytes(&self) -> u64 {
        if self.info().is_gpu { u64::MAX } else { worker_stack_share() }
    }

    fn create_stream(&self) -> Result<Raw> {
        // SAFETY: the device is the context's.
        unsafe {
            queue::create_command_queue(self.context.raw, self.context.device.id(), queue::CL_QUEUE_PROFILING_ENABLE)
        }
        .map_err(failed("clCreateCommandQueue"))
    }

    unsafe fn submit(&self, stream: Raw, command: &Command<'_>) -> Result<()> {
        // SAFETY: the trait's contract. Nothing needs the event.
        unsafe { self.release(Kind::Event, self.enqueue(stream, command)?) }?;
        // A driver may otherwise hold the command back until somebody waits.
        queue::flush(stream).map_err(failed("clFlush"))
    }

    unsafe fn finish(&self, stream: Raw) -> Result<()> {
        queue::finish(stream).map_err(failed("clFinish"))
    }

    unsafe fn record_event(&self, stream: Raw) -> Result<Raw> {
        // SAFETY: the stream is live, and the event is either returned or released.
        unsafe {
            let event = queue::enqueue_marker_with_wait_list(stream, 0, ptr::null());
            let event = event.map_err(failed("clEnqueueMarkerWithWaitList"))?;
            // Another queue may wait only for an event whose queue has been flushed.
            queue::flush(stream).map(|()| event).map_err(failed("clFlush")).inspect_err(|_| {
                let _ = self.release(Kind::Event, event);
            })
        }
    }

    unsafe fn wait_in_stream(&self, stream: Raw, event: Raw) -> Result<()> {
        // SAFETY: the trait's contract. Nothing needs the barrier's own event.
        unsafe {
            let barrier = queue::enqueue_barrier_with_wait_list(stream, 1, &raw const event);
            self.release(Kind::Event, barrier.map_err(failed("clEnqueueBarrierWithWaitList"))?)
        }
    }

    unsafe fn wait_on_host(&self, event: Raw) -> Result<()> {
        event::wait_for_events(&[event]).map_err(failed("clWaitForEvents"))
    }

    unsafe fn has_happened(&self, event: Raw) -> Result<bool> {
        let status = event::get_event_info(event, event::CL_EVENT_COMMAND_EXECUTION_STATUS).map(i32::from);
        let status = status.and_then(|status| if status < 0 { Err(status) } else { Ok(status) });
        Ok(status.map_err(failed("clGetEventInfo"))? == event::CL_COMPLETE)
    }

    unsafe fn elapsed(&self, start: Raw, end: Raw) -> Result<Duration> {
        let time = |event| {
            let nanoseconds = event::get_event_profiling_info(event, event::CL_PROFILING_COMMAND_END);
            nanoseconds.map(u64::from).map_err(failed("clGetEventProfilingInfo"))
        };
        Ok(Duration::from_nanos(time(end)?.saturating_sub(time(start)?)))
    }

    fn can_run(&self, architecture: &str) -> bool {
        architecture == self.info().architecture
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Raw> {
        // SAFETY: the trait's contract.
        unsafe { self.context.load(binary.code()) }
    }

    unsafe fn function(&self, module: Raw, name: &CStr) -> Result<Option<Raw>> {
        match kernel::create_kernel(module, name) {
            Err(codes::CL_INVALID_KERNEL_NAME) => Ok(None),
            made => made.map(Some).map_err(failed("clCreateKernel")),
        }
    }

    /// It leaves out `CL_KERNEL_WORK_GROUP_SIZE`, which on NVIDIA is 256 for kernels that run well with 1,024.
    unsafe fn resources(&self, function: Raw) -> Result<Resources> {
        let figure =
            |name| kernel::get_kernel_work_group_info(function, self.context.device.id(), name).ok().map(u64::from);
        let shared_bytes = figure(kernel::CL_KERNEL_LOCAL_MEM_SIZE).filter(|&bytes| bytes > 0);
        Ok(Resources {
            shared_bytes,
            private_bytes: figure(kernel::CL_KERNEL_PRIVATE_MEM_SIZE),
            ..Resources::default()
        })
    }

    unsafe fn release(&self, kind: Kind, raw: Raw) -> Result<()> {
        // SAFETY: the trait's contract, and each kind is undone as it was made above.
        unsafe {
            match kind {
                Kind::Buffer => memory::release_mem_object(raw).map_err(failed("clReleaseMemObject")),
                Kind::Stream => queue::release_command_queue(raw).map_err(failed("clReleaseCommandQueue")),
                Kind::Event => event::release_event(raw).map_err(failed("clReleaseEvent")),
                Kind::Module => opencl3::program::release_program(raw).map_err(failed("clReleaseProgram")),
                Kind::Function => kernel::release_kernel(raw).map_err(failed("clReleaseKernel")),
                Kind::Pinned => {
                    drop(Box::from_raw(raw.cast::<PinnedBuffer>()));
                    Ok(())
                }
                Kind::Graph => unreachable!("OpenCL builds no graph"),
            }
        }
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // SAFETY: each of these is ours if it is not null, and nothing uses the mapping any more.
        unsafe {
            if !self.address.is_null() {
                let unmapped = queue::enqueue_unmap_mem_object(self.queue, self.buffer, self.address, 0, ptr::null());
                let _ = unmapped.and_then(|event| event::release_event(event)).and(queue::finish(self.queue));
            }
            if !self.buffer.is_null() {
                let _ = memory::release_mem_object(self.buffer);
            }
            let _ = queue::release_command_queue(self.queue);
        }
    }
}
