//! The flags that several commands share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use occa_runtime::{Device, Mode, Options};

use crate::report;

pub const MODE_HELP: &str = "Serial, OpenMP, CUDA, HIP, OpenCL or SYCL, in any letter case";

/// How to build.
#[derive(Args)]
pub struct BuildFlags {
    /// Define a macro; with no value it is empty
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]", value_parser = define)]
    define: Vec<(String, String)>,
    /// Add a folder for #include to search
    #[arg(short = 'I', long, value_name = "DIR")]
    include_path: Vec<PathBuf>,
    /// Make occa://NAME/ stand for a folder
    #[arg(long, value_name = "NAME=DIR", value_parser = library)]
    library: Vec<(String, PathBuf)>,
    /// OCCA's kernel properties, such as "{compiler_flags: '-O2'}"
    #[arg(short, long, value_name = "PROPS")]
    kernel_props: Vec<String>,
}

fn define(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    if name.trim().is_empty() { Err("a macro needs a name") } else { Ok((name.into(), value.into())) }
}

fn library(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((name, folder)) if !name.is_empty() && !name.contains('/') => Ok((name.into(), folder.into())),
        _ => Err("give a name with no `/`, then `=` and a folder"),
    }
}

impl BuildFlags {
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::new();
        for folder in &self.include_path {
            options = options.include_path(folder);
        }
        for (name, folder) in &self.library {
            options = options.library(name, folder);
        }
        for properties in &self.kernel_props {
            options = options.merge(&Options::parse(properties).context("in the kernel properties")?);
        }
        for (name, value) in &self.define {
            options = options.define(name, value);
        }
        Ok(options)
    }
}

/// Where to run.
#[derive(Args)]
pub struct DeviceFlags {
    #[arg(short, long, help = format!("{MODE_HELP} [default: the best device present]"))]
    mode: Option<Mode>,
    /// OCCA's device properties, such as "{mode: 'CUDA', device_id: 1}"
    #[arg(short, long, value_name = "PROPS", conflicts_with = "mode")]
    device_props: Vec<String>,
}

impl DeviceFlags {
    /// What [`Device::open`] takes, if a device was chosen.
    pub fn properties(&self) -> Option<String> {
        match self.device_props.as_slice() {
            [] => self.mode.map(|mode| mode.to_string()),
            [one] => Some(one.clone()),
            // Of two members with one key, the later wins.
            several => {
                let members = several.iter().map(|text| members(text)).filter(|members| !members.is_empty());
                Some(members.collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// Opens the chosen device, or else the best one, saying what it is `doing` there.
    pub fn open(&self, doing: &str) -> Result<Device> {
        let Some(properties) = self.properties() else {
            let device = Device::best()?;
            report::say(format_args!("note: {doing} {}", device.info()));
            return Ok(device);
        };
        Ok(Device::open(properties)?)
    }
}

/// A mode's name or a property string, as the members that go between an object's braces.
fn members(text: &str) -> String {
    if let Ok(mode) = text.trim().parse::<Mode>() {
        return format!("mode: '{mode}'");
    }
    let within_braces = text.trim().strip_prefix('{').and_then(|text| text.strip_suffix('}'));
    within_braces.unwrap_or(text).trim().trim_end_matches(',').into()
}
