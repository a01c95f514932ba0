//! Checks the structure of a kernel once its helpers are inlined: how its loops nest, where its variables are declared,
//! where its jumps go, and what its host code and device code touch.

use okl_ir::analysis::{Access, Frame, Pointers, Root};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Kernel, Level, Parallel, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::reductions;

pub(super) fn check(program: &Program, kernel: &Kernel, diagnostics: &mut Vec<Diagnostic>) {
    let mut rules = Rules {
        program,
        pointers: Pointers::of(program, &kernel.parameters, &kernel.body),
        diagnostics,
        host_variables: kernel.parameters.iter().copied().collect(),
        frozen: FxHashMap::default(),
        labels: FxHashMap::default(),
        jumps: Vec::new(),
        loops: 0,
    };
    rules.body(&kernel.body, Position::default());
    rules.check_jumps();
    if rules.loops == 0 && rules.diagnostics.is_empty() {
        let message = format!("the kernel `{}` has no `@outer` loop", kernel.name);
        let help = "its work goes in a loop like `for (int i = 0; i < n; ++i; @tile(256, @outer, @inner))`";
        rules.error(kernel.span, &message, help);
    }
}

struct Rules<'a> {
    program: &'a Program,
    pointers: Pointers,
    diagnostics: &'a mut Vec<Diagnostic>,
    host_variables: FxHashSet<VarId>,
    /// The variables that must not change, each with the loop that forbids it. They are the iterators of the enclosing
    /// OKL loops, and what their bounds and steps read.
    frozen: FxHashMap<VarId, Span>,
    /// The region of each label.
    labels: FxHashMap<VarId, usize>,
    jumps: Vec<Jump>,
    /// How many OKL loops there have been so far.
    loops: usize,
}

struct Jump {
    label: VarId,
    region: usize,
    span: Span,
}

/// Where a statement stands among the OKL loops.
#[derive(Clone, Copy, Default)]
struct Position {
    /// How many `@outer` loops are around it.
    outer: usize,
    /// How many `@inner` loops are around it.
    inner: usize,
    /// How many of the inner loops come from a `@tile(.., @outer, @inner)`, which may hold another such tile.
    tiled_inner: usize,
    /// The number of the innermost OKL loop, counting from 1. Host code is region 0.
    region: usize,
    /// Whether a `break` here would leave an OKL loop.
    breaks_out: bool,
    /// Whether a `case` here would enter an OKL loop.
    enters_by_case: bool,
}

impl Position {
    fn is_host(self) -> bool {
        self.outer == 0 && self.inner == 0
    }
}

