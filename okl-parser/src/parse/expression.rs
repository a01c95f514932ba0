//! Builds expressions. The grammar gives a flat run of operands and operators, and precedence is applied here.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::operator::{ASSIGNMENT, BinaryOp, UnaryOp};

use super::builder::{Builder, Parts};
use super::{Pair, Rule};
use crate::limits;
use crate::syntax::{Designator, Expr, ExprKind, TypeName, TypeOrExpr};

/// An expression, with its tokens (parentheses included) and the height of its tree.
struct Operand {
    expr: Expr,
    first: usize,
    last: usize,
    height: usize,
}

/// An operator that waits for its right operand.
struct Pending {
    operator: Operator,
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

    fn operators_and_operands(&mut self, pair: Pair) -> Fallible<Operand> {
        let (mut pending, mut current) = (Vec::new(), None);
        for part in pair.into_inner() {
            self.height = 0;
            let (rule, (first, last)) = (part.as_rule(), self.tokens(&part));
            current = match (rule, current) {
                (Rule::unary | Rule::cast | Rule::size_of, _) => {
                    pending.push(Pending { operator: self.prefix(part)?, first, height: self.height });
                    None
                }
                (_, None) => {
                    let operand = Operand { expr: self.primary(part)?, first, last, height: self.height + 1 };
                    // `(T){...}` is one operand, to which what follows applies.
                    Some(
                        match pending.pop_if(|cast| rule == Rule::list && matches!(cast.operator, Operator::Cast(_))) {
                            Some(cast) => self.complete(cast, operand)?,
                            None => operand,
                        },
                    )
                }
                (Rule::binary | Rule::comma | Rule::conditional, Some(left)) => {
                    self.infix(part, left, &mut pending)?;
                    None
                }
                (_, Some(left)) => {
                    let kind = self.postfix(part, Box::new(left.expr))?;
                    let dereferences = rule == Rule::member_access && self.source.text(first) == "->";
                    Some(self.operand(
                        kind,
                        left.first,
                        last,
                        self.height.max(left.height + usize::from(dereferences)),
                    )?)
                }
            };
            self.check_height(pending.len(), first)?;
        }
        self.reduce(&mut pending, current.expect("an expression ends with an operand"), 0)
    }

    fn prefix(&mut self, pair: Pair) -> Fallible<Operator> {
        Ok(Operator::Unary(match self.text(&pair) {
            "+" => UnaryOp::Plus,
            "-" => UnaryOp::Minus,
            "!" => UnaryOp::Not,
            "~" => UnaryOp::Complement,
            "*" => UnaryOp::Deref,
            "&" => UnaryOp::Address,
            "++" => UnaryOp::PreIncrement,
            "--" => UnaryOp::PreDecrement,
            "(" => return Ok(Operator::Cast(Box::new(self.type_name(pair.into_inner().part())?))),
            keyword => return Ok(Operator::SizeOf(size_operator(keyword))),
        }))
    }

    fn infix(&mut self, pair: Pair, left: Operand, pending: &mut Vec<Pending>) -> Fallible<()> {
        let (first, last) = self.tokens(&pair);
        let text = self.source.text(first);
        if pair.as_rule() == Rule::binary && first != last {
            return fail(self.source.tokens[last].span, "expected an expression, found `>`");
        }
        let binary = BinaryOp::spelled(text);
        let left = self.reduce(pending, left, binary.map_or(ASSIGNMENT + 1, BinaryOp::precedence))?;
        let operand = Box::new(left.expr);
        let operator = match (binary, text.strip_suffix('=')) {
            (Some(binary), _) => Operator::Binary(binary, operand),
            (None, Some(compound)) => Operator::Assign(BinaryOp::spelled(compound), operand),
            (None, None) => Operator::Conditional(operand, Box::new(self.expression(pair.into_inner().part())?)),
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

    /// A node whose tallest child has the height `below`.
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
            Rule::variable => ExprKind::Path(Box::new(self.ident(&pair).into())),
            Rule::number => ExprKind::Number(self.ident(&pair).name),
            Rule::parenthesized => return self.expression(pair.into_inner().part()),
            Rule::character => ExprKind::Character(self.ident(&pair).name),
            Rule::string => ExprKind::String(self.texts(&pair).join(" ").into()),
            Rule::path => ExprKind::Path(Box::new(self.path(pair)?)),
            Rule::list => return self.initializer(pair),
            Rule::size_of_type => size_operator(self.text(&pair))(self.type_or_expression(pair.into_inner().part())?),
            _ => {
                let reinterprets = self.source.text(self.tokens(&pair).0) == "reinterpret_cast";
                let cast = if reinterprets { ExprKind::Reinterpret } else { ExprKind::Cast };
                let mut parts = pair.into_inner();
                let ty = match parts.part_if(Rule::specifiers) {
                    Some(specifiers) => self.plain_type(specifiers)?,
                    None => self.type_name(parts.part())?,
                };
                cast(Box::new(ty), Box::new(self.initializer(parts.part())?))
            }
        };
        Ok(Expr { kind, span })
    }

    /// A `value`, a braced list, or arguments in parentheses, which are a list unless there is just one.
    pub fn initializer(&mut self, pair: Pair) -> Fallible<Expr> {
        if pair.as_rule() == Rule::value {
            return self.expression(pair);
        }
        let (span, is_braced, mut parts) = (self.span(&pair), pair.as_rule() == Rule::list, pair.into_inner());
        if !is_braced && parts.len() == 1 {
            return self.expression(parts.part());
        }
        let (mut elements, mut designators) = (Vec::with_capacity(parts.len()), Vec::new());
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
