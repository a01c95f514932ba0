//! Arrays of numbers on the host.

use std::{cmp, fmt};

use anyhow::{Context, Result, anyhow, bail};
use occa_runtime::{Scalar, ShortFloat};

use super::fields;
use super::number::{Number, largest};

/// Numbers of one type, as the bytes that a device takes.
pub struct Array {
    pub scalar: Scalar,
    pub bytes: Vec<u8>,
}

impl Array {
    /// An array of the `len` values of `scalar` that `number` gives for each position.
    pub fn generate(scalar: Scalar, len: usize, mut number: impl FnMut(usize) -> Result<Number>) -> Result<Self> {
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(len.saturating_mul(scalar.size()))
            .map_err(|_| anyhow!("no memory for {len} numbers"))?;
        for position in 0..len {
            number(position)?.encode(scalar, &mut bytes);
        }
        Ok(Self { scalar, bytes })
    }

    /// Reads `[1, 2, 3]`. Inner brackets only group numbers for the eye.
    pub fn list(text: &str, scalar: Scalar) -> Result<Self> {
        let items = items(text)?;
        Self::generate(scalar, items.len(), |position| Number::parse(items[position], scalar))
    }

    /// Reads `[1+2i, 3]` as the parts of each number.
    pub fn complex_list(text: &str, scalar: Scalar) -> Result<Self> {
        let items = items(text)?;
        Self::generate(scalar, 2 * items.len(), |part| Ok(fields::complex(items[part / 2], scalar)?[part % 2]))
    }

    /// The bytes of `count` copies of one element.
    pub fn repeat(scalar: Scalar, element: &[u8], count: usize) -> Result<Self> {
        let mut bytes = Vec::new();
        let reserved = bytes.try_reserve_exact(count.saturating_mul(element.len()));
        reserved.map_err(|_| anyhow!("no memory for {count} elements"))?;
        bytes.extend(element.iter().cycle().take(count * element.len()));
        Ok(Self { scalar, bytes })
    }

    pub fn iota(scalar: Scalar, len: usize) -> Result<Self> {
        Self::generate(scalar, len, |position| match scalar {
            Scalar::F32 | Scalar::F16 | Scalar::BF16 => Ok(Number::nearest_float(position as f64, scalar)),
            _ => Number::Integer(position as i128)
                .exactly(scalar)
                .with_context(|| format!("`{scalar}` cannot hold {position}")),
        })
    }

    /// Floats in [0, 1), or integers below `len`, which can serve as indices. They depend only on `name`.
    pub fn random(scalar: Scalar, len: usize, name: &str) -> Result<Self> {
        let mut state = name.bytes().fold(0, |state, byte| mix(state ^ u64::from(byte)));
        let bound = (len as i128).min(largest(scalar) + 1);
        Self::generate(scalar, len, |_| {
            state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let bits = mix(state);
            if let Some(format) = ShortFloat::of(scalar) {
                let digits = format.fraction_bits + 1;
                return Ok(Number::Float((bits >> (64 - digits)) as f32 / (1 << digits) as f32));
            }
            Ok(match scalar {
                Scalar::F32 => Number::Float((bits >> 40) as f32 / (1 << 24) as f32),
                Scalar::F64 => Number::Double((bits >> 11) as f64 / (1_u64 << 53) as f64),
                _ => Number::Integer((i128::from(bits >> 1) * bound) >> 63),
            })
        })
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.scalar.size()
    }

    pub fn get(&self, position: usize) -> Number {
        Number::decode(&self.bytes[position * self.scalar.size()..][..self.scalar.size()], self.scalar)
    }

    /// JSON has no numbers that are not finite, so those are the strings `"NaN"`, `"Infinity"` and `"-Infinity"`.
    pub fn write_json(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "[")?;
        for position in 0..self.len() {
            let number = self.get(position);
            let quote = if number.to_f64().is_finite() { "" } else { "\"" };
            write!(out, "{}{quote}{number}{quote}", if position == 0 { "" } else { ", " })?;
        }
        write!(out, "]")
    }

    /// All of a short array, and the ends and a summary of a long one.
    pub fn brief(&self) -> String {
        const SHOWN_WHOLE: usize = 16;
        let len = self.len();
        let list =
            |range: std::ops::Range<usize>| range.map(|at| self.get(at).to_string()).collect::<Vec<_>>().join(", ");
        if len <= SHOWN_WHOLE {
            return format!("[{}]", list(0..len));
        }
        let mut sum = -0.0;
        let mut extremes = None;
        for number in (0..len).map(|position| self.get(position)) {
            sum += number.to_f64();
            if number.to_f64().is_nan() {
                continue;
            }
            let (least, greatest) = extremes.unwrap_or((number, number));
            let by_value = |a: &Number, b: &Number| a.to_f64().total_cmp(&b.to_f64());
            extremes = Some((cmp::min_by(least, number, by_value), cmp::max_by(greatest, number, by_value)));
        }
        let range = extremes.map(|(min, max)| format!(", min {min}, max {max}")).unwrap_or_default();
        let sum = Number::Double(sum);
        format!("[{}, ..., {}]  ({len} numbers{range}, sum {sum})", list(0..4), list(len - 2..len))
    }
}

fn items(list: &str) -> Result<Vec<&str>> {
    if !list.ends_with(']') || list.matches('[').count() != list.matches(']').count() {
        bail!("the list's brackets do not match; quote a list that has spaces");
    }
    let mut items: Vec<_> = list.split(',').map(|item| item.trim_matches(['[', ']', ' ', '\t', '\r', '\n'])).collect();
    items.pop_if(|last| last.is_empty());
    Ok(items)
}

/// SplitMix64's output function. It is spelled out so that `random:N` stays the same in every release.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
