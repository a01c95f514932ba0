//! Pragmas, and the operators that take source text as a string: `_Pragma`, `@directive` and `OKL`.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::source::Span;

use super::lexer::lex;
use super::{Kind, Preprocessor, Role, Symbol, Token, parenthesised, unquote};

impl Preprocessor<'_> {
    /// Obeys the `line` after `#pragma`, or passes it on to the parser.
    pub(super) fn pragma(&mut self, line: &[Token], span: Span) -> Fallible<()> {
        let words: Vec<_> = line.iter().take(4).map(|token| self.symbols.text(token)).collect();
        match words[..] {
            [] => {}
            ["once", ..] => self.read_only_once(),
            ["pack", ..] => return fail(span, "`#pragma pack` is not supported in OKL"),
            ["push_macro", "(", name, ")"] => {
                let name = self.symbols.intern(&unquote(name));
                self.state.pushed_macros.push((name, self.macros.get(name).cloned()));
            }
            ["pop_macro", "(", name, ")"] => {
                let name = self.symbols.intern(&unquote(name));
                self.charge(self.state.pushed_macros.len(), span)?;
                if let Some(index) = self.state.pushed_macros.iter().rposition(|(pushed, _)| *pushed == name) {
                    self.macros.set(name, self.state.pushed_macros.remove(index).1);
                }
            }
            _ => {
                let line = self.expand_all(line)?;
                let tokens = self.pragma_tokens(&line, span)?;
                // These have been expanded, and must not be expanded again when they are read.
                let frozen = tokens.into_iter().map(|token| Token { frozen: true, ..token });
                self.push_context(frozen.collect(), Role::Inserted);
            }
        }
        Ok(())
    }

    /// What the parser reads in place of a pragma whose macros have been expanded.
    fn pragma_tokens(&mut self, line: &[Token], span: Span) -> Fallible<Vec<Token>> {
        let words: Vec<_> = line.iter().take(2).map(|token| self.symbols.text(token)).collect();
        let count = match words[..] {
            ["occa", "attributes"] => return Ok(line[2..].to_vec()),
            ["occa", "@"] => return Ok(line[1..].to_vec()),
            ["occa", unknown] => {
                let warning = Diagnostic::warning(span, format!("`#pragma occa {unknown}` is ignored"));
                self.warn(warning.help("attributes are written like `#pragma occa attributes @outer`"));
                return Ok(Vec::new());
            }
            [] | ["occa"] => return Ok(Vec::new()),
            ["unroll", ..] => &line[1..],
            _ => &[],
        };
        self.charge(line.iter().map(|token| self.symbols.text(token).len()).sum(), span)?;
        let text = self.symbols.spell(&kept_apart(line)).replace('\n', " ");

        let mut tokens = vec![Token::new(Kind::Pragma, self.symbols.intern(&text), span)];
        tokens.extend(count);
        tokens.push(Token::new(Kind::PragmaEnd, Symbol::EMPTY, span));
        Ok(tokens)
    }

    /// Obeys `_Pragma("...")`.
    pub(super) fn pragma_operator(&mut self, name: Token) -> Fallible<()> {
        let line = self.source_in_string(name, "_Pragma")?;
        self.pragma(&line, self.span_through(&name, &line))
    }

    /// Obeys `OKL("...")`, which stands for the source in its string.
    pub(super) fn okl_operator(&mut self, name: Token) -> Fallible<()> {
        let tokens = self.source_in_string(name, "OKL")?;
        // `OKL("@outer");` is written like a statement, but its attributes are for the statement after it.
        if self.are_attributes_of_next_statement(&tokens) && self.next_is(Symbol::SEMICOLON) {
            self.take();
        }
        match &tokens[..] {
            [hash, line @ ..] if hash.is(Symbol::HASH) => self.directive(*hash, line)?,
            _ => self.push_context(tokens, Role::Inserted),
        }
        Ok(())
    }

    /// Whether `tokens` are attributes and nothing else, and stand at the start of a statement that is not a barrier.
    fn are_attributes_of_next_statement(&self, mut tokens: &[Token]) -> bool {
        while let [at, name, rest @ ..] = tokens {
            if !at.is(Symbol::AT) || self.symbols.text(name) == "barrier" {
                return false;
            }
            let arguments = parenthesised(rest).map_or(0, |inside| inside.len() + 2);
            tokens = &rest[arguments..];
        }
        let previous = self.output.last().map(|token| self.symbols.text(token));
        tokens.is_empty() && matches!(previous, None | Some(";" | "{" | "}" | "else" | ")"))
    }

    /// Obeys `@directive("#...")`.
    pub(super) fn directive_attribute(&mut self, at: Token) -> Fallible<()> {
        self.take();
        let tokens = self.source_in_string(at, "@directive")?;
        // A `\n` in the string is read as a backslash and a name.
        let has_line_break = tokens.iter().any(|token| self.symbols.text(token) == "\\");
        match &tokens[..] {
            [hash, line @ ..] if hash.is(Symbol::HASH) && !has_line_break => self.directive(*hash, line),
            _ => fail(self.span_through(&at, &tokens), "`@directive` takes one line that starts with `#`"),
        }
    }

    /// Takes the rest of a `@directive` in skipped text, where nothing is an error, and returns its line after the `#`.
    pub(super) fn skipped_directive_attribute(&mut self) -> Vec<Token> {
        let [name, _, string, close, ..] = *self.upcoming() else {
            return Vec::new();
        };
        if !name.is(Symbol::DIRECTIVE) || !close.is(Symbol::CLOSE_PAREN) {
            return Vec::new();
        }
        for _ in 0..4 {
            self.take();
        }
        let line = self.lex_string(string).unwrap_or_default();
        line.into_iter().skip(1).collect()
    }

    /// Reads the `("...")` after `operator`, and returns the tokens in the string.
    fn source_in_string(&mut self, operator: Token, name: &str) -> Fallible<Vec<Token>> {
        match [self.next_expanded()?, self.next_expanded()?, self.next_expanded()?] {
            [Some(open), Some(string), Some(close)]
                if open.is(Symbol::OPEN_PAREN) && string.kind == Kind::String && close.is(Symbol::CLOSE_PAREN) =>
            {
                self.lex_string(string)
            }
            _ => fail(operator.span, format!("expected a string in parentheses after `{name}`")),
        }
    }

    fn lex_string(&mut self, string: Token) -> Fallible<Vec<Token>> {
        let text = unquote(self.symbols.text(&string));
        self.charge(text.len(), string.span)?;
        let tokens = lex(&text, &mut self.symbols, self.warnings, |_, _| string.span)?;
        Ok(tokens.into_iter().map(|token| Token { starts_line: false, ..token }).collect())
    }
}

/// Puts a space between tokens that have only met through a macro, so that they stay two when their text is read again.
fn kept_apart(line: &[Token]) -> Vec<Token> {
    let cannot_merge = |token: &Token| matches!(token.symbol, Symbol::OPEN_PAREN | Symbol::CLOSE_PAREN | Symbol::COMMA);
    let mut spaced = line.to_vec();
    for (left, right) in line.iter().zip(spaced.iter_mut().skip(1)) {
        let touch_in_source = left.span.after() == right.span.part(0..0);
        if !touch_in_source && !cannot_merge(left) && !cannot_merge(right) {
            right.follows_space = true;
        }
    }
    spaced
}
