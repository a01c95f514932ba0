//! Lengthens the rows of `@shared` arrays, so that the elements of a column lie in different banks.
//!
//! ```text
//! @shared double s[8][8];   =>   @shared double s[8][9];
//! ```
//!
//! It is allowed if no pointer leads into the array, and every index into a row is known to stay within it. Some kernels
//! fill a whole array through its first row.

use okl_ir::analysis::Interval;
use okl_ir::operator::BinaryOp;
use okl_ir::query::{addressed_arrays, byte_size};
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, SubKernel, Type, VarId};
use rustc_hash::FxHashSet;

use super::ranges::Ranges;

pub fn pad_shared_rows(program: &mut Program, sub_kernel: &mut SubKernel) {
    let Some(space) = &sub_kernel.schedule_space else { return };
    let mut padded = FxHashSet::default();
    for (variable, usage) in sub_kernel.shared_variables(program).into_iter().zip(&space.shared) {
        if usage.is_padded_by(&sub_kernel.schedule) {
            program[variable].ty = with_longer_rows(&program[variable].ty, sub_kernel.schedule.pad);
            padded.insert(variable);
        }
    }
    if padded.is_empty() {
        return;
    }
    sub_kernel.body.rewrite_exprs(&mut |expr| {
        if !expr.ty.is_array() || !expr.indexed_variable().is_some_and(|variable| padded.contains(&variable)) {
            return;
        }
        expr.ty = with_longer_rows(&expr.ty, sub_kernel.schedule.pad);
    });
}

fn with_longer_rows(ty: &Type, pad: u64) -> Type {
    ty.with_row_length(ty.row_length().unwrap_or(0) + pad)
}

/// Tells which arrays of a sub-kernel can be padded.
pub struct Padding {
    unsafe_to_pad: FxHashSet<VarId>,
}

impl Padding {
    pub fn of(program: &Program, sub_kernel: &SubKernel) -> Self {
        let ranges = Ranges::of(program, sub_kernel);
        let mut search = Search { ranges: &ranges, tested: Vec::new(), overrun: addressed_arrays(&sub_kernel.body) };
        search.body(&sub_kernel.body);
        Self { unsafe_to_pad: search.overrun }
    }

    /// What one more element in each row adds to the size of `variable`. It is zero if it is to be left as it is.
    pub fn bytes_per_element(&self, program: &Program, variable: VarId) -> u64 {
        let ty = &program[variable].ty;
        let is_free = !self.unsafe_to_pad.contains(&variable) && !program[variable].address_taken;
        match ty.row_length() {
            // Rows of an odd length start in different banks already.
            Some(length @ 2..) if is_free && length.is_multiple_of(2) => byte_size(program, ty) / length,
            _ => 0,
        }
    }
}

/// A search for the indices that may leave their rows.
struct Search<'a> {
    ranges: &'a Ranges,
    /// The variables that the enclosing `if`s have tested, each with the most that it can be.
    tested: Vec<(VarId, i128)>,
    overrun: FxHashSet<VarId>,
}

impl Search<'_> {
    fn body(&mut self, body: &[Stmt]) {
        for stmt in body {
            for expr in stmt.exprs() {
                expr.walk(&mut |part| self.check(part));
            }
            let depth = self.tested.len();
            if let StmtKind::If(condition, ..) = &stmt.kind {
                self.note_tests(condition);
            }
            for inner in stmt.bodies() {
                self.body(inner);
                self.tested.truncate(depth);
            }
        }
    }

    fn note_tests(&mut self, condition: &Expr) {
        match &condition.kind {
            ExprKind::Binary(BinaryOp::And, left, right) => {
                self.note_tests(left);
                self.note_tests(right);
            }
            ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), tested, bound) => {
                let most = self.range(bound).high.saturating_sub(i128::from(*op == BinaryOp::Lt));
                self.tested.extend(tested.variable().map(|variable| (variable, most)));
            }
            _ => {}
        }
    }

    fn check(&mut self, expr: &Expr) {
        let ExprKind::Index(row, index) = &expr.kind else { return };
        let is_row_of_several = matches!(row.kind, ExprKind::Index(..)) && !expr.ty.is_array();
        let (Some(length), true) = (row.ty.row_length(), is_row_of_several) else { return };
        if !self.range(index).lies_within(Interval { low: 0, high: i128::from(length) - 1 }) {
            self.overrun.extend(row.indexed_variable());
        }
    }

    fn range(&self, expr: &Expr) -> Interval {
        Interval::of(expr, &|variable| {
            let mut range = self.ranges.of_variable(variable)?;
            for &(_, most) in self.tested.iter().filter(|(tested, _)| *tested == variable) {
                range.high = range.high.min(most).max(range.low);
            }
            Some(range)
        })
    }
}
