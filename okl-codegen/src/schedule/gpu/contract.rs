//! Decides which multiplications are fused with additions, so that the back end's compiler does not.
//!
//! ```text
//! y = a * x + b * y;             y = fma(a, x, b * y);
//! const double p = u * v;   =>   const double p = Unfused(u * v);
//! z = p - w;                     z = fma(u, v, -w);
//! ```
//!
//! CUDA's and HIP's compilers fuse across statements, and choose between two products by how often each is used. A
//! schedule changes that, and so would change the last bit of a result. Here the choice follows from the source alone:
//! a sum takes in its left product, or else its right, or else one that a constant holds. No other product is fused.
//!
//! The exception is a helper that only returns products, as those of vectors do. It is left to the compiler, which alone
//! can fuse it, and a sub-kernel that calls one gets no schedule that could change how.

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::helpers_of;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp::{self, Add, Div, Mul, Sub};
use okl_ir::operator::UnaryOp::Minus;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, Intrinsic, Program, Stmt, StmtKind, Storage, SubKernel, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

const MAX_CALL_DEPTH: usize = 48;

pub fn settle_contractions(program: &mut Program, sub_kernels: &mut [SubKernel]) {
    let mut settled = FxHashSet::default();
    for sub_kernel in sub_kernels {
        for helper in helpers_of(program, &sub_kernel.body) {
            if settled.insert(helper)
                && let Some(mut body) = program[helper].body.clone().filter(|body| !only_returns_products(body))
            {
                settle(program, &mut body);
                program[helper].body = Some(body);
            }
        }
        settle(program, &mut sub_kernel.body);
    }
}

/// Whether the compiler still has a say in how `body` rounds.
pub fn leaves_contractions_open(program: &Program, body: &[Stmt]) -> bool {
    helpers_of(program, body).into_iter().any(|helper| only_returns_products(program.body_of(helper)))
}

fn only_returns_products(body: &[Stmt]) -> bool {
    let [Stmt { kind: StmtKind::Return(Some(value)), .. }] = body else { return false };
    is_product(value) || value.parts().is_some_and(|mut parts| parts.any(|(_, part)| is_product(part)))
}

fn is_real(expr: &Expr) -> bool {
    expr.ty.scalar().is_some_and(Scalar::is_float)
}

/// `expr` without its leading minus signs, and whether they change its sign.
fn unsigned(expr: &Expr) -> (&Expr, bool) {
    let ExprKind::Unary(Minus, inner) = &expr.kind else { return (expr, false) };
    let (magnitude, is_negated) = unsigned(inner);
    (magnitude, !is_negated)
}

pub fn is_product(expr: &Expr) -> bool {
    is_real(expr) && matches!(unsigned(expr).0.kind, ExprKind::Binary(Mul, ..))
}

fn negated_if(is_negated: bool, expr: Expr) -> Expr {
    if is_negated { expr.unary(Minus) } else { expr }
}

pub fn settle(program: &mut Program, body: &mut Vec<Stmt>) {
    let mut written = FxHashSet::default();
    let mut addends = FxHashSet::default();
    body.walk_exprs(&mut |expr| {
        written.extend(expr.written_variable());
        if let ExprKind::Call(Callee::Foreign(_) | Callee::ForeignMethod(_), arguments) = &expr.kind {
            // It may take them by reference.
            written.extend(arguments.iter().filter_map(Expr::variable));
        }
        let is_sum = matches!(expr.kind, ExprKind::Binary(Add | Sub, ..) | ExprKind::Assign(Some(Add | Sub), ..));
        if is_sum && !expr.operands().any(is_product) {
            addends.extend(expr.operands().filter_map(|operand| unsigned(operand).0.variable()));
        }
    });
    body.walk_stmts(&mut |stmt| {
        if let StmtKind::Asm(asm) = &stmt.kind {
            written.extend(asm.operands.iter().filter_map(Expr::variable));
        }
    });
    let mut settler = Settler {
        program,
        written,
        addends,
        products: FxHashMap::default(),
        library_results: FxHashSet::default(),
        partial_sums: Vec::new(),
    };
    settler.body(body);
}

