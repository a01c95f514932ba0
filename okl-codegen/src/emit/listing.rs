//! A kernel's host code, for a person to read.

use std::iter;

use okl_ir::source::Sources;
use okl_ir::tree::{Expr, Program, Type, TypeKind};

use super::expressions::implicit;
use super::names::Names;
use super::uses::Uses;
use super::{Lines, Printer};
use crate::Target;
use crate::lower::LoweredKernel;

pub fn list_host_code(program: &Program, kernel: &LoweredKernel, sources: &Sources) -> String {
    let host = &kernel.host;
    let uses = Uses::of(program, iter::once((host.parameters.iter().copied(), &host.body[..])));
    // Of the dialects, HIP's is nearest to plain C++.
    let names = Names::new(program, Target::Hip, &uses, iter::empty());
    let mut printer = Printer::new(program, sources, Target::Hip, names, Lines::Nowhere);
    let parameters: Vec<_> = host.parameters.iter().map(|&parameter| printer.variable(parameter)).collect();
    let header = printer.declarator(&Type::from(TypeKind::Void), &printer.with_parameters(&host.name, &parameters));
    printer.open(&header);
    printer.function_body(&host.body);
    printer.close("}");
    printer.text.trim_end().to_owned()
}

impl Printer<'_> {
    pub(super) fn launch(&mut self, block: usize, values: &[Expr]) -> String {
        let [groups, lanes, arguments] =
            [&values[..3], &values[3..6], &values[6..]].map(|part| self.arguments(part.iter().map(implicit)));
        format!("launch block{block}({arguments}) on groups({groups}) of lanes({lanes});")
    }
}
