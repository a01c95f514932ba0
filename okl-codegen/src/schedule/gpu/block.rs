//! The code of a thread block that runs several groups, or whose threads run several lanes.
//!
//! ```text
//! const int first = 8 * GroupNumber(0), left = count - first;       // groups=4 pack=2
//! if (left >= 8 && the guards hold throughout) {
//!   the body for the groups first + slot + {0, 2, 4, 6} at once, without its guards
//! } else {
//!   for (int done = 0; done < min(left, 8); done += 2) { the body for the group first + done + slot; barrier; }
//! }
//! ```
//!
//! Nearly all thread blocks are *whole*, and take the first branch. The second is right for any.

use std::mem;

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, Div, Eq, Ge, Lt, Mul, Rem, Sub};
use okl_ir::query::{all_of, has_barrier};
use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Body, Counted, Expr, Intrinsic, Program, Stmt, StmtKind, SubKernel, Unroll, VarId};
use okl_plan::Schedule;

use super::coarsen::{Copies, coarsen, separate_stores};
use super::divergence::Across;
use super::guards::{GroupSpan, remove_guards};
use super::space::own_variables;
use super::{as_int, block_number, catch_continues, constant, declare_counter, int, matrix, pack, running_lane};
use crate::Target;
use crate::schedule::lanes::Lane;
use crate::schedule::rejoin_around_branches;

pub fn reshape(program: &mut Program, target: Target, sub_kernel: &mut SubKernel) {
    let schedule = sub_kernel.schedule;
    // The lanes of a warp are no longer the threads of one.
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        if let StmtKind::Barrier(barrier @ Barrier::Warp) = &mut stmt.kind {
            *barrier = Barrier::Group;
        }
    });

    let mut block = Block::new(program, target, sub_kernel);
    let mut whole = sub_kernel.body.clone();
    let mut conditions = block.conditions_for_all_groups();
    let mut has_whole_form = schedule.groups != [1; 2];
    if schedule.copies() > 1 {
        let guards = remove_guards(block.program, sub_kernel, &block.spans(), &mut whole);
        has_whole_form |= !guards.is_empty();
        conditions.extend(guards);
    }
    block.widen_shared_variables(sub_kernel);

    let code = match all_of(conditions) {
        _ if schedule.matrix > 0 => block.general_form(whole, sub_kernel),
        None => block.whole_form(whole, sub_kernel),
        // With no condition of its own, the second form also does without the guards that always hold.
        Some(_) if !has_whole_form => block.general_form(whole, sub_kernel),
        Some(is_whole) => {
            let general = block.general_form(mem::take(&mut sub_kernel.body), sub_kernel);
            let whole = block.whole_form(whole, sub_kernel);
            vec![Stmt::new(StmtKind::If(is_whole, whole, general), sub_kernel.span)]
        }
    };
    sub_kernel.body = block.prologue;
    sub_kernel.body.extend(code);
    if let Some(lanes) = sub_kernel.static_lanes() {
        sub_kernel.lanes = schedule.threads(lanes).map(int);
    }
    if target.features.needs_rejoins {
        rejoin_around_branches(sub_kernel);
    }
}

struct Block<'a> {
    program: &'a mut Program,
    target: Target,
    schedule: Schedule,
    /// Declares what both forms use.
    prologue: Vec<Stmt>,
    /// One for each loop of the grid.
    axes: Vec<GridAxis>,
    /// The lane that the thread runs, in terms of the seeds of `lane_copies`.
    lane: Lane,
    lane_copies: Vec<Copies>,
    /// Which of the packed groups the thread belongs to.
    slot: Expr,
    /// The `@shared` variables of which each slot has a copy, and those that the slots have in common.
    own: Vec<VarId>,
    common: Vec<VarId>,
}

/// The thread block's part of one loop of the grid.
#[derive(Clone)]
struct GridAxis {
    outer: Counted,
    first: Expr,
    /// How many groups there are from `first` on, unless that is sure to be enough.
    left: Option<Expr>,
    /// How many groups lie side by side, and how many of them each thread runs.
    slots: u64,
    copies: u64,
}

impl GridAxis {
    fn groups(&self) -> u64 {
        self.slots * self.copies
    }
}

impl<'a> Block<'a> {
    fn new(program: &'a mut Program, target: Target, sub_kernel: &SubKernel) -> Self {
        let mut block = Self {
            program,
            target,
            schedule: sub_kernel.schedule,
            prologue: Vec::new(),
            axes: Vec::new(),
            lane: running_lane(&sub_kernel.lanes),
            lane_copies: Vec::new(),
            slot: Expr::int(0),
            own: Vec::new(),
            common: Vec::new(),
        };
        if let Some(lanes) = sub_kernel.static_lanes() {
            block.place_lanes(lanes);
        }
        for outer in &sub_kernel.grid {
            let axis = block.place_groups(sub_kernel, outer);
            block.axes.push(axis);
        }
        block
    }

