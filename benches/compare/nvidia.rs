//! The floor on CUDA: NVRTC and the driver, called with nothing in between.

use std::ffi::{CString, c_void};
use std::ptr;

use anyhow::Result;
use cudarc::driver::{result as driver, sys};
use cudarc::nvrtc::{result as nvrtc, sys as nvrtc_sys};
use occa_runtime::{Device, Memory};

const AXPY: &str = r#"
extern "C" __global__ void axpy(int n, double a, const double *x, double *y) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"#;

/// Compiles CUDA C++ to a cubin, with the flags that make NVRTC 12.9 and later fastest.
/// A build of okl's must come first, since that finds and loads NVRTC.
pub fn compile(source: &str, architecture: &str) -> Result<Vec<u8>> {
    let source = CString::new(source)?;
    let program = nvrtc::create_program(&source, None)?;
    let options = [format!("-arch={architecture}"), "-std=c++17".into(), "--minimal".into(), "--no-cache".into()];
    // SAFETY: the program is live until the last line, and the cubin's buffer is of the size that it asks for.
    unsafe {
        nvrtc::compile_program(program, &options)?;
        let mut size = 0;
        nvrtc_sys::nvrtcGetCUBINSize(program, &mut size).result()?;
        let mut cubin = vec![0_u8; size];
        nvrtc_sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result()?;
        nvrtc::destroy_program(program)?;
        Ok(cubin)
    }
}

/// axpy in plain CUDA, on the default stream of one of our devices. Its module lasts as long as the context.
pub struct BareAxpy {
    function: sys::CUfunction,
    stream: sys::CUstream,
    x: Memory<f64>,
    y: Memory<f64>,
}

impl BareAxpy {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let cubin = compile(AXPY, &device.info().architecture)?;
        // SAFETY: the context is the device's, and the image is NVRTC's cubin for it.
        let function = unsafe {
            driver::ctx::set_current(device.as_raw().cast())?;
            driver::module::get_function(driver::module::load_data(cubin.as_ptr().cast())?, c"axpy".into())?
        };
        Ok(Self { function, stream: device.stream().as_raw().cast(), x: device.zeros(len)?, y: device.zeros(len)? })
    }

    pub fn run(&self, launches: u32) -> Result<()> {
        let mut n = self.x.len() as i32;
        let mut a = 0.5_f64;
        let mut x = self.x.as_raw();
        let mut y = self.y.as_raw();
        let groups = self.x.len().div_ceil(256) as u32;
        let mut arguments: [*mut c_void; 4] =
            [(&raw mut n).cast(), (&raw mut a).cast(), (&raw mut x).cast(), (&raw mut y).cast()];
        let arguments = arguments.as_mut_ptr();
        let Self { function, stream, .. } = self;
        // SAFETY: the arguments are those of `AXPY`, and the arrays keep their device and its stream alive.
        unsafe {
            for _ in 0..launches {
                sys::cuLaunchKernel(*function, groups, 1, 1, 256, 1, 1, 0, *stream, arguments, ptr::null_mut())
                    .result()?;
            }
            Ok(driver::stream::synchronize(*stream)?)
        }
    }
}
