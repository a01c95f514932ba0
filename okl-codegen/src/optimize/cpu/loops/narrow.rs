//! Turns guards on the lane into the bounds of the loop, and moves uniform guards outside it.
//!
//! ```text
//! @inner t below 64 {                                if (flag)
//!   if (flag && t >= 8 && first + t < n) ...;   =>     @inner t below 64 and n - first from 8 { ...; }
//! }
//! ```
//!
//! It is allowed if the guard has no `else` and is the last statement, after declarations that have no effects. A guard
//! that stands elsewhere is first cut out into a loop of its own, if that needs no arrays.

use okl_ir::Scalar;
use okl_ir::analysis::{Pointers, Uniformity};
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{Add, And, Div, Eq, Ge, Gt, Le, Lt, Rem, Sub};
use okl_ir::query::all_of;
use okl_ir::tree::{Expr, ExprKind, Program, Stmt, StmtKind};

use super::cut::{Cuts, Isolation};
use super::leaf::{Leaf, guarded};

/// A number beyond the last lane of any loop.
const FAR: i128 = 1 << 62;

/// What one condition of a guard says.
enum Bound {
    /// It lets all lanes through, or none.
    Uniform(Expr),
    /// It lets the lanes through from `first`, if there is one, and up to `end`, if there is one.
    Lanes { first: Option<Expr>, end: Option<Expr> },
}

/// The condition of an `if`, taken apart.
struct Guard {
    /// The conditions that can leave the loop.
    bounds: Vec<Bound>,
    /// Those that must stay.
    rest: Vec<Expr>,
}

pub fn narrow(program: &mut Program, pointers: &mut Pointers, leaf: &mut Leaf) -> Option<Vec<Stmt>> {
    let body = &leaf.counted.body;
    if !body.iter().any(|stmt| matches!(stmt.kind, StmtKind::If(..))) {
        return None;
    }
    let uniformity = Uniformity::of_loop(program, pointers, &leaf.counted);
    let cuts = Cuts::of(program, &leaf.counted, &uniformity);
    let only_declares =
        |stmt: &Stmt| matches!(stmt.kind, StmtKind::Declare(..)) && stmt.exprs().all(|init| program.is_pure(init));
    for (position, stmt) in body.iter().enumerate() {
        let StmtKind::If(condition, _, otherwise) = &stmt.kind else { continue };
        let guard = Guard::of(program, &uniformity, condition);
        if !otherwise.is_empty() || guard.bounds.is_empty() {
            continue;
        }
        if position + 1 == body.len() && body[..position].iter().all(only_declares) {
            return Some(apply(program, leaf.take(), guard));
        }
        if let Isolation::NeedsCut(at) = cuts.isolate(position)
            && cuts.cost(at) == Some(0)
        {
            return Some(cuts.at(at).apply(program, pointers, leaf));
        }
    }
    None
}

/// The guard is the last statement of the loop.
fn apply(program: &Program, mut leaf: Leaf, guard: Guard) -> Vec<Stmt> {
    if let Some(Stmt { kind: StmtKind::If(_, then, _), span }) = leaf.counted.body.pop() {
        leaf.counted.body.extend(guarded(all_of(guard.rest), then, span));
    }
    let mut conditions = Vec::new();
    for bound in guard.bounds {
        // What may fault is computed only if some lane would have computed it.
        if bound.may_fault() {
            conditions.extend(leaf.runs_if(program));
        }
        match bound {
            Bound::Uniform(condition) => conditions.push(condition),
            Bound::Lanes { first, end } => {
                if let Some(first) = first {
                    leaf.start_from(program, first);
                }
                if let Some(end) = end {
                    leaf.stop_at(program, end);
                }
            }
        }
    }
    let span = leaf.span;
    guarded(all_of(conditions), vec![leaf.into_stmt()], span)
}

impl Guard {
    fn of(program: &Program, uniformity: &Uniformity, condition: &Expr) -> Self {
        let mut conditions = Vec::new();
        collect_conjuncts(condition, &mut conditions);
        let mut guard = Self { bounds: Vec::new(), rest: Vec::new() };
        let mut rest_is_pure = true;
        for condition in conditions {
            // A condition that leaves the loop overtakes those that stay, which may be there to protect it.
            let may_overtake = guard.rest.is_empty() || rest_is_pure && !may_fault(condition);
            if may_overtake && let Some(bound) = Bound::of(program, uniformity, condition) {
                guard.bounds.push(bound);
            } else {
                rest_is_pure &= program.is_pure(condition);
                guard.rest.push(condition.clone());
            }
        }
        guard
    }
}

fn collect_conjuncts<'e>(condition: &'e Expr, found: &mut Vec<&'e Expr>) {
    if let ExprKind::Binary(And, left, right) = &condition.kind {
        collect_conjuncts(left, found);
        collect_conjuncts(right, found);
    } else {
        found.push(condition);
    }
}

impl Bound {
    fn of(program: &Program, uniformity: &Uniformity, condition: &Expr) -> Option<Self> {
        if uniformity.is_uniform(condition) {
            return Some(Self::Uniform(condition.clone()));
        }
        // Bring it to the form `rising op level`, where the difference of the two grows by one with each lane.
        let ExprKind::Binary(op, left, right) = &condition.kind else { return None };
        let (op, rising, level) = match uniformity.stride(left)? - uniformity.stride(right)? {
            1 => (*op, left, right),
            -1 => (op.mirrored()?, right, left),
            _ => return None,
        };
        let is_wide = rising.ty.scalar() == Some(Scalar::I64) || level.ty.scalar() == Some(Scalar::I64);
        let rising = uniformity.at_lane_zero(rising);
        let level = uniformity.at_lane_zero(level);

        // The lane in which the two are equal.
        let meeting = if rising.integer() == Some(0) {
            level
        } else if is_wide {
            program.folded_integer(clamped_distance(rising, level))
        } else {
            program.folded_integer(level.binary(Sub, rising))
        };
        let may_be_clamped = is_wide && meeting.integer().is_none_or(|lane| !(1..FAR).contains(&lane));
        let next = program.folded_integer(meeting.clone().binary(Add, Expr::int(1)));
        let (first, end) = match op {
            Lt => (None, Some(meeting)),
            Ge => (Some(meeting), None),
            _ if may_be_clamped => return None,
            Le => (None, Some(next)),
            Gt => (Some(next), None),
            Eq => (Some(meeting), Some(next)),
            _ => return None,
        };
        Some(Self::Lanes { first, end })
    }

    fn may_fault(&self) -> bool {
        match self {
            Self::Uniform(condition) => may_fault(condition),
            Self::Lanes { first, end } => first.iter().chain(end).any(may_fault),
        }
    }
}

/// `to - from`, from zero to [`FAR`]. Two values of 64 bits may be further apart than 64 bits can say.
fn clamped_distance(from: Expr, to: Expr) -> Expr {
    let distance = to.clone().cast(Scalar::U64).binary(Sub, from.clone().cast(Scalar::U64));
    let clamped = distance.extreme(Math::Min, Expr::int(FAR).cast(Scalar::U64)).cast(Scalar::I64);
    to.binary(Gt, from).select(clamped, Expr::int(0).cast(Scalar::I64))
}

/// Whether computing `expr` where the source does not could crash.
fn may_fault(expr: &Expr) -> bool {
    expr.any(&mut |part| match &part.kind {
        ExprKind::Binary(Div | Rem, _, divisor) => {
            divisor.ty.is_integer() && divisor.integer().is_none_or(|value| value <= 0)
        }
        kind => part.is_indirection() || matches!(kind, ExprKind::Index(..)),
    })
}
