//! Keeps a CPU's stack frames small, since a worker thread's stack has a size that we neither choose nor know.
//!
//! ```text
//! for (...) {                        double (*const m)[2000000] = allocate(1);
//!   double m[2000000] = {7};         for (...) {
//!   y[i] = m[j];                       memset(m, 0, sizeof *m); (*m)[0] = 7;
//! }                                    y[i] = (*m)[j];
//!                                    }
//! ```
//!
//! A function's largest variables move to the heap until the deepest chain of calls from it fits a budget. One copy
//! then serves all lanes, which is right since they run one after another: a loop that declares one is not run as SIMD.

use std::cmp::Reverse;

use okl_ir::analysis::helpers_of;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::query::byte_size;
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Callee, Expr, ExprKind, FunctionId, Program, Stmt, StmtKind, SubKernel, Type, TypeKind, VarId,
};
use rustc_hash::FxHashMap;

/// The stack that a group should take at most, with the helpers that it calls.
const GROUP_BUDGET: u64 = 64 << 10;
/// The part of that which its helpers should take at most.
const HELPER_BUDGET: u64 = 32 << 10;
/// A variable of up to this size always stays on the stack.
const SMALL_BYTES: u64 = 1 << 10;
/// The most values that an initialiser may list, if it is to become assignments.
const MAX_ASSIGNMENTS: usize = 1024;
/// The most stack that a sub-kernel may take with what cannot move, such as a struct that is passed by value.
pub const MAX_STACK_BYTES: u64 = 1 << 20;

pub fn move_large_variables_to_heap(
    program: &mut Program,
    entries: &mut [SubKernel],
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut frames = Frames { program, helper_bytes: FxHashMap::default() };
    for entry in entries {
        for helper in helpers_of(frames.program, &entry.body) {
            frames.helper(helper);
        }
        let parameters: Vec<_> = entry.parameters().map(|capture| capture.variable).collect();
        let bytes = frames.shrink(&parameters, &mut entry.body, GROUP_BUDGET);
        if bytes > MAX_STACK_BYTES {
            let message =
                format!("this loop needs {bytes} bytes of a thread's stack, but the limit is {MAX_STACK_BYTES}");
            let help = "pass large structs by reference, and make large tables `static const`";
            diagnostics.push(Diagnostic::error(entry.span, message).help(help));
        }
    }
}

struct Frames<'a> {
    program: &'a mut Program,
    /// The stack that each finished helper takes, with those that it calls.
    helper_bytes: FxHashMap<FunctionId, u64>,
}

