//! The state of instrumenting one function, and the steps that all of its parts use.

use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Program, Stmt, Type, TypeKind, VarId};
use okl_sanitizer::debug_info::{Event, Purpose, Site};
use rustc_hash::FxHashMap;

use super::code::{Value, assignment, call, no_taint, number, sequence, taint_type, void_call};
use super::{Instrumenter, TaintAnalysis};

/// Instruments one sub-kernel's body or one helper.
pub struct Rewriter<'a> {
    pub file: &'a mut Instrumenter,
    pub program: &'a mut Program,
    pub analysis: TaintAnalysis,
    /// In a helper, the place of its name.
    pub helper_span: Option<Span>,
    /// In a sub-kernel, the number of lanes in a group.
    pub group_size: Option<Expr>,
    /// Every variable that is added is declared here, so that no jump passes an initialiser.
    pub prologue: Vec<Stmt>,
    /// For each variable that has moved into the sanitizer's memory, the pointer to it.
    pub pointers: FxHashMap<VarId, VarId>,
    /// The first of those pointers. Releasing it releases them all.
    pub first_pointer: Option<VarId>,
    /// For each plain variable that needs one, the variable that holds its taint.
    pub taints: FxHashMap<VarId, VarId>,
    /// An `@exclusive` variable that holds each lane's number. Through it the schedule says whose copies are meant.
    pub lane: Option<VarId>,
    /// Whether the access that is being rewritten is atomic.
    pub is_atomic: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(file: &'a mut Instrumenter, program: &'a mut Program, analysis: TaintAnalysis) -> Self {
        Self {
            file,
            program,
            analysis,
            helper_span: None,
            group_size: None,
            prologue: Vec::new(),
            pointers: FxHashMap::default(),
            first_pointer: None,
            taints: FxHashMap::default(),
            lane: None,
            is_atomic: false,
        }
    }

    /// Adds a site, and gives its number.
    pub fn site(&mut self, span: Span, event: Event) -> Expr {
        // All of a helper that the front end wrote is at the place of its name, which would tell a user nothing.
        let span = if self.helper_span == Some(span) { Span::default() } else { span };
        let sites = &mut self.file.debug_info.sites;
        sites.push(Site { span, event, is_in_helper: self.helper_span.is_some() });
        number(sites.len() - 1)
    }

    /// A new variable for the whole function.
    pub fn temporary(&mut self, name: &str, ty: Type) -> Expr {
        self.program.make_assignable(&ty);
        let variable = self.program.local(name, ty.unqualified(), Span::default());
        self.prologue.push(Stmt::declare(variable, None, Span::default()));
        self.program.use_of(variable)
    }

    /// A new variable for a taint, which starts as zero.
    pub fn new_taint(&mut self) -> VarId {
        let taint = self.program.local("taint", taint_type(), Span::default());
        self.prologue.push(Stmt::declare(taint, Some(no_taint()), Span::default()));
        taint
    }

    /// An expression for the first of `taints` that is not zero.
    pub fn merged(&self, taints: &[VarId]) -> Expr {
        match taints {
            [] => no_taint(),
            [only] => self.program.use_of(*only),
            _ => {
                // Halving keeps the expression shallow.
                let (first, second) = taints.split_at(taints.len() / 2);
                call("okl_merge_taints", [self.merged(first), self.merged(second)], taint_type())
            }
        }
    }

    /// `taint = merged(sources)`
    pub fn set_taint(&self, taint: VarId, sources: &[VarId]) -> Expr {
        self.program.use_of(taint).assign(self.merged(sources))
    }

    /// Adds the evaluation of `expr` to `steps`, and gives an expression for its value that has no effects.
    pub fn evaluate_now(&mut self, expr: Expr, steps: &mut Vec<Expr>) -> Expr {
        let is_literal = matches!(expr.unconverted().kind, ExprKind::Literal(..) | ExprKind::Null);
        if is_literal || expr.ty.kind == TypeKind::Unknown {
            return expr;
        }
        if expr.ty.is_void() {
            steps.push(expr);
            return Expr::int(0).cast(TypeKind::Void);
        }
        let value = self.temporary("value", expr.ty.clone());
        steps.push(assignment(value.clone(), expr));
        value
    }

    /// `expr`, with `effect` just after its evaluation.
    pub fn followed_by(&mut self, expr: Expr, effect: Expr) -> Expr {
        let mut steps = Vec::new();
        let value = self.evaluate_now(expr, &mut steps);
        steps.push(effect);
        sequence(steps, value)
    }

    /// The expression of `value`, with a report if it turns out to be uninitialised.
    pub fn require_initialized(&mut self, value: Value, span: Span, purpose: Purpose) -> Expr {
        if value.taints.is_empty() {
            return value.expr;
        }
        let report = void_call("okl_use_value", [self.site(span, Event::Use(purpose)), self.merged(&value.taints)]);
        self.followed_by(value.expr, report)
    }

    /// Runs `rewrite` with [`is_atomic`](Self::is_atomic) set as given.
    pub fn with_atomicity<R>(&mut self, is_atomic: bool, rewrite: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.is_atomic, is_atomic);
        let result = rewrite(self);
        self.is_atomic = outer;
        result
    }
}
