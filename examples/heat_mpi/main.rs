//! Solves the heat equation in a cube that is cut into one slab for each MPI rank.
//!
//!     cargo build --example heat_mpi --features mpi
//!     mpirun -n 4 target/debug/examples/heat_mpi [MODE]
//!
//! Standard output is the same on any number of ranks, down to a checksum of the result's bits.

mod slab;

use std::f64::consts::PI;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use occa_runtime::{Binary, Device, Mode, Options, Result};

use crate::slab::Slab;

okl_macros::include_okl! {
    struct Heat = "examples/heat_mpi/heat.okl";
}

const SIDE: usize = 66;
const PLANE: usize = SIDE * SIDE;
const STEPS: i32 = 200;
/// Diffusivity × time step / cell width², which is stable up to 1/6.
const RATE: f64 = 0.15;
/// The first temperature is a sine with this many half waves along each axis, which decays at a known rate.
const HALF_WAVES: [f64; 3] = [1.0, 2.0, 3.0];

fn main() {
    let universe = mpi::initialize().expect("MPI is initialised once");
    let world = universe.world();
    if let Err(error) = run(&world) {
        eprintln!("rank {}: {error}", world.rank());
        // The other ranks may be waiting for this one.
        world.abort(1);
    }
}

fn run(world: &SimpleCommunicator) -> Result<(), Box<dyn std::error::Error>> {
    let rank = world.rank() as usize;
    let ranks = world.size() as usize;
    if ranks > SIDE / 2 {
        return Err(format!("each rank needs two planes, so there can be at most {}", SIDE / 2).into());
    }
    let device = open_device(world)?;
    let cells = SIDE * rank / ranks * PLANE..SIDE * (rank + 1) / ranks * PLANE;
    if rank == 0 {
        eprintln!("{ranks} ranks, the first on {}", device.info());
    }

    let start = Vec::from_iter(cells.clone().map(first_temperature));
    let mut slab = Slab::new(world, &device, share_kernels(world, &device)?, &start)?;
    for _ in 0..STEPS {
        slab.step()?;
    }
    let end = slab.temperatures()?;

    let loss: f64 = HALF_WAVES.iter().map(|waves| 2.0 - 2.0 * (waves * PI / (SIDE + 1) as f64).cos()).sum();
    let decay = (1.0 - RATE * loss).powi(STEPS);
    let wrong = end.iter().zip(&start).filter(|&(end, start)| end.is_nan() || (end - decay * start).abs() > 1e-12);
    if let wrong @ 1.. = wrong.count() {
        return Err(format!("{wrong} cells differ from the exact solution").into());
    }

    let mine = end.iter().zip(cells).fold(0, |sum, (end, cell)| sum ^ end.to_bits().wrapping_mul(2 * cell as u64 + 1));
    let mut checksum = 0_u64;
    world.all_reduce_into(&mine, &mut checksum, SystemOperation::bitwise_xor());
    if rank == 0 {
        println!("{SIDE}³ cells match the exact solution after {STEPS} steps; checksum {checksum:016x}");
    }
    Ok(())
}

/// The ranks of one node take its devices in turn.
fn open_device(world: &SimpleCommunicator) -> Result<Device> {
    let devices = match std::env::args().nth(1) {
        Some(mode) => mode.parse::<Mode>()?.devices(),
        None => Mode::Cuda.devices().or_else(|_| Mode::Hip.devices()).or_else(|_| Mode::Serial.devices()),
    }?;
    let local_rank = world.split_shared(world.rank()).rank() as usize;
    Device::open(devices[local_rank % devices.len()].properties())
}

/// Rank 0 builds, so that no other rank needs a compiler or touches the cache.
fn share_kernels(world: &SimpleCommunicator, device: &Device) -> Result<Heat> {
    let mut bytes = match world.rank() {
        0 => device.compiler().compile(&Heat::job(&Options::new()))?.to_bytes(),
        _ => Vec::new(),
    };
    let root = world.process_at_rank(0);
    let mut len = bytes.len();
    root.broadcast_into(&mut len);
    bytes.resize(len, 0);
    root.broadcast_into(&mut bytes[..]);
    // SAFETY: the bytes are what rank 0 has just compiled.
    Heat::from_module(&device.load(&unsafe { Binary::from_bytes(&bytes) }?)?)
}

fn first_temperature(cell: usize) -> f64 {
    let place = [cell % SIDE, cell / SIDE % SIDE, cell / PLANE].into_iter().zip(HALF_WAVES);
    place.map(|(at, waves)| (waves * PI * (at + 1) as f64 / (SIDE + 1) as f64).sin()).product()
}
