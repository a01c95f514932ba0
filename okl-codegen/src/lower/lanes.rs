//! Chooses how many lanes a group has along each axis.
//!
//! An axis has as many lanes as its longest loop. A loop whose count only the device knows strides over the lanes
//! that there are, unless it needs one for each iteration: then the host runs through the loops around it to find the
//! largest count.

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Counted, Expr, Hints, Loop, Stmt, StmtKind, VarId};

use super::Lowering;
use crate::query::{has_barrier, is_innermost, uses_exclusive};
use crate::target::{AXES, MAX_LANES};

/// The size of a group that nothing else decides.
const DEFAULT_GROUP: i128 = 128;
const WARP: i128 = 32;

#[derive(Default)]
struct Demand {
    /// The largest constant count, and the largest among the loops that cannot stride.
    most: i128,
    most_exact: i128,
    host: Vec<Expr>,
    has_strided: bool,
    /// Whether some code runs even if every loop along the axis is empty.
    is_bypassed: bool,
}

struct Survey<'a> {
    axes: [Demand; 3],
    /// The shape of the constant nest with the most iterations.
    largest: [i128; 3],
    /// The loops around the current statement, with empty bodies, each with its variable.
    enclosing: Vec<(VarId, Loop)>,
    grid_depth: usize,
    hints: &'a Hints,
}

