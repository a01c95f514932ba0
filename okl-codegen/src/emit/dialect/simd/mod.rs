//! The C++ library that vectorised loops call. It includes no header of weight, so that builds stay fast.

use okl_ir::tree::{Body, Callee, ExprKind, SubKernel};

use crate::emit::Printer;
use crate::optimize::cpu::{SIMD_NAMESPACE, VECTOR_LIBRARY};

/// Puts what the vectorised loops of `entry` need at the top of the file.
pub fn require_library(printer: &mut Printer<'_>, entry: &SubKernel) {
    printer.require(include_str!("lanes.h").trim_end());
    printer.require(include_str!("memory.h").trim_end());
    if !entry.vectorization.calls_math {
        return;
    }
    printer.require(include_str!("math.h").trim_end());
    entry.body.walk_exprs(&mut |expr| {
        let ExprKind::Call(Callee::Foreign(callee), arguments) = &expr.kind else { return };
        let Some(name) = callee.strip_prefix(SIMD_NAMESPACE) else { return };
        if name.ends_with("float16") {
            printer.require(include_str!("short_floats.h").trim_end());
        }
        if let Some(function) = VECTOR_LIBRARY.iter().find(|function| function.math.name() == name) {
            let arity = arguments.len();
            let details = format!("{name}, {}, {}", function.since_glibc, function.keeps_exact_results);
            printer.require(&format!("namespace okl_simd {{ OKL_LIBRARY_{arity}({details}) }}"));
        }
    });
}
