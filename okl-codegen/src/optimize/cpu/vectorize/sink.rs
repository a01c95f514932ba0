//! Makes one store of those that end the sides of a branch, since each would be a masked one, and those are slow.
//!
//! ```text
//! if (a) y[i] = 1;                  float value; bool is_set = false;
//! else if (b) y[i] = 2;        =>   if (a) { value = 1; is_set = true; }
//!                                   else if (b) { value = 2; is_set = true; }
//!                                   if (is_set) y[i] = value;
//! ```
//!
//! It is allowed if the place is the same after the branch, and nothing between a store and there touches memory.

use okl_ir::Scalar;
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind};

pub fn sink_stores(program: &mut Program, body: &mut [Stmt]) {
    for stmt in body {
        let mut before = Vec::new();
        let mut after = Vec::new();
        while let Some(place) = common_place(program, stmt) {
            let span = stmt.span;
            let value = program.local("value", place.ty.unqualified(), span);
            let is_set = program.local("is_set", Scalar::Bool.into(), span);
            before.push(Stmt::declare(value, None, span));
            before.push(Stmt::declare(is_set, Some(Expr::boolean(false)), span));
            for_each_last_store(program, stmt, &mut |store| {
                let ExprKind::Assign(None, target, _) = &mut store.kind else { return };
                if **target == place {
                    **target = program.use_of(value);
                    *store = store.take().then(program.use_of(is_set).assign(Expr::boolean(true)));
                }
            });
            let store = place.assign(program.use_of(value)).into_stmt();
            after.insert(0, Stmt::when(program.use_of(is_set), vec![store], span));
        }
        for inner in stmt.bodies_mut() {
            sink_stores(program, inner);
        }
        if !before.is_empty() {
            before.push(stmt.take());
            before.extend(after);
            stmt.kind = StmtKind::Block(before);
        }
    }
}

/// A place that several sides of `branch` end by storing to.
fn common_place(program: &Program, branch: &mut Stmt) -> Option<Expr> {
    if !matches!(branch.kind, StmtKind::If(..) | StmtKind::Switch(..)) || branch.jumps() {
        return None;
    }
    let mut places = Vec::new();
    for_each_last_store(program, branch, &mut |store| places.extend(store.written_place().cloned()));
    let mut changing = branch.as_body().declarations();
    branch.as_body().walk_exprs(&mut |expr| changing.extend(expr.written_variable()));
    let stays = |place: &Expr| {
        let mut may_change = |part: &Expr| match part.variable() {
            Some(variable) => changing.contains(&variable) || program[variable].address_taken,
            None => false,
        };
        !place.any(&mut may_change) && !place.inputs().into_iter().any(|input| touches_memory(program, input))
    };
    let is_common = |place: &&Expr| places.iter().filter(|other| other == place).count() > 1;
    places.iter().filter(is_common).find(|place| stays(place) && !place.any(&mut has_effect)).cloned()
}

/// Visits the assignments to numbers in memory after which nothing in `stmt` touches memory.
fn for_each_last_store(program: &Program, stmt: &mut Stmt, visit: &mut dyn FnMut(&mut Expr)) {
    match &mut stmt.kind {
        StmtKind::Expr(store) => {
            if let ExprKind::Assign(None, target, _) = &store.kind
                && matches!(target.kind, ExprKind::Index(..))
                && target.ty.scalar().is_some()
                && !target.ty.qualifiers.volatile
            {
                visit(store);
            }
        }
        StmtKind::Block(body) => in_last_statement(program, body, visit),
        StmtKind::If(_, then, otherwise) => {
            in_last_statement(program, then, visit);
            in_last_statement(program, otherwise, visit);
        }
        StmtKind::Switch(_, body) => {
            for cases in body.split_mut(|stmt| matches!(stmt.kind, StmtKind::Break)) {
                in_last_statement(program, cases, visit);
            }
        }
        _ => {}
    }
}

fn in_last_statement(program: &Program, body: &mut [Stmt], visit: &mut dyn FnMut(&mut Expr)) {
    let matters = |stmt: &&mut Stmt| {
        stmt.is_loop() || stmt.any(&mut |inner| inner.exprs().any(|expr| touches_memory(program, expr)))
    };
    if let Some(last) = body.iter_mut().rfind(matters) {
        for_each_last_store(program, last, visit);
    }
}

/// A variable counts as memory if a pointer may reach it.
fn touches_memory(program: &Program, expr: &Expr) -> bool {
    expr.any(&mut |part| match &part.kind {
        ExprKind::Variable(variable) => program[*variable].address_taken,
        ExprKind::Call(callee, _) => !callee.is_pure_builtin(),
        ExprKind::Index(..) => true,
        _ => part.is_indirection() || part.ty.record().is_some(),
    })
}

fn has_effect(expr: &Expr) -> bool {
    expr.written_place().is_some()
}
