//! `okl bench`.

use std::num::NonZero;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use occa_runtime::{BlockTime, Device, Mode};
use serde_json::{Value, json};

use super::machine;
use crate::flags::DeviceFlags;
use crate::invocation::{Invocation, VALUES_HELP};
use crate::process::{Printing, hosting_kernels};
use crate::report::{self, time};
use crate::values::Values;

#[derive(Args)]
#[command(after_help = VALUES_HELP)]
pub struct Bench {
    #[command(flatten)]
    device: DeviceFlags,
    /// Compare every device present
    #[arg(long, conflicts_with_all = ["mode", "device_props"])]
    all: bool,
    #[command(flatten)]
    invocation: Invocation,
    /// Launches to time [default: half a second's worth, and at least 5]
    #[arg(long, value_name = "N")]
    runs: Option<NonZero<usize>>,
    /// Launches to make first [default: a tenth of a second's worth, and at least 2]
    #[arg(long, value_name = "N")]
    warmup: Option<usize>,
    /// Before each launch, untimed, put back the arrays that the kernel writes
    #[arg(long)]
    restore: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

struct Figures {
    kernel: String,
    device: Device,
    build: Duration,
    cached: bool,
    /// From the call until the device has finished, by the host's clock. Sorted.
    launches: Vec<Duration>,
    /// The median between two events around the launch.
    on_device: Duration,
    /// Each with its median.
    blocks: Vec<BlockTime>,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        if self.all {
            return self.compare();
        }
        let figures = self.measure(self.device.open("running on")?)?;
        if self.json { report::print_json(&figures.to_json()) } else { report::print(figures.describe()) }
    }

    /// A device that cannot run the kernel is passed over with a warning.
    fn compare(&self) -> Result<()> {
        let (mut all, mut failures) = (Vec::new(), Vec::new());
        for device in Mode::ALL.iter().flat_map(|&mode| machine::usable(mode)).flat_map(|(devices, _)| devices) {
            match Device::open(device.properties()).map_err(Into::into).and_then(|opened| self.measure(opened)) {
                Ok(figures) => all.push(figures),
                Err(error) => failures.push((device, error)),
            }
        }
        let Some(fastest) = all.iter().map(Figures::median).min() else {
            let Some((_, error)) = failures.into_iter().next() else { bail!("no device is usable: see `okl info`") };
            return Err(error);
        };
        failures.iter().for_each(|(device, error)| log::warn!("passing over {device}: {error:#}"));
        if self.json {
            return report::print_json(&Value::from_iter(all.iter().map(Figures::to_json)));
        }
        all.sort_by_key(Figures::median);
        let mut rows = vec![["median", "relative", "middle half", "build", "device"].map(String::from)];
        rows.extend(all.iter().map(|figures| {
            let relative = format!("{:.2}x", figures.median().div_duration_f64(fastest));
            let device = figures.device.info().to_string();
            [time(figures.median()), relative, figures.middle_half(), figures.build_time(), device]
        }));
        report::print(report::table(&rows))
    }

