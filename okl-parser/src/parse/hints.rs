//! Takes out the hints that mean nothing to OKL, and refuses those that would change what the code means.

use okl_ir::diagnostic::{Fallible, fail};

use super::unsupported;
use crate::preprocess::{Kind, Symbol, Symbols, Token, parenthesised};

/// The GNU and C++ attributes that only advise a compiler.
const HARMLESS: &str = "always_inline artificial assume cold const deprecated device fallthrough flatten \
    forceinline hot host launch_bounds leaf likely malloc maybe_unused nodiscard noinline nonnull noreturn nothrow \
    opencl_unroll_hint overloadable pure unlikely unused used visibility warn_unused_result";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hint {
    Word,
    /// One that may have arguments.
    Call,
    GnuAttribute,
    Extern,
}

pub(super) fn remove(mut tokens: Vec<Token>, symbols: &Symbols) -> Fallible<Vec<Token>> {
    let hints: Vec<_> = symbols.names().iter().map(|name| hint(name)).collect();
    let (mut read, mut kept, mut open_parentheses) = (0, 0, 0usize);
    while let [token, after @ ..] = &tokens[read..] {
        let previous = tokens[..kept].last();
        let hint = hints[token.symbol.index()]
            .filter(|_| token.kind == Kind::Identifier && !previous.is_some_and(|at| at.is(Symbol::AT)));
        let (length, replacement) = match (hint, after) {
            (Some(Hint::Word), _) => (1, Vec::new()),
            (Some(Hint::Call), _) => (parenthesised(after).map_or(1, |inside| inside.len() + 3), Vec::new()),
            (Some(Hint::Extern), [language, next, ..])
                if language.kind == Kind::String && !next.is(Symbol::OPEN_BRACE) =>
            {
                (2, Vec::new())
            }
            (Some(Hint::GnuAttribute), _) => match parenthesised(after).map(|outer| (outer, parenthesised(outer))) {
                Some((outer, Some(list))) if outer.len() == list.len() + 2 => {
                    (list.len() + 5, alignments(list, symbols)?)
                }
                _ => return fail(token.span, "expected `((...))` after `__attribute__`"),
            },
            (_, [second, rest @ ..]) if token.is(Symbol::OPEN_BRACKET) && second.is(Symbol::OPEN_BRACKET) => {
                match rest.windows(2).position(|pair| pair.iter().all(|close| close.is(Symbol::CLOSE_BRACKET))) {
                    Some(length) => (length + 4, alignments(&rest[..length], symbols)?),
                    None => return fail(token.span, "unclosed `[[`"),
                }
            }
            _ if token.kind == Kind::Pragma && (open_parentheses > 0 || !may_precede_statement(previous, symbols)) => {
                (after.iter().take_while(|token| token.kind != Kind::PragmaEnd).count() + 2, Vec::new())
            }
            _ => {
                open_parentheses += usize::from(token.is(Symbol::OPEN_PAREN));
                open_parentheses = open_parentheses.saturating_sub(token.is(Symbol::CLOSE_PAREN).into());
                tokens[kept] = *token;
                (read, kept) = (read + 1, kept + 1);
                continue;
            }
        };
        if hint == Some(Hint::Call) && length == 1 && after.first().is_some_and(|open| open.is(Symbol::OPEN_PAREN)) {
            return fail(after[0].span, "unclosed `(`");
        }
        tokens[kept..kept + replacement.len()].copy_from_slice(&replacement);
        (read, kept) = (tokens.len().min(read + length), kept + replacement.len());
    }
    tokens.truncate(kept);
    Ok(tokens)
}

fn hint(name: &str) -> Option<Hint> {
    Some(match name {
        "inline" | "__inline" | "__inline__" | "__forceinline" | "__forceinline__" | "__noinline__" => Hint::Word,
        "explicit" | "register" | "__device__" | "__host__" | "__extension__" | "_Noreturn" => Hint::Word,
        "noexcept" | "__launch_bounds__" => Hint::Call,
        "__attribute__" | "__attribute" => Hint::GnuAttribute,
        "extern" => Hint::Extern,
        _ => return None,
    })
}

/// A pragma anywhere else is in the middle of an expression or a declaration, where it applies to nothing.
fn may_precede_statement(previous: Option<&Token>, symbols: &Symbols) -> bool {
    previous.is_none_or(|token| {
        token.kind != Kind::Punctuator || matches!(symbols.text(token), ";" | "{" | "}" | ")" | ":")
    })
}

/// Checks a list of attributes, and returns `alignas(N)` for each `aligned(N)` in it.
fn alignments(mut list: &[Token], symbols: &Symbols) -> Fallible<Vec<Token>> {
    let mut kept = Vec::new();
    while let Some(name) = list.split_off_first() {
        let arguments = parenthesised(list).map_or(&[][..], |inside| &list[..inside.len() + 2]);
        list = &list[arguments.len()..];
        match symbols.text(name).trim_matches('_') {
            "," | "::" | "gnu" | "clang" => {}
            "aligned" if !arguments.is_empty() => {
                kept.push(Token { symbol: Symbol::ALIGNAS, ..*name });
                kept.extend(arguments);
            }
            text if text.starts_with("okl") => return unsupported(name.span, "writing `[[okl...]]` in place of `@`"),
            "aligned" => return unsupported(name.span, "`aligned` with no number"),
            text if HARMLESS.split(' ').any(|harmless| harmless == text) => {}
            _ => return unsupported(name.span, &format!("the attribute `{}`", symbols.text(name))),
        }
    }
    Ok(kept)
}
