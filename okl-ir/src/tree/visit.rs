//! Walks over statements and expressions.
//!
//! Every walk goes through the accessors at the top, whose matches name each variant. A new variant is therefore a
//! compile error here, and no walk can skip it.

use std::{mem, slice};

use rustc_hash::FxHashMap;

use super::{Counted, Expr, ExprKind, Loop, Parallel, Range, Stmt, StmtKind, VarId};

/// Writes the shared and the mutable form of each accessor from one list of cases.
macro_rules! accessors {
    ($operands:ident, $exprs:ident, $bodies:ident $(, $mut:tt)?) => {
        impl Expr {
            /// The expressions directly within this one, from left to right.
            pub fn $operands(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Expr> {
                use ExprKind::*;
                let (boxed, listed): ([Option<&$($mut)? Expr>; 3], &$($mut)? [Expr]) = match &$($mut)? self.kind {
                    Literal(..) | Null | String(_) | Variable(_) | Foreign(_) => Default::default(),
                    Unary(_, a) | Member(a, _) | ForeignMember(a, _) | Convert(a) | Cast(a) | Union(_, a)
                    | Temporary(a) => ([Some(a), None, None], Default::default()),
                    Binary(_, a, b) | Assign(_, a, b) | Index(a, b) => ([Some(a), Some(b), None], Default::default()),
                    Conditional(a, b, c) => ([Some(a), Some(b), Some(c)], Default::default()),
                    Call(_, list) | List(list) => (Default::default(), list),
                };
                boxed.into_iter().flatten().chain(listed)
            }
        }

        impl Stmt {
            /// The expressions that this statement evaluates, without those of the statements within it.
            pub fn $exprs(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Expr> {
                use StmtKind as Kind;
                let (single, listed): ([Option<&$($mut)? Expr>; 4], &$($mut)? [Expr]) = match &$($mut)? self.kind {
                    Kind::Expr(a) | Kind::If(a, ..) | Kind::Switch(a, _) | Kind::Allocate(_, a)
                    | Kind::Require(a, _) => ([Some(a), None, None, None], Default::default()),
                    Kind::Declare(_, a) | Kind::Return(a) => ([a.into(), None, None, None], Default::default()),
                    Kind::Loop(serial) => {
                        let Loop { condition, update, .. } = &$($mut)? **serial;
                        ([condition.into(), update.into(), None, None], Default::default())
                    }
                    Kind::Parallel(parallel) => {
                        let Parallel { range: Range { start, bound, step, .. }, tile, .. } = &$($mut)? **parallel;
                        let size = if let Some(tile) = tile { Some(&$($mut)? tile.size) } else { None };
                        ([Some(start), Some(bound), Some(step), size], Default::default())
                    }
                    Kind::Counted(counted) => {
                        let Counted { count, first, limit, .. } = &$($mut)? **counted;
                        ([Some(count), first.into(), limit.into(), None], Default::default())
                    }
                    Kind::Asm(asm) => (Default::default(), &$($mut)? asm.operands),
                    Kind::Launch(_, arguments) => (Default::default(), arguments),
                    Kind::Block(_) | Kind::Case(_) | Kind::Label(_) | Kind::Goto(_) | Kind::Break | Kind::Continue
                    | Kind::Pragma(_) | Kind::Barrier(_) | Kind::Critical(_) | Kind::Once(_) => Default::default(),
                };
                single.into_iter().flatten().chain(listed)
            }

            /// The lists of statements directly within this one.
            pub fn $bodies(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Vec<Stmt>> {
                use StmtKind as Kind;
                let bodies = match &$($mut)? self.kind {
                    Kind::Block(body) | Kind::Switch(_, body) | Kind::Critical(body) | Kind::Once(body) => {
                        [Some(body), None]
                    }
                    Kind::If(_, then, otherwise) => [Some(then), Some(otherwise)],
                    Kind::Loop(serial) => [Some(&$($mut)? serial.init), Some(&$($mut)? serial.body)],
                    Kind::Parallel(parallel) => [Some(&$($mut)? parallel.body), None],
                    Kind::Counted(counted) => [Some(&$($mut)? counted.body), None],
                    Kind::Expr(_) | Kind::Declare(..) | Kind::Case(_) | Kind::Label(_) | Kind::Goto(_) | Kind::Break
                    | Kind::Continue | Kind::Return(_) | Kind::Pragma(_) | Kind::Asm(_) | Kind::Barrier(_)
                    | Kind::Allocate(..) | Kind::Launch(..) | Kind::Require(..) => [None, None],
                };
                bodies.into_iter().flatten()
            }
        }
    };
}

accessors!(operands, exprs, bodies);
accessors!(operands_mut, exprs_mut, bodies_mut, mut);

/// The variable or label that a statement of this kind introduces, by the same sort of reference.
macro_rules! declared_by {
    ($kind:expr $(, $mut:tt)?) => {{
        use StmtKind as Kind;
        match &$($mut)? $kind {
            Kind::Declare(variable, _) | Kind::Allocate(variable, _) | Kind::Label(variable) => Some(variable),
            Kind::Parallel(parallel) => Some(&$($mut)? parallel.iterator),
            Kind::Counted(counted) => Some(&$($mut)? counted.counter),
            Kind::Expr(_) | Kind::Block(_) | Kind::If(..) | Kind::Loop(_) | Kind::Switch(..) | Kind::Case(_)
            | Kind::Goto(_) | Kind::Break | Kind::Continue | Kind::Return(_) | Kind::Pragma(_) | Kind::Asm(_)
            | Kind::Barrier(_) | Kind::Critical(_) | Kind::Once(_) | Kind::Launch(..) | Kind::Require(..) => None,
        }
    }};
}

impl Expr {
    /// Whether `test` holds for this expression or any within it.
    pub fn any<'a>(&'a self, test: &mut dyn FnMut(&'a Self) -> bool) -> bool {
        test(self) || self.operands().any(|operand| operand.any(test))
    }

    /// Visits this expression, then those within it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        for operand in self.operands() {
            operand.walk(visit);
        }
    }

    /// Visits the expressions within this one, then this one, so that what `visit` makes is not visited.
    pub fn rewrite(&mut self, visit: &mut dyn FnMut(&mut Self)) {
        for operand in self.operands_mut() {
            operand.rewrite(visit);
        }
        visit(self);
    }

    /// Moves the expression out, for the caller to put another in its place.
    pub fn take(&mut self) -> Self {
        mem::replace(self, Self::int(0))
    }
}

impl Stmt {
    /// The variable or label that this statement itself introduces.
    pub fn declared(&self) -> Option<VarId> {
        declared_by!(self.kind).copied()
    }

    /// The statements directly within this one.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.bodies().flatten()
    }

    /// Whether `test` holds for this statement or any within it.
    pub fn any<'a>(&'a self, test: &mut dyn FnMut(&'a Self) -> bool) -> bool {
        test(self) || self.bodies().any(|body| body.iter().any(|child| child.any(test)))
    }

    /// This statement as a list of one, for the methods of [`Body`].
    pub fn as_body(&self) -> &[Self] {
        slice::from_ref(self)
    }

    pub fn as_body_mut(&mut self) -> &mut [Self] {
        slice::from_mut(self)
    }

    /// Moves the statement out, and leaves an empty block.
    pub fn take(&mut self) -> Self {
        Self::new(mem::replace(&mut self.kind, StmtKind::Block(Vec::new())), self.span)
    }
}

