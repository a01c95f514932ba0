//! What goes to standard output and standard error, and the exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use log::{Level, LevelFilter};

/// A fault in the command line that its parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

pub fn exit_status(result: Result<()>) -> u8 {
    let Err(failure) = result else { return 0 };
    // The reader has all that it wants, as with `okl run --json | head`.
    if failure.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    let status = if failure.is::<Malformed>() { 2 } else { 1 };
    error(format_args!("{failure:#}"));
    status
}

/// Writes a command's result.
pub fn print(text: impl Display) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let written = write!(out, "{text}").and_then(|()| out.flush());
    written.context("cannot write to standard output")
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// Reports a failure. The compiler's diagnostics come with their own headings.
pub fn error(failure: impl Display) {
    let text = failure.to_string();
    let has_heading = ["error:", "error[", "warning:", "warning["].iter().any(|heading| text.starts_with(heading));
    say(if has_heading { text } else { format!("error: {text}") });
}

pub fn warnings(warnings: &[String]) {
    for warning in warnings {
        say(format_args!("{}\n", warning.trim_end()));
    }
}

/// Writes to standard error, with headings in colour on a terminal.
pub fn say(text: impl Display) {
    let mut coloured = String::new();
    for line in text.to_string().lines() {
        let (heading, rest) = line.split_at(line.find(':').unwrap_or_default());
        let style = match heading.split('[').next() {
            Some("error") => AnsiColor::Red.on_default().bold(),
            Some("warning") => AnsiColor::Yellow.on_default().bold(),
            Some("note" | "help") => AnsiColor::Green.on_default().bold(),
            _ => Style::new(),
        };
        coloured += &format!("{style}{heading}{style:#}{rest}\n");
    }
    // A failure to write here has nowhere to be told.
    let _ = anstream::stderr().write_all(coloured.as_bytes());
}

/// A bar on standard error, if that is a terminal, which goes away when it is dropped.
pub fn progress_bar(action: &'static str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:.bold} [{bar:30}] {pos}/{len} {wide_msg}");
    let style = style.expect("the template is valid").progress_chars("=> ");
    ProgressBar::new(total as u64).with_style(style).with_prefix(action).with_finish(ProgressFinish::AndClear)
}

/// Three significant digits, in a unit that suits.
pub fn time(duration: Duration) -> String {
    let seconds = duration.as_secs_f64();
    let (value, unit) = match seconds {
        ..999.5e-9 => (seconds * 1e9, "ns"),
        ..999.5e-6 => (seconds * 1e6, "µs"),
        ..999.5e-3 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {unit}")
}

/// As in `1 file` and `2 files`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// Rows as aligned columns.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let mut widths = [0; N];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }

    let mut text = String::new();
    for row in rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        text += cells.join("  ").trim_end();
        text += "\n";
    }
    text
}

pub fn start_logging(verbose: bool) {
    log::set_logger(&Logger).expect("no logger is set yet");
    log::set_max_level(if verbose { LevelFilter::Debug } else { LevelFilter::Info });
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, message: &log::Metadata<'_>) -> bool {
        let is_asked_for = log::max_level() == LevelFilter::Debug || message.target() == "occa_runtime::verbose";
        is_asked_for || message.level() <= Level::Warn
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            let heading = if record.level() <= Level::Warn { "warning" } else { "note" };
            say(format_args!("{heading}: {}", record.args()));
        }
    }

    fn flush(&self) {}
}

/// A time as the JSON output gives it.
pub fn microseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e3
}
