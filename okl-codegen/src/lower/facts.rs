//! What is known of a kernel's variables without running it.

use std::cell::RefCell;

use okl_ir::analysis::{Frame, Pointers, Root};
use okl_ir::library::Shape;
use okl_ir::machine::assemble;
use okl_ir::tree::{Callee, Expr, ExprKind, FunctionId, Kernel, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::query::{MAX_DEFINITION_NODES, node_count};

pub(super) struct Facts {
    /// Declared outside every block, and so fixed while one runs.
    pub host: FxHashSet<VarId>,
    /// Assigned somewhere after their declaration.
    pub written: FxHashSet<VarId>,
    /// The parameters whose memory the kernel may write.
    pub written_arguments: FxHashSet<VarId>,
    /// For a variable that never changes: its value, in terms of variables that have none here.
    definitions: FxHashMap<VarId, Expr>,
    runs_on_host: RefCell<FxHashMap<FunctionId, bool>>,
}

impl Facts {
    pub fn of(program: &Program, pointers: &Pointers, kernel: &Kernel) -> Self {
        let (mut written, mut written_arguments) = (FxHashSet::default(), FxHashSet::default());
        pointers.body_accesses(program, Frame::KERNEL, &kernel.body, &mut |access| match access.root {
            Root::Variable(variable) if access.writes() => _ = written.insert(variable),
            Root::Argument(parameter) if access.writes() => _ = written_arguments.insert(parameter),
            Root::Unknown if access.writes() => written_arguments.extend(&kernel.parameters),
            _ => {}
        });
        let mut host = kernel.parameters.iter().copied().collect();
        collect_host_variables(&kernel.body, &mut host);
        Self { host, written, written_arguments, definitions: FxHashMap::default(), runs_on_host: RefCell::default() }
    }

    /// Takes note of a declaration. They must come in the order of the source.
    pub fn learn(&mut self, program: &Program, stmt: &Stmt) {
        let StmtKind::Declare(variable, Some(init)) = &stmt.kind else { return };
        let is_fixed = !self.written.contains(variable) && program[*variable].storage == Storage::Private;
        if !is_fixed || init.ty.scalar().is_none() || !self.is_stable(program, init) {
            return;
        }
        let value = self.resolve(program, init);
        // What a host variable was computed from may change before the launch.
        if value.literal().is_some() || !self.host.contains(variable) && node_count(&value) <= MAX_DEFINITION_NODES {
            self.definitions.insert(*variable, value);
        }
    }

    /// `expr` with definitions substituted and constants folded.
    pub fn resolve(&self, program: &Program, expr: &Expr) -> Expr {
        let mut resolved = expr.clone();
        resolved.rewrite(&mut |part| {
            let is_ready = part.operands().all(|operand| operand.literal().is_some() || operand.ty.is_aggregate());
            if let Some(value) = part.variable().and_then(|variable| self.definitions.get(&variable)) {
                *part = value.clone();
            } else if let Some(value) = is_ready.then(|| program.evaluate(part)).flatten() {
                *part = Expr::from(value).at(part.span);
            }
        });
        resolved
    }

    /// Whether `expr` reads no device memory, changes nothing, and could be computed by the host given its variables.
    pub fn is_arithmetic(&self, program: &Program, expr: &Expr) -> bool {
        !expr.any(&mut |part| match &part.kind {
            ExprKind::Variable(variable) => matches!(program[*variable].storage, Storage::Shared | Storage::Exclusive),
            ExprKind::Call(Callee::Function(helper), arguments) => {
                arguments
                    .iter()
                    .any(|argument| argument.ty.is_pointer() && !matches!(argument.kind, ExprKind::Temporary(_)))
                    || !self.runs_on_host(program, *helper)
                    || arguments.iter().any(|argument| hides_pointer(program, argument))
                        && program.effects(part).goes_beyond_variables()
            }
            ExprKind::Call(Callee::Math(math), _) => matches!(math.shape(), Shape::Split(_)),
            ExprKind::Call(..) => true,
            ExprKind::Cast(operand) => operand.ty.is_pointer(),
            ExprKind::Binary(op, left, _) => left.ty.is_pointer() && op.is_comparison(),
            _ => part.is_indirection() || part.is_foreign() || part.written_place().is_some(),
        })
    }

    /// Whether `expr` has one value for as long as its variables are in scope.
    pub fn is_stable(&self, program: &Program, expr: &Expr) -> bool {
        let changes = |variable| self.written.contains(&variable) && !self.host.contains(&variable);
        self.is_arithmetic(program, expr) && !expr.any(&mut |part| part.variable().is_some_and(changes))
    }

    pub fn is_host_value(&self, program: &Program, expr: &Expr) -> bool {
        self.is_arithmetic(program, expr) && self.device_variables(program, expr).is_empty()
    }

    /// The variables of `expr` whose values the host does not have.
    pub fn device_variables(&self, program: &Program, expr: &Expr) -> Vec<VarId> {
        let mut found = Vec::new();
        let is_device = |variable: &VarId| !self.host.contains(variable) && program[*variable].constant.is_none();
        expr.walk(&mut |part| found.extend(part.variable().filter(is_device)));
        found
    }

    fn runs_on_host(&self, program: &Program, helper: FunctionId) -> bool {
        let assembles = || assemble(program, &program[helper].parameters, program.body_of(helper)).is_ok();
        *self.runs_on_host.borrow_mut().entry(helper).or_insert_with(assembles)
    }
}

/// Whether a struct, or the temporary that a reference binds to, holds a pointer.
fn hides_pointer(program: &Program, argument: &Expr) -> bool {
    program.holds_pointer(argument.ty.pointee().unwrap_or(&argument.ty))
}

fn collect_host_variables(body: &[Stmt], host: &mut FxHashSet<VarId>) {
    for stmt in body.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Parallel(_))) {
        host.extend(stmt.declared());
        stmt.bodies().for_each(|inner| collect_host_variables(inner, host));
    }
}
