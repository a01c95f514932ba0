//! Runs the passes. [`passes`] lists them.
//!
//! Each pass runs on the whole file before the next begins. After each, a debug build verifies the tree. Until
//! scheduling, the alias analysis also takes in the new code.

mod passes;
mod unit;

use okl_ir::tree::SubKernel;
use okl_ir::verify::Stage;

use self::unit::{Context, Kernels, Launch};
pub use self::unit::{Finished, Unit};
use crate::{Request, Target};

pub struct Pass {
    name: &'static str,
    /// The names of those of its steps that can be turned off by themselves.
    parts: &'static [&'static str],
    /// What holds once it has run.
    stage: Stage,
    is_optional: bool,
    applies: fn(&Request) -> bool,
    run: Run,
}

/// A pass on one sub-kernel. It takes what it needs out of the context.
type SubKernelPass = fn(Context<'_>, &mut SubKernel);

/// A pass on one sub-kernel that also changes how it is launched.
type LaunchPass = fn(Context<'_>, &mut SubKernel, Launch<'_>);

enum Run {
    File(fn(&mut Unit<'_>)),
    SubKernels(Kernels, SubKernelPass),
    Launches(LaunchPass),
}

impl Pass {
    /// A pass that needs the host code, or shares something between kernels.
    const fn on_file(name: &'static str, stage: Stage, run: fn(&mut Unit<'_>)) -> Self {
        Self::new(name, stage, Run::File(run))
    }

    /// A pass that may refuse a kernel. It runs even if an earlier one has, so that one run reports all errors.
    const fn lowering(name: &'static str, stage: Stage, run: SubKernelPass) -> Self {
        Self::new(name, stage, Run::SubKernels(Kernels::Checked, run))
    }

    /// Any other pass that the code cannot do without.
    const fn required(name: &'static str, stage: Stage, run: SubKernelPass) -> Self {
        Self::new(name, stage, Run::SubKernels(Kernels::WithoutErrors, run))
    }

    /// A pass that only makes lowered code faster.
    const fn optimization(name: &'static str, run: SubKernelPass) -> Self {
        Self { is_optional: true, ..Self::required(name, Stage::Lowered, run) }
    }

    /// An optimisation that changes the grid. It must come before the plan is made.
    const fn on_launches(name: &'static str, run: LaunchPass) -> Self {
        Self { is_optional: true, ..Self::new(name, Stage::Lowered, Run::Launches(run)) }
    }

    const fn new(name: &'static str, stage: Stage, run: Run) -> Self {
        Self { name, parts: &[], stage, is_optional: false, applies: |_| true, run }
    }

    const fn only_if(self, applies: fn(&Request) -> bool) -> Self {
        Self { applies, ..self }
    }

    /// For an optimisation that runs at a later stage than most.
    const fn after(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }

    const fn with_parts(self, parts: &'static [&'static str]) -> Self {
        Self { parts, ..self }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.parts.iter().copied())
    }
}

fn passes_for(target: Target) -> impl Iterator<Item = &'static Pass> {
    passes::LOWER.iter().chain(if target.is_gpu() { passes::GPU } else { passes::CPU })
}

/// Runs the passes of the request's target: all of them, or those up to the one named `last`.
pub fn run(unit: &mut Unit<'_>, request: &Request, last: Option<&str>) {
    for pass in passes_for(request.target) {
        if (pass.applies)(request) && (!pass.is_optional || request.allows(pass.name)) {
            match pass.run {
                Run::File(run) => run(unit),
                Run::SubKernels(kernels, run) => unit.for_each_sub_kernel(kernels, run),
                Run::Launches(run) => unit.for_each_launch(run),
            }
            if pass.stage != Stage::Scheduled {
                unit.update_pointers();
            }
            if cfg!(debug_assertions) {
                unit.verify(pass.name, pass.stage);
            }
        }
        if pass.names().any(|name| Some(name) == last) {
            break;
        }
    }
}

/// Fails with a message if the request, or `last`, names a pass wrongly.
pub fn check_names(request: &Request, last: Option<&str>) -> Result<(), String> {
    let own: Vec<_> = passes_for(request.target).flat_map(Pass::names).collect();
    if let Some(last) = last.filter(|last| !own.contains(last)) {
        return Err(format!("{} has no pass `{last}`; it has: {}", request.target.name, own.join(", ")));
    }
    // One set of options may serve several back ends, so another target's pass may be named.
    let mut optional = Vec::new();
    for name in passes::CPU.iter().chain(passes::GPU).filter(|pass| pass.is_optional).flat_map(Pass::names) {
        if !optional.contains(&name) {
            optional.push(name);
        }
    }
    match request.disabled_passes.iter().find(|name| !optional.contains(&name.as_str())) {
        Some(name) => Err(format!("`{name}` is no pass that can be turned off; these are: {}", optional.join(", "))),
        None => Ok(()),
    }
}
