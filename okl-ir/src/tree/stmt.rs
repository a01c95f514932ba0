//! Statements, and OKL's loops.

use super::{Expr, VarId};
use crate::library::Math;
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Expr(Expr),
    Declare(VarId, Option<Expr>),
    Block(Vec<Stmt>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Box<Loop>),
    Switch(Expr, Vec<Stmt>),
    /// A `case` with its value, or `default`.
    Case(Option<Expr>),
    Label(VarId),
    Goto(VarId),
    Break,
    Continue,
    Return(Option<Expr>),
    Pragma(String),
    Asm(Box<Asm>),
    Barrier(Barrier),
    /// An `@atomic` statement that no atomic instructions can stand for.
    Critical(Vec<Stmt>),
    /// An OKL loop as it was written.
    Parallel(Box<Parallel>),

    // Only lowering makes the rest.
    /// An OKL loop in normal form.
    Counted(Box<Counted>),
    /// Code outside the innermost `@inner` loops that just one lane runs.
    Once(Vec<Stmt>),
    /// Declares a pointer to a number of elements, which last until the end of the scope.
    Allocate(VarId, Expr),
    /// Host code: launches the sub-kernel of this number, given three group counts, three lane counts and its arguments.
    Launch(usize, Vec<Expr>),
    /// Host code: fails with a message unless a condition holds.
    Require(Expr, String),
}

/// `for`, `while` or `do`.
#[derive(Clone, Debug)]
pub struct Loop {
    /// It holds at most one declaration or expression.
    pub init: Vec<Stmt>,
    pub condition: Option<Expr>,
    pub update: Option<Expr>,
    pub body: Vec<Stmt>,
    /// Whether the condition is tested after the body, as in `do`.
    pub tests_last: bool,
    pub unroll: Option<Unroll>,
    /// Whether its iterations may run side by side, as the lanes of SIMD instructions.
    pub is_simd: bool,
    /// On a CPU: the `@inner` loop that it stands for, if its iterations are still independent.
    pub inner: Option<InnerLoop>,
    /// The user's other pragmas that stand just before it.
    pub pragmas: Vec<String>,
}

/// `most` is a bound on the counter, or `u64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InnerLoop {
    /// An innermost one.
    Lanes { most: u64 },
    /// One that holds others.
    Rows { most: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    /// `#pragma unroll`, which the user wrote with a GPU in mind.
    Fully,
    /// `#pragma unroll N`, likewise.
    By(u64),
    /// The optimiser wants all of this many trips written out, so that the loop around can be vectorised.
    Trips(u64),
}

#[derive(Clone, Debug)]
pub struct Asm {
    pub volatile: bool,
    pub template: String,
    /// The constraint of each operand. Outputs come first.
    pub constraints: Vec<String>,
    pub operands: Vec<Expr>,
    pub outputs: usize,
    pub clobbers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// `@barrier`
    Group,
    /// `@barrier("warp")`
    Warp,
    /// A group barrier that lowering found the need for.
    Automatic,
    /// A barrier that orders nothing, and only shows a compiler that all lanes are together.
    Rejoin,
}

#[derive(Clone, Debug)]
pub struct Parallel {
    pub iterator: VarId,
    pub range: Range,
    /// With `@tile`, the role of the loop over tiles. `None` is a plain loop.
    pub role: Option<Role>,
    pub tile: Option<Tile>,
    pub hints: Hints,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Debug)]
pub struct Range {
    /// The first value, in the iterator's type.
    pub start: Expr,
    /// The bound, in the integer type in which it is compared with the iterator.
    pub bound: Expr,
    /// The distance that each iteration moves towards the bound.
    pub step: Expr,
    pub descending: bool,
    pub inclusive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    pub level: Level,
    pub axis: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Outer,
    Inner,
}

#[derive(Clone, Debug)]
pub struct Tile {
    pub size: Expr,
    /// The role of the loop within a tile.
    pub role: Option<Role>,
    /// Whether the last tile stops at the bound.
    pub check: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub no_barrier: bool,
    /// Whether an `@inner` loop that lowering has added makes do with the lanes that the other loops ask for.
    pub asks_for_no_lanes: bool,
    /// The numbers of `@max_inner_dims` by axis, or none.
    pub max_inner_dims: Vec<u64>,
    pub simd_length: Option<u64>,
    /// The attributes of the kernel that the loop stands in.
    pub tuning: Vec<TuningAttribute>,
}

