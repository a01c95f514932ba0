//! `OKL_PROFILE`: times each build, launch and copy of a whole program.
//!
//! The process has one [`Profile`], which sums the times for a table or streams them to a trace. Each device has a
//! [`Profiler`], which puts an event on either side of each command and reads the pair some time later, so that the
//! host does not wait for the device.

mod profiler;
mod table;
mod trace;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, process};

pub(crate) use profiler::Profiler;
use trace::Trace;

use crate::{Binary, Error, Result};

/// Where launchers put a process's MPI rank. Those of MPI itself come first, since `mpirun` inside a Slurm job leaves
/// `SLURM_PROCID` the same in many ranks.
const RANK_VARIABLES: [&str; 8] = [
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
];

/// `None` if profiling is off. It is an error if `OKL_PROFILE` cannot be obeyed.
static PROFILE: LazyLock<Result<Option<Mutex<Profile>>, String>> = LazyLock::new(start);
/// The process that began the profile, or zero once it has been reported. A forked child must leave it alone.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// All that has been measured in this process.
struct Profile {
    rank: Option<u32>,
    started: Instant,
    /// In the order of their first use.
    rows: Vec<Row>,
    positions: HashMap<Subject, usize>,
    /// By the key of their binary.
    builds: HashMap<String, Build>,
    /// Where there is a trace, no table is printed.
    trace: Option<Trace>,
}

/// What one row of the table is about: a sub-kernel or a kind of copy, on one device.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Subject {
    device: String,
    name: String,
    /// The key of a kernel's binary.
    binary: Option<String>,
}

struct Row {
    subject: Subject,
    calls: u64,
    /// The calls that `time` covers. The others were still running at exit, or the driver could not time them.
    timed_calls: u64,
    time: Duration,
    bytes: u64,
}

/// All the builds that gave one binary.
struct Build {
    file: PathBuf,
    time: Duration,
    was_compiled: bool,
}

fn start() -> Result<Option<Mutex<Profile>>, String> {
    let setting = PathBuf::from(env::var_os("OKL_PROFILE").unwrap_or_default());
    let rank = RANK_VARIABLES.iter().find_map(|name| env::var(name).ok()?.parse().ok());
    let trace = match setting.to_str() {
        Some("" | "0") => return Ok(None),
        Some("1") => None,
        _ if setting.extension().is_some_and(|extension| extension == "json") => {
            let path = match rank {
                Some(rank) => setting.with_extension(format!("{rank}.json")),
                None => setting,
            };
            let trace = Trace::create(&path, rank);
            Some(trace.map_err(|error| format!("OKL_PROFILE: cannot write {}: {error}", path.display()))?)
        }
        _ => return Err(format!("OKL_PROFILE must be 0, 1 or a .json file, not `{}`", setting.display())),
    };
    OWNER.store(process::id(), Ordering::Relaxed);
    report_at_exit();
    let profile = Profile {
        rank,
        started: Instant::now(),
        rows: Vec::new(),
        positions: HashMap::new(),
        builds: HashMap::new(),
        trace,
    };
    Ok(Some(Mutex::new(profile)))
}

fn profile() -> Result<Option<&'static Mutex<Profile>>> {
    match &*PROFILE {
        Ok(profile) => Ok(profile.as_ref()),
        Err(problem) => Err(Error::Invalid(problem.clone())),
    }
}

/// Whether the profile is this process's, and is still to be reported.
fn is_running() -> bool {
    OWNER.load(Ordering::Relaxed) == process::id()
}

/// A panic elsewhere leaves the sums usable, and they are wanted most then.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes a build of `file` that began at `started` and has just ended.
pub(crate) fn note_build(file: &Path, binary: &Binary, started: Instant) {
    let Ok(Some(profile)) = profile() else { return };
    if !is_running() {
        return;
    }
    let time = started.elapsed();
    let profile = &mut *lock(profile);
    let unseen = Build { file: file.into(), time: Duration::ZERO, was_compiled: false };
    let build = profile.builds.entry(binary.key()).or_insert(unseen);
    build.time += time;
    build.was_compiled |= !binary.was_cached();
    if let Some(trace) = &mut profile.trace {
        trace.build(file, binary.was_cached(), started.saturating_duration_since(profile.started), time);
    }
}

impl Profile {
    /// The position of the subject's row, which is added if it is new.
    fn row(&mut self, subject: Subject) -> usize {
        *self.positions.entry(subject).or_insert_with_key(|subject| {
            self.rows.push(Row { subject: subject.clone(), calls: 0, timed_calls: 0, time: Duration::ZERO, bytes: 0 });
            self.rows.len() - 1
        })
    }
}

/// Exit handlers run in reverse order, so this is called again after each driver has started and registered its own.
fn report_at_exit() {
    // SAFETY: the handler takes nothing, and does not unwind. If this library is unloaded, it runs then.
    unsafe { libc::atexit(report) };
}

/// Only the first call reports. After it, the profilers leave the drivers alone, since those may have shut down.
extern "C" fn report() {
    if OWNER.compare_exchange(process::id(), 0, Ordering::Relaxed, Ordering::Relaxed).is_err() {
        return;
    }
    let Ok(Some(profile)) = profile() else { return };
    profiler::collect_from_open_devices();
    let mut profile = lock(profile);
    let text = match profile.trace.take() {
        Some(trace) => trace.finish(),
        None => table::render(&profile),
    };
    // One write keeps the tables of several ranks apart. A failure to write here has nowhere to be told.
    let _ = io::stderr().write_all(text.as_bytes());
}
