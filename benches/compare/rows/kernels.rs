//! The kernels' results and times.

use anyhow::{Result, bail};
use occa_runtime::tune::{Outcome, Space, Tuner};
use occa_runtime::{Arg, Device, Kernel, Memory, Mode, Options, Untyped};

use crate::Bench;
use crate::arguments::{self, Argument, Array, Type};
use crate::case::{Case, Size};
use crate::report::{Report, Table};
use crate::timing::{Contender, alternate, best_of, repeated, seconds};

struct Tables {
    against_occa: Table,
    against_faster: Table,
    tuned: Table,
}

pub fn times(bench: &Bench, report: &mut Report) -> Result<()> {
    let mode = bench.ours.mode();
    let rival = bench.settings.rival.as_ref().map(Device::open).transpose()?;
    let mut tables = Tables {
        against_occa: Table::new(format!("{mode}: kernel time"), "OCCA"),
        against_faster: Table::new(format!("{mode}: kernel time"), "The faster peer"),
        tuned: Table::new(format!("{mode}: kernel time, tuned"), "OCCA"),
    };
    for case in bench.cases {
        if case.occa_runs_on(mode) {
            report.attempt(&case.name, |_| time_case(bench, rival.as_ref(), case, &mut tables));
        } else {
            tables.against_occa.note(format!("{} is left out: OCCA does not compute it on {mode}.", case.name));
        }
    }
    report.add(tables.against_occa);
    report.add(tables.against_faster);
    report.add(tables.tuned);
    Ok(())
}

fn time_case(bench: &Bench, rival: Option<&Device>, case: &Case, tables: &mut Tables) -> Result<()> {
    let (ours, arguments) = Call::prepare(&bench.ours, case, bench.size())?;
    let occa = bench.occa.build(&case.build(bench.ours.mode()))?.bind(&arguments)?;
    ours.run(1)?;
    occa.run(1)?;
    ours.compare(&arguments, |position| occa.read(position))?;

    let rival = rival.map(|device| Call::prepare(device, case, bench.size())).transpose()?;
    let wants_tuning = bench.settings.tune && bench.ours.info().is_gpu;
    let tuned = wants_tuning.then(|| ours.tuned(case)).transpose()?;
    let streamed = case.streams.as_ref().map(|formula| case.evaluate(formula, bench.size())).transpose()?;
    // A copy on the CPU uses one core, so it is no ceiling there.
    let copied = streamed.filter(|_| bench.ours.info().is_gpu);

    let mut contenders =
        vec![contender(bench, |launches| ours.run(launches))?, contender(bench, |launches| occa.run(launches))?];
    if let Some((rival, _)) = &rival {
        contenders.push(contender(bench, |launches| rival.run(launches))?);
    }
    if let Some(tuned) = &tuned {
        contenders.push(contender(bench, |launches| ours.run_with(tuned, launches))?);
    }
    if let Some(bytes) = copied {
        contenders.push(copy(&bench.ours, bytes as usize)?);
    }
    let rounds = bench.settings.count(21);
    let times = if bench.settings.best { best_of(rounds, contenders)? } else { alternate(rounds, contenders)? };
    let [our_time, occa_time] = [times[0], times[1]];
    let mut other_times = times[2..].iter().copied();

    tables.against_occa.row(&case.name, our_time, occa_time);
    if let Some(rival_time) = rival.and_then(|_| other_times.next()) {
        let peer = if occa_time <= rival_time { "OCCA" } else { "the rival" };
        tables.against_faster.row(format!("{}, against {peer}", case.name), our_time, occa_time.min(rival_time));
    }
    if let Some(tuned) = tuned
        && let Some(tuned_time) = other_times.next()
    {
        tables.tuned.row(format!("{}: `{}`", case.name, tuned.schedules().join("; ")), tuned_time, occa_time);
    }
    if let Some(bytes) = streamed {
        let rate = bytes / our_time / 1e9;
        let mut note = format!("{} moves {:.0} MB at {rate:.1} GB/s", case.name, bytes / 1e6);
        if let Some(copy_time) = other_times.next() {
            note += &format!(", {:.0}% of a copy's rate", 100.0 * copy_time / our_time);
        }
        tables.against_occa.note(note + ".");
    }
    Ok(())
}

fn contender<'a>(bench: &Bench, mut run: impl FnMut(u32) -> Result<()> + 'a) -> Result<Contender<'a>> {
    if !bench.settings.best {
        return repeated(run);
    }
    // The first launch brings the arrays back into the cache.
    Ok(Box::new(move || Ok(seconds(|| run(1))?.min(seconds(|| run(1))?))))
}

