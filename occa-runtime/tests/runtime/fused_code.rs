//! The GPU compilers take the code of fused launches. It needs no GPU.

use occa_runtime::{Job, Mode, Options, Source};
use okl_codegen::{Input, NoFiles, Request, Target, fuse, translate};

use crate::ahead_of_time::gpu_compiler;
use crate::support::Outcome;

/// Between them they need a struct, a table, a helper, and the translator's own definitions.
const KERNELS: &str = "
    typedef struct { double scale; int shift; } Affine;
    const float weights[2] = {0.25f, 0.75f};
    double apply(Affine by, double x) { return by.scale * x + by.shift; }
    @kernel void affine(int n, Affine by, double *x) {
      for (int i = 0; i < n; ++i; @tile(256, @outer, @inner)) x[i] = apply(by, x[i]) * x[i];
    }
    @kernel void weigh(int n, const float2 *x, float16_t *y) {
      for (int i = 0; i < n; ++i; @tile(256, @outer, @inner)) y[i] = weights[i % 2] * x[i].y;
    }";

fn compiles(mode: Mode, target: Target) -> Outcome {
    let compiler = gpu_compiler(mode);
    let target = target.with_architecture(compiler.architecture());
    let plans = translate(&Request::new(Input::new("k.okl", KERNELS), target), &NoFiles).unwrap().plans;
    let blocks = [0, 1, 0, 1].map(|kernel| &plans[kernel].blocks[0]);
    let source = Source::text("fused.cu", fuse(&blocks, 256, target).unwrap());
    let binary = compiler.compile(&Job::new(source, &Options::new().native(true).cache(None)))?;
    assert!(binary.warnings().is_empty(), "{:?}", binary.warnings());
    Ok(())
}

#[test]
fn nvrtc_compiles_it() -> Outcome {
    compiles(Mode::Cuda, Target::CUDA)
}

#[test]
fn hiprtc_compiles_it() -> Outcome {
    compiles(Mode::Hip, Target::HIP)
}
