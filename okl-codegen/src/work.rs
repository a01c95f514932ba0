//! Makes a kernel count its own work as it runs, for `okl bench`.
//!
//! ```text
//! @inner t {                   @inner t {
//!   y[t] += a * x[t];     =>     doubles += 2; x_read += 8; y_read += 8; y_written += 8;
//! }                              y[t] += a * x[t];
//!                                @atomic counts[1] += doubles; ...
//!                              }
//! ```
//!
//! The kernel gets a first parameter, which points at `unsigned long`s: the operations on `float`s, those on `double`s,
//! and then for each of its own parameters the bytes read and the bytes written. Both arms of a `?:` count. A helper
//! counts as all its statements, with each loop's trips if they are a constant, and as one element for each array that it
//! reaches. What all lanes do alike, outside the inner loops, is not counted.

use std::collections::BTreeMap;
use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::{AccessKind, Frame, LoopHeader, Pointers, Root, helpers_of};
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::query::{byte_size, involves_lanes, is_innermost_loop};
use okl_ir::source::Span;
use okl_ir::tree::{
    AtomicOp, Body, Callee, Expr, ExprKind, FunctionId, Kernel, Loop, Program, Stmt, StmtKind, SubKernel, Type, VarId,
};
use rustc_hash::FxHashMap;

/// The amount to add to each count, by its position.
type Work = BTreeMap<usize, u64>;

pub fn add_parameter_for_counts(program: &mut Program, kernel: &mut Kernel) {
    let ty = Type::from(Scalar::U64).pointer().requalified(|qualifiers| qualifiers.restrict = true);
    let counts = program.local("counts", ty, kernel.span);
    kernel.parameters.insert(0, counts);
    kernel.signature.insert(0, counts);
}

/// `parameters` start with the one for the counts.
pub fn count_work(program: &mut Program, pointers: &Pointers, parameters: &[VarId], sub_kernel: &mut SubKernel) {
    let mut helpers = FxHashMap::default();
    for helper in helpers_of(program, &sub_kernel.body) {
        let work = operations_of_body(program, &helpers, program.body_of(helper));
        helpers.insert(helper, work);
    }
    let mut counter = Counter { program, pointers, parameters, helpers, totals: BTreeMap::new() };
    if !sub_kernel.body.iter().any(involves_lanes) {
        return counter.lane(&mut sub_kernel.body, sub_kernel.span);
    }
    sub_kernel.body.rewrite_stmts(&mut |stmt| {
        let span = stmt.span;
        if is_innermost_loop(stmt) || matches!(stmt.kind, StmtKind::Once(_)) {
            for body in stmt.bodies_mut() {
                counter.lane(body, span);
            }
        }
    });
}

struct Counter<'a> {
    program: &'a mut Program,
    pointers: &'a Pointers,
    parameters: &'a [VarId],
    helpers: FxHashMap<FunctionId, [u64; 2]>,
    /// The variables in which the current lane keeps its counts, by their positions.
    totals: BTreeMap<usize, VarId>,
}

