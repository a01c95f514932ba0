//! Takes out the stray tokens that OCCA's parser skips, where the code has one evident meaning without them. Each gets
//! a warning.

use okl_ir::diagnostic::Diagnostic;

use crate::preprocess::{Kind, Symbol, Symbols, Token};
use crate::warnings::warn;

pub(super) fn remove(tokens: &mut Vec<Token>, symbols: &Symbols, warnings: &mut Vec<Diagnostic>) {
    let mut strays = stray_semicolons(tokens, symbols);
    strays.extend(stray_characters(tokens, symbols));
    if strays.is_empty() {
        return;
    }
    strays.sort_unstable();

    for &index in &strays {
        let token = &tokens[index];
        let text = symbols.text(token);
        let message = match (token.kind, text.chars().next()) {
            (Kind::Identifier, _) => continue,
            (_, Some(';')) => "this `;` inside brackets is ignored".to_owned(),
            (_, Some(c)) if !c.is_ascii_graphic() => format!("the character U+{:04X} is ignored", u32::from(c)),
            _ => format!("this stray {text} is ignored"),
        };
        warn(warnings, Diagnostic::warning(token.span, message));
    }

    let mut index = 0;
    tokens.retain(|_| {
        index += 1;
        strays.binary_search(&(index - 1)).is_err()
    });
}

/// What a pair of brackets holds, which decides whether a `;` has a meaning there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    /// Statements or the header of a `for` loop, where every `;` counts.
    Statements,
    /// The condition of an `if`, `while` or `switch`, where a `;` counts unless it comes last.
    Condition,
    /// An expression, a list of arguments or a list of parameters, where no `;` counts.
    Expression,
    /// A braced initialiser, where no `;` counts either.
    Initializer,
}

struct OpenBracket {
    closer: Symbol,
    contents: Contents,
    /// These are stray only if the bracket is closed. Otherwise the first of them ends a statement that lacks its `)`.
    semicolons: Vec<usize>,
}

/// The indices of the semicolons that stand inside an expression, as in `2 * (a; + b)`.
fn stray_semicolons(tokens: &[Token], symbols: &Symbols) -> Vec<usize> {
    let mut strays = Vec::new();
    let mut open: Vec<OpenBracket> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if token.kind != Kind::Punctuator {
            continue;
        }
        let previous = || tokens[..index].last().map_or("", |previous| symbols.text(previous));
        let around = open.last().map_or(Contents::Statements, |bracket| bracket.contents);
        let (closer, contents) = match token.symbol {
            Symbol::OPEN_PAREN => match previous() {
                "for" => (Symbol::CLOSE_PAREN, Contents::Statements),
                "if" | "constexpr" | "while" | "switch" => (Symbol::CLOSE_PAREN, Contents::Condition),
                _ => (Symbol::CLOSE_PAREN, Contents::Expression),
            },
            Symbol::OPEN_BRACKET => (Symbol::CLOSE_BRACKET, Contents::Expression),
            Symbol::OPEN_BRACE => match (previous(), around) {
                ("=", _) | ("{" | ",", Contents::Initializer) => (Symbol::CLOSE_BRACE, Contents::Initializer),
                _ => (Symbol::CLOSE_BRACE, Contents::Statements),
            },
            Symbol::CLOSE_PAREN | Symbol::CLOSE_BRACKET | Symbol::CLOSE_BRACE => {
                match open.pop() {
                    Some(bracket) if bracket.closer == token.symbol => strays.extend(bracket.semicolons),
                    // The brackets do not pair up, so nothing is known of those that are still open.
                    _ => open.clear(),
                }
                continue;
            }
            Symbol::SEMICOLON => {
                let comes_last = tokens.get(index + 1).is_some_and(|next| next.is(Symbol::CLOSE_PAREN));
                let is_stray = match around {
                    Contents::Statements => false,
                    Contents::Condition => comes_last,
                    Contents::Expression | Contents::Initializer => true,
                };
                if is_stray && let Some(bracket) = open.last_mut() {
                    bracket.semicolons.push(index);
                }
                continue;
            }
            _ => continue,
        };
        open.push(OpenBracket { closer, contents, semicolons: Vec::new() });
    }
    strays
}

/// The indices of the characters that cannot have been meant as code. One that looks like an operator, such as the
/// minus sign U+2212, is left for the parser to refuse, since dropping it would change a value.
fn stray_characters(tokens: &[Token], symbols: &Symbols) -> Vec<usize> {
    let mut strays = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if token.kind != Kind::Stray {
            continue;
        }
        match (symbols.text(token), tokens.get(index + 1)) {
            ("`", _) => strays.push(index),
            ("\\", Some(next)) if next.follows_space => strays.push(index),
            // A program that escapes its source twice leaves `\n` and `\t` where it meant white space.
            ("\\", Some(next)) if matches!(symbols.text(next), "n" | "t") => strays.extend([index, index + 1]),
            (text, _) if text.chars().all(is_invisible) => strays.push(index),
            _ => {}
        }
    }
    strays
}

/// Whether `c` is a space, a zero-width character, or the end-of-file mark of an old editor.
fn is_invisible(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{1a}' | '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}')
}
