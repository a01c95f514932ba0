//! Uniformity: which values within an inner loop are the same in every lane, and which are affine in the lane's number.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Frame, Pointers, Root, Roots};
use crate::Scalar;
use crate::operator::BinaryOp;
use crate::query::{MAX_DEFINITION_NODES, is_exclusive, node_count};
use crate::tree::{Body, Counted, Expr, ExprKind, Loop, Program, Stmt, StmtKind, Storage, VarId};

/// How the values within one region depend on the lane.
#[derive(Clone)]
pub struct Uniformity<'a> {
    program: &'a Program,
    pointers: &'a Pointers,
    /// The loop's counter, if the region is one innermost loop.
    counter: Option<VarId>,
    region: Rc<Region>,
    /// The locals that the caller has said to be uniform.
    assumed_uniform: FxHashSet<VarId>,
    /// The definitions that follow from those assumptions.
    more_definitions: Definitions,
}

/// For each local that never changes and is arithmetic on the counter: its value, in terms of no other such local.
type Definitions = FxHashMap<VarId, Expr>;

/// The facts about a region, which all views of it share.
#[derive(Clone)]
struct Region {
    /// The variables that are declared within it.
    locals: FxHashSet<VarId>,
    written: Roots,
    definitions: Definitions,
}

impl<'a> Uniformity<'a> {
    /// Analyses any code that lanes run. The result knows no counter, so it finds no strides.
    pub fn of_region(program: &'a Program, pointers: &'a Pointers, body: &[Stmt]) -> Self {
        let region = Region {
            locals: body.declarations().into_iter().collect(),
            written: pointers.written_roots(program, body),
            definitions: Definitions::default(),
        };
        Self {
            program,
            pointers,
            counter: None,
            region: Rc::new(region),
            assumed_uniform: FxHashSet::default(),
            more_definitions: Definitions::default(),
        }
    }

    /// Analyses an innermost loop of lowered code, which writes no plain variable from outside it.
    pub fn of_loop(program: &'a Program, pointers: &'a Pointers, counted: &Counted) -> Self {
        let mut uniformity =
            Self { counter: Some(counted.counter), ..Self::of_region(program, pointers, &counted.body) };
        uniformity.learn_definitions(&counted.body);
        Rc::make_mut(&mut uniformity.region).definitions = std::mem::take(&mut uniformity.more_definitions);
        uniformity
    }

    /// The view from within a plain loop, supposing that it and the loops in it were the same in every lane.
    pub fn within(&self, serial: &Loop, iterator: VarId) -> Self {
        let mut view = self.clone();
        view.assume_uniform(iterator);
        serial.body.walk_stmts(&mut |stmt| {
            if let StmtKind::Loop(inner) = &stmt.kind {
                view.assumed_uniform.extend(inner.init.declarations());
            }
        });
        for stmt in serial.body.iter().filter(|stmt| !stmt.is_loop()) {
            view.learn_definitions(stmt.as_body());
        }
        view
    }

    /// Treats a local as if it were declared, and given its values, outside the region.
    pub fn assume_uniform(&mut self, variable: VarId) {
        self.assumed_uniform.insert(variable);
    }

    /// Whether the region may write `variable` after its declaration.
    pub fn is_written(&self, variable: VarId) -> bool {
        self.may_change(Root::Variable(variable))
    }

    /// Whether `variable` is a local that never changes, and whose initialiser [can be computed
    /// again](Self::is_recomputable).
    pub fn is_defined(&self, variable: VarId) -> bool {
        self.definition(variable).is_some()
    }

    /// Whether `stmt` declares such a local.
    pub fn is_definition(&self, stmt: &Stmt) -> bool {
        stmt.declared().is_some_and(|variable| self.is_defined(variable))
    }

    /// Whether `expr` has the same value in every lane, wherever in the region it stands. It may call helpers.
    pub fn has_one_value(&self, expr: &Expr) -> bool {
        let depends_on_lane = |part: &Expr| match &part.kind {
            ExprKind::Call(callee, _) if callee.builtin_effects().is_some_and(|it| it.depends_on_lane) => true,
            _ => part.is_foreign() || is_exclusive(self.program, part),
        };
        let mut varies = expr.any(&mut |part| depends_on_lane(part));
        self.pointers.expr_accesses(self.program, Frame::KERNEL, expr, &mut |access| {
            let is_local = access.root.variable().is_some_and(|variable| self.is_local(variable));
            varies |= access.writes() || is_local || self.may_change(access.root);
        });
        !varies
    }

