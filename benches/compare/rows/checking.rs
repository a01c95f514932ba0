//! The Check device beside Oclgrind, which simulates our OpenCL code for the same kernels.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use occa_runtime::{Device, Mode};

use super::kernels::Call;
use crate::Settings;
use crate::case::{Case, Size};
use crate::report::{Report, Table};
use crate::timing::{alternate, seconds};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
const FAULTS: &str = "tests/bugs";
/// For a kernel that waits for ever.
const SECONDS_FOR_A_FAULT: &str = "10";

/// Makes Oclgrind the only OpenCL driver, with all its checks on.
///
/// # Safety
///
/// There is no other thread.
pub unsafe fn choose_oclgrind(scratch: &Path) -> Result<()> {
    ensure!(Path::new(OCLGRIND).exists(), "the `check` row needs Oclgrind at {OCLGRIND}");
    fs::write(scratch.join("oclgrind.icd"), OCLGRIND)?;
    // SAFETY: the caller's promise.
    unsafe {
        env::set_var("OCL_ICD_VENDORS", scratch);
        env::set_var("OCLGRIND_DATA_RACES", "1");
    }
    Ok(())
}

pub fn times(settings: &Settings, cases: &[Case], report: &mut Report) -> Result<()> {
    let ours = Device::open(Mode::Check)?;
    let oclgrind = Device::open(Mode::OpenCl)?;
    let mut table = Table::new("One checked launch", "Oclgrind");
    for case in cases {
        report.attempt(&case.name, |_| {
            let (ours, arguments) = Call::prepare(&ours, case, Size::Quick)?;
            let (theirs, _) = Call::prepare(&oclgrind, case, Size::Quick)?;
            let once = |call: &Call| seconds(|| call.run(1));
            let times = alternate(settings.count(3), vec![Box::new(|| once(&ours)), Box::new(|| once(&theirs))])?;
            ours.compare(&arguments, |position| theirs.read(position))?;
            table.row(&case.name, times[0], times[1]);
            Ok(())
        });
    }
    report.add(table);
    Ok(())
}

#[derive(Default)]
struct Counts {
    planted: u32,
    found_by_us: u32,
    found_by_oclgrind: u32,
}

/// How many of the planted faults of each kind either tool reports.
pub fn findings(okl: &Path, scratch: &Path) -> Result<()> {
    let mut counts = BTreeMap::<String, Counts>::new();
    for entry in fs::read_dir(FAULTS).context(FAULTS)? {
        let file = entry?.path();
        let log = scratch.join("oclgrind.log");
        let text = fs::read_to_string(&file)?;
        let words = |key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default().split_whitespace();
        let run = |command: &[&str]| {
            let mut run = Command::new("timeout");
            run.arg(SECONDS_FOR_A_FAULT)
                .arg(okl)
                .args(command)
                .args(words("// defines:").flat_map(|name| ["-D", name]));
            run.arg(&file).args(words("// kernel:")).args(words("// args:")).stdout(Stdio::null());
            // Without `-cl-opt-disable`, its compiler removes some faulty accesses before it can see them.
            run.env("OCCA_OPENCL_COMPILER_FLAGS", "-cl-opt-disable").env("OCLGRIND_UNINITIALIZED", "1");
            run.env("OCLGRIND_LOG", &log).output()
        };
        let kind = words("// finding:").next().with_context(|| format!("{} names no finding", file.display()))?;
        let by_us = String::from_utf8_lossy(&run(&["check"])?.stderr).contains(&format!("error[{kind}]"));
        fs::write(&log, "")?;
        run(&["run", "-m", "OpenCL"])?;
        let by_oclgrind = fs::metadata(&log)?.len() > 0;
        let count = counts.entry(kind.into()).or_default();
        count.planted += 1;
        count.found_by_us += u32::from(by_us);
        count.found_by_oclgrind += u32::from(by_oclgrind);
    }
    println!("| Planted faults | Kernels | Found by okl | Found by Oclgrind |\n|---|--:|--:|--:|");
    for (kind, Counts { planted, found_by_us, found_by_oclgrind }) in counts {
        println!("| {kind} | {planted} | {found_by_us} | {found_by_oclgrind} |");
    }
    Ok(())
}