    fn measure(&self, device: Device) -> Result<Figures> {
        let (assignments, started) = (self.invocation.assignments()?, Instant::now());
        let (kernel, signature) = self.invocation.build(&device)?;
        let build = started.elapsed();
        let values = Values::new(&device, &signature, &assignments)?;
        let (arguments, stream) = (values.arguments(), device.stream());

        let mut originals = Vec::new();
        for (_, buffer) in values.outputs().filter(|_| self.restore) {
            let original = device.zeros(buffer.memory.len())?;
            original.copy_from(&buffer.memory)?;
            originals.push((&buffer.memory, original));
        }
        let restore = || originals.iter().try_for_each(|(memory, original)| memory.copy_from(original));
        // SAFETY: whoever gives the values vouches that the kernel stays within them, as with any C program.
        let (launch, time_blocks) = unsafe { (|| kernel.launch(&arguments), || kernel.time_blocks(&arguments)) };
        let by_host = || {
            restore()?;
            let started = Instant::now();
            launch().and_then(|()| stream.finish()).map(|()| started.elapsed())
        };
        let by_device = || {
            let start = restore().and_then(|()| stream.event())?;
            launch().and_then(|()| stream.event()?.duration_since(&start))
        };

        // Timers slow a launch, so each kind of figure has launches of its own.
        let runs = self.runs.map(NonZero::get);
        let (mut launches, on_device, by_block) = hosting_kernels(&device, Printing::Stderr, || {
            repeat(self.warmup, 2, 100, by_host)?;
            let launches = repeat(runs, 5, 500, by_host)?;
            Ok((
                launches,
                repeat(runs, 3, 100, by_device)?,
                repeat(runs, 3, 100, || restore().and_then(|()| time_blocks()))?,
            ))
        })?;
        launches.sort();
        let mut blocks = by_block[0].clone();
        for (position, block) in blocks.iter_mut().enumerate() {
            block.duration = median(by_block.iter().map(|times| times[position].duration).collect());
        }
        let (cached, on_device) = (kernel.binary().was_cached(), median(on_device));
        Ok(Figures { kernel: kernel.name().into(), device, build, cached, launches, on_device, blocks })
    }
}

/// Takes exactly `count` samples, or else at least `fewest`, and as many more as fit in `budget_ms`.
fn repeat<T>(
    count: Option<usize>,
    fewest: usize,
    budget_ms: u128,
    sample: impl Fn() -> occa_runtime::Result<T>,
) -> Result<Vec<T>> {
    const PLENTY: usize = 100_000;
    let (mut samples, started) = (Vec::new(), Instant::now());
    while samples.len() < count.unwrap_or(if started.elapsed().as_millis() < budget_ms { PLENTY } else { fewest }) {
        samples.push(sample()?);
    }
    Ok(samples)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

impl Figures {
    /// From 0, the fastest launch, to 4, the slowest.
    fn quartile(&self, which: usize) -> Duration {
        self.launches[((self.launches.len() - 1) * which + 2) / 4]
    }

    fn median(&self) -> Duration {
        self.quartile(2)
    }

    fn middle_half(&self) -> String {
        format!("{} to {}", time(self.quartile(1)), time(self.quartile(3)))
    }

    fn build_time(&self) -> String {
        time(self.build) + if self.cached { " (cached)" } else { "" }
    }

    fn describe(&self) -> String {
        let (half, fastest, runs) =
            (self.middle_half(), time(self.quartile(0)), report::count(self.launches.len(), "run"));
        let mut rows = vec![
            ["  build".into(), self.build_time()],
            ["  median".into(), format!("{} (middle half {half}, fastest {fastest}, {runs})", time(self.median()))],
            ["  on the device".into(), time(self.on_device)],
        ];
        rows.extend(self.blocks.iter().map(|block| {
            let repeats = if block.launches == 1 { String::new() } else { format!(" in {} launches", block.launches) };
            [format!("    @outer at line {}", block.line), time(block.duration) + &repeats]
        }));
        format!("{} on {}\n{}", self.kernel, self.device.info(), report::table(&rows))
    }

    fn to_json(&self) -> Value {
        let microseconds = |duration: Duration| duration.as_nanos() as f64 / 1e3;
        let [min, q1, median, q3, max] = [0, 1, 2, 3, 4].map(|which| microseconds(self.quartile(which)));
        let block = |block: &BlockTime| json!({"line": block.line, "launches": block.launches, "device_us": microseconds(block.duration)});
        json!({
            "kernel": self.kernel,
            "mode": self.device.mode().name(),
            "device": self.device.info().name,
            "build_ms": self.build.as_micros() as f64 / 1e3,
            "cached": self.cached,
            "runs": self.launches.len(),
            "median_us": median, "min_us": min, "q1_us": q1, "q3_us": q3, "max_us": max,
            "device_us": microseconds(self.on_device),
            "blocks": Value::from_iter(self.blocks.iter().map(block)),
        })
    }
}
