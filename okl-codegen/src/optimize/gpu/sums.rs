//! Lets the neighbouring lanes of a warp that add to one place make a single update.
//!
//! ```text
//! @atomic y[row[i]] += x[i];   =>   PendingSum(&y[row[i]], x[i]);
//! ```
//!
//! It is allowed if the result is unused, and nothing in the group looks at the memory later.

use okl_ir::analysis::{Pointers, Uniformity};
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::query::is_innermost;
use okl_ir::tree::{Body, Expr, ExprKind, Intrinsic, Program, Space, Stmt, StmtKind, SubKernel};

use crate::optimize::common::{Combiner, Update};

pub fn combine_within_warps(program: &Program, pointers: &Pointers, sub_kernel: &mut SubKernel) {
    let sums = scattered_sums(program, pointers, &sub_kernel.body);
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let Some(sum) = Update::of(stmt).filter(|sum| is_among(sum, &sums)) {
            stmt.kind = StmtKind::Expr(Intrinsic::PendingSum.call(vec![sum.address, sum.value]));
        }
    });
}

/// The atomic sums in global memory that may be put off, and in which several lanes may meet.
pub(super) fn scattered_sums(program: &Program, pointers: &Pointers, body: &[Stmt]) -> Vec<Update> {
    /// Each costs a walk over the body.
    const MOST_SUMS: usize = 64;

    let mut sums = Vec::new();
    body.walk_stmts(&mut |stmt| {
        let Some(counted) = stmt.counted().filter(|counted| is_innermost(counted)) else { return };
        let mut own = Vec::new();
        counted.body.walk_stmts(&mut |inner| own.extend(Update::of(inner)));
        own.retain(|sum| sum.combiner == Combiner::Sum && sum.address.ty.space == Some(Space::Global));
        if !own.is_empty() {
            let uniformity = Uniformity::of_loop(program, pointers, counted);
            let stride = |sum: &Update| uniformity.stride(element_of(&sum.address)?.1);
            sums.extend(own.into_iter().filter(|sum| stride(sum).is_none_or(|stride| stride == 0)));
        }
    });
    sums.truncate(MOST_SUMS);
    sums.retain(|sum| sum.is_unobserved(program, pointers, body));
    sums
}

pub(super) fn is_among(sum: &Update, sums: &[Update]) -> bool {
    sums.iter().any(|other| other.is_like(sum) && other.address == sum.address)
}

/// The pointer and the index of an address such as `&p[i]` or `p + i`.
pub(super) fn element_of(address: &Expr) -> Option<(&Expr, &Expr)> {
    match &address.unconverted().kind {
        ExprKind::Unary(UnaryOp::Address, place) => match &place.kind {
            ExprKind::Index(pointer, index) => Some((pointer, index)),
            _ => None,
        },
        ExprKind::Binary(BinaryOp::Add, pointer, index) => Some((pointer, index)),
        _ => None,
    }
}
