//! The compilers that are programs: the system's C++ compiler, and SYCL's. Both make a shared object.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::processor::{self, processor};
use super::{Output, Recipe, Toolchain, Unit, search};
use crate::options::{Settings, split_words};
use crate::{Error, Mode, Result};

/// The CPU architecture that means this machine's.
pub(crate) const NATIVE: &str = "native";
/// The SYCL architecture that the driver finishes compiling.
pub(crate) const SPIR_V: &str = "spir64";

/// With these, C++ means what it does on a GPU.
const COMMON_FLAGS: &[&str] = &["-O3", "-fno-strict-aliasing", "-fsigned-char", "-fPIC", "-shared"];
/// Hides C++ symbols. The loader would share a template's statics between kernels that define them differently.
const EXPORTS: &str = "{ local: _Z*; };\n";

pub(super) struct Cxx {
    mode: Mode,
    architecture: String,
}

impl Cxx {
    pub fn new(mode: Mode, architecture: &str) -> Result<Self> {
        let is_name = architecture.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+,".contains(c));
        if architecture.is_empty() || !is_name || architecture.starts_with("sm_") || architecture.starts_with("gfx") {
            let example = if mode == Mode::Sycl { SPIR_V } else { NATIVE };
            return Err(Error::Invalid(format!("`{architecture}` is not an architecture for {mode}; try `{example}`")));
        }
        Ok(Self { mode, architecture: architecture.into() })
    }

    /// The program, and the words that follow it in the user's command, as in `ccache g++`.
    fn locate(&self, settings: &Settings) -> Result<(PathBuf, Vec<String>)> {
        let Some(command) = &settings.compiler else { return Ok((self.usual_compiler()?, Vec::new())) };
        let mut words = if Path::new(command).is_file() { vec![command.clone()] } else { split_words(command)? };
        let program = words.first().and_then(|name| search::program(name));
        let program =
            program.ok_or_else(|| self.mode.unavailable(format!("the compiler `{command}` was not found")))?;
        Ok((program, words.split_off(1)))
    }

    fn usual_compiler(&self) -> Result<PathBuf> {
        if self.mode != Mode::Sycl {
            let missing = "none of c++, g++ and clang++ is on PATH; install one, or name a compiler in OCCA_CXX";
            let found = ["c++", "g++", "clang++"].into_iter().find_map(search::program);
            return found.ok_or_else(|| self.mode.unavailable(missing));
        }
        let roots = [search::folders("ONEAPI_ROOT"), vec!["/opt/intel/oneapi".into()]].concat();
        let installed =
            roots.iter().flat_map(|root| ["compiler/latest/bin/icpx", "bin/icpx"].map(|bin| root.join(bin)));
        search::program("icpx").or_else(|| installed.into_iter().find(|path| path.is_file())).ok_or_else(|| {
            self.mode.unavailable(
                "icpx is not on PATH or under ONEAPI_ROOT; install Intel's oneAPI DPC++ compiler, \
                 or name a SYCL compiler in OCCA_DPCPP_COMPILER",
            )
        })
    }

    fn cpu_flags(&self, settings: &Settings) -> Vec<String> {
        let mut flags = vec!["-fopenmp-simd".into(), "-fno-math-errno".into()];
        // Or a loop that copies a tile becomes `rep movs`, at half the speed. Generated code names its built-ins.
        flags.extend((!settings.native).then(|| "-fno-builtin".into()));
        // Compilers hold back on Intel's chips for the sake of code that is mostly scalar, which a kernel is not.
        flags.extend(cfg!(target_arch = "x86_64").then(|| "-mprefer-vector-width=512".into()));
        flags.extend((self.mode == Mode::OpenMp).then(|| "-fopenmp".into()));
        if !settings.flags.iter().any(|flag| flag.starts_with("-march=") || flag.starts_with("-mcpu=")) {
            let is_instruction_set = cfg!(target_arch = "x86_64") || self.architecture.starts_with("armv");
            flags.push(format!("{}={}", if is_instruction_set { "-march" } else { "-mcpu" }, self.architecture));
            flags.extend((self.architecture == NATIVE && processor::lacks("avx512f")).then(|| "-mno-avx512f".into()));
        }
        flags
    }

