//! A test harness in which a test can find out, as it runs, that this machine lacks what it needs. Such a test is
//! counted as ignored. Rust's own harness would have to know that when the tests are compiled, or count it as passed.
//!
//! A test target sets `harness = false` in its manifest, and is otherwise written as usual:
//!
//! ```no_run
//! // This replaces `#[test]` in every module of the target.
//! #[macro_use]
//! extern crate okl_testing;
//!
//! #[test]
//! fn a_gpu_has_memory() {
//!     let device = okl_testing::open(occa_runtime::Mode::Cuda);
//!     assert!(device.info().memory_bytes > 0);
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     okl_testing::main()
//! }
//! ```
//!
//! It does not capture what tests print, and has neither `#[ignore]` nor `#[should_panic]`.

#![allow(clippy::test_attr_in_doctest, reason = "the example shows this crate's attribute, not the built-in one")]

use std::any::Any;
use std::fmt::{Debug, Display};
use std::process::ExitCode;
use std::{env, panic, thread};

use clap::{ArgAction, CommandFactory, FromArgMatches};
#[doc(hidden)]
pub use inventory;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use occa_runtime::{Device, Error, Mode};
pub use okl_testing_macros::test;

/// Runs the tests that the command line selects.
pub fn main() -> ExitCode {
    // libtest-mimic takes one filter, and Rust's own harness takes many.
    let command = Arguments::command().mut_arg("filter", |filter| filter.action(ArgAction::Append));
    let mut matches = command.get_matches();
    let filters: Vec<String> = matches.remove_many("filter").unwrap_or_default().collect();
    let mut arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());

    let mut trials = Vec::new();
    let mut left_out = Vec::new();
    for test in inventory::iter::<Test> {
        let name = test.name();
        let matches = |filter: &String| if arguments.exact { name == filter } else { name.contains(filter) };
        let is_selected = filters.is_empty() || filters.iter().any(matches);
        if !is_selected || arguments.skip.iter().any(matches) {
            left_out.push(name.to_owned());
        }
        trials.push(Trial::ignorable_test(name, || test.run_on_own_thread()));
    }
    arguments.skip = left_out;
    arguments.exact = true;
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// Ends the running test as ignored, for want of `what`. If `OKL_REQUIRE` lists `what`, the test fails instead.
/// Call it on the test's own thread.
#[track_caller]
pub fn skip(what: &str, reason: impl Display) -> ! {
    let required = env::var("OKL_REQUIRE").unwrap_or_default();
    let is_required = required.split(',').any(|name| name.trim().eq_ignore_ascii_case(what));
    assert!(!is_required, "{what} is required: {reason}");
    // Unlike `panic!`, this prints nothing.
    panic::resume_unwind(Box::new(Skipped(reason.to_string())))
}

/// Unwraps `attempt`. The test is skipped if a driver, device or compiler is absent, and fails on any other error.
#[track_caller]
pub fn skip_if_absent<T>(what: &str, attempt: Result<T, Error>) -> T {
    match attempt {
        Ok(value) => value,
        Err(reason @ Error::Unavailable { .. }) => skip(what, reason),
        Err(error) => panic!("{what} is present, but does not work: {error}"),
    }
}

/// Opens the mode's first device. The test is skipped if the device or its compiler is absent.
#[track_caller]
pub fn open(mode: Mode) -> Device {
    let device = skip_if_absent(mode.name(), Device::open(mode));
    skip_if_absent(mode.name(), device.compiler().tool());
    device
}

/// What a skipped test unwinds with: the reason.
struct Skipped(String);

/// A function that is marked `#[test]`.
#[doc(hidden)]
pub struct Test {
    pub path: &'static str,
    pub run: fn() -> Result<(), String>,
}

inventory::collect!(Test);

impl Test {
    /// The function's path within its crate.
    fn name(&self) -> &'static str {
        self.path.split_once("::").map_or(self.path, |(_crate, name)| name)
    }

    /// The thread bears the test's name, as it does in Rust's own harness.
    fn run_on_own_thread(&self) -> Result<Completion, Failed> {
        let thread = thread::Builder::new().name(self.name().into()).spawn(self.run)?;
        match thread.join() {
            Ok(Ok(())) => Ok(Completion::Completed),
            Ok(Err(error)) => Err(error.into()),
            Err(payload) => match payload.downcast::<Skipped>() {
                Ok(skipped) => Ok(Completion::ignored_with(skipped.0.trim())),
                Err(payload) => Err(panic_message(&*payload).into()),
            },
        }
    }
}

fn panic_message(payload: &dyn Any) -> &str {
    match payload.downcast_ref::<String>() {
        Some(message) => message,
        None => payload.downcast_ref::<&str>().unwrap_or(&"the test panicked"),
    }
}

/// What a test may return.
#[doc(hidden)]
pub trait Verdict {
    fn into_result(self) -> Result<(), String>;
}

impl Verdict for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl<E: Debug> Verdict for Result<(), E> {
    fn into_result(self) -> Result<(), String> {
        self.map_err(|error| format!("Error: {error:?}"))
    }
}
