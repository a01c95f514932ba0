//! Makes fewer atomic updates where several threads run. One thread keeps the source's order of updates at no cost.
//!
//! ```text
//! @atomic counts[bin] += 1;   =>   PendingSum(&counts[bin], 1);
//! ```
//!
//! Each thread keeps the sums for the places that it added to last in a small table, and makes a sum when its slot is
//! needed or the launch ends. That is allowed if the result is unused and nothing in the group looks at the memory later.

use okl_ir::analysis::Pointers;
use okl_ir::tree::{Body, Intrinsic, Program, Space, Stmt, StmtKind, SubKernel};
use rustc_hash::FxHashMap;

use crate::optimize::common::{Combiner, Update, combine_updates};

/// Makes one atomic update for a group, in place of one for each lane. Only global memory is shared between threads.
pub fn combine_atomics(program: &mut Program, pointers: &Pointers, sub_kernel: &mut SubKernel) {
    combine_updates(program, pointers, &[Space::Global], sub_kernel);
}

/// Sends each sum that may wait until the end of the launch through the thread's table for its type.
pub fn defer_atomics(program: &Program, pointers: &Pointers, sub_kernel: &mut SubKernel) {
    // Whether a sum may wait depends only on its type and on the memory that it may be in.
    let kind_of = |sum: &Update| (sum.scalar, sum.targets(program, pointers));
    let mut may_wait = FxHashMap::default();
    sub_kernel.body.walk_stmts(&mut |stmt| {
        if let Some(sum) = global_sum(stmt) {
            may_wait.entry(kind_of(&sum)).or_insert_with(|| sum.is_unobserved(program, pointers, &sub_kernel.body));
        }
    });
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let Some(sum) = global_sum(stmt)
            && may_wait[&kind_of(&sum)]
        {
            sub_kernel.pending_sums.insert(sum.scalar);
            stmt.kind = StmtKind::Expr(Intrinsic::PendingSum.call(vec![sum.address, sum.value]));
        }
    });
}

fn global_sum(stmt: &Stmt) -> Option<Update> {
    Update::of(stmt).filter(|update| update.combiner == Combiner::Sum && update.address.ty.space == Some(Space::Global))
}
