//! Built-in operations that are written as small helpers, each made on its first use.

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{AtomicOp, Callee, Expr, ExprKind, Function, Stmt, StmtKind, Type, TypeKind};

use crate::check::expressions::places::is_lvalue;
use crate::check::{Checked, Checker};

/// A helper's statements, and what it then returns.
type Generated = (Vec<Stmt>, Option<Expr>);

impl Checker<'_> {
    /// Calls the helper for `name` on `ty`, which `body` makes from its parameters.
    pub fn call_generated(
        &mut self,
        name: &'static str,
        ty: &Type,
        arguments: Vec<Expr>,
        span: Span,
        body: impl FnOnce(&mut Self, Vec<Expr>) -> Checked<Generated>,
    ) -> Checked<Expr> {
        let types = arguments.iter().map(|argument| argument.ty.unqualified());
        let key = (name, types.chain([ty.unqualified()]).collect::<Vec<_>>());
        if !self.generated.contains_key(&key) {
            let types = key.1.iter().take(arguments.len());
            let mut parameters = Vec::new();
            for (ty, letter) in types.zip('a'..) {
                parameters.push(self.program.local(letter.to_string(), ty.constant(), span));
            }
            let (mut body, value) =
                body(self, parameters.iter().map(|&parameter| self.program.use_of(parameter)).collect())?;
            let name = format!("{}_{name}", self.program.describe(&ty.unqualified())).into();
            let returns = value.as_ref().map_or(TypeKind::Void.into(), |value| value.ty.unqualified());
            body.extend(value.map(|value| Stmt::new(StmtKind::Return(Some(value)), span)));
            let function = self.program.add_function(Function { name, span, parameters, returns, body: Some(body) });
            self.generated.insert(key.clone(), function);
        }
        let function = self.generated[&key];
        Ok(Expr::new(
            ExprKind::Call(Callee::Function(function), arguments),
            self.program[function].returns.clone(),
            span,
        ))
    }

    /// `clamp`, `swap`, `sincos`, a maker of constants or one of CUDA's atomic functions, if that is what `name` and
    /// `arguments` ask for.
    pub fn utility(&mut self, name: &str, arguments: &[Expr], span: Span) -> Option<Checked<Expr>> {
        if arguments.iter().any(|argument| argument.ty.is_opaque()) {
            return None;
        }
        let values = arguments.to_vec();
        Some(match (name, arguments) {
            ("clamp", [value, low, high]) => self
                .math_call(Math::Max, None, vec![value.clone(), low.clone()], span)
                .and_then(|raised| self.math_call(Math::Min, None, vec![raised, high.clone()], span)),
            ("nan", [_]) => Ok(Expr::from(Constant::from_float(Scalar::F64, f64::NAN)).at(span)),
            ("nanf", [_]) => Ok(Expr::from(Constant::from_float(Scalar::F32, f64::NAN)).at(span)),
            ("INT32_C", [value]) => self.cast(value.clone(), &Scalar::I32.into(), span),
            ("UINT32_C", [value]) => self.cast(value.clone(), &Scalar::U32.into(), span),
            ("INT64_C", [value]) => self.cast(value.clone(), &Scalar::I64.into(), span),
            ("UINT64_C", [value]) => self.cast(value.clone(), &Scalar::U64.into(), span),
            ("swap", [a, b]) if a.ty.kind == b.ty.kind => self.swap(values, span),
            ("sincos" | "sincosf", [_, sine, _]) => {
                let scalar = sine.ty.element()?.scalar().filter(|scalar| scalar.is_float())?;
                self.sine_and_cosine(scalar.into(), values, span)
            }
            (_, [address, ..]) => {
                let op = atomic_named(name)
                    .filter(|&op| arguments.len() == 2 + usize::from(op == AtomicOp::CompareExchange))?;
                let scalar = address.ty.element()?.scalar()?;
                self.atomic_function(op, scalar, values, span)
            }
            _ => return None,
        })
    }

    /// The result of a cast to the type `to`, which must share no memory with its operand `value`.
    pub fn copy_of(&mut self, value: Expr, to: &Type, span: Span) -> Checked<Expr> {
        let ty = value.ty.unqualified();
        if ty.record().is_none() {
            let is_shared = is_lvalue(&value) && !ty.is_opaque();
            return Ok(if is_shared { Expr::new(ExprKind::Cast(Box::new(value)), ty, span) } else { value });
        }
        let is_fresh = matches!(value.kind, ExprKind::List(_) | ExprKind::Union(..) | ExprKind::Call(..));
        if !to.is_const() {
            if is_fresh {
                return Ok(Expr { ty, ..value });
            }
            if let Some(constant) = self.constant_value(&value) {
                return Ok(Expr { ty, span, ..constant });
            }
        }
        // C cannot cast a struct, so a helper copies it.
        let copy = self.call_generated("copy", &ty, vec![value], span, |_, mut given| Ok((Vec::new(), given.pop())))?;
        Ok(Expr { ty: if to.is_const() { ty.constant() } else { ty }, ..copy })
    }

    fn swap(&mut self, places: Vec<Expr>, span: Span) -> Checked<Expr> {
        let ty = places[0].ty.unqualified();
        let addresses = crate::check::all(
            places.into_iter().map(|place| self.writable(place).and_then(|place| self.address(place))),
        )?;
        self.call_generated("swap", &ty, addresses, span, |this, pointers| {
            let [a, b] = [0, 1].map(|at| pointers[at].clone().pointee());
            let first = this.program.local("first", ty.constant(), span);
            let moves = [a.clone().assign(b.clone()), b.assign(this.program.use_of(first))];
            Ok(([Stmt::declare(first, Some(a), span)].into_iter().chain(moves.map(Expr::into_stmt)).collect(), None))
        })
    }

    fn sine_and_cosine(&mut self, ty: Type, arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let types = [ty.clone(), ty.clone().pointer(), ty.clone().pointer()];
        let arguments =
            crate::check::all(arguments.into_iter().zip(&types).map(|(argument, ty)| self.convert(argument, ty)))?;
        self.call_generated("sincos", &ty, arguments, span, |this, parameters| {
            let stores = [Math::Sin, Math::Cos].into_iter().zip(&parameters[1..]).map(|(math, result)| {
                let value = this.math_call(math, None, vec![parameters[0].clone()], span)?;
                Ok(result.clone().pointee().assign(value).into_stmt())
            });
            Ok((stores.collect::<Checked<_>>()?, None))
        })
    }

    fn atomic_function(&mut self, op: AtomicOp, scalar: Scalar, mut arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let ty = Type::from(scalar);
        let target = self.writable(arguments[0].take().pointee())?;
        let operand_type = if let AtomicOp::Binary(op) = op {
            self.binary(op, target.clone(), target.clone(), span)?.ty
        } else {
            ty.clone()
        };
        arguments[0] = self.program.address_of(target);
        for operand in &mut arguments[1..] {
            *operand = self.convert(operand.take(), &operand_type)?;
        }
        if op != AtomicOp::CompareExchange && self.program.order_matters(&arguments[0], &arguments[1]) {
            // The operation evaluates its operand first, as an assignment does, but a call goes from left to right.
            let name = match op {
                AtomicOp::Binary(op) => op.word(),
                AtomicOp::Min => "min",
                AtomicOp::Max => "max",
                AtomicOp::Exchange | AtomicOp::CompareExchange => "exchange",
            };
            return self.call_generated(name, &ty, arguments, span, |_, parameters| {
                Ok((Vec::new(), Some(Expr::new(ExprKind::Call(Callee::Atomic(op), parameters), ty.clone(), span))))
            });
        }
        if op != AtomicOp::CompareExchange {
            return Ok(Expr::new(ExprKind::Call(Callee::Atomic(op), arguments), ty, span));
        }
        self.call_generated("atomicCAS", &ty, arguments, span, |this, mut parameters| {
            let seen = this.program.local("seen", ty.clone(), span);
            let expected = std::mem::replace(&mut parameters[1], this.program.address_of(this.program.use_of(seen)));
            let attempt = Expr::new(ExprKind::Call(Callee::Atomic(op), parameters), Scalar::Bool.into(), span);
            Ok((vec![Stmt::declare(seen, Some(expected), span), attempt.into_stmt()], Some(this.program.use_of(seen))))
        })
    }
}

fn atomic_named(name: &str) -> Option<AtomicOp> {
    Some(match name.strip_prefix("atomic")? {
        "Add" => AtomicOp::Binary(BinaryOp::Add),
        "Sub" => AtomicOp::Binary(BinaryOp::Sub),
        "And" => AtomicOp::Binary(BinaryOp::BitAnd),
        "Or" => AtomicOp::Binary(BinaryOp::BitOr),
        "Xor" => AtomicOp::Binary(BinaryOp::BitXor),
        "Min" => AtomicOp::Min,
        "Max" => AtomicOp::Max,
        "Exch" => AtomicOp::Exchange,
        "CAS" => AtomicOp::CompareExchange,
        _ => return None,
    })
}
