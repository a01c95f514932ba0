//! `okl translate`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use occa_runtime::{Job, Mode, translate};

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
    /// An OKL file
    file: PathBuf,
}

impl Translate {
    pub fn execute(self) -> Result<()> {
        let translation = translate(&Job::new(self.file, &self.build.options()?), self.mode)?;
        for file in translation.files() {
            log::debug!("read {}", file.display());
        }
        report::warnings(translation.warnings());
        if self.launcher { report::print(translation.launch_plan()) } else { report::print(translation.source()) }
    }
}