impl Frames<'_> {
    fn helper(&mut self, helper: FunctionId) {
        if self.helper_bytes.contains_key(&helper) {
            return;
        }
        let parameters = self.program[helper].parameters.clone();
        let mut body = self.program[helper].body.take();
        let bytes = match &mut body {
            Some(body) => self.shrink(&parameters, body, HELPER_BUDGET),
            None => 0,
        };
        self.program[helper].body = body;
        self.helper_bytes.insert(helper, bytes);
    }

    /// Moves variables until the function fits `budget`, or none is left to move. Gives the stack that it then takes.
    fn shrink(&mut self, parameters: &[VarId], body: &mut Vec<Stmt>, mut budget: u64) -> u64 {
        let mut deepest_call = 0;
        body.walk_exprs(&mut |expr| {
            let Some(callee) = expr.called_helper() else { return };
            match self.helper_bytes.get(&callee) {
                Some(&bytes) => deepest_call = deepest_call.max(bytes),
                // Callees are finished first, so this is a recursion, whose depth nobody knows.
                None => budget = 0,
            }
        });
        let variables = parameters.iter().copied().chain(body.declarations());
        let mut bytes = variables.map(|variable| self.size(variable)).fold(deepest_call, u64::saturating_add);

        self.keep_large_arrays_out_of_simd(body);
        let mut moved = Vec::new();
        for variable in self.movable_variables(body) {
            if bytes <= budget {
                break;
            }
            bytes -= self.size(variable);
            moved.push(variable);
        }
        if !moved.is_empty() {
            self.move_to_heap(&moved, body);
        }
        bytes.saturating_add(self.largest_temporary(body))
    }

    fn size(&self, variable: VarId) -> u64 {
        byte_size(self.program, &self.program[variable].ty)
    }

    /// A compiler gives a SIMD loop up to 64 copies of each array that it declares, all on the stack.
    fn keep_large_arrays_out_of_simd(&self, body: &mut [Stmt]) {
        body.rewrite_stmts(&mut |stmt| {
            let StmtKind::Loop(details) = &mut stmt.kind else { return };
            if !details.is_simd {
                return;
            }
            let mut variables = details.body.declarations();
            variables.retain(|&variable| self.program[variable].ty.is_aggregate());
            if variables.iter().map(|&variable| self.size(variable)).sum::<u64>() > SMALL_BYTES {
                details.is_simd = false;
            }
        });
    }

    /// The largest comes first.
    fn movable_variables(&self, body: &[Stmt]) -> Vec<VarId> {
        let mut movable = Vec::new();
        body.walk_stmts(&mut |stmt| {
            if let StmtKind::Declare(variable, init) = &stmt.kind
                && self.size(*variable) > SMALL_BYTES
                && init.as_ref().is_none_or(can_become_assignments)
            {
                movable.push(*variable);
            }
        });
        // A pass may have copied a declaration with its loop.
        movable.sort_by_key(|&variable| (Reverse(self.size(variable)), variable));
        movable.dedup();
        movable
    }

    /// The allocations go at the top of the function, so that no jump passes one and no loop repeats one.
    fn move_to_heap(&mut self, variables: &[VarId], body: &mut Vec<Stmt>) {
        let mut places = FxHashMap::default();
        let mut allocations = Vec::new();
        for &variable in variables {
            let original = self.program[variable].clone();
            let pointer = self.program.local(original.name, original.ty.mutable().pointer().constant(), original.span);
            self.program[pointer].alignment = original.alignment;
            allocations.push(Stmt::new(StmtKind::Allocate(pointer, Expr::int(1)), original.span));
            places.insert(variable, self.program.use_of(pointer).pointee());
        }
        body.rewrite_exprs(&mut |expr| {
            if let Some(place) = expr.variable().and_then(|variable| places.get(&variable)) {
                *expr = place.clone();
            }
        });
        body.rewrite_stmts(&mut |stmt| {
            if let StmtKind::Declare(variable, init) = &stmt.kind
                && let Some(place) = places.get(variable)
            {
                stmt.kind = StmtKind::Block(self.initialization(place, init.as_ref()));
            }
        });
        body.splice(0..0, allocations);
    }

    fn initialization(&mut self, place: &Expr, init: Option<&Expr>) -> Vec<Stmt> {
        let mut statements = Vec::new();
        let Some(init) = init else { return statements };
        if init.parts().is_some() {
            let address = self.program.address_of(place.clone()).cast(Type::from(TypeKind::Void).pointer());
            let arguments = vec![address, Expr::int(0), Expr::int(byte_size(self.program, &place.ty).into())];
            let clear = ExprKind::Call(Callee::Foreign("__builtin_memset".into()), arguments);
            statements.push(Expr::new(clear, TypeKind::Void.into(), Span::default()).into_stmt());
        }
        self.assign_parts(place.clone(), init, &mut statements);
        statements
    }

    fn assign_parts(&self, place: Expr, value: &Expr, statements: &mut Vec<Stmt>) {
        let Some(parts) = value.parts() else {
            statements.push(place.assign(value.clone()).into_stmt());
            return;
        };
        for (position, part) in parts {
            let part_place = if place.ty.is_array() {
                place.clone().index(Expr::int(position as i128))
            } else {
                self.program.member(place.clone(), position)
            };
            self.assign_parts(part_place, part, statements);
        }
    }

    /// The size of the largest value that has no variable: a helper's result, or a braced list within an expression.
    fn largest_temporary(&self, body: &[Stmt]) -> u64 {
        let mut largest = 0;
        body.walk_stmts(&mut |stmt| {
            let is_built_in_place = matches!(&stmt.kind, StmtKind::Declare(_, Some(init)) if init.parts().is_some());
            if is_built_in_place {
                return;
            }
            for expr in stmt.exprs() {
                expr.walk(&mut |part| {
                    if matches!(part.kind, ExprKind::Call(..) | ExprKind::List(_) | ExprKind::Union(..)) {
                        largest = largest.max(byte_size(self.program, &part.ty));
                    }
                });
            }
        });
        largest
    }
}

/// An array cannot be assigned, so a string that initialises one cannot become an assignment.
fn can_become_assignments(init: &Expr) -> bool {
    let mut assignments = 0;
    let mut pending = vec![init];
    while let Some(value) = pending.pop() {
        match value.parts() {
            Some(parts) => pending.extend(parts.map(|(_, part)| part)),
            None if value.ty.is_array() => return false,
            None => assignments += 1,
        }
    }
    assignments <= MAX_ASSIGNMENTS
}
