//! Turns guards such as `if (i < n)` and `if (t == 0)` into the bounds of the loop, and moves uniform ones outside.

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{self, Add, And, Eq, Ge, Gt, Le, Lt, Sub};
use okl_ir::tree::{Counted, Expr, ExprKind, Program, Stmt, StmtKind};

use super::leaf::{Leaf, Variance, folded, may_fault};
use super::split::{Cuts, Isolation};
use super::{Optimizer, Rewritten};
use crate::query::all_of;

/// Beyond the last lane of any loop.
const FAR: i128 = 1 << 62;

/// What one condition of a guard says.
enum Bound {
    /// It lets all lanes through, or none.
    Uniform(Expr),
    /// The first lane that it lets through, and the first later one that it stops.
    Lanes(Option<Expr>, Option<Expr>),
}

impl Optimizer<'_> {
    pub(super) fn narrow(&mut self, leaf: Leaf) -> Rewritten {
        let (variance, body) = (self.variance(&leaf), &leaf.counted.body);
        let only_declares = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Declare(_, init) if init.as_ref().is_none_or(|init| self.program.is_pure(init)));
        let cuts = Cuts::of(self.program, &leaf, &variance);
        for (position, stmt) in body.iter().enumerate() {
            let StmtKind::If(condition, _, otherwise) = &stmt.kind else { continue };
            let Some((bounds, rest)) =
                otherwise.is_empty().then(|| analyze(self.program, &variance, condition)).flatten()
            else {
                continue;
            };
            if position + 1 == body.len() && body[..position].iter().all(only_declares) {
                return Ok(self.apply(leaf, bounds, rest));
            }
            if let Isolation::NeedsCut(at) = cuts.isolate(position)
                && cuts.cost(at) == Some(0)
            {
                let cut = cuts.at(at);
                return Ok(self.cut(leaf, cut));
            }
        }
        Err(Box::new(leaf))
    }

    /// The guard is the last statement of the loop, and `rest` what remains of its condition.
    fn apply(&mut self, mut leaf: Leaf, bounds: Vec<Bound>, rest: Option<Expr>) -> Vec<Stmt> {
        if let Some(Stmt { kind: StmtKind::If(_, then, _), span }) = leaf.counted.body.pop() {
            leaf.counted.body.extend(if let Some(rest) = rest { vec![Stmt::when(rest, then, span)] } else { then });
        }
        let mut conditions = Vec::new();
        for bound in bounds {
            let parts = match &bound {
                Bound::Uniform(condition) => [Some(condition), None],
                Bound::Lanes(first, end) => [first.as_ref(), end.as_ref()],
            };
            if parts.into_iter().flatten().any(may_fault) {
                conditions.extend(leaf.runs_if(self.program));
            }
            match bound {
                Bound::Uniform(condition) => conditions.push(condition),
                Bound::Lanes(first, end) => restrict(self.program, &mut leaf.counted, first, end),
            }
        }
        let (span, statements) = (leaf.span, self.leaf(leaf));
        match all_of(conditions) {
            Some(condition) => vec![Stmt::when(condition, statements, span)],
            None => statements,
        }
    }
}

/// Leaves out the lanes before `first` and from `end` on.
pub fn restrict(program: &Program, counted: &mut Counted, first: Option<Expr>, end: Option<Expr>) {
    if let Some(first) = first {
        let first = folded(program, counted.first.take().unwrap_or(Expr::int(0)).extreme(Math::Max, first));
        counted.first = Some(first).filter(|first| first.integer() != Some(0));
    }
    let is_needless = |end: &Expr| end.integer().zip(counted.count.integer()).is_some_and(|(end, count)| end >= count);
    if let Some(end) = end.filter(|end| !is_needless(end)) {
        counted.limit = Some(
            counted
                .limit
                .take()
                .map_or(end.clone(), |limit| folded(program, limit.cast(Scalar::I64).extreme(Math::Min, end))),
        );
    }
}

/// The conditions that can leave the loop, if any can, and what remains. One that may fault passes none that stays.
fn analyze(program: &Program, variance: &Variance, condition: &Expr) -> Option<(Vec<Bound>, Option<Expr>)> {
    let (mut conditions, mut bounds, mut rest) = (Vec::new(), Vec::new(), Vec::new());
    conjuncts(condition, &mut conditions);
    for condition in conditions {
        let may_pass = rest.is_empty() || !may_fault(condition) && rest.iter().all(|kept| program.is_pure(kept));
        match may_pass.then(|| bound(program, variance, condition)).flatten() {
            Some(bound) => bounds.push(bound),
            None => rest.push(condition.clone()),
        }
    }
    (!bounds.is_empty()).then(|| (bounds, all_of(rest)))
}

fn conjuncts<'e>(condition: &'e Expr, found: &mut Vec<&'e Expr>) {
    match &condition.kind {
        ExprKind::Binary(And, left, right) => [left, right].into_iter().for_each(|side| conjuncts(side, found)),
        _ => found.push(condition),
    }
}

fn bound(program: &Program, variance: &Variance, condition: &Expr) -> Option<Bound> {
    if variance.is_uniform(condition) {
        return Some(Bound::Uniform(condition.clone()));
    }
    let ExprKind::Binary(op, left, right) = &condition.kind else { return None };
    let (op, left, right): (BinaryOp, _, _) = match variance.stride(left)? - variance.stride(right)? {
        1 => (*op, left, right),
        -1 => (op.mirrored()?, right, left),
        _ => return None,
    };
    let (left, right) = (variance.at_lane_zero(left), variance.at_lane_zero(right));
    let is_wide = condition.operands().any(|side| side.ty.scalar() == Some(Scalar::I64));
    let meeting = match left.integer() {
        Some(0) => right,
        _ if is_wide => folded(program, clamped_distance(left, right)),
        _ => folded(program, right.binary(Sub, left)),
    };
    let next = || Some(folded(program, meeting.clone().binary(Add, Expr::int(1))));
    Some(match op {
        Lt => Bound::Lanes(None, Some(meeting)),
        Ge => Bound::Lanes(Some(meeting), None),
        _ if is_wide && meeting.integer().is_none_or(|lane| !(1..FAR).contains(&lane)) => return None,
        Le => Bound::Lanes(None, next()),
        Gt => Bound::Lanes(next(), None),
        Eq => Bound::Lanes(Some(meeting.clone()), next()),
        _ => return None,
    })
}

/// `to - from`, from zero to [`FAR`]. Two values of 64 bits may be further apart than 64 bits can say.
fn clamped_distance(from: Expr, to: Expr) -> Expr {
    let distance = to.clone().cast(Scalar::U64).binary(Sub, from.clone().cast(Scalar::U64));
    let near = distance.extreme(Math::Min, Expr::int(FAR).cast(Scalar::U64)).cast(Scalar::I64);
    to.binary(Gt, from).select(near, Expr::int(0).cast(Scalar::I64))
}
