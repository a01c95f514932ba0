//! Value categories: which expressions name a place in memory, and how to get at that place.
//!
//! In C++, `c ? a : b`, `(a, b)`, `a = b` and `++a` are lvalues. The checked tree is C, in which they are not. So where
//! one of them is written or bound to a reference, it is rewritten to go through a pointer: `*(c ? &a : &b)`.

use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Storage, Type};

use crate::check::declarations::STATIC_MUST_BE_CONST;
use crate::check::names::scope::FILE_SCOPE_IS_CONSTANT;
use crate::check::{Checked, Checker};

/// Whether C++ takes `value` to name a place.
pub(crate) fn is_lvalue(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Foreign(_) | ExprKind::String(_) => true,
        ExprKind::Conditional(_, then, otherwise) => is_lvalue(then) && is_lvalue(otherwise),
        ExprKind::Binary(BinaryOp::Comma, _, last) => is_lvalue(last),
        ExprKind::Member(whole, _) => is_lvalue(whole),
        ExprKind::Index(whole, _) if whole.ty.is_array() => is_lvalue(whole),
        ExprKind::Unary(op, _) if op.is_postfix() => false,
        _ if value.written_place().is_some() => !value.ty.is_opaque(),
        _ => value.is_place(),
    }
}

/// The type of `value` with the qualifiers that C++ gives it. The tree drops those of `?:` and of the comma operator.
pub(crate) fn qualified_type(value: &Expr) -> Type {
    let qualifiers = |part: &Expr| qualified_type(part).innermost().qualifiers;
    match &value.kind {
        ExprKind::Conditional(_, then, otherwise) => {
            value.ty.qualified(qualifiers(then)).qualified(qualifiers(otherwise))
        }
        ExprKind::Binary(BinaryOp::Comma, _, last) => value.ty.qualified(qualifiers(last)),
        ExprKind::Member(whole, _) => value.ty.qualified(qualifiers(whole)),
        ExprKind::Index(whole, _) if whole.ty.is_array() => value.ty.qualified(qualifiers(whole)),
        _ => value.ty.clone(),
    }
}

impl Checker<'_> {
    /// Checks `&value`.
    pub fn address(&mut self, value: Expr) -> Checked<Expr> {
        if !is_lvalue(&value) {
            return Err(self.error(value.span, "this value has no address"));
        }
        if self.program.bit_width(&value).is_some() {
            return Err(self.error(value.span, "a bit-field has no address"));
        }
        let place = self.place(value)?;
        Ok(self.program.address_of(place))
    }

    /// Rewrites an lvalue of C++ as one of C.
    fn place(&mut self, lvalue: Expr) -> Checked<Expr> {
        if lvalue.is_place() {
            return Ok(lvalue);
        }
        let span = lvalue.span;
        let pointer = match lvalue.kind {
            ExprKind::Member(whole, position) => {
                let whole = self.place(*whole)?;
                return Ok(self.program.member(whole, position).at(span));
            }
            ExprKind::Index(whole, index) => return Ok(self.place(*whole)?.index(*index).at(span)),
            ExprKind::Conditional(condition, then, otherwise) => {
                let then = self.address(*then)?;
                let otherwise = self.address(*otherwise)?;
                self.conditional(*condition, then, otherwise, span)?
            }
            ExprKind::Binary(BinaryOp::Comma, first, last) => {
                let last = self.address(*last)?;
                self.binary(BinaryOp::Comma, *first, last, span)?
            }
            ExprKind::Assign(op, target, value) => self.assign_and_point(op, *target, *value, span)?,
            ExprKind::Unary(op, target) => self.step_and_point(op, *target, span)?,
            ExprKind::String(_) => {
                let pointer = lvalue.ty.clone().pointer();
                lvalue.decay().cast(pointer)
            }
            _ => return Ok(lvalue),
        };
        Ok(pointer.pointee())
    }

    /// Calls a helper that makes an assignment and returns the address of its target.
    fn assign_and_point(&mut self, op: Option<BinaryOp>, target: Expr, value: Expr, span: Span) -> Checked<Expr> {
        let ty = target.ty.unqualified();
        // The value comes first, since C++ evaluates it before the target.
        let arguments = vec![value, self.address(target)?];
        self.call_generated(op.map_or("assign", BinaryOp::word), &ty, arguments, span, |_, parameters| {
            let value = &parameters[0];
            let pointer = &parameters[1];
            let kind = ExprKind::Assign(op, Box::new(pointer.clone().pointee()), Box::new(value.clone()));
            Ok((vec![Expr::new(kind, ty.clone(), span).into_stmt()], Some(pointer.clone())))
        })
    }

    /// Calls a helper that applies `++` or `--` and returns the address of its operand.
    fn step_and_point(&mut self, op: UnaryOp, target: Expr, span: Span) -> Checked<Expr> {
        let ty = target.ty.unqualified();
        let name = if op == UnaryOp::PreIncrement { "increment" } else { "decrement" };
        let arguments = vec![self.address(target)?];
        self.call_generated(name, &ty, arguments, span, |_, parameters| {
            let pointer = &parameters[0];
            let kind = ExprKind::Unary(op, Box::new(pointer.clone().pointee()));
            Ok((vec![Expr::new(kind, ty.clone(), span).into_stmt()], Some(pointer.clone())))
        })
    }

    /// Returns `target` as a place that may be written, or reports why it is none.
    pub fn writable(&mut self, target: Expr) -> Checked<Expr> {
        if !is_lvalue(&target) {
            return Err(self.error(target.span, "this is a value, not something that can be assigned to"));
        }
        let target = self.place(target)?;
        if target.ty.is_array() {
            return Err(self.error(target.span, "an array cannot be assigned as a whole"));
        }
        if target.ty.is_const() {
            return Err(self.report(self.write_to_constant(&target)));
        }
        Ok(target)
    }

    fn write_to_constant(&self, target: &Expr) -> Diagnostic {
        let Some(id) = target.whole_variable() else {
            return Diagnostic::error(target.span, "cannot write through a pointer or reference to `const`");
        };
        let variable = &self.program[id];
        if self.assumed_constant.contains(&id) {
            return Diagnostic::error(variable.span, STATIC_MUST_BE_CONST).related(target.span, "it is written here");
        }
        if variable.storage == Storage::Static {
            return Diagnostic::error(target.span, format!("cannot assign to `{}`", variable.name))
                .related(variable.span, "declared here")
                .help(FILE_SCOPE_IS_CONSTANT);
        }
        Diagnostic::error(target.span, format!("cannot assign to `{}`, which is `const`", variable.name))
            .related(variable.span, "declared here")
    }
}
