//! Options and environment variables, resolved for one build with OCCA's precedence.

use std::env;
use std::fmt::Display;
use std::path::PathBuf;

use super::{Options, Setting};
use crate::{Cache, Error, Mode, Result};

/// What a build is to do.
#[derive(Debug, Default)]
pub(crate) struct Settings {
    /// Each name once.
    pub defines: Vec<(String, String)>,
    pub includes: Vec<PathBuf>,
    pub headers: Vec<String>,
    pub include_paths: Vec<PathBuf>,
    pub compiler: Option<String>,
    pub flags: Vec<String>,
    pub linker_flags: Vec<String>,
    /// Whether a native source is C and not C++.
    pub plain_c: bool,
    pub native: bool,
    pub add_barriers: bool,
    pub optimize: bool,
    pub check_nan: bool,
    pub verbose: bool,
    pub cache: Option<Cache>,
}

impl Settings {
    /// Later layers override earlier ones.
    pub fn resolve(mode: Mode, layers: &[&Options]) -> Result<Self> {
        let verbose = variable("OCCA_VERBOSE").is_some_and(|value| !matches!(&*value, "0" | "false" | "no" | "off"));
        let mut settings = Self { add_barriers: true, optimize: true, verbose, ..Self::default() };
        let (mut compiler, mut flags, mut linker_flags, mut cache) = (None, None, None, None);
        let stands_for = if mode == Mode::Check { Mode::Serial } else { mode };
        let all = layers.iter().flat_map(|options| &options.settings);
        let given = |text: String| Some(text).filter(|text| !text.trim().is_empty());
        for (_, setting) in all.filter(|(only, _)| only.is_none_or(|only| only == mode || only == stands_for)) {
            match setting.clone() {
                Setting::Define(name, value) => settings.defines.push((name, value)),
                Setting::Include(file) => settings.includes.push(file),
                Setting::Header(text) => settings.headers.push(text),
                Setting::IncludePath(folder) => settings.include_paths.push(folder),
                Setting::Compiler(command) => compiler = given(command),
                Setting::CompilerFlags(text) => flags = given(text),
                Setting::LinkerFlags(text) => linker_flags = given(text),
                Setting::PlainC(on) => settings.plain_c = on,
                Setting::Native(on) => settings.native = on,
                Setting::AddBarriers(on) => settings.add_barriers = on,
                Setting::Optimize(on) => settings.optimize = on,
                Setting::CheckNan(on) => settings.check_nan = on,
                Setting::Verbose(on) => settings.verbose = on,
                Setting::Cache(chosen) => cache = Some(chosen),
            }
        }

        let (compiler, usual_flags, forced_linker_flags) = match mode {
            Mode::Serial | Mode::OpenMp | Mode::Check => (
                variable("OCCA_CXX").or(compiler).or_else(|| variable("CXX")),
                variable("OCCA_CXXFLAGS").or_else(|| variable("CXXFLAGS")),
                variable("OCCA_LDFLAGS"),
            ),
            Mode::Cuda => (None, variable("OCCA_CUDA_COMPILER_FLAGS"), None),
            Mode::Hip => (None, variable("OCCA_HIP_COMPILER_FLAGS"), None),
            Mode::OpenCl => (None, variable("OCCA_OPENCL_COMPILER_FLAGS"), None),
            Mode::Sycl => (
                variable("OCCA_DPCPP_COMPILER").or(compiler),
                variable("OCCA_DPCPP_COMPILER_FLAGS"),
                variable("OCCA_DPCPP_LINKER_FLAGS"),
            ),
        };
        settings.compiler = compiler;
        settings.flags = split_words(&flags.or(usual_flags).unwrap_or_default())?;
        settings.linker_flags = split_words(&forced_linker_flags.or(linker_flags).unwrap_or_default())?;
        settings.cache = cache.unwrap_or_else(|| Cache::from_environment().inspect_err(|why| log::warn!("{why}")).ok());
        settings.include_paths.extend(env::var_os("OCCA_INCLUDE_PATH").iter().flat_map(env::split_paths));
        settings.settle_defines();
        if mode == Mode::Check && !settings.native {
            // The other flags may be meant for a GPU. Watched code spends its time in the watcher, so a quick build wins.
            let kept = |name| flag_values(&settings.flags, name).map(move |value| format!("{name}{value}"));
            settings.flags = kept("-D").chain(kept("-I")).chain(["-O1".into()]).collect();
        }
        Ok(settings)
    }

    /// Keeps the last value of each macro, in an order that does not depend on how they were given. OKL is
    /// preprocessed before the back end's compiler sees it, so a `-D` among its flags counts as a define too.
    fn settle_defines(&mut self) {
        self.defines.reverse();
        let from_flags: Vec<_> = flag_values(&self.flags, "-D").filter(|_| !self.native).collect();
        let from_flags = from_flags.into_iter().rev().map(|define| define.split_once('=').unwrap_or((define, "1")));
        self.defines.extend(from_flags.map(|(name, value)| (name.into(), value.into())));
        fn macro_name((name, _): &(String, String)) -> &str {
            name.split('(').next().unwrap_or_default().trim()
        }
        self.defines.sort_by(|a, b| macro_name(a).cmp(macro_name(b)));
        self.defines.dedup_by(|a, b| macro_name(a) == macro_name(b));
    }

    /// Logs a command, what it printed, or a cache hit. The target lets a logger show just what `verbose` asked for.
    pub fn log_detail(&self, text: impl Display) {
        if self.verbose { log::info!(target: "occa_runtime::verbose", "{text}") } else { log::debug!("{text}") }
    }
}

/// An environment variable that is set and not empty.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub(crate) fn split_words(text: &str) -> Result<Vec<String>> {
    shlex::split(text).ok_or_else(|| Error::Invalid(format!("a quote is not closed in `{text}`")))
}

/// The values of one flag, whether they are written as in `-Idir`, `--flag=dir` or `-I dir`.
pub(crate) fn flag_values<'a>(flags: &'a [String], name: &'a str) -> impl Iterator<Item = &'a str> {
    flags.iter().enumerate().filter_map(move |(position, flag)| match flag.strip_prefix(name)? {
        "" => flags.get(position + 1).map(String::as_str),
        value => Some(value.strip_prefix('=').unwrap_or(value)),
    })
}
