//! The text that is being written, with its indentation and `#line` directives.

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::{Location, Sources, Span};
use okl_ir::tree::Program;

use super::columns::Anchor;
use super::dialect::Dialect;
use super::names::Names;
use crate::Target;

/// Deeper code is indented no further, so that the text grows only in step with the source.
const MAX_INDENTATION: usize = 40;

/// Where `#line` tells the back end's compiler which line of the OKL file it is reading.
#[derive(Clone, Copy, PartialEq)]
pub enum LineDirectives {
    Everywhere,
    /// Only at the code that is passed through unchecked, which is all that the compiler should complain of.
    AtForeignCode,
    Nowhere,
}

pub struct Printer<'a> {
    pub program: &'a Program,
    pub sources: &'a Sources,
    pub target: Target,
    pub dialect: &'static Dialect,
    pub names: Names,
    pub line_directives: LineDirectives,
    /// Whether a math function may be replaced with a SIMD form that rounds differently.
    pub uses_vector_math: bool,
    /// Whether all global memory is known to be coarse-grained, as AMD calls what only the device uses during a launch.
    pub has_coarse_grained_memory: bool,
    /// The places in the OKL file for the identifiers of the next line of code.
    pub anchors: Vec<Anchor<'a>>,
    /// How many braces are open.
    pub depth: usize,
    /// An error for each construct that the target cannot express.
    pub refusals: Vec<Diagnostic>,
    text: String,
    /// The file and line that the compiler takes the next line to be.
    presumed_line: Option<(&'a str, u32)>,
    /// The definitions that the text relies on, each after those that it relies on itself.
    support: Vec<String>,
}

impl<'a> Printer<'a> {
    pub fn new(program: &'a Program, sources: &'a Sources, target: Target, names: Names) -> Self {
        Self {
            program,
            sources,
            target,
            dialect: Dialect::of(target),
            names,
            line_directives: LineDirectives::Nowhere,
            uses_vector_math: false,
            has_coarse_grained_memory: false,
            anchors: Vec::new(),
            depth: 0,
            refusals: Vec::new(),
            text: String::new(),
            presumed_line: None,
            support: Vec::new(),
        }
    }

    /// The supporting definitions, and then the text.
    pub fn finish(self) -> String {
        let mut whole = String::new();
        for definition in &self.support {
            whole.extend(["\n", definition, "\n"]);
        }
        whole + &self.text
    }

    /// The text, without the supporting definitions.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Adds one or more lines.
    pub fn line(&mut self, text: &str) {
        if !self.anchors.is_empty() && !text.starts_with(['#', '/']) {
            return self.anchored_line(text);
        }
        for line in text.split('\n') {
            if !line.is_empty() {
                self.text.extend(std::iter::repeat_n("  ", self.depth.min(MAX_INDENTATION)));
            }
            self.append(line);
            self.append("\n");
        }
    }

    /// Adds text as it is.
    pub fn append(&mut self, text: &str) {
        self.text += text;
        if let Some((_, number)) = &mut self.presumed_line {
            *number = number.saturating_add(text.matches('\n').count() as u32);
        }
    }

    /// Pads the current line, or starts another, so that the compiler takes what follows to be at this place.
    pub fn move_to(&mut self, location: Location<'a>, column: usize) {
        let line_start = self.text.rfind('\n').map_or(0, |newline| newline + 1);
        let mut length = self.text.len() - line_start;
        let is_on_the_way = self.presumed_line == Some((location.path, location.line)) && length <= column;
        if !is_on_the_way {
            if length > 0 {
                self.append("\n");
            }
            self.presume_line(location.path, location.line);
            length = 0;
        }
        self.text.extend(std::iter::repeat_n(' ', column - length));
    }

    /// Adds `header {`, and indents what follows.
    pub fn open(&mut self, header: &str) {
        self.line(format!("{header} {{").trim_start());
        self.depth += 1;
    }

    /// Ends the indentation that [`open`](Self::open) began, and adds the line `closing`.
    pub fn close(&mut self, closing: &str) {
        self.depth -= 1;
        self.line(closing);
    }

    /// Tells the compiler that `span` is on the next line, or `lines_ahead` lines after that.
    pub fn line_directive(&mut self, span: Span, lines_ahead: u32) {
        let Some(location) = self.sources.locate(span) else { return };
        self.presume_line(location.path, location.line.saturating_sub(lines_ahead).max(1));
    }

    fn presume_line(&mut self, path: &'a str, number: u32) {
        match self.presumed_line {
            Some(presumed) if presumed == (path, number) => {}
            Some((presumed_path, _)) if presumed_path == path => self.text += &format!("#line {number}\n"),
            _ => self.text += &format!("#line {number} {}\n", quoted(path)),
        }
        self.presumed_line = Some((path, number));
    }

    /// Puts a definition at the top of the file, unless it is there already.
    pub fn require(&mut self, definition: &str) {
        if !self.support.iter().any(|known| known == definition) {
            self.support.push(definition.into());
        }
    }

    /// Reports a construct that the target cannot express.
    pub fn refuse(&mut self, span: Span, construct: &str, help: &str) {
        let message = format!("{} does not allow {construct}", self.target.name);
        self.refusals.push(Diagnostic::error(span, message).help(help));
    }
}

/// `text` as a C string literal.
fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for letter in text.chars() {
        match letter {
            // Two question marks may start a trigraph.
            '"' | '\\' | '?' => literal.extend(['\\', letter]),
            _ if letter.is_ascii_control() => literal += &format!("\\{:03o}", letter as u32),
            _ => literal.push(letter),
        }
    }
    literal + "\""
}
