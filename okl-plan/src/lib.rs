//! The launch plan of `okl`: a kernel's signature and host code as data, and the small machine that runs it at each
//! launch. Exported kernels store plans, so all that a plan can hold is defined here. It knows neither the tree nor any
//! driver.

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod constant;
mod evaluate;
mod fusion;
mod layout;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod math;
#[doc(hidden)]
pub mod operator;
mod plan;
mod repeat;
mod scalar;
mod schedule;
mod short_float;

pub use evaluate::{Evaluator, PlanError};
pub use fusion::{Fusable, MemoryUse};
pub use layout::{Field, Layout};
pub use plan::{Block, Element, GridLimits, LAUNCH_SIZES, Launch, Parameter, ParameterKind, Plan, Slot, Value};
pub use scalar::Scalar;
pub use schedule::{Products, Schedule, ScheduleSpace, SharedUse, WARP};
#[doc(hidden)]
pub use short_float::ShortFloat;
