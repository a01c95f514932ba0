//! Prints the sub-kernels that a recording may fuse as functions, and the entry point that calls several in turn.

use okl_ir::source::Sources;
use okl_ir::tree::{Capture, Program, SubKernel};
use okl_plan::{Block, Fusable};

use super::declarations::with_parameters;
use super::dialect::Dialect;
use super::dialect::cuda::{WAIT_FOR_EARLIER_LAUNCH, WAIT_OR_RETURN};
use super::printer::LineDirectives;
use super::printer_for;
use super::uses::Uses;
use crate::{Request, Target};

/// The name of the entry point that [`fuse`] prints.
pub const FUSED_ENTRY: &str = "okl_fused";
const FUNCTION: &str = "okl_part";

/// What a recording needs in order to fuse `sub_kernel`, if it may.
pub fn fusable(program: &Program, sub_kernel: &SubKernel, request: &Request, sources: &Sources) -> Option<Fusable> {
    let memory_uses = sub_kernel.memory_uses.clone()?;
    let uses = Uses::of_entries(program, [sub_kernel]);
    let mut printer = printer_for(program, &[(FUNCTION.into(), sub_kernel)], &uses, request, sources);
    printer.line_directives = LineDirectives::AtForeignCode;
    printer.declarations(&uses);

    let scope = printer.names.enter_scope();
    let mut parameters = Vec::new();
    for (slot, capture) in sub_kernel.parameters().enumerate() {
        // Another part may write what this one reads, so no pointer is `restrict`.
        let capture = Capture { restrict: false, ..capture };
        let ty = printer.type_name(&printer.parameter_type(capture));
        printer.line(&format!("using okl_type{slot} = {ty};"));
        parameters.push(printer.parameter(capture));
    }
    printer.open(&format!("static __device__ inline void {}", with_parameters(FUNCTION, &parameters)));
    printer.function_body(&sub_kernel.body);
    printer.close("}");
    printer.names.leave_scope(scope);
    Some(Fusable { uses: memory_uses, function: printer.finish() })
}

/// The source of an entry point for thread blocks of `threads`, in which each thread does its share of each of `blocks`
/// in turn. It takes the arguments of them all. Gives `None` unless every block is fusable.
pub fn fuse(blocks: &[&Block], threads: u64, target: Target) -> Option<String> {
    let mut definitions = String::new();
    let mut body = String::new();
    if blocks.iter().all(|block| block.starts_early) {
        definitions += &format!("{WAIT_FOR_EARLIER_LAUNCH}\n");
        body += &format!("  {WAIT_OR_RETURN}\n");
    }

    let mut parameters = Vec::new();
    for (number, block) in blocks.iter().enumerate() {
        // The parts may come from different files, whose names clash.
        definitions += &format!("\nnamespace part{number} {{\n{}}}\n", block.fusable.as_ref()?.function);
        let mut arguments = Vec::new();
        for slot in 0..block.slots.len() {
            let name = format!("argument{}", parameters.len());
            parameters.push(format!("part{number}::okl_type{slot} {name}"));
            arguments.push(name);
        }
        body += &format!("  part{number}::{FUNCTION}({});\n", arguments.join(", "));
        // The parts may see one element as different types, which the compiler takes not to alias.
        body += "  asm volatile(\"\" ::: \"memory\");\n";
    }

    let signature = with_parameters(FUSED_ENTRY, &parameters);
    definitions += &format!("\nextern \"C\" __global__ void __launch_bounds__({threads}) {signature} {{\n{body}}}\n");
    Some((Dialect::of(target).file)(&definitions))
}
