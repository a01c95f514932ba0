//! Cuts a grid that reduces into a bounded number of runs of consecutive iterations, and gives each run to one group.
//!
//! ```text
//! grid: @outer g below n          grid: @outer run below runs
//! part += f(g);              =>   double part = -0.0;
//!                                 for (g = run * length; g < min((run + 1) * length, n); ++g) part += f(g);
//!                                 results[run] = part;
//! ```
//!
//! The iterations are independent, so they may run in turn. If each is just a nest of `@inner` loops, as a tile is, the
//! plain loop goes inside that nest, so that the lanes' results are combined only once for the whole run.

use std::mem;

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, Div, Gt, Lt, Mul, Rem};
use okl_ir::query::{has_barrier, is_innermost};
use okl_ir::tree::{Body, Counted, Expr, Level, Role, Stmt, StmtKind, Storage, SubKernel, Type, VarId};
use rustc_hash::FxHashMap;

use super::{Lowering, MAX_RUNS, Partial, partials_from_outside};
use crate::target::MAX_LANES;

/// The host values that say how a grid is cut.
struct Runs {
    /// The iterations of the whole grid.
    total: Expr,
    /// The iterations of each run but the last.
    length: Expr,
}

impl Lowering<'_> {
    pub(super) fn cut_grid_into_runs(&mut self, sub_kernel: &mut SubKernel) {
        let partials = partials_from_outside(self.program, &sub_kernel.body);
        let Some(results) = partials.first().and_then(|partial| partial.reduction.results) else { return };
        if sub_kernel.grid.is_empty() {
            // Lowering has already refused a loop that the host cannot count.
            return;
        }
        let runs = self.count_runs(sub_kernel, results.count);
        let run = self.program.local("run", Type::from(Scalar::I32).constant(), self.span);
        let mut header = Counted::new(
            Role { level: Level::Outer, axis: Some(0) },
            run,
            self.program.use_of(results.count),
            Vec::new(),
        );
        header.hints = sub_kernel.hints.clone();
        let grid = mem::replace(&mut sub_kernel.grid, vec![header]);

        let mut iteration = mem::take(&mut sub_kernel.body);
        let body = &mut sub_kernel.body;
        let mut stores = Vec::new();
        for Partial { variable, reduction } in partials {
            let own = self.program.copy_variable(variable);
            self.facts.note_written(own);
            iteration.rename(&FxHashMap::from_iter([(variable, own)]));
            body.push(Stmt::declare(own, Some(reduction.identity.clone()), self.span));
            let Some(results) = reduction.results else { continue };
            let result = self.program.use_of(results.array).index(self.program.use_of(run));
            stores.push(result.assign(self.program.use_of(own)).into_stmt());
        }

        let mut nest = Vec::new();
        let mut iteration_of_lane = iteration.clone();
        if self.take_nest(&mut iteration_of_lane, &mut nest) && lanes_of(&nest) <= MAX_LANES.into() {
            iteration = iteration_of_lane;
        } else {
            nest.clear();
            if iteration.declarations().into_iter().any(|variable| self.program[variable].storage == Storage::Shared) {
                // The iterations of a run share what each had to itself.
                iteration.insert(0, self.barrier());
            }
        }
        let mut work = self.loop_over_run(&grid, &runs, run, iteration, body);
        for header in nest.into_iter().rev() {
            work = Counted { body: vec![work], ..header }.into_stmt(self.span);
        }
        body.push(work);
        body.append(&mut stores);
    }

    /// Has the host work out the runs, and store their number in `count`.
    fn count_runs(&mut self, sub_kernel: &mut SubKernel, count: VarId) -> Runs {
        let SubKernel { grid, setup, .. } = sub_kernel;
        let count = self.program.use_of(count);
        // The rest of the setup runs only if the count is positive, so until then it says whether there is any work.
        setup.outermost.push(count.clone().assign(grid[0].count.clone().binary(Gt, Expr::int(0))).into_stmt());

        let counts = grid.iter().map(|outer| outer.count.clone().cast(Scalar::I64).extreme(Math::Max, Expr::int(0)));
        let total = counts.reduce(|product, count| product.binary(Mul, count)).unwrap_or(Expr::int(0));
        let total = self.facts.host_constant(self.program, &mut setup.inner, "iterations".into(), total.at(self.span));
        let length = rounded_up(total.clone(), Expr::int(MAX_RUNS)).extreme(Math::Max, Expr::int(1));
        let length = self.facts.host_constant(self.program, &mut setup.inner, "run_length".into(), length);
        setup.inner.push(count.assign(rounded_up(total.clone(), length.clone())).into_stmt());
        Runs { total, length }
    }

    /// The plain loop that does `iteration` for each point of `grid` in a run. Its bounds are added to `before`.
    fn loop_over_run(
        &mut self,
        grid: &[Counted],
        runs: &Runs,
        run: VarId,
        mut iteration: Vec<Stmt>,
        before: &mut Vec<Stmt>,
    ) -> Stmt {
        let number = match grid {
            [only] => only.counter,
            _ => self.program.local("number", Scalar::I64.into(), self.span),
        };
        self.facts.note_written(number);
        let ty = self.program[number].ty.unqualified();
        let first = self.program.use_of(run).binary(Mul, runs.length.clone());
        let end = first.clone().binary(Add, runs.length.clone()).extreme(Math::Min, runs.total.clone());
        let first = self.constant("run_first", first.cast(ty.clone()), before);
        let end = self.constant("run_end", end.cast(ty), before);

        if let [outermost, others @ ..] = grid
            && !others.is_empty()
        {
            let mut rest = self.program.use_of(number);
            let mut counters = Vec::new();
            for outer in others.iter().rev() {
                counters.push((outer.counter, rest.clone().binary(Rem, outer.count.clone())));
                rest = rest.binary(Div, outer.count.clone());
            }
            counters.push((outermost.counter, rest));
            for (counter, value) in counters {
                iteration.insert(
                    0,
                    Stmt::declare(counter, Some(value.convert(self.program[counter].ty.clone())), self.span),
                );
            }
        }
        self.program.count_up(number, first, end, iteration).into_stmt(self.span)
    }

    /// Whether `body` is only definitions and one nest of `@inner` loops of constant length. If so, the loops' headers
    /// have been added to `nest`, outermost first, and `body` is left with what one lane does.
    fn take_nest(&self, body: &mut [Stmt], nest: &mut Vec<Counted>) -> bool {
        let Some((last, before)) = body.split_last_mut() else { return false };
        if !before.iter().all(|stmt| self.is_definition(stmt)) || has_barrier(last) {
            return false;
        }
        let counted = match &mut last.kind {
            StmtKind::Block(inner) => return self.take_nest(inner, nest),
            StmtKind::Counted(counted) if counted.count.literal().is_some() => counted,
            _ => return false,
        };
        let is_last = is_innermost(counted);
        let mut inner = mem::take(&mut counted.body);
        let limit = counted.limit.take();
        nest.push((**counted).clone());
        let is_nest = is_last || self.take_nest(&mut inner, nest);
        let can_move_limit = limit.iter().all(|limit| self.facts.is_arithmetic(self.program, limit));
        *last = match limit {
            Some(limit) => Stmt::when(self.program.use_of(counted.counter).binary(Lt, limit), inner, last.span),
            None => Stmt::new(StmtKind::Block(inner), last.span),
        };
        is_nest && can_move_limit
    }

    /// Whether `stmt` declares a value that each lane can work out for itself, whenever it likes.
    fn is_definition(&self, stmt: &Stmt) -> bool {
        let StmtKind::Declare(variable, Some(value)) = &stmt.kind else { return false };
        let is_fixed = self.program[*variable].storage == Storage::Private && !self.facts.is_written(*variable);
        is_fixed && self.facts.is_arithmetic(self.program, value)
    }
}

fn lanes_of(nest: &[Counted]) -> i128 {
    nest.iter().filter_map(|counted| counted.count.integer()).fold(1, i128::saturating_mul)
}

/// `dividend / divisor`, rounded up.
fn rounded_up(dividend: Expr, divisor: Expr) -> Expr {
    let has_remainder = dividend.clone().binary(Rem, divisor.clone()).binary(Gt, Expr::int(0));
    dividend.binary(Div, divisor).binary(Add, has_remainder)
}
