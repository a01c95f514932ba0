//! `okl compile`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Args;
use occa_runtime::{Binary, Compiler, Device, Error, Job, ListedBuild, Mode};

use crate::build_list;
use crate::flags::{BuildFlags, DeviceFlags};
use crate::report::{self, Malformed};

#[derive(Args)]
#[command(
    override_usage = "okl compile [OPTIONS] <FILE> [KERNEL]\n       okl compile [OPTIONS] <FILE>...\n       okl compile [OPTIONS] <LIST>..."
)]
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
    /// OKL files, or one file and the name of one of its kernels, or lists that OKL_BUILD_LIST has written
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        match build_list::read(&self.files, &self.build)? {
            Some(builds) => self.compile_listed(builds),
            None => self.compile_files(),
        }
    }

    fn compile_files(&self) -> Result<()> {
        let jobs = self.jobs()?;
        self.check_output(jobs.len())?;
        let compiler = self.compiler()?;
        let started = Instant::now();
        let results = compile_all(&compiler, &jobs);
        let binaries = report_results(&jobs, results, "file")?;
        if let Some(path) = &self.output {
            fs::write(path, binaries[0].to_bytes()).with_context(|| path.display().to_string())?;
        }
        summarise(&compiler, &binaries, "file", started);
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

    fn check_output(&self, job_count: usize) -> Result<()> {
        let Some(output) = &self.output else { return Ok(()) };
        if job_count > 1 {
            bail!(Malformed("--output holds one file's kernels, but several files are given".into()));
        }
        if let Ok(output) = fs::canonicalize(output)
            && self.files.iter().any(|file| fs::canonicalize(file).is_ok_and(|file| file == output))
        {
            bail!(Malformed("--output would overwrite the kernel's own file".into()));
        }
        Ok(())
    }

    /// The compiler that the flags ask for.
    fn compiler(&self) -> Result<Compiler> {
        let Some(architecture) = &self.arch else {
            return Ok(self.device.open("compiling for")?.compiler().clone());
        };
        let Some(properties) = self.chosen_properties() else {
            bail!("`{architecture}` does not imply a back end, as sm_90 and gfx90a do; choose one with --mode");
        };
        Ok(Compiler::new(properties, architecture)?)
    }

    /// The device's properties if they are given, or else the mode that the architecture implies.
    fn chosen_properties(&self) -> Option<String> {
        self.device.properties().or_else(|| {
            let architecture = self.arch.as_ref()?;
            let prefixes = [("sm_", Mode::Cuda), ("gfx", Mode::Hip), ("spir", Mode::Sycl)];
            let (_, mode) = prefixes.iter().find(|(prefix, _)| architecture.starts_with(prefix))?;
            Some(mode.to_string())
        })
    }

    fn compile_listed(&self, builds: Vec<ListedBuild>) -> Result<()> {
        if self.output.is_some() {
            bail!(Malformed("--output holds one file's kernels, and cannot go with a list of builds".into()));
        }
        let listed_modes: Vec<_> = builds.iter().map(|build| build.mode).collect();
        let mut failure = None;
        build_list::in_their_surroundings(builds, |builds| {
            for (compiler, builds) in self.share_among_compilers(builds, &listed_modes)? {
                let started = Instant::now();
                match compile_with_fallback(&compiler, &builds) {
                    Ok(binaries) => summarise(&compiler, &binaries, "build", started),
                    Err(error) => {
                        if let Some(earlier) = failure.replace(error) {
                            report::error(earlier);
                        }
                    }
                }
            }
            Ok(())
        })?;
        failure.map_or(Ok(()), Err)
    }

    /// The target that the flags choose takes the builds of its own mode. If the run made none in that mode, it takes
    /// all that are in OKL. The other builds are made for the target that the run had.
    fn share_among_compilers<'a>(
        &self,
        builds: &'a [ListedBuild],
        listed_modes: &[Mode],
    ) -> Result<Vec<(Compiler, Vec<&'a ListedBuild>)>> {
        let chosen = if self.chosen_properties().is_some() { Some(self.compiler()?) } else { None };
        let mut for_chosen = Vec::new();
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        for build in builds {
            match &chosen {
                Some(chosen) if chosen.mode() == build.mode => for_chosen.push(build),
                Some(chosen) if !listed_modes.contains(&chosen.mode()) => match build.kernels {
                    Some(_) => for_chosen.push(build),
                    None => {
                        let file = build.job.source().path().display();
                        log::warn!("passing over {file}, which is native code for {}", build.mode);
                    }
                },
                _ => by_target.entry((build.mode.name(), &build.architecture)).or_default().push(build),
            }
        }

        // An architecture that implies no back end is a processor's.
        let processor = self.arch.as_ref().filter(|_| chosen.is_none());
        if let Some(processor) = processor
            && !listed_modes.iter().any(|mode| matches!(mode, Mode::Serial | Mode::OpenMp))
        {
            bail!("`{processor}` does not imply a back end, and the list has no build for the CPU; use --mode");
        }
        let mut shares = Vec::from_iter(chosen.map(|chosen| (chosen, for_chosen)));
        for ((_, architecture), builds) in by_target {
            let compiler = match (builds[0].mode, processor) {
                (mode @ (Mode::Serial | Mode::OpenMp), Some(processor)) => Compiler::new(mode, processor)?,
                (Mode::OpenCl, _) => Device::open(Mode::OpenCl)?.compiler().clone(),
                (mode, _) => Compiler::new(mode, architecture)?,
            };
            shares.push((compiler, builds));
        }
        Ok(shares)
    }
}

