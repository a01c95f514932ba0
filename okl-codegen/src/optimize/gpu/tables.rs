//! Counts in `@shared` memory, so that the atomic updates of a histogram do not all queue for the same few lines.
//!
//! ```text
//! @outer g below n                        @outer b below min(n, 2048)
//!   @inner t {                              @shared int table[2048] = {0};
//!     @atomic counts[bin] += 1;     =>      for (g = b; g < n; g += 2048) @inner t {
//!   }                                         if (0 <= bin && bin < 2048) @atomic table[bin] += 1;
//!                                             else @atomic counts[bin] += 1;
//!                                           }
//!                                           @inner k strided { if (table[k] != 0) @atomic counts[k] += table[k]; }
//! ```
//!
//! Nothing says how long the array is, so the table stands for its first elements. It is allowed if the result is unused
//! and nothing in the group looks at the memory later. It is done only for a small body, for which the updates are most
//! of the work.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::{Pointers, Uniformity};
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, Lt, Ne};
use okl_ir::query::{body_node_count, has_barrier};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Counted, Expr, Program, Role, Space, Stmt, StmtKind, Storage, SubKernel, Type, VarId};

use super::sums::{element_of, is_among, scattered_sums};
use crate::Request;
use crate::optimize::common::Update;
use crate::schedule::{can_be_rescheduled, group_count_on_device};

const TABLE_BYTES: u64 = 8 << 10;
/// The threads of a launch: enough to fill the largest GPU twice over. Each thread block empties its tables once.
const THREADS: u64 = 1 << 19;
const MOST_TABLES: usize = 2;
const MOST_NODES: usize = 300;

/// `launch` holds the sizes and arguments of the sub-kernel's launch.
pub fn sum_in_tables(
    program: &mut Program,
    pointers: &Pointers,
    request: &Request,
    sub_kernel: &mut SubKernel,
    launch: &mut Vec<Expr>,
) {
    let Some([lanes @ 32..=1024, 1, 1]) = sub_kernel.static_lanes() else { return };
    let mut sums = scattered_sums(program, pointers, &sub_kernel.body);
    if sums.is_empty() || !is_small_and_flat(program, sub_kernel) || !can_be_rescheduled(program, request, sub_kernel) {
        return;
    }
    // Updates of one place by a whole group are better left to the other passes.
    let whole_body = Uniformity::of_region(program, pointers, &sub_kernel.body);
    sums.retain(|sum| array_of(sub_kernel, sum).is_some() && !whole_body.has_one_value(&sum.address));
    if sums.is_empty() {
        return;
    }
    let mut tables: Vec<Table> = Vec::new();
    for sum in &sums {
        let Some(array) = array_of(sub_kernel, sum) else { continue };
        if tables.len() < MOST_TABLES && tables.iter().all(|table| table.array != array) {
            tables.push(Table::new(program, array, sum.clone()));
        }
    }

    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        let Some(sum) = Update::of(stmt).filter(|sum| is_among(sum, &sums)) else { return };
        let array = element_of(&sum.address).and_then(|(pointer, _)| pointer.variable());
        if let Some(table) = tables.iter().find(|table| Some(table.array) == array) {
            *stmt = table.update(program, sum, stmt.span);
        }
    });

    let span = sub_kernel.span;
    let groups = take_groups_in_turn(program, sub_kernel, launch, THREADS / lanes);
    let barrier = Stmt::automatic_barrier(span);
    for table in &tables {
        sub_kernel.body.push(Stmt::declare(table.variable, None, span));
        sub_kernel.body.push(table.clear(program, span));
    }
    sub_kernel.body.extend([barrier.clone(), groups, barrier]);
    for table in &tables {
        sub_kernel.body.push(table.empty(program, span));
    }
}

/// The parameter whose element `sum` updates.
fn array_of(sub_kernel: &SubKernel, sum: &Update) -> Option<VarId> {
    let (pointer, index) = element_of(&sum.address)?;
    let array = pointer.variable().filter(|_| index.ty.is_integer())?;
    sub_kernel.captures.iter().any(|capture| capture.variable == array).then_some(array)
}

fn is_small_and_flat(program: &Program, sub_kernel: &SubKernel) -> bool {
    let nodes = body_node_count(&sub_kernel.body);
    let shares = sub_kernel.body.iter().any(has_barrier) || !sub_kernel.shared_variables(program).is_empty();
    nodes <= MOST_NODES && sub_kernel.grid.len() == 1 && !shares
}

