//! What the front end is given to read.

use std::io;
use std::path::{Path, PathBuf};

/// Supplies the files that `#include` asks for.
pub trait Loader {
    /// The bytes of the file at `path`, or `None` if there is none, in which case the search goes on.
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>>;
}

/// A loader for a text that includes nothing.
pub struct NoFiles;

impl Loader for NoFiles {
    fn read(&self, _: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

/// One OKL file and what comes before it. The parts are read in the order `defines`, `includes`, `headers`, `text`.
#[derive(Clone, Debug, Default, Hash)]
#[non_exhaustive]
pub struct Input {
    /// The name that diagnostics and `#line` use. `#include "..."` looks beside it first.
    pub path: PathBuf,
    /// The file's bytes: UTF-8, or UTF-16 with a byte-order mark.
    pub text: Vec<u8>,
    /// The macros to define, each as its name and its replacement. A name may have parameters, as in `OP(a,b)`.
    pub defines: Vec<(String, String)>,
    /// The files to include.
    pub includes: Vec<PathBuf>,
    /// Lines of source text that come just before the file.
    pub headers: Vec<String>,
    /// The folders that `#include` searches, in order.
    pub include_paths: Vec<PathBuf>,
    /// Whether an `#include "..."` that is not found is left to the back end's compiler, as an `#include <...>` is.
    pub defers_missing_includes: bool,
}

impl Input {
    /// A file with no defines or includes.
    pub fn new(path: impl Into<PathBuf>, text: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), text: text.into(), ..Self::default() }
    }
}
