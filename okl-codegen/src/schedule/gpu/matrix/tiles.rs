//! The code in which the warps of a thread block compute products, a tile of 16 rows and 8 columns at a time.
//!
//! The threads of a warp form 8 *quads* of 4. [`Intrinsic::MatrixMultiplyAdd`] says which numbers each thread holds.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, And, Div, Lt, Mul, Or, Rem};
use okl_ir::operator::UnaryOp::Minus;
use okl_ir::query::all_of;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Intrinsic, Program, Stmt, StmtKind, Type, Unroll, VarId};
use okl_plan::{Schedule, WARP};

use super::{Product, Sum, Symbols, substituted};
use crate::schedule::gpu::{as_int, constant, int, pack};

const TILE_ROWS: u64 = 16;
const TILE_COLUMNS: u64 = 8;
/// The trips of the loop that one instruction stands for.
const TILE_DEPTH: u64 = 4;
const MOST_UNROLLED_STEPS: u64 = 16;

/// How a thread block holds its groups.
pub struct Slots<'a> {
    pub threads: [u64; 3],
    pub schedule: Schedule,
    /// The grid's counter along which groups are packed, and its value in the first slot.
    pub counter: VarId,
    pub first: Expr,
    /// How many slots have a group, unless all do.
    pub left: Option<Expr>,
    /// The `@shared` variables of which each slot has a copy.
    pub own: &'a [VarId],
}

/// The elements from one column of results to the next. Twice an odd number lets a warp store with no bank conflict.
pub fn row_stride(rows: u64) -> u64 {
    (rows + 2).next_multiple_of(4) - 2
}

/// The statement that computes `products`, whose tiles are dealt out to the whole warps in turn.
pub fn multiply<'a>(
    program: &mut Program,
    symbols: Symbols,
    slots: &Slots<'_>,
    products: impl Iterator<Item = &'a Product>,
) -> Stmt {
    let warps = slots.threads.iter().product::<u64>() / WARP;
    let mut thread = Expr::int(0);
    for axis in (0..3).rev() {
        thread = thread.binary(Mul, int(slots.threads[axis])).binary(Add, as_int(Intrinsic::LaneNumber(axis)));
    }
    let mut code = Vec::new();
    let thread = constant(program, &mut code, "thread", thread);
    let warp = constant(program, &mut code, "warp", thread.clone().binary(Div, int(WARP)));
    let quad = constant(program, &mut code, "quad", thread.clone().binary(Rem, int(WARP)).binary(Div, int(4)));
    let member = constant(program, &mut code, "member", thread.binary(Rem, int(4)));

    let mut loops = Vec::new();
    let mut dealt = 0;
    for product in products {
        let mut writer = Writer { program, symbols, slots, product, quad: quad.clone(), member: member.clone() };
        for sums in batches(&product.sums, slots.schedule.matrix as usize) {
            let first = warp.clone().binary(Add, int(warps - dealt % warps)).binary(Rem, int(warps));
            loops.push(writer.tiles(&sums, first, warps));
            dealt += writer.tile_count();
        }
    }
    code.push(Stmt::when(warp.binary(Lt, int(warps)), loops, Span::default()));
    Stmt::new(StmtKind::Block(code), Span::default())
}

/// Gathers up to `most` sums that have the same matrix. They share its loads, but also one warp and its registers.
fn batches(sums: &[Sum], most: usize) -> Vec<Vec<&Sum>> {
    let mut batches: Vec<Vec<&Sum>> = Vec::new();
    for sum in sums {
        match batches.iter_mut().find(|batch| batch[0].matrix == sum.matrix && batch.len() < most) {
            Some(batch) => batch.push(sum),
            None => batches.push(vec![sum]),
        }
    }
    batches
}

struct Writer<'a> {
    program: &'a mut Program,
    symbols: Symbols,
    slots: &'a Slots<'a>,
    product: &'a Product,
    quad: Expr,
    /// The thread's number within its quad.
    member: Expr,
}

