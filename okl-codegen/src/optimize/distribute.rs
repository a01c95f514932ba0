//! Parts arithmetic from the gathers, scatters and calls beside it, any one of which would keep a whole loop scalar.

use okl_ir::library::Math;
use okl_ir::tree::{Callee, Expr, ExprKind, Stmt, StmtKind};

use super::leaf::{Leaf, Variance};
use super::serial::{Header, unrolled_size, unrolled_trips};
use super::split::Cuts;
use super::{Optimizer, Rewritten};

/// The arithmetic that pays for a loop of its own, and for each value that then goes through memory, in nodes.
const WORTH_A_LOOP: u64 = 80;
const WORTH_AN_ARRAY: u64 = 10;

impl Optimizer<'_> {
    pub(super) fn distribute(&mut self, leaf: Leaf) -> Rewritten {
        let (variance, body) = (self.variance(&leaf), &leaf.counted.body);
        let is_scalar: Vec<_> = body.iter().map(|stmt| self.stays_scalar(&variance, stmt)).collect();
        let cuts = Cuts::of(self.program, &leaf, &variance);
        let mut start = 0;
        for run in is_scalar.chunk_by(|a, b| a == b).filter(|run| run.len() < body.len()) {
            let end = start + run.len();
            let arithmetic = body[start..end]
                .iter()
                .filter(|stmt| !run[0] && !stmt.declared().is_some_and(|id| variance.is_defined(id)));
            let weight: u64 = arithmetic.filter_map(|stmt| unrolled_size(self.program, stmt.as_body())).sum();
            let position = if start > 0 { start } else { end };
            if weight >= WORTH_A_LOOP
                && leaf.counted.count.integer().is_none_or(|lanes| lanes >= 4)
                && cuts.cost(position).is_some_and(|arrays| arrays as u64 * WORTH_AN_ARRAY <= weight)
            {
                return Ok(self.cut(leaf, cuts.at(position)));
            }
            start = end;
        }
        Err(Box::new(leaf))
    }

    fn stays_scalar(&self, variance: &Variance, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Loop(serial) => {
                match Header::of(self.program, serial).filter(|_| unrolled_trips(self.program, serial).is_some()) {
                    Some(header) => {
                        let within = variance.within(serial, header.iterator);
                        serial.body.iter().any(|inner| self.stays_scalar(&within, inner))
                    }
                    None => true,
                }
            }
            StmtKind::Expr(_) | StmtKind::Declare(..) | StmtKind::Block(_) | StmtKind::If(..) => {
                stmt.exprs().any(|expr| expr.any(&mut |part| has_no_vector_form(variance, part)))
                    || stmt.children().any(|inner| self.stays_scalar(variance, inner))
            }
            _ => true,
        }
    }
}

fn has_no_vector_form(variance: &Variance, expr: &Expr) -> bool {
    use Math::{Abs, Ceil, Copysign, Cos, Exp, Fabs, Floor, Fma, Fmax, Fmin, Log, Max, Min, Rsqrt, Sin, Sqrt};
    match &expr.kind {
        ExprKind::Index(base, index) => {
            let is_regular =
                variance.stride(index).is_some_and(|stride| (-1..=4).contains(&stride)) || variance.is_uniform(index);
            !is_regular || !base.ty.is_array() && !variance.is_uniform(base)
        }
        ExprKind::Call(Callee::Math(math), _) => !matches!(
            math,
            Abs | Ceil | Copysign | Cos | Exp | Fabs | Floor | Fma | Fmax | Fmin | Log | Max | Min | Rsqrt | Sin | Sqrt
        ),
        ExprKind::Call(callee, _) => !matches!(callee, Callee::Function(_)),
        _ => false,
    }
}
