//! Cuts an innermost loop in two.
//!
//! A local that a later piece needs is computed again there if that is mere arithmetic, and otherwise becomes an
//! array with an element for each lane.

use std::mem;

use okl_ir::tree::{Body, Expr, ExprKind, Stmt, StmtKind, VarId};
use rustc_hash::FxHashSet;

use super::Optimizer;
use super::leaf::{Leaf, Variance};
use crate::query::mentions;
use crate::schedule::{addressed_arrays, indexed_variable, with_elements};

/// What the arrays of one cut may take of the stack.
const MAX_ARRAY_BYTES: u64 = 16 << 10;

pub struct Cut {
    position: usize,
    recomputed: FxHashSet<VarId>,
    stored: Vec<VarId>,
}

impl Cut {
    /// How many locals need an array.
    pub fn cost(&self) -> usize {
        self.stored.len()
    }
}

impl Optimizer<'_> {
    /// The next cut that it takes to leave the statement at `position` in a loop of its own, after mere definitions.
    /// `Ok` if it is there already.
    pub(super) fn isolate(&self, leaf: &Leaf, variance: &Variance, position: usize) -> Result<(), Option<Cut>> {
        let body = &leaf.counted.body;
        if !body[..position].iter().all(|stmt| stmt.declared().is_some_and(|variable| variance.is_defined(variable))) {
            return Err(self
                .plan_cut(leaf, variance, position)
                .filter(|_| position + 1 == body.len() || self.plan_cut(leaf, variance, position + 1).is_some()));
        }
        if position + 1 == body.len() { Ok(()) } else { Err(self.plan_cut(leaf, variance, position + 1)) }
    }

    /// A cut just before the statement at `position`, if one is possible.
    pub(super) fn plan_cut(&self, leaf: &Leaf, variance: &Variance, position: usize) -> Option<Cut> {
        let (before, later) = leaf.counted.body.split_at(position);
        if before.iter().any(Stmt::continues) {
            return None;
        }
        let (recomputed, mut stored): (Vec<_>, Vec<_>) =
            before.iter().filter_map(Stmt::declared).partition(|&variable| variance.is_defined(variable));
        let addressed = addressed_arrays(&leaf.counted.body);
        // A pointer to a local could outlive the piece that declares it.
        if stored
            .iter()
            .chain(&recomputed)
            .any(|variable| self.program[*variable].address_taken || addressed.contains(variable))
        {
            return None;
        }
        stored.retain(|&variable| mentions(later, variable));
        let bytes = stored.iter().try_fold(0, |bytes: u64, &variable| {
            let (size, lanes) = (
                self.program.layout(&self.program[variable].ty)?.size,
                u64::try_from(leaf.counted.count.integer()?).ok()?,
            );
            bytes.checked_add(size.checked_mul(lanes)?)
        })?;
        (bytes <= MAX_ARRAY_BYTES).then(|| Cut { position, recomputed: recomputed.into_iter().collect(), stored })
    }

    /// Gives the statements that take the loop's place, with both pieces optimised in turn.
    pub(super) fn cut(&mut self, mut leaf: Leaf, cut: Cut) -> Vec<Stmt> {
        let mut before = mem::take(&mut leaf.counted.body);
        let after = before.split_off(cut.position);
        let is_recomputed = |stmt: &Stmt| stmt.declared().is_some_and(|variable| cut.recomputed.contains(&variable));
        let definitions: Vec<_> = before.iter().filter(|stmt| is_recomputed(stmt)).cloned().collect();
        let assign = |stmt: Stmt| match stmt.kind {
            StmtKind::Declare(variable, init) if cut.stored.contains(&variable) => {
                init.map(|init| self.program.initializer_as_assignment(variable, init))
            }
            _ => Some(stmt),
        };
        let before: Vec<_> = before.into_iter().filter(|stmt| !is_recomputed(stmt)).filter_map(assign).collect();
        let mut pieces = [before, after].map(|body| leaf.with_body(with_definitions(&definitions, body)));
        let (lanes, mut declarations) = (leaf.counted.count.integer().unwrap_or(1).max(1) as u64, Vec::new());
        for variable in cut.stored {
            let array = self.program.copy_variable(variable);
            self.program[array].ty =
                with_elements(&self.program[variable].ty.mutable(), &|element| element.array(lanes));
            declarations.push(Stmt::declare(array, None, leaf.span));
            let (array, lane) = (self.program.use_of(array), self.program.use_of(leaf.counted.counter));
            for piece in &mut pieces {
                piece.counted.body.rewrite_stmts(&mut |stmt| {
                    stmt.exprs_mut().for_each(|expr| store_by_lane(expr, variable, &array, &lane))
                });
            }
        }
        pieces.iter().for_each(|piece| self.pointers.update(self.program, &piece.counted.body));
        declarations.extend(pieces.into_iter().flat_map(|piece| self.leaf(piece)));
        declarations
    }
}

/// `body`, after those of `definitions` that it needs.
pub fn with_definitions(definitions: &[Stmt], mut body: Vec<Stmt>) -> Vec<Stmt> {
    let mut used = FxHashSet::default();
    body.walk_exprs(&mut |expr| used.extend(expr.variable()));
    let mut needed = Vec::new();
    for definition in definitions.iter().rev() {
        if definition.declared().is_some_and(|variable| used.contains(&variable)) {
            definition.as_body().walk_exprs(&mut |expr| used.extend(expr.variable()));
            needed.push(definition.clone());
        }
    }
    body.splice(0..0, needed.into_iter().rev());
    body
}

fn store_by_lane(expr: &mut Expr, variable: VarId, array: &Expr, lane: &Expr) {
    fn reindexed(element: Expr, variable: VarId, array: &Expr, lane: &Expr) -> Expr {
        let ExprKind::Index(base, mut index) = element.kind else { return array.clone() };
        store_by_lane(&mut index, variable, array, lane);
        reindexed(*base, variable, array, lane).index(*index)
    }
    if indexed_variable(expr) == Some(variable) {
        *expr = reindexed(expr.take(), variable, array, lane).index(lane.clone());
    } else {
        expr.operands_mut().for_each(|operand| store_by_lane(operand, variable, array, lane));
    }
}
