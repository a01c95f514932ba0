//! Errors and warnings, shown the way rustc shows them.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::source::{Sources, Span};

/// How many macros or `#include` lines of a trail are shown.
const TRAIL_LENGTH: usize = 4;
/// How many characters of a source line are shown from the place to blame.
const LINE_REACH: usize = 100;
/// How many characters of a message are shown.
const MESSAGE_LENGTH: usize = 1000;

/// The result of a step that stops at its first error.
pub type Fallible<T> = Result<T, Box<Diagnostic>>;

/// Stops with an error at `span`.
pub fn fail<T>(span: Span, message: impl Into<String>) -> Fallible<T> {
    Err(Diagnostic::error(span, message).into())
}

/// Whether a diagnostic stops the build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// One message about one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// The place to blame.
    pub span: Span,
    message: String,
    code: Option<&'static str>,
    label: String,
    related: Vec<(Span, String)>,
    help: Vec<String>,
}

impl Diagnostic {
    /// An error at `span`.
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        let (related, help) = Default::default();
        Self {
            severity: Severity::Error,
            span,
            message: message.into(),
            code: None,
            label: String::new(),
            related,
            help,
        }
    }

    /// A warning at `span`.
    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    /// Names the kind of fault, as in `error[race]`.
    pub fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    /// Puts words beside the caret.
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Points at a second place.
    pub fn related(mut self, span: Span, label: impl Into<String>) -> Self {
        self.related.push((span, label.into()));
        self
    }

    /// Says what to do about it.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    /// Says what to do about it, if there is anything to say.
    pub fn optional_help(self, help: Option<impl Into<String>>) -> Self {
        help.into_iter().fold(self, Self::help)
    }

    /// The text that a user sees, with no colour and no final newline.
    pub fn render(&self, sources: &Sources) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut title = level.primary_title(prose(&self.message));
        if let Some(code) = self.code {
            title = title.id(code);
        }
        let place = sources.outermost(self.span);
        let main = excerpt(Group::with_title(title), sources, place, AnnotationKind::Primary, &self.label);
        let includes = sources.include_trail(place).map(|at| format!("included from {}:{}", at.path, at.line));
        let includes = shorten(includes.collect(), |count| format!("and through {count} more files"));
        let mut groups = vec![
            main.elements(includes.iter().map(|note| Level::NOTE.message(prose(note))))
                .elements(self.help.iter().map(|help| Level::HELP.message(prose(help)))),
        ];

        let macros = sources.macro_trail(self.span).map(|(name, span)| (span, format!("in the macro `{name}`")));
        let macros = shorten(macros.collect(), |count| (Span::default(), format!("and through {count} more macros")));
        let related = self.related.iter().map(|(span, label)| (sources.outermost(*span), label.clone()));
        for (span, note) in macros.into_iter().chain(related) {
            let group = Group::with_title(Level::NOTE.secondary_title(prose(&note)));
            groups.push(excerpt(group, sources, span, AnnotationKind::Context, ""));
        }
        Renderer::plain().term_width(2 * LINE_REACH).render(&groups)
    }
}

/// Adds the position of `span`, and its first line with the span underlined.
fn excerpt<'a>(group: Group<'a>, sources: &Sources, span: Span, kind: AnnotationKind, label: &str) -> Group<'a> {
    let Some(line) = sources.line(span) else { return group };
    let (before, rest) = line.text.split_at(line.offset);
    // The renderer counts the column in this, and clips it to the width.
    let mut text = printable(before);
    let shown = rest.char_indices().nth(LINE_REACH).map_or(rest, |(cut, _)| &rest[..cut]);
    let (marked, after) = shown.split_at(span.len().min(shown.len()));
    let start = text.len();
    text += &printable(marked);
    let underline = kind.span(start..text.len()).label((!label.is_empty()).then(|| prose(label)));
    text += &printable(after);
    if shown.len() < rest.len() {
        text += "...";
    }
    let snippet = Snippet::source(text).path(printable(line.location.path)).line_start(line.location.line as usize);
    group.element(snippet.annotation(underline))
}

/// Keeps the ends of a long trail, with `gap` of the number of steps left out between them.
fn shorten<T>(mut trail: Vec<T>, gap: impl FnOnce(usize) -> T) -> Vec<T> {
    if trail.len() > TRAIL_LENGTH {
        let middle = TRAIL_LENGTH - 2..trail.len() - 1;
        trail.splice(middle.clone(), [gap(middle.len())]);
    }
    trail
}

/// A message that may quote the user's text, made short and safe for a terminal.
fn prose(text: &str) -> String {
    let cut = text.char_indices().nth(MESSAGE_LENGTH).map_or(text.len(), |(cut, _)| cut);
    let lines: Vec<_> = text[..cut].lines().map(printable).collect();
    lines.join("\n") + if cut < text.len() { "..." } else { "" }
}

fn printable(text: &str) -> String {
    let steers_terminal = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c| c != '\t' && steers_terminal(c), "\u{fffd}")
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The distance takes quadratic time, and nobody types a name this long.
    if name.len() > 100 {
        return None;
    }
    let (lowercase, tolerance) = (name.to_lowercase(), (name.len() + 1) / 3);
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&lowercase, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}
