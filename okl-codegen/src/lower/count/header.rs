//! Works out how many iterations a loop has, on the host where that can be done.

use okl_ir::Scalar;
use okl_ir::analysis::Polynomial;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, Div, Ge, Gt, Le, Lt, Or, Sub};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Program, Range, Stmt, StmtKind};

use super::iterator::most_extent;
use crate::lower::Facts;
use crate::lower::path::{PathCondition, may_fault_on_host};

/// The header of one OKL loop, while it is being rewritten.
pub struct Header<'a> {
    pub program: &'a mut Program,
    pub facts: &'a mut Facts,
    /// Receives the values that the host works out.
    setup: &'a mut Vec<Stmt>,
    /// Receives the values that the device works out, just before the loop.
    pub before: Vec<Stmt>,
    path: &'a PathCondition,
    /// The iterator's name, from which those of new variables are made.
    pub name: String,
    pub span: Span,
    /// Its start and step are cheap to repeat, and stay the same while the loop runs.
    pub range: Range,
    /// Whether the range spans no more values than an `int` can count.
    extent_is_int: bool,
}

/// A number of iterations, where zero or less means none.
pub struct Count {
    /// The number, or else a host value that it does not exceed.
    pub most: Expr,
    /// The number, if `most` is only a bound.
    pub limit: Option<Expr>,
}

/// A value that a loop needs before it starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    Start,
    Step,
    Extent,
    Count,
    Limit,
    TileSize,
    Tiles,
}

impl Quantity {
    fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Step => "step",
            Self::Extent => "extent",
            Self::Count => "count",
            Self::Limit => "limit",
            Self::TileSize => "tile_size",
            Self::Tiles => "tiles",
        }
    }
}

/// How many consecutive values a range spans.
struct Extent {
    values: Expr,
    /// A condition without which it spans none.
    only_if: Option<Expr>,
}

impl<'a> Header<'a> {
    pub fn new(
        program: &'a mut Program,
        facts: &'a mut Facts,
        setup: &'a mut Vec<Stmt>,
        path: &'a PathCondition,
        name: String,
        span: Span,
        range: Range,
    ) -> Self {
        let extent_is_int = most_extent(program, facts, &range) <= i32::MAX.into();
        let mut header = Self { program, facts, setup, before: Vec::new(), path, name, span, range, extent_is_int };
        let start = header.range.start.take();
        header.range.start = match header.program.fold(&start) {
            Some(value) => Expr::from(value).at(start.span),
            None if start.is_leaf() && header.facts.is_stable(header.program, &start) => start,
            None => header.fix(Quantity::Start, start),
        };
        let step = header.range.step.take();
        header.range.step = header.fix(Quantity::Step, step);
        header
    }

    /// `value` in a form that is cheap to repeat and stays the same while the loop runs. The host computes it if it can.
    pub fn fix(&mut self, quantity: Quantity, value: Expr) -> Expr {
        let name = format!("{}_{}", self.name, quantity.name());
        if let Some(value) = self.for_host(quantity, &value) {
            if value.is_leaf() {
                return value;
            }
            return self.facts.host_constant(self.program, self.setup, name, value.at(self.span));
        }
        // OKL's rules keep a loop from writing the variables of its bound and step, but not those of its start.
        let stays_the_same = match quantity {
            Quantity::Start => self.facts.is_stable(self.program, &value),
            _ => self.facts.is_arithmetic(self.program, &value),
        };
        if stays_the_same {
            return value;
        }
        self.program.declare_constant(name, value, self.span, &mut self.before)
    }

    /// `value` in a form that the host can safely compute even if the loop is not reached, if it has one.
    fn for_host(&self, quantity: Quantity, value: &Expr) -> Option<Expr> {
        let value = self.facts.resolve(self.program, value);
        let may_fault = may_fault_on_host(&value);
        if may_fault && self.path.is_partial || !self.facts.is_host_value(self.program, &value) {
            return None;
        }
        // In a branch that is not taken, a value may overflow, and a count may be more than a group can hold.
        let may_be_out_of_range = !value.is_leaf() || quantity == Quantity::Count && value.literal().is_none();
        if may_fault || self.path.has_branch && may_be_out_of_range {
            return Some(self.path.choose(value, Expr::int(0)));
        }
        Some(value)
    }

    /// Has the host fail with `message` unless `value` is positive or `extent` is not, if it can tell.
    pub fn require_positive(&mut self, value: &Expr, extent: &Expr, message: &str) {
        if value.integer().is_some_and(|value| value > 0) || self.path.is_partial {
            return;
        }
        let is_empty = extent.clone().binary(Le, Expr::int(0));
        let holds = value.clone().binary(Gt, Expr::int(0)).binary(Or, is_empty);
        if self.is_host_value(&holds) {
            let holds = self.path.choose(holds, Expr::boolean(true));
            self.setup.push(Stmt::new(StmtKind::Require(holds, message.to_owned()), self.span));
        }
    }

