//! Maps a sub-kernel's iterations onto the machine: guards on the lanes of a GPU, or plain loops on a CPU.
//!
//! Afterwards the body is plain C: that of a function which one lane runs, or on a CPU one group.

mod cpu;
mod gpu;
mod lanes;
mod rejoin;
mod storage;

use okl_ir::tree::{Stmt, StmtKind};

pub use self::cpu::schedule_as_loops;
pub use self::gpu::{
    can_be_rescheduled, choose_schedule, group_count_on_device, note_memory_uses, pad_shared_rows, schedule_on_lanes,
    settle_contractions, unroll_loops,
};
pub use self::rejoin::rejoin_around_branches;

/// Makes each `continue` of the grid's loops a `return`, since the body becomes a function.
fn return_at_continues(body: &mut [Stmt]) {
    for stmt in body.iter_mut().filter(|stmt| !stmt.is_loop()) {
        if let StmtKind::Continue = stmt.kind {
            stmt.kind = StmtKind::Return(None);
        }
        for inner in stmt.bodies_mut() {
            return_at_continues(inner);
        }
    }
}
