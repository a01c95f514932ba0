//! Protects OpenCL code from a fault of PoCL.
//!
//! PoCL turns the code between two barriers into a loop over the lanes. Where a barrier is not sure to be reached,
//! versions 3.1 to 5.0 can make every lane follow the branches of the first, after their own optimiser has moved them.

use okl_ir::query::has_barrier;
use okl_ir::tree::{Barrier, Body, Stmt, StmtKind};

use crate::emit::Printer;

/// PoCL takes a basic block of one barrier and a jump to end in no branch, though the jump may be a lane's guard that
/// was hoisted from a loop. A second barrier hides such blocks, and is merged with the first later on.
const DOUBLE_BARRIERS: &str = "#ifdef POCL_DEVICE_ADDRESS_BITS // PoCL can miscompile barriers in loops and branches.
#define barrier(fence) (barrier(fence), barrier(fence))
#define OKL_REJOIN barrier(CLK_LOCAL_MEM_FENCE)
#else
#define OKL_REJOIN
#endif";

/// A statement that is a barrier on PoCL, and nothing on other drivers.
pub const REJOIN: &str = "OKL_REJOIN;";

/// A line of OpenCL code that has a barrier in a branch, which nothing in the source can protect.
pub const UNSAFE_ON_POCL: &str =
    "// A barrier here is in a branch, which PoCL can miscompile unless given -cl-opt-disable.";

/// Prints what must go before the kernel that has this body.
pub fn guard_barriers(printer: &mut Printer<'_>, body: &[Stmt]) {
    if !body.iter().any(has_barrier) {
        return;
    }
    let has_branch = body.any_stmt(&mut may_skip_barrier);
    let has_rejoin = body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::Barrier(Barrier::Rejoin)));
    let has_loop = body.any_stmt(&mut is_loop_with_barrier);
    if has_branch || has_rejoin || has_loop {
        printer.require(DOUBLE_BARRIERS);
    }
    if has_branch {
        printer.line(UNSAFE_ON_POCL);
    }
}

fn may_skip_barrier(stmt: &Stmt) -> bool {
    match stmt.kind {
        StmtKind::If(..) | StmtKind::Switch(..) => has_barrier(stmt),
        StmtKind::Return(_) => true,
        _ => is_loop_with_barrier(stmt) && stmt.children().any(|part| part.breaks() || part.continues()),
    }
}

fn is_loop_with_barrier(stmt: &Stmt) -> bool {
    stmt.is_loop() && has_barrier(stmt)
}
