//! `@exclusive` variables that are the same along each row of lanes, such as the number of an element.
//!
//! ```text
//! @exclusive int e;                               int e[4];
//! @inner(1) j { @inner(0) i { e = ids[j]; } }  => @inner(1) j { e[j] = ids[j]; }
//! @inner(1) j { @inner(0) i { y[e][i] = 0; } }    @inner(1) j { @inner(0) i { y[e[j]][i] = 0; } }
//! ```
//!
//! With one copy for each row, such a variable no longer turns every access that it indexes into a gather. That is
//! allowed if its only assignment is hoisted out of a loop over a whole row.

use okl_ir::analysis::{Frame, Pointers, Root};
use okl_ir::query::{is_innermost, uses_exclusive_between_loops};
use okl_ir::tree::{Body, Expr, Program, Stmt, StmtKind, Storage, SubKernel, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Rows {
    /// The variables that might be the same along a row.
    candidates: FxHashSet<VarId>,
    /// Those that proved to be.
    accepted: FxHashSet<VarId>,
}

impl Rows {
    /// The candidates are numbers and pointers with one assignment. There are none unless the group has a constant
    /// size, and all innermost loops run along the first axis.
    pub fn find_candidates(program: &Program, pointers: &Pointers, sub_kernel: &SubKernel) -> Self {
        let mut rows = Self::default();
        let body = &sub_kernel.body;
        let mut crosses_rows = |stmt: &Stmt| stmt.counted().is_some_and(|it| it.axis() != 0 && is_innermost(it));
        if sub_kernel.static_lanes().is_none() || body.any_stmt(&mut crosses_rows) {
            return rows;
        }
        let mut writes: FxHashMap<Root, usize> = FxHashMap::default();
        pointers.body_accesses(program, Frame::KERNEL, body, &mut |access| {
            *writes.entry(access.root).or_default() += usize::from(access.writes());
        });
        body.walk_stmts(&mut |stmt| {
            let StmtKind::Declare(id, None) = stmt.kind else { return };
            let variable = &program[id];
            let is_simple = !variable.ty.is_aggregate() && !variable.address_taken;
            if variable.storage == Storage::Exclusive && is_simple && writes.get(&Root::Variable(id)) == Some(&1) {
                rows.candidates.insert(id);
            }
        });
        rows.reject_uses_between_loops(program, body);
        rows
    }

    fn reject_uses_between_loops(&mut self, program: &Program, body: &[Stmt]) {
        for stmt in body.iter().filter(|stmt| uses_exclusive_between_loops(program, stmt)) {
            let mut reject = |expr: &Expr| {
                if let Some(variable) = expr.variable() {
                    self.candidates.remove(&variable);
                }
            };
            if stmt.counted().is_some() {
                stmt.as_body().walk_exprs(&mut reject);
                continue;
            }
            for expr in stmt.exprs() {
                expr.walk(&mut reject);
            }
            for inner in stmt.bodies() {
                self.reject_uses_between_loops(program, inner);
            }
        }
    }

    pub fn has_candidates(&self) -> bool {
        !self.candidates.is_empty()
    }

    pub fn is_candidate(&self, variable: VarId) -> bool {
        self.candidates.contains(&variable)
    }

    /// Takes note that the assignment to `variable` has left its loop.
    pub fn accept(&mut self, program: &mut Program, variable: VarId) {
        program[variable].storage = Storage::Private;
        self.accepted.insert(variable);
    }

    /// Makes each accepted variable an array with an element for each row, if the group has several.
    pub fn store_by_row(&self, program: &mut Program, sub_kernel: &mut SubKernel) {
        let Some(lanes) = sub_kernel.static_lanes() else { return };
        let slowest_first: Vec<_> = [2, 1].into_iter().filter(|&axis| lanes[axis] != 1).collect();
        if slowest_first.is_empty() || self.accepted.is_empty() {
            return;
        }
        for &variable in &self.accepted {
            for &axis in slowest_first.iter().rev() {
                program[variable].ty = program[variable].ty.clone().array(lanes[axis]);
            }
        }
        self.index_by_row(program, &mut sub_kernel.body, &slowest_first, [None; 3]);
    }

    /// `counters` has the counter of the loop around `body` along each axis, where there is one.
    fn index_by_row(&self, program: &Program, body: &mut [Stmt], axes: &[usize], counters: [Option<VarId>; 3]) {
        let mut add_indices = |expr: &mut Expr| {
            let Some(variable) = expr.variable().filter(|variable| self.accepted.contains(variable)) else { return };
            *expr = program.use_of(variable);
            for &axis in axes {
                let row = counters[axis].map_or(Expr::int(0), |counter| program.use_of(counter));
                *expr = expr.take().index(row);
            }
        };
        for stmt in body {
            for expr in stmt.exprs_mut() {
                expr.rewrite(&mut add_indices);
            }
            let mut counters = counters;
            if let Some(counted) = stmt.counted() {
                counters[counted.axis()] = Some(counted.counter);
            }
            for inner in stmt.bodies_mut() {
                self.index_by_row(program, inner, axes, counters);
            }
        }
    }
}
