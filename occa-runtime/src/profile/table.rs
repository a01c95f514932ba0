//! The profile as a table for each device.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::{Profile, Row};

const HEADINGS: [&str; 8] = ["kernel or copy", "calls", "device time", "share", "mean", "bytes", "build time", "file"];

pub(super) fn render(profile: &Profile) -> String {
    let mut by_device = BTreeMap::<_, Vec<_>>::new();
    for row in profile.rows.iter().filter(|row| row.calls > 0) {
        by_device.entry(&row.subject.device).or_default().push(row);
    }

    let rank = profile.rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
    let mut text = format!("\nokl profile{rank}: {:.2?} in all; {}\n", profile.started.elapsed(), builds(profile));
    for (device, mut rows) in by_device {
        rows.sort_by_key(|row| Reverse(row.time));
        let total: Duration = rows.iter().map(|row| row.time).sum();
        let mut lines = vec![HEADINGS.map(String::from)];
        lines.extend(rows.iter().map(|row| cells(profile, row, total)));
        text += &format!("\n{device}: {total:.2?} of device time\n{}", aligned(&lines));

        let untimed: u64 = rows.iter().map(|row| row.calls.saturating_sub(row.timed_calls)).sum();
        if untimed > 0 {
            text += &format!("  No time is known for {untimed} of the calls, such as those still running at exit.\n");
        }
    }
    text
}

fn builds(profile: &Profile) -> String {
    let compiled = profile.builds.values().filter(|build| build.was_compiled).count();
    let cached = profile.builds.len() - compiled;
    let time: Duration = profile.builds.values().map(|build| build.time).sum();
    format!("builds took {time:.2?} ({compiled} compiled, {cached} from the cache)")
}

fn cells(profile: &Profile, row: &Row, total: Duration) -> [String; 8] {
    let share = if total.is_zero() { 0.0 } else { 100.0 * row.time.div_duration_f64(total) };
    let mean = row.time.div_f64(row.timed_calls.max(1) as f64);
    let build = row.subject.binary.as_ref().and_then(|key| profile.builds.get(key));
    [
        row.subject.name.clone(),
        row.calls.to_string(),
        format!("{:.2?}", row.time),
        format!("{share:.1}%"),
        format!("{mean:.2?}"),
        if row.bytes == 0 { String::new() } else { row.bytes.to_string() },
        build.map(|build| format!("{:.2?}", build.time)).unwrap_or_default(),
        build.and_then(|build| build.file.file_name()).unwrap_or_default().display().to_string(),
    ]
}

/// The first and last columns hold names, and are aligned to the left.
fn aligned<const N: usize>(lines: &[[String; N]]) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or_default());
    let mut text = String::new();
    for line in lines {
        let mut padded = String::new();
        for (column, (cell, width)) in line.iter().zip(widths).enumerate() {
            let is_name = column == 0 || column == N - 1;
            padded += &if is_name { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") };
        }
        text += padded.trim_end();
        text.push('\n');
    }
    text
}
