//! `okl clear`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use indicatif::HumanBytes;
use occa_runtime::{Cache, CacheUsage};

use crate::report::{self, count};

#[derive(Args)]
pub struct Clear {
    /// Remove the compiled kernels (the default)
    #[arg(long)]
    kernels: bool,
    /// Remove the results of `okl tune`
    #[arg(long)]
    tuning: bool,
    /// Remove both
    #[arg(short, long)]
    all: bool,
    /// Remove only the least recently used kernels, down to a size such as 500M or 2G
    #[arg(long, value_name = "SIZE", value_parser = size, conflicts_with_all = ["kernels", "all"])]
    max_size: Option<u64>,
    /// Remove only the kernels unused for a time such as 12h or 30d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, conflicts_with_all = ["kernels", "all"])]
    max_age: Option<Duration>,
    /// Remove only what killed builds left behind
    #[arg(short, long)]
    locks: bool,
    /// Accepted for OCCA's scripts; nothing is asked
    #[arg(short, long)]
    yes: bool,
}

fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::parse_size(text)
}

impl Clear {
    pub fn execute(self) -> Result<()> {
        let cache = Cache::from_environment()?;
        let is_partial = self.tuning || self.locks || self.max_size.is_some() || self.max_age.is_some();
        let removed = if self.kernels || self.all || !is_partial {
            vec![cache.clear()?]
        } else {
            let by_age = cache.trim_older_than(self.max_age.unwrap_or(Duration::MAX))?;
            let by_size = cache.trim_to_size(self.max_size.unwrap_or(u64::MAX))?;
            vec![by_age, by_size]
        };
        let mut removed = describe(&removed);
        if self.tuning || self.all {
            removed += &format!(" and {}", count(cache.clear_tuning()?, "tuning result"));
        }
        let left = describe(&[cache.usage()?]);
        report::print(format_args!("Removed {removed} from {}, leaving {left}\n", cache.path().display()))
    }
}

/// The sum of `usages`, as in `3 builds (1.20 MiB)`.
fn describe(usages: &[CacheUsage]) -> String {
    let entries: u64 = usages.iter().map(|usage| usage.entries).sum();
    let bytes: u64 = usages.iter().map(|usage| usage.bytes).sum();
    format!("{} ({})", count(entries, "build"), HumanBytes(bytes))
}
