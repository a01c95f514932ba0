//! What the vectoriser has made of a sub-kernel for the CPU.

use crate::source::Span;

#[derive(Debug, Default)]
pub struct Vectorization {
    /// Whether its code uses the library of vectors, and whether it uses the math functions there.
    pub has_vectors: bool,
    pub calls_math: bool,
    /// Whether the shape of its tiles may help the cache, as it does in a transposition or a product.
    pub may_reuse_tiles: bool,
    /// One for each loop over lanes. A loop of the source may have been cut into several.
    pub remarks: Vec<LoopRemark>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoopRemark {
    pub span: Span,
    pub verdict: Verdict,
}

/// Each reason completes the sentence "This line ...".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// It runs `parts` vectors of `width` lanes at a time.
    Vectorized {
        width: u64,
        parts: u64,
    },
    /// It is so plain that the C++ compiler vectorises it, and does that better.
    LeftToCompiler,
    OneLane,
    Prevented(Span, &'static str),
    /// Vectors would be no faster, chiefly for this reason.
    Unprofitable(Option<(Span, &'static str)>),
}
