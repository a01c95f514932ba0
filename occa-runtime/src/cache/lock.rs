//! Lets one process compile while the others wait for its result. It only saves work: the system frees a dead
//! process's lock, and where there are no locks everybody compiles and publishes the same entry.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

/// How long to wait for a builder that is alive, and may have been stopped.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) enum Turn<T> {
    /// Somebody else has done the work.
    Needless(T),
    /// Go ahead, with the lock if it could be had.
    Ours(Option<Lock>),
}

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

pub(super) fn wait_for_turn<T>(path: PathBuf, result: impl Fn() -> Option<T>) -> Turn<T> {
    let Ok(file) = File::options().append(true).create(true).open(&path) else { return Turn::Ours(None) };
    let started = Instant::now();
    // SAFETY: the descriptor is open.
    while unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0 {
        if io::Error::last_os_error().kind() != ErrorKind::WouldBlock || started.elapsed() > PATIENCE {
            break;
        }
        // Ever more slowly, so that thousands of ranks do not hammer the file system.
        thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_secs(1)));
        if let Some(result) = result() {
            return Turn::Needless(result);
        }
    }
    let lock = Lock { path, _file: file };
    result().map_or(Turn::Ours(Some(lock)), Turn::Needless)
}
