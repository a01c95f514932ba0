//! Builds candidates while the application goes on.

use std::cell::RefCell;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use crate::build::STACK_BYTES;
use crate::{Binary, Compiler, Job, Result};

/// How many builds are running in the process, which has one core for each.
static RUNNING: Mutex<usize> = Mutex::new(0);
static BUILD_ENDED: Condvar = Condvar::new();

thread_local! {
    static BUILDERS: RefCell<Builders> = RefCell::default();
}

/// The threads that one thread has started.
///
/// A compiler crashes if `exit` destroys its globals while it runs. `exit` drops the variables of its own thread first,
/// and dropping this one waits for the builds that have begun.
#[derive(Default)]
struct Builders {
    threads: Vec<JoinHandle<()>>,
    is_exiting: Arc<AtomicBool>,
}

impl Drop for Builders {
    fn drop(&mut self) {
        self.is_exiting.store(true, Ordering::Relaxed);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// Some builds that have been started.
pub struct Batch {
    ended: Receiver<(usize, Result<Binary>)>,
    /// One for each job. It stays `None` if no thread could be started.
    results: Vec<Option<Result<Binary>>>,
}

impl Batch {
    pub fn start(compiler: &Compiler, jobs: Vec<Job>) -> Self {
        let (sender, ended) = mpsc::channel();
        let results = jobs.iter().map(|_| None).collect();
        let _ = BUILDERS.try_with(|builders| {
            let builders = &mut *builders.borrow_mut();
            builders.threads.retain(|thread| !thread.is_finished());
            for (number, job) in jobs.into_iter().enumerate() {
                let sender = sender.clone();
                let compiler = compiler.clone();
                let is_exiting = builders.is_exiting.clone();
                let build = move || {
                    let _core = Core::wait_for_one();
                    if !is_exiting.load(Ordering::Relaxed) {
                        let _ = sender.send((number, compiler.compile_unlisted(&job)));
                    }
                };
                builders.threads.extend(thread::Builder::new().stack_size(STACK_BYTES).spawn(build));
            }
        });
        Self { ended, results }
    }

    pub fn has_ended(&mut self) -> bool {
        for (number, result) in self.ended.try_iter() {
            self.results[number] = Some(result);
        }
        self.results.iter().all(Option::is_some)
    }

    /// Waits for the builds, and gives their results in order.
    pub fn finish(mut self) -> Vec<Option<Result<Binary>>> {
        for (number, result) in self.ended {
            self.results[number] = Some(result);
        }
        self.results
    }
}

/// The right to run a build.
struct Core;

impl Core {
    fn wait_for_one() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        *BUILD_ENDED.wait_while(running, |running| *running >= cores).unwrap_or_else(PoisonError::into_inner) += 1;
        Self
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        *RUNNING.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        BUILD_ENDED.notify_all();
    }
}
