//! Stable sorts.
//!
//! The keys are sorted by one digit after another, from the lowest. In each pass the groups count their keys' digits,
//! a scan turns the counts into places, and the groups move their keys there. On the CPU, short arrays,
//! and wide keys on few cores, go to one thread with a method that makes fewer passes through main memory.

use std::mem;

use bytemuck::Pod;
use okl_codegen::{Scalar, ShortFloat};

use super::Number;
use super::scan::Scan;
use super::tile::{Tiling, unsigned, words_of};
use super::workspace::{Purpose, workspace};
use crate::{Error, Memory, Result, Untyped};

/// With at most 256 lanes, a position in a tile fits the 12 bits that `sort.okl` has for it.
const ITEMS: usize = 16;

/// Room for the three numbers of each part that can wait in `sort_serially.okl`. A pass leaves at most 2^11 parts, and
/// one that leaves 2^b takes b of a key's 64 bits.
const WAITING_LEN: usize = 3 * 7 * (1 << 11);

/// Six passes over keys of 64 bits take 2.5 times the work of `sort_serially.okl`.
const FEWEST_CORES_FOR_WIDE_KEYS: u32 = 4;

/// How the work of a pass is divided.
struct Division {
    digit_bits: usize,
    max_groups: usize,
    min_tiles_in_group: usize,
}

const ON_GPU: Division = Division { digit_bits: 8, max_groups: 4096, min_tiles_in_group: 1 };
const ON_HOST: Division = Division { digit_bits: 11, max_groups: 256, min_tiles_in_group: 32 };

/// Sorts into ascending order. They are stable: equal keys keep their order. `-0.0` is equal to `0.0`, and all NaNs are
/// equal and come last.
///
/// They need as much memory again, which the device keeps for the next sort until an allocation needs it.
impl<T: Number> Memory<T> {
    /// Sorts the elements.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let x = Device::best()?.upload(&[3, -1, 2])?;
    /// x.sort()?;
    /// assert_eq!(x.to_vec()?, [-1, 2, 3]);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn sort(&self) -> Result<()> {
        let no_values = self.slice(..0)?.cast()?;
        self.view().blocking(|_| enqueue(self, no_values, Scalar::U8, 0))
    }

    /// Sorts the elements, and moves each of `values`, which must be as long, along with its key.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let device = Device::best()?;
    /// let keys = device.upload(&[2.5, 0.5, 2.5])?;
    /// let order = device.upload(&[0, 1, 2])?;
    /// keys.sort_by_key(&order)?;
    /// assert_eq!(order.to_vec()?, [1, 0, 2]);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn sort_by_key<V: Pod>(&self, values: &Memory<V>) -> Result<()> {
        self.same_length(values.len())?;
        self.view().context().owns(values.view().context(), "memory")?;
        if self.view().overlaps(values.view()) {
            return Err(Error::Invalid("cannot sort values that overlap their keys".into()));
        }
        let (word, words) = words_of(values);
        self.view().blocking(|_| enqueue(self, values.cast()?, word, words))
    }
}

/// Each value is `words` of `word`.
fn enqueue<T: Number>(keys: &Memory<T>, values: Memory<Untyped>, word: Scalar, words: usize) -> Result<()> {
    let context = keys.view().context();
    let len = keys.len();
    if len < 2 {
        return Ok(());
    }
    let division = if context.info.mode.is_host() { ON_HOST } else { ON_GPU };
    let key_bits = 8 * size_of::<T>();
    let passes = key_bits.div_ceil(division.digit_bits);
    let digit_bits = key_bits.div_ceil(passes);

    let (order_name, order_value) = order_define(T::SCALAR);
    let numbers = [digit_bits, words].map(|number| number.to_string());
    let defines = [
        ("KEY", unsigned(size_of::<T>()).name()),
        (order_name, &order_value),
        ("BITS", &numbers[0]),
        ("WORD", word.name()),
        ("WORDS", &numbers[1]),
    ];
    let tiling = Tiling { context, items: ITEMS, source: include_str!("sort.okl"), defines: &defines };
    let tiles = len.div_ceil(tiling.tile_length());
    let share = tiles.div_ceil(division.max_groups).max(division.min_tiles_in_group) * tiling.tile_length();
    let groups = len.div_ceil(share);

    let mut from = [keys.cast::<Untyped>()?, values];
    let mut to =
        [workspace(context, Purpose::Keys, from[0].len())?, workspace(context, Purpose::Values, from[1].len())?];
    if context.info.mode.is_host()
        && (groups == 1 || context.info.compute_units < FEWEST_CORES_FOR_WIDE_KEYS && key_bits == 64)
    {
        let source = concat!(include_str!("sort.okl"), include_str!("sort_serially.okl"));
        let sort = Tiling { source, ..tiling }.kernel("sort_serially")?;
        let waiting = workspace::<i64>(context, Purpose::Counts, WAITING_LEN)?;
        // SAFETY: the four arrays are apart and hold `n` elements each, and `waiting` has room for every part.
        return unsafe { sort.launch((len, &from[0], &from[1], &to[0], &to[1], &waiting)) };
    }

    let count_digits = tiling.kernel("count_digits")?;
    let move_by_digit = tiling.kernel("move_by_digit")?;
    let counts = workspace::<u64>(context, Purpose::Counts, groups << digit_bits)?;
    for shift in (0..key_bits).step_by(digit_bits) {
        // SAFETY: there are `n` keys, and a count for each digit of each group.
        unsafe { count_digits.launch((len, groups, share, shift, &from[0], &counts)) }?;
        Scan::Exclusive.enqueue(&counts, &counts)?;
        // SAFETY: the four arrays are apart and hold `n` elements each, and the counts add up to `n`.
        unsafe { move_by_digit.launch((len, groups, share, shift, &counts, &from[0], &to[0], &from[1], &to[1])) }?;
        mem::swap(&mut from, &mut to);
    }
    if passes % 2 == 1 {
        let stream = keys.device().stream();
        stream.copy(&to[0], &from[0])?;
        stream.copy(&to[1], &from[1])?;
    }
    Ok(())
}

/// The macro that tells `sort.okl` how the bits of a key are ordered.
fn order_define(key: Scalar) -> (&'static str, String) {
    let infinity: u64 = match (key, ShortFloat::of(key)) {
        (_, Some(format)) => format.infinity().into(),
        (Scalar::F32, _) => f32::INFINITY.to_bits().into(),
        (Scalar::F64, _) => f64::INFINITY.to_bits(),
        _ => return ("IS_SIGNED", key.is_signed().to_string()),
    };
    ("INFINITY_BITS", format!("{infinity:#x}u"))
}
