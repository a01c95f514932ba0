//! `FILE [KERNEL] [name=value]...`, which `run`, `bench`, `tune` and `check` all take.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use occa_runtime::{Binary, Device, Job, Kernel, Options, Signature};

use crate::flags::BuildFlags;
use crate::process::{Printing, hosting_kernels};
use crate::report::{self, Malformed};
use crate::values::Values;

pub const VALUES_HELP: &str = "\
Values:
  2.5, -3, 1e6    a number
  [1,2,3]         an array, or a vector or struct by value
  [x=1,y=2.5]     a struct by its fields; their names may be left out
  1+2i            a complex number
  zeros:N         N zeros; N may be arithmetic on other arguments, such as n*n
  ones:N          N ones
  iota:N          0, 1, ..., N - 1
  random:N        floats in [0, 1), or integers below N; the same in every run
  bytes:N         N bytes of zero, for a type from a system header
  null            a null pointer
  PATH.npy        a NumPy file";

#[derive(Args)]
pub struct Invocation {
    #[command(flatten)]
    pub build: BuildFlags,
    /// An OKL file
    // The positions are stated, since a command that rewords an argument's help moves it to the end.
    #[arg(index = 1)]
    pub file: PathBuf,
    /// The kernel's name, if the file has several, then a value for each parameter
    #[arg(index = 2, value_name = "KERNEL | name=value")]
    words: Vec<String>,
}

impl Invocation {
    pub fn kernel_name(&self) -> Option<&String> {
        self.words.first().filter(|word| !word.contains('='))
    }

    /// Each name with the text of its value.
    pub fn assignments(&self) -> Result<Vec<(&str, &str)>, Malformed> {
        let mut assignments = Vec::new();
        let words = if self.kernel_name().is_some() { &self.words[1..] } else { &self.words };
        for word in words {
            let Some((name, value)) = word.split_once('=').filter(|(name, _)| !name.is_empty()) else {
                return Err(Malformed(format!(
                    "`{word}` is not of the form name=value; quote a value that has spaces"
                )));
            };
            if assignments.iter().any(|(earlier, _)| *earlier == name) {
                return Err(Malformed(format!("`{name}` is given twice")));
            }
            assignments.push((name, value));
        }
        Ok(assignments)
    }

    pub fn job(&self, options: &Options) -> Job {
        let job = Job::new(&self.file, options);
        match self.kernel_name() {
            Some(name) => job.kernel(name),
            None => job,
        }
    }

    /// The signature of the kernel that was named, or else of the only one.
    pub fn signature(&self, binary: &Binary) -> Result<Signature> {
        let file = self.file.display();
        let mut signatures = binary.signatures();
        if let Some(name) = self.kernel_name() {
            signatures.retain(|signature| signature.name() == name);
        }
        match signatures.as_slice() {
            [only] => Ok(only.clone()),
            [] => bail!("{file} has no OKL kernel"),
            several => {
                let names: Vec<_> = several.iter().map(Signature::name).collect();
                bail!("{file} has {} kernels; after it, name one of: {}", names.len(), names.join(", "))
            }
        }
    }

    /// Builds the kernel, or takes it from the cache, and prints its warnings.
    pub fn build(&self, device: &Device) -> Result<(Kernel, Signature)> {
        let binary = device.compiler().compile(&self.job(&self.build.options()?))?;
        report::warnings(binary.warnings());
        let signature = self.signature(&binary)?;
        Ok((device.load(&binary)?.kernel(signature.name())?, signature))
    }

    /// Builds the kernel and puts its arguments on the device.
    pub fn prepare(&self, device: &Device) -> Result<Call> {
        let assignments = self.assignments()?;
        let (kernel, signature) = self.build(device)?;
        Ok(Call { kernel, values: Values::new(device, &signature, &assignments)? })
    }
}

/// A kernel with its arguments.
pub struct Call {
    pub kernel: Kernel,
    pub values: Values,
}

impl Call {
    /// Launches it once and waits for it.
    pub fn run(&self, printing: Printing) -> Result<()> {
        let device = self.kernel.device();
        hosting_kernels(&device, printing, || {
            // SAFETY: whoever gives the values vouches that the kernel stays within them, as with any C program.
            unsafe { self.kernel.launch(&self.values.arguments()) }?;
            Ok(device.finish()?)
        })
    }
}
