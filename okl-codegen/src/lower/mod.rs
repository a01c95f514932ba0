//! Splits a kernel into host code and blocks, and makes each block safe to run on many lanes at once.
//!
//! Every target gets the same treatment, so all compute the same thing. Afterwards a block holds [`Counted`] inner
//! loops, `Once` regions and barriers; every barrier is outside all inner loops; and code outside the innermost loops
//! writes nothing that another lane can see, so every lane may run it.

mod barriers;
mod captures;
mod counting;
mod facts;
mod fission;
mod footprint;
mod grid;
mod lanes;
mod once;
mod order;
mod polynomial;
mod reach;
mod variables;

use std::collections::BTreeSet;
use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::{Access, Interval, Pointers};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Counted, Expr, Hints, Kernel, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::captures::Capture;
pub use self::counting::{end_of, serial_loop};
use self::facts::Facts;
pub use self::order::order_evaluation;
use crate::Request;
use crate::instrument::mark_inner_barriers;
use crate::query::byte_size;

pub struct LoweredKernel {
    /// Its body is the host code, with a `Launch` in place of each block.
    pub host: Kernel,
    pub blocks: Vec<Block>,
    pub pointers: Pointers,
    /// The parameters whose memory it may write.
    pub written_arguments: FxHashSet<VarId>,
}

/// One top-level `@outer` loop.
pub struct Block {
    pub span: Span,
    /// The `@outer` loops that run in parallel, outermost first, with empty bodies. Their counts are host values.
    pub grid: Vec<Counted>,
    /// The size of a group along each axis: a literal or a host variable.
    pub lanes: [Expr; 3],
    /// What one group does.
    pub body: Vec<Stmt>,
    pub captures: Vec<Capture>,
    /// Parameters after the captures, each with an axis: the number of a launch's first group along it.
    pub first_groups: Vec<(usize, VarId)>,
    pub hints: Hints,
    /// The types for which each CPU thread keeps a table of atomic sums that it has yet to make.
    pub pending_sums: BTreeSet<Scalar>,
    /// The range of each iterator whose arithmetic would wrap around, for all that a compiler can tell.
    pub iterators: FxHashMap<VarId, Interval>,
}

impl Block {
    pub fn parameters(&self) -> impl Iterator<Item = Capture> {
        let first_groups = self.first_groups.iter().map(|&(_, variable)| Capture { variable, restrict: false });
        self.captures.iter().copied().chain(first_groups)
    }

    pub fn shared_variables(&self, program: &Program) -> Vec<VarId> {
        let mut variables = self.body.declarations();
        variables.retain(|&variable| program[variable].storage == Storage::Shared);
        variables
    }

    pub fn shared_bytes(&self, program: &Program) -> u64 {
        self.shared_variables(program).into_iter().map(|variable| byte_size(program, &program[variable].ty)).sum()
    }

    pub fn static_lanes(&self) -> Option<[u64; 3]> {
        let [x, y, z] = self.lanes.each_ref().map(|lanes| lanes.integer().map(|lanes| lanes as u64));
        Some([x?, y?, z?])
    }

    pub fn static_group_size(&self) -> Option<u64> {
        self.static_lanes().map(group_size)
    }
}

/// The product of the lanes along each axis, or as much of it as fits.
pub fn group_size(lanes: impl IntoIterator<Item = u64>) -> u64 {
    lanes.into_iter().fold(1, u64::saturating_mul)
}

/// The result is sound only if no error is added to `diagnostics`.
pub fn lower(
    program: &mut Program,
    mut kernel: Kernel,
    request: &Request,
    diagnostics: &mut Vec<Diagnostic>,
) -> LoweredKernel {
    let pointers = Pointers::of(program, &kernel.parameters, &kernel.body);
    let facts = Facts::of(program, &pointers, &kernel);
    let parameters = kernel.parameters.clone();
    let mut lowering = Lowering {
        program,
        request,
        diagnostics,
        pointers,
        facts,
        parameters,
        setup: Vec::new(),
        blocks: Vec::new(),
        iterators: FxHashMap::default(),
    };
    lowering.host_code(&mut kernel.body);
    LoweredKernel {
        host: kernel,
        blocks: lowering.blocks,
        pointers: lowering.pointers,
        written_arguments: lowering.facts.written_arguments,
    }
}

