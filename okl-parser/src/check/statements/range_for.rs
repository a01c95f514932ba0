//! `for (auto x : array)`, which becomes a loop that counts through the array.

use std::mem;

use okl_ir::Scalar;
use okl_ir::operator::UnaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Stmt, StmtKind, TypeKind};

use crate::check::declarations::deduce_auto;
use crate::check::expressions::places::is_lvalue;
use crate::check::{Checked, Checker, Reported};
use crate::syntax::{self, TypeName};

impl<'a> Checker<'a> {
    pub(super) fn range_for(
        &mut self,
        element: &'a TypeName,
        range: &'a syntax::Expr,
        body: &'a syntax::Stmt,
        span: Span,
    ) -> Checked<StmtKind> {
        let declared = self.type_name(element)?;
        let mut array = self.expr(range)?;
        let name = element.declarator.name.as_ref().ok_or(Reported)?;
        let length = match array.ty.kind {
            TypeKind::Array(_, Some(length)) if self.program.assume_pure(&array) => length,
            _ => return Err(self.error(range.span, "a range `for` needs an array")),
        };
        let mut statements = Vec::new();
        self.evaluate_range_once(&mut array, &mut statements)?;

        let position = self.program.local(format!("{}_at", name.name), Scalar::I32.into(), name.span);
        let value = array.index(self.program.use_of(position));
        let source = if declared.is_reference { value.ty.clone() } else { value.ty.decayed() };
        let ty = deduce_auto(&declared.ty, &source).unwrap_or(declared.ty);
        let (variable, init) = self.bind_value(name, ty, declared.is_reference, value)?;

        let mut iteration = vec![Stmt::declare(variable, init, name.span)];
        iteration.extend(self.loop_body(body));
        let counting = self.program.count_up(position, Expr::int(0), Expr::int(length.into()), iteration);
        if statements.is_empty() {
            return Ok(StmtKind::Loop(Box::new(counting)));
        }
        statements.push(counting.into_stmt(span));
        Ok(StmtKind::Block(statements))
    }

    /// Copies the indices, pointers and values that choose the array into variables, since the loop's body may change
    /// them. The declarations of those variables are appended to `saved`.
    fn evaluate_range_once(&mut self, part: &mut Expr, saved: &mut Vec<Stmt>) -> Checked<()> {
        let is_aggregate = part.ty.is_aggregate();
        match part.kind {
            ExprKind::Literal(..) | ExprKind::String(_) => {}
            ExprKind::Variable(_) if is_aggregate || part.ty.is_const() => {}
            ExprKind::Member(..) | ExprKind::Index(..) | ExprKind::Unary(UnaryOp::Deref, _) if is_aggregate => {
                for operand in part.operands_mut() {
                    self.evaluate_range_once(operand, saved)?;
                }
            }
            ExprKind::Conditional(..) if is_aggregate && is_lvalue(part) => {
                *part = self.address(part.take())?.pointee();
                self.evaluate_range_once(part, saved)?;
            }
            _ => {
                let span = part.span;
                let copy = self.program.local("range", part.ty.unqualified(), span);
                let value = mem::replace(part, self.program.use_of(copy));
                saved.push(Stmt::declare(copy, Some(value), span));
            }
        }
        Ok(())
    }
}
