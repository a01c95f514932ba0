//! `OKL_BUILD_LIST`: the builds of a run, written down so that `okl compile` and `okl check` can repeat them.
//!
//! The file has one JSON object on each line. Any number of processes may add to it at once.

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{self, Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::{Binary, Compiler, Job, Libraries, Source};
use crate::error::warn_once;
use crate::options::{ListedSetting, Settings};
use crate::{Cache, ENVIRONMENT, Error, Mode, Options, Result};

const VERSION: u64 = 1;
/// How each line starts.
const MARK: &[u8] = b"{\"okl_build\":";

/// One line of the file.
#[derive(Serialize, Deserialize)]
struct Line {
    /// The format's version.
    okl_build: u64,
    #[serde(with = "crate::mode::by_name")]
    mode: Mode,
    architecture: String,
    file: PathBuf,
    /// The one kernel that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kernel: Option<String>,
    /// The OKL kernels that were built. A native source has no list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kernels: Option<Vec<String>>,
    settings: Vec<ListedSetting>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    libraries: Libraries,
    /// The working folder, where relative paths start.
    directory: PathBuf,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    environment: BTreeMap<String, String>,
    /// The folder that holds the cache, if the program chose its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cache: Option<PathBuf>,
    /// The source, if it was given as text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text: Option<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    embedded: Vec<(PathBuf, Text)>,
}

/// A file's contents, which are kept readable where they are UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Text {
    Utf8(String),
    Bytes(Vec<u8>),
}

impl Text {
    fn new(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::Bytes(bytes.into()), |text| Self::Utf8(text.into()))
    }

    fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Utf8(text) => text.into_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

/// A build that a run has written down. It is for the `okl` command, and may change in any release.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct ListedBuild {
    pub job: Job,
    pub mode: Mode,
    pub architecture: String,
    /// The names of its kernels, or `None` if the source is native.
    pub kernels: Option<Vec<String>>,
    pub directory: PathBuf,
    /// The variables that were set and that bear on builds.
    pub environment: BTreeMap<String, String>,
}

impl ListedBuild {
    /// Whether the file starts as a list does. A pipe is never read, since that would take its bytes from the caller.
    pub fn is_list(path: &Path) -> bool {
        let mut start = [0; MARK.len()];
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MARK
    }

    /// The builds of a list, each once.
    pub fn read_list(path: &Path) -> Result<Vec<Self>> {
        let text = fs::read_to_string(path).map_err(Error::io(path))?;
        let mut builds = Vec::new();
        let mut seen = HashSet::new();
        for (number, line) in (1..).zip(text.lines()) {
            if !line.trim().is_empty() && seen.insert(line) {
                let refuse = |problem| Error::Invalid(format!("{}:{number}: {problem}", path.display()));
                builds.push(Self::parse(line).map_err(refuse)?);
            }
        }
        Ok(builds)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let unreadable = |error| format!("this line is not a build, and can be deleted ({error})");
        let value: serde_json::Value = serde_json::from_str(text).map_err(unreadable)?;
        if let Some(version) = value["okl_build"].as_u64().filter(|&version| version != VERSION) {
            return Err(format!("the build has version {version}, but this release reads version {VERSION}"));
        }
        let mut line: Line = serde_json::from_value(value).map_err(unreadable)?;

        let mut options = Options::from_listed(line.settings).map_err(|error| error.to_string())?;
        options.libraries = line.libraries;
        if let Some(parent) = line.cache {
            options = options.cache(Cache::inside(parent));
        }
        let mut source = match line.text {
            Some(text) => Source::text(line.file, text.into_bytes()),
            None => Source::file(line.file),
        };
        for (path, text) in line.embedded {
            source = source.with_file(path, text.into_bytes());
        }
        line.environment.retain(|name, value| bears_on_builds(name) && !value.contains('\0'));
        Ok(Self {
            job: Job { kernel: line.kernel, ..Job::new(source, &options) },
            mode: line.mode,
            architecture: line.architecture,
            kernels: line.kernels,
            directory: line.directory,
            environment: line.environment,
        })
    }
}

