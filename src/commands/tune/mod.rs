//! `okl tune`.

mod schedules;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use occa_runtime::tune::{Outcome, Progress, Ranking, Space, Trial, Tuner, Variant};
use occa_runtime::{Device, Options, Parameter, Signature};
use serde_json::{Value, json};

use crate::flags::DeviceFlags;
use crate::invocation::{Invocation, VALUES_HELP};
use crate::process::{Printing, hosting_kernels};
use crate::report::{self, microseconds, time};
use crate::values::Values;

#[derive(Args)]
#[command(after_help = VALUES_HELP)]
pub struct Tune {
    #[command(flatten)]
    device: DeviceFlags,
    #[command(flatten)]
    invocation: Invocation,
    /// A macro and the values to try, such as BLOCK=64,128,256 or VARIANT=0..3 [default: a GPU's schedules]
    #[arg(long, value_name = "NAME=VALUES", value_parser = choices)]
    vary: Vec<(String, Vec<String>)>,
    /// Try only the variants that meet a condition in C, such as 'BX * BY <= 1024'
    #[arg(long = "where", requires = "vary", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// How far results may be from the first variant's [default: 1e-4 for float, 1e-10 for double]
    #[arg(long, value_name = "FRACTION")]
    tolerance: Option<f64>,
    /// An array that may differ between variants, such as scratch space
    #[arg(long, value_name = "name")]
    ignore: Vec<String>,
    /// What to store the winner under [default: the arrays' total size, to a power of two]
    #[arg(long, requires = "vary", value_name = "TEXT")]
    size_key: Option<String>,
    /// Time every variant again, whatever is stored
    #[arg(long)]
    fresh: bool,
    /// Print the ranking as JSON
    #[arg(long)]
    json: bool,
}

/// Reads `NAME=1,2,5..8`.
fn choices(text: &str) -> Result<(String, Vec<String>), String> {
    let Some((name, list)) = text.split_once('=').filter(|(name, _)| !name.is_empty()) else {
        return Err("give a name, `=` and values".into());
    };
    let mut values = Vec::new();
    for item in list.split(',').map(str::trim) {
        if item.is_empty() {
            return Err("a value is missing".into());
        }
        let Some((first, last)) = item.split_once("..") else {
            values.push(item.into());
            continue;
        };
        match (first.parse::<i32>(), last.parse::<i32>()) {
            (Ok(first), Ok(last)) if first <= last && first.abs_diff(last) < 10_000 => {
                values.extend((first..=last).map(|value| value.to_string()));
            }
            _ => return Err(format!("`{item}` is not a rising range of at most 10,000 integers")),
        }
    }
    Ok((name.into(), values))
}

impl Tune {
    pub fn execute(self) -> Result<()> {
        let assignments = self.invocation.assignments()?;
        let options = self.invocation.build.options()?;
        let device = self.device.open("running on")?;
        if self.vary.is_empty() {
            return self.search_schedules(&device, &options);
        }
        let space = self.space();
        let variants = space.variants(&device, &options)?;

        // Values can be read only once their types are known.
        let signatures = self.signatures(&device, &options, &variants)?;
        let (_, signature) = &signatures[0];
        let values = Values::with_types(&device, signature, &common_parameters(&signatures)?, &assignments)?;

        let tuner = self.tuner(signature.name(), &options, space);
        let ranking = hosting_kernels(&device, Printing::Stderr, || {
            let bar = report::progress_bar("Timing", variants.len());
            let show = |progress: Progress| bar.set_position(progress.tried as u64);
            // SAFETY: whoever gives the values vouches that the kernel stays within them, as with any C program.
            Ok(unsafe { tuner.search(&device, &values.arguments(), show) }?)
        })?;
        if self.json { report::print_json(&to_json(&ranking, &device)) } else { report::print(describe(&ranking)) }
    }

    fn space(&self) -> Space {
        let mut space = Space::new();
        for (name, values) in &self.vary {
            space = space.vary(name, values);
        }
        for condition in &self.conditions {
            space = space.require(condition);
        }
        space
    }

    fn tuner(&self, kernel: &str, options: &Options, space: Space) -> Tuner {
        let mut tuner = Tuner::new(&self.invocation.file, kernel, options, space).fresh(self.fresh);
        for parameter in &self.ignore {
            tuner = tuner.ignore(parameter);
        }
        if let Some(tolerance) = self.tolerance {
            tuner = tuner.tolerance(tolerance);
        }
        if let Some(size_key) = &self.size_key {
            tuner = tuner.size_key(size_key);
        }
        tuner
    }

