//! Skips a test whose driver or compiler is missing. The crate's unit tests use this file too.

use std::io::Write;
use std::sync::Mutex;

/// The value, or `None` after saying once that `what` is missing. Naming it in `OKL_REQUIRE` makes that a failure.
pub fn skip<T>(what: &str, attempt: Result<T, impl std::fmt::Display>) -> Option<T> {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let why = match attempt {
        Ok(value) => return Some(value),
        Err(why) => why,
    };
    let required = std::env::var("OKL_REQUIRE").unwrap_or_default();
    assert!(!required.split(',').any(|name| name.trim().eq_ignore_ascii_case(what)), "{what} is required: {why}");
    let mut said = SAID.lock().unwrap();
    if !said.iter().any(|known| known == what) {
        said.push(what.into());
        // The harness hides what `eprintln!` writes in a test that passes.
        writeln!(std::io::stderr(), "skipped the tests of {what}: {why}").ok();
    }
    None
}
