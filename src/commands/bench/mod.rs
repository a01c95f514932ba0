//! `okl bench`.

mod work;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::{Args, value_parser};
use occa_runtime::{Arg, BlockTime, Device, Kernel, Memory, Mode, Resources, Stream, Untyped};
use serde_json::{Value, json};

use self::work::Work;
use super::machine;
use crate::flags::DeviceFlags;
use crate::invocation::{Invocation, VALUES_HELP};
use crate::process::{Printing, hosting_kernels};
use crate::report::{self, microseconds, time};
use crate::values::Values;

/// At a microsecond a launch, this many take most of an hour.
const MAX_LAUNCHES: i64 = 1_000_000_000;
/// The most samples that are kept in memory.
const MAX_SAMPLES: u32 = 1_000_000;
/// The most launches that a budget of time is spent on.
const MAX_LAUNCHES_IN_BUDGET: u32 = 100_000;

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
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_LAUNCHES))]
    runs: Option<u32>,
    /// Launches to make first [default: a tenth of a second's worth, and at least 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=MAX_LAUNCHES))]
    warmup: Option<u32>,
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
    runs: usize,
    /// The times from the call until the device has finished, by the host's clock, in rising order.
    launches: Vec<Duration>,
    /// The median between two events around the launch.
    on_device: Duration,
    /// Each with its median time.
    sub_kernels: Vec<SubKernel>,
    /// It is left out when devices are compared.
    work: Option<Work>,
}

struct SubKernel {
    time: BlockTime,
    resources: Resources,
    occupancy: Option<f64>,
    schedule: Option<String>,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        if self.all {
            return self.compare();
        }
        let figures = self.measure(self.device.open("running on")?)?;
        if self.json { report::print_json(&figures.to_json()) } else { report::print(figures.describe()) }
    }

    /// Measures every device. One that cannot run the kernel is passed over with a warning.
    fn compare(&self) -> Result<()> {
        let mut all = Vec::new();
        let mut failures = Vec::new();
        for &mode in Mode::ALL {
            let Ok((devices, _)) = machine::usable(mode) else { continue };
            for device in devices {
                let opened = Device::open(device.properties()).map_err(Into::into);
                match opened.and_then(|opened| self.measure(opened)) {
                    Ok(figures) => all.push(figures),
                    Err(error) => failures.push((device, error)),
                }
            }
        }
        if all.is_empty() {
            let Some((_, error)) = failures.into_iter().next() else { bail!("no device is usable: see `okl info`") };
            return Err(error);
        }
        for (device, error) in failures {
            log::warn!("passing over {device}: {error:#}");
        }
        if self.json {
            return report::print_json(&Value::from_iter(all.iter().map(Figures::to_json)));
        }

        all.sort_by_key(Figures::median);
        let fastest = all[0].median();
        let mut rows = vec![["median", "relative", "middle half", "build", "device"].map(String::from)];
        for figures in &all {
            let relative = format!("{:.2}x", figures.median().div_duration_f64(fastest));
            let device = figures.device.info().to_string();
            rows.push([time(figures.median()), relative, figures.middle_half(), figures.build_time(), device]);
        }
        report::print(report::table(&rows))
    }

    fn measure(&self, device: Device) -> Result<Figures> {
        let assignments = self.invocation.assignments()?;
        let started = Instant::now();
        let (kernel, signature) = self.invocation.build(&device)?;
        let build = started.elapsed();
        let values = Values::new(&device, &signature, &assignments)?;
        let launcher = Launcher::new(&kernel, &values, self.restore)?;

        // Timers slow a launch, so each kind of figure has launches of its own.
        hosting_kernels(&device, Printing::Stderr, || {
            repeat(self.warmup, 2, 100, || launcher.time_on_host())?;
            let mut launches = repeat(self.runs, 5, 500, || launcher.time_on_host())?;
            launches.sort();
            let on_device = repeat(self.runs, 3, 100, || launcher.time_on_device())?;
            let by_sub_kernel = repeat(self.runs, 3, 100, || launcher.time_sub_kernels())?;

            let resources = kernel.resources();
            let occupancies = kernel.occupancies();
            let schedules = kernel.schedules();
            let mut sub_kernels = Vec::new();
            for (position, &first) in by_sub_kernel[0].iter().enumerate() {
                let mut time = first;
                time.duration = median(by_sub_kernel.iter().map(|times| times[position].duration).collect());
                sub_kernels.push(SubKernel {
                    time,
                    resources: resources[position],
                    occupancy: occupancies[position],
                    schedule: schedules.get(position).cloned(),
                });
            }
            let mut work = None;
            if !self.all && device.mode() != Mode::Check {
                launcher.restore()?;
                let counted = Work::count(&self.invocation, &kernel, &values);
                work = counted.inspect_err(|error| log::warn!("cannot count the kernel's work: {error:#}")).ok();
            }
            Ok(Figures {
                kernel: kernel.name().into(),
                device: device.clone(),
                build,
                cached: kernel.binary().was_cached(),
                runs: self.runs.map_or(launches.len(), |runs| runs as usize),
                launches,
                on_device: median(on_device),
                sub_kernels,
                work,
            })
        })
    }
}

/// Launches a kernel once for each sample.
struct Launcher<'a> {
    kernel: &'a Kernel,
    arguments: Vec<Arg<'a>>,
    stream: Stream,
    /// The arrays to put back before each launch, each with a copy of what it held at first.
    originals: Vec<(&'a Memory<Untyped>, Memory<Untyped>)>,
}

