//! The passes for targets on which one thread loops over the lanes of a group.
//!
//! Most rest on the author's promise that inner iterations are independent, by which an innermost loop may be cut
//! anywhere and run in any order. The rewrites before scheduling give it a simple shape. Then [`vectorize`] runs it in
//! explicit vectors, or else leaves it for the C++ compiler to try.

mod atomics;
mod balance;
mod bounds;
mod fuse;
mod jam;
mod loops;
mod mirror;
mod prefetch;
mod privacy;
mod simd;
mod sweep;
mod threads;
mod vectorize;
mod volatile;
mod widen;

pub use self::atomics::{combine_atomics, defer_atomics};
pub use self::balance::share_uneven_groups;
pub use self::fuse::fuse_loops;
pub use self::jam::jam_rows;
pub use self::loops::{LOOP_REWRITES, rewrite_loops};
pub use self::mirror::mirror_matrices;
pub use self::prefetch::prefetch_rows;
pub use self::simd::mark_simd_loops;
pub use self::sweep::sweep_rows;
pub use self::threads::choose_threshold_for_threads;
pub use self::vectorize::{SIMD_NAMESPACE, Settings, VECTOR_LIBRARY, vectorize};
pub use self::volatile::drop_volatile;
pub use self::widen::widen_indices;
