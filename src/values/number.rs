//! One number, on its way between text, a file and a C type.

use std::fmt;

use anyhow::{Context, Result, bail};
use occa_runtime::{Arg, Scalar};

/// A number of any C type, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f32),
    Double(f64),
}

impl Number {
    /// Reads `text` as a value of `scalar`. A float is rounded as a C literal is, and an integer must fit exactly.
    pub fn parse(text: &str, scalar: Scalar) -> Result<Self> {
        let Some(number) = integer(text).map(Self::Integer).or(text.parse().ok().map(Self::Double)) else {
            bail!("`{text}` is not a number");
        };
        // `1e999` is a slip, where `inf` is meant as written.
        let overflowed = |value: f64| value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
        let value = match scalar {
            Scalar::F32 => Some(Self::Float(text.parse().unwrap_or(number.to_f64() as f32))),
            Scalar::F64 => Some(Self::Double(text.parse().unwrap_or(number.to_f64()))),
            // Beyond 2^53, text with a point or an exponent may have been rounded on its way here.
            _ if matches!(number, Self::Double(value) if value.abs() >= 2_f64.powi(53)) => None,
            _ => number.exactly(scalar),
        };
        value.filter(|value| !overflowed(value.to_f64())).with_context(|| format!("`{scalar}` cannot hold {text}"))
    }

    /// The same value as a `scalar`, if there is one.
    pub fn exactly(self, scalar: Scalar) -> Option<Self> {
        let real = self.to_f64();
        let whole = match self {
            Self::Integer(value) => Some(value),
            _ => (real.fract() == 0.0).then_some(real as i128),
        };
        let is_double = !matches!(self, Self::Integer(value) if real as i128 != value);
        match scalar {
            Scalar::F64 => is_double.then_some(Self::Double(real)),
            Scalar::F32 => {
                (is_double && (real.is_nan() || f64::from(real as f32) == real)).then_some(Self::Float(real as f32))
            }
            _ => {
                let lowest = if scalar.is_signed() { -largest(scalar) - 1 } else { 0 };
                whole.filter(|value| (lowest..=largest(scalar)).contains(value)).map(Self::Integer)
            }
        }
    }

    /// Decodes the little-endian bytes of a `scalar`.
    pub fn decode(bytes: &[u8], scalar: Scalar) -> Self {
        let negative = scalar.is_signed() && bytes[bytes.len() - 1] >= 0x80;
        let mut wide = [if negative { 0xff } else { 0 }; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        let bits = i128::from_le_bytes(wide);
        match scalar {
            Scalar::F32 => Self::Float(f32::from_bits(bits as u32)),
            Scalar::F64 => Self::Double(f64::from_bits(bits as u64)),
            _ => Self::Integer(bits),
        }
    }

    /// Appends its little-endian bytes. It must be a value of `scalar`.
    pub fn encode(self, scalar: Scalar, bytes: &mut Vec<u8>) {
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
    if scalar == Scalar::Bool { 1 } else { (1 << (8 * scalar.size() - usize::from(scalar.is_signed()))) - 1 }
}

fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok().or(text.parse::<bool>().ok().map(i128::from)),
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
