//! A back end's complaint about a name that OKL passed on has the line and column where the user wrote it.

use occa_runtime::{Compiler, Device, Job, Mode, Options, Source};

use crate::ahead_of_time::gpu_compiler;
use crate::support::{Outcome, assert_fails, take_turn};

const KERNELS: &str = "#define TWICE(x) (2 * __inMacro(x))
@kernel void call(float *x) {
  for (int t = 0; t < 4; ++t; @tile(4, @outer, @inner)) x[t] = 1 + __missing(t);
}
@kernel void nested(float *x) {
  for (int t = 0; t < 4; ++t; @tile(4, @outer, @inner)) {
    if (x[t] > 0) x[t] = printf(\"%f\", x[t] +
\t__unknown);
  }
}
@kernel void macro(float *x) {
  for (int t = 0; t < 4; ++t; @tile(4, @outer, @inner)) x[t] = TWICE(t);
}
@kernel void type(float *x) {
  for (int t = 0; t < 4; ++t; @tile(4, @outer, @inner)) { const __real r = t; x[t] = r; }
}";

fn blames_the_names(compiler: &Compiler) {
    for (kernel, line, column) in [("call", 3, 68), ("nested", 8, 2), ("macro", 12, 64), ("type", 15, 65)] {
        let job = Job::new(Source::text("foreign.okl", KERNELS), &Options::new()).kernel(kernel);
        // NVRTC gives no column.
        let place = match compiler.mode() {
            Mode::Cuda => format!("foreign.okl({line}): error"),
            _ => format!("foreign.okl:{line}:{column}: "),
        };
        assert_fails(compiler.compile(&job), &place);
    }
}

#[test]
fn the_cpp_compiler_blames_the_names() -> Outcome {
    blames_the_names(Device::open(Mode::Serial)?.compiler());
    Ok(())
}

#[test]
fn opencl_blames_the_names() {
    let _turn = take_turn(Mode::OpenCl);
    blames_the_names(okl_testing::open(Mode::OpenCl).compiler());
}

#[test]
fn nvrtc_blames_the_names() {
    blames_the_names(&gpu_compiler(Mode::Cuda));
}

#[test]
fn hiprtc_blames_the_names() {
    blames_the_names(&gpu_compiler(Mode::Hip));
}
