//! Fills with random numbers.

use okl_codegen::{Scalar, ShortFloat};

use super::{Helper, Number};
use crate::{Error, Memory, Result};

const SOURCE: &str = "@kernel void fill_random(long n, unsigned long seed, T *out) {
    for (long i = 0; i < n; ++i; @tile(LANES, @outer, @inner)) {
        philox_t generator(seed, i);
        out[i] = DRAW;
    }
}";

/// Random numbers. Element `i` is the first that `philox_t(seed, i)` gives in a kernel, so it depends neither on the
/// length nor on the device.
impl<T: Number> Memory<T> {
    /// Sets floats to uniform numbers in [0, 1), and integers to any of their values.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let x = Device::best()?.zeros::<u32>(1000)?;
    /// x.fill_random(0)?;
    /// assert_eq!(x.to_vec()?[0], 0x6627_e8d5);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn fill_random(&self, seed: u64) -> Result<()> {
        let draw = match (T::SCALAR, ShortFloat::of(T::SCALAR)) {
            // A float that was rounded could become 1.
            (_, Some(format)) => {
                let digits = format.fraction_bits + 1;
                &format!("(generator.bits() >> {}) * 0x1p-{digits}f", 32 - digits)
            }
            (Scalar::F32, _) => "generator.uniform()",
            (Scalar::F64, _) => "generator.uniform_double()",
            _ => "(T) generator.bits64()",
        };
        self.fill_with_draws(seed, draw)
    }

    /// Sets floats to normal numbers of mean 0 and variance 1. Their last bits depend on the device's `log` and `cos`.
    /// For integers it is an error.
    pub fn fill_normal(&self, seed: u64) -> Result<()> {
        match T::SCALAR {
            Scalar::F64 => self.fill_with_draws(seed, "generator.normal_double()"),
            float if float.is_float() => self.fill_with_draws(seed, "generator.normal()"),
            integer => Err(Error::Invalid(format!("normal numbers are floats, but the memory is of `{integer}`"))),
        }
    }

    fn fill_with_draws(&self, seed: u64, draw: &str) -> Result<()> {
        let defines = [("T", T::SCALAR.name()), ("DRAW", draw)];
        let kernel = Helper { name: "fill_random", source: SOURCE, defines: &defines }.on(self.view().context())?;
        // SAFETY: the array holds `n` elements.
        self.view().blocking(|_| unsafe { kernel.launch((self.len(), seed, self)) })
    }
}