/// A GNU attribute that tunes one back end's compiler and changes no result, such as `amdgpu_waves_per_eu(1, 2)`.
#[derive(Clone, Debug)]
pub struct TuningAttribute {
    pub name: String,
    pub arguments: Vec<u32>,
}

/// Independent iterations numbered from zero, while `counter` is below both `count` and `limit`.
#[derive(Clone, Debug)]
pub struct Counted {
    pub role: Role,
    pub counter: VarId,
    /// The number of iterations that the launch must make room for.
    pub count: Expr,
    /// Where the counter starts, if an optimisation for the CPU has found that it need not start at zero.
    pub first: Option<Expr>,
    /// A further bound that only the device knows, as in the last tile.
    pub limit: Option<Expr>,
    /// Whether a lane may have to run several iterations, because the count is not known to fit the group.
    pub strided: bool,
    /// Whether a CPU may run its iterations side by side, as the lanes of SIMD instructions.
    pub is_simd: bool,
    pub hints: Hints,
    pub body: Vec<Stmt>,
}

impl Role {
    /// `@inner(0)`
    pub const FIRST_INNER: Self = Self { level: Level::Inner, axis: Some(0) };
}

impl Level {
    pub fn attribute(self) -> &'static str {
        match self {
            Self::Outer => "@outer",
            Self::Inner => "@inner",
        }
    }
}

impl Parallel {
    /// The levels of the loops that it stands for, outermost first.
    pub fn levels(&self) -> impl Iterator<Item = Level> + use<> {
        [self.role, self.tile.as_ref().and_then(|tile| tile.role)].into_iter().flatten().map(|role| role.level)
    }
}

impl Counted {
    /// A loop with one lane for each of `count` iterations.
    pub fn new(role: Role, counter: VarId, count: Expr, body: Vec<Stmt>) -> Self {
        let hints = Hints::default();
        Self { role, counter, count, first: None, limit: None, strided: false, is_simd: false, hints, body }
    }

    pub fn into_stmt(self, span: Span) -> Stmt {
        Stmt::new(StmtKind::Counted(Box::new(self)), span)
    }

    /// The first number that the counter does not reach.
    pub fn end(&self) -> Expr {
        match self.limit.clone() {
            Some(limit) => self.count.clone().extreme(Math::Min, limit),
            None => self.count.clone(),
        }
    }

    /// Its axis, which lowering settles before anything asks.
    pub fn axis(&self) -> usize {
        self.role.axis.unwrap_or(0)
    }
}

impl Stmt {
    pub fn new(kind: StmtKind, span: Span) -> Self {
        Self { kind, span }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.kind, StmtKind::Loop(_) | StmtKind::Parallel(_) | StmtKind::Counted(_))
    }

    pub fn counted(&self) -> Option<&Counted> {
        if let StmtKind::Counted(counted) = &self.kind { Some(counted) } else { None }
    }

    /// Whether it holds a `continue` for a loop around it.
    pub fn continues(&self) -> bool {
        matches!(self.kind, StmtKind::Continue) || !self.is_loop() && self.children().any(Self::continues)
    }

    /// Whether it holds a `break` for a loop or switch around it.
    pub fn breaks(&self) -> bool {
        let catches = self.is_loop() || matches!(self.kind, StmtKind::Switch(..));
        matches!(self.kind, StmtKind::Break) || !catches && self.children().any(Self::breaks)
    }

    /// Whether it holds a `case` of a switch around it.
    pub fn has_case(&self) -> bool {
        let catches = matches!(self.kind, StmtKind::Switch(..));
        matches!(self.kind, StmtKind::Case(_)) || !catches && self.children().any(Self::has_case)
    }

    /// Whether control may enter other than at its start, or leave other than at its end.
    pub fn jumps(&self) -> bool {
        let is_jump = |stmt: &Self| matches!(stmt.kind, StmtKind::Goto(_) | StmtKind::Label(_) | StmtKind::Return(_));
        self.continues() || self.breaks() || self.has_case() || self.any(&mut |stmt| is_jump(stmt))
    }
}
