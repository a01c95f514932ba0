//! Memory that the runtime does not use, or gives back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;

use occa_runtime::{Arg, Device, Mode, Options, Source};

use crate::support::{Outcome, assert_passed, is_child, kernel, this_test};

on_every_back_end!(a_launch_allocates_nothing, rounds_of_build_launch_and_drop_stay_flat);

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn a_launch_allocates_nothing(device: &Device) -> Outcome {
    let steps = kernel(device, "doubleThenAdd")?;
    let affine = kernel(device, "affine")?;
    let x = device.zeros::<i32>(100)?;
    let y = device.zeros::<f64>(100)?;
    let launch = || unsafe { steps.launch((100, 2, &x)).and(affine.launch((100, Arg::value(&[0_u64; 2]), &y))) };
    launch()?;
    let before = ALLOCATIONS.get();
    (0..100).try_for_each(|_| launch())?;
    assert_eq!(ALLOCATIONS.get(), before);
    Ok(())
}

/// Resident bytes, mappings and open files; and on CUDA the bytes that the card has in use.
fn footprint(device: &Device) -> std::io::Result<[usize; 4]> {
    let pages: usize = fs::read_to_string("/proc/self/statm")?.split(' ').nth(1).unwrap().parse().unwrap();
    let mappings = fs::read_to_string("/proc/self/maps")?.lines().count();
    let files = fs::read_dir("/proc/self/fd")?.count();
    let card = (device.mode() == Mode::Cuda).then(|| cudarc::driver::result::mem_get_info().unwrap());
    Ok([pages * 4096, mappings, files, card.map_or(0, |(free, total)| total - free)])
}

fn rounds_of_build_launch_and_drop_stay_flat(device: &Device) -> Outcome {
    if !is_child() {
        return assert_passed(this_test().env("OMP_WAIT_POLICY", "passive").output()?);
    }
    // The others take several milliseconds a round.
    let usual = if matches!(device.mode(), Mode::Serial | Mode::Cuda | Mode::Hip) { 10_000 } else { 300 };
    let rounds = std::env::var("OKL_ROUNDS").map_or(Ok(usual), |rounds| rounds.parse())?;
    let text = "@kernel void twice(int *x) {
        for (int i = 0; i < 2; ++i; @tile(2, @outer, @inner)) x[i] += 1;
        for (int i = 0; i < 2; ++i; @tile(2, @outer, @inner)) x[i] += 1;
    }";
    let round = |_| -> Outcome {
        let x = device.zeros::<i32>(1 << 15)?;
        unsafe { device.build_kernel(Source::text("twice.okl", text), "twice", &Options::new())?.launch((&x,)) }?;
        assert_eq!(x.slice(..3)?.to_vec()?, [2, 2, 0]);
        Ok(())
    };
    (0..rounds / 10).try_for_each(round)?;
    let before = footprint(device)?;
    (0..rounds).try_for_each(round)?;
    let after = footprint(device)?;
    eprintln!("{rounds} rounds on {}: {before:?}, then {after:?}", device.mode());
    // Other tests share the card.
    let slack = [2 << 20, 20, 0, 1 << 30];
    assert!((0..4).all(|figure| after[figure] <= before[figure] + slack[figure]));
    assert_eq!(device.memory_usage().bytes, 0);
    Ok(())
}
