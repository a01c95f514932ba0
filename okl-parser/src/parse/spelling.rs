//! The text that the grammar reads, which has one word for each token from the next one to the end of its statement.
//!
//! The word for an identifier says what it is declared as. If `real` is a type, `real x = y * 2;` is spelled
//! `TYPEWORD=NAME*NUMBER;`. A declaration changes the words of later identifiers, which are then *respelled*.

use okl_ir::diagnostic::Fallible;

use super::scopes::{Meaning, Scopes};
use super::words::word_for;
use super::{Source, too_deep};
use crate::limits;
use crate::preprocess::{Kind, Symbol};

/// The mark that ends the text. Only the grammar's error rules take it.
const END: char = '$';

pub(super) struct Spelling<'a> {
    source: Source<'a>,
    /// For each symbol that is a keyword or a punctuator, its word.
    words: Vec<Option<&'static str>>,
    text: String,
    /// For each byte of `text`, the index of its token. It is never empty, since the end mark has the next token's.
    token_at: Vec<u32>,
    /// The offset in `text` of the next token.
    cursor: usize,
    /// The identifiers in `text`, which are chained by symbol so that a declaration can respell them.
    identifiers: Vec<Identifier>,
    /// For each symbol, the index of its last entry in `identifiers`.
    last_use: Vec<Option<u32>>,
}

struct Identifier {
    symbol: Symbol,
    /// The offset of its word in the text.
    offset: u32,
    previous_use: Option<u32>,
}

impl<'a> Spelling<'a> {
    pub fn new(source: Source<'a>) -> Self {
        let names = source.symbols.names();
        let words = names.iter().map(|name| word_for(name)).collect();
        let last_use = vec![None; names.len()];
        Self { source, words, text: END.into(), token_at: vec![0], cursor: 0, identifiers: Vec::new(), last_use }
    }

    /// The index of the next token.
    pub fn position(&self) -> usize {
        self.token_at[self.cursor] as usize
    }

    /// The text from the next token on, and the token of each of its bytes.
    pub fn rest(&self) -> (&str, &[u32]) {
        (&self.text[self.cursor..], &self.token_at[self.cursor..])
    }

    pub fn advance(&mut self, bytes: usize) {
        self.cursor += bytes;
    }

    pub fn skip_token(&mut self) {
        self.seek(self.position() + 1);
    }

    /// Moves on to the token at `index`.
    pub fn seek(&mut self, index: usize) {
        // The token is usually near, so a search from the start beats a binary one.
        let distance = self.token_at[self.cursor..].iter().take_while(|&&token| (token as usize) < index).count();
        self.cursor = (self.cursor + distance).min(self.text.len() - 1);
        self.token_at[self.cursor] = index as u32;
    }

    /// Forgets what has been spelled, since any name in it may now mean something else.
    pub fn discard(&mut self) {
        let position = self.token_at[self.cursor];
        self.cursor = self.text.len() - 1;
        self.token_at[self.cursor] = position;
    }

    /// Once the text has been used up, spells tokens up to a point that no phrase goes past.
    pub fn fill(&mut self, scopes: &Scopes) -> Fallible<()> {
        if self.cursor + 1 < self.text.len() {
            return Ok(());
        }
        let start = self.position();
        self.clear();
        match self.spell_statement(start, scopes) {
            Ok(next) => {
                self.end_at(next);
                Ok(())
            }
            Err(error) => {
                self.clear();
                self.end_at(start);
                Err(error)
            }
        }
    }

    /// Appends the words of the tokens from `index` to the end of their statement. Returns the index after them.
    fn spell_statement(&mut self, mut index: usize, scopes: &Scopes) -> Fallible<usize> {
        let tokens = self.source.tokens;
        // The grammar recurses into template arguments, which are no brackets to the check of nesting.
        let mut open_angles = 0usize;
        while tokens[index].kind != Kind::Nothing {
            let word = match self.reserved_word(index) {
                Some(word) => word,
                None => {
                    self.note_identifier(tokens[index].symbol);
                    self.identifier_word(index, scopes)
                }
            };
            match word {
                "<" if self.text.ends_with("TYPE") || self.text.ends_with("FUNC") => open_angles += 1,
                ">" | ">>" => open_angles = open_angles.saturating_sub(word.len()),
                _ => {}
            }
            if open_angles > limits::NESTING {
                return too_deep(tokens[index].span);
            }
            self.text += word;
            self.token_at.resize(self.text.len(), index as u32);
            index += 1;
            if word == ";" || word == "}" && tokens[index].kind == Kind::Identifier {
                break;
            }
        }
        Ok(index)
    }

