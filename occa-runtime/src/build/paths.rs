//! The forms of a path that OCCA expands: `occa://library/file`, `~/file` and `$VARIABLE/file`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, io};

/// The folder of each library, by its name.
pub(crate) type Libraries = BTreeMap<String, PathBuf>;

/// The path on disk that `path` stands for.
pub(super) fn expand(path: &Path, libraries: &Libraries) -> io::Result<PathBuf> {
    let Some(within) = path.to_str().and_then(|text| text.strip_prefix("occa://")) else {
        return Ok(expand_variables(path));
    };
    let (name, file) = within.split_once('/').unwrap_or((within, ""));
    let Some(folder) = libraries.get(name) else {
        return Err(io::Error::other(format!(
            "no library is named `{name}`; give its folder with occa::io::addLibraryPath, Options::library or --library"
        )));
    };
    Ok(expand_variables(folder).join(file.trim_start_matches('/')))
}

/// A file whose name really has a `$` or `~` is left alone, and so is a variable that is not set.
fn expand_variables(path: &Path) -> PathBuf {
    match path.to_str() {
        Some(text) if text.contains(['$', '~']) && !path.exists() => {
            let variable = |name: &str| env::var(name).ok();
            shellexpand::full_with_context_no_errors(text, || variable("HOME"), variable).into_owned().into()
        }
        _ => path.to_owned(),
    }
}
