//! Rewrites each innermost loop until it has a shape that vectorises.
//!
//! The rewrites feed one another: hoisting makes a guard uniform, narrowing leaves a plain loop that can be swapped, and
//! so on. So they run as one pass. The first that applies replaces the loop, and the loops that it makes are rewritten
//! in turn.

mod cut;
mod distribute;
mod hoist;
mod interchange;
mod leaf;
mod narrow;
mod rows;
mod unroll;

use std::mem;

use okl_ir::analysis::Pointers;
use okl_ir::query::{has_label, is_innermost_loop, uses_exclusive_between_loops};
use okl_ir::tree::{Program, Stmt, StmtKind, SubKernel};

use self::leaf::Leaf;
use self::rows::Rows;
use super::vectorize::find_obstacle;

/// The names of the rewrites, in the order in which they are tried.
pub const LOOP_REWRITES: &[&str] = &["hoist", "narrow", "interchange", "distribute", "unroll"];

/// How many rewrites one loop of the source may get, which bounds the growth of the code.
const MAX_REWRITES: usize = 48;

/// `is_on` says whether the rewrite of a name may be used, and `vectorizes` whether our own vectoriser follows.
pub fn rewrite_loops(
    program: &mut Program,
    pointers: &mut Pointers,
    is_on: &dyn Fn(&str) -> bool,
    vectorizes: bool,
    sub_kernel: &mut SubKernel,
) {
    let mut rows = Rows::find_candidates(program, pointers, sub_kernel);
    Driver { program, pointers, is_on, vectorizes, rows: &mut rows, rewrites: 0 }.source_loops(&mut sub_kernel.body);
    rows.store_by_row(program, sub_kernel);
}

struct Driver<'a> {
    program: &'a mut Program,
    pointers: &'a mut Pointers,
    is_on: &'a dyn Fn(&str) -> bool,
    vectorizes: bool,
    rows: &'a mut Rows,
    /// How many loops have come of the current loop of the source.
    rewrites: usize,
}

impl Driver<'_> {
    fn source_loops(&mut self, body: &mut [Stmt]) {
        for stmt in body {
            // The lanes of such a nest are acted out one by one, so there is no loop to vectorise.
            if stmt.counted().is_some() && uses_exclusive_between_loops(self.program, stmt) {
                continue;
            }
            if is_innermost_loop(stmt) {
                self.rewrites = 0;
                let mut block = vec![stmt.take()];
                self.new_loops(&mut block);
                stmt.kind = StmtKind::Block(block);
                continue;
            }
            for inner in stmt.bodies_mut() {
                self.source_loops(inner);
            }
        }
    }

    /// Rewrites the loops in what a rewrite has made, all of which are innermost.
    fn new_loops(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            if let StmtKind::Counted(counted) = stmt.kind {
                body.extend(self.rewrite(Leaf { counted: *counted, span: stmt.span }));
                continue;
            }
            for inner in stmt.bodies_mut() {
                self.new_loops(inner);
            }
            body.push(stmt);
        }
    }

    /// Gives the statements that take the loop's place.
    fn rewrite(&mut self, mut leaf: Leaf) -> Vec<Stmt> {
        if leaf.counted.body.is_empty() {
            return Vec::new();
        }
        self.rewrites += 1;
        if self.rewrites <= MAX_REWRITES
            && !has_label(&leaf.counted.body)
            && let Some(mut statements) = self.first_that_applies(&mut leaf)
        {
            self.new_loops(&mut statements);
            return statements;
        }
        if (self.is_on)("unroll") {
            unroll::unroll_short_loops(self.program, &mut leaf.counted.body);
        }
        vec![leaf.into_stmt()]
    }

    /// A rewrite that applies takes the body out of `leaf`. One that does not leaves a loop that means the same.
    fn first_that_applies(&mut self, leaf: &mut Leaf) -> Option<Vec<Stmt>> {
        let Self { program, pointers, is_on, vectorizes, rows, .. } = self;
        leaf.simplify();
        // Our vectoriser keeps a lane's variables in registers across loops and gathers, so it wants the loop whole.
        let stays_whole = *vectorizes && find_obstacle(program, &leaf.counted.body).is_none();
        let mut statements = None;
        if is_on("hoist") {
            statements = hoist::hoist(program, pointers, rows, leaf);
        }
        if statements.is_none() && is_on("narrow") {
            statements = narrow::narrow(program, pointers, leaf);
        }
        if statements.is_none() && is_on("interchange") {
            statements = interchange::interchange(program, pointers, stays_whole, leaf);
        }
        if statements.is_none() && is_on("distribute") && !stays_whole {
            statements = distribute::distribute(program, pointers, leaf);
        }
        statements
    }
}
