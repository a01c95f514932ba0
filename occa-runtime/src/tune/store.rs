//! What is kept between searches: one JSON file for each kernel, device and size key, in the cache's `tuning` folder.
//! `version-1.json` is a sample. A file of another version, or a damaged one, counts as absent.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::cache::create_private_folder;
use crate::{Cache, Error, Result};

const VERSION: u32 = 1;

/// What a winner is stored under. Its digest names the file, so its fields and their order are part of the format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Key {
    /// The file's name without its folder, so that a project can be moved.
    pub file: String,
    pub kernel: String,
    /// The defines that are not varied.
    pub defines: Vec<(String, String)>,
    pub flags: Vec<String>,
    pub device: String,
    pub size: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    version: u32,
    key: Key,
    /// The winner of the last search that finished.
    pub winner: Option<Winner>,
    /// A digest of all that the marks depend on.
    pub search: String,
    /// How far the search has got with each variant.
    pub marks: Vec<Mark>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Winner {
    pub defines: Vec<(String, String)>,
    /// A digest of the space that it won in, and of how results were judged.
    pub contest: String,
    /// A digest of its preprocessed source.
    pub code: String,
}

/// How far a search has got with one variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mark {
    /// So many searches have ended while it ran.
    Interrupted(u32),
    Nanoseconds(u64),
    Differs(String),
}

pub(super) fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("plain data can be written to a vector");
    blake3::hash(&json).to_hex()[..32].into()
}

/// The file for one key. With no cache there is none, and nothing is kept.
pub(super) struct Store {
    path: Option<PathBuf>,
    pub record: Record,
}

impl Store {
    pub fn open(cache: Option<&Cache>, key: Key) -> Self {
        let path = cache.map(|cache| cache.tuning_folder().join(digest(&key) + ".json"));
        let stored = path.as_ref().and_then(|path| serde_json::from_slice::<Record>(&fs::read(path).ok()?).ok());
        let stored = stored.filter(|record| record.version == VERSION && record.key == key);
        let empty = Record { version: VERSION, key, winner: None, search: String::new(), marks: Vec::new() };
        Self { path, record: stored.unwrap_or(empty) }
    }

    /// Replaces the file in one step. A failure costs one warning.
    pub fn save(&mut self) {
        let Some(path) = self.path.take() else { return };
        match write(&path, &self.record) {
            Ok(()) => self.path = Some(path),
            Err(error) => log::warn!("cannot store the tuning results in {}: {error}", path.display()),
        }
    }
}

pub(super) fn write(path: &Path, record: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private_folder(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(record)?)?;
    file.persist(path)?;
    Ok(())
}

impl Cache {
    /// Removes the stored results of [tuning](crate::tune), which the other trims keep, and says how many there were.
    pub fn clear_tuning(&self) -> Result<u64> {
        remove_results(&self.tuning_folder())
    }

    pub(super) fn tuning_folder(&self) -> PathBuf {
        self.path().join("tuning")
    }
}

/// Removes the JSON files of a folder and of those in it.
fn remove_results(folder: &Path) -> Result<u64> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        listing => listing.map_err(Error::io(folder))?,
    };
    let mut removed = 0;
    for file in listing.flatten() {
        let path = file.path();
        if file.file_type().is_ok_and(|kind| kind.is_dir()) {
            removed += remove_results(&path)?;
            // It stays if it holds anything else.
            let _ = fs::remove_dir(&path);
        } else if path.extension().is_some_and(|extension| extension == "json") {
            fs::remove_file(&path).map_err(Error::io(path))?;
            removed += 1;
        }
    }
    Ok(removed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("version-1.json");
    const SAMPLE_NAME: &str = "08db6deb0486ea433af2d72bc709188d";

    fn open(contents: &str) -> Record {
        let parent = tempfile::tempdir().unwrap();
        let cache = Cache::inside(&parent);
        fs::create_dir_all(cache.tuning_folder()).unwrap();
        fs::write(cache.tuning_folder().join(format!("{SAMPLE_NAME}.json")), contents).unwrap();
        let key = Key {
            file: "axpy.okl".into(),
            kernel: "axpy".into(),
            defines: vec![("real".into(), "double".into())],
            flags: vec!["-O2".into()],
            device: "CUDA: NVIDIA H100 (sm_90)".into(),
            size: "16777216 bytes".into(),
        };
        assert_eq!(digest(&key), SAMPLE_NAME);
        Store::open(Some(&cache), key).record
    }

    #[test]
    fn version_1_opens_under_its_name() {
        let record = open(SAMPLE);
        assert_eq!(record.winner.unwrap().defines, [("BLOCK".into(), "256".into())]);
        let differs = Mark::Differs("y[0] is 1, not 2".into());
        assert_eq!(record.marks, [Mark::Nanoseconds(9100), Mark::Nanoseconds(7400), differs, Mark::Interrupted(2)]);
    }

    #[test]
    fn another_version_or_a_damaged_file_counts_as_absent() {
        assert_eq!(open(&SAMPLE.replace("\"version\": 1", "\"version\": 2")).winner, None);
        assert_eq!(open(&SAMPLE[..200]).winner, None);
    }
}
