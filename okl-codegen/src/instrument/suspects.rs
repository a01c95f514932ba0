//! Finds the plain variables that may come to hold an unknown value. The others need no taint.

use okl_ir::operator::UnaryOp;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::is_watched;

#[derive(Default)]
pub struct Suspects {
    variables: FxHashSet<VarId>,
    /// Those that are declared with no value.
    unassigned: FxHashSet<VarId>,
    /// Pointers to global memory, which holds nothing unknown: storing such a value there is itself a finding.
    global_pointers: FxHashSet<VarId>,
}

impl Suspects {
    pub fn of(program: &Program, body: &[Stmt], parameters: &[VarId], global_pointers: &FxHashSet<VarId>) -> Self {
        let mut suspects = Self { global_pointers: global_pointers.clone(), ..Self::default() };
        let mut flows = Vec::new();
        body.walk_stmts(&mut |stmt| match &stmt.kind {
            StmtKind::Declare(variable, Some(value)) => flows.push((*variable, value)),
            StmtKind::Declare(variable, None) if !program[*variable].ty.is_opaque() => {
                suspects.unassigned.insert(*variable);
            }
            _ => {}
        });
        body.walk_exprs(&mut |expr| {
            if let ExprKind::Assign(_, target, value) = &expr.kind {
                flows.extend(target.variable().map(|variable| (variable, &**value)));
            }
        });
        let mut found: Vec<_> = suspects.unassigned.iter().chain(parameters).copied().collect();
        let mut receivers = FxHashMap::<_, Vec<_>>::default();
        for (receiver, value) in flows {
            value.walk(&mut |part| match part.variable() {
                _ if suspects.is_source(program, part) => found.push(receiver),
                Some(variable) => receivers.entry(variable).or_default().push(receiver),
                None => {}
            });
        }
        while let Some(variable) = found.pop() {
            suspects.variables.insert(variable);
            found.extend(receivers.remove(&variable).into_iter().flatten());
        }
        suspects
    }

    pub fn contains(&self, variable: VarId) -> bool {
        self.variables.contains(&variable)
    }

    pub fn starts_unassigned(&self, variable: VarId) -> bool {
        self.unassigned.contains(&variable)
    }

    /// Whether `place` is surely in global or constant memory.
    pub fn is_always_written(&self, program: &Program, place: &Expr) -> bool {
        match &place.kind {
            ExprKind::Variable(variable) => program[*variable].storage == Storage::Static,
            ExprKind::Index(base, _) | ExprKind::Unary(UnaryOp::Deref, base) if base.ty.is_pointer() => {
                base.variable().is_some_and(|pointer| self.global_pointers.contains(&pointer))
            }
            ExprKind::Index(base, _) | ExprKind::Member(base, _) => self.is_always_written(program, base),
            _ => false,
        }
    }

    fn is_source(&self, program: &Program, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Call(Callee::Function(_) | Callee::Atomic(_), _) => true,
            ExprKind::Variable(variable) if !is_watched(program, *variable) => false,
            _ => expr.is_place() && !self.is_always_written(program, expr),
        }
    }
}
