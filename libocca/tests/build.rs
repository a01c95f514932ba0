//! Builds the library and the test programs with nothing but a C++ compiler.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;
use std::{env, fs, thread};

use crate::succeeds;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const OUTPUT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/libocca");

/// A test program, linked with the library.
pub struct Program(PathBuf);

impl Program {
    /// Builds one of `programs/`. A file that ends in `.c` is compiled as C.
    pub fn build(name: &str, flags: &[&str]) -> Self {
        let executable = Path::new(OUTPUT).join(name.replace('.', "_"));
        let mut command = if name.ends_with(".c") { compiler_for(&["-x", "c", "-std=c99"]) } else { compiler() };
        command.args(flags).arg(source(name));
        command.args(["-x", "none"]).arg(&*LIBRARY).arg("-pthread");
        succeeds(command.arg("-o").arg(&executable));
        Self(executable)
    }

    pub fn command(&self) -> Command {
        Command::new(&self.0)
    }
}

pub fn source(name: &str) -> PathBuf {
    Path::new(ROOT).join("tests/programs").join(name)
}

/// The C++ compiler, with our headers and with warnings as errors.
pub fn compiler() -> Command {
    compiler_for(&["-std=c++11"])
}

fn compiler_for(language: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CXX").unwrap_or("c++".into()));
    command.args(language).args(["-Wall", "-Wextra", "-Werror"]);
    command.arg("-I").arg(&*CONFIGURED_HEADERS).arg("-I").arg(Path::new(ROOT).join("include"));
    command
}

/// A folder with the header that a real build configures.
static CONFIGURED_HEADERS: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut header = include_str!("../package/compiledDefines.hpp.in").replace("@OCCA_MAX_ARGS@", "128");
    header = header.replace("@OKL_COPIES_COUNT_BYTES@", "0");
    for mode in ["OPENMP", "CUDA", "HIP", "OPENCL", "DPCPP"] {
        header = header.replace(&format!("@OCCA_{mode}_ENABLED@"), "0");
    }
    let folder = Path::new(OUTPUT).join("include");
    fs::create_dir_all(folder.join("occa/defines")).unwrap();
    fs::write(folder.join("occa/defines/compiledDefines.hpp"), header).unwrap();
    folder
});

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let own_files = files_under(&Path::new(ROOT).join("cpp"));
    let is_source = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "cpp");
    let (sources, mut headers): (Vec<_>, Vec<_>) = own_files.into_iter().partition(is_source);
    headers.extend(files_under(&Path::new(ROOT).join("include")));
    headers.extend(files_under(&Path::new(ROOT).join("package")));
    let headers_changed = headers.iter().map(|header| modified(header)).max().flatten();

    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for share in sources.chunks(sources.len().div_ceil(cores)) {
            scope.spawn(move || {
                for source in share {
                    compile_if_stale(source, headers_changed);
                }
            });
        }
    });

    // Cargo puts the Rust half beside the test's executable.
    let rust_half = env::current_exe().unwrap().with_file_name("libokl_c.so");
    let library = Path::new(OUTPUT).join("libocca.so");
    let objects = sources.iter().map(|source| object_of(source));
    succeeds(compiler().arg("-shared").args(objects).arg(rust_half).args(["-ldl", "-pthread", "-o"]).arg(&library));
    library
});

fn compile_if_stale(source: &Path, headers_changed: Option<SystemTime>) {
    let object = object_of(source);
    if modified(&object) <= modified(source).max(headers_changed) {
        succeeds(compiler().args(["-fPIC", "-c"]).arg(source).arg("-o").arg(object));
    }
}

fn object_of(source: &Path) -> PathBuf {
    let name = source.strip_prefix(ROOT).unwrap().to_string_lossy().replace('/', "_");
    Path::new(OUTPUT).join(name).with_extension("o")
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).and_then(|metadata| metadata.modified()).ok()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}
