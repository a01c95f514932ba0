//! What keeps a loop scalar, as far as a glance at it can tell. Generating its code may find more.

use okl_ir::analysis::{direct_callees, helpers_of};
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Intrinsic, Program, Stmt, StmtKind};

use super::value::Obstacle;

pub const FOREIGN: &str = "uses something that only the C++ compiler knows";
pub const IN_ORDER: &str = "has a statement that lanes cannot run together";

pub fn find_obstacle(program: &Program, body: &[Stmt]) -> Option<Obstacle> {
    let helpers = helpers_of(program, body);
    for (position, &helper) in helpers.iter().enumerate() {
        // Each helper is listed after those that it calls, unless it is recursive.
        let span = program[helper].span;
        if direct_callees(program.body_of(helper)).iter().any(|callee| !helpers[..position].contains(callee)) {
            return Some(Obstacle { span, reason: "starts a recursive helper" });
        }
        if program[helper].body.is_none() {
            return Some(Obstacle { span, reason: FOREIGN });
        }
    }
    let mut bodies = [body].into_iter().chain(helpers.iter().map(|&helper| program.body_of(helper)));
    bodies.find_map(|body| {
        let mut found = None;
        body.any_stmt(&mut |stmt| {
            found = in_statement(program, stmt).map(|reason| Obstacle { span: stmt.span, reason });
            found.is_some()
        });
        found
    })
}

fn in_statement(program: &Program, stmt: &Stmt) -> Option<&'static str> {
    match stmt.kind {
        StmtKind::Goto(_) | StmtKind::Label(_) => return Some("has a `goto` or a label"),
        StmtKind::Asm(_) | StmtKind::Critical(_) => return Some(IN_ORDER),
        StmtKind::Declare(variable, _) if program.layout(&program[variable].ty).is_none() => return Some(FOREIGN),
        _ => {}
    }
    let mut found = None;
    stmt.exprs().any(|expr| {
        expr.any(&mut |part| {
            found = in_operation(part);
            found.is_some()
        })
    });
    found
}

fn in_operation(expr: &Expr) -> Option<&'static str> {
    match &expr.kind {
        _ if expr.is_foreign() => Some(FOREIGN),
        ExprKind::Call(Callee::Printf, _) => Some("prints"),
        ExprKind::Call(Callee::Assert, _) => Some("has an `assert`"),
        ExprKind::Call(Callee::Intrinsic(intrinsic), _) if *intrinsic != Intrinsic::PendingSum => Some(FOREIGN),
        _ => None,
    }
}
