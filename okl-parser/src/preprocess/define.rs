//! Macro definitions.

use std::rc::Rc;

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::source::Span;
use rustc_hash::FxHashMap;

use super::{Kind, Preprocessor, Symbol, Symbols, Token};

pub(super) enum Macro {
    Defined(Definition),
    Builtin(Builtin),
}

#[derive(Clone, Copy)]
pub(super) enum Builtin {
    File,
    Line,
    Counter,
    HasInclude,
    /// A macro that always stands for this one token.
    Token(Kind, &'static str),
}

pub(super) struct Definition {
    /// The place of its name in the `#define`.
    pub name: Span,
    /// How many parameters a function-like macro has, counting `...`. This is `None` for an object-like macro.
    pub parameters: Option<usize>,
    pub variadic: bool,
    pub body: Vec<Part>,
    /// The tokens after the name, which are kept to be compared with a redefinition.
    written: Vec<Token>,
}

/// A step of a macro's substitution. Each holds the token that it was written as.
pub(super) enum Part {
    Token(Token),
    /// An argument, with its macros expanded.
    Expanded(Token, usize),
    /// An argument as written, for `#` or `##`.
    Verbatim(Token, usize),
    Stringify(Token, Box<Part>),
    /// `##`, between the parts on either side.
    Paste(Token),
    /// `__VA_OPT__(...)`
    Optional(Token, Vec<Part>),
    /// The comma of GNU's `, ## __VA_ARGS__`.
    OptionalComma(Token),
}

/// The macros in force, by symbol.
#[derive(Default)]
pub(super) struct Macros(Vec<Slot>);

#[derive(Clone, Default)]
struct Slot {
    definition: Option<Rc<Macro>>,
    /// Whether its expansion is being read, in which case its name is not expanded again.
    expanding: bool,
}

impl Macros {
    pub fn with_builtins(symbols: &mut Symbols) -> Self {
        let operator = |text| Builtin::Token(Kind::Punctuator, text);
        let builtins = [
            ("__FILE__", Builtin::File),
            ("__LINE__", Builtin::Line),
            ("__COUNTER__", Builtin::Counter),
            ("__has_include", Builtin::HasInclude),
            // The same source must always give the same code, so the clock is not read.
            ("__DATE__", Builtin::Token(Kind::String, "\"Jan  1 1970\"")),
            ("__TIME__", Builtin::Token(Kind::String, "\"00:00:00\"")),
            ("and", operator("&&")),
            ("and_eq", operator("&=")),
            ("bitand", operator("&")),
            ("bitor", operator("|")),
            ("compl", operator("~")),
            ("not", operator("!")),
            ("not_eq", operator("!=")),
            ("or", operator("||")),
            ("or_eq", operator("|=")),
            ("xor", operator("^")),
            ("xor_eq", operator("^=")),
        ];
        let mut macros = Self::default();
        for (name, builtin) in builtins {
            macros.set(symbols.intern(name), Some(Rc::new(Macro::Builtin(builtin))));
        }
        macros
    }

    pub fn get(&self, name: Symbol) -> Option<&Rc<Macro>> {
        self.0.get(name.index())?.definition.as_ref()
    }

    pub fn set(&mut self, name: Symbol, definition: Option<Rc<Macro>>) {
        self.slot(name).definition = definition;
    }

    pub fn is_expanding(&self, name: Symbol) -> bool {
        self.0.get(name.index()).is_some_and(|slot| slot.expanding)
    }

    pub fn set_expanding(&mut self, name: Symbol, expanding: bool) {
        self.slot(name).expanding = expanding;
    }

    fn slot(&mut self, name: Symbol) -> &mut Slot {
        if self.0.len() <= name.index() {
            self.0.resize(name.index() + 1, Slot::default());
        }
        &mut self.0[name.index()]
    }
}

impl Preprocessor<'_> {
    /// Defines one of the caller's macros. All of `replacement` is its body, whatever lines that has.
    pub(super) fn define_from_caller(&mut self, name: &str, replacement: &str) -> Fallible<()> {
        let name = name.trim();
        if !is_macro_head(name) {
            return fail(Span::default(), format!("cannot define `{name}`: it is not a macro's name"));
        }
        let text = format!("#define {name} {replacement}");
        let (_, tokens) = self.add_file("<defines>".into(), text.as_bytes(), Span::default())?;
        self.define(&tokens[1], &tokens[2..])
    }

