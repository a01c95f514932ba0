//! Bounds the depth of a kernel together with the helpers that it calls, since later passes follow calls by recursion.

use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, FunctionId, Program, Stmt};
use rustc_hash::FxHashMap;

use crate::limits;

/// Fails with the place of the call at which `kernel` gets too deep.
pub(super) fn check(program: &Program, kernel: FunctionId) -> Result<(), Span> {
    let mut heights = Heights { program, known: FxHashMap::default() };
    heights.function(kernel, 0)?;
    Ok(())
}

/// Each method returns the height of the tree below something that stands `depth` deep.
struct Heights<'a> {
    program: &'a Program,
    known: FxHashMap<FunctionId, usize>,
}

impl Heights<'_> {
    fn function(&mut self, function: FunctionId, depth: usize) -> Result<usize, Span> {
        if let Some(&height) = self.known.get(&function) {
            return Ok(height);
        }
        // A recursive call adds no height.
        self.known.insert(function, 0);
        let mut height = 0;
        for stmt in self.program.body_of(function) {
            height = height.max(self.statement(stmt, depth)?);
        }
        self.known.insert(function, height);
        Ok(height)
    }

    fn statement(&mut self, stmt: &Stmt, depth: usize) -> Result<usize, Span> {
        let mut below = 0;
        for expr in stmt.exprs() {
            below = below.max(self.expr(expr, depth + 1)?);
        }
        for child in stmt.children() {
            below = below.max(self.statement(child, depth + 1)?);
        }
        Ok(1 + below)
    }

    fn expr(&mut self, expr: &Expr, depth: usize) -> Result<usize, Span> {
        let mut below = 0;
        for operand in expr.operands() {
            below = below.max(self.expr(operand, depth + 1)?);
        }
        if let ExprKind::Call(Callee::Function(helper), _) = expr.kind {
            // The first test stops this walk itself from recursing too far.
            if depth > limits::CALL_DEPTH {
                return Err(expr.span);
            }
            let called = self.function(helper, depth + 1)?;
            if depth + called > limits::CALL_DEPTH {
                return Err(expr.span);
            }
            below = below.max(called);
        }
        Ok(1 + below)
    }
}
