//! The measurements.

mod builds;
pub mod checking;
mod kernels;
mod launches;
pub mod operations;
mod translation;

use anyhow::Result;
pub use translation::translate;

use crate::report::Report;
use crate::{Bench, Row};

type Measure = fn(&Bench, &mut Report) -> Result<()>;

/// `Cold` is first, so that it sees the first build on the device.
const ON_A_DEVICE: [(Row, Measure); 7] = [
    (Row::Cold, builds::cold),
    (Row::Warm, builds::warm),
    (Row::Launch, launches::launch),
    (Row::Replay, launches::replay),
    (Row::Kernels, kernels::times),
    (Row::Agreement, kernels::agreement),
    (Row::Many, builds::many),
];

pub fn run(bench: &Bench, report: &mut Report) {
    for (row, measure) in ON_A_DEVICE.into_iter().filter(|&(row, _)| bench.settings.wants(row)) {
        report.attempt(&format!("{row:?}"), |report| measure(bench, report));
    }
}
