//! Prints the runtime's warnings, and what the `verbose` property asks for.

use std::ffi::{CString, c_char};
use std::sync::OnceLock;

use log::{Level, LevelFilter, Log, Metadata, Record};

/// C++ does the printing, since an application may redirect it.
type Print = extern "C" fn(*const c_char);

static PRINT: OnceLock<Print> = OnceLock::new();

struct Printer;

impl Log for Printer {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= Level::Warn || metadata.target() == "occa_runtime::verbose"
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        if record.level() <= Level::Warn {
            print(&format!("okl: warning: {}", record.args()));
        } else {
            print(&format!("okl: {}", record.args()));
        }
    }

    fn flush(&self) {}
}

#[unsafe(no_mangle)]
extern "C" fn okl_start_logging(print: Print) {
    if PRINT.set(print).is_ok() && log::set_logger(&Printer).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// Prints a message in one piece, so that it does not mix with those of other ranks.
pub fn print(message: &str) {
    let Some(print) = PRINT.get() else { return };
    let line = CString::new(format!("{message}\n").replace('\0', "")).unwrap_or_default();
    print(line.as_ptr());
}
