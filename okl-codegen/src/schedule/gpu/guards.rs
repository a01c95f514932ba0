//! Finds the guards that hold for every iteration of most thread blocks, so that they can be tested once for a block.
//!
//! ```text
//! @inner t below 64 {                       if (64 * (first + 3) + 63 < n)       // the block runs four groups
//!   if (64 * g + t < n) y[...] = 0;    =>     @inner t below 64 { y[...] = 0; }
//! }                                         else ... as it was ...
//! ```
//!
//! The iterations that one thread runs then take the same way through the code, and can share their work. It is allowed
//! for a comparison of signed sums in which the group's number has a constant factor, and every other term is known to
//! the host or has a small range.

use okl_ir::Scalar;
use okl_ir::analysis::{Polynomial, Term};
use okl_ir::operator::BinaryOp::{self, Add, And, Ge, Gt, Le, Lt, Mul};
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, SubKernel, VarId};

use super::ranges::Ranges;

/// Factors and ranges within this cannot make a sum of `long`s overflow.
const SMALL: i128 = 1 << 24;
/// Nor can a `long` from the host that is within this. Where one is not, the guards stay.
const MODEST: i128 = 1 << 33;

/// The groups that one thread block runs along one loop of the grid.
pub struct GroupSpan {
    pub counter: VarId,
    pub first: Expr,
    pub count: u64,
}

/// Takes the guards out of `body`, and gives the conditions on the thread block under which that is right.
pub fn remove_guards(program: &Program, sub_kernel: &SubKernel, spans: &[GroupSpan], body: &mut [Stmt]) -> Vec<Expr> {
    let ranges = Ranges::of(program, sub_kernel);
    let mut remover = Remover { program, sub_kernel, ranges, spans, conditions: Vec::new() };
    body.rewrite_stmts(&mut |stmt| remover.statement(stmt));
    remover.conditions
}

struct Remover<'a> {
    program: &'a Program,
    sub_kernel: &'a SubKernel,
    ranges: Ranges,
    spans: &'a [GroupSpan],
    conditions: Vec<Expr>,
}

