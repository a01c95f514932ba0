//! Follows the lanes through a statement, and replaces each loop that is a matrix product.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::LoopHeader;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, And, Lt, Mul};
use okl_ir::query::all_of;
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Callee, Counted, Expr, ExprKind, Loop, Program, Stmt, StmtKind, Storage, SubKernel, Type, VarId,
};

use super::values::{Evaluator, Place, Values, private_writes};
use super::{Product, Sum, Symbols, substituted, tiles};
use crate::schedule::gpu::int;

/// A product with fewer rows or trips would leave most of each instruction idle.
const LEAST_SIZE: u64 = 8;
/// The trips of a product are counted in an `int`.
const MOST_TRIPS: u64 = 1 << 20;
/// A loop of up to this many trips is followed through each, as one over the elements of a private array must be.
const MOST_TRIPS_TO_FOLLOW: u64 = 16;
/// The most statements that are followed in one sub-kernel.
const MOST_STATEMENTS: usize = 5000;

pub struct Finder<'a> {
    program: &'a mut Program,
    evaluator: Evaluator,
    symbols: Symbols,
    /// The variables that differ from one column to the next.
    column_variables: Vec<VarId>,
    slot: &'a Expr,
    pack: u64,
    statements_left: usize,
    found: Vec<Product>,
}

/// What is known at one point of a lane's code.
#[derive(Clone, Default)]
struct State {
    values: Values,
    /// The variables that have been written in ways that were not followed.
    forgotten: Vec<VarId>,
    /// The conditions under which a lane gets here.
    guards: Vec<Expr>,
    /// For each axis, the counter and the count of the enclosing inner loop.
    loops: [Option<(VarId, u64)>; 3],
    /// Whether this is one trip of a plain loop, whose statements therefore cannot be replaced.
    is_repeated: bool,
}

/// A place whose value each trip of a loop replaces with `fma(matrix, vector, itself)`.
struct Accumulator {
    place: Place,
    start: Expr,
    matrix: Expr,
    vector: Expr,
}

impl<'a> Finder<'a> {
    pub fn new(
        program: &'a mut Program,
        sub_kernel: &SubKernel,
        symbols: Symbols,
        own: &[VarId],
        slot: &'a Expr,
        pack: u64,
    ) -> Self {
        let mut column_variables = own.to_vec();
        column_variables.extend(&symbols.lane[1..]);
        column_variables.extend(sub_kernel.grid.iter().map(|outer| outer.counter));
        let evaluator = Evaluator::new(program, sub_kernel, symbols);
        let statements_left = MOST_STATEMENTS;
        Self { program, evaluator, symbols, column_variables, slot, pack, statements_left, found: Vec::new() }
    }

    /// `stmt` stands at the outer level, and holds no barrier.
    pub fn replace_products(&mut self, stmt: &mut Stmt) -> Vec<Product> {
        self.statement(&mut State::default(), stmt);
        mem::take(&mut self.found)
    }

    fn body(&mut self, state: &mut State, body: &mut [Stmt]) -> Option<()> {
        body.iter_mut().try_for_each(|stmt| self.statement(state, stmt))
    }

