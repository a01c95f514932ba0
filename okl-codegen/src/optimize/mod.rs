//! The passes that only make code faster. Each works on a lowered sub-kernel and keeps its meaning, so any can be
//! turned off.

mod common;
pub mod cpu;
pub mod gpu;
