//! How to build: what the user asks for, and what that comes to for one mode in this environment.

mod architecture;
mod command;
mod device;
mod json;
mod listed;
mod properties;
mod settings;

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

pub(crate) use device::DeviceSpec;
pub(crate) use listed::ListedSetting;
use serde::{Deserialize, Serialize};
pub(crate) use settings::{Settings, Unkeyed, flag_values, split_words};

use crate::{Cache, Error, Mode, Result};

/// Defines, includes and compiler flags for a build. Where two settings conflict, the later one wins.
///
/// ```
/// # use occa_runtime::Options;
/// let in_rust = Options::new().define("real", "double").define("BLOCK", 256).include_path("headers");
/// let as_in_occa = Options::parse("{defines: {real: 'double', BLOCK: 256}, okl/include_paths: ['headers']}")?;
/// assert_eq!(in_rust, as_in_occa);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Options {
    /// In order, each with the one mode that it is for, if any.
    settings: Vec<(Option<Mode>, Setting)>,
    pub(crate) libraries: crate::build::Libraries,
}

/// Lists of builds store these by their names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Setting {
    Define(String, String),
    Include(PathBuf),
    Header(String),
    IncludePath(PathBuf),
    Compiler(String),
    EnvironmentScript(String),
    CompilerFlags(String),
    SharedFlags(String),
    HipFlags(String),
    LinkerFlags(String),
    Language(String),
    IncludeOcca(bool),
    LinkOcca(bool),
    Architecture(String),
    MajorCapability(usize),
    MinorCapability(usize),
    Native(bool),
    StrictHeaders(bool),
    AddBarriers(bool),
    Optimize(bool),
    DisablePass(String),
    Schedule(String),
    CountWork,
    CheckNan(bool),
    Verbose(bool),
    #[serde(skip)]
    Cache(Option<Cache>),
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads OCCA's kernel properties, such as `{defines: {N: 8}, modes: {CUDA: {compiler_flags: '-lineinfo'}}}`.
    /// Unknown keys are ignored, and one that looks like a typo is logged as a warning.
    pub fn parse(properties: &str) -> Result<Self> {
        properties::kernel_options(properties)
    }

    /// These options followed by `later`.
    pub fn merge(mut self, later: &Self) -> Self {
        self.settings.extend_from_slice(&later.settings);
        self.libraries.extend(later.libraries.clone());
        self
    }

    /// Defines a macro, whose name may have parameters, as in `OP(a,b)`. The value is C source text, so a float that
    /// may be whole is best written with `format!("{x:?}")`: `Display` prints 2.0 as the integer `2`.
    pub fn define(self, name: impl Into<String>, value: impl Display) -> Self {
        self.with(Setting::Define(name.into(), value.to_string()))
    }

    /// Includes a file after the defines.
    pub fn include(self, file: impl Into<PathBuf>) -> Self {
        self.with(Setting::Include(file.into()))
    }

    /// Adds source text after the included files and before the kernel's own.
    pub fn header(self, text: impl Into<String>) -> Self {
        self.with(Setting::Header(text.into()))
    }

    /// Adds a folder for `#include` to search.
    pub fn include_path(self, folder: impl Into<PathBuf>) -> Self {
        self.with(Setting::IncludePath(folder.into()))
    }

    /// Makes `occa://name/file` stand for `folder/file`, as a source's path and in OKL's `#include`.
    pub fn library(mut self, name: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        self.libraries.insert(name.into(), folder.into());
        self
    }

    /// Names the C++ or SYCL compiler, unless `OCCA_CXX` or `OCCA_DPCPP_COMPILER` does. Other modes ignore it.
    pub fn compiler(self, command: impl Into<String>) -> Self {
        self.with(Setting::Compiler(command.into()))
    }

    /// Flags for the back end's compiler, after our own. They are split as a shell would, but nothing is expanded.
    pub fn compiler_flags(self, flags: impl Into<String>) -> Self {
        self.with(Setting::CompilerFlags(flags.into()))
    }

    /// Flags for linking a CPU or SYCL kernel, split in the same way.
    pub fn linker_flags(self, flags: impl Into<String>) -> Self {
        self.with(Setting::LinkerFlags(flags.into()))
    }

    /// Whether the source is in the back end's own language and not OKL: OCCA's `okl/enabled: false`.
    pub fn native(self, native: bool) -> Self {
        self.with(Setting::Native(native))
    }

    /// Whether barriers are placed between `@inner` loops that need them. They are by default.
    pub fn add_barriers(self, add: bool) -> Self {
        self.with(Setting::AddBarriers(add))
    }

    /// Whether the translator runs the passes that only make code faster: `okl/optimize`. It does by default.
    pub fn optimize(self, optimize: bool) -> Self {
        self.with(Setting::Optimize(optimize))
    }

    /// Turns off one of those passes: `okl/disabled_passes`. It is for finding out what a pass does or costs. Their
    /// names may change in any release, and a build with an unknown one fails with a message that lists them.
    #[doc(hidden)]
    pub fn disable_pass(self, name: impl Into<String>) -> Self {
        self.with(Setting::DisablePass(name.into()))
    }

    /// How a GPU's threads share a kernel's iterations: `okl/schedule`. It changes no result, and takes the place of
    /// what tuning has found. The text is `default`, `plain` or like `lanes=2 pack=4`, with a `;` before that of each
    /// further top-level `@outer` loop. A kernel gets as much of it as it allows, and the CPU ignores it. Later
    /// releases accept the same text, but may add parts or use less of them.
    pub fn schedule(self, schedule: impl Into<String>) -> Self {
        self.with(Setting::Schedule(schedule.into()))
    }

    /// Gives each kernel a first parameter, through which it adds up its work. It is for `okl bench`.
    #[doc(hidden)]
    pub fn count_work(self) -> Self {
        self.with(Setting::CountWork)
    }

    /// Whether a [`Mode::Check`] device also reports the first NaN or infinity of a launch: `okl/check_nan`.
    pub fn check_nan(self, check: bool) -> Self {
        self.with(Setting::CheckNan(check))
    }

    /// The cache to use in place of the [usual one](Cache::from_environment). With `None`, every build compiles.
    pub fn cache(self, cache: impl Into<Option<Cache>>) -> Self {
        self.with(Setting::Cache(cache.into()))
    }

    /// Only what says which tools to use, so that the user's macros and flags cannot change the library's own code.
    pub(crate) fn tools(&self) -> Self {
        let mut tools = self.clone();
        tools.settings.retain(|(_, setting)| {
            matches!(setting, Setting::Compiler(_) | Setting::EnvironmentScript(_) | Setting::Cache(_))
        });
        tools
    }

    /// The settings that hold in `mode`, in order. Check also takes Serial's.
    fn for_mode(&self, mode: Mode) -> impl Iterator<Item = &Setting> {
        let holds = move |only: Mode| only == mode || (only == Mode::Serial && mode == Mode::Check);
        self.settings.iter().filter(move |(only, _)| only.is_none_or(holds)).map(|(_, setting)| setting)
    }

    fn with(mut self, setting: Setting) -> Self {
        self.settings.push((None, setting));
        self
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(properties: &str) -> Result<Self> {
        Self::parse(properties)
    }
}