/// Cuts the grid to `most` thread blocks. Takes the body away, and gives the loop in which each runs its share of it.
fn take_groups_in_turn(program: &mut Program, sub_kernel: &mut SubKernel, launch: &mut Vec<Expr>, most: u64) -> Stmt {
    let span = sub_kernel.span;
    let most = Expr::int(most.into());
    let blocks = sub_kernel.grid[0].count.clone().extreme(Math::Min, most.clone());
    let count = group_count_on_device(program, sub_kernel, 0, launch);

    let outer = &mut sub_kernel.grid[0];
    let ty = program[outer.counter].ty.constant();
    let block = program.local("block", ty.clone(), span);
    let counter = mem::replace(&mut outer.counter, block);
    outer.count = program.folded_integer(blocks.convert(ty.clone()));
    launch[outer.axis()] = outer.count.clone().convert(Scalar::I64);

    // The last step may pass the greatest `int`.
    let turn = program.local("turn", Scalar::I64.into(), span);
    let mut body = vec![Stmt::declare(counter, Some(program.use_of(turn).convert(ty)), span)];
    body.append(&mut sub_kernel.body);
    let mut turns = program.count_up(turn, program.use_of(block), count.cast(Scalar::I64), body);
    turns.update = Some(program.use_of(turn).update(Add, most));
    turns.into_stmt(span)
}

/// A thread block's sums for the first elements of one array.
struct Table {
    array: VarId,
    variable: VarId,
    length: u64,
    /// One of the updates that it takes.
    sample: Update,
}

impl Table {
    fn new(program: &mut Program, array: VarId, sample: Update) -> Self {
        let length = TABLE_BYTES / sample.scalar.size() as u64;
        let ty = Type::from(sample.scalar).array(length);
        let variable = program.local(format!("{}_table", program[array].name), ty, program[array].span);
        program[variable].storage = Storage::Shared;
        Self { array, variable, length, sample }
    }

    /// What takes the place of `sum`.
    fn update(&self, program: &mut Program, sum: Update, span: Span) -> Stmt {
        let index = element_of(&sum.address).map_or(Expr::int(0), |(_, index)| index.clone());
        let mut body = Vec::new();
        let [index, amount] = [("bin", index), ("amount", sum.value)].map(|(name, value)| {
            let variable = program.local(name, value.ty.unqualified().constant(), span);
            body.push(Stmt::declare(variable, Some(value), span));
            program.use_of(variable)
        });
        let is_in_table = index.clone().cast(Scalar::U64).binary(Lt, Expr::int(self.length.into()));
        let in_table = self.add(program, self.variable, Space::Shared, index.clone(), amount.clone());
        let in_array = self.add(program, self.array, Space::Global, index, amount);
        body.push(Stmt::new(StmtKind::If(is_in_table, vec![in_table], vec![in_array]), span));
        Stmt::new(StmtKind::Block(body), span)
    }

    fn clear(&self, program: &mut Program, span: Span) -> Stmt {
        let counter = program.local("k", Scalar::I32.into(), span);
        let entry = program.use_of(self.variable).index(program.use_of(counter));
        self.for_each_entry(counter, entry.assign(Expr::int(0)).into_stmt(), span)
    }

    /// An entry that is still zero may lie beyond the end of the array.
    fn empty(&self, program: &mut Program, span: Span) -> Stmt {
        let counter = program.local("k", Scalar::I32.into(), span);
        let entry = program.use_of(self.variable).index(program.use_of(counter));
        let add = self.add(program, self.array, Space::Global, program.use_of(counter), entry.clone());
        self.for_each_entry(counter, Stmt::when(entry.binary(Ne, Expr::int(0)), vec![add], span), span)
    }

    fn for_each_entry(&self, counter: VarId, stmt: Stmt, span: Span) -> Stmt {
        let role = Role::FIRST_INNER;
        Counted { strided: true, ..Counted::new(role, counter, Expr::int(self.length.into()), vec![stmt]) }
            .into_stmt(span)
    }

    /// `@atomic array[index] += amount`
    fn add(&self, program: &mut Program, array: VarId, space: Space, index: Expr, amount: Expr) -> Stmt {
        let mut address = program.address_of(program.use_of(array).index(index));
        address.ty.space = Some(space);
        Update { address, ..self.sample.clone() }.with_value(amount)
    }
}
