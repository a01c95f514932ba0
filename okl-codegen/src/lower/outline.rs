//! Makes a sub-kernel of each top-level `@outer` loop, and leaves a launch in its place.
//!
//! ```text
//! const int m = 2 * n;                          const int m = 2 * n;
//! for (int g = 0; g < m; ++g; @outer) ...  =>   launch 0(m, 1, 1, lanes..., arguments...);
//! ```
//!
//! OKL's rules allow it: the loop writes no host variable, and nothing jumps into or out of it. The launch is empty at
//! first. [`complete_launches`] fills it in once the passes between the two have found its sizes and arguments.

use std::mem;

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Body, Expr, Kernel, Program, Stmt, StmtKind, SubKernel};

use super::Facts;

/// `name_of` gives the name of the entry point for each number.
pub fn outline(
    program: &Program,
    facts: &mut Facts,
    kernel: &mut Kernel,
    name_of: &dyn Fn(usize) -> String,
) -> Vec<SubKernel> {
    let mut loops = Vec::new();
    take_loops(program, facts, &mut kernel.body, &mut loops);
    loops.into_iter().enumerate().map(|(number, outer_loop)| SubKernel::new(name_of(number), outer_loop)).collect()
}

fn take_loops(program: &Program, facts: &mut Facts, body: &mut Vec<Stmt>, loops: &mut Vec<Stmt>) {
    // Launches run in order, so a barrier in host code has nothing to do.
    body.retain(|stmt| !matches!(stmt.kind, StmtKind::Barrier(_)));
    for stmt in body {
        if let StmtKind::Parallel(_) = stmt.kind {
            let launch = Stmt::new(StmtKind::Launch(loops.len(), Vec::new()), stmt.span);
            loops.push(mem::replace(stmt, launch));
            continue;
        }
        facts.learn(program, stmt);
        for inner in stmt.bodies_mut() {
            take_loops(program, facts, inner, loops);
        }
    }
}

/// Moves each sub-kernel's setup into the host code, and gives its launch its sizes and arguments.
pub fn complete_launches(kernel: &mut Kernel, sub_kernels: &mut [SubKernel]) {
    kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Launch(number, _) = stmt.kind {
            stmt.kind = StmtKind::Block(launch_code(number, &mut sub_kernels[number]));
        }
    });
}

fn launch_code(number: usize, sub_kernel: &mut SubKernel) -> Vec<Stmt> {
    let mut setup = mem::take(&mut sub_kernel.setup);
    let mut groups = [1; 3].map(Expr::int);
    for outer in &sub_kernel.grid {
        groups[outer.axis()] = outer.count.clone();
    }
    let sizes = groups.into_iter().chain(sub_kernel.lanes.clone()).map(|size| size.convert(Scalar::I64));
    let launch = Stmt::new(StmtKind::Launch(number, sizes.chain(setup.arguments).collect()), sub_kernel.span);

    let mut code = setup.outermost;
    match sub_kernel.grid.first() {
        Some(outermost) if !setup.inner.is_empty() => {
            let has_iterations = outermost.count.clone().binary(BinaryOp::Gt, Expr::int(0));
            setup.inner.push(launch);
            code.push(Stmt::when(has_iterations, setup.inner, sub_kernel.span));
        }
        _ => code.push(launch),
    }
    code
}
