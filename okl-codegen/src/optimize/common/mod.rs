//! What the passes for the CPU and for GPUs share.

mod reduce;
mod updates;

pub use self::reduce::combine_updates;
pub use self::updates::{Combiner, Update};
