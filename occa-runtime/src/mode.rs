//! The back ends, by name.

use std::fmt;
use std::str::FromStr;

use okl_codegen::Target;

use crate::{DeviceInfo, Error, Result, backend};

/// A back end. It parses from OCCA's name for it, in any letter case.
///
/// ```
/// # use occa_runtime::Mode;
/// assert_eq!("cuda".parse::<Mode>()?, Mode::Cuda);
/// for mode in [Mode::Serial, Mode::Cuda] {
///     match mode.devices() {
///         Ok(devices) => devices.iter().for_each(|device| println!("{mode}: {}", device.name)),
///         Err(why) => println!("{why}"),
///     }
/// }
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// One CPU core.
    Serial,
    /// All CPU cores.
    OpenMp,
    /// An NVIDIA GPU.
    Cuda,
    /// An AMD GPU.
    Hip,
    /// Any device with an OpenCL 1.2 driver.
    OpenCl,
    /// Any device of a SYCL 2020 compiler. Also named `dpcpp`.
    Sycl,
    /// One CPU core, with every access checked. A launch that races or strays fails with [`Error::Findings`], and does
    /// no harm to the process. With `OKL_CHECK=1` in the environment, every device that is opened is of this mode.
    Check,
}

impl Mode {
    /// Every back end, whether or not this machine can run it. [`Check`](Self::Check) is a way to run Serial.
    pub const ALL: &[Self] = &[Self::Serial, Self::OpenMp, Self::Cuda, Self::Hip, Self::OpenCl, Self::Sycl];

    /// Its usual spelling.
    pub fn name(self) -> &'static str {
        match self {
            Self::Serial => "Serial",
            Self::OpenMp => "OpenMP",
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
            Self::OpenCl => "OpenCL",
            Self::Sycl => "SYCL",
            Self::Check => "Check",
        }
    }

    /// Its devices on this machine. If there is none, the error says what was looked for and how to get it.
    pub fn devices(self) -> Result<Vec<DeviceInfo>> {
        backend::devices(self)
    }

    pub(crate) fn target(self) -> Target {
        match self {
            Self::Serial | Self::Check => Target::SERIAL,
            Self::OpenMp => Target::OPENMP,
            Self::Cuda => Target::CUDA,
            Self::Hip => Target::HIP,
            Self::OpenCl => Target::OPENCL,
            Self::Sycl => Target::SYCL,
        }
    }

    /// Whether kernels run on the calling thread, in its memory, and are finished when the launch returns.
    pub(crate) fn is_host(self) -> bool {
        matches!(self, Self::Serial | Self::OpenMp | Self::Check)
    }

    /// Whether its compiler is a program that we start, and not a library.
    pub(crate) fn runs_a_compiler(self) -> bool {
        self.is_host() || self == Self::Sycl
    }

    pub(crate) fn unavailable(self, reason: impl Into<String>) -> Error {
        Error::Unavailable { mode: self, reason: reason.into() }
    }
}

/// Stores a mode by its name, so that serde stays out of the public interface.
pub(crate) mod by_name {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(mode: &super::Mode, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(mode.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<super::Mode, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if name.eq_ignore_ascii_case("dpcpp") {
            return Ok(Self::Sycl);
        }
        for &mode in Self::ALL.iter().chain(&[Self::Check]) {
            if mode.name().eq_ignore_ascii_case(name) {
                return Ok(mode);
            }
        }
        let names: Vec<_> = Self::ALL.iter().map(|mode| mode.name()).collect();
        Err(Error::Invalid(format!("there is no mode `{name}`; the modes are {}", names.join(", "))))
    }
}

impl AsRef<str> for Mode {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
