//! CUDA's and ROCm's toolkits: where they are, and which of their versions will do.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libloading::os::unix::Library;

use super::architecture::{self, ComputeCapability, Version};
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
    /// The variable in which OCCA's users name that program.
    program_variable: &'static str,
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
    program_variable: "OCCA_CUDA_COMPILER",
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
    program_variable: "OCCA_HIP_COMPILER",
    usual_places: &["/opt/rocm"],
    how_to_install: "install ROCm 6 or later, or only its HIP runtime (hip-runtime-amd on conda-forge)",
};

const LIBRARY_FOLDERS: &[&str] = &["lib64", "lib", "targets/x86_64-linux/lib", "targets/sbsa-linux/lib"];
const HEADER_FOLDERS: &[&str] = &["include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"];

impl Toolkit {
    pub fn of(mode: Mode) -> &'static Self {
        if mode == Mode::Cuda { &CUDA } else { &ROCM }
    }

    /// The architecture has been checked, or is what a driver calls its own device. `driver` is the major version of
    /// CUDA that the driver which is to run the code supports, if that is known.
    pub fn compiler_for(&'static self, architecture: &str, driver: Option<u32>) -> Arc<dyn Toolchain> {
        Arc::new(Rtc::new(self, architecture, driver))
    }

    /// The file of one of its libraries.
    pub fn library(&self, stem: &str, symbol: &str) -> Result<PathBuf, String> {
        self.libraries(stem, symbol).next().ok_or_else(|| self.not_found(stem))
    }

    /// The first of its run-time compilers that suits both the architecture and the driver.
    pub(super) fn compiler_library(&self, architecture: &str, driver: Option<u32>) -> Result<PathBuf, String> {
        let mut first_objection = None;
        for library in self.libraries(self.prefix, &format!("{}Version", self.prefix)) {
            let Some(objection) = objection_to(&library, architecture, driver) else { return Ok(library) };
            first_objection.get_or_insert(format!("{objection}, but {} was found", library.display()));
        }
        match first_objection {
            Some(objection) => Err(format!("{objection}; set {} to a toolkit that suits", self.variables[0])),
            None => Err(self.not_found(self.prefix)),
        }
    }

    /// Each copy of a library, the most wanted first. None is loaded until only the system's loader is left to ask.
    fn libraries(&self, stem: &str, symbol: &str) -> impl Iterator<Item = PathBuf> {
        let names = self.file_names(stem);
        let mut folders = subfolders(&self.named_roots(), LIBRARY_FOLDERS);
        folders.extend(search::folders("LD_LIBRARY_PATH"));
        folders.extend(subfolders(&self.other_roots(), LIBRARY_FOLDERS));

        let in_folders = subfolders(&folders, &names).into_iter().filter(|file| file.is_file());
        let from_loader = names.into_iter().filter_map(move |name| ask_loader(&name, symbol));
        in_folders.chain(from_loader).map(|file| file.canonicalize().unwrap_or(file))
    }

    fn file_names(&self, stem: &str) -> Vec<String> {
        self.versions.iter().map(|version| format!("lib{stem}.so.{version}")).collect()
    }

    fn not_found(&self, stem: &str) -> String {
        let names = self.file_names(stem).join(" or ");
        let variable = self.variables[0];
        let places = self.usual_places.join(", ");
        format!("found no {names} under {variable} or {places}, or on the loader's path; {}", self.how_to_install)
    }

    /// The folders of its headers, preferably those that came with `library`.
    pub fn header_folders(&self, library: &Path) -> Vec<PathBuf> {
        let mut roots: Vec<_> = library.ancestors().skip(2).take(2).map(Path::to_owned).collect();
        roots.extend(self.named_roots());
        roots.extend(self.other_roots());

        let witness = if self.mode == Mode::Cuda { "cuda_fp16.h" } else { "hip/hip_fp16.h" };
        let mut candidates = subfolders(&roots, HEADER_FOLDERS).into_iter();
        let Some(folder) = candidates.find(|folder| folder.join(witness).is_file()) else { return Vec::new() };
        // CUDA 13 keeps its C++ library apart.
        let cxx_library = folder.join("cccl");
        if cxx_library.is_dir() { vec![cxx_library, folder] } else { vec![folder] }
    }

    /// The toolkits that the user chose.
    fn named_roots(&self) -> Vec<PathBuf> {
        let mut roots = Vec::new();
        if let Ok(program) = env::var(self.program_variable) {
            roots.extend(root_of(&program));
        }
        for variable in self.variables {
            roots.extend(search::folders(variable));
        }
        roots
    }

    fn other_roots(&self) -> Vec<PathBuf> {
        let mut roots = Vec::new();
        roots.extend(root_of(self.program));
        roots.extend(search::folders("CONDA_PREFIX"));
        roots.extend(self.usual_places.iter().map(PathBuf::from));
        roots
    }

    pub fn check_architecture(&self, architecture: &str) -> Result<()> {
        let (is_valid, examples) = match self.mode {
            Mode::Cuda => (ComputeCapability::parse(architecture).is_some(), "sm_80 and sm_90a"),
            _ => (architecture::first_rocm(architecture).is_some(), "gfx90a, gfx942:xnack- and gfx1100"),
        };
        if !is_valid {
            let mode = self.mode;
            let problem = format!("`{architecture}` is not an architecture for {mode}; examples are {examples}");
            return Err(Error::Invalid(problem));
        }
        Ok(())
    }
}

