//! Rewrites a lowered block, and copies of its helpers, to report what they do.
//!
//! Arrays, structs, `@shared` and `@exclusive` variables, and whatever has its address taken, move into the watcher's
//! memory. A plain variable stays, with a second one beside it for its taint if it may ever hold an unknown value.

mod calls;
mod code;
mod marks;
mod places;
mod shapes;
mod statements;
mod suspects;
mod values;

use okl_ir::Scalar;
use okl_ir::analysis::helpers_of;
use okl_ir::analysis::{Frame, Pointers, Root};
use okl_ir::operator::BinaryOp;
use okl_ir::source::{Sources, Span};
use okl_ir::tree::{
    Body, Expr, Function, FunctionId, Kernel, Program, Stmt, StmtKind, Storage, SubKernel, Type, TypeKind, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::code::{number, tell};
pub use self::marks::mark_inner_barriers;
use self::suspects::Suspects;
use crate::{Request, Watch};
use okl_sanitizer::legend::{self, Event, Home, Legend, Pointer, Site, Variable};

/// Instruments the kernels of one file, which share its legend and its helpers.
pub struct Instrumenter {
    watch: Watch,
    legend: Legend,
    /// The iterators of the OKL loops as they were written, with their numbers.
    iterators: FxHashMap<VarId, usize>,
    variables: FxHashMap<VarId, usize>,
    copies: FxHashMap<FunctionId, FunctionId>,
}

impl Instrumenter {
    /// `None` unless the request is to watch.
    pub fn new(request: &Request) -> Option<Self> {
        let legend = Legend { protocol: legend::protocol(), adds_barriers: request.add_barriers, ..Legend::default() };
        let (iterators, variables, copies) = Default::default();
        Some(Self { watch: request.watching()?, legend, iterators, variables, copies })
    }

    /// Lowering forgets which variables the user's loops run over.
    pub fn note_iterators(&mut self, program: &Program, kernel: &Kernel) {
        kernel.body.walk_stmts(&mut |stmt| {
            if let StmtKind::Parallel(parallel) = &stmt.kind {
                self.iterators.insert(parallel.iterator, self.legend.iterators.len());
                self.legend.iterators.push(program[parallel.iterator].name.to_string());
            }
        });
    }

    pub fn block(&mut self, program: &mut Program, pointers: &Pointers, block: &mut SubKernel, entry: &str) {
        let given = self.describe_block(program, pointers, block, entry);
        self.mark_iterations(program, block);
        let parameters = block.parameters().map(|capture| capture.variable);
        let parameters: Vec<_> = parameters.chain(block.grid.iter().map(|outer| outer.counter)).collect();
        let suspects = Suspects::of(program, &block.body, &[], &given);
        let lanes = block.lanes.iter().map(|lanes| lanes.clone().cast(Scalar::I64));
        let copies = lanes.reduce(|all, lanes| all.binary(BinaryOp::Mul, lanes));
        let mut rewriter = Rewriter::new(self, program, suspects, None, copies);
        rewriter.prologue.push(tell("okl_group", block.lanes.to_vec()).into_stmt());
        let taken_in: Vec<_> = parameters.iter().flat_map(|&parameter| rewriter.take_in(parameter, None)).collect();
        rewriter.body(&mut block.body);
        block.body.splice(0..0, rewriter.prologue.into_iter().chain(taken_in));
    }

    pub fn finish(self, sources: Sources) -> Legend {
        Legend { sources, ..self.legend }
    }

    /// Gives its pointer parameters.
    fn describe_block(
        &mut self,
        program: &Program,
        pointers: &Pointers,
        block: &SubKernel,
        entry: &str,
    ) -> FxHashSet<VarId> {
        let accesses = pointers.accesses(program, &block.body);
        let written: FxHashSet<_> =
            accesses.iter().filter(|access| access.writes()).map(|access| access.root).collect();
        let follows_stored_pointers = accesses.iter().any(|access| access.root == Root::Unknown);
        let parameters = block.parameters().map(|capture| capture.variable);
        let given: Vec<_> = parameters.filter(|&variable| program[variable].ty.is_pointer()).collect();
        let describe = |&variable: &VarId| {
            let targets = pointers.held_by(program, Frame::KERNEL, variable);
            let is_written = written.contains(&Root::Unknown) || targets.iter().any(|root| written.contains(root));
            Pointer { variable: self.add_variable(program, variable, Home::Global), is_written }
        };
        let pointers = given.iter().map(describe).collect();
        self.legend.blocks.push(legend::Block { entry: entry.into(), pointers, follows_stored_pointers });
        given.into_iter().collect()
    }

    fn add_variable(&mut self, program: &Program, variable: VarId, home: Home) -> usize {
        let declared = &program[variable];
        let strides = shapes::strides(program, &declared.ty, home == Home::Global);
        self.legend.variables.push(Variable { name: declared.name.to_string(), span: declared.span, home, strides });
        self.legend.variables.len() - 1
    }

    /// The number of a variable that lives in watched memory.
    fn number_of(&mut self, program: &Program, variable: VarId) -> usize {
        if let Some(&known) = self.variables.get(&variable) {
            return known;
        }
        let home = match program[variable].storage {
            Storage::Shared => Home::Shared,
            Storage::Exclusive => Home::Exclusive,
            Storage::Static => Home::Constant,
            Storage::Private | Storage::Label => Home::Private,
        };
        let added = self.add_variable(program, variable, home);
        *self.variables.entry(variable).or_insert(added)
    }

    /// The instrumented copy of a helper. After its own parameters it takes their taints.
    fn helper(&mut self, program: &mut Program, original: FunctionId) -> FunctionId {
        if let Some(&copy) = self.copies.get(&original) {
            return copy;
        }
        // Callees first, so that a long chain of calls needs no deep recursion here.
        let mut pending = helpers_of(program, program.body_of(original));
        pending.retain(|helper| {
            *helper != original && program[*helper].body.is_some() && !self.copies.contains_key(helper)
        });
        pending.push(original);
        for &helper in &pending {
            self.copies.insert(helper, program.add_function(program[helper].clone()));
        }
        pending.iter().for_each(|helper| self.rewrite_helper(program, self.copies[helper]));
        self.copies[&original]
    }

    fn rewrite_helper(&mut self, program: &mut Program, helper: FunctionId) {
        let Function { span, parameters, body, .. } = program[helper].clone();
        let mut body = body.unwrap_or_default();
        let suspects = Suspects::of(program, &body, &parameters, &FxHashSet::default());
        let mut rewriter = Rewriter::new(self, program, suspects, Some(span), None);
        rewriter.prologue.push(tell("okl_pass", []).into_stmt());
        let taints: Vec<_> = parameters.iter().map(|_| rewriter.program.local("taint", taint_type(), span)).collect();
        let pairs = parameters.iter().zip(&taints);
        let taken_in: Vec<_> =
            pairs.flat_map(|(&parameter, &taint)| rewriter.take_in(parameter, Some(taint))).collect();
        rewriter.body(&mut body);
        rewriter.release_at_exits(&mut body);
        body.splice(0..0, rewriter.prologue.into_iter().chain(taken_in));
        program[helper].parameters.extend(taints);
        program[helper].body = Some(body);
    }
}

/// Instruments one group's body or one helper.
struct Rewriter<'a> {
    file: &'a mut Instrumenter,
    program: &'a mut Program,
    suspects: Suspects,
    /// The place of the helper's name.
    helper: Option<Span>,
    /// The number of lanes in a group.
    copies: Option<Expr>,
    /// Every variable that is added is declared here, so that no jump passes an initialiser.
    prologue: Vec<Stmt>,
    /// For each variable that has moved into watched memory, the pointer to it.
    homes: FxHashMap<VarId, VarId>,
    first_home: Option<VarId>,
    taints: FxHashMap<VarId, VarId>,
    /// An `@exclusive` number, through which the schedule says whose copies are meant.
    lane: Option<VarId>,
    /// Set while rewriting a read that the user marked `@atomic`.
    is_atomic: bool,
}

