//! Checks that braces pair up, and that brackets do not nest too deeply for the passes that recurse.

use okl_ir::diagnostic::{Diagnostic, Fallible};
use okl_ir::source::Sources;

use super::too_deep;
use crate::limits;
use crate::preprocess::{Kind, Symbol, Token};

pub(super) fn check(tokens: &[Token], sources: &Sources) -> Fallible<()> {
    let (mut braces, mut depth) = (Vec::new(), 0usize);
    let mut pairs = Vec::new();
    for token in tokens {
        match token.symbol {
            _ if token.kind == Kind::Pragma => {}
            // An unclosed quote has swallowed the rest of its line, so the parser's complaint will be the better one.
            _ if token.kind == Kind::Stray => return Ok(()),
            Symbol::OPEN_PAREN | Symbol::OPEN_BRACKET => depth += 1,
            Symbol::CLOSE_PAREN | Symbol::CLOSE_BRACKET => depth = depth.saturating_sub(1),
            Symbol::OPEN_BRACE => braces.push(token),
            Symbol::CLOSE_BRACE => match braces.pop() {
                Some(open) => pairs.push((open, token)),
                None => return Err(unopened(token, &pairs, sources).into()),
            },
            _ => {}
        }
        if depth + braces.len() > limits::NESTING {
            return too_deep(token.span);
        }
    }
    braces.last().map_or(Ok(()), |open| Err(unclosed(open, &pairs, sources).into()))
}

fn unclosed(open: &Token, pairs: &[(&Token, &Token)], sources: &Sources) -> Diagnostic {
    let inside = &pairs[pairs.partition_point(|(_, close)| std::ptr::from_ref(*close) < open)..];
    match first_misaligned(inside, sources) {
        Some((open, close)) => Diagnostic::error(open.span, "unclosed `{`")
            .related(close.span, "going by its indentation, this `}` belongs to an earlier `{`"),
        None => Diagnostic::error(open.span, "unclosed `{`"),
    }
}

fn unopened(close: &Token, pairs: &[(&Token, &Token)], sources: &Sources) -> Diagnostic {
    let error = Diagnostic::error(close.span, "this `}` has no `{`");
    match first_misaligned(pairs, sources) {
        Some((_, close)) => {
            error.related(close.span, "going by its indentation, the `{` of this `}` may be the missing one")
        }
        None => error,
    }
}

/// The first pair whose `}` starts a line that is indented differently from the line of its `{`.
fn first_misaligned<'t>(pairs: &[(&'t Token, &'t Token)], sources: &Sources) -> Option<(&'t Token, &'t Token)> {
    let indentation = |token: &Token| {
        let line = sources.line(token.span)?;
        // A line that ends with `) {` may continue a head that started further left.
        let head = line.text.get(..line.offset).filter(|head| head.len() < 1000)?;
        let continues = head.matches(')').count() > head.matches('(').count();
        (!continues).then(|| head.len() - head.trim_start().len())
    };
    pairs.iter().copied().filter(|(_, close)| close.starts_line).find(
        |(open, close)| matches!((indentation(open), indentation(close)), (Some(open), Some(close)) if open != close),
    )
}
