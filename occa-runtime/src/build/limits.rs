//! Refuses a kernel that needs more than its device has, before a compiler or a driver does so in its own words.

use okl_codegen::{Language, Plan, Target};

use crate::Result;
use crate::error::within_limit;

/// Host code knows an argument by a number of 15 bits, a few of which stand for other memory.
const MAX_PARAMETERS: u64 = 32_000;

/// `target` has the limits of the device, as far as they are known.
pub(crate) fn check_limits(plans: &[Plan], target: Target) -> Result<()> {
    let limits = target.limits;
    // OpenCL takes a pointer as a buffer and an offset.
    let pointer_bytes = if target.language == Language::OpenCl { 16 } else { 8 };
    for plan in plans {
        let name = &plan.name;
        within_limit(plan.parameters.len() as u64, MAX_PARAMETERS, || format!("the number of parameters of `{name}`"))?;
        for block in &plan.blocks {
            let demands = [
                ("the `@shared` memory", block.shared_bytes, limits.shared_bytes),
                ("the private memory for one lane", block.lane_private_bytes, limits.private_bytes),
                ("the size of the arguments", block.parameter_bytes(pointer_bytes), limits.parameter_bytes),
            ];
            for (resource, wanted, limit) in demands {
                within_limit(wanted, limit, || format!("{resource} of `{name}` at line {}, in bytes,", block.line))?;
            }
        }
    }
    Ok(())
}
