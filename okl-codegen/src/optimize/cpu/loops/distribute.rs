//! Parts arithmetic from the gathers, scatters and calls beside it, any one of which would keep a whole loop scalar.
//!
//! ```text
//! @inner t {                             float v[64];
//!   const float v = x[ids[t]];      =>   @inner t { v[t] = x[ids[t]]; }
//!   y[t] = ...much arithmetic on v;      @inner t { y[t] = ...much arithmetic on v[t]; }
//! }
//! ```
//!
//! It is allowed wherever the loop [can be cut](super::cut), and done where the arithmetic pays for the arrays.

use okl_ir::analysis::{LoopHeader, Pointers, Uniformity};
use okl_ir::library::Math;
use okl_ir::tree::{Callee, Expr, ExprKind, Program, Stmt, StmtKind};

use super::cut::Cuts;
use super::leaf::Leaf;
use super::unroll::{unrolled_size, unrolled_trips};

/// The arithmetic that pays for a loop of its own, in nodes of expressions.
const WORTH_A_LOOP: u64 = 80;
/// The arithmetic that pays for each value that then goes through memory.
const WORTH_AN_ARRAY: u64 = 10;
/// A loop over fewer lanes fills no vector.
const MIN_LANES: i128 = 4;

pub fn distribute(program: &mut Program, pointers: &mut Pointers, leaf: &mut Leaf) -> Option<Vec<Stmt>> {
    let body = &leaf.counted.body;
    if body.len() < 2 || leaf.counted.count.integer().is_some_and(|lanes| lanes < MIN_LANES) {
        return None;
    }
    let uniformity = Uniformity::of_loop(program, pointers, &leaf.counted);
    let is_scalar: Vec<_> = body.iter().map(|stmt| stays_scalar(program, &uniformity, stmt)).collect();
    if !is_scalar.contains(&true) {
        return None;
    }
    let cuts = Cuts::of(program, &leaf.counted, &uniformity);
    let mut end = 0;
    for run in is_scalar.chunk_by(|a, b| a == b) {
        let start = end;
        end += run.len();
        if is_scalar[start] {
            continue;
        }
        // Definitions are computed again in each piece, so they gain nothing.
        let arithmetic = body[start..end].iter().filter(|stmt| !uniformity.is_definition(stmt));
        let weight: u64 = arithmetic.filter_map(|stmt| unrolled_size(program, stmt.as_body())).sum();
        let position = if start > 0 { start } else { end };
        if weight >= WORTH_A_LOOP && cuts.cost(position).is_some_and(|arrays| arrays as u64 * WORTH_AN_ARRAY <= weight)
        {
            return Some(cuts.at(position).apply(program, pointers, leaf));
        }
    }
    None
}

/// Whether a compiler is unlikely to vectorise a loop that holds `stmt`.
fn stays_scalar(program: &Program, uniformity: &Uniformity, stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Loop(serial) => {
            let Some(header) = LoopHeader::of(program, serial) else { return true };
            if unrolled_trips(program, serial).is_none() {
                return true;
            }
            let within = uniformity.within(serial, header.iterator);
            serial.body.iter().any(|inner| stays_scalar(program, &within, inner))
        }
        StmtKind::Expr(_) | StmtKind::Declare(..) | StmtKind::Block(_) | StmtKind::If(..) => {
            stmt.exprs().any(|expr| expr.any(&mut |part| !has_vector_form(uniformity, part)))
                || stmt.children().any(|inner| stays_scalar(program, uniformity, inner))
        }
        _ => true,
    }
}

fn has_vector_form(uniformity: &Uniformity, expr: &Expr) -> bool {
    use Math::{Abs, Ceil, Copysign, Cos, Exp, Fabs, Floor, Fma, Fmax, Fmin, Log, Max, Min, Rsqrt, Sin, Sqrt};
    match &expr.kind {
        ExprKind::Index(base, index) => {
            // Compilers load a few interleaved streams with shuffles.
            let has_short_stride = uniformity.stride(index).is_some_and(|stride| (-1..=4).contains(&stride));
            (has_short_stride || uniformity.is_uniform(index)) && (base.ty.is_array() || uniformity.is_uniform(base))
        }
        ExprKind::Call(Callee::Math(math), _) => matches!(
            math,
            Abs | Ceil | Copysign | Cos | Exp | Fabs | Floor | Fma | Fmax | Fmin | Log | Max | Min | Rsqrt | Sin | Sqrt
        ),
        ExprKind::Call(callee, _) => matches!(callee, Callee::Function(_)),
        _ => true,
    }
}
