//! Finds the plain variables that may come to hold an uninitialised value. The others need no taint.

use okl_ir::operator::UnaryOp;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lives_in_sanitizer;

#[derive(Default)]
pub struct TaintAnalysis {
    may_be_tainted: FxHashSet<VarId>,
    /// The variables that are declared with no value.
    unassigned: FxHashSet<VarId>,
    /// Global memory holds nothing uninitialised, since storing such a value there is itself a finding.
    global_pointers: FxHashSet<VarId>,
}

impl TaintAnalysis {
    /// A helper's `tainted_parameters` may be given anything. A sub-kernel's `global_pointers` are its arguments.
    pub fn of(program: &Program, body: &[Stmt], tainted_parameters: &[VarId], global_pointers: &[VarId]) -> Self {
        let mut analysis = Self { global_pointers: global_pointers.iter().copied().collect(), ..Self::default() };
        let mut assignments = Vec::new();
        body.walk_stmts(&mut |stmt| match &stmt.kind {
            StmtKind::Declare(variable, Some(value)) => assignments.push((*variable, value)),
            StmtKind::Declare(variable, None) if !program[*variable].ty.is_opaque() => {
                analysis.unassigned.insert(*variable);
            }
            _ => {}
        });
        body.walk_exprs(&mut |expr| {
            if let ExprKind::Assign(_, target, value) = &expr.kind
                && let Some(variable) = target.variable()
            {
                assignments.push((variable, &**value));
            }
        });

        let mut worklist: Vec<_> = analysis.unassigned.iter().chain(tainted_parameters).copied().collect();
        let mut dependents: FxHashMap<VarId, Vec<VarId>> = FxHashMap::default();
        for (assigned, value) in assignments {
            value.walk(&mut |part| {
                if analysis.is_source_of_taint(program, part) {
                    worklist.push(assigned);
                } else if let Some(variable) = part.variable() {
                    dependents.entry(variable).or_default().push(assigned);
                }
            });
        }
        while let Some(variable) = worklist.pop() {
            analysis.may_be_tainted.insert(variable);
            worklist.extend(dependents.remove(&variable).unwrap_or_default());
        }
        analysis
    }

    pub fn may_be_tainted(&self, variable: VarId) -> bool {
        self.may_be_tainted.contains(&variable)
    }

    pub fn starts_unassigned(&self, variable: VarId) -> bool {
        self.unassigned.contains(&variable)
    }

    /// Whether `place` is surely in global or constant memory.
    pub fn is_always_initialized(&self, program: &Program, place: &Expr) -> bool {
        match &place.kind {
            ExprKind::Variable(variable) => program[*variable].storage == Storage::Static,
            ExprKind::Index(base, _) | ExprKind::Unary(UnaryOp::Deref, base) if base.ty.is_pointer() => {
                base.variable().is_some_and(|pointer| self.global_pointers.contains(&pointer))
            }
            ExprKind::Index(base, _) | ExprKind::Member(base, _) => self.is_always_initialized(program, base),
            _ => false,
        }
    }

    /// Whether this node may give a tainted value, whatever the plain variables hold.
    fn is_source_of_taint(&self, program: &Program, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Call(Callee::Function(_) | Callee::Atomic(_), _) => true,
            ExprKind::Variable(variable) if !lives_in_sanitizer(program, *variable) => false,
            _ => expr.is_place() && !self.is_always_initialized(program, expr),
        }
    }
}
