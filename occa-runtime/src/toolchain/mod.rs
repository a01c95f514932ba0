//! The back ends' compilers: source text in, machine code out.

mod cxx;
mod nvcc_flags;
pub(crate) mod processor;
mod rtc;
pub(crate) mod search;
mod vendor;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use cxx::{NATIVE, SPIR_V};
pub(crate) use vendor::Toolkit;

use crate::options::Settings;
use crate::{Error, Mode, Result};

/// A compiler for one architecture.
pub(crate) trait Toolchain: Send + Sync {
    /// Finds the compiler and works out its flags. A cache hit does this too, so it starts and loads nothing.
    fn prepare(&self, settings: &Settings) -> Result<Recipe>;

    /// Slow work that the first compile needs, and that can run beside the translation.
    fn pending_load(&self) -> Option<Box<dyn FnOnce() + Send + '_>> {
        None
    }

    fn compile(&self, recipe: &Recipe, unit: &Unit<'_>) -> Result<Output>;
}

/// All about the compiler that its output depends on.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Recipe {
    /// The program or library.
    pub tool: PathBuf,
    /// Changes when the tool is replaced, or would target something else.
    pub identity: String,
    pub flags: Vec<String>,
    /// Flags that come after the source file.
    pub linker_flags: Vec<String>,
}

impl Recipe {
    /// For generated code, whose macros are expanded already: a `-D` could only hit a name that it was not meant for.
    /// Those that a system header may be waiting for are kept.
    pub fn for_generated(&self, text: &str) -> Self {
        if text.lines().any(|line| line.starts_with("#include") && !line.contains("<sycl/")) {
            return self.clone();
        }
        let (mut flags, mut given) = (Vec::new(), self.flags.iter());
        while let Some(flag) = given.next() {
            let define = if flag == "-D" { given.next().map(String::as_str) } else { flag.strip_prefix("-D") };
            match define {
                None => flags.push(flag.clone()),
                Some(define) if define.starts_with('_') || define.starts_with("SYCL") => {
                    flags.push(format!("-D{define}"))
                }
                Some(_) => {}
            }
        }
        Self { flags, ..self.clone() }
    }
}

/// One text to compile.
pub(crate) struct Unit<'a> {
    pub text: &'a str,
    pub include_folders: &'a [PathBuf],
    /// A hash of the text, the files that it includes, and the recipe.
    pub fingerprint: String,
    pub settings: &'a Settings,
}

#[derive(Default)]
pub(crate) struct Output {
    pub code: Vec<u8>,
    pub log: String,
    /// What a processor needs to run the code.
    pub features: Vec<String>,
}

pub(crate) fn for_architecture(mode: Mode, architecture: &str) -> Result<Arc<dyn Toolchain>> {
    Ok(match mode {
        Mode::Serial | Mode::OpenMp | Mode::Check | Mode::Sycl => Arc::new(cxx::Cxx::new(mode, architecture)?),
        Mode::Cuda | Mode::Hip => {
            Toolkit::of(mode).check_architecture(architecture)?;
            Toolkit::of(mode).compiler_for(architecture)
        }
        Mode::OpenCl => {
            return Err(Error::Invalid(
                "OpenCL builds only for a device that is present, not for an architecture".into(),
            ));
        }
    })
}

/// The most `@shared` memory that a block may declare, as far as the architecture tells.
pub(crate) fn shared_limit(mode: Mode, architecture: &str) -> u64 {
    match mode {
        // It lives on the stack, of which a thread may have only 2 MiB.
        Mode::Serial | Mode::OpenMp | Mode::Check => 1 << 20,
        Mode::Cuda => 48 << 10,
        Mode::Hip if architecture.starts_with("gfx950") => 160 << 10,
        Mode::Hip => 64 << 10,
        Mode::OpenCl | Mode::Sycl => u64::MAX,
    }
}

impl Unit<'_> {
    /// Logs the compiler's command line.
    pub fn announce(&self, recipe: &Recipe, flags: &[String]) {
        self.settings.log_detail(format_args!("running {} {}", recipe.tool.display(), flags.join(" ")));
    }

    pub fn include_flags(&self) -> impl Iterator<Item = String> {
        self.include_folders.iter().map(|folder| format!("-I{}", folder.display()))
    }
}
