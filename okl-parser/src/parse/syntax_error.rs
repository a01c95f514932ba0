//! Puts syntax errors in a C programmer's words.

use okl_ir::diagnostic::{Diagnostic, closest};

use super::builder::Builder;
use super::words::{UNSUPPORTED, word_for};
use super::{Pair, Rule, Source};
use crate::preprocess::{Kind, Symbol, Symbols, Token};

/// What one of the grammar's error rules stands for.
enum Fault {
    /// Punctuation that belongs straight after the previous token.
    Missing(&'static str),
    /// The bracket that closes an opener.
    Unclosed(Symbol, Symbol),
    /// Something that must come next, such as a name.
    Expected(&'static str),
    /// A part of C++ that OKL does not have.
    Unsupported(&'static str),
}

fn fault(rule: Rule) -> Option<Fault> {
    Some(match rule {
        Rule::no_semicolon => Fault::Missing("`;`"),
        Rule::no_colon => Fault::Missing("`:`"),
        Rule::no_equals => Fault::Missing("`=`"),
        Rule::no_open_paren => Fault::Missing("`(`"),
        Rule::no_open_brace => Fault::Missing("`{`"),
        Rule::no_open_angle => Fault::Missing("`<`"),
        Rule::no_close_angle => Fault::Missing("`>`"),
        Rule::no_close_paren => Fault::Unclosed(Symbol::OPEN_PAREN, Symbol::CLOSE_PAREN),
        Rule::no_close_bracket => Fault::Unclosed(Symbol::OPEN_BRACKET, Symbol::CLOSE_BRACKET),
        Rule::no_close_brace => Fault::Unclosed(Symbol::OPEN_BRACE, Symbol::CLOSE_BRACE),
        Rule::no_while => Fault::Expected("the `while` of the `do` loop"),
        Rule::no_name => Fault::Expected("a name"),
        Rule::no_attribute_name => Fault::Expected("an attribute's name"),
        Rule::no_operator => Fault::Expected("an operator"),
        Rule::no_string => Fault::Expected("a string"),
        Rule::no_type => Fault::Expected("a type"),
        Rule::no_expression => Fault::Expected("an expression"),
        Rule::no_item => Fault::Expected("a declaration or a function"),
        Rule::no_pragma_end => Fault::Expected("the end of the pragma"),
        Rule::no_base_class => Fault::Unsupported("a base class"),
        Rule::no_destructor => Fault::Unsupported("a destructor"),
        Rule::no_member_template => Fault::Unsupported("a template within a struct"),
        Rule::no_conversion => Fault::Unsupported("a conversion operator"),
        Rule::no_lambda => Fault::Unsupported("a lambda"),
        Rule::no_statement_expression => Fault::Unsupported("a statement expression"),
        Rule::no_variadic => Fault::Unsupported("a variable number of arguments"),
        _ => return None,
    })
}

pub(super) struct SyntaxError {
    pub diagnostic: Diagnostic,
    /// If only a `;` is missing at the end of a line, the index of the token that starts the next line.
    pub next_line: Option<usize>,
}

impl Builder<'_> {
    /// The first error in a phrase that has one.
    pub fn syntax_error(&self, phrase: Pair) -> SyntaxError {
        let start = self.first_token(&phrase);
        let mut parts = phrase.into_inner().flatten();
        let found = parts.find_map(|pair| fault(pair.as_rule()).map(|fault| (fault, self.first_token(&pair))));
        let (fault, at) = found.unwrap_or((Fault::Expected("a statement"), start));
        let token = &self.source.tokens[at];
        let ends_line = matches!(fault, Fault::Missing("`;`")) && token.starts_line && token.kind == Kind::Identifier;

        let mut diagnostic = self.source.describe(fault, at);
        if let Some(keyword) = self.source.misspelt_keyword(start) {
            diagnostic = diagnostic.help(format!("did you mean `{keyword}` for `{}`?", self.source.text(start)));
        }
        SyntaxError { diagnostic, next_line: ends_line.then_some(at) }
    }
}

impl Source<'_> {
    /// The error for a declarator with no name, which has the tokens from `first` up to `end`.
    pub(super) fn missing_declarator(self, first: usize, end: usize) -> Diagnostic {
        let follows_body = first > 0 && self.tokens[first - 1].is(Symbol::CLOSE_BRACE);
        match self.text(end) {
            "&&" => self.describe(Fault::Unsupported("an rvalue reference"), end),
            _ if follows_body => self.describe(Fault::Missing("`;`"), first),
            _ => self.describe(Fault::Expected("a name"), end),
        }
    }

    /// The error for a block that ends, at the token `close`, where a statement must come.
    pub(super) fn missing_statement(self, close: usize) -> Diagnostic {
        self.describe(Fault::Expected("a statement"), close)
    }

    /// Puts `fault` in words. `at` is the index of the token that the grammar could not take.
    fn describe(self, fault: Fault, at: usize) -> Diagnostic {
        let token = &self.tokens[at];
        if let Some(error) = token_error(token, self.symbols) {
            return error;
        }
        let before = at.saturating_sub(1);
        let found = self.quote(at);
        let expected = |what: &str| format!("expected {what} after {}, found {found}", self.quote(before));
        let end_of_previous = self.tokens[before].span.after();
        let follows_statement = matches!(self.text(before), ";" | "{" | "}");
        let follows_pragma = self.tokens[before].kind == Kind::PragmaEnd;

        match fault {
            Fault::Missing(what) => Diagnostic::error(end_of_previous, expected(what)),
            Fault::Unclosed(open, close) => {
                let error = Diagnostic::error(end_of_previous, expected(&format!("`{}`", self.symbols.name(close))));
                match self.innermost_open(open, close, at) {
                    Some(opener) => error.related(opener.span, format!("to close this `{}`", self.symbols.name(open))),
                    None => error,
                }
            }
            Fault::Expected(_) if follows_statement && token.is(Symbol::ELSE) => {
                Diagnostic::error(token.span, "this `else` has no `if`")
            }
            Fault::Expected(what) if at == 0 || follows_statement || follows_pragma => {
                let what = if what == "an expression" { "a statement or an expression" } else { what };
                Diagnostic::error(token.span, format!("expected {what}, found {found}"))
            }
            // What is missing at the end of a line is blamed on that line.
            Fault::Expected(what) if token.starts_line => Diagnostic::error(end_of_previous, expected(what)),
            Fault::Expected(what) => Diagnostic::error(token.span, expected(what)),
            Fault::Unsupported(what) => Diagnostic::error(token.span, format!("{what} is not supported in OKL")),
        }
    }

    /// The last `open` bracket before the token at `end` that no `close` has closed.
    fn innermost_open(self, open: Symbol, close: Symbol, end: usize) -> Option<Token> {
        let mut depth = 0;
        for token in self.tokens[..end].iter().rev() {
            depth += i32::from(token.is(open)) - i32::from(token.is(close));
            if depth > 0 {
                return Some(*token);
            }
        }
        None
    }

    /// The keyword that the statement at the token `start` may have been meant to start with.
    fn misspelt_keyword(self, start: usize) -> Option<&'static str> {
        let name = self.text(start);
        // A short name is close to some keyword by chance.
        if name.len() <= 3 || word_for(name).is_some() {
            return None;
        }
        let is_call = self.tokens.get(start + 1)?.is(Symbol::OPEN_PAREN);
        let keywords: &[&str] = if is_call { &["while", "switch"] } else { &["return", "else", "case"] };
        closest(name, keywords.iter().copied())
    }

