//! The middle of `okl`: a checked OKL tree to a launch plan and to source text. It knows no driver, file system or
//! environment. Programs use it through `occa-runtime`, which re-exports the parts that are promised to last.
//!
//! A kernel is lowered to host code and sub-kernels. The host code becomes its plan. Each sub-kernel is optimised,
//! scheduled on lanes or in loops, and printed. `pipeline/passes.rs` lists every pass.

#![forbid(unsafe_code)]

mod assertions;
mod emit;
mod instrument;
mod layout;
mod lower;
mod optimize;
mod pipeline;
mod plan;
mod portability;
mod promotions;
mod remarks;
mod request;
mod resources;
mod schedule;
mod stack;
mod target;
mod translate;
mod work;

pub use emit::{FUSED_ENTRY, UNSAFE_ON_POCL, fuse};
pub use okl_ir::diagnostic::{LocatedDiagnostic as Diagnostic, Note, NoteKind, Severity, SourceRange};
pub use okl_ir::{Scalar, ShortFloat};
pub use okl_parser::{Input, Loader, NoFiles};
pub use okl_plan::{
    Block, Element, Evaluator, Field, Launch, Layout, MemoryUse, Parameter, ParameterKind, Plan, PlanError, Schedule,
    ScheduleSpace, Slot, Value,
};
pub use okl_sanitizer::DebugInfo;
pub use request::{Refusal, Request, SanitizerMode, Translation};
pub use stack::MAX_STACK_BYTES;
pub use target::{Architecture, Features, Language, Limits, Parallelism, Target};
pub use translate::{intermediate, tokens, translate};
