//! Compiled kernels, and their exported form.

use std::fmt;
use std::sync::Arc;

use okl_codegen::{Legend, Plan};
use serde::{Deserialize, Serialize};

use crate::cache::Envelope;
use crate::{Error, Mode, Result, Signature};

pub(super) const EXPORT: Envelope = Envelope { magic: *b"OKL-KERN", version: 1 };

/// Compiled kernels with their launch plans, tied to no device. Clones are cheap, and it can be sent between threads.
///
/// ```
/// # use occa_runtime::{Binary, Device, Job, Mode, Options, Source};
/// # let source = Source::text("one.okl", "@kernel void one(int *x) {
/// #     for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) x[i] = 1;
/// # }");
/// let device = Device::open(Mode::Serial)?;
/// let bytes = device.compiler().compile(&Job::new(source, &Options::new()))?.to_bytes();
/// // Another process, with no compiler and no files, can go on from here.
/// // SAFETY: the bytes come from `to_bytes`.
/// let kernel = device.load(&unsafe { Binary::from_bytes(&bytes) }?)?.kernel("one")?;
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Binary {
    metadata: Arc<Metadata>,
    code: Arc<[u8]>,
    was_cached: bool,
}

/// All but the code. It is stored by its fields' names, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub(crate) struct Metadata {
    #[serde(with = "crate::mode::by_name")]
    pub mode: Mode,
    pub architecture: String,
    /// What a processor needs to run it.
    pub features: Vec<String>,
    /// `None` if the source was native.
    pub plans: Option<Vec<Plan>>,
    pub warnings: Vec<String>,
    /// Of OKL that was built for Check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub legend: Option<Arc<Legend>>,
}

impl Binary {
    pub(crate) fn new(metadata: Metadata, code: &[u8], was_cached: bool) -> Self {
        Self { metadata: Arc::new(metadata), code: code.into(), was_cached }
    }

    /// Its exported form, which later releases can load too.
    pub fn to_bytes(&self) -> Vec<u8> {
        EXPORT.seal(self.metadata(), &self.code)
    }

    /// Reads the exported form. Damaged bytes and those of a later format are refused.
    ///
    /// # Safety
    ///
    /// The bytes hold machine code, and their checksum detects accidents but not forgery: they must have come from
    /// [`to_bytes`](Self::to_bytes), by a way that you trust as you would with a shared library.
    pub unsafe fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (metadata, code) = EXPORT.open(bytes).map_err(|fault| Error::Binary(fault.to_string()))?;
        Ok(Self::new(metadata, code, false))
    }

    /// The back end that it was built for.
    pub fn mode(&self) -> Mode {
        self.metadata.mode
    }

    /// What it was built for, such as `sm_90`.
    pub fn architecture(&self) -> &str {
        &self.metadata.architecture
    }

    /// Its kernels, in the file's order. A native source has none to show.
    pub fn signatures(&self) -> Vec<Signature> {
        self.plans().unwrap_or_default().iter().map(Signature::of).collect()
    }

    /// The warnings about its source, each rendered for a person. A cache hit has them too.
    pub fn warnings(&self) -> &[String] {
        &self.metadata.warnings
    }

    /// Whether the build found it in the cache.
    pub fn was_cached(&self) -> bool {
        self.was_cached
    }

    #[inline]
    pub(crate) fn plans(&self) -> Option<&[Plan]> {
        self.metadata.plans.as_deref()
    }

    pub(crate) fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    pub(crate) fn code(&self) -> &[u8] {
        &self.code
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Binary({} bytes for {} on {})", self.code.len(), self.mode(), self.architecture())
    }
}
