//! Which code differs between the iterations that one thread runs, or between the groups of one thread block.
//!
//! One variable, the seed, tells those iterations apart. A variable *varies* if a statement that varies may write it. A
//! statement varies if it names such a variable, or does anything that others could see. The order of statements plays
//! no part.

use okl_ir::query::{addressed_arrays, has_barrier};
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Intrinsic, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::FxHashSet;

/// What the seed counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Across {
    /// Lanes of one group, which have the same `@shared` variables.
    Lanes,
    /// Groups, to each of which a `@shared` variable is as private as any other.
    Groups,
}

pub struct Divergence {
    across: Across,
    varying: FxHashSet<VarId>,
}

impl Divergence {
    /// Analyses the code of one thread, in which no region is left.
    pub fn of(program: &Program, body: &[Stmt], seed: VarId, across: Across) -> Self {
        let mut divergence = Self { across, varying: FxHashSet::from_iter([seed]) };
        // What a pointer can reach is taken to vary, so that pointers need not be followed.
        let mut reachable = addressed_arrays(body);
        body.walk_exprs(&mut |expr| reachable.extend(expr.variable().filter(|&it| program[it].address_taken)));
        let declared = FxHashSet::from_iter(body.declarations());
        for variable in reachable {
            if declared.contains(&variable) || program[variable].storage == Storage::Shared {
                divergence.mark(program, variable);
            }
        }

        let mut known = 0;
        while known < divergence.varying.len() {
            known = divergence.varying.len();
            divergence.spread(program, body);
        }
        divergence
    }

    pub fn variable_varies(&self, variable: VarId) -> bool {
        self.varying.contains(&variable)
    }

    /// Whether anything in `stmt` varies.
    pub fn varies(&self, program: &Program, stmt: &Stmt) -> bool {
        stmt.any(&mut |inner| {
            inner.declared().is_some_and(|variable| self.variable_varies(variable))
                || self.header_varies(program, inner)
        })
    }

    /// Whether `stmt` holds other statements, and all iterations take the same way through them.
    pub fn is_taken_together(&self, program: &Program, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Block(_) => true,
            StmtKind::If(..) => !self.header_varies(program, stmt),
            StmtKind::Loop(serial) => {
                !self.header_varies(program, stmt)
                    && !serial.init.iter().any(|init| self.varies(program, init))
                    && !self.has_divergent_jump(program, &serial.body)
            }
            _ => false,
        }
    }

    /// Whether all iterations reach each barrier of `body` together.
    pub fn keeps_barriers_together(&self, program: &Program, body: &[Stmt]) -> bool {
        body.iter().filter(|stmt| has_barrier(stmt)).all(|stmt| {
            if self.is_taken_together(program, stmt) {
                stmt.bodies().all(|inner| self.keeps_barriers_together(program, inner))
            } else {
                !self.varies(program, stmt)
            }
        })
    }

    /// Whether some iterations may leave the loop that has this body, or go on to its next trip, without the others.
    fn has_divergent_jump(&self, program: &Program, body: &[Stmt]) -> bool {
        body.iter().filter(|stmt| stmt.breaks() || stmt.continues()).any(|stmt| {
            if self.is_taken_together(program, stmt) {
                stmt.bodies().any(|inner| self.has_divergent_jump(program, inner))
            } else {
                self.varies(program, stmt)
            }
        })
    }

    fn header_varies(&self, program: &Program, stmt: &Stmt) -> bool {
        stmt.exprs().any(|expr| expr.any(&mut |part| self.node_varies(program, part)))
    }

    fn node_varies(&self, program: &Program, node: &Expr) -> bool {
        if let Some(place) = node.written_place() {
            return !place.whole_variable().is_some_and(|variable| self.is_own(program, variable));
        }
        match &node.kind {
            ExprKind::Variable(variable) => self.variable_varies(*variable),
            ExprKind::Call(Callee::Intrinsic(Intrinsic::LaneNumber(_) | Intrinsic::LaneCount(_)), _) => false,
            // Only our own passes make shuffles here, and each varies just as its operands do.
            ExprKind::Call(Callee::Intrinsic(Intrinsic::Shuffle(_)), _) if self.across == Across::Groups => false,
            ExprKind::Call(..) => !program.is_pure(node),
            _ => false,
        }
    }

    /// Whether each iteration has a variable to itself.
    fn is_own(&self, program: &Program, variable: VarId) -> bool {
        program[variable].storage != Storage::Shared || self.across == Across::Groups
    }

    fn mark(&mut self, program: &Program, variable: VarId) {
        if self.is_own(program, variable) {
            self.varying.insert(variable);
        }
    }

    fn spread(&mut self, program: &Program, body: &[Stmt]) {
        for stmt in body {
            if self.is_taken_together(program, stmt) {
                for inner in stmt.bodies() {
                    self.spread(program, inner);
                }
            } else if self.varies(program, stmt) {
                let mut written = stmt.as_body().declarations();
                stmt.as_body()
                    .walk_exprs(&mut |expr| written.extend(expr.written_place().and_then(Expr::whole_variable)));
                for variable in written {
                    self.mark(program, variable);
                }
            }
        }
    }
}
