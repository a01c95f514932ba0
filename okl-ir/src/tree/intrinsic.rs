//! Intrinsics, and the effects of every operation that is built in.
//!
//! An intrinsic is an operation of the machine that each dialect spells in its own way. Atomic updates
//! ([`Callee::Atomic`]) and barriers ([`StmtKind::Barrier`](super::StmtKind::Barrier)) are such operations too.

use super::{AtomicOp, Callee, Expr, ExprKind, Type, TypeKind};
use crate::Scalar;
use crate::library::Shape;
use crate::operator::BinaryOp;
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// The number of the running lane within its group, along an axis. It takes nothing and gives an `unsigned int`.
    LaneNumber(usize),
    /// The size of the group along an axis, likewise.
    LaneCount(usize),
    /// The number of the group within its launch, along an axis, likewise.
    GroupNumber(usize),
    /// Takes a mask of the lanes of a sub-group that take part, a number, an `int` that chooses another lane, and
    /// perhaps the width of the sections that the sub-group is divided into. It gives that other lane's number.
    Shuffle(Shuffle),
    /// Takes an address and a number, and adds the number atomically at some time before the launch ends.
    PendingSum,
    /// Takes two reals of one type, and gives their rounded sum, difference or product, which is fused with nothing.
    Unfused(BinaryOp),
    /// Takes a real and gives it back. The compiler must have computed it by this point.
    Pinned,
    /// A whole warp adds the product of a 16 by 4 and a 4 by 8 matrix of doubles to a 16 by 8 one, by fused
    /// multiply-adds in order. Thread `4 * q + m` passes a pointer to the sums in rows `q` and `q + 8` and columns
    /// `2 * m` and `2 * m + 1`, row by row; then column `m` of those rows of the first factor; then row `m` of column `q`
    /// of the second.
    MatrixMultiplyAdd,
}

/// How a shuffle's third argument chooses the lane to read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// It is that lane's number.
    Index,
    /// It is subtracted from the lane's own number.
    Up,
    /// It is added to the lane's own number.
    Down,
    /// It flips bits of the lane's own number.
    Xor,
}

/// What a built-in operation does, besides giving a result that follows from its arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BuiltinEffects {
    /// The position of an argument that points at what it updates atomically.
    pub updates: Option<usize>,
    /// The position of an argument that points at what it writes plainly.
    pub writes: Option<usize>,
    /// Whether it prints, and so reads the strings that it is given.
    pub prints: bool,
    /// Whether it may stop the kernel.
    pub may_stop: bool,
    /// Whether its result depends on which lane or group runs it.
    pub depends_on_lane: bool,
    /// Whether several lanes must run it together, so that it can be neither moved, repeated nor left out.
    pub is_collective: bool,
}

impl BuiltinEffects {
    /// Whether the operation is a mathematical function of its arguments.
    pub fn is_none(self) -> bool {
        self == Self::default()
    }
}

impl Callee {
    /// The effects of a built-in operation. It is `None` for a helper and for foreign code.
    pub fn builtin_effects(&self) -> Option<BuiltinEffects> {
        let none = BuiltinEffects::default();
        Some(match self {
            Self::Function(_) | Self::Foreign(_) | Self::ForeignMethod(_) => return None,
            Self::Math(math) if matches!(math.shape(), Shape::Split(_)) => BuiltinEffects { writes: Some(1), ..none },
            Self::Math(_) | Self::Intrinsic(Intrinsic::Unfused(_) | Intrinsic::Pinned) => none,
            Self::Atomic(AtomicOp::CompareExchange) => BuiltinEffects { updates: Some(0), writes: Some(1), ..none },
            Self::Atomic(_) | Self::Intrinsic(Intrinsic::PendingSum) => BuiltinEffects { updates: Some(0), ..none },
            Self::Printf => BuiltinEffects { prints: true, ..none },
            Self::Assert => BuiltinEffects { may_stop: true, ..none },
            Self::Intrinsic(Intrinsic::LaneNumber(_) | Intrinsic::LaneCount(_) | Intrinsic::GroupNumber(_)) => {
                BuiltinEffects { depends_on_lane: true, ..none }
            }
            Self::Intrinsic(Intrinsic::Shuffle(_)) => {
                BuiltinEffects { depends_on_lane: true, is_collective: true, ..none }
            }
            Self::Intrinsic(Intrinsic::MatrixMultiplyAdd) => {
                BuiltinEffects { writes: Some(0), depends_on_lane: true, is_collective: true, ..none }
            }
        })
    }

    /// Whether this is a built-in operation whose result follows from its arguments, and which does nothing else.
    pub fn is_pure_builtin(&self) -> bool {
        self.builtin_effects().is_some_and(BuiltinEffects::is_none)
    }
}

impl Intrinsic {
    /// A call with these arguments, which must have the types that the intrinsic takes.
    pub fn call(self, arguments: Vec<Expr>) -> Expr {
        let ty = self.result_type(&arguments);
        Expr::new(ExprKind::Call(Callee::Intrinsic(self), arguments), ty, Span::default())
    }

    pub fn result_type(self, arguments: &[Expr]) -> Type {
        match self {
            Self::LaneNumber(_) | Self::LaneCount(_) | Self::GroupNumber(_) => Scalar::U32.into(),
            Self::Shuffle(_) => arguments[1].ty.unqualified(),
            Self::Unfused(_) | Self::Pinned => arguments[0].ty.unqualified(),
            Self::PendingSum | Self::MatrixMultiplyAdd => TypeKind::Void.into(),
        }
    }

    /// Whether it can be called with these arguments.
    pub fn takes(self, arguments: &[Expr]) -> bool {
        match (self, arguments) {
            (Self::LaneNumber(axis) | Self::LaneCount(axis) | Self::GroupNumber(axis), []) => axis < 3,
            (Self::Shuffle(_), [mask, value, lanes @ ..]) => {
                let is_word = value.ty.scalar().is_some_and(|scalar| scalar.size() >= 4);
                let chooses_lane = matches!(lanes.len(), 1 | 2) && lanes.iter().all(|lane| lane.ty.is_integer());
                mask.ty.is_integer() && is_word && chooses_lane
            }
            (Self::Unfused(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), [left, right]) => {
                left.ty.scalar().is_some_and(Scalar::is_float) && left.ty.scalar() == right.ty.scalar()
            }
            (Self::Pinned, [value]) => value.ty.scalar().is_some_and(Scalar::is_float),
            (Self::PendingSum, [address, value]) => {
                value.ty.scalar().is_some() && address.ty.pointee().and_then(Type::scalar) == value.ty.scalar()
            }
            (Self::MatrixMultiplyAdd, [sums, factors @ ..]) => {
                let are_doubles = factors.iter().all(|factor| factor.ty.scalar() == Some(Scalar::F64));
                sums.ty.pointee().and_then(Type::scalar) == Some(Scalar::F64) && factors.len() == 3 && are_doubles
            }
            _ => false,
        }
    }
}

impl Shuffle {
    /// The shuffle that a function of CUDA's stands for.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Index, Self::Up, Self::Down, Self::Xor].into_iter().find(|shuffle| shuffle.name() == name)
    }

    /// The name by which a kernel calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Index => "__shfl_sync",
            Self::Up => "__shfl_up_sync",
            Self::Down => "__shfl_down_sync",
            Self::Xor => "__shfl_xor_sync",
        }
    }
}
