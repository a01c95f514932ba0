//! The typing rules of the tree.
//!
//! Qualifiers and address spaces are not compared, since passes change those of a variable without visiting its uses.
//! Whatever has a type that only the back end's compiler knows is left to it.

use crate::Scalar;
use crate::operator::{BinaryOp, UnaryOp};
use crate::tree::{Callee, Expr, ExprKind, Program, Stmt, StmtKind, Type, TypeKind};

type Verdict = Result<(), &'static str>;

fn require(holds: bool, problem: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(problem) }
}

/// Checks that a statement's own expressions have the types that it takes.
pub fn statement(program: &Program, stmt: &Stmt) -> Verdict {
    match &stmt.kind {
        StmtKind::Declare(variable, Some(init)) => {
            require(is_alike(&program[*variable].ty, &init.ty), "the initialiser has another type than the variable")
        }
        StmtKind::If(condition, ..) | StmtKind::Require(condition, _) => is_condition(condition),
        StmtKind::Loop(serial) => serial.condition.as_ref().map_or(Ok(()), is_condition),
        StmtKind::Counted(counted) => {
            let is_counted = program[counted.counter].ty.is_integer() && stmt.exprs().all(is_integer);
            require(is_counted, "a counter or a count is no integer")
        }
        StmtKind::Switch(value, _) | StmtKind::Allocate(_, value) => {
            require(is_integer(value), "this takes an integer")
        }
        StmtKind::Declare(_, None)
        | StmtKind::Expr(_)
        | StmtKind::Block(_)
        | StmtKind::Case(_)
        | StmtKind::Label(_)
        | StmtKind::Goto(_)
        | StmtKind::Break
        | StmtKind::Continue
        | StmtKind::Return(_)
        | StmtKind::Pragma(_)
        | StmtKind::Asm(_)
        | StmtKind::Barrier(_)
        | StmtKind::Critical(_)
        | StmtKind::Parallel(_)
        | StmtKind::Once(_)
        | StmtKind::Launch(..) => Ok(()),
    }
}

/// Checks the outermost operation of `expr`.
pub fn expr(program: &Program, expr: &Expr) -> Verdict {
    if expr.ty.is_opaque() || expr.operands().any(|operand| operand.ty.is_opaque()) {
        return Ok(());
    }
    let ty = &expr.ty;
    match &expr.kind {
        ExprKind::Literal(value, _) => {
            require(ty.scalar() == Some(value.scalar) || ty.is_void(), "the literal has another type than its value")
        }
        ExprKind::Null | ExprKind::Temporary(_) => require(ty.is_pointer(), "this must be a pointer"),
        ExprKind::Variable(variable) => {
            require(is_alike(&program[*variable].ty, ty), "the use has another type than the variable")
        }
        ExprKind::Unary(op, operand) => unary(*op, operand, ty),
        ExprKind::Binary(op, left, right) => binary(*op, left, right, ty),
        ExprKind::Assign(op, target, value) => {
            require(target.is_place(), "the target is no place")?;
            require(is_alike(&target.ty, ty), "the assignment has another type than its target")?;
            require(op.is_some() || is_alike(&target.ty, &value.ty), "the value has another type than the target")
        }
        ExprKind::Conditional(condition, then, otherwise) => {
            is_condition(condition)?;
            require(is_alike(&then.ty, ty) && is_alike(&otherwise.ty, ty), "the two sides differ in type")
        }
        ExprKind::Call(callee, arguments) => call(program, callee, arguments, ty),
        ExprKind::Index(base, index) => {
            require(is_integer(index), "the index is no integer")?;
            require(base.ty.element().is_some_and(|element| is_alike(element, ty)), "this is not the element's type")
        }
        ExprKind::Member(base, position) => {
            let field = base.ty.record().and_then(|record| program[record].fields.get(*position));
            require(field.is_some_and(|field| is_alike(&field.ty, ty)), "there is no such field of this type")
        }
        ExprKind::List(_) | ExprKind::Union(..) => parts(program, expr),
        ExprKind::String(_)
        | ExprKind::Foreign(_)
        | ExprKind::ForeignMember(..)
        | ExprKind::Convert(_)
        | ExprKind::Cast(_) => Ok(()),
    }
}

