//! Cuts an innermost loop in two.
//!
//! A local that a later piece needs is computed again there if that is mere arithmetic, and otherwise becomes an
//! array with an element for each lane.

use std::mem;

use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Optimizer;
use super::leaf::{Leaf, Variance};
use crate::schedule::{addressed_arrays, indexed_variable, with_elements};

/// What the arrays of one cut may take of the stack.
const MAX_ARRAY_BYTES: u128 = 16 << 10;

pub struct Cut {
    position: usize,
    recomputed: FxHashSet<VarId>,
    stored: Vec<VarId>,
}

/// What it takes to leave one statement in a loop of its own, after mere definitions.
pub enum Isolation {
    Done,
    /// The next step is a cut before the statement at this position.
    NeedsCut(usize),
    Impossible,
}

/// Where a loop can be cut, and at what cost. One walk over the loop answers for every position.
pub struct Cuts {
    /// For a cut before each statement: how many locals need an array, or `None` if the loop cannot be cut there.
    costs: Vec<Option<usize>>,
    /// How many of the first statements only define a value that can be computed again.
    leading_definitions: usize,
    locals: Vec<Local>,
}

/// A variable that one of the loop's own statements declares.
struct Local {
    variable: VarId,
    /// The positions of its declaration and of its last use.
    declared_at: usize,
    last_used_at: usize,
    is_recomputed: bool,
}

impl Cuts {
    pub fn of(program: &Program, leaf: &Leaf, variance: &Variance) -> Self {
        let body = &leaf.counted.body;
        let mut last_uses = FxHashMap::default();
        for (position, stmt) in body.iter().enumerate() {
            stmt.as_body().walk_exprs(&mut |expr| last_uses.extend(expr.variable().map(|used| (used, position))));
        }
        let addressed = addressed_arrays(body);
        let lanes = leaf.counted.count.integer().and_then(|lanes| u64::try_from(lanes).ok());
        let array_bytes = |variable: VarId| program.layout(&program[variable].ty)?.size.checked_mul(lanes?);

        let mut costs = vec![None; body.len()];
        let mut locals = Vec::new();
        // The sizes of the arrays that a cut at the current position needs, by the position of their last use.
        let mut live: FxHashMap<usize, Vec<u128>> = FxHashMap::default();
        let mut live_count = 0;
        let mut live_bytes = 0;
        for (position, stmt) in body.iter().enumerate() {
            if live_bytes <= MAX_ARRAY_BYTES {
                costs[position] = Some(live_count);
            }
            for bytes in live.remove(&position).unwrap_or_default() {
                live_count -= 1;
                live_bytes -= bytes;
            }
            if stmt.continues() {
                break;
            }
            let Some(variable) = stmt.declared() else { continue };
            // A pointer to a local could outlive the piece that declares it.
            if program[variable].address_taken || addressed.contains(&variable) {
                break;
            }
            let last_used_at = last_uses.get(&variable).copied().unwrap_or(position);
            let is_recomputed = variance.is_defined(variable);
            if !is_recomputed && last_used_at > position {
                let bytes = array_bytes(variable).unwrap_or(u64::MAX).into();
                live.entry(last_used_at).or_default().push(bytes);
                live_count += 1;
                live_bytes += bytes;
            }
            locals.push(Local { variable, declared_at: position, last_used_at, is_recomputed });
        }
        let is_definition = |stmt: &&Stmt| stmt.declared().is_some_and(|variable| variance.is_defined(variable));
        Self { costs, leading_definitions: body.iter().take_while(is_definition).count(), locals }
    }

    /// How many locals need an array if the loop is cut before the statement at `position`, if it can be.
    pub fn cost(&self, position: usize) -> Option<usize> {
        self.costs[position]
    }

    pub fn isolate(&self, position: usize) -> Isolation {
        let is_first = position <= self.leading_definitions;
        let is_last = position + 1 == self.costs.len();
        if !is_last && self.cost(position + 1).is_none() || !is_first && self.cost(position).is_none() {
            Isolation::Impossible
        } else if !is_first {
            Isolation::NeedsCut(position)
        } else if !is_last {
            Isolation::NeedsCut(position + 1)
        } else {
            Isolation::Done
        }
    }

    /// The cut before the statement at `position`, which must have a [cost](Self::cost).
    pub fn at(&self, position: usize) -> Cut {
        let mut cut = Cut { position, recomputed: FxHashSet::default(), stored: Vec::new() };
        for local in self.locals.iter().take_while(|local| local.declared_at < position) {
            if local.is_recomputed {
                cut.recomputed.insert(local.variable);
            } else if local.last_used_at >= position {
                cut.stored.push(local.variable);
            }
        }
        cut
    }
}

impl Optimizer<'_> {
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
