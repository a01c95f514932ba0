//! Long work that Ctrl-C can end. It runs on a thread of its own, while the caller watches for signals.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::panic::PanicException;
use pyo3::prelude::*;

use crate::report;

/// What a main thread has. NVRTC and kernels on the CPU both use their caller's stack.
const STACK_BYTES: usize = 8 << 20;
const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);

/// Runs work that cannot be stopped. After a signal, it is left to finish by itself.
pub fn abandoning<R: Send + 'static>(py: Python<'_>, work: impl FnOnce() -> R + Send + 'static) -> PyResult<R> {
    let (sender, mut receiver) = mpsc::channel();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || drop(sender.send(work())))?;
    wait(py, &mut receiver)
}

/// Runs work that ends soon after `stop` is set. After a signal, it is stopped and waited for.
pub fn stopping<R: Send>(py: Python<'_>, stop: &AtomicBool, work: impl FnOnce() -> R + Send) -> PyResult<R> {
    thread::scope(|scope| {
        let (sender, mut receiver) = mpsc::channel();
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let worker = builder.spawn_scoped(scope, move || drop(sender.send(work())))?;
        let result = wait(py, &mut receiver);
        stop.store(true, Ordering::Relaxed);
        // A panic has been reported through the channel.
        let _ = py.detach(|| worker.join());
        result
    })
}

fn wait<R: Send>(py: Python<'_>, receiver: &mut Receiver<R>) -> PyResult<R> {
    loop {
        let receiver = &mut *receiver;
        let received = py.detach(move || receiver.recv_timeout(SIGNAL_INTERVAL));
        // A terminal's Ctrl-C also kills the C++ compiler. The signal is the cause, so it goes before that failure.
        py.check_signals()?;
        report::flush_log(py)?;
        match received {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(PanicException::new_err("a worker thread panicked")),
        }
    }
}
