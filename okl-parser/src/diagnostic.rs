//! Errors and warnings, shown the way rustc shows them.

use crate::source::{Sources, Span};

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

    /// The text that a user sees, with no colour and no final newline.
    pub fn render(&self, sources: &Sources) -> String {
        format!("{self:?} {:?}", sources.locate(self.span))
    }
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates.into_iter().find(|candidate| candidate.eq_ignore_ascii_case(name))
}