    pub(super) fn define(&mut self, directive: &Token, line: &[Token]) -> Fallible<()> {
        let name = self.macro_name(directive, line)?;
        if name.is(Symbol::DEFINED) {
            return fail(name.span, "`defined` cannot be a macro's name");
        }
        let written = &line[1..];
        // Only a `(` that touches the name starts a list of parameters.
        let (parameters, body) = match written {
            [open, rest @ ..] if open.is(Symbol::OPEN_PAREN) && !open.follows_space => {
                let (parameters, body) = Parameters::read(open, rest)?;
                (Some(parameters), body)
            }
            _ => (None, written),
        };
        let definition = Definition {
            name: name.span,
            parameters: parameters.as_ref().map(|parameters| parameters.indices.len()),
            variadic: parameters.as_ref().is_some_and(|parameters| parameters.variadic),
            body: read_body(body, parameters.as_ref())?,
            written: written.to_vec(),
        };
        if let Some(Macro::Defined(old)) = self.macros.get(name.symbol).map(|old| &**old)
            && !old.is_same_as(&definition)
        {
            let message = format!("the macro `{}` is redefined", self.symbols.text(&name));
            self.warn(Diagnostic::warning(name.span, message).related(old.name, "it was defined differently here"));
        }
        self.macros.set(name.symbol, Some(Rc::new(Macro::Defined(definition))));
        Ok(())
    }

    /// The name with which the `line` after `directive` must start.
    pub(super) fn macro_name(&self, directive: &Token, line: &[Token]) -> Fallible<Token> {
        if let Some(name) = line.first()
            && name.kind == Kind::Identifier
        {
            return Ok(*name);
        }
        let span = line.first().unwrap_or(directive).span;
        fail(span, format!("expected a macro's name after `#{}`", self.symbols.text(directive)))
    }
}

impl Definition {
    fn is_same_as(&self, other: &Self) -> bool {
        let symbol = |token: &Token| token.symbol;
        self.parameters == other.parameters && self.written.iter().map(symbol).eq(other.written.iter().map(symbol))
    }
}

#[derive(Default)]
struct Parameters {
    indices: FxHashMap<Symbol, usize>,
    variadic: bool,
}

impl Parameters {
    /// Reads the list that `open` starts, and returns it with the tokens after it.
    fn read<'t>(open: &Token, tokens: &'t [Token]) -> Fallible<(Self, &'t [Token])> {
        let Some(close) = tokens.iter().position(|token| token.is(Symbol::CLOSE_PAREN)) else {
            return fail(open.span, "expected `)` after the macro's parameters");
        };
        let mut parameters = Self::default();
        if close > 0 {
            for written in tokens[..close].split(|token| token.is(Symbol::COMMA)) {
                parameters.add(written, written.last().unwrap_or(open).span)?;
            }
        }
        Ok((parameters, &tokens[close + 1..]))
    }

    /// Adds the parameter that is `written` as `name`, `...`, or GNU's `name...`.
    fn add(&mut self, written: &[Token], span: Span) -> Fallible<()> {
        if self.variadic {
            return fail(span, "`...` must be the macro's last parameter");
        }
        let name = match written {
            [dots] if dots.is(Symbol::ELLIPSIS) => Symbol::VA_ARGS,
            [name] if name.kind == Kind::Identifier => name.symbol,
            [name, dots] if name.kind == Kind::Identifier && dots.is(Symbol::ELLIPSIS) => name.symbol,
            _ => return fail(span, "expected the macro's parameters to be names with commas between them"),
        };
        self.variadic = written.last().is_some_and(|last| last.is(Symbol::ELLIPSIS));
        let index = self.indices.len();
        if self.indices.insert(name, index).is_some() {
            return fail(span, "the macro has two parameters of this name");
        }
        Ok(())
    }
}

/// Whether `text` is a name, with or without a list of parameters.
fn is_macro_head(text: &str) -> bool {
    let (name, has_valid_list) = match text.split_once('(') {
        Some((name, rest)) => (name, rest.strip_suffix(')').is_some_and(|list| !list.contains(')'))),
        None => (text, true),
    };
    has_valid_list && !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
}

