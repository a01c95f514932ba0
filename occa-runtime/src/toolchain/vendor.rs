//! CUDA's and ROCm's toolkits: where they are, and what their architectures are called.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use libloading::os::unix::Library;

use super::rtc::Rtc;
use super::{Toolchain, search};
use crate::{Error, Mode, Result};

/// A vendor's toolkit.
pub(crate) struct Toolkit {
    pub mode: Mode,
    /// What its run-time compiler is called.
    pub compiler: &'static str,
    /// How that compiler's library and functions start.
    pub prefix: &'static str,
    /// The major versions that we can use, newest first.
    versions: &'static [u32],
    /// The variables that name its folder.
    variables: &'static [&'static str],
    /// A program in its `bin`.
    program: &'static str,
    usual_places: &'static [&'static str],
    how_to_install: &'static str,
}

static CUDA: Toolkit = Toolkit {
    mode: Mode::Cuda,
    compiler: "NVRTC",
    prefix: "nvrtc",
    versions: &[13, 12],
    variables: &["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"],
    program: "nvcc",
    usual_places: &["/usr/local/cuda", "/opt/cuda"],
    how_to_install: "install the CUDA toolkit, 12 or later, or only its NVRTC (cuda-nvrtc on conda-forge)",
};

static ROCM: Toolkit = Toolkit {
    mode: Mode::Hip,
    compiler: "hipRTC",
    prefix: "hiprtc",
    versions: &[7, 6],
    variables: &["ROCM_PATH", "HIP_PATH"],
    program: "hipcc",
    usual_places: &["/opt/rocm"],
    how_to_install: "install ROCm 6 or later, or only its HIP runtime (hip-runtime-amd on conda-forge)",
};

const LIBRARY_FOLDERS: &[&str] = &["lib64", "lib", "targets/x86_64-linux/lib", "targets/sbsa-linux/lib"];
const HEADER_FOLDERS: &[&str] = &["include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"];

/// AMD's GPUs, each with the major version of ROCm that brought it. hipRTC crashes on a name that it does not know.
const AMD_GPUS: &[(u32, &str)] = &[
    (6, "gfx803 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942"),
    (6, "gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"),
    (6, "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1200 gfx1201"),
    (7, "gfx950 gfx1152 gfx1153"),
];

impl Toolkit {
    pub fn of(mode: Mode) -> &'static Self {
        if mode == Mode::Cuda { &CUDA } else { &ROCM }
    }

    /// The architecture has been checked, or is what a driver calls its own device.
    pub fn compiler_for(&'static self, architecture: &str) -> Arc<dyn Toolchain> {
        Arc::new(Rtc::new(self, architecture))
    }

    /// The file of one of its libraries, found without loading it unless only the system's loader knows where it is.
    pub fn library(&self, stem: &str, symbol: &str) -> Result<PathBuf, String> {
        let names: Vec<_> = self.versions.iter().map(|version| format!("lib{stem}.so.{version}")).collect();
        let within = |roots: Vec<PathBuf>| -> Vec<_> {
            roots.iter().flat_map(|root| LIBRARY_FOLDERS.iter().map(|folder| root.join(folder))).collect()
        };
        let folders = [within(self.named_roots()), search::folders("LD_LIBRARY_PATH"), within(self.other_roots())];
        let mut files = folders.iter().flatten().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let found =
            files.find(|file| file.is_file()).or_else(|| names.iter().find_map(|name| ask_loader(name, symbol)));
        found.map(|file| file.canonicalize().unwrap_or(file)).ok_or_else(|| {
            let (names, variable, places) = (names.join(" or "), self.variables[0], self.usual_places.join(", "));
            let looked = format!("found no {names} under {variable} or {places}, or on the loader's path");
            format!("{looked}; {}", self.how_to_install)
        })
    }

    /// The folders of its headers, first those that came with `library`.
    pub fn header_folders(&self, library: &Path) -> Vec<PathBuf> {
        let roots = library.ancestors().skip(2).take(2).map(Path::to_owned).chain(self.named_roots());
        let roots: Vec<_> = roots.chain(self.other_roots()).collect();
        let witness = if self.mode == Mode::Cuda { "cuda_fp16.h" } else { "hip/hip_fp16.h" };
        let mut folders = roots.iter().flat_map(|root| HEADER_FOLDERS.iter().map(|folder| root.join(folder)));
        let found = folders.find(|folder| folder.join(witness).is_file());
        found.into_iter().flat_map(|folder| [folder.join("cccl"), folder]).filter(|folder| folder.is_dir()).collect()
    }

    fn named_roots(&self) -> Vec<PathBuf> {
        self.variables.iter().flat_map(|variable| search::folders(variable)).collect()
    }

    fn other_roots(&self) -> Vec<PathBuf> {
        let on_path = search::program(self.program).and_then(|program| Some(program.ancestors().nth(2)?.to_owned()));
        let usual = self.usual_places.iter().map(PathBuf::from);
        on_path.into_iter().chain(search::folders("CONDA_PREFIX")).chain(usual).collect()
    }

    pub fn check_architecture(&self, architecture: &str) -> Result<()> {
        let (valid, examples) = match self.mode {
            Mode::Cuda => (compute_capability(architecture).is_some(), "sm_80 and sm_90a"),
            _ => (first_rocm_for(architecture).is_some(), "gfx90a, gfx942:xnack- and gfx1100"),
        };
        let unknown = || format!("`{architecture}` is not an architecture for {}; examples are {examples}", self.mode);
        if valid { Ok(()) } else { Err(Error::Invalid(unknown())) }
    }

    /// Fails if `library` is older than the GPU, where it would not fail by itself.
    pub fn check_support(&self, library: &Path, architecture: &str) -> Result<()> {
        let name = library.file_name().unwrap_or_default().to_string_lossy();
        let version = name.split('.').find_map(|part| part.parse::<u32>().ok());
        match (first_rocm_for(architecture), version) {
            (Some(first), Some(version)) if version < first => {
                Err(self.mode.unavailable(format!("{architecture} needs ROCm {first}, but {name} was found")))
            }
            _ => Ok(()),
        }
    }

    /// Whether code for the architecture `built` runs on `device`.
    pub fn runs_on(&self, built: &str, device: &str) -> bool {
        if let (Some((built, suffix)), Some((device, _))) = (compute_capability(built), compute_capability(device)) {
            return built == device || (built / 10 == device / 10 && built < device && suffix != "a");
        }
        // Code that leaves a feature such as `xnack` unsaid runs with it on or off.
        built.split(':').all(|part| device.split(':').any(|has| has == part))
    }
}

