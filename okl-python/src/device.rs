//! Opening a device.

use std::sync::Arc;

use occa_runtime::Mode;
use pyo3::prelude::*;

use crate::lock::SharedDevice;
use crate::{recording, report};

#[pyclass(frozen, module = "okl._native")]
pub struct Device {
    pub shared: Arc<SharedDevice>,
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, properties: Option<&str>) -> PyResult<Self> {
        report::start_logging();
        let opened = py.detach(|| {
            let device = match properties {
                Some(properties) => occa_runtime::Device::open(properties)?,
                None => occa_runtime::Device::best()?,
            };
            SharedDevice::new(device)
        });
        Ok(Self { shared: report::outcome(py, opened)? })
    }

    #[getter]
    fn mode(&self) -> &str {
        self.shared.info.mode.name()
    }

    #[getter]
    fn name(&self) -> &str {
        &self.shared.info.name
    }

    #[getter]
    fn properties(&self) -> String {
        self.shared.info.properties()
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        recording::refuse(&self.shared, "wait for the device")?;
        self.shared.run(py, |state| state.streams.finish(&state.device))
    }
}

/// The properties of every device of this machine.
#[pyfunction]
pub fn devices(py: Python<'_>) -> PyResult<Vec<String>> {
    report::start_logging();
    let mut found = Vec::new();
    for mode in Mode::ALL {
        match py.detach(|| mode.devices()) {
            Ok(devices) => found.extend(devices.iter().map(|device| device.properties())),
            Err(error) => log::info!("{error}"),
        }
    }
    report::flush_log(py)?;
    Ok(found)
}