    /// Notes that the next word of the text is a use of `symbol`.
    fn note_identifier(&mut self, symbol: Symbol) {
        let previous_use = self.last_use[symbol.index()].replace(self.identifiers.len() as u32);
        self.identifiers.push(Identifier { symbol, offset: self.text.len() as u32, previous_use });
    }

    /// Ends the text, before the token at `next`.
    fn end_at(&mut self, next: usize) {
        self.text.push(END);
        self.token_at.push(next as u32);
    }

    fn clear(&mut self) {
        for identifier in self.identifiers.drain(..) {
            self.last_use[identifier.symbol.index()] = None;
        }
        self.text.clear();
        self.token_at.clear();
        self.cursor = 0;
    }

    /// Brings the uses of `symbol` that are still to be read up to date.
    pub fn respell(&mut self, symbol: Symbol, scopes: &Scopes) {
        let mut next = self.last_use[symbol.index()];
        while let Some(identifier) = next.map(|index| &self.identifiers[index as usize])
            && identifier.offset as usize >= self.cursor
        {
            let offset = identifier.offset as usize;
            let word = self.identifier_word(self.token_at[offset] as usize, scopes);
            let written = offset..offset + word.len();
            // The uses are all spelled by one meaning, so if one is up to date they all are.
            if self.text[written.clone()] == *word && !self.is_qualified(self.token_at[offset] as usize) {
                break;
            }
            self.text.replace_range(written, word);
            next = identifier.previous_use;
        }
    }

    /// The word for the token at `index`, or `None` if it is an identifier whose word depends on its declaration.
    fn reserved_word(&self, index: usize) -> Option<&'static str> {
        let tokens = self.source.tokens;
        let token = &tokens[index];
        let next = &tokens[index + 1];
        Some(match token.kind {
            Kind::Identifier if index > 0 && tokens[index - 1].is(Symbol::AT) => {
                if token.is(Symbol::ATOMIC) {
                    "ATOMIC"
                } else {
                    "ATTRIBUTE"
                }
            }
            // `restrict` is a keyword only in C, and multigrid kernels use it as a name.
            Kind::Identifier if token.is(Symbol::RESTRICT) && next.kind == Kind::Identifier => "QUALIFIER",
            Kind::Identifier | Kind::Punctuator => match self.words[token.symbol.index()] {
                None if next.is(Symbol::SCOPE) => "PATH",
                word => return word,
            },
            Kind::Number => "NUMBER",
            Kind::Character => "CHAR",
            Kind::String => "STRING",
            Kind::Pragma => "PRAGMA",
            Kind::PragmaEnd => "EOL",
            Kind::Stray | Kind::Nothing => "STRAY",
        })
    }

    /// The word for an identifier. All such words have one length, so that one can replace another in the text.
    fn identifier_word(&self, index: usize, scopes: &Scopes) -> &'static str {
        match scopes.meaning(&self.qualifiers(index), self.source.tokens[index].symbol) {
            Some(Meaning::Value) => "NAME",
            Some(Meaning::Type) => "TYPE",
            Some(Meaning::FunctionTemplate) => "FUNC",
            None => "WORD",
        }
    }

    /// The `a` and `b` of `a::b::name`, where `name` is the token at `index`.
    fn qualifiers(&self, index: usize) -> Vec<Symbol> {
        let mut qualifiers = Vec::new();
        let mut before = &self.source.tokens[..index];
        while let [earlier @ .., name, scope] = before
            && scope.is(Symbol::SCOPE)
            && name.kind == Kind::Identifier
            && self.words[name.symbol.index()].is_none()
        {
            qualifiers.push(name.symbol);
            before = earlier;
        }
        qualifiers.reverse();
        qualifiers
    }

    fn is_qualified(&self, index: usize) -> bool {
        index > 0 && self.source.tokens[index - 1].is(Symbol::SCOPE)
    }
}
