//! Lifts barriers out of inner loops by loop fission, since every lane must reach each barrier.
//!
//! ```text
//! @inner t {                       @exclusive int v; @exclusive bool taken;
//!   int v = x[t];                  @inner t { v = x[t]; taken = t < n; }
//!   if (t < n) {              =>   @inner t { if (taken) s[t] = v; }
//!     s[t] = v;                    barrier;
//!     barrier;                     @inner t { if (taken) y[t] = s[0] + v; }
//!     y[t] = s[0] + v;
//!   }
//! }
//! ```
//!
//! The loop's locals become `@exclusive`, and so do the outcomes of the conditions around the barrier. A plain loop
//! around the barrier moves outside, which is allowed if it is the same in every lane. A strided loop, a `switch` and a
//! body with labels cannot be cut.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::{Pointers, Uniformity};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::query::{all_of, for_each_nest, has_barrier, has_label, is_innermost};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Counted, Expr, ExprKind, Loop, Program, Stmt, StmtKind, Storage, SubKernel, VarId};

use super::footprint::{Footprints, Invariants, Position};
use super::path::may_fault_on_host;
use super::{Facts, before_continues};

/// Lifts the user's own barriers. One that cannot be lifted is an error, unless the iterations share no data: then it
/// has nothing to order, and is dropped.
pub fn lift_written_barriers(
    program: &mut Program,
    pointers: &Pointers,
    facts: &mut Facts,
    sub_kernel: &mut SubKernel,
    diagnostics: &mut Vec<Diagnostic>,
) {
    for_each_nest(&mut sub_kernel.body, &mut |nest| {
        if !has_barrier(nest) || lift_barriers(program, pointers, facts, nest) {
            return;
        }
        let footprints = Footprints { program, pointers, facts, invariants: &Invariants::default() };
        let shares_data = footprints.of_statement(nest, &Position::unknown()).exchanges().next().is_some();
        nest.as_body_mut().rewrite_stmts(&mut |stmt| {
            if !matches!(stmt.kind, StmtKind::Barrier(_)) {
                return;
            }
            if shares_data {
                let message = "not every iteration of the `@inner` loop is sure to reach this `@barrier`";
                let help = "end the `@inner` loop before it, and start another after it";
                diagnostics.push(Diagnostic::error(stmt.span, message).help(help));
            }
            stmt.take();
        });
    });
}

/// Replaces `nest` with statements whose barriers are outside their inner loops. Gives false if that cannot be done.
pub(super) fn lift_barriers(program: &mut Program, pointers: &Pointers, facts: &mut Facts, nest: &mut Stmt) -> bool {
    if has_label(nest.as_body()) {
        return false;
    }
    let mut cutter = Cutter {
        program,
        pointers,
        facts,
        nest: nest.clone(),
        moved_iterators: Vec::new(),
        guards: Vec::new(),
        wrappers: Vec::new(),
        exclusives: Vec::new(),
    };
    if !cutter.can_cut(nest) {
        return false;
    }
    let mut pieces = Vec::new();
    cutter.cut(vec![nest.take()], &mut pieces);
    let declarations = cutter.exclusives.into_iter().map(|variable| Stmt::declare(variable, None, nest.span));
    nest.kind = StmtKind::Block(declarations.chain(pieces).collect());
    true
}

/// Something around the statements that are being cut, which is repeated around each piece.
enum Wrapper {
    Lanes {
        /// The loop. If it had others within it, its body is an empty `Once`, so that all its lanes still run a piece.
        header: Box<Counted>,
        /// The flag that a `continue` clears, if the loop has one.
        running: Option<VarId>,
        span: Span,
    },
    Condition(Expr),
}

struct Cutter<'a> {
    program: &'a mut Program,
    pointers: &'a Pointers,
    facts: &'a mut Facts,
    /// The nest as it was before the cutting.
    nest: Stmt,
    /// The iterators of the plain loops that move outside.
    moved_iterators: Vec<VarId>,
    /// The parts of the conditions around that all lanes agree on. A loop that moves outside starts only if they hold.
    guards: Vec<Expr>,
    /// What is around the current statements, outermost first.
    wrappers: Vec<Wrapper>,
    /// The variables that have become `@exclusive`, to be declared before the pieces.
    exclusives: Vec<VarId>,
}

