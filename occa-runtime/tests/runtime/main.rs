//! The runtime through its public interface. Most tests run on every back end, as `module::test::mode`.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each launch is given arrays of the length that it is told")]

#[macro_use]
extern crate okl_testing;

#[macro_use]
mod support;

mod ahead_of_time;
mod assertions;
mod cache;
mod cache_processes;
mod checking;
mod compilers;
mod cuda_driver;
mod diagnostics;
mod foreign_code;
mod fused_code;
mod host_memory;
mod interop;
mod kernels;
mod limits;
mod memory;
mod mock_driver;
mod moving;
mod native;
mod operations;
mod options;
mod ownership;
mod profile;
mod recording;
mod resources;
mod schedules;
mod sorting;
mod streams;

fn main() -> std::process::ExitCode {
    okl_testing::main()
}
