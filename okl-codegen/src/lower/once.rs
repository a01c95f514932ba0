//! Code outside the innermost loops is run by many lanes alike. What it stores for others to see, one lane must store.
//!
//! ```text
//! @inner t { ... }             @inner t { ... }
//! total[g] += part[0];    =>   once { total[g] += part[0]; }
//! ```
//!
//! The `variables` pass calls this, since a variable that it makes `@shared` brings new stores.

use std::mem;

use okl_ir::analysis::Pointers;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::query::{header_uses_exclusive, involves_lanes, is_innermost_loop, uses_exclusive};
use okl_ir::tree::{Body, Program, Stmt, StmtKind, Storage};

use super::Facts;

/// Gives each `@shared` variable's initialiser a statement of its own.
pub fn separate_shared_initializers(program: &mut Program, facts: &mut Facts, body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        for inner in stmt.bodies_mut() {
            separate_shared_initializers(program, facts, inner);
        }
        let is_shared = stmt.declared().is_some_and(|variable| program[variable].storage == Storage::Shared);
        let assignment = if is_shared { facts.take_initializer(program, &mut stmt) } else { None };
        body.push(stmt);
        body.extend(assignment);
    }
}

/// Puts each statement that stores to global or `@shared` memory in a `Once`.
pub struct StoreWrapper<'a> {
    pub program: &'a mut Program,
    pub pointers: &'a Pointers,
    pub facts: &'a mut Facts,
    pub diagnostics: &'a mut Vec<Diagnostic>,
}

impl StoreWrapper<'_> {
    pub fn body(&mut self, body: &mut Vec<Stmt>) {
        for stmt in mem::take(body) {
            self.statement(stmt, body);
        }
    }

    /// Adds what takes the place of `stmt` to `body`.
    fn statement(&mut self, mut stmt: Stmt, body: &mut Vec<Stmt>) {
        let has_own_lanes = matches!(stmt.kind, StmtKind::Once(_)) || is_innermost_loop(&stmt);
        if has_own_lanes || !self.pointers.has_visible_store(self.program, stmt.as_body()) {
            body.push(stmt);
        } else if let StmtKind::Declare(..) = stmt.kind {
            // The variable must stay in scope for what follows.
            let assignment = self.facts.take_initializer(self.program, &mut stmt);
            body.push(stmt);
            if let Some(assignment) = assignment {
                push_once(body, assignment);
            }
        } else if !involves_lanes(&stmt) && !stmt.jumps() {
            push_once(body, stmt);
        } else {
            let mut moved = self.take_stores_from_header(&mut stmt);
            self.body(&mut moved);
            body.append(&mut moved);
            for inner in stmt.bodies_mut() {
                self.body(inner);
            }
            body.push(stmt);
        }
    }

    /// Gives the statements that must go before a compound statement so that its header stores nothing.
    fn take_stores_from_header(&mut self, stmt: &mut Stmt) -> Vec<Stmt> {
        let stores = self.pointers.header_has_visible_store(self.program, stmt);
        let span = stmt.span;
        match &mut stmt.kind {
            StmtKind::If(value, ..) | StmtKind::Switch(value, _) if stores => {
                let outcome = self.program.local("outcome", value.ty.unqualified(), span);
                let value = mem::replace(value, self.program.use_of(outcome));
                vec![Stmt::declare(outcome, Some(value), span)]
            }
            _ if stores => {
                let message = "the header of a loop around `@inner` loops cannot write global or `@shared` memory";
                self.diagnostics.push(Diagnostic::error(span, message).help("do the write in a statement of its own"));
                Vec::new()
            }
            StmtKind::Loop(serial) if self.pointers.has_visible_store(self.program, &serial.init) => {
                mem::take(&mut serial.init)
            }
            _ => Vec::new(),
        }
    }
}

/// Adds `stmt` to the `Once` that ends `body`, or to a new one.
fn push_once(body: &mut Vec<Stmt>, stmt: Stmt) {
    let span = stmt.span;
    match body.last_mut() {
        Some(Stmt { kind: StmtKind::Once(earlier), .. }) => earlier.push(stmt),
        _ => body.push(Stmt::new(StmtKind::Once(vec![stmt]), span)),
    }
}

/// Outside every `@inner` loop there is no lane to choose, so a statement there may use `@exclusive` variables only if
/// it can be run for each lane without affecting anything else.
pub fn check_exclusive_uses(
    program: &Program,
    pointers: &Pointers,
    body: &[Stmt],
    is_in_inner_loop: bool,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let writes = |code: &[Stmt], storage| writes_outer_variable(program, pointers, code, storage);
    for stmt in body {
        let is_misused = match &stmt.kind {
            StmtKind::Once(inner) if is_in_inner_loop => writes(inner, Storage::Exclusive),
            StmtKind::Once(inner) => uses_exclusive(program, inner),
            _ if involves_lanes(stmt) => {
                let has_lane = is_in_inner_loop || stmt.counted().is_some();
                for inner in stmt.bodies() {
                    check_exclusive_uses(program, pointers, inner, has_lane, diagnostics);
                }
                !has_lane && header_uses_exclusive(program, stmt)
            }
            _ if is_in_inner_loop || !uses_exclusive(program, stmt.as_body()) => false,
            StmtKind::Declare(variable, _) => program[*variable].storage != Storage::Exclusive,
            _ => stmt.jumps() || writes(stmt.as_body(), Storage::Private),
        };
        if is_misused {
            let message = "this statement uses an `@exclusive` variable, but stands for no one inner iteration";
            diagnostics.push(Diagnostic::error(stmt.span, message).help("move it into an `@inner` loop"));
        }
    }
}

/// Whether `body` writes a variable with this storage that it does not declare itself.
fn writes_outer_variable(program: &Program, pointers: &Pointers, body: &[Stmt], storage: Storage) -> bool {
    let own = body.declarations();
    let mut written = pointers.written_roots(program, body).into_iter().filter_map(|root| root.variable());
    written.any(|variable| program[variable].storage == storage && !own.contains(&variable))
}
