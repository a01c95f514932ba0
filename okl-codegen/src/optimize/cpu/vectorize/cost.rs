//! The cost model, which is filled in as the code is generated. A unit is about one simple instruction.

use okl_ir::source::Span;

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
    /// Whether there is anything that a C++ compiler is unlikely to vectorise by itself.
    pub is_intricate: bool,
    /// Whether there are accesses a few elements apart, for which a C++ compiler has better code than we do.
    pub has_interleaved_access: bool,
    /// Whether so much time goes to library calls or to masked loops that one more mask would cost nothing.
    pub hides_masks: bool,
    /// Whether lanes are far apart in memory, or run a long loop.
    pub leaves_rows: bool,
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
            is_intricate: false,
            has_interleaved_access: false,
            hides_masks: false,
            leaves_rows: false,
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
