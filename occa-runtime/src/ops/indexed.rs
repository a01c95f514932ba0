//! Gather and scatter.

use super::{Helper, Integer, Number, scratch};
use crate::{Error, Memory, Result};

/// Copies by an array of indices. An index out of range is skipped, and makes the result an error.
impl<T: Number> Memory<T> {
    /// Sets `self[i] = from[indices[i]]`, where `indices` is as long as `self`.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let device = Device::best()?;
    /// let picked = device.zeros::<f32>(2)?;
    /// picked.gather(&device.upload(&[0.5, 1.5, 2.5])?, &device.upload(&[2, 0])?)?;
    /// assert_eq!(picked.to_vec()?, [2.5, 0.5]);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn gather<I: Integer>(&self, from: &Self, indices: &Memory<I>) -> Result<()> {
        self.same_length(indices.len())?;
        self.copy_by_index("gather", from, indices, from.len())
    }

    /// Sets `self[indices[i]] = from[i]`, where `indices` is as long as `from`. Of equal indices any one wins,
    /// which a [checking device](crate::Mode::Check) reports as a race.
    pub fn scatter<I: Integer>(&self, from: &Self, indices: &Memory<I>) -> Result<()> {
        from.same_length(indices.len())?;
        self.copy_by_index("scatter", from, indices, self.len())
    }

    fn copy_by_index<I: Integer>(&self, name: &str, from: &Self, indices: &Memory<I>, bound: usize) -> Result<()> {
        let context = self.view().context();
        context.not_recording(name)?;
        if self.view().overlaps(from.view()) || self.view().overlaps(indices.view()) {
            return Err(Error::Invalid(format!("cannot {name} into memory that overlaps the values or the indices")));
        }
        let defines = [("T", T::SCALAR.name()), ("INDEX", I::SCALAR.name())];
        let kernel = Helper { name, source: include_str!("indexed.okl"), defines: &defines }.on(context)?;
        let refused = scratch(context).zeros::<i32>(1)?;
        // SAFETY: the array that is read in order is as long as `indices`, and the kernel checks each index.
        unsafe { kernel.launch((indices.len(), bound, indices, from, self, &refused)) }?;
        if refused.to_vec()? != [0] {
            return Err(Error::Invalid(format!("an index to {name} by is not within {bound} elements")));
        }
        Ok(())
    }
}
