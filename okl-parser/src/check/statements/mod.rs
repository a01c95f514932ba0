//! Statements. One whose own expression is bad still has the statements within it checked.

mod asm;
pub(super) mod jumps;
pub(super) mod switches;

use std::mem;

use okl_ir::Scalar;
use okl_ir::diagnostic::Severity;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Expr, ExprKind, Loop, Stmt, StmtKind, Storage, TypeKind, Unroll};

use crate::check::declarations::deduce_auto;
use crate::check::expressions::places::{is_lvalue, qualified_type};
use crate::check::{Checked, Checker, Reported};
use crate::syntax::{self, ExprKind as Syntax, Pragma, StmtKind as Kind, TypeName};

const LOOP_ATTRIBUTES: &[&str] = &["outer", "inner", "tile", "nobarrier", "max_inner_dims", "simd_length", "atomic"];

impl<'a> Checker<'a> {
    pub fn statements(&mut self, statements: &'a [syntax::Stmt]) -> Vec<Stmt> {
        let (mut checked, mut pragmas) = (Vec::new(), Vec::new());
        for stmt in statements {
            match &stmt.kind {
                Kind::Pragma(pragma) => pragmas.push(pragma),
                _ => {
                    let statements = self.deeper(stmt.span, |this| this.statement(stmt)).unwrap_or_default();
                    checked.extend(self.apply_pragmas(mem::take(&mut pragmas), statements));
                }
            }
        }
        checked
    }

    /// The body of an `if` or a loop, which is a scope with or without braces.
    pub fn body(&mut self, body: &'a syntax::Stmt) -> Vec<Stmt> {
        if let Kind::If(..) = body.kind {
            // It declares nothing, and a scope for each link of an `else if` chain would slow every look-up.
            return self.statements(std::slice::from_ref(body));
        }
        self.scoped(|this| match &body.kind {
            Kind::Block(statements) if body.attributes.is_empty() => this.statements(statements),
            _ => this.statements(std::slice::from_ref(body)),
        })
    }

    pub fn loop_body(&mut self, body: &'a syntax::Stmt) -> Vec<Stmt> {
        self.context.loops += 1;
        let body = self.body(body);
        self.context.loops -= 1;
        body
    }

    /// A pragma for a serial loop stays with it. OpenMP's mean nothing on a GPU, and others only tune a compiler.
    fn apply_pragmas(&mut self, pragmas: Vec<&'a Pragma>, mut statements: Vec<Stmt>) -> Vec<Stmt> {
        for pragma in pragmas {
            let words: Vec<_> =
                pragma.text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
            let unroll = match (&words[..], &pragma.unroll_count) {
                (["omp", "atomic" | "critical", ..], _) => {
                    statements = self.atomic(statements, pragma.span);
                    continue;
                }
                (["omp" | "acc", ..], _) => continue,
                (_, Some(count)) => match self.unroll_count(count) {
                    Some(count @ 1..) => Some(Unroll::By(count.min(1 << 16) as u64)),
                    _ => continue,
                },
                (["unroll", ..], _) => Some(Unroll::Fully),
                (["nounroll"], _) => Some(Unroll::By(1)),
                _ if only_tunes(&words) => None,
                _ => continue,
            };
            match (serial_loop(&mut statements), unroll) {
                (Some(serial), Some(_)) => serial.unroll = unroll,
                (Some(serial), None) => serial.pragmas.push(pragma.text.clone()),
                (None, None) if !words.contains(&"loop") && !words.contains(&"ivdep") && !words.contains(&"unroll") => {
                    statements.insert(0, Stmt::new(StmtKind::Pragma(pragma.text.clone()), pragma.span));
                }
                (None, _) => {}
            }
        }
        statements
    }

    /// A bad count only costs speed, so its errors are warnings.
    fn unroll_count(&mut self, count: &'a syntax::Expr) -> Option<i128> {
        let earlier = self.file.diagnostics.len();
        let count = self.scoped(|this| this.expr(count));
        self.file.diagnostics[earlier..].iter_mut().for_each(|(_, problem)| problem.severity = Severity::Warning);
        self.program.evaluate(&count.ok()?)?.integer()
    }

