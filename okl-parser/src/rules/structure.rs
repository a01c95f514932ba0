//! Checks a kernel's shape, once its helpers are inlined.

use okl_ir::analysis::{Access, Frame, Pointers, Root};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Kernel, Level, Parallel, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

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
    for (label, region, span) in std::mem::take(&mut rules.jumps) {
        if rules.labels.get(&label).is_some_and(|&target| target != region) {
            rules.error(
                span,
                "cannot jump into or out of an `@outer` or `@inner` loop",
                "`continue` ends one iteration",
            );
        }
    }
    if rules.loops == 0 && rules.diagnostics.is_empty() {
        let message = format!("the kernel `{}` has no `@outer` loop", kernel.name);
        rules.error(
            kernel.span,
            &message,
            "its work goes in a loop like `for (int i = 0; i < n; ++i; @tile(256, @outer, @inner))`",
        );
    }
}

struct Rules<'a> {
    program: &'a Program,
    pointers: Pointers,
    diagnostics: &'a mut Vec<Diagnostic>,
    host_variables: FxHashSet<VarId>,
    /// The iterators of the enclosing OKL loops and what their bounds and steps read, each with its loop.
    frozen: FxHashMap<VarId, Span>,
    /// The region of each label and of each `goto`.
    labels: FxHashMap<VarId, usize>,
    jumps: Vec<(VarId, usize, Span)>,
    loops: usize,
}

#[derive(Clone, Copy, Default)]
struct Position {
    outer: usize,
    inner: usize,
    /// How many of the inner loops come from a `@tile(.., @outer, @inner)`, which may hold another such tile.
    tiled_inner: usize,
    /// Numbers the innermost OKL loop.
    region: usize,
    /// Whether a `break` here would leave an OKL loop.
    breaks_out: bool,
    /// Whether a `case` here would enter one.
    enters_by_case: bool,
}

