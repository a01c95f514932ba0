//! Makes typed expressions and statements from parts that are known to fit.

use super::{Barrier, Callee, Counted, Expr, ExprKind, Loop, Name, Program, Stmt, StmtKind, Type, TypeKind, VarId};
use crate::Scalar;
use crate::constant::Constant;
use crate::library::Math;
use crate::operator::{BinaryOp, UnaryOp};
use crate::source::Span;

impl From<Constant> for Expr {
    fn from(value: Constant) -> Self {
        Self::new(ExprKind::Literal(value, None), value.scalar.into(), Span::default())
    }
}

impl Expr {
    /// An `int`, or a `long` if that is too small.
    pub fn int(value: i128) -> Self {
        Constant::from_integer(if i32::try_from(value).is_ok() { Scalar::I32 } else { Scalar::I64 }, value).into()
    }

    pub fn boolean(value: bool) -> Self {
        Constant::from(value).into()
    }

    pub fn foreign(text: &str, ty: Type) -> Self {
        Self::new(ExprKind::Foreign(text.into()), ty, Span::default())
    }

    pub fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    fn wrap(self, kind: impl FnOnce(Box<Self>) -> ExprKind, ty: Type) -> Self {
        let span = self.span;
        Self::new(kind(Box::new(self)), ty, span)
    }

    /// Converts it as C does where a value of type `ty` is wanted.
    pub fn convert(self, ty: impl Into<Type>) -> Self {
        let ty = ty.into().unqualified();
        if self.ty.kind == ty.kind { self } else { self.wrap(ExprKind::Convert, ty) }
    }

    pub fn cast(self, ty: impl Into<Type>) -> Self {
        let ty = ty.into().unqualified();
        match (self.integer(), ty.scalar()) {
            _ if self.ty.kind == ty.kind && !matches!(self.kind, ExprKind::Convert(_)) => self,
            (Some(value), Some(scalar)) if scalar >= Scalar::I32 => {
                Self::from(Constant::from_integer(scalar, value)).at(self.span)
            }
            _ => self.wrap(ExprKind::Cast, ty),
        }
    }

    /// An array becomes a pointer to its first element; anything else stays.
    pub fn decay(self) -> Self {
        if self.ty.is_array() {
            let pointer = self.ty.decayed();
            return self.wrap(ExprKind::Convert, pointer);
        }
        self
    }

    /// An operator on two numbers, with C's conversions.
    pub fn binary(self, op: BinaryOp, right: Self) -> Self {
        let a = self.ty.scalar().unwrap_or(Scalar::I64);
        let b = right.ty.scalar().unwrap_or(Scalar::I64);
        let (left_type, right_type) = match op {
            BinaryOp::And | BinaryOp::Or => (Scalar::Bool, Scalar::Bool),
            BinaryOp::Shl | BinaryOp::Shr => (a.promoted(), b.promoted()),
            _ => (a.common(b), a.common(b)),
        };
        let result = if op.is_comparison() { Scalar::Bool } else { left_type };
        let right = Box::new(right.convert(right_type));
        self.convert(left_type).wrap(|left| ExprKind::Binary(op, left, right), result.into())
    }

    /// `!`, or a sign or `~` on a number.
    pub fn unary(self, op: UnaryOp) -> Self {
        let scalar = if op == UnaryOp::Not { Scalar::Bool } else { self.ty.scalar().unwrap_or(Scalar::I64).promoted() };
        self.convert(scalar).wrap(|operand| ExprKind::Unary(op, operand), scalar.into())
    }