    fn statement(&mut self, stmt: &'a syntax::Stmt) -> Checked<Vec<Stmt>> {
        let allowed: &[&str] = match stmt.kind {
            Kind::For(_) => LOOP_ATTRIBUTES,
            Kind::Empty => &["barrier"],
            _ => &["atomic"],
        };
        let attributes = self.screen(&stmt.attributes, allowed);
        let kind = match (&stmt.kind, attributes.get("barrier")) {
            (_, Some(barrier)) => StmtKind::Barrier(self.barrier(barrier)?),
            (Kind::Declaration(declaration), _) => return Ok(self.declaration(declaration)),
            (Kind::For(header), _) => self.scoped(|this| this.for_loop(header, &attributes, stmt.span)),
            _ => match self.plain_statement(stmt)? {
                Some(kind) => kind,
                None => return Ok(Vec::new()),
            },
        };
        let checked = vec![Stmt::new(kind, stmt.span)];
        Ok(if attributes.get("atomic").is_some() { self.atomic(checked, stmt.span) } else { checked })
    }

    fn plain_statement(&mut self, stmt: &'a syntax::Stmt) -> Checked<Option<StmtKind>> {
        Ok(Some(match &stmt.kind {
            Kind::Expr(expr) => StmtKind::Expr(self.expr(expr)?),
            Kind::Block(statements) => StmtKind::Block(self.scoped(|this| this.statements(statements))),
            Kind::If(condition, then, otherwise) => self.if_statement(condition, then, otherwise.as_deref()),
            Kind::While(condition, body) | Kind::DoWhile(body, condition) => {
                let serial = Loop::new(Vec::new(), Some(self.test(condition)), None, self.loop_body(body));
                StmtKind::Loop(Box::new(Loop { tests_last: matches!(stmt.kind, Kind::DoWhile(..)), ..serial }))
            }
            Kind::ForEach(element, range, body) => {
                self.scoped(|this| this.for_each(element, range, body, stmt.span))?
            }
            Kind::Switch(value, body) => self.switch(value, body),
            Kind::Case(value) => self.case(Some(value), stmt.span)?,
            Kind::Default => self.case(None, stmt.span)?,
            Kind::Label(name) => StmtKind::Label(self.label(name, true)?),
            Kind::Goto(name) => StmtKind::Goto(self.label(name, false)?),
            Kind::Break if self.context.loops + self.context.switches.len() > 0 => StmtKind::Break,
            Kind::Continue if self.context.loops > 0 => StmtKind::Continue,
            Kind::Break | Kind::Continue => return Err(self.error(stmt.span, "there is no loop around this statement")),
            Kind::Return(value) => StmtKind::Return(self.return_value(value.as_ref(), stmt.span)?),
            Kind::Asm(asm) => self.asm(asm, stmt.span)?,
            Kind::StaticAssert(condition, message) => {
                return self.static_assert(condition, message.as_deref()).map(|()| None);
            }
            Kind::UsingNamespace(path) => {
                self.use_namespace(path);
                return Ok(None);
            }
            Kind::Using(path) => {
                self.use_name(path);
                return Ok(None);
            }
            Kind::Empty | Kind::Pragma(_) | Kind::Declaration(_) | Kind::For(_) => return Ok(None),
        }))
    }

    /// A condition, or a stand-in for one that has errors.
    pub fn test(&mut self, condition: &'a syntax::Expr) -> Expr {
        self.condition(condition).unwrap_or(Expr::boolean(true))
    }

    fn if_statement(
        &mut self,
        condition: &'a syntax::Expr,
        then: &'a syntax::Stmt,
        otherwise: Option<&'a syntax::Stmt>,
    ) -> StmtKind {
        let condition = self.test(condition);
        // In a template every `if` is an `if constexpr`, which lets a recursion end.
        let known = self.instantiations.first().and_then(|_| self.program.evaluate(&condition));
        match known.filter(|known| !if known.is_true() { otherwise } else { Some(then) }.is_some_and(has_case)) {
            Some(known) => StmtKind::Block(
                if known.is_true() { Some(then) } else { otherwise }.map(|taken| self.body(taken)).unwrap_or_default(),
            ),
            None => StmtKind::If(
                condition,
                self.body(then),
                otherwise.map(|otherwise| self.body(otherwise)).unwrap_or_default(),
            ),
        }
    }

