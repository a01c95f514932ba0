//! Shadow memory: a word of state for each piece of some real memory.

use std::ops::Range;

/// The base-two logarithm of the size of the largest piece.
const MAX_SHIFT: u32 = 4;

/// Pieces are as large as the accesses so far allow, so an array of doubles needs one word for each. All start as zero.
pub struct Shadow {
    cells: Vec<u64>,
    /// The base-two logarithm of the size of a piece. Until the first access, it is too large for any.
    shift: u32,
    /// The size of the real memory.
    bytes: usize,
    /// Whether all cells are known to be zero.
    is_clear: bool,
}

impl Shadow {
    pub fn new(bytes: usize) -> Self {
        Self { cells: Vec::new(), shift: usize::BITS - 1, bytes, is_clear: true }
    }

    /// The words of exactly these bytes, of which there must be at least one.
    #[inline]
    pub fn cells(&mut self, bytes: Range<usize>) -> &mut [u64] {
        let largest_fitting_shift = (bytes.start | bytes.end).trailing_zeros();
        if largest_fitting_shift < self.shift {
            self.split(largest_fitting_shift.min(MAX_SHIFT));
        }
        self.is_clear = false;
        &mut self.cells[bytes.start >> self.shift..bytes.end >> self.shift]
    }

    /// The word of the piece that holds a byte.
    pub fn at(&self, byte: usize) -> u64 {
        self.cells.get(byte >> self.shift).copied().unwrap_or(0)
    }

    pub fn clear(&mut self) {
        if !self.is_clear {
            self.cells.fill(0);
            self.is_clear = true;
        }
    }

    /// Makes the pieces smaller. Zeros are not copied, so the pages of a large shadow that is little used stay untouched.
    #[cold]
    fn split(&mut self, shift: u32) {
        let mut cells = vec![0; self.bytes.div_ceil(1 << shift)];
        let parts_per_piece = 1 << (self.shift - shift);
        for (parts, &cell) in cells.chunks_mut(parts_per_piece).zip(&self.cells) {
            if cell != 0 {
                parts.fill(cell);
            }
        }
        self.cells = cells;
        self.shift = shift;
    }
}

#[cfg(test)]
mod tests {
    use super::Shadow;

    #[test]
    fn a_smaller_access_splits_the_pieces_and_keeps_their_state() {
        let mut shadow = Shadow::new(20);
        shadow.cells(8..16).fill(7);
        assert_eq!(shadow.cells(0..16), [0, 7]);
        assert_eq!(shadow.cells(4..20), [0, 7, 7, 0]);
    }
}
