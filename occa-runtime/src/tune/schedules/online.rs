//! `OKL_TUNE`: tunes a kernel while the application uses it.
//!
//! Every schedule gives the same result, so any launch can be made with any candidate, on the application's own arrays.
//!
//! ```text
//! Watching -> Building -> Trying -> Building -> Trying -> ... -> Settled
//! ```

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use okl_codegen::{Plan, Schedule};

use super::background::Batch;
use super::offline::Judge;
use super::search::Measurement;
use super::{Origin, Search, Tuning, text_of};
use crate::kernel::{Loaded, Span};
use crate::stream::Queue;
use crate::tune::Outcome;
use crate::{Arg, Binary, Error, Kernel, Result};

/// A kernel is tuned once it has had this much of the device's time, which is added up after every so many launches.
const WORTH_TUNING: Duration = Duration::from_micros(500);
const WATCHED_AT_ONCE: usize = 6;
/// A round's builds are waited for after this many launches, or else a short run would end before its search.
const LAUNCHES_WHILE_BUILDING: usize = 8;
/// A search gives up if this many launches in a row have another size than the one that it is for.
const MOST_OTHER_LAUNCHES: usize = 10_000;

/// The integer arguments that a kernel's host code looks at. Only launches that agree on them can be compared.
type Size = Vec<i128>;

pub(crate) struct OnlineTuner {
    origin: Arc<Origin>,
    state: RefCell<State>,
}

struct State {
    search: Search,
    phase: Phase,
    /// The size that has taken the most time.
    size: Size,
    other_launches: usize,
    /// The best kernel so far, if it is not the one that the application built.
    best: Option<Rc<Loaded>>,
}

enum Phase {
    Watching {
        launches: Vec<(Size, Vec<Span>)>,
        totals: HashMap<Size, Duration>,
    },
    Building {
        round: Vec<Vec<Schedule>>,
        batch: Batch,
        launches: usize,
    },
    Trying {
        waiting: VecDeque<Candidate>,
        tried: Vec<Candidate>,
    },
    /// The next launch of the right size waits for a whole search.
    Comparing,
    Settled,
}

struct Candidate {
    schedules: Vec<Schedule>,
    loaded: Rc<Loaded>,
    /// The events of each launch that it has had.
    launches: Vec<Vec<Span>>,
}

impl OnlineTuner {
    /// It is `None` unless tuning is asked for, and the kernel has a search to finish.
    pub fn new(binary: &Binary, plan: &Plan) -> Option<Self> {
        let origin = binary.origin()?.clone();
        if origin.store.as_ref().is_some_and(|store| store.is_finished(&plan.name)) {
            return None;
        }
        let phase = Phase::Watching { launches: Vec::new(), totals: HashMap::new() };
        let state = State { search: Search::new(plan)?, phase, size: Size::new(), other_launches: 0, best: None };
        Some(Self { origin, state: RefCell::new(state) })
    }

    /// Makes a launch of `kernel`, with the best schedules so far or with a candidate.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`]. The queue is of the kernel's device.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        queue: &Rc<Queue>,
        arguments: &[Arg<'_>],
        spans: Option<&mut Vec<Span>>,
    ) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        if !matches!(state.phase, Phase::Settled) && spans.is_none() && kernel.can_time_on(queue) {
            // SAFETY: the caller's promise, which no schedule bears on.
            return unsafe { state.launch(&self.origin, kernel, queue, arguments) };
        }
        // SAFETY: as above.
        unsafe { state.best(kernel).run_as_built(queue, arguments, spans) }
    }
}

impl State {
    fn best(&self, kernel: &Kernel) -> Kernel {
        self.best.clone().map_or_else(|| kernel.clone(), |best| kernel.with_code(best))
    }

