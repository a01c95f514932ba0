//! OKL to a back end's language.

use std::path::PathBuf;
use std::sync::Arc;

use okl_codegen::{DebugInfo, Input, Plan, Request, SanitizerMode};

use super::binary::EXPORT;
use super::files::{Files, Probe};
use super::{Job, native};
use crate::options::Settings;
use crate::toolchain::{NATIVE, vector_bytes};
use crate::{Diagnostic, Error, Mode, Result, Severity, Signature};

/// Translates OKL to the language of `mode`. It needs no device, driver or compiler, and uses no cache.
///
/// ```
/// # use occa_runtime::{Job, Mode, Options, Source, translate};
/// let source = Source::text("zero.okl", "@kernel void zero(int n, float *x) {
///     for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) x[i] = 0;
/// }");
/// let translation = translate(&Job::new(source, &Options::new()), Mode::Cuda)?;
/// assert!(translation.source().contains("__global__"));
/// assert_eq!(translation.signatures()[0].to_string(), "zero(int n, float *x)");
/// # Ok::<(), occa_runtime::Error>(())
/// ```
pub fn translate(job: &Job, mode: Mode) -> Result<Translation> {
    let settings = Settings::resolve(mode, &[&job.options])?;
    let mut request = request_without_compiler(job, mode, &settings)?;
    request.line_directives = false;
    request.check_portability = true;
    let files = Files::new(&job.source);
    let generated = generate(&request, &settings, &files)?;
    let main = job.source.is_on_disk().then_some(request.input.path);
    let files = main.into_iter().chain(files.into_probes().into_iter().filter_map(Probe::found)).collect();
    let warnings = generated.warnings.iter().map(Diagnostic::to_string).collect();
    Ok(Translation { generated, warnings, files })
}

/// The translator's intermediate representation after the pass named `pass`, for `okl translate --print-after`.
#[doc(hidden)]
pub fn translate_until(job: &Job, mode: Mode, pass: &str) -> Result<String> {
    let request = request_without_compiler(job, mode, &Settings::resolve(mode, &[&job.options])?)?;
    okl_codegen::intermediate(&request, &Files::new(&job.source), pass).map_err(Error::refused)
}

/// What the user wrote, with no comment or macro left, and the switches that change how it is translated.
/// Unlike the generated code, it is the same in every release.
pub(crate) fn user_code(job: &Job, mode: Mode) -> Option<(Vec<String>, [bool; 2])> {
    let request = request(job, mode, &Settings::resolve(mode, &[&job.options]).ok()?).ok()?;
    Some((okl_codegen::tokens(&request, &Files::new(&job.source))?, [request.add_barriers, request.optimize]))
}

/// What [`translate`] made of a file.
#[derive(Clone, Debug)]
pub struct Translation {
    generated: Generated,
    warnings: Vec<String>,
    files: Vec<PathBuf>,
}

impl Translation {
    /// The generated code, which may change in any release.
    pub fn source(&self) -> &str {
        &self.generated.text
    }

    /// Each kernel's launch plan, listed for a person to read. The wording may change in any release.
    pub fn launch_plan(&self) -> String {
        self.plans().iter().map(|plan| plan.to_string().trim_end().to_owned() + "\n").collect::<Vec<_>>().join("\n")
    }

    /// Its kernels, in the file's order.
    pub fn signatures(&self) -> Vec<Signature> {
        self.plans().iter().map(Signature::of).collect()
    }

    /// Each with its source line, and starting with `warning`.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The same warnings, as values.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.generated.warnings
    }

    /// What may yet keep the code from building or running on its back end. An error is for what none of its devices
    /// can do, such as too much `@shared` memory. A warning is for what only its compiler or a device can tell.
    #[doc(hidden)]
    pub fn portability(&self) -> &[Diagnostic] {
        &self.generated.portability
    }

    /// What became of each `@inner` loop on a CPU, for `okl translate --vectorization`.
    #[doc(hidden)]
    pub fn vectorization(&self) -> &[String] {
        &self.generated.vectorization
    }

    /// The files that were read: the source itself unless it was text, then those that it includes.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    fn plans(&self) -> &[Plan] {
        self.generated.plans.as_deref().unwrap_or_default()
    }
}

/// Text for a back end's compiler.
#[derive(Clone, Debug)]
pub(super) struct Generated {
    pub text: String,
    /// `None` if the source is native.
    pub plans: Option<Vec<Plan>>,
    pub warnings: Vec<Diagnostic>,
    pub portability: Vec<Diagnostic>,
    pub vectorization: Vec<String>,
    /// Whether the text needs the vector extensions of GCC and Clang.
    pub has_vectors: bool,
    pub debug_info: Option<Arc<DebugInfo>>,
}

/// With no compiler to give an architecture, only the property `arch` names one.
fn request_without_compiler(job: &Job, mode: Mode, settings: &Settings) -> Result<Request> {
    let mut request = request(job, mode, settings)?;
    if let Some(architecture) = settings.architecture.in_place_of(mode, "") {
        request.target = request.target.with_architecture(&architecture);
    }
    Ok(request)
}

/// Reads the main file.
pub(super) fn request(job: &Job, mode: Mode, settings: &Settings) -> Result<Request> {
    let (path, text) = job.source.read()?;
    if text.starts_with(&EXPORT.magic) {
        return Err(Error::Invalid(format!("{} is an exported kernel, not source code", path.display())));
    }
    let mut input = Input::new(path, text);
    input.defines.clone_from(&settings.defines);
    input.includes.clone_from(&settings.includes);
    input.headers.clone_from(&settings.headers);
    input.include_paths.clone_from(&settings.include_paths);
    input.defers_missing_includes = settings.defers_missing_includes;
    let mut request = Request::new(input, mode.target());
    request.kernel = job.kernel.clone().filter(|_| !settings.native);
    request.add_barriers = settings.add_barriers;
    request.optimize = settings.optimize;
    request.may_contract = settings.may_contract();
    request.counts_work = settings.counts_work;
    request.disabled_passes.clone_from(&settings.disabled_passes);
    if mode.is_host() {
        request.vector_bytes = vector_bytes(NATIVE, &settings.flags);
    } else {
        request.schedules = settings.schedules.clone().0.unwrap_or_default();
    }
    let sanitize = if settings.check_nan { SanitizerMode::WithNan } else { SanitizerMode::Plain };
    request.sanitize = (mode == Mode::Check).then_some(sanitize);
    Ok(request)
}

pub(super) fn generate(request: &Request, settings: &Settings, files: &Files<'_>) -> Result<Generated> {
    if settings.native {
        return Ok(Generated {
            text: native::assemble(&request.input)?,
            plans: None,
            warnings: Vec::new(),
            portability: Vec::new(),
            vectorization: Vec::new(),
            has_vectors: false,
            debug_info: None,
        });
    }
    let okl_codegen::Translation {
        source,
        plans,
        mut warnings,
        portability,
        vectorization,
        has_vectors,
        debug_info,
        ..
    } = okl_codegen::translate(request, files).map_err(Error::refused)?;
    if plans.is_empty() {
        let message = format!("{} has no `@kernel`", request.input.path.display());
        warnings.push(Diagnostic::unplaced(Severity::Warning, message));
    }
    Ok(Generated { text: source, plans: Some(plans), warnings, portability, vectorization, has_vectors, debug_info })
}
