//! Fingerprints the compiler's source for the cache key: two git revisions can share a version number.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // A registry's copy has no neighbours, and there the version number is enough.
    for package in [".", "../okl-codegen", "../okl-ir", "../okl-parser", "../okl-plan", "../okl-sanitizer"] {
        let folder = Path::new(package).join("src");
        if folder.is_dir() {
            println!("cargo::rerun-if-changed={}", folder.display());
            hash_tree(&folder, &mut hasher)?;
        }
    }
    println!("cargo::rustc-env=OKL_SOURCE_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        children.sort();
        children.iter().try_for_each(|child| hash_tree(child, hasher))?;
    } else if path.is_file() {
        fs::read(path)?.hash(hasher);
    }
    Ok(())
}
