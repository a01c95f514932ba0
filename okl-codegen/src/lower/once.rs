//! Code outside the innermost loops is run by many lanes alike. What it stores for others to see, one lane must store.

use std::mem;

use okl_ir::analysis::Frame;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Stmt, StmtKind, Storage};

use super::Lowering;
use crate::query::{header_uses_exclusive, involves_lanes, is_innermost, uses_exclusive};

impl Lowering<'_> {
    /// Gives each `@shared` variable's initialiser a statement of its own.
    pub(super) fn separate_shared_initializers(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            stmt.bodies_mut().for_each(|inner| self.separate_shared_initializers(inner));
            let is_shared = stmt.declared().is_some_and(|variable| self.program[variable].storage == Storage::Shared);
            let assignment = if is_shared { self.take_initializer(&mut stmt) } else { None };
            body.push(stmt);
            body.extend(assignment);
        }
    }

    pub(super) fn take_initializer(&mut self, declaration: &mut Stmt) -> Option<Stmt> {
        let StmtKind::Declare(variable, init) = &mut declaration.kind else { return None };
        self.facts.written.extend(init.is_some().then_some(*variable));
        Some(self.program.initializer_as_assignment(*variable, init.take()?))
    }

    /// Puts each statement that stores to global or `@shared` memory in a `Once`.
    pub(super) fn wrap_stores(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            match &stmt.kind {
                StmtKind::Once(_) => {}
                StmtKind::Counted(counted) if is_innermost(counted) => {}
                _ if !self.stores(stmt.as_body()) => {}
                StmtKind::Declare(..) => {
                    let assignment = self.take_initializer(&mut stmt);
                    body.push(stmt);
                    assignment.into_iter().for_each(|assignment| push_once(body, assignment));
                    continue;
                }
                _ if !involves_lanes(&stmt) && !stmt.jumps() => {
                    push_once(body, stmt);
                    continue;
                }
                _ => {
                    self.separate_header(&mut stmt, body);
                    stmt.bodies_mut().for_each(|inner| self.wrap_stores(inner));
                }
            }
            body.push(stmt);
        }
    }

    fn stores(&self, body: &[Stmt]) -> bool {
        self.accesses(body).iter().any(|access| self.is_store(access))
    }

    /// Moves what the header of a compound statement stores to the end of `before`.
    fn separate_header(&mut self, stmt: &mut Stmt, before: &mut Vec<Stmt>) {
        let (mut stores, span) = (false, stmt.span);
        self.pointers.own_accesses(self.program, Frame::KERNEL, stmt, &mut |access| stores |= self.is_store(&access));
        let mut moved = Vec::new();
        match &mut stmt.kind {
            StmtKind::If(value, ..) | StmtKind::Switch(value, _) if stores => {
                let outcome = self.program.local("outcome", value.ty.unqualified(), span);
                moved.push(Stmt::declare(outcome, Some(mem::replace(value, self.program.use_of(outcome))), span));
            }
            _ if stores => {
                let error = Diagnostic::error(
                    span,
                    "the header of a loop around `@inner` loops cannot write global or `@shared` memory",
                );
                self.diagnostics.push(error.help("do the write in a statement of its own"));
            }
            StmtKind::Loop(serial) if self.stores(&serial.init) => moved = mem::take(&mut serial.init),
            _ => {}
        }
        self.wrap_stores(&mut moved);
        before.extend(moved);
    }

    /// Outside every `@inner` loop there is no lane to choose, so a statement may use `@exclusive` variables only if
    /// it can be run for each lane without affecting anything else.
    pub(super) fn check_exclusive_uses(&mut self, body: &[Stmt], is_in_lanes: bool) {
        for stmt in body {
            let is_misused = match &stmt.kind {
                StmtKind::Once(inner) if is_in_lanes => self.written_storages(inner).contains(&Storage::Exclusive),
                StmtKind::Once(inner) => uses_exclusive(self.program, inner),
                _ if involves_lanes(stmt) => {
                    let is_loop = matches!(stmt.kind, StmtKind::Counted(_));
                    stmt.bodies().for_each(|inner| self.check_exclusive_uses(inner, is_in_lanes || is_loop));
                    !is_in_lanes && !is_loop && header_uses_exclusive(self.program, stmt)
                }
                _ if is_in_lanes || !uses_exclusive(self.program, stmt.as_body()) => false,
                StmtKind::Declare(variable, _) => self.program[*variable].storage != Storage::Exclusive,
                _ => stmt.jumps() || self.written_storages(stmt.as_body()).contains(&Storage::Private),
            };
            if is_misused {
                self.exclusive_error(stmt.span);
            }
        }
    }

    /// The storage of each variable from outside `body` that it writes.
    fn written_storages(&self, body: &[Stmt]) -> Vec<Storage> {
        let own = body.declarations();
        let written = self
            .accesses(body)
            .into_iter()
            .filter(|access| access.writes())
            .filter_map(|access| access.root.variable());
        written.filter(|variable| !own.contains(variable)).map(|variable| self.program[variable].storage).collect()
    }

    fn exclusive_error(&mut self, span: Span) {
        let error = Diagnostic::error(
            span,
            "this statement uses an `@exclusive` variable, but stands for no one inner iteration",
        );
        self.diagnostics.push(error.help("move it into an `@inner` loop"));
    }
}

fn push_once(body: &mut Vec<Stmt>, stmt: Stmt) {
    let span = stmt.span;
    match body.last_mut() {
        Some(Stmt { kind: StmtKind::Once(earlier), .. }) => earlier.push(stmt),
        _ => body.push(Stmt::new(StmtKind::Once(vec![stmt]), span)),
    }
}
