//! The one value from which a build's cache key is derived.

use std::collections::BTreeMap;

use okl_codegen::{Request, Schedule};

use super::{Binary, Source};
use crate::cache::Key;
use crate::options::{Settings, Unkeyed};
use crate::toolchain::Recipe;
use crate::{Cache, Mode};

/// All that the result of a build depends on, but for the included files. Those are known only afterwards, and are
/// checked against the entry.
///
/// A build reads its options from here alone, and `Hash` is derived all the way down, so the key covers a new option
/// by itself.
#[derive(Clone, Hash)]
pub(super) struct Specification<'a> {
    pub mode: Mode,
    pub architecture: &'a str,
    pub settings: &'a Settings,
    pub request: Request,
    pub recipe: Recipe,
    /// What tuning has found for the kernels of the file. The request holds the part that bears on this build.
    pub tuned: Unkeyed<Tuned>,
}

/// The schedules of some kernels, by their names.
type Tuned = BTreeMap<String, Vec<Schedule>>;

/// The request for one kernel becomes the very one that the tuner made, so it finds the tuner's build in the cache.
pub(super) fn use_tuned_schedules(request: &mut Request, tuned: &Tuned) {
    if tuned.is_empty() {
        return;
    }
    match &request.kernel {
        Some(kernel) => request.schedules = tuned.get(kernel).cloned().unwrap_or_default(),
        None => {
            request.schedules.clear();
            request.kernel_schedules.clone_from(tuned);
        }
    }
}

impl Specification<'_> {
    pub fn key(&self) -> Key {
        Key::of(&(env!("CARGO_PKG_VERSION"), env!("OKL_SOURCE_FINGERPRINT"), self))
    }

    /// Its entry in `cache`. For one kernel, the entry of the whole file will do, since that is what `okl compile` fills.
    pub fn find_in(&self, cache: &Cache, source: &Source) -> Option<Binary> {
        let is_current = |binary: &Binary| source.is_unchanged_since(binary);
        if let Some(binary) = cache.find(self.key(), is_current) {
            return Some(binary);
        }
        let kernel = self.request.kernel.as_ref()?;
        let mut whole_file = self.clone();
        whole_file.request.kernel = None;
        use_tuned_schedules(&mut whole_file.request, &self.tuned);
        cache.find(whole_file.key(), is_current)?.narrowed_to(kernel)
    }
}

impl Source {
    /// Whether each file that was looked for while `binary` was built is still the same, or still absent.
    pub(super) fn is_unchanged_since(&self, binary: &Binary) -> bool {
        let Some(probes) = &binary.metadata().probes else { return false };
        probes.iter().all(|probe| probe.still_holds(self))
    }
}
