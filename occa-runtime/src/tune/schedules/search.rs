//! A search by hill climbing, in rounds whose candidates can be built side by side.
//!
//! The sub-kernels of a kernel are timed apart, so each build tries one candidate for every one of them.

use std::cmp::Reverse;
use std::time::Duration;

use okl_codegen::{Plan, Schedule, ScheduleSpace};
use serde::Serialize;

use super::candidates::{first_round, neighbours};

const MOST_ROUNDS: usize = 4;
/// How many of the fastest are timed again at the end, since the least of many times owes something to luck.
const FINALISTS: usize = 3;
/// Neighbours seldom make up for more than this ratio of times.
const CLOSE_SECOND: f64 = 1.3;
/// The launches that time a candidate, and a finalist.
const SAMPLES: usize = 3;
const FINAL_SAMPLES: usize = 9;
/// A schedule must save this share of the time, and this much more, to take the place of another.
const LEAST_GAIN: f64 = 0.015;
const CLOCK_NOISE: Duration = Duration::from_nanos(150);

pub struct Search {
    /// One for each sub-kernel.
    climbs: Vec<Climb>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// So many rounds have been given out.
    Climbing(usize),
    Final,
    Finished,
}

/// The search for one sub-kernel.
#[derive(Serialize)]
pub struct Climb {
    line: u32,
    space: Option<ScheduleSpace>,
    /// The schedule to beat.
    start: Schedule,
    /// All that have been given out.
    trials: Vec<Trial>,
    /// Those that have had their neighbours given out.
    #[serde(skip)]
    explored: Vec<Schedule>,
}

#[derive(Clone, Copy, Serialize)]
struct Trial {
    schedule: Schedule,
    /// It is absent if the schedule has not run, or has dropped out.
    nanoseconds: Option<u64>,
    registers: Option<u64>,
    is_finalist: bool,
}

/// What the launches of one candidate have shown of one sub-kernel.
#[derive(Clone, Default)]
pub struct Measurement {
    pub times: Vec<Duration>,
    pub registers: Option<u64>,
}

impl Measurement {
    /// The lower quartile, since a disturbance only ever adds time.
    pub fn time(&self) -> Option<Duration> {
        let mut times = self.times.clone();
        times.sort();
        times.get(times.len() / 4).copied()
    }
}

impl Search {
    /// Starts from the schedules of `plan`. It is `None` if no other is safe.
    pub fn new(plan: &Plan) -> Option<Self> {
        let mut climbs = Vec::new();
        for block in &plan.blocks {
            let space = block.schedule_space.clone();
            climbs.push(Climb {
                line: block.line,
                space,
                start: block.schedule,
                trials: Vec::new(),
                explored: Vec::new(),
            });
        }
        climbs.iter().any(|climb| climb.space.is_some()).then_some(Self { climbs, stage: Stage::Climbing(0) })
    }

    /// The candidates to time next, each with a schedule for every sub-kernel. There are none once it has finished.
    pub fn next_round(&mut self) -> Vec<Vec<Schedule>> {
        let mut proposals = Vec::new();
        if let Stage::Climbing(round @ ..MOST_ROUNDS) = self.stage {
            proposals = self.climbs.iter_mut().map(|climb| climb.propose(round)).collect();
            self.stage = Stage::Climbing(round + 1);
        }
        if proposals.iter().all(Vec::is_empty) {
            if matches!(self.stage, Stage::Final | Stage::Finished) {
                self.stage = Stage::Finished;
                return Vec::new();
            }
            proposals = self.climbs.iter_mut().map(Climb::choose_finalists).collect();
            self.stage = Stage::Final;
        }

        let count = proposals.iter().map(Vec::len).max().unwrap_or(0);
        let candidate = |number: usize| {
            let pick = |(own, climb): (&Vec<Schedule>, &Climb)| own.get(number).copied().unwrap_or(climb.start);
            proposals.iter().zip(&self.climbs).map(pick).collect()
        };
        (0..count).map(candidate).collect()
    }

    /// The launches that each candidate of the current round needs.
    pub fn samples(&self) -> usize {
        if self.stage == Stage::Final { FINAL_SAMPLES } else { SAMPLES }
    }

    /// Takes in the measurements of a candidate. One that is never reported drops out.
    pub fn report(&mut self, candidate: &[Schedule], measurements: &[Measurement]) {
        for ((climb, &schedule), measurement) in self.climbs.iter_mut().zip(candidate).zip(measurements) {
            let Some(trial) = climb.trials.iter_mut().find(|trial| trial.schedule == schedule) else { continue };
            let nanoseconds = measurement.time().map(|time| time.as_nanos() as u64);
            trial.nanoseconds = trial.nanoseconds.into_iter().chain(nanoseconds).min();
            trial.registers = measurement.registers;
        }
    }

