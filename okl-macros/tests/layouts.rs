//! Rust's structs and arrays, compared with the kernel's field by field.

use occa_runtime::{Arg, Device, HasLayout, Layout, Mode, Options, Pod, Result, Scalar, Zeroable};
use okl_macros::{HasLayout, include_okl};

include_okl! {
    struct Kernels = "tests/kernels/layouts.okl";
}

macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy, Default, HasLayout)]
        struct $name { $($field: $type),* }
        // SAFETY: it is made of numbers, with no padding.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}
    )*};
}

structs! {
    Particle { position: [f32; 2], rest_mass: f32, kind: i32, flags: [u8; 3], padding: [u8; 5], energy: f64 }
    Regrouped { floats: [f32; 3], sort: i32, bytes: [i8; 8], joules: f64 }
    TypesSwapped { position: [f32; 2], a: i32, b: f32, flags: [u8; 8], energy: f64 }
    NamesSwapped { rest_mass: f32, position: [f32; 2], kind: i32, flags: [u8; 8], energy: f64 }
    Backwards { y: f32, x: f32 }
    InnerSwapped { position: Backwards, rest_mass: f32, kind: i32, flags: [u8; 8], energy: f64 }
    WideFlags { position: [f32; 2], rest_mass: f32, kind: i32, flags: [u16; 4], energy: f64 }
}

fn build() -> Result<(Device, Kernels)> {
    let device = Device::open(Mode::Serial)?;
    let kernels = Kernels::build(&device, &Options::new())?;
    Ok((device, kernels))
}

#[test]
fn fields_may_be_renamed_and_regrouped() -> Result<()> {
    let (device, kernels) = build()?;
    let source = Particle { rest_mass: 1.5, kind: 2, ..Particle::default() };
    let particles = device.zeros::<Regrouped>(1)?;
    // SAFETY: there is one particle.
    unsafe { kernels.heat(&source, &particles)? };
    assert_eq!(particles.to_vec()?[0].joules, 3.0);
    Ok(())
}

#[test]
fn a_field_that_is_out_of_place_is_named() -> Result<()> {
    fn assert_refused<T: Pod>(problem: &str) -> Result<()> {
        let (device, kernels) = build()?;
        // SAFETY: there is one particle.
        let (by_value, in_memory) = unsafe {
            (
                kernels.heat(&T::zeroed(), &device.zeros::<Particle>(1)?),
                kernels.heat(&Particle::default(), &device.zeros::<T>(1)?),
            )
        };
        for error in [by_value.unwrap_err(), in_memory.unwrap_err()] {
            assert!(error.to_string().ends_with(&format!("is not laid out as `Particle`: {problem}")), "{error}");
        }
        Ok(())
    }
    assert_refused::<TypesSwapped>("`restMass` is `float` in the kernel, but the data has `int` there")?;
    assert_refused::<NamesSwapped>("`position` is at byte 0 in the kernel, but at byte 4 in the data")?;
    assert_refused::<InnerSwapped>("`position.x` is at byte 0 in the kernel, but at byte 4 in the data")?;
    assert_refused::<WideFlags>("`flags[0]` is `char` in the kernel, but the data has `unsigned short` there")
}

#[test]
fn an_array_of_other_numbers_is_refused_unless_it_is_raw_bits() -> Result<()> {
    let (device, kernels) = build()?;
    let pairs = device.upload(&[[3.0_f64, 1.0]])?;
    // SAFETY: there is one pair.
    unsafe {
        let error = kernels.scale(&[2.0_f64; 2], &pairs.cast::<[i64; 2]>()?).unwrap_err();
        assert_eq!(
            error.to_string(),
            "argument `pairs` of `scale`: `[i64; 2]` is not laid out as `double2`: its numbers are `long`, not `double`"
        );
        assert!(kernels.scale(&[[2.0_f32; 2]; 2], &pairs).is_err());
        kernels.scale(&[2.0_f64.to_bits(); 2], &pairs.cast::<[u8; 16]>()?)?;
    }
    assert_eq!(pairs.to_vec()?, [[6.0, 1.0]]);
    Ok(())
}

#[test]
fn a_layout_that_is_known_only_at_run_time_can_be_checked() -> Result<()> {
    let device = Device::open(Mode::Serial)?;
    let heat = device.load(&device.compiler().compile(&Kernels::job(&Options::new()))?)?.kernel("heat")?;
    let wanted = heat.signature().unwrap().parameters()[1].layout().unwrap();
    assert_eq!(wanted.check(&Particle::layout()), Ok(()));
    assert_eq!(wanted.check(&Layout::Opaque { size: 32 }), Ok(()));
    assert_eq!(wanted.check(&Layout::Number(Scalar::F64)).unwrap_err(), "it has 8 bytes, not 32");
    // SAFETY: there is one particle.
    unsafe { heat.launch((Arg::bytes(&[0; 32]), &device.zeros::<Particle>(1)?)) }
}
