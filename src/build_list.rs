//! The lists of builds that runs write under `OKL_BUILD_LIST`, which `compile` and `check` take in place of files.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use occa_runtime::ListedBuild;

use crate::flags::BuildFlags;
use crate::report::Malformed;

/// The builds that `files` list, or `None` if they are kernel files.
pub fn read(files: &[PathBuf], flags: &BuildFlags) -> Result<Option<Vec<ListedBuild>>> {
    let Some(list) = files.iter().find(|file| ListedBuild::is_list(file)) else { return Ok(None) };
    if !files.iter().all(|file| ListedBuild::is_list(file)) {
        bail!(Malformed(format!("{} is a list of builds, and goes only with other lists", list.display())));
    }
    if flags.options()? != Default::default() {
        bail!(Malformed("each build of a list has its own defines and flags, and takes no others".into()));
    }
    let mut builds = Vec::new();
    for file in files {
        builds.extend(ListedBuild::read_list(file)?);
    }
    Ok(Some(builds))
}

/// Calls `work` with the builds that were made in one folder and one environment, and in that folder and environment.
/// A variable that this process was started with wins over the listed one.
pub fn in_their_surroundings(
    builds: Vec<ListedBuild>,
    mut work: impl FnMut(&[ListedBuild]) -> Result<()>,
) -> Result<()> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for build in builds {
        groups.entry((build.directory.clone(), build.environment.clone())).or_default().push(build);
    }
    let first_folder = env::current_dir()?;
    // Repeating the builds must not add to their list.
    set_variable("OKL_BUILD_LIST", None);
    if let Some(cache) = env::var_os("OCCA_CACHE_DIR").filter(|cache| !cache.is_empty()) {
        set_variable("OCCA_CACHE_DIR", Some(&first_folder.join(cache)));
    }

    for ((folder, mut environment), builds) in groups {
        if let Err(error) = env::set_current_dir(&folder) {
            log::warn!("paths will start here, since the run's folder cannot be used: {}: {error}", folder.display());
        }
        environment.retain(|name, _| env::var_os(name).is_none());
        for (name, value) in &environment {
            set_variable(name, Some(value.as_ref()));
        }
        work(&builds)?;
        for name in environment.keys() {
            set_variable(name, None);
        }
        env::set_current_dir(&first_folder)?;
    }
    Ok(())
}

fn set_variable(name: &str, value: Option<&Path>) {
    // SAFETY: no build or launch is under way, so no other thread is at work that might read the environment.
    unsafe {
        match value {
            Some(value) => env::set_var(name, value),
            None => env::remove_var(name),
        }
    }
}
