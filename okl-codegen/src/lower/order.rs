//! Fixes the order of evaluation, which C and C++ leave to the compiler in many places.
//!
//! ```text
//! out[0] = digits(draw(state), draw(state));   =>   int earlier;
//!                                                   earlier = draw(state);
//!                                                   out[0] = digits(earlier, draw(state));
//! ```
//!
//! Arguments, operands and the elements of a list are evaluated from left to right. An assignment evaluates its value
//! before its place, as in C++17. A value is saved in a variable only if its effects conflict with those of something
//! later, so all other code stays as it was written. Where no statement can go before the expression, as in a loop's
//! condition or behind `&&`, the comma operator does the saving.

use std::mem;

use okl_ir::analysis::{Effects, Origins, callees_first};
use okl_ir::operator::BinaryOp;
use okl_ir::tree::{AtomicOp, Body, Callee, Expr, ExprKind, FunctionId, Program, Stmt, StmtKind};
use rustc_hash::FxHashSet;

/// Rewrites `kernels` and the helpers that they reach. It runs before inlining, which moves calls out of expressions.
pub fn order_evaluation(program: &mut Program, kernels: &[FunctionId]) {
    let mut seen = FxHashSet::default();
    let mut rewritten = Vec::new();
    for function in callees_first(program, kernels.to_vec(), &mut |function| seen.insert(function)) {
        if !program.body_of(function).any_stmt(&mut |stmt| stmt.exprs().any(may_need_order)) {
            continue;
        }
        let mut body = program.body_of(function).to_vec();
        let origins = Origins::of(program, function);
        Sequencer { program, origins, declarations: Vec::new() }.body(&mut body);
        rewritten.push((function, body));
    }
    // Changing a function drops the summaries of effects, so that waits until none is needed.
    for (function, body) in rewritten {
        program[function].body = Some(body);
    }
}

/// A cheap test that rules out most expressions: whether anything below the outermost operation may have an effect.
fn may_need_order(expr: &Expr) -> bool {
    let mut may_have_effect = |part: &Expr| match &part.kind {
        ExprKind::Call(Callee::Math(_), arguments) => arguments.iter().any(|argument| argument.ty.is_pointer()),
        ExprKind::Call(..) => true,
        _ => part.written_place().is_some(),
    };
    expr.operands().any(|operand| operand.any(&mut may_have_effect))
}

struct Sequencer<'a> {
    program: &'a mut Program,
    origins: Origins,
    /// The declarations of the variables that the current statement saves values in.
    declarations: Vec<Stmt>,
}

/// An expression whose order has been fixed.
#[derive(Default)]
struct Sequenced {
    /// The assignments that were taken out of it, and must run just before it.
    saves: Vec<Expr>,
    /// The effects of the expression together with its saves.
    effects: Effects,
}

