//! Times every candidate on one set of arguments, and compares its results with those of the first.

use okl_codegen::Schedule;

use super::background::Batch;
use super::search::Measurement;
use super::{Origin, Search, text_of};
use crate::tune::workload::Workload;
use crate::tune::{Outcome, Progress, Tuner};
use crate::{Arg, Arguments, Binary, Device, Error, Job, Kernel, Result};

/// What became of each candidate. It is for the `okl` command, and may change in any release.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct ScheduleRanking {
    /// The fastest first, then those that differ, then those that were skipped.
    pub trials: Vec<ScheduleTrial>,
    /// The schedules that the search started from, and those that it stored.
    pub reference: String,
    pub winner: String,
}

/// A candidate and its outcome.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct ScheduleTrial {
    /// As the property `okl/schedule` takes it.
    pub schedule: String,
    pub outcome: Outcome,
}

impl Tuner {
    /// Searches the schedules of the kernel as it is, and stores the winner for later builds.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`].
    #[doc(hidden)]
    pub unsafe fn search_schedules<'a>(
        &self,
        device: &Device,
        arguments: impl Arguments<'a>,
        mut progress: impl FnMut(Progress),
    ) -> Result<ScheduleRanking> {
        self.check_tolerance()?;
        let origin = device.compiler().origin_of(&Job::new(&self.source, &self.options))?;
        let default = device.compiler().compile_unlisted(&origin.job_for(&self.kernel, &[]))?;
        let kernel = device.load(&default)?.kernel(&self.kernel)?;
        let Some(mut search) = kernel.plan().and_then(Search::new) else {
            return Err(Error::Invalid(no_choice(&kernel)));
        };
        let judge = Judge { origin: &origin, kernel: &kernel, tolerance: self.tolerance, ignored: &self.ignored };
        // SAFETY: the caller's promise.
        arguments.with(|arguments| unsafe { judge.run(&mut search, arguments, &mut progress) })
    }
}

fn no_choice(kernel: &Kernel) -> String {
    let name = kernel.name();
    let mode = kernel.device().mode();
    if kernel.plan().is_none() {
        "only OKL kernels can be tuned".into()
    } else if mode.is_host() {
        format!("{mode} has no schedules to search, so the variants of `{name}` must be macros: give --vary")
    } else {
        format!("`{name}` has only its plain schedule: optimisation is off, or its code may tell which thread runs it")
    }
}

/// Runs a search on a kernel's candidates.
pub(super) struct Judge<'a> {
    pub origin: &'a Origin,
    /// The kernel with the schedules that the search starts from.
    pub kernel: &'a Kernel,
    pub tolerance: Option<f64>,
    pub ignored: &'a [String],
}

impl Judge<'_> {
    /// The arrays hold what they did before when it returns.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`].
    pub unsafe fn run(
        &self,
        search: &mut Search,
        arguments: &[Arg<'_>],
        report: &mut dyn FnMut(Progress),
    ) -> Result<ScheduleRanking> {
        let device = self.kernel.device();
        let name = self.kernel.name();
        let tolerance = self.tolerance.or((!search.has_unordered_sums()).then_some(0.0));
        let signatures = Vec::from_iter(self.kernel.signature().cloned());
        let mut workload = Workload::new(name, tolerance, self.ignored, &device, arguments, &signatures)?;
        let reference = text_of(&search.winner());
        let mut trials: Vec<ScheduleTrial> = Vec::new();
        let mut progress = Progress { built: 0, tried: 0, total: 0 };

        let mut round = search.next_round();
        while !round.is_empty() {
            progress.total += round.len();
            report(progress);
            let jobs = round.iter().map(|candidate| self.origin.job_for(name, candidate)).collect();
            let binaries = Batch::start(device.compiler(), jobs).finish();
            progress.built = progress.total;
            for (candidate, binary) in round.iter().zip(binaries) {
                let binary = binary.unwrap_or_else(|| Err(Error::Invalid("no thread could build it".into())));
                // SAFETY: the caller's promise.
                let result =
                    binary.and_then(|binary| unsafe { self.try_one(&binary, candidate, search, &mut workload) });
                let outcome = match (result, workload.restore()) {
                    (Err(error), restored) if restored.is_err() || trials.is_empty() => return Err(error),
                    (_, Err(error)) => return Err(error),
                    (Ok(outcome), Ok(())) => outcome,
                    (Err(error), Ok(())) => Outcome::Skipped(error.to_string()),
                };
                let schedule = text_of(candidate);
                trials.retain(|earlier| earlier.schedule != schedule);
                trials.push(ScheduleTrial { schedule, outcome });
                progress.tried += 1;
                report(progress);
            }
            round = search.next_round();
        }

        if let Some(store) = &self.origin.store {
            store.save(name, search);
        }
        trials.sort_by_key(|trial| trial.outcome.rank());
        Ok(ScheduleRanking { trials, reference, winner: text_of(&search.winner()) })
    }

    /// # Safety
    ///
    /// As [`Kernel::launch`].
    unsafe fn try_one(
        &self,
        binary: &Binary,
        candidate: &[Schedule],
        search: &mut Search,
        workload: &mut Workload<'_>,
    ) -> Result<Outcome> {
        let kernel = self.kernel.device().load(binary)?.kernel(self.kernel.name())?;
        // SAFETY: the caller's promise, which no schedule bears on.
        if let Some(difference) = unsafe { workload.verify(&kernel) }? {
            return Ok(Outcome::Differs(difference));
        }
        let mut measurements = super::online::empty_measurements(&kernel);
        for _ in 0..search.samples() {
            // SAFETY: as above.
            for (measurement, block) in measurements.iter_mut().zip(unsafe { workload.time_blocks(&kernel) }?) {
                measurement.times.push(block.duration);
            }
        }
        search.report(candidate, &measurements);
        Ok(Outcome::Timed(measurements.iter().filter_map(Measurement::time).sum()))
    }
}
