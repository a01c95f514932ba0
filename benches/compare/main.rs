//! Runs the same OKL files through okl and through an installed OCCA, in alternation, and prints the ratios as
//! Markdown. docs/performance.md has the method.

mod arguments;
mod case;
mod chart;
mod nvidia;
mod occa;
mod report;
mod rows;
mod timing;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use occa_runtime::{Device, Mode};

use crate::case::{Case, Size};
use crate::report::Report;

/// Compares okl with the OCCA that is installed in the folder OCCA_DIR.
#[derive(Parser)]
struct Settings {
    /// What to measure [default: every row but `check` and `operations`; `translate` needs --tree]
    #[arg(long = "row", value_name = "ROW", value_delimiter = ',')]
    rows: Vec<Row>,
    /// The back ends to compare [default: those of CUDA, OpenMP and OpenCL that have a device]
    #[arg(long = "mode", value_name = "MODE", value_delimiter = ',')]
    modes: Vec<Mode>,
    /// The description of the kernels and their arguments
    #[arg(long, value_name = "FILE", default_value = "benches/suite.toml")]
    suite: PathBuf,
    /// A second peer for the `kernels` row, as the properties of a device, such as Intel's OpenCL runtime for the CPU
    #[arg(long, value_name = "PROPERTIES")]
    rival: Option<String>,
    /// Takes the best of many single launches in place of the median of long runs, for a machine that is busy
    #[arg(long)]
    best: bool,
    /// Adds a table to the `kernels` row on a GPU, with each kernel's schedule tuned
    #[arg(long)]
    tune: bool,
    /// Where both contenders keep their builds, so that a later run finds them [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Only the cases whose names contain this
    #[arg(value_name = "CASE")]
    filters: Vec<String>,
    /// A folder whose .okl files the `translate` row translates
    #[arg(long, value_name = "DIR")]
    tree: Option<PathBuf>,
    /// The okl command for the `translate` and `check` rows
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_okl"), hide_default_value = true)]
    okl: PathBuf,
    /// Tiny sizes and few samples: checks the results, but its times mean little
    #[arg(long)]
    quick: bool,
    /// How many cold builds of each file to take the median of
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    builds: u32,
    /// Where to write a chart of the ratios
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    /// `cargo bench` passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Row {
    /// A build of each file with every cache missed; on CUDA, against bare NVRTC too
    Cold,
    /// A cold build of 50 files
    Many,
    /// A build of each file from the cache
    Warm,
    /// One small launch; on CUDA, against bare cuLaunchKernel too
    Launch,
    /// A recording of 100 small launches
    Replay,
    /// The time of each kernel, once its results agree with OCCA's
    Kernels,
    /// Whether each kernel gives what it gives on Serial
    Agreement,
    /// Translating the files under --tree
    Translate,
    /// The Check device against Oclgrind. It runs alone, and needs no OCCA
    Check,
    /// Scans and sorts, against PyTorch on CUDA and Rust's `sort_unstable` on the CPU. It needs no OCCA
    Operations,
}

impl Settings {
    fn wants(&self, row: Row) -> bool {
        self.rows.is_empty() || self.rows.contains(&row)
    }

    /// `full`, unless the run is a quick one.
    fn count(&self, full: u32) -> u32 {
        if self.quick { full.div_ceil(10) } else { full }
    }
}

/// One device, opened by both contenders.
struct Bench<'a> {
    settings: &'a Settings,
    cases: &'a [Case],
    scratch: &'a Path,
    ours: Device,
    occa: occa::Device<'a>,
}

impl Bench<'_> {
    fn size(&self) -> Size {
        match (self.settings.quick, self.ours.info().is_gpu) {
            (true, _) => Size::Quick,
            (false, true) => Size::Gpu,
            (false, false) => Size::Cpu,
        }
    }
}

fn main() -> Result<ExitCode> {
    let settings = Settings::parse();
    let is_check = settings.rows.contains(&Row::Check);
    ensure!(!is_check || settings.rows.len() == 1, "the `check` row runs alone");
    ensure!(settings.tree.is_some() || !settings.rows.contains(&Row::Translate), "the `translate` row needs --tree");
    let mut cases = case::read_suite(&settings.suite)?;
    cases.retain(|case| settings.filters.is_empty() || settings.filters.iter().any(|part| case.name.contains(part)));
    ensure!(!cases.is_empty(), "no case of {} was chosen", settings.suite.display());

    let scratch = tempfile::tempdir()?;
    let cache = settings.cache.clone().unwrap_or_else(|| scratch.path().join("cache"));
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var("OCCA_CACHE_DIR", cache) };
    let mut report = Report::default();
    if is_check {
        // SAFETY: as above.
        unsafe { rows::checking::choose_oclgrind(scratch.path()) }?;
        rows::checking::times(&settings, &cases, &mut report)?;
        rows::checking::findings(&settings.okl, scratch.path())?;
    } else if settings.rows != [Row::Operations] {
        compare_with_occa(&settings, &cases, scratch.path(), &mut report)?;
    }
    if settings.rows.contains(&Row::Operations) {
        for mode in modes(&settings) {
            report.attempt("operations", |report| rows::operations::times(&settings, &Device::open(mode)?, report));
        }
    }
    if let Some(path) = &settings.chart {
        fs::write(path, chart::svg(report.tables())).with_context(|| path.display().to_string())?;
    }
    Ok(if report.has_failures() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn compare_with_occa(settings: &Settings, cases: &[Case], scratch: &Path, report: &mut Report) -> Result<()> {
    let occa_dir = env::var_os("OCCA_DIR").map(PathBuf::from);
    let occa_dir =
        occa_dir.context("set OCCA_DIR to an installation of OCCA 2.0, or use `okl bench` to time okl alone")?;
    // SAFETY: there is no other thread yet.
    unsafe {
        env::set_var("OCCA_INSTALL_DIR", &occa_dir);
        env::set_var("CUDA_CACHE_DISABLE", "1");
    }
    if settings.rows != [Row::Translate] {
        let library = occa::Library::load(&occa_dir, scratch)?;
        for mode in modes(settings) {
            let ours = Device::open(mode)?;
            let occa = library.open(ours.info())?;
            println!("## {} ({} compute units)\n", ours.info(), ours.info().compute_units);
            rows::run(&Bench { settings, cases, scratch, ours, occa }, report);
        }
    }
    if let Some(tree) = settings.tree.as_deref().filter(|_| settings.wants(Row::Translate)) {
        report.attempt("translation", |report| rows::translate(tree, &settings.okl, &occa_dir, report));
    }
    Ok(())
}

fn modes(settings: &Settings) -> Vec<Mode> {
    if !settings.modes.is_empty() {
        return settings.modes.clone();
    }
    let is_present = |mode: &Mode| mode.devices().inspect_err(|why| eprintln!("skipped: {why}")).is_ok();
    [Mode::Cuda, Mode::OpenMp, Mode::OpenCl].into_iter().filter(is_present).collect()
}
