//! The one error type, and warnings.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use okl_codegen::{PlanError, Refusal};

use crate::{Diagnostic, Mode};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. `Debug` shows the same text as `Display`, so that `unwrap` and `main` print it readably.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A driver, a compiler or a device is missing.
    #[error("{mode} is not available: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The back end that needs it.
        mode: Mode,
        /// What was looked for, and how to get it.
        reason: String,
    },
    /// A file or folder could not be used.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// Its path.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The OKL source has errors.
    #[error("{text}")]
    #[non_exhaustive]
    Diagnostics {
        /// Shows each with its line, and already starts with `error`.
        text: String,
        /// The same errors as values, with the file's warnings among them.
        diagnostics: Vec<Diagnostic>,
    },
    /// The back end's compiler failed.
    #[error("{compiler} failed:\n{log}")]
    #[non_exhaustive]
    Compiler {
        /// Its name.
        compiler: String,
        /// What it printed.
        log: String,
    },
    /// The source has no kernel of that name.
    #[error("no kernel is named `{wanted}`{}", alternatives(found))]
    #[non_exhaustive]
    NoSuchKernel {
        /// The name asked for.
        wanted: String,
        /// The kernels that there are, if they are known.
        found: Vec<String>,
    },
    /// An argument does not suit its parameter.
    #[error("argument `{parameter}` of `{kernel}`: {problem}")]
    #[non_exhaustive]
    Argument {
        /// The kernel's name.
        kernel: String,
        /// The parameter's name or, for a native kernel, its position from 1.
        parameter: String,
        /// What is wrong.
        problem: String,
    },
    /// A kernel's host code did something undefined with these arguments, such as dividing by zero.
    #[error("{message}")]
    #[non_exhaustive]
    HostCode {
        /// Where, and what.
        message: String,
    },
    /// An `assert` failed in an `@outer` loop. The launch's results are unfinished, but the device is still usable.
    #[error("{message}")]
    #[non_exhaustive]
    Assertion {
        /// Shows its line, and already starts with `error`.
        message: String,
    },
    /// On a [`Mode::Check`] device, a launch was at fault.
    #[error("{}", findings.join("\n\n"))]
    #[non_exhaustive]
    Findings {
        /// Each shows its lines, and starts with `error` and its kind, as in `error[race]`.
        findings: Vec<String>,
        /// The same findings as values, each with its kind as its code.
        diagnostics: Vec<Diagnostic>,
    },
    /// A kernel needs more than the device has.
    #[error("{what} is {wanted}, but the limit is {limit}")]
    #[non_exhaustive]
    Limit {
        /// The quantity, and where it is asked for.
        what: String,
        /// What the kernel needs.
        wanted: u64,
        /// What the device allows.
        limit: u64,
    },
    /// An allocation failed. The device is still usable.
    #[error("out of memory: cannot allocate {bytes} bytes")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size asked for, or `u64::MAX` if it is larger than that.
        bytes: u64,
    },
    /// Memory was used while a [`Mapping`](crate::Mapping) of it exists.
    #[error("the memory is mapped: drop its mapping first")]
    Mapped,
    /// Exported bytes are damaged, from a later release, or built for another target.
    #[error("cannot load the binary: {0}")]
    Binary(String),
    /// The request makes no sense: a bad property string, a range out of bounds, lengths that differ.
    #[error("{0}")]
    Invalid(String),
    /// The driver reported a failure.
    #[error("{call} failed: {message}")]
    #[non_exhaustive]
    Driver {
        /// The driver's function.
        call: &'static str,
        /// What it said.
        message: String,
    },
}

fn alternatives(found: &[String]) -> String {
    if found.is_empty() { String::new() } else { format!("; the file has: {}", found.join(", ")) }
}

impl Error {
    /// Whether a build failed for what its source says, so that another kernel of the file may still build.
    #[doc(hidden)]
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Diagnostics { .. } | Self::Compiler { .. } | Self::Limit { .. })
    }

    /// What it has to say about lines of OKL source. Most kinds of error have nothing.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Diagnostics { diagnostics, .. } | Self::Findings { diagnostics, .. } => diagnostics,
            _ => &[],
        }
    }

    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }

    pub(crate) fn driver(call: &'static str, message: impl ToString) -> Self {
        Self::Driver { call, message: message.to_string() }
    }

    pub(crate) fn out_of_memory(bytes: usize) -> Self {
        Self::OutOfMemory { bytes: bytes as u64 }
    }

    pub(crate) fn findings(diagnostics: Vec<Diagnostic>) -> Self {
        Self::Findings { findings: diagnostics.iter().map(Diagnostic::to_string).collect(), diagnostics }
    }

    pub(crate) fn refused(refusal: Refusal) -> Self {
        let text = refusal.to_string();
        match refusal {
            Refusal::NoSuchKernel { wanted, found } => Self::NoSuchKernel { wanted, found },
            Refusal::Diagnostics(diagnostics) => Self::Diagnostics { text, diagnostics },
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Carries an [`Error`] through the plan's evaluator, so that `PlanError` stays out of the public interface.
pub(crate) struct LaunchError(pub Error);

impl From<PlanError> for LaunchError {
    fn from(error: PlanError) -> Self {
        Self(Error::HostCode { message: error.to_string() })
    }
}

/// Fails with [`Error::Limit`] if `wanted` is over `limit`.
#[inline]
pub(crate) fn within_limit(wanted: u64, limit: u64, what: impl FnOnce() -> String) -> Result<()> {
    if wanted > limit {
        return Err(Error::Limit { what: what(), wanted, limit });
    }
    Ok(())
}

/// Logs a warning the first time that this process meets it, since a program may make hundreds of builds alike.
pub(crate) fn warn_once(message: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_new = SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone());
    if is_new {
        log::warn!("{message}");
    }
}
