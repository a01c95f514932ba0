//! Seeded property tests. `OKL_SEEDS=1000..5000 cargo test --test property` tries other seeds, and more of them.

#[macro_use]
extern crate okl_testing;

mod faults;
mod generate;
mod mangled;
mod meaning;
mod model;
mod rivals;

use std::env;
use std::ops::Range;

use occa_runtime::{Device, Error, Mode, Module, Options, Source};

use crate::model::{HELPERS, Kernel};

/// Starting a compiler costs more than a kernel does.
const KERNELS_IN_A_FILE: usize = 40;

fn main() -> std::process::ExitCode {
    okl_testing::main()
}

#[test]
fn serial() {
    generated_kernels_keep_their_meaning(Mode::Serial, 0..40);
}

#[test]
fn openmp() {
    generated_kernels_keep_their_meaning(Mode::OpenMp, 40..80);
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
    generated_kernels_keep_their_meaning(Mode::Check, 110..150);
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
        // Watched code is never optimised.
        for optimize in [false].into_iter().chain((mode != Mode::Check).then_some(true)) {
            let options = Options::new().optimize(optimize);
            let together = build(&device, &kernels, &options);
            for (kernel, expected) in kernels.iter().zip(&expected) {
                let outcome = match &together {
                    Ok(module) => launch(&device, module, kernel),
                    Err(_) => build(&device, [kernel], &options).and_then(|module| launch(&device, &module, kernel)),
                };
                let problem =
                    outcome.map_or_else(|error| Some(error.to_string()), |found| difference(&found, expected));
                failures.extend(
                    problem.map(|problem| format!("{} with optimize = {optimize}: {problem}\n{kernel}", kernel.name)),
                );
            }
            assert!(together.is_ok() || !failures.is_empty(), "{:?}", together.err());
        }
    }
    failures.sort_by_key(String::len);
    assert!(
        failures.is_empty(),
        "{} failures. The shortest:\n{}",
        failures.len(),
        failures[..failures.len().min(3)].join("\n")
    );
}

fn build<'a>(
    device: &Device,
    kernels: impl IntoIterator<Item = &'a Kernel>,
    options: &Options,
) -> Result<Module, Error> {
    let text = kernels.into_iter().fold(HELPERS.to_owned(), |text, kernel| text + &kernel.to_string());
    device.build_module(Source::text("generated.okl", text), &options.clone().cache(None))
}

fn launch(device: &Device, module: &Module, kernel: &Kernel) -> Result<[Vec<u32>; 2], Error> {
    let (input, out, sums) = (device.upload(&kernel.input)?, device.upload(&kernel.out)?, device.upload(&kernel.sums)?);
    // SAFETY: working out the expected result has checked every index, or else the device does.
    unsafe { module.kernel(&kernel.name)?.launch((kernel.n, kernel.m, &input, &out, &sums))? };
    Ok([out.to_vec()?, sums.to_vec()?])
}

fn difference(found: &[Vec<u32>; 2], expected: &[Vec<u32>; 2]) -> Option<String> {
    ["out", "sums"].iter().zip(found.iter().zip(expected)).find_map(|(name, (found, expected))| {
        let at = found.iter().zip(expected).position(|(found, expected)| found != expected)?;
        Some(format!("{name}[{at}] is {}, not {}", found[at], expected[at]))
    })
}
