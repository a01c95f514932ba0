//! Side effects: what evaluating an expression may read and write, with all that the helpers in it do.
//!
//! This analysis needs no kernel, so the front end can ask it too. Each function is summarised once, in terms of its
//! parameters. The [`Program`] keeps the summaries, and drops them by itself when a summarised function is changed.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::mem;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::calls::callees_first;
use crate::diagnostic::Diagnostic;
use crate::operator::{BinaryOp, UnaryOp};
use crate::tree::{Body, Callee, Expr, ExprKind, FunctionId, Program, Stmt, StmtKind, VarId};

/// Something that can be read or written, as one function sees it. Temporaries are left out, since nothing else can
/// reach them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    /// One of the function's own variables.
    Variable(VarId),
    /// The memory that a parameter pointed into when the function was called.
    Pointee(VarId),
    /// Any memory that has an address. The pointer was loaded from memory, or made from a number.
    AnyMemory,
    /// Standard output, the report of a failed assertion, other lanes, and whatever state foreign code keeps.
    World,
    /// Whatever else a function may do that has only been declared so far.
    Undefined,
}

type Locations = BTreeSet<Location>;

impl Location {
    fn may_overlap(self, other: Self, program: &Program) -> bool {
        match (self.min(other), self.max(other)) {
            _ if self == other => true,
            (Self::Variable(variable), Self::AnyMemory) => {
                program[variable].address_taken || program[variable].ty.is_aggregate()
            }
            (Self::Pointee(a), Self::Pointee(b)) => {
                !program[a].ty.qualifiers.restrict && !program[b].ty.qualifiers.restrict
            }
            (Self::Pointee(_), Self::AnyMemory) | (Self::World, Self::Undefined) => true,
            _ => false,
        }
    }
}

/// What some code may read and write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effects {
    reads: Locations,
    writes: Locations,
}

impl Effects {
    /// Whether the code changes nothing, so that it may be run twice or not at all.
    pub fn is_pure(&self) -> bool {
        self.writes.is_empty()
    }

    /// Whether the code reads or writes anything but variables that it names.
    pub fn goes_beyond_variables(&self) -> bool {
        self.reads.iter().chain(&self.writes).any(|location| !matches!(location, Location::Variable(_)))
    }

    /// Whether it may matter which of the two pieces of code runs first.
    pub fn conflicts_with(&self, other: &Self, program: &Program) -> bool {
        let meet = |written: &Locations, used: &Locations| {
            written.iter().any(|a| used.iter().any(|b| a.may_overlap(*b, program)))
        };
        meet(&self.writes, &other.writes) || meet(&self.writes, &other.reads) || meet(&other.writes, &self.reads)
    }

    /// The same reads, with no writes.
    pub fn only_reads(&self) -> Self {
        Self { reads: self.reads.clone(), writes: Locations::new() }
    }

    /// Adds the effects of more code.
    pub fn merge(&mut self, mut other: Self) {
        // Inserting the smaller into the larger keeps a long chain of operators cheap.
        if other.reads.len() + other.writes.len() > self.reads.len() + self.writes.len() {
            mem::swap(self, &mut other);
        }
        self.reads.extend(other.reads);
        self.writes.extend(other.writes);
    }
}

/// What a call of a function does, apart from what it does to the function's own variables.
#[derive(Debug, Default, PartialEq)]
struct Summary {
    effects: Effects,
    /// What the result may point into.
    result: Locations,
}

/// The part of a [`Program`] that this analysis fills in as it is asked.
#[derive(Debug, Default)]
pub struct Summaries {
    known: RefCell<FxHashMap<FunctionId, Rc<Summary>>>,
    /// The expressions that were taken to be pure on the strength of a prototype.
    assumed_pure: RefCell<Vec<Expr>>,
}

impl Summaries {
    /// Forgets whatever may rest on the body of `function`.
    pub(crate) fn invalidate(&mut self, function: FunctionId) {
        let known = self.known.get_mut();
        if known.contains_key(&function) {
            known.clear();
        }
    }
}

impl Program {
    /// The effects of `expr`, where any pointer variable may point anywhere. [`Origins`] gives a finer answer.
    pub fn effects(&self, expr: &Expr) -> Effects {
        Origins::default().effects(self, expr)
    }

    /// Whether evaluating `expr` is sure to change nothing.
    pub fn is_pure(&self, expr: &Expr) -> bool {
        self.effects(expr).is_pure()
    }

    /// Whether it may matter which of the two expressions is evaluated first.
    pub fn order_matters(&self, a: &Expr, b: &Expr) -> bool {
        self.effects(a).conflicts_with(&self.effects(b), self)
    }

    /// [`is_pure`](Self::is_pure) for the front end, which may not have come to the body of a helper yet. Such a helper
    /// is judged by its parameters, and [`wrong_assumptions`](Self::wrong_assumptions) holds it to that afterwards.
    pub fn assume_pure(&self, expr: &Expr) -> bool {
        let writes = self.effects(expr).writes;
        if writes == Locations::from([Location::Undefined]) {
            self.summaries.assumed_pure.borrow_mut().push(expr.clone());
            return true;
        }
        writes.is_empty()
    }

