//! `okl check`.

use anyhow::{Result, bail};
use clap::Args;
use occa_runtime::{Device, Diagnostic, Error, Job, ListedBuild, Mode, Severity, Translation, translate};

use crate::build_list;
use crate::invocation::{Invocation, VALUES_HELP};
use crate::process::Printing;
use crate::report;

#[derive(Args)]
#[command(after_help = VALUES_HELP)]
pub struct Check {
    #[command(flatten)]
    invocation: Invocation,
    /// Also report the first NaN or infinity
    #[arg(long)]
    nan: bool,
}

impl Check {
    pub fn execute(self) -> Result<()> {
        let is_static = self.invocation.assignments()?.is_empty() && !self.nan;
        match build_list::read(std::slice::from_ref(&self.invocation.file), &self.invocation.build)? {
            Some(builds) if is_static && self.invocation.kernel_name().is_none() => self.check_list(builds),
            Some(_) => bail!(report::Malformed(
                "a list of builds gets only the static checks, and takes no kernel or values".into()
            )),
            None if is_static => self.check_source(&self.invocation.job(&self.invocation.build.options()?)),
            None => self.check_run(),
        }
    }

    /// Checks the source of each OKL build, and goes on past those that fail.
    fn check_list(&self, mut builds: Vec<ListedBuild>) -> Result<()> {
        builds.retain(|build| build.kernels.is_some());
        let count = report::count(builds.len(), "OKL build");
        let mut failures = 0;
        build_list::in_their_surroundings(builds, |builds| {
            for build in builds {
                if let Err(failure) = self.check_source(&build.job) {
                    report::error(format_args!("{failure:#}"));
                    failures += 1;
                }
            }
            Ok(())
        })?;
        let list = self.invocation.file.display();
        if failures > 0 {
            bail!("{failures} of the {count} in {list} failed");
        }
        report::say(format_args!("checked {count} in {list}"));
        Ok(())
    }

    /// Runs the kernel with its accesses watched.
    fn check_run(&self) -> Result<()> {
        let device = Device::open(format!("{{mode: 'Check', kernel: {{okl/check_nan: {}}}}}", self.nan))?;
        let call = self.invocation.prepare(&device)?;
        let name = call.kernel.name();
        if let Err(failure) = call.run(Printing::Stdout) {
            let Some(Error::Findings { findings, .. }) = failure.downcast_ref() else { return Err(failure) };
            report::say(format_args!("{failure}\n\n"));
            bail!("`{name}` has {}", report::count(findings.len(), "fault"));
        }
        report::say(format_args!("`{name}` shows no fault with these values"));
        Ok(())
    }

    /// Translates for every back end, and prints each different message once.
    fn check_source(&self, job: &Job) -> Result<()> {
        let mut messages: Vec<(Diagnostic, Vec<&str>)> = Vec::new();
        let mut doubtful_modes = Vec::new();
        for &mode in Mode::ALL {
            let diagnostics = match translate(job, mode) {
                Ok(translation) => {
                    if !translation.portability().is_empty() {
                        doubtful_modes.push(mode.name());
                    }
                    all_diagnostics(&translation)
                }
                Err(error @ Error::Diagnostics { .. }) => error.diagnostics().to_vec(),
                Err(other) => bail!(other),
            };
            for diagnostic in diagnostics {
                match messages.iter_mut().find(|(known, _)| *known == diagnostic) {
                    Some((_, modes)) => modes.push(mode.name()),
                    None => messages.push((diagnostic, vec![mode.name()])),
                }
            }
        }
        for (message, modes) in &messages {
            let only = (modes.len() < Mode::ALL.len()).then(|| format!("note: only for {}\n", modes.join(", ")));
            report::say(format_args!("{message}\n{}\n", only.unwrap_or_default()));
        }
        let file = job.source().path().display();
        if messages.iter().any(|(message, _)| message.severity == Severity::Error) {
            bail!("{file} has errors");
        }
        let warnings = report::count(messages.len(), "warning");
        if doubtful_modes.is_empty() {
            report::say(format_args!("{file} is valid on every back end, with {warnings}"));
        } else {
            let modes = doubtful_modes.join(", ");
            report::say(format_args!("{file} translates, with {warnings}, but may not build or run on {modes}"));
        }
        Ok(())
    }
}

/// The warnings, and then the doubts about portability. A misspelt function has its own warning, and needs no second.
fn all_diagnostics(translation: &Translation) -> Vec<Diagnostic> {
    let start =
        |diagnostic: &Diagnostic| diagnostic.range.as_ref().map(|range| (range.path.clone(), range.line, range.column));
    let mut all = translation.diagnostics().to_vec();
    for doubt in translation.portability() {
        let is_known = translation.diagnostics().iter().any(|warning| start(warning) == start(doubt));
        if !is_known || doubt.severity == Severity::Error {
            all.push(doubt.clone());
        }
    }
    all
}