    pub fn serial_for(&mut self, header: &'a syntax::For, span: Span) -> StmtKind {
        let mut init = self.statement(&header.init).unwrap_or_default();
        let condition = header.condition.as_ref().map(|condition| self.test(condition));
        let update = header.update.as_ref().and_then(|update| self.expr(update).ok());
        let body = self.loop_body(&header.body);
        if init.len() <= 1 {
            return Loop::new(init, condition, update, body).into_stmt(span).kind;
        }
        init.push(Loop::new(Vec::new(), condition, update, body).into_stmt(span));
        StmtKind::Block(init)
    }

    fn for_each(
        &mut self,
        element: &'a TypeName,
        range: &'a syntax::Expr,
        body: &'a syntax::Stmt,
        span: Span,
    ) -> Checked<StmtKind> {
        let (declared, mut array) = (self.type_name(element)?, self.expr(range)?);
        let name = element.declarator.name.as_ref().ok_or(Reported)?;
        let (TypeKind::Array(_, Some(length)), true) = (array.ty.kind.clone(), self.program.assume_pure(&array)) else {
            return Err(self.error(range.span, "a range `for` needs an array"));
        };
        let mut statements = Vec::new();
        self.pin_range(&mut array, &mut statements)?;
        let position = self.program.local(format!("{}_at", name.name), Scalar::I32.into(), name.span);
        let value = array.index(self.program.use_of(position));
        let source = if declared.is_reference { value.ty.clone() } else { value.ty.decayed() };
        let ty = deduce_auto(&declared.ty, &source).unwrap_or(declared.ty);
        let (variable, init) = self.bind_value(name, ty, declared.is_reference, value)?;
        let body = [vec![Stmt::declare(variable, init, name.span)], self.loop_body(body)].concat();
        let serial = self.program.count_up(position, Expr::int(0), Expr::int(length.into()), body).into_stmt(span);
        Ok(if statements.is_empty() { serial.kind } else { StmtKind::Block([statements, vec![serial]].concat()) })
    }

    /// Saves the indices, pointers and values that choose a range, since the loop's body may change them.
    fn pin_range(&mut self, part: &mut Expr, saved: &mut Vec<Stmt>) -> Checked<()> {
        let (is_aggregate, span) = (part.ty.is_aggregate(), part.span);
        match part.kind {
            ExprKind::Literal(..) | ExprKind::String(_) => {}
            ExprKind::Variable(_) if is_aggregate || part.ty.is_const() => {}
            ExprKind::Member(..) | ExprKind::Index(..) | ExprKind::Unary(UnaryOp::Deref, _) if is_aggregate => {
                part.operands_mut().try_for_each(|operand| self.pin_range(operand, saved))?;
            }
            ExprKind::Conditional(..) if is_aggregate && is_lvalue(part) => {
                *part = self.address(part.take())?.pointee();
                self.pin_range(part, saved)?;
            }
            _ => {
                let copy = self.program.local("range", part.ty.unqualified(), span);
                saved.push(Stmt::declare(copy, Some(mem::replace(part, self.program.use_of(copy))), span));
            }
        }
        Ok(())
    }

