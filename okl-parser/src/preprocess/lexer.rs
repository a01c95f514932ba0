//! The lexer, which splits text into preprocessing tokens.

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
    // An offset in the spliced text is less than that in the file by what has been taken out before it.
    let span = |start: usize, end: usize| {
        place(start + removed_before(start, &splices), end + removed_before(end - 1, &splices))
    };

    let mut tokens = Vec::with_capacity(text.len().min(1 << 20) / 4);
    let mut at = 0;
    let mut starts_line = true;
    let mut follows_space = false;
    while at < text.len() {
        let space = match text.as_bytes()[at..] {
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
            // These are a no-break space, and the byte-order mark of a file that was appended to another.
            [0xc2, 0xa0, ..] => 2,
            [0xef, 0xbb, 0xbf, ..] => 3,
            _ => 0,
        };
        if space > 0 {
            at += space;
            follows_space = true;
            continue;
        }

        let (kind, length) = first_token(&text[at..]);
        let span = span(at, at + length);
        if tokens.len() == limits::TOKENS {
            return too_many_tokens(span);
        }
        let spelling = &text[at..at + length];
        let symbol = symbols.intern(if kind == Kind::Punctuator { undigraph(spelling) } else { spelling });
        tokens.push(Token { kind, symbol, span, starts_line, follows_space, frozen: false });
        at += length;
        starts_line = false;
        follows_space = false;
    }
    Ok(tokens)
}

/// How many bytes `splices` have taken out before the offset `at` of the spliced text.
fn removed_before(at: usize, splices: &[Splice]) -> usize {
    let earlier = &splices[..splices.partition_point(|splice| splice.at <= at)];
    earlier.last().map_or(0, |last| last.removed)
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
    /// How many bytes have been taken out, by this continuation and all those before it.
    removed: usize,
}

/// Takes out each backslash that ends a line, with any blanks after it and the line's end.
fn splice_lines(text: &str) -> (Cow<'_, str>, Vec<Splice>) {
    let mut spliced = String::new();
    let mut splices = Vec::new();
    // The text up to this offset has been copied or taken out.
    let mut done = 0;
    for (at, _) in text.match_indices('\\') {
        let rest = text[at + 1..].trim_start_matches([' ', '\t', '\x0b', '\x0c', '\r']);
        let next_line = match rest.strip_prefix('\n') {
            Some(next_line) => next_line,
            None if rest.is_empty() => rest,
            None => continue,
        };
        spliced += &text[done..at];
        done = text.len() - next_line.len();
        splices.push(Splice { at: spliced.len(), removed: done - spliced.len() });
    }
    if splices.is_empty() {
        return (Cow::Borrowed(text), splices);
    }
    spliced += &text[done..];
    (Cow::Owned(spliced), splices)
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
        // As in C++, `a<::b>` does not hold the digraph `<:`.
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

/// The kind and the length of the identifier, or the literal with a prefix, with which `text` starts.
fn word(text: &str) -> (Kind, usize) {
    let length = text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(text.len());
    if length == 0 {
        return (Kind::Stray, text.chars().next().map_or(1, char::len_utf8));
    }
    match (&text[..length], text.as_bytes().get(length)) {
        ("L" | "u" | "U" | "u8", Some(b'"' | b'\'')) => quoted(text, length),
        ("R", Some(b'"')) if let Some(length) = raw_string_length(text) => (Kind::String, length),
        _ => (Kind::Identifier, length),
    }
}

/// The kind and the length of the literal with which `text` starts, and whose opening quote is at `open`.
fn quoted(text: &str, open: usize) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let mut at = open + 1;
    loop {
        match bytes.get(at) {
            None | Some(b'\n') => return (Kind::Stray, line_length(text)),
            Some(b'\\') => at += 2,
            Some(b'"') if bytes[open] == b'"' => return (Kind::String, at + 1),
            Some(b'\'') if bytes[open] == b'\'' => return (Kind::Character, at + 1),
            Some(_) => at += 1,
        }
    }
}

/// The length of the `R"tag(...)tag"` with which `text` starts. An unclosed one takes all of the text.
fn raw_string_length(text: &str) -> Option<usize> {
    const LONGEST_TAG: usize = 16;
    let after_quote = &text[2..];
    let mut tag_bytes = after_quote.bytes().take(LONGEST_TAG + 1).take_while(|byte| !b" \n\")\\".contains(byte));
    let tag = &after_quote[..tag_bytes.position(|byte| byte == b'(')?];
    let close = format!("){tag}\"");
    Some(text.find(&close).map_or(text.len(), |at| at + close.len()))
}

fn line_length(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

/// The text of a string literal, with `\"` and `\\` undone, as `_Pragma` reads it.
pub(crate) fn unquote(literal: &str) -> String {
    let inside = match literal.split_once('"') {
        Some((_, rest)) => rest.strip_suffix('"').unwrap_or(rest),
        None => literal,
    };
    let parts: Vec<_> = inside.split("\\\\").map(|part| part.replace("\\\"", "\"")).collect();
    parts.join("\\")
}

/// Escapes `text`, so that it can stand between the quotes of a string literal.
pub(super) fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
