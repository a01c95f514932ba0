//! One rank's planes, and the exchange of their edges while the interior is computed.

use std::ops::Range;

use mpi::point_to_point::send_receive_replace_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use occa_runtime::{Device, Memory, Pinned, Result, Stream, Transfer};

use crate::{Heat, PLANE, RATE, SIDE};

/// Each grid has planes `1..=planes`, between two halo planes that hold the neighbours' edges.
pub struct Slab<'a> {
    world: &'a SimpleCommunicator,
    planes: usize,
    now: Memory<f64>,
    next: Memory<f64>,
    kernels: Heat,
    interior_stream: Stream,
    edge_stream: Stream,
    neighbours: Vec<Neighbour>,
}

struct Neighbour {
    rank: i32,
    /// The plane that it needs from us, and the one that it fills.
    edge: usize,
    halo: usize,
    /// The latest copy, which holds the buffer that goes between the device and MPI.
    transfer: Transfer<Pinned<f64>>,
}

impl<'a> Slab<'a> {
    pub fn new(world: &'a SimpleCommunicator, device: &Device, kernels: Heat, temperatures: &[f64]) -> Result<Self> {
        let planes = temperatures.len() / PLANE;
        let edge_stream = device.create_stream()?;
        let now = device.zeros((planes + 2) * PLANE)?;
        let next = device.zeros((planes + 2) * PLANE)?;
        part(&now, 1..planes + 1)?.write(temperatures)?;

        let mut sides = [(world.rank() - 1, 1, 0), (world.rank() + 1, planes, planes + 1)];
        // Even ranks start with the rank above, so that all pairs swap at once and not one after another.
        if world.rank() % 2 == 0 {
            sides.reverse();
        }
        let mut neighbours = Vec::new();
        for (rank, edge, halo) in sides.into_iter().filter(|(rank, ..)| (0..world.size()).contains(rank)) {
            let transfer = edge_stream.read(&part(&now, edge..edge + 1)?, device.pinned(PLANE)?)?;
            neighbours.push(Neighbour { rank, edge, halo, transfer });
        }
        let mut slab =
            Self { world, planes, now, next, kernels, interior_stream: device.stream(), edge_stream, neighbours };
        slab.exchange_edges()?;
        Ok(slab)
    }

    pub fn step(&mut self) -> Result<()> {
        // Each stream needs the other's last step. Left to find that out, it would wait for this step too.
        let interior_done = self.interior_stream.event()?;
        let edges_done = self.edge_stream.event()?;
        self.interior_stream.wait_for(&edges_done)?;
        self.edge_stream.wait_for(&interior_done)?;

        self.diffuse(&self.edge_stream, 1..2)?;
        self.diffuse(&self.edge_stream, self.planes..self.planes + 1)?;
        self.diffuse(&self.interior_stream, 2..self.planes)?;
        std::mem::swap(&mut self.now, &mut self.next);
        self.exchange_edges()
    }

    pub fn temperatures(&self) -> Result<Vec<f64>> {
        part(&self.now, 1..self.planes + 1)?.to_vec()
    }

    /// The slices tell the runtime that the two streams write different planes, so that it lets them overlap.
    fn diffuse(&self, stream: &Stream, planes: Range<usize>) -> Result<()> {
        let from = part(&self.now, planes.start - 1..planes.end + 1)?;
        let to = part(&self.next, planes.clone())?;
        // SAFETY: `to` holds that many planes, and `from` two more.
        unsafe { self.kernels.on(stream).diffuse(SIDE as i32, planes.len() as i32, RATE, &from, &to) }
    }

    /// Waits only for the edge stream: the interior is still being computed.
    fn exchange_edges(&mut self) -> Result<()> {
        for Neighbour { rank, edge, halo, transfer } in std::mem::take(&mut self.neighbours) {
            let mut plane = self.edge_stream.read(&part(&self.now, edge..edge + 1)?, transfer.wait()?)?.wait()?;
            let process = self.world.process_at_rank(rank);
            send_receive_replace_into(&mut plane[..], &process, &process);
            let transfer = self.edge_stream.write(&part(&self.now, halo..halo + 1)?, plane)?;
            self.neighbours.push(Neighbour { rank, edge, halo, transfer });
        }
        Ok(())
    }
}

fn part(grid: &Memory<f64>, planes: Range<usize>) -> Result<Memory<f64>> {
    grid.slice(planes.start * PLANE..planes.end * PLANE)
}
