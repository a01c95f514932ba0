//! The call graph: which helpers a piece of code reaches.

use rustc_hash::FxHashSet;

use crate::tree::{Body, Expr, FunctionId, Program, Stmt};

/// Each helper that `body` calls, directly or not, after those that it calls in turn.
pub fn helpers_of(program: &Program, body: &[Stmt]) -> Vec<FunctionId> {
    let mut seen = FxHashSet::default();
    callees_first(program, direct_callees(body), &mut |helper| seen.insert(helper))
}

/// `roots` and the helpers that they reach, each after those that it calls. A function is followed and listed only if
/// `is_new` says so, which it must do at most once for each.
pub fn callees_first(
    program: &Program,
    mut roots: Vec<FunctionId>,
    is_new: &mut dyn FnMut(FunctionId) -> bool,
) -> Vec<FunctionId> {
    // The stack is explicit because this runs before the depth of calls has been checked.
    let mut ordered = Vec::new();
    roots.reverse();
    let mut stack = vec![(None, roots)];
    while let Some((caller, waiting)) = stack.last_mut() {
        match waiting.pop() {
            Some(callee) if is_new(callee) => {
                let mut callees = direct_callees(program.body_of(callee));
                callees.reverse();
                stack.push((Some(callee), callees));
            }
            Some(_) => {}
            None => {
                ordered.extend(*caller);
                stack.pop();
            }
        }
    }
    ordered
}

/// The helper of each call in `body`, in order and with repeats.
pub fn direct_callees(body: &[Stmt]) -> Vec<FunctionId> {
    let mut callees = Vec::new();
    body.walk_exprs(&mut |expr| callees.extend(expr.called_helper()));
    callees
}

/// Whether `test` holds for a statement of `body` or of a helper that it reaches.
pub fn reaches(program: &Program, body: &[Stmt], test: &mut dyn FnMut(&Stmt) -> bool) -> bool {
    body.any_stmt(test) || helpers_of(program, body).into_iter().any(|helper| program.body_of(helper).any_stmt(test))
}

/// Whether `test` holds for an expression of `body` or of a helper that it reaches.
pub fn reaches_expr(program: &Program, body: &[Stmt], test: &mut dyn FnMut(&Expr) -> bool) -> bool {
    reaches(program, body, &mut |stmt| stmt.exprs().any(|expr| expr.any(test)))
}
