//! Finds the host values that a sub-kernel reads, and makes each a parameter of its entry point.
//!
//! ```text
//! double w[2] = {a, b};                   launch 0(..., y, w[0], w[1]);
//! for (...; @outer) y[g] = w[g % 2];  =>  sub-kernel(y, w_0, w_1) { double w[2] = {w_0, w_1}; y[g] = w[g % 2]; }
//! ```
//!
//! A copy serves as well as the variable, since OKL's rules keep a sub-kernel from writing it. Constants are declared
//! again, a struct argument that the host leaves alone is handed on whole, and any other aggregate is taken apart.

use std::collections::BTreeMap;

use okl_ir::Scalar;
use okl_ir::analysis::{Frame, Pointers, Root, Roots};
use okl_ir::constant::Constant;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::machine::argument_address;
use okl_ir::query::has_barrier;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Capture, Expr, ExprKind, Program, Stmt, SubKernel, TypeKind, VarId};

use super::Facts;
use super::footprint::{Footprints, Invariants, Position};
use crate::Target;

/// The most numbers and pointers that a host array or struct is taken apart into.
const MAX_PARTS: usize = 128;

/// `parameters` are the kernel's.
pub fn capture_host_values(
    program: &mut Program,
    pointers: &mut Pointers,
    facts: &mut Facts,
    parameters: &[VarId],
    target: Target,
    sub_kernel: &mut SubKernel,
    diagnostics: &mut Vec<Diagnostic>,
) {
    add_first_groups(program, target, sub_kernel);
    let used = host_variables_used(facts, target, sub_kernel);
    let mut packer = Packer { program, facts, setup: &mut sub_kernel.setup.inner, passed: Vec::new() };
    let mut declarations = Vec::new();
    for (variable, span) in used {
        let position = parameters.iter().position(|&parameter| parameter == variable);
        match packer.pass(variable, span, position) {
            Ok(declaration) => declarations.extend(declaration),
            Err(TooComplex) => diagnostics.push(cannot_pass(packer.program, variable, span)),
        }
    }
    let passed = packer.passed;
    sub_kernel.body.splice(0..0, declarations);
    pointers.update(program, &sub_kernel.setup.inner);

    let exchanged = exchanged_memory(program, pointers, facts, sub_kernel);
    let targets: Vec<_> = passed.iter().map(|passed| targets_of(program, pointers, passed.variable)).collect();
    for (Passed { variable, value }, roots) in passed.into_iter().zip(&targets) {
        if roots.iter().any(|root| !matches!(root, Root::Argument(_) | Root::Unknown)) {
            let name = &program[variable].name;
            let message = format!("`{name}` may point at a host variable, which an `@outer` loop cannot reach");
            diagnostics.push(Diagnostic::error(value.span, message).help("use that variable by its own name"));
        }
        let is_promised = |root: &Root| matches!(root, Root::Argument(id) if program[*id].ty.qualifiers.restrict);
        let is_only_pointer_there = targets.iter().filter(|others| !others.is_disjoint(roots)).count() == 1;
        // With `restrict`, a compiler may move an access across the barrier by which another lane hands it data.
        let restrict = roots.iter().all(is_promised) && is_only_pointer_there && roots.is_disjoint(&exchanged);
        sub_kernel.captures.push(Capture { variable, restrict });
        sub_kernel.setup.arguments.push(value);
    }
}

/// Adds a parameter for each loop of the grid that may need several launches.
fn add_first_groups(program: &mut Program, target: Target, sub_kernel: &mut SubKernel) {
    for outer in sub_kernel.grid.iter().filter(|outer| target.may_split(outer)) {
        let name = format!("first_{}", program[outer.counter].name);
        let first = program.local(name, program[outer.counter].ty.constant(), sub_kernel.span);
        sub_kernel.first_groups.push((outer.axis(), first));
    }
}

/// Each with the place of its first use.
fn host_variables_used(facts: &Facts, target: Target, sub_kernel: &SubKernel) -> BTreeMap<VarId, Span> {
    let mut used = BTreeMap::new();
    let mut note = |expr: &Expr| {
        if let Some(variable) = expr.variable().filter(|&variable| facts.is_on_host(variable)) {
            used.entry(variable).or_insert(expr.span);
        }
    };
    sub_kernel.body.walk_exprs(&mut note);
    if !target.is_gpu() {
        // A CPU's entry point loops over the groups and lanes itself.
        for size in sub_kernel.grid.iter().map(|outer| &outer.count).chain(&sub_kernel.lanes) {
            size.walk(&mut note);
        }
    }
    used
}

