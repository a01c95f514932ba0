//! A launch, with OCCA's rules for its arguments.

use std::slice;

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
        let parameter = |index: usize| parameters.and_then(|parameters| parameters.get(index));
        let arguments = self.arguments(parameters);

        let mut memories = SmallVec::<[Memory<Untyped>; USUAL_ARGUMENTS]>::new();
        let mut misaligned = Vec::new();
        let is_on_host = matches!(kernel.device().mode(), Mode::Serial | Mode::OpenMp | Mode::Check);
        for (index, argument) in arguments.iter().enumerate() {
            let memory = match argument.kind {
                Kind::Memory => argument.range.slice()?,
                // SAFETY: C++ has checked that this device can reach it.
                Kind::ForeignMemory => unsafe { kernel.device().wrap_memory(argument.address, argument.range.bytes) }?,
                Kind::Null | Kind::Number | Kind::Bytes => continue,
            };
            if let Some(parameter) = parameter(index).filter(|parameter| parameter.is_pointer()) {
                if self.checks_types {
                    check_dtype(kernel, parameter, argument)?;
                }
                if is_on_host && !is_aligned(&memory, parameter) {
                    misaligned.push((memories.len(), parameter));
                }
            }
            memories.push(memory);
        }

        let mut staged = Vec::new();
        for (position, parameter) in misaligned {
            let stand_in = realign(kernel, parameter, &memories, position)?;
            let original = std::mem::replace(&mut memories[position], stand_in);
            if parameter.is_writable() && !parameter.is_scalar() {
                staged.push((position, original));
            }
        }

        let mut remaining_memories = memories.iter();
        let mut converted = SmallVec::<[Arg<'_>; USUAL_ARGUMENTS]>::new();
        for (index, argument) in arguments.iter().enumerate() {
            let is_for_pointer = parameter(index).is_some_and(Parameter::is_pointer);
            converted.push(match argument.kind {
                Kind::Null => Arg::NULL,
                Kind::Number if is_for_pointer && !self.checks_types && argument.is_zero() => Arg::NULL,
                Kind::Number | Kind::Bytes => argument.by_value(parameter(index)),
                Kind::Memory | Kind::ForeignMemory => remaining_memories.next().into(),
            });
        }

        // SAFETY: the caller's promise.
        unsafe {
            match parameters {
                Some(_) => kernel.launch(converted.as_slice())?,
                None => kernel.with_size(self.grid, self.block)?.launch(converted.as_slice())?,
            }
        }
        for (position, original) in staged {
            original.copy_from(&memories[position])?;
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
    memories: &[Memory<Untyped>],
    position: usize,
) -> Result<Memory<Untyped>> {
    let memory = &memories[position];
    if parameter.is_scalar() {
        // SAFETY: C++ keeps the allocation alive during the launch, which has finished when it returns.
        return unsafe { kernel.device().wrap_memory(memory.as_raw(), memory.len()) };
    }

    let start = memory.as_raw().addr();
    let overlaps = |other: &&Memory<Untyped>| {
        let other_start = other.as_raw().addr();
        start < other_start + other.len() && other_start < start + memory.len()
    };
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
