//! Arrays of numbers on the host.

use std::{cmp, fmt};

use anyhow::{Context, Result, anyhow, bail};
use occa_runtime::Scalar;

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
        if !text.ends_with(']') || text.matches('[').count() != text.matches(']').count() {
            bail!("the list's brackets do not match; quote a list that has spaces");
        }
        let mut items: Vec<_> =
            text.split(',').map(|item| item.trim_matches(['[', ']', ' ', '\t', '\r', '\n'])).collect();
        items.pop_if(|last| last.is_empty());
        Self::generate(scalar, items.len(), |position| Number::parse(items[position], scalar))
    }

    pub fn iota(scalar: Scalar, len: usize) -> Result<Self> {
        Self::generate(scalar, len, |position| match scalar {
            Scalar::F32 => Ok(Number::Float(position as f32)),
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

/// SplitMix64's output function. It is spelled out so that `random:N` stays the same in every release.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
