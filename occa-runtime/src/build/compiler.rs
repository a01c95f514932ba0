//! One build: look in the cache, or else translate, compile and store.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};
use std::{fmt, thread};

use okl_codegen::{Request, Target};

use super::files::Files;
use super::specification::{Specification, use_tuned_schedules};
use super::translation::{generate, request};
use super::{Binary, BuildProgress, Job, Metadata, check_limits, list, native, parallel};
use crate::cache::Key;
use crate::error::warn_once;
use crate::options::{DeviceSpec, Settings, Unkeyed};
use crate::toolchain::{self, NATIVE, Toolchain, Unit, processor, vector_bytes};
use crate::tune::schedules::{Origin, Store, Tuning};
use crate::{Cache, DeviceInfo, Diagnostic, Error, Mode, Options, Result, profile};

/// Builds for one back end and architecture. It can be shared between threads.
///
/// ```no_run
/// # use occa_runtime::{Compiler, Job, Mode, Options};
/// // On a login node with no GPU. This also fills the cache for the nodes that have one.
/// let binary = Compiler::new(Mode::Cuda, "sm_90")?.compile(&Job::new("axpy.okl", &Options::new()))?;
/// std::fs::write("axpy.sm_90", binary.to_bytes())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Compiler {
    mode: Mode,
    architecture: String,
    /// It has the limits of the device, if there is one, and else those of the architecture.
    target: Target,
    toolchain: Arc<dyn Toolchain>,
    options: Options,
    /// Whether the architecture is a device's own, and not one that the user named.
    is_for_device: bool,
    /// The same compiler for other architectures, each of which is looked for once.
    other_toolchains: Arc<Mutex<HashMap<String, Arc<dyn Toolchain>>>>,
}

impl Compiler {
    /// Builds ahead of time, with no device. `properties` is what [`Device::open`](crate::Device::open) takes.
    ///
    /// The architecture is like `sm_90` for CUDA, `gfx90a` for HIP, `native` or `x86-64-v3` for the CPU, and `spir64`
    /// for SYCL. An OpenCL driver builds only for a device that is present: see [`Device::compiler`](crate::Device::compiler).
    pub fn new(properties: impl AsRef<str>, architecture: &str) -> Result<Self> {
        let DeviceSpec { mode, kernel: options, .. } = DeviceSpec::parse(properties.as_ref())?;
        Ok(Self {
            mode,
            architecture: architecture.into(),
            toolchain: toolchain::for_architecture(mode, architecture)?,
            target: mode.target().with_architecture(architecture),
            options,
            is_for_device: false,
            other_toolchains: Arc::default(),
        })
    }

    pub(crate) fn for_device(device: &DeviceInfo, toolchain: Arc<dyn Toolchain>, options: Options) -> Self {
        let mut target = device.mode.target().with_architecture(&device.architecture);
        target.limits.shared_bytes = device.max_shared_bytes;
        if let Some(bytes) = toolchain.max_parameter_bytes() {
            target.limits.parameter_bytes = bytes;
        }
        Self {
            mode: device.mode,
            architecture: device.architecture.clone(),
            toolchain,
            target,
            options,
            is_for_device: true,
            other_toolchains: Arc::default(),
        }
    }

    /// The compiler that a user gets by naming `architecture`.
    fn retargeted(&self, architecture: &str) -> Result<Self> {
        let mut known = self.other_toolchains.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(architecture) {
            known.insert(architecture.into(), self.toolchain.retargeted(architecture)?);
        }
        Ok(Self {
            architecture: architecture.into(),
            toolchain: known[architecture].clone(),
            target: self.mode.target().with_architecture(architecture),
            is_for_device: false,
            ..self.clone()
        })
    }

    /// The same tools, for the library's own kernels.
    pub(crate) fn without_user_options(&self) -> Self {
        Self { options: self.options.tools(), ..self.clone() }
    }