impl<'a> Launcher<'a> {
    fn new(kernel: &'a Kernel, values: &'a Values, restores: bool) -> Result<Self> {
        let device = kernel.device();
        let mut originals = Vec::new();
        if restores {
            for (_, buffer) in values.outputs() {
                let original = device.zeros(buffer.memory.len())?;
                original.copy_from(&buffer.memory)?;
                originals.push((&buffer.memory, original));
            }
        }
        Ok(Self { kernel, arguments: values.arguments(), stream: device.stream(), originals })
    }

    fn time_on_host(&self) -> Result<Duration> {
        self.restore()?;
        let started = Instant::now();
        self.launch()?;
        self.stream.finish()?;
        Ok(started.elapsed())
    }

    fn time_on_device(&self) -> Result<Duration> {
        self.restore()?;
        let start = self.stream.event()?;
        self.launch()?;
        Ok(self.stream.event()?.duration_since(&start)?)
    }

    fn time_sub_kernels(&self) -> Result<Vec<BlockTime>> {
        self.restore()?;
        // SAFETY: as in `launch`.
        Ok(unsafe { self.kernel.time_blocks(&self.arguments) }?)
    }

    fn launch(&self) -> Result<()> {
        // SAFETY: whoever gives the values vouches that the kernel stays within them, as with any C program.
        Ok(unsafe { self.kernel.launch(&self.arguments) }?)
    }

    fn restore(&self) -> Result<()> {
        for (memory, original) in &self.originals {
            memory.copy_from(original)?;
        }
        Ok(())
    }
}

/// Takes exactly `count` samples, or else at least `fewest`, and as many more as fit in `budget_ms`.
/// Of a large count it keeps only some, evenly spaced.
fn repeat<T>(count: Option<u32>, fewest: u32, budget_ms: u128, sample: impl Fn() -> Result<T>) -> Result<Vec<T>> {
    let mut samples = Vec::new();
    if let Some(count) = count {
        let spacing = count.div_ceil(MAX_SAMPLES);
        for number in 0..count {
            let taken = sample()?;
            if number.is_multiple_of(spacing) {
                samples.push(taken);
            }
        }
        return Ok(samples);
    }
    let started = Instant::now();
    for number in 0..MAX_LAUNCHES_IN_BUDGET {
        if number >= fewest && started.elapsed().as_millis() >= budget_ms {
            break;
        }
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
        let median = time(self.median());
        let fastest = time(self.quartile(0));
        let runs = report::count(self.runs, "run");
        let mut rows = vec![
            ["  build".into(), self.build_time()],
            ["  median".into(), format!("{median} (middle half {}, fastest {fastest}, {runs})", self.middle_half())],
            ["  on the device".into(), time(self.on_device)],
        ];
        for SubKernel { time: block, .. } in &self.sub_kernels {
            let mut figure = time(block.duration);
            if block.launches != 1 {
                figure += &format!(" in {} launches", block.launches);
            }
            rows.push([format!("    @outer at line {}", block.line), figure]);
        }
        let mut text = format!("{} on {}\n{}", self.kernel, self.device.info(), report::table(&rows));

        let mut reasons = Vec::from_iter(self.work.iter().flat_map(|work| work.describe(self.on_device)));
        for sub_kernel in &self.sub_kernels {
            let uses = sub_kernel.uses();
            if !uses.is_empty() {
                reasons.push([format!("  line {} uses", sub_kernel.time.line), uses.join(", ")]);
            }
        }
        if !reasons.is_empty() {
            text += &format!("\n{}", report::table(&reasons));
        }
        for literal in self.work.iter().flat_map(|work| &work.promoting_literals) {
            text += &format!(
                "\nnote: {literal} is a `double`, so the `float` beside it becomes one; write it with an `f`\n"
            );
        }
        text
    }

    fn to_json(&self) -> Value {
        let [min, q1, median, q3, max] = [0, 1, 2, 3, 4].map(|which| microseconds(self.quartile(which)));
        json!({
            "kernel": self.kernel,
            "mode": self.device.mode().name(),
            "device": self.device.info().name,
            "build_ms": self.build.as_micros() as f64 / 1e3,
            "cached": self.cached,
            "runs": self.runs,
            "median_us": median, "min_us": min, "q1_us": q1, "q3_us": q3, "max_us": max,
            "device_us": microseconds(self.on_device),
            "blocks": Value::from_iter(self.sub_kernels.iter().map(SubKernel::to_json)),
            "work": self.work.as_ref().map(|work| work.to_json(self.on_device)),
        })
    }
}

impl SubKernel {
    /// What is known of its needs and its schedule, in words.
    fn uses(&self) -> Vec<String> {
        let Resources { registers, shared_bytes, private_bytes, .. } = self.resources;
        let uses = [
            registers.map(|registers| report::count(registers, "register")),
            private_bytes.filter(|&bytes| bytes > 0).map(|bytes| format!("{bytes} bytes spilled or in private arrays")),
            shared_bytes.filter(|&bytes| bytes > 0).map(|bytes| format!("{bytes} shared bytes")),
            self.occupancy.map(|share| format!("{:.0}% occupancy", 100.0 * share)),
            self.schedule.as_ref().map(|schedule| format!("the schedule `{schedule}`")),
        ];
        uses.into_iter().flatten().collect()
    }

    fn to_json(&self) -> Value {
        json!({
            "line": self.time.line,
            "launches": self.time.launches,
            "device_us": microseconds(self.time.duration),
            "registers": self.resources.registers,
            "private_bytes": self.resources.private_bytes,
            "shared_bytes": self.resources.shared_bytes,
            "occupancy": self.occupancy,
            "schedule": self.schedule,
        })
    }
}
