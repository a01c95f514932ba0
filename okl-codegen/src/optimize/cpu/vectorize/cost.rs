//! The cost model, which is filled in as the code is generated. A unit is about one simple instruction.

use okl_ir::analysis::{LoopHeader, Polynomial};
use okl_ir::operator::BinaryOp::{Add, BitAnd, BitOr, BitXor};
use okl_ir::query::byte_size;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Expr, ExprKind, Loop, Program, Stmt, StmtKind};

use super::gang::Gang;
use super::memory::{Access, array_of};
use super::value::{Memory, Spread};

const CACHE_LINE: i128 = 64;
/// The wait of a load that overlaps part of a recent store.
const STALL: f64 = 30.0;
/// The trips that a loop is taken to make if their number is not a constant.
pub const USUAL_TRIPS: f64 = 16.0;

#[derive(Clone, Copy)]
pub struct Cost {
    /// What one lane would take as scalar code.
    pub scalar: f64,
    /// What the whole gang takes.
    pub vector: f64,
    /// The size of the code for one part, with its short loops written out.
    pub size: f64,
    /// How often the current statement runs.
    pub weight: Weight,
    parts: f64,
    /// The dearest thing that the gang does lane by lane, with its cost and what it is.
    pub worst: Option<(f64, Span, &'static str)>,
    /// The most vectors that one loop within the lanes carries from each trip to the next.
    pub carried: usize,
    pub has_loop: bool,
    pub has_divergent_loop: bool,
    /// Whether a loop stands on a side of a branch that few lanes may take.
    pub has_rare_loop: bool,
    pub has_branch: bool,
    /// Whether there is anything else that a C++ compiler is unlikely to vectorise by itself.
    pub is_intricate: bool,
    /// Whether there are accesses a few elements apart, for which a C++ compiler has better code than we do.
    pub has_interleaved_access: bool,
    /// The same, for accesses to integers that are narrower than `int`.
    pub has_narrow_access: bool,
    pub has_gather: bool,
    /// The accesses to consecutive places that go upwards, less those that go downwards.
    pub upward_accesses: i32,
    pub has_atomic: bool,
    /// Whether so much time goes to library calls or to masked loops that one more mask would cost nothing.
    pub hides_masks: bool,
    /// Whether neighbouring lanes may be on different cache lines.
    pub has_far_stride: bool,
    /// Whether all lanes run a loop of many trips.
    pub has_long_loop: bool,
    /// The nodes of the source that have been visited, those of helpers at each call.
    pub nodes: usize,
    pub private_bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Weight {
    /// For each time that a lane, or the gang, runs.
    pub scalar: f64,
    pub vector: f64,
    /// How many times the compiler will write the statement out.
    pub copies: f64,
}

impl Cost {
    pub fn new(parts: u64) -> Self {
        Self {
            // This is the step to the next lane or gang.
            scalar: 1.0,
            vector: 1.0,
            size: 0.0,
            weight: Weight { scalar: 1.0, vector: 1.0, copies: 1.0 },
            parts: parts as f64,
            worst: None,
            carried: 0,
            has_loop: false,
            has_divergent_loop: false,
            has_rare_loop: false,
            has_branch: false,
            has_narrow_access: false,
            has_gather: false,
            upward_accesses: 0,
            has_atomic: false,
            is_intricate: false,
            has_interleaved_access: false,
            hides_masks: false,
            has_far_stride: false,
            has_long_loop: false,
            nodes: 0,
            private_bytes: 0,
        }
    }

    /// An operation that takes `scalar` for a lane, and `vector` for each part of the gang.
    pub fn charge(&mut self, scalar: f64, vector: f64) {
        self.scalar += scalar * self.weight.scalar;
        self.vector += vector * self.parts * self.weight.vector;
        self.size += vector.min(8.0) * self.weight.copies;
    }

    /// An operation that the gang does once, just as a lane would.
    pub fn charge_uniform(&mut self, cost: f64) {
        self.scalar += cost * self.weight.scalar;
        self.vector += cost * self.weight.vector;
    }

    /// An operation that gains nothing from vectors. `what` completes the sentence "This line ...".
    pub fn charge_by_lane(&mut self, scalar: f64, vector: f64, span: Span, what: &'static str) {
        self.charge(scalar, vector);
        let total = vector * self.weight.vector;
        if self.worst.is_none_or(|(worst, ..)| total > worst) {
            self.worst = Some((total, span, what));
        }
    }

    pub fn scale(&mut self, scalar: f64, vector: f64, copies: f64) {
        self.weight.scalar *= scalar;
        self.weight.vector *= vector;
        self.weight.copies *= copies;
    }
}

impl Gang<'_> {
    pub fn charge_access(&mut self, memory: &Memory, access: Access, is_store: bool) {
        let size = byte_size(self.program, &memory.origin.ty);
        if matches!(access, Access::Consecutive | Access::Downwards) {
            self.cost.upward_accesses += if access == Access::Consecutive { 1 } else { -1 };
            return self.charge_run(memory, size, is_store);
        }
        let for_each_lane = match &memory.spread {
            Spread::Offsets(..) if access == Access::LikelyRun => 0.4,
            Spread::Offsets(offsets, _) if self.offsets_taken_apart.contains(&offsets.parts[0]) => 1.3,
            Spread::Offsets(offsets, _) => {
                self.offsets_taken_apart.push(offsets.parts[0].clone());
                self.cost.has_gather = true;
                2.5
            }
            Spread::Stride(stride, unit) => {
                let bytes = stride.integer().map(|stride| stride * i128::from(*unit));
                let is_short = bytes.is_some_and(|bytes| (1..=4 * i128::from(size)).contains(&bytes));
                self.cost.has_interleaved_access |= is_short;
                self.cost.is_intricate |= !is_short;
                self.cost.has_far_stride |= bytes.is_none_or(|bytes| bytes.abs() > CACHE_LINE);
                if bytes.is_some() { 1.3 } else { 1.8 }
            }
            Spread::None => 1.0,
        };
        self.cost.is_intricate |= !matches!(memory.spread, Spread::Stride(..));

        // A masked scatter branches for each lane, so one more branch around it can only help.
        self.needs_active_lane |= is_store && self.region().is_patchy;

        let lanes = self.lanes as f64 / self.parts() as f64;
        let storing = if is_store { 0.5 } else { 0.0 };
        let masking = match (self.region().is_patchy, self.region_mask(0)) {
            _ if access == Access::Indexed && !is_store && self.settings.has_free_masks() => 0.0,
            (true, _) if access != Access::LikelyRun => 4.0 + lanes * (0.5 + storing),
            (_, Some(_)) => 2.0,
            (_, None) => 0.0,
        };
        let what = if is_store {
            "stores to places that are not consecutive"
        } else {
            "loads from places that are not consecutive"
        };
        let is_plain_gather = matches!(memory.spread, Spread::Offsets(..)) && !self.region().is_patchy;
        let scalar = if is_plain_gather { 1.8 } else { 1.0 };
        self.cost.charge_by_lane(scalar, 1.0 + masking + lanes * (for_each_lane + storing), self.span, what);
    }

    fn charge_run(&mut self, memory: &Memory, size: u64, is_store: bool) {
        let is_patchy = self.region().is_patchy;
        let masking = match (is_patchy, self.region_mask(0)) {
            // No common processor masks narrow accesses, or stores under a mask quickly.
            (true, _) if size < 4 => 3.0 * self.width as f64,
            (true, _) if is_store && !self.settings.has_free_masks() => 6.0,
            (_, Some(_)) => 1.0,
            (_, None) => 0.0,
        };
        self.cost.has_narrow_access |= size < 4;
        self.cost.charge(1.0, masking + if size < 4 { 4.0 } else { 1.0 });

        let array = array_of(&memory.origin);
        if !is_store {
            self.runs_loaded.push((array, memory.origin.clone()));
            return;
        }
        // Where half of the lanes update an array from the other half, each vector's loads overlap the last one's store.
        let neighbours = self.runs_loaded.iter().filter(|(own, place)| *own == array && *place != memory.origin);
        if is_patchy && neighbours.count() >= 2 {
            self.cost.charge_by_lane(0.0, STALL, self.span, "stores among the places that it loads");
        }
    }
}

/// Whether each loop of `body` adds up consecutive integers. Their order is free, so a C++ compiler vectorises such a
/// loop along the row, where a gang would have to gather across the rows.
pub fn only_sums_rows_of_integers(program: &Program, body: &[Stmt]) -> bool {
    let mut loops = 0;
    let mut sums = 0;
    body.walk_stmts(&mut |stmt| {
        if let StmtKind::Loop(serial) = &stmt.kind {
            loops += 1;
            sums += usize::from(sums_row_of_integers(program, serial));
        }
    });
    loops > 0 && sums == loops
}

fn sums_row_of_integers(program: &Program, serial: &Loop) -> bool {
    let Some(header) = LoopHeader::of(program, serial).filter(|header| header.step.integer() == Some(1)) else {
        return false;
    };
    let [Stmt { kind: StmtKind::Expr(update), .. }] = &serial.body[..] else { return false };
    let ExprKind::Assign(Some(Add | BitAnd | BitOr | BitXor), sum, term) = &update.kind else { return false };
    let iterator = Polynomial::of(&program.use_of(header.iterator));
    let is_consecutive = |index: &Expr| {
        let rest = Polynomial::of(index).minus(iterator.clone());
        rest.terms.iter().flat_map(|term| &term.factors).all(|factor| !factor.mentions(header.iterator))
    };
    let is_awkward = term.any(&mut |part| match &part.kind {
        ExprKind::Index(_, index) => index.mentions(header.iterator) && !is_consecutive(index),
        kind => matches!(kind, ExprKind::Call(..)),
    });
    sum.variable().is_some() && sum.ty.is_integer() && term.ty.is_integer() && !is_awkward
}