    /// # Safety
    ///
    /// As [`OnlineTuner::launch`].
    unsafe fn launch(
        &mut self,
        origin: &Origin,
        kernel: &Kernel,
        queue: &Rc<Queue>,
        arguments: &[Arg<'_>],
    ) -> Result<()> {
        let size = size_of_launch(kernel, arguments);
        if size == self.size || matches!(self.phase, Phase::Watching { .. }) {
            self.other_launches = 0;
            if matches!(self.phase, Phase::Comparing) {
                // SAFETY: the caller's promise.
                unsafe { self.compare_all(origin, kernel, arguments) }?;
            }
        } else {
            self.other_launches += 1;
            if self.other_launches > MOST_OTHER_LAUNCHES {
                self.phase = Phase::Settled;
            }
        }

        let best = self.best(kernel);
        let mut spans = Vec::new();
        match &mut self.phase {
            Phase::Watching { launches, .. } => {
                // SAFETY: the caller's promise.
                unsafe { best.run_as_built(queue, arguments, Some(&mut spans)) }?;
                launches.push((size, spans));
            }
            Phase::Trying { waiting, .. } if size == self.size && !waiting.is_empty() => {
                let candidate = &mut waiting[0];
                // SAFETY: the caller's promise.
                unsafe { kernel.with_code(candidate.loaded.clone()).run_as_built(queue, arguments, Some(&mut spans)) }?;
                candidate.launches.push(spans);
            }
            // SAFETY: the caller's promise.
            _ => unsafe { best.run_as_built(queue, arguments, None) }?,
        }
        self.advance(origin, kernel)
    }

    /// Moves on to the next phase, if the current one is over.
    fn advance(&mut self, origin: &Origin, kernel: &Kernel) -> Result<()> {
        self.phase = match mem::replace(&mut self.phase, Phase::Settled) {
            Phase::Watching { launches, mut totals } if launches.len() == WATCHED_AT_ONCE => {
                for (size, spans) in launches {
                    *totals.entry(size).or_default() += kernel.block_times(&spans)?.iter().map(|it| it.duration).sum();
                }
                match totals.iter().max_by_key(|&(_, time)| time) {
                    Some((size, &time)) if time >= WORTH_TUNING => {
                        self.size.clone_from(size);
                        self.begin(origin, kernel)
                    }
                    _ if totals.len() > MOST_OTHER_LAUNCHES => Phase::Settled,
                    _ => Phase::Watching { launches: Vec::new(), totals },
                }
            }
            Phase::Building { round, mut batch, launches } => {
                if launches < LAUNCHES_WHILE_BUILDING && !batch.has_ended() {
                    Phase::Building { round, batch, launches: launches + 1 }
                } else {
                    Phase::Trying { waiting: load_all(kernel, round, batch), tried: Vec::new() }
                }
            }
            Phase::Trying { mut waiting, mut tried } => {
                tried.extend(waiting.pop_front_if(|candidate| candidate.launches.len() == self.search.samples()));
                if waiting.is_empty() {
                    self.end_round(origin, kernel, &tried)?
                } else {
                    Phase::Trying { waiting, tried }
                }
            }
            unchanged => unchanged,
        };
        Ok(())
    }

    fn begin(&mut self, origin: &Origin, kernel: &Kernel) -> Phase {
        if Tuning::asked_for() == Some(Tuning::Comparing) { Phase::Comparing } else { self.next_round(origin, kernel) }
    }

    fn end_round(&mut self, origin: &Origin, kernel: &Kernel, tried: &[Candidate]) -> Result<Phase> {
        for candidate in tried {
            let mut measurements = empty_measurements(&kernel.with_code(candidate.loaded.clone()));
            for spans in &candidate.launches {
                for (measurement, block) in measurements.iter_mut().zip(kernel.block_times(spans)?) {
                    measurement.times.push(block.duration);
                }
            }
            self.search.report(&candidate.schedules, &measurements);
        }
        let winner = self.search.winner();
        if let Some(candidate) = tried.iter().find(|candidate| candidate.schedules == winner) {
            self.best = Some(candidate.loaded.clone());
        }
        if let Some(store) = &origin.store {
            store.save(kernel.name(), &self.search);
        }
        Ok(self.next_round(origin, kernel))
    }

    fn next_round(&mut self, origin: &Origin, kernel: &Kernel) -> Phase {
        let round = self.search.next_round();
        if round.is_empty() {
            return self.settle(origin, kernel);
        }
        let jobs = round.iter().map(|candidate| origin.job_for(kernel.name(), candidate)).collect();
        Phase::Building { round, batch: Batch::start(kernel.device().compiler(), jobs), launches: 0 }
    }

    /// Goes over to the winner, which for several sub-kernels may not have been built as a whole.
    fn settle(&mut self, origin: &Origin, kernel: &Kernel) -> Phase {
        let winner = self.search.winner();
        let built = kernel.device().compiler().compile_unlisted(&origin.job_for(kernel.name(), &winner));
        if let Ok(loaded) = built.and_then(|binary| load(kernel, &binary)) {
            self.best = Some(loaded);
            if let Some(store) = &origin.store {
                store.save(kernel.name(), &self.search);
            }
            log::info!("tuned `{}`: {}, {:.2}x", kernel.name(), text_of(&winner), self.search.speedup());
        }
        Phase::Settled
    }

    /// # Safety
    ///
    /// As [`OnlineTuner::launch`].
    unsafe fn compare_all(&mut self, origin: &Origin, kernel: &Kernel, arguments: &[Arg<'_>]) -> Result<()> {
        self.phase = Phase::Settled;
        // The application may order its streams by itself, and the search uses the current one.
        kernel.device().finish()?;
        let judge = Judge { origin, kernel, tolerance: None, ignored: &[] };
        // SAFETY: the caller's promise.
        let ranking = match unsafe { judge.run(&mut self.search, arguments, &mut |_| {}) } {
            Err(error @ Error::OutOfMemory { .. }) => {
                log::warn!("`{}` is not tuned, since its arrays cannot be copied: {error}", kernel.name());
                return Ok(());
            }
            outcome => outcome?,
        };
        for trial in ranking.trials {
            if let Outcome::Differs(difference) = trial.outcome {
                log::warn!(
                    "`{}` gives another result with the schedule `{}`: {difference}",
                    kernel.name(),
                    trial.schedule
                );
            }
        }
        self.phase = self.settle(origin, kernel);
        Ok(())
    }
}

fn size_of_launch(kernel: &Kernel, arguments: &[Arg<'_>]) -> Size {
    let steering = kernel.plan().map_or(&[][..], |plan| &plan.steering);
    steering.iter().filter_map(|&position| arguments.get(position)?.integer()).collect()
}

/// The candidates that can run. Another may need more than the device has.
fn load_all(kernel: &Kernel, round: Vec<Vec<Schedule>>, batch: Batch) -> VecDeque<Candidate> {
    let mut candidates = VecDeque::new();
    for (schedules, binary) in round.into_iter().zip(batch.finish()) {
        match binary.map(|binary| load(kernel, &binary?)) {
            Some(Ok(loaded)) => candidates.push_back(Candidate { schedules, loaded, launches: Vec::new() }),
            Some(Err(error)) => log::debug!("passing over `{}` for `{}`: {error}", text_of(&schedules), kernel.name()),
            None => {}
        }
    }
    candidates
}

fn load(kernel: &Kernel, binary: &Binary) -> Result<Rc<Loaded>> {
    let loaded = kernel.device().load(binary)?.resolve(kernel.name())?;
    kernel.with_code(loaded.clone()).check_can_replace(kernel)?;
    Ok(loaded)
}

/// One for each sub-kernel, with no time yet.
pub fn empty_measurements(kernel: &Kernel) -> Vec<Measurement> {
    kernel.resources().iter().map(|used| Measurement { times: Vec::new(), registers: used.registers }).collect()
}
