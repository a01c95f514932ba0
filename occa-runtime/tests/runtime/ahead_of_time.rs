//! Building with no device, and exported kernels.

use occa_runtime::{Binary, Cache, Compiler, Device, Job, Mode, Options, Source};

use crate::support::{Outcome, assert_fails, logged, module, reopen, stored, storing};

on_every_back_end!(exported_kernels_load_on_another_device);

fn exported_kernels_load_on_another_device(device: &Device) -> Outcome {
    let bytes = module(device)?.binary().to_bytes();
    let other = reopen(device)?;
    let binary = unsafe { Binary::from_bytes(&bytes) }?;
    let x = other.upload(&[1, 2])?;
    unsafe { other.load(&binary)?.kernel("doubleThenAdd")?.launch((2, 3, &x)) }?;
    assert_eq!(x.to_vec()?, [5, 7]);
    if device.mode() != Mode::Serial {
        assert_fails(
            Device::open(Mode::Serial)?.load(&binary),
            &format!("built for {}, but the device is Serial", device.mode()),
        );
    }
    Ok(())
}

fn store(value: &str) -> Job {
    Job::new(Source::text("store.okl", storing(value)), &Options::new().cache(None))
}

/// The test is skipped if the compiler is absent.
pub fn gpu_compiler(mode: Mode) -> Compiler {
    let (name, architecture) = if mode == Mode::Cuda { ("nvrtc", "sm_80") } else { ("hiprtc", "gfx90a:xnack-") };
    let compiler = okl_testing::skip_if_absent(name, Compiler::new(mode, architecture));
    okl_testing::skip_if_absent(name, compiler.tool());
    compiler
}

/// Each sample is `kernels.okl` for Serial on any x86-64, as exported in that version. Never write one again.
#[test]
fn version_1_still_loads() -> Outcome {
    sample_loads(include_bytes!("../samples/version-1.okl-kernel"))
}

#[test]
fn version_2_still_loads() -> Outcome {
    sample_loads(include_bytes!("../samples/version-2.okl-kernel"))
}

fn sample_loads(bytes: &[u8]) -> Outcome {
    let binary = unsafe { Binary::from_bytes(bytes) }?;
    assert_eq!((binary.mode(), binary.architecture()), (Mode::Serial, "x86-64"));
    assert_eq!(binary.signatures()[0].to_string(), "axpy(int n, float a, const float *x, float *y)");
    let device = Device::open(Mode::Serial)?;
    if cfg!(target_arch = "x86_64") {
        let x = device.upload(&[1, 2])?;
        unsafe { device.load(&binary)?.kernel("doubleThenAdd")?.launch((2, 3, &x)) }?;
        assert_eq!(x.to_vec()?, [5, 7]);
    } else {
        assert_fails(device.load(&binary), "needs a processor with x86_64");
    }
    Ok(())
}

#[test]
fn bad_bytes_are_refused() -> Outcome {
    let whole = Compiler::new(Mode::Serial, "native")?.compile(&store("1"))?.to_bytes();
    let read = |bytes: &[u8]| unsafe { Binary::from_bytes(bytes) };
    assert_fails(read(b"@kernel void"), "not a compiled kernel");
    assert_fails(
        read(&[&whole[..8], &[3], &whole[9..]].concat()),
        "has version 3, but this release reads versions 1 to 2",
    );
    for length in (8..100).chain([whole.len() - 1]) {
        assert_fails(read(&whole[..length]), "damaged or cut short");
    }
    assert_eq!(stored(&Device::open(Mode::Serial)?.load(&read(&whole)?)?.kernel("store")?)?, 1);
    Ok(())
}

#[test]
#[cfg(target_arch = "x86_64")]
fn code_for_a_better_processor_is_refused() -> Outcome {
    let compiler =
        Compiler::new("{mode: 'Serial', kernel: {compiler_flags: '-mavx512vbmi2 -D__AVX512FP16__'}}", "x86-64")?;
    let loaded = Device::open(Mode::Serial)?.load(&compiler.compile(&store("1"))?);
    if is_x86_feature_detected!("avx512fp16") {
        assert_eq!(stored(&loaded?.kernel("store")?)?, 1);
    } else {
        assert_fails(loaded, "avx512fp16, which this one lacks");
    }
    Ok(())
}

