//! Typed expressions.

use super::{FunctionId, Intrinsic, Name, Type, VarId};
use crate::constant::Constant;
use crate::library::Math;
use crate::operator::{BinaryOp, UnaryOp};
use crate::source::Span;

/// Two expressions are equal when they say the same thing, wherever they stand.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.ty.kind == other.ty.kind
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// A number, with the user's spelling if every target accepts that.
    Literal(Constant, Option<Name>),
    Null,
    /// A string literal, with its quotes.
    String(Name),
    Variable(VarId),
    /// Text for the back end's compiler, which binds as tightly as a name.
    Foreign(Name),
    Unary(UnaryOp, Box<Expr>),
    /// Arithmetic operands already have their common type. In pointer arithmetic the pointer is on the left.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// In a compound assignment to a number, other than a shift, the value has the type of the operation.
    Assign(Option<BinaryOp>, Box<Expr>, Box<Expr>),
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    Call(Callee, Vec<Expr>),
    /// An element that a pointer reaches, or one of an array that has not decayed.
    Index(Box<Expr>, Box<Expr>),
    /// A field, by its position in the record.
    Member(Box<Expr>, usize),
    /// A member of something whose type only the back end's compiler knows.
    ForeignMember(Box<Expr>, Name),
    /// A conversion that C would make by itself here, such as an array's decay.
    Convert(Box<Expr>),
    /// A conversion that must be spelled out.
    Cast(Box<Expr>),
    /// The first elements or fields of an aggregate; the rest are zero.
    List(Vec<Expr>),
    /// A union, with one field set.
    Union(usize, Box<Expr>),
    /// The address of a copy that lasts until the end of the statement.
    Temporary(Box<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    Function(FunctionId),
    /// A function of the math library. The arguments already have the types that it takes.
    Math(Math),
    /// An atomic update. It takes an address and an operand, and gives the value from before the update.
    Atomic(AtomicOp),
    Intrinsic(Intrinsic),
    Printf,
    Assert,
    /// A function that only the back end's compiler knows.
    Foreign(Name),
    /// A member function that only the back end's compiler knows. Its first argument is the object or points to it.
    ForeignMethod(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// `target = target op operand`
    Binary(BinaryOp),
    Min,
    Max,
    Exchange,
    /// Takes the address, the address of the value last seen there, and a new value. Stores it and gives true if
    /// nothing has changed; otherwise updates the value seen.
    CompareExchange,
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type, span: Span) -> Self {
        Self { kind, ty, span }
    }

    pub fn literal(&self) -> Option<Constant> {
        if let ExprKind::Literal(value, _) = self.kind { Some(value) } else { None }
    }

    /// The value of an integer literal.
    pub fn integer(&self) -> Option<i128> {
        self.literal()?.integer()
    }

    pub fn variable(&self) -> Option<VarId> {
        if let ExprKind::Variable(variable) = self.kind { Some(variable) } else { None }
    }

    /// The expression as it was written, before any implicit conversion.
    pub fn unconverted(&self) -> &Self {
        if let ExprKind::Convert(inner) = &self.kind { inner.unconverted() } else { self }
    }

    /// Whether it names a place in memory.
    pub fn is_place(&self) -> bool {
        match &self.kind {
            ExprKind::Variable(_) | ExprKind::Unary(UnaryOp::Deref, _) | ExprKind::ForeignMember(..) => true,
            ExprKind::Index(base, _) => !base.ty.is_array() || base.is_place(),
            ExprKind::Member(base, _) => base.is_place(),
            _ => false,
        }
    }

    /// The variable that this place is, or is a part of.
    pub fn whole_variable(&self) -> Option<VarId> {
        match &self.kind {
            ExprKind::Index(base, _) if base.ty.is_array() => base.whole_variable(),
            ExprKind::Member(base, _) | ExprKind::ForeignMember(base, _) => base.whole_variable(),
            _ => self.variable(),
        }
    }

    /// The variable that this is, or is an element or a row of.
    pub fn indexed_variable(&self) -> Option<VarId> {
        match &self.kind {
            ExprKind::Index(base, _) if base.ty.is_array() => base.indexed_variable(),
            _ => self.variable(),
        }
    }

    /// Whether it has no operands, and so costs nothing to repeat.
    pub fn is_leaf(&self) -> bool {
        self.operands().next().is_none()
    }

    /// The pointer or array that this casts to an integer.
    pub fn as_address(&self) -> Option<&Self> {
        let ExprKind::Cast(pointer) = &self.kind else { return None };
        (self.ty.is_integer() && pointer.ty.element().is_some()).then_some(pointer)
    }

    /// The place that this assignment, increment or decrement writes.
    pub fn written_place(&self) -> Option<&Self> {
        match &self.kind {
            ExprKind::Assign(_, target, _) => Some(target),
            ExprKind::Unary(op, target) if op.writes() => Some(target),
            _ => None,
        }
    }

    /// The variable that this assignment, increment or decrement writes as a whole.
    pub fn written_variable(&self) -> Option<VarId> {
        self.written_place()?.variable()
    }

    /// The elements or fields that a braced initialiser sets, by position.
    pub fn parts(&self) -> Option<impl Iterator<Item = (usize, &Self)>> {
        match self.kind {
            ExprKind::List(_) => Some((0..).zip(self.operands())),
            ExprKind::Union(position, _) => Some((position..).zip(self.operands())),
            _ => None,
        }
    }

    pub fn mentions(&self, variable: VarId) -> bool {
        self.any(&mut |expr| expr.variable() == Some(variable))
    }

    /// Whether this node reads or writes through a pointer.
    pub fn is_indirection(&self) -> bool {
        match &self.kind {
            ExprKind::Index(base, _) => !base.ty.is_array(),
            kind => matches!(kind, ExprKind::Unary(UnaryOp::Deref, _)),
        }
    }

    /// Whether this node is something that only the back end's compiler understands.
    pub fn is_foreign(&self) -> bool {
        self.ty.is_opaque() || matches!(self.kind, ExprKind::Foreign(_) | ExprKind::Call(Callee::Foreign(_), _))
    }

    /// The helper that this node calls.
    pub fn called_helper(&self) -> Option<FunctionId> {
        if let ExprKind::Call(Callee::Function(helper), _) = self.kind { Some(helper) } else { None }
    }
}
