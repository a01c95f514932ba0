//! The sanitizer of `okl`: what a checked kernel calls as it runs. It judges each access, and words the findings.
//!
//! The code generator puts calls of the functions in `prelude.h` into a kernel, and lists the places that they name in
//! a [`Legend`]. Of `okl-ir` this crate uses only source positions and diagnostics, and never the tree.

#[doc(hidden)]
pub mod legend;
mod run;

pub use self::legend::Legend;
pub use self::run::{Extent, WatchedLaunch, Watcher};

/// What the instrumented code needs ahead of it.
pub const PRELUDE: &str = include_str!("prelude.h");
