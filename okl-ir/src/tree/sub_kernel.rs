//! Sub-kernels: the parts of a kernel that are launched.

use std::collections::BTreeSet;

use okl_plan::{MemoryUse, Schedule, ScheduleSpace};
use rustc_hash::FxHashMap;

use super::{Body, Counted, Expr, Hints, Program, Stmt, Storage, VarId, Vectorization};
use crate::Scalar;
use crate::analysis::Interval;
use crate::query::byte_size;
use crate::source::Span;

/// One top-level `@outer` loop, which becomes one entry point. It starts with the whole loop as its body, and the
/// passes fill in the rest.
#[derive(Debug)]
pub struct SubKernel {
    /// The name of the entry point.
    pub name: String,
    pub span: Span,
    /// The `@outer` loops that run in parallel, outermost first, with empty bodies. Their counts are host values.
    pub grid: Vec<Counted>,
    /// The size of a group along each axis: a literal or a host variable.
    pub lanes: [Expr; 3],
    /// What one group does. After scheduling for a GPU, what one lane does.
    pub body: Vec<Stmt>,
    /// The attributes of the grid's loops.
    pub hints: Hints,
    /// The range of each iterator whose arithmetic might wrap around, for all that a compiler can tell.
    pub iterators: FxHashMap<VarId, Interval>,
    /// The host code that it needs before its launch, until lowering moves that into the kernel.
    pub setup: Setup,

    /// The host values that it reads, which are the first parameters of the entry point.
    pub captures: Vec<Capture>,
    /// Further parameters, each with an axis: the number of a launch's first group along it. Only an axis that may need
    /// several launches has one.
    pub first_groups: Vec<(usize, VarId)>,
    /// Present if it can reach an `assert`.
    pub assertions: Option<Assertions>,

    /// On a GPU: the `@shared` variables, once their declarations have left the body for the entry point.
    pub shared: Vec<VarId>,
    /// On a GPU: how it is laid on threads.
    pub schedule: Schedule,
    /// On a GPU: the schedules that it could have, unless only the plain one is safe.
    pub schedule_space: Option<ScheduleSpace>,
    /// On a GPU: whether it waits by itself for the launch ahead of it, so that it can be started before that has ended.
    pub starts_early: bool,
    /// On a GPU: how it uses each pointer among its parameters, if a recording may fuse it.
    pub memory_uses: Option<Vec<(usize, MemoryUse)>>,
    /// On a CPU: the least number of groups that run on several threads, if any number does.
    pub threaded_from: Option<u64>,
    /// On a CPU: the types for which each thread keeps a table of atomic sums that it has yet to make.
    pub pending_sums: BTreeSet<Scalar>,
    /// On a CPU: how threads share the groups.
    pub sharing: Sharing,
    /// On a CPU: how many neighbouring groups the body runs. The last loop of the grid counts in steps of this.
    pub groups_in_call: u64,
    pub vectorization: Vectorization,
}

/// Each copes with more uneven groups than the one before, and costs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    /// Each thread has one run of neighbouring groups.
    Blocks,
    /// Short runs are dealt out in turn.
    Cyclic,
    /// A thread takes the next short run when it is free.
    OnDemand,
}

/// Host code that works out a sub-kernel's counts and arguments.
#[derive(Debug, Default)]
pub struct Setup {
    /// What the outermost loop needs, which always runs.
    pub outermost: Vec<Stmt>,
    /// The rest, which runs only if the outermost loop has an iteration. It may divide by that loop's count, say.
    pub inner: Vec<Stmt>,
    /// The value of each capture.
    pub arguments: Vec<Expr>,
}

/// A parameter of an entry point.
#[derive(Clone, Copy, Debug)]
pub struct Capture {
    pub variable: VarId,
    /// Whether the sub-kernel reaches this pointer's memory in no other way, not through another lane either.
    pub restrict: bool,
}

/// What a sub-kernel that asserts needs from the runtime.
#[derive(Debug)]
pub struct Assertions {
    /// The entry point's last parameter. It points at a word that is zero at the launch.
    pub status: VarId,
    /// The assertions that it can reach, each with the number that its failure stores in that word.
    pub numbers: Vec<(u32, Span)>,
}

impl SubKernel {
    /// The sub-kernel of a top-level `@outer` loop, before any pass.
    pub fn new(name: String, outer_loop: Stmt) -> Self {
        Self {
            name,
            span: outer_loop.span,
            grid: Vec::new(),
            lanes: [1; 3].map(Expr::int),
            body: vec![outer_loop],
            hints: Hints::default(),
            iterators: FxHashMap::default(),
            setup: Setup::default(),
            captures: Vec::new(),
            first_groups: Vec::new(),
            assertions: None,
            shared: Vec::new(),
            schedule: Schedule::PLAIN,
            schedule_space: None,
            starts_early: false,
            memory_uses: None,
            threaded_from: None,
            pending_sums: BTreeSet::new(),
            sharing: Sharing::Blocks,
            groups_in_call: 1,
            vectorization: Vectorization::default(),
        }
    }

    /// All parameters of the entry point, in order.
    pub fn parameters(&self) -> impl Iterator<Item = Capture> {
        let first_groups = self.first_groups.iter().map(|&(_, variable)| variable);
        let status = self.assertions.as_ref().map(|assertions| assertions.status);
        let added = first_groups.chain(status).map(|variable| Capture { variable, restrict: false });
        self.captures.iter().copied().chain(added)
    }

    /// The `@shared` variables that its body declares.
    pub fn shared_variables(&self, program: &Program) -> Vec<VarId> {
        let mut variables = self.body.declarations();
        variables.retain(|&variable| program[variable].storage == Storage::Shared);
        variables
    }

    pub fn shared_bytes(&self, program: &Program) -> u64 {
        self.shared_variables(program).into_iter().map(|variable| byte_size(program, &program[variable].ty)).sum()
    }

    /// The size of a group along each axis, if all three are constants.
    pub fn static_lanes(&self) -> Option<[u64; 3]> {
        let [x, y, z] = self.lanes.each_ref().map(Expr::integer);
        Some([x? as u64, y? as u64, z? as u64])
    }

    pub fn static_group_size(&self) -> Option<u64> {
        self.static_lanes().map(group_size)
    }
}

/// The product of the lanes along each axis, or as much of it as fits.
pub fn group_size(lanes: impl IntoIterator<Item = u64>) -> u64 {
    lanes.into_iter().fold(1, u64::saturating_mul)
}
