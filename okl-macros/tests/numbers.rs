//! The number types of `half` and `num-complex`, through a generated struct and in the operations on memory.

use half::{bf16, f16};
use num_complex::Complex;
use occa_runtime::{Device, Mode, Options, Result};

okl_macros::include_okl! {
    struct Numbers = "tests/kernels/numbers.okl";
}

#[test]
fn short_floats_and_complex_numbers_are_arguments() -> Result<()> {
    let device = Device::open(Mode::Serial)?;
    let numbers = Numbers::build(&device, &Options::new())?;
    let lengths = device.upload(&[bf16::from_f32(3.0)])?;
    let z = device.upload(&[Complex::new(1.0_f32, 2.0)])?;
    let heights = device.zeros::<f16>(1)?;
    let turn = Complex::<f32>::I;
    // SAFETY: each array holds `n` elements.
    unsafe { numbers.rotate(1, 0.5, &lengths, &turn, &z, &heights)? };
    assert_eq!(z.to_vec()?, [Complex::new(-3.0, 1.5)]);
    assert_eq!(heights.to_vec()?, [f16::from_f32(1.5)]);

    // SAFETY: it is refused before it runs.
    let error = unsafe { numbers.rotate(1, 0.5, &heights, &turn, &z, &heights) }.unwrap_err();
    assert!(error.to_string().contains("expected memory of `bfloat16_t`"), "{error}");
    Ok(())
}

#[test]
fn short_floats_are_added_up_as_floats_and_sorted() -> Result<()> {
    let device = Device::best()?;
    // A sum in `f16` would stop at 2048.
    let x = device.upload(&[f16::ONE; 5000])?;
    assert_eq!(x.sum()?.to_f32(), 5000.0);
    x.inclusive_scan(&x)?;
    assert_eq!(x.max()?.to_f32(), 5000.0);

    let y = device.upload(&[f32::NAN, 2.0, -1.0].map(bf16::from_f32))?;
    y.sort()?;
    assert_eq!(y.slice(..2)?.to_vec()?, [-1.0, 2.0].map(bf16::from_f32));
    y.fill_random(3)?;
    assert!(y.to_vec()?.iter().all(|number| (bf16::ZERO..bf16::ONE).contains(number)));
    Ok(())
}
