//! Text to preprocessing tokens.

use std::borrow::Cow;

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::source::Span;

use super::token::{Kind, Symbols, Token};
use crate::limits;
use crate::warnings::warn;

/// Splits `text` into tokens. `place` gives the span of a range of its bytes.
pub(super) fn lex(
    text: &str,
    symbols: &mut Symbols,
    warnings: &mut Vec<Diagnostic>,
    place: impl Fn(usize, usize) -> Span,
) -> Fallible<Vec<Token>> {
    let (text, splices) = splice_lines(text);
    let removed_before = |at: usize| match splices[..splices.partition_point(|splice| splice.at <= at)] {
        [.., ref last] => last.removed,
        [] => 0,
    };
    let span = |start: usize, end: usize| place(start + removed_before(start), end + removed_before(end - 1));
    let mut tokens = Vec::with_capacity(text.len().min(1 << 20) / 4);
    let (mut at, mut starts_line, mut follows_space) = (0, true, false);
    while at < text.len() {
        at += match text.as_bytes()[at..] {
            [b' ' | b'\t' | b'\x0b' | b'\x0c' | b'\r', ..] => 1,
            [b'\n', ..] => {
                starts_line = true;
                1
            }
            [b'/', b'/', ..] => line_length(&text[at..]),
            [b'/', b'*', ..] => match text[at + 2..].find("*/") {
                Some(length) => length + 4,
                None => {
                    warn(warnings, Diagnostic::warning(span(at, at + 2), "this comment runs to the end of the file"));
                    text.len() - at
                }
            },
            // OCCA takes a doubled backslash at the end of a line for a continuation too.
            [b'\\', ..] if is_before_splice(&text, at + 1, &splices) => 1,
            // A no-break space, and the byte-order mark of a file that was appended to another.
            [0xc2, 0xa0, ..] => 2,
            [0xef, 0xbb, 0xbf, ..] => 3,
            _ => {
                let (kind, length) = first_token(&text[at..]);
                let (spelling, span) = (&text[at..at + length], span(at, at + length));
                if tokens.len() == limits::TOKENS {
                    return too_many_tokens(span);
                }
                let symbol = symbols.intern(if kind == Kind::Punctuator { undigraph(spelling) } else { spelling });
                tokens.push(Token { kind, symbol, span, starts_line, follows_space, frozen: false });
                (at, starts_line, follows_space) = (at + length, false, false);
                continue;
            }
        };
        follows_space = true;
    }
    Ok(tokens)
}

/// Whether only blanks lie between `at` and the next continuation.
fn is_before_splice(text: &str, at: usize, splices: &[Splice]) -> bool {
    let next = splices.get(splices.partition_point(|splice| splice.at < at));
    next.is_some_and(|splice| text[at..splice.at].bytes().all(|byte| matches!(byte, b' ' | b'\t')))
}

pub(super) fn too_many_tokens<T>(span: Span) -> Fallible<T> {
    fail(span, format!("the source has more than {} tokens", limits::TOKENS))
}

/// A line continuation that was taken out.
struct Splice {
    /// Its offset in the spliced text.
    at: usize,
    /// The bytes taken out so far.
    removed: usize,
}

/// Takes out each backslash that ends a line, with any blanks after it and the line's end.
fn splice_lines(text: &str) -> (Cow<'_, str>, Vec<Splice>) {
    let (mut spliced, mut splices, mut copied) = (String::new(), Vec::new(), 0);
    for (at, _) in text.match_indices('\\') {
        let rest = text[at + 1..].trim_start_matches([' ', '\t', '\x0b', '\x0c', '\r']);
        if let Some(next_line) = rest.strip_prefix('\n').or(rest.is_empty().then_some(rest)) {
            spliced += &text[copied..at];
            copied = text.len() - next_line.len();
            splices.push(Splice { at: spliced.len(), removed: copied - spliced.len() });
        }
    }
    (if splices.is_empty() { text.into() } else { (spliced + &text[copied..]).into() }, splices)
}

