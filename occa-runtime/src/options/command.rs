//! The compiler's command. Each part comes from a property or an environment variable, in OCCA's order of precedence.

use std::ffi::c_void;
use std::path::PathBuf;

use super::settings::{Settings, split_words, variable};
use crate::error::warn_once;
use crate::toolchain::search;
use crate::{Mode, Result};

/// What the properties say of the command.
#[derive(Default)]
pub(super) struct CommandProperties {
    pub compiler: Option<String>,
    pub environment_script: Option<String>,
    pub language: Option<String>,
    pub flags: Option<String>,
    pub shared_flags: Option<String>,
    pub hip_flags: Option<String>,
    pub linker_flags: Option<String>,
    pub includes_occa: bool,
    pub links_occa: bool,
}

impl CommandProperties {
    /// Fills in the fields of `settings` that make up the command.
    pub fn settle(self, mode: Mode, settings: &mut Settings) -> Result<()> {
        let language = variable("OCCA_COMPILER_LANGUAGE").or(self.language.clone()).unwrap_or_default();
        settings.plain_c = mode.is_host() && settings.native && language.eq_ignore_ascii_case("c");
        settings.flags = self.flags(mode, settings.plain_c)?;
        if mode.runs_a_compiler() {
            settings.compiler = self.compiler(mode, settings.plain_c);
            settings.linker_flags = self.linker_flags(mode, settings.native)?;
        }
        settings.environment_script = self.environment_script;
        Ok(())
    }

    fn compiler(&self, mode: Mode, plain_c: bool) -> Option<String> {
        let property = self.compiler.clone();
        if mode == Mode::Sycl {
            return variable("OCCA_DPCPP_COMPILER").or(property);
        }
        // If no C compiler is named, the C++ compiler compiles C too.
        let c_compiler = variable("OCCA_CC").or(property.clone()).or_else(|| variable("CC"));
        if plain_c && c_compiler.is_some() {
            return c_compiler;
        }
        variable("OCCA_CXX").or(property).or_else(|| variable("CXX"))
    }

    fn flags(&self, mode: Mode, plain_c: bool) -> Result<Vec<String>> {
        let variables: &[&str] = match mode {
            _ if plain_c => &["OCCA_CFLAGS", "CFLAGS"],
            Mode::Serial | Mode::OpenMp | Mode::Check => &["OCCA_CXXFLAGS", "CXXFLAGS"],
            Mode::Cuda => &["OCCA_CUDA_COMPILER_FLAGS"],
            Mode::Hip => &["OCCA_HIP_COMPILER_FLAGS"],
            Mode::OpenCl => &["OCCA_OPENCL_COMPILER_FLAGS"],
            Mode::Sycl => &["OCCA_DPCPP_COMPILER_FLAGS"],
        };
        let mut flags = words(self.flags.clone().or_else(|| variables.iter().copied().find_map(variable)))?;

        if mode.runs_a_compiler() {
            flags.extend(words(variable("OCCA_COMPILER_SHARED_FLAGS").or(self.shared_flags.clone()))?);
        }
        if mode == Mode::Hip {
            flags.extend(words(self.hip_flags.clone())?);
        }
        if mode == Mode::OpenCl
            && let Some(version) = variable("OCCA_OPENCL_C_VERSION")
        {
            flags.retain(|flag| !flag.starts_with("-cl-std="));
            flags.push(format!("-cl-std=CL{}", version.trim()));
        }
        if self.includes_occa
            && let Some(prefix) = occa_prefix("include_occa")
        {
            flags.push(format!("-I{}", prefix.join("include").display()));
        }
        Ok(flags)
    }

    fn linker_flags(&self, mode: Mode, native: bool) -> Result<Vec<String>> {
        let name = if mode == Mode::Sycl { "OCCA_DPCPP_LINKER_FLAGS" } else { "OCCA_LDFLAGS" };
        let mut flags = words(variable(name).or(self.linker_flags.clone()))?;
        if native {
            for folder in search::folders("OCCA_LIBRARY_PATH") {
                flags.push(format!("-L{}", folder.display()));
            }
        }
        if self.links_occa
            && let Some(prefix) = occa_prefix("link_occa")
        {
            let folder = prefix.join("lib").display().to_string();
            flags.extend([format!("-L{folder}"), "-locca".into(), "-Xlinker".into(), format!("-rpath={folder}")]);
        }
        Ok(flags)
    }
}

fn words(text: Option<String>) -> Result<Vec<String>> {
    split_words(&text.unwrap_or_default())
}

/// Where `occa.hpp` and `libocca.so` are installed: around this very code if it is part of that library, or else
/// where OCCA's variables say.
fn occa_prefix(property: &str) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    if let Some(library) = search::library_holding(occa_prefix as *mut c_void) {
        candidates.extend(search::prefix_of(&library.canonicalize().unwrap_or(library)));
    }
    candidates.extend(search::folders("OCCA_INSTALL_DIR"));
    candidates.extend(search::folders("OCCA_DIR"));

    let prefix = candidates.into_iter().find(|prefix| prefix.join("include/occa.hpp").is_file());
    if prefix.is_none() {
        warn_once(format!("the property `{property}` has no effect, since OCCA_DIR holds no include/occa.hpp"));
    }
    prefix
}
