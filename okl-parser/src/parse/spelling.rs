//! The text that the grammar reads: one word for each token, from the next one to the end of its statement.

use okl_ir::diagnostic::Fallible;

use super::scopes::{Meaning, Scopes};
use super::words::word_for;
use super::{Source, too_deep};
use crate::limits;
use crate::preprocess::{Kind, Symbol};

/// Ends the text. Only the grammar's error rules take it.
const END: char = '$';

pub(super) struct Spelling<'a> {
    source: Source<'a>,
    /// By symbol, the word for a keyword or a punctuator.
    words: Vec<Option<&'static str>>,
    text: String,
    /// For each byte of `text`, the index of its token. Never empty.
    token_at: Vec<u32>,
    /// The offset in `text` of the next token.
    cursor: usize,
    /// The identifiers in `text`, which are chained by symbol so that a declaration can respell them.
    identifiers: Vec<Identifier>,
    /// By symbol, its last entry in `identifiers`.
    last_use: Vec<Option<u32>>,
}

struct Identifier {
    symbol: Symbol,
    offset: u32,
    previous_use: Option<u32>,
}

impl<'a> Spelling<'a> {
    pub fn new(source: Source<'a>) -> Self {
        let names = source.symbols.names();
        let (words, last_use) = (names.iter().map(|name| word_for(name)).collect(), vec![None; names.len()]);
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
        let position = self.token_at[self.cursor];
        match self.token_at[self.cursor..].iter().position(|&token| token != position) {
            Some(length) => self.cursor += length,
            None => self.token_at[self.cursor] += 1,
        }
    }

    /// Moves on to the token at `index`.
    pub fn seek(&mut self, index: usize) {
        let distance = self.token_at[self.cursor..].partition_point(|&token| (token as usize) < index);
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
        let tokens = self.source.tokens;
        let start = self.position();
        let mut index = start;
        self.forget_identifiers();
        self.text.clear();
        self.token_at.clear();
        let mut open_angles = 0;
        while tokens[index].kind != Kind::Nothing {
            let word = self.reserved_word(index).unwrap_or_else(|| {
                let symbol = tokens[index].symbol;
                let previous_use = self.last_use[symbol.index()].replace(self.identifiers.len() as u32);
                self.identifiers.push(Identifier { symbol, offset: self.text.len() as u32, previous_use });
                self.identifier_word(index, scopes)
            });
            match word {
                "<" if self.text.ends_with("TYPE") || self.text.ends_with("FUNC") => open_angles += 1,
                ">" | ">>" => open_angles -= word.len().min(open_angles),
                _ => {}
            }
            if open_angles > limits::NESTING {
                self.text = END.into();
                self.token_at = vec![start as u32];
                self.cursor = 0;
                self.forget_identifiers();
                return too_deep(tokens[index].span);
            }
            self.text += word;
            self.token_at.resize(self.text.len(), index as u32);
            index += 1;
            if word == ";" || word == "}" && tokens[index].kind == Kind::Identifier {
                break;
            }
        }
        self.text.push(END);
        self.token_at.push(index as u32);
        self.cursor = 0;
        Ok(())
    }

    fn forget_identifiers(&mut self) {
        for identifier in self.identifiers.drain(..) {
            self.last_use[identifier.symbol.index()] = None;
        }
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

    /// The word for anything but an identifier whose meaning matters.
    fn reserved_word(&self, index: usize) -> Option<&'static str> {
        let tokens = self.source.tokens;
        let (token, next) = (&tokens[index], &tokens[index + 1]);
        Some(match token.kind {
            Kind::Identifier if index > 0 && tokens[index - 1].is(Symbol::AT) => {
                if token.is(Symbol::ATOMIC) {
                    "ATOMIC"
                } else {
                    "ATTRIBUTE"
                }
            }
            // It is a keyword in C alone, and multigrid kernels use it as a name.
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

    /// These words have one length, so that one can replace another.
    fn identifier_word(&self, index: usize, scopes: &Scopes) -> &'static str {
        let tokens = self.source.tokens;
        let qualifiers = tokens[..index].rchunks_exact(2).take_while(|pair| {
            pair[1].is(Symbol::SCOPE)
                && pair[0].kind == Kind::Identifier
                && self.words[pair[0].symbol.index()].is_none()
        });
        let mut path: Vec<_> = qualifiers.map(|pair| pair[0].symbol).collect();
        path.reverse();
        match scopes.meaning(&path, tokens[index].symbol) {
            Some(Meaning::Value) => "NAME",
            Some(Meaning::Type) => "TYPE",
            Some(Meaning::FunctionTemplate) => "FUNC",
            None => "WORD",
        }
    }

    fn is_qualified(&self, index: usize) -> bool {
        index > 0 && self.source.tokens[index - 1].is(Symbol::SCOPE)
    }
}
