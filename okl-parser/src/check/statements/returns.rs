//! `return`, which also gives an `auto` result its type.

use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Storage, Type};

use crate::check::declarations::deduce_auto;
use crate::check::expressions::places::qualified_type;
use crate::check::{Checked, Checker, Reported};
use crate::syntax;

impl<'a> Checker<'a> {
    /// What the `return` at `span` gives the caller.
    pub(super) fn return_value(&mut self, value: Option<&'a syntax::Expr>, span: Span) -> Checked<Option<Expr>> {
        let function = self.context.function.ok_or(Reported)?;
        let declared = self.program[function].returns.clone();
        let Some(written) = value else {
            return self.return_without_value(&declared, span);
        };
        if let syntax::ExprKind::List(_) = written.kind {
            return self.initializer(&declared, written).map(Some);
        }

        let value = self.expr(written)?;
        let is_reference = self.signatures[&function].returns_reference;
        let source = if is_reference { qualified_type(&value).pointer() } else { value.ty.decayed() };
        let returns = deduce_auto(&declared, &source).unwrap_or(declared);
        self.program[function].returns = returns.clone();

        if returns.is_void() && !value.ty.is_void() && !value.ty.is_opaque() {
            return Err(self.error(value.span, "this function returns `void`, not a value"));
        }
        match returns.pointee() {
            Some(referent) if is_reference => self.returned_reference(value, referent).map(Some),
            _ => self.convert(value, &returns).map(Some),
        }
    }

    fn return_without_value(&mut self, returns: &Type, span: Span) -> Checked<Option<Expr>> {
        // A constructor has become a helper that returns its struct.
        if let Some(constructed) = self.context.constructed {
            return Ok(Some(self.program.use_of(constructed)));
        }
        if returns.is_void() || returns.is_opaque() {
            return Ok(None);
        }
        Err(self.error(span, format!("this function must return {}", self.describe(returns))))
    }

    /// The pointer that is returned for a reference to `value`, which must outlive the call.
    fn returned_reference(&mut self, value: Expr, referent: &Type) -> Checked<Expr> {
        if self.needs_temporary(&value, referent) && !value.is_place() {
            return Err(self.error(value.span, "this returns a reference to a temporary value"));
        }
        if self.may_be_local(&value) {
            return Err(self.error(value.span, "this returns a reference to a local variable"));
        }
        let address = self.address(value)?;
        self.convert(address, &referent.clone().pointer())
    }

    /// Whether `lvalue` may be a local variable or a part of one.
    fn may_be_local(&self, lvalue: &Expr) -> bool {
        if let Some(target) = lvalue.written_place() {
            return self.may_be_local(target);
        }
        match &lvalue.kind {
            ExprKind::Conditional(_, then, otherwise) => self.may_be_local(then) || self.may_be_local(otherwise),
            ExprKind::Binary(BinaryOp::Comma, _, last) => self.may_be_local(last),
            ExprKind::Member(whole, _) => self.may_be_local(whole),
            ExprKind::Index(whole, _) if whole.ty.is_array() => self.may_be_local(whole),
            _ => lvalue.whole_variable().is_some_and(|variable| self.program[variable].storage == Storage::Private),
        }
    }
}
