//! Control flow that C allows and C++ does not: a jump past a declaration, whose initialiser is made an assignment, and
//! a function that ends without its `return`.

use std::mem;

use okl_ir::tree::{Body, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::FxHashMap;

pub(crate) fn allow_past_declarations(program: &mut Program, body: &mut Vec<Stmt>) {
    let (mut gotos, mut has_switch) = (FxHashMap::default(), false);
    body.walk_stmts(&mut |stmt| match stmt.kind {
        StmtKind::Goto(label) => *gotos.entry(label).or_default() += 1,
        StmtKind::Switch(..) => has_switch = true,
        _ => {}
    });
    if has_switch || !gotos.is_empty() {
        split(program, body, &gotos);
    }
}

/// The ways into some statements other than at their start.
#[derive(Default)]
struct Entrances {
    has_case: bool,
    /// For each label: how many of its `goto`s are elsewhere if it is here, or else minus how many are here.
    labels: FxHashMap<VarId, isize>,
}

/// `gotos` has the number of jumps to each label in the whole function.
fn split(program: &mut Program, body: &mut Vec<Stmt>, gotos: &FxHashMap<VarId, isize>) -> Entrances {
    let mut later = Entrances::default();
    for mut stmt in mem::take(body).into_iter().rev() {
        move_init_out_if_entered(&mut stmt);
        let is_switch = matches!(stmt.kind, StmtKind::Switch(..));
        for inner in stmt.bodies_mut() {
            let within = split(program, inner, gotos);
            later.has_case |= within.has_case && !is_switch;
            within.labels.into_iter().for_each(|(label, count)| later.add(label, count));
        }
        match &mut stmt.kind {
            StmtKind::Case(_) => later.has_case = true,
            StmtKind::Label(label) => later.add(*label, gotos.get(label).copied().unwrap_or(0)),
            StmtKind::Goto(label) => later.add(*label, -1),
            StmtKind::Declare(variable, init)
                if program[*variable].storage == Storage::Private
                    && !program[*variable].ty.is_opaque()
                    && (later.has_case || later.labels.values().any(|&count| count > 0)) =>
            {
                body.extend(init.take().map(|init| program.initializer_as_assignment(*variable, init)));
            }
            _ => {}
        }
        body.push(stmt);
    }
    body.reverse();
    later
}

/// A jump into a `for` loop passes the declarations of its header.
fn move_init_out_if_entered(stmt: &mut Stmt) {
    let is_entered = |stmt: &Stmt| stmt.has_case() || stmt.any(&mut |inner| matches!(inner.kind, StmtKind::Label(_)));
    if let StmtKind::Loop(serial) = &mut stmt.kind
        && !serial.init.is_empty()
        && serial.body.iter().any(is_entered)
    {
        let mut statements = mem::take(&mut serial.init);
        let span = stmt.span;
        statements.push(stmt.take());
        *stmt = Stmt::new(StmtKind::Block(statements), span);
    }
}

/// Whether control may come to the end of `body`.
pub(crate) fn may_reach_end(body: &[Stmt]) -> bool {
    match body.last().map(|last| &last.kind) {
        Some(StmtKind::Return(_) | StmtKind::Goto(_)) => false,
        Some(StmtKind::Block(inner)) => may_reach_end(inner),
        Some(StmtKind::If(_, then, otherwise)) => may_reach_end(then) || may_reach_end(otherwise),
        _ => true,
    }
}

impl Entrances {
    fn add(&mut self, label: VarId, count: isize) {
        let count = count + self.labels.remove(&label).unwrap_or(0);
        self.labels.extend((count != 0).then_some((label, count)));
    }
}
