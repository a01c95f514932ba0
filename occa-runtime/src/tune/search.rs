//! One search: build what is left to try, try it, and store each step.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::store::{Key, Mark, Store, Winner, digest};
use super::workload::Workload;
use super::{Outcome, Progress, Ranking, Trial, Tuner, Variant};
use crate::build::{compile_until, user_code};
use crate::options::Settings;
use crate::{Arg, Binary, Device, Error, Job, Result, Signature};

/// One search may have been stopped by hand. Two that end in the same variant were most likely ended by it.
const MOST_INTERRUPTIONS: u32 = 2;

pub(super) struct Search<'a> {
    tuner: &'a Tuner,
    device: &'a Device,
    arguments: &'a [Arg<'a>],
    store: Store,
}

impl<'a> Search<'a> {
    pub fn new(tuner: &'a Tuner, device: &'a Device, arguments: &'a [Arg<'a>]) -> Result<Self> {
        tuner.check_tolerance()?;
        let Settings { mut defines, flags, cache, native, .. } =
            Settings::resolve(device.mode(), &[device.compiler().options(), &tuner.options])?;
        if native {
            return Err(Error::Invalid("only OKL kernels can be tuned".into()));
        }
        defines.retain(|(name, _)| tuner.space.choices.iter().all(|(varied, _)| varied != name));
        let bytes: usize = arguments.iter().filter_map(Arg::memory).map(|memory| memory.len()).sum();
        let key = Key {
            file: tuner.source.path().file_name().unwrap_or_default().to_string_lossy().into(),
            kernel: tuner.kernel.clone(),
            defines,
            flags,
            device: format!("{} ({})", device.info(), device.info().architecture),
            size: tuner.size_key.clone().unwrap_or_else(|| format!("{} bytes", bytes.next_power_of_two())),
        };
        Ok(Self { tuner, device, arguments, store: Store::open(cache.as_ref(), key) })
    }

    pub fn stored_winner(&self) -> Option<Variant> {
        let winner = self.store.record.winner.as_ref().filter(|_| !self.tuner.fresh)?;
        let variant = Variant(winner.defines.clone());
        (winner.contest == self.contest() && winner.code == self.code(&variant)).then_some(variant)
    }

    /// # Safety
    ///
    /// As [`Kernel::launch`](crate::Kernel::launch), for every variant.
    pub unsafe fn run(mut self, mut report: impl FnMut(Progress)) -> Result<Ranking> {
        let variants = self.tuner.space.variants(self.device, &self.tuner.options)?;
        self.resume_or_begin(&variants);
        let stored: Vec<_> = self.store.record.marks.iter().map(outcome).collect();

        // What is left needs the reference's results, so that variant is run again, but not timed again.
        let reference = stored.iter().position(|outcome| matches!(outcome, Some(Outcome::Timed(_))));
        let mut wanted: Vec<_> = (0..variants.len()).filter(|&position| stored[position].is_none()).collect();
        let mut progress = Progress { built: 0, tried: variants.len() - wanted.len(), total: variants.len() };
        wanted.splice(..0, reference.filter(|_| progress.tried < progress.total));
        let jobs: Vec<_> = wanted.iter().map(|&position| self.job(&variants[position])).collect();
        progress.built = progress.total - jobs.len();
        let binaries = compile_until(self.device.compiler(), &jobs, &self.tuner.stop, |_| {
            progress.built += 1;
            report(progress);
        });
        self.not_stopped()?;

        let signatures: Vec<Signature> = binaries.iter().flatten().flat_map(Binary::signatures).collect();
        let Tuner { kernel, tolerance, ignored, .. } = self.tuner;
        let mut workload = Workload::new(kernel, *tolerance, ignored, self.device, self.arguments, &signatures)?;
        let mut errors: Vec<Option<Error>> = variants.iter().map(|_| None).collect();
        for (position, binary) in wanted.into_iter().zip(binaries) {
            self.not_stopped()?;
            // SAFETY: the caller's promise.
            let result = binary.and_then(|binary| unsafe { self.try_variant(position, &binary, &mut workload) });
            match (result, workload.restore()) {
                (Err(error), restored) if restored.is_err() || Some(position) == reference => return Err(error),
                (_, Err(error)) => return Err(error),
                (Ok(mark), Ok(())) => self.mark(position, mark),
                (Err(error), Ok(())) => {
                    // The cause, such as a lack of memory, may be gone by the next search.
                    self.mark(position, Mark::Interrupted(0));
                    errors[position] = Some(error);
                }
            }
            progress.tried += usize::from(Some(position) != reference);
            report(progress);
        }

        let trials = variants.into_iter().enumerate().map(|(position, variant)| {
            let skipped = || Outcome::Skipped(errors[position].as_ref().map(Error::to_string).unwrap_or_default());
            let outcome = outcome(&self.store.record.marks[position]).unwrap_or_else(skipped);
            Trial { variant, outcome, was_stored: stored[position].is_some() }
        });
        let Some(ranking) = Ranking::new(trials.collect()) else {
            return Err(errors
                .into_iter()
                .flatten()
                .next()
                .unwrap_or(Error::Invalid("every variant has crashed".into())));
        };
        let winner = &ranking.winner().variant;
        self.store.record.winner =
            Some(Winner { defines: winner.0.clone(), contest: self.contest(), code: self.code(winner) });
        self.store.save();
        Ok(ranking)
    }

    fn not_stopped(&self) -> Result<()> {
        if self.tuner.stop.load(Ordering::Relaxed) {
            return Err(Error::Invalid("the search was stopped".into()));
        }
        Ok(())
    }

    /// Keeps the stored marks only if they were made for the same code, rules and arguments.
    fn resume_or_begin(&mut self, variants: &[Variant]) {
        let code: Vec<_> = variants.iter().map(|variant| (variant.defines(), self.code(variant))).collect();
        if code.len() > 1 && code.iter().all(|(_, digest)| *digest == code[0].1) {
            log::warn!("every variant of `{}` has the same code; is a macro's name misspelt?", self.tuner.kernel);
        }
        let search = digest(&(self.contest(), code, Vec::from_iter(self.arguments.iter().map(Arg::outline))));
        let record = &mut self.store.record;
        if self.tuner.fresh || record.search != search || record.marks.len() != variants.len() {
            (record.search, record.marks) = (search, vec![Mark::Interrupted(0); variants.len()]);
        }
    }

    /// # Safety
    ///
    /// As [`Kernel::launch`](crate::Kernel::launch).
    unsafe fn try_variant(&mut self, position: usize, binary: &Binary, workload: &mut Workload<'_>) -> Result<Mark> {
        let kernel = self.device.load(&binary.without_origin())?.kernel(&self.tuner.kernel)?;
        if let Some(required) = &self.tuner.signature
            && kernel.signature() != Some(required)
        {
            return Err(Error::Invalid(format!("its parameters are not those of `{required}`")));
        }
        let earlier = self.store.record.marks[position].clone();
        if let Mark::Interrupted(count) = earlier {
            // It stands only if the process or the device dies in the launches below.
            self.mark(position, Mark::Interrupted(count + 1));
        }
        // SAFETY: the caller's promise.
        Ok(match (unsafe { workload.verify(&kernel) }?, earlier) {
            (Some(difference), _) => Mark::Differs(difference),
            (None, timed @ Mark::Nanoseconds(_)) => timed,
            // SAFETY: the caller's promise.
            (None, _) => Mark::Nanoseconds(unsafe { workload.time(&kernel) }?.as_nanos().max(1) as u64),
        })
    }

    fn mark(&mut self, position: usize, mark: Mark) {
        self.store.record.marks[position] = mark;
        self.store.save();
    }

    fn job(&self, variant: &Variant) -> Job {
        Job::new(&self.tuner.source, &variant.applied_to(&self.tuner.options)).kernel(&self.tuner.kernel)
    }

    fn contest(&self) -> String {
        let Tuner { space, tolerance, ignored, .. } = self.tuner;
        digest(&(&space.choices, &space.conditions, tolerance, ignored))
    }

    /// A digest of the user's code, which an edit to the file or a header changes, and a comment or an upgrade does not.
    fn code(&self, variant: &Variant) -> String {
        let options = self.device.compiler().options().clone().merge(&variant.applied_to(&self.tuner.options));
        digest(&user_code(&Job::new(&self.tuner.source, &options), self.device.mode()))
    }
}

/// `None` if the variant is still to be tried.
fn outcome(mark: &Mark) -> Option<Outcome> {
    match mark {
        Mark::Nanoseconds(time) => Some(Outcome::Timed(Duration::from_nanos(*time))),
        Mark::Differs(difference) => Some(Outcome::Differs(difference.clone())),
        Mark::Interrupted(MOST_INTERRUPTIONS..) => Some(Outcome::Skipped("two searches ended while it ran".into())),
        Mark::Interrupted(_) => None,
    }
}
