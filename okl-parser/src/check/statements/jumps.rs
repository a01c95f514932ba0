//! Control flow that C allows and C++ does not: a jump past a declaration, and a function that ends without `return`.
//!
//! C++ allows a jump past a declaration that has no initialiser, so the initialiser is made an assignment:
//!
//! ```c
//! goto done;               goto done;
//! const int n = f();       int n; n = f();
//! done: ...                done: ...
//! ```

use std::mem;

use okl_ir::tree::{Body, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::FxHashMap;

pub(crate) fn allow_past_declarations(program: &mut Program, body: &mut Vec<Stmt>) {
    let mut gotos = FxHashMap::default();
    let mut has_switch = false;
    body.walk_stmts(&mut |stmt| match stmt.kind {
        StmtKind::Goto(label) => *gotos.entry(label).or_default() += 1,
        StmtKind::Switch(..) => has_switch = true,
        _ => {}
    });
    if has_switch || !gotos.is_empty() {
        split_declarations(program, body, &gotos);
    }
}

/// The ways into some statements other than at their start.
#[derive(Default)]
struct Entrances {
    has_case: bool,
    /// For a label among the statements, how many of its `goto`s are elsewhere. For a label that is elsewhere, minus the
    /// number of its `goto`s that are among the statements.
    labels: FxHashMap<VarId, isize>,
}

/// Splits each declaration of `body` that a jump passes, and returns the ways into `body`. It works from the last
/// statement to the first. `gotos` has the number of jumps to each label in the whole function.
fn split_declarations(program: &mut Program, body: &mut Vec<Stmt>, gotos: &FxHashMap<VarId, isize>) -> Entrances {
    let mut later = Entrances::default();
    for mut stmt in mem::take(body).into_iter().rev() {
        move_init_out_if_entered(&mut stmt);
        let is_switch = matches!(stmt.kind, StmtKind::Switch(..));
        for inner in stmt.bodies_mut() {
            let within = split_declarations(program, inner, gotos);
            // The cases of a switch are entered from the switch itself, and so pass nothing before it.
            later.has_case |= within.has_case && !is_switch;
            for (label, count) in within.labels {
                later.add(label, count);
            }
        }
        match &mut stmt.kind {
            StmtKind::Case(_) => later.has_case = true,
            StmtKind::Label(label) => later.add(*label, gotos.get(label).copied().unwrap_or(0)),
            StmtKind::Goto(label) => later.add(*label, -1),
            StmtKind::Declare(variable, init) if later.is_entered() => {
                let declared = &program[*variable];
                let can_be_assigned = declared.storage == Storage::Private && !declared.ty.is_opaque();
                if can_be_assigned && let Some(init) = init.take() {
                    body.push(program.initializer_as_assignment(*variable, init));
                }
            }
            _ => {}
        }
        body.push(stmt);
    }
    body.reverse();
    later
}

/// A jump into a `for` loop passes the declaration in its header, so that is moved into a block around the loop.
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
    /// Whether a jump from outside the statements lands within them.
    fn is_entered(&self) -> bool {
        self.has_case || self.labels.values().any(|&count| count > 0)
    }

    fn add(&mut self, label: VarId, count: isize) {
        let total = count + self.labels.remove(&label).unwrap_or(0);
        if total != 0 {
            self.labels.insert(label, total);
        }
    }
}
