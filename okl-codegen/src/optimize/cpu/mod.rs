//! The passes for targets on which one thread loops over the lanes of a group.
//!
//! Most rest on the author's promise that inner iterations are independent, by which an innermost loop may be cut
//! anywhere and run in any order. Their aim is a loop over neighbouring lanes with no loop or branch inside, which a C++
//! compiler turns into SIMD instructions.

mod atomics;
mod fuse;
mod loops;
mod privacy;
mod simd;
mod threads;
mod vectorize;
mod widen;

pub use self::atomics::{combine_atomics, defer_atomics};
pub use self::fuse::fuse_loops;
pub use self::loops::{LOOP_REWRITES, rewrite_loops};
pub use self::simd::{drop_volatile, mark_simd_loops};
pub use self::threads::{choose_threshold_for_threads, share_uneven_groups};
pub use self::vectorize::{Machine, SIMD_NAMESPACE, VECTOR_LIBRARY, vectorize};
pub use self::widen::widen_indices;
