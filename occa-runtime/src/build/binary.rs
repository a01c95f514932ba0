//! Compiled kernels, and their exported form.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use okl_codegen::{DebugInfo, Plan};
use serde::{Deserialize, Serialize};

use super::Probe;
use crate::cache::{Envelope, Fault, Key};
use crate::tune::schedules::Origin;
use crate::{Diagnostic, Error, Mode, Result, Signature};

/// Version 2 added to the plan and to the calling convention. What it added has defaults, which describe version 1.
pub(super) const EXPORT: Envelope = Envelope { magic: *b"OKL-KERN", version: 2 };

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
    /// Its file in the cache.
    path: Option<Arc<Path>>,
    was_cached: bool,
    /// How to build it with other schedules, if `OKL_TUNE` asks for that.
    origin: Option<Arc<Origin>>,
}

/// All but the code. It is stored by its fields' names, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Metadata {
    #[serde(with = "crate::mode::by_name")]
    pub mode: Mode,
    pub architecture: String,
    /// What a processor needs to run it.
    pub features: Vec<String>,
    /// `None` if the source was native.
    pub plans: Option<Vec<Plan>>,
    pub warnings: Vec<String>,
    /// The user's flags, which a fused launch is built with too.
    #[serde(default)]
    pub compiler_flags: Vec<String>,
    /// The warnings about OKL, as values.
    #[serde(default)]
    pub diagnostics: Vec<Diagnostic>,
    /// The cache key of the build. The first release's exports have none.
    #[serde(default)]
    pub key: Option<String>,
    /// The files that the build looked for. It is `None` if they are not all known, and then the cache never hits.
    #[serde(default)]
    pub probes: Option<Vec<Probe>>,
    /// A digest of the source, the defines and the included files.
    #[serde(default)]
    pub source_digest: Option<String>,
    /// What the sanitizer needs, if the source was OKL that was built for Check.
    #[serde(rename = "legend", default, skip_serializing_if = "Option::is_none")]
    pub debug_info: Option<Arc<DebugInfo>>,
}

impl Binary {
    pub(crate) fn new(metadata: Metadata, code: &[u8]) -> Self {
        Self { metadata: Arc::new(metadata), code: code.into(), path: None, was_cached: false, origin: None }
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        let (metadata, code) = EXPORT.open(bytes)?;
        Ok(Self::new(metadata, code))
    }

    pub(crate) fn stored_at(self, path: PathBuf) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    pub(crate) fn found_at(self, path: PathBuf) -> Self {
        Self { was_cached: true, ..self.stored_at(path) }
    }

    pub(super) fn built_from(self, origin: Origin) -> Self {
        Self { origin: Some(Arc::new(origin)), ..self }
    }

    /// The same code, whose launches `OKL_TUNE` leaves alone.
    pub(crate) fn without_origin(&self) -> Self {
        Self { origin: None, ..self.clone() }
    }

    pub(crate) fn origin(&self) -> Option<&Arc<Origin>> {
        self.origin.as_ref()
    }

    /// The same code with only the kernel `name` on show, if it has one of that name.
    pub(super) fn narrowed_to(mut self, name: &str) -> Option<Self> {
        let plan = self.plans()?.iter().find(|plan| plan.name == name)?.clone();
        Arc::make_mut(&mut self.metadata).plans = Some(vec![plan]);
        // Exported again, it must not pass for the whole file in a cache.
        Arc::make_mut(&mut self.metadata).probes = None;
        Some(self)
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
        Self::parse(bytes).map_err(|fault| Error::Binary(fault.to_string()))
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

    /// The warnings about its OKL source, as values. What a compiler says of a native source is not among them.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.metadata.diagnostics
    }

    /// The 32 hexadecimal digits that name its build in the cache. They cover the source, the options, the target and
    /// the compiler, but not the contents of included files.
    #[doc(hidden)]
    pub fn key(&self) -> String {
        match &self.metadata.key {
            Some(key) => key.clone(),
            None => Key::of(&self.code).to_string(),
        }
    }

    /// Its file in the cache, unless it came from bytes or no cache could hold it.
    ///
    /// The file is an exported kernel, which [`from_bytes`](Self::from_bytes) reads. It is alone in a folder that is
    /// named by the [key](Self::key). A copy of that folder is a hit in another cache, and also in the subfolder
    /// `cache` of another `OCCA_CACHE_DIR`.
    #[doc(hidden)]
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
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
