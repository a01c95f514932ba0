//! Tests of the `okl` binary, as a user runs it.

mod bench;
mod cases;
mod check;
mod commands;
mod compile;
mod files;
mod npy;
mod snapshots;
mod support;
mod tune;
mod values;
