//! Finding and publishing entries. Nothing that goes wrong here fails a build.
//!
//! An entry is a folder, named by its key, that holds one exported kernel.

use std::fs;
use std::io::{self, Read};
use std::path::{self, Path};
use std::time::{Duration, SystemTime};

use super::envelope::Fault;
use super::files::{age, create_private_folder, open_trusted, write_whole};
use super::lock::{self, Turn};
use super::{Cache, Key};
use crate::{Binary, Result};

pub(super) const BINARY_FILE: &str = "binary.okl-kernel";

/// A hit marks its entry as used no more often than this, to spare a shared file system.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3600);

impl Cache {
    /// The build that is stored under `key`, provided that `is_current` accepts it.
    pub(crate) fn find(&self, key: Key, is_current: impl Fn(&Binary) -> bool) -> Option<Binary> {
        for path in self.places_of(key) {
            match read_entry(&path, key, &is_current) {
                Ok(Some(binary)) => return Some(binary),
                Ok(None) => {}
                Err(error) => log::warn!("ignoring the cache entry {}: {error}", path.display()),
            }
        }
        None
    }

    /// Runs `build` and stores its result, unless another process or thread gets there first.
    pub(crate) fn build_once(
        &self,
        key: Key,
        is_current: impl Fn(&Binary) -> bool,
        build: impl FnOnce() -> Result<Binary>,
    ) -> Result<Binary> {
        let [path, _] = self.places_of(key);
        // If this fails then so does publishing, which says why.
        let _ = create_private_folder(&self.folder);
        let lock_file = self.folder.join(format!("{key}.lock"));
        let published = || read_entry(&path, key, &is_current).unwrap_or_default();
        let _lock = match lock::wait_for_turn(lock_file, published) {
            Turn::Done(binary) => return Ok(binary),
            Turn::Ours(lock) => lock,
        };

        let binary = build()?;
        if let Err(error) = write_whole(&path, &binary.to_bytes(), &self.folder, key) {
            log::warn!("cannot write to the cache in {}: {error}", self.folder.display());
            // This removes the entry's folder only if it is empty.
            let _ = fs::remove_dir(self.folder.join(key.to_string()));
            return Ok(binary);
        }
        Ok(binary.stored_at(path::absolute(&path).unwrap_or(path)))
    }

    /// Where we put the binary of an entry, and where a program may have copied one.
    fn places_of(&self, key: Key) -> [path::PathBuf; 2] {
        self.entry_folders().map(|folder| folder.join(key.to_string()).join(BINARY_FILE))
    }
}

fn read_entry(path: &Path, key: Key, is_current: impl Fn(&Binary) -> bool) -> io::Result<Option<Binary>> {
    let Some((mut file, status)) = open_trusted(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let binary = match Binary::parse(&bytes) {
        Ok(binary) => binary,
        Err(Fault::Version { .. }) => return Ok(None),
        Err(fault) => return Err(io::Error::other(fault)),
    };
    if binary.key() != key.to_string() || !is_current(&binary) {
        return Ok(None);
    }
    if age(&status) > TOUCH_INTERVAL {
        // A read-only cache is still good for reading.
        let _ = file.set_modified(SystemTime::now());
    }
    Ok(Some(binary.found_at(path::absolute(path)?)))
}
