//! Loads a shared object from bytes, with no file on any disk.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::Raw;
use crate::toolchain::search::{describe, library_holding};
use crate::{Error, Result};

/// # Safety
///
/// `code` is a shared object whose initialisers are sound to run.
pub(super) unsafe fn load(code: &[u8]) -> Result<Library> {
    let file = memory_file(code).map_err(|error| Error::driver("memfd_create", error))?;
    // By number, since a debugger would take `self` to mean itself.
    let folder = fs::canonicalize("/proc/self/fd").map_err(Error::io("/proc/self/fd"))?;
    let path = format!("{}{}/{}", folder.display(), unique_detour(), file.as_raw_fd());
    // SAFETY: the caller's promise.
    let library = unsafe { Library::open(Some(path.as_str()), RTLD_NOW | RTLD_LOCAL) };
    let library = library.map_err(|error| Error::driver("dlopen", describe(&error).replace(&path, "the kernel")))?;
    keep_openmp_loaded(&library);
    Ok(library)
}

pub(super) fn symbol(library: &Library, name: &CStr) -> Option<Raw> {
    // SAFETY: only the symbol's address is taken.
    unsafe { library.get::<Raw>(name) }.ok().map(|symbol| symbol.into_raw())
}

fn memory_file(contents: &[u8]) -> io::Result<File> {
    // SAFETY: the name ends in a NUL.
    let descriptor = unsafe { libc::memfd_create(c"okl-kernel".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(contents)?;
    Ok(file)
}

/// A run of `/` and `/.` that leads nowhere and is never the same twice. The loader knows a library by its path, and
/// descriptor numbers are reused: without this it would hand back an earlier kernel.
fn unique_detour() -> String {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    format!("{:b}", LOADS.fetch_add(1, Ordering::Relaxed)).replace('0', "/").replace('1', "/.")
}

/// Unloading an OpenMP runtime with its last kernel would crash its idle threads.
fn keep_openmp_loaded(library: &Library) {
    if let Some(runtime) = symbol(library, c"omp_get_max_threads").and_then(library_holding) {
        // SAFETY: the library is already loaded, so no initialiser runs.
        let _ = unsafe { Library::open(Some(&runtime), RTLD_NOW | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}
