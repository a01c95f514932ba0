//! The generated structs, built and launched.

use occa_runtime::tune::Space;
use occa_runtime::{Binary, Device, Mode, Options, Result};
use okl_macros::include_okl;

include_okl! {
    #[okl(define(real = "double", BLOCK = 256), modes(Serial, OpenMP, CUDA, HIP, OpenCL, SYCL))]
    struct Blas = "tests/kernels/blas.okl";
}

include_okl! {
    #[okl(include_path = "tests/kernels/shapes")]
    struct Points = "tests/kernels/points.okl";
}

#[test]
fn a_define_given_at_run_time_replaces_the_declared_one() -> Result<()> {
    let device = Device::open(Mode::Serial)?;
    let size = device.zeros(1)?;
    for (options, expected) in [(Options::new(), 256), (Options::new().define("BLOCK", 8), 8)] {
        // SAFETY: it writes one element.
        unsafe { Blas::build(&device, &options)?.blockSize(&size)? };
        assert_eq!(size.to_vec()?, [expected]);
    }
    Ok(())
}

#[test]
fn a_define_that_changes_a_type_is_caught_at_the_launch() -> Result<()> {
    let device = Device::open(Mode::Serial)?;
    let blas = Blas::build(&device, &Options::new().define("real", "float"))?;
    let x = device.zeros(1)?;
    // SAFETY: it is refused before it runs.
    let error = unsafe { blas.axpy(1, 1.0, &x, &x) }.unwrap_err();
    assert_eq!(error.to_string(), "argument `x` of `axpy`: expected memory of `float`, but was given memory of `f64`");
    Ok(())
}

#[test]
fn exported_kernels_launch_on_the_stream_that_is_asked_for() -> Result<()> {
    let device = Device::open(Mode::Serial)?;
    let bytes = device.compiler().compile(&Blas::job(&Options::new()))?.to_bytes();
    // SAFETY: the bytes are those of `to_bytes`.
    let blas = Blas::from_module(&device.load(&unsafe { Binary::from_bytes(&bytes) }?)?)?;
    let x = device.upload(&[1.0, 2.0])?;
    let y = device.zeros(2)?;
    // SAFETY: both arrays hold `n` elements.
    let axpy_on = |owner: &Device| unsafe { blas.on(&owner.create_stream()?).axpy(2, 3.0, &x, &y) };
    axpy_on(&device)?;
    axpy_on(&Device::open(Mode::Serial)?).expect_err("the stream is another device's");
    assert_eq!(y.to_vec()?, [3.0, 6.0]);
    Ok(())
}

#[test]
fn headers_are_embedded_and_structs_are_passed() -> Result<()> {
    // The kernels' paths lead nowhere from here. No other test of this file reads the working folder.
    std::env::set_current_dir(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let device = Device::open(Mode::Serial)?;
    let points = device.upload(&[[1.0_f32, 2.0]])?;
    // SAFETY: there is one point.
    unsafe {
        Points::build(&device, &Options::new())?.shift(1, &[10.0_f32, 20.0], &points)?;
        Points::build(&device, &Options::new().define("BACKWARDS", 1))?.shift(
            1,
            &[1.0_f32, 1.0],
            &points.cast::<f32>()?,
        )?;
    }
    assert_eq!(points.to_vec()?, [[10.0, 21.0]]);
    Ok(())
}

#[test]
fn any_c_name_and_number_has_a_rust_form() -> Result<()> {
    const N: i64 = 1 << 40;
    include_okl! {
        #[okl(define("COMBINE(a,b)" = "(a * b)"))]
        struct Awkward = "tests/kernels/awkward.okl";
    }

    let device = Device::open(Mode::Serial)?;
    let kernels = Awkward::build(&device, &Options::new())?;
    let out = device.zeros(1)?;
    // SAFETY: each array holds one element, and the kernel tests for null.
    unsafe {
        kernels.match_()?;
        kernels.build_(-2_i8, 3_u16, N, 10_u64, true, None, &out)?;
        assert_eq!(out.to_vec()?, [N + 105]);
        kernels.build_(0, 0, 0, 0, false, &device.upload(&[1_u8])?, &out)?;
    }
    assert_eq!(out.to_vec()?, [1]);
    Ok(())
}

#[test]
fn a_tuned_kernel_keeps_its_typed_method() -> Result<()> {
    let device = Device::open(Mode::Serial)?;
    let mut blas = Blas::build(&device, &Options::new())?;
    let size = device.zeros(1)?;
    let tuner = Blas::blockSize_tuner(&Options::new(), Space::new().vary("BLOCK", [32]));
    // SAFETY: it writes one element.
    unsafe { blas.tune_blockSize(&tuner, &size).and_then(|()| blas.blockSize(&size))? };
    assert_eq!(size.to_vec()?, [32]);

    // SAFETY: it is refused before it runs.
    let error = unsafe { blas.tune_axpy(&tuner, 0, 1.0, None, None) }.unwrap_err();
    assert_eq!(error.to_string(), "the tuner is for `blockSize`, not for `axpy`");
    Ok(())
}
