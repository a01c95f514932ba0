//! Has one thread run several lanes, or the same lane of several groups. This is unroll-and-jam.
//!
//! ```text
//! const int t = lane + seed;              const int t = lane, t_2 = lane + 32;
//! double sum = 0;                         double sum = 0, sum_2 = 0;
//! for (int k = 0; k < 8; ++k) {           for (int k = 0; k < 8; ++k) {
//!   const double d = D[k];           =>     const double d = D[k];
//!   sum += d * s[k][t];                     sum += d * s[k][t]; sum_2 += d * s[k][t_2];
//! }                                       }
//! y[t] += sum;                            const double value = y[t] + sum, value_2 = y[t_2] + sum_2;
//!                                         y[t] = value; y[t_2] = value_2;
//! ```
//!
//! What is the same for all is done once, and the rest once for each, a statement at a time. Iterations are
//! independent, so they may take turns in any order. It is allowed if all reach each barrier together.

use std::mem;

use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, Storage, VarId};
use rustc_hash::FxHashMap;

use super::divergence::{Across, Divergence};
use super::int;

/// The iterations that one thread runs along one axis.
#[derive(Clone, Copy)]
pub struct Copies {
    /// It stands for an iteration's distance from the first, and is declared nowhere.
    pub seed: VarId,
    pub count: u64,
    /// The distance from each to the next.
    pub stride: u64,
    pub across: Across,
}

/// `shared` receives the copies of `@shared` variables.
pub fn coarsen(program: &mut Program, copies: Copies, body: &mut Vec<Stmt>, shared: &mut Vec<VarId>) {
    let divergence = Divergence::of(program, body, copies.seed, copies.across);
    debug_assert!(divergence.keeps_barriers_together(program, body));

    let mut variables = body.declarations();
    variables.extend(shared.iter());
    variables.retain(|&variable| divergence.variable_varies(variable));
    // The first iteration keeps the variables as they are.
    let mut renamings = vec![FxHashMap::default(); copies.count as usize];
    for renaming in &mut renamings[1..] {
        for &variable in &variables {
            let copy = *renaming.entry(variable).or_insert_with(|| program.copy_variable(variable));
            if program[copy].storage == Storage::Shared {
                shared.push(copy);
            }
        }
    }
    Jammer { program, divergence, copies, renamings }.body(body);
}

struct Jammer<'a> {
    program: &'a Program,
    divergence: Divergence,
    copies: Copies,
    /// For each iteration, its own variables.
    renamings: Vec<FxHashMap<VarId, VarId>>,
}

impl Jammer<'_> {
    fn body(&self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            if !self.divergence.varies(self.program, &stmt) {
                body.push(stmt);
            } else if self.divergence.is_taken_together(self.program, &stmt) {
                for inner in stmt.bodies_mut() {
                    self.body(inner);
                }
                body.push(stmt);
            } else {
                body.extend((0..self.copies.count).map(|number| self.copy(&stmt, number)));
            }
        }
    }

    fn copy(&self, stmt: &Stmt, number: u64) -> Stmt {
        let mut copy = stmt.clone();
        copy.as_body_mut().rename(&self.renamings[number as usize]);
        copy.as_body_mut().rewrite_exprs(&mut |expr| match &mut expr.kind {
            ExprKind::Binary(BinaryOp::Add, first, distance) if number == 0 && self.is_distance(distance) => {
                *expr = first.take();
            }
            _ => {}
        });
        copy.as_body_mut().rewrite_exprs(&mut |expr| {
            if expr.variable() == Some(self.copies.seed) {
                *expr = int(number * self.copies.stride);
            }
        });
        copy
    }

    fn is_distance(&self, expr: &Expr) -> bool {
        expr.unconverted().variable() == Some(self.copies.seed)
    }
}

/// Gives the value of each store a statement of its own. All iterations then load before any stores, which a compiler
/// could not arrange, since it does not know that they are independent.
pub fn separate_stores(program: &mut Program, body: &mut Vec<Stmt>) {
    for mut stmt in mem::take(body) {
        match &mut stmt.kind {
            StmtKind::Expr(store) => body.extend(take_value(program, store)),
            StmtKind::Loop(serial) => separate_stores(program, &mut serial.body),
            // No jump to a `case` may pass a declaration.
            StmtKind::Switch(..) => {}
            _ => {
                for inner in stmt.bodies_mut() {
                    separate_stores(program, inner);
                }
            }
        }
        body.push(stmt);
    }
}

/// Makes a store of a number take it from a new variable, and gives that variable's declaration.
fn take_value(program: &mut Program, store: &mut Expr) -> Option<Stmt> {
    let ExprKind::Assign(op, place, value) = &store.kind else { return None };
    let is_in_memory = place.whole_variable().is_none_or(|variable| program[variable].storage == Storage::Shared);
    let is_number = place.ty.scalar().is_some() && value.ty.scalar().is_some() && program.bit_width(place).is_none();
    let is_ready = op.is_none() && value.unconverted().is_leaf();
    if !is_in_memory || !is_number || is_ready || !program.is_pure(place) || !program.is_pure(value) {
        return None;
    }
    let place = (**place).clone();
    let value = match op {
        Some(op) => place.clone().binary(*op, (**value).clone()),
        None => (**value).clone(),
    };
    let span = store.span;
    let ty = place.ty.unqualified().constant();
    let variable = program.local("value", ty.clone(), span);
    *store = place.assign(program.use_of(variable)).at(span);
    Some(Stmt::declare(variable, Some(value.convert(ty)), span))
}
