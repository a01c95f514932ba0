//! Fewer atomic updates, where nothing looks at their results or at the place in between.
//!
//! A group combines its updates of one place and makes a single one. A CPU thread also keeps the sums for the places
//! that it added to last in a small table. Sums of reals change by rounding, as they do with the order of updates.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::{Access, AccessKind, Frame, Root};
use okl_ir::constant::Constant;
use okl_ir::library::Math;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{
    AtomicOp, Barrier, Body, Callee, Counted, Expr, ExprKind, Hints, Level, Loop, Role, Space, Stmt, StmtKind, Storage,
    Type, TypeKind, VarId,
};

use super::Optimizer;
use super::leaf::Leaf;
use crate::Target;
use crate::lower::Block;
use crate::query::{for_each_nest, is_innermost};
use crate::target::MAX_LANES;

/// A block that already has more keeps its updates as they are, lest it lose occupancy or no longer fit.
const MAX_SHARED_BYTES: u64 = 16 << 10;
/// How many lanes add up the first stage.
const COLUMNS: i128 = 16;

#[derive(Clone, Copy, PartialEq)]
enum Combiner {
    Sum,
    Min,
    Max,
}

/// An atomic update whose result is unused.
#[derive(Clone)]
struct Update {
    combiner: Combiner,
    address: Expr,
    /// Has the type of the place.
    value: Expr,
    scalar: Scalar,
}

impl Update {
    fn of(stmt: &Stmt) -> Option<Self> {
        let StmtKind::Expr(Expr { kind: ExprKind::Call(Callee::Atomic(op), arguments), ty, .. }) = &stmt.kind else {
            return None;
        };
        let ([address, operand], scalar) = (&arguments[..], ty.scalar().filter(|scalar| scalar.size() >= 4)?) else {
            return None;
        };
        let is_summable = scalar.is_float() || operand.ty.is_integer();
        let value = || operand.clone().convert(scalar);
        let (combiner, value) = match op {
            AtomicOp::Binary(BinaryOp::Add) if is_summable => (Combiner::Sum, value()),
            AtomicOp::Binary(BinaryOp::Sub) if is_summable => (Combiner::Sum, value().unary(UnaryOp::Minus)),
            AtomicOp::Min if operand.ty.scalar() == Some(scalar) => (Combiner::Min, value()),
            AtomicOp::Max if operand.ty.scalar() == Some(scalar) => (Combiner::Max, value()),
            _ => return None,
        };
        Some(Self { combiner, address: address.clone(), value, scalar })
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.combiner, self.scalar) == (other.combiner, other.scalar)
    }

    /// What partial results are held in. Unsigned sums wrap around, as atomic ones do.
    fn partial_type(&self) -> Scalar {
        match (self.combiner, self.scalar) {
            (Combiner::Sum, Scalar::I32) => Scalar::U32,
            (Combiner::Sum, Scalar::I64) => Scalar::U64,
            (_, scalar) => scalar,
        }
    }

    fn identity(&self) -> Expr {
        let (scalar, bits) = (self.partial_type(), 8 * self.scalar.size() - usize::from(self.scalar.is_signed()));
        Expr::from(match (self.combiner, scalar.is_float()) {
            (Combiner::Sum, _) => Constant::from_integer(scalar, 0),
            (Combiner::Min, true) => Constant::from_float(scalar, f64::INFINITY),
            (Combiner::Max, true) => Constant::from_float(scalar, f64::NEG_INFINITY),
            (Combiner::Min, false) => Constant::from_integer(scalar, (1 << bits) - 1),
            (Combiner::Max, false) => Constant::from_integer(scalar, if scalar.is_signed() { -(1 << bits) } else { 0 }),
        })
    }

    /// The statement that takes `value` into `partial`.
    fn combine(&self, partial: Expr, value: Expr) -> Stmt {
        match self.combiner {
            Combiner::Sum => partial.update(BinaryOp::Add, value),
            Combiner::Min => partial.clone().assign(partial.extreme(Math::Min, value)),
            Combiner::Max => partial.clone().assign(partial.extreme(Math::Max, value)),
        }
        .into_stmt()
    }

    fn with_value(&self, value: Expr) -> Stmt {
        let op = match self.combiner {
            Combiner::Sum => AtomicOp::Binary(BinaryOp::Add),
            Combiner::Min => AtomicOp::Min,
            Combiner::Max => AtomicOp::Max,
        };
        let arguments = vec![self.address.clone(), value.convert(self.scalar)];
        Expr::new(ExprKind::Call(Callee::Atomic(op), arguments), self.scalar.into(), self.address.span).into_stmt()
    }
}

