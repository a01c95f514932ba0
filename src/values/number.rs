//! One number, on its way between text, a file and a C type.

use std::fmt;

use anyhow::{Result, bail};
use occa_runtime::{Arg, Scalar, ShortFloat};

/// A number of any C type, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    /// A `float`, or a short float, which a `float` holds exactly.
    Float(f32),
    Double(f64),
}

impl Number {
    /// Reads `text` as a value of `scalar`. A float is rounded as a C literal is, and an integer must fit exactly.
    pub fn parse(text: &str, scalar: Scalar) -> Result<Self> {
        let number = match (integer(text), text.parse()) {
            (Some(integer), _) => Self::Integer(integer),
            (None, Ok(real)) => Self::Double(real),
            (None, Err(_)) => bail!("`{text}` is not a number"),
        };
        let value = match scalar {
            Scalar::F16 | Scalar::BF16 => Some(Self::nearest_float(text.parse().unwrap_or(number.to_f64()), scalar)),
            // A float is read from the text itself, so that it is rounded only once.
            Scalar::F32 => Some(Self::Float(text.parse().unwrap_or(number.to_f64() as f32))),
            Scalar::F64 => Some(Self::Double(text.parse().unwrap_or(number.to_f64()))),
            // Beyond 2^53, text with a point or an exponent may have been rounded on its way here.
            _ if matches!(number, Self::Double(value) if value.abs() >= 2_f64.powi(53)) => None,
            _ => number.exactly(scalar),
        };
        // `1e999` is a slip, where `inf` is meant as written.
        let has_digits = text.contains(|letter: char| letter.is_ascii_digit());
        match value {
            Some(value) if !(has_digits && value.to_f64().is_infinite()) => Ok(value),
            _ => bail!("`{scalar}` cannot hold {text}"),
        }
    }

    /// The same value as a `scalar`, if there is one.
    pub fn exactly(self, scalar: Scalar) -> Option<Self> {
        let real = self.to_f64();
        if !scalar.is_float() {
            let whole = match self {
                Self::Integer(value) => value,
                _ if real.fract() == 0.0 => real as i128,
                _ => return None,
            };
            let lowest = if scalar.is_signed() { -largest(scalar) - 1 } else { 0 };
            return (lowest..=largest(scalar)).contains(&whole).then_some(Self::Integer(whole));
        }
        if matches!(self, Self::Integer(value) if real as i128 != value) {
            return None;
        }
        if scalar == Scalar::F64 {
            return Some(Self::Double(real));
        }
        let nearest = Self::nearest_float(real, scalar);
        (real.is_nan() || nearest.to_f64() == real).then_some(nearest)
    }

    /// `real` rounded to `float` or to a short float.
    pub fn nearest_float(real: f64, scalar: Scalar) -> Self {
        Self::Float(ShortFloat::of(scalar).map_or(real, |format| format.value(format.round(real))) as f32)
    }

    /// Decodes the little-endian bytes of a `scalar`.
    pub fn decode(bytes: &[u8], scalar: Scalar) -> Self {
        let negative = scalar.is_signed() && bytes[bytes.len() - 1] >= 0x80;
        let mut wide = [if negative { 0xff } else { 0 }; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        let bits = i128::from_le_bytes(wide);
        if let Some(format) = ShortFloat::of(scalar) {
            return Self::Float(format.value(bits as u16) as f32);
        }
        match scalar {
            Scalar::F32 => Self::Float(f32::from_bits(bits as u32)),
            Scalar::F64 => Self::Double(f64::from_bits(bits as u64)),
            _ => Self::Integer(bits),
        }
    }

    /// Appends its little-endian bytes. It must be a value of `scalar`.
    pub fn encode(self, scalar: Scalar, bytes: &mut Vec<u8>) {
        if let Some(format) = ShortFloat::of(scalar) {
            return bytes.extend_from_slice(&format.round(self.to_f64()).to_le_bytes());
        }
        match self {
            Self::Integer(value) => bytes.extend_from_slice(&value.to_le_bytes()[..scalar.size()]),
            Self::Float(value) => bytes.extend_from_slice(&value.to_le_bytes()),
            Self::Double(value) => bytes.extend_from_slice(&value.to_le_bytes()),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

/// The largest value of an integer type.
pub fn largest(scalar: Scalar) -> i128 {
    if scalar == Scalar::Bool {
        return 1;
    }
    let bits = 8 * scalar.size();
    let value_bits = if scalar.is_signed() { bits - 1 } else { bits };
    (1 << value_bits) - 1
}

/// Reads a decimal or hexadecimal integer, `true` or `false`.
fn integer(text: &str) -> Option<i128> {
    if let Some(digits) = text.strip_prefix("0x") {
        return i128::from_str_radix(digits, 16).ok();
    }
    match text {
        "false" => Some(0),
        "true" => Some(1),
        _ => text.parse().ok(),
    }
}

impl From<Number> for Arg<'_> {
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(value) if value < 0 => (value as i64).into(),
            Number::Integer(value) => (value as u64).into(),
            Number::Float(value) => value.into(),
            Number::Double(value) => value.into(),
        }
    }
}

/// The shortest text that reads back as the same value.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let real = self.to_f64();
        let is_plain = real == 0.0 || (1e-5..1e15).contains(&real.abs());
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            _ if real.is_infinite() => f.write_str(if real < 0.0 { "-Infinity" } else { "Infinity" }),
            // A float above 2^24 is a whole number, which its shortest digits padded with zeros would misstate.
            _ if is_plain && real.fract() == 0.0 => write!(f, "{real}"),
            Self::Float(value) if is_plain => write!(f, "{value}"),
            Self::Double(value) if is_plain => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:e}"),
            Self::Double(value) => write!(f, "{value:e}"),
        }
    }
}
