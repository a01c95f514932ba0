//! The `##` operator.
//!
//! C pastes the operands as they are written, but OCCA expands them first: where `N` is 3, `sum##N` is `sumN` in C and
//! `sum3` in OCCA. C's result is taken unless it means nothing and OCCA's means something.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::library::Math;
use okl_ir::source::Span;

use super::define::{Definition, Macro, Part};
use super::lexer::first_token;
use super::{Kind, Preprocessor, Token};
use crate::parse::is_builtin_type;

/// How many macros that only name another macro are followed.
const ALIAS_DEPTH: usize = 16;

impl Preprocessor<'_> {
    pub(super) fn paste(&mut self, left: Token, right: Token, span: Span) -> Fallible<Token> {
        match (left.kind, right.kind) {
            (_, Kind::Nothing) => return Ok(left),
            (Kind::Nothing, _) => return Ok(Token { follows_space: left.follows_space, ..right }),
            _ => {}
        }
        let first = self.symbols.text(&left);
        let second = self.symbols.text(&right);
        let text = [first, second].concat();
        let (kind, length) = first_token(&text);
        if length != text.len() || first.is_empty() {
            return fail(span, format!("`##` cannot join `{first}` and `{second}` into one token"));
        }
        self.charge(length, span)?;
        Ok(Token { kind, symbol: self.symbols.intern(&text), span, frozen: false, ..left })
    }

    /// Makes the last paste of a chain such as `a##b##c`, whose result OCCA would spell as `occa_spelling`.
    pub(super) fn last_paste(&mut self, left: Token, right: Token, occa_spelling: &str, span: Span) -> Fallible<Token> {
        let c_spelling = [self.symbols.text(&left), self.symbols.text(&right)].concat();
        if c_spelling == occa_spelling || self.is_known(&c_spelling) {
            return self.paste(left, right, span);
        }
        let (kind, length) = first_token(occa_spelling);
        let has_meaning = kind == Kind::Number || kind == Kind::Identifier && self.is_known(occa_spelling);
        if length != occa_spelling.len() || !has_meaning {
            return self.paste(left, right, span);
        }
        let warning = Diagnostic::warning(span, format!("`##` is taken to give `{occa_spelling}`, not `{c_spelling}`"));
        self.warn(warning.help("C does not expand the operands of `##`; pass them through a second macro"));
        Ok(Token { kind, symbol: self.symbols.intern(occa_spelling), span, frozen: false, ..left })
    }

    /// Whether a word is built in, or has been written or made anywhere so far.
    fn is_known(&self, word: &str) -> bool {
        let is_builtin = is_builtin_type(word.strip_prefix("make_").unwrap_or(word)) || Math::named(word).is_some();
        is_builtin || self.symbols.find(word).is_some()
    }

    /// The spelling of `token` or, if it names a macro that stands for one token, of that token.
    pub(super) fn value_of(&self, mut token: Token) -> &str {
        for _ in 0..ALIAS_DEPTH {
            match self.macros.get(token.symbol).map(|found| &**found) {
                Some(Macro::Defined(Definition { parameters: None, body, .. }))
                    if let [Part::Token(value)] = body[..] =>
                {
                    token = value;
                }
                _ => break,
            }
        }
        self.symbols.text(&token)
    }
}
