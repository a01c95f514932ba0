//! Hands the runtime's errors and log messages to Python.

use std::mem;
use std::sync::{Mutex, PoisonError};

use log::{Level, LevelFilter};
use occa_runtime::{Diagnostic, Error, Severity};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyValueError};
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(okl._errors, ArgumentError);
import_exception!(okl._errors, BuildError);
import_exception!(okl._errors, CheckError);
import_exception!(okl._errors, OklError);
import_exception!(okl._errors, UnavailableError);

/// Passes on what was logged during a call into the runtime, and then raises that call's error.
pub fn outcome<R>(py: Python<'_>, result: occa_runtime::Result<R>) -> PyResult<R> {
    flush_log(py)?;
    result.map_err(exception)
}

/// As [`outcome`], for a build. A limit that a build exceeds is a fault of its source.
pub fn build_outcome<R>(py: Python<'_>, result: occa_runtime::Result<R>) -> PyResult<R> {
    flush_log(py)?;
    result.map_err(|error| match error {
        Error::Limit { .. } => BuildError::new_err(error.to_string()),
        other => exception(other),
    })
}

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Diagnostics { diagnostics, .. } => {
            let first_error = diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error);
            let (path, line) = first_error.and_then(place).unzip();
            BuildError::new_err((message, path, line))
        }
        Error::Compiler { .. } | Error::NoSuchKernel { .. } => BuildError::new_err(message),
        Error::Argument { .. } => ArgumentError::new_err(message),
        Error::Findings { .. } => CheckError::new_err(message),
        Error::Unavailable { .. } => UnavailableError::new_err(message),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::Invalid(_) => PyValueError::new_err(message),
        // Python chooses the subclass, such as `FileNotFoundError`, by the number.
        Error::Io { path, cause, .. } => match cause.raw_os_error() {
            Some(number) => PyOSError::new_err((number, cause.kind().to_string(), path.into_os_string())),
            None => PyOSError::new_err(message),
        },
        _ => OklError::new_err(message),
    }
}

/// The file and line that a diagnostic blames.
pub fn place(diagnostic: &Diagnostic) -> Option<(String, u32)> {
    let range = diagnostic.range.as_ref()?;
    Some((range.path.clone(), range.line))
}

/// Keeps messages for later, since the runtime logs under a device's mutex and from threads of its own.
struct Logger(Mutex<Vec<(Level, String)>>);

static LOGGER: Logger = Logger(Mutex::new(Vec::new()));

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let message = (record.level(), record.args().to_string());
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(message);
    }

    fn flush(&self) {}
}

/// It is not done on import, since the `okl` command sets a logger of its own.
pub fn start_logging() {
    if log::set_logger(&LOGGER).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

pub fn flush_log(py: Python<'_>) -> PyResult<()> {
    let messages = mem::take(&mut *LOGGER.0.lock().unwrap_or_else(PoisonError::into_inner));
    for (level, message) in messages {
        let function = match level {
            Level::Error | Level::Warn => "warn",
            Level::Info => "log_info",
            Level::Debug | Level::Trace => "log_debug",
        };
        py.import("okl._report")?.call_method1(function, (message,))?;
    }
    Ok(())
}
