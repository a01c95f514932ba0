//! Selection by a mask.

use bytemuck::Pod;

use super::Integer;
use super::scan::Scan;
use super::tile::{Tiling, words_of};
use super::workspace::{Purpose, workspace};
use crate::{Memory, Result, Untyped};

impl<T: Pod> Memory<T> {
    /// A new array of the elements whose `mask` is not zero, in their order. `mask` must be as long.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let device = Device::best()?;
    /// let kept = device.upload(&[0.5, 1.5, 2.5])?.select(&device.upload(&[1_u8, 0, 1])?)?;
    /// assert_eq!(kept.to_vec()?, [0.5, 2.5]);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn select<M: Integer>(&self, mask: &Memory<M>) -> Result<Self> {
        let context = self.view().context();
        context.not_recording("select")?;
        context.owns(mask.view().context(), "memory")?;
        self.same_length(mask.len())?;
        if self.is_empty() {
            return Self::undefined(context, 0);
        }
        let (word, words) = words_of(self);
        let words = words.to_string();
        let defines = [("MASK", M::SCALAR.name()), ("WORD", word.name()), ("WORDS", &words)];
        let tiling = Tiling { context, items: 16, source: include_str!("select.okl"), defines: &defines };
        let len = self.len();
        let tiles = len.div_ceil(tiling.tile_length());

        let counts = workspace::<u64>(context, Purpose::Counts, tiles)?;
        // SAFETY: the mask holds `n` elements, and there is a count for each tile.
        unsafe { tiling.kernel("count_selected")?.launch((len, tiles, mask, &counts)) }?;
        Scan::Inclusive.enqueue(&counts, &counts)?;
        let selected = Self::undefined(context, counts.slice(tiles - 1..)?.to_vec()?[0] as usize)?;

        let copy = tiling.kernel("copy_selected")?;
        let arguments = (len, tiles, mask, &counts, &self.cast::<Untyped>()?, &selected.cast::<Untyped>()?);
        // SAFETY: `selected` has room for all that were counted.
        self.view().blocking(|_| unsafe { copy.launch(arguments) })?;
        Ok(selected)
    }
}