struct Lowering<'a> {
    program: &'a mut Program,
    request: &'a Request,
    diagnostics: &'a mut Vec<Diagnostic>,
    pointers: Pointers,
    facts: Facts,
    parameters: Vec<VarId>,
    /// Host code that the current block needs before its launch.
    setup: Vec<Stmt>,
    blocks: Vec<Block>,
    iterators: FxHashMap<VarId, Interval>,
}

impl Lowering<'_> {
    fn host_code(&mut self, body: &mut Vec<Stmt>) {
        body.retain(|stmt| !matches!(stmt.kind, StmtKind::Barrier(_)));
        for stmt in body {
            if let StmtKind::Parallel(_) = stmt.kind {
                *stmt = self.block(stmt.take());
            } else {
                self.facts.learn(self.program, stmt);
                stmt.bodies_mut().for_each(|inner| self.host_code(inner));
            }
        }
    }

    /// Adds the block, and gives the host code that launches it.
    fn block(&mut self, outer: Stmt) -> Stmt {
        let span = outer.span;
        let (mut body, outermost_setup) = self.count_loops(outer);
        self.pointers.update(self.program, &body);
        let (grid, hints) = self.extract_grid(&mut body);
        self.settle_variables(&mut body);
        let lanes = self.choose_lanes(&grid, &mut body, &hints, span);
        let mut block = Block {
            span,
            grid,
            lanes,
            body,
            captures: Vec::new(),
            first_groups: Vec::new(),
            hints,
            pending_sums: BTreeSet::new(),
            iterators: mem::take(&mut self.iterators),
        };
        if self.request.watching().is_some() {
            mark_inner_barriers(&mut block.body);
        }
        self.lift_written_barriers(&mut block.body);
        if self.request.add_barriers {
            self.place_barriers(&mut block);
        }
        let launch = self.launch(&mut block);
        let mut host = mem::take(&mut self.setup);
        self.pointers.update(self.program, &host);
        match (host.split_off(outermost_setup), block.grid.first()) {
            // What an inner bound computes, such as a division by the outer count, must wait for a first iteration.
            (mut rest, Some(outermost)) if !rest.is_empty() => {
                rest.push(launch);
                host.push(Stmt::when(outermost.count.clone().binary(BinaryOp::Gt, Expr::int(0)), rest, span));
            }
            _ => host.push(launch),
        }
        self.blocks.push(block);
        Stmt::new(StmtKind::Block(host), span)
    }

    fn launch(&mut self, block: &mut Block) -> Stmt {
        let mut groups = [(); 3].map(|()| Expr::int(1));
        for outer in &block.grid {
            groups[outer.axis()] = outer.count.clone();
            if self.request.target.may_split(outer) {
                let name = format!("first_{}", self.program[outer.counter].name);
                let ty = self.program[outer.counter].ty.constant();
                block.first_groups.push((outer.axis(), self.program.local(name, ty, block.span)));
            }
        }
        let arguments = self.capture(block);
        let sizes = groups.into_iter().chain(block.lanes.clone()).map(|size| size.convert(Scalar::I64));
        Stmt::new(StmtKind::Launch(self.blocks.len(), sizes.chain(arguments).collect()), block.span)
    }

    /// A constant that the host works out before the launch.
    fn host_variable(&mut self, name: String, value: Expr) -> Expr {
        let variable = self.program.local(name, value.ty.constant(), value.span);
        self.facts.host.insert(variable);
        self.setup.push(Stmt::declare(variable, Some(value), self.program[variable].span));
        self.program.use_of(variable)
    }

    fn accesses<'b>(&self, body: &'b [Stmt]) -> Vec<Access<'b>> {
        self.pointers.accesses(self.program, body)
    }

    fn writes(&self, body: &[Stmt], variable: VarId) -> bool {
        self.accesses(body).iter().any(|access| access.writes() && access.root.variable() == Some(variable))
    }

    /// Whether `access` writes what other lanes can see.
    fn is_store(&self, access: &Access) -> bool {
        access.writes() && access.root.is_visible(self.program)
    }
}

/// Puts a statement before each `continue` of the loop whose body this is.
fn before_continues(body: &mut [Stmt], make: &dyn Fn(Span) -> Stmt) {
    for stmt in body.iter_mut().filter(|stmt| stmt.continues()) {
        if let StmtKind::Continue = stmt.kind {
            stmt.kind = StmtKind::Block(vec![make(stmt.span), stmt.take()]);
        } else {
            stmt.bodies_mut().for_each(|inner| before_continues(inner, make));
        }
    }
}