    /// The best schedules so far.
    pub fn winner(&self) -> Vec<Schedule> {
        self.climbs.iter().map(Climb::winner).collect()
    }

    /// The time of the schedules that it started from, over that of the winner.
    pub fn speedup(&self) -> f64 {
        let total = |pick: fn(&Climb) -> Schedule| -> Duration {
            self.climbs.iter().filter_map(|climb| climb.time_of(pick(climb))).sum()
        };
        let after = total(Climb::winner);
        if after.is_zero() { 1.0 } else { total(|climb| climb.start).div_duration_f64(after) }
    }

    pub fn is_finished(&self) -> bool {
        self.stage == Stage::Finished
    }

    pub fn climbs(&self) -> &[Climb] {
        &self.climbs
    }

    /// Whether two right results may differ by rounding.
    pub fn has_unordered_sums(&self) -> bool {
        self.climbs.iter().any(|climb| climb.space.as_ref().is_none_or(|space| space.has_unordered_sums))
    }
}

impl Climb {
    fn propose(&mut self, round: usize) -> Vec<Schedule> {
        let mut wanted = vec![self.start];
        if let Some(space) = &self.space {
            if round == 0 {
                wanted.extend(first_round(space));
            } else {
                let runner_up = self.best_of_other_kind().filter(|_| round == 1);
                for trial in self.next_to_explore().into_iter().chain(runner_up) {
                    wanted.extend(neighbours(space, trial.schedule, trial.registers));
                    self.explored.push(trial.schedule);
                }
            }
        }
        let mut proposed = Vec::new();
        for schedule in wanted {
            if self.trials.iter().all(|trial| trial.schedule != schedule) {
                self.trials.push(Trial { schedule, nanoseconds: None, registers: None, is_finalist: false });
                proposed.push(schedule);
            }
        }
        proposed
    }

    /// The fastest, unless it is hardly better than one whose neighbours have been tried.
    fn next_to_explore(&self) -> Option<Trial> {
        let best = *self.ranking().first()?;
        self.explored.iter().all(|&earlier| self.beats(best.schedule, earlier)).then_some(best)
    }

    /// No step leads between schedules with and without matrix instructions, so a close second of the other kind has its
    /// neighbours tried too.
    fn best_of_other_kind(&self) -> Option<Trial> {
        let ranking = self.ranking();
        let best = ranking.first()?;
        let other = ranking.iter().find(|trial| (trial.schedule.matrix > 0) != (best.schedule.matrix > 0))?;
        let ratio = other.nanoseconds? as f64 / best.nanoseconds? as f64;
        (ratio < CLOSE_SECOND).then_some(*other)
    }

    fn choose_finalists(&mut self) -> Vec<Schedule> {
        let mut finalists: Vec<_> = self.ranking().iter().take(FINALISTS).map(|trial| trial.schedule).collect();
        finalists.retain(|&schedule| self.beats(schedule, self.start));
        finalists.insert(0, self.start);
        for trial in self.trials.iter_mut().filter(|trial| finalists.contains(&trial.schedule)) {
            trial.is_finalist = true;
            trial.nanoseconds = None;
        }
        finalists
    }

    /// The trials that have a time: the finalists first, and then by speed.
    fn ranking(&self) -> Vec<Trial> {
        let mut ranking = self.trials.clone();
        ranking.retain(|trial| trial.nanoseconds.is_some());
        ranking.sort_by_key(|trial| (Reverse(trial.is_finalist), trial.nanoseconds));
        ranking
    }

    fn winner(&self) -> Schedule {
        let best = self.ranking().first().map(|trial| trial.schedule);
        best.filter(|&best| self.beats(best, self.start)).unwrap_or(self.start)
    }

    fn beats(&self, schedule: Schedule, other: Schedule) -> bool {
        match (self.time_of(schedule), self.time_of(other)) {
            (Some(time), Some(other)) => time + CLOCK_NOISE < other.mul_f64(1.0 - LEAST_GAIN),
            _ => false,
        }
    }

    fn time_of(&self, schedule: Schedule) -> Option<Duration> {
        self.trials.iter().find(|trial| trial.schedule == schedule)?.nanoseconds.map(Duration::from_nanos)
    }
}
