//! What a translation is asked for, and what it gives back.

use std::collections::BTreeMap;
use std::sync::Arc;

use okl_parser::Input;

use crate::{DebugInfo, Diagnostic, Plan, Schedule, Target};

/// What the sanitizer looks out for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SanitizerMode {
    /// Races, stray accesses and unwritten values.
    Plain,
    /// Those, and the first NaN or infinity.
    WithNan,
}

/// What to translate, and how.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Request {
    /// The file and its defines. OCCA's predefined macros are added to them.
    pub input: Input,
    /// The language to emit.
    pub target: Target,
    /// The one kernel to translate, so that an error in another does no harm; `None` for all of them.
    pub kernel: Option<String>,
    /// Whether to place barriers between `@inner` loops.
    pub add_barriers: bool,
    /// Whether to run the passes that only make code faster.
    pub optimize: bool,
    /// The names of single passes that are turned off, among those that only make code faster.
    pub disabled_passes: Vec<String>,
    /// The size of a CPU's vectors: 16, 32 or 64. The code is right on any CPU, but slow on one whose vectors are
    /// smaller. With any other number, vectorising is left to the C++ compiler.
    pub vector_bytes: u64,
    /// On a GPU, the schedule of each sub-kernel in turn. The last serves for the rest. With none, a cost model chooses.
    pub schedules: Vec<Schedule>,
    /// The schedules that take the place of those for single kernels, by their names.
    pub kernel_schedules: BTreeMap<String, Vec<Schedule>>,
    /// Whether the compiler's flags let a multiplication be fused with an addition.
    pub may_contract: bool,
    /// Whether each kernel gets a first parameter, through which it adds up its operations and the bytes that it moves.
    pub counts_work: bool,
    /// Whether to emit `#line`, so that the back end's compiler names the OKL file.
    pub line_directives: bool,
    /// Whether to fill in [`Translation::portability`].
    pub check_portability: bool,
    /// Makes `Serial` code that reports what it does, and so runs only under the sanitizer. Other targets ignore it.
    pub sanitize: Option<SanitizerMode>,
}

impl Request {
    /// All kernels of `input`, with barriers, optimisations and `#line`.
    pub fn new(input: Input, target: Target) -> Self {
        Self {
            input,
            target,
            kernel: None,
            add_barriers: true,
            optimize: true,
            disabled_passes: Vec::new(),
            vector_bytes: 0,
            schedules: Vec::new(),
            kernel_schedules: BTreeMap::new(),
            may_contract: true,
            counts_work: false,
            line_directives: true,
            check_portability: false,
            sanitize: None,
        }
    }

    /// Whether the optimisation of this name may run.
    pub(crate) fn allows(&self, optimization: &str) -> bool {
        self.optimize && !self.disabled_passes.iter().any(|name| name == optimization)
    }

    /// Whether loops over lanes may become explicit vector code.
    pub(crate) fn vectorizes(&self) -> bool {
        matches!(self.vector_bytes, 16 | 32 | 64) && self.allows("vectorize")
    }

    /// Whether we must say which multiplications are fused, lest the compiler's choice change with the schedule.
    pub(crate) fn settles_contractions(&self) -> bool {
        self.may_contract && self.target.features.contracts_freely
    }

    /// The schedule that was asked for the sub-kernel of this number.
    pub(crate) fn schedule_of(&self, kernel: &str, number: usize) -> Option<Schedule> {
        let schedules = self.kernel_schedules.get(kernel).unwrap_or(&self.schedules);
        schedules.get(number).or(schedules.last()).copied()
    }

    pub(crate) fn sanitizer_mode(&self) -> Option<SanitizerMode> {
        self.sanitize.filter(|_| !self.target.has_threads())
    }
}

/// A translated file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Translation {
    /// The text for the back end's compiler.
    pub source: String,
    /// One for each kernel, in the file's order.
    pub plans: Vec<Plan>,
    /// In the order in which they were found.
    pub warnings: Vec<Diagnostic>,
    /// What may yet keep the code from building or running: errors for what no device of the target can do, and
    /// warnings for what only its compiler or device can tell.
    pub portability: Vec<Diagnostic>,
    /// On a CPU, a line for each `@inner` loop that says whether it was vectorised, and if not, why.
    pub vectorization: Vec<String>,
    /// Whether `source` needs the vector extensions of GCC and Clang.
    pub has_vectors: bool,
    /// What the sanitizer needs, if the code reports to it.
    pub debug_info: Option<Arc<DebugInfo>>,
}

/// Why a file was not translated.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// Its errors and warnings.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))]
    Diagnostics(Vec<Diagnostic>),
    /// It has no kernel of the name that was asked for.
    #[error("no kernel is named `{wanted}`; the file has: {}", .found.join(", "))]
    NoSuchKernel {
        /// The name asked for.
        wanted: String,
        /// The kernels of the file.
        found: Vec<String>,
    },
}
