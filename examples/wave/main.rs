//! Sends a wave through two slits, checks that its energy is conserved, and draws it.
//!
//!     cargo run --example wave [MODE [PICTURE.png]]

use std::error::Error;
use std::f32::consts::TAU;
use std::fs::File;
use std::path::Path;

use occa_runtime::{Device, Options};

okl_macros::include_okl! {
    struct Wave = "examples/wave/wave.okl";
}

const WIDTH: usize = 600;
const HEIGHT: usize = 320;
const WALL: usize = 300;
const WAVELENGTH: f32 = 20.0;
/// The cells that the wave crosses in a step.
const COURANT: f32 = 0.5;
const STEPS: usize = 480;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let device = arguments.next().map_or_else(Device::best, Device::open)?;
    run(&device, arguments.next().as_deref().unwrap_or("wave.png").as_ref())
}

fn run(device: &Device, picture: &Path) -> Result<(), Box<dyn Error>> {
    let kernels = Wave::build(device, &Options::new())?;
    let wall = device.upload(&grid(|x, y| u8::from(is_wall(x, y))))?;
    let mut before = device.upload(&grid(|x, y| wave_train(x, y, -COURANT)))?;
    let mut now = device.upload(&grid(|x, y| wave_train(x, y, 0.0)))?;
    let start = energy(&before.to_vec()?, &now.to_vec()?);

    for _ in 0..STEPS {
        // SAFETY: the three grids hold `WIDTH` × `HEIGHT` cells.
        unsafe { kernels.step(WIDTH as i32, HEIGHT as i32, COURANT, &wall, &now, &before)? };
        std::mem::swap(&mut now, &mut before);
    }

    let field = now.to_vec()?;
    let drift = energy(&before.to_vec()?, &field) / start - 1.0;
    println!("{}\nafter {STEPS} steps the energy has changed by {drift:.1e} of itself", device.info());
    assert!(drift.abs() < 1e-4);
    assert!(field[HEIGHT / 2 * WIDTH..][WALL + 100..WIDTH].iter().any(|u| u.abs() > 0.1), "nothing passed the slits");

    draw(&field, picture).map_err(|error| format!("{}: {error}", picture.display()))?;
    println!("wrote {}", picture.display());
    Ok(())
}

fn grid<T>(cell: impl Fn(usize, usize) -> T) -> Vec<T> {
    (0..WIDTH * HEIGHT).map(|i| cell(i % WIDTH, i / WIDTH)).collect()
}

fn is_wall(x: usize, y: usize) -> bool {
    let is_slit = (22..34).contains(&y.abs_diff(HEIGHT / 2));
    x == 0 || y == 0 || x == WIDTH - 1 || y == HEIGHT - 1 || (x.abs_diff(WALL) < 3 && !is_slit)
}

/// A beam to the left of the wall, once it has travelled so many cells to the right.
fn wave_train(x: usize, y: usize, travelled: f32) -> f32 {
    let along = x as f32 - travelled - WALL as f32 / 2.0;
    let across = y as f32 - HEIGHT as f32 / 2.0;
    let envelope = (-(along / 125.0).powi(8) - (across / 80.0).powi(2)).exp();
    if x >= WALL || is_wall(x, y) { 0.0 } else { envelope * (TAU * along / WAVELENGTH).sin() }
}

/// The sum that the leapfrog scheme keeps constant, but for rounding.
fn energy(before: &[f32], now: &[f32]) -> f64 {
    let strain = |i: usize, j: usize| (now[j] - now[i]) * (before[j] - before[i]);
    let cell = |i: usize| (now[i] - before[i]).powi(2) + COURANT.powi(2) * (strain(i, i + 1) + strain(i, i + WIDTH));
    (0..now.len() - WIDTH).map(|i| f64::from(cell(i))).sum()
}

/// Crests are orange and troughs blue, in few enough shades to keep the file small.
fn draw(field: &[f32], path: &Path) -> Result<(), Box<dyn Error>> {
    const SHADES: f32 = 15.0;
    let shade = |level: f32| {
        let bright = if level > 0.0 { [255.0, 170.0, 60.0] } else { [60.0, 160.0, 255.0] };
        bright.map(|channel: f32| (14.0 + (channel - 14.0) * level.abs()) as u8)
    };
    let mut palette = vec![[235; 3]];
    palette.extend((0..=2 * SHADES as u8).map(|index| shade(f32::from(index) / SHADES - 1.0)));
    let index = |u: f32| 1 + (((3.0 * u).tanh() + 1.0) * SHADES).round() as u8;
    let pixels = grid(|x, y| if is_wall(x, y) { 0 } else { index(field[y * WIDTH + x]) });

    let mut encoder = png::Encoder::new(File::create(path)?, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette.into_flattened());
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}

#[test]
fn the_wave_passes_the_slits_and_keeps_its_energy() -> Result<(), Box<dyn Error>> {
    run(&Device::best()?, tempfile::NamedTempFile::new()?.path())
}
