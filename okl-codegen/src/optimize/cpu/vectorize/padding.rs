//! Pads the rows of a group's arrays to whole vectors.
//!
//! ```text
//! double s[5][5];                           double s[5][8];
//! for (i = 0; i < 5; ++i) s[j][i] = v;  =>  store(&s[j][0], v);
//! ```
//!
//! Idle lanes then load and store the padding, and need no mask. That matters most for a load soon after a store, which
//! would otherwise wait for the pieces to reach the cache. It is allowed if the array's layout is
//! [free to change](crate::optimize::cpu::bounds).

use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::LaneLoop;
use crate::optimize::cpu::bounds::{group_arrays, rearrangeable_arrays};

/// The lengths of an array's rows, before and after padding.
#[derive(Clone, Copy)]
pub struct Row {
    pub length: u64,
    pub padded: u64,
}

pub type PaddedRows = FxHashMap<VarId, Row>;

/// Also aligns the arrays, so that no vector straddles two cache lines.
pub fn pad_rows(program: &mut Program, vector_bytes: u64, body: &mut [Stmt]) -> PaddedRows {
    for array in group_arrays(program, body) {
        program[array].alignment = program[array].alignment.max(Some(vector_bytes));
    }
    let mut rows = PaddedRows::default();
    for array in rearrangeable_arrays(program, body) {
        let ty = &program[array].ty;
        let Some((scalar, length)) = ty.innermost().scalar().zip(ty.row_length()) else { continue };
        let width = (vector_bytes / scalar.size() as u64).min(length.next_power_of_two());
        if scalar.size() >= 4 && length % width != 0 {
            rows.insert(array, Row { length, padded: length.next_multiple_of(width) });
        }
    }
    if rows.is_empty() {
        return rows;
    }
    Writes { rows: &mut rows, varying: FxHashSet::default() }.body(body, None);

    for (&array, row) in &rows {
        program[array].ty = program[array].ty.with_row_length(row.padded);
    }
    body.rewrite_exprs(&mut |expr| {
        if let Some(row) = expr.indexed_variable().and_then(|array| rows.get(&array)) {
            expr.ty = expr.ty.with_row_length(row.padded);
        }
    });
    rows
}

/// Takes out of `rows` each array that is written other than a whole row at a time. The padding of that would hold
/// whatever was on the stack, and arithmetic on subnormal numbers is slow.
struct Writes<'a> {
    rows: &'a mut PaddedRows,
    /// The variables that follow from the number of the lane.
    varying: FxHashSet<VarId>,
}

impl Writes<'_> {
    /// `lanes` has the counter and the end of the loop over lanes around `body`, if all its lanes run `body`.
    fn body(&mut self, body: &[Stmt], lanes: Option<(VarId, i128)>) {
        for stmt in body {
            for expr in stmt.exprs() {
                expr.walk(&mut |part| self.check(part, lanes));
            }
            let mut is_varying = |part: &Expr| part.variable().is_some_and(|variable| self.varying.contains(&variable));
            let varies = stmt.exprs().any(|expr| expr.any(&mut is_varying));
            let mut within = lanes.filter(|_| !varies);
            if varies {
                self.varying.extend(stmt.declared());
            }
            if let StmtKind::Loop(serial) = &stmt.kind
                && let Some(own) = LaneLoop::of(serial, stmt.span)
            {
                self.varying.insert(own.counter);
                within = own.end.integer().filter(|_| own.first.integer() == Some(0)).map(|end| (own.counter, end));
            }
            for inner in stmt.bodies() {
                self.body(inner, within);
            }
        }
    }

    fn check(&mut self, expr: &Expr, lanes: Option<(VarId, i128)>) {
        let Some(element @ Expr { kind: ExprKind::Index(_, index), .. }) = expr.written_place() else { return };
        let Some(array) = element.indexed_variable() else { return };
        let length = self.rows.get(&array).map(|row| i128::from(row.length));
        if lanes.is_none_or(|(counter, end)| index.variable() != Some(counter) || Some(end) != length) {
            self.rows.remove(&array);
        }
    }
}