fn unary(op: UnaryOp, operand: &Expr, result: &Type) -> Verdict {
    let fits = match op {
        UnaryOp::Deref => operand.ty.pointee().is_some_and(|pointee| is_alike(pointee, result)),
        UnaryOp::Address => result.pointee().is_some_and(|pointee| is_alike(pointee, &operand.ty)),
        _ if op.writes() => operand.is_place() && is_alike(&operand.ty, result),
        _ => operand.ty.scalar().is_some() && is_alike(&operand.ty, result),
    };
    require(fits, "the operand does not suit the operator")
}

fn binary(op: BinaryOp, left: &Expr, right: &Expr, result: &Type) -> Verdict {
    let gives_bool = result.scalar() == Some(Scalar::Bool);
    let fits = match op {
        BinaryOp::Comma => is_alike(&right.ty, result),
        BinaryOp::And | BinaryOp::Or => gives_bool && is_alike(&left.ty, result) && is_alike(&right.ty, result),
        BinaryOp::Shl | BinaryOp::Shr => is_integer(left) && is_integer(right) && is_alike(&left.ty, result),
        _ if op.is_comparison() => gives_bool && is_alike(&left.ty, &right.ty),
        _ if right.ty.is_pointer() => op == BinaryOp::Sub && left.ty.is_pointer() && result.is_integer(),
        _ if left.ty.is_pointer() => is_integer(right) && is_alike(&left.ty, result),
        _ => result.scalar().is_some() && is_alike(&left.ty, result) && is_alike(&right.ty, result),
    };
    require(fits, "the operands do not have the types that the operator takes")
}

fn call(program: &Program, callee: &Callee, arguments: &[Expr], result: &Type) -> Verdict {
    let fits = match callee {
        Callee::Function(helper) => {
            let helper = &program[*helper];
            let mut pairs = helper.parameters.iter().zip(arguments);
            helper.parameters.len() == arguments.len()
                && pairs.all(|(&parameter, argument)| is_alike(&program[parameter].ty, &argument.ty))
                && is_alike(&helper.returns, result)
        }
        Callee::Math(math) => arguments.len() == math.arity() && arguments[0].ty.scalar().is_some(),
        Callee::Atomic(_) => matches!(arguments.len(), 2 | 3) && arguments[0].ty.is_pointer(),
        Callee::Intrinsic(intrinsic) => {
            intrinsic.takes(arguments) && is_alike(&intrinsic.result_type(arguments), result)
        }
        Callee::Printf | Callee::Assert => !arguments.is_empty(),
        Callee::Foreign(_) | Callee::ForeignMethod(_) => true,
    };
    require(fits, "the call does not match what is called")
}

fn parts(program: &Program, whole: &Expr) -> Verdict {
    for (position, part) in whole.parts().into_iter().flatten() {
        let wanted = match whole.ty.record() {
            Some(record) => program[record].fields.get(position).map(|field| &field.ty),
            None => whole.ty.element(),
        };
        require(wanted.is_some_and(|wanted| is_alike(wanted, &part.ty)), "a part of the list has the wrong type")?;
    }
    Ok(())
}

fn is_condition(condition: &Expr) -> Verdict {
    require(is_alike(&condition.ty, &Scalar::Bool.into()), "the condition is no `bool`")
}

fn is_integer(expr: &Expr) -> bool {
    expr.ty.is_integer() || expr.ty.is_opaque()
}

/// Whether two types are the same but for qualifiers, address spaces and the lengths of arrays.
fn is_alike(a: &Type, b: &Type) -> bool {
    match (&a.kind, &b.kind) {
        _ if a.is_opaque() || b.is_opaque() => true,
        (TypeKind::Pointer(a), TypeKind::Pointer(b)) | (TypeKind::Array(a, _), TypeKind::Array(b, _)) => is_alike(a, b),
        (a, b) => a == b,
    }
}
