//! Unary, binary, assignment and conditional operators.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Numeric, Type, TypeKind};

use crate::check::expressions::conversions::is_null;
use crate::check::{Checked, Checker, Reported};

impl Checker<'_> {
    pub fn unary(&mut self, op: UnaryOp, operand: Expr, span: Span) -> Checked<Expr> {
        // An extra `int` parameter tells an overloaded postfix operator from the prefix one.
        let marker = Expr::int(0);
        let operands: &[&Expr] = if op.is_postfix() { &[&operand, &marker] } else { &[&operand] };
        if let Some(call) = self.overloaded_operator(op.spelling(), operands, span) {
            return call;
        }

        if op.writes() && self.program.short_float(&operand.ty).is_some() {
            return self.step_short_float(op, operand, span);
        }
        let operand = if op == UnaryOp::Address { operand } else { self.widened(operand) };
        let ty = operand.ty.decayed();
        let is_number = if op == UnaryOp::Complement { ty.is_integer() } else { ty.scalar().is_some() };
        let result = match op {
            UnaryOp::Address => self.address(operand)?,
            _ if op.writes() && (is_number || ty.is_pointer() || ty.is_opaque()) => {
                let target = self.writable(operand)?;
                Expr::new(ExprKind::Unary(op, Box::new(target)), ty, span)
            }
            _ if ty.is_opaque() => Expr::new(ExprKind::Unary(op, Box::new(operand)), TypeKind::Unknown.into(), span),
            UnaryOp::Deref if ty.pointee().is_some_and(|pointee| !pointee.is_void()) => operand.pointee(),
            UnaryOp::Not if ty.is_pointer() => operand.decay().unary(op),
            UnaryOp::Plus | UnaryOp::Minus | UnaryOp::Complement if self.program.vector(&ty).is_some() => {
                self.vector_unary(op, operand, span)?
            }
            UnaryOp::Plus | UnaryOp::Minus if let Some(part) = self.program.complex(&ty) => {
                self.complex_sign(op, operand, part, span)?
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
        let node = |left, right, ty: Type| Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(right)), ty, span);
        if op == BinaryOp::Comma {
            let ty = right.ty.decayed();
            return Ok(node(left.decay(), right.decay(), ty));
        }

        let left = self.promoted(left.decay());
        let right = self.promoted(right.decay());
        if let Some(call) = self.complex_binary(op, &left, &right, span) {
            return Ok(self.note_operator(op, call?));
        }
        let left_type = left.ty.unqualified();
        let right_type = right.ty.unqualified();
        let boolean = Type::from(Scalar::Bool);
        if matches!(op, BinaryOp::And | BinaryOp::Or) {
            let left = self.convert(left, &boolean)?;
            let right = self.convert(right, &boolean)?;
            return Ok(node(left, right, boolean));
        }
        if is_arithmetic(op, &left_type, &right_type) {
            return Ok(left.binary(op, right).at(span));
        }

        // In pointer arithmetic, the typed tree has the pointer on the left.
        if op == BinaryOp::Add && is_pointer_and_offset(&right_type, &left_type) {
            return self.binary(op, right, left, span);
        }
        if matches!(op, BinaryOp::Add | BinaryOp::Sub) && is_pointer_and_offset(&left_type, &right_type) {
            self.require_complete(left_type.pointee().unwrap_or(&left_type), span)?;
            return Ok(node(left, right, left_type));
        }
        if left_type.is_opaque() || right_type.is_opaque() {
            return Ok(node(left, right, TypeKind::Unknown.into()));
        }
        if (op.is_comparison() || op == BinaryOp::Sub)
            && let Some(common) = self.common_pointer(&left, &right)
        {
            let left = self.convert(left, &common)?;
            let right = self.convert(right, &common)?;
            return Ok(node(left, right, if op == BinaryOp::Sub { Scalar::I64.into() } else { boolean }));
        }
        if !op.is_comparison() && self.vector_shape(&[&left, &right]).is_some() {
            let call = self.vector_binary(op, left, right, span)?;
            return Ok(self.note_operator(op, call));
        }
        Err(self.mismatch(op.spelling(), &left_type, &right_type, span))
    }

    /// A bit-field or a short float, with the type that it has in arithmetic.
    fn promoted(&self, value: Expr) -> Expr {
        self.widened(self.promote_bit_field(value))
    }

    /// Remembers that the helper of `call` stands for `op`, for the attributes that look for updates.
    fn note_operator(&mut self, op: BinaryOp, call: Expr) -> Expr {
        self.operator_helpers.extend(call.called_helper().map(|helper| (helper, op)));
        call
    }

    fn mismatch(&mut self, operator: &str, a: &Type, b: &Type, span: Span) -> Reported {
        self.error(span, format!("cannot apply `{operator}` to {} and {}", self.describe(a), self.describe(b)))
    }

    /// The pointer type to which both values convert, if there is one. It has the qualifiers of both.
    fn common_pointer(&self, a: &Expr, b: &Expr) -> Option<Type> {
        // A null pointer takes the type of the other value.
        let (first, second) = if is_null(a) { (b, a) } else { (a, b) };
        let pointee = first.ty.pointee().or(second.ty.pointee())?;
        let qualifiers = second.ty.pointee().map(|pointee| pointee.innermost().qualifiers).unwrap_or_default();
        let common = pointee.qualified(qualifiers).pointer();
        let both_fit = self.fit(first, &common).is_some() && self.fit(second, &common).is_some();
        both_fit.then_some(common)
    }

    /// Checks `target = value`, or `target op= value`.
    pub fn assign(&mut self, op: Option<BinaryOp>, target: Expr, value: Expr, span: Span) -> Checked<Expr> {
        let spelling = format!("{}=", op.map_or("", BinaryOp::spelling));
        if let Some(call) = self.overloaded_operator(&spelling, &[&target, &value], span) {
            return call;
        }
        let target = self.writable(target)?;
        let ty = target.ty.unqualified();
        let Some(op) = op else {
            let value = self.convert(value, &ty)?;
            return Ok(Expr::new(ExprKind::Assign(None, Box::new(target), Box::new(value)), ty, span));
        };

        let value = self.promoted(value);
        if self.numeric(&ty).is_some() {
            return self.update_by_value(op, target, value, span);
        }
        let value_type = value.ty.decayed();
        if is_arithmetic(op, &ty, &value_type) {
            return Ok(target.update(op, value).at(span));
        }
        let moves_pointer = matches!(op, BinaryOp::Add | BinaryOp::Sub) && ty.is_pointer() && value_type.is_integer();
        if moves_pointer || ty.is_opaque() || value_type.is_opaque() {
            return Ok(Expr::new(ExprKind::Assign(Some(op), Box::new(target), Box::new(value)), ty, span));
        }
        if self.program.vector(&ty).is_some() {
            return self.update_by_value(op, target, value, span);
        }
        Err(self.mismatch(&spelling, &ty, &value_type, span))
    }

    /// Checks `condition ? then : otherwise`.
    pub fn conditional(&mut self, condition: Expr, then: Expr, otherwise: Expr, span: Span) -> Checked<Expr> {
        let is_mixed = then.ty.kind != otherwise.ty.kind;
        let mut then = then.decay();
        let mut otherwise = otherwise.decay();
        if is_mixed {
            then = self.promoted(then);
            otherwise = self.promoted(otherwise);
            if let Some(part) = self.common_complex(&[&then, &otherwise]) {
                let common = self.numeric_type(Numeric::Complex(part));
                then = self.convert(then, &common)?;
                otherwise = self.convert(otherwise, &common)?;
            }
        }

        let then_type = then.ty.unqualified();
        let otherwise_type = otherwise.ty.unqualified();
        let are_numbers = then_type.scalar().is_some() && otherwise_type.scalar().is_some();
        if then_type == otherwise_type || are_numbers {
            return Ok(condition.select(then, otherwise).at(span));
        }
        if then_type.is_opaque() || otherwise_type.is_opaque() {
            let kind = ExprKind::Conditional(Box::new(condition), Box::new(then), Box::new(otherwise));
            return Ok(Expr::new(kind, TypeKind::Unknown.into(), span));
        }
        let Some(common) = self.common_pointer(&then, &otherwise) else {
            return Err(self.mismatch("?:", &then_type, &otherwise_type, span));
        };
        let then = self.convert(then, &common)?;
        let otherwise = self.convert(otherwise, &common)?;
        Ok(condition.select(then, otherwise).at(span))
    }
}

/// Whether `a` and `b` are numbers of a kind that `op` takes.
fn is_arithmetic(op: BinaryOp, a: &Type, b: &Type) -> bool {
    let takes_reals = op.is_comparison() || matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div);
    let is_operand = |ty: &Type| if takes_reals { ty.scalar().is_some() } else { ty.is_integer() };
    is_operand(a) && is_operand(b)
}

fn is_pointer_and_offset(pointer: &Type, offset: &Type) -> bool {
    pointer.is_pointer() && (offset.is_integer() || offset.is_opaque())
}
