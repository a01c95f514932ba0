//! Translating a tree of files with the two commands, a process for each file.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::report::{Report, Table, time};
use crate::timing::median;

pub fn translate(tree: &Path, okl: &Path, occa_dir: &Path, report: &mut Report) -> Result<()> {
    let occa = || {
        let mut command = Command::new(occa_dir.join("bin/occa"));
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = env::join_paths([occa_dir.join("lib")].into_iter().chain(env::split_paths(&inherited)))?;
        command.env("LD_LIBRARY_PATH", folders);
        anyhow::Ok(command)
    };
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    let mut refused_by_us = 0;
    let mut refused_by_occa = 0;
    for entry in WalkDir::new(tree).sort_by_file_name() {
        let file = entry?.into_path();
        if file.extension().is_some_and(|extension| extension == "okl") {
            let our_time = seconds_to_translate(Command::new(okl), &file)?;
            let occa_time = seconds_to_translate(occa()?, &file)?;
            refused_by_us += usize::from(our_time.is_none());
            refused_by_occa += usize::from(occa_time.is_none());
            if let Some((our_time, occa_time)) = our_time.zip(occa_time) {
                ours.push(our_time);
                theirs.push(occa_time);
            }
        }
    }
    ensure!(!ours.is_empty(), "no file under {} is translated by both", tree.display());

    let mut table = Table::new("Translating a tree of files", "OCCA");
    table.row(format!("{} files to Serial", ours.len()), ours.iter().sum(), theirs.iter().sum());
    let slowest = |times: &[f64]| time(times.iter().copied().fold(0.0, f64::max));
    table.note(format!("The slowest file takes {} (OCCA: {}).", slowest(&ours), slowest(&theirs)));
    table.note(format!("The median file takes {} (OCCA: {}).", time(median(ours)), time(median(theirs))));
    table.note(format!("A file that either refuses is left out: okl refuses {refused_by_us}, OCCA {refused_by_occa}."));
    report.add(table);
    Ok(())
}

/// `None` if the command refuses the file.
fn seconds_to_translate(mut command: Command, file: &Path) -> Result<Option<f64>> {
    command.args(["translate", "-m", "Serial"]).arg(file).stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let status = command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok(status.success().then(|| start.elapsed().as_secs_f64()))
}
