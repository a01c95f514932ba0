//! Unary, binary, assignment and conditional operators.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Type, TypeKind};

use crate::check::expressions::conversions::is_null;
use crate::check::{Checked, Checker, Reported};

impl Checker<'_> {
    pub fn unary(&mut self, op: UnaryOp, operand: Expr, span: Span) -> Checked<Expr> {
        let ty = operand.ty.decayed();
        // An extra `int` tells the postfix operator from the prefix one.
        let operands = [&operand, &Expr::int(0)];
        if let Some(call) = self.overloaded_operator(op.spelling(), &operands[..1 + usize::from(op.is_postfix())], span)
        {
            return call;
        }
        let is_number = ty.scalar().is_some() && (op != UnaryOp::Complement || ty.is_integer());
        let result = match op {
            UnaryOp::Address => self.address(operand)?,
            _ if op.writes() && (is_number || ty.is_pointer() || ty.is_opaque()) => {
                Expr::new(ExprKind::Unary(op, Box::new(self.writable(operand)?)), ty, span)
            }
            _ if ty.is_opaque() => Expr::new(ExprKind::Unary(op, Box::new(operand)), TypeKind::Unknown.into(), span),
            UnaryOp::Deref if ty.pointee().is_some_and(|pointee| !pointee.is_void()) => operand.pointee(),
            UnaryOp::Not if ty.is_pointer() => operand.decay().unary(op),
            UnaryOp::Plus | UnaryOp::Minus | UnaryOp::Complement if self.program.vector(&ty).is_some() => {
                self.vector_unary(op, operand, span)?
            }
            _ if is_number && op != UnaryOp::Deref => self.promote_bit_field(operand).unary(op),
            _ => return Err(self.error(span, format!("cannot apply `{}` to {}", op.spelling(), self.describe(&ty)))),
        };
        Ok(result.at(span))
    }

    pub fn binary(&mut self, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Checked<Expr> {
        if let Some(call) = self.overloaded_operator(op.spelling(), &[&left, &right], span) {
            return call;
        }
        let [left, right] = [left, right].map(|operand| {
            if op == BinaryOp::Comma { operand.decay() } else { self.promote_bit_field(operand.decay()) }
        });
        let node = |left, right, ty: Type| Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(right)), ty, span);
        let boolean = Type::from(Scalar::Bool);
        let (a, b) = (left.ty.unqualified(), right.ty.unqualified());
        let is_offset =
            |pointer: &Type, offset: &Type| pointer.is_pointer() && (offset.is_integer() || offset.is_opaque());
        Ok(match op {
            BinaryOp::Comma => node(left, right, b),
            BinaryOp::And | BinaryOp::Or => {
                node(self.convert(left, &boolean)?, self.convert(right, &boolean)?, boolean)
            }
            _ if is_arithmetic(op, &a, &b) => left.binary(op, right).at(span),
            BinaryOp::Add if is_offset(&b, &a) => return self.binary(op, right, left, span),
            BinaryOp::Add | BinaryOp::Sub if is_offset(&a, &b) => {
                self.require_complete(a.pointee().unwrap_or(&a), span)?;
                node(left, right, a)
            }
            _ if a.is_opaque() || b.is_opaque() => node(left, right, TypeKind::Unknown.into()),
            _ if (op.is_comparison() || op == BinaryOp::Sub) && (a.is_pointer() || b.is_pointer()) => {
                let common =
                    self.common_pointer(&left, &right).ok_or_else(|| self.mismatch(op.spelling(), &a, &b, span))?;
                let result = if op == BinaryOp::Sub { Scalar::I64.into() } else { boolean };
                node(self.convert(left, &common)?, self.convert(right, &common)?, result)
            }
            _ if !op.is_comparison() && self.vector_shape(&[&left, &right]).is_some() => {
                self.vector_binary(op, left, right, span)?
            }
            _ => return Err(self.mismatch(op.spelling(), &a, &b, span)),
        })
    }

    fn mismatch(&mut self, operator: &str, a: &Type, b: &Type, span: Span) -> Reported {
        self.error(span, format!("cannot apply `{operator}` to {} and {}", self.describe(a), self.describe(b)))
    }

    /// The pointer type to which both values convert.
    fn common_pointer(&self, a: &Expr, b: &Expr) -> Option<Type> {
        let (first, second) = if is_null(a) { (b, a) } else { (a, b) };
        let qualifiers = second.ty.pointee().map(|pointee| pointee.innermost().qualifiers).unwrap_or_default();
        let common = first.ty.pointee().or(second.ty.pointee())?.qualified(qualifiers).pointer();
        self.fit(first, &common).and(self.fit(second, &common)).map(|_| common)
    }

    pub fn assign(&mut self, op: Option<BinaryOp>, target: Expr, value: Expr, span: Span) -> Checked<Expr> {
        let spelling = format!("{}=", op.map_or("", BinaryOp::spelling));
        if let Some(call) = self.overloaded_operator(&spelling, &[&target, &value], span) {
            return call;
        }
        let target = self.writable(target)?;
        let value = if op.is_some() { self.promote_bit_field(value) } else { value };
        let (a, b) = (target.ty.unqualified(), value.ty.decayed());
        let value = match op {
            None => self.convert(value, &a)?,
            Some(op) if is_arithmetic(op, &a, &b) => return Ok(target.update(op, value).at(span)),
            Some(BinaryOp::Add | BinaryOp::Sub) if a.is_pointer() && b.is_integer() => value,
            Some(_) if a.is_opaque() || b.is_opaque() => value,
            Some(op) if self.program.vector(&a).is_some() => return self.vector_update(op, target, value, span),
            Some(_) => return Err(self.mismatch(&spelling, &a, &b, span)),
        };
        Ok(Expr::new(ExprKind::Assign(op, Box::new(target), Box::new(value)), a, span))
    }

    pub fn conditional(&mut self, condition: Expr, then: Expr, otherwise: Expr, span: Span) -> Checked<Expr> {
        let is_mixed = then.ty.kind != otherwise.ty.kind;
        let [then, otherwise] =
            [then, otherwise].map(|value| if is_mixed { self.promote_bit_field(value.decay()) } else { value.decay() });
        let (a, b) = (then.ty.unqualified(), otherwise.ty.unqualified());
        if a == b || a.scalar().and(b.scalar()).is_some() {
            return Ok(condition.select(then, otherwise).at(span));
        }
        if a.is_opaque() || b.is_opaque() {
            let kind = ExprKind::Conditional(Box::new(condition), Box::new(then), Box::new(otherwise));
            return Ok(Expr::new(kind, TypeKind::Unknown.into(), span));
        }
        let common = self.common_pointer(&then, &otherwise).ok_or_else(|| self.mismatch("?:", &a, &b, span))?;
        Ok(condition.select(self.convert(then, &common)?, self.convert(otherwise, &common)?).at(span))
    }
}

fn is_arithmetic(op: BinaryOp, a: &Type, b: &Type) -> bool {
    let takes_floats =
        op.is_comparison() || matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div);
    [a, b].iter().all(|ty| ty.is_integer() || takes_floats && ty.scalar().is_some())
}
