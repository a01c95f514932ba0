//! Atomic updates that may be combined with others or put off, since nothing uses their results.

use okl_ir::Scalar;
use okl_ir::analysis::{AccessKind, Frame, Pointers, Root, Roots};
use okl_ir::constant::Constant;
use okl_ir::library::Math;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::tree::{AtomicOp, Body, Callee, Expr, ExprKind, Program, Stmt, StmtKind};

/// An operation that may be regrouped. Sums of reals then change by rounding, as they do with the order of updates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Combiner {
    Sum,
    Min,
    Max,
}

/// An atomic update whose result is unused.
#[derive(Clone)]
pub struct Update {
    pub combiner: Combiner,
    pub address: Expr,
    /// The operand, in the type of the place.
    pub value: Expr,
    /// The type of the place.
    pub scalar: Scalar,
}

impl Update {
    pub fn of(stmt: &Stmt) -> Option<Self> {
        let StmtKind::Expr(call) = &stmt.kind else { return None };
        let ExprKind::Call(Callee::Atomic(op), arguments) = &call.kind else { return None };
        let [address, operand] = &arguments[..] else { return None };
        let scalar = call.ty.scalar().filter(|scalar| scalar.size() >= 4)?;

        // Adding a real to an integer rounds each time, so those updates cannot be regrouped.
        let is_summable = scalar.is_float() || operand.ty.is_integer();
        let has_own_type = operand.ty.scalar() == Some(scalar);
        let combiner = match op {
            AtomicOp::Binary(BinaryOp::Add | BinaryOp::Sub) if is_summable => Combiner::Sum,
            AtomicOp::Min if has_own_type => Combiner::Min,
            AtomicOp::Max if has_own_type => Combiner::Max,
            _ => return None,
        };
        let mut value = operand.clone().convert(scalar);
        if *op == AtomicOp::Binary(BinaryOp::Sub) {
            value = value.unary(UnaryOp::Minus);
        }
        Some(Self { combiner, address: address.clone(), value, scalar })
    }

    /// Whether the two commute, wherever they point.
    pub fn is_like(&self, other: &Self) -> bool {
        self.combiner == other.combiner && self.scalar == other.scalar
    }

    /// The type that partial results are held in. Sums of integers are unsigned, so that they wrap as atomic ones do.
    pub fn partial_type(&self) -> Scalar {
        match (self.combiner, self.scalar) {
            (Combiner::Sum, Scalar::I32) => Scalar::U32,
            (Combiner::Sum, Scalar::I64) => Scalar::U64,
            (_, scalar) => scalar,
        }
    }

    /// The partial result of no updates at all.
    pub fn identity(&self) -> Expr {
        let scalar = self.partial_type();
        let value_bits = 8 * scalar.size() - usize::from(scalar.is_signed());
        Expr::from(match self.combiner {
            Combiner::Sum => Constant::from_integer(scalar, 0),
            Combiner::Min if scalar.is_float() => Constant::from_float(scalar, f64::INFINITY),
            Combiner::Max if scalar.is_float() => Constant::from_float(scalar, f64::NEG_INFINITY),
            Combiner::Min => Constant::from_integer(scalar, (1 << value_bits) - 1),
            Combiner::Max if scalar.is_signed() => Constant::from_integer(scalar, -(1 << value_bits)),
            Combiner::Max => Constant::from_integer(scalar, 0),
        })
    }

    /// The statement that takes `value` into `partial`.
    pub fn combine(&self, partial: Expr, value: Expr) -> Stmt {
        let assignment = match self.combiner {
            Combiner::Sum => partial.update(BinaryOp::Add, value),
            Combiner::Min => partial.clone().assign(partial.extreme(Math::Min, value)),
            Combiner::Max => partial.clone().assign(partial.extreme(Math::Max, value)),
        };
        assignment.into_stmt()
    }

    /// The same atomic update, with another operand.
    pub fn with_value(&self, value: Expr) -> Stmt {
        let op = match self.combiner {
            Combiner::Sum => AtomicOp::Binary(BinaryOp::Add),
            Combiner::Min => AtomicOp::Min,
            Combiner::Max => AtomicOp::Max,
        };
        let arguments = vec![self.address.clone(), value.convert(self.scalar)];
        Expr::new(ExprKind::Call(Callee::Atomic(op), arguments), self.scalar.into(), self.address.span).into_stmt()
    }

    /// The memory that it may update.
    pub fn targets(&self, program: &Program, pointers: &Pointers) -> Roots {
        pointers.targets(program, Frame::KERNEL, &self.address)
    }

    /// Whether nothing that may run after an update like this in `body` touches its memory, other than more such
    /// updates. Types say nothing here: any memory may be read as bytes, through a union or after a cast.
    pub fn is_unobserved(&self, program: &Program, pointers: &Pointers, body: &[Stmt]) -> bool {
        let targets = self.targets(program, pointers);
        let like_update = |stmt: &Stmt| Self::of(stmt).filter(|other| other.is_like(self));
        let mut has_begun = false;
        let is_observed = body.any_stmt(&mut |stmt| {
            // All of a loop that holds an update may run after it.
            if let StmtKind::Loop(_) = stmt.kind {
                has_begun = has_begun || stmt.any(&mut |inner| like_update(inner).is_some());
            }
            let own_address = like_update(stmt).map(|update| update.address.span);
            let mut observes = matches!(stmt.kind, StmtKind::Label(_));
            if has_begun {
                pointers.own_accesses(program, Frame::KERNEL, stmt, &mut |access| {
                    let is_own_update = access.kind == AccessKind::Atomic && Some(access.span) == own_address;
                    let touches = access.root != Root::Output && access.root.may_overlap_any(&targets, program);
                    observes |= touches && !is_own_update;
                });
            }
            has_begun |= own_address.is_some();
            observes
        });
        !is_observed
    }
}