/// A file that was built whole for one target may have a kernel that another refuses. A program then builds the kernels
/// that it wants one by one, and so does this.
fn compile_with_fallback(compiler: &Compiler, builds: &[&ListedBuild]) -> Result<Vec<Binary>> {
    let listed_jobs: Vec<_> = builds.iter().map(|build| build.job.clone()).collect();
    let mut jobs = Vec::new();
    let mut results = Vec::new();
    let mut single_jobs = Vec::new();
    for (build, result) in builds.iter().zip(compile_all(compiler, &listed_jobs)) {
        let is_refused = result.as_ref().is_err_and(Error::is_refusal);
        match &build.kernels {
            Some(kernels) if is_refused && kernels.len() > 1 => {
                single_jobs.extend(kernels.iter().map(|name| build.job.clone().kernel(name)));
            }
            _ => {
                jobs.push(build.job.clone());
                results.push(result);
            }
        }
    }
    results.extend(compile_all(compiler, &single_jobs));
    jobs.extend(single_jobs);
    report_results(&jobs, results, "build")
}

fn compile_all(compiler: &Compiler, jobs: &[Job]) -> Vec<Result<Binary, Error>> {
    let bar = report::progress_bar("Compiling", jobs.len());
    compiler.compile_all(jobs, |progress| {
        bar.set_message(progress.job.source().path().display().to_string());
        bar.inc(1);
    })
}

/// Reports on every job, in the order given, before it fails. `noun` is what a job is called.
fn report_results(jobs: &[Job], results: Vec<Result<Binary, Error>>, noun: &str) -> Result<Vec<Binary>> {
    let mut binaries = Vec::new();
    let mut failed = Vec::new();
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
        bail!("{} of {} did not compile: {}", failed.len(), report::count(jobs.len(), noun), failed.join(", "));
    }
    Ok(binaries)
}

fn summarise(compiler: &Compiler, binaries: &[Binary], noun: &str, started: Instant) {
    let count = report::count(binaries.len(), noun);
    let time = report::time(started.elapsed());
    let cached = binaries.iter().filter(|binary| binary.was_cached()).count();
    let target = format!("{} ({})", compiler.mode(), compiler.architecture());
    report::say(format_args!("compiled {count} for {target} in {time}; {cached} from the cache"));
}
