//! Establishes that the iterations of a loop share no scratch memory, before the loop is declared fit for SIMD.
//!
//! ```text
//! int gap(int p, int q) { int sorted[2]; sorted[p > q] = p; ... }
//! ```
//!
//! `omp simd` tells a compiler that no iteration depends on another, but GCC and Clang do not always give each SIMD lane
//! its own copy of a local that stays in memory. Lanes that run `gap` side by side then store to one `sorted`. A local is
//! safe if it can live in registers: every access to it is at an offset that is the same in all lanes.

use okl_ir::analysis::{Frame, Pointers, Root, Roots, helpers_of};
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::tree::{Body, Callee, Expr, ExprKind, FunctionId, Loop, Program, Stmt, StmtKind, VarId};
use rustc_hash::FxHashSet;

/// Whether each iteration of a loop with this body is sure to have its own locals, and those of its helpers.
pub fn locals_are_private(program: &Program, pointers: &Pointers, body: &[Stmt]) -> bool {
    let own: FxHashSet<VarId> = body.declarations().into_iter().collect();
    let mut locals = own.clone();
    for helper in helpers_of(program, body) {
        locals.extend(&program[helper].parameters);
        locals.extend(program.body_of(helper).declarations());
    }
    // A constant table holds the same in every lane, so sharing it does no harm.
    locals.retain(|&variable| program[variable].constant.is_none());
    let mut proof = Proof { program, pointers, own, locals, in_step: FxHashSet::default(), seen: FxHashSet::default() };
    proof.body(Frame::KERNEL, body)
}

struct Proof<'a> {
    program: &'a Program,
    pointers: &'a Pointers,
    /// The variables that the loop's body declares.
    own: FxHashSet<VarId>,
    /// Those, and the variables of the helpers that it reaches.
    locals: FxHashSet<VarId>,
    /// The iterators of plain loops that take the same values, in the same order, in every lane.
    in_step: FxHashSet<VarId>,
    /// The calls whose helpers have been looked at.
    seen: FxHashSet<Frame>,
}

impl Proof<'_> {
    fn body(&mut self, frame: Frame, body: &[Stmt]) -> bool {
        !body.any_stmt(&mut |stmt| {
            match &stmt.kind {
                StmtKind::Loop(serial) => self.in_step.extend(self.iterator_in_step(serial)),
                StmtKind::Declare(variable, Some(value))
                    if self.program[*variable].ty.is_const() && self.is_in_step(value) =>
                {
                    self.in_step.insert(*variable);
                }
                _ => {}
            }
            stmt.exprs().any(|expr| expr.any(&mut |part| !self.node(frame, part)))
        })
    }

    /// Whether the outermost operation of `expr` keeps every local at a known offset.
    fn node(&mut self, frame: Frame, expr: &Expr) -> bool {
        if let ExprKind::Call(Callee::Function(helper), arguments) = &expr.kind {
            let Some(callee) = self.pointers.frame_of(self.program, frame, *helper, arguments) else { return false };
            if self.seen.insert(callee) && !self.body(callee, self.program.body_of(*helper)) {
                return false;
            }
        }
        if let ExprKind::Index(base, index) = &expr.kind
            && self.program.fold(index).is_none()
        {
            // OpenMP promises a copy of the loop's own variables, but says nothing of a helper's.
            let is_own = |root: &Root| root.variable().is_some_and(|variable| self.own.contains(&variable));
            let locals = self.local_targets(frame, base);
            if !(locals.is_empty() || locals.iter().all(is_own) && self.is_in_step(index)) {
                return false;
            }
        }
        let pointer = expr.as_address().unwrap_or(expr);
        !pointer.ty.is_pointer() || self.only_names_its_target(expr) || self.local_targets(frame, pointer).is_empty()
    }

    /// Whether `expr` makes or passes on a pointer, without choosing one, moving one or loading one from memory.
    fn only_names_its_target(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Variable(_) | ExprKind::Temporary(_) | ExprKind::Unary(UnaryOp::Address, _) => true,
            ExprKind::Convert(_) | ExprKind::Cast(_) => expr.ty.is_pointer(),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, _, offset) => self.program.fold(offset).is_some(),
            ExprKind::Call(Callee::Function(helper), _) => self.has_one_result(*helper),
            _ => false,
        }
    }

    /// Whether every `return` of a helper that gives a pointer gives the same one, or null.
    fn has_one_result(&self, helper: FunctionId) -> bool {
        let mut results = 0;
        self.program.body_of(helper).walk_stmts(&mut |stmt| {
            if matches!(&stmt.kind, StmtKind::Return(Some(value)) if value.kind != ExprKind::Null) {
                results += 1;
            }
        });
        results <= 1
    }

    /// The locals and temporaries that a pointer or an array may reach.
    fn local_targets(&self, frame: Frame, pointer: &Expr) -> Roots {
        let mut roots = self.pointers.targets(self.program, frame, pointer);
        roots.retain(|root| match root {
            Root::Variable(variable) => self.locals.contains(variable),
            _ => *root == Root::Temporary,
        });
        roots
    }

    /// The iterator of a loop whose start and step are the same in every lane. Once such a loop is unrolled its iterator
    /// is a constant, and while it is not, a store that all lanes make to one address keeps the loop around it scalar.
    fn iterator_in_step(&self, serial: &Loop) -> Option<VarId> {
        let StmtKind::Declare(iterator, Some(start)) = &serial.init.first()?.kind else { return None };
        let is_stepped = |expr: &Expr| expr.written_variable() == Some(*iterator);
        let update = serial.update.as_ref().filter(|update| is_stepped(update))?;
        let is_changed_elsewhere = self.program[*iterator].address_taken
            || serial.body.any_expr(&mut |expr| is_stepped(expr))
            || serial.condition.as_ref().is_some_and(|condition| condition.any(&mut |expr| is_stepped(expr)));
        let step_is_in_step = update.operands().skip(1).all(|step| self.is_in_step(step));
        (self.is_in_step(start) && step_is_in_step && !is_changed_elsewhere).then_some(*iterator)
    }

    /// Whether `expr` is arithmetic on constants and on iterators that are in step.
    fn is_in_step(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Variable(variable) if self.in_step.contains(variable) => true,
            ExprKind::Binary(..) | ExprKind::Convert(_) | ExprKind::Cast(_) => {
                expr.operands().all(|operand| self.is_in_step(operand))
            }
            _ => self.program.fold(expr).is_some(),
        }
    }
}
