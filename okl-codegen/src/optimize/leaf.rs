//! An innermost loop, and how the values within it depend on the lane.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::{Frame, Pointers, Root, Roots};
use okl_ir::library::Shape;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Callee, Counted, Expr, ExprKind, Loop, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Optimizer;
use crate::lower::end_of;
use crate::query::{MAX_DEFINITION_NODES, is_exclusive, node_count};

pub struct Leaf {
    pub counted: Counted,
    pub span: Span,
}

impl Leaf {
    pub fn into_stmt(self) -> Stmt {
        Stmt::new(StmtKind::Counted(Box::new(self.counted)), self.span)
    }

    /// The same lanes, doing something else.
    pub fn with_body(&self, body: Vec<Stmt>) -> Self {
        let Counted { role, counter, count, first, limit, strided, hints, body: _ } = &self.counted;
        let (count, first, limit, hints) = (count.clone(), first.clone(), limit.clone(), hints.clone());
        Self {
            counted: Counted { role: *role, counter: *counter, count, first, limit, strided: *strided, hints, body },
            span: self.span,
        }
    }

    /// The condition for at least one lane to run, unless that is sure.
    pub fn runs_if(&self, program: &Program) -> Option<Expr> {
        let runs = self.counted.first.clone().unwrap_or(Expr::int(0)).binary(BinaryOp::Lt, end_of(&self.counted));
        Some(runs).filter(|runs| !program.fold(runs).is_some_and(|runs| runs.is_true()))
    }

    /// Opens blocks, and turns `if (done) continue;` into a condition on the rest.
    pub fn simplify(&mut self) {
        let mut waiting = mem::take(&mut self.counted.body);
        waiting.reverse();
        while let Some(stmt) = waiting.pop() {
            match stmt.kind {
                StmtKind::Block(inner) => waiting.extend(inner.into_iter().rev()),
                StmtKind::If(done, then, otherwise)
                    if otherwise.is_empty() && matches!(then[..], [Stmt { kind: StmtKind::Continue, .. }]) =>
                {
                    self.counted.body.push(Stmt::when(negated(done), waiting.drain(..).rev().collect(), stmt.span));
                }
                kind => self.counted.body.push(Stmt::new(kind, stmt.span)),
            }
        }
    }
}

fn negated(condition: Expr) -> Expr {
    use BinaryOp::{And, Eq, Ge, Gt, Le, Lt, Ne, Or};
    let opposite = |op| {
        [(Lt, Ge), (Ge, Lt), (Gt, Le), (Le, Gt), (Ne, Eq)].into_iter().find(|pair| pair.0 == op).map(|pair| pair.1)
    };
    match condition.kind {
        ExprKind::Binary(Or, left, right) => negated(*left).binary(And, negated(*right)),
        ExprKind::Binary(op, left, right)
            if left.ty.is_integer()
                && let Some(opposite) = opposite(op) =>
        {
            left.binary(opposite, *right)
        }
        ExprKind::Unary(UnaryOp::Not, inner) => *inner,
        _ => condition.unary(UnaryOp::Not),
    }
}

/// What varies from lane to lane. Lowering has seen to it that a loop writes no plain variable from outside it.
#[derive(Clone)]
pub struct Variance<'a> {
    program: &'a Program,
    pointers: &'a Pointers,
    counter: VarId,
    /// Declared within the loop.
    pub locals: FxHashSet<VarId>,
    written: Roots,
    /// The locals that are arithmetic on the counter and never change, in terms of no other local.
    definitions: FxHashMap<VarId, Expr>,
}

impl Optimizer<'_> {
    pub(super) fn variance(&self, leaf: &Leaf) -> Variance<'_> {
        let (program, pointers, body) = (&*self.program, &*self.pointers, &leaf.counted.body);
        let written = pointers
            .accesses(program, body)
            .iter()
            .filter(|access| access.writes())
            .map(|access| access.root)
            .collect();
        let locals = body.declarations().into_iter().collect();
        let mut variance = Variance {
            program,
            pointers,
            counter: leaf.counted.counter,
            locals,
            written,
            definitions: FxHashMap::default(),
        };
        variance.learn(body);
        variance
    }
}

