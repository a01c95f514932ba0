//! Reads statements.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};

use super::builder::{Builder, Parts};
use super::item::Using;
use super::{Pair, Parser, Place, Rule};
use crate::limits;
use crate::preprocess::Symbol;
use crate::syntax::{Asm, Attribute, Declaration, Expr, ExprKind, For, Stmt, StmtKind, TypeName};
use crate::warnings::warn;

/// The first phrase of a statement.
enum Head {
    /// A statement that is a single phrase.
    Whole(StmtKind),
    Using(Using),
    Declaration,
    Block,
    For,
    Do,
    /// `if`, `while` or `switch`, with its condition unless that is a declaration.
    Tested(Rule, Option<Expr>),
}

impl Parser<'_> {
    /// Reads statements up to and past a `}`.
    pub(super) fn statements(&mut self) -> Fallible<Vec<Stmt>> {
        let mut statements = Vec::new();
        let mut has_skipped = false;
        while !self.at_end() && !self.eat(Symbol::CLOSE_BRACE) {
            // The `if` of this `else` may have been skipped.
            if has_skipped && self.eat(Symbol::ELSE) {
                continue;
            }
            let first = self.position();
            if let Err(error) = self.statement_with_labels(&mut statements) {
                self.skip_statement(first, error)?;
                has_skipped = true;
            }
        }
        Ok(statements)
    }

    /// Appends any labels and pragmas, and the statement after them unless the block ends first.
    fn statement_with_labels(&mut self, statements: &mut Vec<Stmt>) -> Fallible<()> {
        let mut attributes = Vec::new();
        loop {
            let mut statement = self.statement(attributes)?;
            let is_prefix = matches!(
                statement.kind,
                StmtKind::Case(_) | StmtKind::Default | StmtKind::Label(_) | StmtKind::Pragma(_)
            );
            if !is_prefix || self.next().is(Symbol::CLOSE_BRACE) {
                statements.push(statement);
                return Ok(());
            }
            // Attributes before a pragma are meant for the statement after it.
            attributes = std::mem::take(&mut statement.attributes);
            statements.push(statement);
        }
    }

    /// Reads the body of a loop or a branch.
    fn body(&mut self) -> Fallible<Stmt> {
        self.nested(Self::single_statement)
    }

    /// Reads one statement. If labels or pragmas come before it, it is given as a block that holds them too.
    fn single_statement(&mut self) -> Fallible<Stmt> {
        let first = self.position();
        let mut statements = Vec::with_capacity(1);
        self.statement_with_labels(&mut statements)?;
        if statements.len() == 1 {
            return Ok(statements.remove(0));
        }
        Ok(Stmt { kind: StmtKind::Block(statements), attributes: Vec::new(), span: self.span_from(first) })
    }

    /// Reads a phrase whose only part is an expression.
    fn expression_phrase(&mut self, phrase: Rule) -> Fallible<Expr> {
        self.read(phrase, |builder, mut parts| builder.expression(parts.part()))
    }

    fn statement(&mut self, mut attributes: Vec<Attribute>) -> Fallible<Stmt> {
        let first = self.position();
        let kind = match self.head(Rule::statement, &mut attributes)? {
            Head::Whole(kind) => kind,
            Head::Using(using) => match self.obey(using, Place::Local)? {
                Using::Namespace(path) => StmtKind::UsingNamespace(path),
                Using::Name(path) => StmtKind::Using(path),
                Using::Alias(typedef) => StmtKind::Declaration(typedef),
            },
            Head::Declaration => self.local_declaration(first, std::mem::take(&mut attributes))?,
            Head::Block => StmtKind::Block(self.nested(Self::statements)?),
            Head::Tested(rule, Some(condition)) => self.tested(rule, condition)?,
            Head::Tested(rule, None) => self.nested(|parser| parser.declaring_condition(first, rule))?,
            Head::For => self.nested(|parser| parser.for_loop(&mut attributes))?,
            Head::Do => {
                let body = self.body()?;
                let condition = self.expression_phrase(Rule::do_tail)?;
                StmtKind::DoWhile(Box::new(body), condition)
            }
        };
        Ok(Stmt { kind, attributes, span: self.span_from(first) })
    }

    /// Reads what follows the condition of an `if`, `while` or `switch`.
    fn tested(&mut self, rule: Rule, condition: Expr) -> Fallible<StmtKind> {
        let body = Box::new(self.body()?);
        Ok(match rule {
            Rule::if_head => StmtKind::If(condition, body, self.else_branch()?),
            Rule::while_head => StmtKind::While(condition, body),
            _ => StmtKind::Switch(condition, body),
        })
    }

    /// Reads what follows the `(` of `if (int a = 1)` and its like, which start at the token `first`. The declaration
    /// becomes a statement of its own:
    ///
    /// ```c
    /// if (int a = f()) body       { int a = f(); if (a) body }
    /// while (int a = f()) body    for (;;) { int a = f(); if (a) body else break; }
    /// ```
    fn declaring_condition(&mut self, first: usize, rule: Rule) -> Fallible<StmtKind> {
        let (specifiers, declarator) = self.declaration_head(Vec::new(), Place::Local)?;
        let name = declarator.as_ref().and_then(|declarator| declarator.name.clone());
        let (Some(name), Some(mut declarator)) = (name, declarator) else {
            return fail(specifiers.span, "expected a variable in this condition");
        };
        let value = self.read(Rule::condition_value, |builder, mut parts| builder.initializer(parts.part()))?;
        declarator.init = Some(value);
        let condition = if self.previous().is(Symbol::SEMICOLON) {
            self.expression_phrase(Rule::condition_test)?
        } else {
            Expr { span: name.span, kind: ExprKind::Path(Box::new(name.into())) }
        };

        let span = self.span_from(first);
        let statement = |kind| Stmt { kind, attributes: Vec::new(), span };
        let declaration = Declaration { specifiers, declarators: vec![declarator], span };
        let declaration = statement(StmtKind::Declaration(Box::new(declaration)));
        match self.tested(rule, condition)? {
            StmtKind::While(condition, body) => {
                let leave = Box::new(statement(StmtKind::Break));
                let iteration = statement(StmtKind::If(condition, body, Some(leave)));
                let body = statement(StmtKind::Block(vec![declaration, iteration]));
                let init = statement(StmtKind::Empty);
                Ok(StmtKind::For(Box::new(For { init, condition: None, update: None, body })))
            }
            branch => Ok(StmtKind::Block(vec![declaration, statement(branch)])),
        }
    }

    /// Reads the first phrase of a statement, and adds its attributes to `attributes`.
    fn head(&mut self, phrase: Rule, attributes: &mut Vec<Attribute>) -> Fallible<Head> {
        self.read(phrase, |builder, mut parts| {
            attributes.extend(builder.attributes(&mut parts)?);
            builder.statement_head(parts.part(), attributes)
        })
    }

    fn local_declaration(&mut self, first: usize, attributes: Vec<Attribute>) -> Fallible<StmtKind> {
        let (specifiers, declarator) = self.declaration_head(attributes, Place::Local)?;
        let declaration = self.finish_declaration(first, specifiers, declarator, Place::Local)?;
        Ok(StmtKind::Declaration(Box::new(declaration)))
    }

    fn else_branch(&mut self) -> Fallible<Option<Box<Stmt>>> {
        /// This leaves room in the tree for what the last branch holds.
        const LONGEST_CHAIN: usize = limits::TREE_DEPTH - limits::NESTING / 2;

        if !self.eat(Symbol::ELSE) {
            return Ok(None);
        }
        if !self.next().is(Symbol::IF) {
            return Ok(Some(Box::new(self.body()?)));
        }
        // A link of an `else if` chain does not count as nesting, since generated code has thousands of them.
        if self.depth >= LONGEST_CHAIN {
            return fail(self.next().span, format!("more than {LONGEST_CHAIN} `else if` are chained here"));
        }
        self.depth += 1;
        let branch = self.statement(Vec::new());
        self.depth -= 1;
        Ok(Some(Box::new(branch?)))
    }

    /// Reads what follows `for (`. The attributes in the fourth clause are added to `attributes`.
    fn for_loop(&mut self, attributes: &mut Vec<Attribute>) -> Fallible<StmtKind> {
        let first = self.position();
        let mut init_attributes = Vec::new();
        let kind = match self.head(Rule::for_init, &mut init_attributes)? {
            Head::Whole(kind) => kind,
            _ => match self.declaration_head(std::mem::take(&mut init_attributes), Place::Local)? {
                (specifiers, Some(declarator)) if self.next().is(Symbol::COLON) => {
                    return self.range_for(TypeName { specifiers, declarator });
                }
                (specifiers, declarator) => {
                    let declaration = self.finish_declaration(first, specifiers, declarator, Place::Local)?;
                    StmtKind::Declaration(Box::new(declaration))
                }
            },
        };
        let init = Stmt { kind, attributes: init_attributes, span: self.span_from(first) };
        let condition =
            self.read(Rule::for_condition, |builder, mut parts| builder.optional_expression(parts.next()))?;
        let update = self.read(Rule::for_update, |builder, mut parts| builder.optional_expression(parts.next()))?;
        // Each further clause is read through its `;`, and the last through the `)`.
        loop {
            let clause = self.read(Rule::for_attributes, |builder, mut parts| builder.attributes(&mut parts))?;
            attributes.extend(clause);
            if self.previous().is(Symbol::CLOSE_PAREN) {
                break;
            }
        }

        let has_attributes_after_header = self.next().is(Symbol::AT);
        let mut body = self.single_statement()?;
        if has_attributes_after_header {
            self.take_loop_attributes(&mut body, attributes);
        }
        Ok(StmtKind::For(Box::new(For { init, condition, update, body })))
    }

    /// Reads what follows `for (variable`, from the `:` on.
    fn range_for(&mut self, variable: TypeName) -> Fallible<StmtKind> {
        let range = self.expression_phrase(Rule::for_range)?;
        let body = self.single_statement()?;
        Ok(StmtKind::ForEach(Box::new(variable), range, Box::new(body)))
    }

    /// OCCA gives a loop the attributes that follow its header, as in `for (...) @outer { ... }`. This moves them from
    /// the `body` to the loop's `attributes` where the body can have no use for them.
    fn take_loop_attributes(&mut self, body: &mut Stmt, attributes: &mut Vec<Attribute>) {
        let is_role = |attribute: &Attribute| matches!(&*attribute.name.name, "outer" | "inner" | "tile");
        let is_hint =
            |attribute: &Attribute| matches!(&*attribute.name.name, "nobarrier" | "max_inner_dims" | "simd_length");
        let count = match body.kind {
            // A nested loop keeps its role unless it has two and this loop has none.
            StmtKind::For(_) if attributes.iter().any(is_role) => 0,
            StmtKind::For(_) => {
                let mut roles = body.attributes.iter().enumerate().filter(|(_, attribute)| is_role(attribute));
                roles.nth(1).map_or(0, |(second, _)| second)
            }
            _ => body.attributes.iter().take_while(|attribute| is_role(attribute) || is_hint(attribute)).count(),
        };
        for attribute in body.attributes.drain(..count) {
            let warning = Diagnostic::warning(attribute.span, "this attribute is taken to be for the loop before it");
            warn(self.warnings, warning.help("write it before the loop, or in a fourth clause of its header"));
            attributes.push(attribute);
        }
    }
}

