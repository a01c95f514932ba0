//! The two floating-point formats of 16 bits, as the host converts them.

use crate::Scalar;

/// The format of `float16_t` or of `bfloat16_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShortFloat {
    /// The bits of the significand that are stored, which leave out its leading one.
    pub fraction_bits: i32,
}

const SIGN: u16 = 0x8000;
/// It is a quiet NaN in both formats, and the one that NVIDIA's conversions give.
const NAN: u16 = 0x7fff;

impl ShortFloat {
    /// IEEE 754's binary16.
    pub const FLOAT16: Self = Self { fraction_bits: 10 };
    /// The upper half of a `float`.
    pub const BFLOAT16: Self = Self { fraction_bits: 7 };

    /// The format of `scalar`, if it is a short float.
    pub fn of(scalar: Scalar) -> Option<Self> {
        match scalar {
            Scalar::F16 => Some(Self::FLOAT16),
            Scalar::BF16 => Some(Self::BFLOAT16),
            _ => None,
        }
    }

    /// The bits of positive infinity.
    pub fn infinity(self) -> u16 {
        !SIGN >> self.fraction_bits << self.fraction_bits
    }

    /// The exponent of the least normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (14 - self.fraction_bits))
    }

    /// The bits of the nearest value, or of the even one of two that are equally near.
    pub fn round(self, value: f64) -> u16 {
        if value.is_nan() {
            return NAN;
        }
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        let magnitude = value.abs().min(f64::MAX);
        let exponent = libm::ilogb(magnitude).max(self.least_exponent());
        let significand = libm::ldexp(magnitude, self.fraction_bits - exponent).round_ties_even();
        // The significand's leading one, and any carry out of it, add to the exponent's field.
        let bits = ((exponent - self.least_exponent()) << self.fraction_bits) + significand as i32;
        sign | bits.min(self.infinity().into()) as u16
    }

    /// The value that `bits` stand for.
    pub fn value(self, bits: u16) -> f64 {
        let unsigned = bits & !SIGN;
        let magnitude = if unsigned > self.infinity() {
            f64::NAN
        } else if unsigned == self.infinity() {
            f64::INFINITY
        } else {
            let above_least = (i32::from(unsigned) >> self.fraction_bits).max(1) - 1;
            let significand = i32::from(unsigned) - (above_least << self.fraction_bits);
            libm::ldexp(significand.into(), self.least_exponent() + above_least - self.fraction_bits)
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values_have_their_bits() {
        let half = [1.0, -2.0, 65504.0, 65520.0, 0.1, 5.960_464_477_539_063e-8, 1e-9, f64::INFINITY];
        assert_eq!(half.map(|x| ShortFloat::FLOAT16.round(x)), [0x3c00, 0xc000, 0x7bff, 0x7c00, 0x2e66, 1, 0, 0x7c00]);
        assert_eq!([1.0, 0.1, 1e39].map(|x| ShortFloat::BFLOAT16.round(x)), [0x3f80, 0x3dcd, 0x7f80]);
    }

    #[test]
    fn every_value_comes_back_and_every_tie_goes_to_even() {
        for format in [ShortFloat::FLOAT16, ShortFloat::BFLOAT16] {
            for bits in 0..format.infinity() - 1 {
                assert_eq!(format.round(format.value(bits)), bits);
                let tie = format.value(bits).midpoint(format.value(bits + 1));
                assert_eq!(
                    [tie.next_down(), tie, tie.next_up()].map(|x| format.round(x)),
                    [bits, bits + bits % 2, bits + 1]
                );
            }
        }
    }
}
