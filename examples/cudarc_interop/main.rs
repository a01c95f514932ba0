//! Shares memory and a stream with plain cudarc code, in both directions and with no copy. It needs an NVIDIA GPU.
//!
//!     cargo run --example cudarc_interop

use std::error::Error;
use std::ffi::c_void;

use cudarc::driver::{CudaContext, DevicePtr};
use occa_runtime::{Device, Mode, Options};

okl_macros::include_okl! {
    struct Kernels = "examples/cudarc_interop/square.okl";
}

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    // Both libraries work in the GPU's primary context, so each can use the other's pointers.
    let device = Device::open(Mode::Cuda)?;
    let their_stream = CudaContext::new(device.info().device_id)?.new_stream()?;

    let host: Vec<f32> = (0..1000).map(|i| i as f32).collect();
    let their_input = their_stream.clone_htod(&host)?;
    let our_output = device.zeros::<f32>(host.len())?;

    // Our kernel reads cudarc's memory. On cudarc's stream, it runs after the copy that fills it.
    let (address, _in_use) = their_input.device_ptr(&their_stream);
    // SAFETY: cudarc's stream and memory are of this context, and are dropped after these wrappers and their work.
    let (stream, input) = unsafe {
        (device.wrap_stream(their_stream.cu_stream().cast()), device.wrap_memory(address as *mut c_void, host.len())?)
    };
    let kernels = Kernels::build(&device, &Options::new())?.on(&stream);
    // SAFETY: both arrays hold `n` elements.
    unsafe { kernels.square(host.len() as i32, &input, &our_output)? };

    // cudarc reads our memory.
    let mut squares = vec![0.0_f32; host.len()];
    their_stream.synchronize()?;
    // SAFETY: `our_output` is as long as `squares`, and the kernel that writes it has finished.
    unsafe { cudarc::driver::result::memcpy_dtoh_sync(&mut squares, our_output.as_raw() as u64)? };

    println!("{}\nsquares: {:?} ...", device.info(), &squares[..6]);
    assert_eq!(squares, Vec::from_iter(host.iter().map(|x| x * x)));
    Ok(())
}
