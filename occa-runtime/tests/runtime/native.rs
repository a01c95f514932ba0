//! Sources in a back end's own language.

use std::fs;

use occa_runtime::{Device, Error, Mode, Options, Source};

use crate::support::{Outcome, assert_fails, stored};

on_every_back_end!(a_native_kernel_runs_at_its_size, a_compile_error_names_the_users_line);

fn add_in_the_language_of(mode: Mode) -> &'static str {
    match mode {
        Mode::Cuda | Mode::Hip => {
            r#"#include <stdint.h>
            extern "C" __global__ void add(int32_t n, float amount, float *x) {
                int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
                if (i < n) x[i] += SCALE * amount;
            }"#
        }
        Mode::OpenCl => {
            "__kernel void add(int n, float amount, __global float *x) {
                int i = get_global_id(1) * get_global_size(0) + get_global_id(0);
                if (i < n) x[i] += SCALE * amount;
            }"
        }
        Mode::Sycl => {
            r#"#include <sycl/sycl.hpp>
            extern "C" void add(sycl::queue *queue, sycl::nd_range<3> *range, const int &n, const float &amount, float *x) {
                queue->parallel_for(*range, [=](sycl::nd_item<3> item) {
                    int i = item.get_global_linear_id();
                    if (i < n) x[i] += SCALE * amount;
                });
            }"#
        }
        _ => {
            r#"extern "C" void add(const int &n, const float &amount, float *x) {
                for (int i = 0; i < n; ++i) x[i] += SCALE * amount;
            }"#
        }
    }
}

fn a_native_kernel_runs_at_its_size(device: &Device) -> Outcome {
    // OCCA's users give native sources any name.
    let source = Source::text("add.native", add_in_the_language_of(device.mode()));
    let module = device.build_module(source, &Options::parse("{okl: {enabled: false}, defines: {SCALE: 2}}")?)?;
    assert!(matches!(module.kernel("sin"), Err(Error::NoSuchKernel { .. })));
    let add = module.kernel("add")?;
    let all = device.zeros::<f32>(1024 + 24)?;
    let tail = all.slice(1024..)?;
    unsafe { add.with_size([2, 3, 1], [4, 1, 1])?.launch((23, 1.5_f32, &tail)) }?;
    assert_eq!(all.to_vec()?, [vec![0.0; 1024], vec![3.0; 23], vec![0.0]].concat());
    if !matches!(device.mode(), Mode::Serial | Mode::OpenMp) {
        assert_fails(unsafe { add.launch((23, 1.5_f32, &tail)) }, "give its launch size");
        assert_fails(unsafe { add.with_size([1, 1 << 40, 1], [1; 3])?.launch((0, 1.5_f32, &tail)) }, "along axis 1");
    }
    Ok(())
}

fn a_compile_error_names_the_users_line(device: &Device) -> Outcome {
    let source = Source::text("my kernels/broken.src", "\n\nvoid broken() { undeclared = 1; }");
    match device.build_module(source, &Options::new().native(true).define("UNUSED", 1)) {
        Err(Error::Compiler { log, .. }) => {
            assert!(log.contains("undeclared"), "{log}");
            // Not every OpenCL compiler heeds `#line`.
            assert!(
                log.contains("broken.src:3") || log.contains("broken.src(3") || device.mode() == Mode::OpenCl,
                "{log}"
            );
        }
        other => panic!("{other:?}"),
    }
    Ok(())
}

#[test]
fn initialisers_wait_for_the_first_launch() -> Outcome {
    let folder = tempfile::tempdir()?;
    let witness = folder.path().join("ran");
    let text = r#"#include <stdio.h>
        static int closed = fclose(fopen(WITNESS, "w"));
        extern "C" void store(int *out) { *out = 5 + closed; }"#;
    let options = Options::new().native(true).cache(None).define("WITNESS", format!("{witness:?}"));
    let kernel = Device::open(Mode::Serial)?.build_kernel(Source::text("eager.cpp", text), "store", &options)?;
    assert!(!fs::exists(&witness)?);
    assert_eq!(stored(&kernel)?, 5);
    assert!(fs::exists(&witness)?);
    Ok(())
}

#[test]
fn variants_do_not_share_a_templates_statics() -> Outcome {
    let text = r#"template <class T> struct Table { static T value; };
        template <class T> T Table<T>::value = VALUE;
        extern "C" void store(int *out) { *out = Table<int>::value; }"#;
    let device = Device::open(Mode::Serial)?;
    let build = |value| {
        device.build_kernel(
            Source::text("table.cpp", text),
            "store",
            &Options::new().native(true).define("VALUE", value),
        )
    };
    let first = build(1)?;
    let second = build(2)?;
    assert_eq!([stored(&first)?, stored(&second)?], [1, 2]);
    Ok(())
}

#[test]
fn a_source_may_be_plain_c() -> Outcome {
    let source = Source::text("plain.c", "void store(int *restrict class) { *class = sizeof 'a'; }");
    let options = Options::parse("{okl/enabled: false, compiler_language: 'C'}")?;
    assert_eq!(stored(&Device::open(Mode::Serial)?.build_kernel(source, "store", &options)?)?, 4);
    Ok(())
}