impl Writer<'_> {
    fn columns(&self) -> u64 {
        self.slots.schedule.pack * self.product.columns_of_group()
    }

    fn row_tiles(&self) -> u64 {
        self.product.rows.div_ceil(TILE_ROWS)
    }

    fn tile_count(&self) -> u64 {
        self.row_tiles() * self.columns().div_ceil(TILE_COLUMNS)
    }

    /// The loop over one warp's tiles of `sums`.
    fn tiles(&mut self, sums: &[&Sum], first: Expr, warps: u64) -> Stmt {
        let counter = self.program.local("tile", Scalar::I32.into(), Span::default());
        let tile = self.program.use_of(counter);
        let row_tiles = int(self.row_tiles());
        let mut code = Vec::new();
        let first_row = tile.clone().binary(Rem, row_tiles.clone()).binary(Mul, int(TILE_ROWS));
        let row = constant(self.program, &mut code, "row", first_row.binary(Add, self.quad.clone()));
        let first_column = tile.clone().binary(Div, row_tiles).binary(Mul, int(TILE_COLUMNS));
        let first_column = constant(self.program, &mut code, "first_column", first_column);

        let work = self.tile(sums, &row, &first_column);
        if self.product.guard.is_some() {
            // If no column runs the loop, the matrix may not exist.
            let runs_loop = |offset| self.runs_loop(&first_column.clone().binary(Add, int(offset)));
            let is_needed = (1..TILE_COLUMNS).map(runs_loop).fold(runs_loop(0), |any, next| any.binary(Or, next));
            code.push(Stmt::when(is_needed, work, Span::default()));
        } else {
            code.extend(work);
        }
        let mut tiles = self.program.count_up(counter, first, int(self.tile_count()), code);
        tiles.update = Some(tile.update(Add, int(warps)));
        tiles.unroll = Some(Unroll::By(1));
        tiles.into_stmt(Span::default())
    }

    /// Computes and stores one tile, of which the thread holds `row` and the eighth row after it.
    fn tile(&mut self, sums: &[&Sum], row: &Expr, first_column: &Expr) -> Vec<Stmt> {
        let mut code = Vec::new();
        let rows = [row.clone(), row.clone().binary(Add, int(TILE_ROWS / 2))];
        let column = constant(self.program, &mut code, "column", first_column.clone().binary(Add, self.quad.clone()));
        let runs_loop = self.runs_loop(&column);
        let runs_loop = constant(self.program, &mut code, "runs_loop", runs_loop);

        let mut fragments = Vec::new();
        for sum in sums {
            let ty = Type::from(Scalar::F64).array(4);
            let fragment = self.program.local("fragment", ty.clone(), Span::default());
            let starts = Expr::new(ExprKind::List(vec![sum.start.clone(); 4]), ty, Span::default());
            code.push(Stmt::declare(fragment, Some(starts), Span::default()));
            fragments.push(self.program.use_of(fragment));
        }
        code.push(self.steps(sums, &fragments, &rows, &column, &runs_loop));

        let left_column = first_column.clone().binary(Add, self.member.clone().binary(Mul, int(2)));
        for part in 0..4 {
            let row = rows[part / 2].clone();
            let column = left_column.clone().binary(Add, int(part as u64 % 2));
            let mut stores = Vec::new();
            for (sum, fragment) in sums.iter().zip(&fragments) {
                let result = self.program.use_of(sum.results).index(column.clone()).index(row.clone());
                stores.push(result.assign(fragment.clone().index(int(part as u64))).into_stmt());
            }
            let exists = row.binary(Lt, int(self.product.rows)).binary(And, column.binary(Lt, int(self.columns())));
            code.push(Stmt::when(exists, stores, Span::default()));
        }
        code
    }

    /// The loop whose steps each stand for four trips.
    fn steps(&mut self, sums: &[&Sum], fragments: &[Expr], rows: &[Expr; 2], column: &Expr, runs_loop: &Expr) -> Stmt {
        let counter = self.program.local("step", Scalar::I32.into(), Span::default());
        let trip = self.program.use_of(counter).binary(Mul, int(TILE_DEPTH)).binary(Add, self.member.clone());
        let mut code = Vec::new();
        let trip = constant(self.program, &mut code, "trip", trip);
        let is_trip = trip.clone().binary(Lt, int(self.product.depth));
        let at_trip = |factor: &Expr| substituted(factor, &[(self.symbols.trip, trip.clone())]);

        // The trips beyond the last add `-0.0 * 0.0`, which changes no number, not even a zero's sign.
        let zero = self.program.zero(&Scalar::F64.into());
        let mut matrix = Vec::new();
        for row in rows {
            let element = substituted(&at_trip(&sums[0].matrix), &[(self.symbols.lane[0], row.clone())]);
            let exists = is_trip.clone().binary(And, row.clone().binary(Lt, int(self.product.rows)));
            matrix.push(constant(self.program, &mut code, "matrix", exists.select(element, zero.clone().unary(Minus))));
        }
        for (sum, fragment) in sums.iter().zip(fragments) {
            let exists = is_trip.clone().binary(And, runs_loop.clone());
            let vector = exists.select(self.in_column(&at_trip(&sum.vector), column), zero.clone());
            let operands = vec![fragment.clone().decay(), matrix[0].clone(), matrix[1].clone(), vector];
            code.push(Intrinsic::MatrixMultiplyAdd.call(operands).into_stmt());
        }

        let count = self.product.depth.div_ceil(TILE_DEPTH);
        let mut steps = self.program.count_up(counter, Expr::int(0), int(count), code);
        steps.unroll = Some(if count <= MOST_UNROLLED_STEPS { Unroll::Fully } else { Unroll::By(4) });
        steps.into_stmt(Span::default())
    }

    /// Whether the lanes of `column` exist, and would have run the loop.
    fn runs_loop(&self, column: &Expr) -> Expr {
        let exists = column.clone().binary(Lt, int(self.columns()));
        let has_group = self.slots.left.clone().map(|left| self.slot_of(column).binary(Lt, left));
        let guard = self.product.guard.as_ref().map(|guard| self.in_column(guard, column));
        match all_of(has_group.into_iter().chain(guard)) {
            Some(rest) => exists.binary(And, rest),
            None => exists,
        }
    }

    fn slot_of(&self, column: &Expr) -> Expr {
        column.clone().binary(Div, int(self.product.columns_of_group()))
    }

    /// `expr` as the lanes of `column` would have evaluated it.
    fn in_column(&self, expr: &Expr, column: &Expr) -> Expr {
        let [width, height] = self.product.columns.map(int);
        let slot = self.slot_of(column);
        let values = [
            (self.symbols.lane[1], column.clone().binary(Rem, width.clone())),
            (self.symbols.lane[2], column.clone().binary(Div, width).binary(Rem, height)),
            (self.slots.counter, self.slots.first.clone().binary(Add, slot.clone())),
        ];
        let mut expr = substituted(expr, &values);
        expr.rewrite(&mut |part| pack::select_copy(self.program, self.slots.own, &slot, part));
        expr
    }
}
