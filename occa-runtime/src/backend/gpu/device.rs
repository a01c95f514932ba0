//! Listing and opening CUDA and HIP devices.

use std::cell::RefCell;
use std::ffi::{CStr, c_int};
use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
};

use super::Gpu;
use super::api::{Api, Vendor, call, fetch};
use crate::backend::frame::Frame;
use crate::backend::{Raw, choose};
use crate::options::DeviceSpec;
use crate::{DeviceInfo, Mode, Result};

pub(in crate::backend) fn devices(mode: Mode) -> Result<Vec<DeviceInfo>> {
    let api = Api::get(mode)?;
    // SAFETY: the driver has been started.
    match unsafe { fetch!(api, api.calls.device_count) }? {
        0 => Err(api.no_device("it counts none")),
        count => (0..count).map(|number| describe(api, number)).collect(),
    }
}

fn describe(api: &Api, number: c_int) -> Result<DeviceInfo> {
    let text = |bytes: &[u8]| CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned();
    // SAFETY: these calls only read the device's properties, into places of the size that they are told or expect.
    unsafe {
        let device = fetch!(api, api.calls.device, number)?;
        let attribute =
            |which| fetch!(api, api.calls.device_attribute, which, device).map(|value| u64::from(value as u32));
        let three = |x: c_int| Result::<_>::Ok([attribute(x)?, attribute(x + 1)?, attribute(x + 2)?]);
        let mut name = [0; 256];
        call!(api, api.calls.device_name, name.as_mut_ptr(), name.len() as c_int - 1, device)?;
        let architecture = match &api.vendor {
            Vendor::Cuda(_) => {
                let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as c_int)?;
                format!("sm_{major}{}", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as c_int)?)
            }
            Vendor::Hip(hip) => text(&fetch!(api, hip.properties, device)?.gcn_arch_name),
        };
        Ok(DeviceInfo {
            mode: api.mode,
            platform_id: 0,
            device_id: number as usize,
            name: text(&name),
            architecture,
            is_gpu: true,
            memory_bytes: fetch!(api, api.calls.device_memory, device)? as u64,
            compute_units: attribute(api.attributes.multiprocessors)? as u32,
            max_block_size: attribute(api.attributes.max_threads)?,
            max_block_shape: three(api.attributes.max_block_x)?,
            max_grid: three(api.attributes.max_grid_x)?,
            max_shared_bytes: attribute(api.attributes.max_shared_bytes)?,
        })
    }
}

impl Gpu {
    pub fn open(spec: &DeviceSpec) -> Result<Self> {
        let api = Api::get(spec.mode)?;
        let info = choose(devices(spec.mode)?, spec)?;
        // SAFETY: the driver has that device. `drop` releases the context.
        let (device, context) = unsafe {
            let device = fetch!(api, api.calls.device, info.device_id as c_int)?;
            let Vendor::Cuda(cuda) = &api.vendor else {
                return Ok(Self::new(api, info, device, ptr::null_mut(), false));
            };
            (device, fetch!(api, cuda.retain_context, device)?)
        };
        Ok(Self::new(api, info, device, context, true))
    }

    /// # Safety
    ///
    /// `context` is a `CUcontext` that outlives the result.
    pub unsafe fn wrap(context: Raw) -> Result<Self> {
        let api = Api::get(Mode::Cuda)?;
        let Vendor::Cuda(cuda) = &api.vendor else { unreachable!("it is CUDA's driver") };
        // SAFETY: the caller's promise.
        let device = unsafe { call!(api, cuda.set_context, context).and_then(|()| fetch!(api, cuda.context_device)) }?;
        Ok(Self::new(api, describe(api, device)?, device, context, false))
    }

    fn new(api: &'static Api, info: DeviceInfo, device: c_int, context: Raw, retained: bool) -> Self {
        Self {
            api,
            info,
            device,
            context,
            retained,
            frame: RefCell::new(Frame::new()),
            own_buffers: RefCell::default(),
            small_reads: Default::default(),
        }
    }

    /// Makes this the thread's current device, since another device or foreign code may have taken its place.
    #[inline]
    pub(super) fn enter(&self) -> Result<&'static Api> {
        let api = self.api;
        // SAFETY: the context lives as long as `self`.
        unsafe {
            match &api.vendor {
                // Asking is cheaper than setting.
                Vendor::Cuda(cuda) if fetch!(api, cuda.current_context)? == self.context => {}
                Vendor::Cuda(cuda) => call!(api, cuda.set_context, self.context)?,
                Vendor::Hip(hip) => call!(api, hip.set_device, self.device)?,
            }
        }
        Ok(api)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.unload_copy_kernel();
        if let (Vendor::Cuda(cuda), true) = (&self.api.vendor, self.retained) {
            // SAFETY: `open` retained it, and every handle made in it has been released.
            if let Err(error) = unsafe { call!(self.api, cuda.release_context, self.device) } {
                log::warn!("closing {}: {error}", self.info);
            }
        }
    }
}
