//! `okl run`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::Value;

use crate::flags::DeviceFlags;
use crate::invocation::{Invocation, VALUES_HELP};
use crate::process::Printing;
use crate::report;
use crate::values::{Buffer, Values};

#[derive(Args)]
#[command(after_help = VALUES_HELP)]
pub struct Run {
    #[command(flatten)]
    device: DeviceFlags,
    #[command(flatten)]
    invocation: Invocation,
    /// Print every array whole, as one JSON object
    #[arg(long)]
    json: bool,
    /// Save an array after the run
    #[arg(long, value_name = "name=PATH.npy", value_parser = destination)]
    save: Vec<(String, PathBuf)>,
}

fn destination(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((name, path)) if path.ends_with(".npy") => Ok((name.into(), path.into())),
        _ => Err("give an array's name and a .npy file, as in out=out.npy"),
    }
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let device = self.device.open("running on")?;
        let call = self.invocation.prepare(&device)?;
        // A misspelt name is reported before the kernel runs.
        let mut to_save = Vec::new();
        for (name, path) in &self.save {
            let Some(buffer) = call.values.array(name) else { bail!("cannot save: `{name}` is not an array argument") };
            to_save.push((buffer, path));
        }

        call.run(if self.json { Printing::Stderr } else { Printing::Stdout })?;
        for (buffer, path) in to_save {
            buffer.save(path)?;
        }
        if self.json { print_json(&call.values) } else { print_briefly(&call.values) }
    }
}

fn print_briefly(values: &Values) -> Result<()> {
    for (name, buffer) in values.outputs() {
        report::print(format_args!("{name} = {}\n", buffer.download()?.brief()))?;
    }
    Ok(())
}

/// The text is written as it is made, since it is many times the size of the arrays.
fn print_json(values: &Values) -> Result<()> {
    let mut arrays = Vec::new();
    for (parameter, buffer) in values.pointers() {
        arrays.push((parameter.name(), buffer.map(Buffer::download).transpose()?));
    }
    report::print(fmt::from_fn(|f| {
        f.write_str("{")?;
        for (position, (name, array)) in arrays.iter().enumerate() {
            write!(f, "{}{}: ", if position == 0 { "" } else { ", " }, Value::from(*name))?;
            match array {
                Some(array) => array.write_json(f)?,
                None => f.write_str("null")?,
            }
        }
        f.write_str("}\n")
    }))
}
