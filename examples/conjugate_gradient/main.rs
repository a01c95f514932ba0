//! Solves Poisson's equation by conjugate gradients. An iteration is many small launches, so a batch of them is
//! recorded once and replayed until the residual is small.
//!
//!     cargo run --example conjugate_gradient [MODE]

use occa_runtime::{Device, Options, Result};

okl_macros::include_okl! {
    struct Steps = "examples/conjugate_gradient/cg.okl";
}

const SIDE: usize = 128;
const BATCH: usize = 50;
const MAX_ITERATIONS: usize = 2000;

fn main() -> Result<()> {
    run(&std::env::args().nth(1).map_or_else(Device::best, Device::open)?)
}

fn run(device: &Device) -> Result<()> {
    println!("{}", device.info());
    let exact: Vec<f64> = (0..SIDE * SIDE).map(|i| (i as f64).sqrt().sin()).collect();
    let found = solve(device, &laplacian(&exact))?;
    let error = found.iter().zip(&exact).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    println!("distance from the exact solution: {error:.1e}");
    assert!(error < 1e-6);
    Ok(())
}

fn solve(device: &Device, b: &[f64]) -> Result<Vec<f64>> {
    let steps = Steps::build(device, &Options::new())?;
    let n = b.len() as i32;
    let x = device.zeros(b.len())?;
    let r = device.upload(b)?;
    let p = device.upload(b)?;
    let q = device.zeros(b.len())?;
    let start: f64 = b.iter().map(|b| b * b).sum();
    let rr = device.upload(&[start])?;
    let previous = device.zeros(1)?;
    let pq = device.zeros(1)?;

    // SAFETY: the vectors hold `SIDE` × `SIDE` elements, and the scalars one each.
    let iterate = || unsafe {
        steps.apply(SIDE as i32, &p, &q)?;
        steps.dot(n, &p, &q, &pq)?;
        steps.advance(n, &rr, &pq, &p, &q, &x, &r)?;
        device.stream().copy(&previous, &rr)?;
        steps.dot(n, &r, &r, &rr)?;
        steps.turn(n, &rr, &previous, &r, &p)
    };
    let batch = device.record(|| (0..BATCH).try_for_each(|_| iterate()))?;

    for iterations in (BATCH..=MAX_ITERATIONS).step_by(BATCH) {
        // SAFETY: no index depends on the data.
        unsafe { batch.replay()? };
        let residual = (rr.to_vec()?[0] / start).sqrt();
        println!("{iterations:4} iterations: relative residual {residual:.1e}");
        if residual < 1e-11 {
            break;
        }
    }
    x.to_vec()
}

/// The matrix that `apply` stands for, on the host.
fn laplacian(u: &[f64]) -> Vec<f64> {
    let at = |x: usize, y: usize| if x < SIDE && y < SIDE { u[y * SIDE + x] } else { 0.0 };
    let row = |x: usize, y: usize| {
        4.0 * at(x, y) - at(x.wrapping_sub(1), y) - at(x + 1, y) - at(x, y.wrapping_sub(1)) - at(x, y + 1)
    };
    (0..u.len()).map(|i| row(i % SIDE, i / SIDE)).collect()
}

#[test]
fn it_finds_the_exact_solution() -> Result<()> {
    run(&Device::best()?)
}
