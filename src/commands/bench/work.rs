//! How much work a launch does, and how much of it the device could do in the same time.

use std::time::Duration;

use anyhow::Result;
use occa_runtime::{Arg, Device, Kernel, Options, Pod, Scalar, Source};
use serde_json::{Value, json};

use crate::invocation::Invocation;
use crate::values::Values;

/// What one iteration of `peak.okl` does.
const PEAK_OPERATIONS: f64 = 16.0 * 512.0 * 2.0;
/// A device's limits are the best of this many tries.
const TRIES: usize = 4;

/// The work of one launch.
pub struct Work {
    /// Each array counts with the bytes that were read from it and those that were written, but each at most once over.
    bytes: Quantity,
    floats: Quantity,
    doubles: Quantity,
    /// The `double` literals that make operations on `float`s slow, if the kernel has no `double` to work on.
    pub promoting_literals: Vec<String>,
}

struct Quantity {
    amount: u64,
    /// The most that the device does in a second. It is measured only if the kernel does any.
    limit: Option<f64>,
}

impl Work {
    /// Runs a build of the kernel that counts its own work.
    pub fn count(invocation: &Invocation, kernel: &Kernel, values: &Values) -> Result<Self> {
        let device = kernel.device();
        let options = invocation.build.options()?.schedule("plain").count_work();
        let counting = device.build_kernel(&invocation.file, kernel.name(), &options)?;
        let own = values.arguments();
        // Two numbers for the operations, and two for each array, among which may be the partial results of a reduction.
        let counts = device.zeros::<u64>(2 * (own.len() + 2))?;
        let arguments = Vec::from_iter([Arg::from(&counts)].into_iter().chain(own.iter().copied()));
        // SAFETY: it makes the accesses that the kernel does, and `counts` is long enough.
        unsafe { counting.launch(&arguments) }?;
        let counts = counts.to_vec()?;

        let mut bytes = 0;
        for (size, accessed) in values.array_sizes().zip(counts[2..].chunks(2)) {
            bytes += accessed[0].min(size) + accessed[1].min(size);
        }
        let parameters = kernel.signature().map_or(&[][..], |signature| signature.parameters());
        let takes_doubles =
            parameters.iter().any(|parameter| parameter.is_pointer() && parameter.scalar() == Some(Scalar::F64));
        Ok(Self {
            bytes: Quantity::new(bytes, || copy_rate(&device)),
            floats: Quantity::new(counts[0], || arithmetic_rate::<f32>(&device, "float")),
            doubles: Quantity::new(counts[1], || arithmetic_rate::<f64>(&device, "double")),
            promoting_literals: if takes_doubles { Vec::new() } else { counting.promoting_literals() },
        })
    }

    /// Rows for a table, given the time of a launch.
    pub fn describe(&self, time: Duration) -> Vec<[String; 2]> {
        let quantities = [
            ("  bytes moved", &self.bytes, "B", "a copy's rate"),
            ("  float operations", &self.floats, "FLOP", "the device's"),
            ("  double operations", &self.doubles, "FLOP", "the device's"),
        ];
        let mut rows = Vec::new();
        for (name, quantity, unit, whose) in quantities.into_iter().filter(|(_, quantity, ..)| quantity.amount > 0) {
            let amount = with_prefix(quantity.amount as f64);
            let mut text = format!("{amount}{unit}, at {}{unit}/s", with_prefix(quantity.rate(time)));
            if let Some(share) = quantity.share(time) {
                text += &format!(": {:.0}% of {whose}", 100.0 * share);
            }
            rows.push([name.into(), text]);
        }
        rows
    }

    pub fn to_json(&self, time: Duration) -> Value {
        let figures = |it: &Quantity| json!({"count": it.amount, "per_second": it.rate(time), "share": it.share(time)});
        json!({
            "bytes": figures(&self.bytes),
            "float_operations": figures(&self.floats),
            "double_operations": figures(&self.doubles),
            "double_literals": self.promoting_literals,
        })
    }
}

impl Quantity {
    fn new(amount: u64, measure_limit: impl FnOnce() -> Result<f64>) -> Self {
        let mut limit = None;
        if amount > 0 {
            limit = measure_limit().inspect_err(|error| log::warn!("cannot measure the device: {error:#}")).ok();
        }
        Self { amount, limit }
    }

    fn rate(&self, time: Duration) -> f64 {
        self.amount as f64 / time.as_secs_f64().max(1e-9)
    }

    fn share(&self, time: Duration) -> Option<f64> {
        Some(self.rate(time) / self.limit?)
    }
}

/// The bytes that a kernel which copies an array too large for any cache reads and writes in a second.
fn copy_rate(device: &Device) -> Result<f64> {
    const COPY: &str = "@kernel void copy(const int n, @restrict const long2 *from, @restrict long2 *to) {
        for (int i = 0; i < n; ++i; @tile(256, @outer, @inner)) to[i] = from[i];
    }";
    let info = device.info();
    let bytes = (info.memory_bytes / 64).min(if info.is_gpu { 512 << 20 } else { 128 << 20 }) as usize;
    let [from, to] = [device.zeros::<i64>(bytes / 8)?, device.zeros::<i64>(bytes / 8)?];
    // Pages that were never written may all be one.
    from.fill(-1)?;
    let copy = device.build_kernel(Source::text("copy.okl", COPY), "copy", &Options::new().schedule("default"))?;
    Ok(2.0 * bytes as f64 / best_time(&copy, &[(bytes / 16).into(), (&from).into(), (&to).into()])?)
}

fn arithmetic_rate<T: Pod>(device: &Device, real: &str) -> Result<f64> {
    let info = device.info();
    let n = info.compute_units as usize * if info.is_gpu { 16 << 10 } else { 4 << 10 };
    let x = device.zeros::<T>(n)?;
    let options = Options::new().define("real", real).schedule("plain");
    let peak = device.build_kernel(Source::text("peak.okl", include_str!("peak.okl")), "peak", &options)?;
    Ok(n as f64 * PEAK_OPERATIONS / best_time(&peak, &[n.into(), 0.5.into(), (&x).into()])?)
}

/// In seconds.
fn best_time(kernel: &Kernel, arguments: &[Arg<'_>]) -> Result<f64> {
    let mut best = Duration::MAX;
    for _ in 0..TRIES {
        // SAFETY: both kernels are given arrays of the length that they are told.
        best = best.min(unsafe { kernel.time_blocks(arguments) }?.iter().map(|block| block.duration).sum());
    }
    Ok(best.as_secs_f64().max(1e-9))
}

/// Three significant digits, a space and a prefix for the unit.
fn with_prefix(mut number: f64) -> String {
    let mut prefixes = ["k", "M", "G", "T", "P"].into_iter();
    let mut prefix = "";
    while number >= 999.5
        && let Some(next) = prefixes.next()
    {
        number /= 1000.0;
        prefix = next;
    }
    let decimals = if prefix.is_empty() { 0 } else { usize::from(number < 99.95) + usize::from(number < 9.995) };
    format!("{number:.decimals$} {prefix}")
}
