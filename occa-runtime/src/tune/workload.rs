//! Running variants on the user's arguments: putting the arrays back, comparing results, and timing.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use bytemuck::{Pod, pod_read_unaligned};

use crate::ShortFloat;
use crate::{Arg, BlockTime, Device, Error, Kernel, Memory, Result, Scalar, Signature, Stream};

/// A variant is timed for this long, within the counts below.
const BUDGET: Duration = Duration::from_millis(100);
const FEWEST_RUNS: usize = 5;
const MOST_RUNS: usize = 200;
const LEAST_HASHED_BYTES: usize = 1 << 20;

pub(super) struct Workload<'a> {
    stream: Stream,
    arguments: &'a [Arg<'a>],
    outputs: Vec<Output>,
    tolerance: Option<f64>,
}

/// An array that some variant may write.
struct Output {
    name: String,
    scalar: Option<Scalar>,
    is_compared: bool,
    memory: Memory<u8>,
    original: Memory<u8>,
    /// What the reference left in it.
    expected: Option<Vec<u8>>,
    expected_checksum: Option<u64>,
}

impl Output {
    /// A hash of a large array that the host cannot read in place. It takes far less time than a copy to the host.
    fn checksum(&self, device: &Device) -> Result<Option<u64>> {
        let is_worthwhile = !device.mode().is_host() && self.memory.len() >= LEAST_HASHED_BYTES;
        match self.memory.cast::<u64>() {
            Ok(words) if is_worthwhile => words.checksum().map(Some),
            _ => Ok(None),
        }
    }
}

impl<'a> Workload<'a> {
    /// Copies the arrays that any of `signatures` may write.
    pub fn new(
        kernel: &str,
        tolerance: Option<f64>,
        ignored: &[String],
        device: &Device,
        arguments: &'a [Arg<'a>],
        signatures: &[Signature],
    ) -> Result<Self> {
        for name in ignored {
            let is_parameter = signatures.iter().flat_map(Signature::parameters).any(|known| known.name() == name);
            // If no variant has been built, nothing is known of the parameters.
            if !is_parameter && !signatures.is_empty() {
                return Err(Error::Invalid(format!("cannot ignore `{name}`: `{kernel}` has no such parameter")));
            }
        }
        let mut outputs = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let Some(memory) = argument.memory() else { continue };
            let mut in_each_variant = signatures.iter().filter_map(|signature| signature.parameters().get(position));
            let Some(parameter) = in_each_variant.find(|parameter| parameter.is_writable()) else { continue };
            let original = device.zeros(memory.len())?;
            original.copy_from(&memory)?;
            outputs.push(Output {
                name: parameter.name().into(),
                scalar: parameter.scalar(),
                is_compared: !ignored.iter().any(|name| name == parameter.name()),
                memory,
                original,
                expected: None,
                expected_checksum: None,
            });
        }
        Ok(Self { stream: device.stream(), arguments, outputs, tolerance })
    }

    /// Puts back what the arrays held at the start.
    pub fn restore(&self) -> Result<()> {
        self.start_restoring()?;
        self.stream.finish()
    }

    fn start_restoring(&self) -> Result<()> {
        for output in &self.outputs {
            self.stream.copy(&output.memory, &output.original)?;
        }
        Ok(())
    }

    /// Runs `kernel` and says where its results differ from the reference's. The first to get here is the reference.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`].
    pub unsafe fn verify(&mut self, kernel: &Kernel) -> Result<Option<String>> {
        self.start_restoring()?;
        // SAFETY: the caller's promise.
        unsafe { kernel.launch(self.arguments) }?;
        for output in self.outputs.iter_mut().filter(|output| output.is_compared) {
            let checksum = output.checksum(&kernel.device())?;
            if checksum.is_some() && checksum == output.expected_checksum {
                continue;
            }
            let found = output.memory.to_vec()?;
            let Some(expected) = &output.expected else {
                output.expected = Some(found);
                output.expected_checksum = checksum;
                continue;
            };
            if let Some(difference) = first_difference(output.scalar, &found, expected, self.tolerance) {
                return Ok(Some(output.name.clone() + &difference));
            }
        }
        Ok(None)
    }

    /// The median time of a launch on the original arrays.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`].
    pub unsafe fn time(&self, kernel: &Kernel) -> Result<Duration> {
        let mut times = Vec::new();
        let started = Instant::now();
        while times.len() < FEWEST_RUNS || (times.len() < MOST_RUNS && started.elapsed() < BUDGET) {
            self.start_restoring()?;
            let start = self.stream.event()?;
            // SAFETY: the caller's promise.
            unsafe { kernel.launch(self.arguments) }?;
            times.push(self.stream.event()?.duration_since(&start)?);
        }
        times.sort();
        Ok(times[times.len() / 2])
    }

    /// The time of each sub-kernel in one launch on the original arrays.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`].
    pub unsafe fn time_blocks(&self, kernel: &Kernel) -> Result<Vec<BlockTime>> {
        self.start_restoring()?;
        // SAFETY: the caller's promise.
        unsafe { kernel.time_blocks(self.arguments) }
    }
}

