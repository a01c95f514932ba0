//! Gives each launched loop that reduces a second launch, which combines the results of its groups.
//!
//! ```text
//! double part = -0.0;                     int runs; double *results = scratch;
//! for (...; @outer) part += ...;     =>   for (...; @outer) part += ...;
//! out[0] = out[0] + part;                 for (one iteration; @outer) {
//!                                           double total = -0.0;
//!                                           for (t below 256; @inner)
//!                                             for (k = t; k < runs; k += 256) total = total + results[k];
//!                                           out[0] = out[0] + total;
//!                                         }
//! ```
//!
//! The first loop is rewritten to fill `results` once its grid is known. `scratch` is a further parameter of the kernel,
//! which the runtime supplies.

use std::rc::Rc;

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::query::byte_size;
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Expr, GroupResults, Hints, Kernel, Level, Parallel, Program, Range, Reduction, Role, Stmt, StmtKind, Type,
    VarId,
};
use rustc_hash::FxHashMap;

use super::{MAX_RUNS, Partial, SHARED_SLOTS, partials_from_outside};

pub fn add_finishing_launches(program: &mut Program, kernel: &mut Kernel) {
    let mut finisher = Finisher { program, scratch: None, scratch_bytes: 0 };
    finisher.host_code(&mut kernel.body);
    kernel.parameters.extend(finisher.scratch);
    kernel.scratch_bytes = finisher.scratch_bytes;
}

struct Finisher<'a> {
    program: &'a mut Program,
    scratch: Option<VarId>,
    /// The most that any one loop needs. Launches run in order, so all can use the same bytes.
    scratch_bytes: u64,
}

impl Finisher<'_> {
    fn host_code(&mut self, body: &mut Vec<Stmt>) {
        let first_declared = body.first().and_then(Stmt::declared);
        if first_declared.is_some_and(|variable| self.program.is_partial_result(variable)) {
            return self.finish(body);
        }
        for stmt in body.iter_mut().filter(|stmt| !matches!(stmt.kind, StmtKind::Parallel(_))) {
            for inner in stmt.bodies_mut() {
                self.host_code(inner);
            }
        }
    }

    /// `block` holds the declarations of partial results, their loop, and the statements that end their reductions.
    fn finish(&mut self, block: &mut Vec<Stmt>) {
        let mut is_launched = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Parallel(_));
        let Some(position) = block.iter().position(|stmt| stmt.any(&mut is_launched)) else { return };
        let span = block[position].span;
        let mut last_updates = block.split_off(position + 1);
        let count = self.program.local("runs", Scalar::I32.into(), span);
        let runs = self.program.use_of(count);
        // An assignment, unlike an initialiser, shows that the count is no constant.
        let mut setup = vec![Stmt::declare(count, None, span), runs.clone().assign(Expr::int(0)).into_stmt()];

        let number = self.program.local("k", Scalar::I32.into(), span);
        let mut second_body = Vec::new();
        let mut updates = Vec::new();
        let mut bytes = 0;
        for Partial { variable, reduction } in partials_from_outside(self.program, &last_updates) {
            let total = self.program.copy_variable(variable);
            let ty = self.program[variable].ty.clone();
            let array = self.program.local("results", ty.clone().pointer().constant(), span);
            setup.push(Stmt::declare(array, Some(self.scratch_at(bytes, span).cast(ty.clone().pointer())), span));
            bytes += byte_size(self.program, &ty) * MAX_RUNS as u64;
            let results = Some(GroupResults { array, count });
            self.program[variable].reduction = Some(Rc::new(Reduction { results, ..(*reduction).clone() }));

            second_body.push(Stmt::declare(total, Some(reduction.identity.clone()), span));
            let result = self.program.use_of(array).index(self.program.use_of(number));
            updates.push(reduction.combiner.update(self.program.use_of(total), result));
            last_updates.rename(&FxHashMap::from_iter([(variable, total)]));
        }
        self.scratch_bytes = self.scratch_bytes.max(bytes);

        let lane = self.program.local("t", Scalar::I32.into(), span);
        let mut own_results = self.program.count_up(number, self.program.use_of(lane), runs.clone(), updates);
        own_results.update = Some(self.program.use_of(number).update(BinaryOp::Add, Expr::int(SHARED_SLOTS)));
        second_body.push(parallel(
            Level::Inner,
            lane,
            Expr::int(SHARED_SLOTS),
            vec![own_results.into_stmt(span)],
            span,
        ));
        second_body.append(&mut last_updates);

        let group = self.program.local("group", Scalar::I32.into(), span);
        block.splice(position..position, setup);
        block.push(parallel(Level::Outer, group, runs.extreme(Math::Min, Expr::int(1)), second_body, span));
    }

    /// The address of a byte of the scratch memory.
    fn scratch_at(&mut self, offset: u64, span: Span) -> Expr {
        let scratch = *self.scratch.get_or_insert_with(|| {
            let mut ty = Type::from(Scalar::I8).pointer();
            ty.qualifiers.restrict = true;
            self.program.local("scratch", ty, span)
        });
        let byte = self.program.use_of(scratch).index(Expr::int(offset.into()));
        self.program.address_of(byte)
    }
}

/// An OKL loop from zero up to `bound`.
fn parallel(level: Level, iterator: VarId, bound: Expr, body: Vec<Stmt>, span: Span) -> Stmt {
    let range = Range { start: Expr::int(0), bound, step: Expr::int(1), descending: false, inclusive: false };
    let role = Some(Role { level, axis: None });
    let parallel = Parallel { iterator, range, role, tile: None, hints: Hints::default(), body };
    Stmt::new(StmtKind::Parallel(Box::new(parallel)), span)
}