    /// It is `None` if the search must end: no later loop may be moved above `stmt`, or too much has been followed.
    fn statement(&mut self, state: &mut State, stmt: &mut Stmt) -> Option<()> {
        self.statements_left = self.statements_left.checked_sub(1)?;
        match &mut stmt.kind {
            StmtKind::Block(body) => return self.body(state, body),
            StmtKind::Declare(variable, Some(value)) => {
                let target = self.program.use_of(*variable);
                if self.evaluator.assign(self.program, &mut state.values, &target, value) {
                    return Some(());
                }
            }
            StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. })
                if self.evaluator.assign(self.program, &mut state.values, target, value) =>
            {
                return Some(());
            }
            StmtKind::If(condition, then, _) if !state.is_repeated => {
                if let Some(mut inner) = self.guarded(state, condition) {
                    self.body(&mut inner, then)?;
                }
            }
            StmtKind::Counted(counted) if !state.is_repeated => {
                if let Some(mut inner) = self.entered(state, counted) {
                    self.body(&mut inner, &mut counted.body)?;
                }
            }
            StmtKind::Loop(serial) => {
                if let Some((iterator, trips)) = self.counts_from_zero(serial) {
                    if let Some(reads) = self.product(state, serial, iterator, trips) {
                        stmt.kind = StmtKind::Block(reads);
                    } else if trips <= MOST_TRIPS_TO_FOLLOW {
                        return self.follow_trips(state, serial, iterator, trips);
                    }
                }
            }
            _ => {}
        }
        // What the statement writes is no longer known.
        let written = private_writes(self.program, stmt)?;
        state.values.retain(|(variable, _), _| !written.contains(variable));
        state.forgotten.extend(written);
        Some(())
    }

    fn guarded(&self, state: &State, condition: &Expr) -> Option<State> {
        let mut inner = state.clone();
        let mut conditions = vec![condition];
        while let Some(condition) = conditions.pop() {
            match &condition.kind {
                ExprKind::Binary(And, left, right) => conditions.extend([&**right, left]),
                _ => inner.guards.push(self.evaluator.evaluate(self.program, &state.values, condition)?),
            }
        }
        Some(inner)
    }

    fn entered(&self, state: &State, counted: &Counted) -> Option<State> {
        let count = counted.count.integer().filter(|&count| count > 0 && !counted.strided)?;
        let mut inner = match &counted.limit {
            Some(limit) => self.guarded(state, &self.program.use_of(counted.counter).binary(Lt, limit.clone()))?,
            None => state.clone(),
        };
        inner.loops[counted.axis()] = Some((counted.counter, count as u64));
        Some(inner)
    }

    /// The iterator and the trips of a loop such as `for (int k = 0; k < 35; ++k)`.
    fn counts_from_zero(&self, serial: &Loop) -> Option<(VarId, u64)> {
        let header = LoopHeader::of(self.program, serial).filter(|_| serial.init.len() == 1)?;
        let is_from_zero = self.program.fold_integer(header.start) == Some(0);
        let is_by_one = self.program.fold_integer(&header.step) == Some(1);
        (is_from_zero && is_by_one).then_some((header.iterator, header.trips(self.program)?))
    }

    fn follow_trips(&mut self, state: &mut State, serial: &mut Loop, iterator: VarId, trips: u64) -> Option<()> {
        let was_repeated = mem::replace(&mut state.is_repeated, true);
        for trip in 0..trips {
            state.values.insert((iterator, Vec::new()), int(trip).convert(self.program[iterator].ty.clone()));
            self.body(state, &mut serial.body)?;
        }
        state.is_repeated = was_repeated;
        Some(())
    }

    /// If the loop is a product, notes it and gives the statements that read its results.
    fn product(&mut self, state: &State, serial: &mut Loop, iterator: VarId, depth: u64) -> Option<Vec<Stmt>> {
        let (row_counter, lanes) = state.loops[0]?;
        if state.is_repeated || !(LEAST_SIZE..=MOST_TRIPS).contains(&depth) {
            return None;
        }
        let (row_guards, column_guards): (Vec<_>, Vec<_>) =
            state.guards.iter().cloned().partition(|guard| guard.mentions(self.symbols.lane[0]));
        let rows = self.leading_rows(all_of(row_guards), lanes).filter(|&rows| rows >= LEAST_SIZE)?;
        let guard = all_of(column_guards);
        // A guard may read memory that exists only for the columns that pass an earlier test of the rows.
        if guard.as_ref().is_some_and(|guard| guard.any(&mut |part| !part.is_leaf() && part.is_place())) {
            return None;
        }
        let accumulators = self.accumulators(state, serial, iterator)?;
        // Between two inner loops, an `@exclusive` variable may differ along an axis that is no column.
        for axis in (1..3).filter(|&axis| state.loops[axis].is_none()) {
            let mut of_columns = accumulators.iter().map(|accumulator| &accumulator.vector).chain(&guard);
            if of_columns.any(|expr| expr.mentions(self.symbols.lane[axis])) {
                return None;
            }
        }

        let columns = [1, 2].map(|axis| state.loops[axis].map_or(1, |(_, count)| count));
        let mut column = self.slot.clone();
        for (counter, count) in [state.loops[2], state.loops[1]].into_iter().flatten() {
            column = column.binary(Mul, int(count)).binary(Add, self.program.use_of(counter));
        }
        let mut product = Product { rows, columns, depth, guard, sums: Vec::new() };
        let ty = Type::from(Scalar::F64).array(tiles::row_stride(rows)).array(self.pack * product.columns_of_group());
        let mut reads = Vec::new();
        for Accumulator { place: (variable, indices), start, matrix, vector } in accumulators {
            let name = format!("{}_results", self.program[variable].name);
            let results = self.program.local(name, ty.clone(), Span::default());
            self.program[results].storage = Storage::Shared;
            let place = indices.into_iter().map(Expr::int).fold(self.program.use_of(variable), Expr::index);
            let result = self.program.use_of(results).index(column.clone()).index(self.program.use_of(row_counter));
            reads.push(place.assign(result).into_stmt());
            product.sums.push(Sum { start, matrix, vector, results });
        }
        self.found.push(product);
        Some(reads)
    }

    /// How many of the `lanes` along the first axis meet `guard`, if they are the first ones.
    fn leading_rows(&self, guard: Option<Expr>, lanes: u64) -> Option<u64> {
        let Some(guard) = guard else { return Some(lanes) };
        let mut rows = 0;
        for lane in 0..lanes {
            if self.program.fold(&substituted(&guard, &[(self.symbols.lane[0], int(lane))]))?.is_true() {
                if lane > rows {
                    return None;
                }
                rows += 1;
            }
        }
        Some(rows)
    }

    /// The places that the loop changes, if it has no other effect and each is an accumulator.
    fn accumulators(&mut self, state: &State, serial: &mut Loop, iterator: VarId) -> Option<Vec<Accumulator>> {
        let declared = serial.body.declarations();
        let mut carried = Vec::new();
        for stmt in &serial.body {
            carried.extend(private_writes(self.program, stmt)?.into_iter().filter(|it| !declared.contains(it)));
        }
        let carried_places = |values: &Values| {
            let mut places: Vec<_> =
                values.keys().filter(|(variable, _)| carried.contains(variable)).cloned().collect();
            places.sort();
            places
        };
        let places = carried_places(&state.values);
        if !carried.iter().all(|variable| places.iter().any(|(known, _)| known == variable)) {
            return None;
        }

        // One trip is followed, with a name of its own for what each place holds at its start.
        let earlier = |number: usize| Expr::foreign(&format!("earlier{number}"), Scalar::F64.into());
        let mut trip = State { is_repeated: true, forgotten: Vec::new(), ..state.clone() };
        let trip_number = self.program.use_of(self.symbols.trip).convert(self.program[iterator].ty.clone());
        trip.values.insert((iterator, Vec::new()), trip_number);
        for (number, place) in places.iter().enumerate() {
            trip.values.insert(place.clone(), earlier(number));
        }
        self.body(&mut trip, &mut serial.body)?;
        let is_understood = !trip.forgotten.iter().any(|variable| carried.contains(variable));
        if places.is_empty() || !is_understood || carried_places(&trip.values) != places {
            return None;
        }

        let mut accumulators = Vec::new();
        for (number, place) in places.into_iter().enumerate() {
            let start = self.program.fold(&state.values[&place]).filter(|start| start.scalar == Scalar::F64)?;
            let ExprKind::Call(Callee::Math(Math::Fma), operands) = &trip.values[&place].kind else { return None };
            if operands[2] != earlier(number) {
                return None;
            }
            let [matrix, vector] = self.matrix_and_vector(&operands[0], &operands[1])?;
            accumulators.push(Accumulator { place, start: start.into(), matrix, vector });
        }
        Some(accumulators)
    }

    /// Orders two factors so that the first is the same for all columns, and the second for all rows.
    fn matrix_and_vector(&self, a: &Expr, b: &Expr) -> Option<[Expr; 2]> {
        // Only the names for what an earlier trip left are foreign.
        if a.any(&mut Expr::is_foreign) || b.any(&mut Expr::is_foreign) {
            return None;
        }
        let fits = |[matrix, vector]: &[&Expr; 2]| {
            !self.column_variables.iter().any(|&variable| matrix.mentions(variable))
                && !vector.mentions(self.symbols.lane[0])
        };
        let factors = [[a, b], [b, a]].into_iter().find(fits)?;
        Some(factors.map(Expr::clone))
    }
}
