//! Chooses how many lanes a group has along each axis.
//!
//! ```text
//! @inner(0) t below 64 { ... }              lanes(64, 1, 1)
//! @inner(0) t below length[g] { ... }  =>   @inner(0) t below 64 { ... }
//!                                           @inner(0) t below length[g] strided { ... }
//! ```
//!
//! An axis has as many lanes as its longest loop. A loop whose count only the device knows strides over the lanes that
//! there are. That is not allowed if it uses `@exclusive` variables or holds a barrier, since each iteration then needs
//! a lane of its own; the host runs through the loops around such a loop to find its largest count.

use okl_ir::Scalar;
use okl_ir::analysis::Pointers;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::query::{has_barrier, is_innermost, uses_exclusive};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Counted, Expr, Hints, Loop, Program, Stmt, StmtKind, SubKernel, VarId};

use super::Facts;
use crate::target::{AXES, MAX_LANES};

/// The size of a group that nothing else decides.
const DEFAULT_GROUP: i128 = 128;
const WARP: i128 = okl_plan::WARP as i128;

pub fn choose_lanes(
    program: &mut Program,
    pointers: &Pointers,
    facts: &mut Facts,
    sub_kernel: &mut SubKernel,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let SubKernel { grid, body, lanes, hints, setup, span, .. } = sub_kernel;
    let mut survey = Survey {
        program,
        pointers,
        facts,
        setup: &mut setup.inner,
        diagnostics,
        hints,
        demands: Default::default(),
        largest_nest: [1; 3],
        enclosing: Vec::new(),
        grid_depth: grid.len(),
    };
    for outer in grid.iter() {
        survey.enter_counted_loop(outer);
    }
    survey.body(body, [None; 3]);

    let Survey { mut demands, largest_nest, .. } = survey;
    fit_into_one_group(&mut demands, largest_nest);
    widen_for_strided_loops(&mut demands);
    body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Counted(counted) = &mut stmt.kind {
            counted.strided |= counted.count.integer().is_some_and(|count| count > demands[counted.axis()].most);
        }
    });
    for (axis, demand) in demands.iter().enumerate() {
        let count = demand.lanes();
        lanes[axis] = if count.is_leaf() {
            count
        } else {
            facts.host_constant(program, &mut setup.inner, format!("lanes_{}", AXES[axis]), count.at(*span))
        };
    }
    setup.inner.extend(check_of_promised_size(lanes, hints, *span));
}

/// What the loops along one axis ask for.
#[derive(Default)]
struct Demand {
    /// The largest constant count.
    most: i128,
    /// The largest constant count among the loops that cannot stride.
    most_exact: i128,
    /// The counts that only the host knows, each a variable.
    host_counts: Vec<Expr>,
    has_strided_loop: bool,
    /// Whether some code runs even if every loop along the axis is empty.
    is_bypassed: bool,
}

impl Demand {
    /// The number of lanes, as a host value.
    fn lanes(&self) -> Expr {
        if let [only] = &self.host_counts[..]
            && self.most == 0
            && !self.is_bypassed
            && !self.has_strided_loop
        {
            return only.clone();
        }
        let mut lanes = Expr::int(self.most.max(1));
        for count in &self.host_counts {
            lanes = lanes.extreme(Math::Max, count.clone().cast(Scalar::I64));
        }
        lanes
    }
}

fn group_size(demands: &[Demand; 3]) -> i128 {
    volume(demands.each_ref().map(|demand| demand.most.max(1)))
}

fn volume(shape: [i128; 3]) -> i128 {
    shape.into_iter().fold(1, i128::saturating_mul)
}

/// Nests of different shapes may each fit a group although a group that covers them all does not. The largest nest then
/// decides the shape, and the others stride.
fn fit_into_one_group(demands: &mut [Demand; 3], largest_nest: [i128; 3]) {
    if group_size(demands) > MAX_LANES.into() {
        for (demand, lanes) in demands.iter_mut().zip(largest_nest) {
            demand.most = demand.most_exact.max(lanes);
        }
    }
}

/// Gives a small group more lanes along the axes on which loops stride.
fn widen_for_strided_loops(demands: &mut [Demand; 3]) {
    if demands.iter().any(|demand| !demand.host_counts.is_empty()) {
        return;
    }
    for axis in 0..3 {
        let mut room = DEFAULT_GROUP * demands[axis].most.max(1) / group_size(demands);
        if axis == 2 {
            // GPUs allow few lanes along the last axis.
            room = room.min(WARP);
        }
        if demands[axis].has_strided_loop && demands[axis].most < WARP {
            demands[axis].most = demands[axis].most.max(room);
        }
    }
}

