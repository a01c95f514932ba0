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
    let mut folders = vec![beside.to_owned()];
    folders.extend_from_slice(&input.include_paths);
    folders.push(".".into());
    folders
}

/// Reads, through `files`, every file of the user's that the compiler might include from `text`. It takes every branch
/// of `#if` and tries every folder, so it reads too many and never too few. The compiler's own headers are left to its
/// identity. Returns false if a macro names a file, which only the compiler can then find.
pub(super) fn probe_includes(text: &str, folders: &[PathBuf], flags: &[String], files: &dyn Loader) -> bool {
    let folders = search_folders(folders, flags);
    let Some(mut waiting) = includes_in(text, Path::new("")) else { return false };
    for option in ["-include", "-imacros", "--pre-include"] {
        for name in flag_values(flags, option) {
            waiting.push(Include { beside: PathBuf::new(), name: name.into() });
        }
    }

    let mut tried = HashSet::new();
    let mut scanned = HashSet::new();
    while let Some(include) = waiting.pop() {
        for folder in [&include.beside].into_iter().chain(&folders) {
            let path = folder.join(&include.name);
            if !tried.insert(path.clone()) {
                continue;
            }
            let Ok(Some(text)) = files.read(&path) else { continue };
            // Through `..` or a link, one file has endless names.
            let parent = path.parent().unwrap_or(&path);
            let identity = (fs::canonicalize(parent.join(".")).ok(), path.file_name().map(ToOwned::to_owned));
            if scanned.insert(identity) {
                let Some(nested) = includes_in(&String::from_utf8_lossy(&text), parent) else { return false };
                waiting.extend(nested);
            }
        }
    }
    true
}

/// `given`, and then the folders that the compiler's flags and environment add.
fn search_folders(given: &[PathBuf], flags: &[String]) -> Vec<PathBuf> {
    let mut folders = given.to_vec();
    for option in ["-I", "-isystem", "-iquote", "-idirafter", "--include-path"] {
        folders.extend(flag_values(flags, option).map(PathBuf::from));
    }
    for variable in ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"] {
        if let Some(list) = env::var_os(variable) {
            folders.extend(env::split_paths(&list));
        }
    }
    folders
}

/// A file that a directive names.
struct Include {
    /// The folder of the file that has the directive.
    beside: PathBuf,
    name: PathBuf,
}

/// The files that `text`, which is in `folder`, names. It is `None` if a macro names one.
fn includes_in(text: &str, folder: &Path) -> Option<Vec<Include>> {
    let mut includes = Vec::new();
    for operand in text.lines().filter_map(include_operand) {
        let after_opening = operand.trim_start().strip_prefix(['"', '<'])?;
        let (name, _) = after_opening.split_once(['"', '>'])?;
        includes.push(Include { beside: folder.into(), name: name.into() });
    }
    Some(includes)
}

/// What follows `#include`, `#include_next` or `__has_include(` on a line.
fn include_operand(line: &str) -> Option<&str> {
    let directive = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix('#')?.trim_start();
    if let Some(operand) = directive.strip_prefix("include_next").or(directive.strip_prefix("include")) {
        return Some(operand);
    }
    let (_, operand) = directive.split_once("__has_include(")?;
    Some(operand)
}
