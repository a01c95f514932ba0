//! Running variants on the user's arguments: putting the arrays back, comparing results, and timing.

use std::time::{Duration, Instant};

use bytemuck::{Pod, pod_read_unaligned};

use super::Tuner;
use crate::{Arg, Device, Error, Kernel, Memory, Result, Scalar, Signature, Stream};

/// A variant is timed for this long, within the counts below.
const BUDGET: Duration = Duration::from_millis(100);
const FEWEST_RUNS: usize = 5;
const MOST_RUNS: usize = 200;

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
}

impl<'a> Workload<'a> {
    /// Copies the arrays that any of `signatures` may write.
    pub fn new(tuner: &Tuner, device: &Device, arguments: &'a [Arg<'a>], signatures: &[Signature]) -> Result<Self> {
        let parameters = || signatures.iter().flat_map(|signature| signature.parameters().iter().enumerate());
        let is_unknown =
            |name: &&String| !signatures.is_empty() && parameters().all(|(_, known)| known.name() != *name);
        if let Some(name) = tuner.ignored.iter().find(is_unknown) {
            return Err(Error::Invalid(format!("cannot ignore `{name}`: `{}` has no such parameter", tuner.kernel)));
        }
        let mut outputs = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let written = parameters().find(|(at, parameter)| *at == position && parameter.is_writable());
            let (Some((_, parameter)), Some(memory)) = (written, argument.memory()) else { continue };
            let (name, scalar, original) =
                (parameter.name().to_owned(), parameter.scalar(), device.zeros(memory.len())?);
            original.copy_from(&memory)?;
            let is_compared = !tuner.ignored.contains(&name);
            outputs.push(Output { name, scalar, is_compared, memory, original, expected: None });
        }
        Ok(Self { stream: device.stream(), arguments, outputs, tolerance: tuner.tolerance })
    }

    /// Puts back what the arrays held at the start.
    pub fn restore(&self) -> Result<()> {
        self.start_restoring()?;
        self.stream.finish()
    }

    fn start_restoring(&self) -> Result<()> {
        self.outputs.iter().try_for_each(|output| self.stream.copy(&output.memory, &output.original))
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
            let found = output.memory.to_vec()?;
            let Some(expected) = &output.expected else {
                output.expected = Some(found);
                continue;
            };
            let difference = match output.scalar {
                Some(Scalar::F32) => first_too_far::<f32>(&found, expected, self.tolerance.unwrap_or(1e-4)),
                Some(Scalar::F64) => first_too_far::<f64>(&found, expected, self.tolerance.unwrap_or(1e-10)),
                other => {
                    let byte = found.iter().zip(expected).position(|(found, expected)| found != expected);
                    byte.map(|byte| match other {
                        Some(scalar) => format!("[{}] is not the same", byte / scalar.size()),
                        None => format!(" is not the same at byte {byte}"),
                    })
                }
            };
            if let Some(difference) = difference {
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
        let (mut times, started) = (Vec::new(), Instant::now());
        while times.len() < if started.elapsed() < BUDGET { MOST_RUNS } else { FEWEST_RUNS } {
            self.start_restoring()?;
            let start = self.stream.event()?;
            // SAFETY: the caller's promise.
            unsafe { kernel.launch(self.arguments) }?;
            times.push(self.stream.event()?.duration_since(&start)?);
        }
        times.sort();
        Ok(times[times.len() / 2])
    }
}

/// The mean magnitude is the scale for a number that is small only because larger ones cancelled.
fn first_too_far<T: Pod + Into<f64> + std::fmt::Debug>(
    found: &[u8],
    expected: &[u8],
    tolerance: f64,
) -> Option<String> {
    let expected = expected.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);
    let magnitudes = expected.clone().map(|number| number.into().abs() / expected.len() as f64);
    let mean: f64 = magnitudes.filter(|magnitude| magnitude.is_finite()).sum();
    let is_close = |found: f64, expected: f64| match expected.is_finite() {
        true => (found - expected).abs() <= tolerance * (expected.abs() + mean),
        false => found == expected || (found.is_nan() && expected.is_nan()),
    };
    let mut pairs = found.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>).zip(expected).enumerate();
    let (position, (found, expected)) =
        pairs.find(|&(_, (found, expected))| !is_close(found.into(), expected.into()))?;
    Some(format!("[{position}] is {found:?}, not {expected:?}"))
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
