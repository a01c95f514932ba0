//! The examples that need a GPU. The others hold their own tests.

use std::error::Error;

use occa_runtime::Mode;

#[path = "../../examples/cudarc_interop/main.rs"]
mod cudarc_interop;

#[test]
fn cudarc_reads_our_memory_and_we_read_its_memory() -> Result<(), Box<dyn Error>> {
    okl_testing::open(Mode::Cuda);
    cudarc_interop::main()
}
