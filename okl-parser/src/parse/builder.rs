//! What every part of the tree needs in order to be built from a match: its tokens, names, paths and attributes.

use okl_ir::diagnostic::{Diagnostic, Fallible};
use okl_ir::source::Span;

use super::scopes::Scopes;
use super::{Pair, Pairs, Rule, Source, too_deep, unsupported};
use crate::limits;
use crate::preprocess::{Symbol, unquote};
use crate::syntax::{Attribute, AttributeArgument, Expr, Ident, Path, Pragma, TypeOrExpr};
use crate::warnings::warn;

/// Builds from the match of one phrase, which holds no syntax error.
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

    /// The indices of the first and the last token of `pair`.
    pub fn tokens(&self, pair: &Pair) -> (usize, usize) {
        let span = pair.as_span();
        (self.token_at[span.start()] as usize, self.token_at[span.start().max(span.end().max(1) - 1)] as usize)
    }

    pub fn span(&self, pair: &Pair) -> Span {
        let (first, last) = self.tokens(pair);
        self.source.span(first, last)
    }

    /// The spelling of the first token of `pair`.
    pub fn text(&self, pair: &Pair) -> &'a str {
        self.source.text(self.tokens(pair).0)
    }

    /// The spellings of all the tokens of `pair`.
    pub fn texts(&self, pair: &Pair) -> Vec<&'a str> {
        let (first, last) = self.tokens(pair);
        (first..=last).map(|index| self.source.text(index)).collect()
    }

    pub fn ident(&self, pair: &Pair) -> Ident {
        self.source.ident(self.tokens(pair).0)
    }

    /// Builds something that can hold its own kind with no brackets between them.
    pub fn nested<T>(&mut self, pair: Pair, build: impl FnOnce(&mut Self, Pair) -> Fallible<T>) -> Fallible<T> {
        if self.nesting > limits::NESTING {
            return too_deep(self.source.tokens[self.tokens(&pair).0].span);
        }
        self.nesting += 1;
        let built = build(self, pair)?;
        self.nesting -= 1;
        Ok(built)
    }

    pub fn path(&mut self, pair: Pair) -> Fallible<Path> {
        let (span, first) = (self.span(&pair), self.tokens(&pair).0);
        let tokens = &self.source.tokens[first..];
        let is_global = tokens[0].is(Symbol::SCOPE);
        if is_global && self.scopes.hides_global(tokens[1].symbol) {
            return unsupported(span, "reaching a hidden name through `::`");
        }
        let mut parts = pair.into_inner();
        let mut path = Path { is_global, span, ..self.ident(&parts.part()).into() };
        for part in parts {
            match part.as_rule() {
                Rule::identifier => path.scopes.push(std::mem::replace(&mut path.name, self.ident(&part))),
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
        let (name, span) = (self.source.ident(self.tokens(&pair).0 + 1), self.span(&pair));
        let arguments = pair.into_inner().map(|argument| {
            Ok(match argument.as_rule() {
                Rule::attribute => AttributeArgument::Attribute(self.attribute(argument)?),
                Rule::empty_argument => AttributeArgument::Empty,
                Rule::named_argument => {
                    let mut parts = argument.into_inner();
                    AttributeArgument::Named(self.ident(&parts.part()), self.expression(parts.part())?)
                }
                _ => AttributeArgument::Value(self.expression(argument)?),
            })
        });
        let mut arguments: Vec<_> = arguments.collect::<Fallible<_>>()?;
        if arguments.pop_if(|last| matches!(last, AttributeArgument::Empty)).is_some() {
            self.warn(span, "the `,` after the last argument of this attribute is ignored");
        }
        Ok(Attribute { name, arguments, span })
    }

    pub fn pragma(&mut self, pair: Pair) -> Fallible<Pragma> {
        let (text, span) = (self.text(&pair).to_owned(), self.ident(&pair).span);
        Ok(Pragma { text, unroll_count: self.optional_expression(pair.into_inner().next())?, span })
    }

    /// The condition and the message, without its quotes.
    pub fn static_assert(&mut self, pair: Pair) -> Fallible<(Expr, Option<String>)> {
        let mut parts = pair.into_inner();
        let condition = self.expression(parts.part())?;
        Ok((condition, parts.next().map(|message| self.texts(&message).into_iter().map(unquote).collect())))
    }
}

/// Reading the parts of a match in order.
pub(super) trait Parts<'i> {
    /// The next one, which the grammar says is there.
    fn part(&mut self) -> Pair<'i>;

    fn part_if(&mut self, rule: Rule) -> Option<Pair<'i>>;
}

impl<'i> Parts<'i> for Pairs<'i> {
    fn part(&mut self) -> Pair<'i> {
        self.next().expect("the rule has this part")
    }

    fn part_if(&mut self, rule: Rule) -> Option<Pair<'i>> {
        self.peek().filter(|next| next.as_rule() == rule).and_then(|_| self.next())
    }
}
