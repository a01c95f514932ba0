//! `okl tune`.

use anyhow::{Result, anyhow};
use clap::Args;
use occa_runtime::tune::{Outcome, Ranking, Space, Trial, Tuner, Variant};
use occa_runtime::{Device, Options, Signature};
use serde_json::{Value, json};

use crate::flags::DeviceFlags;
use crate::invocation::{Invocation, VALUES_HELP};
use crate::process::{Printing, hosting_kernels};
use crate::report::{self, time};
use crate::values::Values;

#[derive(Args)]
#[command(after_help = VALUES_HELP)]
pub struct Tune {
    #[command(flatten)]
    device: DeviceFlags,
    #[command(flatten)]
    invocation: Invocation,
    /// A macro and the values to try, such as BLOCK=64,128,256 or VARIANT=0..3
    #[arg(long, required = true, value_name = "NAME=VALUES", value_parser = choices)]
    vary: Vec<(String, Vec<String>)>,
    /// Try only the variants that meet a condition in C, such as 'BX * BY <= 1024'
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// How far results may be from the first variant's [default: 1e-4 for float, 1e-10 for double]
    #[arg(long, value_name = "FRACTION")]
    tolerance: Option<f64>,
    /// An array that may differ between variants, such as scratch space
    #[arg(long, value_name = "name")]
    ignore: Vec<String>,
    /// What to store the winner under [default: the arrays' total size, to a power of two]
    #[arg(long, value_name = "TEXT")]
    size_key: Option<String>,
    /// Time every variant again, whatever is stored
    #[arg(long)]
    fresh: bool,
    /// Print the ranking as JSON
    #[arg(long)]
    json: bool,
}

fn choices(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, list) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("give a name, `=` and values")?;
    let mut values = Vec::new();
    for item in list.split(',').map(str::trim) {
        match item.split_once("..").map(|(first, last)| (first.parse::<i32>(), last.parse::<i32>())) {
            None if item.is_empty() => return Err("a value is missing".into()),
            None => values.push(item.into()),
            Some((Ok(first), Ok(last))) if first <= last && first.abs_diff(last) < 10_000 => {
                values.extend((first..=last).map(|value| value.to_string()));
            }
            Some(_) => return Err(format!("`{item}` is not a rising range of at most 10,000 integers")),
        }
    }
    Ok((name.into(), values))
}

impl Tune {
    pub fn execute(self) -> Result<()> {
        let (assignments, options) = (self.invocation.assignments()?, self.invocation.build.options()?);
        let device = self.device.open("running on")?;
        let space = self.vary.iter().fold(Space::new(), |space, (name, values)| space.vary(name, values));
        let space = self.conditions.iter().fold(space, Space::require);
        let variants = space.variants(&device, &options)?;
        let signature = self.signature(&device, &options, &variants)?;
        let values = Values::new(&device, &signature, &assignments)?;

        let tuner = Tuner::new(&self.invocation.file, signature.name(), &options, space).fresh(self.fresh);
        let tuner = self.ignore.iter().fold(tuner, Tuner::ignore);
        let tuner = self.tolerance.into_iter().fold(tuner, Tuner::tolerance);
        let tuner = self.size_key.iter().fold(tuner, Tuner::size_key);
        let ranking = hosting_kernels(&device, Printing::Stderr, || {
            let bar = report::progress_bar("Building", variants.len());
            let show = |progress: occa_runtime::tune::Progress| {
                let is_building = progress.built < progress.total;
                bar.set_prefix(if is_building { "Building" } else { "Timing" });
                bar.set_position(if is_building { progress.built } else { progress.tried } as u64);
            };
            // SAFETY: whoever gives the values vouches that the kernel stays within them, as with any C program.
            Ok(unsafe { tuner.search(&device, &values.arguments(), show) }?)
        })?;
        if self.json { report::print_json(&to_json(&ranking, &device)) } else { report::print(describe(&ranking)) }
    }

    /// That of the first variant that builds, since values can be read only once their types are known.
    fn signature(&self, device: &Device, options: &Options, variants: &[Variant]) -> Result<Signature> {
        let mut first_error = None;
        for variant in variants {
            match device.compiler().compile(&self.invocation.job(&variant.applied_to(options))) {
                Ok(binary) => {
                    report::warnings(binary.warnings());
                    return self.invocation.signature(&binary);
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.map_or(anyhow!("there is no variant"), Into::into))
    }
}

fn speedup(ranking: &Ranking, trial: &Trial) -> Option<f64> {
    Some(ranking.reference().time()?.div_duration_f64(trial.time()?))
}

/// A name for a trial's outcome, and the reason for it.
fn status(trial: &Trial) -> (&'static str, Option<&str>) {
    match &trial.outcome {
        Outcome::Differs(reason) => ("differs", Some(reason)),
        Outcome::Skipped(reason) => ("skipped", Some(reason)),
        _ => ("timed", None),
    }
}

fn resumed(ranking: &Ranking) -> usize {
    ranking.trials().iter().filter(|trial| trial.was_stored).count()
}

fn describe(ranking: &Ranking) -> String {
    let mut rows = vec![["variant", "time", "speedup", ""].map(String::from)];
    rows.extend(ranking.trials().iter().map(|trial| {
        let (status, reason) = status(trial);
        let reason = reason.and_then(|reason| reason.lines().next()).unwrap_or_default();
        let speedup = speedup(ranking, trial).map(|speedup| format!("{speedup:.2}x")).unwrap_or_default();
        [trial.variant.to_string(), trial.time().map_or(status.into(), time), speedup, reason.into()]
    }));
    let flags = ranking.winner().variant.defines().iter().map(|(name, value)| format!("-D {name}={value}"));
    let (flags, reference) = (flags.collect::<Vec<_>>().join(" "), &ranking.reference().variant);
    let stored = match resumed(ranking) {
        0 => String::new(),
        count => format!("{} from an earlier search; --fresh times all again.\n", report::count(count, "result")),
    };
    format!("{}\nChecked and compared against {reference}.\n{stored}Fastest: {flags}\n", report::table(&rows))
}

fn to_json(ranking: &Ranking, device: &Device) -> Value {
    let defines = |trial: &Trial| Value::from_iter(trial.variant.defines().iter().cloned());
    let variant = |trial: &Trial| {
        let ((status, reason), speedup) = (status(trial), speedup(ranking, trial));
        let median_us = trial.time().map(|time| time.as_nanos() as f64 / 1e3);
        json!({"defines": defines(trial), "status": status, "median_us": median_us, "speedup": speedup, "reason": reason})
    };
    json!({
        "mode": device.mode().name(),
        "device": device.info().name,
        "winner": defines(ranking.winner()),
        "reference": defines(ranking.reference()),
        "resumed": resumed(ranking),
        "variants": Value::from_iter(ranking.trials().iter().map(variant)),
    })
}