/// The host code that holds a launch to what `@max_inner_dims` promised.
fn check_of_promised_size(lanes: &[Expr; 3], hints: &Hints, span: Span) -> Option<Stmt> {
    if hints.max_inner_dims.is_empty() || lanes.iter().all(|lanes| lanes.literal().is_some()) {
        return None;
    }
    let promised: u64 = hints.max_inner_dims.iter().product();
    // The product is a real number, so that it cannot overflow.
    let [x, y, z] = lanes.clone().map(|lanes| lanes.cast(Scalar::F64).extreme(Math::Max, Expr::int(0)));
    let holds = x.binary(BinaryOp::Mul, y).binary(BinaryOp::Mul, z).binary(BinaryOp::Le, Expr::int(promised.into()));
    let message = format!("the `@inner` loops have more than the {promised} iterations that `@max_inner_dims` allows");
    Some(Stmt::new(StmtKind::Require(holds, message), span))
}

/// A walk over the inner loops that gathers their demands.
struct Survey<'a> {
    program: &'a mut Program,
    pointers: &'a Pointers,
    facts: &'a mut Facts,
    setup: &'a mut Vec<Stmt>,
    diagnostics: &'a mut Vec<Diagnostic>,
    hints: &'a Hints,
    demands: [Demand; 3],
    /// The shape of the constant nest with the most iterations.
    largest_nest: [i128; 3],
    /// The loops around the current statement that the host could run through, outermost first.
    enclosing: Vec<HostLoop>,
    /// How many of those belong to the grid.
    grid_depth: usize,
}

/// A copy of a loop's header, with an empty body.
struct HostLoop {
    iterator: VarId,
    header: Loop,
}