fn ask_loader(name: &str, symbol: &str) -> Option<PathBuf> {
    // SAFETY: a vendor's library is sound to load. It stays loaded, and only a symbol's address is taken.
    unsafe {
        let library = Library::open(Some(name), libc::RTLD_NOW | libc::RTLD_NODELETE).ok()?;
        search::library_holding(library.get::<()>(symbol).ok()?.into_raw())
    }
}

/// The 90 and the `a` of `sm_90a`.
fn compute_capability(architecture: &str) -> Option<(u32, &str)> {
    let rest = architecture.strip_prefix("sm_")?;
    let (digits, suffix) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    digits.parse().ok().zip(matches!(suffix, "" | "a" | "f").then_some(suffix))
}

fn first_rocm_for(architecture: &str) -> Option<u32> {
    let (gpu, features) = architecture.split_at(architecture.find(':').unwrap_or(architecture.len()));
    let has_ecc = matches!(gpu, "gfx906" | "gfx908" | "gfx90a" | "gfx942" | "gfx950");
    let has_xnack = gpu.starts_with("gfx9") || gpu.starts_with("gfx101");
    let mut rest = features;
    for (feature, allowed) in [(":sramecc", has_ecc), (":xnack", has_xnack)] {
        let after = rest.strip_prefix(feature).and_then(|sign| sign.strip_prefix(['+', '-']));
        rest = after.filter(|_| allowed).unwrap_or(rest);
    }
    let known = AMD_GPUS.iter().find(|(_, names)| names.split(' ').any(|name| name == gpu));
    known.filter(|_| rest.is_empty()).map(|(version, _)| *version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_the_same_family_only() {
        for (built, device) in [("sm_80", "sm_86"), ("sm_90a", "sm_90"), ("sm_100f", "sm_103")] {
            assert!(CUDA.runs_on(built, device), "{built} on {device}");
        }
        for (built, device) in [("sm_86", "sm_80"), ("sm_80", "sm_90"), ("sm_100a", "sm_103")] {
            assert!(!CUDA.runs_on(built, device), "{built} on {device}");
        }
        assert!(ROCM.runs_on("gfx90a", "gfx90a:sramecc+:xnack-"));
        assert!(!ROCM.runs_on("gfx90a:xnack+", "gfx90a:sramecc+:xnack-"));
        assert!(!ROCM.runs_on("gfx942", "gfx90a"));
    }
}
