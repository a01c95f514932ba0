//! The compilers that are programs: the system's C++ compiler, and SYCL's. Both make a shared object.

mod profile;
mod workspace;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use profile::Profile;
use workspace::Workspace;

use super::processor::{self, processor};
use super::{Output, Recipe, Toolchain, Unit, search};
use crate::options::{Settings, split_words};
use crate::{Error, Mode, Result};

/// The CPU architecture that means this machine's.
pub(crate) const NATIVE: &str = "native";
/// The SYCL architecture that the driver finishes compiling.
pub(crate) const SPIR_V: &str = "spir64";

/// Hides C++ symbols. The loader would share a template's statics between kernels that define them differently.
const EXPORTS: &str = "{ local: _Z*; };\n";

/// The variables that choose the compiler behind a wrapper: Open MPI's, MPICH's, Intel MPI's and Cray's.
const WRAPPER_VARIABLES: &[&str] = &["OMPI_CXX", "OMPI_CC", "MPICH_CXX", "MPICH_CC", "I_MPI_CXX", "I_MPI_CC", "PE_ENV"];

pub(super) struct Cxx {
    mode: Mode,
    architecture: String,
}

impl Toolchain for Cxx {
    fn prepare(&self, settings: &Settings) -> Result<Recipe> {
        let (tool, arguments) = self.locate(settings)?;

        let mut flags = Vec::new();
        if !settings.plain_c {
            flags.push("-std=c++17".into());
        }
        flags.push("-O3".into());
        // With these two, C++ means what it does on a GPU. On x86-64 `char` is signed anyway.
        flags.push("-fno-strict-aliasing".into());
        if !cfg!(target_arch = "x86_64") {
            flags.push("-fsigned-char".into());
        }
        flags.extend(self.target_flags(settings));
        flags.extend_from_slice(&settings.flags);

        let mut identity = command_identity(&tool, &arguments);
        if flags.iter().any(|flag| flag.ends_with("=native") || flag == "-xHost") {
            identity += &processor().identity;
        }
        Ok(Recipe { tool, identity, arguments, flags, linker_flags: settings.linker_flags.clone() })
    }

    /// The compiler is asked what it is only when the usual or the remembered answer leads to a failure.
    fn compile(&self, recipe: &Recipe, unit: &Unit<'_>) -> Result<Output> {
        let workspace = Workspace::new(recipe, unit.settings)?;
        let assumed = match Profile::recall(self.mode, &workspace) {
            Some(profile) => profile,
            // SYCL has no usual compiler, and one attempt takes seconds.
            None if self.mode == Mode::Sycl => Profile::survey(self.mode, &workspace).unwrap_or_default(),
            None => Profile::default(),
        };
        let attempt = self.compile_as(&assumed, &workspace, unit);
        if matches!(attempt, Err(Error::Compiler { .. }))
            && let Some(actual) = Profile::survey(self.mode, &workspace)
            && actual != assumed
        {
            return self.compile_as(&actual, &workspace, unit);
        }
        attempt
    }

    fn retargeted(&self, architecture: &str) -> Result<Arc<dyn Toolchain>> {
        Ok(Arc::new(Self::new(self.mode, architecture)?))
    }
}

impl Cxx {
    pub fn new(mode: Mode, architecture: &str) -> Result<Self> {
        let is_name = architecture.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+,".contains(c));
        let is_gpu = architecture.starts_with("sm_") || architecture.starts_with("gfx");
        if architecture.is_empty() || !is_name || is_gpu {
            let example = if mode == Mode::Sycl { SPIR_V } else { NATIVE };
            return Err(Error::Invalid(format!("`{architecture}` is not an architecture for {mode}; try `{example}`")));
        }
        Ok(Self { mode, architecture: architecture.into() })
    }

    /// The program, and the words that follow it in the user's command.
    fn locate(&self, settings: &Settings) -> Result<(PathBuf, Vec<String>)> {
        let mut words = match &settings.compiler {
            Some(command) if Path::new(command).is_file() => vec![command.clone()],
            Some(command) => split_words(command)?,
            None if settings.environment_script.is_none() => return Ok((self.usual_compiler()?, Vec::new())),
            None if self.mode == Mode::Sycl => vec!["icpx".into()],
            None => vec!["c++".into()],
        };
        let name = if words.is_empty() { String::new() } else { words.remove(0) };
        if settings.environment_script.is_some() {
            // The script may change PATH, so the shell that runs it finds the program.
            return Ok((name.into(), words));
        }
        match search::program(&name) {
            Some(program) => Ok((program, words)),
            None => Err(self.mode.unavailable(format!("the compiler `{name}` was not found"))),
        }
    }

