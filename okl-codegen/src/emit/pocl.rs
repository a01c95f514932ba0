//! PoCL turns the code between two barriers into a loop over the lanes. Where a barrier is not sure to be reached,
//! versions 3.1 to 5.0 can make every lane follow the branches of the first, after their own optimiser has moved them.

use okl_ir::tree::{Barrier, Body, Stmt, StmtKind};

use super::Printer;
use crate::query::has_barrier;

/// PoCL takes a basic block of one barrier and a jump to end in no branch, though the jump may be a lane's guard that
/// was hoisted from a loop. A second barrier hides such blocks, and is merged with the first later on.
const DOUBLE_BARRIERS: &str = "#ifdef POCL_DEVICE_ADDRESS_BITS // PoCL can miscompile barriers in loops and branches.
#define barrier(fence) (barrier(fence), barrier(fence))
#define OKL_REJOIN barrier(CLK_LOCAL_MEM_FENCE)
#else
#define OKL_REJOIN
#endif";

/// A line of OpenCL code that has a barrier in a branch, which nothing in the source can protect.
pub const UNSAFE_ON_POCL: &str =
    "// A barrier here is in a branch, which PoCL can miscompile unless given -cl-opt-disable.";

impl Printer<'_> {
    /// Goes before the OpenCL kernel that has this body.
    pub(super) fn guard_against_pocl(&mut self, body: &[Stmt]) {
        if !body.iter().any(has_barrier) {
            return;
        }
        let branches_around_barrier = |stmt: &Stmt| match stmt.kind {
            StmtKind::If(..) | StmtKind::Switch(..) => has_barrier(stmt),
            StmtKind::Return(_) => true,
            _ => false,
        };
        let leaves_early = |stmt: &Stmt| {
            stmt.is_loop() && has_barrier(stmt) && stmt.children().any(|part| part.breaks() || part.continues())
        };
        let has_branch = body.any_stmt(&mut |stmt| branches_around_barrier(stmt) || leaves_early(stmt));
        let is_rejoin = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Barrier(Barrier::Rejoin));
        if has_branch || body.any_stmt(&mut |stmt| is_rejoin(stmt) || stmt.is_loop() && has_barrier(stmt)) {
            self.require(DOUBLE_BARRIERS.into());
        }
        if has_branch {
            self.line(UNSAFE_ON_POCL);
        }
    }
}