impl Builder<'_> {
    /// Builds the first phrase of a statement. Attributes that follow an expression are added to `attributes`.
    fn statement_head(&mut self, pair: Pair, attributes: &mut Vec<Attribute>) -> Fallible<Head> {
        let mut parts = pair.clone().into_inner();
        Ok(Head::Whole(match pair.as_rule() {
            Rule::declaration => return Ok(Head::Declaration),
            Rule::block => return Ok(Head::Block),
            Rule::for_head => return Ok(Head::For),
            Rule::do_head => return Ok(Head::Do),
            rule @ (Rule::if_head | Rule::while_head | Rule::switch_head) => {
                return Ok(Head::Tested(rule, self.optional_expression(parts.next())?));
            }
            Rule::expression_statement => {
                let expression = self.expression(parts.part())?;
                attributes.extend(self.attributes(&mut parts)?);
                StmtKind::Expr(expression)
            }
            Rule::empty => StmtKind::Empty,
            Rule::block_end => match &attributes[..] {
                [barrier] if &*barrier.name.name == "barrier" => {
                    self.warn(barrier.span, "this `@barrier` lacks its `;`");
                    StmtKind::Empty
                }
                _ => return Err(self.source.missing_statement(self.first_token(&pair)).into()),
            },
            Rule::pragma => StmtKind::Pragma(self.pragma(pair)?),
            Rule::label => StmtKind::Label(self.ident(&pair)),
            Rule::case => StmtKind::Case(self.expression(parts.part())?),
            Rule::default => StmtKind::Default,
            Rule::return_statement => StmtKind::Return(self.optional_expression(parts.next())?),
            Rule::break_statement => StmtKind::Break,
            Rule::continue_statement => StmtKind::Continue,
            Rule::goto => StmtKind::Goto(self.ident(&parts.part())),
            Rule::asm => StmtKind::Asm(Box::new(self.asm(pair)?)),
            Rule::static_assert => {
                let (condition, message) = self.static_assert(pair)?;
                StmtKind::StaticAssert(condition, message)
            }
            _ => return Ok(Head::Using(self.using(pair)?)),
        }))
    }

    fn asm(&mut self, pair: Pair) -> Fallible<Asm> {
        let mut parts = pair.into_inner();
        let volatile = parts.part_if(Rule::qualifier).is_some();
        let template = self.texts(&parts.part()).join(" ");
        let mut asm = Asm { volatile, template, outputs: Vec::new(), inputs: Vec::new(), clobbers: Vec::new() };
        let mut colons = 0;
        for section in parts {
            // Two colons with no space between them are one token.
            colons += self.text(&section).len();
            for operand in section.into_inner() {
                let span = self.span(&operand);
                let mut parts = operand.into_inner();
                let mut constraint = match parts.part_if(Rule::identifier) {
                    Some(name) => format!("[{}] ", self.text(&name)),
                    None => String::new(),
                };
                constraint += &self.texts(&parts.part()).join(" ");
                match (colons, self.optional_expression(parts.next())?) {
                    (1, Some(value)) => asm.outputs.push((constraint, value)),
                    (2, Some(value)) => asm.inputs.push((constraint, value)),
                    (3, None) => asm.clobbers.push(constraint),
                    _ => return fail(span, "expected `asm(\"code\" : outputs : inputs : clobbers)`"),
                }
            }
        }
        Ok(asm)
    }
}