/// Turns the body of a macro into the steps of its substitution.
fn read_body(mut tokens: &[Token], parameters: Option<&Parameters>) -> Fallible<Vec<Part>> {
    for end in [tokens.first(), tokens.last()] {
        if let Some(paste) = end.filter(|end| end.is(Symbol::PASTE)) {
            return fail(paste.span, "`##` needs a token on each side");
        }
    }
    let is_variadic = |index| parameters.is_some_and(|list| list.variadic && index + 1 == list.indices.len());
    let mut parts = Vec::with_capacity(tokens.len());
    while let Some(mut part) = read_part(&mut tokens, parameters)? {
        match (&mut parts[..], &part) {
            // `a ## ## b` is the same as `a ## b`.
            ([.., Part::Paste(_)], Part::Paste(_)) => continue,
            // GNU's `, ## __VA_ARGS__` pastes nothing.
            (&mut [.., Part::Token(comma), Part::Paste(_)], &Part::Expanded(token, index))
                if comma.is(Symbol::COMMA) && is_variadic(index) =>
            {
                parts.truncate(parts.len() - 2);
                parts.push(Part::OptionalComma(comma));
                part = Part::Verbatim(token, index);
            }
            // The operands of `##` are not expanded.
            ([.., Part::Paste(_)], _) => part.keep_verbatim(),
            ([.., last], Part::Paste(_)) => last.keep_verbatim(),
            _ => {}
        }
        parts.push(part);
    }
    Ok(parts)
}

/// Takes one step of a substitution from the start of `tokens`.
fn read_part(tokens: &mut &[Token], parameters: Option<&Parameters>) -> Fallible<Option<Part>> {
    let Some(&token) = tokens.split_off_first() else {
        return Ok(None);
    };
    // A `#` in a macro's body must not be taken for the start of a directive.
    let token = Token { starts_line: false, ..token };
    let part = match (token.symbol, parameters) {
        (Symbol::PASTE, _) => Part::Paste(token),
        (Symbol::HASH, Some(_)) => {
            let operand = match tokens.first() {
                Some(next) if next.kind == Kind::Identifier => read_part(tokens, parameters)?,
                _ => None,
            };
            let Some(mut operand @ (Part::Expanded(..) | Part::Optional(..))) = operand else {
                return fail(token.span, "expected one of the macro's parameters after `#`");
            };
            operand.keep_verbatim();
            Part::Stringify(token, Box::new(operand))
        }
        (Symbol::VA_OPT, Some(Parameters { variadic: true, .. })) => {
            let inside = match parenthesised(tokens) {
                Some(inside) if !inside.iter().any(|token| token.is(Symbol::VA_OPT)) => inside,
                _ => return fail(token.span, "expected `(...)` after `__VA_OPT__`, with no other `__VA_OPT__` in it"),
            };
            *tokens = &tokens[inside.len() + 2..];
            Part::Optional(token, read_body(inside, parameters)?)
        }
        (name, Some(parameters)) if let Some(&index) = parameters.indices.get(&name) => Part::Expanded(token, index),
        _ => Part::Token(token),
    };
    Ok(Some(part))
}

impl Part {
    /// The token that it was written as.
    pub fn token(&self) -> Token {
        match self {
            Self::Token(token) | Self::Paste(token) | Self::OptionalComma(token) => *token,
            Self::Expanded(token, _) | Self::Verbatim(token, _) => *token,
            Self::Stringify(token, _) | Self::Optional(token, _) => *token,
        }
    }

    fn keep_verbatim(&mut self) {
        if let Self::Expanded(token, index) = *self {
            *self = Self::Verbatim(token, index);
        }
    }
}

/// The tokens between the `(` with which `tokens` start and its `)`.
pub(crate) fn parenthesised(tokens: &[Token]) -> Option<&[Token]> {
    if !tokens.first()?.is(Symbol::OPEN_PAREN) {
        return None;
    }
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        depth += token.parenthesis_step();
        if depth == 0 {
            return Some(&tokens[1..index]);
        }
    }
    None
}
