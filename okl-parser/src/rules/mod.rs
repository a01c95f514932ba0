//! OKL's own rules: where each kind of loop, variable and jump may stand, and what host and device code may touch.

mod inline;
mod structure;

use crate::diagnostic::Diagnostic;
use crate::tree::{FunctionId, Kernel, Program};

/// Inlines what `kernel` needs inlined and checks it. The result is sound only if no error is added.
pub fn kernel(program: &mut Program, kernel: FunctionId, diagnostics: &mut Vec<Diagnostic>) -> Kernel {
    let mut body = program.body_of(kernel).to_vec();
    inline::expand(program, kernel, &mut body, diagnostics);
    let function = &program[kernel];
    let kernel =
        Kernel { name: function.name.clone(), span: function.span, parameters: function.parameters.clone(), body };
    structure::check(program, &kernel, diagnostics);
    kernel
}