/// The places of toolkits are left out, since they belong to the machine that builds.
fn bears_on_builds(variable: &str) -> bool {
    let is_read = ENVIRONMENT.iter().any(|(name, _)| *name == variable);
    let is_occas = variable.starts_with("OCCA_") && !matches!(variable, "OCCA_VERBOSE" | "OCCA_MEM_BYTE_ALIGN");
    is_read && (is_occas || matches!(variable, "CC" | "CFLAGS" | "CXX" | "CXXFLAGS"))
}

/// Adds a build that has succeeded to the list, if one is asked for. A failure to do so costs one warning.
pub(super) fn note(compiler: &Compiler, job: &Job, settings: &Settings, binary: &Binary) {
    static LIST: LazyLock<Option<Mutex<Writer>>> = LazyLock::new(|| {
        // The program may change its working folder later.
        let path = path::absolute(env::var_os("OKL_BUILD_LIST")?).ok()?;
        Some(Mutex::new(Writer { path, known: HashSet::new(), bytes_read: 0 }))
    });
    let Some(writer) = &*LIST else { return };
    let mut writer = writer.lock().unwrap_or_else(PoisonError::into_inner);
    if let Err(error) = describe(compiler, job, settings, binary).and_then(|line| writer.add(&line)) {
        warn_once(format!("OKL_BUILD_LIST: cannot add a build to {}: {error}", writer.path.display()));
    }
}

fn describe(compiler: &Compiler, job: &Job, settings: &Settings, binary: &Binary) -> io::Result<Vec<u8>> {
    let mut environment = BTreeMap::new();
    for (name, _) in ENVIRONMENT.iter().filter(|(name, _)| bears_on_builds(name)) {
        if let Ok(value) = env::var(name) {
            environment.insert(name.to_string(), value);
        }
    }
    let usual_cache = Cache::from_environment().ok();
    let own_cache = settings.cache.as_ref().filter(|&cache| Some(cache) != usual_cache.as_ref());
    let line = Line {
        okl_build: VERSION,
        mode: compiler.mode(),
        architecture: compiler.architecture().into(),
        file: job.source.path().into(),
        kernel: job.kernel.clone(),
        kernels: binary.plans().map(|plans| plans.iter().map(|plan| plan.name.clone()).collect()),
        settings: [compiler.options().to_listed(), job.options.to_listed()].concat(),
        libraries: job.options.libraries.clone(),
        directory: env::current_dir()?,
        environment,
        cache: own_cache.and_then(|cache| cache.path().parent()).map(Into::into),
        text: job.source.text.as_deref().map(Text::new),
        embedded: job.source.embedded.iter().map(|(path, text)| (path.clone(), Text::new(text))).collect(),
    };
    Ok(serde_json::to_vec(&line)?)
}

struct Writer {
    path: PathBuf,
    /// The hashes of the lines that the file is known to have.
    known: HashSet<blake3::Hash>,
    /// How much of the file those lines come from.
    bytes_read: u64,
}

impl Writer {
    /// Appends a line, unless this process or another has done so.
    fn add(&mut self, line: &[u8]) -> io::Result<()> {
        let hash = blake3::hash(line);
        if self.known.contains(&hash) {
            return Ok(());
        }
        let mut file = File::options().read(true).append(true).create(true).open(&self.path)?;
        // NFS needs the lock to keep appends apart. Lustre may have no locks, but keeps them apart by itself; a line
        // may then be written twice, which does no harm.
        let _ = file.lock();

        let mut unread = Vec::new();
        if file.metadata()?.is_file() {
            file.seek(SeekFrom::Start(self.bytes_read))?;
            file.read_to_end(&mut unread)?;
        }
        if self.bytes_read == 0 && !unread.starts_with(MARK) && !MARK.starts_with(&unread) {
            return Err(io::Error::other("the file holds something else"));
        }
        let mut addition = Vec::new();
        for other in unread.split_inclusive(|&byte| byte == b'\n') {
            if let Some(whole) = other.strip_suffix(b"\n") {
                self.known.insert(blake3::hash(whole));
                self.bytes_read += other.len() as u64;
            } else {
                // A process was killed as it wrote this line.
                addition.push(b'\n');
            }
        }
        if self.known.insert(hash) {
            addition.extend_from_slice(line);
            addition.push(b'\n');
            file.write_all(&addition)?;
        }
        Ok(())
    }
}
