//! What a compiler is, whatever it is called: `mpicxx`, `CC` and `ccache` may each stand for any.
//!
//! A build assumes the remembered profile, or else that of a recent GCC or Clang, and ends its source with a guard
//! that fails if the assumption is wrong. Only then is the compiler surveyed. So the usual compilers never are, the
//! others are once, and a wrapper that comes to run another vendor's compiler is noticed at its next compile.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::workspace::Workspace;
use crate::Mode;
use crate::cache::Key;
use crate::options::Settings;

/// Defines `OKL_VENDOR` as the number of a [`Vendor`], and `OKL_LIBMVEC` as 1 if the C library has vector math.
const DETECTION: &str = "\
#if defined(__INTEL_LLVM_COMPILER) || defined(__INTEL_COMPILER)
#define OKL_VENDOR 1
#elif defined(__NVCOMPILER) || defined(__PGI)
#define OKL_VENDOR 2
#else
#define OKL_VENDOR 0
#endif
#ifdef __has_include
#if __has_include(<features.h>)
#include <features.h>
#endif
#endif
#if defined(__GLIBC__) && __GLIBC__ * 1000 + __GLIBC_MINOR__ >= 2022
#define OKL_LIBMVEC 1
#else
#define OKL_LIBMVEC 0
#endif
";

/// Starts the line in which the preprocessor gives its answers.
const ANSWER: &str = "okl_answer";

/// The profiles that this process has met, which spare it the disk.
static KNOWN: LazyLock<Mutex<HashMap<Key, Profile>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Profile {
    vendor: Vendor,
    /// Whether it links to a glibc that has vector forms of `exp` and its kin, which came with 2.22.
    has_libmvec: bool,
    /// The optional flags that it refuses.
    refused: Vec<String>,
    /// Where its runtime libraries are, which is seldom on the loader's path.
    libraries: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Vendor {
    /// GCC, Clang, and the compilers that keep their defaults.
    Usual = 0,
    Intel = 1,
    Nvidia = 2,
}

impl Default for Profile {
    fn default() -> Self {
        Self { vendor: Vendor::Usual, has_libmvec: true, refused: Vec::new(), libraries: None }
    }
}

impl Profile {
    /// The flags that depend on the compiler. They come before all others, so that the user's override them.
    pub fn flags(&self, mode: Mode, settings: &Settings) -> Vec<String> {
        let mut flags = Vec::new();
        if self.vendor == Vendor::Intel {
            // Intel's compilers reorder floating point unless they are told not to.
            flags.push("-fp-model=precise".into());
        }
        for flag in optional_flags(mode, self.vendor) {
            if applies(flag, settings) && !self.refused.iter().any(|refused| refused == flag) {
                flags.push(flag.into());
            }
        }
        if !self.has_libmvec || self.vendor != Vendor::Usual {
            flags.push("-DOKL_SCALAR_MATH".into());
        }
        if let Some(folder) = &self.libraries {
            flags.extend(["-Xlinker".into(), format!("-rpath={}", folder.display())]);
        }
        flags
    }

    /// Source text that does not compile unless this is the compiler's profile.
    pub fn guard(&self) -> String {
        let vendor = self.vendor as u8;
        let libmvec = u8::from(self.has_libmvec);
        format!(
            "{DETECTION}#if OKL_VENDOR != {vendor} || OKL_LIBMVEC != {libmvec}\n\
             #error okl could not identify this compiler, which must be able to preprocess with -E\n#endif\n"
        )
    }

    /// What an earlier survey of the workspace's compiler found.
    pub fn recall(mode: Mode, workspace: &Workspace<'_>) -> Option<Self> {
        let key = key(mode, workspace);
        if let Some(profile) = KNOWN.lock().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Some(profile.clone());
        }
        workspace.settings.cache.as_ref()?.recall_compiler(key)
    }

    /// Asks the workspace's compiler, and remembers the answer. There is none if it refuses the user's own flags.
    pub fn survey(mode: Mode, workspace: &Workspace<'_>) -> Option<Self> {
        let output = preprocess(workspace, &[])?;
        let mut answers = output.split_whitespace().skip_while(|word| *word != ANSWER).skip(1);
        let vendor = match answers.next()? {
            "1" => Vendor::Intel,
            "2" => Vendor::Nvidia,
            _ => Vendor::Usual,
        };
        let has_libmvec = answers.next()? == "1";

        let optional = optional_flags(mode, vendor);
        let mut refused = Vec::new();
        if preprocess(workspace, &optional).is_none() {
            for flag in optional {
                if preprocess(workspace, &[flag]).is_none() {
                    refused.push(flag.into());
                }
            }
        }
        let libraries = match (mode, vendor) {
            (Mode::Sycl, _) => folder_of_library(workspace, "libsycl.so"),
            // Its OpenMP runtime lies beside this, and may share its name with one of the system's.
            (_, Vendor::Intel) => folder_of_library(workspace, "libsvml.so"),
            _ => None,
        };

        let profile = Self { vendor, has_libmvec, refused, libraries };
        workspace.settings.log_detail(format_args!("{} is {profile:?}", workspace.recipe.tool.display()));
        let key = key(mode, workspace);
        if let Some(cache) = &*workspace.settings.cache {
            cache.remember_compiler(key, &profile);
        }
        KNOWN.lock().unwrap_or_else(PoisonError::into_inner).insert(key, profile.clone());
        Some(profile)
    }
}