impl Variance<'_> {
    fn learn(&mut self, body: &[Stmt]) {
        body.walk_stmts(&mut |stmt| {
            if let StmtKind::Declare(variable, Some(init)) = &stmt.kind
                && !self.is_written(*variable)
                && !init.ty.is_aggregate()
                && self.is_recomputable(init)
            {
                let value = self.resolved(init);
                self.definitions.extend((node_count(&value) <= MAX_DEFINITION_NODES).then_some((*variable, value)));
            }
        });
    }

    /// For the body of a plain loop, if it and the loops within it were the same in every lane.
    pub fn within(&self, serial: &Loop, iterator: VarId) -> Self {
        let (mut variance, mut iterators) = (self.clone(), vec![iterator]);
        serial.body.walk_stmts(&mut |stmt| {
            if let StmtKind::Loop(inner) = &stmt.kind {
                iterators.extend(inner.init.declarations());
            }
        });
        for iterator in iterators {
            variance.locals.remove(&iterator);
            variance.written.remove(&Root::Variable(iterator));
        }
        serial.body.iter().filter(|stmt| !stmt.is_loop()).for_each(|stmt| variance.learn(stmt.as_body()));
        variance
    }

    pub fn is_written(&self, variable: VarId) -> bool {
        self.written.contains(&Root::Variable(variable))
    }

    pub fn is_defined(&self, variable: VarId) -> bool {
        self.definitions.contains_key(&variable)
    }

    /// Whether `expr` has one value for all lanes, and has it already before the loop.
    pub fn is_uniform(&self, expr: &Expr) -> bool {
        let varies = |variable| variable == self.counter || self.locals.contains(&variable);
        let mut is_uniform = !expr.any(&mut |part| {
            is_opaque(part) || is_exclusive(self.program, part) || part.variable().is_some_and(varies)
        });
        self.pointers.expr_accesses(self.program, Frame::KERNEL, expr, &mut |access| {
            let is_own =
                access.root.variable().is_some_and(|variable| self.program[variable].storage == Storage::Exclusive);
            let is_changed = self.written.iter().any(|root| root.may_overlap(access.root, self.program));
            is_uniform &= !is_own && !is_changed;
        });
        is_uniform
    }

    /// Whether `expr` follows from the counter and uniform values alone, with no access to memory.
    pub fn is_recomputable(&self, expr: &Expr) -> bool {
        !expr.any(&mut |part| match part.variable() {
            Some(variable) => variable != self.counter && !self.is_defined(variable) && !self.is_uniform(part),
            None => {
                is_opaque(part)
                    || part.is_indirection()
                    || matches!(part.kind, ExprKind::Call(..) | ExprKind::Index(..))
            }
        })
    }

    fn resolved(&self, expr: &Expr) -> Expr {
        let mut resolved = expr.clone();
        resolved.rewrite(&mut |part| {
            if let Some(value) = part.variable().and_then(|variable| self.definitions.get(&variable)) {
                *part = value.clone();
            }
        });
        resolved
    }

    /// How much a signed integer grows from each lane to the next, if that is constant.
    pub fn stride(&self, expr: &Expr) -> Option<i128> {
        let stride = |operand| self.stride(operand);
        let scalar =
            expr.ty.scalar().filter(|scalar| !scalar.is_float() && scalar.is_signed() && scalar.size() >= 4)?;
        match &expr.kind {
            ExprKind::Variable(variable) if *variable == self.counter => Some(1),
            ExprKind::Variable(variable) if self.is_defined(*variable) => stride(&self.definitions[variable]),
            ExprKind::Binary(BinaryOp::Add, left, right) => stride(left)?.checked_add(stride(right)?),
            ExprKind::Binary(BinaryOp::Sub, left, right) => stride(left)?.checked_sub(stride(right)?),
            _ if self.is_uniform(expr) => Some(0),
            ExprKind::Binary(BinaryOp::Mul, left, right) => {
                let scaled = |varying, factor| stride(varying)?.checked_mul(self.program.fold_integer(factor)?);
                if self.program.fold(left).is_some() { scaled(right, left) } else { scaled(left, right) }
            }
            ExprKind::Convert(inner) | ExprKind::Cast(inner)
                if inner.ty.scalar().is_some_and(|from| from <= scalar) =>
            {
                stride(inner)
            }
            _ => None,
        }
    }

    /// The value that an expression with a stride has in lane zero, as a `long`.
    pub fn at_lane_zero(&self, expr: &Expr) -> Expr {
        let mut value = self.resolved(expr);
        value.rewrite(&mut |part| match &mut part.kind {
            ExprKind::Variable(variable) if *variable == self.counter => *part = Expr::int(0).cast(part.ty.clone()),
            ExprKind::Binary(BinaryOp::Add, zero, other)
            | ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, other, zero)
                if zero.integer() == Some(0) =>
            {
                *part = other.take();
            }
            _ => *part = folded(self.program, part.take()),
        });
        value.cast(Scalar::I64)
    }
}

/// Whether this node has an effect, or a value that we cannot follow.
fn is_opaque(part: &Expr) -> bool {
    let is_pure = |callee: &Callee| matches!(callee, Callee::Math(math) if !matches!(math.shape(), Shape::Split(_)));
    let is_call = matches!(&part.kind, ExprKind::Call(callee, _) if !is_pure(callee));
    is_call || part.is_foreign() || part.written_place().is_some() || matches!(part.kind, ExprKind::Temporary(_))
}

/// Whether computing `expr` where the source does not could crash.
pub fn may_fault(expr: &Expr) -> bool {
    expr.any(&mut |part| match &part.kind {
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => {
            divisor.ty.is_integer() && divisor.integer().is_none_or(|value| value <= 0)
        }
        kind => part.is_indirection() || matches!(kind, ExprKind::Index(..)),
    })
}

pub fn folded(program: &Program, expr: Expr) -> Expr {
    program.fold(&expr).filter(|_| expr.ty.is_integer()).map_or(expr, Expr::from)
}
