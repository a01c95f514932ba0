//! Goes on after a syntax error, so that one run reports them all.
//!
//! The parser skips to the next statement, member or item. An error within a function belongs to that function, and
//! stops only the kernels that use it. Any other stops the whole file, since what was skipped may declare anything.

use okl_ir::diagnostic::{Diagnostic, Fallible};

use super::brackets::starts_kernel;
use super::scopes::Meaning;
use super::{Parser, Place};
use crate::limits;
use crate::preprocess::{Kind, Symbol};
use crate::syntax::{BrokenFunction, Ident, Item};

/// The syntax errors so far.
#[derive(Default)]
pub(super) struct Errors {
    /// Every error, in the order in which it was found.
    pub all: Vec<Diagnostic>,
    /// The indices in `all` of those that belong to no function yet.
    pub unowned: Vec<usize>,
    pub broken_functions: Vec<BrokenFunction>,
    /// If the last error is a missing `;` at the end of a line, the index of the token that starts the next line.
    pub next_line: Option<usize>,
}

impl Errors {
    /// Fails if there are too many errors to go on.
    pub fn record(&mut self, error: Box<Diagnostic>) -> Fallible<()> {
        if self.all.len() == limits::SYNTAX_ERRORS {
            return Err(error);
        }
        self.unowned.push(self.all.len());
        self.all.push(*error);
        Ok(())
    }

    /// Gives the function `name` the errors that have been recorded since `unowned` had the length `mark`. Returns its
    /// index among the broken functions, unless there are no such errors.
    pub fn blame(&mut self, name: &Ident, mark: usize) -> Option<usize> {
        if self.unowned.len() == mark {
            return None;
        }
        let errors = self.unowned.drain(mark..).map(|index| self.all[index].clone()).collect();
        self.broken_functions.push(BrokenFunction { name: name.clone(), errors });
        Some(self.broken_functions.len() - 1)
    }
}

