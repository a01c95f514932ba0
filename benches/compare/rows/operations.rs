//! Scans and sorts: beside PyTorch on CUDA, and beside Rust's standard library on the CPU.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use occa_runtime::{Device, Memory, Mode, Number};

use crate::Settings;
use crate::report::{Report, Table};
use crate::timing::{Contender, alternate, seconds};

pub fn times(settings: &Settings, device: &Device, report: &mut Report) -> Result<()> {
    let rounds = settings.count(11);
    let full_len = if device.info().is_gpu { 100_000_000 } else { 10_000_000 };
    let len = if settings.quick { 100_000 } else { full_len };
    let title = format!("Scans and sorts of {len} elements on {}", device.info());
    if device.info().mode == Mode::Cuda {
        let pytorch = PyTorch::start(len)?;
        let mut table = Table::new(title, "PyTorch");
        beside_pytorch::<f32>(device, &pytorch, "float32", rounds, &mut table)?;
        beside_pytorch::<i32>(device, &pytorch, "int32", rounds, &mut table)?;
        beside_pytorch::<f64>(device, &pytorch, "float64", rounds, &mut table)?;
        beside_pytorch::<i64>(device, &pytorch, "int64", rounds, &mut table)?;
        report.add(table);
    } else if matches!(device.info().mode, Mode::Serial | Mode::OpenMp) {
        let mut table = Table::new(title, "sort_unstable");
        beside_std(device, len, u32::cmp, rounds, &mut table)?;
        beside_std(device, len, f32::total_cmp, rounds, &mut table)?;
        beside_std(device, len, u64::cmp, rounds, &mut table)?;
        beside_std(device, len, f64::total_cmp, rounds, &mut table)?;
        report.add(table);
    }
    Ok(())
}

/// Sorts the same random keys in each sample.
fn sorting<'a, T: Number>(keys: &'a Memory<T>, sort: impl Fn() -> occa_runtime::Result<()> + 'a) -> Contender<'a> {
    Box::new(move || {
        keys.fill_random(1)?;
        seconds(|| Ok(sort()?))
    })
}

/// PyTorch's sort always gives 64-bit indices too, so ours moves as much.
fn beside_pytorch<T: Number>(
    device: &Device,
    peer: &PyTorch,
    name: &str,
    rounds: u32,
    table: &mut Table,
) -> Result<()> {
    let keys = device.zeros::<T>(peer.len)?;
    let sums = device.zeros::<T>(peer.len)?;
    let indices = device.zeros::<i64>(peer.len)?;
    keys.fill_random(1)?;
    let ours: [(&str, Contender<'_>); 2] = [
        ("scan", Box::new(|| seconds(|| Ok(sums.inclusive_scan(&keys)?)))),
        ("sort", sorting(&keys, || keys.sort_by_key(&indices))),
    ];
    for (operation, mut ours) in ours {
        let work = format!("{operation} {name}");
        ours().and(peer.time(&work))?;
        let times = alternate(rounds, vec![ours, Box::new(|| peer.time(&work))])?;
        table.row(work, times[0], times[1]);
    }
    Ok(())
}

fn beside_std<T: Number>(
    device: &Device,
    len: usize,
    order: impl Fn(&T, &T) -> Ordering + Copy,
    rounds: u32,
    table: &mut Table,
) -> Result<()> {
    let keys = device.zeros::<T>(len)?;
    keys.fill_random(1)?;
    let unsorted = keys.to_vec()?;
    keys.sort()?;
    let mut sorted = Vec::new();
    let theirs = || {
        sorted.clone_from(&unsorted);
        seconds(|| {
            sorted.sort_unstable_by(order);
            Ok(())
        })
    };
    let times = alternate(rounds, vec![sorting(&keys, || keys.sort()), Box::new(theirs)])?;
    ensure!(keys.to_vec()? == sorted, "the two sorts differ");
    table.row(format!("sort {}", std::any::type_name::<T>()), times[0], times[1]);
    Ok(())
}

/// A Python process that times one operation whenever it is asked to.
struct PyTorch {
    len: usize,
    process: RefCell<(Child, BufReader<ChildStdout>)>,
}

impl PyTorch {
    fn start(len: usize) -> Result<Self> {
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("pytorch.py"), &len.to_string()]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("python3")?;
        let answers = BufReader::new(child.stdout.take().context("python3 has no output")?);
        Ok(Self { len, process: RefCell::new((child, answers)) })
    }

    fn time(&self, work: &str) -> Result<f64> {
        let (child, answers) = &mut *self.process.borrow_mut();
        writeln!(child.stdin.as_mut().context("python3 has no input")?, "{work}")?;
        let mut answer = String::new();
        answers.read_line(&mut answer)?;
        answer.trim().parse().context("the `operations` row needs a python3 that has PyTorch for CUDA")
    }
}

impl Drop for PyTorch {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.get_mut().0.wait();
    }
}
