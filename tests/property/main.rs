//! Seeded property tests. `OKL_SEEDS=1000..5000 cargo test --test property` tries other seeds, and more of them.
//! `OKL_SCHEDULES=8` builds each kernel for a GPU with so many random schedules.
//! A kernel that fails is shrunk, and printed with its launches; `helpers.rs` has the functions that it calls.

#[macro_use]
extern crate okl_testing;

mod faults;
mod generate;
mod helpers;
mod mangled;
mod meaning;
mod model;
mod races;
mod schedules;
mod shrink;
mod walk;

use std::env;
use std::ops::Range;

use occa_runtime::{Device, Error, Mode, Module, Options, Source};

use crate::helpers::HELPERS;
use crate::model::{Kernel, Launch, Results, TWIN_OFFSET};

/// Starting a compiler costs more than a kernel does.
const KERNELS_IN_A_FILE: usize = 40;
/// The variable that names a pass to turn off. Only optimised code is then tried.
const DISABLED_PASS: &str = "OKL_TEST_DISABLED_PASS";

fn main() -> std::process::ExitCode {
    okl_testing::main()
}

#[test]
fn serial() {
    generated_kernels_keep_their_meaning(Mode::Serial, 0..24);
}

#[test]
fn openmp() {
    generated_kernels_keep_their_meaning(Mode::OpenMp, 40..64);
}

#[test]
fn cuda() {
    generated_kernels_keep_their_meaning(Mode::Cuda, 0..160);
}

#[test]
fn hip() {
    generated_kernels_keep_their_meaning(Mode::Hip, 0..160);
}

#[test]
fn opencl() {
    generated_kernels_keep_their_meaning(Mode::OpenCl, 80..95);
}

#[test]
fn sycl() {
    generated_kernels_keep_their_meaning(Mode::Sycl, 95..110);
}

/// A finding would be a false alarm.
#[test]
fn check() {
    generated_kernels_keep_their_meaning(Mode::Check, 110..134);
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(given) = env::var("OKL_SEEDS") else { return usual };
    let (first, end) = given.split_once("..").expect("OKL_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn generated_kernels_keep_their_meaning(mode: Mode, usual_seeds: Range<u64>) {
    let device = okl_testing::open(mode);
    let mut failures = Vec::new();
    for seeds in Vec::from_iter(seeds(usual_seeds)).chunks(KERNELS_IN_A_FILE) {
        let kernels: Vec<_> = seeds.iter().copied().map(generate::kernel).collect();
        let expected: Vec<_> = kernels.iter().map(meaning::results).collect();
        for properties in ways_to_build(mode, seeds[0]) {
            let options = Options::parse(&properties).unwrap();
            let together = build(&device, &kernels, &options);
            for (kernel, expected) in kernels.iter().zip(&expected) {
                let verdict = match &together {
                    Ok(module) => compare(module, kernel, expected),
                    Err(_) => build_and_compare(&device, kernel, &options),
                };
                if let Err(problem) = verdict {
                    eprintln!("{} with {properties}: {}", kernel.name, first_line(&problem));
                    failures.push((kernel.clone(), properties.clone(), problem));
                }
            }
            assert!(together.is_ok() || !failures.is_empty(), "{:?}", together.err());
        }
    }

    let count = failures.len();
    let Some((kernel, properties, problem)) = failures.into_iter().min_by_key(|(kernel, ..)| kernel.to_string().len())
    else {
        return;
    };
    let options = Options::parse(&properties).unwrap();
    // A change may lead to another failure, such as a loop with nothing in it being refused.
    let fails_alike = |kernel: &Kernel| match build_and_compare(&device, kernel, &options) {
        Err(found) if first_line(&found) == first_line(&problem) => Err(found),
        _ => Ok(()),
    };
    let (problem, kernel) = shrink::shrink(kernel, fails_alike);
    panic!("{count} failures. One of them, shrunk, with {properties}: {problem}\n{kernel}");
}

/// The kernel properties to try on a file whose first kernel has this seed.
fn ways_to_build(mode: Mode, seed: u64) -> Vec<String> {
    if let Ok(pass) = env::var(DISABLED_PASS) {
        return vec![format!("{{okl/disabled_passes: ['{pass}']}}")];
    }
    let mut ways = vec!["{okl/optimize: false}".to_owned()];
    match mode {
        // The Check device never optimises.
        Mode::Check => {}
        Mode::Serial | Mode::OpenMp => ways.push("{okl/optimize: true}".into()),
        _ => {
            let count = env::var("OKL_SCHEDULES").map_or(1, |count| count.parse().expect("OKL_SCHEDULES is a number"));
            ways.push("{okl/schedule: 'default'}".into());
            ways.extend(
                (0..count).map(|number| format!("{{okl/schedule: '{}'}}", schedules::random(1000 * seed + number))),
            );
        }
    }
    ways
}

fn first_line(problem: &str) -> &str {
    problem.lines().next().unwrap_or_default()
}

fn build<'a>(
    device: &Device,
    kernels: impl IntoIterator<Item = &'a Kernel>,
    options: &Options,
) -> Result<Module, Error> {
    let text = kernels.into_iter().fold(HELPERS.to_owned(), |text, kernel| text + &kernel.to_string());
    device.build_module(Source::text("generated.okl", text), &options.clone().cache(None))
}

fn build_and_compare(device: &Device, kernel: &Kernel, options: &Options) -> Result<(), String> {
    let module = build(device, [kernel], options).map_err(|error| error.to_string())?;
    compare(&module, kernel, &meaning::results(kernel))
}

/// Makes each of the kernel's launches, and says where the first wrong result is.
fn compare(module: &Module, kernel: &Kernel, expected: &[Results]) -> Result<(), String> {
    let loaded = module.kernel(&kernel.name).map_err(|error| error.to_string())?;
    for (&arguments, expected) in kernel.launches.iter().zip(expected) {
        let found = launch(&loaded, kernel, arguments).map_err(|error| error.to_string())?;
        for ((name, found), expected) in ["out", "twin", "sums"].iter().zip(&found).zip(expected) {
            if let Some(at) = (0..found.len()).find(|&at| found[at] != expected[at]) {
                return Err(format!(
                    "a wrong result\n{name}[{at}] is {}, not {}, after {arguments:?}",
                    found[at], expected[at]
                ));
            }
        }
    }
    Ok(())
}

fn launch(loaded: &occa_runtime::Kernel, kernel: &Kernel, launch: Launch) -> Result<Results, Error> {
    let device = loaded.device();
    let input = device.upload(&kernel.input)?;
    let twin = device.upload(&kernel.twin)?;
    let out = if launch.overlaps { twin.slice(TWIN_OFFSET as usize..)? } else { device.upload(kernel.out())? };
    let sums = device.upload(&kernel.sums)?;
    // SAFETY: working out the expected result has checked every index, or else the device does.
    unsafe { loaded.launch((kernel.n, kernel.m, launch.cut, launch.salt, &input, &out, &twin, &sums))? };
    Ok([out.to_vec()?, twin.to_vec()?, sums.to_vec()?])
}
