//! Shares the updates of a `@reduction` out among lanes and groups, in the one order that the language documents.
//!
//! ```text
//! double sum = -0.0;                       double sum = -0.0;
//! @inner t below 64 { sum += x[t]; }  =>   @shared double slots[64];
//!                                          @inner t below 64 { double own = -0.0; own += x[t]; slots[t] = own; }
//!                                          ... the slots are folded in halves ...
//!                                          sum = sum + slots[0];
//! ```
//!
//! It is allowed for the variables that carry a [`Reduction`], since their loops only update them. The order is settled
//! here, before any schedule is chosen, and what is left is plain OKL whose meaning every later pass keeps.
//!
//! [`launches`] adds the second launch that an `@outer` loop needs, [`groups`] cuts that loop into runs, [`lanes`]
//! gives each `@inner` iteration its slot, and [`trees`] folds the slots.

mod groups;
mod lanes;
mod launches;
mod trees;

use std::rc::Rc;

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Body, Expr, Program, Reduction, Stmt, StmtKind, SubKernel, VarId};

pub use self::launches::add_finishing_launches;
use super::Facts;

/// The most runs that an `@outer` loop is cut into. That many groups fill a large GPU twice.
const MAX_RUNS: i128 = 2048;
/// How many slots an `@inner` loop has if it cannot have one for each iteration.
const SHARED_SLOTS: i128 = 256;

/// `adds_barriers` says whether a later pass will place the barriers that the new code needs.
pub fn share_out_reductions(
    program: &mut Program,
    facts: &mut Facts,
    adds_barriers: bool,
    sub_kernel: &mut SubKernel,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut is_partial = |expr: &Expr| expr.variable().is_some_and(|variable| program.is_partial_result(variable));
    if !sub_kernel.body.any_expr(&mut is_partial) {
        return;
    }
    let mut lowering = Lowering { program, facts, diagnostics, adds_barriers, span: sub_kernel.span };
    lowering.cut_grid_into_runs(sub_kernel);
    lowering.nests(&mut sub_kernel.body);
}

struct Lowering<'a> {
    program: &'a mut Program,
    facts: &'a mut Facts,
    diagnostics: &'a mut Vec<Diagnostic>,
    adds_barriers: bool,
    /// The loop that is being rewritten.
    span: Span,
}

/// A variable that gathers the updates of a reduction.
struct Partial {
    variable: VarId,
    reduction: Rc<Reduction>,
}

/// The partial results that `body` updates and does not declare.
fn partials_from_outside(program: &Program, body: &[Stmt]) -> Vec<Partial> {
    let mut seen = body.declarations();
    let mut partials = Vec::new();
    body.walk_exprs(&mut |expr| {
        if let Some(variable) = expr.variable()
            && let Some(reduction) = &program[variable].reduction
            && !seen.contains(&variable)
        {
            seen.push(variable);
            partials.push(Partial { variable, reduction: reduction.clone() });
        }
    });
    partials
}

impl Lowering<'_> {
    /// Declares a constant at the end of `body`, and gives a use of it.
    fn constant(&mut self, name: &str, value: Expr, body: &mut Vec<Stmt>) -> Expr {
        self.program.declare_constant(name, value, self.span, body)
    }

    /// A new variable for a plain loop to step.
    fn stepped_variable(&mut self, name: &str, scalar: Scalar) -> VarId {
        let variable = self.program.local(name, scalar.into(), self.span);
        self.facts.note_written(variable);
        variable
    }

    fn barrier(&self) -> Stmt {
        Stmt::new(StmtKind::Barrier(Barrier::Group), self.span)
    }

    /// Ends `body` with a barrier, unless a later pass will place one there.
    fn synchronize(&self, body: &mut Vec<Stmt>) {
        if !self.adds_barriers {
            body.push(self.barrier());
        }
    }
}