/// Walks over a list of statements and everything within them.
pub trait Body {
    /// Whether `test` holds for any statement.
    fn any_stmt<'a>(&'a self, test: &mut dyn FnMut(&'a Stmt) -> bool) -> bool;

    /// Visits each statement after those within it.
    fn rewrite_stmts(&mut self, visit: &mut dyn FnMut(&mut Stmt));

    /// Visits each statement before those within it.
    fn walk_stmts<'a>(&'a self, visit: &mut dyn FnMut(&'a Stmt)) {
        self.any_stmt(&mut |stmt| {
            visit(stmt);
            false
        });
    }

    /// Whether `test` holds for any expression, or any part of one.
    fn any_expr<'a>(&'a self, test: &mut dyn FnMut(&'a Expr) -> bool) -> bool {
        self.any_stmt(&mut |stmt| stmt.exprs().any(|expr| expr.any(test)))
    }

    /// Visits each expression before those within it.
    fn walk_exprs<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        self.walk_stmts(&mut |stmt| {
            for expr in stmt.exprs() {
                expr.walk(visit);
            }
        });
    }

    /// Visits each expression after those within it.
    fn rewrite_exprs(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.rewrite_roots(&mut |expr| expr.rewrite(visit));
    }

    /// Visits each expression that is no part of another.
    fn rewrite_roots(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.rewrite_stmts(&mut |stmt| {
            for expr in stmt.exprs_mut() {
                visit(expr);
            }
        });
    }

    /// Every variable and label that is introduced here, in order.
    fn declarations(&self) -> Vec<VarId> {
        let mut declared = Vec::new();
        self.walk_stmts(&mut |stmt| declared.extend(stmt.declared()));
        declared
    }

    /// Replaces variables and labels, where they are declared and where they are used.
    fn rename(&mut self, renamed: &FxHashMap<VarId, VarId>) {
        let rename = |variable: &mut VarId| *variable = renamed.get(variable).copied().unwrap_or(*variable);
        self.rewrite_stmts(&mut |stmt| {
            if let Some(variable) = declared_by!(stmt.kind, mut) {
                rename(variable);
            } else if let StmtKind::Goto(label) = &mut stmt.kind {
                rename(label);
            }
        });
        self.rewrite_exprs(&mut |expr| {
            if let ExprKind::Variable(variable) = &mut expr.kind {
                rename(variable);
            }
        });
    }
}

impl Body for [Stmt] {
    fn any_stmt<'a>(&'a self, test: &mut dyn FnMut(&'a Stmt) -> bool) -> bool {
        self.iter().any(|stmt| stmt.any(test))
    }

    fn rewrite_stmts(&mut self, visit: &mut dyn FnMut(&mut Stmt)) {
        for stmt in self {
            for body in stmt.bodies_mut() {
                body.rewrite_stmts(visit);
            }
            visit(stmt);
        }
    }
}