impl Counter<'_> {
    /// Counts the work of code that one lane runs.
    fn lane(&mut self, body: &mut Vec<Stmt>, span: Span) {
        self.statements(body);
        let mut counted = mem::take(body);
        if counted.iter().any(Stmt::continues) {
            counted = vec![Loop::one_trip(counted).into_stmt(span)];
        }
        let mut sums = Vec::new();
        for (position, total) in mem::take(&mut self.totals) {
            body.push(Stmt::declare(total, Some(Expr::int(0).cast(Scalar::U64)), span));
            let place = self.program.use_of(self.parameters[0]).index(Expr::int(position as i128));
            let arguments = vec![self.program.address_of(place), self.program.use_of(total)];
            let sum = ExprKind::Call(Callee::Atomic(AtomicOp::Binary(BinaryOp::Add)), arguments);
            sums.push(Expr::new(sum, Scalar::U64.into(), span).into_stmt());
        }
        body.push(Stmt::new(StmtKind::Block(counted), span));
        body.append(&mut sums);
    }

    fn statements(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            for (position, amount) in self.work_of(&stmt).into_iter().filter(|&(_, amount)| amount > 0) {
                let new_total = || self.program.local("count", Scalar::U64.into(), stmt.span);
                let total = *self.totals.entry(position).or_insert_with(new_total);
                body.push(self.program.use_of(total).update(BinaryOp::Add, Expr::int(amount.into())).into_stmt());
            }
            if let StmtKind::Loop(serial) = &mut stmt.kind {
                self.statements(&mut serial.body);
            } else {
                for inner in stmt.bodies_mut() {
                    self.statements(inner);
                }
            }
            body.push(stmt);
        }
    }

    /// The work of the statement's own expressions.
    fn work_of(&self, stmt: &Stmt) -> Work {
        let program = &*self.program;
        let mut work = Work::from_iter(operations(program, &self.helpers, stmt).into_iter().enumerate());
        self.pointers.own_accesses(program, Frame::KERNEL, stmt, &mut |access| {
            let Root::Argument(parameter) = access.root else { return };
            let Some(number) = self.parameters.iter().position(|&known| known == parameter) else { return };
            let ty = access.place.map(|place| &place.ty).or(program[parameter].ty.pointee());
            let bytes = ty.map_or(0, |ty| byte_size(program, ty));
            if access.kind != AccessKind::Write {
                *work.entry(2 * number).or_default() += bytes;
            }
            if access.writes() {
                *work.entry(2 * number + 1).or_default() += bytes;
            }
        });
        work
    }
}

/// The operations on `float`s and on `double`s in the statement's own expressions.
fn operations(program: &Program, helpers: &FxHashMap<FunctionId, [u64; 2]>, stmt: &Stmt) -> [u64; 2] {
    let mut counts = [0_u64; 2];
    let mut count = |expr: &Expr| {
        let (ty, amount) = match &expr.kind {
            ExprKind::Binary(op, ..)
                if !op.is_comparison() && *op != BinaryOp::Comma && program.fold(expr).is_none() =>
            {
                (&expr.ty, 1)
            }
            ExprKind::Assign(Some(_), _, value) => (&value.ty, 1),
            ExprKind::Call(Callee::Math(Math::Fma), _) => (&expr.ty, 2),
            ExprKind::Call(Callee::Math(_) | Callee::Atomic(_), _) => (&expr.ty, 1),
            ExprKind::Call(Callee::Function(helper), _) => {
                return add(&mut counts, helpers.get(helper).copied().unwrap_or_default(), 1);
            }
            _ => return,
        };
        match ty.scalar() {
            Some(Scalar::F32) => add(&mut counts, [amount, 0], 1),
            Some(Scalar::F64) => add(&mut counts, [0, amount], 1),
            _ => {}
        }
    };
    for expr in stmt.exprs() {
        expr.walk(&mut count);
    }
    counts
}

fn operations_of_body(program: &Program, helpers: &FxHashMap<FunctionId, [u64; 2]>, body: &[Stmt]) -> [u64; 2] {
    let mut counts = [0; 2];
    for stmt in body {
        add(&mut counts, operations(program, helpers, stmt), 1);
        let mut trips = 1;
        if let StmtKind::Loop(serial) = &stmt.kind {
            trips = LoopHeader::of(program, serial).and_then(|header| header.trips(program)).unwrap_or(1);
        }
        for inner in stmt.bodies() {
            add(&mut counts, operations_of_body(program, helpers, inner), trips);
        }
    }
    counts
}

fn add(counts: &mut [u64; 2], more: [u64; 2], times: u64) {
    for (count, more) in counts.iter_mut().zip(more) {
        *count = count.saturating_add(more.saturating_mul(times)).min(1 << 60);
    }
}
