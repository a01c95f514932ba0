//! Checked execution. Blocks are lowered as for a GPU, made to report what they do, and then scheduled for the CPU.
//!
//! [`instrument`] puts calls of the functions in `prelude.h` into the tree, and lists the places that they name in a
//! [`Legend`]. Those functions call back into [`run`], which judges each access and words the findings.

mod instrument;
mod legend;
mod run;

pub(crate) use self::instrument::{Instrumenter, mark_inner_barriers};
pub use self::legend::Legend;
pub use self::run::{Extent, WatchedLaunch, Watcher};

/// What the instrumented code needs ahead of it.
pub(crate) const PRELUDE: &str = include_str!("prelude.h");