    pub(crate) fn target(&self) -> Target {
        self.target
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    /// The back end that it builds for.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The architecture that it builds for.
    pub fn architecture(&self) -> &str {
        &self.architecture
    }

    /// The program or library that would compile. If there is none, the error says how to get one.
    pub fn tool(&self) -> Result<String> {
        let settings = Settings::resolve(self.mode, &[&self.options])?;
        let recipe = self.toolchain.prepare(&settings)?;
        Ok(recipe.tool.display().to_string())
    }

    /// Builds one job, or takes it from the cache.
    pub fn compile(&self, job: &Job) -> Result<Binary> {
        let started = Instant::now();
        let settings = Settings::resolve(self.mode, &[&self.options, &job.options])?;
        if settings.environment_script.is_some() && !self.mode.runs_a_compiler() {
            warn_once(format!(
                "the property `compiler_env_script` has no effect, since {} starts no compiler",
                self.mode
            ));
        }
        let binary = self.chosen_by(&settings)?.compile_with(job, &settings)?;
        profile::note_build(job.source.path(), &binary, started);
        list::note(self, job, &settings, &binary);
        if Tuning::asked_for().is_some() && self.takes_tuned_schedules(&settings) {
            return Ok(binary.built_from(self.origin_of(job)?));
        }
        Ok(binary)
    }

    /// Builds what the program did not ask for, and so belongs in no profile or list of builds.
    pub(crate) fn compile_unlisted(&self, job: &Job) -> Result<Binary> {
        let settings = Settings::resolve(self.mode, &[&self.options, &job.options])?;
        self.chosen_by(&settings)?.compile_with(job, &settings)
    }

    /// Builds text that the translator has made already, with the flags of the kernels that it came from.
    pub(crate) fn compile_generated(&self, text: &str, flags: &[String]) -> Result<Binary> {
        let settings = Settings { flags: flags.to_vec(), ..Settings::resolve(self.mode, &[&self.options])? };
        let recipe = self.toolchain.prepare(&settings)?.for_generated(text);
        let key = Key::of(&(env!("OKL_SOURCE_FINGERPRINT"), self.mode, &self.architecture, &recipe, text));
        let build = || {
            let unit = Unit { text, include_folders: &[], fingerprint: key.to_string(), settings: &settings };
            let output = self.toolchain.compile(&recipe, &unit)?;
            let metadata = self.metadata(key, &settings, output.features);
            Ok(Binary::new(metadata, &output.code))
        };
        let Some(cache) = &*settings.cache else { return build() };
        match cache.find(key, |_| true) {
            Some(binary) => Ok(binary),
            None => cache.build_once(key, |_| true, build),
        }
    }

    pub(crate) fn origin_of(&self, job: &Job) -> Result<Origin> {
        let settings = Settings::resolve(self.mode, &[&self.options, &job.options])?;
        let request = request(job, self.mode, &settings)?;
        Ok(Origin { job: job.clone(), store: self.chosen_by(&settings)?.tuned_schedules(&request, &settings) })
    }

    /// This compiler, or the one for the architecture that the settings name.
    fn chosen_by(&self, settings: &Settings) -> Result<Cow<'_, Self>> {
        match settings.architecture.in_place_of(self.mode, &self.architecture) {
            Some(architecture) => self.retargeted(&architecture).map(Cow::Owned),
            None => Ok(Cow::Borrowed(self)),
        }
    }

    fn takes_tuned_schedules(&self, settings: &Settings) -> bool {
        !self.mode.is_host() && !settings.native && settings.optimize && settings.schedules.is_none()
    }

    fn tuned_schedules(&self, request: &Request, settings: &Settings) -> Option<Store> {
        Some(Store::of(settings.cache.as_ref()?, self.mode, &self.architecture, &request.input, settings))
    }

