//! The compiled half of the Python package: the launch path, and the handles that its classes wrap.
//!
//! What users see, with its documentation, is in `python/okl`. `_native.pyi` there declares this module.

mod arguments;
mod array;
mod device;
mod dlpack;
mod dtypes;
mod foreign;
mod interrupt;
mod kernel;
mod lock;
mod ordering;
mod recording;
mod report;
mod stream;
mod tuner;

/// The compiled half of the package. Nothing in it is public.
#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        array::Array,
        device::{Device, devices},
        dtypes::c_type,
        kernel::Kernel,
        recording::Recording,
        stream::Stream,
        tuner::Tuner,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `okl` command, and gives its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
        py.detach(|| okl::run(words))
    }
}
