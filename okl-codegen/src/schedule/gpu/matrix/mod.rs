//! Computes small dense products of doubles with the matrix instructions of a warp.
//!
//! ```text
//! @inner n below 35 {                      the warps set sums[slot][n] to the product of D and every slot's q;
//!   double sum = 0;                        barrier;
//!   for (int k = 0; k < 35; ++k)     =>    @inner n below 35 {
//!     sum += D[n + 35 * k] * q[k];           double sum = sums[slot][n];
//!   ...                                      ...
//! }                                        }
//! ```
//!
//! The lanes along the first axis are the product's *rows*. Those along the other axes, in all packed groups, are its
//! *columns*. The instruction makes the same fused multiply-adds in the same order as the loop, so no bit changes.
//!
//! It is allowed if the loop counts from 0 by 1, one factor is the same for all columns and the other for all rows, and
//! each sum starts from a constant. On their way to the loop the lanes may write no memory and pass no barrier. Each
//! condition on that way must either choose the first so many rows, or choose columns without reading memory.

mod find;
mod tiles;
mod values;

use std::mem;

use okl_ir::Scalar;
use okl_ir::query::{byte_size, has_barrier};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Expr, Program, Stmt, StmtKind, SubKernel, VarId};
use okl_plan::Products;

use self::find::Finder;
pub use self::tiles::Slots;
use super::contract;

/// One loop that has been replaced.
struct Product {
    rows: u64,
    /// The lanes of one group along the second and third axes.
    columns: [u64; 2],
    /// The trips of the loop.
    depth: u64,
    /// What a column must meet to run the loop.
    guard: Option<Expr>,
    sums: Vec<Sum>,
}

/// One variable of a loop, to which each trip adds `matrix * vector`.
struct Sum {
    start: Expr,
    matrix: Expr,
    vector: Expr,
    /// The `@shared` array, by column and row, from which the lanes now take it.
    results: VarId,
}

/// The variables in terms of which a [`Product`] is written. They are declared nowhere.
#[derive(Clone, Copy)]
struct Symbols {
    lane: [VarId; 3],
    trip: VarId,
}

/// The products of a sub-kernel, once its lanes have been made to read their results.
pub struct Extraction {
    symbols: Symbols,
    /// Each with the position of the statement that it must come before.
    products: Vec<(usize, Product)>,
}

/// What the products of a sub-kernel would need, if it has any. `own` holds the `@shared` variables that packed groups
/// cannot have in common.
pub fn survey(program: &mut Program, sub_kernel: &SubKernel, own: &[VarId]) -> Option<Products> {
    let is_double_product = |expr: &Expr| expr.ty.scalar() == Some(Scalar::F64) && contract::is_product(expr);
    let may_be_product = |stmt: &Stmt| {
        matches!(stmt.kind, StmtKind::Loop(_)) && stmt.as_body().any_expr(&mut |expr| is_double_product(expr))
    };
    if !sub_kernel.body.any_stmt(&mut |stmt| may_be_product(stmt)) {
        return None;
    }
    let mut body = sub_kernel.body.clone();
    contract::settle(program, &mut body);
    let extraction = extract(program, sub_kernel, own, &Expr::int(0), 1, &mut body);
    Some(Products {
        columns: extraction.products.iter().map(|(_, product)| product.columns_of_group()).min()?,
        sums: extraction.products.iter().map(|(_, product)| product.most_sums_of_one_matrix()).max()?,
        bytes: extraction.results().map(|results| byte_size(program, &program[results].ty)).sum(),
    })
}

/// Replaces each such loop of `body` with reads of its results, for a thread of `slot` among `pack` packed groups.
pub fn extract(
    program: &mut Program,
    sub_kernel: &SubKernel,
    own: &[VarId],
    slot: &Expr,
    pack: u64,
    body: &mut Vec<Stmt>,
) -> Extraction {
    let mut symbol = |name: &str| program.local(name, Scalar::I32.into(), Span::default());
    let symbols = Symbols { lane: [symbol("x"), symbol("y"), symbol("z")], trip: symbol("k") };
    let mut products = Vec::new();
    // A group that skipped the rest of its work would miss the new barriers.
    if body.iter().any(Stmt::continues) {
        return Extraction { symbols, products };
    }
    open_blocks(body);
    let mut finder = Finder::new(program, sub_kernel, symbols, own, slot, pack);
    for (position, stmt) in body.iter_mut().enumerate().filter(|(_, stmt)| !has_barrier(stmt)) {
        products.extend(finder.replace_products(stmt).into_iter().map(|product| (position, product)));
    }
    Extraction { symbols, products }
}

/// Puts the statements of each block that holds a barrier in its place.
fn open_blocks(body: &mut Vec<Stmt>) {
    for stmt in mem::take(body) {
        let is_wanted = has_barrier(&stmt);
        match stmt.kind {
            StmtKind::Block(mut inner) if is_wanted => {
                open_blocks(&mut inner);
                body.append(&mut inner);
            }
            _ => body.push(stmt),
        }
    }
}

impl Extraction {
    /// The `@shared` arrays that it has added.
    pub fn results(&self) -> impl Iterator<Item = VarId> {
        self.products.iter().flat_map(|(_, product)| &product.sums).map(|sum| sum.results)
    }

    /// Adds the code that computes the products. The statements of `body` must have kept their positions.
    pub fn insert(&self, program: &mut Program, slots: &Slots<'_>, body: &mut Vec<Stmt>) {
        for together in self.products.chunk_by(|a, b| a.0 == b.0).rev() {
            let position = together[0].0;
            let barrier = Stmt::automatic_barrier(body[position].span);
            let mut code = Vec::new();
            if !body[..position].last().is_some_and(|last| matches!(last.kind, StmtKind::Barrier(_))) {
                code.push(barrier.clone());
            }
            let products = together.iter().map(|(_, product)| product);
            code.push(tiles::multiply(program, self.symbols, slots, products));
            code.push(barrier);
            body.splice(position..position, code);
        }
    }
}

impl Product {
    fn columns_of_group(&self) -> u64 {
        self.columns.iter().product()
    }

    fn most_sums_of_one_matrix(&self) -> u64 {
        let alike = |sum: &Sum| self.sums.iter().filter(|other| other.matrix == sum.matrix).count() as u64;
        self.sums.iter().map(alike).max().unwrap_or(0)
    }
}

/// `expr` with each of these variables replaced by a value.
fn substituted(expr: &Expr, values: &[(VarId, Expr)]) -> Expr {
    let mut expr = expr.clone();
    expr.rewrite(&mut |part| {
        if let Some((_, value)) = values.iter().find(|(variable, _)| part.variable() == Some(*variable)) {
            *part = value.clone().convert(part.ty.clone());
        }
    });
    expr
}
