//! Builds expressions. The grammar gives a flat run of operands and operators, and precedence is applied here.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::operator::{ASSIGNMENT, BinaryOp, UnaryOp};

use super::builder::{Builder, Parts};
use super::{Pair, Rule};
use crate::limits;
use crate::syntax::{Designator, Expr, ExprKind, Path, TypeName, TypeOrExpr};

/// An expression that is complete so far.
struct Operand {
    expr: Expr,
    /// The indices of its first and last tokens, counting any parentheses around it.
    first: usize,
    last: usize,
    /// The height of its tree.
    height: usize,
}

/// An operator that waits for its right operand.
struct Pending {
    operator: Operator,
    /// The index of the first token of the expression that it will make.
    first: usize,
    /// The height of the operands that it already has.
    height: usize,
}

enum Operator {
    Unary(UnaryOp),
    Cast(Box<TypeName>),
    SizeOf(fn(TypeOrExpr) -> ExprKind),
    Binary(BinaryOp, Box<Expr>),
    Assign(Option<BinaryOp>, Box<Expr>),
    Conditional(Box<Expr>, Box<Expr>),
}

impl Builder<'_> {
    pub fn optional_expression(&mut self, pair: Option<Pair>) -> Fallible<Option<Expr>> {
        pair.map(|pair| self.expression(pair)).transpose()
    }

    pub fn expression(&mut self, pair: Pair) -> Fallible<Expr> {
        let tallest = self.height;
        let operand = self.nested(pair, Self::operators_and_operands)?;
        self.height = tallest.max(operand.height);
        Ok(operand.expr)
    }

    /// Applies precedence by the shunting-yard algorithm, which needs no recursion for a long chain.
    fn operators_and_operands(&mut self, pair: Pair) -> Fallible<Operand> {
        let mut pending = Vec::new();
        // This is the last operand, unless an operator has come after it.
        let mut current = None;
        for part in pair.into_inner() {
            self.height = 0;
            let first = self.first_token(&part);
            match (part.as_rule(), current.take()) {
                (Rule::unary | Rule::cast | Rule::size_of, _) => {
                    let operator = self.prefix(part)?;
                    pending.push(Pending { operator, first, height: self.height });
                }
                (_, None) => current = Some(self.primary_operand(part, &mut pending)?),
                (Rule::binary | Rule::comma | Rule::conditional, Some(left)) => self.infix(part, left, &mut pending)?,
                (_, Some(left)) => current = Some(self.postfix_operand(part, left)?),
            }
            self.check_height(pending.len(), first)?;
        }
        self.reduce(&mut pending, current.expect("an expression ends with an operand"), 0)
    }

    fn primary_operand(&mut self, pair: Pair, pending: &mut Vec<Pending>) -> Fallible<Operand> {
        let is_list = pair.as_rule() == Rule::list;
        let first = self.first_token(&pair);
        let last = self.last_token(&pair);
        let expr = self.primary(pair)?;
        let operand = Operand { expr, first, last, height: self.height + 1 };
        // `(T){...}` is one operand, so a postfix operator after it applies to the whole.
        if is_list && let Some(cast) = pending.pop_if(|last| matches!(last.operator, Operator::Cast(_))) {
            return self.complete(cast, operand);
        }
        Ok(operand)
    }

    fn postfix_operand(&mut self, pair: Pair, left: Operand) -> Fallible<Operand> {
        let last = self.last_token(&pair);
        // `a->b` makes two nodes, as `(*a).b` does.
        let left_height = left.height + usize::from(self.text(&pair) == "->");
        let kind = self.postfix(pair, Box::new(left.expr))?;
        self.operand(kind, left.first, last, self.height.max(left_height))
    }

    fn prefix(&mut self, pair: Pair) -> Fallible<Operator> {
        let operator = match self.text(&pair) {
            "+" => UnaryOp::Plus,
            "-" => UnaryOp::Minus,
            "!" => UnaryOp::Not,
            "~" => UnaryOp::Complement,
            "*" => UnaryOp::Deref,
            "&" => UnaryOp::Address,
            "++" => UnaryOp::PreIncrement,
            "--" => UnaryOp::PreDecrement,
            "(" => {
                let ty = self.type_name(pair.into_inner().part())?;
                return Ok(Operator::Cast(Box::new(ty)));
            }
            keyword => return Ok(Operator::SizeOf(size_operator(keyword))),
        };
        Ok(Operator::Unary(operator))
    }

    /// Reads a binary operator, an assignment or a `? a :`, and makes it wait for its right operand.
    fn infix(&mut self, pair: Pair, left: Operand, pending: &mut Vec<Pending>) -> Fallible<()> {
        let text = self.text(&pair);
        let last = self.last_token(&pair);
        // The grammar's text has no spaces, so it reads `> >` as `>>`.
        if pair.as_rule() == Rule::binary && self.first_token(&pair) != last {
            return fail(self.source.tokens[last].span, "expected an expression, found `>`");
        }
        let binary = BinaryOp::spelled(text);
        // Assignments and `?:` group from the right, so they leave their own kind waiting.
        let left = self.reduce(pending, left, binary.map_or(ASSIGNMENT + 1, BinaryOp::precedence))?;

        let operand = Box::new(left.expr);
        let operator = if let Some(binary) = binary {
            Operator::Binary(binary, operand)
        } else if let Some(compound) = text.strip_suffix('=') {
            Operator::Assign(BinaryOp::spelled(compound), operand)
        } else {
            let then = self.expression(pair.into_inner().part())?;
            Operator::Conditional(operand, Box::new(then))
        };
        pending.push(Pending { operator, first: left.first, height: left.height.max(self.height) });
        Ok(())
    }

    /// Gives `right` to the pending operators that bind at least as tightly as `precedence`.
    fn reduce(&self, pending: &mut Vec<Pending>, mut right: Operand, precedence: u8) -> Fallible<Operand> {
        while let Some(operator) = pending.pop_if(|last| last.operator.precedence() >= precedence) {
            right = self.complete(operator, right)?;
        }
        Ok(right)
    }

    fn complete(&self, pending: Pending, right: Operand) -> Fallible<Operand> {
        let operand = Box::new(right.expr);
        let kind = match pending.operator {
            Operator::Unary(operator) => ExprKind::Unary(operator, operand),
            Operator::Cast(ty) => ExprKind::Cast(ty, operand),
            Operator::SizeOf(make) => make(TypeOrExpr::Expr(operand)),
            Operator::Binary(operator, left) => ExprKind::Binary(operator, left, operand),
            Operator::Assign(operator, left) => ExprKind::Assign(operator, left, operand),
            Operator::Conditional(condition, chosen) => ExprKind::Conditional(condition, chosen, operand),
        };
        self.operand(kind, pending.first, right.last, pending.height.max(right.height))
    }

    /// Makes a node whose tallest child has the height `below`.
    fn operand(&self, kind: ExprKind, first: usize, last: usize, below: usize) -> Fallible<Operand> {
        self.check_height(below, last)?;
        Ok(Operand { expr: Expr { kind, span: self.source.span(first, last) }, first, last, height: below + 1 })
    }

    fn check_height(&self, height: usize, token: usize) -> Fallible<()> {
        if self.depth + height <= limits::TREE_DEPTH {
            return Ok(());
        }
        let message = format!("more than {} operators and `else if` are chained here", limits::TREE_DEPTH);
        Err(Diagnostic::error(self.source.tokens[token].span, message).help("split it into several statements").into())
    }

    fn postfix(&mut self, pair: Pair, operand: Box<Expr>) -> Fallible<ExprKind> {
        Ok(match self.text(&pair) {
            "[" => ExprKind::Index(operand, Box::new(self.expression(pair.into_inner().part())?)),
            "(" => ExprKind::Call(operand, self.arguments(pair)?),
            "++" => ExprKind::Unary(UnaryOp::PostIncrement, operand),
            "--" => ExprKind::Unary(UnaryOp::PostDecrement, operand),
            "." => ExprKind::Member(operand, self.ident(&pair.into_inner().part())),
            _ => {
                let pointee = Expr { span: operand.span, kind: ExprKind::Unary(UnaryOp::Deref, operand) };
                ExprKind::Member(Box::new(pointee), self.ident(&pair.into_inner().part()))
            }
        })
    }

    fn primary(&mut self, pair: Pair) -> Fallible<Expr> {
        let span = self.span(&pair);
        let kind = match pair.as_rule() {
            Rule::parenthesized => return self.expression(pair.into_inner().part()),
            Rule::list => return self.initializer(pair),
            Rule::variable => ExprKind::Path(Box::new(self.ident(&pair).into())),
            Rule::path => ExprKind::Path(Box::new(self.path(pair)?)),
            Rule::number => ExprKind::Number(self.ident(&pair).name),
            Rule::character => ExprKind::Character(self.ident(&pair).name),
            Rule::string => ExprKind::String(self.texts(&pair).join(" ").into()),
            Rule::size_of_type => {
                let operator = size_operator(self.text(&pair));
                operator(self.type_or_expression(pair.into_inner().part())?)
            }
            Rule::bit_cast => self.builtin_bit_cast(pair)?,
            _ => self.functional_cast(pair)?,
        };
        Ok(Expr { kind, span })
    }

    /// Builds GCC's `__builtin_bit_cast(T, x)` as if it were `__builtin_bit_cast<T>(x)`.
    fn builtin_bit_cast(&mut self, pair: Pair) -> Fallible<ExprKind> {
        let mut path = Path::from(self.ident(&pair));
        let mut parts = pair.into_inner();
        path.arguments = Some(vec![self.type_or_expression(parts.part())?]);
        let callee = Expr { span: path.span, kind: ExprKind::Path(Box::new(path)) };
        Ok(ExprKind::Call(Box::new(callee), vec![self.expression(parts.part())?]))
    }

    /// Builds `T(x)`, `T{x}`, or a named cast such as `static_cast<T>(x)`.
    fn functional_cast(&mut self, pair: Pair) -> Fallible<ExprKind> {
        let reinterprets = self.text(&pair) == "reinterpret_cast";
        let mut parts = pair.into_inner();
        let ty = match parts.part_if(Rule::specifiers) {
            Some(specifiers) => Box::new(self.plain_type(specifiers)?),
            None => Box::new(self.type_name(parts.part())?),
        };
        let value = Box::new(self.initializer(parts.part())?);
        Ok(if reinterprets { ExprKind::Reinterpret(ty, value) } else { ExprKind::Cast(ty, value) })
    }

    /// Builds a value, a braced list, or arguments in parentheses, which are a list unless there is just one.
    pub fn initializer(&mut self, pair: Pair) -> Fallible<Expr> {
        if pair.as_rule() == Rule::value {
            return self.expression(pair);
        }
        let span = self.span(&pair);
        let is_braced = pair.as_rule() == Rule::list;
        let mut parts = pair.into_inner();
        if !is_braced && parts.len() == 1 {
            return self.expression(parts.part());
        }

        let mut elements = Vec::with_capacity(parts.len());
        // These belong to the next value.
        let mut designators = Vec::new();
        for part in parts {
            match part.as_rule() {
                Rule::value => elements.push((std::mem::take(&mut designators), self.expression(part)?)),
                Rule::index => designators.push(Designator::Index(self.expression(part.into_inner().part())?)),
                Rule::member_access => designators.push(Designator::Member(self.ident(&part.into_inner().part()))),
                _ => designators.push(Designator::Member(self.ident(&part))),
            }
            if designators.len() > limits::NESTING {
                return super::too_deep(span);
            }
        }
        Ok(Expr { kind: ExprKind::List(elements), span })
    }

    fn arguments(&mut self, pair: Pair) -> Fallible<Vec<Expr>> {
        pair.into_inner().map(|argument| self.expression(argument)).collect()
    }
}

impl Operator {
    fn precedence(&self) -> u8 {
        match self {
            Self::Unary(_) | Self::Cast(_) | Self::SizeOf(_) => u8::MAX,
            Self::Binary(operator, _) => operator.precedence(),
            Self::Assign(..) | Self::Conditional(..) => ASSIGNMENT,
        }
    }
}

fn size_operator(keyword: &str) -> fn(TypeOrExpr) -> ExprKind {
    if keyword == "sizeof" { ExprKind::SizeOf } else { ExprKind::AlignOf }
}