impl Lowering<'_> {
    pub(super) fn choose_lanes(&mut self, grid: &[Counted], body: &mut [Stmt], hints: &Hints, span: Span) -> [Expr; 3] {
        let enclosing = grid.iter().map(|outer| self.replica(outer)).collect();
        let mut survey = Survey { axes: Default::default(), largest: [1; 3], enclosing, grid_depth: grid.len(), hints };
        self.survey(body, [None; 3], &mut survey);
        let Survey { mut axes, largest, .. } = survey;
        let size =
            |axes: &[Demand; 3]| axes.iter().fold(1, |size: i128, demand| size.saturating_mul(demand.most.max(1)));
        if size(&axes) > MAX_LANES.into() {
            // Nests of different shapes may each fit a group although a group that covers them all does not.
            axes.iter_mut().zip(largest).for_each(|(demand, lanes)| demand.most = demand.most_exact.max(lanes));
        }
        let is_static = axes.iter().all(|demand| demand.host.is_empty());
        for axis in 0..3 {
            let room = DEFAULT_GROUP * axes[axis].most.max(1) / size(&axes);
            if is_static && axes[axis].has_strided && axes[axis].most < WARP {
                axes[axis].most = axes[axis].most.max(if axis == 2 { room.min(WARP) } else { room });
            }
        }
        body.rewrite_stmts(&mut |stmt| {
            if let StmtKind::Counted(counted) = &mut stmt.kind {
                counted.strided |= counted.count.integer().is_some_and(|count| count > axes[counted.axis()].most);
            }
        });
        let lanes = [0, 1, 2].map(|axis| self.lanes_for(&axes[axis], axis, span));
        self.require_promised_size(&lanes, hints, span);
        lanes
    }

    /// `shape` has the constant count, or 1, of each axis that an enclosing loop runs along.
    fn survey(&mut self, body: &mut [Stmt], shape: [Option<i128>; 3], survey: &mut Survey) {
        for stmt in body {
            let (mut shape, depth) = (shape, survey.enclosing.len());
            let is_exact = matches!(stmt.kind, StmtKind::Counted(_))
                && (uses_exclusive(self.program, stmt.as_body()) || has_barrier(stmt));
            let is_leaf = match &mut stmt.kind {
                StmtKind::Counted(counted) => {
                    self.add_demand(counted, is_exact, stmt.span, survey);
                    shape[counted.axis()] = Some(counted.count.integer().unwrap_or(1).max(1));
                    survey.enclosing.push(self.replica(counted));
                    is_innermost(counted)
                }
                StmtKind::Loop(serial) => {
                    survey.enclosing.extend(self.serial_replica(serial));
                    false
                }
                kind => matches!(kind, StmtKind::Once(inner) if !inner.is_empty()),
            };
            if is_leaf {
                survey.axes.iter_mut().zip(shape).for_each(|(demand, count)| demand.is_bypassed |= count.is_none());
                let size = |shape: &[i128; 3]| shape.iter().fold(1, |size: i128, &count| size.saturating_mul(count));
                survey.largest = std::cmp::max_by_key(shape.map(|count| count.unwrap_or(1)), survey.largest, size);
            } else {
                stmt.bodies_mut().for_each(|inner| self.survey(inner, shape, survey));
            }
            survey.enclosing.truncate(depth);
        }
    }

    fn add_demand(&mut self, counted: &mut Counted, is_exact: bool, span: Span, survey: &mut Survey) {
        let promised = survey.hints.max_inner_dims.get(counted.axis()).map(|&most| Expr::int(most.into()));
        let is_known =
            self.facts.is_host_value(self.program, &counted.count) && counted.count.operands().next().is_none();
        let most =
            if is_known { Some(counted.count.clone()) } else { self.largest_count(counted, is_exact, span, survey) };
        counted.strided = most.is_none() && !is_exact;
        let demand = &mut survey.axes[counted.axis()];
        demand.has_strided |= counted.strided;
        match most.or(promised) {
            Some(most) if let Some(most) = most.integer() => {
                demand.most = demand.most.max(most);
                demand.most_exact = demand.most_exact.max(if is_exact || !is_known { most } else { 0 });
            }
            Some(most) => demand.host.extend((!demand.host.contains(&most)).then_some(most)),
            None if is_exact => {
                let error =
                    Diagnostic::error(span, "the host cannot work out how many iterations this `@inner` loop has")
                        .label("needs a lane for each, for its `@exclusive` variables or its `@barrier`")
                        .help("put `@max_inner_dims(...)` on the `@outer` loop");
                self.diagnostics.push(error);
            }
            None => {}
        }
    }

    fn replica(&mut self, counted: &Counted) -> (VarId, Loop) {
        let (count, ty) = (self.facts.resolve(self.program, &counted.count), self.program[counted.counter].ty.clone());
        let replica = self.program.count_up(counted.counter, Expr::int(0), count, Vec::new());
        self.program[counted.counter].ty = ty;
        (counted.counter, replica)
    }

    /// The header of a `for` loop whose iterations depend on nothing else.
    fn serial_replica(&self, serial: &Loop) -> Option<(VarId, Loop)> {
        let variable = serial.init.first()?.declared()?;
        let (condition, update) = (serial.condition.clone()?, serial.update.clone()?);
        let is_changed = self.writes(&serial.body, variable);
        if is_changed || serial.body.iter().any(Stmt::jumps) || update.written_place()?.variable() != Some(variable) {
            return None;
        }
        let mut replica =
            Loop::new(serial.init.clone(), Some(condition), Some(update), Vec::new()).into_stmt(Span::default());
        replica.as_body_mut().rewrite_stmts(&mut |stmt| {
            stmt.exprs_mut().for_each(|expr| *expr = self.facts.resolve(self.program, expr))
        });
        if let StmtKind::Loop(replica) = replica.kind { Some((variable, *replica)) } else { None }
    }

    /// The largest count that a loop ever has, as a literal or a host variable.
    fn largest_count(&mut self, counted: &Counted, is_exact: bool, span: Span, survey: &Survey) -> Option<Expr> {
        let count = self.facts.resolve(self.program, &counted.count).cast(Scalar::I64);
        let mut needed = self.facts.device_variables(self.program, &count);
        if !self.facts.is_arithmetic(self.program, &count) || needed.is_empty() && !is_exact {
            return None;
        }
        let most = self.program.local(format!("most_{}", self.program[counted.counter].name), Scalar::I64.into(), span);
        let mut probe =
            self.program.use_of(most).assign(self.program.use_of(most).extreme(Math::Max, count)).into_stmt();
        for (depth, (variable, header)) in survey.enclosing.iter().enumerate().rev() {
            if !needed.contains(variable) {
                continue;
            }
            let init = header.init.iter().flat_map(Stmt::exprs);
            for expr in init.chain(&header.condition).chain(header.update.iter().flat_map(Expr::operands)) {
                needed.extend(self.facts.device_variables(self.program, expr));
                // A pass over the whole grid at each launch is too dear where striding will do.
                (self.facts.is_arithmetic(self.program, expr) && (is_exact || depth >= survey.grid_depth))
                    .then_some(())?;
            }
            needed.retain(|other| other != variable);
            probe = Loop { body: vec![probe], ..header.clone() }.into_stmt(span);
        }
        needed.is_empty().then_some(())?;
        let mut host = vec![Stmt::declare(most, Some(Expr::int(0).cast(Scalar::I64)), span), probe];
        host.push(Stmt::new(StmtKind::Return(Some(self.program.use_of(most))), span));
        let known = self.program.run(&host, Scalar::I64).and_then(|value| value.integer());
        if known.is_some() || !is_exact {
            return known.filter(|&most| is_exact || most <= DEFAULT_GROUP).map(Expr::int);
        }
        self.facts.host.insert(most);
        self.setup.extend(host.drain(..2));
        Some(self.program.use_of(most))
    }

    fn lanes_for(&mut self, demand: &Demand, axis: usize, span: Span) -> Expr {
        let least = Expr::int(demand.most.max(1));
        match &demand.host[..] {
            [] => least,
            [only] if demand.most == 0 && !demand.is_bypassed && !demand.has_strided => only.clone(),
            counts => {
                let most =
                    counts.iter().fold(least, |most, count| most.extreme(Math::Max, count.clone().cast(Scalar::I64)));
                self.host_variable(format!("lanes_{}", AXES[axis]), most.at(span))
            }
        }
    }

    fn require_promised_size(&mut self, lanes: &[Expr; 3], hints: &Hints, span: Span) {
        if hints.max_inner_dims.is_empty() || lanes.iter().all(|lanes| lanes.literal().is_some()) {
            return;
        }
        let promised: u64 = hints.max_inner_dims.iter().product();
        let size = lanes.iter().map(|lanes| lanes.clone().cast(Scalar::F64).extreme(Math::Max, Expr::int(0)));
        let holds = size
            .reduce(|a, b| a.binary(BinaryOp::Mul, b))
            .map(|size| size.binary(BinaryOp::Le, Expr::int(promised.into())));
        let message =
            format!("the `@inner` loops have more than the {promised} iterations that `@max_inner_dims` allows");
        self.setup.extend(holds.map(|holds| Stmt::new(StmtKind::Require(holds, message), span)));
    }
}
