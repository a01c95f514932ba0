//! Checks the invariants that passes rely on, so that a pass which breaks one is named at once.
//!
//! Types and scopes must be right at all times. What else holds depends on the [`Stage`].

mod types;

use rustc_hash::FxHashSet;

use crate::analysis::{Pointers, helpers_of};
use crate::print::Printer;
use crate::query::{has_barrier, involves_lanes, is_innermost_loop};
use crate::source::Span;
use crate::tree::{
    Body, Callee, Expr, ExprKind, FunctionId, Intrinsic, Kernel, Level, Program, Stmt, StmtKind, Storage, SubKernel,
    VarId,
};

/// How far a kernel has come. Each stage keeps what the earlier ones established, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The front end's tree, in which OKL's loops are `Parallel` statements.
    Checked,
    /// The host code has a `Launch` in place of each top-level `@outer` loop, which is now a sub-kernel.
    Outlined,
    /// Every OKL loop is `Counted`.
    Counted,
    /// The `@outer` loops have left the body for the grid, and every loop has an axis.
    Gridded,
    /// No barrier is inside an inner loop. Code that several lanes run alike stores nothing that others can see. The
    /// body uses no host variable but its captures.
    Lowered,
    /// The body is plain C: no region is left, and only now may it ask for its lane and its group.
    Scheduled,
}

/// A broken invariant.
#[derive(Debug)]
pub struct Violation {
    pub span: Span,
    /// What is wrong, and the code that it is wrong in.
    pub message: String,
}

type Verified = Result<(), Violation>;

/// Checks a kernel, with its sub-kernels and the helpers that they reach.
pub fn verify(
    program: &Program,
    pointers: &Pointers,
    kernel: &Kernel,
    sub_kernels: &[SubKernel],
    stage: Stage,
) -> Verified {
    let mut host = Verifier::new(program, Place::Host, stage, &kernel.parameters);
    host.function_body(&kernel.body)?;
    let mut helpers: FxHashSet<FunctionId> = helpers_of(program, &kernel.body).into_iter().collect();

    for sub_kernel in sub_kernels {
        let mut given: Vec<_> = sub_kernel.parameters().map(|capture| capture.variable).collect();
        given.extend(sub_kernel.grid.iter().map(|outer| outer.counter));
        given.extend(&sub_kernel.shared);
        if stage < Stage::Lowered {
            given.extend(&kernel.parameters);
            given.extend(kernel.body.declarations());
            given.extend(sub_kernel.setup.outermost.declarations());
            given.extend(sub_kernel.setup.inner.declarations());
        }
        let mut device = Verifier::new(program, Place::SubKernel, stage, &given);
        device.function_body(&sub_kernel.body)?;
        if stage == Stage::Lowered && sub_kernel.body.iter().any(involves_lanes) {
            device.stores_are_by_one_lane(pointers, &sub_kernel.body)?;
        }
        helpers.extend(helpers_of(program, &sub_kernel.body));
    }

    for helper in helpers {
        let mut verifier = Verifier::new(program, Place::Helper, stage, &program[helper].parameters);
        verifier.function_body(program.body_of(helper))?;
    }
    Ok(())
}

/// Where a body of code belongs.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Host,
    SubKernel,
    Helper,
}

/// Checks one function.
struct Verifier<'a> {
    program: &'a Program,
    place: Place,
    stage: Stage,
    /// The variables that may be named here, and all the function's labels.
    in_scope: FxHashSet<VarId>,
}

impl<'a> Verifier<'a> {
    fn new(program: &'a Program, place: Place, stage: Stage, given: &[VarId]) -> Self {
        Self { program, place, stage, in_scope: given.iter().copied().collect() }
    }

    fn function_body(&mut self, body: &[Stmt]) -> Verified {
        body.walk_stmts(&mut |stmt| {
            if let StmtKind::Label(label) = stmt.kind {
                self.in_scope.insert(label);
            }
        });
        self.scope(body)
    }

    fn scope(&mut self, body: &[Stmt]) -> Verified {
        let mut declared = Vec::new();
        for stmt in body {
            self.statement(stmt, &mut declared)?;
        }
        self.leave(declared);
        Ok(())
    }

    fn enter(&mut self, variable: VarId, declared: &mut Vec<VarId>) {
        if self.in_scope.insert(variable) {
            declared.push(variable);
        }
    }

    fn leave(&mut self, declared: Vec<VarId>) {
        for variable in declared {
            self.in_scope.remove(&variable);
        }
    }