impl Rules<'_> {
    fn error(&mut self, span: Span, message: &str, help: &str) {
        self.diagnostics.push(Diagnostic::error(span, message).help(help));
    }

    fn check_jumps(&mut self) {
        for jump in std::mem::take(&mut self.jumps) {
            if self.labels.get(&jump.label).is_some_and(|&region| region != jump.region) {
                let message = "cannot jump into or out of an `@outer` or `@inner` loop";
                self.error(jump.span, message, "`continue` ends one iteration");
            }
        }
    }

    fn body(&mut self, body: &[Stmt], position: Position) {
        for stmt in body {
            self.statement(stmt, position);
        }
    }

    fn statement(&mut self, stmt: &Stmt, mut position: Position) {
        let is_host = position.is_host();
        // The statement that ends a launched loop's reduction will run on the device.
        if !is_host || reductions::reduced_place(self.program, stmt).is_none() {
            self.check_accesses(stmt, is_host);
        }
        match &stmt.kind {
            StmtKind::Parallel(parallel) => return self.parallel(parallel, stmt.span, position),
            StmtKind::Declare(variable, _) => self.declaration(*variable, position),
            StmtKind::Block(block) => {
                self.diagnostics.extend(reductions::check(self.program, &self.pointers, block, is_host))
            }
            StmtKind::Loop(_) => position.breaks_out = false,
            StmtKind::Switch(..) => {
                position.breaks_out = false;
                position.enters_by_case = false;
            }
            StmtKind::Label(label) => _ = self.labels.insert(*label, position.region),
            StmtKind::Goto(label) => self.jumps.push(Jump { label: *label, region: position.region, span: stmt.span }),
            StmtKind::Break if position.breaks_out => self.refuse_exit(stmt.span, "break", position),
            StmtKind::Return(_) if !is_host => self.refuse_exit(stmt.span, "return", position),
            StmtKind::Case(_) if position.enters_by_case => {
                let message = "cannot jump into an `@outer` or `@inner` loop";
                self.error(stmt.span, message, "put the `switch` inside the loop");
            }
            StmtKind::Barrier(_) if is_host => {
                let message = "a `@barrier` outside every `@outer` loop does nothing";
                self.diagnostics.push(Diagnostic::warning(stmt.span, message));
            }
            StmtKind::Barrier(_) if position.inner > 0 => {
                let warning = Diagnostic::warning(stmt.span, "a `@barrier` inside an `@inner` loop");
                let help = "iterations should be independent; end the loop here and start another";
                self.diagnostics.push(warning.help(help));
            }
            _ => {}
        }
        for body in stmt.bodies() {
            self.body(body, position);
        }
    }

    /// Reports the first access of `stmt` itself that is not allowed where it stands.
    fn check_accesses(&mut self, stmt: &Stmt, is_host: bool) {
        let mut accesses = Vec::new();
        self.pointers.own_accesses(self.program, Frame::KERNEL, stmt, &mut |access| accesses.push(access));
        let error = accesses
            .iter()
            .find_map(|access| if is_host { host_access_error(access) } else { self.device_access_error(access) });
        if let Some(error) = error {
            self.diagnostics.push(error);
        }
        if is_host {
            let mut entered = FxHashSet::default();
            for expr in stmt.exprs() {
                expr.walk(&mut |part| self.check_host_comparison(Frame::KERNEL, part, &mut entered));
            }
        }
    }

    fn refuse_exit(&mut self, span: Span, keyword: &str, position: Position) {
        let level = if position.inner > 0 { Level::Inner } else { Level::Outer };
        let message = format!("`{keyword}` cannot leave an `{}` loop", level.attribute());
        self.error(span, &message, "its iterations run at the same time; `continue` ends just one");
    }

    fn declaration(&mut self, variable: VarId, position: Position) {
        let declared = &self.program[variable];
        let attribute = match declared.storage {
            Storage::Shared => "@shared",
            Storage::Exclusive => "@exclusive",
            _ => {
                if position.is_host() {
                    self.host_variables.insert(variable);
                }
                return;
            }
        };
        if position.outer == 0 || position.inner > 0 {
            let message = format!("the `{attribute}` variable `{}` is declared in the wrong place", declared.name);
            self.error(declared.span, &message, "it belongs inside an `@outer` loop and outside every `@inner` loop");
        }
    }

    fn parallel(&mut self, parallel: &Parallel, span: Span, mut position: Position) {
        for level in parallel.levels() {
            self.check_nesting(level, parallel.tile.is_some(), span, position);
            match level {
                Level::Outer => position.outer += 1,
                Level::Inner => position.inner += 1,
            }
        }
        if parallel.levels().eq([Level::Outer, Level::Inner]) {
            position.tiled_inner += 1;
        }
        self.loops += 1;
        position.region = self.loops;
        position.breaks_out = true;
        position.enters_by_case = true;

        let mut newly_frozen = self.counting_variables(parallel);
        newly_frozen.retain(|variable| !self.frozen.contains_key(variable));
        self.frozen.extend(newly_frozen.iter().map(|&variable| (variable, span)));
        self.body(&parallel.body, position);
        for variable in newly_frozen {
            self.frozen.remove(&variable);
        }
    }

    /// Checks that a loop of this `level` may stand at `position`.
    fn check_nesting(&mut self, level: Level, is_tiled: bool, span: Span, position: Position) {
        // Nested tiles are reordered to put their `@outer` halves first, so one may stand in another's `@inner` half.
        let allowed_inner = if is_tiled { position.tiled_inner } else { 0 };
        let depth = if level == Level::Outer { position.outer } else { position.inner };
        if level == Level::Inner && position.is_host() {
            let message = "this `@inner` loop has no `@outer` loop around it";
            self.error(span, message, "use `@tile(256, @outer, @inner)` for one flat loop");
        } else if level == Level::Outer && position.inner > allowed_inner {
            let message = "an `@outer` loop cannot be inside an `@inner` loop";
            self.error(span, message, "swap them, or make this one `@inner`");
        } else if depth == 3 {
            let message = format!("at most three `{}` loops can be nested", level.attribute());
            self.error(span, &message, "merge two of them, or make one a plain loop");
        }
    }

    /// The iterator of a loop, and the plain variables that its bound and its step read.
    fn counting_variables(&self, parallel: &Parallel) -> Vec<VarId> {
        let mut variables = vec![parallel.iterator];
        for expr in [&parallel.range.bound, &parallel.range.step] {
            expr.walk(&mut |part| {
                if let Some(variable) = part.variable()
                    && self.program[variable].storage == Storage::Private
                    && !self.program[variable].ty.is_aggregate()
                {
                    variables.push(variable);
                }
            });
        }
        variables
    }

    /// Device code may write neither a host variable nor one that counts an enclosing loop.
    fn device_access_error(&self, access: &Access) -> Option<Diagnostic> {
        let variable = match access.root {
            Root::Variable(variable) if access.writes() && !self.program.is_partial_result(variable) => variable,
            _ => return None,
        };
        let declared = &self.program[variable];
        if self.host_variables.contains(&variable) {
            let message = format!("an `@outer` loop cannot write the host variable `{}`", declared.name);
            let error = Diagnostic::error(access.span, message)
                .related(declared.span, "declared outside the loop")
                .help("declare it inside, or write to device memory");
            return Some(error);
        }
        let counted_loop = *self.frozen.get(&variable)?;
        let error = Diagnostic::error(access.span, format!("`{}` cannot change inside this loop", declared.name));
        Some(error.related(counted_loop, "its iterations are counted before any of them runs"))
    }

    /// The host knows each pointer as an argument and an offset, not as an address. So it cannot compare or subtract
    /// pointers into different arguments, not in a helper either. `entered` holds the calls that have been looked into.
    fn check_host_comparison(&mut self, frame: Frame, expr: &Expr, entered: &mut FxHashSet<Frame>) {
        if let ExprKind::Call(Callee::Function(helper), arguments) = &expr.kind
            && let Some(callee) = self.pointers.frame_of(self.program, frame, *helper, arguments)
            && entered.insert(callee)
        {
            self.program.body_of(*helper).walk_exprs(&mut |part| self.check_host_comparison(callee, part, entered));
        }
        let ExprKind::Binary(op, left, right) = &expr.kind else {
            return;
        };
        if *op == BinaryOp::Comma || !left.ty.is_pointer() || !right.ty.is_pointer() {
            return;
        }
        let left = self.pointers.targets(self.program, frame, left);
        let right = self.pointers.targets(self.program, frame, right);
        // A null pointer has no targets, and can be compared with anything.
        if left.is_empty() || right.is_empty() {
            return;
        }
        let arguments = left.union(&right).filter(|root| matches!(root, Root::Argument(_)));
        if arguments.count() > 1 {
            let message = "host code cannot compare pointers to different arguments";
            self.error(expr.span, message, "do it inside an `@outer` loop");
        }
    }
}

/// Host code may not touch device memory.
fn host_access_error(access: &Access) -> Option<Diagnostic> {
    if !matches!(access.root, Root::Argument(_) | Root::Unknown) {
        return None;
    }
    let verb = if access.writes() { "write" } else { "read" };
    let error = Diagnostic::error(access.span, format!("host code cannot {verb} device memory"));
    Some(error.help("code outside every `@outer` loop runs on the host; move this into one, or pass the value"))
}
