//! Sets a kernel's arguments, and queues it.

use std::ptr;

use opencl3::command_queue::enqueue_nd_range_kernel;
use opencl3::error_codes::CL_MISALIGNED_SUB_BUFFER_OFFSET;
use opencl3::kernel::set_kernel_arg;
use opencl3::memory::{CL_BUFFER_CREATE_TYPE_REGION, cl_buffer_region, create_sub_buffer, release_mem_object};

use super::{OpenCl, failed};
use crate::backend::{Call, Operand, Raw, Region};
use crate::{Error, Result};

/// A slice as a buffer of its own, for a native kernel. The driver keeps it for as long as a launch needs it.
struct SubBuffer(Raw);

impl Drop for SubBuffer {
    fn drop(&mut self) {
        // SAFETY: this is our only reference to it.
        let _ = unsafe { release_mem_object(self.0) };
    }
}

impl OpenCl {
    /// Returns the launch's event.
    ///
    /// # Safety
    ///
    /// As [`Backend::submit`](crate::backend::Backend::submit).
    pub(super) unsafe fn launch(&self, queue: Raw, call: Call, operands: &[Operand]) -> Result<Raw> {
        let mut position = 0;
        let mut push = |value: &[u8]| {
            position += 1;
            // SAFETY: the kernel is live, and the driver copies the value.
            unsafe { set_kernel_arg(call.function, position - 1, value.len(), value.as_ptr().cast()) }
                .map_err(failed("clSetKernelArg"))
        };
        let handle = |buffer: Raw| buffer.expose_provenance().to_ne_bytes();
        let mut sub_buffers = Vec::new();
        for operand in operands {
            match *operand {
                Operand::Scalar { bits, size } => push(&bits.to_le_bytes()[..size])?,
                // SAFETY: a struct operand points at live bytes.
                Operand::Struct(bytes) => push(unsafe { &*bytes })?,
                Operand::Pointer { extent, offset } if !call.native => {
                    push(&handle(extent.buffer))?;
                    push(&(extent.start.wrapping_add_signed(offset) as u64).to_ne_bytes())?;
                }
                Operand::Pointer { extent, .. } if extent.start == 0 || extent.bytes == 0 => {
                    push(&handle(extent.buffer))?
                }
                Operand::Pointer { extent, .. } => {
                    // SAFETY: the region is live and in bounds.
                    let sub_buffer = unsafe { self.sub_buffer(extent) }?;
                    push(&handle(sub_buffer.0))?;
                    sub_buffers.push(sub_buffer);
                }
            }
        }
        let local = call.lanes.map(|lanes| lanes as usize);
        let global = [0, 1, 2].map(|axis| call.grid[axis] as usize * local[axis]);
        // SAFETY: all arguments are set, and both sizes have three axes.
        unsafe {
            enqueue_nd_range_kernel(
                queue,
                call.function,
                3,
                ptr::null(),
                global.as_ptr(),
                local.as_ptr(),
                0,
                ptr::null(),
            )
        }
        .map_err(failed("clEnqueueNDRangeKernel"))
    }

    unsafe fn sub_buffer(&self, extent: Region) -> Result<SubBuffer> {
        let region = cl_buffer_region { origin: extent.start, size: extent.bytes };
        // SAFETY: the buffer is live, and the region is of the type that is named.
        match unsafe { create_sub_buffer(extent.buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast()) } {
            Err(CL_MISALIGNED_SUB_BUFFER_OFFSET) => {
                let alignment = self.context.device.mem_base_addr_align().unwrap_or_default() / 8;
                let rule = format!("a native OpenCL kernel takes slices only at multiples of {alignment} bytes");
                Err(Error::Invalid(format!("a slice starts at byte {}, but {rule}", extent.start)))
            }
            made => made.map(SubBuffer).map_err(failed("clCreateSubBuffer")),
        }
    }
}
