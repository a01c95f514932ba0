//! The C preprocessor: files in, tokens out.
//!
//! Tokens are read from the innermost macro expansion, or from the innermost open file when there is none. A macro is
//! switched off while its expansion is being read, and its name is frozen if it turns up there, which ends recursion.

mod condition;
mod define;
mod directive;
mod expand;
mod include;
mod lexer;
mod paste;
mod pragma;
#[cfg(test)]
mod tests;
mod token;

use std::path::PathBuf;
use std::rc::Rc;
use std::vec;

use okl_ir::diagnostic::{Diagnostic, Fallible};
use okl_ir::source::{Sources, Span};

pub(crate) use self::define::parenthesised;
use self::define::{Macro, Macros};
use self::directive::Conditional;
pub(crate) use self::lexer::unquote;
pub(crate) use self::token::{Kind, Symbol, Symbols, Token};
use crate::input::{Input, Loader};
use crate::limits;
use crate::syntax::Ident;
use crate::warnings::warn;

/// What the parser reads.
pub(crate) struct Preprocessed {
    pub tokens: Vec<Token>,
    pub symbols: Symbols,
    pub system_headers: Vec<Ident>,
}

pub(crate) fn preprocess(
    input: &Input,
    loader: &dyn Loader,
    sources: &mut Sources,
    warnings: &mut Vec<Diagnostic>,
) -> Fallible<Preprocessed> {
    let mut symbols = Symbols::new();
    let macros = Macros::with_builtins(&mut symbols);
    let mut preprocessor =
        Preprocessor { input, loader, sources, warnings, symbols, macros, state: State::default(), output: Vec::new() };
    preprocessor.read_input()?;
    let Preprocessor { output, symbols, state, .. } = preprocessor;
    Ok(Preprocessed { tokens: output, symbols, system_headers: state.system_headers })
}

struct Preprocessor<'a> {
    input: &'a Input,
    loader: &'a dyn Loader,
    sources: &'a mut Sources,
    warnings: &'a mut Vec<Diagnostic>,
    symbols: Symbols,
    macros: Macros,
    state: State,
    output: Vec<Token>,
}

#[derive(Default)]
struct State {
    files: Vec<OpenFile>,
    contexts: Vec<Context>,
    conditionals: Vec<Conditional>,
    /// How many conditionals were closed by the end of their file while one of their branches was being read.
    unclosed_conditionals: usize,
    system_headers: Vec<Ident>,
    /// The path and the text of each file that has `#pragma once`.
    read_once: Vec<(PathBuf, Span)>,
    /// The definitions that `#pragma push_macro` has saved.
    pushed_macros: Vec<(Symbol, Option<Rc<Macro>>)>,
    /// Whether `defined` and `__has_include` are operators, as they are in `#if`.
    in_condition: bool,
    /// Whether the next token follows a space that stood before a macro's name.
    space_pending: bool,
    /// Whether `NDEBUG` was defined when `assert.h` was last included.
    header_saw_ndebug: Option<bool>,
    /// The next value of `__COUNTER__`.
    counter: usize,
    used: Usage,
}

/// How much of each limit has been used.
#[derive(Default)]
struct Usage {
    bytes: usize,
    tokens: usize,
    includes: usize,
    expansion_work: usize,
    macro_nesting: usize,
}

struct OpenFile {
    path: PathBuf,
    text: Span,
    tokens: vec::IntoIter<Token>,
    /// How many conditionals were open when it was entered.
    outer_conditionals: usize,
}

/// Tokens that are read before the rest of the file.
struct Context {
    tokens: vec::IntoIter<Token>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// The expansion of this macro, which is switched off until its tokens have been read.
    Expansion(Symbol),
    /// A macro's argument or a directive's line, which is expanded as if nothing came after it.
    Isolated,
    /// What a pragma or `OKL("...")` stands for.
    Inserted,
}

