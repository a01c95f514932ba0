//! Runs hipRTC in another process.
//!
//! The program is `worker.c`, which the library carries within it. The current executable will not do, since it may be
//! any application, and neither will `fork`, which MPI's network drivers do not survive.

use std::cell::RefCell;
use std::ffi::CString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::api::{Program, outcome};
use crate::backend::memory_file;
use crate::toolchain::Output;

const EXECUTABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hiprtc-worker"));

thread_local! {
    /// It lasts as long as the thread, because a process's first compile takes twice as long as its others.
    static WORKER: RefCell<Option<Worker>> = const { RefCell::new(None) };
}

struct Worker {
    library: PathBuf,
    process: Child,
    socket: UnixStream,
}

/// Compiles with the hipRTC at `library`. The outer error means that the process did not start or did not answer.
pub(super) fn compile(library: &Path, program: &Program) -> io::Result<Result<Output, String>> {
    let mut worker = match WORKER.take() {
        Some(worker) if worker.library == library => worker,
        _ => Worker::start(library)?,
    };
    worker.send(program)?;
    let result = worker.receive()?;
    WORKER.set(Some(worker));
    Ok(result)
}

impl Worker {
    fn start(library: &Path) -> io::Result<Self> {
        let executable = memory_file(EXECUTABLE)?;
        // Unlike a pipe, a socket can be written to without the risk of a SIGPIPE.
        let (socket, its_end) = UnixStream::pair()?;
        let mut command = Command::new(format!("/proc/self/fd/{}", executable.as_raw_fd()));
        let process = command.arg(library).stdin(OwnedFd::from(its_end)).spawn()?;
        Ok(Self { library: library.into(), process, socket })
    }

    /// `worker.c` describes the messages.
    fn send(&mut self, program: &Program) -> io::Result<()> {
        let mut message = Vec::new();
        for list in [std::slice::from_ref(&program.text), &program.header_names, &program.headers, &program.flags] {
            message.extend(list.len().to_ne_bytes());
            message.extend(list.iter().flat_map(CString::as_bytes_with_nul));
        }
        self.socket.write_all(&message)
    }

    fn receive(&mut self) -> io::Result<Result<Output, String>> {
        let failure = self.receive_bytes()?;
        let log = self.receive_bytes()?;
        let code = self.receive_bytes()?;
        let code = if failure.is_empty() { Ok(code) } else { Err(String::from_utf8_lossy(&failure).into()) };
        Ok(outcome(code, &log))
    }

    fn receive_bytes(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; size_of::<usize>()];
        self.socket.read_exact(&mut length)?;
        let mut bytes = vec![0; usize::from_ne_bytes(length)];
        self.socket.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The process ends with its input, as it also does if we are killed.
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}
