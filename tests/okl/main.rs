//! Tests of the `okl` binary, as a user runs it.

#[macro_use]
extern crate okl_testing;

mod bench;
mod build_list;
mod cases;
mod check;
mod check_output;
mod commands;
mod compile;
mod examples;
mod files;
mod npy;
mod profile;
mod snapshots;
mod support;
mod tune;
mod values;

fn main() -> std::process::ExitCode {
    okl_testing::main()
}