    /// An error for each expression that [`assume_pure`](Self::assume_pure) passed, and that proved to have effects.
    pub fn wrong_assumptions(&self) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for expr in self.summaries.assumed_pure.borrow().iter() {
            if self.effects(expr).writes.iter().any(|&location| location != Location::Undefined) {
                let message = "a helper that is called here has side effects that its prototype does not show";
                errors.push(Diagnostic::error(expr.span, message).help("define the helper before this use"));
            }
        }
        errors
    }

    fn summary(&self, function: FunctionId) -> Rc<Summary> {
        let known = &self.summaries.known;
        if let Some(summary) = known.borrow().get(&function) {
            return summary.clone();
        }
        // Each summary starts empty and only grows, so recursive helpers come to a fixed point.
        let fresh = callees_first(self, vec![function], &mut |helper| {
            let is_new = !known.borrow().contains_key(&helper);
            known.borrow_mut().entry(helper).or_default();
            is_new
        });
        let mut has_grown = true;
        while mem::take(&mut has_grown) {
            for &helper in &fresh {
                let summary = Rc::new(summarize(self, helper));
                has_grown |= known.borrow_mut().insert(helper, summary.clone()) != Some(summary);
            }
        }
        known.borrow()[&function].clone()
    }
}

fn summarize(program: &Program, function: FunctionId) -> Summary {
    let origins = Origins::of(program, function);
    let mut summary = Summary::default();
    let Some(body) = &program[function].body else {
        for &parameter in &program[function].parameters {
            origins.add_foreign_use(program, &program.use_of(parameter), &mut summary.effects);
        }
        summary.effects.writes.insert(Location::Undefined);
        summary.result.insert(Location::AnyMemory);
        return summary;
    };
    body.walk_stmts(&mut |stmt| {
        for expr in stmt.exprs() {
            summary.effects.merge(origins.effects(program, expr));
        }
        match &stmt.kind {
            StmtKind::Return(Some(value)) if value.ty.is_pointer() => {
                summary.result.extend(origins.targets(program, value));
            }
            StmtKind::Asm(_) => summary.effects.writes.extend([Location::AnyMemory, Location::World]),
            _ => {}
        }
    });
    for locations in [&mut summary.effects.reads, &mut summary.effects.writes, &mut summary.result] {
        locations.retain(|location| !matches!(location, Location::Variable(_)));
    }
    summary
}

/// What each pointer variable of one function may point into. It is out of date once such a variable gets a new
/// assignment; one that is added later is taken to point anywhere.
#[derive(Default)]
pub struct Origins(FxHashMap<VarId, Locations>);

impl Origins {
    /// Follows the assignments of `function`, whatever their order.
    pub fn of(program: &Program, function: FunctionId) -> Self {
        let is_followed = |variable: VarId| program[variable].ty.is_pointer() && !program[variable].address_taken;
        let body = program.body_of(function);
        let mut origins = Self::default();
        for &parameter in &program[function].parameters {
            origins.0.insert(parameter, Locations::from([Location::Pointee(parameter)]));
        }
        origins.0.extend(body.declarations().into_iter().map(|variable| (variable, Locations::new())));
        origins.0.retain(|&variable, _| is_followed(variable));

        let mut assignments = assignments_in(body);
        assignments.retain(|(variable, _)| origins.0.contains_key(variable));
        let mut has_grown = true;
        while mem::take(&mut has_grown) {
            for &(variable, value) in &assignments {
                let targets = match value {
                    Some(value) => origins.targets(program, value),
                    None => Locations::from([Location::AnyMemory]),
                };
                let known = origins.0.entry(variable).or_default();
                has_grown |= !targets.is_subset(known);
                known.extend(targets);
            }
        }
        origins
    }

    /// The effects of `expr` and of everything in it.
    pub fn effects(&self, program: &Program, expr: &Expr) -> Effects {
        let mut effects = self.own_effects(program, expr);
        for input in expr.inputs() {
            effects.merge(self.effects(program, input));
        }
        effects
    }

    /// What the outermost operation of `expr` does once its [inputs](Expr::inputs) have their values.
    pub fn own_effects(&self, program: &Program, expr: &Expr) -> Effects {
        let mut effects = Effects::default();
        if let Some(target) = expr.written_place() {
            effects.writes = self.storage(program, target);
            if !matches!(expr.kind, ExprKind::Assign(None, ..)) {
                effects.reads = effects.writes.clone();
            }
        } else if let ExprKind::Call(callee, arguments) = &expr.kind {
            self.add_call(program, callee, arguments, &mut effects);
        } else if expr.is_place() && !expr.ty.is_array() {
            effects.reads = self.storage(program, expr);
        }
        effects
    }