/// A copy within the device that reads and writes this many bytes in all.
fn copy(device: &Device, bytes: usize) -> Result<Contender<'static>> {
    let stream = device.stream();
    let to = device.zeros::<f64>(bytes / 16)?;
    let from = device.zeros(bytes / 16)?;
    from.fill(std::f64::consts::PI)?;
    repeated(move |copies| {
        (0..copies).try_for_each(|_| stream.copy(&to, &from))?;
        Ok(stream.finish()?)
    })
}

pub fn agreement(bench: &Bench, report: &mut Report) -> Result<()> {
    let serial = Device::open(Mode::Serial)?;
    let mut lines = String::new();
    for case in bench.cases {
        report.attempt(&case.name, |_| {
            let (here, arguments) = Call::prepare(&bench.ours, case, Size::Quick)?;
            let (reference, _) = Call::prepare(&serial, case, Size::Quick)?;
            here.run(1)?;
            reference.run(1)?;
            let difference = here.compare(&arguments, |position| reference.read(position))?;
            lines += &format!("| {} | {difference:.1e} |\n", case.name);
            Ok(())
        });
    }
    println!("| {}: results | Relative difference from Serial |\n|---|--:|\n{lines}", bench.ours.mode());
    Ok(())
}

/// One of our kernels with its arguments on the device.
pub struct Call {
    kernel: Kernel,
    arguments: Vec<DeviceArgument>,
}

enum DeviceArgument {
    Number(Arg<'static>),
    Array(Memory<Untyped>),
}

impl Call {
    /// Also gives the host's copy of the arguments.
    pub fn prepare(device: &Device, case: &Case, size: Size) -> Result<(Self, Vec<Argument>)> {
        let kernel = case.build(device.mode()).on(device)?;
        let host = arguments::generate(case, size, kernel.signature().expect("the cases are OKL"))?;
        let upload = |argument: &Argument| match argument {
            &Argument::Number(Type::Float | Type::Double, number) => Ok(DeviceArgument::Number(number.into())),
            &Argument::Number(_, number) => Ok(DeviceArgument::Number((number as i64).into())),
            Argument::Array(array) => Ok(DeviceArgument::Array(device.upload(&array.bytes)?.cast()?)),
        };
        Ok((Self { kernel, arguments: host.iter().map(upload).collect::<Result<_>>()? }, host))
    }

    pub fn run(&self, launches: u32) -> Result<()> {
        self.run_with(&self.kernel, launches)
    }

    /// Runs another build of the kernel on the same arguments.
    fn run_with(&self, kernel: &Kernel, launches: u32) -> Result<()> {
        let arguments = self.arguments();
        // SAFETY: the suite's author promises that the kernel stays within its arguments.
        (0..launches).try_for_each(|_| unsafe { kernel.launch(&arguments) })?;
        Ok(kernel.device().finish()?)
    }

    /// Searches the schedules, and builds the winner. It is an error if any gives other results than the default.
    fn tuned(&self, case: &Case) -> Result<Kernel> {
        let device = self.kernel.device();
        let build = case.build(device.mode());
        let options: Options = build.properties.parse()?;
        let tuner = Tuner::new(&build.file, &build.kernel, &options, Space::new());
        // SAFETY: as for a launch.
        let ranking = unsafe { tuner.search_schedules(&device, &self.arguments(), |_| {}) }?;
        for trial in ranking.trials {
            if let Outcome::Differs(difference) = trial.outcome {
                bail!("the schedule `{}` gives other results: {difference}", trial.schedule);
            }
        }
        Ok(device.build_kernel(&build.file, &build.kernel, &options.schedule(ranking.winner))?)
    }

    fn arguments(&self) -> Vec<Arg<'_>> {
        Vec::from_iter(self.arguments.iter().map(|argument| match argument {
            DeviceArgument::Number(number) => *number,
            DeviceArgument::Array(memory) => memory.into(),
        }))
    }

    /// The argument at this position, which must be an array.
    pub fn read(&self, position: usize) -> Result<Vec<u8>> {
        let DeviceArgument::Array(memory) = &self.arguments[position] else { unreachable!("only arrays are compared") };
        Ok(memory.cast()?.to_vec()?)
    }

    /// The largest difference between an array that this call wrote and the `reference` for the same position.
    pub fn compare(&self, host: &[Argument], reference: impl Fn(usize) -> Result<Vec<u8>>) -> Result<f64> {
        let mut largest = 0.0_f64;
        for (position, argument) in host.iter().enumerate() {
            if let Argument::Array(array @ Array { is_written: true, .. }) = argument {
                largest = largest.max(array.difference(&self.read(position)?, &reference(position)?)?);
            }
        }
        Ok(largest)
    }
}
