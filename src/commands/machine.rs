//! `okl info`, `okl modes` and `okl env`.

use std::env;

use anyhow::Result;
use indicatif::HumanBytes;
use occa_runtime::{Cache, Device, DeviceInfo, ENVIRONMENT, Error, Mode};

use crate::report;

/// The devices of a back end, and the compiler without which they are of no use.
pub fn usable(mode: Mode) -> occa_runtime::Result<(Vec<DeviceInfo>, String)> {
    let devices = mode.devices()?;
    let first = devices.first().map_or(mode.to_string(), DeviceInfo::properties);
    Ok((devices, Device::open(first)?.compiler().tool()?))
}

pub fn modes() -> String {
    Mode::ALL.iter().filter(|&&mode| usable(mode).is_ok()).map(|mode| format!("{mode}\n")).collect()
}

pub fn info() -> String {
    let sections: Vec<_> = Mode::ALL.iter().map(|&mode| describe_back_end(mode)).collect();
    sections.join("\n")
}

/// A back end may have devices and still be of no use, for want of a compiler.
fn describe_back_end(mode: Mode) -> String {
    let (devices, verdict) = match usable(mode) {
        Ok((devices, compiler)) => (devices, format!("compiler: {compiler}")),
        Err(error) => {
            let reason = if let Error::Unavailable { reason, .. } = error { reason } else { error.to_string() };
            (mode.devices().unwrap_or_default(), format!("not available: {reason}"))
        }
    };
    let devices: String = devices.iter().map(describe).collect();
    format!("{mode}\n{devices}  {verdict}\n")
}

fn describe(device: &DeviceInfo) -> String {
    let units = report::count(device.compute_units, if device.is_gpu { "multiprocessor" } else { "core" });
    let mut facts = vec![device.architecture.clone(), units, HumanBytes(device.memory_bytes).to_string()];
    if device.max_block_size < u64::MAX {
        facts.push(format!("blocks of {} with {} shared", device.max_block_size, HumanBytes(device.max_shared_bytes)));
    }
    format!("  {}\n    {}\n    -d \"{}\"\n", device.name, facts.join(", "), device.properties())
}

pub fn environment() -> Result<String> {
    let cache = Cache::from_environment()?;
    let usage = cache.usage()?;
    let entries = report::count(usage.entries, "build");
    let size = HumanBytes(usage.bytes);
    let mut rows = Vec::new();
    for &(name, meaning) in ENVIRONMENT {
        let value = env::var_os(name).map_or("(not set)".into(), |value| value.display().to_string());
        rows.push([name.into(), value, meaning.into()]);
    }
    Ok(format!("The cache is {}: {entries}, {size}\n\n{}", cache.path().display(), report::table(&rows)))
}
