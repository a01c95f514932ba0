//! `okl check`.

use std::io::{self, Read};
use std::slice;

use anyhow::{Context, Result, bail};
use clap::Args;
use occa_runtime::{Device, Diagnostic, Error, Job, ListedBuild, Mode, Severity, Source, Translation, translate};

use crate::build_list;
use crate::invocation::{Call, Invocation, VALUES_HELP};
use crate::process::Printing;
use crate::report::{self, Malformed, count};
use crate::values::Values;
use crate::verdict::Verdict;

/// This stops an endless input. It is above the front end's own limit, which then refuses the text.
const MAX_INPUT_BYTES: u64 = 256 << 20;

#[derive(Args)]
#[command(after_help = VALUES_HELP)]
#[command(mut_arg("file", |file| file.help("An OKL file, a list of builds, or - for standard input")))]
pub struct Check {
    #[command(flatten)]
    invocation: Invocation,
    /// Also report the first NaN or infinity
    #[arg(long)]
    nan: bool,
    /// Fail if there is a warning
    #[arg(long)]
    deny_warnings: bool,
    /// Print the errors and warnings as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn execute(self) -> Result<()> {
        let mut verdict = Verdict::new(self.json);
        let outcome = verdict.record(|verdict| self.check(verdict));
        verdict.conclude(outcome)
    }

    fn check(&self, verdict: &mut Verdict) -> Result<()> {
        let invocation = &self.invocation;
        let is_static = invocation.assignments()?.is_empty() && !self.nan;
        if let Some(builds) = build_list::read(slice::from_ref(&invocation.file), &invocation.build)? {
            if !is_static || invocation.kernel_name().is_some() {
                bail!(Malformed("a list of builds gets only the static checks, and takes no kernel or values".into()));
            }
            return self.check_list(builds, verdict);
        }
        let job = self.job()?;
        if is_static { self.check_source(&job, verdict) } else { self.check_run(&job, verdict) }
    }

    fn job(&self) -> Result<Job> {
        let options = self.invocation.build.options()?;
        if self.invocation.file.as_os_str() != "-" {
            return Ok(self.invocation.job(&options));
        }
        let mut text = Vec::new();
        io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut text).context("cannot read standard input")?;
        let job = Job::new(Source::text("<stdin>", text), &options);
        Ok(match self.invocation.kernel_name() {
            Some(name) => job.kernel(name),
            None => job,
        })
    }

    /// Checks the source of each OKL build, and goes on past those that fail.
    fn check_list(&self, mut builds: Vec<ListedBuild>, verdict: &mut Verdict) -> Result<()> {
        builds.retain(|build| build.kernels.is_some());
        let all = count(builds.len(), "OKL build");
        let mut failures = 0;
        build_list::in_their_surroundings(builds, |builds| {
            for build in builds {
                if let Err(failure) = verdict.record(|verdict| self.check_source(&build.job, verdict)) {
                    report::error(format_args!("{failure:#}"));
                    failures += 1;
                }
            }
            Ok(())
        })?;
        let list = self.invocation.file.display();
        if failures > 0 {
            bail!("{failures} of the {all} in {list} failed");
        }
        report::say(format_args!("checked {all} in {list}"));
        Ok(())
    }

    /// Runs the kernel under the sanitizer.
    fn check_run(&self, job: &Job, verdict: &mut Verdict) -> Result<()> {
        let device = Device::open(format!("{{mode: 'Check', kernel: {{okl/check_nan: {}}}}}", self.nan))?;
        let binary = match device.compiler().compile(job) {
            Ok(binary) => binary,
            Err(Error::Diagnostics { diagnostics, .. }) => {
                verdict.add_all(&diagnostics);
                bail!("{} has errors", job.source().path().display());
            }
            Err(other) => bail!(other),
        };
        verdict.add_all(binary.diagnostics());

        let signature = self.invocation.signature(&binary)?;
        let name = signature.name();
        let kernel = device.load(&binary)?.kernel(name)?;
        let values = Values::new(&device, &signature, &self.invocation.assignments()?)?;
        let printing = if self.json { Printing::Stderr } else { Printing::Stdout };
        if let Err(failure) = (Call { kernel, values }).run(printing) {
            let Some(Error::Findings { diagnostics, .. }) = failure.downcast_ref() else { return Err(failure) };
            verdict.add_all(diagnostics);
            bail!("`{name}` has {}", count(diagnostics.len(), "fault"));
        }
        self.allow_warnings(job, binary.diagnostics().len())?;
        report::say(format_args!("`{name}` shows no fault with these values"));
        Ok(())
    }

    /// Translates for every back end, and reports each different diagnostic once.
    fn check_source(&self, job: &Job, verdict: &mut Verdict) -> Result<()> {
        let mut found: Vec<(Diagnostic, Vec<Mode>)> = Vec::new();
        let mut doubtful_modes = Vec::new();
        for &mode in Mode::ALL {
            let diagnostics = match translate(job, mode) {
                Ok(translation) => {
                    if !translation.portability().is_empty() {
                        doubtful_modes.push(mode.name());
                    }
                    all_diagnostics(&translation)
                }
                Err(Error::Diagnostics { diagnostics, .. }) => diagnostics,
                Err(other) => bail!(other),
            };
            for diagnostic in diagnostics {
                match found.iter_mut().find(|(known, _)| *known == diagnostic) {
                    Some((_, modes)) => modes.push(mode),
                    None => found.push((diagnostic, vec![mode])),
                }
            }
        }
        for (diagnostic, modes) in &found {
            let only_for = if modes.len() < Mode::ALL.len() { Some(modes.as_slice()) } else { None };
            verdict.add(diagnostic, only_for);
        }

        let file = job.source().path().display();
        if found.iter().any(|(diagnostic, _)| diagnostic.severity == Severity::Error) {
            bail!("{file} has errors");
        }
        self.allow_warnings(job, found.len())?;
        let warnings = count(found.len(), "warning");
        if doubtful_modes.is_empty() {
            report::say(format_args!("{file} is valid on every back end, with {warnings}"));
        } else {
            let modes = doubtful_modes.join(", ");
            report::say(format_args!("{file} translates, with {warnings}, but may not build or run on {modes}"));
        }
        Ok(())
    }

    fn allow_warnings(&self, job: &Job, warnings: usize) -> Result<()> {
        if self.deny_warnings && warnings > 0 {
            let file = job.source().path().display();
            bail!("{file} has {}, and --deny-warnings allows none", count(warnings, "warning"));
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
