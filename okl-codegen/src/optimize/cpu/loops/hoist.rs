//! Moves what is the same in every lane out of the loop, so that other rewrites and the compiler can see that it is.
//!
//! ```text
//! @inner t {                             const int row = ids[g];
//!   const int row = ids[g];         =>   @inner t { y[64 * row + t] = x[t]; }
//!   y[64 * row + t] = x[t];
//! }
//! ```
//!
//! It is allowed for a declaration that every iteration reaches, whose value is uniform and whose variable never
//! changes. The moved code runs only if some lane would have run it. The one assignment to an `@exclusive` variable may
//! move too; see [`Rows`].

use std::mem;

use okl_ir::analysis::{Pointers, Uniformity, reaches_expr};
use okl_ir::tree::{Body, Callee, Counted, Expr, ExprKind, Program, Stmt, StmtKind, VarId};
use rustc_hash::FxHashSet;

use super::leaf::Leaf;
use super::rows::Rows;

pub fn hoist(program: &mut Program, pointers: &Pointers, rows: &mut Rows, leaf: &mut Leaf) -> Option<Vec<Stmt>> {
    let mut hoisted = Vec::new();
    // Each variable that stops being `@exclusive` may make more values uniform.
    loop {
        let found = Hoistable::of(program, pointers, rows, &leaf.counted);
        if found.positions.is_empty() {
            break;
        }
        for (position, stmt) in mem::take(&mut leaf.counted.body).into_iter().enumerate() {
            let destination = if found.positions.contains(&position) { &mut hoisted } else { &mut leaf.counted.body };
            destination.push(stmt);
        }
        for variable in found.row_variables {
            rows.accept(program, variable);
        }
    }
    if hoisted.is_empty() {
        return None;
    }
    let runs = leaf.runs_if(program);
    hoisted.push(leaf.take().into_stmt());
    Some(vec![match runs {
        Some(runs) => Stmt::when(runs, hoisted, leaf.span),
        None => Stmt::new(StmtKind::Block(hoisted), leaf.span),
    }])
}

/// The statements of a loop that can move out of it.
#[derive(Default)]
struct Hoistable {
    positions: FxHashSet<usize>,
    /// The `@exclusive` variables that they assign.
    row_variables: Vec<VarId>,
}

impl Hoistable {
    fn of(program: &Program, pointers: &Pointers, rows: &Rows, counted: &Counted) -> Self {
        let mut uniformity = Uniformity::of_loop(program, pointers, counted);
        let is_whole_row = counted.count.literal().is_some() && counted.first.is_none() && counted.limit.is_none();
        let mut found = Self::default();
        let mut used_so_far = FxHashSet::default();
        for (position, stmt) in counted.body.iter().enumerate().take_while(|(_, stmt)| !may_end_lane(program, stmt)) {
            match &stmt.kind {
                StmtKind::Declare(variable, Some(init))
                    if !uniformity.is_written(*variable) && uniformity.is_uniform(init) =>
                {
                    uniformity.assume_uniform(*variable);
                    found.positions.insert(position);
                }
                StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. })
                    if is_whole_row
                        && let Some(variable) = target.variable()
                        && rows.is_candidate(variable)
                        && !used_so_far.contains(&variable)
                        && uniformity.is_uniform(value) =>
                {
                    found.positions.insert(position);
                    found.row_variables.push(variable);
                }
                _ => {}
            }
            if rows.has_candidates() {
                stmt.as_body().walk_exprs(&mut |expr| used_so_far.extend(expr.variable()));
            }
        }
        found
    }
}

/// What comes after such a statement may trap in the lanes that do not get there.
fn may_end_lane(program: &Program, stmt: &Stmt) -> bool {
    let mut is_assertion = |expr: &Expr| matches!(expr.kind, ExprKind::Call(Callee::Assert, _));
    stmt.continues() || reaches_expr(program, stmt.as_body(), &mut is_assertion)
}
