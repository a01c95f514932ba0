//! The `okl` command as a program of its own.

use std::process::ExitCode;

/// Translation makes many small allocations, which this serves faster than the system does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    okl::run(std::env::args_os().collect()).into()
}
