//! Later passes follow calls by recursion, so the depth of a kernel together with its helpers is bounded.

use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, FunctionId, Program, Stmt};
use rustc_hash::FxHashMap;

use crate::limits;

/// Fails with the place at which `kernel` gets too deep.
pub(super) fn check(program: &Program, kernel: FunctionId) -> Result<(), Span> {
    Heights { program, known: FxHashMap::default() }.function(kernel, 0).map(drop)
}

/// Each method gives the height of something that stands `depth` deep.
struct Heights<'a> {
    program: &'a Program,
    known: FxHashMap<FunctionId, usize>,
}

impl Heights<'_> {
    fn function(&mut self, function: FunctionId, depth: usize) -> Result<usize, Span> {
        if let Some(&height) = self.known.get(&function) {
            return Ok(height);
        }
        self.known.insert(function, 0);
        let height = tallest(self.program.body_of(function).iter().map(|stmt| self.statement(stmt, depth)))?;
        self.known.insert(function, height);
        Ok(height)
    }

    fn statement(&mut self, stmt: &Stmt, depth: usize) -> Result<usize, Span> {
        let own = tallest(stmt.exprs().map(|expr| self.expr(expr, depth + 1)))?;
        Ok(1 + own.max(tallest(stmt.children().map(|child| self.statement(child, depth + 1)))?))
    }

    fn expr(&mut self, expr: &Expr, depth: usize) -> Result<usize, Span> {
        let mut height = tallest(expr.operands().map(|operand| self.expr(operand, depth + 1)))?;
        if let ExprKind::Call(Callee::Function(helper), _) = expr.kind {
            let called = if depth > limits::CALL_DEPTH { 0 } else { self.function(helper, depth + 1)? };
            if depth + called > limits::CALL_DEPTH {
                return Err(expr.span);
            }
            height = height.max(called);
        }
        Ok(1 + height)
    }
}

fn tallest(mut heights: impl Iterator<Item = Result<usize, Span>>) -> Result<usize, Span> {
    heights.try_fold(0, |tallest, height| Ok(height?.max(tallest)))
}