impl Cutter<'_> {
    /// Also takes note of the plain loops that will move outside.
    fn can_cut(&mut self, stmt: &Stmt) -> bool {
        if !has_barrier(stmt) {
            return true;
        }
        let can_be_cut = match &stmt.kind {
            StmtKind::Barrier(_) | StmtKind::Block(_) | StmtKind::If(..) => true,
            StmtKind::Counted(counted) => !counted.strided,
            StmtKind::Loop(serial) => self.can_move_loop_outside(serial),
            _ => false,
        };
        can_be_cut && stmt.children().all(|child| self.can_cut(child))
    }

    fn can_move_loop_outside(&mut self, serial: &Loop) -> bool {
        let Some(iterator) = serial.init.first().and_then(Stmt::declared) else { return false };
        let Some(update) = &serial.update else { return false };
        self.moved_iterators.push(iterator);
        let starts = serial.init.iter().flat_map(Stmt::exprs);
        let mut header = starts.chain(&serial.condition).chain(update.operands());
        update.written_variable() == Some(iterator)
            && !self.pointers.writes_variable(self.program, &serial.body, iterator)
            && !serial.body.iter().any(|stmt| stmt.breaks() || stmt.continues())
            && header.all(|expr| self.can_move_outside(expr))
    }

    fn can_move_outside(&self, expr: &Expr) -> bool {
        if !self.facts.is_arithmetic(self.program, expr) {
            return false;
        }
        let mut variables = self.facts.device_variables(self.program, expr);
        variables.retain(|variable| !self.moved_iterators.contains(variable));
        if variables.is_empty() {
            return true;
        }
        let uniformity = Uniformity::of_region(self.program, self.pointers, self.nest.as_body());
        variables.into_iter().all(|variable| uniformity.has_one_value(&self.program.use_of(variable)))
    }

    /// A condition that all lanes agree on, and that holds wherever `condition` does.
    fn uniform_part(&self, condition: &Expr) -> Option<Expr> {
        if !may_fault_on_host(condition) && self.can_move_outside(condition) {
            return Some(condition.clone());
        }
        let ExprKind::Binary(BinaryOp::And, left, right) = &condition.kind else { return None };
        all_of([left, right].into_iter().filter_map(|part| self.uniform_part(part)))
    }

    fn cut(&mut self, body: Vec<Stmt>, pieces: &mut Vec<Stmt>) {
        let last_cut = body.iter().rposition(has_barrier).unwrap_or(0);
        let mut run = Vec::new();
        for (position, mut stmt) in body.into_iter().enumerate() {
            if has_barrier(&stmt) {
                let guards = self.save_outcome(&mut stmt, &mut run);
                self.add_piece(mem::take(&mut run), pieces);
                self.cut_within(stmt, guards, pieces);
                continue;
            }
            match stmt.kind {
                StmtKind::Declare(variable, _) if position < last_cut => {
                    match self.program[variable].constant.clone() {
                        // The header of a loop that moves outside may use a constant, so that moves outside too.
                        Some(constant) => pieces.push(Stmt::declare(variable, Some(constant), stmt.span)),
                        None => {
                            run.extend(self.facts.take_initializer(self.program, &mut stmt));
                            self.make_exclusive(variable);
                        }
                    }
                }
                _ => run.push(stmt),
            }
        }
        self.add_piece(run, pieces);
    }

    /// If `stmt` is an `if`, has `run` save the outcome of its condition. Gives the uniform guards of its two branches.
    fn save_outcome(&mut self, stmt: &mut Stmt, run: &mut Vec<Stmt>) -> [Option<Expr>; 2] {
        let StmtKind::If(condition, ..) = &mut stmt.kind else { return [None, None] };
        let guards = [self.uniform_part(condition), self.uniform_part(&condition.clone().unary(UnaryOp::Not))];
        let taken = self.flag("taken", stmt.span);
        let outcome = mem::replace(condition, self.program.use_of(taken));
        run.push(self.program.use_of(taken).assign(outcome).into_stmt());
        guards
    }

    /// Cuts a statement that holds a barrier, or is one.
    fn cut_within(&mut self, stmt: Stmt, guards: [Option<Expr>; 2], pieces: &mut Vec<Stmt>) {
        let span = stmt.span;
        match stmt.kind {
            StmtKind::Block(body) => self.cut(body, pieces),
            StmtKind::If(taken, then, otherwise) => {
                let [then_guard, otherwise_guard] = guards;
                self.cut_branch(taken.clone(), then_guard, then, pieces);
                self.cut_branch(taken.unary(UnaryOp::Not), otherwise_guard, otherwise, pieces);
            }
            StmtKind::Loop(mut serial) => {
                self.cut(mem::take(&mut serial.body), &mut serial.body);
                pieces.push(match all_of(self.guards.iter().cloned()) {
                    Some(guard) => Stmt::when(guard, vec![serial.into_stmt(span)], span),
                    None => serial.into_stmt(span),
                });
            }
            StmtKind::Counted(counted) => self.cut_inner_loop(counted, span, pieces),
            barrier => pieces.push(Stmt::new(barrier, span)),
        }
    }

    fn cut_branch(&mut self, condition: Expr, guard: Option<Expr>, body: Vec<Stmt>, pieces: &mut Vec<Stmt>) {
        let outer_guards = self.guards.len();
        self.guards.extend(guard);
        self.wrappers.push(Wrapper::Condition(condition));
        self.cut(body, pieces);
        self.wrappers.pop();
        self.guards.truncate(outer_guards);
    }

    fn cut_inner_loop(&mut self, mut header: Box<Counted>, span: Span, pieces: &mut Vec<Stmt>) {
        let has_loops_within = !is_innermost(&header);
        let body = mem::take(&mut header.body);
        if has_loops_within {
            header.body.push(Stmt::new(StmtKind::Once(Vec::new()), span));
        }
        let mut running = None;
        if body.iter().any(Stmt::continues) {
            let flag = self.flag("running", span);
            self.wrappers.push(Wrapper::Lanes { header: header.clone(), running: None, span });
            self.add_piece(vec![self.program.use_of(flag).assign(Expr::boolean(true)).into_stmt()], pieces);
            self.wrappers.pop();
            running = Some(flag);
        }
        self.wrappers.push(Wrapper::Lanes { header, running, span });
        self.cut(body, pieces);
        self.wrappers.pop();
    }

    /// A new `@exclusive bool`.
    fn flag(&mut self, name: &str, span: Span) -> VarId {
        let flag = self.program.local(name, Scalar::Bool.into(), span);
        self.make_exclusive(flag);
        flag
    }

    fn make_exclusive(&mut self, variable: VarId) {
        self.program[variable].storage = Storage::Exclusive;
        self.exclusives.push(variable);
    }

    /// Adds `run` to `pieces`, within the loops and conditions that were around it.
    fn add_piece(&self, mut run: Vec<Stmt>, pieces: &mut Vec<Stmt>) {
        let Some(span) = run.first().map(|first| first.span) else { return };
        for wrapper in self.wrappers.iter().rev() {
            let wrapped = match wrapper {
                Wrapper::Condition(condition) => Stmt::when(condition.clone(), run, span),
                Wrapper::Lanes { header, running, span } => {
                    if let Some(flag) = *running {
                        let running = self.program.use_of(flag);
                        before_continues(&mut run, &|_| running.clone().assign(Expr::boolean(false)).into_stmt());
                        run = vec![Stmt::when(running, run, *span)];
                    }
                    let mut piece = (**header).clone();
                    piece.body.extend(run);
                    piece.into_stmt(*span)
                }
            };
            run = vec![wrapped];
        }
        pieces.extend(run);
    }
}
