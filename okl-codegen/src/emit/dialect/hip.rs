//! HIP, as hipRTC compiles it with no header. It is CUDA's language, but for what is listed here.

use super::Dialect;
use super::cuda::CUDA;

pub const HIP: Dialect = Dialect {
    // HIP's own vectors are classes, and ours are plain structs.
    builtin_vector: |_| None,
    // A wavefront need not have the 32 lanes of a warp, so a warp's barrier is the whole group's.
    barrier: |_| "__syncthreads();",
    failed_assertion: |_, message| format!("(printf({message}), __builtin_trap())"),
    ..CUDA
};
