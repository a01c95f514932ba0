//! Preprocessing tokens, and the table of their spellings.

use okl_ir::source::Span;
use rustc_hash::FxHashMap;

use crate::syntax::Name;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub symbol: Symbol,
    pub span: Span,
    pub starts_line: bool,
    pub follows_space: bool,
    /// Whether it has turned up within the expansion of the macro that it names, and so is never expanded.
    pub frozen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Identifier,
    Number,
    Character,
    String,
    Punctuator,
    /// A character that C has no use for, or an unclosed quote with the rest of its line. It is an error only if it
    /// reaches the parser.
    Stray,
    /// A pragma, whose spelling is its whole text. The tokens of an unroll count follow it, and then a `PragmaEnd`.
    Pragma,
    PragmaEnd,
    /// The end of the input or, during a macro's substitution, an empty operand of `##`.
    Nothing,
}

impl Token {
    pub fn new(kind: Kind, symbol: Symbol, span: Span) -> Self {
        Self { kind, symbol, span, starts_line: false, follows_space: false, frozen: false }
    }

    pub fn nothing(span: Span) -> Self {
        Self::new(Kind::Nothing, Symbol::EMPTY, span)
    }

    pub fn is(&self, symbol: Symbol) -> bool {
        self.symbol == symbol && self.kind != Kind::Pragma
    }

    /// How it changes the number of open parentheses.
    pub fn parenthesis_step(&self) -> i32 {
        i32::from(self.is(Symbol::OPEN_PAREN)) - i32::from(self.is(Symbol::CLOSE_PAREN))
    }

    pub fn starts_directive(&self) -> bool {
        self.starts_line && self.is(Symbol::HASH)
    }
}

/// An interned spelling. Symbols are numbered from zero, so that they can index a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(u32);

/// Gives a constant to each spelling that the code looks for. These are interned first, in this order.
macro_rules! known_symbols {
    ($($name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Known { $($name),* }
        impl Symbol { $(pub const $name: Self = Self(Known::$name as u32);)* }
        const KNOWN: &[&str] = &[$($text),*];
    };
}

known_symbols! {
    EMPTY "" OPEN_PAREN "(" CLOSE_PAREN ")" OPEN_BRACKET "[" CLOSE_BRACKET "]" OPEN_BRACE "{" CLOSE_BRACE "}"
    COMMA "," SEMICOLON ";" COLON ":" SCOPE "::" QUESTION "?" LESS "<" GREATER ">" ELLIPSIS "..." HASH "#" PASTE "##"
    AT "@" ALIGNAS "alignas" ATOMIC "atomic" DEFINED "defined" DIRECTIVE "directive" IF "if" ELSE "else" KERNEL "kernel"
    OKL "OKL" STD "std"
    ASSERT "assert" NDEBUG "NDEBUG" PRAGMA "_Pragma" RESTRICT "restrict" VA_ARGS "__VA_ARGS__" VA_OPT "__VA_OPT__"
}

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Every spelling of one translation.
pub(crate) struct Symbols {
    names: Vec<Name>,
    by_name: FxHashMap<Name, Symbol>,
}

impl Symbols {
    pub fn new() -> Self {
        let by_name = FxHashMap::with_capacity_and_hasher(400, Default::default());
        let mut symbols = Self { names: Vec::new(), by_name };
        for text in KNOWN {
            symbols.intern(text);
        }
        symbols
    }

    pub fn intern(&mut self, text: &str) -> Symbol {
        if let Some(&symbol) = self.by_name.get(text) {
            return symbol;
        }
        let name = Name::from(text);
        let symbol = Symbol(self.names.len() as u32);
        self.names.push(name.clone());
        self.by_name.insert(name, symbol);
        symbol
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        self.by_name.get(text).copied()
    }

    pub fn name(&self, symbol: Symbol) -> &Name {
        &self.names[symbol.index()]
    }

    pub fn text(&self, token: &Token) -> &str {
        self.name(token.symbol)
    }

    /// The spellings, in the order of their symbols.
    pub fn names(&self) -> &[Name] {
        &self.names
    }

    /// The tokens as one line of text, spaced as they were written.
    pub fn spell(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for token in tokens {
            if token.follows_space && !text.is_empty() {
                text.push(' ');
            }
            text += self.text(token);
        }
        text
    }
}