impl Survey<'_> {
    /// `shape` has the constant count, or 1, of each axis that an enclosing loop runs along.
    fn body(&mut self, body: &mut [Stmt], shape: [Option<i128>; 3]) {
        for stmt in body {
            let depth = self.enclosing.len();
            self.statement(stmt, shape);
            self.enclosing.truncate(depth);
        }
    }

    fn statement(&mut self, stmt: &mut Stmt, mut shape: [Option<i128>; 3]) {
        let needs_own_lanes =
            stmt.counted().is_some() && (uses_exclusive(self.program, stmt.as_body()) || has_barrier(stmt));
        match &mut stmt.kind {
            StmtKind::Counted(counted) => {
                self.add_demand(counted, needs_own_lanes, stmt.span);
                shape[counted.axis()] = Some(counted.count.integer().unwrap_or(1).max(1));
                self.enter_counted_loop(counted);
                if is_innermost(counted) {
                    return self.note_nest(shape);
                }
            }
            StmtKind::Once(inner) if !inner.is_empty() => return self.note_nest(shape),
            StmtKind::Loop(serial) => self.enclosing.extend(self.host_copy(serial)),
            _ => {}
        }
        for inner in stmt.bodies_mut() {
            self.body(inner, shape);
        }
    }

    fn note_nest(&mut self, shape: [Option<i128>; 3]) {
        for (demand, count) in self.demands.iter_mut().zip(shape) {
            demand.is_bypassed |= count.is_none();
        }
        let shape = shape.map(|count| count.unwrap_or(1));
        if volume(shape) > volume(self.largest_nest) {
            self.largest_nest = shape;
        }
    }

    fn add_demand(&mut self, counted: &mut Counted, needs_own_lanes: bool, span: Span) {
        if counted.hints.asks_for_no_lanes {
            // A constant count strides only if it proves to be more than the lanes.
            counted.strided = counted.count.integer().is_none();
            self.demands[counted.axis()].is_bypassed = true;
            return;
        }
        let is_known = counted.count.is_leaf() && self.facts.is_host_value(self.program, &counted.count);
        let most =
            if is_known { Some(counted.count.clone()) } else { self.largest_count(counted, needs_own_lanes, span) };
        counted.strided = most.is_none() && !needs_own_lanes;
        let demand = &mut self.demands[counted.axis()];
        demand.has_strided_loop |= counted.strided;

        let promised = self.hints.max_inner_dims.get(counted.axis()).map(|&most| Expr::int(most.into()));
        let Some(most) = most.or(promised) else {
            if needs_own_lanes {
                let message = "the host cannot work out how many iterations this `@inner` loop has";
                let error = Diagnostic::error(span, message)
                    .label("needs a lane for each, for its `@exclusive` variables or its `@barrier`")
                    .help("put `@max_inner_dims(...)` on the `@outer` loop");
                self.diagnostics.push(error);
            }
            return;
        };
        if let Some(most) = most.integer() {
            demand.most = demand.most.max(most);
            if needs_own_lanes || !is_known {
                demand.most_exact = demand.most_exact.max(most);
            }
        } else if !demand.host_counts.contains(&most) {
            demand.host_counts.push(most);
        }
    }

    fn enter_counted_loop(&mut self, counted: &Counted) {
        let count = self.facts.resolve(self.program, &counted.count);
        // `count_up` makes the counter assignable, which the loop itself does not need.
        let ty = self.program[counted.counter].ty.clone();
        let header = self.program.count_up(counted.counter, Expr::int(0), count, Vec::new());
        self.program[counted.counter].ty = ty;
        self.enclosing.push(HostLoop { iterator: counted.counter, header });
    }

    /// A copy of a `for` loop whose iterations depend on nothing but its header.
    fn host_copy(&self, serial: &Loop) -> Option<HostLoop> {
        let iterator = serial.init.first()?.declared()?;
        if serial.update.as_ref()?.written_variable() != Some(iterator)
            || serial.body.iter().any(Stmt::jumps)
            || self.pointers.writes_variable(self.program, &serial.body, iterator)
        {
            return None;
        }
        let resolve = |expr: &Expr| self.facts.resolve(self.program, expr);
        let mut init = serial.init.clone();
        init.rewrite_roots(&mut |expr| *expr = resolve(expr));
        let condition = resolve(serial.condition.as_ref()?);
        let header = Loop::new(init, Some(condition), serial.update.as_ref().map(resolve), Vec::new());
        Some(HostLoop { iterator, header })
    }

    /// The largest count that a loop ever has, as a literal or a host variable.
    fn largest_count(&mut self, counted: &Counted, needs_own_lanes: bool, span: Span) -> Option<Expr> {
        let count = self.facts.resolve(self.program, &counted.count).cast(Scalar::I64);
        let needed = self.facts.device_variables(self.program, &count);
        if !self.facts.is_arithmetic(self.program, &count) || needed.is_empty() && !needs_own_lanes {
            return None;
        }
        let variable =
            self.program.local(format!("most_{}", self.program[counted.counter].name), Scalar::I64.into(), span);
        let most = self.program.use_of(variable);
        let raise = most.clone().assign(most.clone().extreme(Math::Max, count)).into_stmt();
        let search = self.in_enclosing_loops(raise, needed, needs_own_lanes, span)?;
        let mut code = vec![Stmt::declare(variable, Some(Expr::int(0).cast(Scalar::I64)), span), search];

        code.push(Stmt::new(StmtKind::Return(Some(most.clone())), span));
        let constant = self.program.run(&code, Scalar::I64).and_then(|value| value.integer());
        code.pop();
        match constant {
            Some(most) if needs_own_lanes || most <= DEFAULT_GROUP => Some(Expr::int(most)),
            None if needs_own_lanes => {
                self.facts.add_host_variable(variable);
                self.setup.append(&mut code);
                Some(most)
            }
            _ => None,
        }
    }

    /// `stmt` within copies of the loops that give the `needed` variables their values, if the host can run those.
    fn in_enclosing_loops(
        &self,
        mut stmt: Stmt,
        mut needed: Vec<VarId>,
        may_cross_grid: bool,
        span: Span,
    ) -> Option<Stmt> {
        for (depth, HostLoop { iterator, header }) in self.enclosing.iter().enumerate().rev() {
            if !needed.contains(iterator) {
                continue;
            }
            // A pass over the whole grid at each launch is too dear where striding will do.
            if depth < self.grid_depth && !may_cross_grid {
                return None;
            }
            let starts = header.init.iter().flat_map(Stmt::exprs);
            let steps = header.update.iter().flat_map(Expr::operands);
            for expr in starts.chain(&header.condition).chain(steps) {
                if !self.facts.is_arithmetic(self.program, expr) {
                    return None;
                }
                needed.extend(self.facts.device_variables(self.program, expr));
            }
            needed.retain(|variable| variable != iterator);
            stmt = Loop { body: vec![stmt], ..header.clone() }.into_stmt(span);
        }
        needed.is_empty().then_some(stmt)
    }
}
