//! One build: look in the cache, or else translate, compile and store.

use std::sync::Arc;
use std::time::Instant;
use std::{fmt, thread};

use okl_codegen::Request;

use super::files::{Files, Probe};
use super::translation::{generate, request};
use super::{Binary, BuildProgress, Job, Metadata, check_shared_memory, native, parallel};
use crate::cache::Key;
use crate::options::{DeviceSpec, Settings};
use crate::toolchain::{self, Recipe, Toolchain, Unit};
use crate::{DeviceInfo, Mode, Options, Result};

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
    max_shared_bytes: u64,
    toolchain: Arc<dyn Toolchain>,
    options: Options,
}

/// A job, with all that its result depends on worked out.
struct Build<'a> {
    job: &'a Job,
    settings: Settings,
    request: Request,
    recipe: Recipe,
}

impl Compiler {
    /// Builds ahead of time, with no device. `properties` is what [`Device::open`](crate::Device::open) takes.
    ///
    /// The architecture is like `sm_90` for CUDA, `gfx90a` for HIP, `native` or `x86-64-v3` for the CPU, and `spir64`
    /// for SYCL. An OpenCL driver builds only for a device that is present: see [`Device::compiler`](crate::Device::compiler).
    pub fn new(properties: impl AsRef<str>, architecture: &str) -> Result<Self> {
        let DeviceSpec { mode, kernel: options, .. } = DeviceSpec::parse(properties.as_ref())?;
        let toolchain = toolchain::for_architecture(mode, architecture)?;
        let max_shared_bytes = toolchain::shared_limit(mode, architecture);
        Ok(Self { mode, architecture: architecture.into(), max_shared_bytes, toolchain, options })
    }

    pub(crate) fn for_device(device: &DeviceInfo, toolchain: Arc<dyn Toolchain>, options: Options) -> Self {
        let (mode, max_shared_bytes) = (device.mode, device.max_shared_bytes);
        Self { mode, architecture: device.architecture.clone(), max_shared_bytes, toolchain, options }
    }

    /// The same tools, for the library's own kernels.
    pub(crate) fn without_user_options(&self) -> Self {
        Self { options: self.options.tools(), ..self.clone() }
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
        Ok(self.toolchain.prepare(&Settings::resolve(self.mode, &[&self.options])?)?.tool.display().to_string())
    }

    /// Builds one job, or takes it from the cache.
    pub fn compile(&self, job: &Job) -> Result<Binary> {
        let started = Instant::now();
        let settings = Settings::resolve(self.mode, &[&self.options, &job.options])?;
        let (request, recipe) = (request(job, self.mode, &settings)?, self.toolchain.prepare(&settings)?);
        let build = Build { job, settings, request, recipe };
        let key = self.key(&build);
        let binary = match &build.settings.cache {
            Some(cache) => cache.find_or_build(&key, |probe| probe.still_holds(&job.source), || self.run(&build))?,
            None => self.run(&build)?.0,
        };
        let (path, mode, time) = (build.request.input.path.display(), self.mode, started.elapsed());
        if binary.was_cached() {
            build.settings.log_detail(format_args!("cache hit: {path} for {mode} in {time:.1?}"));
        } else {
            log::info!("built: {path} for {mode} in {time:.1?}");
        }
        Ok(binary)
    }

    /// Builds on all cores, and gives one result for each job, in order. `progress` is called on this thread as each
    /// job ends.
    pub fn compile_all(&self, jobs: &[Job], progress: impl FnMut(BuildProgress<'_>)) -> Vec<Result<Binary>> {
        parallel::compile_all(self, jobs, progress)
    }

    /// All but the included files, which are known only after a build and are checked against its entry.
    fn key(&self, Build { settings, request, recipe, .. }: &Build<'_>) -> Key {
        let input = &request.input;
        Key::of(&(
            (env!("CARGO_PKG_VERSION"), env!("OKL_SOURCE_FINGERPRINT")),
            (self.mode, &self.architecture, recipe),
            (
                input.path.as_os_str(),
                &input.text,
                &input.defines,
                &input.includes,
                &input.headers,
                &input.include_paths,
            ),
            (&request.kernel, request.add_barriers, request.optimize, request.watch, settings.native),
        ))
    }

    /// The binary and, if it is fit for the cache, the files that it depends on.
    fn run(&self, Build { job, settings, request, recipe }: &Build<'_>) -> Result<(Binary, Option<Vec<Probe>>)> {
        let files = Files::new(&job.source);
        let generated = thread::scope(|scope| {
            if let Some(load) = self.toolchain.pending_load() {
                // Without a thread, the compile does the loading.
                let _ = thread::Builder::new().spawn_scoped(scope, load);
            }
            generate(request, settings, &files)
        })?;
        check_shared_memory(generated.plans.as_deref().unwrap_or_default(), self.max_shared_bytes)?;

        let recipe = if settings.native { recipe } else { &recipe.for_generated(&generated.text) };
        let folders = if settings.native { native::include_folders(&request.input) } else { Vec::new() };
        let all_known = native::probe_includes(&generated.text, &folders, &recipe.flags, &files);
        let probes = files.into_probes();
        let fingerprint = Key::of(&(&generated.text, recipe, &probes, (!all_known).then(std::time::SystemTime::now)));
        let unit =
            Unit { text: &generated.text, include_folders: &folders, fingerprint: fingerprint.to_string(), settings };
        let output = self.toolchain.compile(recipe, &unit)?;

        let mut warnings = generated.warnings;
        if !output.log.trim().is_empty() {
            settings.log_detail(output.log.trim_end());
            warnings.extend(settings.native.then(|| output.log.trim_end().to_owned()));
        }
        let (architecture, features) = (self.architecture.clone(), output.features);
        let (plans, legend) = (generated.plans, generated.legend);
        let metadata = Metadata { mode: self.mode, architecture, features, plans, warnings, legend };
        // The compiler read the headers after we did, and one may have been edited in between.
        let cacheable = all_known && probes.iter().all(|probe| probe.still_holds(&job.source));
        Ok((Binary::new(metadata, &output.code, false), cacheable.then_some(probes)))
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compiler({} on {})", self.mode, self.architecture)
    }
}
