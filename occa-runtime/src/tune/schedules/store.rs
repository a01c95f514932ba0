//! The winning schedules, in the cache's `tuning` folder: a subfolder for each source, and in it a file for each kernel.
//!
//! A file is replaced in one step, so any number of processes can share the folder. Every schedule is cut down to what
//! a kernel allows, so one that is out of date or damaged can cost only speed. `version-1.json` is a sample.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use okl_codegen::{Input, Schedule};
use serde::{Deserialize, Serialize};

use super::Search;
use super::search::Climb;
use crate::error::warn_once;
use crate::options::Settings;
use crate::tune::store::{digest, write};
use crate::{Cache, Mode};

const VERSION: u32 = 1;

/// The folder for one source, as it is built for one architecture.
#[derive(Clone)]
pub(crate) struct Store {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    version: u32,
    kernel: String,
    /// One for each sub-kernel.
    schedules: Vec<Schedule>,
    /// If not, these are the best that had been found when the process ended.
    is_finished: bool,
    /// What was tried, for a person to read.
    #[serde(skip_deserializing)]
    searches: &'a [Climb],
}

impl Store {
    /// No path is part of the key, so that a project can be moved. Its parts and their order are part of the format.
    pub fn of(cache: &Cache, mode: Mode, architecture: &str, input: &Input, settings: &Settings) -> Self {
        let text = blake3::hash(&input.text).to_hex();
        // A device calls itself `gfx90a:xnack-`, where a build ahead of time names `gfx90a`.
        let architecture =
            if mode == Mode::Hip { architecture.split(':').next().unwrap_or_default() } else { architecture };
        let included: Vec<_> =
            settings.includes.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy())).collect();
        let key =
            (mode.name(), architecture, text.as_str(), &settings.defines, included, &settings.headers, &settings.flags);
        Self { folder: cache.tuning_folder().join(digest(&key)) }
    }

    /// The winners of all its kernels, by their names.
    pub fn winners(&self) -> BTreeMap<String, Vec<Schedule>> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let records = files.filter_map(|file| read(&file.path()));
        records.map(|record| (record.kernel, record.schedules)).collect()
    }

    pub(super) fn is_finished(&self, kernel: &str) -> bool {
        read(&self.path_of(kernel)).is_some_and(|record| record.is_finished)
    }

    /// Stores the best so far, unless another process has finished what this one has not. A failure costs one warning.
    pub(super) fn save(&self, kernel: &str, search: &Search) {
        if !search.is_finished() && self.is_finished(kernel) {
            return;
        }
        let record = Record {
            version: VERSION,
            kernel: kernel.into(),
            schedules: search.winner(),
            is_finished: search.is_finished(),
            searches: search.climbs(),
        };
        if let Err(error) = write(&self.path_of(kernel), &record) {
            let folder = self.folder.parent().unwrap_or(&self.folder);
            warn_once(format!("cannot store the tuning results in {}: {}", folder.display(), error.kind()));
        }
    }

    fn path_of(&self, kernel: &str) -> PathBuf {
        self.folder.join(digest(&kernel) + ".json")
    }
}

/// A draft, a damaged file and one of another version all count as absent.
fn read(path: &Path) -> Option<Record<'static>> {
    path.extension().filter(|&extension| extension == "json")?;
    let record: Record<'_> = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    (record.version == VERSION).then_some(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_under_its_name() {
        let parent = tempfile::tempdir().unwrap();
        let cache = Cache::inside(&parent);
        let settings = Settings { defines: vec![("N".into(), "8".into())], ..Settings::default() };
        let store = Store::of(&cache, Mode::Cuda, "sm_90", &Input::new("a.okl", "text"), &settings);
        let path = store.path_of("axpy");
        assert_eq!(
            path.strip_prefix(cache.path()).unwrap(),
            Path::new("tuning/b377acb24d5c982b642596a078dc26a1/194498f6e869ab96498ec16a0db25a49.json")
        );

        let sample = include_str!("version-1.json");
        fs::create_dir_all(&store.folder).unwrap();
        fs::write(&path, sample).unwrap();
        assert_eq!(super::super::text_of(&store.winners()["axpy"]), "lanes=2 groups=4 pack=3; plain");
        assert!(store.is_finished("axpy"));

        for unusable in
            [&sample.replace("\"version\": 1", "\"version\": 2"), &sample.replace("=3", "=0"), &sample[..40]]
        {
            fs::write(&path, unusable).unwrap();
            assert!(store.winners().is_empty());
        }
    }
}
