//! Sum, minimum, maximum and dot product.

use std::fmt;

use super::{Helper, Number, lanes, scratch, total_type};
use crate::{Arg, Event, Memory, Result, Stream, Untyped};

/// This many groups are enough to fill a large GPU.
const MAX_GROUPS: usize = 2048;
/// The fewest elements for which a lane is worth starting.
const MIN_SHARE_OF_LANE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Fold {
    Sum,
    Dot,
    Min,
    Max,
    /// Sums a hash of each element and its position.
    Checksum,
}

/// A reduction in progress. Its inputs may be dropped at once.
///
/// ```
/// # use occa_runtime::Device;
/// let device = Device::best()?;
/// let x = device.upload(&[3.0, 4.0])?;
/// let square = device.stream().dot(&x, &x)?;
/// drop(x);
/// assert_eq!(square.wait()?, 25.0);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
pub struct Reduction<T> {
    result: Memory<T>,
    stream: Stream,
    done: Event,
}

impl<T: Number> Reduction<T> {
    fn start(stream: &Stream, fold: Fold, x: &Memory<T>, y: &Memory<T>) -> Result<Self> {
        let result = enqueue(stream, fold, x, y)?;
        Ok(Self { result, stream: stream.clone(), done: stream.context.unrecorded(|| stream.event())? })
    }

    /// Waits for its stream, and gives the result.
    pub fn wait(self) -> Result<T> {
        Ok(self.stream.read(&self.result, vec![T::zeroed()])?.wait()?[0])
    }

    /// The one element that holds the result, which later kernels can read with no wait on the host.
    pub fn memory(&self) -> &Memory<T> {
        &self.result
    }

    /// The event that happens when the result is ready. It says nothing of a replay.
    pub fn event(&self) -> &Event {
        &self.done
    }
}

impl<T: Number> fmt::Debug for Reduction<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reduction").field(&self.result).finish()
    }
}

fn enqueue<T: Number>(stream: &Stream, fold: Fold, x: &Memory<T>, y: &Memory<T>) -> Result<Memory<T>> {
    let context = &stream.context;
    x.same_length(y.len())?;
    for view in [x.view(), y.view()] {
        context.owns(view.context(), "memory")?;
        view.not_mapped()?;
    }
    let arithmetic = total_type(T::SCALAR);
    let total = if T::SCALAR.is_float() { arithmetic } else { T::SCALAR };
    let (combine, start) = match fold {
        Fold::Sum | Fold::Dot | Fold::Checksum => ("(TOTAL) ((ARITHMETIC) (a) + (ARITHMETIC) (b))", T::zeroed()),
        Fold::Min => ("((b) < (a) ? (b) : (a))", T::HIGHEST),
        Fold::Max => ("((b) > (a) ? (b) : (a))", T::LOWEST),
    };
    let term = match fold {
        Fold::Dot => "(TOTAL) ((ARITHMETIC) x[i] * (ARITHMETIC) y[i])",
        Fold::Checksum => "scramble(x[i] + scramble(i))",
        Fold::Sum | Fold::Min | Fold::Max => "x[i]",
    };
    let defines = [
        ("T", T::SCALAR.name()),
        ("TOTAL", total.name()),
        ("ARITHMETIC", arithmetic.name()),
        ("COMBINE(a,b)", combine),
        ("TERM(i)", term),
    ];
    let kernel = Helper { name: "reduce", source: include_str!("reduce.okl"), defines: &defines }.on(context)?;

    let lanes = lanes(context);
    let share = x.len().div_ceil(MAX_GROUPS).max(lanes * MIN_SHARE_OF_LANE).next_multiple_of(lanes);
    let groups = x.len().div_ceil(share);
    let partial = context.unrecorded(|| scratch(context).alloc::<Untyped>(MAX_GROUPS * total.size()))?;
    let result = context.unrecorded(|| scratch(context).alloc::<T>(1))?;
    let start: Arg<'_> = start.argument();
    // SAFETY: both inputs hold `n` elements, and there are no more groups than `partial` has room for.
    unsafe { kernel.launch_on(stream, (x.len(), groups, share, x, y, start, &partial, &result)) }?;
    Ok(result)
}

impl Memory<u64> {
    /// A hash of the contents, which is worked out on the device.
    pub(crate) fn checksum(&self) -> Result<u64> {
        Reduction::start(&Stream::current(self.view().context()), Fold::Checksum, self, self)?.wait()
    }
}

/// Reductions. Each gives the same bits from run to run on one device, and integers wrap.
impl<T: Number> Memory<T> {
    /// The sum of the elements.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let x = Device::best()?.upload(&[3, -1, 4])?;
    /// assert_eq!((x.sum()?, x.min()?, x.max()?, x.dot(&x)?), (6, -1, 4, 26));
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn sum(&self) -> Result<T> {
        self.reduce(Fold::Sum, self)
    }

    /// The sum of the products with the elements of `other`, which must be as long.
    pub fn dot(&self, other: &Self) -> Result<T> {
        self.reduce(Fold::Dot, other)
    }

    /// The least element that is not NaN. If there is none, it is infinity or the type's greatest value.
    pub fn min(&self) -> Result<T> {
        self.reduce(Fold::Min, self)
    }

    /// The greatest element that is not NaN. If there is none, it is minus infinity or the type's least value.
    pub fn max(&self) -> Result<T> {
        self.reduce(Fold::Max, self)
    }

    fn reduce(&self, fold: Fold, other: &Self) -> Result<T> {
        self.view().context().not_recording("wait for a reduction")?;
        let mut result = [T::zeroed()];
        enqueue(&self.device().stream(), fold, self, other)?.read(&mut result)?;
        Ok(result[0])
    }
}

/// Reductions that run while the host goes on. They can be [recorded](crate::Device::record): each replay then leaves its
/// result in [`Reduction::memory`].
impl Stream {
    /// Starts [`Memory::sum`].
    pub fn sum<T: Number>(&self, x: &Memory<T>) -> Result<Reduction<T>> {
        Reduction::start(self, Fold::Sum, x, x)
    }

    /// Starts [`Memory::dot`].
    pub fn dot<T: Number>(&self, x: &Memory<T>, y: &Memory<T>) -> Result<Reduction<T>> {
        Reduction::start(self, Fold::Dot, x, y)
    }

    /// Starts [`Memory::min`].
    pub fn min<T: Number>(&self, x: &Memory<T>) -> Result<Reduction<T>> {
        Reduction::start(self, Fold::Min, x, x)
    }

    /// Starts [`Memory::max`].
    pub fn max<T: Number>(&self, x: &Memory<T>) -> Result<Reduction<T>> {
        Reduction::start(self, Fold::Max, x, x)
    }
}
