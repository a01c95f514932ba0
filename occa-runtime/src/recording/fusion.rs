//! Fuses neighbouring elementwise launches, so that a graph starts one kernel for several.
//!
//! ```text
//! x[i] += a * p[i];   r[i] -= a * q[i];   =>   { x[i] += a * p[i]; r[i] -= a * q[i]; }
//! ```
//!
//! The launches must lay their iterations on threads alike. Wherever one may write memory that another uses, both must
//! keep to the same element in each iteration. Then no thread sees the work of another, and no bit changes.

use std::ops::Range;
use std::rc::Rc;

use okl_codegen::{Block, FUSED_ENTRY, MemoryUse, fuse};

use crate::backend::{Call, Operand};
use crate::context::Context;
use crate::kernel::Code;
use crate::stream::Tracked;
use crate::{Module, Result};

/// These keep the fused kernel's registers few, and its arguments within what every GPU takes.
const MOST_LAUNCHES: usize = 8;
const MOST_PARAMETER_BYTES: u64 = 256;
/// A launch of more thread blocks may be one of several that share a grid, and then numbers them differently.
const MOST_THREAD_BLOCKS: u64 = 1 << 21;

/// A recorded launch of a block that can be fused.
pub(super) struct Candidate<'a> {
    call: Call,
    operands: &'a [Operand],
    block: &'a Block,
    compiler_flags: &'a [String],
    footprints: Vec<Footprint>,
}

/// The memory that a launch reaches through one pointer.
struct Footprint {
    addresses: Range<usize>,
    pointer: usize,
    usage: MemoryUse,
}

/// One launch that does the work of several.
pub(super) struct Fused {
    pub call: Call,
    pub operands: Vec<Operand>,
    pub code: Rc<Tracked<Code>>,
}

impl<'a> Candidate<'a> {
    /// `code` is all that the recording has loaded.
    pub fn new(call: Call, operands: &'a [Operand], code: &'a [Rc<Tracked<Code>>]) -> Option<Self> {
        let (binary, block) = code.iter().find_map(|code| code.block_of(call.function))?;
        let mut footprints = Vec::new();
        for &(slot, usage) in &block.fusable.as_ref()?.uses {
            let &Operand::Pointer { extent, offset } = operands.get(slot)? else { return None };
            let start = extent.address().addr();
            let pointer = start.wrapping_add_signed(offset);
            footprints.push(Footprint { addresses: start..start + extent.bytes, pointer, usage });
        }
        let is_modest = block.parameter_bytes(8) <= MOST_PARAMETER_BYTES && call.grid[0] <= MOST_THREAD_BLOCKS;
        let compiler_flags = &binary.metadata().compiler_flags;
        is_modest.then_some(Self { call, operands, block, compiler_flags, footprints })
    }

    pub fn can_join(&self, run: &[Self]) -> bool {
        run.len() < MOST_LAUNCHES && run.iter().all(|earlier| self.can_follow(earlier))
    }

    fn can_follow(&self, earlier: &Self) -> bool {
        let layout = |launch: &Self| {
            (launch.call.grid, launch.call.lanes, launch.block.schedule.groups, launch.block.schedule.pack)
        };
        let conflicts = |ours: &Footprint| earlier.footprints.iter().any(|theirs| ours.conflicts_with(theirs));
        layout(self) == layout(earlier)
            && self.compiler_flags == earlier.compiler_flags
            && !self.footprints.iter().any(conflicts)
    }
}

impl Footprint {
    /// Whether a thread could touch what another thread writes.
    fn conflicts_with(&self, other: &Self) -> bool {
        let overlaps = self.addresses.start < other.addresses.end && other.addresses.start < self.addresses.end;
        let is_written = self.usage.writes || other.usage.writes;
        let has_same_elements = self.pointer == other.pointer
            && self.usage.own_element_bytes.is_some()
            && self.usage.own_element_bytes == other.usage.own_element_bytes;
        overlaps && is_written && !has_same_elements
    }
}

impl Fused {
    /// Gives `None` for a single launch, and if the compiler is absent or fails: exported kernels run with none.
    pub fn of(context: &Rc<Context>, run: &[Candidate<'_>]) -> Result<Option<Self>> {
        let [first, _, ..] = run else { return Ok(None) };
        let blocks: Vec<_> = run.iter().map(|launch| launch.block).collect();
        let Some(source) = fuse(&blocks, first.call.lanes.iter().product(), context.compiler.target()) else {
            return Ok(None);
        };
        let binary = match context.compiler.compile_generated(&source, first.compiler_flags) {
            Ok(binary) => binary,
            Err(error) => {
                log::debug!("{} recorded launches are not fused: {error}", run.len());
                return Ok(None);
            }
        };
        log::debug!("fused {} recorded launches", run.len());

        let (code, function) = Module::load(context, &binary)?.into_function(FUSED_ENTRY)?;
        let starts_early = blocks.iter().all(|block| block.starts_early);
        let operands = run.iter().flat_map(|launch| launch.operands).copied().collect();
        Ok(Some(Self { call: Call { function, starts_early, ..first.call }, operands, code }))
    }
}
