//! Has a kernel receive each short float that it takes by value as its bits, which a launch can pass as a number.
//!
//! ```text
//! @kernel void scale(float16_t a, ...) {   =>   @kernel void scale(unsigned short a_bits, ...) {
//!                                                 float16_t a = {a_bits};
//! ```

use okl_ir::Scalar;
use okl_ir::tree::{Expr, ExprKind, Kernel, Program, Stmt, Variable};

pub fn pass_short_floats_as_bits(program: &mut Program, kernel: &mut Kernel) {
    for parameter in &mut kernel.parameters {
        let Variable { name, ty, span, .. } = program[*parameter].clone();
        if program.short_float(&ty).is_some() {
            let bits = program.local(format!("{name}_bits"), Scalar::U16.into(), span);
            let value = Expr::new(ExprKind::List(vec![program.use_of(bits)]), ty.unqualified(), span);
            kernel.body.insert(0, Stmt::declare(*parameter, Some(value), span));
            *parameter = bits;
        }
    }
}
