//! Calls of helpers, of atomic operations, of the library and of foreign code.

use okl_ir::Scalar;
use okl_ir::library::{Math, Shape};
use okl_ir::source::Span;
use okl_ir::tree::{AtomicOp, Callee, Expr, ExprKind, FunctionId, Storage, Type, TypeKind};

use super::code::{Value, after, ask, raw_address, tell, through};
use super::marks::{ATTEND, is_attendance};
use super::places::Use;
use super::{Rewriter, taint_type};
use okl_sanitizer::legend::{Access, Contents, Event, Purpose};

impl Rewriter<'_> {
    pub(super) fn call(&mut self, mut call: Expr) -> Value {
        let (span, is_attendance) = (call.span, is_attendance(&call));
        let ExprKind::Call(callee, arguments) = &mut call.kind else { return self.natively(call) };
        match (&*callee, &mut arguments[..]) {
            (_, [arrivals]) if is_attendance => Value::known(tell(ATTEND, [self.barrier_site(span), arrivals.take()])),
            (&Callee::Function(helper), _) if self.program[helper].body.is_some() => {
                self.helper_call(helper, std::mem::take(arguments), call.ty, span)
            }
            (&Callee::Atomic(op), _) => self.atomic(op, call),
            (Callee::Math(math), _) if matches!(math.shape(), Shape::Split(_)) => {
                self.writing_call(call, 1, Use::Write)
            }
            (Callee::Math(Math::Min | Math::Max | Math::Fmin | Math::Fmax | Math::Abs | Math::Fabs), _) => {
                self.natively(call)
            }
            (Callee::Math(_), _) => {
                let value = self.natively(call);
                self.finite(value, span, "gives")
            }
            (Callee::Assert, [condition]) => {
                let holds = self.decision(condition.take().convert(Scalar::Bool));
                Value::known(tell("okl_assert", [self.site(span, Event::Assertion), holds]))
            }
            (Callee::Printf, _) => self.printf(call),
            (Callee::Foreign(_), _) if span == Span::default() => self.natively(call),
            (Callee::Foreign(name), [to, from, bytes]) if to.ty.decayed().is_pointer() && is_byte_function(name) => {
                let is_fill = name.ends_with("memset");
                Value::known(self.byte_function(is_fill, [to, from, bytes].map(Expr::take), span))
            }
            _ => {
                let mut taints = Vec::new();
                for argument in arguments {
                    let value = self.for_foreign_code(argument.take());
                    *argument = value.expr;
                    taints.extend(value.taints);
                }
                Value { expr: call, taints }
            }
        }
    }

    /// All the marks of one barrier share a site.
    fn barrier_site(&mut self, span: Span) -> Expr {
        let sites = &self.file.legend.sites;
        let known = sites.iter().rposition(|site| site.span == span && matches!(site.event, Event::Barrier));
        known.map_or_else(|| self.site(span, Event::Barrier), super::code::number)
    }

    fn helper_call(&mut self, helper: FunctionId, arguments: Vec<Expr>, ty: Type, span: Span) -> Value {
        let (mut steps, mut values, mut taints) = (Vec::new(), Vec::new(), Vec::new());
        for argument in arguments {
            let value = self.value(argument);
            values.push(self.hold(value.expr, &mut steps));
            taints.push(self.merged(&value.taints));
        }
        if self.helper.is_none() {
            steps.push(tell("okl_call", [self.site(span, Event::Call)]));
        }
        let copy = Callee::Function(self.file.helper(self.program, helper));
        let call = after(steps, Expr::new(ExprKind::Call(copy, [values, taints].concat()), ty, span));
        if call.ty.is_void() {
            return Value::known(call);
        }
        let taint = self.new_taint();
        let note = self.program.use_of(taint).assign(ask("okl_returned_taint", [], taint_type()));
        Value { expr: self.followed_by(call, note), taints: vec![taint] }
    }

    fn atomic(&mut self, op: AtomicOp, mut call: Expr) -> Value {
        let Some(address) = call.operands().next() else { return self.natively(call) };
        let variable = address.unconverted().operands().next().and_then(Expr::whole_variable);
        let is_local = matches!(address.unconverted().kind, ExprKind::Unary(..))
            && variable.is_some_and(|variable| self.program[variable].storage != Storage::Shared);
        // In `@atomic seen = flag[0]` it is the read that is meant to be atomic.
        let outer = std::mem::replace(&mut self.is_atomic, op == AtomicOp::Exchange && is_local);
        if let (AtomicOp::CompareExchange, Some(seen)) = (op, call.operands_mut().nth(1)) {
            *seen = through("okl_lend", seen.take());
        }
        let value = self.writing_call(call, 0, Use::Update);
        self.is_atomic = outer;
        value
    }

    /// A call that writes through its argument at `position`.
    fn writing_call(&mut self, mut call: Expr, position: usize, usage: Use) -> Value {
        let (span, mut steps, mut taints) = (call.span, Vec::new(), Vec::new());
        let ExprKind::Call(callee, arguments) = &mut call.kind else { return self.natively(call) };
        for (_, argument) in arguments.iter_mut().enumerate().filter(|(at, _)| *at != position) {
            let value = self.value(argument.take());
            *argument = self.hold(value.expr, &mut steps);
            taints.extend(value.taints);
        }
        let pointer = arguments[position].take();
        let (ty, outer) =
            (pointer.ty.clone(), std::mem::replace(&mut self.is_atomic, matches!(callee, Callee::Atomic(_))));
        let opened = self.open(pointer.unconverted().clone().pointee().at(span), usage, &mut steps);
        self.is_atomic = outer;
        arguments[position] = Expr { ty, ..raw_address(opened.place) };
        let old = Vec::from_iter((usage == Use::Update).then_some(opened.taint));
        if *callee != Callee::Atomic(AtomicOp::Exchange) {
            taints.extend(&old);
        }
        let close = tell("okl_close", [self.merged(&taints)]);
        Value { expr: after(steps, self.followed_by(call, close)), taints: if old.is_empty() { taints } else { old } }
    }

    /// A replay does all but print.
    fn printf(&mut self, mut call: Expr) -> Value {
        let mut steps = Vec::new();
        for argument in
            call.operands_mut().filter(|argument| !matches!(argument.unconverted().kind, ExprKind::String(_)))
        {
            let (span, value) = (argument.span, self.value(argument.take()));
            let known = self.decided(value, span, Purpose::Output);
            *argument = self.hold(if known.ty.is_pointer() { through("okl_real", known) } else { known }, &mut steps);
        }
        Value::known(after(steps, ask("okl_is_replay", [], Scalar::Bool.into()).select(Expr::int(0), call)))
    }

    fn byte_function(&mut self, is_fill: bool, arguments: [Expr; 3], span: Span) -> Expr {
        let [to, from, bytes] = arguments.map(|argument| {
            // Whole rows are commonly copied by their first element's address.
            let value = match argument.unconverted() {
                array if array.ty.is_array() => self.first_element(array.clone()),
                _ => self.value(argument),
            };
            self.decided(value, span, Purpose::Address)
        });
        let mut site = |usage| {
            let access = Access { contents: Contents::Bytes, ..self.access(&Scalar::U8.into(), usage) };
            self.site(span, Event::Access(access))
        };
        let ty = Type::from(TypeKind::Void).pointer();
        match is_fill {
            true => ask("okl_memset", [site(Use::Write), to, from, bytes], ty),
            false => ask("okl_memmove", [site(Use::Write), to, site(Use::Read), from, bytes], ty),
        }
    }
}

fn is_byte_function(name: &str) -> bool {
    matches!(name.trim_start_matches("__builtin_").trim_start_matches("std::"), "memcpy" | "memmove" | "memset")
}
