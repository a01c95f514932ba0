//! Building and launching a kernel.

use std::path::PathBuf;
use std::sync::Arc;

use occa_runtime::{Job, Options, Source};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arguments::{Parameters, with_args};
use crate::device::Device;
use crate::lock::Guarded;
use crate::{interrupt, recording, report};

/// An `okl._recipe.Recipe`.
#[derive(FromPyObject)]
struct Recipe {
    path: PathBuf,
    text: Option<String>,
    name: String,
    properties: String,
    defines: Vec<(String, String)>,
    include_paths: Vec<PathBuf>,
    compiler_flags: Option<String>,
}

impl Recipe {
    fn source(&self) -> Source {
        match &self.text {
            Some(text) => Source::text(&self.path, text.as_str()),
            None => Source::file(&self.path),
        }
    }

    fn options(&self) -> occa_runtime::Result<Options> {
        let mut options = Options::parse(&self.properties)?;
        for (name, value) in &self.defines {
            options = options.define(name, value);
        }
        for folder in &self.include_paths {
            options = options.include_path(folder);
        }
        if let Some(flags) = &self.compiler_flags {
            options = options.compiler_flags(flags);
        }
        Ok(options)
    }
}

#[pyclass(frozen, subclass, module = "okl._native")]
pub struct Kernel {
    pub kernel: Arc<Guarded<occa_runtime::Kernel>>,
    pub parameters: Parameters,
    pub source: Source,
    pub options: Options,
    /// Each warning of the build, with the file and line that it blames.
    #[pyo3(get, name = "_warnings")]
    warnings: Vec<(String, Option<(String, u32)>)>,
}

#[pymethods]
impl Kernel {
    #[new]
    fn new(py: Python<'_>, device: &Device, recipe: Recipe) -> PyResult<Self> {
        let device = &device.shared;
        let source = recipe.source();
        let options = report::outcome(py, recipe.options())?;

        let job = Job::new(&source, &options).kernel(&recipe.name);
        let compiler = device.compiler.clone();
        let compiled = interrupt::abandoning(py, move || compiler.compile(&job))?;
        let binary = report::build_outcome(py, compiled)?;

        let (signature, kernel) = device.run(py, |state| {
            let kernel = state.device.load(&binary)?.kernel(&recipe.name)?;
            Ok((kernel.signature().cloned(), Guarded::new(state, kernel)))
        })?;
        let Some(signature) = signature else {
            return Err(PyValueError::new_err("a native kernel has no signature to check its arguments against"));
        };
        let warnings = binary.diagnostics().iter().map(|warning| (warning.to_string(), report::place(warning)));
        Ok(Self {
            kernel: Arc::new(kernel),
            parameters: Parameters::new(signature, device),
            source,
            options,
            warnings: warnings.collect(),
        })
    }

    /// Launches the kernel.
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__(&self, py: Python<'_>, args: &Bound<'_, PyTuple>, kwargs: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        let device = self.kernel.device();
        let objects = self.parameters.in_order(args, kwargs)?;
        let mut values = self.parameters.bind(&objects)?;
        if recording::is_open(device) {
            recording::add_launch(&self.kernel, &objects, values);
            return Ok(());
        }
        device.run(py, |state| {
            state.submit(&mut values, |state, values| {
                // SAFETY: the manual tells users that a kernel can index out of bounds, as in C.
                with_args(state, values, |args| unsafe { self.kernel.get(state).launch(args) })
            })
        })
    }

    fn _time(&self, py: Python<'_>, args: &Bound<'_, PyTuple>, kwargs: &Bound<'_, PyDict>) -> PyResult<f64> {
        let device = self.kernel.device();
        recording::refuse(device, "time a kernel")?;
        let mut values = self.parameters.bind(&self.parameters.in_order(args, Some(kwargs))?)?;
        let times = device.run(py, |state| {
            state.submit(&mut values, |state, values| {
                // SAFETY: as for a launch.
                with_args(state, values, |args| unsafe { self.kernel.get(state).time_blocks(args) })
            })
        })?;
        Ok(times.iter().map(|time| time.duration.as_secs_f64()).sum())
    }

    #[getter]
    fn _signature(&self) -> String {
        self.parameters.signature.to_string()
    }
}