    pub fn count(&mut self) -> Count {
        let Extent { values: mut extent, only_if } = self.extent(&self.range);
        // With an `int` count the device needs no 64-bit arithmetic.
        if extent.ty.scalar() == Some(Scalar::I64)
            && self.extent_is_int
            && only_if.is_none()
            && self.is_host_value(&self.facts.resolve(self.program, &extent))
        {
            extent = extent.extreme(Math::Max, Expr::int(0)).cast(Scalar::I32);
        }
        let step = self.range.step.clone();
        if step.integer() != Some(1) {
            extent = self.fix(Quantity::Extent, extent);
        }
        self.require_positive(&step, &extent, "this loop's step does not move it towards its bound");
        let count = self.fix(Quantity::Count, quotient(extent, step));

        if self.is_host_value(&count) {
            let limit = only_if.map(|holds| self.fix(Quantity::Limit, holds.select(count.clone(), Expr::int(0))));
            return Count { most: count, limit };
        }
        match self.constant_bound() {
            Some(most) => Count { most, limit: Some(count) },
            None => Count { most: count, limit: None },
        }
    }

    /// A constant that the count does not exceed, as in `for (i = first; i < min(n, first + 64); ++i)`.
    fn constant_bound(&self) -> Option<Expr> {
        let bound = self.facts.resolve(self.program, &self.range.bound);
        for candidate in nearer_of_two(bound.unconverted(), self.range.descending)? {
            let bound = candidate.clone().convert(self.range.bound.ty.clone());
            let extent = self.extent(&Range { bound, ..self.range.clone() }).values;
            let most = self.facts.resolve(self.program, &quotient(extent, self.range.step.clone()));
            if most.literal().is_some() {
                return Some(most);
            }
        }
        None
    }

    fn extent(&self, range: &Range) -> Extent {
        let always = |values| Extent { values, only_if: None };
        let start = range.start.clone().convert(range.bound.ty.clone());
        let (low, high) = if range.descending { (range.bound.clone(), start) } else { (start, range.bound.clone()) };
        let known_low = self.facts.resolve(self.program, &low);
        let known_high = self.facts.resolve(self.program, &high);
        let last = i128::from(range.inclusive);
        if let (Some(low), Some(high)) = (known_low.integer(), known_high.integer()) {
            return always(Expr::int((high - low + last).clamp(0, i64::MAX.into())));
        }
        if known_low.integer() == Some(0) && !range.inclusive {
            return always(high);
        }

        // Terms cancel only if neither end wraps around, as an unsigned one may.
        let scalar = high.ty.scalar().unwrap_or(Scalar::I64);
        let is_in_order = low.clone().binary(if range.inclusive { Le } else { Lt }, high.clone());
        let only_if = (!scalar.is_signed()).then(|| is_in_order.clone());
        let difference = Polynomial::of(&known_high).minus(Polynomial::of(&known_low)).plus(Polynomial::constant(last));
        if let Some(values) = difference.as_constant() {
            return Extent { values: Expr::int(values.max(0)), only_if };
        }
        let host_has_both_ends = self.is_host_value(&known_low) && self.is_host_value(&known_high);
        if !host_has_both_ends && self.is_host_value(&difference.to_expr()) {
            return Extent { values: difference.to_expr(), only_if };
        }

        if scalar.size() < 8 {
            return always(plus(high.cast(Scalar::I64).binary(Sub, low), last));
        }
        let distance = high.cast(Scalar::U64).binary(Sub, low.cast(Scalar::U64));
        always(is_in_order.select(plus(distance, last), Expr::int(0)))
    }

    fn is_host_value(&self, expr: &Expr) -> bool {
        self.facts.is_host_value(self.program, expr)
    }
}

/// `extent / size`, rounded up, with no overflow on the way.
pub fn quotient(extent: Expr, size: Expr) -> Expr {
    match (extent.integer(), size.integer()) {
        (_, Some(1)) => extent,
        (Some(extent), Some(size @ 1..)) => Expr::int((extent.max(0) + size - 1) / size),
        _ => {
            let ty = extent.ty.scalar().unwrap_or(Scalar::I64).promoted();
            let rounded_up = plus(extent.clone().binary(Sub, Expr::int(1)).binary(Div, size), 1).cast(ty);
            extent.binary(Gt, Expr::int(0)).select(rounded_up, Expr::int(0))
        }
    }
}

fn plus(value: Expr, amount: i128) -> Expr {
    if amount == 0 { value } else { value.binary(Add, Expr::int(amount)) }
}

/// The two values of which `bound` is whichever the loop reaches first, if it has that form.
fn nearer_of_two(bound: &Expr, descending: bool) -> Option<[&Expr; 2]> {
    let (is_minimum, pair) = match &bound.kind {
        ExprKind::Call(Callee::Math(math @ (Math::Min | Math::Max)), pair) => {
            (*math == Math::Min, [&pair[0], &pair[1]])
        }
        ExprKind::Conditional(condition, then, otherwise) => {
            let ExprKind::Binary(op @ (Lt | Le | Gt | Ge), a, b) = &condition.kind else { return None };
            let is_minimum = if (a, b) == (then, otherwise) {
                matches!(op, Lt | Le)
            } else if (b, a) == (then, otherwise) {
                matches!(op, Gt | Ge)
            } else {
                return None;
            };
            (is_minimum, [&**a, &**b])
        }
        _ => return None,
    };
    (is_minimum != descending).then_some(pair)
}
