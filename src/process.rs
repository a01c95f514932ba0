//! What a kernel can do to the process that runs it: print, and crash.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use anyhow::Result;
use occa_runtime::{Device, Mode};

/// Where a kernel's `printf` goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Printing {
    Stdout,
    Stderr,
}

/// Runs `work`, which launches kernels on `device` and waits for them. What they print is out when it returns.
pub fn hosting_kernels<T>(device: &Device, printing: Printing, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // Drivers have their own uses for the other signals.
    let signals: &[_] = match device.mode() {
        Mode::Serial | Mode::OpenMp | Mode::Check => {
            &[libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT]
        }
        _ if device.info().is_gpu => &[],
        _ => &[libc::SIGSEGV, libc::SIGBUS],
    };
    for &signal in signals {
        // SAFETY: zeros are a valid `sigaction`, and the handler makes only async-signal-safe calls.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = crashed as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &raw const action, std::ptr::null_mut());
        }
    }
    let stdout = io::stdout().as_fd().try_clone_to_owned()?;
    if printing == Printing::Stderr {
        send_stdout_to(&io::stderr());
    }
    let result = work();
    send_stdout_to(&stdout);
    result
}

fn send_stdout_to(file: &impl AsRawFd) {
    // SAFETY: a null stream means all of C's streams, and `dup2` leaves standard output open.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::dup2(file.as_raw_fd(), libc::STDOUT_FILENO);
    }
}

extern "C" fn crashed(_signal: libc::c_int) {
    const MESSAGE: &str = "error: the kernel crashed\n  \
        = help: is an array null or too short? `okl check` with the same values finds such an access\n";
    // SAFETY: both calls are async-signal-safe, and the message is static.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(1);
    }
}