    fn sycl_flags(&self, program: &Path) -> Vec<String> {
        let mut flags = vec!["-fsycl".into()];
        flags.extend((self.architecture != SPIR_V).then(|| format!("-fsycl-targets={}", self.architecture)));
        // Its runtime libraries are seldom on the loader's path.
        if let Some(prefix) = fs::canonicalize(program).ok().as_deref().and_then(|program| program.ancestors().nth(2)) {
            flags.extend(["-Xlinker".into(), format!("-rpath={}", prefix.join("lib").display())]);
        }
        flags
    }
}

impl Toolchain for Cxx {
    fn prepare(&self, settings: &Settings) -> Result<Recipe> {
        let (tool, mut flags) = self.locate(settings)?;
        let mut identity = search::identity(&tool)?;
        for wrapped in flags.iter().filter_map(|word| search::program(word)) {
            identity += &search::identity(&wrapped)?;
        }
        flags.extend((!is_plain_c(settings)).then(|| "-std=c++17".into()));
        flags.extend(COMMON_FLAGS.iter().map(ToString::to_string));
        flags.extend(if self.mode == Mode::Sycl { self.sycl_flags(&tool) } else { self.cpu_flags(settings) });
        // Intel's compilers reorder floating point unless they are told not to.
        if tool.file_name().is_some_and(|name| ["icpx", "icx", "icpc", "dpcpp"].iter().any(|intel| name == *intel)) {
            flags.push("-fp-model=precise".into());
        }
        flags.extend_from_slice(&settings.flags);
        if flags.iter().any(|flag| flag.ends_with("=native") || flag == "-xHost") {
            identity += &processor().identity;
        }
        Ok(Recipe { tool, identity, flags, linker_flags: settings.linker_flags.clone() })
    }

    fn compile(&self, recipe: &Recipe, unit: &Unit<'_>) -> Result<Output> {
        let scratch = tempfile::Builder::new().prefix("okl-").tempdir().map_err(Error::io(std::env::temp_dir()))?;
        let write = |name: &str, text: &str| {
            let path = scratch.path().join(name);
            fs::write(&path, text).map_err(Error::io(&path)).map(|()| path.display().to_string())
        };
        let stamp = if self.mode == Mode::Sycl { String::new() } else { processor::feature_stamp() };
        let (name, language) = if is_plain_c(unit.settings) { ("kernel.c", "c") } else { ("kernel.cpp", "") };
        let (source, object) = (write(name, &format!("{}{stamp}", unit.text))?, scratch.path().join("kernel.so"));

        let mut flags = recipe.flags.clone();
        flags.extend(unit.include_flags());
        // SYCL's kernel names are global to the process, and a clash silently runs the wrong code.
        flags.extend((self.mode == Mode::Sycl).then(|| format!("-DOKL_MODULE=okl_{}", unit.fingerprint)));
        flags.extend((!language.is_empty()).then(|| format!("-x{language}")));
        flags.extend([source, "-o".into(), object.display().to_string()]);
        flags.extend(["-Xlinker".into(), format!("--version-script={}", write("exports", EXPORTS)?)]);
        flags.extend(["-Wl,-Bsymbolic".into(), "-Wl,--as-needed".into()]);
        flags.extend_from_slice(&recipe.linker_flags);
        unit.announce(recipe, &flags);

        // Its temporary files go where ours do, and are removed with them.
        let ran = Command::new(&recipe.tool).args(&flags).env("TMPDIR", scratch.path()).stdin(Stdio::null()).output();
        let ran = ran.map_err(Error::io(&recipe.tool))?;
        let log = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).trim_end().to_owned();
        match fs::read(&object) {
            Ok(code) if ran.status.success() => Ok(Output { features: processor::stamped_features(&code), code, log }),
            _ => Err(Error::Compiler {
                compiler: recipe.tool.display().to_string(),
                log: if log.is_empty() { format!("it wrote no library and no message ({})", ran.status) } else { log },
            }),
        }
    }
}

fn is_plain_c(settings: &Settings) -> bool {
    settings.native && settings.plain_c
}
