//! A kernel's host code, for a person to read.

use std::iter;

use okl_ir::source::Sources;
use okl_ir::tree::{Expr, Kernel, Program};
use okl_plan::LAUNCH_SIZES;

use super::declarations::with_parameters;
use super::expressions::implicit;
use super::{Dialect, Names, Printer, Uses};
use crate::Target;

/// HIP's dialect is the nearest to plain C++: it has no vectors of its own, and calls math functions by their C names.
const LISTED_AS: Target = Target::HIP;

pub fn list_host_code(program: &Program, host: &Kernel, sources: &Sources) -> String {
    let uses = Uses::of_function(program, &host.parameters, &host.body);
    let names = Names::new(program, Dialect::of(LISTED_AS), &uses, iter::empty());
    let mut printer = Printer::new(program, sources, LISTED_AS, names);
    let parameters: Vec<_> = host.parameters.iter().map(|&parameter| printer.variable(parameter)).collect();
    printer.open(&format!("void {}", with_parameters(&host.name, &parameters)));
    printer.function_body(&host.body);
    printer.close("}");
    printer.text().trim_end().to_owned()
}

impl Printer<'_> {
    /// `values` are the groups along each axis, the lanes along each axis, and then the arguments.
    pub(super) fn launch(&mut self, sub_kernel: usize, values: &[Expr]) -> String {
        let groups = self.arguments(values[..3].iter().map(implicit));
        let lanes = self.arguments(values[3..LAUNCH_SIZES].iter().map(implicit));
        let arguments = self.arguments(values[LAUNCH_SIZES..].iter().map(implicit));
        format!("launch block{sub_kernel}({arguments}) on groups({groups}) of lanes({lanes});")
    }
}
