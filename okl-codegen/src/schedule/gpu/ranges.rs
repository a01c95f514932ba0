//! What the integers of a lowered sub-kernel equal, and the ranges that they stay in.

use okl_ir::analysis::{Interval, LoopHeader};
use okl_ir::query::{MAX_DEFINITION_NODES, node_count};
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, Storage, SubKernel, VarId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Ranges {
    /// How many expressions write each variable.
    writes: FxHashMap<VarId, usize>,
    /// For each variable that gets just one value: that value, in terms of variables that have no entry here.
    definitions: FxHashMap<VarId, Expr>,
    /// The ranges of those variables, of the inner loops' counters, and of the iterators of counting loops.
    ranges: FxHashMap<VarId, Interval>,
    /// The declarations that have been met, by their variables: how many, and whether one has an initialiser.
    declarations: FxHashMap<VarId, (usize, bool)>,
}

impl Ranges {
    pub fn of(program: &Program, sub_kernel: &SubKernel) -> Self {
        let mut ranges = Self::default();
        sub_kernel.body.walk_exprs(&mut |expr| {
            if let Some(variable) = expr.written_variable() {
                *ranges.writes.entry(variable).or_default() += 1;
            }
            if let Some(variable) = expr.variable()
                && let Some(constant) = &program[variable].constant
            {
                ranges.define(program, variable, constant);
            }
        });
        sub_kernel.body.walk_stmts(&mut |stmt| {
            if let Some(variable) = stmt.declared() {
                let (count, has_value) = ranges.declarations.entry(variable).or_default();
                *count += 1;
                *has_value |= !matches!(stmt.kind, StmtKind::Declare(_, None));
            }
        });
        for outer in &sub_kernel.grid {
            ranges.learn_counter(outer.counter, &outer.count);
        }
        ranges.learn(program, &sub_kernel.body, false);
        ranges
    }

    /// The range of a variable that keeps its value for as long as an `if` that tests it runs.
    pub fn of_variable(&self, variable: VarId) -> Option<Interval> {
        self.ranges.get(&variable).copied()
    }

    pub fn of_expr(&self, expr: &Expr) -> Interval {
        Interval::of(expr, &|variable| self.of_variable(variable))
    }

    /// `expr` with definitions in place of their variables.
    pub fn resolve(&self, expr: &Expr) -> Expr {
        let mut resolved = expr.clone();
        resolved.rewrite(&mut |part| {
            if let Some(value) = part.variable().and_then(|variable| self.definitions.get(&variable)) {
                *part = value.clone();
            }
        });
        resolved
    }

    /// `is_repeated` says whether a lane may run `body` more than once.
    fn learn(&mut self, program: &Program, body: &[Stmt], is_repeated: bool) {
        for stmt in body {
            match &stmt.kind {
                StmtKind::Declare(variable, Some(value)) if !self.writes.contains_key(variable) => {
                    self.define(program, *variable, value);
                }
                // This is how an `@exclusive` variable gets its value. To read it before that is undefined.
                StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. }) if !is_repeated => {
                    if let Some(variable) = target.variable().filter(|&variable| self.has_one_assignment(variable)) {
                        self.define(program, variable, value);
                    }
                }
                StmtKind::Counted(counted) => {
                    self.learn_counter(counted.counter, &counted.count);
                    self.learn(program, &counted.body, is_repeated || counted.strided);
                }
                StmtKind::Loop(serial) => {
                    if let Some(header) = LoopHeader::of(program, serial) {
                        self.learn_iterator(program, &header);
                    }
                    self.learn(program, &serial.body, true);
                }
                _ => {
                    for inner in stmt.bodies() {
                        self.learn(program, inner, is_repeated);
                    }
                }
            }
        }
    }

    fn has_one_assignment(&self, variable: VarId) -> bool {
        self.writes.get(&variable) == Some(&1) && self.declarations.get(&variable) == Some(&(1, false))
    }

    fn is_declared_once(&self, variable: VarId) -> bool {
        self.declarations.get(&variable).is_none_or(|&(count, _)| count == 1)
    }

    fn define(&mut self, program: &Program, variable: VarId, value: &Expr) {
        let is_plain_integer = value.ty.is_integer() && program[variable].storage != Storage::Shared;
        if !is_plain_integer || program[variable].address_taken || !self.is_declared_once(variable) {
            return;
        }
        if value.mentions(variable) {
            return;
        }
        self.ranges.insert(variable, self.of_expr(value));
        let value = self.resolve(value);
        let may_change = |part: &Expr| match part.kind {
            ExprKind::Variable(used) if program[used].storage == Storage::Shared => true,
            ExprKind::Variable(used) if !self.ranges.contains_key(&used) => self.declarations.contains_key(&used),
            _ => part.is_indirection() || matches!(part.kind, ExprKind::Call(..) | ExprKind::Index(..)),
        };
        if node_count(&value) <= MAX_DEFINITION_NODES && !value.any(&mut |part| may_change(part)) {
            self.definitions.insert(variable, value);
        }
    }

    fn learn_counter(&mut self, counter: VarId, count: &Expr) {
        let high = self.of_expr(count).high.saturating_sub(1).max(0);
        // Fission gives several loops one counter.
        let range = self.ranges.entry(counter).or_insert(Interval { low: 0, high });
        range.high = range.high.max(high);
    }

    fn learn_iterator(&mut self, program: &Program, header: &LoopHeader<'_>) {
        let is_signed = header.bound.ty.scalar().is_some_and(|scalar| scalar.is_signed());
        let has_own_type = header.bound.ty.scalar() == program[header.iterator].ty.scalar();
        let is_only_stepped = self.writes.get(&header.iterator) == Some(&1) && self.is_declared_once(header.iterator);
        if !is_signed || !has_own_type || !is_only_stepped || self.of_expr(&header.step).low < 0 {
            return;
        }
        let low = self.of_expr(header.start).low;
        let high = self.of_expr(header.bound).high - i128::from(!header.is_inclusive);
        self.ranges.insert(header.iterator, Interval { low, high: high.max(low) });
    }
}
