//! Finds the fastest schedules of a kernel on a GPU.
//!
//! A [`Search`] says what to time next, and does not care who times it. [`offline`] does so on one set of arguments,
//! which it puts back afterwards. [`online`] has an application's own launches take turns. Both leave the winner in
//! the [`Store`], where later builds find it.

mod background;
mod candidates;
mod offline;
mod online;
mod search;
mod store;

use std::env;
use std::sync::LazyLock;

use okl_codegen::Schedule;

pub use self::offline::{ScheduleRanking, ScheduleTrial};
pub(crate) use self::online::OnlineTuner;
use self::search::Search;
pub(crate) use self::store::Store;
use crate::error::warn_once;
use crate::{Job, Options};

/// What `OKL_TUNE` asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tuning {
    /// The application's launches take turns trying the candidates.
    InTurns,
    /// One launch waits while all candidates run on its arguments, and have their results compared.
    Comparing,
}

impl Tuning {
    pub fn asked_for() -> Option<Self> {
        static ASKED_FOR: LazyLock<Option<Tuning>> = LazyLock::new(|| match &*env::var("OKL_TUNE").ok()? {
            "" | "0" => None,
            "1" => Some(Tuning::InTurns),
            "compare" => Some(Tuning::Comparing),
            other => {
                warn_once(format!("OKL_TUNE is `{other}`, which has no effect: it takes 0, 1 or compare"));
                None
            }
        });
        *ASKED_FOR
    }
}

/// What it takes to build a binary again with other schedules, and where its winners go.
#[derive(Clone)]
pub(crate) struct Origin {
    pub job: Job,
    pub store: Option<Store>,
}

impl Origin {
    fn job_for(&self, kernel: &str, schedules: &[Schedule]) -> Job {
        self.job.clone().kernel(kernel).with_options(&Options::new().schedule(text_of(schedules)))
    }
}

/// The schedules of a kernel's sub-kernels, as the property `okl/schedule` takes them.
pub(crate) fn text_of(schedules: &[Schedule]) -> String {
    if schedules.is_empty() {
        return "default".into();
    }
    Vec::from_iter(schedules.iter().map(Schedule::to_string)).join("; ")
}
