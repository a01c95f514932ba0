//! Directives. This file chooses among them, and obeys the conditional ones and `#line` itself.

use okl_ir::diagnostic::{Diagnostic, Fallible, closest, fail};
use okl_ir::source::Span;

use super::{Kind, Preprocessor, Symbol, Token, condition, unquote};

const DIRECTIVES: [&str; 13] = [
    "define", "elif", "else", "endif", "error", "if", "ifdef", "ifndef", "include", "line", "pragma", "undef",
    "warning",
];

/// An `#if` whose `#endif` is still to come.
pub(super) struct Conditional {
    start: Span,
    /// Whether one of its branches has been read.
    taken: bool,
    /// The place of its `#else`, once that has been passed.
    else_at: Option<Span>,
}

impl Preprocessor<'_> {
    /// Obeys the `line` that follows `hash`.
    pub(super) fn directive(&mut self, hash: Token, line: &[Token]) -> Fallible<()> {
        let Some((name, rest)) = line.split_first() else { return Ok(()) };
        let start = self.sources.join(hash.span, name.span);
        let whole = self.span_through(&hash, line);
        let keyword = self.symbols.name(name.symbol).clone();
        match &*keyword {
            "define" => self.define(name, rest)?,
            "undef" => self.macros.set(self.macro_name(name, rest)?.symbol, None),
            "include" => self.include(name, rest)?,
            "pragma" => self.pragma(rest, whole)?,
            "line" => self.renumber(rest, whole)?,
            "error" => return fail(whole, format!("#{}", self.symbols.spell(line))),
            "warning" => self.warn(Diagnostic::warning(whole, format!("#{}", self.symbols.spell(line)))),
            "if" | "ifdef" | "ifndef" => {
                let taken = self.holds(name, rest)?;
                self.state.conditionals.push(Conditional { start, taken, else_at: None });
                if !taken {
                    self.skip_branches()?;
                }
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => {
                if !self.next_branch(start, name, rest)? {
                    self.skip_branches()?;
                }
            }
            // `# 12 "file"` is how another preprocessor writes `#line`.
            _ if name.kind == Kind::Number => self.renumber(line, whole)?,
            unknown => {
                let error = Diagnostic::error(start, format!("unknown directive `#{unknown}`"));
                let help = closest(unknown, DIRECTIVES).map(|meant| format!("did you mean `#{meant}`?"));
                return Err(error.optional_help(help).into());
            }
        }
        Ok(())
    }

    /// Whether the condition of `directive` holds.
    fn holds(&mut self, directive: &Token, line: &[Token]) -> Fallible<bool> {
        match self.symbols.text(directive) {
            "ifdef" | "elifdef" => self.is_defined(directive, line),
            "ifndef" | "elifndef" => Ok(!self.is_defined(directive, line)?),
            "else" => Ok(true),
            _ => {
                self.state.in_condition = true;
                let mut tokens = self.expand_all(line)?;
                self.state.in_condition = false;
                for semicolon in tokens.extract_if(.., |token| token.is(Symbol::SEMICOLON)) {
                    self.warn(Diagnostic::warning(semicolon.span, "this `;` in a condition is ignored"));
                }
                condition::evaluate(&tokens, &self.symbols, line.last().unwrap_or(directive).span)
            }
        }
    }

    /// Whether the name on the line of an `#ifdef` or `#ifndef` is a macro.
    fn is_defined(&mut self, directive: &Token, line: &[Token]) -> Fallible<bool> {
        let name = self.macro_name(directive, line)?;
        if let Some(extra) = line.get(1) {
            let span = self.span_through(extra, line);
            self.warn(Diagnostic::warning(span, "the text after the macro's name is ignored"));
        }
        Ok(self.macros.get(name.symbol).is_some())
    }

    /// Reads the operand of `defined NAME` or `defined(NAME)`, and returns the operator's value.
    pub(super) fn defined_operator(&mut self, operator: Token) -> Fallible<Token> {
        let is_parenthesised = self.next_is(Symbol::OPEN_PAREN);
        if is_parenthesised {
            self.take();
        }
        let Some(name) = self.take().filter(|name| name.kind == Kind::Identifier) else {
            return fail(operator.span, "expected a macro's name after `defined`");
        };
        if is_parenthesised && !self.take().is_some_and(|close| close.is(Symbol::CLOSE_PAREN)) {
            return fail(name.span.after(), "expected `)` after the macro's name");
        }
        let value = if self.macros.get(name.symbol).is_some() { "1" } else { "0" };
        Ok(Token::new(Kind::Number, self.symbols.intern(value), operator.span))
    }

    /// Obeys an `#elif`, `#else` or `#endif`, and returns whether the text after it is to be read.
    fn next_branch(&mut self, start: Span, directive: &Token, line: &[Token]) -> Fallible<bool> {
        let name = self.symbols.name(directive.symbol).clone();
        let Some(mut conditional) = self.pop_conditional() else {
            // OCCA lets an included file leave its `#endif` to the file that includes it.
            if &*name == "endif" && self.state.unclosed_conditionals > 0 {
                self.state.unclosed_conditionals -= 1;
                self.warn(Diagnostic::warning(start, "this `#endif` belongs to an `#if` in another file"));
                return Ok(true);
            }
            return fail(start, format!("`#{name}` without `#if`"));
        };
        if &*name == "endif" {
            return Ok(true);
        }
        if let Some(earlier) = conditional.else_at {
            let error = Diagnostic::error(start, format!("`#{name}` after `#else`"));
            return Err(error.related(earlier, "the `#else` is here").into());
        }
        if &*name == "else" {
            conditional.else_at = Some(start);
            if let Some(extra) = line.first() {
                self.warn(Diagnostic::warning(self.span_through(extra, line), "the text after `#else` is ignored"));
            }
        }
        let is_read = !conditional.taken && self.holds(directive, line)?;
        conditional.taken |= is_read;
        self.state.conditionals.push(conditional);
        Ok(is_read)
    }

    /// Passes over text until a branch of the innermost conditional is to be read, or it ends.
    fn skip_branches(&mut self) -> Fallible<()> {
        let mut depth = 0;
        while let Some(token) = self.take() {
            let line = match token.symbol {
                _ if token.starts_directive() => self.rest_of_line(),
                Symbol::AT => self.skipped_directive_attribute(),
                _ => continue,
            };
            let Some((name, rest)) = line.split_first() else { continue };
            match self.symbols.text(name) {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth > 0 => depth -= 1,
                "elif" | "elifdef" | "elifndef" | "else" | "endif" if depth == 0 => {
                    let start = self.sources.join(token.span, name.span);
                    if self.next_branch(start, name, rest)? {
                        return Ok(());
                    }
                }
                _ => {}
            }
        }
        // The file has ended within the skipped branch.
        if let Some(conditional) = self.pop_conditional() {
            self.warn_of_missing_endif(&conditional);
        }
        Ok(())
    }

    /// Leaves the current file, and closes the conditionals that it has left open.
    pub(super) fn close_file(&mut self) {
        while let Some(conditional) = self.pop_conditional() {
            self.warn_of_missing_endif(&conditional);
            self.state.unclosed_conditionals += 1;
        }
        self.state.files.pop();
    }

    fn warn_of_missing_endif(&mut self, conditional: &Conditional) {
        let message = "this `#if` has no `#endif`, so it runs to the end of the file";
        self.warn(Diagnostic::warning(conditional.start, message));
    }

    /// Takes the innermost conditional, if the current file started it.
    fn pop_conditional(&mut self) -> Option<Conditional> {
        let is_ours = self.state.conditionals.len() > self.state.files.last()?.outer_conditionals;
        self.state.conditionals.pop_if(|_| is_ours)
    }

    /// Obeys `#line`.
    fn renumber(&mut self, line: &[Token], span: Span) -> Fallible<()> {
        let line = self.expand_all(line)?;
        let number = line.first().and_then(|number| self.symbols.text(number).parse().ok());
        let has_bad_path = line.get(1).is_some_and(|path| path.kind != Kind::String);
        let Some(number) = number.filter(|_| !has_bad_path) else {
            return fail(span, "expected a line number, and perhaps a file's name in quotes, after `#line`");
        };
        let path = line.get(1).map(|path| unquote(self.symbols.text(path)));

        // Each `#line` stores a copy of the path, so a long path that is repeated must count against a limit.
        let stored = path.as_deref().or(self.sources.locate(span).map(|location| location.path));
        self.charge(stored.map_or(0, str::len) / 16, span)?;
        self.sources.renumber(span, number, path);
        Ok(())
    }
}