    /// `declared` gathers the variables that last until the end of the scope around `stmt`.
    fn statement(&mut self, stmt: &Stmt, declared: &mut Vec<VarId>) -> Verified {
        if let Err(problem) = self.belongs_here(stmt).and_then(|()| types::statement(self.program, stmt)) {
            return Err(self.violation(stmt, problem));
        }
        let mut own = Vec::new();
        if let Some(variable) = stmt.declared() {
            self.enter(variable, if stmt.is_loop() { &mut own } else { declared });
        }
        let mut bodies = stmt.bodies();
        if let StmtKind::Loop(_) = stmt.kind {
            for init in bodies.next().into_iter().flatten() {
                self.statement(init, &mut own)?;
            }
        }
        for expr in stmt.exprs() {
            self.expr(expr)?;
        }
        for body in bodies {
            self.scope(body)?;
        }
        self.leave(own);
        Ok(())
    }

    /// Whether a statement of this kind may stand in this place at this stage.
    fn belongs_here(&self, stmt: &Stmt) -> Result<(), &'static str> {
        let has_regions = self.place == Place::SubKernel && (Stage::Counted..Stage::Scheduled).contains(&self.stage);
        let problem = match &stmt.kind {
            StmtKind::Parallel(_) => {
                let last_stage = if self.place == Place::SubKernel { Stage::Outlined } else { Stage::Checked };
                if self.stage <= last_stage {
                    return Ok(());
                }
                "an OKL loop has not been counted"
            }
            StmtKind::Counted(_) | StmtKind::Once(_) if !has_regions => "a region is out of place",
            StmtKind::Counted(counted) if self.stage >= Stage::Gridded => match counted.role {
                role if role.level == Level::Outer => "an `@outer` loop is not in the grid",
                role if role.axis.is_none() => "a loop has no axis",
                _ if self.stage == Stage::Lowered && has_barrier(stmt) => "a barrier is inside an inner loop",
                _ => return Ok(()),
            },
            StmtKind::Launch(..) | StmtKind::Require(..) if self.place != Place::Host => "this is host code",
            StmtKind::Allocate(..) if self.stage < Stage::Lowered => "storage is placed before lowering has ended",
            StmtKind::Goto(label) if !self.in_scope.contains(label) => "the label is not in this function",
            StmtKind::Loop(serial) if serial.init.len() > 1 => "a loop has several initial statements",
            _ => return Ok(()),
        };
        Err(problem)
    }

    fn expr(&self, expr: &Expr) -> Verified {
        for operand in expr.operands() {
            self.expr(operand)?;
        }
        let verdict = match &expr.kind {
            ExprKind::Variable(variable) if !self.is_in_scope(*variable) => Err("the variable is not in scope"),
            ExprKind::Call(
                Callee::Intrinsic(Intrinsic::LaneNumber(_) | Intrinsic::LaneCount(_) | Intrinsic::GroupNumber(_)),
                _,
            ) if self.stage < Stage::Scheduled => Err("the lane is asked for before scheduling"),
            _ => types::expr(self.program, expr),
        };
        verdict.map_err(|problem| {
            let text = Printer::new(self.program).expr(expr);
            Violation { span: expr.span, message: format!("{problem}: `{text}`") }
        })
    }

    fn is_in_scope(&self, variable: VarId) -> bool {
        // The host works out the counts of loops, in which it may meet a constant that the device declares.
        let is_known_to_host = self.place == Place::Host && self.program[variable].constant.is_some();
        self.in_scope.contains(&variable) || self.program[variable].storage == Storage::Static || is_known_to_host
    }

    /// Checks that all stores to global and `@shared` memory are in innermost loops or in `Once` regions.
    fn stores_are_by_one_lane(&self, pointers: &Pointers, body: &[Stmt]) -> Verified {
        for stmt in body {
            if is_innermost_loop(stmt) || matches!(stmt.kind, StmtKind::Once(_)) {
                continue;
            }
            if pointers.header_has_visible_store(self.program, stmt) {
                return Err(self.violation(stmt, "several lanes make this store"));
            }
            for inner in stmt.bodies() {
                self.stores_are_by_one_lane(pointers, inner)?;
            }
        }
        Ok(())
    }

    fn violation(&self, stmt: &Stmt, problem: &str) -> Violation {
        let (text, _) = Printer::new(self.program).statement_head(stmt);
        Violation { span: stmt.span, message: format!("{problem}: `{text}`") }
    }
}

#[cfg(test)]
mod tests;
