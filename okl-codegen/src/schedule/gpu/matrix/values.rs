//! Symbolic execution: what a lane's variables hold, in terms that any other thread could evaluate too.

use okl_ir::operator::UnaryOp;
use okl_ir::query::{addressed_arrays, node_count};
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, SubKernel, TypeKind, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Symbols;
use crate::schedule::gpu::ranges::Ranges;

/// Without a bound, values that use one another would grow exponentially.
const MAX_NODES: usize = 256;
/// The longest array whose initialiser is followed.
const MAX_ELEMENTS: u64 = 32;

/// A private variable, with the indices of one element if it is an array.
pub type Place = (VarId, Vec<i128>);

/// The places whose values are known.
pub type Values = FxHashMap<Place, Expr>;

pub struct Evaluator {
    ranges: Ranges,
    /// The symbol that stands for each counter of an inner loop.
    counters: FxHashMap<VarId, VarId>,
    /// The parameters and the counters of the grid, which keep their values.
    inputs: FxHashSet<VarId>,
    addressed: FxHashSet<VarId>,
}

impl Evaluator {
    pub fn new(program: &Program, sub_kernel: &SubKernel, symbols: Symbols) -> Self {
        let mut counters = FxHashMap::default();
        sub_kernel.body.walk_stmts(&mut |stmt| {
            if let Some(counted) = stmt.counted().filter(|counted| !counted.strided) {
                counters.insert(counted.counter, symbols.lane[counted.axis()]);
            }
        });
        let mut inputs = FxHashSet::from_iter(sub_kernel.captures.iter().map(|capture| capture.variable));
        inputs.extend(sub_kernel.grid.iter().map(|outer| outer.counter));
        inputs.retain(|&input| !program[input].address_taken);
        sub_kernel.body.walk_exprs(&mut |expr| {
            if let Some(written) = expr.written_place().and_then(Expr::whole_variable) {
                inputs.remove(&written);
            }
        });
        let addressed = addressed_arrays(&sub_kernel.body);
        Self { ranges: Ranges::of(program, sub_kernel), counters, inputs, addressed }
    }

    /// `expr` in terms of symbols, inputs and memory, if it only computes a value and that is known.
    pub fn evaluate(&self, program: &Program, values: &Values, expr: &Expr) -> Option<Expr> {
        if expr.ty.qualifiers.volatile {
            return None;
        }
        if let Some(variable) = expr.whole_variable()
            && program[variable].storage.is_of_one_lane()
            && !self.inputs.contains(&variable)
        {
            return self.value_of_private(program, values, expr, variable);
        }
        let only_computes = match &expr.kind {
            ExprKind::Unary(op, _) => !op.writes() && *op != UnaryOp::Address,
            ExprKind::Call(callee, _) => callee.is_pure_builtin(),
            ExprKind::Literal(..) | ExprKind::Variable(_) | ExprKind::Binary(..) | ExprKind::Conditional(..) => true,
            ExprKind::Index(..) | ExprKind::Member(..) | ExprKind::Convert(_) | ExprKind::Cast(_) => true,
            _ => false,
        };
        if !only_computes {
            return None;
        }
        let mut value = expr.clone();
        for operand in value.operands_mut() {
            *operand = self.evaluate(program, values, operand)?;
        }
        Some(value).filter(|value| node_count(value) <= MAX_NODES)
    }

    fn value_of_private(&self, program: &Program, values: &Values, expr: &Expr, variable: VarId) -> Option<Expr> {
        if let Some(&symbol) = self.counters.get(&variable) {
            return Some(program.use_of(symbol).convert(expr.ty.clone()));
        }
        if let Some(value) = values.get(&self.place(program, values, expr)?) {
            return Some(value.clone());
        }
        // It was set before these lanes began, as an `@exclusive` variable is.
        let definition = self.ranges.resolve(expr);
        if expr.variable().is_none() || definition == *expr {
            return None;
        }
        self.evaluate(program, values, &definition)
    }

    /// The place that `expr` names, if no pointer can reach it.
    fn place(&self, program: &Program, values: &Values, expr: &Expr) -> Option<Place> {
        if let ExprKind::Index(array, index) = &expr.kind
            && array.ty.is_array()
        {
            let (variable, mut indices) = self.place(program, values, array)?;
            let index = program.fold_integer(&self.evaluate(program, values, index)?)?;
            let TypeKind::Array(_, Some(length)) = array.ty.kind else { return None };
            indices.push(index);
            return (0..i128::from(length)).contains(&index).then_some((variable, indices));
        }
        let variable = expr.variable()?;
        let is_reachable = program[variable].address_taken || self.addressed.contains(&variable);
        (program[variable].storage.is_of_one_lane() && !is_reachable).then_some((variable, Vec::new()))
    }

    /// Takes note that `target` now holds `value`, and says whether both were understood.
    pub fn assign(&self, program: &Program, values: &mut Values, target: &Expr, value: &Expr) -> bool {
        if let (TypeKind::Array(element, Some(length @ ..=MAX_ELEMENTS)), ExprKind::List(first)) =
            (&target.ty.kind, &value.kind)
            && !element.is_aggregate()
        {
            let zero = program.zero(element);
            return (0..*length).all(|index| {
                let element = target.clone().index(Expr::int(index.into()));
                self.assign(program, values, &element, first.get(index as usize).unwrap_or(&zero))
            });
        }
        if target.ty.is_aggregate() {
            return false;
        }
        let (Some(place), Some(value)) = (self.place(program, values, target), self.evaluate(program, values, value))
        else {
            return false;
        };
        values.insert(place, value);
        true
    }
}

/// The variables that `stmt` declares or writes. It is `None` if it may jump, or do what another lane could see.
pub fn private_writes(program: &Program, stmt: &Stmt) -> Option<Vec<VarId>> {
    let mut written = stmt.as_body().declarations();
    let has_other_effect = stmt.as_body().any_expr(&mut |expr| match expr.written_place() {
        Some(place) => {
            let variable = place.whole_variable().filter(|&variable| program[variable].storage.is_of_one_lane());
            written.extend(variable);
            variable.is_none()
        }
        None => matches!(expr.kind, ExprKind::Call(..)) && !program.is_pure(expr),
    });
    (!has_other_effect && !stmt.jumps()).then_some(written)
}