/// The flags that we pass if the compiler knows them.
fn optional_flags(mode: Mode, vendor: Vendor) -> Vec<&'static str> {
    if mode == Mode::Sycl {
        return vec![
            // Otherwise a launch of 2^31 work-items or more is refused.
            "-fno-sycl-id-queries-fit-in-int",
            // Every other back end rounds these correctly.
            "-foffload-fp32-prec-div",
            "-foffload-fp32-prec-sqrt",
        ];
    }
    let mut flags = vec!["-fopenmp-simd", "-fno-math-errno"];
    // Otherwise a loop that copies a tile becomes `rep movs`, at half the speed. Generated code names its built-ins.
    flags.push("-fno-builtin");
    if cfg!(target_arch = "x86_64") {
        // Compilers hold back on Intel's chips for the sake of code that is mostly scalar, which a kernel is not.
        flags.push("-mprefer-vector-width=512");
    }
    match vendor {
        Vendor::Usual => {}
        // An exported kernel then needs none of Intel's math libraries.
        Vendor::Intel => flags.push("-static-intel"),
        // Otherwise nvc++ reorders floating point.
        Vendor::Nvidia => flags.push("-Kieee"),
    }
    flags
}

/// Whether an optional flag suits the source and what the user asked for.
fn applies(flag: &str, settings: &Settings) -> bool {
    let is_fast_math = |flag: &String| {
        ["-ffast-math", "-Ofast", "-fp-model=fast", "-ffp-model=fast", "-fast"]
            .iter()
            .any(|fast| flag.starts_with(fast))
    };
    match flag {
        "-fno-builtin" => !settings.native,
        "-foffload-fp32-prec-div" | "-foffload-fp32-prec-sqrt" | "-Kieee" => !settings.flags.iter().any(is_fast_math),
        _ => true,
    }
}

fn key(mode: Mode, workspace: &Workspace<'_>) -> Key {
    let recipe = workspace.recipe;
    let command = (&recipe.tool, &recipe.identity, &recipe.arguments, &workspace.settings.environment_script);
    Key::of(&(env!("OKL_SOURCE_FINGERPRINT"), mode == Mode::Sycl, command))
}

/// What the preprocessor makes of our questions, if the compiler takes `extra` beside the build's own flags.
fn preprocess(workspace: &Workspace<'_>, extra: &[&str]) -> Option<String> {
    let mut flags: Vec<_> = extra.iter().map(ToString::to_string).collect();
    // The build's flags may choose the compiler, as MPICH's `-cxx=icpx` does, or its C library.
    flags.extend_from_slice(&workspace.recipe.flags);
    flags.extend(["-w".into(), "-E".into()]);
    flags.extend(workspace.source("survey", &format!("{DETECTION}{ANSWER} OKL_VENDOR OKL_LIBMVEC\n")).ok()?);
    output_of(workspace, &flags)
}

fn folder_of_library(workspace: &Workspace<'_>, name: &str) -> Option<PathBuf> {
    let output = output_of(workspace, &[format!("-print-file-name={name}")])?;
    // A compiler that finds no such file prints the bare name, whose empty folder does not exist.
    let library = PathBuf::from(output.trim_end());
    fs::canonicalize(library.parent()?).ok()
}

fn output_of(workspace: &Workspace<'_>, flags: &[String]) -> Option<String> {
    let ran = workspace.run(flags).ok()?;
    ran.status.success().then(|| String::from_utf8_lossy(&ran.stdout).into())
}
