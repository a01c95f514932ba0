//! Measuring the cache, and removing from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::entry::BINARY_FILE;
use super::files::{age, is_absence};
use super::{Cache, Key};
use crate::{Error, Result};

/// How long a lock or a half-written entry must have lain before it is taken for a dead builder's.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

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
struct StoredFile {
    path: PathBuf,
    bytes: u64,
    unused_for: Duration,
    /// Otherwise it is a lock or a half-written entry.
    is_entry: bool,
}

impl Cache {
    /// What it holds.
    pub fn usage(&self) -> Result<CacheUsage> {
        let mut usage = CacheUsage::default();
        for file in self.files()? {
            usage.count(&file);
        }
        Ok(usage)
    }

    /// Removes every entry, and nothing that is not ours. Like the other trims, it returns what it removed.
    pub fn clear(&self) -> Result<CacheUsage> {
        self.clear_notes();
        self.remove(|_| true)
    }

    /// Removes the entries that no build has used for `age`. The time of use is kept to the nearest hour.
    pub fn trim_older_than(&self, age: Duration) -> Result<CacheUsage> {
        self.remove(|file| file.is_entry && file.unused_for >= age)
    }

    /// Removes the least recently used entries until at most `bytes` are left.
    pub fn trim_to_size(&self, bytes: u64) -> Result<CacheUsage> {
        let mut seen = CacheUsage::default();
        self.remove(|file| {
            seen.count(file);
            file.is_entry && seen.bytes > bytes
        })
    }

    /// Asks about each file, the most recently used first. What dead builders left is removed too.
    fn remove(&self, mut is_unwanted: impl FnMut(&StoredFile) -> bool) -> Result<CacheUsage> {
        let mut files = self.files()?;
        files.sort_by_key(|file| file.unused_for);
        let mut removed = CacheUsage::default();
        for file in files {
            let is_abandoned = !file.is_entry && file.unused_for > ABANDONED_AFTER;
            if is_unwanted(&file) || is_abandoned {
                file.remove()?;
                removed.count(&file);
            }
        }
        Ok(removed)
    }

    fn files(&self) -> Result<Vec<StoredFile>> {
        let mut files = Vec::new();
        for folder in self.entry_folders() {
            let listing = match fs::read_dir(&folder) {
                Ok(listing) => listing,
                Err(error) if is_absence(&error) => continue,
                Err(error) => return Err(Error::io(folder)(error)),
            };
            let mut items: Vec<_> = listing.flatten().map(|item| item.path()).collect();
            if folder != self.folder {
                // Programs copy whole entries there, so its loose files are somebody else's.
                items.retain(|item| item.is_dir());
            }
            files.extend(items.iter().filter_map(|item| StoredFile::at(item)));
        }
        Ok(files)
    }
}

impl CacheUsage {
    fn count(&mut self, file: &StoredFile) {
        if file.is_entry {
            self.entries += 1;
            self.bytes += file.bytes;
        }
    }
}

impl StoredFile {
    /// The file that an item in the cache's folder stands for, unless the item is not ours.
    fn at(item: &Path) -> Option<Self> {
        let name = item.file_name()?.to_str()?;
        let (key, suffix) = name.split_once('.').unwrap_or((name, ""));
        if !Key::is_spelled_by(key) {
            return None;
        }
        let (path, is_entry) = match suffix {
            "" => (item.join(BINARY_FILE), true),
            // The first release's entries are plain files.
            "kernel" => (item.into(), true),
            _ if suffix == "lock" || suffix.ends_with(".partial") => (item.into(), false),
            _ => return None,
        };
        let status = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some(Self { path, bytes: status.len(), unused_for: age(&status), is_entry })
    }

    fn remove(&self) -> Result<()> {
        if let Err(error) = fs::remove_file(&self.path)
            && !is_absence(&error)
        {
            return Err(Error::io(&self.path)(error));
        }
        if self.path.ends_with(BINARY_FILE)
            && let Some(folder) = self.path.parent()
        {
            // This fails if a builder has just filled the folder again, or if it holds a file that is not ours.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}
