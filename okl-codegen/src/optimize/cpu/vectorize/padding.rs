//! Pads the rows of a group's arrays to whole vectors.
//!
//! ```text
//! double s[5][5];                           double s[5][8];
//! for (i = 0; i < 5; ++i) s[j][i] = v;  =>  store(&s[j][0], v);
//! ```
//!
//! Idle lanes then load and store the padding, and need no mask. That matters most for a load soon after a store, which
//! would otherwise wait for the pieces to reach the cache. It is allowed if no pointer into the array is taken, and no
//! index can run past the end of a row.

use okl_ir::analysis::{Interval, LoopHeader};
use okl_ir::query::addressed_arrays;
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, Type, TypeKind, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::LaneLoop;

/// The lengths of an array's rows, before and after padding.
#[derive(Clone, Copy)]
pub struct Row {
    pub length: u64,
    pub padded: u64,
}

pub type PaddedRows = FxHashMap<VarId, Row>;

/// Also aligns the arrays, so that no vector straddles two cache lines.
pub fn pad_rows(program: &mut Program, vector_bytes: u64, body: &mut [Stmt]) -> PaddedRows {
    let mut arrays = Vec::new();
    collect_group_arrays(program, body, &mut arrays);
    let addressed = addressed_arrays(body);
    let mut rows = PaddedRows::default();
    for array in arrays {
        let variable = &mut program[array];
        variable.alignment = variable.alignment.max(Some(vector_bytes));
        let Some((scalar, length)) = variable.ty.innermost().scalar().zip(row_length(&variable.ty)) else { continue };
        let width = (vector_bytes / scalar.size() as u64).min(length.next_power_of_two());
        if scalar.size() >= 4 && length % width != 0 && !addressed.contains(&array) {
            rows.insert(array, Row { length, padded: length.next_multiple_of(width) });
        }
    }
    if rows.is_empty() {
        return rows;
    }
    Survey { program, rows: &mut rows, ranges: FxHashMap::default(), varying: FxHashSet::default() }.body(body, None);

    for (&array, row) in &rows {
        program[array].ty = with_row_length(&program[array].ty, row.padded);
    }
    body.rewrite_exprs(&mut |expr| {
        if let Some(row) = expr.indexed_variable().and_then(|array| rows.get(&array)) {
            expr.ty = with_row_length(&expr.ty, row.padded);
        }
    });
    rows
}

fn collect_group_arrays(program: &Program, body: &[Stmt], arrays: &mut Vec<VarId>) {
    for stmt in body {
        match &stmt.kind {
            StmtKind::Declare(variable, None) if program[*variable].ty.is_array() => arrays.push(*variable),
            StmtKind::Loop(serial) if LaneLoop::of(serial, stmt.span).is_some() => {}
            _ => stmt.bodies().for_each(|inner| collect_group_arrays(program, inner, arrays)),
        }
    }
}

fn row_length(array: &Type) -> Option<u64> {
    let TypeKind::Array(element, length) = &array.kind else { return None };
    if element.is_array() { row_length(element) } else { *length }
}

fn with_row_length(ty: &Type, length: u64) -> Type {
    match &ty.kind {
        TypeKind::Array(element, Some(rows)) if element.is_array() => with_row_length(element, length).array(*rows),
        TypeKind::Array(element, _) => (**element).clone().array(length),
        _ => ty.clone(),
    }
}

/// Takes out of `rows` each array that an index may overrun, or that is written other than a whole row at a time. The
/// padding of that would hold whatever was on the stack, and arithmetic on subnormal numbers is slow.
struct Survey<'a> {
    program: &'a Program,
    rows: &'a mut PaddedRows,
    ranges: FxHashMap<VarId, Interval>,
    /// The variables that follow from the number of the lane.
    varying: FxHashSet<VarId>,
}

impl Survey<'_> {
    /// `lanes` has the counter and the end of the loop over lanes around `body`, if all its lanes run `body`.
    fn body(&mut self, body: &[Stmt], lanes: Option<(VarId, i128)>) {
        for stmt in body {
            let mut lanes = lanes;
            for expr in stmt.exprs() {
                expr.walk(&mut |part| self.access(part, lanes));
            }
            let varies = stmt.exprs().any(|expr| self.varies(expr));
            match &stmt.kind {
                StmtKind::Declare(variable, Some(init)) => {
                    if self.program[*variable].ty.is_const() {
                        self.ranges.insert(*variable, self.range(init));
                    }
                    if varies {
                        self.varying.insert(*variable);
                    }
                }
                StmtKind::Loop(serial) => {
                    if let Some(iterator) = serial.init.first().and_then(Stmt::declared) {
                        self.ranges.remove(&iterator);
                    }
                    if let Some(header) = LoopHeader::of(self.program, serial)
                        && self.range(&header.step).low > 0
                    {
                        let high = self.range(header.bound).high - i128::from(!header.is_inclusive);
                        self.ranges.insert(header.iterator, Interval { low: self.range(header.start).low, high });
                    }
                    if let Some(own) = LaneLoop::of(serial, stmt.span) {
                        self.varying.insert(own.counter);
                        lanes =
                            own.end.integer().filter(|_| own.first.integer() == Some(0)).map(|end| (own.counter, end));
                    } else if varies {
                        lanes = None;
                    }
                }
                _ if varies => lanes = None,
                _ => {}
            }
            for inner in stmt.bodies() {
                self.body(inner, lanes);
            }
        }
    }

    fn access(&mut self, expr: &Expr, lanes: Option<(VarId, i128)>) {
        let element = expr.written_place().unwrap_or(expr);
        let ExprKind::Index(row, index) = &element.kind else { return };
        let Some(array) = element.indexed_variable().filter(|_| !element.ty.is_array()) else { return };
        let Some(length) = self.rows.get(&array).map(|row| i128::from(row.length)) else { return };
        let stays_in_row =
            row.variable().is_some() || self.range(index).lies_within(Interval { low: 0, high: length - 1 });
        let is_whole_row = lanes.is_some_and(|(counter, end)| index.variable() == Some(counter) && end == length);
        if !stays_in_row || expr.written_place().is_some() && !is_whole_row {
            self.rows.remove(&array);
        }
    }

    fn range(&self, expr: &Expr) -> Interval {
        Interval::of(expr, &|variable| self.ranges.get(&variable).copied())
    }

    fn varies(&self, expr: &Expr) -> bool {
        expr.any(&mut |part| part.variable().is_some_and(|variable| self.varying.contains(&variable)))
    }
}
