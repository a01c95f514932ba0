//! Copies to and from `ndarray`'s arrays. Device memory holds the elements in row-major order, whatever an array's strides.

use bytemuck::Pod;
use ndarray::{Array, ArrayView, ArrayViewMut, AsArray, Dimension, IntoDimension};

use crate::{Device, Error, Memory, Result};

impl Device {
    /// New memory with the elements of `array` in row-major order. It needs the feature `ndarray`.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let matrix = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let transposed = Device::best()?.upload_array(matrix.t())?;
    /// assert_eq!(transposed.to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// assert_eq!(transposed.to_array((3, 2))?, matrix.t());
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn upload_array<'a, T: Pod, D: Dimension>(&self, array: impl AsArray<'a, T, D>) -> Result<Memory<T>> {
        let array: ArrayView<'a, T, D> = array.into();
        let memory = Memory::undefined(&self.context, array.len())?;
        memory.write_array(array)?;
        Ok(memory)
    }
}

/// Copies of `ndarray`'s arrays, in row-major order. They need the feature `ndarray`.
impl<T: Pod> Memory<T> {
    /// Copies `array`, which must have as many elements, to the device.
    pub fn write_array<'a, D: Dimension>(&self, array: impl AsArray<'a, T, D>) -> Result<()> {
        let array: ArrayView<'a, T, D> = array.into();
        self.same_length(array.len())?;
        match array.as_slice() {
            Some(elements) => self.write(elements),
            None => self.write(&array.iter().copied().collect::<Vec<_>>()),
        }
    }

    /// Copies the elements into `array`, which must have as many.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let mut matrix = ndarray::Array2::zeros((2, 2));
    /// Device::best()?.upload(&[5, 7])?.read_array(matrix.column_mut(1))?;
    /// assert_eq!(matrix, ndarray::array![[0, 5], [0, 7]]);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn read_array<'a, D: Dimension>(&self, array: impl Into<ArrayViewMut<'a, T, D>>) -> Result<()> {
        let mut array = array.into();
        if let Some(elements) = array.as_slice_mut() {
            return self.read(elements);
        }
        let in_order = self.to_array(array.raw_dim())?;
        array.assign(&in_order);
        Ok(())
    }

    /// Copies the elements to the host, as an array of that shape.
    pub fn to_array<S: IntoDimension>(&self, shape: S) -> Result<Array<T, S::Dim>> {
        let shape = shape.into_dimension();
        let misfit = || Error::Invalid(format!("{} elements are not an array of shape {shape:?}", self.len()));
        Array::from_shape_vec(shape.clone(), self.to_vec()?).map_err(|_| misfit())
    }
}
