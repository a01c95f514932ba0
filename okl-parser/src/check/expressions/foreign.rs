//! What can be done with the constants and types of system headers, which only the back end's compiler knows.

use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Name, Type, TypeKind};

use crate::check::{Checked, Checker, all};
use crate::syntax;

impl<'a> Checker<'a> {
    /// Whether `expr` would be a constant expression if the names that pass through in it, such as `EDOM`, were known.
    pub fn is_foreign_constant(&self, expr: &Expr) -> bool {
        let has_foreign_name = expr.any(&mut |part| matches!(part.kind, ExprKind::Foreign(_)));
        let runs_code = |part: &Expr| match &part.kind {
            ExprKind::Call(Callee::Math(_), _) => false,
            ExprKind::Call(..) | ExprKind::ForeignMember(..) => true,
            _ => part.written_place().is_some() || part.is_indirection(),
        };
        has_foreign_name && !expr.any(&mut |part| runs_code(part)) && self.first_run_time_variable(expr, None).is_none()
    }

    /// The type of an array whose `length` is a foreign constant, as in `char line[BUFSIZ]`. Its size is not known here,
    /// so the whole type is left to the back end's compiler.
    pub fn foreign_array(&self, element: &Type, length: &Expr) -> Option<Type> {
        let is_spelled_alike_everywhere =
            matches!(element.innermost().kind, TypeKind::Scalar(_) | TypeKind::Foreign(_));
        if !is_spelled_alike_everywhere || !self.is_foreign_constant(length) {
            return None;
        }
        let length = self.spell_constant(length)?;
        let name = format!("__typeof__(__typeof__({})[{length}])", self.program.describe(&element.unqualified()));
        Some(Type::from(TypeKind::Foreign(name.into())).qualified(element.innermost().qualifiers))
    }

    /// An integer expression as C text, if it is made of foreign names, constants and operators.
    fn spell_constant(&self, expr: &Expr) -> Option<String> {
        let ty = || self.program.describe(&expr.ty.unqualified());
        if let Some(value) = self.program.fold_integer(expr) {
            return Some(format!("({})({value})", ty()));
        }
        match &expr.kind {
            ExprKind::Foreign(name) => Some(format!("({name})")),
            ExprKind::Convert(operand) | ExprKind::Cast(operand) if expr.ty.is_integer() => {
                Some(format!("({}){}", ty(), self.spell_constant(operand)?))
            }
            ExprKind::Binary(op, left, right) if *op != BinaryOp::Comma => {
                Some(format!("({} {} {})", self.spell_constant(left)?, op.spelling(), self.spell_constant(right)?))
            }
            _ => None,
        }
    }

    /// Checks `object.name(arguments)`, where only the back end's compiler knows the type of `object`.
    pub fn foreign_method_call(
        &mut self,
        object: Expr,
        name: Name,
        arguments: &'a [syntax::Expr],
        span: Span,
    ) -> Checked<Expr> {
        let mut values = vec![self.foreign_receiver(object)];
        values.extend(all(arguments.iter().map(|argument| self.expr(argument).map(Expr::decay)))?);
        Ok(Expr::new(ExprKind::Call(Callee::ForeignMethod(name), values), TypeKind::Unknown.into(), span))
    }

    /// An object in memory is passed by its address, so that the analyses see that the call may write it.
    fn foreign_receiver(&mut self, object: Expr) -> Expr {
        if !object.is_place() {
            return object;
        }
        if let Some(variable) = object.whole_variable() {
            self.program[variable].address_taken = true;
        }
        let pointer = object.ty.clone().pointer();
        let span = object.span;
        Expr::new(ExprKind::Unary(UnaryOp::Address, Box::new(object)), pointer, span)
    }
}
