//! Where a kernel's text comes from.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

use super::files::read_file;
use super::paths::{self, Libraries};
use crate::{Error, Result};

/// A kernel file, on disk or in memory. A path converts into one.
///
/// ```
/// # use occa_runtime::{Job, Mode, Options, Source, translate};
/// let source = Source::text("fill.okl", r#"
///     #include "value.h"
///     @kernel void fill(int *x) { for (int i = 0; i < 8; ++i; @tile(8, @outer, @inner)) x[i] = VALUE; }"#)
///     .with_file("value.h", "#define VALUE 42");
/// assert!(translate(&Job::new(source, &Options::new()), Mode::Cuda)?.source().contains("42"));
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Source {
    path: PathBuf,
    pub(super) text: Option<Vec<u8>>,
    pub(super) embedded: Vec<(PathBuf, Vec<u8>)>,
    /// Those of the job that it is part of.
    pub(super) libraries: Libraries,
}

impl Source {
    /// The file at `path`, which is read at each build. A relative path is also tried under `OCCA_KERNEL_PATH`.
    /// As in OCCA, `~`, `$VARIABLE` and [`occa://library/`](crate::Options::library) are expanded.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), text: None, embedded: Vec::new(), libraries: Libraries::new() }
    }

    /// Text that stands for a file at `path`: messages name that path, and `#include` looks beside it.
    pub fn text(path: impl Into<PathBuf>, text: impl Into<Vec<u8>>) -> Self {
        Self { text: Some(text.into()), ..Self::file(path) }
    }

    /// Adds a file that OKL's `#include` finds at `path`, whatever the disk holds there. The paths to give are those
    /// of [`Translation::files`](crate::Translation::files).
    #[must_use]
    pub fn with_file(mut self, path: impl Into<PathBuf>, text: impl Into<Vec<u8>>) -> Self {
        self.embedded.push((path.into(), text.into()));
        self
    }

    /// The path that it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The main file: where it was found, and its bytes.
    pub(super) fn read(&self) -> Result<(PathBuf, Vec<u8>)> {
        if let Some(text) = &self.text {
            return Ok((self.path.clone(), text.clone()));
        }
        let named = paths::expand(&self.path, &self.libraries).map_err(Error::io(&self.path))?;
        let path = find_under_kernel_path(&named).unwrap_or(named);
        let text = read_file(&path).map_err(Error::io(&path))?;
        Ok((path, text))
    }

    /// An included file, or `None` if there is none at `path`.
    pub(super) fn read_included(&self, path: &Path) -> io::Result<Option<Cow<'_, [u8]>>> {
        use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
        if let Some((_, text)) = self.embedded.iter().rfind(|(embedded, _)| embedded == path) {
            return Ok(Some(text.into()));
        }
        match read_file(&paths::expand(path, &self.libraries)?) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
            read => read.map(|text| Some(text.into())),
        }
    }

    pub(super) fn is_on_disk(&self) -> bool {
        self.text.is_none()
    }
}

/// Where a file that is not in the working folder is found under `OCCA_KERNEL_PATH`.
fn find_under_kernel_path(file: &Path) -> Option<PathBuf> {
    let folders = env::var_os("OCCA_KERNEL_PATH")?;
    if file.exists() {
        return None;
    }
    env::split_paths(&folders).map(|folder| folder.join(file)).find(|path| path.is_file())
}

macro_rules! from_paths {
    ($($type:ty),*) => {
        $(impl From<$type> for Source {
            fn from(path: $type) -> Self {
                Self::file(path)
            }
        })*
    };
}

from_paths!(&str, String, &String, &Path, PathBuf, &PathBuf);

impl From<&Self> for Source {
    fn from(source: &Self) -> Self {
        source.clone()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.path).finish()
    }
}
