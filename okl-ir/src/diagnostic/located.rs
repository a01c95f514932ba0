//! Diagnostics as users get them: they name files and lines, and so outlive the translation that made them.

use serde::{Deserialize, Serialize};

use super::{Diagnostic, Severity};
use crate::source::{Sources, Span};

/// How many macros or `#include` lines of a trail are kept.
const TRAIL_LENGTH: usize = 4;
/// How many characters of a source line are kept from the start of a range.
pub(super) const LINE_REACH: usize = 100;

/// An error or a warning about OKL source. `Display` shows it with its source line, as the command does.
///
/// It is drawn from its fields, so a caller who cut the source out of a larger file may correct the ranges first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LocatedDiagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// The kind of fault, if it has a name, such as `race`.
    pub code: Option<String>,
    /// What is wrong.
    pub message: String,
    /// The text to blame. For text that a macro produced, it is the use of that macro.
    pub range: Option<SourceRange>,
    /// The words beside the caret, which may be empty.
    pub label: String,
    /// Other places that bear on it, and what to do about it.
    pub notes: Vec<Note>,
}

/// A remark that belongs to a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// What it is for.
    pub kind: NoteKind,
    /// What it says.
    pub message: String,
    /// The text that it is about.
    pub range: Option<SourceRange>,
}

/// What a [`Note`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NoteKind {
    /// It points at an `#include` line that led to the file.
    Include,
    /// It says what to do.
    Help,
    /// It points at a macro's body, a declaration or another place.
    Related,
}

/// A stretch of a source file. Lines and columns count from 1, and a column is one character.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceRange {
    /// The file, as the user named it.
    pub path: String,
    /// The line of its first character.
    pub line: u32,
    /// The column of its first character.
    pub column: u32,
    /// The line on which it ends.
    pub end_line: u32,
    /// The column after its last character.
    pub end_column: u32,
    pub(super) excerpt: Excerpt,
}

/// The first line of a range, or as much of a long line as can be shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Excerpt {
    pub before: String,
    pub marked: String,
    pub after: String,
}

impl LocatedDiagnostic {
    /// One that blames no particular place.
    #[doc(hidden)]
    pub fn unplaced(severity: Severity, message: String) -> Self {
        Self { severity, code: None, message, range: None, label: String::new(), notes: Vec::new() }
    }
}

impl Diagnostic {
    /// Looks up its spans.
    pub fn locate(&self, sources: &Sources) -> LocatedDiagnostic {
        let note = |kind, message, span| Note { kind, message, range: SourceRange::of(span, sources) };
        let nowhere = Span::default();
        let place = sources.outermost(self.span);
        let mut notes = Vec::new();

        let includes = sources.include_trail(place).map(|span| (span, "included from".to_owned()));
        for (span, message) in shorten(includes.collect(), "files") {
            notes.push(note(NoteKind::Include, message, sources.outermost(span)));
        }
        for help in &self.help {
            notes.push(note(NoteKind::Help, help.clone(), nowhere));
        }
        let macros = sources.macro_trail(self.span).map(|(name, span)| (span, format!("in the macro `{name}`")));
        for (span, message) in shorten(macros.collect(), "macros") {
            notes.push(note(NoteKind::Related, message, span));
        }
        for (span, message) in &self.related {
            notes.push(note(NoteKind::Related, message.clone(), sources.outermost(*span)));
        }

        LocatedDiagnostic {
            severity: self.severity,
            code: self.code.map(String::from),
            message: self.message.clone(),
            range: SourceRange::of(place, sources),
            label: self.label.clone(),
            notes,
        }
    }
}

/// Keeps the ends of a long trail, and says how many `steps` were left out between them.
fn shorten(mut trail: Vec<(Span, String)>, steps: &str) -> Vec<(Span, String)> {
    if trail.len() > TRAIL_LENGTH {
        let middle = TRAIL_LENGTH - 2..trail.len() - 1;
        let summary = format!("and through {} more {steps}", middle.len());
        trail.splice(middle, [(Span::default(), summary)]);
    }
    trail
}

impl SourceRange {
    fn of(span: Span, sources: &Sources) -> Option<Self> {
        let first = sources.line(span)?;
        let last = sources.line(span.after())?;
        let column = |text: &str, offset: usize| text[..offset].chars().count() as u32 + 1;
        Some(Self {
            path: first.location.path.into(),
            line: first.location.line,
            column: column(first.text, first.offset),
            end_line: last.location.line,
            end_column: column(last.text, last.offset),
            excerpt: Excerpt::new(first.text, first.offset, span.len()),
        })
    }
}

impl Excerpt {
    /// Marks `length` bytes of `line`, from `offset`.
    fn new(line: &str, offset: usize, length: usize) -> Self {
        let (before, rest) = line.split_at(offset);
        let kept_from = before.char_indices().nth_back(3 * LINE_REACH).map_or(0, |(start, _)| start);
        let kept_until = rest.char_indices().nth(LINE_REACH).map_or(rest.len(), |(end, _)| end);
        let (marked, after) = rest[..kept_until].split_at(length.min(kept_until));
        let ellipsis = if kept_until < rest.len() { "..." } else { "" };
        Self { before: before[kept_from..].into(), marked: marked.into(), after: format!("{after}{ellipsis}") }
    }
}
