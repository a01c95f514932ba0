//! Running the binary, and skipping what this machine cannot run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

/// `y[i] += a * x[i]`, in `real`, which is `double` unless it is defined.
pub const AXPY: &str = "\
#ifndef real
#define real double
#endif
@kernel void axpy(int n, real a, const real *x, real *y) {
  for (int i = 0; i < n; ++i; @tile(4, @outer, @inner)) y[i] += a * x[i];
}
";

/// The binary, in the repository's root, with a cache that the tests share.
pub fn okl() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_okl"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command.env("OCCA_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command
}

/// What a command printed, and its exit status.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.success();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in: {text}"))
    }

    /// Asserts that the command ended with `status`, printed no result, and said `message`.
    #[track_caller]
    pub fn fails(self, status: i32, message: &str) {
        assert!(
            self.status == Some(status) && self.stderr.contains(message),
            "wanted {status}, {message:?}: {self:#?}"
        );
        assert_eq!(self.stdout, "");
    }
}

/// A folder with files to work on, and a cache of its own.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// The binary with the words of `line`, split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = okl();
        command.current_dir(self.0.path()).env("OCCA_CACHE_DIR", self.path("cache"));
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn okl(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }
}

/// Skips the test for want of `what`, if `okl compile` with `flags` says that its back end is absent.
#[track_caller]
pub fn skip_unless_it_compiles(what: &str, flags: &[&str]) {
    let outcome = Outcome::of(okl().arg("compile").args(flags).arg("tests/cases/tile-remainder.okl"));
    if let Some(reason) = outcome.stderr.strip_prefix("error: ")
        && reason.contains(" is not available: ")
    {
        okl_testing::skip(what, reason);
    }
    outcome.success();
}

/// The `.okl` files below a folder of the repository, relative to its root.
pub fn kernel_files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(&folder)).unwrap().map(Result::unwrap) {
        let path = folder.as_ref().join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            files.extend(kernel_files(path));
        } else if path.extension().is_some_and(|extension| extension == "okl") {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// Judges the items on all cores, and fails with every complaint.
pub fn judge_all<T: Sync>(items: &[T], judge: impl Fn(&T) -> Result<(), String> + Sync) {
    assert!(!items.is_empty());
    let queue = Mutex::new(items.iter());
    let complaints = Mutex::new(Vec::new());
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                for complaint in std::iter::from_fn(next).filter_map(|item| judge(item).err()) {
                    complaints.lock().unwrap().push(complaint);
                }
            });
        }
    });
    let complaints = complaints.into_inner().unwrap();
    assert!(complaints.is_empty(), "{} of {} failed:\n\n{}", complaints.len(), items.len(), complaints.join("\n\n"));
}
