//! Finds the fastest variant of a kernel, and remembers it.
//!
//! A variant is one choice of values for some macros, such as a block size. A [`Tuner`] builds all variants of a
//! [`Space`], runs each on your arguments, checks its results against the first one's, and stores the winner in the
//! [`Cache`](crate::Cache) under the kernel, the device and a size key.
//!
//! ```
//! use occa_runtime::tune::{Space, Tuner};
//! use occa_runtime::{Device, Options, Source};
//!
//! let source = Source::text("double.okl", "@kernel void twice(int n, float *x) {
//!     for (int i = 0; i < n; ++i; @tile(BLOCK, @outer, @inner)) x[i] *= 2;
//! }");
//! let device = Device::best()?;
//! let x = device.upload(&[1.0_f32; 1000])?;
//!
//! let tuner = Tuner::new(source, "twice", &Options::new(), Space::new().vary("BLOCK", [64, 256]));
//! // SAFETY: `x` holds `n` elements.
//! unsafe {
//!     let twice = tuner.build(&device, (x.len(), &x))?; // Searches the first time only, and leaves `x` as it was.
//!     twice.launch((x.len(), &x))?;
//! }
//! assert_eq!(x.to_vec()?, [2.0; 1000]);
//! # Ok::<(), occa_runtime::Error>(())
//! ```

mod ranking;
pub(crate) mod schedules;
mod search;
mod space;
mod store;
mod workload;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use ranking::{Outcome, Progress, Ranking, Trial};
#[doc(hidden)]
pub use schedules::{ScheduleRanking, ScheduleTrial};
use search::Search;
pub use space::{Space, Variant};

use crate::{Arguments, Device, Error, Job, Kernel, Options, Result, Signature, Source};

/// A kernel, its variants, and how to judge them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Tuner {
    source: Source,
    kernel: String,
    options: Options,
    space: Space,
    tolerance: Option<f64>,
    ignored: Vec<String>,
    size_key: Option<String>,
    fresh: bool,
    signature: Option<Signature>,
    stop: Arc<AtomicBool>,
}

impl Tuner {
    /// Tunes the OKL kernel of this name. Every variant is built with `options`.
    pub fn new(source: impl Into<Source>, kernel: impl Into<String>, options: &Options, space: Space) -> Self {
        Self {
            source: source.into(),
            kernel: kernel.into(),
            options: options.clone(),
            space,
            tolerance: None,
            ignored: Vec::new(),
            size_key: None,
            fresh: false,
            signature: None,
            stop: Arc::default(),
        }
    }

    /// Tunes one kernel of a job, for `include_okl!`.
    #[doc(hidden)]
    pub fn for_job(job: Job, kernel: &str, space: Space) -> Self {
        Self::new(job.source, kernel, &job.options, space)
    }

    /// Puts what [`build`](Self::build) gives in the place of another build of the same kernel, for `include_okl!`.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`], for every variant.
    #[doc(hidden)]
    pub unsafe fn replace<'a>(&self, kernel: &mut Kernel, arguments: impl Arguments<'a>) -> Result<()> {
        if self.kernel != kernel.name() {
            return Err(Error::Invalid(format!("the tuner is for `{}`, not for `{}`", self.kernel, kernel.name())));
        }
        // SAFETY: the caller's promise.
        *kernel = unsafe { self.build(&kernel.device(), arguments) }?;
        Ok(())
    }

    /// How far a floating-point result may be from the first variant's, as a fraction of that result's magnitude plus
    /// its array's mean magnitude. The default is 1e-4 for `float`, 1e-10 for `double`, and two units in the last place for
    /// a short float. Integers must be equal.
    pub fn tolerance(self, fraction: f64) -> Self {
        Self { tolerance: Some(fraction), ..self }
    }

    /// Lets the array of this parameter differ between variants, as scratch space may.
    pub fn ignore(mut self, parameter: impl Into<String>) -> Self {
        self.ignored.push(parameter.into());
        self
    }

    /// Problems with the same key share a winner. The default is the arrays' total size, up to a power of two.
    pub fn size_key(self, key: impl Display) -> Self {
        Self { size_key: Some(key.to_string()), ..self }
    }

    /// Whether to time every variant again, whatever is stored.
    pub fn fresh(self, fresh: bool) -> Self {
        Self { fresh, ..self }
    }

    /// Skips the variants that have other parameters, for a binding that checks untyped memory by itself.
    #[doc(hidden)]
    pub fn require_signature(self, signature: Signature) -> Self {
        Self { signature: Some(signature), ..self }
    }

    /// Makes a search fail once `stop` is set, after the builds or the variant in hand. The arrays are put back.
    #[doc(hidden)]
    pub fn stop_when(self, stop: Arc<AtomicBool>) -> Self {
        Self { stop, ..self }
    }

    fn check_tolerance(&self) -> Result<()> {
        match self.tolerance {
            Some(tolerance) if !(0.0..f64::INFINITY).contains(&tolerance) => {
                Err(Error::Invalid(format!("the tolerance must be a number from 0 up, not {tolerance}")))
            }
            _ => Ok(()),
        }
    }

    /// Builds the stored winner. It [searches](Self::search) first if there is none, or if the space or the winner's
    /// code has changed since.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`], for every variant.
    pub unsafe fn build<'a>(&self, device: &Device, arguments: impl Arguments<'a>) -> Result<Kernel> {
        // SAFETY: the caller's promise.
        let winner = unsafe { self.winner(device, arguments) }?;
        device.build_kernel(&self.source, &self.kernel, &winner.applied_to(&self.options))
    }

    /// The variant that [`build`](Self::build) builds.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`], for every variant.
    #[doc(hidden)]
    pub unsafe fn winner<'a>(&self, device: &Device, arguments: impl Arguments<'a>) -> Result<Variant> {
        arguments.with(|arguments| {
            let search = Search::new(self, device, arguments)?;
            match search.stored_winner() {
                Some(winner) => Ok(winner),
                // SAFETY: the caller's promise.
                None => unsafe { search.run(|_| {}) }.map(|ranking| ranking.winner().variant.clone()),
            }
        })
    }

    /// Tries every variant, and stores the winner. The arrays hold what they did before when it returns.
    ///
    /// Each result is stored as it comes, so the same search goes on from where it was stopped. A variant that cannot
    /// be built or launched is skipped, and so is one during which two searches have ended. It fails if none can run.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`], for every variant.
    pub unsafe fn search<'a>(
        &self,
        device: &Device,
        arguments: impl Arguments<'a>,
        progress: impl FnMut(Progress),
    ) -> Result<Ranking> {
        // SAFETY: the caller's promise.
        arguments.with(|arguments| unsafe { Search::new(self, device, arguments)?.run(progress) })
    }
}
