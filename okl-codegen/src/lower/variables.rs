//! Plain variables that are written further in than they are declared.
//!
//! Each lane has its own copy of a plain variable, while the sequential meaning has just one. So a variable that only
//! serves as scratch space moves into the loops that use it, and any other becomes `@shared`. If its value then
//! depends on the order of a loop's iterations, that loop runs in order on one lane.

use std::collections::BTreeMap;

use okl_ir::analysis::{AccessKind, Frame, Root};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowering, serial_loop};
use crate::query::{
    for_each_nest, has_barrier, has_label, involves_lanes, is_exclusive, is_innermost, is_region, mentions,
    uses_exclusive,
};
use crate::translate::has_errors;

/// How many inner loops enclose a variable's declaration, and where it is first written further in.
type Crossings = BTreeMap<VarId, (usize, Span)>;

impl Lowering<'_> {
    pub(super) fn settle_variables(&mut self, body: &mut Vec<Stmt>) {
        loop {
            self.separate_shared_initializers(body);
            if !body.iter().any(involves_lanes) {
                break;
            }
            self.pointers.update(self.program, body);
            self.wrap_stores(body);
            self.pointers.update(self.program, body);
            let mut crossings = Crossings::new();
            self.find_crossings(body, 0, &mut FxHashMap::default(), &mut crossings);
            if crossings.is_empty() || has_errors(self.diagnostics) {
                break;
            }
            crossings.into_iter().for_each(|(variable, (depth, write))| self.settle(body, variable, depth, write));
        }
        self.check_exclusive_uses(body, false);
    }

    fn find_crossings(
        &self,
        body: &[Stmt],
        depth: usize,
        declared: &mut FxHashMap<VarId, usize>,
        found: &mut Crossings,
    ) {
        for stmt in body {
            declared.extend(
                stmt.declared().filter(|&id| self.program[id].storage == Storage::Private).map(|id| (id, depth)),
            );
            self.pointers.own_accesses(self.program, Frame::KERNEL, stmt, &mut |access| {
                let variable = access.root.variable().filter(|_| access.writes());
                if let Some((&variable, &home)) =
                    variable.and_then(|id| declared.get_key_value(&id)).filter(|(_, home)| **home < depth)
                {
                    found.entry(variable).or_insert((home, access.span));
                }
            });
            if stmt.bodies().next().is_some() {
                // What is declared within the statement is out of scope after it.
                let mut in_scope = declared.clone();
                for inner in stmt.bodies() {
                    self.find_crossings(inner, depth + usize::from(is_region(stmt)), &mut in_scope, found);
                }
            }
        }
    }

    fn settle(&mut self, body: &mut [Stmt], variable: VarId, depth: usize, write: Span) {
        let (name, declared) = (self.program[variable].name.clone(), self.program[variable].span);
        let message = format!("an `@inner` loop assigns `{name}`, which is declared outside it");
        let note = |diagnostic: Diagnostic| {
            diagnostic
                .related(declared, "declared here")
                .help("declare it inside the loop, or make it `@exclusive` or `@shared`")
        };
        let mut ordered = false;
        for_each_nest(body, &mut |nest| ordered |= self.depends_on_order(nest, variable));
        if self.is_scratch(body, variable) {
            self.move_inwards(body, variable);
            return self.diagnostics.extend(ordered.then(|| note(Diagnostic::warning(write, message))));
        }
        let (mut serialized, mut races, mut is_stuck) = (false, false, false);
        if depth == 0 {
            for_each_nest(body, &mut |nest| match self.depends_on_order(nest, variable) {
                true if !uses_exclusive(self.program, nest.as_body()) && !has_barrier(nest) => {
                    serialize(self.program, nest.as_body_mut());
                    *nest = Stmt::new(StmtKind::Once(vec![nest.take()]), nest.span);
                    serialized = true;
                }
                true => {
                    let is_read = self.kinds_of_access(nest.as_body(), variable).contains(&AccessKind::Read);
                    is_stuck |= is_read && !self.assigns_alike(nest, variable);
                    races = true;
                }
                false => {}
            });
            let shared = &mut self.program[variable];
            (shared.storage, shared.ty) = (Storage::Shared, shared.ty.mutable());
        } else {
            (serialized, is_stuck) = (true, !self.serialize_scope_of(body, variable));
        }
        self.diagnostics.extend(match () {
            _ if is_stuck => {
                Some(note(Diagnostic::error(write, format!("{message}, so its iterations depend on one another"))))
            }
            _ if races => Some(note(Diagnostic::warning(write, format!("{message}, so on a GPU its iterations race")))),
            _ if serialized => {
                Some(note(Diagnostic::warning(write, format!("{message}, so its iterations run one after another"))))
            }
            _ => ordered.then(|| note(Diagnostic::warning(write, message))),
        });
    }

    fn kinds_of_access(&self, body: &[Stmt], variable: VarId) -> Vec<AccessKind> {
        self.accesses(body)
            .iter()
            .filter(|access| access.root == Root::Variable(variable))
            .map(|access| access.kind)
            .collect()
    }

    /// False if `nest` updates the variable only atomically, or if every iteration that reads it first gives it the same value.
    fn depends_on_order(&self, nest: &Stmt, variable: VarId) -> bool {
        let kinds = self.kinds_of_access(nest.as_body(), variable);
        let count = |kind| kinds.iter().filter(|&&other| other == kind).count();
        match (count(AccessKind::Write), count(AccessKind::Atomic)) {
            _ if matches!(nest.kind, StmtKind::Once(_)) => false,
            (0, _) => false,
            (1, 0) => {
                !self.assigns_alike(nest, variable) || !self.reads_follow_writes(nest.as_body(), variable, &mut false)
            }
            _ => true,
        }
    }

    /// Whether `nest` has just one write of the variable, which gives it the same value in every iteration.
    fn assigns_alike(&self, nest: &Stmt, variable: VarId) -> bool {
        let writes =
            self.kinds_of_access(nest.as_body(), variable).into_iter().filter(|&kind| kind != AccessKind::Read);
        writes.count() == 1
            && nest.as_body().any_expr(&mut |expr| match &expr.kind {
                ExprKind::Assign(None, target, value) => {
                    target.variable() == Some(variable) && self.is_uniform(value, nest)
                }
                _ => false,
            })
    }

    /// Whether `expr` has the same value in every iteration of `nest`.
    pub(super) fn is_uniform(&self, expr: &Expr, nest: &Stmt) -> bool {
        let mut varying: FxHashSet<_> = nest.as_body().declarations().into_iter().map(Root::Variable).collect();
        varying.extend(self.accesses(nest.as_body()).iter().filter(|access| access.writes()).map(|access| access.root));
        let mut is_uniform = !expr.any(&mut |part| part.is_foreign() || is_exclusive(self.program, part));
        self.pointers.expr_accesses(self.program, Frame::KERNEL, expr, &mut |access| {
            is_uniform &= !access.writes() && !varying.iter().any(|root| root.may_overlap(access.root, self.program));
        });
        is_uniform
    }

    /// Whether no value of the variable passes out of an inner iteration that writes it, or into one.
    fn is_scratch(&self, body: &[Stmt], variable: VarId) -> bool {
        let kinds = self.kinds_of_access(body, variable);
        if kinds.contains(&AccessKind::Atomic) || has_label(body) {
            return false;
        }
        if self.program[variable].ty.is_aggregate() || self.program[variable].address_taken {
            return self.is_confined(body, variable);
        }
        self.reads_follow_writes(body, variable, &mut false)
    }

    /// Whether the variable has no initial value and is used by just one innermost loop, which runs once in its scope.
    fn is_confined(&self, body: &[Stmt], variable: VarId) -> bool {
        let users: Vec<_> = body.iter().filter(|stmt| mentions(stmt.as_body(), variable)).collect();
        let [user] = users[..] else { return false };
        let is_initialized =
            body.iter().any(|stmt| matches!(stmt.kind, StmtKind::Declare(id, Some(_)) if id == variable));
        let encloses_declaration = user.any(&mut |stmt| stmt.declared() == Some(variable));
        match &user.kind {
            _ if is_initialized || user.exprs().any(|expr| expr.mentions(variable)) => false,
            StmtKind::Counted(counted) if is_innermost(counted) => true,
            StmtKind::Loop(_) if !encloses_declaration => false,
            _ => {
                let users: Vec<_> = user.bodies().filter(|inner| mentions(inner, variable)).collect();
                matches!(users[..], [inner] if self.is_confined(inner, variable))
            }
        }
    }

    /// Whether each read comes after an assignment by the same iteration. `is_assigned` holds before and after `body`.
    fn reads_follow_writes(&self, body: &[Stmt], variable: VarId, is_assigned: &mut bool) -> bool {
        let on_entry = *is_assigned;
        body.iter().all(|stmt| {
            let mentions = |expr: &Expr| expr.mentions(variable);
            let loses_value = stmt.any(&mut |inner| is_region(inner) && self.writes(inner.as_body(), variable));
            match &stmt.kind {
                StmtKind::Declare(declared, init) if *declared == variable => *is_assigned = init.is_some(),
                StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. })
                    if target.variable() == Some(variable) && !mentions(value) =>
                {
                    *is_assigned = true;
                }
                StmtKind::Case(_) => *is_assigned &= on_entry,
                StmtKind::Block(inner) => return self.reads_follow_writes(inner, variable, is_assigned),
                StmtKind::If(condition, then, otherwise) => {
                    let mut after = [*is_assigned; 2];
                    let is_safe = (*is_assigned || !mentions(condition))
                        && self.reads_follow_writes(then, variable, &mut after[0])
                        && self.reads_follow_writes(otherwise, variable, &mut after[1]);
                    *is_assigned = after == [true; 2];
                    return is_safe;
                }
                _ => {
                    let mut bodies = stmt.bodies();
                    let init = if let StmtKind::Loop(_) = stmt.kind { bodies.next() } else { None };
                    let init_is_safe = init.is_none_or(|init| self.reads_follow_writes(init, variable, is_assigned));
                    *is_assigned &= !loses_value;
                    return init_is_safe
                        && (*is_assigned || !stmt.exprs().any(mentions))
                        && bodies.all(|inner| self.reads_follow_writes(inner, variable, &mut is_assigned.clone()));
                }
            }
            true
        })
    }

    /// Gives each region that writes the variable a copy of its own.
    fn move_inwards(&mut self, body: &mut [Stmt], variable: VarId) {
        body.rewrite_stmts(&mut |stmt| {
            if !is_region(stmt)
                || !self.writes(stmt.as_body(), variable)
                || stmt.any(&mut |inner| inner.declared() == Some(variable))
            {
                return;
            }
            let (copy, span) = (self.program.copy_variable(variable), stmt.span);
            self.facts.written.insert(copy);
            for inner in stmt.bodies_mut() {
                inner.rename(&FxHashMap::from_iter([(variable, copy)]));
                inner.insert(0, Stmt::declare(copy, None, span));
            }
            self.pointers.update(self.program, stmt.as_body());
        });
    }

    /// Makes the loop that declares the variable an innermost one, if that can be done.
    fn serialize_scope_of(&mut self, body: &mut [Stmt], variable: VarId) -> bool {
        let mut outcome = None;
        body.rewrite_stmts(&mut |stmt| {
            if outcome.is_none() && is_region(stmt) && stmt.any(&mut |inner| inner.declared() == Some(variable)) {
                outcome = Some(self.serialize_within(stmt));
            }
        });
        outcome.unwrap_or(true)
    }

    /// Runs the inner loops within `region` in order, unless they need their lanes for `@exclusive` variables.
    pub(super) fn serialize_within(&mut self, region: &mut Stmt) -> bool {
        let needs_lanes =
            |stmt: &Stmt| matches!(stmt.kind, StmtKind::Counted(_)) && uses_exclusive(self.program, stmt.as_body());
        let is_possible = !region.children().any(|child| child.any(&mut |stmt| needs_lanes(stmt)));
        if is_possible {
            region.bodies_mut().for_each(|inner| serialize(self.program, inner));
        }
        is_possible
    }
}

fn serialize(program: &mut Program, body: &mut [Stmt]) {
    body.rewrite_stmts(&mut |stmt| {
        let span = stmt.span;
        *stmt = match stmt.take().kind {
            StmtKind::Counted(counted) => serial_loop(program, *counted, span),
            StmtKind::Once(inner) => Stmt::new(StmtKind::Block(inner), span),
            StmtKind::Barrier(_) => return,
            kind => Stmt::new(kind, span),
        };
    });
}
