//! `okl run`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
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
    text.split_once('=')
        .filter(|(_, path)| path.ends_with(".npy"))
        .map(|(name, path)| (name.into(), path.into()))
        .ok_or("give an array's name and a .npy file, as in out=out.npy")
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let call = self.invocation.prepare(&self.device.open("running on")?)?;
        let saved = self.save.iter().map(|(name, _)| {
            let buffer =
                call.values.pointers().find_map(|(parameter, buffer)| buffer.filter(|_| parameter.name() == name));
            buffer.with_context(|| format!("cannot save: `{name}` is not an array argument"))
        });
        let saved = saved.collect::<Result<Vec<_>>>()?;
        call.run(if self.json { Printing::Stderr } else { Printing::Stdout })?;
        saved.into_iter().zip(&self.save).try_for_each(|(buffer, (_, path))| buffer.save(path))?;
        if self.json { print_json(&call.values) } else { print_briefly(&call.values) }
    }
}

fn print_briefly(values: &Values) -> Result<()> {
    values
        .outputs()
        .try_for_each(|(name, buffer)| report::print(format_args!("{name} = {}\n", buffer.download()?.brief())))
}

fn print_json(values: &Values) -> Result<()> {
    let arrays =
        values.pointers().map(|(parameter, buffer)| Ok((parameter.name(), buffer.map(Buffer::download).transpose()?)));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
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
