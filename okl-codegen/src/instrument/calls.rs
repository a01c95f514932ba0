//! Calls of helpers, of atomic operations, of the library and of foreign code.

use std::mem;

use okl_ir::Scalar;
use okl_ir::library::{Math, Shape};
use okl_ir::source::Span;
use okl_ir::tree::{AtomicOp, Callee, Expr, ExprKind, FunctionId, Storage, Type, TypeKind};
use okl_sanitizer::debug_info::{Access, Contents, Event, Purpose};

use super::Rewriter;
use super::barriers::COUNT_ARRIVALS;
use super::code::{Value, address_of, call, convert_pointer, number, sequence, taint_type, void_call};
use super::places::AccessKind;

impl Rewriter<'_> {
    pub(super) fn call(&mut self, mut expr: Expr) -> Value {
        let span = expr.span;
        let ExprKind::Call(callee, arguments) = &mut expr.kind else { return self.with_instrumented_operands(expr) };
        match (&*callee, &mut arguments[..]) {
            (&Callee::Function(helper), _) if self.program[helper].body.is_some() => {
                self.helper_call(helper, mem::take(arguments), expr.ty, span)
            }
            (&Callee::Atomic(op), _) => self.atomic_call(op, expr),
            (&Callee::Math(math), _) => self.math_call(math, expr),
            (Callee::Assert, [condition]) => {
                let holds = self.condition(condition.take().convert(Scalar::Bool));
                Value::untainted(void_call("okl_assert", [self.site(span, Event::Assertion), holds]))
            }
            (Callee::Printf, _) => self.printf_call(expr),
            (Callee::Foreign(name), [arrivals]) if &**name == COUNT_ARRIVALS => {
                Value::untainted(void_call(COUNT_ARRIVALS, [self.barrier_site(span), arrivals.take()]))
            }
            // A call that has no place is one of our own.
            (Callee::Foreign(_), _) if span == Span::default() => self.with_instrumented_operands(expr),
            (Callee::Foreign(name), [to, from, bytes]) if to.ty.decayed().is_pointer() && is_byte_function(name) => {
                let is_memset = name.ends_with("memset");
                Value::untainted(self.byte_function_call(is_memset, [to, from, bytes].map(Expr::take), span))
            }
            _ => self.foreign_call(expr),
        }
    }

    /// All the counts of one barrier share a site.
    fn barrier_site(&mut self, span: Span) -> Expr {
        let sites = &self.file.debug_info.sites;
        match sites.iter().rposition(|site| site.span == span && matches!(site.event, Event::Barrier)) {
            Some(known) => number(known),
            None => self.site(span, Event::Barrier),
        }
    }

    fn helper_call(&mut self, helper: FunctionId, arguments: Vec<Expr>, ty: Type, span: Span) -> Value {
        let mut steps = Vec::new();
        let mut values = Vec::new();
        let mut taints = Vec::new();
        for argument in arguments {
            let value = self.value(argument);
            values.push(self.evaluate_now(value.expr, &mut steps));
            taints.push(self.merged(&value.taints));
        }
        if self.helper_span.is_none() {
            steps.push(void_call("okl_set_call", [self.site(span, Event::Call)]));
        }
        let copy = Callee::Function(self.file.instrumented_helper(self.program, helper));
        let result = sequence(steps, Expr::new(ExprKind::Call(copy, [values, taints].concat()), ty, span));
        if result.ty.is_void() {
            return Value::untainted(result);
        }
        let taint = self.new_taint();
        let take_taint = self.program.use_of(taint).assign(call("okl_returned_taint", [], taint_type()));
        Value { expr: self.followed_by(result, take_taint), taints: vec![taint] }
    }

    fn math_call(&mut self, math: Math, expr: Expr) -> Value {
        if let Shape::Split(_) = math.shape() {
            return self.writing_call(expr, 1, AccessKind::Write);
        }
        let span = expr.span;
        let value = self.with_instrumented_operands(expr);
        // These only choose among their arguments, and an infinity is a common one.
        let makes_no_new_value =
            matches!(math, Math::Min | Math::Max | Math::Fmin | Math::Fmax | Math::Abs | Math::Fabs);
        if makes_no_new_value { value } else { self.expect_finite(value, span, "gives") }
    }

    fn atomic_call(&mut self, op: AtomicOp, mut expr: Expr) -> Value {
        // In `@atomic seen = flag[0]`, it is the read of the operand that is meant to be atomic.
        let is_to_own_variable = expr.operands().next().is_some_and(|address| self.is_address_of_own_variable(address));
        let reads_atomically = op == AtomicOp::Exchange && is_to_own_variable;
        if op == AtomicOp::CompareExchange
            && let Some(seen) = expr.operands_mut().nth(1)
        {
            *seen = convert_pointer("okl_escape", seen.take());
        }
        self.with_atomicity(reads_atomically, |this| this.writing_call(expr, 0, AccessKind::Update))
    }

    /// Whether this is the address of a variable, or of a part of one, that no other lane can see.
    fn is_address_of_own_variable(&self, address: &Expr) -> bool {
        let ExprKind::Unary(_, place) = &address.unconverted().kind else { return false };
        place.whole_variable().is_some_and(|variable| self.program[variable].storage != Storage::Shared)
    }

    /// A call that writes through its argument at `pointer_position`.
    fn writing_call(&mut self, mut expr: Expr, pointer_position: usize, kind: AccessKind) -> Value {
        let span = expr.span;
        let ExprKind::Call(callee, arguments) = &mut expr.kind else { return self.with_instrumented_operands(expr) };
        let mut steps = Vec::new();
        let mut stored_taints = Vec::new();
        for (position, argument) in arguments.iter_mut().enumerate() {
            if position != pointer_position {
                let value = self.value(argument.take());
                *argument = self.evaluate_now(value.expr, &mut steps);
                stored_taints.extend(value.taints);
            }
        }
        let pointer = arguments[pointer_position].take();
        let place = pointer.unconverted().clone().pointee().at(span);
        let is_atomic = matches!(callee, Callee::Atomic(_));
        let write = self.with_atomicity(is_atomic, |this| this.begin_write(place, kind, &mut steps));
        arguments[pointer_position] = Expr { ty: pointer.ty, ..address_of(write.place) };

        // An atomic update gives the old value. A math function computes both its results from its argument.
        let is_update = kind == AccessKind::Update;
        let result_taints = if is_update { vec![write.old_taint] } else { stored_taints.clone() };
        if is_update && *callee != Callee::Atomic(AtomicOp::Exchange) {
            stored_taints.push(write.old_taint);
        }
        let end_write = void_call("okl_end_write", [self.merged(&stored_taints)]);
        Value { expr: sequence(steps, self.followed_by(expr, end_write)), taints: result_taints }
    }

    /// A replay evaluates the arguments, but prints nothing.
    fn printf_call(&mut self, mut expr: Expr) -> Value {
        let mut steps = Vec::new();
        for argument in expr.operands_mut() {
            if let ExprKind::String(_) = argument.unconverted().kind {
                continue;
            }
            let span = argument.span;
            let value = self.value(argument.take());
            let mut printed = self.require_initialized(value, span, Purpose::Output);
            if printed.ty.is_pointer() {
                printed = convert_pointer("okl_raw_address", printed);
            }
            *argument = self.evaluate_now(printed, &mut steps);
        }
        let is_replay = call("okl_is_replay", [], Scalar::Bool.into());
        Value::untainted(sequence(steps, is_replay.select(Expr::int(0), expr)))
    }

    /// `memset`, `memcpy` or `memmove`.
    fn byte_function_call(&mut self, is_memset: bool, arguments: [Expr; 3], span: Span) -> Expr {
        let [to, from, bytes] = arguments.map(|argument| {
            // Several rows are commonly copied by the address of the first, so it is not confined to that row.
            let value = match argument.unconverted() {
                array if array.ty.is_array() => self.first_element(array.clone()),
                _ => self.value(argument),
            };
            self.require_initialized(value, span, Purpose::Address)
        });
        let ty = Type::from(TypeKind::Void).pointer();
        let write_site = self.site_for_bytes(span, AccessKind::Write);
        if is_memset {
            return call("okl_memset", [write_site, to, from, bytes], ty);
        }
        let read_site = self.site_for_bytes(span, AccessKind::Read);
        call("okl_memmove", [write_site, to, read_site, from, bytes], ty)
    }

    fn site_for_bytes(&mut self, span: Span, kind: AccessKind) -> Expr {
        let access = Access { contents: Contents::Bytes, ..self.describe_access(&Scalar::U8.into(), kind) };
        self.site(span, Event::Access(access))
    }

    fn foreign_call(&mut self, mut expr: Expr) -> Value {
        let mut taints = Vec::new();
        for argument in expr.operands_mut() {
            let value = self.argument_of_foreign_code(argument.take());
            *argument = value.expr;
            taints.extend(value.taints);
        }
        Value { expr, taints }
    }

    /// Such code knows nothing of the sanitizer, so it gets plain addresses. Whatever it may write counts as written.
    pub(super) fn argument_of_foreign_code(&mut self, argument: Expr) -> Value {
        if let ExprKind::String(_) = argument.unconverted().kind {
            return Value::untainted(argument);
        }
        let span = argument.span;
        let value = self.value(argument);
        let Some(pointee) = value.expr.ty.pointee() else { return value };
        let conversion = if pointee.is_const() { "okl_raw_address" } else { "okl_escape" };
        let pointer = self.require_initialized(value, span, Purpose::Address);
        Value::untainted(convert_pointer(conversion, pointer))
    }
}

fn is_byte_function(name: &str) -> bool {
    matches!(name.trim_start_matches("__builtin_").trim_start_matches("std::"), "memcpy" | "memmove" | "memset")
}