    fn add_call(&self, program: &Program, callee: &Callee, arguments: &[Expr], effects: &mut Effects) {
        if let Callee::Function(helper) = callee {
            let summary = program.summary(*helper);
            effects.reads.extend(self.for_caller(program, &summary.effects.reads, *helper, arguments));
            effects.writes.extend(self.for_caller(program, &summary.effects.writes, *helper, arguments));
            return;
        }
        let Some(builtin) = callee.builtin_effects() else {
            effects.writes.insert(Location::World);
            for argument in arguments {
                self.add_foreign_use(program, argument, effects);
            }
            return;
        };
        for position in [builtin.updates, builtin.writes].into_iter().flatten() {
            effects.writes.extend(self.targets(program, &arguments[position]));
        }
        if builtin.prints {
            for string in arguments.iter().filter(|argument| argument.ty.is_pointer()) {
                effects.reads.extend(self.targets(program, string));
            }
        }
        if builtin.prints || builtin.may_stop || builtin.is_collective {
            effects.writes.insert(Location::World);
        }
    }

    /// Code that we cannot see may do whatever the pointers in its argument allow.
    fn add_foreign_use(&self, program: &Program, argument: &Expr, effects: &mut Effects) {
        let pointee = argument.ty.pointee();
        if let Some(pointee) = pointee {
            let targets = self.targets(program, argument);
            if !pointee.is_const() {
                effects.writes.extend(&targets);
            }
            effects.reads.extend(targets);
        }
        if program.holds_pointer(pointee.unwrap_or(&argument.ty)) {
            effects.writes.insert(Location::AnyMemory);
        }
    }

    /// Restates locations of a helper's summary in terms of the arguments of one call.
    fn for_caller(
        &self,
        program: &Program,
        locations: &Locations,
        helper: FunctionId,
        arguments: &[Expr],
    ) -> Locations {
        let mut restated = locations.clone();
        restated.retain(|location| !matches!(location, Location::Pointee(_)));
        for (&parameter, argument) in program[helper].parameters.iter().zip(arguments) {
            if locations.contains(&Location::Pointee(parameter)) {
                restated.extend(self.targets(program, argument));
            }
        }
        restated
    }

    /// The memory that `place` lies in.
    fn storage(&self, program: &Program, place: &Expr) -> Locations {
        match &place.kind {
            ExprKind::Variable(variable) => Locations::from([Location::Variable(*variable)]),
            ExprKind::Index(base, _) | ExprKind::Unary(UnaryOp::Deref, base) => self.targets(program, base),
            ExprKind::Member(base, _) | ExprKind::ForeignMember(base, _) => self.storage(program, base),
            _ if place.ty.is_opaque() => Locations::from([Location::AnyMemory]),
            _ => Locations::new(),
        }
    }

    /// The memory that a pointer, or an array that stands for one, points into.
    fn targets(&self, program: &Program, pointer: &Expr) -> Locations {
        match &pointer.kind {
            _ if pointer.ty.is_array() => self.storage(program, pointer),
            ExprKind::Null | ExprKind::String(_) | ExprKind::Temporary(_) => Locations::new(),
            ExprKind::Variable(variable) if let Some(known) = self.0.get(variable) => known.clone(),
            ExprKind::Unary(UnaryOp::Address, place) => self.storage(program, place),
            ExprKind::Unary(op, place) if op.writes() => self.targets(program, place),
            ExprKind::Convert(source)
            | ExprKind::Cast(source)
            | ExprKind::Assign(_, source, _)
            | ExprKind::Binary(BinaryOp::Comma, _, source)
            | ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, source, _) => self.targets(program, source),
            ExprKind::Conditional(_, then, otherwise) => {
                &self.targets(program, then) | &self.targets(program, otherwise)
            }
            ExprKind::Call(Callee::Function(helper), arguments) if pointer.ty.is_pointer() => {
                self.for_caller(program, &program.summary(*helper).result, *helper, arguments)
            }
            _ => Locations::from([Location::AnyMemory]),
        }
    }
}

/// Each variable that `body` initialises or assigns, with the value. The value of an `asm` output is `None`.
fn assignments_in(body: &[Stmt]) -> Vec<(VarId, Option<&Expr>)> {
    let mut assignments = Vec::new();
    body.walk_stmts(&mut |stmt| match &stmt.kind {
        StmtKind::Declare(variable, Some(value)) => assignments.push((*variable, Some(value))),
        StmtKind::Asm(asm) => {
            let outputs = asm.operands[..asm.outputs].iter().filter_map(Expr::variable);
            assignments.extend(outputs.map(|variable| (variable, None)));
        }
        _ => {}
    });
    body.walk_exprs(&mut |expr| {
        if let ExprKind::Assign(None, target, value) = &expr.kind
            && let Some(variable) = target.variable()
        {
            assignments.push((variable, Some(value)));
        }
    });
    assignments
}
