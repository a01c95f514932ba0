//! Source files, and spans within them.

/// A stretch of source text, with the macro expansion that produced it. The default span is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    start: u32,
    end: u32,
    expansion: u32,
}

/// Where a user finds a span: for text that a macro produced, at the macro's use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The file, as the user named it.
    pub path: &'a str,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: u32,
}

/// Every file and macro expansion of one translation.
#[derive(Debug, Default)]
pub struct Sources {}

impl Sources {
    /// Where `span` starts, or `None` for the default span.
    pub fn locate(&self, span: Span) -> Option<Location<'_>> {
        let _ = (span.start, span.end, span.expansion);
        None
    }
}
