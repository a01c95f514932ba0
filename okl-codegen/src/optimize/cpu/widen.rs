//! Computes indices in 64 bits where a compiler could not otherwise see that they are consecutive.
//!
//! ```text
//! const unsigned i = first + lane;        const unsigned i = first + lane;
//! v[i] = u[i - 1];                   =>   v[(long)first + lane] = u[(long)first + lane - 1];
//! ```
//!
//! A compiler must allow for an iterator that wraps around if it is unsigned, shorter than `int`, or cut down from a
//! `long` counter, and so it gathers. Lowering knows that an iterator never wraps, and what range it lies in. An index
//! is widened only if no operation between the iterator and it can wrap either.

use okl_ir::Scalar;
use okl_ir::analysis::{Interval, Pointers, Uniformity};
use okl_ir::operator::BinaryOp::{Add, Mul, Sub};
use okl_ir::query::is_innermost;
use okl_ir::tree::{Body, Counted, Expr, ExprKind, Program, StmtKind, SubKernel, VarId};
use rustc_hash::FxHashMap;

pub fn widen_indices(program: &Program, pointers: &Pointers, sub_kernel: &mut SubKernel) {
    if sub_kernel.iterators.is_empty() {
        return;
    }
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Counted(counted) = &mut stmt.kind
            && is_innermost(counted)
        {
            let uniformity = Uniformity::of_loop(program, pointers, counted);
            widen_in_loop(counted, &uniformity, &sub_kernel.iterators);
        }
    });
}

/// `iterators` has the range of each iterator that a compiler cannot follow.
fn widen_in_loop(counted: &mut Counted, uniformity: &Uniformity, iterators: &FxHashMap<VarId, Interval>) {
    let mut widener = Widener { iterators, wide_values: FxHashMap::default() };
    counted.body.walk_stmts(&mut |stmt| {
        if let StmtKind::Declare(variable, Some(init)) = &stmt.kind
            && uniformity.is_defined(*variable)
        {
            widener.learn(*variable, init, counted.counter);
        }
    });
    if !widener.wide_values.is_empty() {
        counted.body.rewrite_exprs(&mut |expr| widener.rewrite(expr));
    }
}

struct Widener<'a> {
    iterators: &'a FxHashMap<VarId, Interval>,
    /// The value, as a `long`, of each of the loop's iterators and of each local that follows exactly from one.
    wide_values: FxHashMap<VarId, Expr>,
}

impl Widener<'_> {
    fn learn(&mut self, variable: VarId, init: &Expr, counter: VarId) {
        if self.iterators.contains_key(&variable) && init.mentions(counter) {
            self.wide_values.insert(variable, without_wrapping(init, counter));
        } else if let Some(wide) = self.widened(init) {
            self.wide_values.insert(variable, wide);
        }
    }

    /// Widens the operand of `expr` that the machine would extend to 64 bits anyway.
    fn rewrite(&self, expr: &mut Expr) {
        let is_wide = is_wide_integer(expr);
        let is_pointer = expr.ty.is_pointer();
        let operand = match &mut expr.kind {
            ExprKind::Index(_, index) => index,
            ExprKind::Binary(Add | Sub, _, offset) if is_pointer => offset,
            ExprKind::Convert(value) | ExprKind::Cast(value) if is_wide => value,
            _ => return,
        };
        if let Some(wide) = self.widened(operand) {
            **operand = wide;
        }
    }

    /// `expr` as a `long`, if it is a narrower integer that follows exactly from an iterator.
    fn widened(&self, expr: &Expr) -> Option<Expr> {
        if !expr.ty.is_integer() || is_wide_integer(expr) || !self.follows_iterator(expr) {
            return None;
        }
        self.exact_value(expr)
    }

    fn follows_iterator(&self, expr: &Expr) -> bool {
        expr.any(&mut |part| part.variable().is_some_and(|variable| self.wide_values.contains_key(&variable)))
    }

    fn exact_value(&self, expr: &Expr) -> Option<Expr> {
        let is_exact = || Interval::is_exact(expr, &|variable| self.iterators.get(&variable).copied());
        match &expr.kind {
            _ if !expr.ty.is_integer() => None,
            ExprKind::Variable(variable) if let Some(wide) = self.wide_values.get(variable) => Some(wide.clone()),
            _ if !self.follows_iterator(expr) => Some(expr.clone().cast(Scalar::I64)),
            ExprKind::Binary(op @ (Add | Sub | Mul), left, right) if is_exact() => {
                Some(self.exact_value(left)?.binary(*op, self.exact_value(right)?))
            }
            ExprKind::Convert(value) | ExprKind::Cast(value) if is_exact() => self.exact_value(value),
            _ => None,
        }
    }
}

/// An iterator's initialiser as a `long`. Lowering writes it so that no operation on the counter wraps around.
fn without_wrapping(init: &Expr, counter: VarId) -> Expr {
    match &init.kind {
        _ if is_wide_integer(init) || !init.mentions(counter) => init.clone().cast(Scalar::I64),
        ExprKind::Convert(value) | ExprKind::Cast(value) => without_wrapping(value, counter),
        ExprKind::Binary(op, left, right) => {
            without_wrapping(left, counter).binary(*op, without_wrapping(right, counter))
        }
        _ => init.clone().cast(Scalar::I64),
    }
}

fn is_wide_integer(expr: &Expr) -> bool {
    matches!(expr.ty.scalar(), Some(Scalar::I64 | Scalar::U64))
}
