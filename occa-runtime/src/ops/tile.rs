//! What scans, selections and sorts have in common. Their kernels follow `tile.okl`.

use std::rc::Rc;

use bytemuck::Pod;
use okl_codegen::Scalar;

use super::{Helper, lanes};
use crate::context::Context;
use crate::{Kernel, Memory, Result};

/// How a file's kernels cut an array into tiles, one for each group.
pub(super) struct Tiling<'a> {
    pub context: &'a Rc<Context>,
    /// How many elements each lane takes.
    pub items: usize,
    pub source: &'a str,
    pub defines: &'a [(&'a str, &'a str)],
}

impl Tiling<'_> {
    pub fn tile_length(&self) -> usize {
        lanes(self.context) * self.items
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let items = self.items.to_string();
        let on_host = if self.context.info.mode.is_host() { "1" } else { "0" };
        let defines = [&[("ITEMS", items.as_str()), ("ON_HOST", on_host)], self.defines].concat();
        let source = [include_str!("tile.okl"), self.source].concat();
        Helper { name, source: &source, defines: &defines }.on(self.context)
    }
}

/// The unsigned integer of `size` bytes.
pub(super) fn unsigned(size: usize) -> Scalar {
    match size {
        1 => Scalar::U8,
        2 => Scalar::U16,
        4 => Scalar::U32,
        _ => Scalar::U64,
    }
}

/// The widest integer in which a kernel can copy the elements, and how many of it make one.
pub(super) fn words_of<T: Pod>(memory: &Memory<T>) -> (Scalar, usize) {
    let all = size_of::<T>() | memory.byte_offset() | memory.as_raw().addr() | size_of::<u64>();
    let size = 1 << all.trailing_zeros();
    (unsigned(size), size_of::<T>() / size)
}
