//! The meaning of OCCA's device properties.

use super::Options;
use super::properties::{flatten, warn_of_typo};
use super::settings::variable;
use crate::{Error, Mode, Result};

const DEVICE_KEYS: &[&str] = &["mode", "modes", "device_id", "platform_id", "kernel", "verbose"];

/// Which device to open.
#[derive(Debug)]
pub(crate) struct DeviceSpec {
    pub mode: Mode,
    /// By default the first that has a GPU, if any has.
    pub platform_id: Option<usize>,
    pub device_id: usize,
    /// What every build on it starts from.
    pub kernel: Options,
}

impl DeviceSpec {
    /// Reads a mode's name or a property string.
    pub fn parse(text: &str) -> Result<Self> {
        if !text.contains([':', '{']) {
            return Ok(Self::first(text.trim().parse()?));
        }
        let properties = flatten(text)?;
        let Some(mode) = properties.iter().rfind(|property| property.key == "mode") else {
            return Err(Error::Invalid("the properties need a mode, as in {mode: 'Serial'}".into()));
        };

        let mut spec = Self::first(mode.text()?.parse()?);
        for mut property in properties {
            if property.mode.is_some_and(|only| only != spec.mode) {
                continue;
            }
            if let Some(inner) = property.key.strip_prefix("kernel/") {
                property.key = inner.into();
                property.add_to(&mut spec.kernel)?;
                continue;
            }
            match property.key.as_str() {
                "platform_id" => spec.platform_id = Some(property.number()?),
                "device_id" => spec.device_id = property.number()?,
                "verbose" => property.add_to(&mut spec.kernel)?,
                key => warn_of_typo(key, DEVICE_KEYS),
            }
        }
        Ok(spec)
    }

    /// The Check device in its place, if `OKL_CHECK` asks for that.
    pub fn or_checked(self) -> Result<Self> {
        let kernel = match variable("OKL_CHECK").as_deref() {
            None | Some("0") => return Ok(self),
            Some("1") => self.kernel,
            Some("nan") => self.kernel.check_nan(true),
            Some(other) => return Err(Error::Invalid(format!("OKL_CHECK must be 0, 1 or nan, not `{other}`"))),
        };
        Ok(Self { kernel, ..Self::first(Mode::Check) })
    }

    fn first(mode: Mode) -> Self {
        Self { mode, platform_id: None, device_id: 0, kernel: Options::new() }
    }
}