    /// A thread's lanes lie as far apart as there are threads, so that neighbouring threads run neighbouring lanes.
    fn place_lanes(&mut self, lanes: [u64; 3]) {
        for axis in 0..3 {
            let count = self.schedule.lanes[axis];
            let threads = lanes[axis] / count;
            let mut number = as_int(Intrinsic::LaneNumber(axis));
            if self.schedule.pack > 1 && axis == Schedule::pack_axis(lanes) {
                let slot = if threads == 1 { number.clone() } else { number.clone().binary(Div, int(threads)) };
                self.slot = constant(self.program, &mut self.prologue, "slot", slot);
                number = number.binary(Rem, int(threads));
            }
            if threads == 1 {
                number = Expr::int(0);
            }
            if count > 1 {
                let seed = self.program.local("seed", Scalar::I32.into(), Span::default());
                number = number.binary(Add, self.program.use_of(seed));
                self.lane_copies.push(Copies { seed, count, stride: threads, across: Across::Lanes });
            }
            self.lane.number[axis] = number;
        }
    }

    fn place_groups(&mut self, sub_kernel: &SubKernel, outer: &Counted) -> GridAxis {
        let slots = if outer.axis() == 0 { self.schedule.pack } else { 1 };
        let copies = self.schedule.groups.get(outer.axis()).copied().unwrap_or(1);
        let groups = int(slots * copies);
        let ty = self.program[outer.counter].ty.clone();
        let name = self.program[outer.counter].name.clone();
        let may_lack_groups =
            outer.count.integer().map_or(slots * copies > 1, |count| count % i128::from(slots * copies) != 0);

        let mut number = block_number(self.program, sub_kernel, outer).convert(ty.clone());
        if copies > 1 {
            // The last thread block may run its groups one after another, so it starts first. That is so even if it is
            // whole, since fused launches count on the schedule alone deciding which thread runs an iteration.
            let last = outer.count.clone().binary(Sub, Expr::int(1)).binary(Div, groups.clone());
            number = number.clone().binary(Eq, Expr::int(0)).select(last, number.binary(Sub, Expr::int(1)));
        }
        if slots * copies > 1 {
            number = number.binary(Mul, groups);
        }
        let first = constant(self.program, &mut self.prologue, &format!("{name}_first"), number.convert(ty));
        let mut left = None;
        if may_lack_groups {
            let value = outer.count.clone().binary(Sub, first.clone());
            left = Some(constant(self.program, &mut self.prologue, &format!("{name}_left"), value));
        }
        GridAxis { outer: outer.clone(), first, left, slots, copies }
    }

    fn conditions_for_all_groups(&self) -> Vec<Expr> {
        self.axes.iter().filter_map(|axis| Some(axis.left.clone()?.binary(Ge, int(axis.groups())))).collect()
    }

    fn spans(&self) -> Vec<GroupSpan> {
        let span = |axis: &GridAxis| GroupSpan {
            counter: axis.outer.counter,
            first: axis.first.clone(),
            count: axis.groups(),
        };
        self.axes.iter().map(span).collect()
    }

    fn widen_shared_variables(&mut self, sub_kernel: &SubKernel) {
        let Some(space) = sub_kernel.schedule_space.as_ref().filter(|_| self.schedule.pack > 1) else { return };
        for (&variable, usage) in sub_kernel.shared.iter().zip(&space.shared) {
            if usage.is_common {
                self.common.push(variable);
            } else {
                self.program[variable].ty = self.program[variable].ty.clone().array(self.schedule.pack);
                self.own.push(variable);
            }
        }
    }

    /// The code for a thread block that has all its groups.
    fn whole_form(&mut self, mut body: Vec<Stmt>, sub_kernel: &mut SubKernel) -> Vec<Stmt> {
        pack::separate_shared(self.program, &self.own, &self.common, &self.slot, &self.slot, &mut body);
        let mut code = Vec::new();
        let mut group_copies = Vec::new();
        for axis in &self.axes {
            let mut number = axis.first.clone();
            if axis.slots > 1 {
                number = number.binary(Add, self.slot.clone());
            }
            if axis.copies > 1 {
                let seed = self.program.local("seed", Scalar::I32.into(), Span::default());
                number = number.binary(Add, self.program.use_of(seed));
                group_copies.push(Copies { seed, count: axis.copies, stride: axis.slots, across: Across::Groups });
            }
            code.push(declare_counter(self.program, &axis.outer, number));
        }
        code.extend(self.run_lanes(body));
        for copies in group_copies {
            coarsen(self.program, copies, &mut code, &mut sub_kernel.shared);
        }
        code
    }

