//! Lets soft discs collide, finding their neighbours through cell lists, and checks that their energy is conserved.
//!
//! A whole step is recorded once, with its sort and its reduction. It is replayed with a long time step and a short one.
//!
//!     cargo run --example particles [MODE]

use occa_runtime::{Device, Options, Result};

okl_macros::include_okl! {
    struct Kernels = "examples/particles/particles.okl";
}

/// A position, a velocity and a force.
type Particle = [[f64; 2]; 3];

const SIDE: i32 = 64;
const COUNT: i32 = SIDE * SIDE;
const SEED: u64 = 2024;

fn main() -> Result<()> {
    run(&std::env::args().nth(1).map_or_else(Device::best, Device::open)?)
}

fn run(device: &Device) -> Result<()> {
    let kernels = Kernels::build(device, &Options::new())?;
    let particles = device.zeros::<Particle>(COUNT as usize)?;
    let cells = device.zeros::<i32>(COUNT as usize)?;
    let starts = device.zeros::<i32>((SIDE * SIDE + 1) as usize)?;
    let energy = device.zeros::<f64>(1)?;

    // SAFETY: there is a particle for each cell.
    unsafe { kernels.scatter(SIDE, SEED, &particles)? };
    let mut step = device.record(|| {
        // SAFETY: both arrays hold `COUNT` elements.
        unsafe { kernels.drift(COUNT, SIDE, 0.0, &particles, &cells)? };
        cells.sort_by_key(&particles)?;
        energy.fill(0.0)?;
        // SAFETY: `drift` gives only cells that exist, and `starts` has one element more than there are cells.
        unsafe {
            kernels.find_starts(COUNT, SIDE, &cells, &starts)?;
            kernels.kick(COUNT, SIDE, 0.0, &cells, &starts, &particles, &energy)
        }
    })?;
    let mut energy_after = |steps: usize, dt: f64| -> Result<f64> {
        step.set_argument("dt", dt)?;
        // SAFETY: as above, wherever the particles are.
        (0..steps).try_for_each(|_| unsafe { step.replay() })?;
        Ok(energy.to_vec()?[0])
    };

    let mut before = energy_after(1, 0.0)?;
    println!("{}\n{COUNT} particles, with a mean energy of {:.4}", device.info(), before / f64::from(COUNT));
    for (steps, dt) in [(200, 0.004), (200, 0.001)] {
        let after = energy_after(steps, dt)?;
        let drift = after / before - 1.0;
        println!("{steps} steps of {dt} change the energy by {drift:.1e} of itself");
        assert!(drift.abs() < 1e-3);
        before = after;
    }
    let pushed = particles.to_vec()?.iter().filter(|[_, _, force]| *force != [0.0; 2]).count();
    assert!(pushed > COUNT as usize / 2, "the discs do not meet");
    Ok(())
}

#[test]
fn the_discs_collide_and_keep_their_energy() -> Result<()> {
    run(&Device::best()?)
}
