//! Keeps a transposed copy of a group's matrix, if lanes read it down its columns far more often than it is written.
//!
//! ```text
//! d[j][i] = D[8 * j + i];                      d[j][i] = D[8 * j + i]; d_mirror[i][j] = d[j][i];
//! for (m = 0; m < 8; ++m)                 =>   for (m = 0; m < 8; ++m)
//!   sum += d[i][m] * u[j][m];                    sum += d_mirror[m][i] * u[j][m];
//! ```
//!
//! Where `i` is the lane, a gather becomes a vector load. It is allowed if the array's layout is
//! [free to change](super::bounds), and each write is a statement of its own whose indices read no memory.

use std::{mem, ptr};

use okl_ir::analysis::LoopHeader;
use okl_ir::query::byte_size;
use okl_ir::tree::{Expr, ExprKind, InnerLoop, Program, Stmt, StmtKind, SubKernel, TypeKind, VarId};

use super::bounds::rearrangeable_arrays;

/// How many reads down a column pay for each write.
const READS_FOR_A_WRITE: f64 = 3.0;
const MAX_BYTES: u64 = 4 << 10;
/// The trips that a loop is taken to make if their number is not a constant.
const USUAL_TRIPS: u64 = 8;

pub fn mirror_matrices(program: &mut Program, sub_kernel: &mut SubKernel) {
    for matrix in rearrangeable_arrays(program, &sub_kernel.body) {
        let TypeKind::Array(row, Some(rows)) = program[matrix].ty.kind.clone() else { continue };
        let TypeKind::Array(element, Some(columns)) = &row.kind else { continue };
        if element.is_array() || byte_size(program, &program[matrix].ty) > MAX_BYTES {
            continue;
        }
        let mut uses = Uses { program, matrix, column_reads: 0.0, writes: 0.0 };
        uses.count(&sub_kernel.body, None, 1.0);
        if uses.column_reads == 0.0 || uses.column_reads < READS_FOR_A_WRITE * uses.writes {
            continue;
        }
        let name = format!("{}_mirror", program[matrix].name);
        let mirror = program.local(name, (**element).clone().array(rows).array(*columns), program[matrix].span);
        Mirror { matrix, mirror, whole: program.use_of(mirror) }.body(&mut sub_kernel.body, None);
    }
}

/// The indices of `expr`, if it is an element of `matrix`.
fn indices(expr: &Expr, matrix: VarId) -> Option<(&Expr, &Expr)> {
    let ExprKind::Index(row, j) = &expr.kind else { return None };
    let ExprKind::Index(whole, i) = &row.kind else { return None };
    (whole.variable() == Some(matrix)).then_some((i, j))
}

fn is_down_a_column(expr: &Expr, matrix: VarId, lane: Option<VarId>) -> bool {
    let Some(((i, j), lane)) = indices(expr, matrix).zip(lane) else { return false };
    i.variable() == Some(lane) && !j.mentions(lane) && is_plain(j)
}

fn is_plain(index: &Expr) -> bool {
    !index.any(&mut |part| {
        part.written_place().is_some()
            || part.is_indirection()
            || matches!(part.kind, ExprKind::Call(..) | ExprKind::Index(..))
    })
}

/// The element that `stmt` assigns, if it assigns nothing else.
fn assigned_element(stmt: &Stmt, matrix: VarId) -> Option<&Expr> {
    let StmtKind::Expr(Expr { kind: ExprKind::Assign(None, element, _), .. }) = &stmt.kind else { return None };
    indices(element, matrix).filter(|(i, j)| is_plain(i) && is_plain(j)).map(|_| &**element)
}

/// The counter of the loop over lanes that the statements within `stmt` are in.
fn lane_within(stmt: &Stmt, lane: Option<VarId>) -> Option<VarId> {
    match &stmt.kind {
        StmtKind::Loop(serial) if matches!(serial.inner, Some(InnerLoop::Lanes { .. })) => {
            serial.init.first()?.declared()
        }
        _ => lane,
    }
}

struct Uses<'a> {
    program: &'a Program,
    matrix: VarId,
    column_reads: f64,
    /// It is infinite if some write cannot be repeated.
    writes: f64,
}

impl Uses<'_> {
    /// `times` is how often `body` runs.
    fn count(&mut self, body: &[Stmt], lane: Option<VarId>, times: f64) {
        for stmt in body {
            let assigned = assigned_element(stmt, self.matrix);
            for expr in stmt.exprs() {
                expr.walk(&mut |part| match part.written_place() {
                    Some(place) if assigned.is_some_and(|it| ptr::eq(it, place)) => self.writes += times,
                    Some(place) if place.whole_variable() == Some(self.matrix) => self.writes = f64::INFINITY,
                    _ if is_down_a_column(part, self.matrix, lane) => self.column_reads += times,
                    _ => {}
                });
            }
            let trips = match &stmt.kind {
                StmtKind::Loop(serial) => {
                    if serial.init.iter().any(|first| assigned_element(first, self.matrix).is_some()) {
                        self.writes = f64::INFINITY;
                    }
                    LoopHeader::of(self.program, serial).and_then(|it| it.trips(self.program)).unwrap_or(USUAL_TRIPS)
                }
                _ => 1,
            };
            for inner in stmt.bodies() {
                self.count(inner, lane_within(stmt, lane), times * trips.max(1) as f64);
            }
        }
    }
}

struct Mirror {
    matrix: VarId,
    mirror: VarId,
    whole: Expr,
}

impl Mirror {
    fn body(&self, body: &mut Vec<Stmt>, lane: Option<VarId>) {
        for mut stmt in mem::take(body) {
            let assigned = assigned_element(&stmt, self.matrix).cloned();
            let within = lane_within(&stmt, lane);
            for inner in stmt.bodies_mut() {
                self.body(inner, within);
            }
            let mut redirect = |part: &mut Expr| {
                if is_down_a_column(part, self.matrix, lane) {
                    *part = self.reflection(part);
                }
            };
            match &mut stmt.kind {
                StmtKind::Expr(Expr { kind: ExprKind::Assign(_, _, value), .. }) if assigned.is_some() => {
                    value.rewrite(&mut redirect)
                }
                _ => stmt.exprs_mut().for_each(|expr| expr.rewrite(&mut redirect)),
            }

            let declaration =
                (stmt.declared() == Some(self.matrix)).then(|| Stmt::declare(self.mirror, None, stmt.span));
            body.push(stmt);
            body.extend(declaration);
            body.extend(assigned.map(|element| self.reflection(&element).assign(element).into_stmt()));
        }
    }

    fn reflection(&self, element: &Expr) -> Expr {
        let (i, j) = indices(element, self.matrix).expect("this is an element of the matrix");
        self.whole.clone().index(j.clone()).index(i.clone())
    }
}
