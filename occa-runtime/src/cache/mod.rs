//! The disk cache: one folder for each build, named by the hash of what went into it.

mod entry;
mod envelope;
mod files;
mod key;
mod lock;
mod notes;
mod trim;

use std::env;
use std::path::{Path, PathBuf};

pub(crate) use envelope::{Envelope, Fault};
pub(crate) use files::create_private_folder;
pub(crate) use key::Key;
pub use trim::CacheUsage;

use crate::{Error, Result};

/// The folder of compiled kernels. Builds use it by themselves; this type is for looking at it and trimming it, which
/// is safe while other processes build.
///
/// ```
/// # use occa_runtime::Cache;
/// # use std::time::Duration;
/// # let parent = tempfile::tempdir().unwrap();
/// let cache = Cache::inside(&parent);
/// let removed = cache.trim_older_than(Duration::from_secs(30 * 24 * 3600))?;
/// println!("freed {} bytes; {} entries are left", removed.bytes, cache.usage()?.entries);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// The one that builds use by default: inside `OCCA_CACHE_DIR`, `XDG_CACHE_HOME` or `~/.cache`.
    pub fn from_environment() -> Result<Self> {
        for variable in ["OCCA_CACHE_DIR", "XDG_CACHE_HOME"] {
            if let Some(parent) = env::var_os(variable).filter(|parent| !parent.is_empty()) {
                return Ok(Self::inside(parent));
            }
        }
        match env::home_dir() {
            Some(home) => Ok(Self::inside(home.join(".cache"))),
            None => Err(Error::Invalid("there is no home for the cache: set OCCA_CACHE_DIR".into())),
        }
    }

    /// The cache in the subfolder `okl` of `parent`, which the first build makes.
    pub fn inside(parent: impl AsRef<Path>) -> Self {
        Self { folder: parent.as_ref().join("okl") }
    }

    /// The folder that holds the entries.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Our own folder, and OCCA's beside it, into which programs written for OCCA copy a build from another node.
    fn entry_folders(&self) -> [PathBuf; 2] {
        [self.folder.clone(), self.folder.with_file_name("cache")]
    }
}
