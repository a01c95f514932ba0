//! Makes the braces pair up before the parser reads them, and bounds how deeply brackets nest.
//!
//! A missing or extra brace would make nonsense of the rest of the file. So the body that holds it is emptied, and the
//! error is kept for the function that the body belongs to. Indentation and the next `@kernel` tell where a body ends.

use std::collections::BTreeMap;

use okl_ir::diagnostic::{Diagnostic, Fallible};
use okl_ir::source::Sources;

use super::syntax_error::token_error;
use super::too_deep;
use crate::limits;
use crate::preprocess::{Kind, Symbol, Symbols, Token};

/// The error of each emptied body, by the index of its `{`.
pub(super) type BraceErrors = BTreeMap<usize, Diagnostic>;

pub(super) fn balance(tokens: &mut Vec<Token>, symbols: &Symbols, sources: &Sources) -> Fallible<BraceErrors> {
    if are_balanced(tokens)? {
        return Ok(BraceErrors::new());
    }
    let mut balancer = Balancer { tokens, symbols, sources, state: State::default() };
    balancer.run()?;
    let State { kept, errors, .. } = balancer.state;
    *tokens = kept;
    Ok(errors)
}

/// Whether every brace has its partner. Fails if brackets nest too deeply for the passes that recurse.
fn are_balanced(tokens: &[Token]) -> Fallible<bool> {
    let mut braces = 0usize;
    let mut other_brackets = 0usize;
    let mut has_extra_close = false;
    for token in tokens.iter().filter(|token| token.kind == Kind::Punctuator) {
        match token.symbol {
            Symbol::OPEN_PAREN | Symbol::OPEN_BRACKET => other_brackets += 1,
            Symbol::CLOSE_PAREN | Symbol::CLOSE_BRACKET => other_brackets = other_brackets.saturating_sub(1),
            Symbol::OPEN_BRACE => braces += 1,
            Symbol::CLOSE_BRACE if braces == 0 => has_extra_close = true,
            Symbol::CLOSE_BRACE => braces -= 1,
            _ => {}
        }
        if braces + other_brackets > limits::NESTING {
            return too_deep(token.span);
        }
    }
    Ok(braces == 0 && !has_extra_close)
}

struct Balancer<'a> {
    tokens: &'a [Token],
    symbols: &'a Symbols,
    sources: &'a Sources,
    state: State,
}

/// Indices are those of the tokens that are read, unless a name says otherwise.
#[derive(Default)]
struct State {
    kept: Vec<Token>,
    errors: BraceErrors,
    /// The `{` of each open namespace and `extern "C"` block.
    namespaces: Vec<usize>,
    /// Every other `{` that is open.
    open: Vec<Opening>,
    /// The pairs that have been closed since the last `@kernel` or error, in the order of their `}`.
    pairs: Vec<Pair>,
}

#[derive(Clone, Copy)]
struct Opening {
    index: usize,
    kept_index: usize,
}

#[derive(Clone, Copy)]
struct Pair {
    open: Opening,
    close: usize,
    /// Whether it is in no braces but those of namespaces.
    is_outermost: bool,
}

