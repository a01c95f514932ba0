//! Adds two vectors: the least that a program needs.
//!
//!     cargo run --example vector_add [MODE]

use occa_runtime::{Device, Options, Result};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/vector_add/add.okl");

fn main() -> Result<()> {
    run(&std::env::args().nth(1).map_or_else(Device::best, Device::open)?)
}

fn run(device: &Device) -> Result<()> {
    let a: Vec<f32> = (0..1000).map(|i| i as f32).collect();
    let b: Vec<f32> = a.iter().map(|x| x * x).collect();
    let sum = device.zeros::<f32>(a.len())?;

    let add = device.build_kernel(FILE, "add", &Options::new())?;
    // SAFETY: the three arrays hold `n` elements.
    unsafe { add.launch((a.len(), &device.upload(&a)?, &device.upload(&b)?, &sum))? };

    let sum = sum.to_vec()?;
    println!("{}\ni + i² = {:?} ...", device.info(), &sum[..6]);
    assert_eq!(sum, Vec::from_iter(a.iter().zip(&b).map(|(a, b)| a + b)));
    Ok(())
}

#[test]
fn the_sums_are_exact() -> Result<()> {
    run(&Device::best()?)
}
