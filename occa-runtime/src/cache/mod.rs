//! The disk cache: one file for each build, named by the hash of what went into it.

mod entry;
mod envelope;
mod lock;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use entry::Key;
pub(crate) use envelope::Envelope;

use crate::{Error, Result};

/// How long a lock or a half-written entry must have lain before it is taken for a dead builder's.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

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

/// A number of cache entries, and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// How many builds.
    pub entries: u64,
    /// Their total size.
    pub bytes: u64,
}

/// One of our files.
struct Stored {
    path: PathBuf,
    bytes: u64,
    unused_for: Duration,
    is_entry: bool,
}

impl Cache {
    /// The one that builds use by default: inside `OCCA_CACHE_DIR`, `XDG_CACHE_HOME` or `~/.cache`.
    pub fn from_environment() -> Result<Self> {
        let named = |name| std::env::var_os(name).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let parent = named("OCCA_CACHE_DIR").or_else(|| named("XDG_CACHE_HOME"));
        let parent = parent.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        parent
            .map(Self::inside)
            .ok_or_else(|| Error::Invalid("there is no home for the cache: set OCCA_CACHE_DIR".into()))
    }

    /// The cache in the subfolder `okl` of `parent`, which the first build makes.
    pub fn inside(parent: impl AsRef<Path>) -> Self {
        Self { folder: parent.as_ref().join("okl") }
    }

    /// The folder that holds the entries.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// What it holds.
    pub fn usage(&self) -> Result<CacheUsage> {
        Ok(total(&self.files()?))
    }

    /// Removes every entry, and nothing that is not ours. Like the other trims, it returns what it removed.
    pub fn clear(&self) -> Result<CacheUsage> {
        self.remove(|_| true)
    }

    /// Removes the entries that no build has used for `age`. The time of use is kept to the nearest hour.
    pub fn trim_older_than(&self, age: Duration) -> Result<CacheUsage> {
        self.remove(|file| file.is_entry && file.unused_for >= age)
    }

    /// Removes the least recently used entries until at most `bytes` are left.
    pub fn trim_to_size(&self, bytes: u64) -> Result<CacheUsage> {
        let mut sum = 0;
        self.remove(|file| {
            sum += if file.is_entry { file.bytes } else { 0 };
            file.is_entry && sum > bytes
        })
    }

    /// Asks about each file, the most recently used first.
    fn remove(&self, mut unwanted: impl FnMut(&Stored) -> bool) -> Result<CacheUsage> {
        let mut files = self.files()?;
        files.sort_by_key(|file| file.unused_for);
        files.retain(|file| unwanted(file) || (!file.is_entry && file.unused_for > ABANDONED_AFTER));
        for file in &files {
            match fs::remove_file(&file.path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::io(&file.path)(error)),
                _ => {}
            }
        }
        Ok(total(&files))
    }

    fn files(&self) -> Result<Vec<Stored>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.map_err(Error::io(&self.folder))?,
        };
        let stored = |file: fs::DirEntry| {
            let is_entry = Key::suffix_of(file.file_name().to_str()?)? == entry::SUFFIX;
            let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Stored { path: file.path(), bytes: metadata.len(), unused_for: age(&metadata), is_entry })
        };
        Ok(listing.flatten().filter_map(stored).collect())
    }
}

fn total(files: &[Stored]) -> CacheUsage {
    let entries = || files.iter().filter(|file| file.is_entry);
    CacheUsage { entries: entries().count() as u64, bytes: entries().map(|file| file.bytes).sum() }
}

fn age(metadata: &fs::Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
