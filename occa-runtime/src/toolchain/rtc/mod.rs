//! NVRTC and hipRTC: two compilers that are libraries, with one interface.

mod api;
mod flags;
mod headers;
mod worker;

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, TryLockError};

use api::{Api, Program};
use flags::Mapped;

use super::architecture::ComputeCapability;
use super::vendor::Toolkit;
use super::{Output, Recipe, Toolchain, Unit, search};
use crate::error::warn_once;
use crate::options::Settings;
use crate::{Error, Mode, Result};

/// Text that may need what NVRTC's `--minimal` leaves out.
const BEYOND_MINIMAL: &[&str] =
    &["#include", "cuda", "tex1D", "tex2D", "tex3D", "texCube", "surf1D", "surf2D", "surf3D"];

pub(super) struct Rtc {
    toolkit: &'static Toolkit,
    architecture: String,
    /// The major version of CUDA that the device's driver supports.
    driver: Option<u32>,
    /// The library's file, and its identity.
    found: OnceLock<(PathBuf, String)>,
    loaded: OnceLock<Arc<Api>>,
}

impl Toolchain for Rtc {
    fn prepare(&self, settings: &Settings) -> Result<Recipe> {
        let (tool, identity) = self.library()?.clone();
        let mut flags = match self.toolkit.mode {
            Mode::Cuda => vec![format!("-arch={}", self.architecture), "--std=c++17".into()],
            _ => vec![format!("--offload-arch={}", self.architecture), "-std=c++17".into(), "-O3".into()],
        };
        // NVRTC refuses an option that is given twice.
        let theirs = self.user_flags(settings).kept;
        flags.retain(|ours| theirs.iter().all(|flag| option_name(flag) != option_name(ours)));
        flags.extend(theirs);
        Ok(Recipe { tool, identity, flags, ..Recipe::default() })
    }

    fn pending_load(&self) -> Option<Box<dyn FnOnce() + Send + '_>> {
        if self.loaded.get().is_some() {
            return None;
        }
        // The compile reports a failure to load.
        Some(Box::new(|| drop(self.api())))
    }

    fn compile(&self, recipe: &Recipe, unit: &Unit<'_>) -> Result<Output> {
        let api = self.api()?;
        let compiler = self.toolkit.compiler;
        self.check_support(api)?;
        let dropped = self.user_flags(unit.settings).dropped;
        if !dropped.is_empty() {
            warn_once(format!("{compiler} has no use for these flags, which were dropped: {}", dropped.join(", ")));
        }

        let mut flags = recipe.flags.clone();
        flags.extend(self.extra_flags(api, unit).into_iter().filter(|flag| !recipe.flags.contains(flag)));
        unit.announce(recipe, &flags);
        let program = self.program(unit, &flags)?;
        let result = if self.toolkit.mode == Mode::Hip { compile_hip(api, &program) } else { api.compile(&program) };
        result.map_err(|log| Error::Compiler { compiler: compiler.into(), log })
    }

    fn retargeted(&self, architecture: &str) -> Result<Arc<dyn Toolchain>> {
        self.toolkit.check_architecture(architecture)?;
        Ok(self.toolkit.compiler_for(architecture, self.driver))
    }
}

impl Rtc {
    pub fn new(toolkit: &'static Toolkit, architecture: &str, driver: Option<u32>) -> Self {
        Self { toolkit, architecture: architecture.into(), driver, found: OnceLock::new(), loaded: OnceLock::new() }
    }

    fn library(&self) -> Result<&(PathBuf, String)> {
        if let Some(found) = self.found.get() {
            return Ok(found);
        }
        let path = self.toolkit.compiler_library(&self.architecture, self.driver);
        let path = path.map_err(|reason| self.toolkit.mode.unavailable(reason))?;
        let identity = search::identity(&path)?;
        Ok(self.found.get_or_init(|| (path, identity)))
    }

