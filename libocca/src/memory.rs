//! Allocations, copies and reductions. C++ keeps the slices and dtypes, so all memory is untyped here.

use std::ffi::c_void;
use std::{mem, ptr};

use occa_runtime::{Device, Error, Memory, Number, Result, Stream, Untyped};

use crate::argument::NumberType;
use crate::boundary::{Made, Text, attempt, make, release};
use crate::stream::or_current;

/// Some bytes of an allocation.
#[repr(C)]
pub struct Range<'a> {
    /// `None` only in an argument that is not memory.
    memory: Option<&'a Memory<Untyped>>,
    offset: usize,
    pub bytes: usize,
}

impl<'a> Range<'a> {
    /// The allocation, if the range is all of it.
    #[inline]
    pub fn whole(&self) -> Option<&'a Memory<Untyped>> {
        self.memory.filter(|memory| self.offset == 0 && self.bytes == memory.len())
    }

    #[inline]
    pub fn slice(&self) -> Result<Memory<Untyped>> {
        let memory = self.memory.ok_or_else(|| Error::Invalid("the memory has been freed".into()))?;
        memory.slice(self.offset..self.offset + self.bytes)
    }
}

#[derive(Clone, Copy)]
#[repr(u8)]
#[expect(dead_code, reason = "C++ makes them")]
enum Reduction {
    Sum,
    Dot,
    Min,
    Max,
}

#[unsafe(no_mangle)]
extern "C" fn okl_memory_allocate(
    device: &Device,
    bytes: usize,
    on_host: bool,
    made: Made<'_, Memory<Untyped>>,
) -> Text {
    make(made, || {
        if on_host {
            return device.host_memory(bytes);
        }
        // SAFETY: its contents are only ever copied to C++, and never read by Rust.
        unsafe { device.uninitialized(bytes) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn okl_memory_wrap(
    device: &Device,
    raw: *mut c_void,
    bytes: usize,
    made: Made<'_, Memory<Untyped>>,
) -> Text {
    // SAFETY: the application vouches for the memory that it gives.
    make(made, || unsafe { device.wrap_memory(raw, bytes) })
}

#[unsafe(no_mangle)]
extern "C" fn okl_memory_raw(memory: &Memory<Untyped>) -> *mut c_void {
    memory.as_raw()
}

#[unsafe(no_mangle)]
extern "C" fn okl_memory_host_address(memory: &Memory<Untyped>) -> *mut Untyped {
    memory.host_address().unwrap_or(ptr::null_mut())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn okl_memory_write(stream: Option<&Stream>, to: &Range<'_>, from: *const Untyped) -> Text {
    attempt(|| {
        let to = to.slice()?;
        // SAFETY: the application keeps its buffer until the copy has finished.
        unsafe { or_current(stream, &to.device()).write_borrowed(&to, from) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn okl_memory_read(stream: Option<&Stream>, to: *mut Untyped, from: &Range<'_>) -> Text {
    attempt(|| {
        let from = from.slice()?;
        // SAFETY: the application keeps its buffer until the copy has finished.
        unsafe { or_current(stream, &from.device()).read_borrowed(&from, to) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_memory_copy(stream: Option<&Stream>, to: &Range<'_>, from: &Range<'_>) -> Text {
    attempt(|| {
        let to = to.slice()?;
        or_current(stream, &to.device()).copy(&to, &from.slice()?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn okl_memory_reduce(
    reduction: Reduction,
    number_type: NumberType,
    x: &Range<'_>,
    y: &Range<'_>,
    result: *mut c_void,
) -> Text {
    attempt(|| {
        let reduce = match number_type {
            NumberType::I32 => reduce_as::<i32>,
            NumberType::I64 => reduce_as::<i64>,
            NumberType::F32 => reduce_as::<f32>,
            NumberType::F64 => reduce_as::<f64>,
            _ => return Err(Error::Invalid("occa::linalg takes int, long, float and double".into())),
        };
        // SAFETY: C++ gives a result of the type that it names.
        unsafe { reduce(reduction, &x.slice()?, &y.slice()?, result) }
    })
}

/// # Safety
///
/// `result` points at a `T`.
unsafe fn reduce_as<T: Number>(
    reduction: Reduction,
    x: &Memory<Untyped>,
    y: &Memory<Untyped>,
    result: *mut c_void,
) -> Result<()> {
    let x = x.cast::<T>()?;
    let value = match reduction {
        Reduction::Sum => x.sum()?,
        Reduction::Dot => x.dot(&y.cast()?)?,
        Reduction::Min => x.min()?,
        Reduction::Max => x.max()?,
    };
    // SAFETY: the caller's promise.
    unsafe { result.cast::<T>().write(value) };
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn okl_memory_leak(memory: &Memory<Untyped>) {
    mem::forget(memory.clone());
}

#[unsafe(no_mangle)]
extern "C" fn okl_memory_free(memory: Box<Memory<Untyped>>) {
    release(memory);
}
