//! The kernels' results and times.

use anyhow::Result;
use occa_runtime::{Arg, Device, Kernel, Memory, Mode, Untyped};

use crate::Bench;
use crate::arguments::{self, Argument, Array, Type};
use crate::case::{Case, Size};
use crate::report::{Report, Table};
use crate::timing::{Contender, alternate, best_of, repeated, seconds};

pub fn times(bench: &Bench, report: &mut Report) -> Result<()> {
    let mode = bench.ours.mode();
    let mut table = Table::new(format!("{mode}: kernel time"), "OCCA");
    let rival = bench.settings.rival.as_ref().map(Device::open).transpose()?;
    let mut against_faster = Table::new(format!("{mode}: kernel time"), "The faster peer");
    for case in bench.cases {
        if case.occa_runs_on(mode) {
            report.attempt(&case.name, |_| time_case(bench, rival.as_ref(), case, &mut table, &mut against_faster));
        } else {
            table.note(format!("{} is left out: OCCA does not compute it on {mode}.", case.name));
        }
    }
    report.add(table);
    report.add(against_faster);
    Ok(())
}

fn time_case(
    bench: &Bench,
    rival: Option<&Device>,
    case: &Case,
    table: &mut Table,
    against_faster: &mut Table,
) -> Result<()> {
    let (ours, arguments) = Call::prepare(&bench.ours, case, bench.size())?;
    let occa = bench.occa.build(&case.build(bench.ours.mode()))?.bind(&arguments)?;
    ours.run(1)?;
    occa.run(1)?;
    ours.compare(&arguments, |position| occa.read(position))?;

    let rival = rival.map(|device| Call::prepare(device, case, bench.size())).transpose()?;
    let mut contenders =
        vec![contender(bench, |launches| ours.run(launches))?, contender(bench, |launches| occa.run(launches))?];
    if let Some((rival, _)) = &rival {
        contenders.push(contender(bench, |launches| rival.run(launches))?);
    }
    let streamed = case.streams.as_ref().map(|formula| case.evaluate(formula, bench.size())).transpose()?;
    // A copy on the CPU uses one core, so it is no ceiling there.
    if let Some(bytes) = streamed
        && bench.ours.info().is_gpu
    {
        contenders.push(copy(&bench.ours, bytes as usize)?);
    }
    let rounds = bench.settings.count(21);
    let times = if bench.settings.best { best_of(rounds, contenders)? } else { alternate(rounds, contenders)? };

    table.row(&case.name, times[0], times[1]);
    if rival.is_some() {
        let peer = if times[1] <= times[2] { "OCCA" } else { "the rival" };
        against_faster.row(format!("{}, against {peer}", case.name), times[0], times[1].min(times[2]));
    }
    if let Some(bytes) = streamed {
        let rate = bytes / times[0] / 1e9;
        let mut note = format!("{} moves {:.0} MB at {rate:.1} GB/s", case.name, bytes / 1e6);
        if let Some(copy) = times.get(2 + usize::from(rival.is_some())) {
            note += &format!(", {:.0}% of a copy's rate", 100.0 * copy / times[0]);
        }
        table.note(note + ".");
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
        let arguments = Vec::from_iter(self.arguments.iter().map(|argument| match argument {
            DeviceArgument::Number(number) => *number,
            DeviceArgument::Array(memory) => memory.into(),
        }));
        // SAFETY: the suite's author promises that the kernel stays within its arguments.
        (0..launches).try_for_each(|_| unsafe { self.kernel.launch(&arguments) })?;
        Ok(self.kernel.device().finish()?)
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
