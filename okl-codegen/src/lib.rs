//! The middle of `okl`: a checked OKL tree to a launch plan and to source text. It knows no driver, file system or
//! environment. Programs use it through `occa-runtime`, which re-exports the parts that are promised to last.

mod plan;
mod request;

pub use okl_parser::{Input, Loader, Scalar};
pub use plan::{Block, Element, Evaluator, Launch, Parameter, ParameterKind, Plan, PlanError, Slot, Value};
pub use request::{Refusal, Request, Target, Translation};

/// Translates the kernels of one file.
pub fn translate(request: &Request, loader: &dyn Loader) -> Result<Translation, Refusal> {
    let _ = (request, loader);
    unimplemented!()
}
