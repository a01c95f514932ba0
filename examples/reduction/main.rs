//! Finds π by summing a million strips of 4 / (1 + x²), with a kernel of two blocks.
//!
//!     cargo run --example reduction [MODE]

use occa_runtime::{Device, Options, Result, Source};

const STRIPS: usize = 1_000_000;
const GROUPS: usize = 128;

fn main() -> Result<()> {
    run(&std::env::args().nth(1).map_or_else(Device::best, Device::open)?)
}

fn run(device: &Device) -> Result<()> {
    let width = 1.0 / STRIPS as f64;
    let middles = (0..STRIPS).map(|i| (i as f64 + 0.5) * width);
    let areas = device.upload(&Vec::from_iter(middles.map(|x| 4.0 / (1.0 + x * x) * width)))?;
    let partial = device.zeros::<f64>(GROUPS)?;
    let total = device.zeros::<f64>(1)?;

    let sum = device.build_kernel(Source::text("sum.okl", include_str!("sum.okl")), "sum", &Options::new())?;
    // SAFETY: `areas` holds `n` elements, `partial` one for each group, and `total` one.
    unsafe { sum.launch((STRIPS, GROUPS, &areas, &partial, &total))? };

    let pi = total.to_vec()?[0];
    println!("{}\nthe sum of {STRIPS} strips is {pi:.11}", device.info());
    assert!((pi - std::f64::consts::PI).abs() < 1e-12, "{pi} is not π");
    Ok(())
}

#[test]
fn the_sum_is_pi() -> Result<()> {
    run(&Device::best()?)
}