impl Balancer<'_> {
    fn run(&mut self) -> Fallible<()> {
        let mut index = 0;
        loop {
            let is_boundary = index == self.tokens.len() || starts_kernel(&self.tokens[index..]);
            if is_boundary && !self.state.open.is_empty() {
                index = self.close_body(index)?;
                continue;
            }
            if index == self.tokens.len() {
                break;
            }
            if is_boundary {
                self.state.pairs.clear();
            }
            self.read(index)?;
            index += 1;
        }
        match self.state.namespaces.last() {
            Some(&open) => Err(self.unclosed(open).into()),
            None => Ok(()),
        }
    }

    fn read(&mut self, index: usize) -> Fallible<()> {
        let token = self.tokens[index];
        if token.is(Symbol::OPEN_BRACE) {
            if self.state.open.is_empty() && self.opens_namespace(index) {
                self.state.namespaces.push(index);
            } else {
                self.state.open.push(Opening { index, kept_index: self.state.kept.len() });
            }
        } else if token.is(Symbol::CLOSE_BRACE) {
            if let Some(open) = self.state.open.pop() {
                self.state.pairs.push(Pair { open, close: index, is_outermost: self.state.open.is_empty() });
            } else if self.state.namespaces.pop().is_some() {
                self.state.pairs.clear();
            } else {
                return self.extend_body(index);
            }
        }
        self.state.kept.push(token);
        Ok(())
    }

    /// Whether the `{` at `index` follows `namespace a::b` or `extern "C"`.
    fn opens_namespace(&self, index: usize) -> bool {
        let before = &self.tokens[..index];
        let mut head =
            before.iter().rev().take_while(|token| token.kind == Kind::Identifier || token.is(Symbol::SCOPE));
        head.any(|token| self.symbols.text(token) == "namespace")
            || before.last().is_some_and(|language| language.kind == Kind::String)
    }

    /// Deals with a body that is still open at the token `boundary`, and returns the index at which to go on.
    fn close_body(&mut self, boundary: usize) -> Fallible<usize> {
        let outermost = self.state.open[0];
        let innermost = self.state.open[self.state.open.len() - 1];
        let error = self.unclosed(innermost.index);
        let end = self.intended_close(outermost.index, boundary).map_or(boundary, |close| close + 1);
        self.empty_body(outermost, end, error)?;
        Ok(end)
    }

    /// The `}` that was meant for the `{` at `open`: the first that is indented as little, and after which the braces
    /// up to `boundary` pair up.
    fn intended_close(&self, open: usize, boundary: usize) -> Option<usize> {
        let margin = self.indentation(open).unwrap_or(0);
        let is_body_indented = open + 1 < boundary && self.indentation(open + 1).is_some_and(|body| body > margin);
        if !is_body_indented {
            return None;
        }
        let mut found = None;
        let mut depth = 0;
        for index in (open + 1..boundary).rev() {
            let token = &self.tokens[index];
            if token.is(Symbol::CLOSE_BRACE) {
                if depth == 0 && token.starts_line && self.indentation(index).is_some_and(|own| own <= margin) {
                    found = Some(index);
                }
                depth += 1;
            } else if token.is(Symbol::OPEN_BRACE) {
                if depth == 0 {
                    break;
                }
                depth -= 1;
            }
        }
        found
    }

    /// Deals with a `}` that has no `{`, by taking it for the true end of a body that seemed to end earlier.
    fn extend_body(&mut self, close: usize) -> Fallible<()> {
        let mut error = Diagnostic::error(self.tokens[close].span, "this `}` has no `{`");
        if let Some(pair) = self.state.pairs.iter().find(|pair| self.is_misaligned(pair)) {
            let note = "going by its indentation, the `{` of this `}` may be the missing one";
            error = error.related(self.tokens[pair.close].span, note);
        }
        let bodies = || self.state.pairs.iter().filter(|pair| pair.is_outermost);
        match bodies().find(|pair| self.is_misaligned(pair)).or(bodies().next_back()) {
            Some(body) => self.empty_body(body.open, close + 1, error),
            None => Err(self.cause(0, close + 1, error).into()),
        }
    }

    /// Replaces the tokens from `open` up to `end` with `{ }`, and records their error.
    fn empty_body(&mut self, open: Opening, end: usize, error: Diagnostic) -> Fallible<()> {
        if self.state.errors.len() == limits::SYNTAX_ERRORS {
            return Err(error.into());
        }
        self.state.errors.split_off(&(open.kept_index + 1));
        if !self.state.errors.contains_key(&open.kept_index) {
            self.state.errors.insert(open.kept_index, self.cause(open.index, end, error));
        }
        self.state.kept.truncate(open.kept_index + 1);
        self.state.kept.push(Token::new(Kind::Punctuator, Symbol::CLOSE_BRACE, self.tokens[end - 1].span));
        self.state.open.clear();
        // Another `}` may follow that belongs to the same body.
        self.state.pairs = vec![Pair { open, close: end - 1, is_outermost: true }];
        Ok(())
    }

    /// An unclosed quote swallows the rest of its line, so one between `start` and `end` is the real cause of `error`.
    fn cause(&self, start: usize, end: usize, error: Diagnostic) -> Diagnostic {
        let is_open_quote =
            |token: &&Token| token.kind == Kind::Stray && self.symbols.text(token).contains(['"', '\'']);
        let quote = self.tokens[start..end].iter().find(is_open_quote);
        quote.and_then(|quote| token_error(quote, self.symbols)).unwrap_or(error)
    }

    /// The error for the `{` at `open`. A pair within it that is indented wrongly is the better place to blame.
    fn unclosed(&self, open: usize) -> Diagnostic {
        let mut inside = self.state.pairs.iter().filter(|pair| pair.close > open);
        match inside.find(|pair| self.is_misaligned(pair)) {
            Some(pair) => Diagnostic::error(self.tokens[pair.open.index].span, "unclosed `{`")
                .related(self.tokens[pair.close].span, "going by its indentation, this `}` belongs to an earlier `{`"),
            None => Diagnostic::error(self.tokens[open].span, "unclosed `{`"),
        }
    }

    /// Whether the `}` of `pair` starts a line that is indented differently from the line of its `{`.
    fn is_misaligned(&self, pair: &Pair) -> bool {
        if !self.tokens[pair.close].starts_line {
            return false;
        }
        match (self.indentation(pair.open.index), self.indentation(pair.close)) {
            (Some(open), Some(close)) => open != close,
            _ => false,
        }
    }

    /// How far the line of a token is indented, if that says anything about its nesting.
    fn indentation(&self, index: usize) -> Option<usize> {
        let line = self.sources.line(self.tokens[index].span)?;
        let head = line.text.get(..line.offset).filter(|head| head.len() < 1000)?;
        // A line that ends with `) {` may continue a header that started further left.
        if head.matches(')').count() > head.matches('(').count() {
            return None;
        }
        Some(head.len() - head.trim_start().len())
    }
}

/// Whether `tokens` start with `@kernel`.
pub(super) fn starts_kernel(tokens: &[Token]) -> bool {
    matches!(tokens, [at, name, ..] if at.is(Symbol::AT) && name.is(Symbol::KERNEL))
}