    /// The code for any thread block, in which each thread runs one group at a time.
    fn general_form(&mut self, mut body: Vec<Stmt>, sub_kernel: &mut SubKernel) -> Vec<Stmt> {
        let mut products = None;
        if self.schedule.matrix > 0 {
            products = Some(self.extract_products(&mut body, sub_kernel));
        }
        let mut code = Vec::new();
        let mut loops = Vec::new();
        let mut owner = self.slot.clone();
        for axis in self.axes.clone() {
            let mut number = axis.first.clone();
            let mut left = axis.left.clone();
            if axis.copies > 1 {
                let done = self.program.local("done", Scalar::I32.into(), Span::default());
                let all = int(axis.groups());
                let end = left.clone().map_or(all.clone(), |left| left.extreme(Math::Min, all).cast(Scalar::I32));
                loops.push((done, end, axis.slots));
                number = number.binary(Add, self.program.use_of(done));
                left = left.map(|left| left.binary(Sub, self.program.use_of(done)));
            }
            if axis.slots > 1 {
                if let Some(left) = left {
                    owner = self.idle_spare_slots(left, &mut code, &mut body);
                }
                number = number.binary(Add, owner.clone());
            }
            code.push(declare_counter(self.program, &axis.outer, number));
        }
        pack::separate_shared(self.program, &self.own, &self.common, &self.slot, &owner, &mut body);
        if let Some(products) = products {
            self.insert_products(&products, &mut body, sub_kernel);
        }
        code.extend(self.run_lanes(body));

        if !loops.is_empty() && !sub_kernel.shared.is_empty() {
            // The next groups use the same `@shared` memory.
            code.push(Stmt::automatic_barrier(sub_kernel.span));
        }
        for (done, end, step) in loops {
            let mut turns = self.program.count_up(done, Expr::int(0), end, code);
            turns.update = Some(self.program.use_of(done).update(Add, int(step)));
            turns.unroll = Some(Unroll::By(1));
            code = vec![turns.into_stmt(sub_kernel.span)];
        }
        code
    }

    fn extract_products(&mut self, body: &mut Vec<Stmt>, sub_kernel: &SubKernel) -> matrix::Extraction {
        let usages = sub_kernel.schedule_space.iter().flat_map(|space| &space.shared);
        let own = own_variables(&sub_kernel.shared, usages);
        matrix::extract(self.program, sub_kernel, &own, &self.slot, self.schedule.pack, body)
    }

    fn insert_products(&mut self, products: &matrix::Extraction, body: &mut Vec<Stmt>, sub_kernel: &mut SubKernel) {
        let lanes = sub_kernel.static_lanes().expect("only groups of a constant size have products");
        let packed = self.axes.iter().find(|axis| axis.outer.axis() == 0).expect("a grid has a first axis");
        let slots = matrix::Slots {
            threads: self.schedule.threads(lanes),
            schedule: self.schedule,
            counter: packed.outer.counter,
            first: packed.first.clone(),
            left: packed.left.clone(),
            own: &self.own,
        };
        products.insert(self.program, &slots, body);
        sub_kernel.shared.extend(products.results());
    }

    /// Sees to the slots beyond the `left` groups that remain. Gives the slot whose group the thread goes with.
    fn idle_spare_slots(&mut self, left: Expr, code: &mut Vec<Stmt>, body: &mut Vec<Stmt>) -> Expr {
        let has_barriers = body.iter().any(has_barrier) || !self.own.is_empty() || !self.common.is_empty();
        let may_leave = self.target.features.barriers_ignore_finished_threads || !has_barriers;
        // With groups along a second axis, a slot that is spare in one turn has work in a later one.
        // Matrix instructions need every thread of a warp.
        if may_leave && self.schedule.groups[1] == 1 && self.schedule.matrix == 0 {
            let leave = Stmt::new(StmtKind::Return(None), Span::default());
            code.push(Stmt::when(self.slot.clone().binary(Ge, left), vec![leave], Span::default()));
            return self.slot.clone();
        }
        let is_present = constant(self.program, code, "is_present", self.slot.clone().binary(Lt, left.clone()));
        pack::mask(self.program, &is_present, body);
        let last = left.binary(Sub, Expr::int(1)).cast(Scalar::I32);
        constant(self.program, code, "owner", is_present.select(self.slot.clone(), last))
    }

    /// Replaces the regions with the thread's share of them.
    fn run_lanes(&mut self, mut body: Vec<Stmt>) -> Vec<Stmt> {
        self.lane.take_share(self.program, &mut body);
        let mut body = catch_continues(body);
        if self.schedule.copies() > 1 {
            separate_stores(self.program, &mut body);
        }
        for &copies in &self.lane_copies {
            coarsen(self.program, copies, &mut body, &mut Vec::new());
        }
        body
    }
}
