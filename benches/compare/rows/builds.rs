//! The time from a file to a kernel that is ready to launch.

use anyhow::Result;
use occa_runtime::Mode;

use crate::case::{Build, Case};
use crate::report::{Report, Table, time};
use crate::timing::{Contender, alternate, seconds};
use crate::{Bench, nvidia};

pub fn cold(bench: &Bench, report: &mut Report) -> Result<()> {
    let mode = bench.ours.mode();
    let ours = |case: &Case| seconds(|| case.unseen_build(mode).on(&bench.ours));
    let occa = |case: &Case| seconds(|| bench.occa.build(&case.unseen_build(mode)));
    let bare = |case: &Case| {
        let build = case.unseen_build(mode);
        let translation = occa_runtime::translate(&build.job()?, mode)?;
        seconds(|| nvidia::compile(translation.source(), &bench.ours.info().architecture))
    };

    let title = format!("{mode}: cold build");
    let mut against_occa = Table::new(&title, "OCCA");
    let mut against_nvrtc = Table::new(&title, "Bare NVRTC");
    let first = &bench.cases[0];
    against_occa.note(format!(
        "The first build on the device, of {}, also finds and loads the compiler: {} (OCCA: {}).",
        first.name,
        time(ours(first)?),
        time(occa(first)?)
    ));
    for case in bench.cases {
        report.attempt(&case.name, |_| {
            let mut contenders: Vec<Contender> = vec![Box::new(|| ours(case)), Box::new(|| occa(case))];
            if mode == Mode::Cuda {
                contenders.push(Box::new(|| bare(case)));
            }
            let times = alternate(bench.settings.count(bench.settings.builds), contenders)?;
            against_occa.row(&case.name, times[0], times[1]);
            if let Some(&floor) = times.get(2) {
                against_nvrtc.row(&case.name, times[0], floor);
            }
            Ok(())
        });
    }
    report.add(against_occa);
    report.add(against_nvrtc);
    Ok(())
}

pub fn many(bench: &Bench, report: &mut Report) -> Result<()> {
    let mode = bench.ours.mode();
    let files = bench.settings.count(50);
    let builds: Vec<_> = bench.cases.iter().cycle().take(files as usize).map(|case| case.unseen_build(mode)).collect();
    let jobs = builds.iter().map(Build::job).collect::<Result<Vec<_>>>()?;

    let ours = seconds(|| {
        let modules = bench.ours.build_all(&jobs, |_| ()).into_iter().zip(&builds);
        modules.map(|(module, build)| Ok(module?.kernel(&build.kernel)?)).collect::<Result<Vec<_>>>()
    })?;
    let occa = seconds(|| builds.iter().map(|build| bench.occa.build(build)).collect::<Result<Vec<_>>>())?;

    let mut table = Table::new(format!("{mode}: cold build of {files} files"), "OCCA");
    table.row("okl with one call, OCCA in turn", ours, occa);
    report.add(table);
    Ok(())
}

pub fn warm(bench: &Bench, report: &mut Report) -> Result<()> {
    let mode = bench.ours.mode();
    let mut table = Table::new(format!("{mode}: build from a warm cache"), "OCCA");
    for case in bench.cases {
        report.attempt(&case.name, |_| {
            let build = case.build(mode);
            let ours = || seconds(|| build.on(&bench.ours));
            let occa = || seconds(|| bench.occa.build(&build));
            // These fill the caches.
            ours()?;
            occa()?;
            let times = alternate(bench.settings.count(31), vec![Box::new(ours), Box::new(occa)])?;
            table.row(&case.name, times[0], times[1]);
            Ok(())
        });
    }
    report.add(table);
    Ok(())
}