impl Parser<'_> {
    /// Records the `error` of the statement or member that starts at the token `first`, and moves past it. A block
    /// that it ends with is left to be read.
    pub(super) fn skip_statement(&mut self, first: usize, error: Box<Diagnostic>) -> Fallible<()> {
        self.errors.record(error)?;
        let next = self.next_line(first).unwrap_or_else(|| self.statement_end(first));
        self.spelling.seek(next);
        Ok(())
    }

    /// Records the `error` of the member that starts at the token `first`, and moves past it and its body.
    pub(super) fn skip_member(&mut self, first: usize, error: Box<Diagnostic>) -> Fallible<()> {
        self.skip_statement(first, error)?;
        self.skip_block();
        Ok(())
    }

    /// Records the `error` of the item that starts at the token `first`, and moves past it. If it is the definition of
    /// a function, its body is read for further errors, and an item that stands for it is returned.
    pub(super) fn skip_item(&mut self, first: usize, error: Box<Diagnostic>) -> Fallible<Option<Item>> {
        let mark = self.errors.unowned.len();
        let is_kernel = (first..=self.position()).any(|index| starts_kernel(&self.source.tokens[index..]));
        if is_kernel {
            // A kernel is a function whatever its header lacks, so the next line does not start another item.
            self.errors.next_line = None;
        }
        self.skip_statement(first, error)?;

        let name = self.function_name(first);
        let Some(name) = name.filter(|_| self.next().is(Symbol::OPEN_BRACE)) else {
            self.skip_block();
            return Ok(None);
        };
        self.declare(&name, Meaning::Value, Place::File);
        self.nested(Self::function_body)?;
        Ok(self.errors.blame(&name, mark).map(|index| Item::Broken { index, is_kernel }))
    }

    fn skip_block(&mut self) {
        if self.next().is(Symbol::OPEN_BRACE) {
            self.spelling.seek(self.block_end(self.position()));
        }
    }

    /// The name of the function whose header runs from the token `first` to the next one.
    fn function_name(&self, first: usize) -> Option<Ident> {
        let tokens = self.source.tokens;
        let is_name = |&index: &usize| {
            let is_attribute = index > 0 && tokens[index - 1].is(Symbol::AT);
            tokens[index].kind == Kind::Identifier && !is_attribute && tokens[index + 1].is(Symbol::OPEN_PAREN)
        };
        let index = (first..self.position()).find(is_name)?;
        // An operator or a struct is used without its name being written, so nothing would notice that it is missing.
        let is_plain = |index| !matches!(self.source.text(index), "operator" | "{" | "=");
        let is_keyword = super::words::word_for(self.source.text(index)).is_some();
        (!is_keyword && (first..index).all(is_plain)).then(|| self.source.ident(index))
    }

    /// The start of the next line, if the statement that starts at `first` only lacks its `;` before that.
    fn next_line(&mut self, first: usize) -> Option<usize> {
        let after_missing_semicolon = self.errors.next_line.take();
        let follows_body = self.position() > first && self.previous().is(Symbol::CLOSE_BRACE);
        if follows_body && self.next().starts_line {
            return Some(self.position());
        }
        after_missing_semicolon.filter(|&next| next > first && self.open_header_parentheses(first) == 0)
    }

    /// The index of the token after the statement that starts at `first`, or of the `{` of a block that it ends with.
    fn statement_end(&self, first: usize) -> usize {
        let tokens = self.source.tokens;
        let mut index = self.position();
        // A block that is nested too deeply fails just after its `{`.
        if index > first && self.previous().is(Symbol::OPEN_BRACE) {
            return self.block_end(index - 1);
        }
        let is_pragma = tokens[index].kind == Kind::Pragma;
        let mut header_parentheses = self.open_header_parentheses(first);
        loop {
            let token = &tokens[index];
            match token.symbol {
                _ if token.kind == Kind::Nothing => return index,
                _ if token.kind == Kind::PragmaEnd && is_pragma => return index + 1,
                _ if token.kind != Kind::Punctuator => {}
                Symbol::AT if index > self.position() && starts_kernel(&tokens[index..]) => return index,
                Symbol::SEMICOLON if header_parentheses == 0 => return index + 1,
                Symbol::OPEN_PAREN if header_parentheses > 0 || self.follows_for(index) => header_parentheses += 1,
                Symbol::CLOSE_PAREN => header_parentheses = header_parentheses.saturating_sub(1),
                Symbol::CLOSE_BRACE => return index,
                Symbol::OPEN_BRACE => {
                    let end = self.block_end(index);
                    let is_within_expression = matches!(self.source.text(end), ";" | "," | ")" | "(" | "." | "}")
                        && !self.source.tokens[end].starts_line;
                    if index > first && !is_within_expression {
                        return index;
                    }
                    index = end;
                    continue;
                }
                _ => {}
            }
            index += 1;
        }
    }

    /// How many parentheses are open at the next token, counted from that of a `for` after the token `first`.
    fn open_header_parentheses(&self, first: usize) -> usize {
        let mut open = 0usize;
        for index in first..self.position() {
            let token = &self.source.tokens[index];
            if token.is(Symbol::OPEN_PAREN) && (open > 0 || self.follows_for(index)) {
                open += 1;
            } else if token.is(Symbol::CLOSE_PAREN) {
                open = open.saturating_sub(1);
            }
        }
        open
    }

    fn follows_for(&self, index: usize) -> bool {
        index > 0 && self.source.text(index - 1) == "for"
    }

    /// The index of the token after the `}` that closes the `{` at `open`.
    fn block_end(&self, open: usize) -> usize {
        let tokens = self.source.tokens;
        let mut depth = 0;
        for (index, token) in tokens.iter().enumerate().skip(open) {
            depth += i32::from(token.is(Symbol::OPEN_BRACE)) - i32::from(token.is(Symbol::CLOSE_BRACE));
            if depth == 0 {
                return index + 1;
            }
        }
        tokens.len() - 1
    }
}