    /// Builds on all cores, and gives one result for each job, in order. `progress` is called on this thread as each
    /// job ends.
    pub fn compile_all(&self, jobs: &[Job], progress: impl FnMut(BuildProgress<'_>)) -> Vec<Result<Binary>> {
        parallel::compile_all(self, jobs, progress)
    }

    fn compile_with(&self, job: &Job, settings: &Settings) -> Result<Binary> {
        let started = Instant::now();
        let specification = self.specify(job, settings)?;
        let binary = match &*settings.cache {
            Some(cache) => self.find_or_build(cache, job, &specification)?,
            None => self.build(job, &specification)?,
        };

        let path = specification.request.input.path.display();
        let mut summary = format!("{path} for {} in {:.1?}", self.mode, started.elapsed());
        if binary.architecture() != self.architecture {
            summary += &format!(", built ahead of time for {}", binary.architecture());
        }
        if binary.was_cached() {
            settings.log_detail(format_args!("cache hit: {summary}"));
        } else {
            log::info!("built: {summary}");
        }
        Ok(binary)
    }

    fn specify<'a>(&'a self, job: &Job, settings: &'a Settings) -> Result<Specification<'a>> {
        let mut request = request(job, self.mode, settings)?;
        // A device's own limits stay out of the request, so that it hits what was built for its architecture.
        request.target = request.target.with_architecture(&self.architecture);
        if self.mode.is_host() {
            request.vector_bytes = vector_bytes(&self.architecture, &settings.flags);
        }
        let mut tuned = BTreeMap::new();
        if self.takes_tuned_schedules(settings) {
            tuned.extend(self.tuned_schedules(&request, settings).iter().flat_map(Store::winners));
        }
        use_tuned_schedules(&mut request, &tuned);
        Ok(Specification {
            tuned: Unkeyed(tuned),
            mode: self.mode,
            architecture: &self.architecture,
            settings,
            request,
            recipe: self.toolchain.prepare(settings)?,
        })
    }

    fn find_or_build(&self, cache: &Cache, job: &Job, specification: &Specification<'_>) -> Result<Binary> {
        if let Some(binary) = specification.find_in(cache, &job.source) {
            return Ok(binary);
        }
        if self.is_for_device
            && let Some(binary) = self.find_built_ahead(cache, job, specification.settings)
        {
            return Ok(binary);
        }

        let is_current = |binary: &Binary| job.source.is_unchanged_since(binary);
        let binary = cache.build_once(specification.key(), is_current, || self.build(job, specification))?;
        if !self.is_for_device && self.architecture != NATIVE {
            cache.note_filled_architecture(self.mode, &self.architecture);
        }
        Ok(binary)
    }

    /// The best of the builds for a named architecture that this device can run. Users name `znver3` or `gfx90a`,
    /// where the device calls itself `native` or `gfx90a:sramecc+:xnack-`.
    fn find_built_ahead(&self, cache: &Cache, job: &Job, settings: &Settings) -> Option<Binary> {
        let mut found = Vec::new();
        for architecture in cache.filled_architectures(self.mode) {
            if !toolchain::may_run_on(self.mode, &architecture, &self.architecture) {
                continue;
            }
            let Ok(compiler) = self.retargeted(&architecture) else { continue };
            let Ok(specification) = compiler.specify(job, settings) else { continue };
            let Some(binary) = specification.find_in(cache, &job.source) else { continue };
            if !self.mode.is_host() || processor::is_well_served_by(&binary.metadata().features) {
                found.push(binary);
            }
        }
        // Of two GPU architectures that one device runs, the closer one has the later name.
        found.into_iter().max_by_key(|binary| (binary.metadata().features.len(), binary.architecture().to_owned()))
    }

    /// Translates and compiles.
    fn build(&self, job: &Job, specification: &Specification<'_>) -> Result<Binary> {
        self.build_request(job, specification, &specification.request)
    }

    /// Builds again with no explicit vectors, for a compiler that has refused them with this `log`.
    fn build_without_vectors(&self, job: &Job, specification: &Specification<'_>, log: &str) -> Result<Binary> {
        let mut request = specification.request.clone();
        request.vector_bytes = 0;
        let binary = self.build_request(job, specification, &request)?;
        let first_error = log.lines().find(|line| line.contains("error")).unwrap_or(log);
        warn_once(format!("the compiler refuses vectorised loops, so it gets plain ones: {first_error}"));
        Ok(binary)
    }

    fn build_request(&self, job: &Job, specification: &Specification<'_>, request: &Request) -> Result<Binary> {
        let Specification { settings, recipe, .. } = specification;
        let files = Files::new(&job.source);
        let generated = thread::scope(|scope| {
            if let Some(load) = self.toolchain.pending_load() {
                // Without a thread, the compile does the loading.
                let _ = thread::Builder::new().spawn_scoped(scope, load);
            }
            generate(request, settings, &files)
        })?;
        check_limits(generated.plans.as_deref().unwrap_or_default(), self.target)?;

        let text = &generated.text;
        let recipe = if settings.native { recipe } else { &recipe.for_generated(text) };
        let include_folders = if settings.native { native::include_folders(&request.input) } else { Vec::new() };
        let all_flags = [recipe.arguments.as_slice(), &recipe.flags].concat();
        let all_known = native::probe_includes(text, &include_folders, &all_flags, &files);
        let probes = files.into_probes();
        // A text that reads unknown files may mean something else each time.
        let nonce = (!all_known).then(SystemTime::now);
        let fingerprint = Key::of(&(text, recipe, &probes, nonce)).to_string();
        let unit = Unit { text, include_folders: &include_folders, fingerprint, settings };
        let output = match self.toolchain.compile(recipe, &unit) {
            Err(Error::Compiler { log, .. }) if generated.has_vectors => {
                return self.build_without_vectors(job, specification, &log);
            }
            outcome => outcome?,
        };

        let mut warnings: Vec<_> = generated.warnings.iter().map(Diagnostic::to_string).collect();
        let log = output.log.trim_end();
        if !log.is_empty() {
            settings.log_detail(log);
            if settings.native {
                warnings.push(log.into());
            }
        }
        // The compiler read the headers after we did, and one may have been edited in between.
        let is_reusable = all_known && probes.iter().all(|probe| probe.still_holds(&job.source));
        let metadata = Metadata {
            plans: generated.plans,
            warnings,
            diagnostics: generated.warnings,
            source_digest: Some(Key::of(&(&request.input, &probes)).to_string()),
            probes: is_reusable.then_some(probes),
            debug_info: generated.debug_info,
            ..self.metadata(specification.key(), settings, output.features)
        };
        Ok(Binary::new(metadata, &output.code))
    }

    /// The description of code that has no plans, warnings or files of its own.
    fn metadata(&self, key: Key, settings: &Settings, features: Vec<String>) -> Metadata {
        Metadata {
            mode: self.mode,
            architecture: self.architecture.clone(),
            features,
            plans: None,
            warnings: Vec::new(),
            compiler_flags: settings.flags.clone(),
            diagnostics: Vec::new(),
            key: Some(key.to_string()),
            source_digest: None,
            probes: Some(Vec::new()),
            debug_info: None,
        }
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compiler({} on {})", self.mode, self.architecture)
    }
}