    /// `self ? then : otherwise`, where the two are numbers or have one type.
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        let ty = match (then.ty.scalar(), otherwise.ty.scalar()) {
            (Some(a), Some(b)) if a != b => a.common(b).into(),
            _ => then.ty.unqualified(),
        };
        let then = Box::new(then.convert(ty.clone()));
        let otherwise = Box::new(otherwise.convert(ty.clone()));
        self.convert(Scalar::Bool).wrap(|condition| ExprKind::Conditional(condition, then, otherwise), ty)
    }

    /// `min` or `max` of two numbers.
    pub fn extreme(self, math: Math, other: Self) -> Self {
        let scalar = self.ty.scalar().zip(other.ty.scalar()).map_or(Scalar::I64, |(a, b)| a.common(b));
        let span = self.span;
        let arguments = vec![self.convert(scalar), other.convert(scalar)];
        Self::new(ExprKind::Call(Callee::Math(math), arguments), scalar.into(), span)
    }

    /// An operation of the shape [`Bits`](crate::library::Shape::Bits), on arguments of the type that it takes.
    pub fn on_bits(math: Math, arguments: Vec<Self>) -> Self {
        let result = math.bits_result(arguments[0].ty.scalar().unwrap_or(Scalar::U64));
        let span = arguments[0].span;
        Self::new(ExprKind::Call(Callee::Math(math), arguments), result.into(), span)
    }

    pub fn assign(self, value: Self) -> Self {
        let ty = self.ty.unqualified();
        let value = Box::new(value.convert(ty.clone()));
        self.wrap(|target| ExprKind::Assign(None, target, value), ty)
    }

    /// `self op= value`, on numbers.
    pub fn update(self, op: BinaryOp, value: Self) -> Self {
        let ty = self.ty.unqualified();
        let value = match (ty.scalar(), value.ty.scalar()) {
            (Some(a), Some(b)) if !matches!(op, BinaryOp::Shl | BinaryOp::Shr) => value.convert(a.common(b)),
            _ => value,
        };
        self.wrap(|target| ExprKind::Assign(Some(op), target, Box::new(value)), ty)
    }

    /// `self, next`
    pub fn then(self, next: Self) -> Self {
        let ty = next.ty.unqualified();
        next.wrap(|next| ExprKind::Binary(BinaryOp::Comma, Box::new(self), next), ty)
    }

    pub fn index(self, index: Self) -> Self {
        let ty = self.ty.element().cloned().unwrap_or(TypeKind::Unknown.into());
        self.wrap(|base| ExprKind::Index(base, Box::new(index)), ty)
    }

    /// `*self`
    pub fn pointee(self) -> Self {
        if let ExprKind::Unary(UnaryOp::Address, place) = self.kind {
            return *place;
        }
        let ty = self.ty.element().cloned().unwrap_or(TypeKind::Unknown.into());
        self.decay().wrap(|pointer| ExprKind::Unary(UnaryOp::Deref, pointer), ty)
    }

    pub fn into_stmt(self) -> Stmt {
        let span = self.span;
        Stmt::new(StmtKind::Expr(self), span)
    }
}

impl Stmt {
    pub fn declare(variable: VarId, init: Option<Expr>, span: Span) -> Self {
        Self::new(StmtKind::Declare(variable, init), span)
    }

    /// A barrier of the group that the translator has found the need for.
    pub fn automatic_barrier(span: Span) -> Self {
        Self::new(StmtKind::Barrier(Barrier::Automatic), span)
    }

    /// `if (condition) body`
    pub fn when(condition: Expr, body: Vec<Self>, span: Span) -> Self {
        Self::new(StmtKind::If(condition.convert(Scalar::Bool), body, Vec::new()), span)
    }
}

impl Loop {
    pub fn new(init: Vec<Stmt>, condition: Option<Expr>, update: Option<Expr>, body: Vec<Stmt>) -> Self {
        Self {
            init,
            condition,
            update,
            body,
            tests_last: false,
            unroll: None,
            is_simd: false,
            inner: None,
            pragmas: Vec::new(),
        }
    }

    /// `do body while (false)`, which gives a `continue` somewhere to go.
    pub fn one_trip(body: Vec<Stmt>) -> Self {
        Self { tests_last: true, ..Self::new(Vec::new(), Some(Expr::boolean(false)), None, body) }
    }

