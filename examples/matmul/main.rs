//! Multiplies matrices through shared tiles, whose size is chosen at run time.
//!
//!     cargo run --example matmul [MODE]

use occa_runtime::{Device, Options, Result};

okl_macros::include_okl! {
    struct Matmul = "examples/matmul/matmul.okl";
}

// None is a multiple of a tile.
const ROWS: usize = 150;
const DEPTH: usize = 203;
const COLUMNS: usize = 170;

fn main() -> Result<()> {
    run(&std::env::args().nth(1).map_or_else(Device::best, Device::open)?)
}

fn run(device: &Device) -> Result<()> {
    // Small whole numbers, so that every product and sum is exact.
    let a: Vec<f32> = (0..ROWS * DEPTH).map(|i| (i % 13) as f32 - 6.0).collect();
    let b: Vec<f32> = (0..DEPTH * COLUMNS).map(|i| (i % 11) as f32 - 5.0).collect();
    let entry = |i: usize| (0..DEPTH).map(|k| a[i / COLUMNS * DEPTH + k] * b[k * COLUMNS + i % COLUMNS]).sum();
    let expected: Vec<f32> = (0..ROWS * COLUMNS).map(entry).collect();

    println!("{}", device.info());
    let a = device.upload(&a)?;
    let b = device.upload(&b)?;
    for tile in [8, 16, 32].into_iter().filter(|tile| tile * tile <= device.info().max_block_size) {
        let kernels = Matmul::build(device, &Options::new().define("TILE", tile))?;
        let c = device.zeros(ROWS * COLUMNS)?;
        // SAFETY: the matrices are of these sizes.
        unsafe { kernels.multiply(ROWS as i32, DEPTH as i32, COLUMNS as i32, &a, &b, &c)? };
        assert_eq!(c.to_vec()?, expected);
        println!("{ROWS}×{DEPTH} times {DEPTH}×{COLUMNS} in tiles of {tile}: all {} entries are right", c.len());
    }
    Ok(())
}

#[test]
fn every_tile_size_gives_the_product() -> Result<()> {
    run(&Device::best()?)
}
