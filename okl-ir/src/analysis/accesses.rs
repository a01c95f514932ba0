//! The reads and writes that an expression or statement makes.

use super::{Frame, Pointers, Root, Roots};
use crate::operator::UnaryOp;
use crate::source::Span;
use crate::tree::{Body, BuiltinEffects, Callee, Expr, ExprKind, Program, Stmt, StmtKind, VarId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub root: Root,
    pub kind: AccessKind,
    /// The expression that names the memory, or `None` if a called function makes the access.
    pub place: Option<&'a Expr>,
    pub span: Span,
}

impl Access<'_> {
    pub fn writes(&self) -> bool {
        self.kind != AccessKind::Read
    }

    /// Whether it writes what other lanes can see.
    pub fn is_visible_store(&self, program: &Program) -> bool {
        self.writes() && self.root.is_visible(program)
    }
}

type Visit<'v, 'a> = &'v mut dyn FnMut(Access<'a>);

impl Pointers {
    /// Visits the accesses of an expression.
    pub fn expr_accesses<'a>(&self, program: &Program, frame: Frame, expr: &'a Expr, visit: Visit<'_, 'a>) {
        Walker { pointers: self, program, frame, visit }.value(expr);
    }

    /// Visits the accesses of a statement's own expressions, and not those of the statements within it. A declaration
    /// does not count as a write.
    pub fn own_accesses<'a>(&self, program: &Program, frame: Frame, stmt: &'a Stmt, visit: Visit<'_, 'a>) {
        let mut walker = Walker { pointers: self, program, frame, visit };
        for expr in stmt.exprs() {
            walker.value(expr);
        }
        if let StmtKind::Asm(asm) = &stmt.kind {
            for output in &asm.operands[..asm.outputs] {
                walker.touch(output, AccessKind::Write);
            }
            walker.foreign(&asm.operands);
        }
    }

    /// Visits the accesses of `body` and of all within it.
    pub fn body_accesses<'a>(&self, program: &Program, frame: Frame, body: &'a [Stmt], visit: Visit<'_, 'a>) {
        body.walk_stmts(&mut |stmt| self.own_accesses(program, frame, stmt, visit));
    }

    /// Every access of a part of the kernel itself.
    pub fn accesses<'a>(&self, program: &Program, body: &'a [Stmt]) -> Vec<Access<'a>> {
        let mut accesses = Vec::new();
        self.body_accesses(program, Frame::KERNEL, body, &mut |access| accesses.push(access));
        accesses
    }

    /// All that a part of the kernel may write.
    pub fn written_roots(&self, program: &Program, body: &[Stmt]) -> Roots {
        let mut written = Roots::new();
        self.body_accesses(program, Frame::KERNEL, body, &mut |access| {
            if access.writes() {
                written.insert(access.root);
            }
        });
        written
    }

    /// Whether a part of the kernel may write `variable`.
    pub fn writes_variable(&self, program: &Program, body: &[Stmt], variable: VarId) -> bool {
        self.written_roots(program, body).contains(&Root::Variable(variable))
    }

    /// Whether a part of the kernel may write what other lanes can see.
    pub fn has_visible_store(&self, program: &Program, body: &[Stmt]) -> bool {
        body.any_stmt(&mut |stmt| self.header_has_visible_store(program, stmt))
    }

    /// The same question, of a statement's own expressions.
    pub fn header_has_visible_store(&self, program: &Program, stmt: &Stmt) -> bool {
        let mut stores = false;
        self.own_accesses(program, Frame::KERNEL, stmt, &mut |access| stores |= access.is_visible_store(program));
        stores
    }
}

struct Walker<'w, 'a> {
    pointers: &'w Pointers,
    program: &'w Program,
    frame: Frame,
    visit: Visit<'w, 'a>,
}

