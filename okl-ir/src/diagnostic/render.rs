//! Shows a diagnostic the way rustc does, with no colour and no final newline.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::Severity;
use super::located::{LINE_REACH, LocatedDiagnostic, NoteKind, SourceRange};

/// How many characters of a message are shown.
const MESSAGE_LENGTH: usize = 1000;

impl fmt::Display for LocatedDiagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut title = level.primary_title(prose(&self.message));
        if let Some(code) = &self.code {
            title = title.id(code);
        }
        let mut main = with_excerpt(Group::with_title(title), &self.range, AnnotationKind::Primary, &self.label);

        let mut groups = Vec::new();
        for note in &self.notes {
            let message = prose(&note.message);
            match (note.kind, &note.range) {
                (NoteKind::Help, _) => main = main.element(Level::HELP.message(message)),
                (NoteKind::Include, None) => main = main.element(Level::NOTE.message(message)),
                (NoteKind::Include, Some(range)) => {
                    let place = format!("{message} {}:{}", printable(&range.path), range.line);
                    main = main.element(Level::NOTE.message(place));
                }
                (NoteKind::Related, range) => {
                    let group = Group::with_title(Level::NOTE.secondary_title(message));
                    groups.push(with_excerpt(group, range, AnnotationKind::Context, ""));
                }
            }
        }
        groups.insert(0, main);
        f.write_str(&Renderer::plain().term_width(2 * LINE_REACH).render(&groups))
    }
}

/// Adds the position of `range`, and its first line with the range underlined.
fn with_excerpt<'a>(group: Group<'a>, range: &Option<SourceRange>, kind: AnnotationKind, label: &str) -> Group<'a> {
    let Some(range) = range else { return group };
    let excerpt = &range.excerpt;

    // The renderer counts the column in this text, so blanks stand for the start of a line that was too long to keep.
    let dropped = (range.column as usize).saturating_sub(1 + excerpt.before.chars().count());
    let mut text = " ".repeat(dropped) + &printable(&excerpt.before);
    let start = text.len();
    text += &printable(&excerpt.marked);
    let mut underline = kind.span(start..text.len());
    text += &printable(&excerpt.after);

    if !label.is_empty() {
        underline = underline.label(prose(label));
    }
    let snippet = Snippet::source(text).path(printable(&range.path)).line_start(range.line as usize);
    group.element(snippet.annotation(underline))
}

/// A message that may quote the user's text, made short and safe for a terminal.
fn prose(text: &str) -> String {
    let cut = text.char_indices().nth(MESSAGE_LENGTH).map_or(text.len(), |(cut, _)| cut);
    let lines: Vec<_> = text[..cut].lines().map(printable).collect();
    let ellipsis = if cut < text.len() { "..." } else { "" };
    lines.join("\n") + ellipsis
}

fn printable(text: &str) -> String {
    let steers_terminal = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c| c != '\t' && steers_terminal(c), "\u{fffd}")
}
