//! Refuses systems other than Linux, builds hipRTC's worker, and fingerprints the compiler's source.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let system = env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    if system != "linux" {
        println!("cargo::error=okl supports only Linux, but this build is for {system}");
        return Ok(());
    }
    build_worker()?;
    fingerprint_source()
}

/// The library embeds this program. The C compiler is the one that the parser's dependencies need anyway.
fn build_worker() -> io::Result<()> {
    let output = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("hiprtc-worker");
    let mut command = cc::Build::new().opt_level(1).debug(false).get_compiler().to_command();
    command.args(["src/toolchain/rtc/worker.c", "-ldl", "-o"]).arg(output);
    if !command.status()?.success() {
        return Err(io::Error::other(format!("{command:?} failed")));
    }
    Ok(())
}

/// The cache key needs this because two git revisions can share a version number.
fn fingerprint_source() -> io::Result<()> {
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
    if path.is_file() {
        fs::read(path)?.hash(hasher);
    } else if path.is_dir() {
        let mut children = Vec::new();
        for entry in fs::read_dir(path)? {
            children.push(entry?.path());
        }
        children.sort();
        for child in children {
            hash_tree(&child, hasher)?;
        }
    }
    Ok(())
}