impl Optimizer<'_> {
    pub(super) fn combine_atomics(&mut self, block: &mut Block, target: Target) {
        let Some([lanes @ 32..=MAX_LANES, 1, 1]) = block.static_lanes() else { return };
        let mut room = MAX_SHARED_BYTES.saturating_sub(block.shared_bytes(self.program));
        // The reduction has barriers, which cannot stand within another inner loop.
        for_each_nest(&mut block.body, &mut |stmt| {
            let StmtKind::Counted(counted) = &mut stmt.kind else { return };
            if !is_innermost(counted) || counted.axis() != 0 || counted.strided {
                return;
            }
            let mut leaf = Leaf { counted: (**counted).clone(), span: stmt.span };
            let (mut before, mut after) = (Vec::new(), Vec::new());
            while let Some(update) =
                self.update_of_one_place(&leaf, target).filter(|update| room >= lanes * update.scalar.size() as u64)
            {
                room -= lanes * update.scalar.size() as u64;
                let partial = self.variable("partial", update.partial_type().into(), Storage::Exclusive, leaf.span);
                before.push(Stmt::declare(partial, Some(update.identity()), leaf.span));
                leaf.counted.body.rewrite_stmts(&mut |stmt| {
                    if let Some(same) =
                        Update::of(stmt).filter(|same| same.address == update.address && same.is_like(&update))
                    {
                        *stmt = update.combine(self.program.use_of(partial).at(stmt.span), same.value);
                    }
                });
                // Of two updates of one place, the later in the source is found first.
                after.splice(..0, self.reduction(&update, partial, lanes, leaf.span));
            }
            if !before.is_empty() {
                before.push(leaf.into_stmt());
                stmt.kind = StmtKind::Block([before, after].concat());
            }
        });
    }

    /// One that most lanes are likely to make, since otherwise combining costs more than it saves.
    fn update_of_one_place(&self, leaf: &Leaf, target: Target) -> Option<Update> {
        fn likely(body: &[Stmt], is_range_guard: &dyn Fn(&Expr) -> bool, found: &mut Vec<Update>) {
            for stmt in body
                .iter()
                .filter(|stmt| !matches!(&stmt.kind, StmtKind::If(condition, ..) if !is_range_guard(condition)))
            {
                found.extend(Update::of(stmt));
                stmt.bodies().for_each(|inner| likely(inner, is_range_guard, found));
            }
        }
        let (variance, mut updates) = (self.variance(leaf), Vec::new());
        let picks_few = |part: &Expr| matches!(&part.kind, ExprKind::Binary(op, _, right) if *op == BinaryOp::Eq || *op == BinaryOp::Lt && right.literal().is_some());
        likely(
            &leaf.counted.body,
            &|condition| variance.is_recomputable(condition) && !condition.any(&mut |part| picks_few(part)),
            &mut updates,
        );
        updates.into_iter().find(|update| {
            let is_contended = update.address.ty.space == Some(Space::Global)
                || target.is_gpu() && update.address.ty.space == Some(Space::Shared);
            is_contended && variance.is_uniform(&update.address) && self.is_unobserved(&leaf.counted.body, update)
        })
    }

    /// Brings the lanes' partial results together through `@shared` memory, in two stages, and makes the update.
    fn reduction(&mut self, update: &Update, partial: VarId, lanes: u64, span: Span) -> Vec<Stmt> {
        let ty = Type::from(update.partial_type());
        let partials = self.variable("partials", ty.clone().array(lanes), Storage::Shared, span);
        let [lane, column, row, total] =
            [("t", Scalar::I32.into()), ("t", Scalar::I32.into()), ("k", Scalar::I32.into()), ("total", ty)]
                .map(|(name, ty)| self.program.local(name, ty, span));
        let at = |index: Expr| self.program.use_of(partials).index(index);
        let [own, this_column, this_row, sum] =
            [lane, column, row, total].map(|variable| self.program.use_of(variable));
        let store = at(own).assign(self.program.use_of(partial)).into_stmt();
        let gather = update.combine(at(this_column.clone()), at(this_row.clone()));
        let last_stage = update.combine(sum.clone(), at(this_row.clone()));
        let rows = self.program.count_up(
            row,
            this_column.binary(BinaryOp::Add, Expr::int(COLUMNS)),
            Expr::int(lanes.into()),
            vec![gather],
        );
        let rows = Loop { update: Some(this_row.update(BinaryOp::Add, Expr::int(COLUMNS))), ..rows };
        let finish = vec![
            Stmt::declare(total, Some(update.identity()), span),
            self.program.count_up(row, Expr::int(0), Expr::int(COLUMNS), vec![last_stage]).into_stmt(span),
            // If no lane made an update, the address need not be valid.
            Stmt::when(sum.clone().binary(BinaryOp::Ne, update.identity()), vec![update.with_value(sum)], span),
        ];
        let inner = |counter, count: i128, body| {
            let (role, hints) = (Role { level: Level::Inner, axis: Some(0) }, Hints::default());
            StmtKind::Counted(Box::new(Counted {
                role,
                counter,
                count: Expr::int(count),
                first: None,
                limit: None,
                strided: false,
                hints,
                body: vec![body],
            }))
        };
        let barrier = || StmtKind::Barrier(Barrier::Automatic);
        let stages = [
            StmtKind::Declare(partials, None),
            inner(lane, lanes.into(), store),
            barrier(),
            inner(column, COLUMNS, rows.into_stmt(span)),
            barrier(),
            StmtKind::Once(finish),
            barrier(),
        ];
        stages.map(|kind| Stmt::new(kind, span)).into()
    }

    fn variable(&mut self, name: &str, ty: Type, storage: Storage, span: Span) -> VarId {
        let variable = self.program.local(name, ty, span);
        self.program[variable].storage = storage;
        variable
    }

    /// Sends each sum that may wait until the end of the launch through the thread's table for its type.
    pub(super) fn defer_atomics(&mut self, block: &mut Block) {
        let mut deferred = Vec::new();
        block.body.walk_stmts(&mut |stmt| {
            let is_sum =
                |update: &Update| update.combiner == Combiner::Sum && update.address.ty.space == Some(Space::Global);
            deferred.extend(
                Update::of(stmt)
                    .filter(is_sum)
                    .filter(|update| self.is_unobserved(&block.body, update))
                    .map(|update| update.address),
            );
        });
        let mut tables = mem::take(&mut block.pending_sums);
        block.body.rewrite_stmts(&mut |stmt| {
            let Some(update) = Update::of(stmt)
                .filter(|update| update.combiner == Combiner::Sum && deferred.contains(&update.address))
            else {
                return;
            };
            tables.insert(update.scalar);
            let call = ExprKind::Call(
                Callee::Foreign(format!("{}.add", pending_sums_name(update.scalar)).into()),
                vec![update.address, update.value],
            );
            stmt.kind = StmtKind::Expr(Expr::new(call, TypeKind::Void.into(), Span::default()));
        });
        block.pending_sums = tables;
    }

    /// Whether nothing that may run after `update` in `body` touches its place, other than updates of the same kind.
    fn is_unobserved(&self, body: &[Stmt], update: &Update) -> bool {
        let roots = self.pointers.targets(self.program, Frame::KERNEL, &update.address);
        let alike = |stmt: &Stmt| Update::of(stmt).filter(|other| other.is_like(update));
        let observes = |access: &Access| {
            // Types say nothing here: any memory may be read as bytes, through a union or after a cast.
            access.root != Root::Output && roots.iter().any(|&root| root.may_overlap(access.root, self.program))
        };
        let mut has_begun = false;
        !body.any_stmt(&mut |stmt| {
            has_begun |= matches!(stmt.kind, StmtKind::Loop(_)) && stmt.any(&mut |inner| alike(inner).is_some());
            let mut is_observed = matches!(stmt.kind, StmtKind::Label(_));
            let own = alike(stmt).map(|own| own.address.span);
            self.pointers.own_accesses(self.program, Frame::KERNEL, stmt, &mut |access| {
                is_observed |=
                    has_begun && observes(&access) && !(access.kind == AccessKind::Atomic && Some(access.span) == own);
            });
            has_begun |= own.is_some();
            is_observed
        })
    }
}

/// The name of a thread's table of sums of this type.
pub fn pending_sums_name(scalar: Scalar) -> String {
    format!("okl_{}_sums", scalar.name().replace("unsigned ", "u"))
}