impl<'a> Walker<'_, 'a> {
    /// Visits what it takes to evaluate `expr`.
    fn value(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Address, place) => self.locate(place),
            ExprKind::Assign(op, target, value) => {
                self.value(value);
                match op {
                    Some(_) => self.value(target),
                    None => self.locate(target),
                }
                self.touch(target, AccessKind::Write);
            }
            ExprKind::Unary(op, target) if op.writes() => {
                self.value(target);
                self.touch(target, AccessKind::Write);
            }
            ExprKind::Call(callee, arguments) => {
                self.operands(expr);
                self.call(callee, arguments, expr.span);
            }
            ExprKind::Variable(_)
            | ExprKind::Unary(..)
            | ExprKind::Index(..)
            | ExprKind::Member(..)
            | ExprKind::ForeignMember(..) => {
                self.locate(expr);
                if expr.is_place() && !expr.ty.is_array() {
                    self.touch(expr, AccessKind::Read);
                }
            }
            ExprKind::Literal(..) | ExprKind::Null | ExprKind::String(_) | ExprKind::Foreign(_) => {}
            ExprKind::Binary(..)
            | ExprKind::Conditional(..)
            | ExprKind::Convert(_)
            | ExprKind::Cast(_)
            | ExprKind::List(_)
            | ExprKind::Union(..)
            | ExprKind::Temporary(_) => self.operands(expr),
        }
    }

    fn operands(&mut self, expr: &'a Expr) {
        for operand in expr.operands() {
            self.value(operand);
        }
    }

    /// Visits what it takes to find a place, short of touching it.
    fn locate(&mut self, place: &'a Expr) {
        match &place.kind {
            ExprKind::Member(base, _) | ExprKind::ForeignMember(base, _) if base.is_place() => self.locate(base),
            _ => self.operands(place),
        }
    }

    fn touch(&mut self, place: &'a Expr, kind: AccessKind) {
        let mut visit = |root| (self.visit)(Access { root, kind, place: Some(place), span: place.span });
        if let Some(variable) = place.whole_variable() {
            return visit(Root::Variable(variable));
        }
        let roots = self.pointers.storage_without_copy(self.program, self.frame, place);
        if roots.is_empty() {
            // A pointer that was read as another type than it was stored as has no targets.
            visit(Root::Unknown);
        }
        for &root in roots.iter() {
            visit(root);
        }
    }

    fn touch_through(&mut self, pointer: &'a Expr, kind: AccessKind) {
        for root in self.pointers.targets(self.program, self.frame, pointer) {
            (self.visit)(Access { root, kind, place: None, span: pointer.span });
        }
    }

    fn call(&mut self, callee: &Callee, arguments: &'a [Expr], span: Span) {
        if let Some(effects) = callee.builtin_effects() {
            return self.builtin(effects, arguments, span);
        }
        match callee {
            Callee::Function(helper) if self.program[*helper].body.is_some() => {
                let Some(frame) = self.pointers.frame_of(self.program, self.frame, *helper, arguments) else { return };
                for &(root, kind) in self.pointers.accesses_of(frame) {
                    (self.visit)(Access { root, kind, place: None, span });
                }
            }
            _ => self.foreign(arguments),
        }
    }

    fn builtin(&mut self, effects: BuiltinEffects, arguments: &'a [Expr], span: Span) {
        if let Some(position) = effects.updates {
            self.touch_through(&arguments[position], AccessKind::Atomic);
        }
        if let Some(position) = effects.writes {
            self.touch_through(&arguments[position], AccessKind::Write);
        }
        if effects.prints {
            (self.visit)(Access { root: Root::Output, kind: AccessKind::Write, place: None, span });
        }
    }

    /// Foreign code may do whatever the pointers that it is given allow.
    fn foreign(&mut self, arguments: &'a [Expr]) {
        for argument in arguments {
            let Some(pointee) = argument.ty.pointee() else { continue };
            self.touch_through(argument, AccessKind::Read);
            if !pointee.is_const() {
                self.touch_through(argument, AccessKind::Write);
            }
        }
    }
}