    /// Builds the variants, and gives the signature of each that builds. It fails if none does.
    fn signatures<'a>(
        &self,
        device: &Device,
        options: &Options,
        variants: &'a [Variant],
    ) -> Result<Vec<(&'a Variant, Signature)>> {
        let jobs: Vec<_> = variants.iter().map(|variant| self.invocation.job(&variant.applied_to(options))).collect();
        let bar = report::progress_bar("Building", jobs.len());
        let results = device.compiler().compile_all(&jobs, |_| bar.inc(1));
        drop(bar);

        let mut built = Vec::new();
        let mut first_error = None;
        for (variant, result) in variants.iter().zip(results) {
            match result {
                Ok(binary) => built.push((variant, binary)),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        let Some((_, first)) = built.first() else {
            return Err(first_error.map_or(anyhow!("there is no variant"), Into::into));
        };
        report::warnings(first.warnings());
        let kernel = self.invocation.signature(first)?;

        let mut signatures = Vec::new();
        for (variant, binary) in built {
            if let Some(signature) = binary.signatures().into_iter().find(|found| found.name() == kernel.name()) {
                signatures.push((variant, signature));
            }
        }
        Ok(signatures)
    }
}

/// The types in which to read the values, so that they suit every variant. The arrays are passed untyped, so the launch
/// would not notice if they did not.
fn common_parameters(signatures: &[(&Variant, Signature)]) -> Result<Vec<Parameter>> {
    let (first_variant, first) = &signatures[0];
    let mut common = first.parameters().to_vec();
    for (variant, signature) in &signatures[1..] {
        // The launch refuses a variant that takes another number of arguments.
        if signature.parameters().len() != common.len() {
            continue;
        }
        for (position, parameter) in signature.parameters().iter().enumerate() {
            let expected = &first.parameters()[position];
            if !takes_the_same_data(expected, parameter) {
                bail!(
                    "the kernel takes `{expected}` with {first_variant}, but `{parameter}` with {variant}, and the two \
                    hold different numbers\n  \
                    = help: variants are compared on the same values; tune each type in a search of its own, with -D"
                );
            }
            if parameter.is_pointer() && parameter.element_size() > common[position].element_size() {
                common[position] = parameter.clone();
            }
        }
    }
    Ok(common)
}

fn takes_the_same_data(a: &Parameter, b: &Parameter) -> bool {
    // The launch converts a number, and refuses a value for a pointer.
    let is_number = |parameter: &Parameter| parameter.is_scalar() && !parameter.is_pointer();
    if is_number(a) || is_number(b) || a.is_pointer() != b.is_pointer() {
        return true;
    }
    if let (Some(a), Some(b)) = (a.scalar(), b.scalar()) {
        return a.size() == b.size() && a.is_float() == b.is_float();
    }
    match (a.layout(), b.layout()) {
        (Some(a), Some(b)) => a.check(&b).is_ok(),
        _ => a.element_name() == b.element_name(),
    }
}

fn speedup(ranking: &Ranking, trial: &Trial) -> Option<f64> {
    Some(ranking.reference().time()?.div_duration_f64(trial.time()?))
}

/// A name for a trial's outcome, and the reason for it.
fn status(outcome: &Outcome) -> (&'static str, Option<&str>) {
    match outcome {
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
    for trial in ranking.trials() {
        let (status, reason) = status(&trial.outcome);
        let reason = reason.and_then(|reason| reason.lines().next()).unwrap_or_default();
        let speedup = speedup(ranking, trial).map(|speedup| format!("{speedup:.2}x")).unwrap_or_default();
        rows.push([trial.variant.to_string(), trial.time().map_or(status.into(), time), speedup, reason.into()]);
    }
    let flags = ranking.winner().variant.defines().iter().map(|(name, value)| format!("-D {name}={value}"));
    let flags = flags.collect::<Vec<_>>().join(" ");
    let reference = &ranking.reference().variant;
    let stored = match resumed(ranking) {
        0 => String::new(),
        count => format!("{} from an earlier search; --fresh times all again.\n", report::count(count, "result")),
    };
    format!("{}\nChecked and compared against {reference}.\n{stored}Fastest: {flags}\n", report::table(&rows))
}

fn to_json(ranking: &Ranking, device: &Device) -> Value {
    let defines = |trial: &Trial| Value::from_iter(trial.variant.defines().iter().cloned());
    let mut variants = Vec::new();
    for trial in ranking.trials() {
        let (status, reason) = status(&trial.outcome);
        variants.push(json!({
            "defines": defines(trial),
            "status": status,
            "median_us": trial.time().map(microseconds),
            "speedup": speedup(ranking, trial),
            "reason": reason,
        }));
    }
    json!({
        "mode": device.mode().name(),
        "device": device.info().name,
        "winner": defines(ranking.winner()),
        "reference": defines(ranking.reference()),
        "resumed": resumed(ranking),
        "variants": variants,
    })
}
