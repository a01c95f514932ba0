//! Finds the literals that make a kernel on `float`s compute in `double`, for `okl bench`.

use okl_ir::Scalar;
use okl_ir::analysis::helpers_of;
use okl_ir::source::Sources;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Program, SubKernel};

/// The `double` literals that make an operation on a `float` one on `double`s, each as `file:line: spelling`.
pub fn promoting_literals(program: &Program, sub_kernel: &SubKernel, sources: &Sources) -> Vec<String> {
    let mut found = Vec::new();
    let mut look = |expr: &Expr| {
        let is_operation = matches!(
            expr.kind,
            ExprKind::Binary(..)
                | ExprKind::Assign(Some(_), ..)
                | ExprKind::Conditional(..)
                | ExprKind::Call(Callee::Math(_), _)
        );
        let is_float = |operand: &Expr| operand.unconverted().ty.scalar() == Some(Scalar::F32);
        if !is_operation || !expr.operands().any(is_float) {
            return;
        }
        for operand in expr.operands().filter(|operand| operand.ty.scalar() == Some(Scalar::F64)) {
            let literal = match &operand.kind {
                ExprKind::Unary(_, signed) => signed,
                _ => operand,
            };
            if let ExprKind::Literal(value, spelling) = &literal.kind
                && let Some(at) = sources.locate(literal.span)
            {
                let spelling = spelling.as_deref().map_or_else(|| format!("{:?}", value.float()), str::to_owned);
                let note = format!("{}:{}: {spelling}", at.path, at.line);
                if !found.contains(&note) {
                    found.push(note);
                }
            }
        }
    };
    sub_kernel.body.walk_exprs(&mut look);
    for helper in helpers_of(program, &sub_kernel.body) {
        program.body_of(helper).walk_exprs(&mut look);
    }
    found
}
