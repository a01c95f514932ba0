//! What `okl check` has found, shown to a person as it comes or to a program at the end.

use anyhow::Result;
use occa_runtime::{Diagnostic, Mode, Note, NoteKind, Severity, SourceRange};
use serde_json::{Value, json};

use crate::report::{self, Malformed};

pub struct Verdict {
    is_json: bool,
    /// In their JSON form.
    diagnostics: Vec<Value>,
    errors: usize,
    warnings: usize,
}

impl Verdict {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, diagnostics: Vec::new(), errors: 0, warnings: 0 }
    }

    /// Adds a diagnostic that only `modes` give, or that all give if that is `None`.
    pub fn add(&mut self, diagnostic: &Diagnostic, modes: Option<&[Mode]>) {
        match diagnostic.severity {
            Severity::Error => self.errors += 1,
            Severity::Warning => self.warnings += 1,
        }
        let names: Option<Vec<_>> = modes.map(|modes| modes.iter().map(|mode| mode.name()).collect());
        if self.is_json {
            self.diagnostics.push(diagnostic_to_json(diagnostic, names));
        } else if let Some(names) = names {
            report::say(format_args!("{diagnostic}\nnote: only for {}\n\n", names.join(", ")));
        } else {
            report::say(format_args!("{diagnostic}\n\n"));
        }
    }

    pub fn add_all(&mut self, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            self.add(diagnostic, None);
        }
    }

    /// Runs one check. If it fails and no error says why, as with a missing file, the JSON gets one that does.
    pub fn record(&mut self, check: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let errors_before = self.errors;
        let outcome = check(self);
        if let Err(failure) = &outcome
            && self.is_json
            && self.errors == errors_before
        {
            self.add(&Diagnostic::unplaced(Severity::Error, format!("{failure:#}")), None);
        }
        outcome
    }

    /// Prints the JSON, if that was asked for and the command line made sense, and passes the outcome on.
    pub fn conclude(self, outcome: Result<()>) -> Result<()> {
        let is_malformed = outcome.as_ref().is_err_and(|failure| failure.is::<Malformed>());
        if !self.is_json || is_malformed {
            return outcome;
        }
        let printed = report::print_json(&json!({
            "passed": outcome.is_ok(),
            "errors": self.errors,
            "warnings": self.warnings,
            "diagnostics": self.diagnostics,
        }));
        outcome.and(printed)
    }
}

fn diagnostic_to_json(diagnostic: &Diagnostic, only_for: Option<Vec<&str>>) -> Value {
    let severity = match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    };
    json!({
        "severity": severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
        "range": diagnostic.range.as_ref().map(range_to_json),
        "label": diagnostic.label,
        "notes": diagnostic.notes.iter().map(note_to_json).collect::<Vec<_>>(),
        "only_for": only_for,
        "rendered": diagnostic.to_string(),
    })
}

fn note_to_json(note: &Note) -> Value {
    let kind = match note.kind {
        NoteKind::Help => "help",
        NoteKind::Include => "include",
        _ => "related",
    };
    json!({ "kind": kind, "message": note.message, "range": note.range.as_ref().map(range_to_json) })
}

fn range_to_json(range: &SourceRange) -> Value {
    json!({
        "path": range.path,
        "line": range.line,
        "column": range.column,
        "end_line": range.end_line,
        "end_column": range.end_column,
    })
}
