//! The sanitizer of `okl`: what a kernel calls as it runs under `okl check`.
//!
//! The code generator puts calls of the functions in `prelude.h` into a kernel, and lists the places that they name in
//! its [`DebugInfo`]. Those functions call back into this crate, which judges each access and words the findings. Of
//! `okl-ir` it uses only source positions and diagnostics, and never the tree.

#[doc(hidden)]
pub mod debug_info;
mod report;
mod run;
mod sanitizer;

pub use self::debug_info::DebugInfo;
pub use self::sanitizer::{Extent, Launch, PointerArgument, Sanitizer};

/// The C++ that instrumented code needs ahead of it.
pub const PRELUDE: &str = include_str!("prelude.h");
