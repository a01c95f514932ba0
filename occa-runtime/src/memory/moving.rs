//! Takes memory to another device or another thread.

use std::fmt;
use std::rc::Rc;

use bytemuck::Pod;

use super::Memory;
use crate::backend::{self, Command};
use crate::context::Context;
use crate::options::DeviceSpec;
use crate::{Device, Mode, Options, Result};

/// The most that a copy between two devices keeps on the host at a time.
const STAGE_BYTES: usize = 64 << 20;

/// Memory on its way to another thread. Unlike [`Memory`], it is `Send`.
///
/// On the CPU, CUDA and HIP the allocation itself changes hands, if no clone, slice, pool or recording shares it and it
/// ends on the device where it began. Otherwise the elements are copied.
///
/// ```
/// # use occa_runtime::Device;
/// let parcel = Device::best()?.upload(&[1, 2, 3])?.into_parcel()?;
/// let worker = std::thread::spawn(move || parcel.into_memory(&Device::best()?)?.sum());
/// assert_eq!(worker.join().unwrap()?, 6);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
pub struct Parcel<T>(Memory<T>);

// SAFETY: the memory is the only handle of a device that was opened for it, so all that it shares goes along with it.
// That device is the CPU, CUDA or HIP, which any thread may call.
unsafe impl<T: Send> Send for Parcel<T> {}

impl<T: Pod> Parcel<T> {
    /// Makes it memory of `device`.
    pub fn into_memory(self, device: &Device) -> Result<Memory<T>> {
        self.0.move_to(&device.context)
    }
}

impl<T: Pod> fmt::Debug for Parcel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Parcel").field(&self.0).finish()
    }
}

impl<T: Pod> Memory<T> {
    /// Waits for the work on it, and packs it for another thread.
    pub fn into_parcel(self) -> Result<Parcel<T>> {
        let home = &self.view.context().info;
        let properties = if is_cuda_or_hip(home.mode) { home.properties() } else { Mode::Serial.to_string() };
        let courier = Context::new(backend::open(&DeviceSpec::parse(&properties)?)?, Options::new())?;
        self.move_to(&courier).map(Parcel)
    }

    fn move_to(self, to: &Rc<Context>) -> Result<Self> {
        let from = self.view.context();
        from.not_recording("move memory")?;
        if self.view.is_sole_owner() && share_addresses(from, to) {
            from.finish()?;
            return Ok(Self::new(self.view.hand_over(to)));
        }
        let copy = Self::undefined(to, self.len())?;
        copy.copy_from(&self)?;
        Ok(copy)
    }

    pub(super) fn copy_from_other_device(&self, other: &Self) -> Result<()> {
        self.same_length(other.len())?;
        let to = &self.view;
        let from = &other.view;
        for view in [to, from] {
            view.context().not_recording("copy between devices")?;
            // One device's streams cannot wait for another's, so the host does.
            view.blocking(|stream| stream.context.access(&stream.queue, view, true))?;
        }
        if self.is_empty() {
            return Ok(());
        }
        if let Some(address) = other.host_address() {
            // SAFETY: the source is as long, and no work uses it.
            return to.blocking(|stream| unsafe { to.start_write(stream, address.cast()) });
        }
        if let Some(address) = self.host_address() {
            // SAFETY: the destination is as long, and no work uses it.
            return from.blocking(|stream| unsafe { from.start_read(stream, address.cast()) });
        }
        let mode = to.context().info.mode;
        if is_cuda_or_hip(mode) && from.context().info.mode == mode {
            let copy = Command::Copy { to: to.region(), from: from.region() };
            return to.blocking(|stream| {
                stream.context.access(&stream.queue, to, true)?;
                // SAFETY: these drivers give all their devices' memory distinct addresses, and copy between any two.
                unsafe { stream.context.submit(&stream.queue, &copy) }
            });
        }
        let stage = STAGE_BYTES.div_ceil(size_of::<T>());
        for start in (0..self.len()).step_by(stage) {
            let range = start..self.len().min(start + stage);
            self.slice(range.clone())?.write(&other.slice(range)?.to_vec()?)?;
        }
        Ok(())
    }
}

fn is_cuda_or_hip(mode: Mode) -> bool {
    matches!(mode, Mode::Cuda | Mode::Hip)
}

/// Whether either device can use and release what the other has allocated.
fn share_addresses(a: &Context, b: &Context) -> bool {
    let place = |context: &Context| (context.info.mode, context.info.device_id, context.backend.context());
    a.info.mode.is_host() && b.info.mode.is_host() || is_cuda_or_hip(a.info.mode) && place(a) == place(b)
}
