//! Takes `volatile` off `@shared` variables. It is there for the lanes of a GPU, and would stop vectorisation.
//!
//! ```text
//! @shared volatile float s[64];   =>   @shared float s[64];
//! ```
//!
//! It is allowed since one thread runs the whole group.

use okl_ir::tree::{Program, SubKernel};

pub fn drop_volatile(program: &mut Program, sub_kernel: &SubKernel) {
    for variable in sub_kernel.shared_variables(program) {
        program[variable].ty = program[variable].ty.requalified(|qualifiers| qualifiers.volatile = false);
    }
}