/// The kind and the length of the token with which `text` starts.
pub(super) fn first_token(text: &str) -> (Kind, usize) {
    let punctuator = match text.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => return (Kind::Number, number_length(text.as_bytes())),
        [b'"' | b'\'', ..] => return quoted(text, 0),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.., ..] => return word(text),
        [b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';' | b'?' | b'~' | b'@', ..] => 1,
        [b'%', b':', b'%', b':', ..] => 4,
        [b'.', b'.', b'.', ..] | [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => 3,
        [b'<', b':', b':', ..] => 1,
        [b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'<' | b'>' | b'=' | b'!', b'=', ..] => 2,
        [first @ (b'+' | b'-' | b'&' | b'|' | b'<' | b'>' | b':' | b'#'), second, ..] if first == second => 2,
        [b'-' | b':' | b'%', b'>', ..] | [b'<', b':' | b'%', ..] | [b'%', b':', ..] => 2,
        [
            b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'<' | b'>' | b'=' | b'!' | b':' | b'#' | b'.',
            ..,
        ] => 1,
        _ => return (Kind::Stray, 1),
    };
    (Kind::Punctuator, punctuator)
}

fn undigraph(punctuator: &str) -> &str {
    match punctuator {
        "<:" => "[",
        ":>" => "]",
        "<%" => "{",
        "%>" => "}",
        "%:" => "#",
        "%:%:" => "##",
        _ => punctuator,
    }
}

fn number_length(text: &[u8]) -> usize {
    let mut length = 1;
    loop {
        length += match text[length..] {
            [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => 2,
            [b'\'', next, ..] if next.is_ascii_alphanumeric() => 2,
            [next, ..] if next.is_ascii_alphanumeric() || next == b'.' || next == b'_' => 1,
            _ => return length,
        };
    }
}

/// An identifier, or a literal with a prefix.
fn word(text: &str) -> (Kind, usize) {
    let length = text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(text.len());
    match (text.as_bytes().get(length), &text[..length]) {
        (_, "") => (Kind::Stray, text.chars().next().map_or(1, char::len_utf8)),
        (Some(b'"' | b'\''), "L" | "u" | "U" | "u8") => quoted(text, length),
        (Some(b'"'), "R") => raw_string_length(text).map_or((Kind::Identifier, 1), |length| (Kind::String, length)),
        _ => (Kind::Identifier, length),
    }
}

/// The literal whose opening quote is at `open`.
fn quoted(text: &str, open: usize) -> (Kind, usize) {
    let (bytes, mut at) = (text.as_bytes(), open + 1);
    loop {
        at += match bytes.get(at) {
            None | Some(b'\n') => return (Kind::Stray, line_length(text)),
            Some(b'\\') => 2,
            Some(b'"') if bytes[open] == b'"' => return (Kind::String, at + 1),
            Some(b'\'') if bytes[open] == b'\'' => return (Kind::Character, at + 1),
            Some(_) => 1,
        };
    }
}

/// The length of the `R"tag(...)tag"` with which `text` starts. An unclosed one takes all of the text.
fn raw_string_length(text: &str) -> Option<usize> {
    let tag =
        text[2..].bytes().take(17).take_while(|byte| !b" \n\")\\".contains(byte)).position(|byte| byte == b'(')?;
    let close = format!("){}\"", &text[2..2 + tag]);
    Some(text.find(&close).map_or(text.len(), |at| at + close.len()))
}

fn line_length(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

/// The text of a string literal, with `\"` and `\\` undone, as `_Pragma` reads it.
pub(crate) fn unquote(literal: &str) -> String {
    let inside = literal.split_once('"').map_or(literal, |(_, rest)| rest.strip_suffix('"').unwrap_or(rest));
    inside.split("\\\\").map(|part| part.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\")
}

/// `text` as it is written between the quotes of a string literal.
pub(super) fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
