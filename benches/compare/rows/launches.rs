//! The cost of launching a kernel that has next to nothing to do.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use occa_runtime::{Kernel, Memory, Mode};

use crate::arguments::{Argument, Array, Type};
use crate::case::Build;
use crate::nvidia::BareAxpy;
use crate::report::{Report, Table};
use crate::timing::{alternate, repeated};
use crate::{Bench, occa};

const LENGTH: usize = 256;
const RECORDED_LAUNCHES: u32 = 100;

pub fn launch(bench: &Bench, report: &mut Report) -> Result<()> {
    let mode = bench.ours.mode();
    let axpy = SmallAxpy::new(bench)?;
    let ours = |launches| {
        axpy.queue(launches)?;
        Ok(bench.ours.finish()?)
    };
    let mut contenders = vec![repeated(ours)?, repeated(|launches| axpy.occa.run(launches))?];
    if mode == Mode::Cuda {
        let bare = BareAxpy::new(&bench.ours, LENGTH)?;
        contenders.push(repeated(move |launches| bare.run(launches))?);
    }
    let times = alternate(bench.settings.count(31), contenders)?;

    let before = ALLOCATIONS.get();
    ours(1000)?;
    let allocations = ALLOCATIONS.get() - before;

    for (peer, &theirs) in ["OCCA", "Bare cuLaunchKernel"].into_iter().zip(&times[1..]) {
        let mut table = Table::new(format!("{mode}: one small launch"), peer);
        table.row(format!("axpy on {LENGTH} elements"), times[0], theirs);
        if peer == "OCCA" {
            table.note(format!("Heap allocations by okl in 1,000 launches: {allocations}."));
        }
        report.add(table);
    }
    Ok(())
}

pub fn replay(bench: &Bench, report: &mut Report) -> Result<()> {
    let axpy = SmallAxpy::new(bench)?;
    let recording = bench.ours.record(|| axpy.queue(RECORDED_LAUNCHES))?;
    let ours = repeated(|replays| {
        // SAFETY: axpy's indices do not depend on the data.
        (0..replays).try_for_each(|_| unsafe { recording.replay() })?;
        Ok(bench.ours.finish()?)
    })?;
    let occa = repeated(|replays| axpy.occa.run(replays * RECORDED_LAUNCHES))?;
    let times = alternate(bench.settings.count(31), vec![ours, occa])?;

    let mut table = Table::new(format!("{}: {RECORDED_LAUNCHES} small launches", bench.ours.mode()), "OCCA");
    table.row("okl replays a recording, OCCA launches each", times[0], times[1]);
    report.add(table);
    Ok(())
}

struct SmallAxpy<'a> {
    kernel: Kernel,
    x: Memory<f64>,
    y: Memory<f64>,
    occa: occa::Call<'a>,
}

impl<'a> SmallAxpy<'a> {
    fn new(bench: &'a Bench) -> Result<Self> {
        let file = bench.scratch.join("axpy.okl");
        fs::write(&file, include_str!("../../kernels/axpy.okl"))?;
        let build = Build::new(bench.ours.mode(), &file, "axpy", &BTreeMap::new());
        let zeros = || Argument::Array(Array::zeros(Type::Double, LENGTH));
        let arguments =
            [Argument::Number(Type::Int, LENGTH as f64), Argument::Number(Type::Double, 0.5), zeros(), zeros()];
        let occa = bench.occa.build(&build)?.bind(&arguments)?;
        Ok(Self { kernel: build.on(&bench.ours)?, x: bench.ours.zeros(LENGTH)?, y: bench.ours.zeros(LENGTH)?, occa })
    }

    fn queue(&self, launches: u32) -> occa_runtime::Result<()> {
        // SAFETY: both arrays hold `LENGTH` elements.
        (0..launches).try_for_each(|_| unsafe { self.kernel.launch((LENGTH, 0.5, &self.x, &self.y)) })
    }
}

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

/// Counts the allocations of Rust code, and so not the drivers'.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