    fn return_value(&mut self, value: Option<&'a syntax::Expr>, span: Span) -> Checked<Option<Expr>> {
        let function = self.context.function.ok_or(Reported)?;
        let returns = self.program[function].returns.clone();
        let is_reference = self.signatures[&function].returns_reference;
        let value = match value {
            None if let Some(made) = self.context.constructed => return Ok(Some(self.program.use_of(made))),
            None if returns.is_void() || returns.is_opaque() => return Ok(None),
            None => return Err(self.error(span, format!("this function must return {}", self.describe(&returns)))),
            Some(list) if matches!(list.kind, Syntax::List(_)) => return self.initializer(&returns, list).map(Some),
            Some(value) => self.expr(value)?,
        };
        let source = if is_reference { qualified_type(&value).pointer() } else { value.ty.decayed() };
        let returns = deduce_auto(&returns, &source).unwrap_or(returns);
        self.program[function].returns = returns.clone();
        match returns.pointee().filter(|_| is_reference) {
            _ if returns.is_void() && !value.ty.is_void() && !value.ty.is_opaque() => {
                Err(self.error(value.span, "this function returns `void`, not a value"))
            }
            Some(target) if self.needs_temporary(&value, target) && !value.is_place() => {
                Err(self.error(value.span, "this returns a reference to a temporary value"))
            }
            Some(_) if self.may_be_local(&value) => {
                Err(self.error(value.span, "this returns a reference to a local variable"))
            }
            Some(target) => {
                Ok(Some(self.address(value).and_then(|address| self.convert(address, &target.clone().pointer()))?))
            }
            None => self.convert(value, &returns).map(Some),
        }
    }

    fn may_be_local(&self, place: &Expr) -> bool {
        match &place.kind {
            ExprKind::Conditional(_, then, otherwise) => self.may_be_local(then) || self.may_be_local(otherwise),
            ExprKind::Binary(BinaryOp::Comma, _, last) => self.may_be_local(last),
            ExprKind::Member(whole, _) => self.may_be_local(whole),
            ExprKind::Index(whole, _) if whole.ty.is_array() => self.may_be_local(whole),
            _ if let Some(target) = place.written_place() => self.may_be_local(target),
            _ => place.whole_variable().is_some_and(|variable| self.program[variable].storage == Storage::Private),
        }
    }

    /// Any argument but `"warp"` is only a label, as it was in OCCA up to 1.1.
    fn barrier(&mut self, attribute: &'a syntax::Attribute) -> Checked<Barrier> {
        let label = match self.values(attribute, 0, 1)?.pop().map(|argument| &argument.kind) {
            Some(Syntax::String(text)) => text.trim_matches('"'),
            Some(Syntax::Path(path)) => &path.name.name,
            _ => "",
        };
        Ok(if label == "warp" { Barrier::Warp } else { Barrier::Group })
    }
}

/// Whether a pragma, given as its words, only tunes the compiler that knows it. No other is passed on, since one such as
/// `#pragma clang section` can make code run when a module is loaded.
fn only_tunes(words: &[&str]) -> bool {
    match words {
        ["GCC", "diagnostic" | "ivdep" | "novector" | "unroll", ..] => true,
        ["clang", "diagnostic" | "fp" | "loop", ..] => true,
        ["OPENCL" | "STDC" | "distribute" | "forceinline" | "inline" | "ivdep" | "loop" | "message", ..] => true,
        ["nofusion" | "noinline" | "noprefetch" | "nounroll" | "novector" | "nv" | "prefetch" | "simd", ..] => true,
        ["vector", ..] => true,
        _ => false,
    }
}

/// Whether a `switch` around `stmt` may jump into it.
fn has_case(stmt: &syntax::Stmt) -> bool {
    match &stmt.kind {
        Kind::Case(_) | Kind::Default => true,
        Kind::Block(statements) => statements.iter().any(has_case),
        Kind::If(_, then, otherwise) => has_case(then) || otherwise.as_deref().is_some_and(has_case),
        Kind::For(header) => has_case(&header.body),
        Kind::ForEach(.., body) | Kind::While(_, body) | Kind::DoWhile(body, _) => has_case(body),
        _ => false,
    }
}

/// The loop that a `for`, `while` or `do` became, if that is what `statements` is.
fn serial_loop(statements: &mut [Stmt]) -> Option<&mut Loop> {
    let [stmt] = statements else { return None };
    match &mut stmt.kind {
        StmtKind::Loop(serial) => Some(serial),
        StmtKind::Block(body) => {
            serial_loop(std::slice::from_mut(body.last_mut().filter(|last| last.span == stmt.span)?))
        }
        _ => None,
    }
}
