//! The host values that a block reads. Each becomes a parameter of its entry point.

use std::collections::BTreeMap;

use okl_ir::Scalar;
use okl_ir::analysis::{Frame, Root, Roots};
use okl_ir::constant::Constant;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::machine::argument_address;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Expr, ExprKind, Stmt, TypeKind, VarId};

use super::footprint::{Footprint, Lanes};
use super::{Block, Lowering};
use crate::query::has_barrier;

/// The most numbers and pointers that a host array or struct is taken apart into.
const MAX_PARTS: usize = 128;

#[derive(Clone, Copy)]
pub struct Capture {
    pub variable: VarId,
    /// Whether the block reaches this pointer's memory in no other way, through no other lane either.
    pub restrict: bool,
}

impl Lowering<'_> {
    /// Fills in the block's captures, and gives the value that the host passes for each.
    pub(super) fn capture(&mut self, block: &mut Block) -> Vec<Expr> {
        let mut used = BTreeMap::new();
        let mut note = |expr: &Expr| {
            if let Some(variable) = expr.variable().filter(|variable| self.facts.host.contains(variable)) {
                used.entry(variable).or_insert(expr.span);
            }
        };
        block.body.walk_exprs(&mut note);
        if !self.request.target.is_gpu() {
            block.grid.iter().map(|outer| &outer.count).chain(&block.lanes).for_each(|size| size.walk(&mut note));
        }
        let (mut passed, mut rebuilt) = (Vec::new(), Vec::new());
        for (variable, span) in used {
            let value = self.program.use_of(variable).at(span);
            let given = self.parameters.iter().position(|&parameter| parameter == variable);
            if let Some(constant) = self.program[variable].constant.clone() {
                rebuilt.push(Stmt::declare(variable, Some(constant), self.program[variable].span));
            } else if !value.ty.is_aggregate() {
                passed.push((variable, value));
            } else if let Some(index) = given.filter(|_| !self.facts.written.contains(&variable)) {
                passed.push((variable, Constant::from_bits(Scalar::U64, argument_address(index)).into()));
            } else {
                let (name, limit) = (self.program[variable].name.to_string(), passed.len() + MAX_PARTS);
                match self.take_apart(value, &name, &mut passed, limit) {
                    Some(whole) => rebuilt.push(Stmt::declare(variable, Some(whole), self.program[variable].span)),
                    None => self.cannot_pass(variable, span),
                }
            }
        }
        block.body.splice(0..0, rebuilt);
        self.pointers.update(self.program, &self.setup);
        block.captures = self.describe_captures(block, &passed);
        passed.into_iter().map(|(_, value)| value).collect()
    }

    /// Passes each number and pointer within `value`, and gives the initialiser that puts them together again.
    fn take_apart(&mut self, value: Expr, name: &str, passed: &mut Vec<(VarId, Expr)>, limit: usize) -> Option<Expr> {
        let parts: Vec<_> = match value.ty.kind {
            TypeKind::Array(_, Some(length)) if length <= MAX_PARTS as u64 => {
                (0..length).map(|at| value.clone().index(Expr::int(at.into()))).collect()
            }
            TypeKind::Record(record) if !self.program[record].is_union => {
                (0..self.program[record].fields.len()).map(|at| self.program.member(value.clone(), at)).collect()
            }
            TypeKind::Scalar(_) | TypeKind::Pointer(_) if passed.len() < limit => {
                let span = value.span;
                let part = self.host_variable(name.to_owned(), value).at(span);
                passed.push((part.variable()?, part.clone()));
                return Some(part);
            }
            _ => return None,
        };
        let parts = parts
            .into_iter()
            .enumerate()
            .map(|(at, part)| self.take_apart(part, &format!("{name}_{at}"), passed, limit));
        Some(Expr::new(ExprKind::List(parts.collect::<Option<_>>()?), value.ty.unqualified(), value.span))
    }

    fn cannot_pass(&mut self, variable: VarId, span: Span) {
        let declared = &self.program[variable];
        let message = format!("the host variable `{}` cannot be passed to an `@outer` loop", declared.name);
        let label = format!("it holds a union or more than {MAX_PARTS} values");
        let error = Diagnostic::error(span, message).related(declared.span, label);
        self.diagnostics.push(error.help("declare it inside the loop, or put it in device memory"));
    }

    fn describe_captures(&mut self, block: &Block, passed: &[(VarId, Expr)]) -> Vec<Capture> {
        let targets = |(variable, _): &(VarId, Expr)| match self.program[*variable].ty.is_pointer() {
            true => self.pointers.held_by(self.program, Frame::KERNEL, *variable),
            false => Roots::new(),
        };
        let targets: Vec<_> = passed.iter().map(targets).collect();
        let mut footprint = Footprint::default();
        if block.body.iter().any(has_barrier) {
            let invariants = self.invariants(block);
            block.body.iter().for_each(|stmt| footprint.merge(&self.footprint(stmt, &Lanes::outermost(), &invariants)));
        }
        let exchanged: Roots = footprint.exchanges().collect();
        let mut captures = Vec::new();
        for ((variable, value), roots) in passed.iter().zip(&targets) {
            if roots.iter().any(|root| !matches!(root, Root::Argument(_) | Root::Unknown)) {
                let message = format!(
                    "`{}` may point at a host variable, which an `@outer` loop cannot reach",
                    self.program[*variable].name
                );
                self.diagnostics.push(Diagnostic::error(value.span, message).help("use that variable by its own name"));
            }
            let is_promised =
                roots.iter().all(|root| matches!(root, Root::Argument(id) if self.program[*id].ty.qualifiers.restrict));
            let is_alone = targets.iter().filter(|others| !others.is_disjoint(roots)).count() == 1;
            captures.push(Capture {
                variable: *variable,
                restrict: is_promised && is_alone && roots.is_disjoint(&exchanged),
            });
        }
        captures
    }
}
