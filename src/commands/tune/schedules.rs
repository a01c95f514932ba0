//! `okl tune` with no `--vary`, which searches the schedules.

use std::time::Duration;

use anyhow::Result;
use occa_runtime::tune::{Outcome, Progress, ScheduleRanking, ScheduleTrial, Space};
use occa_runtime::{Device, Options};
use serde_json::{Value, json};

use super::{Tune, status};
use crate::process::{Printing, hosting_kernels};
use crate::report::{self, microseconds, time};

/// The table shows this many of the fastest, besides the reference and those that failed.
const SHOWN: usize = 8;

impl Tune {
    pub(super) fn search_schedules(&self, device: &Device, options: &Options) -> Result<()> {
        let call = self.invocation.prepare(device)?;
        let tuner = self.tuner(call.kernel.name(), options, Space::new());
        let ranking = hosting_kernels(device, Printing::Stderr, || {
            let bar = report::progress_bar("Timing", 0);
            let show = |progress: Progress| {
                bar.set_length(progress.total as u64);
                bar.set_position(progress.tried as u64);
            };
            // SAFETY: whoever gives the values vouches that the kernel stays within them, as with any C program.
            Ok(unsafe { tuner.search_schedules(device, &call.values.arguments(), show) }?)
        })?;
        if self.json { report::print_json(&to_json(&ranking, device)) } else { report::print(describe(&ranking)) }
    }
}

fn time_of(trial: &ScheduleTrial) -> Option<Duration> {
    if let Outcome::Timed(time) = trial.outcome { Some(time) } else { None }
}

fn speedup(ranking: &ScheduleRanking, trial: &ScheduleTrial) -> Option<f64> {
    let reference = ranking.trials.iter().find(|trial| trial.schedule == ranking.reference)?;
    Some(time_of(reference)?.div_duration_f64(time_of(trial).filter(|time| !time.is_zero())?))
}

fn describe(ranking: &ScheduleRanking) -> String {
    let mut rows = vec![["schedule", "time", "speedup", ""].map(String::from)];
    for (rank, trial) in ranking.trials.iter().enumerate() {
        if rank >= SHOWN && time_of(trial).is_some() && trial.schedule != ranking.reference {
            continue;
        }
        let (status, reason) = status(&trial.outcome);
        let reason = reason.and_then(|reason| reason.lines().next()).unwrap_or_default();
        let speedup = speedup(ranking, trial).map(|speedup| format!("{speedup:.2}x")).unwrap_or_default();
        rows.push([trial.schedule.clone(), time_of(trial).map_or(status.into(), time), speedup, reason.into()]);
    }
    let count = report::count(ranking.trials.len(), "schedule");
    let ScheduleRanking { reference, winner, .. } = ranking;
    format!(
        "{}\nChecked and compared {count} against the default, {reference}.\nLater builds use: {winner}\n",
        report::table(&rows)
    )
}

fn to_json(ranking: &ScheduleRanking, device: &Device) -> Value {
    let mut schedules = Vec::new();
    for trial in &ranking.trials {
        let (status, reason) = status(&trial.outcome);
        schedules.push(json!({
            "schedule": trial.schedule,
            "status": status,
            "time_us": time_of(trial).map(microseconds),
            "speedup": speedup(ranking, trial),
            "reason": reason,
        }));
    }
    json!({
        "mode": device.mode().name(),
        "device": device.info().name,
        "winner": ranking.winner,
        "reference": ranking.reference,
        "schedules": schedules,
    })
}
