//! Checks that every iteration of an inner loop reaches each barrier within it equally often.

use std::collections::BTreeMap;
use std::mem;

use super::Run;
use super::findings::{Finding, Occurrence};

/// An iteration's counters, slowest axis first, so that they sort in the order in which the iterations run.
type Counters = [u64; 3];

#[derive(Default)]
pub struct Arrivals {
    /// For the site of each barrier, how often each iteration has reached it.
    by_site: BTreeMap<usize, BTreeMap<Counters, (Occurrence, u64)>>,
    /// The counters of the running iteration.
    pub counters: Counters,
}

impl Run<'_> {
    /// Each iteration starts by counting zero arrivals, so that one which never arrives is known too.
    pub(super) fn count_arrivals(&mut self, site: usize, arrivals: u64) {
        let occurrence = self.occurrence(site, None);
        let counters = self.arrivals.counters;
        let iterations = self.arrivals.by_site.entry(site).or_default();
        let earlier = iterations.get(&counters).map_or(0, |(_, count)| *count);
        iterations.insert(counters, (occurrence, earlier + arrivals));
    }

    /// The code calls this when an outermost inner loop has ended.
    pub(super) fn compare_arrivals(&mut self) {
        for (site, iterations) in mem::take(&mut self.arrivals.by_site) {
            let mut iterations = iterations.into_values();
            let Some((first, first_count)) = iterations.next() else { continue };
            let Some((other, other_count)) = iterations.find(|(_, count)| *count != first_count) else { continue };
            if !self.is_first_report("barrier", site) {
                continue;
            }
            let mut pair = [(first, first_count), (other, other_count)];
            if first_count < other_count {
                pair.reverse();
            }
            self.findings.push(Finding::BarrierDivergence(Box::new(pair)));
        }
    }
}
