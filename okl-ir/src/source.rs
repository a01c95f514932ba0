//! Source files, and spans within them.

use std::iter::successors;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A stretch of source text, with the macro expansion that produced it. The default span is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    start: u32,
    end: u32,
    expansion: u32,
}

impl Span {
    /// The bytes `range`, counted from the start of this span.
    pub fn part(self, range: Range<usize>) -> Self {
        Self { start: self.start + range.start as u32, end: self.start + range.end as u32, ..self }
    }

    /// The place just after it.
    pub fn after(self) -> Self {
        Self { start: self.end, ..self }
    }

    /// The same text of a macro's body, as one use of the macro produced it.
    pub fn produced_by(self, expansion: ExpansionId) -> Self {
        Self { expansion: expansion.0, ..self }
    }

    /// Its length in bytes.
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether it is a place between two bytes.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Where a user finds a span: for text that a macro produced, at the macro's use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The file, as the user named it.
    pub path: &'a str,
    /// Counted from 1.
    pub line: u32,
}

/// Every file and macro expansion of one translation.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sources {
    /// The files lie end to end in one range of offsets, which starts at 1.
    files: Vec<File>,
    expansions: Vec<Expansion>,
}

#[derive(Debug, Serialize, Deserialize)]
struct File {
    path: String,
    text: String,
    start: u32,
    included_at: Span,
    line_starts: Vec<u32>,
    renumberings: Vec<Renumbering>,
}

/// The effect of a `#line`.
#[derive(Debug, Serialize, Deserialize)]
struct Renumbering {
    from_index: usize,
    line: u32,
    path: String,
}

#[derive(Clone, Copy, Debug)]
pub struct ExpansionId(u32);

#[derive(Debug, Serialize, Deserialize)]
struct Expansion {
    /// The macro's name in its definition.
    name: Span,
    used_at: Span,
    outermost_use: Span,
}

/// The line on which a span starts.
pub struct Line<'a> {
    pub text: &'a str,
    /// The span's offset in `text`.
    pub offset: usize,
    pub location: Location<'a>,
}

/// The text of a file, with every line ended by a line feed alone.
pub fn decode(bytes: &[u8]) -> String {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() }
}

impl Sources {
    /// Where `span` starts, or `None` for the default span.
    pub fn locate(&self, span: Span) -> Option<Location<'_>> {
        self.line(self.outermost(span)).map(|line| line.location)
    }

    /// The smallest span that covers both, or `first` where they are in different files.
    pub fn join(&self, first: Span, last: Span) -> Span {
        let (a, b) = if first.expansion == last.expansion {
            (first, last)
        } else {
            (self.outermost(first), self.outermost(last))
        };
        match self.file_index(a).map(|index| &self.files[index]) {
            Some(file) if (file.start..=file.end()).contains(&b.start) => {
                Span { start: a.start.min(b.start), end: a.end.max(b.end), ..a }
            }
            _ => first,
        }
    }

    /// Adds a file and returns the span of all of it.
    pub fn add_file(&mut self, path: String, text: String, included_at: Span) -> Span {
        let start = self.files.last().map_or(0, File::end) + 1;
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        let file = File { path, text, start, included_at, line_starts, renumberings: Vec::new() };
        let span = Span { start, end: file.end(), expansion: 0 };
        self.files.push(file);
        span
    }

    /// Records a use of the macro whose definition has its name at `name`.
    pub fn add_expansion(&mut self, name: Span, used_at: Span) -> ExpansionId {
        self.expansions.push(Expansion { name, used_at, outermost_use: self.outermost(used_at) });
        ExpansionId(self.expansions.len() as u32)
    }

    /// Gives the number `line`, and perhaps another path, to the line after the one that holds `span`.
    pub fn renumber(&mut self, span: Span, line: u32, path: Option<String>) {
        let span = self.outermost(span);
        let Some(index) = self.file_index(span) else { return };
        let file = &mut self.files[index];
        let path = path.unwrap_or_else(|| file.renumberings.last().map_or(&file.path, |last| &last.path).clone());
        file.renumberings.push(Renumbering { from_index: file.line_index(span.end - file.start) + 1, line, path });
    }

    /// The text that `span` covers.
    pub fn text(&self, span: Span) -> &str {
        let Some(file) = self.file_index(span).map(|index| &self.files[index]) else { return "" };
        &file.text[(span.start - file.start) as usize..(span.end - file.start) as usize]
    }

    /// `span` itself or, if a macro's body produced it, the use of a macro that the user wrote.
    pub fn outermost(&self, span: Span) -> Span {
        self.expansion(span).map_or(span, |expansion| expansion.outermost_use)
    }

    /// The macros that produced `span`, innermost first: each one's name and the place in its body.
    pub fn macro_trail(&self, span: Span) -> impl Iterator<Item = (&str, Span)> {
        successors(Some(span), |&span| Some(self.expansion(span)?.used_at))
            .filter_map(|span| Some((self.text(self.expansion(span)?.name), span)))
    }

    /// The `#include` lines that led to `span`, innermost first.
    pub fn include_trail(&self, span: Span) -> impl Iterator<Item = Span> {
        successors(Some(span), |&span| Some(self.files[self.file_index(self.outermost(span))?].included_at))
            .skip(1)
            .filter(|&span| self.locate(span).is_some())
    }

    /// The line on which `span` is spelled, which may be in a macro's definition.
    pub fn line(&self, span: Span) -> Option<Line<'_>> {
        let file = &self.files[self.file_index(span)?];
        let offset = span.start - file.start;
        let index = file.line_index(offset);
        let start = file.line_starts[index];
        let end = file.line_starts.get(index + 1).map_or(file.text.len(), |&next| next as usize - 1);
        let (path, line) = match file.renumberings[..file.renumberings.partition_point(|r| r.from_index <= index)] {
            [.., ref last] => (&last.path, last.line.saturating_add((index - last.from_index) as u32)),
            [] => (&file.path, index as u32 + 1),
        };
        let location = Location { path, line };
        Some(Line { text: &file.text[start as usize..end], offset: (offset - start) as usize, location })
    }

    fn file_index(&self, span: Span) -> Option<usize> {
        let index = self.files.partition_point(|file| file.start <= span.start).checked_sub(1)?;
        (span.end <= self.files[index].end()).then_some(index)
    }

    fn expansion(&self, span: Span) -> Option<&Expansion> {
        self.expansions.get(span.expansion.checked_sub(1)? as usize)
    }
}

impl File {
    fn end(&self) -> u32 {
        self.start + self.text.len() as u32
    }

    fn line_index(&self, offset: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }
}
