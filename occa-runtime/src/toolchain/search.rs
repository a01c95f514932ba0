//! Finds programs and libraries.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, mem};

use crate::{Error, Result};

/// The program that a shell would run for `name`.
pub(crate) fn program(name: &str) -> Option<PathBuf> {
    let runs = |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    if name.contains('/') {
        return Some(name.into()).filter(runs);
    }
    folders("PATH").into_iter().map(|folder| folder.join(name)).find(runs)
}

/// The folders that an environment variable lists.
pub(crate) fn folders(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).iter().flat_map(env::split_paths).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// Text that changes when the file is replaced.
pub(crate) fn identity(path: &Path) -> Result<String> {
    let file = fs::metadata(path).map_err(Error::io(path))?;
    Ok(format!("{} bytes, dated {}.{:09}", file.len(), file.mtime(), file.mtime_nsec()))
}

/// The loaded library that `address` lies in.
pub(crate) fn library_holding(address: *mut c_void) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is only pointers, and `dladdr` takes any address. The name lives as long as its library.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        let found = libc::dladdr(address, &raw mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// What the system's loader said.
pub(crate) fn describe(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}
