//! Running sums.
//!
//! Each tile is summed, the sums are scanned in the same way, and then each tile is scanned from its start. No group
//! waits for another, so this runs on every back end, and floats give the same bits in every run.

use okl_codegen::Scalar;

use super::tile::{Tiling, unsigned};
use super::workspace::{Purpose, workspace};
use super::{Number, total_type};
use crate::{Error, Memory, Result, Untyped};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scan {
    Inclusive,
    Exclusive,
}

/// Running sums. Each gives the same bits from run to run on one device, and integers wrap.
impl<T: Number> Memory<T> {
    /// Sets `self[i] = from[0] + ... + from[i]`. `from` must be as long, and may be `self`.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let device = Device::best()?;
    /// let counts = device.upload(&[3, 1, 4])?;
    /// let sums = device.zeros(3)?;
    /// sums.inclusive_scan(&counts)?;
    /// assert_eq!(sums.to_vec()?, [3, 4, 8]);
    /// counts.exclusive_scan(&counts)?;
    /// assert_eq!(counts.to_vec()?, [0, 3, 4]);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn inclusive_scan(&self, from: &Self) -> Result<()> {
        self.scan(Scan::Inclusive, from)
    }

    /// Sets `self[i] = from[0] + ... + from[i - 1]`, and so `self[0] = 0`. `from` must be as long, and may be `self`.
    pub fn exclusive_scan(&self, from: &Self) -> Result<()> {
        self.scan(Scan::Exclusive, from)
    }

    fn scan(&self, scan: Scan, from: &Self) -> Result<()> {
        self.same_length(from.len())?;
        self.view().context().owns(from.view().context(), "memory")?;
        if self.view().overlaps(from.view()) && !self.view().is_same(from.view()) {
            return Err(Error::Invalid("cannot scan into memory that overlaps the values in part".into()));
        }
        self.view().blocking(|_| scan.enqueue(from, self))
    }
}

impl Scan {
    /// Queues it on the current stream. The arrays are equally long, and are the same or apart.
    pub(super) fn enqueue<T: Number>(self, from: &Memory<T>, to: &Memory<T>) -> Result<()> {
        let element = if T::SCALAR.is_float() { T::SCALAR } else { unsigned(size_of::<T>()) };
        self.enqueue_level(0, element, &from.cast()?, &to.cast()?)
    }

    fn enqueue_level(self, level: usize, element: Scalar, from: &Memory<Untyped>, to: &Memory<Untyped>) -> Result<()> {
        let context = to.view().context();
        let total = total_type(element);
        let defines = [("T", element.name()), ("TOTAL", total.name())];
        let items = 64 / total.size();
        let tiling = Tiling { context, items, source: include_str!("scan.okl"), defines: &defines };
        let len = to.len() / element.size();
        let tiles = len.div_ceil(tiling.tile_length());

        let mut sums = None;
        if tiles > 1 {
            let sums = &*sums.insert(workspace::<Untyped>(context, Purpose::Sums(level), tiles * total.size())?);
            // SAFETY: there are `n` elements, and a sum for each tile.
            unsafe { tiling.kernel("sum_tiles")?.launch((len, tiles, from, sums)) }?;
            Self::Exclusive.enqueue_level(level + 1, total, sums, sums)?;
        }
        // SAFETY: both arrays hold `n` elements, and the first tile reads no sum.
        unsafe { tiling.kernel("scan_tiles")?.launch((len, tiles, self == Self::Inclusive, sums.as_ref(), from, to)) }
    }
}
