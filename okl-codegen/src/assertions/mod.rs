//! Makes a failed `assert` stop its lane, and tell the runtime which one it was.
//!
//! No way to abort a kernel exists on every back end, and those that exist lose the device or the process. So a failure
//! leaves each function in turn by a jump, and the entry point stores its number in a status word:
//!
//! ```text
//! int at(int i) {           int at(int i, int *failure) {
//!   assert(i < 8);            if (!(i < 8)) { *failure = 1; goto stop; }
//!   return i;                 return i;
//! }                         stop: return 0; }
//!
//! y[at(t)] = 1;               value = at(t, &failure);
//!                             if (failure) goto stop;
//!                             y[value] = 1;
//!                           stop: if (failure) *status = failure;
//! ```
//!
//! The pass runs on scheduled code, and changes nothing where no assertion can be reached.

mod jumps;
mod votes;

use std::mem;

use okl_ir::Scalar;
use okl_ir::analysis::helpers_of;
use okl_ir::source::Span;
use okl_ir::tree::{
    Assertions, Body, Callee, Expr, ExprKind, FunctionId, Program, Stmt, StmtKind, SubKernel, Type, TypeKind, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::jumps::jump_at_failures;
use self::votes::Exit;

pub fn lower_assertions(program: &mut Program, entries: &mut [SubKernel]) {
    let mut file = File::default();
    let mut asserting_entries = Vec::new();
    for entry in entries {
        let numbers = file.survey(program, &entry.body);
        if !numbers.is_empty() {
            asserting_entries.push((entry, numbers));
        }
    }
    for (entry, numbers) in asserting_entries {
        let status = rewrite_entry(program, &file, entry);
        entry.assertions = Some(Assertions { status, numbers });
    }
    for &helper in &file.asserting_helpers {
        rewrite_helper(program, &file, helper);
    }
}

/// The entry points of a file share their helpers, and so the numbers of their assertions.
#[derive(Default)]
struct File {
    numbers: FxHashMap<Span, u32>,
    /// The helpers that hold an assertion, or call one that does.
    asserting_helpers: FxHashSet<FunctionId>,
}

impl File {
    /// Gives the assertions that `body` can reach, and notes the helpers on the way to them.
    fn survey(&mut self, program: &Program, body: &[Stmt]) -> Vec<(u32, Span)> {
        let helpers = helpers_of(program, body);
        let mut reached = Vec::new();
        for function_body in helpers.iter().map(|&helper| program.body_of(helper)).chain([body]) {
            function_body.walk_exprs(&mut |expr| {
                if let ExprKind::Call(Callee::Assert, _) = expr.kind {
                    let next = self.numbers.len() as u32 + 1;
                    reached.push((*self.numbers.entry(expr.span).or_insert(next), expr.span));
                }
            });
        }
        // Callees come first, so only recursion makes a second round find more.
        let mut is_growing = !reached.is_empty();
        while is_growing {
            is_growing = false;
            for &helper in &helpers {
                if self.may_fail(program.body_of(helper)) {
                    is_growing |= self.asserting_helpers.insert(helper);
                }
            }
        }
        reached.sort_by_key(|&(number, _)| number);
        reached.dedup();
        reached
    }

    fn may_fail(&self, body: &[Stmt]) -> bool {
        body.any_expr(&mut |expr| self.is_fallible_call(expr))
    }

    fn is_fallible_call(&self, expr: &Expr) -> bool {
        let is_assertion = matches!(expr.kind, ExprKind::Call(Callee::Assert, _));
        is_assertion || expr.called_helper().is_some_and(|helper| self.asserting_helpers.contains(&helper))
    }
}

fn rewrite_helper(program: &mut Program, file: &File, helper: FunctionId) {
    let mut body = program[helper].body.take().unwrap_or_default();
    let parameter = program.local("failure", Type::from(Scalar::I32).pointer(), Span::default());
    let failure = program.use_of(parameter).pointee();
    let stop = program.label("stop", Span::default());

    let mut whole = jump_at_failures(program, file, &mut body, failure, stop);
    whole.extend([statement(StmtKind::Block(body)), statement(StmtKind::Label(stop))]);
    let returns = &program[helper].returns;
    if !returns.is_void() && returns.kind != TypeKind::Unknown {
        whole.push(statement(StmtKind::Return(Some(program.zero(returns)))));
    }
    program[helper].parameters.push(parameter);
    program[helper].body = Some(whole);
}

/// Gives the parameter that points at the status word.
fn rewrite_entry(program: &mut Program, file: &File, entry: &mut SubKernel) -> VarId {
    let word = Type::from(Scalar::I32).requalified(|qualifiers| qualifiers.volatile = true);
    let status = program.local("status", word.pointer(), Span::default());
    let variable = program.local("failure", Scalar::I32.into(), Span::default());
    let failure = program.use_of(variable);
    let report = program.use_of(status).pointee().assign(failure.clone()).into_stmt();
    let stop = program.label("stop", Span::default());

    let mut body = mem::take(&mut entry.body);
    let mut whole = jump_at_failures(program, file, &mut body, failure.clone(), stop);
    let exit = Exit { failure, report, stop };
    if let Some(flag) = exit.take_together(program, &mut body) {
        entry.shared.push(flag);
    }
    whole.extend([
        Stmt::declare(variable, Some(Expr::int(0)), Span::default()),
        statement(StmtKind::Block(body)),
        statement(StmtKind::Label(stop)),
        Stmt::when(exit.failure, vec![exit.report], Span::default()),
    ]);
    entry.body = whole;
    status
}

fn statement(kind: StmtKind) -> Stmt {
    Stmt::new(kind, Span::default())
}
