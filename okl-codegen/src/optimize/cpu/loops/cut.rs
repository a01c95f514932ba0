//! Cuts an innermost loop in two, for the rewrites that need a statement in a loop of its own.
//!
//! ```text
//! @inner t {                             float v[64];
//!   const int i = 64 * g + t;            @inner t { const int i = 64 * g + t; v[t] = x[i]; }
//!   const float v = x[i];           =>   @inner t { const int i = 64 * g + t; y[i] = v[t]; }
//!   y[i] = v;
//! }
//! ```
//!
//! A local that the later piece needs is computed again there if that is mere arithmetic, and otherwise becomes an array
//! with an element for each lane. A cut is allowed unless a `continue`, or a local whose address is taken, comes before it.

use okl_ir::analysis::{Pointers, Uniformity};
use okl_ir::query::addressed_arrays;
use okl_ir::tree::{Body, Counted, Expr, ExprKind, Program, Stmt, StmtKind, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::leaf::Leaf;

/// What the arrays of one cut may take of the stack.
const MAX_ARRAY_BYTES: u128 = 16 << 10;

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
    pub fn of(program: &Program, counted: &Counted, uniformity: &Uniformity) -> Self {
        let body = &counted.body;
        let mut last_uses = FxHashMap::default();
        for (position, stmt) in body.iter().enumerate() {
            stmt.as_body().walk_exprs(&mut |expr| last_uses.extend(expr.variable().map(|used| (used, position))));
        }
        let addressed = addressed_arrays(body);
        let lanes = counted.count.integer().and_then(|lanes| u64::try_from(lanes).ok());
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
            let is_recomputed = uniformity.is_defined(variable);
            if !is_recomputed && last_used_at > position {
                let bytes = array_bytes(variable).unwrap_or(u64::MAX).into();
                live.entry(last_used_at).or_default().push(bytes);
                live_count += 1;
                live_bytes += bytes;
            }
            locals.push(Local { variable, declared_at: position, last_used_at, is_recomputed });
        }
        let leading_definitions = body.iter().take_while(|stmt| uniformity.is_definition(stmt)).count();
        Self { costs, leading_definitions, locals }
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

/// A cut that has been chosen.
pub struct Cut {
    /// The position of the first statement of the later piece.
    position: usize,
    /// The locals of the earlier piece that each piece computes for itself.
    recomputed: FxHashSet<VarId>,
    /// Those that become arrays.
    stored: Vec<VarId>,
}

impl Cut {
    /// Takes the body out of `leaf`, and gives the statements that take the loop's place.
    pub fn apply(self, program: &mut Program, pointers: &mut Pointers, leaf: &mut Leaf) -> Vec<Stmt> {
        let later = leaf.counted.body.split_off(self.position);
        let mut definitions = Vec::new();
        let mut earlier = Vec::new();
        let is_stored: FxHashSet<_> = self.stored.iter().collect();
        for stmt in leaf.counted.body.drain(..) {
            match stmt.kind {
                StmtKind::Declare(variable, _) if self.recomputed.contains(&variable) => definitions.push(stmt),
                StmtKind::Declare(variable, init) if is_stored.contains(&variable) => {
                    earlier.extend(init.map(|init| program.initializer_as_assignment(variable, init)));
                }
                _ => earlier.push(stmt),
            }
        }

        let lanes = leaf.counted.count.integer().unwrap_or(1).max(1) as u64;
        let mut statements = Vec::new();
        let mut arrays = FxHashMap::default();
        for &variable in &self.stored {
            let array = program.copy_variable(variable);
            program[array].ty = program[variable].ty.mutable().with_elements(&|element| element.array(lanes));
            statements.push(Stmt::declare(array, None, leaf.span));
            arrays.insert(variable, program.use_of(array));
        }
        let by_lane = ByLane { arrays, lane: program.use_of(leaf.counted.counter) };
        for piece in [earlier, later] {
            leaf.counted.body = with_definitions(&definitions, piece);
            leaf.counted.body.rewrite_roots(&mut |expr| by_lane.replace(expr));
            pointers.update(program, &leaf.counted.body);
            statements.push(leaf.take().into_stmt());
        }
        statements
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

/// Replaces locals with elements of the arrays that stand for them. The lane is the last index.
struct ByLane {
    arrays: FxHashMap<VarId, Expr>,
    lane: Expr,
}

impl ByLane {
    fn replace(&self, expr: &mut Expr) {
        if let Some(array) = expr.indexed_variable().and_then(|variable| self.arrays.get(&variable)) {
            *expr = self.reindexed(expr.take(), array).index(self.lane.clone());
            return;
        }
        for operand in expr.operands_mut() {
            self.replace(operand);
        }
    }

    /// The indices of `element`, applied to `array`.
    fn reindexed(&self, element: Expr, array: &Expr) -> Expr {
        let ExprKind::Index(base, mut index) = element.kind else { return array.clone() };
        self.replace(&mut index);
        self.reindexed(*base, array).index(*index)
    }
}
