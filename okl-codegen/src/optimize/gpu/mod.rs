//! The passes for targets on which each lane is a thread. Those that lay iterations on threads are in `schedule/gpu`.

mod pin;
mod sums;
mod tables;
mod trees;

use okl_ir::analysis::Pointers;
use okl_ir::tree::{Program, Space, SubKernel};

pub use self::pin::pin_sums;
pub use self::sums::combine_within_warps;
pub use self::tables::sum_in_tables;
pub use self::trees::shuffle_trees;
use super::common::combine_updates;

/// Makes one atomic update for a group, in place of one for each lane. The lanes of a GPU contend for `@shared` memory
/// as they do for global memory.
pub fn combine_atomics(program: &mut Program, pointers: &Pointers, sub_kernel: &mut SubKernel) {
    combine_updates(program, pointers, &[Space::Global, Space::Shared], sub_kernel);
}
