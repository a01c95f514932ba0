//! The middle of `okl`: a checked OKL tree to a launch plan and to source text. It knows no driver, file system or
//! environment. Programs use it through `occa-runtime`, which re-exports the parts that are promised to last.
//!
//! A kernel is lowered to host code and blocks, the same for every target. The host code becomes its plan. Each block
//! is specialised by address space, scheduled on lanes or in loops, and printed.

#![forbid(unsafe_code)]

mod assertions;
mod calls;
mod emit;
mod instrument;
mod layout;
mod lower;
mod optimize;
mod plan;
mod portability;
mod query;
mod request;
mod resources;
mod schedule;
mod specialize;
mod stack;
mod target;
mod translate;

pub use emit::UNSAFE_ON_POCL;
pub use okl_ir::Scalar;
pub use okl_ir::diagnostic::{LocatedDiagnostic as Diagnostic, Note, NoteKind, Severity, SourceRange};
pub use okl_parser::{Input, Loader};
pub use okl_plan::{
    Block, Element, Evaluator, Field, Launch, Layout, Parameter, ParameterKind, Plan, PlanError, Slot, Value,
};
pub use okl_sanitizer::Legend;
pub use request::{Refusal, Request, Translation, Watch};
pub use stack::MAX_STACK_BYTES;
pub use target::{Architecture, Features, Language, Limits, Parallelism, Target};
pub use translate::{tokens, translate};
