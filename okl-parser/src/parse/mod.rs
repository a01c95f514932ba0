//! The parser, which turns tokens into the syntax tree.
//!
//! `okl.pest` matches one phrase at a time: a statement's head, the specifiers of a declaration, one declarator. The
//! [`Parser`] asks for the phrases in order and records what each declares, so that the grammar always knows which
//! names are types. A [`Builder`] turns the match of one phrase into its piece of the tree.

mod brackets;
mod builder;
mod declaration;
mod expression;
mod hints;
mod item;
mod member;
mod recovery;
mod scopes;
mod slips;
mod spelling;
mod statement;
mod syntax_error;
mod types;
mod words;

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::source::{Sources, Span};
use pest::Parser as _;

use self::brackets::BraceErrors;
use self::builder::Builder;
use self::grammar::{Grammar, Rule};
use self::recovery::Errors;
use self::scopes::{Meaning, Scopes};
use self::spelling::Spelling;
pub(crate) use self::words::is_builtin_type;
use crate::limits;
use crate::preprocess::{Kind, Preprocessed, Symbol, Symbols, Token};
use crate::syntax::{Ident, Unit};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "parse/okl.pest"]
    pub(super) struct Grammar;
}

type Pair<'i> = pest::iterators::Pair<'i, Rule>;
type Pairs<'i> = pest::iterators::Pairs<'i, Rule>;

/// Fails with every syntax error of the file, if one of them is outside every function.
pub(crate) fn parse(
    preprocessed: Preprocessed,
    sources: &Sources,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Unit, Vec<Diagnostic>> {
    let Preprocessed { mut tokens, mut symbols, system_headers } = preprocessed;
    slips::remove(&mut tokens, &symbols, warnings);
    let mut tokens = hints::remove(&tokens, &mut symbols, warnings).map_err(|error| vec![*error])?;
    let brace_errors = brackets::balance(&mut tokens, &symbols, sources).map_err(|error| vec![*error])?;
    let end = tokens.last().map_or(Span::default(), |last| last.span.after());
    tokens.push(Token::nothing(end));

    let source = Source { tokens: &tokens, symbols: &symbols, sources };
    let mut parser = Parser {
        source,
        scopes: Scopes::new(&symbols),
        spelling: Spelling::new(source),
        warnings,
        errors: Errors::default(),
        brace_errors,
        nesting: 0,
        depth: 0,
    };
    let items = parser.items();

    let Parser { errors, brace_errors, .. } = parser;
    match items {
        Ok(items) if errors.unowned.is_empty() && brace_errors.is_empty() => {
            Ok(Unit { items, library: Vec::new(), system_headers, broken_functions: errors.broken_functions })
        }
        _ => Err(brace_errors.into_values().chain(errors.all).collect()),
    }
}

/// The tokens, which end with a `Kind::Nothing`, and what gives them text and places.
#[derive(Clone, Copy)]
struct Source<'a> {
    tokens: &'a [Token],
    symbols: &'a Symbols,
    sources: &'a Sources,
}

impl<'a> Source<'a> {
    fn text(self, index: usize) -> &'a str {
        self.symbols.text(&self.tokens[index])
    }

    fn ident(self, index: usize) -> Ident {
        let token = &self.tokens[index];
        Ident { name: self.symbols.name(token.symbol).clone(), span: token.span }
    }

    /// The span from the token `first` through the token `last`.
    fn span(self, first: usize, last: usize) -> Span {
        let start = self.tokens[first].span;
        if last <= first { start } else { self.sources.join(start, self.tokens[last].span) }
    }
}

struct Parser<'a> {
    source: Source<'a>,
    scopes: Scopes<'a>,
    spelling: Spelling<'a>,
    warnings: &'a mut Vec<Diagnostic>,
    errors: Errors,
    /// The errors of the emptied bodies that no function has claimed.
    brace_errors: BraceErrors,
    /// How many statements, structs and namespaces are open, not counting the links of an `else if` chain.
    nesting: usize,
    /// How many are open if the links of an `else if` chain do count. This is the depth in the tree.
    depth: usize,
}

impl Parser<'_> {
    /// Matches `phrase` at the next token, builds something from the match, and moves past it.
    fn read<T>(&mut self, phrase: Rule, build: impl FnOnce(&mut Builder, Pairs) -> Fallible<T>) -> Fallible<T> {
        self.spelling.fill(&self.scopes)?;
        let (text, token_at) = self.spelling.rest();
        let mut builder = Builder::new(self.source, &self.scopes, token_at, self.warnings, self.depth);
        // Every phrase has an error rule for its last choice, so pest fails only when the stack runs low.
        let Some(matched) = Grammar::parse(phrase, text).ok().and_then(|mut pairs| pairs.next()) else {
            return too_deep(self.next().span);
        };
        let length = matched.as_span().end();
        // Only an error rule takes the mark that ends the text.
        if length == text.len() {
            let error = builder.syntax_error(matched);
            self.errors.next_line = error.next_line;
            return Err(error.diagnostic.into());
        }
        let built = build(&mut builder, matched.into_inner())?;
        self.spelling.advance(length);
        Ok(built)
    }

    /// The index of the next token.
    fn position(&self) -> usize {
        self.spelling.position()
    }

    fn next(&self) -> &Token {
        &self.source.tokens[self.position()]
    }

    fn previous(&self) -> &Token {
        &self.source.tokens[self.position().saturating_sub(1)]
    }

    fn at_end(&self) -> bool {
        self.next().kind == Kind::Nothing
    }

    /// Moves past the next token if it is `symbol`.
    fn eat(&mut self, symbol: Symbol) -> bool {
        let found = self.next().is(symbol);
        if found {
            self.spelling.skip_token();
        }
        found
    }

    /// The span from the token `first` through the last one that has been read.
    fn span_from(&self, first: usize) -> Span {
        self.source.span(first, self.position().saturating_sub(1))
    }

    /// Reads something that nests, with a scope of its own for the names that it declares.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        if self.nesting == limits::NESTING {
            return too_deep(self.next().span);
        }
        self.nesting += 1;
        self.depth += 1;
        let mark = self.scopes.mark();
        let result = read(self);
        while let Some(symbol) = self.scopes.undeclare_since(mark) {
            self.spelling.respell(symbol, &self.scopes);
        }
        if self.scopes.forget_usings_since(mark) {
            self.spelling.discard();
        }
        self.nesting -= 1;
        self.depth -= 1;
        result
    }

    /// Records what `name` means from here on, so that the grammar reads its later uses accordingly.
    fn declare(&mut self, name: &Ident, meaning: Meaning, place: Place) {
        if let Some(symbol) = self.source.symbols.find(&name.name) {
            match place {
                Place::File | Place::Template => self.scopes.declare_in_namespace(symbol, meaning),
                Place::Member | Place::Local => self.scopes.declare_local(symbol, meaning),
            }
            self.spelling.respell(symbol, &self.scopes);
        }
    }
}

/// Where a declaration stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    File,
    /// At file scope, after `template <...>`.
    Template,
    Member,
    Local,
}

fn too_deep<T>(span: Span) -> Fallible<T> {
    fail(span, format!("this is nested more than {} deep", limits::NESTING))
}

fn unsupported<T>(span: Span, what: &str) -> Fallible<T> {
    fail(span, format!("{what} is not supported in OKL"))
}
