//! A launch, with OCCA's rules for its arguments.

use std::{mem, slice};

use occa_runtime::{Arg, Error, Kernel, Memory, Mode, Parameter, Result, Scalar, Untyped};
use smallvec::SmallVec;

use crate::argument::{Argument, Kind};
use crate::boundary::{Text, attempt};

/// A launch with no more arguments than this allocates nothing.
const USUAL_ARGUMENTS: usize = 64;

#[repr(C)]
struct Launch<'a> {
    arguments: *const Argument<'a>,
    argument_count: usize,
    grid: [u64; 3],
    block: [u64; 3],
    checks_types: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn okl_kernel_launch(kernel: &Kernel, launch: &Launch<'_>) -> Text {
    // SAFETY: the application vouches for its kernels, as it does in C++.
    attempt(|| unsafe { launch.run(kernel) })
}

impl Launch<'_> {
    /// # Safety
    ///
    /// As [`Kernel::launch`].
    unsafe fn run(&self, kernel: &Kernel) -> Result<()> {
        let parameters = kernel.signature().map(|signature| signature.parameters());
        let arguments = self.arguments(parameters);
        let is_on_host = matches!(kernel.device().mode(), Mode::Serial | Mode::OpenMp | Mode::Check);

        // Whole allocations are passed as they are. Any other memory needs a handle for the length of the launch.
        let mut handles = SmallVec::<[(usize, Memory<Untyped>); USUAL_ARGUMENTS]>::new();
        let mut converted = SmallVec::<[Arg<'_>; USUAL_ARGUMENTS]>::new();
        let mut staged = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let parameter = parameters.and_then(|parameters| parameters.get(index));
            let pointer = parameter.filter(|parameter| parameter.is_pointer());
            if !argument.is_memory() {
                let stands_for_null = pointer.is_some() && !self.checks_types && argument.is_zero();
                let is_null = argument.kind == Kind::Null || stands_for_null;
                converted.push(if is_null { Arg::NULL } else { argument.by_value(parameter) });
                continue;
            }

            if let Some(pointer) = pointer.filter(|_| self.checks_types) {
                check_dtype(kernel, pointer, argument)?;
            }
            let misfit =
                |memory: &Memory<Untyped>| pointer.filter(|pointer| is_on_host && !is_aligned(memory, pointer));
            if let Some(whole) = argument.range.whole().filter(|whole| misfit(whole).is_none()) {
                converted.push(whole.into());
                continue;
            }
            let mut memory = memory_of(kernel, argument)?;
            if let Some(pointer) = misfit(&memory) {
                let stand_in = realign(kernel, pointer, &memory, arguments)?;
                let original = mem::replace(&mut memory, stand_in);
                if pointer.is_writable() && !pointer.is_scalar() {
                    staged.push((original, memory.clone()));
                }
            }
            handles.push((index, memory));
            converted.push(Arg::NULL);
        }
        for (index, memory) in &handles {
            converted[*index] = memory.into();
        }

        // SAFETY: the caller's promise.
        unsafe {
            match parameters {
                Some(_) => kernel.launch(converted.as_slice())?,
                None => kernel.with_size(self.grid, self.block)?.launch(converted.as_slice())?,
            }
        }
        for (original, stand_in) in staged {
            original.copy_from(&stand_in)?;
        }
        Ok(())
    }

    /// With `type_validation: false`, arguments after the last parameter are ignored.
    fn arguments(&self, parameters: Option<&[Parameter]>) -> &[Argument<'_>] {
        let count = match parameters {
            Some(parameters) if !self.checks_types => self.argument_count.min(parameters.len()),
            _ => self.argument_count,
        };
        if count == 0 {
            return &[];
        }
        // SAFETY: C++ passes a vector of at least that length.
        unsafe { slice::from_raw_parts(self.arguments, count) }
    }
}

/// A handle to the memory that `argument` names.
fn memory_of(kernel: &Kernel, argument: &Argument<'_>) -> Result<Memory<Untyped>> {
    match argument.kind {
        // SAFETY: C++ has checked that this device can reach it.
        Kind::ForeignMemory => unsafe { kernel.device().wrap_memory(argument.address, argument.range.bytes) },
        _ => argument.range.slice(),
    }
}

/// A dtype has no sign, and one that is not made of a single type of number matches anything.
#[inline]
fn check_dtype(kernel: &Kernel, parameter: &Parameter, argument: &Argument<'_>) -> Result<()> {
    let (Some(wanted), Some(given)) = (parameter.scalar(), argument.number_type.scalar()) else { return Ok(()) };
    // C++ has no dtype for a short float, so programs keep them as `uint16_t`.
    let is_bits = matches!(wanted, Scalar::F16 | Scalar::BF16);
    if (is_bits || wanted.is_float() == given.is_float()) && wanted.size() == given.size() {
        return Ok(());
    }
    let problem = format!("expected memory of `{}`, but its dtype is `{}`", parameter.element_name(), given.name());
    Err(bad_argument(kernel, parameter, &problem))
}

#[inline]
fn is_aligned(memory: &Memory<Untyped>, parameter: &Parameter) -> bool {
    let mask = parameter.element_alignment() - 1;
    (memory.as_raw().addr() | memory.byte_offset()) & mask == 0
}

/// Makes a stand-in for misaligned host memory, which OCCA's CPU kernels take.
///
/// A processor reads a single number at any address, so that needs only a new handle. A vector or a struct may be
/// moved by an instruction that faults, so the kernel works on an aligned copy.
#[cold]
fn realign(
    kernel: &Kernel,
    parameter: &Parameter,
    memory: &Memory<Untyped>,
    arguments: &[Argument<'_>],
) -> Result<Memory<Untyped>> {
    if parameter.is_scalar() {
        // SAFETY: C++ keeps the allocation alive during the launch, which has finished when it returns.
        return unsafe { kernel.device().wrap_memory(memory.as_raw(), memory.len()) };
    }

    let start = memory.as_raw().addr();
    let overlaps = |other: &&Memory<Untyped>| {
        let other_start = other.as_raw().addr();
        start < other_start + other.len() && other_start < start + memory.len()
    };
    let memories = arguments.iter().filter(|argument| argument.is_memory()).map(|argument| memory_of(kernel, argument));
    let memories = memories.collect::<Result<Vec<_>>>()?;
    let overlaps_another = memories.iter().filter(overlaps).count() > 1;
    if overlaps_another && parameter.is_writable() {
        let alignment = parameter.element_alignment();
        let problem = format!("memory that overlaps another argument must be aligned to {alignment} bytes");
        return Err(bad_argument(kernel, parameter, &problem));
    }
    let copy = kernel.device().zeros(memory.len())?;
    copy.copy_from(memory)?;
    Ok(copy)
}

#[cold]
fn bad_argument(kernel: &Kernel, parameter: &Parameter, problem: &str) -> Error {
    Error::Invalid(format!("argument `{}` of `{}`: {problem}", parameter.name(), kernel.name()))
}