#[test]
#[cfg(target_arch = "x86_64")]
fn code_for_another_makers_processor_is_refused() -> Outcome {
    let bulldozer = Compiler::new(Mode::Serial, "bdver1")?.compile(&store("1"))?;
    let loaded = Device::open(Mode::Serial)?.load(&bulldozer);
    if std::fs::read_to_string("/proc/cpuinfo")?.contains(" xop ") {
        assert_eq!(stored(&loaded?.kernel("store")?)?, 1);
    } else {
        assert_fails(loaded, "xop, which this one lacks");
    }
    Ok(())
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_job_hits_the_best_entry_that_was_filled_for_it() -> Outcome {
    if !is_x86_feature_detected!("avx2") {
        okl_testing::skip("avx2", "this processor lacks it");
    }
    let folder = tempfile::tempdir()?;
    let options = Options::new().cache(Cache::inside(&folder));
    let file = |value| Source::text("two.okl", storing(value) + &storing("0").replace("store", "other"));
    let fill =
        |architecture, value| Compiler::new(Mode::Serial, architecture)?.compile(&Job::new(file(value), &options));
    let device = Device::open(Mode::Serial)?;

    for architecture in ["x86-64", "haswell", "knl"] {
        // Recent compilers have dropped Knights Landing, whose code no other processor runs.
        assert!(fill(architecture, "1").is_ok() || architecture == "knl");
    }
    let kernel = device.build_kernel(file("1"), "store", &options)?;
    assert_eq!((kernel.binary().was_cached(), kernel.binary().architecture()), (true, "haswell"));
    assert_eq!((kernel.binary().signatures().len(), stored(&kernel)?), (1, 1));

    fill("x86-64", "2")?;
    let kernel = device.build_kernel(file("2"), "store", &options)?;
    assert_eq!(kernel.binary().architecture(), "native", "code without AVX2 is too slow to stand in");
    Ok(())
}

#[test]
fn unknown_architectures_are_refused_before_any_compiler_sees_them() {
    for architecture in ["gfx9999", "sm_90", "", "gfx90a:", "gfx1100:xnack+", "gfx90a:xnack+:xnack-"] {
        assert_fails(Compiler::new(Mode::Hip, architecture), "is not an architecture for HIP");
    }
    assert_fails(Compiler::new(Mode::Cuda, "compute_90"), "is not an architecture for CUDA");
    assert_fails(Compiler::new(Mode::Serial, "sm_90"), "is not an architecture for Serial");
    assert_fails(Compiler::new(Mode::OpenCl, "any"), "only for a device that is present");
}

#[test]
fn nvrtc_builds_with_no_gpu() -> Outcome {
    builds_with_no_gpu(&gpu_compiler(Mode::Cuda))
}

#[test]
fn hiprtc_builds_with_no_gpu() -> Outcome {
    builds_with_no_gpu(&gpu_compiler(Mode::Hip))
}

fn builds_with_no_gpu(compiler: &Compiler) -> Outcome {
    let habitual = concat!("#include <hip/hip_runtime.h>\n", include_str!("standard_headers.cu"));
    let native = Job::new(Source::text("k.cu", habitual), &Options::new().native(true).cache(None));
    let broken = Job::new(Source::text("broken.cu", "int x = unknown;"), &Options::new().native(true));
    let jobs = [store("1"), native, broken];
    let [okl, native, broken] = <[_; 3]>::try_from(compiler.compile_all(&jobs, |_| {})).unwrap();
    assert!(okl?.to_bytes().windows(4).any(|magic| magic == b"\x7fELF"));
    let native = native?;
    assert_eq!((native.architecture(), native.warnings()), (compiler.architecture(), &[][..]));
    assert_fails(broken, "broken.cu");
    Ok(())
}

#[test]
fn nvrtc_takes_nvccs_flags_and_the_toolkits_headers() -> Outcome {
    let compiler = gpu_compiler(Mode::Cuda);
    let flags = "-O3 --use_fast_math -Xptxas -dlcm=ca,-v -lineinfo -ccbin g++ --ftz=true --fmad true -std=c++20 -maxrregcount 64";
    let options =
        Options::parse(&format!("{{compiler: 'nvcc', compiler_flags: '{flags}', verbose: true}}"))?.cache(None);
    let text = format!("#include <cuda_fp16.h>\n{}", storing("__half2int_rn(__float2half(out[0]))"));
    let (built, log) = logged(|| compiler.compile(&Job::new(Source::text("half.okl", text), &options)));
    built?;
    assert!(log.contains("which were dropped: -ccbin g++\n") && log.contains("registers"), "{log}");
    Ok(())
}

#[test]
fn nvrtc_builds_for_the_capability_in_the_properties() -> Outcome {
    let compiler = gpu_compiler(Mode::Cuda);
    let build = |properties| compiler.compile(&Job::new(store("1").source(), &Options::parse(properties)?.cache(None)));
    assert_eq!(build("{arch: {minor: 6}, compiler_flags: '-std=c++11'}")?.architecture(), "sm_86");
    assert_fails(build("{arch: {major: 8, minor: 5}}"), "but not sm_85");
    Ok(())
}

#[test]
fn hiprtc_takes_hipccs_flags() -> Outcome {
    let properties = "{compiler_flags: ' -O3  -ffp-contract=fast  -funsafe-math-optimizations  -ffast-math -std=c++11',
        hipcc_compiler_flags: '--offload-arch=gfx942 -x hip -fgpu-rdc -munsafe-fp-atomics -DVALUE=1', arch: 'gfx942'}";
    let job = Job::new(store("VALUE").source(), &Options::parse(properties)?.cache(None));
    let compiler = gpu_compiler(Mode::Hip);
    let (built, log) = logged(|| compiler.compile(&job));
    assert_eq!(built?.architecture(), "gfx942");
    assert!(log.contains("which were dropped: -x hip, -fgpu-rdc\n"), "{log}");
    Ok(())
}
