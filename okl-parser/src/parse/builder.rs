//! The [`Builder`], and the pieces that every kind of phrase may hold: names, paths, attributes and pragmas.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;

use super::scopes::Scopes;
use super::{Pair, Pairs, Rule, Source, too_deep, unsupported};
use crate::limits;
use crate::preprocess::{Symbol, unquote};
use crate::syntax::{Attribute, AttributeArgument, Expr, Ident, Path, Pragma, TypeOrExpr};
use crate::warnings::warn;

/// Builds a piece of the syntax tree from the match of one phrase.
pub(super) struct Builder<'a> {
    pub source: Source<'a>,
    scopes: &'a Scopes<'a>,
    /// For each byte that the grammar read, the index of its token.
    token_at: &'a [u32],
    warnings: &'a mut Vec<Diagnostic>,
    /// How deep in the tree the phrase is.
    pub depth: usize,
    /// The height of the tallest expression built since this was last reset.
    pub height: usize,
    /// How many calls of [`Self::nested`] are open.
    nesting: usize,
}

impl<'a> Builder<'a> {
    pub fn new(
        source: Source<'a>,
        scopes: &'a Scopes<'a>,
        token_at: &'a [u32],
        warnings: &'a mut Vec<Diagnostic>,
        depth: usize,
    ) -> Self {
        Self { source, scopes, token_at, warnings, depth, height: 0, nesting: 0 }
    }

    pub fn warn(&mut self, span: Span, message: &str) {
        warn(self.warnings, Diagnostic::warning(span, message));
    }

    /// The index of the first token of `pair`.
    pub fn first_token(&self, pair: &Pair) -> usize {
        self.token_at[pair.as_span().start()] as usize
    }

    /// The index of the last token of `pair`. For an empty match, that is the token after it.
    pub fn last_token(&self, pair: &Pair) -> usize {
        let span = pair.as_span();
        let last_byte = span.end().saturating_sub(1).max(span.start());
        self.token_at[last_byte] as usize
    }

    pub fn span(&self, pair: &Pair) -> Span {
        self.source.span(self.first_token(pair), self.last_token(pair))
    }

    /// The spelling of the first token of `pair`.
    pub fn text(&self, pair: &Pair) -> &'a str {
        self.source.text(self.first_token(pair))
    }

    /// The spellings of all the tokens of `pair`.
    pub fn texts(&self, pair: &Pair) -> Vec<&'a str> {
        (self.first_token(pair)..=self.last_token(pair)).map(|index| self.source.text(index)).collect()
    }

    pub fn ident(&self, pair: &Pair) -> Ident {
        self.source.ident(self.first_token(pair))
    }

    /// Builds something that can hold its own kind with no brackets between them.
    pub fn nested<T>(&mut self, pair: Pair, build: impl FnOnce(&mut Self, Pair) -> Fallible<T>) -> Fallible<T> {
        if self.nesting > limits::NESTING {
            return too_deep(self.source.tokens[self.first_token(&pair)].span);
        }
        self.nesting += 1;
        let built = build(self, pair)?;
        self.nesting -= 1;
        Ok(built)
    }

    pub fn path(&mut self, pair: Pair) -> Fallible<Path> {
        let span = self.span(&pair);
        let tokens = &self.source.tokens[self.first_token(&pair)..];
        let is_global = tokens[0].is(Symbol::SCOPE);
        if is_global && self.scopes.hides_global(tokens[1].symbol) {
            return unsupported(span, "reaching a hidden name through `::`");
        }
        let mut parts = pair.into_inner();
        let mut path = Path { is_global, span, ..Path::from(self.ident(&parts.part())) };
        for part in parts {
            match part.as_rule() {
                // A further name makes a qualifier of the one before it.
                Rule::identifier => {
                    let qualifier = std::mem::replace(&mut path.name, self.ident(&part));
                    path.scopes.push(qualifier);
                }
                Rule::template_member => path.member = Some(self.ident(&part.into_inner().part())),
                _ => path.arguments = Some(self.template_arguments(part)?),
            }
        }
        Ok(path)
    }

    pub fn template_arguments(&mut self, pair: Pair) -> Fallible<Vec<TypeOrExpr>> {
        pair.into_inner().map(|argument| self.nested(argument, Self::type_or_expression)).collect()
    }

    pub fn type_or_expression(&mut self, pair: Pair) -> Fallible<TypeOrExpr> {
        Ok(match pair.as_rule() {
            Rule::type_name => TypeOrExpr::Type(Box::new(self.type_name(pair)?)),
            _ => TypeOrExpr::Expr(Box::new(self.expression(pair)?)),
        })
    }

    /// Takes the attributes with which `parts` start.
    pub fn attributes(&mut self, parts: &mut Pairs) -> Fallible<Vec<Attribute>> {
        let mut attributes = Vec::new();
        while let Some(attribute) = parts.part_if(Rule::attribute) {
            attributes.push(self.attribute(attribute)?);
        }
        Ok(attributes)
    }

    pub fn attribute(&mut self, pair: Pair) -> Fallible<Attribute> {
        let name = self.source.ident(self.first_token(&pair) + 1);
        let span = self.span(&pair);
        let mut arguments = Vec::new();
        for argument in pair.into_inner() {
            arguments.push(self.attribute_argument(argument)?);
        }
        if let Some(AttributeArgument::Empty) = arguments.last() {
            arguments.pop();
            self.warn(span, "the `,` after the last argument of this attribute is ignored");
        }
        Ok(Attribute { name, arguments, span })
    }

    fn attribute_argument(&mut self, pair: Pair) -> Fallible<AttributeArgument> {
        match pair.as_rule() {
            Rule::attribute => self.attribute(pair).map(AttributeArgument::Attribute),
            Rule::empty_argument => Ok(AttributeArgument::Empty),
            Rule::operator_argument => match BinaryOp::spelled(self.text(&pair)) {
                Some(operator) => Ok(AttributeArgument::Operator(operator)),
                None => fail(self.span(&pair), "an attribute takes an operator such as `+`, with no `=`"),
            },
            Rule::named_argument => {
                let mut parts = pair.into_inner();
                let name = self.ident(&parts.part());
                let value = self.expression(parts.part())?;
                Ok(AttributeArgument::Named(name, value))
            }
            _ => self.expression(pair).map(AttributeArgument::Value),
        }
    }

    pub fn pragma(&mut self, pair: Pair) -> Fallible<Pragma> {
        let Ident { name: text, span } = self.ident(&pair);
        let unroll_count = self.optional_expression(pair.into_inner().next())?;
        Ok(Pragma { text: text.to_string(), unroll_count, span })
    }

    /// The condition of a `static_assert`, and its message without the quotes.
    pub fn static_assert(&mut self, pair: Pair) -> Fallible<(Expr, Option<String>)> {
        let mut parts = pair.into_inner();
        let condition = self.expression(parts.part())?;
        let message = parts.next().map(|strings| self.texts(&strings).into_iter().map(unquote).collect());
        Ok((condition, message))
    }
}

/// Reads the parts of a match in order.
pub(super) trait Parts<'i> {
    /// Takes the next part, which the grammar says is there.
    fn part(&mut self) -> Pair<'i>;

    /// Takes the next part if it is a match of `rule`.
    fn part_if(&mut self, rule: Rule) -> Option<Pair<'i>>;
}

impl<'i> Parts<'i> for Pairs<'i> {
    fn part(&mut self) -> Pair<'i> {
        self.next().expect("the rule has this part")
    }

    fn part_if(&mut self, rule: Rule) -> Option<Pair<'i>> {
        if self.peek()?.as_rule() == rule { self.next() } else { None }
    }
}