impl<'a> Rewriter<'a> {
    fn new(
        file: &'a mut Instrumenter,
        program: &'a mut Program,
        suspects: Suspects,
        helper: Option<Span>,
        copies: Option<Expr>,
    ) -> Self {
        let (prologue, homes, taints) = Default::default();
        let (first_home, lane) = (None, None);
        Self { file, program, suspects, helper, copies, prologue, homes, first_home, taints, lane, is_atomic: false }
    }

    /// Adds a site, and gives its number. In a helper that the front end wrote, only the call has a place.
    fn site(&mut self, span: Span, event: Event) -> Expr {
        let span = if self.helper == Some(span) { Span::default() } else { span };
        let sites = &mut self.file.legend.sites;
        sites.push(Site { span, event, is_in_helper: self.helper.is_some() });
        number(sites.len() - 1)
    }

    /// A new variable for the whole function.
    fn temporary(&mut self, name: &str, ty: Type) -> Expr {
        self.program.make_assignable(&ty);
        let variable = self.program.local(name, ty.unqualified(), Span::default());
        self.prologue.push(Stmt::declare(variable, None, Span::default()));
        self.program.use_of(variable)
    }

    fn new_taint(&mut self) -> VarId {
        let taint = self.program.local("taint", taint_type(), Span::default());
        self.prologue.push(Stmt::declare(taint, Some(Expr::int(0)), Span::default()));
        taint
    }
}

fn taint_type() -> Type {
    Scalar::U64.into()
}

/// Whether a variable moves into the watcher's memory.
fn is_watched(program: &Program, variable: VarId) -> bool {
    let declared = &program[variable];
    let has_address = declared.ty.is_aggregate() || declared.address_taken;
    declared.ty.innermost().kind != TypeKind::Unknown
        && (has_address || matches!(declared.storage, Storage::Shared | Storage::Exclusive))
}