impl Sequencer<'_> {
    fn body(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            let mut before = self.statement(&mut stmt);
            if before.is_empty() || matches!(stmt.kind, StmtKind::Declare(..)) {
                body.append(&mut before);
                body.push(stmt);
            } else {
                let span = stmt.span;
                before.push(stmt);
                body.push(Stmt::new(StmtKind::Block(before), span));
            }
        }
    }

    /// Gives the statements that must go before `stmt`.
    fn statement(&mut self, stmt: &mut Stmt) -> Vec<Stmt> {
        let mut before = Vec::new();
        if let StmtKind::Loop(serial) = &mut stmt.kind {
            for init in &mut serial.init {
                before.extend(self.statement(init));
            }
            self.body(&mut serial.body);
        } else {
            for inner in stmt.bodies_mut() {
                self.body(inner);
            }
        }

        let is_repeated = matches!(stmt.kind, StmtKind::Loop(_));
        let declared = stmt.declared();
        let mut saves = Vec::new();
        for (position, expr) in stmt.exprs_mut().enumerate() {
            if !may_need_order(expr) {
                continue;
            }
            // Nothing that names a variable can go before its declaration.
            let names_itself = declared.is_some_and(|variable| expr.mentions(variable));
            if position == 0 && !is_repeated && !names_itself {
                saves = self.expr(expr).saves;
            } else {
                self.in_place(expr);
            }
        }
        before.append(&mut self.declarations);
        before.extend(saves.into_iter().map(Expr::into_stmt));
        before
    }

    /// Fixes the order within `expr` by comma operators, and gives its effects.
    fn in_place(&mut self, expr: &mut Expr) -> Effects {
        if expr.ty.is_array() {
            // An array's initialiser must stay a braced list.
            return self.each_in_place(expr.operands_mut());
        }
        let Sequenced { saves, effects } = self.expr(expr);
        if let Some(saves) = saves.into_iter().reduce(Expr::then) {
            *expr = saves.then(expr.take());
        }
        effects
    }

    fn each_in_place<'e>(&mut self, exprs: impl Iterator<Item = &'e mut Expr>) -> Effects {
        let mut effects = Effects::default();
        for expr in exprs {
            effects.merge(self.in_place(expr));
        }
        effects
    }

    fn expr(&mut self, expr: &mut Expr) -> Sequenced {
        match &mut expr.kind {
            ExprKind::Conditional(first, then, otherwise) => {
                let mut sequenced = self.expr(first);
                sequenced.effects.merge(self.each_in_place([&mut **then, &mut **otherwise].into_iter()));
                sequenced
            }
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Comma, first, second) => {
                let mut sequenced = self.expr(first);
                sequenced.effects.merge(self.in_place(second));
                sequenced
            }
            _ => self.unsequenced(expr),
        }
    }

    /// Fixes the order of an operation whose inputs C may evaluate in any order.
    fn unsequenced(&mut self, expr: &mut Expr) -> Sequenced {
        let own = self.origins.own_effects(self.program, expr);
        let is_assignment = self.is_assignment(expr);
        let on_target = match &expr.kind {
            // In `i = i++` the two stores conflict.
            ExprKind::Assign(_, target, value) if assigns_variable(value, target) => own.clone(),
            ExprKind::Assign(..) => own.only_reads(),
            _ => Effects::default(),
        };
        // Foreign code may take a place by reference, so it must not be given a copy.
        let keeps_places = expr.is_foreign();
        let mut operands = expr.inputs_by_operand();
        if is_assignment {
            operands.reverse();
        }
        let value_inputs = if is_assignment { operands[0].len() } else { 0 };

        // From the last input to the first, so that each meets the effects of all that follow it.
        let mut later = Effects::default();
        let mut saves_by_input = Vec::new();
        let inputs: Vec<_> = operands.into_iter().flatten().collect();
        for (position, input) in inputs.into_iter().enumerate().rev() {
            let Sequenced { mut saves, effects } = self.expr(input);
            let conflicts = effects.conflicts_with(&later, self.program)
                || position < value_inputs && effects.conflicts_with(&on_target, self.program);
            let can_be_saved = !(input.ty.is_opaque() || input.ty.is_void() || keeps_places && input.is_place());
            if conflicts && can_be_saved {
                saves.push(self.save(input));
            }
            later.merge(effects);
            saves_by_input.push(saves);
        }

        let mut saves = saves_by_input.pop().unwrap_or_default();
        saves.extend(saves_by_input.into_iter().rev().flatten());
        later.merge(own);
        Sequenced { saves, effects: later }
    }

    /// Whether `expr` has a place and a value as its two operands, of which the value is evaluated first.
    fn is_assignment(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Assign(..) => true,
            ExprKind::Call(Callee::Atomic(op), _) => *op != AtomicOp::CompareExchange,
            ExprKind::Call(Callee::Function(helper), arguments) => {
                arguments.len() == 2 && self.program[*helper].is_assignment_operator()
            }
            _ => false,
        }
    }

    /// Replaces `value` with a new variable, and gives the assignment to it.
    fn save(&mut self, value: &mut Expr) -> Expr {
        if value.ty.scalar().is_none() {
            // The value may point at a temporary, which would not outlive the assignment.
            value.rewrite(&mut |part| self.prolong_temporary(part));
        }
        let variable = self.new_variable("earlier", value);
        variable.clone().assign(mem::replace(value, variable))
    }

    fn prolong_temporary(&mut self, pointer: &mut Expr) {
        if let ExprKind::Temporary(value) = &mut pointer.kind
            && !value.ty.is_opaque()
        {
            let variable = self.new_variable("temporary", value);
            let assignment = variable.clone().assign(value.take());
            *pointer = assignment.then(self.program.address_of(variable).convert(pointer.ty.clone()));
        }
    }

    /// A use of a new variable that can hold `value`. It has no initialiser, so that a jump may pass it.
    fn new_variable(&mut self, name: &str, value: &Expr) -> Expr {
        self.program.make_assignable(&value.ty);
        let variable = self.program.local(name, value.ty.unqualified(), value.span);
        self.declarations.push(Stmt::declare(variable, None, value.span));
        self.program.use_of(variable)
    }
}

/// Whether `target` is a variable that `value` itself assigns or steps.
fn assigns_variable(value: &Expr, target: &Expr) -> bool {
    target.variable().is_some() && value.any(&mut |part| part.written_place() == Some(target))
}
