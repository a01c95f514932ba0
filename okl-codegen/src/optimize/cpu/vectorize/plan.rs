//! Decides whether vectors pay for a loop, and how its lanes are cut into gangs.
//!
//! | Lanes | Gangs |
//! |---|---|
//! | a constant number | a loop over full gangs, and one gang of exactly the lanes that are left |
//! | any other | a loop over full gangs, and one over masked vectors for the rest |
//! | either, with a body that is slow to compile | a loop over full gangs and the rest one by one, or only masked gangs |
//!
//! A gang has several vectors if the lanes run a loop, in which one alone would wait for its own results.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{self, Add, Le, Lt, Sub};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Expr, ExprKind, InnerLoop, Loop, Program, Stmt, StmtKind, Type, Unroll, VarId, Verdict};

use super::Settings;
use super::cost::{Cost, only_sums_rows_of_integers};
use super::gang::{Findings, Gang};
use super::locals::{Guess, MAX_PRIVATE_BYTES};
use super::obstacles::find_obstacle;
use super::padding::PaddedRows;
use super::value::{Attempt, Obstacle};

/// Vectors must cost less than this share of scalar code, since the model is rough.
const MAX_COST_SHARE: f64 = 0.9;
/// The cost of a gather differs most between processors.
const MAX_COST_SHARE_WITH_GATHERS: f64 = 0.8;
const MAX_PARTS: u64 = 4;
/// Rows that lie a power of two apart compete for one set of the cache, which has about this many ways.
const MAX_ROWS_IN_FLIGHT: u64 = 8;
/// The most code that a gang of several parts may have.
const MAX_GANG_SIZE: f64 = 400.0;
/// Lanes that cost less are done one by one sooner than with a masked store, which later loads must wait for.
const CHEAP_LANE: f64 = 10.0;
/// The size from which a second, masked copy of a body takes too long to compile.
const LONG_BODY: f64 = 40.0;
/// The size from which even a copy for an exact number of lanes does.
const HUGE_BODY: f64 = 300.0;
/// Each attempt but the last finds something out, and a few are usual.
const MAX_ATTEMPTS: usize = 24;

/// `for (counter = first; counter < end; ++counter) body`, where the bounds are leaves.
pub struct LaneLoop<'a> {
    pub counter: VarId,
    pub first: Expr,
    pub end: Expr,
    /// The most iterations that it may have.
    pub most: u64,
    /// Whether the C++ compiler has been told that it may vectorise it.
    pub is_simd: bool,
    pub body: &'a [Stmt],
    pub span: Span,
}

impl<'a> LaneLoop<'a> {
    pub fn of(serial: &'a Loop, span: Span) -> Option<Self> {
        let Some(InnerLoop::Lanes { most }) = serial.inner else { return None };
        let StmtKind::Declare(counter, Some(first)) = &serial.init.first()?.kind else { return None };
        let ExprKind::Binary(Lt, _, end) = &serial.condition.as_ref()?.kind else { return None };
        let [first, end] = [first, end].map(|bound| bound.clone().cast(Scalar::I64));
        let mut lanes = Self { counter: *counter, first, end, most, is_simd: serial.is_simd, body: &serial.body, span };
        lanes.most = lanes.count().unwrap_or(most);
        Some(lanes)
    }

    fn count(&self) -> Option<u64> {
        Some((self.end.integer()? - self.first.integer()?).max(0) as u64)
    }
}

/// The code that takes a loop's place.
pub struct Plan {
    pub code: Vec<Stmt>,
    pub width: u64,
    pub parts: u64,
    pub calls_math: bool,
}

pub struct Planner<'a> {
    program: &'a mut Program,
    settings: Settings,
    rows: &'a PaddedRows,
    lanes: &'a LaneLoop<'a>,
    findings: Findings,
    /// Whether a gang's lanes lie in its vectors last first, so that a loop that counts down needs no shuffles.
    is_reversed: bool,
    calls_math: bool,
    /// Whether the loop has proved to move along rows of memory, to come back to none, and to wait mostly for them.
    pub only_streams: bool,
    /// Whether its lanes have proved to be far apart in memory.
    pub is_scattered: bool,
}

impl<'a> Planner<'a> {
    pub fn new(program: &'a mut Program, settings: Settings, rows: &'a PaddedRows, lanes: &'a LaneLoop<'a>) -> Self {
        Self {
            program,
            settings,
            rows,
            lanes,
            findings: Findings::default(),
            is_reversed: false,
            calls_math: false,
            only_streams: false,
            is_scattered: false,
        }
    }

