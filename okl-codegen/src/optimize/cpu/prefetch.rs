//! Asks for memory ahead of the vector loops of a stencil whose tiles are run row by row.
//!
//! ```text
//! for (; i < end; i += 8)                 for (; i < end; i += 8) {
//!   v[i] = u[i - n] + u[i + n];     =>      prefetch(&v[i]); prefetch(&u[i + n]);
//!                                           v[i] = u[i - n] + u[i + n];
//!                                         }
//! ```
//!
//! A stencil reads several rows of an array at once. Only the one that lies furthest on comes from memory, and the
//! processor does not fetch far enough ahead of it. A prefetch never faults, so it is always allowed.

use std::mem;

use okl_ir::analysis::{Polynomial, step_of};
use okl_ir::operator::BinaryOp::{And, Comma, Or};
use okl_ir::operator::UnaryOp;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Loop, Program, Stmt, StmtKind, SubKernel, TypeKind, VarId};

use super::vectorize::{SIMD_NAMESPACE, library_call};

/// An access to a whole vector of consecutive elements of a parameter.
struct Access {
    array: VarId,
    index: Polynomial,
    address: Expr,
    /// The position of its statement in the loop.
    position: usize,
}

pub fn prefetch_rows(program: &Program, sub_kernel: &mut SubKernel) {
    if sub_kernel.groups_in_call == 1 {
        return;
    }
    let parameters: Vec<_> = sub_kernel.captures.iter().map(|capture| capture.variable).collect();
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Loop(serial) = &mut stmt.kind
            && steps_by_vectors(serial)
        {
            let leading = leading_accesses(program, &parameters, &serial.body);
            for (position, stmt) in mem::take(&mut serial.body).into_iter().enumerate() {
                serial.body.extend(leading.iter().filter(|access| access.position == position).map(prefetch));
                serial.body.push(stmt);
            }
        }
    });
}

fn steps_by_vectors(serial: &Loop) -> bool {
    let step = serial.update.as_ref().and_then(|update| step_of(update, update.written_variable()?));
    step.and_then(|step| step.unconverted().integer()).is_some_and(|lanes| lanes > 1)
}

/// For each parameter, the access that seems to lie furthest on. There are none unless some parameter has several.
fn leading_accesses(program: &Program, parameters: &[VarId], body: &[Stmt]) -> Vec<Access> {
    let mut accesses = Vec::new();
    for (position, stmt) in body.iter().enumerate().filter(|(_, stmt)| stmt.bodies().next().is_none()) {
        find_accesses(program, stmt, position, &mut accesses);
    }
    let mut leading: Vec<Access> = Vec::new();
    let mut is_stencil = false;
    for access in accesses.into_iter().filter(|access| parameters.contains(&access.array)) {
        let Some(earlier) = leading.iter_mut().find(|earlier| earlier.array == access.array) else {
            leading.push(access);
            continue;
        };
        is_stencil |= access.index != earlier.index;
        if seems_positive(&access.index.clone().minus(earlier.index.clone())) {
            *earlier = access;
        }
    }
    if is_stencil { leading } else { Vec::new() }
}

fn find_accesses(program: &Program, stmt: &Stmt, position: usize, found: &mut Vec<Access>) {
    let mut parts: Vec<_> = stmt.exprs().collect();
    while let Some(part) = parts.pop() {
        // An index that is not always evaluated may trap, and one that comes after an assignment may need it.
        if !matches!(part.kind, ExprKind::Conditional(..) | ExprKind::Binary(And | Or | Comma, ..)) {
            parts.extend(part.operands());
        }
        if let Some(address) = address_of_whole_vector(part)
            && let ExprKind::Unary(UnaryOp::Address, element) = &address.kind
            && let ExprKind::Index(array, index) = &element.kind
            && let Some(array) = array.variable()
            && program.is_pure(index)
        {
            found.push(Access { array, index: Polynomial::of(index), address: address.clone(), position });
        }
    }
}

/// The address that `expr` loads or stores with no mask.
fn address_of_whole_vector(expr: &Expr) -> Option<&Expr> {
    let ExprKind::Call(Callee::Foreign(name), arguments) = &expr.kind else { return None };
    match (name.strip_prefix(SIMD_NAMESPACE)?, &arguments[..]) {
        ("store", [address, _]) => Some(address),
        (function, [address]) if function.starts_with("load<") => Some(address),
        _ => None,
    }
}

/// Whether `distance` is above zero when all its variables are large, as the sizes of a grid are.
fn seems_positive(distance: &Polynomial) -> bool {
    distance.terms.iter().max_by_key(|term| term.factors.len()).is_some_and(|term| term.coefficient > 0)
}

fn prefetch(access: &Access) -> Stmt {
    library_call("prefetch", TypeKind::Void.into(), vec![access.address.clone()]).into_stmt()
}
