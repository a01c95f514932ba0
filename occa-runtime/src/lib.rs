//! Build and launch OKL kernels on CUDA, HIP, OpenCL, SYCL and the CPU.
//!
//! ```
//! use occa_runtime::{Device, Options, Source};
//!
//! let source = Source::text("axpy.okl", "
//!     @kernel void axpy(int n, real a, const real *x, real *y) {
//!       for (int i = 0; i < n; ++i; @tile(256, @outer, @inner)) y[i] += a * x[i];
//!     }");
//!
//! let device = Device::best()?;
//! let x = device.upload(&[1.0, 2.0, 3.0])?;
//! let y = device.zeros::<f64>(3)?;
//! let axpy = device.build_kernel(source, "axpy", &Options::new().define("real", "double"))?;
//! // SAFETY: both arrays hold `n` elements.
//! unsafe { axpy.launch((x.len(), 2.0, &x, &y))? };
//! assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), occa_runtime::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | choose a device | [`Device`], [`Mode`] |
//! | hold data | [`Memory`], [`Pinned`], [`Pool`] |
//! | build kernels | [`Device::build_kernel`], [`Source`], [`Options`], [`Cache`] |
//! | build ahead of time, or many at once | [`Compiler`], [`Binary`] |
//! | launch | [`Kernel`], [`Arg`], [`Recording`] |
//! | overlap and time work | [`Stream`], [`Event`] |
//! | find races and stray accesses | [`Mode::Check`] |
//! | find the fastest variant | [`tune`] |
//! | read errors and warnings as values | [`Diagnostic`], [`Error::diagnostics`] |
//! | read the generated code | [`translate`] |
//!
//! Handles may be dropped in any order and at any time: each keeps its device alive, and queued work keeps what it
//! uses. They belong to one thread, and each thread may open a device of its own; a [`Parcel`] takes memory from one to
//! another. The library prints nothing; it reports builds, cache hits and warnings through [`log`].
//! Only `OKL_PROFILE=1` makes it print, a table at exit.
//!
//! Later releases keep every item of this documentation. Those that are hidden from it serve the command, the macros
//! and the other languages' interfaces, and may change in any release.
//!
//! A compiler that you name, its flags and the system headers that a kernel includes are trusted, as they are in a
//! build script. Apart from what they add, no code of a kernel file runs until a launch, which is `unsafe`.

#[cfg(test)]
#[macro_use]
extern crate okl_testing;

mod backend;
mod build;
mod cache;
mod context;
mod device;
mod error;
mod kernel;
mod memory;
mod mode;
mod ops;
mod options;
mod profile;
mod recording;
mod stream;
mod toolchain;
pub mod tune;

#[doc(hidden)]
pub use build::ListedBuild;
pub use build::{Binary, BuildProgress, Compiler, Job, Source, Translation, translate, translate_until};
pub use bytemuck::{Pod, Zeroable};
pub use cache::{Cache, CacheUsage};
pub use device::{Device, DeviceInfo};
pub use error::{Error, Result};
pub use kernel::{Arg, Arguments, BlockTime, HasLayout, Kernel, Module, Parameter, Resources, Signature};
pub use memory::{Mapping, Memory, MemoryUsage, Parcel, Pinned, Pool, Untyped};
pub use mode::Mode;
pub use okl_codegen::{Diagnostic, Field, Layout, Note, NoteKind, Scalar, Severity, SourceRange};
pub use ops::{Integer, Number, Reduction};
pub use options::Options;
pub use recording::Recording;
pub use stream::{Event, HostBuffer, Stream, Transfer};
// What `#[derive(HasLayout)]` expands to.
#[doc(hidden)]
pub use {inventory, kernel::DerivedLayout};
// For the command and libocca, which convert short floats.
#[doc(hidden)]
pub use okl_codegen::ShortFloat;

/// The environment variables that the library reads, each with its meaning, for `okl env`.
#[doc(hidden)]
pub const ENVIRONMENT: &[(&str, &str)] = &[
    ("OCCA_CACHE_DIR", "the folder that holds the cache"),
    ("OCCA_INCLUDE_PATH", "more folders for #include"),
    ("OCCA_KERNEL_PATH", "more folders in which to look for kernel files"),
    ("OCCA_INSTALL_DIR", "the prefix that holds occa.hpp, for native kernels that include it"),
    ("OCCA_DIR", "that prefix, if nothing else names one"),
    ("OCCA_MEM_BYTE_ALIGN", "the alignment of allocations on the CPU, if 64 bytes are too few"),
    ("OCCA_VERBOSE", "log each compiler command"),
    ("OKL_CHECK", "1 or nan: open the Check device in place of any other"),
    ("OKL_PROFILE", "1: print the times of kernels and copies at exit; FILE.json: write them as a trace"),
    ("OKL_TUNE", "1: tune the schedules of GPU kernels as they run; compare: also compare their results"),
    ("OKL_BUILD_LIST", "a file to add each build to, for `okl compile` and `okl check`"),
    ("OCCA_CXX", "the C++ compiler"),
    ("CXX", "the C++ compiler, if nothing else names one"),
    ("OCCA_CXXFLAGS", "flags for the C++ compiler"),
    ("CXXFLAGS", "flags for the C++ compiler, if nothing else gives any"),
    ("OCCA_COMPILER_LANGUAGE", "c: native CPU kernels are in C"),
    ("OCCA_CC", "the C compiler"),
    ("CC", "the C compiler, if nothing else names one"),
    ("OCCA_CFLAGS", "flags for the C compiler"),
    ("CFLAGS", "flags for the C compiler, if nothing else gives any"),
    ("OCCA_COMPILER_SHARED_FLAGS", "more flags for CPU and SYCL kernels"),
    ("OCCA_LIBRARY_PATH", "more folders for linking native kernels"),
    ("OCCA_LDFLAGS", "flags for linking CPU kernels"),
    ("OCCA_CUDA_COMPILER", "an nvcc, whose toolkit's NVRTC is to be used"),
    ("OCCA_CUDA_COMPILER_FLAGS", "nvcc or NVRTC flags"),
    ("OCCA_HIP_COMPILER", "a hipcc, whose ROCm is to be used"),
    ("OCCA_HIP_COMPILER_FLAGS", "hipcc or hipRTC flags"),
    ("OCCA_OPENCL_COMPILER_FLAGS", "OpenCL build options"),
    ("OCCA_OPENCL_C_VERSION", "the version of OpenCL C, such as 2.0"),
    ("OCCA_DPCPP_COMPILER", "the SYCL compiler"),
    ("OCCA_DPCPP_COMPILER_FLAGS", "flags for the SYCL compiler"),
    ("OCCA_DPCPP_LINKER_FLAGS", "flags for linking SYCL kernels"),
    ("CUDA_HOME", "the CUDA toolkit"),
    ("ROCM_PATH", "the ROCm installation"),
    ("ONEAPI_ROOT", "the oneAPI installation"),
];

#[cfg(test)]
fn main() -> std::process::ExitCode {
    okl_testing::main()
}
