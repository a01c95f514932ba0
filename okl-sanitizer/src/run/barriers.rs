//! Checks that every iteration of an inner loop reaches each barrier within it equally often.

use std::collections::BTreeMap;
use std::mem;

use super::Run;
use super::findings::{Finding, Witness};

/// For each barrier's site and each iteration's counters, slowest first: how often it has arrived.
#[derive(Default)]
pub struct Attendance {
    arrivals: BTreeMap<usize, BTreeMap<[u64; 3], (Witness, u64)>>,
    /// Those of the running iteration.
    pub counters: [u64; 3],
}

impl Run<'_> {
    /// An iteration starts with no arrivals.
    pub(super) fn attend(&mut self, site: usize, arrivals: u64) {
        let (witness, Attendance { arrivals: all, counters }) = (self.witness(site, None), &mut self.attendance);
        let earlier = all.entry(site).or_default().get(counters).map_or(0, |(_, count)| *count);
        all.entry(site).or_default().insert(*counters, (witness, earlier + arrivals));
    }

    /// The outermost inner loop has ended.
    pub(super) fn tally(&mut self) {
        for (site, iterations) in mem::take(&mut self.attendance.arrivals) {
            let mut iterations = iterations.into_values();
            let Some(first) = iterations.next() else { continue };
            if let Some(other) = iterations.find(|(_, arrivals)| *arrivals != first.1)
                && self.is_new("barrier", site)
            {
                let pair = if first.1 > other.1 { [first, other] } else { [other, first] };
                self.findings.push(Finding::Divergence(Box::new(pair)));
            }
        }
    }
}
