//! The passes that only make code faster. Each keeps a kernel's meaning, and works on a lowered block.
//!
//! Most are for the CPU. They rest on the author's promise that inner iterations are independent, by which an
//! innermost loop may be cut anywhere and run in any order. Their aim is a loop over neighbouring lanes with no loop
//! or branch inside, which a C++ compiler turns into SIMD instructions.

mod atomics;
mod cost;
mod distribute;
mod fuse;
mod hoist;
mod interchange;
mod leaf;
mod narrow;
mod privacy;
mod serial;
mod split;
mod widen;

use okl_ir::analysis::Pointers;
use okl_ir::tree::{Body, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::FxHashSet;

pub use self::atomics::pending_sums_name;
pub use self::cost::groups_worth_threads;
use self::leaf::Leaf;
pub use self::privacy::locals_are_private;
use crate::Request;
use crate::lower::Block;
use crate::query::{has_label, is_innermost, uses_exclusive_between_loops};

/// How many rewrites one loop of the source may get, which bounds the growth of the code.
const MAX_REWRITES: usize = 48;

pub fn optimize(program: &mut Program, pointers: &mut Pointers, block: &mut Block, request: &Request) {
    let mut optimizer =
        Optimizer { program, pointers, row_candidates: FxHashSet::default(), row_variables: Vec::new(), rewrites: 0 };
    // One thread keeps the source's order of updates at no cost.
    if request.target.has_threads() {
        optimizer.combine_atomics(block, request.target);
    }
    if request.target.is_gpu() {
        return;
    }
    if request.target.has_threads() {
        optimizer.defer_atomics(block);
    }
    if request.add_barriers {
        fuse::adjacent_nests(optimizer.program, &mut block.body);
    }
    optimizer.find_row_candidates(block);
    optimizer.nests(&mut block.body);
    optimizer.store_by_row(block);
    if !block.iterators.is_empty() {
        optimizer.widen_indices(block);
    }
    // `volatile` is there for a GPU's lanes, and would stop vectorisation.
    for variable in block.body.declarations() {
        if program[variable].storage == Storage::Shared {
            program[variable].ty = program[variable].ty.requalified(|qualifiers| qualifiers.volatile = false);
        }
    }
}

struct Optimizer<'a> {
    program: &'a mut Program,
    pointers: &'a mut Pointers,
    /// The `@exclusive` variables that might be the same along a row of lanes, and those that proved to be.
    row_candidates: FxHashSet<VarId>,
    row_variables: Vec<VarId>,
    /// Of the current loop.
    rewrites: usize,
}

impl Optimizer<'_> {
    fn widen_indices(&self, block: &mut Block) {
        block.body.rewrite_stmts(&mut |stmt| {
            if let StmtKind::Counted(counted) = &mut stmt.kind
                && is_innermost(counted)
            {
                let variance = self.variance(&Leaf { counted: (**counted).clone(), span: stmt.span });
                widen::widen_indices(counted, &variance, &block.iterators);
            }
        });
    }

    fn nests(&mut self, body: &mut [Stmt]) {
        for stmt in body {
            match &stmt.kind {
                StmtKind::Counted(_) if uses_exclusive_between_loops(self.program, stmt) => {}
                StmtKind::Counted(counted) if is_innermost(counted) => {
                    self.rewrites = 0;
                    let span = stmt.span;
                    if let StmtKind::Counted(counted) = stmt.take().kind {
                        stmt.kind = StmtKind::Block(self.leaf(Leaf { counted: *counted, span }));
                    }
                }
                _ => stmt.bodies_mut().for_each(|inner| self.nests(inner)),
            }
        }
    }

    /// Gives the statements that take the loop's place. A pass that applies calls this on the loops that it makes.
    fn leaf(&mut self, mut leaf: Leaf) -> Vec<Stmt> {
        if leaf.counted.body.is_empty() {
            return Vec::new();
        }
        self.rewrites += 1;
        if self.rewrites <= MAX_REWRITES && !has_label(&leaf.counted.body) {
            leaf.simplify();
            for pass in [Self::hoist, Self::narrow, Self::interchange, Self::distribute] {
                leaf = match pass(self, leaf) {
                    Ok(statements) => return statements,
                    Err(unchanged) => *unchanged,
                };
            }
        }
        serial::unroll_short_loops(self.program, &mut leaf.counted.body);
        vec![leaf.into_stmt()]
    }
}

/// The statements that a pass made of a loop, or the loop back again.
type Rewritten = Result<Vec<Stmt>, Box<Leaf>>;
