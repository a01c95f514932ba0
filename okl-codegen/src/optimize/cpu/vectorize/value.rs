//! What an expression comes to when several lanes evaluate it together.

use okl_ir::Scalar;
use okl_ir::operator::UnaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Type};

/// Why a loop cannot be vectorised.
#[derive(Clone, Copy)]
pub struct Obstacle {
    pub span: Span,
    /// It completes the sentence "This line ...".
    pub reason: &'static str,
}

pub type Attempt<T> = Result<T, Obstacle>;

/// The expressions in a value have no effects. They are evaluated where the value is used, so it must be saved if
/// anything that they read may change before then.
#[derive(Clone)]
pub enum Value {
    Void,
    Number(Number),
    /// A pointer to this place.
    Pointer(Place),
    /// The struct or array in this place.
    Aggregate(Place),
}

#[derive(Clone)]
pub enum Number {
    /// The same in every lane.
    Uniform(Expr),
    Linear(Linear),
    Varying(Vectors),
}

/// An integer that is `first + lane * stride`. Both have 64 bits, so that they cannot overflow where only idle lanes
/// would. An `unsigned int` is linear only until it meets arithmetic, which may wrap around.
#[derive(Clone)]
pub struct Linear {
    pub scalar: Scalar,
    pub first: Expr,
    pub stride: Expr,
}

/// A number for each lane. A `bool` is held as a mask, and the other narrow integers as `int`s.
#[derive(Clone, PartialEq)]
pub struct Vectors {
    pub scalar: Scalar,
    /// One vector for each part of the gang.
    pub parts: Vec<Expr>,
    /// Whether it is likely to grow by one from each lane to the next, as `(i + 1) % n` does. For a mask,
    /// whether its lanes are likely to agree, as those of `i < n` do. This is only a hint.
    pub is_likely_run: bool,
}

#[derive(Clone)]
pub enum Place {
    Memory(Memory),
    Local(Local),
}

/// A place outside the loop, which keeps the layout that its type gives it.
#[derive(Clone, PartialEq)]
pub struct Memory {
    /// The place that the lanes' own are measured from.
    pub origin: Expr,
    pub spread: Spread,
}

/// How far each lane's place is from the origin.
#[derive(Clone, PartialEq)]
pub enum Spread {
    None,
    /// The lane's number times this stride, in units of this many bytes.
    Stride(Expr, u64),
    /// These offsets, likewise.
    Offsets(Vectors, u64),
}

/// A variable that each lane has for itself, or a part of one.
#[derive(Clone)]
pub struct Local {
    /// The position of the variable in the gang's list.
    pub object: usize,
    /// The positions of the fields that lead here.
    pub fields: Vec<usize>,
    /// The indices that lead here, flattened into one `int`.
    pub index: Number,
    pub ty: Type,
    /// Whether it is a field, and so has neighbours that no index leads to.
    pub is_field: bool,
}

impl Value {
    /// The value of an expression of any type that is the same in every lane.
    pub fn uniform(expr: Expr) -> Self {
        if expr.ty.is_pointer() {
            Self::Pointer(Place::uniform(expr.pointee()))
        } else {
            Self::Number(Number::Uniform(expr))
        }
    }

    /// The expression for a number or a pointer that is the same in every lane.
    pub fn as_uniform(&self) -> Option<Expr> {
        match self {
            Self::Number(Number::Uniform(expr)) => Some(expr.clone()),
            Self::Pointer(Place::Memory(memory)) if memory.spread == Spread::None => Some(memory.address()),
            Self::Void | Self::Number(_) | Self::Pointer(_) | Self::Aggregate(_) => None,
        }
    }
}

impl Number {
    pub fn int(value: i128) -> Self {
        Self::Uniform(Expr::int(value))
    }

    pub fn scalar(&self) -> Scalar {
        match self {
            Self::Uniform(expr) => expr.ty.scalar().expect("a number has a scalar type"),
            Self::Linear(linear) => linear.scalar,
            Self::Varying(vectors) => vectors.scalar,
        }
    }

    pub fn integer(&self) -> Option<i128> {
        if let Self::Uniform(expr) = self { expr.integer() } else { None }
    }

    /// Whether this is uniform, or a mask whose lanes are likely to agree.
    pub fn is_coherent(&self) -> bool {
        matches!(self, Self::Uniform(_)) || self.is_likely_run()
    }

    pub fn is_likely_run(&self) -> bool {
        match self {
            Self::Uniform(_) => false,
            Self::Linear(linear) => linear.stride.integer() == Some(1),
            Self::Varying(vectors) => vectors.is_likely_run,
        }
    }
}

impl Vectors {
    pub fn new(scalar: Scalar, parts: Vec<Expr>) -> Self {
        Self { scalar, parts, is_likely_run: false }
    }
}

impl Place {
    pub fn uniform(origin: Expr) -> Self {
        Self::Memory(Memory { origin, spread: Spread::None })
    }

    pub fn ty(&self) -> &Type {
        match self {
            Self::Memory(memory) => &memory.origin.ty,
            Self::Local(local) => &local.ty,
        }
    }
}

impl Memory {
    /// A pointer to the origin.
    pub fn address(&self) -> Expr {
        let ty = self.origin.ty.clone().pointer();
        match &self.origin.kind {
            ExprKind::Unary(UnaryOp::Deref, pointer) => (**pointer).clone(),
            _ => {
                let place = Box::new(self.origin.clone());
                Expr::new(ExprKind::Unary(UnaryOp::Address, place), ty, Span::default())
            }
        }
    }
}

/// A cast that is spelled out even if it changes only qualifiers.
pub fn spelled_cast(value: Expr, ty: Type) -> Expr {
    Expr::new(ExprKind::Cast(Box::new(value)), ty, Span::default())
}
