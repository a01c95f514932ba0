//! The warnings of the preprocessor and the parser.

use okl_ir::diagnostic::Diagnostic;

use crate::limits;

/// Adds `warning` to `warnings`, unless there are already too many to read.
pub(crate) fn warn(warnings: &mut Vec<Diagnostic>, warning: Diagnostic) {
    if warnings.len() < limits::WARNINGS {
        warnings.push(warning);
    }
}