impl Remover<'_> {
    fn statement(&mut self, stmt: &mut Stmt) {
        match &mut stmt.kind {
            StmtKind::Counted(counted) => {
                let counter = self.program.use_of(counted.counter);
                if counted.limit.as_ref().is_some_and(|limit| self.assume(&counter, Lt, limit)) {
                    counted.limit = None;
                }
            }
            StmtKind::If(condition, then, otherwise) if otherwise.is_empty() && !then.iter().any(Stmt::has_case) => {
                let leaves = then.last().is_some_and(|last| matches!(last.kind, StmtKind::Continue));
                if leaves && self.assume_false(condition) {
                    stmt.take();
                } else if !leaves && self.assume_true(condition) {
                    stmt.kind = StmtKind::Block(std::mem::take(then));
                }
            }
            _ => {}
        }
    }

    /// Takes out of `condition` what can be assumed, and says whether that was all of it.
    fn assume_true(&mut self, condition: &mut Expr) -> bool {
        match &mut condition.kind {
            ExprKind::Binary(And, left, right) => {
                match (self.assume_true(left), self.assume_true(right)) {
                    (true, true) => return true,
                    (true, false) => *condition = right.take(),
                    (false, true) => *condition = left.take(),
                    (false, false) => {}
                }
                false
            }
            ExprKind::Binary(op, left, right) => self.assume(left, *op, right),
            _ => false,
        }
    }

    fn assume_false(&mut self, condition: &Expr) -> bool {
        match &condition.kind {
            ExprKind::Binary(Ge, left, right) => self.assume(left, Lt, right),
            ExprKind::Binary(Gt, left, right) => self.assume(left, Le, right),
            _ => false,
        }
    }

    /// Whether `left op right` may be taken to hold, in which case its condition has been noted.
    fn assume(&mut self, left: &Expr, op: BinaryOp, right: &Expr) -> bool {
        let (less, more, margin) = match op {
            Lt => (left, right, 0),
            Le => (left, right, 1),
            Gt => (right, left, 0),
            Ge => (right, left, 1),
            _ => return false,
        };
        let (Some(less), Some(more)) = (self.signed_sum(less), self.signed_sum(more)) else { return false };
        let Some(bound) = self.upper_bound(&less.minus(more).minus(Polynomial::constant(margin))) else { return false };
        if bound.rising.is_empty() && bound.falling.is_empty() {
            return bound.constant < 0;
        }
        // A condition that does not tell the groups apart may well fail in all of them.
        if !bound.depends_on_group {
            return false;
        }
        for condition in bound.tests_below_zero() {
            if !self.conditions.contains(&condition) {
                self.conditions.push(condition);
            }
        }
        true
    }

    fn signed_sum(&self, expr: &Expr) -> Option<Polynomial> {
        let resolved = self.ranges.resolve(expr);
        let may_wrap = |part: &Expr| !matches!(part.ty.scalar(), Some(Scalar::I32 | Scalar::I64));
        let is_plain = !resolved.any(&mut |part| may_wrap(part)) && self.program.is_pure(&resolved);
        is_plain.then(|| Polynomial::of(&resolved))
    }

    /// The most that `sum` can be in the thread block.
    fn upper_bound(&self, sum: &Polynomial) -> Option<Bound> {
        let mut bound = Bound::default();
        for Term { coefficient, factors } in &sum.terms {
            let coefficient = *coefficient;
            match &factors[..] {
                [] => bound.constant += coefficient,
                _ if coefficient.abs() > SMALL => return None,
                [only] if let Some(span) = self.spans.iter().find(|span| only.variable() == Some(span.counter)) => {
                    bound.add(coefficient, span.first.clone());
                    bound.constant += coefficient.max(0) * i128::from(span.count - 1);
                    bound.depends_on_group = true;
                }
                [only] if self.is_known_to_host(only) => {
                    bound.add(coefficient, only.clone());
                    if only.ty.scalar() == Some(Scalar::I64) {
                        bound.longs.push(only.clone());
                    }
                }
                [only] => {
                    let range = self.ranges.of_expr(only);
                    if range.low < -SMALL || range.high > SMALL {
                        return None;
                    }
                    bound.constant += (coefficient * range.low).max(coefficient * range.high);
                }
                _ => return None,
            }
        }
        Some(bound).filter(|bound| bound.constant.abs() <= SMALL * MODEST)
    }

    fn is_known_to_host(&self, expr: &Expr) -> bool {
        self.sub_kernel.captures.iter().any(|capture| Some(capture.variable) == expr.variable())
    }
}

/// The sum of `rising` and `constant`, less that of `falling`. All its terms are the same throughout a thread block.
#[derive(Default)]
struct Bound {
    rising: Vec<Expr>,
    falling: Vec<Expr>,
    constant: i128,
    /// The factors that could make the sum overflow.
    longs: Vec<Expr>,
    depends_on_group: bool,
}

impl Bound {
    fn add(&mut self, coefficient: i128, factor: Expr) {
        let mut term = factor.cast(Scalar::I64);
        if coefficient.abs() != 1 {
            term = term.binary(Mul, Expr::int(coefficient.abs()));
        }
        if coefficient > 0 { self.rising.push(term) } else { self.falling.push(term) }
    }

    /// The conditions under which the sum is below zero, to be tested in order.
    fn tests_below_zero(self) -> Vec<Expr> {
        let mut tests = Vec::new();
        for long in self.longs {
            tests.push(long.clone().binary(Gt, Expr::int(-MODEST)));
            tests.push(long.binary(Lt, Expr::int(MODEST)));
        }
        let total = |terms: Vec<Expr>| terms.into_iter().reduce(|a, b| a.binary(Add, b)).unwrap_or(Expr::int(0));
        let mut rising = self.rising;
        if self.constant != 0 {
            rising.push(Expr::int(self.constant));
        }
        tests.push(total(rising).binary(Lt, total(self.falling)));
        tests
    }
}
