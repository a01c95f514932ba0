//! Statements. If the condition of one has errors, the statements within it are still checked.

mod asm;
pub(super) mod jumps;
mod pragmas;
mod range_for;
mod returns;
pub(super) mod switches;

use okl_ir::source::Span;
use okl_ir::tree::{Barrier, Expr, Loop, Stmt, StmtKind};

use crate::check::{Checked, Checker};
use crate::syntax::{self, ExprKind as Syntax, StmtKind as Kind};

const LOOP_ATTRIBUTES: &[&str] =
    &["outer", "inner", "tile", "nobarrier", "max_inner_dims", "simd_length", "atomic", "reduction"];

impl<'a> Checker<'a> {
    /// Checks a list of statements in the current scope. One that has errors is left out.
    pub fn statements(&mut self, statements: &'a [syntax::Stmt]) -> Vec<Stmt> {
        let mut checked = Vec::new();
        let mut pragmas = Vec::new();
        for stmt in statements {
            if let Kind::Pragma(pragma) = &stmt.kind {
                pragmas.push(pragma);
                continue;
            }
            let mut results = self.deeper(stmt.span, |this| this.statement(stmt)).unwrap_or_default();
            for pragma in pragmas.drain(..) {
                results = self.apply_pragma(pragma, results);
            }
            checked.append(&mut results);
        }
        checked
    }

    /// Checks the body of an `if` or a loop, which is a scope whether or not it has braces.
    pub fn body(&mut self, body: &'a syntax::Stmt) -> Vec<Stmt> {
        if let Kind::If(..) = body.kind {
            // An `if` declares nothing, and a scope for each link of an `else if` chain would slow every lookup.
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

    /// Checks one statement, which may become any number of statements of the typed tree.
    fn statement(&mut self, stmt: &'a syntax::Stmt) -> Checked<Vec<Stmt>> {
        let allowed: &[&str] = match stmt.kind {
            Kind::For(_) => LOOP_ATTRIBUTES,
            Kind::Empty => &["barrier"],
            _ => &["atomic"],
        };
        let attributes = self.validate_attributes(&stmt.attributes, allowed);
        let kind = match &stmt.kind {
            Kind::Empty if let Some(barrier) = attributes.get("barrier") => StmtKind::Barrier(self.barrier(barrier)?),
            Kind::Declaration(declaration) => return Ok(self.declaration(declaration)),
            Kind::For(header) => self.scoped(|this| this.for_loop(header, &attributes, stmt.span)),
            _ => match self.plain_statement(stmt)? {
                Some(kind) => kind,
                None => return Ok(Vec::new()),
            },
        };
        let checked = vec![Stmt::new(kind, stmt.span)];
        Ok(if attributes.get("atomic").is_some() { self.atomic(checked, stmt.span) } else { checked })
    }

    /// Checks a statement that has no attributes of its own. Returns `None` if it does nothing at run time.
    fn plain_statement(&mut self, stmt: &'a syntax::Stmt) -> Checked<Option<StmtKind>> {
        let kind = match &stmt.kind {
            Kind::Expr(expr) => StmtKind::Expr(self.expr(expr)?),
            Kind::Block(statements) => StmtKind::Block(self.scoped(|this| this.statements(statements))),
            Kind::If(condition, then, otherwise) => self.if_statement(condition, then, otherwise.as_deref()),
            Kind::While(condition, body) | Kind::DoWhile(body, condition) => {
                let condition = self.condition_or_true(condition);
                let body = self.loop_body(body);
                let mut serial = Loop::new(Vec::new(), Some(condition), None, body);
                serial.tests_last = matches!(stmt.kind, Kind::DoWhile(..));
                StmtKind::Loop(Box::new(serial))
            }
            Kind::ForEach(element, range, body) => {
                self.scoped(|this| this.range_for(element, range, body, stmt.span))?
            }
            Kind::Switch(value, body) => self.switch(value, body),
            Kind::Case(value) => self.case(Some(value), stmt.span)?,
            Kind::Default => self.case(None, stmt.span)?,
            Kind::Label(name) => StmtKind::Label(self.place_label(name)?),
            Kind::Goto(name) => StmtKind::Goto(self.label(name).variable),
            Kind::Break if self.context.loops > 0 || !self.context.switches.is_empty() => StmtKind::Break,
            Kind::Continue if self.context.loops > 0 => StmtKind::Continue,
            Kind::Break | Kind::Continue => return Err(self.error(stmt.span, "there is no loop around this statement")),
            Kind::Return(value) => StmtKind::Return(self.return_value(value.as_ref(), stmt.span)?),
            Kind::Asm(asm) => self.asm(asm, stmt.span)?,
            Kind::StaticAssert(condition, message) => {
                self.static_assert(condition, message.as_deref())?;
                return Ok(None);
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
        };
        Ok(Some(kind))
    }

    /// Checks a condition. If it has errors, `true` stands in for it.
    fn condition_or_true(&mut self, condition: &'a syntax::Expr) -> Expr {
        self.condition(condition).unwrap_or(Expr::boolean(true))
    }

    fn if_statement(
        &mut self,
        condition: &'a syntax::Expr,
        then: &'a syntax::Stmt,
        otherwise: Option<&'a syntax::Stmt>,
    ) -> StmtKind {
        let condition = self.condition_or_true(condition);
        // In a template, every `if` is treated as an `if constexpr`, which lets a recursion end.
        if !self.instantiations.is_empty()
            && let Some(known) = self.program.evaluate(&condition)
        {
            let (taken, dropped) = if known.is_true() { (Some(then), otherwise) } else { (otherwise, Some(then)) };
            if !dropped.is_some_and(has_case) {
                return StmtKind::Block(self.optional_body(taken));
            }
        }
        let then = self.body(then);
        let otherwise = self.optional_body(otherwise);
        StmtKind::If(condition, then, otherwise)
    }

    fn optional_body(&mut self, body: Option<&'a syntax::Stmt>) -> Vec<Stmt> {
        match body {
            Some(body) => self.body(body),
            None => Vec::new(),
        }
    }

    /// Checks a `for` loop that is neither `@outer` nor `@inner`.
    pub fn serial_for(&mut self, header: &'a syntax::For, span: Span) -> StmtKind {
        let mut init = self.statement(&header.init).unwrap_or_default();
        let condition = header.condition.as_ref().map(|condition| self.condition_or_true(condition));
        let update = header.update.as_ref().and_then(|update| self.expr(update).ok());
        let body = self.loop_body(&header.body);
        if init.len() <= 1 {
            return StmtKind::Loop(Box::new(Loop::new(init, condition, update, body)));
        }
        // A loop of the typed tree declares at most one variable, so several go in a block around it.
        init.push(Loop::new(Vec::new(), condition, update, body).into_stmt(span));
        StmtKind::Block(init)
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
