//! Listing, opening and describing devices.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use occa_runtime::{Device, Error, Mode};

use crate::boundary::{Borrowed, Made, Text, attempt, make, release};

#[repr(C)]
struct DeviceFacts {
    mode: Text,
    name: Text,
    architecture: Text,
    context: *mut c_void,
    device_id: u64,
    memory_bytes: u64,
    max_grid: [u64; 3],
    max_block: [u64; 3],
}

/// The name by which OCCA's applications know a mode. They choose their kernels and flags by it.
fn occa_name(mode: Mode) -> &'static str {
    match mode {
        Mode::Sycl => "dpcpp",
        Mode::Check => "Serial",
        other => other.name(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn okl_device_count(mode: Borrowed, platform: i64, count: &mut usize) -> Text {
    attempt(|| {
        let mut devices = mode.as_str()?.parse::<Mode>()?.devices()?;
        if let Ok(platform) = usize::try_from(platform) {
            devices.retain(|device| device.platform_id == platform);
        }
        *count = devices.len();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_describe_modes(description: &mut MaybeUninit<Text>) -> Text {
    attempt(|| {
        let mut text = String::new();
        for &mode in Mode::ALL {
            text += &format!("{}\n", occa_name(mode));
            match mode.devices() {
                Ok(devices) => {
                    for device in devices {
                        text += &format!("  {}: {}\n", device.properties(), device.name);
                    }
                }
                Err(reason) => text += &format!("  {reason}\n"),
            }
        }
        description.write(Text::new(text));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_device_open(mode: Borrowed, properties: Borrowed, made: Made<'_, Device>, absent: &mut bool) -> Text {
    make(made, || {
        if let Err(unknown) = mode.as_str()?.parse::<Mode>() {
            *absent = true;
            return Err(unknown);
        }
        let opened = Device::open(properties.as_str()?);
        *absent = matches!(opened, Err(Error::Unavailable { .. }));
        let device = opened?;
        // SAFETY: OCCA's applications order their own streams, and rely on the overlap that this allows.
        unsafe { device.order_streams(false) };
        Ok(device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_device_describe(device: &Device, facts: &mut MaybeUninit<DeviceFacts>) -> Text {
    attempt(|| {
        let info = device.info();
        facts.write(DeviceFacts {
            mode: Text::new(occa_name(info.mode)),
            name: Text::new(info.name.as_str()),
            architecture: Text::new(info.architecture.as_str()),
            context: device.as_raw(),
            device_id: info.device_id as u64,
            memory_bytes: info.memory_bytes,
            max_grid: info.max_grid,
            max_block: info.max_block_shape,
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_device_usage(device: &Device, bytes: &mut u64, peak_bytes: &mut u64) -> Text {
    attempt(|| {
        let usage = device.memory_usage();
        *bytes = usage.bytes;
        *peak_bytes = usage.peak_bytes;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_device_finish(device: &Device) -> Text {
    attempt(|| device.finish())
}

#[unsafe(no_mangle)]
extern "C" fn okl_device_free(device: Box<Device>) {
    release(device);
}