    pub fn plan(&mut self) -> Result<Plan, Verdict> {
        let prevented = |Obstacle { span, reason }| Verdict::Prevented(span, reason);
        let most = self.lanes.most;
        if most < 2 {
            return Err(Verdict::OneLane);
        }
        if let Some(obstacle) = find_obstacle(self.program, self.lanes.body) {
            return Err(prevented(obstacle));
        }
        let (_, cost) = self.gang(&self.lanes.first, None, None).map_err(prevented)?;
        self.only_streams = !cost.has_far_stride && !cost.has_long_loop && !cost.hides_masks;
        self.is_scattered = cost.has_far_stride || cost.has_gather;
        if self.settings.weighs_costs {
            self.weigh(&cost)?;
        }
        // The shapes that were found for a loop's variables hold only for one direction.
        self.is_reversed =
            cost.upward_accesses < 0 && !cost.has_atomic && self.findings.shapes.values().all(Guess::is_varying);
        let parts = self.parts(&cost);
        let code = match self.lanes.count() {
            Some(count) => self.exact_gangs(count, parts, &cost),
            None => self.any_gangs(parts, &cost),
        };
        Ok(Plan { code: code.map_err(prevented)?, width: self.width(), parts, calls_math: self.calls_math })
    }

    /// Fails if the loop is better left as it is. `cost` is that of one vector.
    fn weigh(&self, cost: &Cost) -> Result<(), Verdict> {
        let most = self.lanes.most;
        let suits_compiler = cost.has_narrow_access || cost.has_interleaved_access && !cost.has_branch;
        if suits_compiler && !cost.is_intricate && self.lanes.is_simd && most >= 4 * self.width() {
            return Err(Verdict::LeftToCompiler);
        }
        if self.is_scattered && cost.has_long_loop && only_sums_rows_of_integers(self.program, self.lanes.body) {
            return Err(Verdict::LeftToCompiler);
        }
        let vectors = most.div_ceil(self.width());
        let share = if cost.has_gather { MAX_COST_SHARE_WITH_GATHERS } else { MAX_COST_SHARE };
        if vectors as f64 * cost.vector > share * most as f64 * cost.scalar {
            return Err(Verdict::Unprofitable(cost.worst.map(|(_, span, what)| (span, what))));
        }
        Ok(())
    }

    fn width(&self) -> u64 {
        let element_bytes = if self.findings.is_wide { 8 } else { 4 };
        (self.settings.vector_bytes / element_bytes).min(self.lanes.most.min(64).next_power_of_two())
    }

    /// As many vectors as the registers can hold the loops' variables for.
    fn parts(&self, cost: &Cost) -> u64 {
        if !cost.has_loop {
            return 1;
        }
        let limits = [
            if cost.has_far_stride { MAX_ROWS_IN_FLIGHT / self.width() } else { MAX_PARTS },
            self.settings.registers() / cost.carried.max(1) as u64,
            (MAX_GANG_SIZE / cost.size.max(1.0)) as u64,
            MAX_PRIVATE_BYTES / cost.private_bytes.max(1),
            // A gang runs for as long as its slowest lane.
            if cost.has_divergent_loop { 2 } else { MAX_PARTS },
            if cost.has_rare_loop { 1 } else { MAX_PARTS },
        ];
        let parts = limits.into_iter().fold(MAX_PARTS, u64::min).max(1);
        // A number that divides the lanes leaves no remainder, which would need code of its own.
        let vectors = self.lanes.most.div_ceil(self.width());
        if vectors <= parts { vectors } else { 1 << parts.ilog2() }
    }

    fn exact_gangs(&mut self, count: u64, parts: u64, cost: &Cost) -> Attempt<Vec<Stmt>> {
        let size = parts * self.width();
        let in_loop = if count <= size { 0 } else { count / size * size };
        let rest = count - in_loop;
        if self.settings.weighs_costs && cost.size > HUGE_BODY && in_loop > 0 && rest > 0 {
            return self.gangs_of_one_body(size, 2 * rest <= self.width());
        }
        let rest_start = self.program.folded_integer(self.lanes.first.clone().binary(Add, Expr::int(in_loop.into())));
        let mut code = Vec::new();
        if in_loop > 0 {
            let counter = self.counter(&mut code);
            let (body, _) = self.gang(&counter, Some(size), None)?;
            code.push(self.stepping(&counter, size, Lt, rest_start.clone(), body));
        }
        if rest > 0 {
            let (body, _) = self.gang(&rest_start, Some(rest), None)?;
            code.push(Stmt::new(StmtKind::Block(body), self.lanes.span));
        }
        Ok(code)
    }

