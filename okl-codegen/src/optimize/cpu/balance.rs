//! Deals out the groups in short runs, if the number of trips of some loop may differ between them.
//!
//! ```text
//! for (int j = 0; j < i; ++j)   =>   #pragma omp for schedule(static, run)
//! while (error > tolerance)     =>   #pragma omp for schedule(dynamic, run)
//! ```
//!
//! Groups are independent, so it is always allowed.

use okl_ir::analysis::{LoopHeader, reaches};
use okl_ir::tree::{Expr, Loop, Program, Sharing, Stmt, StmtKind, SubKernel, VarId};
use rustc_hash::FxHashSet;

pub fn share_uneven_groups(program: &Program, sub_kernel: &mut SubKernel) {
    let mut common: FxHashSet<_> = sub_kernel.captures.iter().map(|capture| capture.variable).collect();
    let mut sharing = Sharing::Blocks;
    reaches(program, &sub_kernel.body, &mut |stmt| {
        match &stmt.kind {
            StmtKind::Declare(variable, Some(init)) if is_common(program, &common, init) => common.extend([*variable]),
            StmtKind::Loop(serial) => sharing = sharing.max(sharing_for(program, &common, serial)),
            _ => {}
        }
        sharing == Sharing::OnDemand
    });
    sub_kernel.sharing = sharing;
}

/// `common` are the variables that start with the same value in all groups.
fn sharing_for(program: &Program, common: &FxHashSet<VarId>, serial: &Loop) -> Sharing {
    let starts_alike = serial.init.iter().flat_map(Stmt::exprs).all(|start| is_common(program, common, start));
    if let Some(header) = LoopHeader::of(program, serial) {
        // A loop that strides over the grid starts elsewhere in each group, but makes about as many trips.
        let strides = header.step.unconverted().integer() != Some(1);
        let is_even = is_common(program, common, header.bound) && (starts_alike || strides);
        return if is_even { Sharing::Blocks } else { Sharing::Cyclic };
    }
    let Some(condition) = serial.condition.as_ref().filter(|_| !serial.body.iter().any(Stmt::breaks)) else {
        return Sharing::OnDemand;
    };
    // Such a loop counts down, or halves its iterator as that of a tree reduction does.
    let iterator = serial.init.first().and_then(Stmt::declared);
    let is_fixed =
        |side: &Expr| side.variable().is_some_and(|it| Some(it) == iterator) || is_common(program, common, side);
    let is_even = iterator.is_some() && starts_alike && condition.operands().all(is_fixed);
    if is_even { Sharing::Blocks } else { Sharing::OnDemand }
}

fn is_common(program: &Program, common: &FxHashSet<VarId>, expr: &Expr) -> bool {
    let differs = |variable| !common.contains(&variable) && program[variable].constant.is_none();
    !expr.any(&mut |part| part.variable().is_some_and(differs))
}
