//! Notes every place where a build looks for a file, so that the cache can tell when it would find something else.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use okl_codegen::Loader;
use serde::{Deserialize, Serialize};

use super::Source;

/// This stops an endless file such as `/dev/zero`. It is well above the front end's limit, whose message is better.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// One look for a file. Those that found nothing count too: a new file there would shadow the one that was used.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Probe {
    path: OsString,
    digest: Option<[u8; 32]>,
}

impl Probe {
    fn new(path: &Path, found: Option<&[u8]>) -> Self {
        Self { path: path.into(), digest: found.map(|text| blake3::hash(text).into()) }
    }

    /// Whether looking again finds the same bytes.
    pub(super) fn still_holds(&self, source: &Source) -> bool {
        let path = Path::new(&self.path);
        source.read_included(path).is_ok_and(|found| Self::new(path, found.as_deref()) == *self)
    }

    pub(super) fn found(self) -> Option<PathBuf> {
        self.digest.map(|_| self.path.into())
    }
}

/// A loader that remembers its probes.
pub(super) struct Files<'a> {
    source: &'a Source,
    probes: RefCell<Vec<Probe>>,
}

impl<'a> Files<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, probes: RefCell::default() }
    }

    /// The probes in the order in which they were made, with no repeats.
    pub fn into_probes(self) -> Vec<Probe> {
        let mut seen = HashSet::new();
        self.probes.into_inner().into_iter().filter(|probe| seen.insert(probe.clone())).collect()
    }
}

impl Loader for Files<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let found = self.source.read_included(path)?;
        self.probes.borrow_mut().push(Probe::new(path, found.as_deref()));
        Ok(found.map(Into::into))
    }
}

pub(super) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(16 << 10);
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut text)?;
    if text.len() as u64 == MAX_FILE_BYTES {
        return Err(io::Error::other(format!("the file is longer than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(text)
}