    fn api(&self) -> Result<&Api> {
        if let Some(api) = self.loaded.get() {
            return Ok(api);
        }
        let (path, _) = self.library()?;
        let api = Api::get(self.toolkit, path)?;
        Ok(self.loaded.get_or_init(|| api))
    }

    /// The library was chosen by its name alone. Now that it is loaded, it can be asked.
    fn check_support(&self, api: &Api) -> Result<()> {
        let Some(capability) = ComputeCapability::parse(&self.architecture) else { return Ok(()) };
        if api.architectures.is_empty() || api.architectures.contains(&capability.number) {
            return Ok(());
        }
        let (major, minor) = api.version;
        let known: Vec<_> = api.architectures.iter().map(|number| format!("sm_{number}")).collect();
        let known = known.join(", ");
        let log = format!("version {major}.{minor} knows the architectures {known}, but not {}", self.architecture);
        Err(Error::Compiler { compiler: self.toolkit.compiler.into(), log })
    }

    fn user_flags(&self, settings: &Settings) -> Mapped {
        match self.toolkit.mode {
            Mode::Cuda => flags::for_nvrtc(&settings.flags, &self.architecture),
            _ => flags::for_hiprtc(&settings.flags, &self.architecture),
        }
    }

    /// The flags that depend on the text or on the library's version.
    fn extra_flags(&self, api: &Api, unit: &Unit<'_>) -> Vec<String> {
        let mut flags: Vec<_> = unit.include_flags().collect();
        if may_include(unit) {
            for folder in self.toolkit.header_folders(&api.path) {
                flags.push(format!("-I{}", folder.display()));
            }
        }
        if self.toolkit.mode != Mode::Cuda {
            return flags;
        }

        let is_plain = !unit.settings.native && !BEYOND_MINIMAL.iter().any(|word| unit.text.contains(word));
        if is_plain && flags.is_empty() && api.version >= (12, 4) {
            flags.push("--minimal".into());
        }
        if api.version >= (12, 9) {
            // Its own cache starts the driver, and repeats ours.
            flags.push("--no-cache".into());
        }
        if unit.settings.native {
            // nvcc's users leave host functions in their headers, which NVRTC would refuse.
            flags.push("-default-device".into());
        }
        flags
    }

    fn program(&self, unit: &Unit<'_>, flags: &[String]) -> Result<Program> {
        let c_string = |text: &str| {
            CString::new(text).map_err(|_| Error::Invalid(format!("{} cannot read a NUL", self.toolkit.compiler)))
        };
        let prelude = if unit.settings.native { headers::PRELUDE } else { "" };
        let mut program = Program { text: c_string(&format!("{prelude}{}", unit.text))?, ..Program::default() };
        for flag in flags {
            program.flags.push(c_string(flag)?);
        }
        if unit.settings.native || may_include(unit) {
            for (name, text) in headers::standard(unit.include_folders) {
                program.header_names.push(c_string(&name)?);
                program.headers.push(c_string(&text)?);
            }
        }
        Ok(program)
    }
}

/// hipRTC compiles one program at a time in a process, so a thread that finds it busy uses a process of its own.
fn compile_hip(api: &Api, program: &Program) -> Result<Output, String> {
    static BUSY: Mutex<()> = Mutex::new(());
    let turn = BUSY.try_lock();
    if matches!(turn, Err(TryLockError::WouldBlock)) {
        match worker::compile(&api.path, program) {
            Ok(result) => return result,
            Err(error) => log::debug!("hipRTC did not run in a process of its own: {error}"),
        }
    }
    api.compile(program)
}

fn may_include(unit: &Unit<'_>) -> bool {
    unit.text.contains("include") || unit.settings.flags.iter().any(|flag| flag.contains("include"))
}

/// The `std` of `--std=c++17`.
fn option_name(flag: &str) -> &str {
    flag.trim_start_matches('-').split('=').next().unwrap_or_default()
}
