//! The cost model, which chooses a schedule where nobody has timed any.

use okl_ir::tree::{Program, SubKernel};
use okl_plan::{Schedule, ScheduleSpace};

use crate::Target;

pub fn default_schedule(
    _program: &Program,
    _target: Target,
    _sub_kernel: &SubKernel,
    _space: &ScheduleSpace,
) -> Schedule {
    Schedule::PLAIN
}
