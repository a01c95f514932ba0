//! Pragmas, each of which applies to the statement after it.

use okl_ir::diagnostic::Severity;
use okl_ir::tree::{Loop, Stmt, StmtKind, Unroll};

use crate::check::Checker;
use crate::syntax::{self, Pragma};

/// A larger count is cut down to this.
const MAX_UNROLL: i128 = 1 << 16;

impl<'a> Checker<'a> {
    /// Applies `pragma` to the `statements` that the statement after it has become.
    pub(super) fn apply_pragma(&mut self, pragma: &'a Pragma, mut statements: Vec<Stmt>) -> Vec<Stmt> {
        let words: Vec<_> = pragma.text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let unroll = match (&words[..], &pragma.unroll_count) {
            (["omp", "atomic" | "critical", ..], _) => return self.atomic(statements, pragma.span),
            (_, Some(count)) => self.unroll_count(count),
            (["unroll", ..], None) => Some(Unroll::Fully),
            (["nounroll"], None) => Some(Unroll::By(1)),
            _ => {
                if only_tunes(&words) {
                    pass_on(pragma, &words, &mut statements);
                }
                return statements;
            }
        };
        if unroll.is_some()
            && let Some(serial) = serial_loop(&mut statements)
        {
            serial.unroll = unroll;
        }
        statements
    }

    /// Works out the count of a `#pragma unroll`. A bad one only costs speed, so its errors are made warnings.
    fn unroll_count(&mut self, count: &'a syntax::Expr) -> Option<Unroll> {
        let reported_before = self.file.diagnostics.len();
        let count = self.scoped(|this| this.expr(count));
        for (_, diagnostic) in &mut self.file.diagnostics[reported_before..] {
            diagnostic.severity = Severity::Warning;
        }
        let count = self.program.evaluate(&count.ok()?)?.integer()?;
        (count >= 1).then_some(Unroll::By(count.min(MAX_UNROLL) as u64))
    }
}

/// The first words of the pragmas that only tune a compiler.
const TUNING_PRAGMAS: [&str; 17] = [
    "OPENCL",
    "STDC",
    "distribute",
    "forceinline",
    "inline",
    "ivdep",
    "loop",
    "message",
    "nofusion",
    "noinline",
    "noprefetch",
    "nounroll",
    "novector",
    "nv",
    "prefetch",
    "simd",
    "vector",
];

/// Whether a pragma, given as its words, only tunes the compiler that knows it. No other is passed on: OpenMP's mean
/// nothing on a GPU, and one such as `#pragma clang section` can make code run when a module is loaded.
fn only_tunes(words: &[&str]) -> bool {
    match words {
        ["GCC", second, ..] => ["diagnostic", "ivdep", "novector", "unroll"].contains(second),
        ["clang", second, ..] => ["diagnostic", "fp", "loop"].contains(second),
        [first, ..] => TUNING_PRAGMAS.contains(first),
        [] => false,
    }
}

/// Keeps a pragma for the back end's compiler. One that needs a loop is dropped unless a serial loop follows.
fn pass_on(pragma: &Pragma, words: &[&str], statements: &mut Vec<Stmt>) {
    let needs_loop = words.iter().any(|word| matches!(*word, "loop" | "ivdep" | "unroll"));
    if let Some(serial) = serial_loop(statements) {
        serial.pragmas.push(pragma.text.clone());
    } else if !needs_loop {
        statements.insert(0, Stmt::new(StmtKind::Pragma(pragma.text.clone()), pragma.span));
    }
}

/// The loop that a `for`, `while` or `do` has become, if that is what `statements` are.
fn serial_loop(statements: &mut [Stmt]) -> Option<&mut Loop> {
    let [stmt] = statements else {
        return None;
    };
    match &mut stmt.kind {
        StmtKind::Loop(serial) => Some(serial),
        // A block that only holds a loop's declarations has the span of that loop.
        StmtKind::Block(body) => {
            let last = body.last_mut().filter(|last| last.span == stmt.span)?;
            serial_loop(std::slice::from_mut(last))
        }
        _ => None,
    }
}
