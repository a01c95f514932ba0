//! Finding and publishing entries. Nothing that goes wrong here fails a build.

use std::fmt;
use std::fs::{DirBuilder, File};
use std::hash::{Hash, Hasher};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::envelope::{Envelope, Fault};
use super::lock::{self, Turn};
use super::{Cache, age};
use crate::build::{Metadata, Probe};
use crate::{Binary, Result};

pub(super) const SUFFIX: &str = "kernel";
const ENTRY: Envelope = Envelope { magic: *b"OKL-CACH", version: 1 };
/// A hit marks its entry as used no more often than this, to spare a shared file system.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3600);

/// A hash that names a build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key(u128);

impl Key {
    pub fn of(value: &impl Hash) -> Self {
        let mut hasher = Blake3(blake3::Hasher::new());
        value.hash(&mut hasher);
        Self(hasher.wide())
    }

    /// What follows the key in the name of one of our files.
    pub(super) fn suffix_of(name: &str) -> Option<&str> {
        let (key, suffix) = name.split_once('.')?;
        let ours = suffix == SUFFIX || suffix == "lock" || suffix.ends_with(".partial");
        (ours && key.len() == 32 && key.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(suffix)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

struct Blake3(blake3::Hasher);

impl Blake3 {
    fn wide(&self) -> u128 {
        bytemuck::pod_read_unaligned(&self.0.finalize().as_bytes()[..16])
    }
}

impl Hasher for Blake3 {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.wide() as u64
    }
}

impl Cache {
    /// The entry for `key` if all its probes still hold, or else what `build` makes, which is stored if it has probes.
    pub(crate) fn find_or_build(
        &self,
        key: &Key,
        holds: impl Fn(&Probe) -> bool,
        build: impl FnOnce() -> Result<(Binary, Option<Vec<Probe>>)>,
    ) -> Result<Binary> {
        match self.find(key, &holds) {
            Ok(Some(binary)) => return Ok(binary),
            Ok(None) => {}
            Err(error) => log::warn!("ignoring the cache entry {}: {error}", self.file(key, SUFFIX).display()),
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        let _lock = match lock::wait_for_turn(self.file(key, "lock"), || self.find(key, &holds).ok().flatten()) {
            Turn::Needless(binary) => return Ok(binary),
            Turn::Ours(lock) => lock,
        };
        let (binary, probes) = build()?;
        if let Some(Err(error)) = probes.map(|probes| made.and_then(|()| self.publish(key, &probes, &binary))) {
            log::warn!("cannot write to the cache in {}: {error}", self.folder.display());
        }
        Ok(binary)
    }

    fn find(&self, key: &Key, holds: impl Fn(&Probe) -> bool) -> io::Result<Option<Binary>> {
        let mut file = match File::open(self.file(key, SUFFIX)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            file => file?,
        };
        let status = file.metadata()?;
        // SAFETY: `geteuid` only reads.
        if ![0, unsafe { libc::geteuid() }].contains(&status.uid()) {
            return Err(io::Error::other("it is code, and belongs to another user"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let ((name, probes, metadata), code) = match ENTRY.open::<(String, Vec<Probe>, Metadata)>(&bytes) {
            Err(Fault::Version { .. }) => return Ok(None),
            opened => opened.map_err(io::Error::other)?,
        };
        if name != key.to_string() || !probes.iter().all(holds) {
            return Ok(None);
        }
        if age(&status) > TOUCH_INTERVAL {
            // A read-only cache is still good for reading.
            let _ = file.set_modified(SystemTime::now());
        }
        Ok(Some(Binary::new(metadata, code, true)))
    }

    /// A rename makes the entry appear whole. It is not synced: the checksum catches what a crash leaves.
    fn publish(&self, key: &Key, probes: &[Probe], binary: &Binary) -> io::Result<()> {
        let prefix = format!("{key}.");
        let mut file = tempfile::Builder::new().prefix(&prefix).suffix(".partial").tempfile_in(&self.folder)?;
        file.write_all(&ENTRY.seal(&(key.to_string(), probes, binary.metadata()), binary.code()))?;
        file.persist(self.file(key, SUFFIX))?;
        Ok(())
    }

    fn file(&self, key: &Key, suffix: &str) -> PathBuf {
        self.folder.join(format!("{key}.{suffix}"))
    }
}