impl Preprocessor<'_> {
    fn read_input(&mut self) -> Fallible<()> {
        let input = self.input;
        for (name, replacement) in &input.defines {
            self.define_from_caller(name, replacement)?;
        }
        for path in &input.includes {
            self.force_include(path)?;
            self.read_open_files()?;
        }
        if !input.headers.is_empty() {
            let text = input.headers.join("\n");
            self.open(input.path.with_file_name("<headers>"), text.as_bytes(), Span::default())?;
            self.read_open_files()?;
        }
        self.open(input.path.clone(), &input.text, Span::default())?;
        self.read_open_files()
    }

    fn read_open_files(&mut self) -> Fallible<()> {
        while let Some(token) = self.next_expanded()? {
            match token.symbol {
                Symbol::AT if self.next_is(Symbol::DIRECTIVE) => self.directive_attribute(token)?,
                Symbol::PRAGMA if token.kind == Kind::Identifier => self.pragma_operator(token)?,
                Symbol::OKL if self.next_is(Symbol::OPEN_PAREN) => self.okl_operator(token)?,
                _ if self.output.len() == limits::TOKENS => return lexer::too_many_tokens(token.span),
                _ => self.output.push(token),
            }
        }
        Ok(())
    }

    /// The next token, once the directives before it have been obeyed.
    fn next_unexpanded(&mut self) -> Fallible<Option<Token>> {
        loop {
            match self.take() {
                Some(hash) if hash.starts_directive() => {
                    let line = self.rest_of_line();
                    self.directive(hash, &line)?;
                }
                Some(token) => return Ok(Some(token)),
                None if self.state.contexts.is_empty() && !self.state.files.is_empty() => self.close_file(),
                None => return Ok(None),
            }
        }
    }

    /// The next token as it stands, or `None` at the end of a file or of an isolated context.
    fn take(&mut self) -> Option<Token> {
        let mut token = self.current_tokens()?.next()?;
        token.frozen |= self.macros.is_expanding(token.symbol);
        token.follows_space |= std::mem::take(&mut self.state.space_pending);
        Some(token)
    }

    fn next_is(&mut self, symbol: Symbol) -> bool {
        self.upcoming().first().is_some_and(|token| token.is(symbol))
    }

    /// The tokens that are left in the current context or file.
    fn upcoming(&mut self) -> &[Token] {
        self.current_tokens().map_or(&[], |tokens| tokens.as_slice())
    }

    /// Leaves the expansions that have been read to their end, and returns what is to be read next.
    fn current_tokens(&mut self) -> Option<&mut vec::IntoIter<Token>> {
        let State { contexts, files, .. } = &mut self.state;
        let has_ended = |context: &mut Context| context.tokens.len() == 0 && context.role != Role::Isolated;
        while let Some(ended) = contexts.pop_if(has_ended) {
            if let Role::Expansion(name) = ended.role {
                self.macros.set_expanding(name, false);
            }
        }
        match contexts.last_mut() {
            Some(context) => Some(&mut context.tokens),
            None => files.last_mut().map(|file| &mut file.tokens),
        }
    }

    /// Takes a `(`, its `)` and the tokens between them, if those come next. Returns the ones between, unexpanded.
    fn take_parenthesised(&mut self) -> Option<Vec<Token>> {
        let inside = parenthesised(self.upcoming())?.to_vec();
        for _ in 0..inside.len() + 2 {
            self.take();
        }
        Some(inside)
    }

    fn rest_of_line(&mut self) -> Vec<Token> {
        let Some(tokens) = self.current_tokens() else { return Vec::new() };
        let length = tokens.as_slice().iter().take_while(|token| !token.starts_line).count();
        tokens.take(length).collect()
    }

    fn push_context(&mut self, tokens: Vec<Token>, role: Role) {
        self.state.contexts.push(Context { tokens: tokens.into_iter(), role });
    }

    fn warn(&mut self, warning: Diagnostic) {
        warn(self.warnings, warning);
    }

    /// The span from `first` to the last of `rest`.
    fn span_through(&self, first: &Token, rest: &[Token]) -> Span {
        rest.last().map_or(first.span, |last| self.sources.join(first.span, last.span))
    }
}