    fn any_gangs(&mut self, parts: u64, cost: &Cost) -> Attempt<Vec<Stmt>> {
        let size = parts * self.width();
        let is_seldom_short = !cost.has_long_loop && self.lanes.most != u64::MAX;
        let mask_does_not_pay = cost.scalar < CHEAP_LANE || cost.size > LONG_BODY && is_seldom_short;
        if cost.has_divergent_loop || cost.hides_masks && cost.size > LONG_BODY {
            return self.gangs_of_one_body(size, false);
        }
        if self.settings.weighs_costs && mask_does_not_pay {
            return self.gangs_of_one_body(size, true);
        }
        let mut code = Vec::new();
        let counter = self.counter(&mut code);
        code.push(self.full_gangs(&counter, size)?);
        code.push(self.masked_gangs(&counter, self.width())?);
        Ok(code)
    }

    /// Generates vector code only once: for full gangs, with the rest as scalar code, or else for masked ones.
    fn gangs_of_one_body(&mut self, size: u64, has_scalar_rest: bool) -> Attempt<Vec<Stmt>> {
        let mut code = Vec::new();
        let counter = self.counter(&mut code);
        if has_scalar_rest {
            code.push(self.full_gangs(&counter, size)?);
            code.push(self.scalar_rest(&counter));
        } else {
            code.push(self.masked_gangs(&counter, size)?);
        }
        Ok(code)
    }

    fn full_gangs(&mut self, counter: &Expr, size: u64) -> Attempt<Stmt> {
        let (body, _) = self.gang(counter, Some(size), None)?;
        let last_start = self.lanes.end.clone().binary(Sub, Expr::int(size.into()));
        Ok(self.stepping(counter, size, Le, last_start, body))
    }

    fn masked_gangs(&mut self, counter: &Expr, size: u64) -> Attempt<Stmt> {
        let end = self.lanes.end.clone();
        let (body, _) = self.gang(counter, Some(size), Some(end.clone().binary(Sub, counter.clone())))?;
        Ok(self.stepping(counter, size, Lt, end, body))
    }

    /// The lanes from `counter` on, one by one.
    fn scalar_rest(&mut self, counter: &Expr) -> Stmt {
        let own = counter.clone().convert(self.program[self.lanes.counter].ty.clone());
        let mut body = vec![Stmt::declare(self.lanes.counter, Some(own), self.lanes.span)];
        body.extend_from_slice(self.lanes.body);
        let mut rest = self.stepping(counter, 1, Lt, self.lanes.end.clone(), body);
        // The code is seldom run, so the compiler should spend no time on it.
        rest.as_body_mut().rewrite_stmts(&mut |stmt| {
            if let StmtKind::Loop(serial) = &mut stmt.kind {
                serial.unroll = (serial.condition.is_some() && serial.pragmas.is_empty()).then_some(Unroll::Trips(1));
            }
        });
        rest
    }

    /// Declares the number of a gang's first lane.
    fn counter(&mut self, code: &mut Vec<Stmt>) -> Expr {
        let counter = self.program.local("gang", Type::from(Scalar::I64), Span::default());
        code.push(Stmt::declare(counter, Some(self.lanes.first.clone()), self.lanes.span));
        self.program.use_of(counter)
    }

    /// `for (; counter comparison bound; counter += step) body`
    fn stepping(&self, counter: &Expr, step: u64, comparison: BinaryOp, bound: Expr, body: Vec<Stmt>) -> Stmt {
        let condition = counter.clone().binary(comparison, bound);
        let update = counter.clone().update(Add, Expr::int(step.into()));
        Loop::new(Vec::new(), Some(condition), Some(update), body).into_stmt(self.lanes.span)
    }

    /// The code and the cost of a gang that starts at the lane `first`. It has `size` lanes, or else one vector.
    fn gang(&mut self, first: &Expr, size: Option<u64>, active: Option<Expr>) -> Attempt<(Vec<Stmt>, Cost)> {
        for _ in 0..MAX_ATTEMPTS {
            let width = self.width();
            let size = size.unwrap_or(width.min(self.lanes.most));
            let mut gang = Gang::new(self.program, &mut self.findings, self.settings, self.rows, width, size);
            gang.span = self.lanes.span;
            if self.is_reversed && active.is_none() {
                let last = gang.scalar_binary(Add, first.clone(), Expr::int(i128::from(size) - 1));
                gang.run_lanes(self.lanes.counter, last, -1, None, self.lanes.body)?;
            } else {
                gang.run_lanes(self.lanes.counter, first.clone(), 1, active.clone(), self.lanes.body)?;
            }
            if !gang.is_stale {
                self.calls_math |= gang.calls_math;
                return Ok((gang.code, gang.cost));
            }
        }
        Err(Obstacle {
            span: self.lanes.span,
            reason: "starts a loop whose variables depend on one another too deeply",
        })
    }
}
