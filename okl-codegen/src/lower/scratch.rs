//! How the value of one plain variable flows between inner iterations. The `variables` pass decides by these answers.

use okl_ir::analysis::{AccessKind, Frame, Pointers, Root, Uniformity};
use okl_ir::query::{has_label, is_innermost, is_region, mentions};
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, VarId};

pub struct VariableFlow<'a> {
    pub program: &'a Program,
    pub pointers: &'a Pointers,
    pub variable: VarId,
}

/// How many accesses of each kind some code makes to the variable.
#[derive(Default)]
struct Counts {
    reads: usize,
    writes: usize,
    atomics: usize,
}

impl VariableFlow<'_> {
    /// Whether the order of the iterations of `nest` may matter. It does not if they update the variable only
    /// atomically, or if every one that reads it first gives it the same value.
    pub fn depends_on_order(&self, nest: &Stmt) -> bool {
        if matches!(nest.kind, StmtKind::Once(_)) {
            return false;
        }
        match self.counts(nest.as_body()) {
            Counts { writes: 0, .. } => false,
            Counts { writes: 1, atomics: 0, .. } => {
                !self.is_assigned_alike(nest) || !self.reads_follow_writes(nest.as_body(), &mut false)
            }
            _ => true,
        }
    }

    /// Whether an iteration of `nest` may read a value that differs with the order of the iterations.
    pub fn reads_what_differs(&self, nest: &Stmt) -> bool {
        self.counts(nest.as_body()).reads > 0 && !self.is_assigned_alike(nest)
    }

    /// Whether no value of the variable passes out of an inner iteration that writes it, or into one.
    pub fn is_scratch(&self, body: &[Stmt]) -> bool {
        if self.counts(body).atomics > 0 || has_label(body) {
            return false;
        }
        let variable = &self.program[self.variable];
        if variable.ty.is_aggregate() || variable.address_taken {
            return self.is_confined(body);
        }
        self.reads_follow_writes(body, &mut false)
    }

    fn counts(&self, body: &[Stmt]) -> Counts {
        let mut counts = Counts::default();
        self.pointers.body_accesses(self.program, Frame::KERNEL, body, &mut |access| match access.kind {
            _ if access.root != Root::Variable(self.variable) => {}
            AccessKind::Read => counts.reads += 1,
            AccessKind::Write => counts.writes += 1,
            AccessKind::Atomic => counts.atomics += 1,
        });
        counts
    }

    pub fn is_written_in(&self, body: &[Stmt]) -> bool {
        let counts = self.counts(body);
        counts.writes + counts.atomics > 0
    }

    /// Whether `nest` has just one write of the variable, which gives it the same value in every iteration.
    fn is_assigned_alike(&self, nest: &Stmt) -> bool {
        let counts = self.counts(nest.as_body());
        if counts.writes + counts.atomics != 1 {
            return false;
        }
        nest.as_body().any_expr(&mut |expr| match self.assigned_value(expr) {
            Some(value) => Uniformity::of_region(self.program, self.pointers, nest.as_body()).has_one_value(value),
            None => false,
        })
    }

    /// The value, if `expr` is a plain assignment to the variable.
    fn assigned_value<'e>(&self, expr: &'e Expr) -> Option<&'e Expr> {
        match &expr.kind {
            ExprKind::Assign(None, target, value) if target.variable() == Some(self.variable) => Some(value),
            _ => None,
        }
    }

    /// Whether the variable has no initial value and is used by just one innermost loop, which runs once in its scope.
    fn is_confined(&self, body: &[Stmt]) -> bool {
        let variable = self.variable;
        let users: Vec<_> = body.iter().filter(|stmt| mentions(stmt.as_body(), variable)).collect();
        let [user] = users[..] else { return false };
        let initializes =
            |stmt: &Stmt| matches!(stmt.kind, StmtKind::Declare(declared, Some(_)) if declared == variable);
        if body.iter().any(initializes) || user.exprs().any(|expr| expr.mentions(variable)) {
            return false;
        }
        match &user.kind {
            StmtKind::Counted(counted) if is_innermost(counted) => true,
            StmtKind::Loop(_) if !user.any(&mut |stmt| stmt.declared() == Some(variable)) => false,
            _ => {
                let users: Vec<_> = user.bodies().filter(|inner| mentions(inner, variable)).collect();
                matches!(users[..], [inner] if self.is_confined(inner))
            }
        }
    }

    /// Whether each read comes after an assignment by the same iteration. `is_assigned` says whether such an assignment
    /// has been made, before `body` and then after it.
    fn reads_follow_writes(&self, body: &[Stmt], is_assigned: &mut bool) -> bool {
        let on_entry = *is_assigned;
        for stmt in body {
            if let StmtKind::Case(_) = stmt.kind {
                *is_assigned &= on_entry;
            } else if !self.statement_reads_follow_writes(stmt, is_assigned) {
                return false;
            }
        }
        true
    }

    fn statement_reads_follow_writes(&self, stmt: &Stmt, is_assigned: &mut bool) -> bool {
        let reads = |expr: &Expr| expr.mentions(self.variable);
        match &stmt.kind {
            StmtKind::Declare(declared, init) if *declared == self.variable => {
                *is_assigned = init.is_some();
                true
            }
            StmtKind::Expr(expr) if self.assigned_value(expr).is_some_and(|value| !reads(value)) => {
                *is_assigned = true;
                true
            }
            StmtKind::Block(inner) => self.reads_follow_writes(inner, is_assigned),
            StmtKind::If(condition, then, otherwise) => {
                let mut after_then = *is_assigned;
                let mut after_otherwise = *is_assigned;
                let is_safe = (*is_assigned || !reads(condition))
                    && self.reads_follow_writes(then, &mut after_then)
                    && self.reads_follow_writes(otherwise, &mut after_otherwise);
                *is_assigned = after_then && after_otherwise;
                is_safe
            }
            _ => {
                let mut bodies = stmt.bodies();
                if let StmtKind::Loop(serial) = &stmt.kind {
                    bodies.next();
                    if !self.reads_follow_writes(&serial.init, is_assigned) {
                        return false;
                    }
                }
                // A region that writes the variable gets a copy of its own, so the value from before it is lost.
                if *is_assigned && stmt.any(&mut |inner| is_region(inner) && self.is_written_in(inner.as_body())) {
                    *is_assigned = false;
                }
                (*is_assigned || !stmt.exprs().any(reads))
                    && bodies.all(|inner| self.reads_follow_writes(inner, &mut is_assigned.clone()))
            }
        }
    }
}