    pub fn into_stmt(self, span: Span) -> Stmt {
        Stmt::new(StmtKind::Loop(Box::new(self)), span)
    }
}

impl Program {
    /// Adds the declaration of a constant to `code`, and gives a use of it.
    pub fn declare_constant(&mut self, name: impl Into<Name>, value: Expr, span: Span, code: &mut Vec<Stmt>) -> Expr {
        let variable = self.local(name, value.ty.constant(), span);
        code.push(Stmt::declare(variable, Some(value), span));
        self.use_of(variable)
    }

    /// `&place`
    pub fn address_of(&mut self, place: Expr) -> Expr {
        if let ExprKind::Unary(UnaryOp::Deref, pointer) = place.kind {
            return *pointer;
        }
        if let Some(variable) = place.whole_variable() {
            self[variable].address_taken = true;
        }
        let ty = if place.ty.kind == TypeKind::Unknown { place.ty.clone() } else { place.ty.clone().pointer() };
        place.wrap(|place| ExprKind::Unary(UnaryOp::Address, place), ty)
    }

    /// The field at a position of a record.
    pub fn member(&self, record: Expr, position: usize) -> Expr {
        let field = record.ty.record().map(|id| self[id].fields[position].ty.qualified(record.ty.qualifiers));
        record.wrap(|base| ExprKind::Member(base, position), field.unwrap_or(TypeKind::Unknown.into()))
    }

    /// The value of a variable of type `ty` that is initialised with `{}`.
    pub fn zero(&self, ty: &Type) -> Expr {
        let kind = match &ty.kind {
            TypeKind::Scalar(scalar) => ExprKind::Literal(Constant::from_integer(*scalar, 0), None),
            TypeKind::Pointer(_) => ExprKind::Null,
            _ => ExprKind::List(Vec::new()),
        };
        Expr::new(kind, ty.unqualified(), Span::default())
    }

    /// `for (counter = first; counter < end; ++counter) body`
    pub fn count_up(&mut self, counter: VarId, first: Expr, end: Expr, body: Vec<Stmt>) -> Loop {
        self[counter].ty = self[counter].ty.mutable();
        let ty = self[counter].ty.clone();
        let span = self[counter].span;
        let condition = self.use_of(counter).binary(BinaryOp::Lt, end);
        let update = self.use_of(counter).wrap(|place| ExprKind::Unary(UnaryOp::PreIncrement, place), ty.clone());
        Loop::new(vec![Stmt::declare(counter, Some(first.convert(ty)), span)], Some(condition), Some(update), body)
    }

    /// The iterations of `counted`, one after another.
    pub fn plain_loop(&mut self, counted: Counted, span: Span) -> Stmt {
        let end = counted.end();
        self.count_up(counted.counter, Expr::int(0), end, counted.body).into_stmt(span)
    }

    /// Makes `variable` assignable, and gives the statement that does what its initialiser did.
    pub fn initializer_as_assignment(&mut self, variable: VarId, init: Expr) -> Stmt {
        self[variable].ty = self[variable].ty.mutable();
        self[variable].constant = None;
        let span = self[variable].span;
        if !init.ty.is_array() {
            return self.use_of(variable).assign(init).into_stmt();
        }
        let first = self.local(format!("{}_first", self[variable].name), init.ty.constant(), span);
        let copy = self.copy_elements(self.use_of(variable), self.use_of(first));
        Stmt::new(StmtKind::Block(vec![Stmt::declare(first, Some(init), span), copy]), span)
    }

    fn copy_elements(&mut self, to: Expr, from: Expr) -> Stmt {
        let TypeKind::Array(_, Some(length)) = to.ty.kind else { return to.assign(from).into_stmt() };
        let span = to.span;
        let index = self.local("k", Scalar::I32.into(), span);
        let copy = self.copy_elements(to.index(self.use_of(index)), from.index(self.use_of(index)));
        self.count_up(index, Expr::int(0), Expr::int(length.into()), vec![copy]).into_stmt(span)
    }
}