/// Where two arrays of `scalar` first differ, worded to follow the array's name. Only floats have a tolerance.
fn first_difference(scalar: Option<Scalar>, found: &[u8], expected: &[u8], tolerance: Option<f64>) -> Option<String> {
    let first_unequal_byte = || found.iter().zip(expected).position(|(found, expected)| found != expected);
    match scalar {
        _ if found == expected => None,
        Some(Scalar::F32) => first_too_far::<f32>(found, expected, tolerance.unwrap_or(1e-4)),
        Some(Scalar::F64) => first_too_far::<f64>(found, expected, tolerance.unwrap_or(1e-10)),
        Some(short) if let Some(format) = ShortFloat::of(short) => {
            let widened = |bytes: &[u8]| -> Vec<u8> {
                let values = bytes.chunks_exact(2).map(|bits| format.value(pod_read_unaligned(bits)) as f32);
                values.flat_map(f32::to_ne_bytes).collect()
            };
            let two_places = 2_f64.powi(1 - format.fraction_bits);
            first_too_far::<f32>(&widened(found), &widened(expected), tolerance.unwrap_or(two_places))
        }
        Some(integer) => Some(format!("[{}] is not the same", first_unequal_byte()? / integer.size())),
        None => Some(format!(" is not the same at byte {}", first_unequal_byte()?)),
    }
}

fn first_too_far<T: Pod + Into<f64> + Debug>(found: &[u8], expected: &[u8], tolerance: f64) -> Option<String> {
    let found = found.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);
    let expected = expected.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);

    // The mean magnitude is the scale for a number that is small only because larger ones cancelled.
    let count = expected.len() as f64;
    let magnitudes = expected.clone().map(|number| number.into().abs() / count);
    let mean: f64 = magnitudes.filter(|magnitude| magnitude.is_finite()).sum();
    let is_close = |found: f64, expected: f64| {
        if expected.is_finite() {
            (found - expected).abs() <= tolerance * (expected.abs() + mean)
        } else {
            found == expected || (found.is_nan() && expected.is_nan())
        }
    };

    for (position, (found, expected)) in found.zip(expected).enumerate() {
        if !is_close(found.into(), expected.into()) {
            return Some(format!("[{position}] is {found:?}, not {expected:?}"));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_passes_and_mistakes_do_not() {
        let expected = [1000.0, 0.0, f64::NAN, f64::INFINITY];
        let judge = |found: [f64; 4]| {
            first_too_far::<f64>(bytemuck::cast_slice(&found), bytemuck::cast_slice(&expected), 1e-10)
        };
        assert_eq!(judge([1_000.000_000_01, 1e-12, f64::NAN, f64::INFINITY]), None);
        assert_eq!(judge([1000.0, 0.001, f64::NAN, f64::INFINITY]).unwrap(), "[1] is 0.001, not 0.0");
        assert_eq!(judge([f64::NAN; 4]).unwrap(), "[0] is NaN, not 1000.0");
        assert_eq!(judge([1000.0, 0.0, f64::NAN, 1.0]).unwrap(), "[3] is 1.0, not inf");
    }
}
