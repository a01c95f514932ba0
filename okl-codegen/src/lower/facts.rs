//! What is known of a kernel's variables without running it: which the host has, which change, and what the rest equal.
//!
//! The facts are gathered once for each kernel. A pass that adds a host variable or an assignment says so through
//! [`Facts::add_host_variable`] or [`Facts::note_written`].

use std::cell::RefCell;

use okl_ir::analysis::{Frame, Pointers, Root, Roots};
use okl_ir::machine::assemble;
use okl_ir::query::{MAX_DEFINITION_NODES, node_count};
use okl_ir::tree::{Body, Callee, Expr, ExprKind, FunctionId, Kernel, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Facts {
    /// The variables that are declared outside every sub-kernel, and so are fixed while one runs.
    host: FxHashSet<VarId>,
    /// The variables that are assigned somewhere after their declaration.
    written: FxHashSet<VarId>,
    /// The parameters whose memory the kernel may write.
    pub written_arguments: FxHashSet<VarId>,
    /// What each pointer variable may point at.
    targets: FxHashMap<VarId, Roots>,
    /// The value of each variable that never changes, in terms of variables that have no entry here.
    definitions: FxHashMap<VarId, Expr>,
    /// Whether the launch plan's machine can run each helper that has been asked about.
    runs_on_host: RefCell<FxHashMap<FunctionId, bool>>,
}

impl Facts {
    pub fn of(program: &Program, pointers: &Pointers, kernel: &Kernel) -> Self {
        let mut facts = Self::default();
        for root in pointers.written_roots(program, &kernel.body) {
            match root {
                Root::Variable(variable) => facts.note_written(variable),
                Root::Argument(parameter) => facts.written_arguments.extend([parameter]),
                Root::Unknown => facts.written_arguments.extend(&kernel.parameters),
                Root::Temporary | Root::Text | Root::Output | Root::Field(..) => {}
            }
        }
        // The stores to the scratch memory, which is the one parameter beyond the signature, are yet to be added.
        facts.written_arguments.extend(&kernel.parameters[kernel.signature.len()..]);
        facts.host.extend(&kernel.parameters);
        facts.collect_host_variables(&kernel.body);
        for variable in kernel.body.declarations().into_iter().chain(kernel.parameters.iter().copied()) {
            if program[variable].ty.is_pointer() {
                facts.targets.insert(variable, pointers.held_by(program, Frame::KERNEL, variable));
            }
        }
        facts
    }

    fn collect_host_variables(&mut self, body: &[Stmt]) {
        for stmt in body.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Parallel(_))) {
            self.host.extend(stmt.declared());
            for inner in stmt.bodies() {
                self.collect_host_variables(inner);
            }
        }
    }

    pub fn is_on_host(&self, variable: VarId) -> bool {
        self.host.contains(&variable)
    }

    pub fn is_written(&self, variable: VarId) -> bool {
        self.written.contains(&variable)
    }

    pub fn add_host_variable(&mut self, variable: VarId) {
        self.host.insert(variable);
    }

    pub fn note_written(&mut self, variable: VarId) {
        self.written.insert(variable);
    }

    /// Has the host work out `value` in `setup`, and gives a use of the constant that holds it.
    pub fn host_constant(&mut self, program: &mut Program, setup: &mut Vec<Stmt>, name: String, value: Expr) -> Expr {
        let span = value.span;
        let variable = program.local(name, value.ty.constant(), span);
        self.add_host_variable(variable);
        setup.push(Stmt::declare(variable, Some(value), span));
        program.use_of(variable)
    }

    /// Takes the initialiser out of a declaration, and gives the assignment that must follow in its place.
    pub fn take_initializer(&mut self, program: &mut Program, declaration: &mut Stmt) -> Option<Stmt> {
        let StmtKind::Declare(variable, init) = &mut declaration.kind else { return None };
        let init = init.take()?;
        self.note_written(*variable);
        Some(program.initializer_as_assignment(*variable, init))
    }

    /// Takes note of a statement, if it defines a variable. Statements must come in the order of the source.
    pub fn learn(&mut self, program: &Program, stmt: &Stmt) {
        let StmtKind::Declare(variable, Some(init)) = &stmt.kind else { return };
        let is_fixed = !self.is_written(*variable) && program[*variable].storage == Storage::Private;
        if !is_fixed || init.ty.scalar().is_none() || !self.is_stable(program, init) {
            return;
        }
        let value = self.resolve(program, init);
        // What a host variable was computed from may change before the launch, so only a literal can stand for it.
        if value.literal().is_some() || !self.is_on_host(*variable) && node_count(&value) <= MAX_DEFINITION_NODES {
            self.definitions.insert(*variable, value);
        }
    }

    /// `expr` with definitions substituted and constants folded.
    pub fn resolve(&self, program: &Program, expr: &Expr) -> Expr {
        let mut resolved = expr.clone();
        resolved.rewrite(&mut |part| {
            if let Some(value) = part.variable().and_then(|variable| self.definitions.get(&variable)) {
                *part = value.clone();
            } else if part.operands().all(|operand| operand.literal().is_some() || operand.ty.is_aggregate())
                && let Some(value) = program.evaluate(part)
            {
                *part = Expr::from(value).at(part.span);
            }
        });
        resolved
    }

    /// Whether `expr` reads no device memory, changes nothing, and could be computed by the host given its variables.
    pub fn is_arithmetic(&self, program: &Program, expr: &Expr) -> bool {
        let is_obstacle = |part: &Expr| match &part.kind {
            ExprKind::Variable(variable) => matches!(program[*variable].storage, Storage::Shared | Storage::Exclusive),
            ExprKind::Call(Callee::Function(helper), _) => !self.is_arithmetic_call(program, *helper, part),
            ExprKind::Call(callee, _) => !callee.is_pure_builtin(),
            // The host knows a pointer as an argument and an offset, not as an address.
            ExprKind::Cast(operand) => operand.ty.is_pointer(),
            ExprKind::Binary(op, left, right) if left.ty.is_pointer() => {
                op.is_comparison() || right.ty.is_pointer() && !self.stays_in_one_array(part)
            }
            _ => part.is_indirection() || part.is_foreign() || part.written_place().is_some(),
        };
        !expr.any(&mut |part| is_obstacle(part))
    }

    /// Whether all pointers that `expr` reads are known to lead into the same array.
    fn stays_in_one_array(&self, expr: &Expr) -> bool {
        let mut roots = Roots::new();
        expr.walk(&mut |part| {
            if part.ty.is_pointer() && part.is_place() {
                match part.variable().and_then(|variable| self.targets.get(&variable)) {
                    Some(targets) => roots.extend(targets),
                    None => roots.extend([Root::Unknown]),
                }
            }
        });
        roots.len() <= 1 && !roots.contains(&Root::Unknown)
    }

    fn is_arithmetic_call(&self, program: &Program, helper: FunctionId, call: &Expr) -> bool {
        let is_pointer = |argument: &Expr| argument.ty.is_pointer() && !matches!(argument.kind, ExprKind::Temporary(_));
        let hides_pointer = |argument: &Expr| program.holds_pointer(argument.ty.pointee().unwrap_or(&argument.ty));
        if call.operands().any(is_pointer) {
            return false;
        }
        if call.operands().any(hides_pointer) && program.effects(call).goes_beyond_variables() {
            return false;
        }
        let assembles = || assemble(program, &program[helper].parameters, program.body_of(helper)).is_ok();
        *self.runs_on_host.borrow_mut().entry(helper).or_insert_with(assembles)
    }

    /// Whether `expr` has one value for as long as its variables are in scope.
    pub fn is_stable(&self, program: &Program, expr: &Expr) -> bool {
        let changes = |variable| self.is_written(variable) && !self.is_on_host(variable);
        self.is_arithmetic(program, expr) && !expr.any(&mut |part| part.variable().is_some_and(changes))
    }

    /// Whether the host can compute `expr` before the launch.
    pub fn is_host_value(&self, program: &Program, expr: &Expr) -> bool {
        self.is_arithmetic(program, expr) && self.device_variables(program, expr).is_empty()
    }

    /// The variables of `expr` whose values the host does not have.
    pub fn device_variables(&self, program: &Program, expr: &Expr) -> Vec<VarId> {
        let mut found = Vec::new();
        expr.walk(&mut |part| found.extend(part.variable()));
        found.retain(|&variable| !self.is_on_host(variable) && program[variable].constant.is_none());
        found
    }
}