    fn quote(self, index: usize) -> String {
        match self.tokens[index].kind {
            Kind::Nothing => "the end of the file".to_owned(),
            Kind::Pragma => "`#pragma`".to_owned(),
            Kind::PragmaEnd => "the end of the pragma".to_owned(),
            _ => format!("`{}`", self.text(index)),
        }
    }
}

/// The error for a token that is wrong wherever it stands.
pub(super) fn token_error(token: &Token, symbols: &Symbols) -> Option<Diagnostic> {
    let text = symbols.text(token);
    let message = match (token.kind, text.chars().find(|c| matches!(c, '"' | '\''))) {
        (Kind::Stray, Some('"')) => "this string has no closing `\"`".to_owned(),
        (Kind::Stray, Some(_)) => "this character has no closing `'`".to_owned(),
        (Kind::Stray, None) if text == "\u{fffd}" => "this is not UTF-8 text".to_owned(),
        (Kind::Stray, None) => {
            let code = text.chars().next().map_or(0, u32::from);
            format!("the character `{text}` (U+{code:04X}) has no meaning in OKL")
        }
        (Kind::Identifier, _) if word_for(text) == Some(UNSUPPORTED) => format!("`{text}` is not supported in OKL"),
        (Kind::Punctuator, _) if token.is(Symbol::HASH) => "a directive must start its line".to_owned(),
        _ => return None,
    };
    Some(Diagnostic::error(token.span, message))
}