    /// Whether `expr` has one value for all lanes, and can be computed before the loop.
    pub fn is_uniform(&self, expr: &Expr) -> bool {
        let names_lane = |part: &Expr| match part.variable() {
            Some(variable) => Some(variable) == self.counter || self.is_local(variable) || self.is_exclusive(variable),
            None => false,
        };
        if expr.any(&mut |part| is_opaque(part) || names_lane(part)) {
            return false;
        }
        let mut varies = false;
        self.pointers.expr_accesses(self.program, Frame::KERNEL, expr, &mut |access| {
            let is_lanes_own = access.root.variable().is_some_and(|variable| self.is_exclusive(variable));
            varies |= is_lanes_own || self.may_change(access.root);
        });
        !varies
    }

    /// Whether `expr` follows from the counter and uniform values alone, with no access to memory.
    pub fn is_recomputable(&self, expr: &Expr) -> bool {
        let is_obstacle = |part: &Expr| match part.kind {
            ExprKind::Variable(variable) => {
                Some(variable) != self.counter && !self.is_defined(variable) && !self.is_uniform(part)
            }
            ExprKind::Call(..) | ExprKind::Index(..) => true,
            _ => is_opaque(part) || part.is_indirection(),
        };
        !expr.any(&mut |part| is_obstacle(part))
    }

    /// How much a signed integer grows from each lane to the next, if that is a constant.
    pub fn stride(&self, expr: &Expr) -> Option<i128> {
        // Other types may wrap around.
        let scalar = expr.ty.scalar().filter(|scalar| matches!(scalar, Scalar::I32 | Scalar::I64))?;
        match &expr.kind {
            ExprKind::Variable(variable) if Some(*variable) == self.counter => Some(1),
            ExprKind::Variable(variable) if let Some(value) = self.definition(*variable) => self.stride(value),
            ExprKind::Binary(BinaryOp::Add, left, right) => self.stride(left)?.checked_add(self.stride(right)?),
            ExprKind::Binary(BinaryOp::Sub, left, right) => self.stride(left)?.checked_sub(self.stride(right)?),
            _ if self.is_uniform(expr) => Some(0),
            ExprKind::Binary(BinaryOp::Mul, left, right) => match self.program.fold_integer(left) {
                Some(factor) => self.stride(right)?.checked_mul(factor),
                None => self.stride(left)?.checked_mul(self.program.fold_integer(right)?),
            },
            ExprKind::Convert(inner) | ExprKind::Cast(inner) if inner.ty.scalar()? <= scalar => self.stride(inner),
            _ => None,
        }
    }

    /// The value that an expression with a [stride](Self::stride) has in lane zero, as a `long`.
    pub fn at_lane_zero(&self, expr: &Expr) -> Expr {
        let mut value = self.with_definitions_substituted(expr);
        value.rewrite(&mut |part| match &mut part.kind {
            ExprKind::Variable(variable) if Some(*variable) == self.counter => {
                *part = Expr::int(0).cast(part.ty.clone());
            }
            ExprKind::Binary(BinaryOp::Add, zero, other)
            | ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, other, zero)
                if zero.integer() == Some(0) =>
            {
                *part = other.take();
            }
            _ => *part = self.program.folded_integer(part.take()),
        });
        value.cast(Scalar::I64)
    }

    fn learn_definitions(&mut self, body: &[Stmt]) {
        body.walk_stmts(&mut |stmt| {
            let StmtKind::Declare(variable, Some(init)) = &stmt.kind else { return };
            if self.is_written(*variable) || init.ty.is_aggregate() || !self.is_recomputable(init) {
                return;
            }
            let value = self.with_definitions_substituted(init);
            if node_count(&value) <= MAX_DEFINITION_NODES {
                self.more_definitions.insert(*variable, value);
            }
        });
    }

    fn with_definitions_substituted(&self, expr: &Expr) -> Expr {
        let mut substituted = expr.clone();
        substituted.rewrite(&mut |part| {
            if let Some(value) = part.variable().and_then(|variable| self.definition(variable)) {
                *part = value.clone();
            }
        });
        substituted
    }

    fn definition(&self, variable: VarId) -> Option<&Expr> {
        self.more_definitions.get(&variable).or_else(|| self.region.definitions.get(&variable))
    }

    fn is_local(&self, variable: VarId) -> bool {
        self.region.locals.contains(&variable) && !self.assumed_uniform.contains(&variable)
    }

    fn is_exclusive(&self, variable: VarId) -> bool {
        self.program[variable].storage == Storage::Exclusive
    }

    fn may_change(&self, root: Root) -> bool {
        let is_assumed_uniform = root.variable().is_some_and(|variable| self.assumed_uniform.contains(&variable));
        !is_assumed_uniform && root.may_overlap_any(&self.region.written, self.program)
    }
}

/// Whether this node has an effect, or a value that the analysis does not follow.
fn is_opaque(part: &Expr) -> bool {
    match &part.kind {
        ExprKind::Call(callee, _) => !callee.is_pure_builtin(),
        ExprKind::Temporary(_) => true,
        _ => part.is_foreign() || part.written_place().is_some(),
    }
}
