//! Moves what is the same in every lane out of the loop, so that other passes and the compiler can see that it is.
//!
//! That includes an `@exclusive` variable such as an element's number, which then needs just one copy for each row of
//! lanes, and no longer turns every access that it indexes into a gather.

use std::mem;

use okl_ir::analysis::Root;
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, Storage, Type, VarId};
use rustc_hash::FxHashMap;

use super::leaf::Leaf;
use super::{Optimizer, Rewritten};
use crate::lower::Block;
use crate::query::{is_innermost, mentions, uses_exclusive_between_loops};

impl Optimizer<'_> {
    pub(super) fn hoist(&mut self, mut leaf: Leaf) -> Rewritten {
        let mut hoisted = Vec::new();
        loop {
            let (positions, rows) = self.hoistable(&leaf);
            if positions.is_empty() {
                break;
            }
            for (position, stmt) in mem::take(&mut leaf.counted.body).into_iter().enumerate() {
                if positions.contains(&position) { hoisted.push(stmt) } else { leaf.counted.body.push(stmt) }
            }
            rows.iter().for_each(|&variable| self.program[variable].storage = Storage::Private);
            self.row_variables.extend(rows);
        }
        if hoisted.is_empty() {
            return Err(Box::new(leaf));
        }
        let (runs, span) = (leaf.runs_if(self.program), leaf.span);
        hoisted.extend(self.leaf(leaf));
        Ok(vec![match runs {
            Some(runs) => Stmt::when(runs, hoisted, span),
            None => Stmt::new(StmtKind::Block(hoisted), span),
        }])
    }

    /// The positions of the statements, and the `@exclusive` variables that they assign.
    fn hoistable(&self, leaf: &Leaf) -> (Vec<usize>, Vec<VarId>) {
        let (mut variance, counted) = (self.variance(leaf), &leaf.counted);
        let is_whole_row = counted.count.literal().is_some() && counted.first.is_none() && counted.limit.is_none();
        let (mut positions, mut rows) = (Vec::new(), Vec::new());
        for (position, stmt) in counted.body.iter().enumerate().take_while(|(_, stmt)| !stmt.continues()) {
            match &stmt.kind {
                StmtKind::Declare(variable, Some(init))
                    if !variance.is_written(*variable) && variance.is_uniform(init) =>
                {
                    variance.locals.remove(variable);
                    positions.push(position);
                }
                StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. }) if is_whole_row => {
                    let is_ready = |variable: &VarId| {
                        self.row_candidates.contains(variable) && !mentions(&counted.body[..position], *variable)
                    };
                    if let Some(variable) = target.variable().filter(is_ready).filter(|_| variance.is_uniform(value)) {
                        positions.push(position);
                        rows.push(variable);
                    }
                }
                _ => {}
            }
        }
        (positions, rows)
    }

    /// They are numbers or pointers with one assignment, in a block whose innermost loops all run along the first axis.
    pub(super) fn find_row_candidates(&mut self, block: &Block) {
        let is_across = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Counted(counted) if is_innermost(counted) && counted.axis() != 0);
        if block.static_lanes().is_none() || block.body.any_stmt(&mut |stmt| is_across(stmt)) {
            return;
        }
        let mut writes: FxHashMap<Root, usize> = FxHashMap::default();
        for access in self.pointers.accesses(self.program, &block.body).iter().filter(|access| access.writes()) {
            *writes.entry(access.root).or_default() += 1;
        }
        block.body.walk_stmts(&mut |stmt| {
            if let StmtKind::Declare(id, None) = stmt.kind {
                let variable = &self.program[id];
                let is_simple =
                    variable.storage == Storage::Exclusive && !variable.ty.is_aggregate() && !variable.address_taken;
                self.row_candidates.extend((is_simple && writes.get(&Root::Variable(id)) == Some(&1)).then_some(id));
            }
        });
        self.reject_uses_between_loops(&block.body);
    }

    fn reject_uses_between_loops(&mut self, body: &[Stmt]) {
        for stmt in body {
            let mut reject = |expr: &Expr| _ = expr.variable().map(|variable| self.row_candidates.remove(&variable));
            match stmt.kind {
                _ if !uses_exclusive_between_loops(self.program, stmt) => {}
                StmtKind::Counted(_) => stmt.as_body().walk_exprs(&mut reject),
                _ => {
                    stmt.exprs().for_each(|own| own.walk(&mut reject));
                    stmt.bodies().for_each(|inner| self.reject_uses_between_loops(inner));
                }
            }
        }
    }

    /// Makes each variable that is the same along a row an array with an element for each row.
    pub(super) fn store_by_row(&mut self, block: &mut Block) {
        let axes: Vec<_> =
            block.static_lanes().into_iter().flatten().enumerate().skip(1).filter(|&(_, lanes)| lanes != 1).collect();
        for &variable in &self.row_variables {
            self.program[variable].ty =
                axes.iter().map(|&(_, lanes)| lanes).fold(self.program[variable].ty.clone(), Type::array);
        }
        if !axes.is_empty() && !self.row_variables.is_empty() {
            let axes: Vec<_> = axes.into_iter().rev().map(|(axis, _)| axis).collect();
            index_by_row(self.program, &mut block.body, &self.row_variables, &axes, [None; 3]);
        }
    }
}

fn index_by_row(
    program: &Program,
    body: &mut [Stmt],
    variables: &[VarId],
    axes: &[usize],
    counters: [Option<VarId>; 3],
) {
    for stmt in body {
        let number = |&axis: &usize| counters[axis].map_or(Expr::int(0), |counter| program.use_of(counter));
        for own in stmt.exprs_mut() {
            own.rewrite(&mut |expr| {
                if let Some(variable) = expr.variable().filter(|variable| variables.contains(variable)) {
                    *expr = axes.iter().map(number).fold(program.use_of(variable), Expr::index);
                }
            });
        }
        let mut counters = counters;
        if let StmtKind::Counted(counted) = &stmt.kind {
            counters[counted.axis()] = Some(counted.counter);
        }
        stmt.bodies_mut().for_each(|inner| index_by_row(program, inner, variables, axes, counters));
    }
}