fn call_depth(expr: &Expr) -> usize {
    expr.operands().map(call_depth).max().unwrap_or(0) + usize::from(matches!(expr.kind, ExprKind::Call(..)))
}

struct Settler<'a> {
    program: &'a mut Program,
    /// The variables that are assigned after their declarations.
    written: FxHashSet<VarId>,
    /// The variables that are a term of some sum which has no product of its own.
    addends: FxHashSet<VarId>,
    /// The factors of each constant that holds a product. They are constants too.
    products: FxHashMap<VarId, [Expr; 2]>,
    /// The variables that start with the result of a division or a math function.
    library_results: FxHashSet<VarId>,
    /// The declarations that the current statement needs before it.
    partial_sums: Vec<Stmt>,
}

impl Settler<'_> {
    fn body(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            if let StmtKind::Declare(variable, Some(value)) = &mut stmt.kind {
                self.learn(*variable, value, body);
            }
            for expr in stmt.exprs_mut() {
                self.expr(expr, true);
            }
            if let StmtKind::Loop(serial) = &mut stmt.kind {
                serial.init.rewrite_roots(&mut |expr| self.expr(expr, true));
            }
            body.append(&mut self.partial_sums);
            if let StmtKind::Loop(serial) = &mut stmt.kind {
                self.body(&mut serial.body);
            } else {
                for inner in stmt.bodies_mut() {
                    self.body(inner);
                }
            }
            body.push(stmt);
        }
    }

    /// Takes note of a declaration. `before` receives the constants that its factors need.
    fn learn(&mut self, variable: VarId, value: &mut Expr, before: &mut Vec<Stmt>) {
        // Fission declares a variable once in each of its loops.
        self.products.remove(&variable);
        if self.may_end_in_product(value) {
            self.library_results.insert(variable);
        }
        let is_wanted = self.addends.contains(&variable) && self.is_constant(variable) && is_real(value);
        if !is_wanted || self.program.fold(value).is_some() {
            return;
        }
        let ExprKind::Binary(Mul, left, right) = &mut value.kind else { return };
        for factor in [&mut **left, &mut **right] {
            let leaf = factor.unconverted();
            if leaf.literal().is_none() && !leaf.variable().is_some_and(|variable| self.is_constant(variable)) {
                let span = factor.span;
                let constant = self.program.local("factor", factor.ty.unqualified().constant(), span);
                self.expr(factor, false);
                before.append(&mut self.partial_sums);
                before.push(Stmt::declare(constant, Some(mem::replace(factor, self.program.use_of(constant))), span));
            }
        }
        self.products.insert(variable, [(**left).clone(), (**right).clone()]);
    }

    fn is_constant(&self, id: VarId) -> bool {
        let variable = &self.program[id];
        let is_only_named = !variable.address_taken && !variable.ty.qualifiers.volatile;
        variable.storage == Storage::Private && is_only_named && !self.written.contains(&id)
    }

    /// `may_be_added` says whether the value may reach a sum just as it is.
    fn expr(&mut self, expr: &mut Expr, may_be_added: bool) {
        self.spell_out_update(expr);
        let is_open = is_real(expr) && self.program.fold(expr).is_none();
        let span = expr.span;
        match &mut expr.kind {
            ExprKind::Binary(op @ (Add | Sub), left, right) if is_open => {
                *expr = self.sum(*op, left.take(), right.take()).at(span);
            }
            ExprKind::Binary(op, left, right) if matches!(op, Mul | Div) || op.is_comparison() => {
                self.expr(left, false);
                self.expr(right, false);
                if is_open && *op == Mul && may_be_added {
                    *expr = Intrinsic::Unfused(Mul).call(vec![left.take(), right.take()]).at(span);
                }
            }
            ExprKind::Unary(Minus, operand) => self.expr(operand, may_be_added),
            _ => {
                let is_folded = is_real(expr) && !is_open;
                for operand in expr.operands_mut().filter(|_| !is_folded) {
                    self.expr(operand, true);
                }
            }
        }
    }

    /// Makes `x op= y` into `x = x op y`, where the operation must be settled and `x` can be named twice.
    fn spell_out_update(&self, expr: &mut Expr) {
        let ExprKind::Assign(Some(op @ (Add | Sub | Mul)), place, value) = &expr.kind else { return };
        let needs_settling = *op == Mul || self.factors(value).is_some() || self.may_end_in_product(value);
        if needs_settling && is_real(place) && is_real(value) && self.program.is_pure(place) {
            let operation = (**place).clone().binary(*op, (**value).clone());
            *expr = (**place).clone().assign(operation).at(expr.span);
        }
    }

    fn sum(&mut self, op: BinaryOp, mut left: Expr, mut right: Expr) -> Expr {
        let is_direct = |term: &Expr| is_product(term) && self.program.fold(term).is_none();
        let takes_left = is_direct(&left) || !is_direct(&right) && self.factors(&left).is_some();
        let fused = if takes_left {
            self.factors(&left).map(|[a, b]| [a, b, negated_if(op == Sub, right.take())])
        } else {
            self.factors(&right).map(|[a, b]| [negated_if(op == Sub, a), b, left.take()])
        };
        if let Some([mut a, mut b, mut addend]) = fused {
            for argument in [&mut a, &mut b, &mut addend] {
                self.expr(argument, false);
            }
            let ty = a.ty.unqualified();
            let fma =
                |addend| Expr::new(ExprKind::Call(Callee::Math(Math::Fma), vec![a, b, addend]), ty, Default::default());
            return self.continue_sum(addend, fma);
        }

        let must_stay_apart = self.may_end_in_product(&left) || self.may_end_in_product(&right);
        self.expr(&mut left, true);
        self.expr(&mut right, true);
        if must_stay_apart {
            return self.continue_sum(left, |left| Intrinsic::Unfused(op).call(vec![left, right]));
        }
        self.continue_sum(left, |left| left.binary(op, right))
    }

    /// Gives `add(so_far)`. A long sum becomes `t = ..., u = fma(a, b, t), ...`, since compilers limit the nesting of calls.
    fn continue_sum(&mut self, mut so_far: Expr, add: impl FnOnce(Expr) -> Expr) -> Expr {
        let mut earlier = None;
        if let ExprKind::Binary(BinaryOp::Comma, first, last) = &mut so_far.kind {
            earlier = Some(first.take());
            so_far = last.take();
        }
        if call_depth(&so_far) >= MAX_CALL_DEPTH {
            let span = so_far.span;
            let variable = self.program.local("sum", so_far.ty.unqualified(), span);
            self.partial_sums.push(Stmt::declare(variable, None, span));
            let assignment =
                self.program.use_of(variable).assign(mem::replace(&mut so_far, self.program.use_of(variable)));
            earlier = earlier.into_iter().chain([assignment]).reduce(Expr::then);
        }
        match earlier {
            Some(earlier) => earlier.then(add(so_far)),
            None => add(so_far),
        }
    }

    /// The factors of a product, or of the one that a constant holds.
    fn factors(&self, term: &Expr) -> Option<[Expr; 2]> {
        let (magnitude, is_negated) = unsigned(term);
        let [a, b] = match &magnitude.kind {
            ExprKind::Binary(Mul, a, b) if self.program.fold(term).is_none() => [(**a).clone(), (**b).clone()],
            ExprKind::Variable(variable) => self.products.get(variable)?.clone(),
            _ => return None,
        };
        Some([negated_if(is_negated, a), b])
    }

    /// Whether the last step of `term` may be a multiplication that the compiler adds, as in its code for `exp`.
    fn may_end_in_product(&self, term: &Expr) -> bool {
        match &unsigned(term).0.kind {
            ExprKind::Variable(variable) => self.library_results.contains(variable),
            ExprKind::Binary(Div, ..) => is_real(term) && self.program.fold(term).is_none(),
            ExprKind::Call(Callee::Math(math), _) => {
                is_real(term) && !matches!(math, Math::Fma | Math::Min | Math::Max | Math::Fmin | Math::Fmax)
            }
            _ => false,
        }
    }
}
