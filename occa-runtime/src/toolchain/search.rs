//! Finds programs and libraries.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, mem};

use crate::{Error, Result};

/// The program that a shell would run for `name`.
pub(crate) fn program(name: &str) -> Option<PathBuf> {
    let candidates = if name.contains('/') {
        vec![PathBuf::from(name)]
    } else {
        folders("PATH").iter().map(|folder| folder.join(name)).collect()
    };
    candidates.into_iter().find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// The folders that an environment variable lists.
pub(crate) fn folders(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// The folder in which a file was installed: `/opt/cuda` for `/opt/cuda/bin/nvcc`.
pub(crate) fn prefix_of(file: &Path) -> Option<PathBuf> {
    Some(file.parent()?.parent()?.to_owned())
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
        if libc::dladdr(address, &raw mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        Some(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// What the system's loader said.
pub(crate) fn describe(error: &libloading::Error) -> String {
    match std::error::Error::source(error) {
        Some(cause) => cause.to_string(),
        None => error.to_string(),
    }
}