impl Rules<'_> {
    fn error(&mut self, span: Span, message: &str, help: &str) {
        self.diagnostics.push(Diagnostic::error(span, message).help(help));
    }

    fn body(&mut self, body: &[Stmt], position: Position) {
        body.iter().for_each(|stmt| self.statement(stmt, position));
    }

    fn statement(&mut self, stmt: &Stmt, mut position: Position) {
        let is_host = position.outer + position.inner == 0;
        let mut accesses = Vec::new();
        self.pointers.own_accesses(self.program, Frame::KERNEL, stmt, &mut |access| accesses.push(access));
        self.diagnostics.extend(accesses.iter().find_map(|access| self.forbidden(access, is_host)));
        if is_host {
            stmt.exprs().for_each(|expr| self.host_comparisons(expr));
        }
        match &stmt.kind {
            StmtKind::Parallel(parallel) => return self.parallel(parallel, stmt.span, position),
            StmtKind::Declare(variable, _) => self.declaration(*variable, position),
            StmtKind::Loop(_) => position.breaks_out = false,
            StmtKind::Switch(..) => (position.breaks_out, position.enters_by_case) = (false, false),
            StmtKind::Label(label) => _ = self.labels.insert(*label, position.region),
            StmtKind::Goto(label) => self.jumps.push((*label, position.region, stmt.span)),
            StmtKind::Break if position.breaks_out => self.leaves(stmt.span, "break", position),
            StmtKind::Return(_) if !is_host => self.leaves(stmt.span, "return", position),
            StmtKind::Case(_) if position.enters_by_case => {
                self.error(
                    stmt.span,
                    "cannot jump into an `@outer` or `@inner` loop",
                    "put the `switch` inside the loop",
                );
            }
            StmtKind::Barrier(_) if is_host => {
                self.diagnostics
                    .push(Diagnostic::warning(stmt.span, "a `@barrier` outside every `@outer` loop does nothing"));
            }
            StmtKind::Barrier(_) if position.inner > 0 => {
                let warning = Diagnostic::warning(stmt.span, "a `@barrier` inside an `@inner` loop");
                self.diagnostics
                    .push(warning.help("iterations should be independent; end the loop here and start another"));
            }
            _ => {}
        }
        stmt.bodies().for_each(|body| self.body(body, position));
    }

    fn leaves(&mut self, span: Span, keyword: &str, position: Position) {
        let level = if position.inner > 0 { Level::Inner } else { Level::Outer };
        let message = format!("`{keyword}` cannot leave an `{}` loop", level.attribute());
        self.error(span, &message, "its iterations run at the same time; `continue` ends just one");
    }

    fn declaration(&mut self, variable: VarId, position: Position) {
        let declared = &self.program[variable];
        let attribute = match declared.storage {
            Storage::Shared => "@shared",
            Storage::Exclusive => "@exclusive",
            _ => return self.host_variables.extend((position.outer + position.inner == 0).then_some(variable)),
        };
        if position.outer == 0 || position.inner > 0 {
            let message = format!("the `{attribute}` variable `{}` is declared in the wrong place", declared.name);
            self.error(declared.span, &message, "it belongs inside an `@outer` loop and outside every `@inner` loop");
        }
    }

    fn parallel(&mut self, parallel: &Parallel, span: Span, mut position: Position) {
        let is_two_level_tile = parallel.levels().eq([Level::Outer, Level::Inner]);
        for level in parallel.levels() {
            let depth = if level == Level::Outer { position.outer } else { position.inner };
            match level {
                Level::Inner if position.outer + position.inner == 0 => {
                    self.error(
                        span,
                        "this `@inner` loop has no `@outer` loop around it",
                        "use `@tile(256, @outer, @inner)` for one flat loop",
                    );
                }
                Level::Outer if position.inner > if parallel.tile.is_some() { position.tiled_inner } else { 0 } => {
                    self.error(
                        span,
                        "an `@outer` loop cannot be inside an `@inner` loop",
                        "swap them, or make this one `@inner`",
                    );
                }
                _ if depth == 3 => {
                    let message = format!("at most three `{}` loops can be nested", level.attribute());
                    self.error(span, &message, "merge two of them, or make one a plain loop");
                }
                _ => {}
            }
            *(if level == Level::Outer { &mut position.outer } else { &mut position.inner }) += 1;
        }
        self.loops += 1;
        position.tiled_inner += usize::from(is_two_level_tile);
        (position.region, position.breaks_out, position.enters_by_case) = (self.loops, true, true);
        let mut frozen = vec![parallel.iterator];
        for expr in [&parallel.range.bound, &parallel.range.step] {
            expr.walk(&mut |part| {
                frozen.extend(
                    part.variable().filter(|&id| {
                        self.program[id].storage == Storage::Private && !self.program[id].ty.is_aggregate()
                    }),
                )
            });
        }
        frozen.retain(|&variable| !self.frozen.contains_key(&variable));
        self.frozen.extend(frozen.iter().map(|&variable| (variable, span)));
        self.body(&parallel.body, position);
        frozen.iter().for_each(|variable| _ = self.frozen.remove(variable));
    }

    fn forbidden(&self, access: &Access, is_host: bool) -> Option<Diagnostic> {
        let error = |message: String| Diagnostic::error(access.span, message);
        let verb = if access.writes() { "write" } else { "read" };
        let variable =
            match access.root {
                Root::Argument(_) | Root::Unknown if is_host => {
                    let error = error(format!("host code cannot {verb} device memory"));
                    return Some(error.help(
                        "code outside every `@outer` loop runs on the host; move this into one, or pass the value",
                    ));
                }
                Root::Variable(variable) if access.writes() && !is_host => variable,
                _ => return None,
            };
        let declared = &self.program[variable];
        if self.host_variables.contains(&variable) {
            let error = error(format!("an `@outer` loop cannot write the host variable `{}`", declared.name));
            return Some(
                error
                    .related(declared.span, "declared outside the loop")
                    .help("declare it inside, or write to device memory"),
            );
        }
        let error = error(format!("`{}` cannot change inside this loop", declared.name));
        Some(error.related(*self.frozen.get(&variable)?, "its iterations are counted before any of them runs"))
    }

    /// The host knows each pointer as an argument and an offset, not as an address.
    fn host_comparisons(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            let ExprKind::Binary(op, left, right) = &part.kind else { return };
            if *op == BinaryOp::Comma || !left.ty.is_pointer() || !right.ty.is_pointer() {
                return;
            }
            let [a, b] = [left, right].map(|side| self.pointers.targets(self.program, Frame::KERNEL, side));
            if !a.is_empty()
                && !b.is_empty()
                && a.union(&b).filter(|root| matches!(root, Root::Argument(_))).count() > 1
            {
                self.error(
                    part.span,
                    "host code cannot compare pointers to different arguments",
                    "do it inside an `@outer` loop",
                );
            }
        });
    }
}
