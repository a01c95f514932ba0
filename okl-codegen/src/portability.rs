//! Finds what translates, and yet may not build or run on a target. `okl check` reports it.

use okl_ir::analysis::helpers_of;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Program, Stmt, StmtKind, SubKernel, Type, TypeKind};
use rustc_hash::FxHashSet;

use crate::Target;
use crate::emit::{foreign_text, is_generated_name, is_predeclared};
use crate::target::MAX_LANES;

/// Every GPU in use has this much `@shared` memory for a group.
const USUAL_SHARED_BYTES: u64 = 48 << 10;
/// Every GPU in use has this much private memory for a lane.
const USUAL_PRIVATE_BYTES: u64 = 127 << 10;
/// Every GPU in use takes this many bytes of arguments.
const USUAL_PARAMETER_BYTES: u64 = 2 << 10;

/// Gathers an error for what no device of the target can run, and a warning for what okl cannot vouch for.
pub struct Portability<'a> {
    program: &'a Program,
    target: Target,
    reported_names: FxHashSet<String>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Portability<'a> {
    pub fn new(program: &'a Program, target: Target) -> Self {
        Self { program, target, reported_names: FxHashSet::default(), diagnostics: Vec::new() }
    }

    pub fn sub_kernel(&mut self, entry: &SubKernel, planned: &okl_plan::Block) {
        let program = self.program;
        let limits = self.target.limits;
        let lanes = entry.static_group_size().unwrap_or(1);
        let demands = [
            (planned.shared_bytes, "bytes of `@shared` memory", USUAL_SHARED_BYTES, limits.shared_bytes),
            (lanes, "lanes in a group", MAX_LANES, limits.lanes),
            (planned.lane_private_bytes, "bytes of private memory", USUAL_PRIVATE_BYTES, limits.private_bytes),
            (planned.parameter_bytes(8), "bytes of arguments", USUAL_PARAMETER_BYTES, limits.parameter_bytes),
        ];
        for (wanted, unit, usual, most) in demands {
            let needs = format!("this loop needs {wanted} {unit}");
            if wanted > most {
                self.diagnostics.push(Diagnostic::error(entry.span, format!("{needs}, but the limit is {most}")));
            } else if wanted > usual && self.target.is_gpu() {
                let message = format!("{needs}, but some GPUs allow only {usual}");
                self.diagnostics.push(Diagnostic::warning(entry.span, message));
            }
        }

        for variable in entry.parameters().map(|capture| capture.variable).chain(entry.shared.clone()) {
            self.ty(&program[variable].ty, program[variable].span);
        }
        self.body(&entry.body);
        for helper in helpers_of(program, &entry.body) {
            self.body(program.body_of(helper));
        }
    }

    fn body(&mut self, body: &[Stmt]) {
        let program = self.program;
        body.walk_stmts(&mut |stmt| {
            if let Some(variable) = stmt.declared() {
                self.ty(&program[variable].ty, program[variable].span);
            }
            if let StmtKind::Asm(_) = stmt.kind {
                self.foreign_name("asm", stmt.span);
            }
        });
        body.walk_exprs(&mut |expr| {
            if let Some(name) = foreign_text(expr) {
                self.foreign_name(name, expr.span);
            }
            if let Some(helper) = expr.called_helper()
                && program[helper].body.is_none()
            {
                self.foreign_name(&program[helper].name, expr.span);
            }
            self.ty(&expr.ty, expr.span);
        });
    }

    fn ty(&mut self, ty: &Type, span: Span) {
        let program = self.program;
        match &ty.kind {
            TypeKind::Foreign(name) => self.foreign_name(name, span),
            TypeKind::Pointer(inner) | TypeKind::Array(inner, _) => self.ty(inner, span),
            // Only a foreign field keeps a defined struct from having a layout.
            TypeKind::Record(record) if program[*record].layout.is_none() => {
                for field in program[*record].fields.iter().filter(|field| !field.ty.innermost().is_pointer()) {
                    self.ty(&field.ty, field.span);
                }
            }
            _ => {}
        }
    }

    fn foreign_name(&mut self, name: &str, span: Span) {
        if is_generated_name(name) || is_predeclared(self.target, name) || !self.reported_names.insert(name.into()) {
            return;
        }
        let message = format!("`{name}` is left to the back end's compiler, which may not accept it");
        self.diagnostics.push(Diagnostic::warning(span, message).help("`okl compile` asks that compiler"));
    }
}
