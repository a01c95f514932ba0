//! Text that the back end's own preprocessor reads: native sources, and the headers that generated code includes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use okl_codegen::{Input, Loader};

use crate::options::flag_values;
use crate::{Error, Result};

/// The source, after its defines, includes and headers.
pub(super) fn assemble(input: &Input) -> Result<String> {
    let mut lines = Vec::new();
    for (name, value) in &input.defines {
        // The blank line is for a value that ends in a backslash.
        lines.push(format!("#define {name} {value}").replace(['\r', '\n'], " ") + "\n");
    }
    for file in &input.includes {
        let name = file.to_str().filter(|name| !name.contains(['"', '\r', '\n']));
        let name = name.ok_or_else(|| Error::Invalid(format!("C's `#include` cannot name the file {file:?}")))?;
        lines.push(format!("#include \"{name}\""));
    }
    lines.extend(input.headers.iter().cloned());
    let path = input.path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
    lines.push(format!("#line 1 \"{path}\""));
    lines.push(encoding_rs::UTF_8.decode(&input.text).0.into());
    Ok(lines.join("\n") + "\n")
}

/// Where a native source's includes are looked for, in order.
pub(super) fn include_folders(input: &Input) -> Vec<PathBuf> {
    let beside = input.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    [beside.into()].into_iter().chain(input.include_paths.iter().cloned()).chain([".".into()]).collect()
}

/// Reads, through `files`, every file of the user's that the compiler might include from `text`. It takes every branch
/// of `#if` and tries every folder, so it reads too many and never too few. The compiler's own headers are left to its
/// identity. Returns false if a macro names a file, which only the compiler can then find.
pub(super) fn probe_includes(text: &str, folders: &[PathBuf], flags: &[String], files: &dyn Loader) -> bool {
    let values = |names: &'static [&str]| names.iter().flat_map(|name| flag_values(flags, name)).map(PathBuf::from);
    let mut folders = folders.to_vec();
    folders.extend(values(&["-I", "-isystem", "-iquote", "-idirafter", "--include-path"]));
    for list in ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"].map(env::var_os).iter().flatten() {
        folders.extend(env::split_paths(list));
    }
    let Some(mut wanted) = included_names(text, Path::new("")) else { return false };
    wanted.extend(values(&["-include", "-imacros", "--pre-include"]).map(|name| (PathBuf::new(), name)));

    let (mut tried, mut scanned) = (HashSet::new(), HashSet::new());
    while let Some((beside, name)) = wanted.pop() {
        for path in [&beside].into_iter().chain(&folders).map(|folder| folder.join(&name)) {
            let Some(text) = tried.insert(path.clone()).then(|| files.read(&path).ok()).flatten().flatten() else {
                continue;
            };
            // Through `..` or a link, one file has endless names.
            let folder = path.parent().unwrap_or(&path);
            if scanned.insert((fs::canonicalize(folder.join(".")).ok(), path.file_name().map(ToOwned::to_owned))) {
                let Some(names) = included_names(&String::from_utf8_lossy(&text), folder) else { return false };
                wanted.extend(names);
            }
        }
    }
    true
}

/// The files that `text` names, each with the folder that `text` is in.
fn included_names(text: &str, folder: &Path) -> Option<Vec<(PathBuf, PathBuf)>> {
    let operands = text.lines().filter_map(|line| {
        let directive = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix('#')?.trim_start();
        let tested = || Some(directive.split_once("__has_include(")?.1);
        directive.strip_prefix("include_next").or(directive.strip_prefix("include")).or_else(tested)
    });
    let name = |operand: &str| Some(operand.trim_start().strip_prefix(['"', '<'])?.split_once(['"', '>'])?.0.into());
    operands.map(|operand| Some((folder.into(), name(operand)?))).collect()
}