/// A parameter of the entry point, and the value that the host gives it.
struct Passed {
    variable: VarId,
    value: Expr,
}

/// A value holds a union, or too many parts.
struct TooComplex;

struct Packer<'a> {
    program: &'a mut Program,
    facts: &'a mut Facts,
    setup: &'a mut Vec<Stmt>,
    passed: Vec<Passed>,
}

impl Packer<'_> {
    /// Passes a host variable, which is the kernel's parameter at `position` if it has one. Gives the declaration that
    /// the sub-kernel needs, unless the variable is itself a parameter of the entry point.
    fn pass(&mut self, variable: VarId, span: Span, position: Option<usize>) -> Result<Option<Stmt>, TooComplex> {
        let declared_at = self.program[variable].span;
        if let Some(constant) = self.program[variable].constant.clone() {
            return Ok(Some(Stmt::declare(variable, Some(constant), declared_at)));
        }
        let value = self.program.use_of(variable).at(span);
        if !value.ty.is_aggregate() {
            self.passed.push(Passed { variable, value });
            return Ok(None);
        }
        if let Some(position) = position
            && !self.facts.is_written(variable)
        {
            let address = Constant::from_bits(Scalar::U64, argument_address(position));
            self.passed.push(Passed { variable, value: address.into() });
            return Ok(None);
        }
        let name = self.program[variable].name.to_string();
        let whole = self.take_apart(value, &name, self.passed.len() + MAX_PARTS)?;
        Ok(Some(Stmt::declare(variable, Some(whole), declared_at)))
    }

    /// Passes each number and pointer within `value`, and gives the initialiser that puts them together again. It
    /// fails once `limit` values are passed in all.
    fn take_apart(&mut self, value: Expr, name: &str, limit: usize) -> Result<Expr, TooComplex> {
        let parts: Vec<_> = match (&value.ty.kind, value.ty.record()) {
            (&TypeKind::Array(_, Some(length)), _) if length <= MAX_PARTS as u64 => {
                (0..length).map(|position| value.clone().index(Expr::int(position.into()))).collect()
            }
            (_, Some(record)) if !self.program[record].is_union => {
                let positions = 0..self.program[record].fields.len();
                positions.map(|position| self.program.member(value.clone(), position)).collect()
            }
            (TypeKind::Scalar(_) | TypeKind::Pointer(_), _) if self.passed.len() < limit => {
                let part = self.facts.host_constant(self.program, self.setup, name.to_owned(), value);
                self.passed.extend(part.variable().map(|variable| Passed { variable, value: part.clone() }));
                return Ok(part);
            }
            _ => return Err(TooComplex),
        };
        let mut list = Vec::new();
        for (position, part) in parts.into_iter().enumerate() {
            list.push(self.take_apart(part, &format!("{name}_{position}"), limit)?);
        }
        Ok(Expr::new(ExprKind::List(list), value.ty.unqualified(), value.span))
    }
}

fn cannot_pass(program: &Program, variable: VarId, span: Span) -> Diagnostic {
    let declared = &program[variable];
    Diagnostic::error(span, format!("the host variable `{}` cannot be passed to an `@outer` loop", declared.name))
        .related(declared.span, format!("it holds a union or more than {MAX_PARTS} values"))
        .help("declare it inside the loop, or put it in device memory")
}

fn targets_of(program: &Program, pointers: &Pointers, variable: VarId) -> Roots {
    if program[variable].ty.is_pointer() { pointers.held_by(program, Frame::KERNEL, variable) } else { Roots::new() }
}

/// The memory through which one lane may hand data to another, across a barrier.
fn exchanged_memory(program: &Program, pointers: &Pointers, facts: &Facts, sub_kernel: &SubKernel) -> Roots {
    if !sub_kernel.body.iter().any(has_barrier) {
        return Roots::new();
    }
    let invariants = Invariants::of(sub_kernel);
    let footprints = Footprints { program, pointers, facts, invariants: &invariants };
    footprints.of_body(&sub_kernel.body, &Position::outermost()).exchanges().collect()
}
