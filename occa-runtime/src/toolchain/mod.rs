//! The back ends' compilers: source text in, machine code out.

mod architecture;
mod cxx;
pub(crate) mod processor;
mod rtc;
pub(crate) mod search;
mod vectors;
mod vendor;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use cxx::{NATIVE, SPIR_V};
pub(crate) use vectors::vector_bytes;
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

    /// The most bytes of arguments that it allows an entry point, if its target does not say.
    fn max_parameter_bytes(&self) -> Option<u64> {
        None
    }

    /// The same compiler, for another architecture.
    fn retargeted(&self, _architecture: &str) -> Result<Arc<dyn Toolchain>> {
        Err(needs_a_device())
    }
}

/// All about the compiler that its output depends on.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Recipe {
    /// The program or library.
    pub tool: PathBuf,
    /// Changes when the tool is replaced, or would target something else.
    pub identity: String,
    /// The words that follow the program in the user's command, as `g++` does in `ccache g++`.
    pub arguments: Vec<String>,
    pub flags: Vec<String>,
    /// Flags that come after the source file.
    pub linker_flags: Vec<String>,
}

impl Recipe {
    /// The user's flags were written for other code, and a few of them would break ours.
    pub fn for_generated(&self, text: &str) -> Self {
        let includes_headers = text.lines().any(|line| line.starts_with("#include") && !line.contains("<sycl/"));
        let mut flags = Vec::new();
        let mut given = self.flags.iter();
        while let Some(flag) = given.next() {
            let define = if flag == "-D" { given.next().map(String::as_str) } else { flag.strip_prefix("-D") };
            if let Some(define) = define {
                // The macros are expanded already, so only a system header can still be waiting for one.
                if includes_headers || define.starts_with('_') || define.starts_with("SYCL") {
                    flags.push(format!("-D{define}"));
                }
            } else if !is_unfit_for_generated(flag) {
                flags.push(at_least_cxx17(flag));
            }
        }
        Self { flags, ..self.clone() }
    }
}

/// Users cannot mend a warning in generated code, and its entry points must be visible.
fn is_unfit_for_generated(flag: &str) -> bool {
    flag.starts_with("-Werror") || flag == "-pedantic-errors" || flag.starts_with("-fvisibility=")
}

/// Raises a flag such as `-std=c++11` to the standard in which generated code is written.
fn at_least_cxx17(flag: &str) -> String {
    let names_standard = flag.trim_start_matches('-').starts_with("std=");
    match flag.split_once("++") {
        Some((start, "98" | "03" | "0x" | "11" | "1y" | "14")) if names_standard => format!("{start}++17"),
        _ => flag.into(),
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
    match mode {
        Mode::Serial | Mode::OpenMp | Mode::Check | Mode::Sycl => Ok(Arc::new(cxx::Cxx::new(mode, architecture)?)),
        Mode::Cuda | Mode::Hip => {
            let toolkit = Toolkit::of(mode);
            toolkit.check_architecture(architecture)?;
            Ok(toolkit.compiler_for(architecture, None))
        }
        Mode::OpenCl => Err(needs_a_device()),
    }
}

fn needs_a_device() -> Error {
    Error::Invalid("OpenCL builds only for a device that is present, not for an architecture".into())
}

/// Whether code for the architecture `built` may run on `device`, as far as the names tell.
pub(crate) fn may_run_on(mode: Mode, built: &str, device: &str) -> bool {
    match mode {
        // The code itself lists what it needs of a processor.
        Mode::Serial | Mode::OpenMp | Mode::Check => true,
        Mode::Cuda | Mode::Hip => architecture::runs_on(built, device),
        Mode::OpenCl | Mode::Sycl => false,
    }
}

impl Unit<'_> {
    /// Logs the compiler's command line.
    pub fn announce(&self, recipe: &Recipe, flags: &[String]) {
        let words = [recipe.arguments.as_slice(), flags].concat();
        self.settings.log_detail(format_args!("running {} {}", recipe.tool.display(), words.join(" ")));
    }

    pub fn include_flags(&self) -> impl Iterator<Item = String> {
        self.include_folders.iter().map(|folder| format!("-I{}", folder.display()))
    }
}
