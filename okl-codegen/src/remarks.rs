//! Tells the user what the vectoriser made of each loop.

use okl_ir::source::{Sources, Span};
use okl_ir::tree::{SubKernel, Verdict};

/// One line for each loop, or several if its pieces fared differently.
pub fn describe(sub_kernels: &[SubKernel], sources: &Sources) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for remark in sub_kernels.iter().flat_map(|sub_kernel| &sub_kernel.vectorization.remarks) {
        let line = format!("{}: {}", place(remark.span, sources), verdict(remark.verdict, sources));
        if lines.last() != Some(&line) {
            lines.push(line);
        }
    }
    lines
}

fn verdict(verdict: Verdict, sources: &Sources) -> String {
    match verdict {
        Verdict::Vectorized { width, parts: 1 } => format!("vectorised, {width} lanes at a time"),
        Verdict::Vectorized { width, parts } => format!("vectorised, {parts} vectors of {width} lanes at a time"),
        Verdict::LeftToCompiler => "left for the C++ compiler to vectorise".into(),
        Verdict::OneLane => "not vectorised: only one lane runs it".into(),
        Verdict::Prevented(span, reason) => format!("not vectorised: {} {reason}", place(span, sources)),
        Verdict::Unprofitable(None) => "not vectorised: vectors would be no faster".into(),
        Verdict::Unprofitable(Some((span, reason))) => {
            format!("not vectorised: vectors would be no faster, since {} {reason}", place(span, sources))
        }
    }
}

fn place(span: Span, sources: &Sources) -> String {
    match sources.locate(span) {
        Some(location) => format!("{}:{}", location.path, location.line),
        None => "generated code".into(),
    }
}
