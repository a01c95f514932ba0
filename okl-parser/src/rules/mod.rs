//! OKL's own rules: where each kind of loop, variable and jump may stand, and what host and device code may touch.

mod depth;
mod inline;
mod reductions;
mod structure;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::tree::{Function, FunctionId, Kernel, Program};

/// Inlines what the kernel needs inlined and checks it. The result is sound only if no error is added.
pub fn kernel(program: &mut Program, id: FunctionId, diagnostics: &mut Vec<Diagnostic>) -> Kernel {
    let Function { name, span, parameters, body, .. } = program[id].clone();
    let Some(body) = body else {
        // The checker has said why there is no body.
        return Kernel::new(name, span, parameters, Vec::new());
    };
    let mut kernel = Kernel::new(name, span, parameters, body);
    if let Err(call) = depth::check(program, id) {
        diagnostics.push(Diagnostic::error(call, "helpers are nested too deeply here"));
        return kernel;
    }
    inline::expand(program, id, &mut kernel.body, diagnostics);
    structure::check(program, &kernel, diagnostics);
    kernel
}
