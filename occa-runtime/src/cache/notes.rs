//! What the cache keeps beside its entries: what each compiler is, and the architectures that it was filled for.
//! Both only save work, so a failure to read or write them is passed over.

use std::fs::{self, File};
use std::io::BufReader;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::{create_private_folder, open_trusted, write_whole};
use super::{Cache, Key};
use crate::Mode;

/// It holds one JSON file for each compiler, named by a key.
const COMPILERS: &str = "compilers";
/// It holds an empty file `MODE/ARCHITECTURE` for each architecture that was built for by name.
const ARCHITECTURES: &str = "architectures";

impl Cache {
    pub(crate) fn recall_compiler<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let path = self.folder.join(COMPILERS).join(key.to_string());
        let (file, _) = open_trusted(&path).unwrap_or_default()?;
        serde_json::from_reader(BufReader::new(file)).ok()
    }

    pub(crate) fn remember_compiler(&self, key: Key, description: &impl Serialize) {
        let path = self.folder.join(COMPILERS).join(key.to_string());
        if let Ok(json) = serde_json::to_vec(description) {
            let _ = write_whole(&path, &json, &self.folder, key);
        }
    }

    pub(crate) fn filled_architectures(&self, mode: Mode) -> Vec<String> {
        let Ok(listing) = fs::read_dir(self.folder.join(ARCHITECTURES).join(mode.name())) else { return Vec::new() };
        listing.flatten().filter_map(|file| file.file_name().into_string().ok()).collect()
    }

    pub(crate) fn note_filled_architecture(&self, mode: Mode, architecture: &str) {
        let folder = self.folder.join(ARCHITECTURES).join(mode.name());
        if create_private_folder(&folder).is_ok() {
            let _ = File::create(folder.join(architecture));
        }
    }

    pub(super) fn clear_notes(&self) {
        for name in [COMPILERS, ARCHITECTURES] {
            let _ = fs::remove_dir_all(self.folder.join(name));
        }
    }
}
