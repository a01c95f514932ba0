//! Turns a block's OKL loops into plain C: guards on a GPU's lanes, or loops on a CPU.

mod cpu;
mod gpu;
mod lanes;
mod storage;

use okl_ir::analysis::Pointers;
use okl_ir::tree::{Program, Stmt, StmtKind, VarId};

pub use self::storage::{addressed_arrays, indexed_variable, with_elements};
use crate::Request;
use crate::lower::Block;

/// What is left for the entry point to provide.
#[derive(Default)]
pub struct Schedule {
    /// On a GPU: the `@shared` variables, whose declarations have left the body.
    pub shared: Vec<VarId>,
    /// On a CPU: the least number of groups that run on several threads, if any number does.
    pub threaded_from: Option<u64>,
}

/// Afterwards the block's body is that of a function which one lane runs, or on a CPU one group.
pub fn schedule(program: &mut Program, pointers: &Pointers, block: &mut Block, request: &Request) -> Schedule {
    return_at_continues(&mut block.body);
    if request.target.is_gpu() {
        gpu::schedule(program, block, request)
    } else {
        cpu::schedule(program, pointers, block, request)
    }
}

fn return_at_continues(body: &mut [Stmt]) {
    for stmt in body.iter_mut().filter(|stmt| !stmt.is_loop()) {
        if let StmtKind::Continue = stmt.kind {
            stmt.kind = StmtKind::Return(None);
        }
        stmt.bodies_mut().for_each(|inner| return_at_continues(inner));
    }
}