    fn usual_compiler(&self) -> Result<PathBuf> {
        if self.mode == Mode::Sycl {
            let advice = "icpx is not on PATH or under ONEAPI_ROOT; install Intel's oneAPI DPC++ compiler, \
                          or name a SYCL compiler in OCCA_DPCPP_COMPILER";
            return find_icpx().ok_or_else(|| self.mode.unavailable(advice));
        }
        let advice = "none of c++, g++ and clang++ is on PATH; install one, or name a compiler in OCCA_CXX";
        ["c++", "g++", "clang++"].into_iter().find_map(search::program).ok_or_else(|| self.mode.unavailable(advice))
    }

    /// The flags that choose the mode and the architecture.
    fn target_flags(&self, settings: &Settings) -> Vec<String> {
        let mut flags = Vec::new();
        if self.mode == Mode::Sycl {
            flags.push("-fsycl".into());
            if self.architecture != SPIR_V {
                flags.push(format!("-fsycl-targets={}", self.architecture));
            }
            return flags;
        }

        if self.mode == Mode::OpenMp {
            flags.push("-fopenmp".into());
        }
        let chooses_processor = |flag: &String| ["-march=", "-mcpu=", "-tp"].iter().any(|name| flag.starts_with(name));
        if !settings.flags.iter().any(chooses_processor) {
            let is_instruction_set = cfg!(target_arch = "x86_64") || self.architecture.starts_with("armv");
            let option = if is_instruction_set { "-march" } else { "-mcpu" };
            flags.push(format!("{option}={}", self.architecture));
            if self.architecture == NATIVE {
                flags.extend_from_slice(&processor().hidden_feature_flags);
            }
        }
        flags
    }

    fn compile_as(&self, profile: &Profile, workspace: &Workspace<'_>, unit: &Unit<'_>) -> Result<Output> {
        let recipe = workspace.recipe;
        let mut text = format!("{}\n\n{}", unit.text, profile.guard());
        if self.mode != Mode::Sycl {
            text += &processor::feature_stamp();
        }
        let library = workspace.path("kernel.so");
        let exports = workspace.write("exports", EXPORTS)?;

        let mut flags = profile.flags(self.mode, unit.settings);
        flags.extend_from_slice(&recipe.flags);
        // These follow the user's flags, which may say `-fPIE`.
        flags.extend(["-fPIC".into(), "-shared".into()]);
        flags.extend(unit.include_flags());
        if self.mode == Mode::Sycl {
            // SYCL's kernel names are global to the process, and a clash silently runs the wrong code.
            flags.push(format!("-DOKL_MODULE=okl_{}", unit.fingerprint));
        }
        flags.extend(workspace.source("kernel", &text)?);
        flags.extend(["-o".into(), library.clone()]);
        flags.extend(["-Xlinker".into(), format!("--version-script={exports}")]);
        flags.extend(["-Wl,-Bsymbolic".into(), "-Wl,--as-needed".into()]);
        flags.extend_from_slice(&recipe.linker_flags);
        unit.announce(recipe, &flags);

        let ran = workspace.run(&flags)?;
        let mut log = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).trim_end().to_owned();
        if ran.status.success()
            && let Ok(code) = fs::read(&library)
        {
            return Ok(Output { features: processor::stamped_features(&code), code, log });
        }
        if log.is_empty() {
            log = format!("it wrote no library and no message ({})", ran.status);
        }
        Err(Error::Compiler { compiler: recipe.tool.display().to_string(), log })
    }
}

fn find_icpx() -> Option<PathBuf> {
    if let Some(on_path) = search::program("icpx") {
        return Some(on_path);
    }
    let mut roots = search::folders("ONEAPI_ROOT");
    roots.push("/opt/intel/oneapi".into());
    let mut places = roots.iter().flat_map(|root| [root.join("compiler/latest/bin/icpx"), root.join("bin/icpx")]);
    places.find(|path| path.is_file())
}

/// Text that changes when a program that the command names is replaced, or a wrapper is told to run another.
fn command_identity(tool: &Path, arguments: &[String]) -> String {
    let mut programs = vec![tool.to_owned()];
    programs.extend(arguments.iter().filter_map(|word| search::program(word)));

    let mut identity = String::new();
    for program in programs {
        // Only a program that an environment script is left to find has no file here.
        identity += &search::identity(&program).unwrap_or_default();
    }
    for name in WRAPPER_VARIABLES {
        if let Ok(value) = env::var(name) {
            identity += &format!(" {name}={value}");
        }
    }
    identity
}
