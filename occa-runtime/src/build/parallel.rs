//! Many builds at once.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use super::{Binary, Compiler, Job};
use crate::Result;

/// A worker gets as much stack as a main thread has, since NVRTC and hipRTC recurse on the caller's stack.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// A job has ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BuildProgress<'a> {
    /// How many have ended, with this one.
    pub done: usize,
    /// How many there are.
    pub total: usize,
    /// The job.
    pub job: &'a Job,
    /// How it ended.
    pub result: &'a Result<Binary>,
}

pub(super) fn compile_all(
    compiler: &Compiler,
    jobs: &[Job],
    progress: impl FnMut(BuildProgress<'_>),
) -> Vec<Result<Binary>> {
    compile_until(compiler, jobs, &AtomicBool::new(false), progress)
}

/// Starts no more jobs once `stop` is set, and then gives fewer results than there are jobs.
pub(crate) fn compile_until(
    compiler: &Compiler,
    jobs: &[Job],
    stop: &AtomicBool,
    mut progress: impl FnMut(BuildProgress<'_>),
) -> Vec<Result<Binary>> {
    let next = AtomicUsize::new(0);
    let work = |ended: mpsc::Sender<_>| {
        while !stop.load(Ordering::Relaxed) {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(index) else { break };
            // Sending fails only once `progress` has panicked.
            if ended.send((index, compiler.compile(job))).is_err() {
                break;
            }
        }
    };
    let mut results = Vec::with_capacity(jobs.len());
    thread::scope(|scope| {
        let (sender, ended) = mpsc::channel();
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let mut has_worker = false;
        for _ in 0..cores.min(jobs.len()) {
            let sender = sender.clone();
            let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || work(sender));
            has_worker |= worker.is_ok();
        }
        if has_worker {
            // The loop below ends when the last sender has gone.
            drop(sender);
        } else {
            work(sender);
        }
        for (index, result) in ended {
            progress(BuildProgress { done: results.len() + 1, total: jobs.len(), job: &jobs[index], result: &result });
            results.push((index, result));
        }
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