/// Each of `names` within each of `folders`.
fn subfolders(folders: &[PathBuf], names: &[impl AsRef<Path>]) -> Vec<PathBuf> {
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

fn root_of(program: &str) -> Option<PathBuf> {
    search::prefix_of(&search::program(program)?)
}

fn ask_loader(name: &str, symbol: &str) -> Option<PathBuf> {
    // SAFETY: a vendor's library is sound to load. It stays loaded, and only a symbol's address is taken.
    unsafe {
        let library = Library::open(Some(name), libc::RTLD_NOW | libc::RTLD_NODELETE).ok()?;
        search::library_holding(library.get::<()>(symbol).ok()?.into_raw())
    }
}

/// Why a run-time compiler will not do. It is judged by its file's name, since a cache hit loads nothing.
fn objection_to(library: &Path, architecture: &str, driver: Option<u32>) -> Option<String> {
    let version = version_in_name(library)?;
    let (major, _) = version;
    if let Some(first) = architecture::first_rocm(architecture)
        && major < first
    {
        return Some(format!("{architecture} needs ROCm {first}"));
    }

    let capability = ComputeCapability::parse(architecture)?;
    let first = capability.first_nvrtc();
    if version < first {
        return Some(format!("{architecture} needs NVRTC {}.{} or later", first.0, first.1));
    }
    if let Some(last) = capability.last_nvrtc()
        && major > last
    {
        return Some(format!("{architecture} needs NVRTC {last}"));
    }
    // A driver runs the code of any minor version of its own CUDA, but not that of the next major one.
    match driver {
        Some(driver) if major > driver => Some(format!("the driver is for CUDA {driver}, and so needs NVRTC {driver}")),
        _ => None,
    }
}

/// The 12.9 of `libnvrtc.so.12.9.86`. A name that gives no minor version is taken for the latest.
fn version_in_name(library: &Path) -> Option<Version> {
    let name = library.file_name()?.to_str()?;
    let mut numbers = name.split('.').filter_map(|part| part.parse().ok());
    let major = numbers.next()?;
    let minor = numbers.next().unwrap_or(u32::MAX);
    Some((major, minor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_must_suit_the_gpu_and_the_driver() {
        let check = |library: &str, architecture, driver, expected: Option<&str>| {
            assert_eq!(objection_to(library.as_ref(), architecture, driver).as_deref(), expected, "{library}");
        };
        check("libnvrtc.so.13.0.88", "sm_90", Some(13), None);
        check("libnvrtc.so.12.9.86", "sm_70", Some(13), None);
        check("libnvrtc.so.12", "sm_120", None, None);
        check("libnvrtc.so.13.0.88", "sm_70", None, Some("sm_70 needs NVRTC 12"));
        check("libnvrtc.so.12.4.127", "sm_100a", None, Some("sm_100a needs NVRTC 12.8 or later"));
        check("libnvrtc.so.13", "sm_80", Some(12), Some("the driver is for CUDA 12, and so needs NVRTC 12"));
        check("libhiprtc.so.6.3.60303", "gfx950", None, Some("gfx950 needs ROCm 7"));
    }
}
