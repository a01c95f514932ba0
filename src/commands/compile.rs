//! `okl compile`.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Args;
use occa_runtime::{Binary, Compiler, Error, Job, Mode};

use crate::flags::{BuildFlags, DeviceFlags};
use crate::report::{self, Malformed};

#[derive(Args)]
#[command(override_usage = "okl compile [OPTIONS] <FILE> [KERNEL]\n       okl compile [OPTIONS] <FILE>...")]
pub struct Compile {
    #[command(flatten)]
    device: DeviceFlags,
    /// Build with no device, for an architecture such as sm_90, gfx90a or x86-64-v3
    #[arg(long)]
    arch: Option<String>,
    #[command(flatten)]
    build: BuildFlags,
    /// Export the result, for a program to load with no compiler
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// OKL files, or one file and the name of one of its kernels
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        let jobs = self.jobs()?;
        if self.output.is_some() && jobs.len() > 1 {
            bail!(Malformed("--output holds one file's kernels, but several files are given".into()));
        }
        if let Some(output) = self.output.as_ref().and_then(|path| fs::canonicalize(path).ok())
            && self.files.iter().any(|file| fs::canonicalize(file).is_ok_and(|file| file == output))
        {
            bail!(Malformed("--output would overwrite the kernel's own file".into()));
        }
        let (compiler, started) = (self.compiler()?, Instant::now());
        let binaries = compile_all(&compiler, &jobs)?;
        if let Some(path) = &self.output {
            fs::write(path, binaries[0].to_bytes()).with_context(|| path.display().to_string())?;
        }
        let (files, time) = (report::count(jobs.len(), "file"), report::time(started.elapsed()));
        let (mode, architecture) = (compiler.mode(), compiler.architecture());
        let cached = binaries.iter().filter(|binary| binary.was_cached()).count();
        report::say(format_args!("compiled {files} for {mode} ({architecture}) in {time}; {cached} from the cache"));
        Ok(())
    }

    fn jobs(&self) -> Result<Vec<Job>> {
        let options = self.build.options()?;
        let is_identifier = |word: &&str| word.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        if let [file, second] = self.files.as_slice()
            && let Some(kernel) = second.to_str().filter(is_identifier)
        {
            return Ok(vec![Job::new(file, &options).kernel(kernel)]);
        }
        Ok(self.files.iter().map(|file| Job::new(file, &options)).collect())
    }

    fn compiler(&self) -> Result<Compiler> {
        let Some(architecture) = &self.arch else { return Ok(self.device.open("compiling for")?.compiler().clone()) };
        let implied = [("sm_", Mode::Cuda), ("gfx", Mode::Hip), ("spir", Mode::Sycl)];
        let implied =
            implied.iter().find(|(start, _)| architecture.starts_with(start)).map(|(_, mode)| mode.to_string());
        let Some(properties) = self.device.properties().or(implied) else {
            bail!("`{architecture}` does not imply a back end, as sm_90 and gfx90a do; choose one with --mode");
        };
        Ok(Compiler::new(properties, architecture)?)
    }
}

/// Reports on every job, in the order given, before it fails.
fn compile_all(compiler: &Compiler, jobs: &[Job]) -> Result<Vec<Binary>> {
    let bar = report::progress_bar("Compiling", jobs.len());
    let results = compiler.compile_all(jobs, |progress| {
        bar.set_message(progress.job.source().path().display().to_string());
        bar.inc(1);
    });
    drop(bar);

    let (mut binaries, mut failed) = (Vec::new(), Vec::new());
    for (job, result) in jobs.iter().zip(results) {
        match result {
            Ok(binary) => {
                report::warnings(binary.warnings());
                binaries.push(binary);
            }
            Err(error) if jobs.len() == 1 || matches!(error, Error::Unavailable { .. }) => bail!(error),
            Err(error) => {
                report::error(format_args!("{}\n\n", error.to_string().trim_end()));
                failed.push(job.source().path().display().to_string());
            }
        }
    }
    if !failed.is_empty() {
        bail!("{} of {} files did not compile: {}", failed.len(), jobs.len(), failed.join(", "));
    }
    Ok(binaries)
}
