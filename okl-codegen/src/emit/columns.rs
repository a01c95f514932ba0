//! Prints a line of foreign code with each name at the line and column where the user wrote it.
//!
//! `#line` can set only the line. A compiler reports the column that it finds in our text, and may draw its caret under
//! that column of the OKL file.

use std::ops::Range;

use okl_ir::source::{Location, Span};

use super::Printer;

/// Source text that is longer than this is not searched, so that the padding stays small.
const MAX_SEARCHED_BYTES: usize = 2000;

/// An identifier of the OKL file.
pub struct Anchor<'a> {
    word: String,
    location: Location<'a>,
    /// In bytes, from zero.
    column: usize,
}

impl<'a> Printer<'a> {
    /// Has the next line of code take its columns from the identifiers in `span`, or else from those beside it.
    pub(super) fn anchor_words_of(&mut self, span: Span) {
        let sources = self.sources;
        let span = sources.outermost(span);
        let text = sources.text(span);
        if text.len() <= MAX_SEARCHED_BYTES {
            for word in identifiers(text) {
                self.anchor(&text[word.clone()], span.part(word));
            }
        }
        // The span of a declaration may hold only its name, and then its type is the nearest word before that.
        let Some(line) = sources.line(span).filter(|line| line.text.len() <= MAX_SEARCHED_BYTES) else { return };
        for word in identifiers(&line.text[..line.offset]).into_iter().rev() {
            self.anchors.push(Anchor {
                word: line.text[word.clone()].into(),
                location: line.location,
                column: word.start,
            });
        }
    }

    /// Has the next line of code put `word` where `span` starts, or where the macro that produced it is used.
    pub(super) fn anchor(&mut self, word: &str, span: Span) {
        let sources = self.sources;
        if let Some(line) = sources.line(sources.outermost(span))
            && line.offset <= MAX_SEARCHED_BYTES
        {
            self.anchors.push(Anchor { word: word.into(), location: line.location, column: line.offset });
        }
    }

    /// Prints `text` as a line, which is broken and padded wherever an identifier has an anchor. Each anchor serves once.
    pub(super) fn anchored_line(&mut self, text: &str) {
        let mut anchors = std::mem::take(&mut self.anchors);
        let mut printed = 0;
        for word in identifiers(text) {
            let Some(position) = anchors.iter().position(|anchor| anchor.word == text[word.clone()]) else { continue };
            let anchor = anchors.remove(position);
            self.append(&text[printed..word.start]);
            self.move_to(anchor.location, anchor.column);
            printed = word.start;
        }
        self.append(&text[printed..]);
        self.append("\n");
    }
}

/// The identifiers of some C, apart from what is within its strings and numbers.
pub fn identifiers(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii();
    let mut words = Vec::new();
    let mut end = 0;
    while end < bytes.len() {
        let start = end;
        let first = bytes[start];
        end += 1;
        if first == b'"' || first == b'\'' {
            while end < bytes.len() && bytes[end] != first {
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            end += 1;
        } else if first.is_ascii_digit() {
            end += bytes[end..].iter().take_while(|&&byte| is_letter(byte) || byte == b'.').count();
        } else if is_letter(first) {
            end += bytes[end..].iter().take_while(|&&byte| is_letter(byte)).count();
            words.push(start..end);
        }
    }
    words
}
