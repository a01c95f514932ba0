//! Lets one process compile while the others wait for its result.
//!
//! The lock only saves work. The system frees a dead process's lock, and where locks fail, as on Lustre mounted without
//! `flock` or on NFS without its lock service, everybody compiles and publishes the same entry.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

/// How long to wait for a builder that is alive, and may have been stopped.
const PATIENCE: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) enum Turn<T> {
    /// Somebody else has done the work.
    Done(T),
    /// The work is ours to do. There is no lock if its file could not be made.
    Ours(Option<Lock>),
}

/// Removes the lock's file when it is dropped.
pub(super) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Trimming the cache may have removed it already.
        let _ = fs::remove_file(&self.path);
    }
}

/// Waits until the lock at `path` is free, or `result` finds the work done.
///
/// It polls, because a blocking lock has no time limit, and would wake thousands of ranks one after another.
pub(super) fn wait_for_turn<T>(path: PathBuf, result: impl Fn() -> Option<T>) -> Turn<T> {
    // NFS grants an exclusive lock only on a file that is open for writing.
    let Ok(file) = File::options().append(true).create(true).open(&path) else { return Turn::Ours(None) };
    let started = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && started.elapsed() < PATIENCE {
        // The pauses grow, so that the waiting ranks do not hammer the file system.
        thread::sleep((started.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        if let Some(result) = result() {
            return Turn::Done(result);
        }
    }

    let lock = Lock { path, _file: file };
    match result() {
        Some(result) => Turn::Done(result),
        None => Turn::Ours(Some(lock)),
    }
}
