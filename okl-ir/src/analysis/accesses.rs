//! The reads and writes that an expression or statement makes.

use super::{Frame, Pointers, Root};
use crate::library::Shape;
use crate::operator::UnaryOp;
use crate::source::Span;
use crate::tree::{AtomicOp, Body, Callee, Expr, ExprKind, Program, Stmt, StmtKind};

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
    /// `None` for what a called function does.
    pub place: Option<&'a Expr>,
    pub span: Span,
}

impl Access<'_> {
    pub fn writes(&self) -> bool {
        self.kind != AccessKind::Read
    }
}

type Visit<'v, 'a> = &'v mut dyn FnMut(Access<'a>);

impl Pointers {
    pub fn expr_accesses<'a>(&self, program: &Program, frame: Frame, expr: &'a Expr, visit: Visit<'_, 'a>) {
        Walker { pointers: self, program, frame, visit }.value(expr);
    }

    /// Those of a statement's own expressions, without those of the statements within it. A declaration is no write.
    pub fn own_accesses<'a>(&self, program: &Program, frame: Frame, stmt: &'a Stmt, visit: Visit<'_, 'a>) {
        let mut walker = Walker { pointers: self, program, frame, visit };
        stmt.exprs().for_each(|expr| walker.value(expr));
        if let StmtKind::Asm(asm) = &stmt.kind {
            asm.operands[..asm.outputs].iter().for_each(|output| walker.touch(output, AccessKind::Write));
            walker.foreign(&asm.operands);
        }
    }

    pub fn body_accesses<'a>(&self, program: &Program, frame: Frame, body: &'a [Stmt], visit: Visit<'_, 'a>) {
        body.walk_stmts(&mut |stmt| self.own_accesses(program, frame, stmt, visit));
    }

    /// Every access of a part of the kernel itself.
    pub fn accesses<'a>(&self, program: &Program, body: &'a [Stmt]) -> Vec<Access<'a>> {
        let mut accesses = Vec::new();
        self.body_accesses(program, Frame::KERNEL, body, &mut |access| accesses.push(access));
        accesses
    }
}

struct Walker<'w, 'a> {
    pointers: &'w Pointers,
    program: &'w Program,
    frame: Frame,
    visit: Visit<'w, 'a>,
}

impl<'a> Walker<'_, 'a> {
    fn value(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Address, place) => self.locate(place),
            ExprKind::Assign(op, target, value) => {
                self.value(value);
                if op.is_some() {
                    self.value(target)
                } else {
                    self.locate(target)
                }
                self.touch(target, AccessKind::Write);
            }
            ExprKind::Unary(op, target) if op.writes() => {
                self.value(target);
                self.touch(target, AccessKind::Write);
            }
            _ if expr.is_place() => {
                self.locate(expr);
                if !expr.ty.is_array() {
                    self.touch(expr, AccessKind::Read);
                }
            }
            kind => {
                expr.operands().for_each(|operand| self.value(operand));
                if let ExprKind::Call(callee, arguments) = kind {
                    self.call(callee, arguments, expr.span);
                }
            }
        }
    }

    /// What it takes to find a place, short of touching it.
    fn locate(&mut self, place: &'a Expr) {
        match &place.kind {
            ExprKind::Member(base, _) | ExprKind::ForeignMember(base, _) if base.is_place() => self.locate(base),
            _ => place.operands().for_each(|operand| self.value(operand)),
        }
    }

    fn touch(&mut self, place: &'a Expr, kind: AccessKind) {
        let access = |root| Access { root, kind, place: Some(place), span: place.span };
        match place.whole_variable() {
            Some(variable) => (self.visit)(access(Root::Variable(variable))),
            None if let Some(roots) = self.pointers.known_storage(self.frame, place) => {
                roots.iter().copied().map(access).for_each(&mut *self.visit)
            }
            None => {
                let roots = self.pointers.storage(self.program, self.frame, place);
                // A pointer that was read as another type than it was stored as has no targets.
                let lost = roots.is_empty().then_some(Root::Unknown);
                roots.into_iter().chain(lost).map(access).for_each(&mut *self.visit);
            }
        }
    }

    fn touch_through(&mut self, pointer: &'a Expr, kind: AccessKind) {
        for root in self.pointers.targets(self.program, self.frame, pointer) {
            (self.visit)(Access { root, kind, place: None, span: pointer.span });
        }
    }

    fn call(&mut self, callee: &Callee, arguments: &'a [Expr], span: Span) {
        match callee {
            Callee::Function(function) if self.program[*function].body.is_none() => self.foreign(arguments),
            Callee::Function(function) => {
                let frame = self.pointers.frame_of(self.program, self.frame, *function, arguments);
                for &(root, kind) in frame.into_iter().flat_map(|frame| self.pointers.effects_of(frame)) {
                    (self.visit)(Access { root, kind, place: None, span });
                }
            }
            Callee::Atomic(op) => {
                self.touch_through(&arguments[0], AccessKind::Atomic);
                if *op == AtomicOp::CompareExchange {
                    self.touch_through(&arguments[1], AccessKind::Write);
                }
            }
            Callee::Math(math) if matches!(math.shape(), Shape::Split(_)) => {
                self.touch_through(&arguments[1], AccessKind::Write)
            }
            Callee::Printf => (self.visit)(Access { root: Root::Output, kind: AccessKind::Write, place: None, span }),
            Callee::Foreign(_) | Callee::ForeignMethod(_) => self.foreign(arguments),
            Callee::Math(_) | Callee::Assert => {}
        }
    }

    /// Foreign code may do whatever the pointers that it is given allow.
    fn foreign(&mut self, arguments: &'a [Expr]) {
        for (argument, pointee) in arguments.iter().filter_map(|argument| Some((argument, argument.ty.pointee()?))) {
            self.touch_through(argument, AccessKind::Read);
            if !pointee.is_const() {
                self.touch_through(argument, AccessKind::Write);
            }
        }
    }
}
