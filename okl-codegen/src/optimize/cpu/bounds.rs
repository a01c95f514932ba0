//! Finds the arrays of a scheduled group whose layout is free to change.

use okl_ir::analysis::{Interval, LoopHeader};
use okl_ir::query::addressed_arrays;
use okl_ir::tree::{Expr, ExprKind, InnerLoop, Program, Stmt, StmtKind, TypeKind, VarId};
use rustc_hash::FxHashMap;

/// The arrays that `body` declares outside its loops over lanes, with no initialiser.
pub fn group_arrays(program: &Program, body: &[Stmt]) -> Vec<VarId> {
    let mut arrays = Vec::new();
    for stmt in body {
        match &stmt.kind {
            StmtKind::Declare(variable, None) if program[*variable].ty.is_array() => arrays.push(*variable),
            StmtKind::Loop(serial) if matches!(serial.inner, Some(InnerLoop::Lanes { .. })) => {}
            _ => arrays.extend(stmt.bodies().flat_map(|inner| group_arrays(program, inner))),
        }
    }
    arrays
}

/// Those of them that are arrays of numbers, that no pointer reaches, and whose indices are sure to stay within their
/// rows. Kernels do run off the end of one row into the next on purpose.
pub fn rearrangeable_arrays(program: &Program, body: &[Stmt]) -> Vec<VarId> {
    let mut arrays = group_arrays(program, body);
    if arrays.is_empty() {
        return arrays;
    }
    let addressed = addressed_arrays(body);
    arrays.retain(|array| !addressed.contains(array) && program[*array].ty.innermost().scalar().is_some());
    Ranges { program, arrays: &mut arrays, known: FxHashMap::default() }.body(body);
    arrays
}

struct Ranges<'a> {
    program: &'a Program,
    arrays: &'a mut Vec<VarId>,
    known: FxHashMap<VarId, Interval>,
}

impl Ranges<'_> {
    fn body(&mut self, body: &[Stmt]) {
        for stmt in body {
            // Passes reuse a variable in several loops, so what was known of it goes first.
            let iterator = stmt.children().next().and_then(Stmt::declared).filter(|_| stmt.is_loop());
            for variable in stmt.declared().into_iter().chain(iterator) {
                self.known.remove(&variable);
            }
            for expr in stmt.exprs() {
                expr.walk(&mut |part| self.check(part));
            }
            match &stmt.kind {
                StmtKind::Declare(variable, Some(init)) if self.program[*variable].ty.is_const() => {
                    self.known.insert(*variable, self.range(init));
                }
                StmtKind::Loop(serial) => {
                    self.body(&serial.init);
                    if let Some(header) = LoopHeader::of(self.program, serial)
                        && self.range(&header.step).low > 0
                    {
                        let high = self.range(header.bound).high - i128::from(!header.is_inclusive);
                        self.known.insert(header.iterator, Interval { low: self.range(header.start).low, high });
                    }
                    self.body(&serial.body);
                }
                _ => stmt.bodies().for_each(|inner| self.body(inner)),
            }
        }
    }

    /// The first index needs no check, since it cannot leave the array in a correct kernel.
    fn check(&mut self, expr: &Expr) {
        let ExprKind::Index(row, index) = &expr.kind else { return };
        let TypeKind::Array(_, Some(length)) = row.ty.kind else { return };
        if row.variable().is_none() && !self.range(index).lies_within(Interval { low: 0, high: i128::from(length) - 1 })
        {
            self.arrays.retain(|&array| Some(array) != expr.indexed_variable());
        }
    }

    fn range(&self, expr: &Expr) -> Interval {
        Interval::of(expr, &|variable| self.known.get(&variable).copied())
    }
}
