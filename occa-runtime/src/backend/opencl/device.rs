//! Listing and opening OpenCL devices.

use std::ptr;

use opencl3::context::context::{self as cl_context, CL_CONTEXT_DEVICES};
use opencl3::device::{self as cl, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;

use super::failed;
use crate::backend::{Raw, choose};
use crate::options::DeviceSpec;
use crate::{DeviceInfo, Error, Mode, Result};

/// A reference to a context, and the one device that we use in it.
pub(super) struct Context {
    pub raw: Raw,
    pub device: Device,
    pub info: DeviceInfo,
}

// SAFETY: OpenCL's contexts and devices may be used from any thread, and from several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

pub(in crate::backend) fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(list()?.into_iter().map(|(_, info)| info).collect())
}

fn list() -> Result<Vec<(Device, DeviceInfo)>> {
    let install = "install your GPU's OpenCL driver, or PoCL for the CPU (pocl-opencl-icd on Debian)";
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(Mode::OpenCl.unavailable(format!("found no libOpenCL.so.1; {install}")));
        }
        platforms => platforms.unwrap_or_default(),
    };
    let mut all = Vec::new();
    for (platform_id, platform) in platforms.iter().enumerate() {
        // A platform that is broken, or has no device, must not hide the others.
        let devices = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().into_iter().map(Device::new);
        let described =
            devices.enumerate().map(|(id, device)| describe(device, platform_id, id).map(|info| (device, info)));
        all.extend(described.flatten());
    }
    if all.is_empty() {
        return Err(Mode::OpenCl.unavailable(format!("no platform in /etc/OpenCL/vendors has a device; {install}")));
    }
    Ok(all)
}

fn describe(device: Device, platform_id: usize, device_id: usize) -> Result<DeviceInfo, ClError> {
    let name = device.name()?.trim().to_owned();
    let shape = device.max_work_item_sizes()?;
    Ok(DeviceInfo {
        mode: Mode::OpenCl,
        platform_id,
        device_id,
        // A program's binary is good for one model of device under one version of its driver.
        architecture: format!("{name}, driver {}", device.driver_version()?.trim()),
        name,
        is_gpu: device.dev_type()? & CL_DEVICE_TYPE_GPU != 0,
        memory_bytes: device.global_mem_size()?,
        compute_units: device.max_compute_units()?,
        max_block_size: device.max_work_group_size()? as u64,
        max_block_shape: [0, 1, 2].map(|axis| shape.get(axis).map_or(1, |&most| most as u64)),
        max_grid: [u32::MAX.into(); 3],
        max_shared_bytes: device.local_mem_size()?,
    })
}

impl Context {
    pub fn open(spec: &DeviceSpec) -> Result<Self> {
        let (devices, infos): (Vec<_>, Vec<_>) = list()?.into_iter().unzip();
        let info = choose(infos.clone(), spec)?;
        let device = devices[infos.iter().position(|listed| *listed == info).unwrap_or_default()];
        let raw = cl_context::create_context(&[device.id()], ptr::null(), None, ptr::null_mut());
        Ok(Self { raw: raw.map_err(failed("clCreateContext"))?, device, info })
    }

    /// # Safety
    ///
    /// `raw` is a live `cl_context`.
    pub unsafe fn wrap(raw: Raw) -> Result<Self> {
        let ids = cl_context::get_context_info(raw, CL_CONTEXT_DEVICES).map_err(failed("clGetContextInfo"))?;
        let id = ids.to_vec_intptr().first().map(|&id| id as cl::cl_device_id);
        let device = Device::new(id.ok_or_else(|| Error::Invalid("the context has no device".into()))?);
        let info = match list()?.into_iter().find(|(listed, _)| listed.id() == device.id()) {
            Some((_, info)) => info,
            None => describe(device, 0, 0).map_err(|ClError(code)| failed("clGetDeviceInfo")(code))?,
        };
        // SAFETY: the caller's promise.
        unsafe { cl_context::retain_context(raw) }.map_err(failed("clRetainContext"))?;
        Ok(Self { raw, device, info })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `open` or `wrap` took.
        if let Err(error) = unsafe { cl_context::release_context(self.raw) }.map_err(failed("clReleaseContext")) {
            log::warn!("closing {}: {error}", self.info);
        }
    }
}
