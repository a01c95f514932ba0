//! Options and environment variables, resolved for one build with OCCA's precedence.

use std::collections::BTreeMap;
use std::env;
use std::fmt::Display;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::path::PathBuf;

use okl_codegen::Schedule;

use super::architecture::ArchitectureChoice;
use super::command::CommandProperties;
use super::{Options, Setting};
use crate::error::warn_once;
use crate::toolchain::search;
use crate::{Cache, Error, Mode, Result};

/// What a build is to do. Every field is part of the cache key, unless it is marked as [`Unkeyed`].
#[derive(Debug, Default, Hash)]
pub(crate) struct Settings {
    /// Each name once.
    pub defines: Vec<(String, String)>,
    pub includes: Vec<PathBuf>,
    pub headers: Vec<String>,
    pub include_paths: Vec<PathBuf>,
    pub compiler: Option<String>,
    /// Shell commands that run before the compiler, and set up its environment.
    pub environment_script: Option<String>,
    pub flags: Vec<String>,
    pub linker_flags: Vec<String>,
    /// Whether the source is native, and in C and not C++.
    pub plain_c: bool,
    pub native: bool,
    pub defers_missing_includes: bool,
    pub add_barriers: bool,
    pub optimize: bool,
    pub disabled_passes: Vec<String>,
    pub check_nan: bool,
    pub counts_work: bool,
    /// It is empty for the cost model's choice, and absent for what tuning has found. The key holds what it comes to.
    pub schedules: Unkeyed<Option<Vec<Schedule>>>,
    /// The key holds the architecture that this comes to.
    pub architecture: Unkeyed<ArchitectureChoice>,
    pub verbose: Unkeyed<bool>,
    pub cache: Unkeyed<Option<Cache>>,
}

/// A setting that the cache key leaves out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unkeyed<T>(pub T);

impl<T> Hash for Unkeyed<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl<T> Deref for Unkeyed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Settings {
    /// Later layers override earlier ones.
    pub fn resolve(mode: Mode, layers: &[&Options]) -> Result<Self> {
        let verbose = variable("OCCA_VERBOSE").is_some_and(|value| !matches!(&*value, "0" | "false" | "no" | "off"));
        let mut settings = Self { add_barriers: true, optimize: true, verbose: Unkeyed(verbose), ..Self::default() };
        let mut command = CommandProperties::default();
        let mut cache = None;
        for setting in layers.iter().flat_map(|options| options.for_mode(mode)) {
            match setting.clone() {
                Setting::Define(name, value) => settings.defines.push((name, value)),
                Setting::Include(file) => settings.includes.push(file),
                Setting::Header(text) => settings.headers.push(text),
                Setting::IncludePath(folder) => settings.include_paths.push(folder),
                Setting::Compiler(text) => command.compiler = unless_blank(text),
                Setting::EnvironmentScript(text) => command.environment_script = unless_blank(text),
                Setting::CompilerFlags(text) => command.flags = unless_blank(text),
                Setting::SharedFlags(text) => command.shared_flags = unless_blank(text),
                Setting::HipFlags(text) => command.hip_flags = unless_blank(text),
                Setting::LinkerFlags(text) => command.linker_flags = unless_blank(text),
                Setting::Language(name) => command.language = unless_blank(name),
                Setting::IncludeOcca(on) => command.includes_occa = on,
                Setting::LinkOcca(on) => command.links_occa = on,
                Setting::Architecture(name) => settings.architecture.0.name = unless_blank(name),
                Setting::MajorCapability(number) => settings.architecture.0.major = Some(number),
                Setting::MinorCapability(number) => settings.architecture.0.minor = Some(number),
                Setting::Native(on) => settings.native = on,
                Setting::StrictHeaders(on) => settings.defers_missing_includes = !on,
                Setting::AddBarriers(on) => settings.add_barriers = on,
                Setting::Optimize(on) => settings.optimize = on,
                Setting::DisablePass(name) => settings.disabled_passes.push(name),
                Setting::Schedule(text) => settings.schedules = Unkeyed(Some(parse_schedules(&text)?)),
                Setting::CountWork => settings.counts_work = true,
                Setting::CheckNan(on) => settings.check_nan = on,
                Setting::Verbose(on) => settings.verbose = Unkeyed(on),
                Setting::Cache(chosen) => cache = Some(chosen),
            }
        }

        command.settle(mode, &mut settings)?;
        settings.cache = Unkeyed(cache.unwrap_or_else(usual_cache));
        settings.include_paths.extend(search::folders("OCCA_INCLUDE_PATH"));
        settings.settle_defines();
        if mode == Mode::Check && !settings.native {
            settings.flags = flags_for_sanitizer(&settings.flags);
        }
        Ok(settings)
    }

    /// Keeps the last value of each macro, in an order that does not depend on how they were given.
    fn settle_defines(&mut self) {
        let mut all = Vec::new();
        if !self.native {
            // OKL is preprocessed before the back end's compiler sees it, so a `-D` among its flags counts too.
            for define in flag_values(&self.flags, "-D") {
                let (name, value) = define.split_once('=').unwrap_or((define, "1"));
                all.push((name.to_owned(), value.to_owned()));
            }
        }
        all.append(&mut self.defines);

        let mut by_name = BTreeMap::new();
        for (name_and_parameters, value) in all {
            let name = name_and_parameters.split('(').next().unwrap_or_default().trim().to_owned();
            by_name.insert(name, (name_and_parameters, value));
        }
        self.defines = by_name.into_values().collect();
    }

    /// Whether the flags let a GPU's compiler fuse a multiplication with an addition. The last that says counts.
    pub fn may_contract(&self) -> bool {
        let setting_at = |position: usize| {
            let flags = &self.flags[position..];
            let name = ["--fmad", "-fmad", "-ffp-contract"].into_iter().find(|name| flags[0].starts_with(name))?;
            flag_values(flags, name).next()
        };
        !matches!((0..self.flags.len()).rev().find_map(setting_at), Some("false" | "off"))
    }

    /// Logs a command, what it printed, or a cache hit. The target lets a logger show just what `verbose` asked for.
    pub fn log_detail(&self, text: impl Display) {
        if *self.verbose {
            log::info!(target: "occa_runtime::verbose", "{text}");
        } else {
            log::debug!("{text}");
        }
    }
}

fn parse_schedules(text: &str) -> Result<Vec<Schedule>> {
    if text.trim() == "default" {
        return Ok(Vec::new());
    }
    let schedules: Result<_, _> = text.split(';').map(str::parse).collect();
    schedules.map_err(|problem| Error::Invalid(format!("in the schedule `{text}`: {problem}")))
}

fn usual_cache() -> Option<Cache> {
    Cache::from_environment().inspect_err(|why| warn_once(why.to_string())).ok()
}

/// Only the macros and folders are kept, since the other flags may be meant for a GPU.
fn flags_for_sanitizer(flags: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    for option in ["-D", "-I"] {
        kept.extend(flag_values(flags, option).map(|value| format!("{option}{value}")));
    }
    // Instrumented code spends its time in the sanitizer, so a quick build wins.
    kept.push("-O1".into());
    // The kernel goes on after an overflow has been reported.
    kept.push("-fwrapv".into());
    kept
}

fn unless_blank(text: String) -> Option<String> {
    if text.trim().is_empty() { None } else { Some(text) }
}

/// An environment variable that is set and not blank.
pub(super) fn variable(name: &str) -> Option<String> {
    unless_blank(env::var(name).ok()?)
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
