//! `okl translate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use occa_runtime::{Job, Mode, translate, translate_until};

use crate::flags::{BuildFlags, MODE_HELP};
use crate::report;

#[derive(Args)]
pub struct Translate {
    #[arg(short, long, help = MODE_HELP, default_value = "Serial")]
    mode: Mode,
    #[command(flatten)]
    build: BuildFlags,
    /// Print the launch plan instead
    #[arg(short, long)]
    launcher: bool,
    /// Print the intermediate representation after this pass instead
    #[arg(long, value_name = "PASS", conflicts_with = "launcher")]
    print_after: Option<String>,
    /// Print instead whether each @inner loop is vectorised on the CPU, and if not, which line prevents it
    #[arg(long, conflicts_with_all = ["launcher", "print_after"])]
    vectorization: bool,
    /// Turn off a pass that only makes code faster
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    disable_pass: Vec<String>,
    /// An OKL file
    file: PathBuf,
}

impl Translate {
    pub fn execute(self) -> Result<()> {
        let is_cpu = matches!(self.mode, Mode::Serial | Mode::OpenMp);
        ensure!(is_cpu || !self.vectorization, "--vectorization is for the modes Serial and OpenMP");
        let mut options = self.build.options()?;
        for pass in self.disable_pass {
            options = options.disable_pass(pass);
        }
        let job = Job::new(self.file, &options);
        if let Some(pass) = &self.print_after {
            return report::print(translate_until(&job, self.mode, pass)?);
        }
        let translation = translate(&job, self.mode)?;
        for file in translation.files() {
            log::debug!("read {}", file.display());
        }
        report::warnings(translation.warnings());
        if self.vectorization {
            return report::print(
                translation.vectorization().iter().map(|line| line.clone() + "\n").collect::<String>(),
            );
        }
        if self.launcher { report::print(translation.launch_plan()) } else { report::print(translation.source()) }
    }
}
