//! Finds the files to embed.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::{fs, io};

use okl_codegen::Loader;

/// Each file's place on disk, by the path that the front end asks for.
pub type Embedded = BTreeMap<PathBuf, PathBuf>;

/// Reads from a crate's folder, and remembers what it has read.
pub struct Files<'a> {
    root: &'a Path,
    found: RefCell<Embedded>,
}

impl Loader for Files<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let on_disk = self.root.join(path);
        let bytes = match fs::read(&on_disk) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => return Ok(None),
            other => other?,
        };
        self.found.borrow_mut().insert(path.to_owned(), on_disk);
        Ok(Some(bytes))
    }
}

impl<'a> Files<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, found: RefCell::default() }
    }

    pub fn require(&self, path: &Path) -> Result<Vec<u8>, String> {
        let on_disk = self.root.join(path);
        self.read(path)
            .map_err(|error| format!("cannot read `{}`: {error}", on_disk.display()))?
            .ok_or_else(|| format!("there is no file `{}`; paths start at the crate's Cargo.toml", on_disk.display()))
    }

    /// What was read, and also what is included under an `#if` that was false: another back end or a define given at
    /// run time may make it true. To embed too much does no harm.
    pub fn with_conditional_includes(self, include_paths: &[String]) -> Embedded {
        let mut waiting = Vec::from_iter(self.found.borrow().keys().cloned());
        let mut scanned = HashSet::new();
        while let Some(path) = waiting.pop() {
            if !scanned.insert(self.root.join(&path).canonicalize().ok()) {
                continue;
            }
            let bytes = self.require(&path).unwrap_or_default();
            let mut folders = Vec::from_iter(path.parent());
            folders.extend(include_paths.iter().map(Path::new));
            folders.push(Path::new(""));
            for name in String::from_utf8_lossy(&bytes).lines().filter_map(included_name) {
                for folder in &folders {
                    // Reading a header is what adds it to those that are embedded.
                    let header = folder.join(name);
                    if self.require(&header).is_ok() {
                        waiting.push(header);
                    }
                }
            }
        }
        self.found.into_inner()
    }
}

fn included_name(line: &str) -> Option<&str> {
    let operand = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
    operand.split(['"', '<', '>']).nth(1)
}
