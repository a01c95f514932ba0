//! Evaluates expressions for a gang, from left to right.

use okl_ir::Scalar;
use okl_ir::library::{Math, Shape};
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::query::node_count;
use okl_ir::tree::{Callee, Expr, ExprKind, Intrinsic, Type};

use super::calls::inline_function;
use super::gang::Gang;
use super::value::{Attempt, Local, Number, Place, Value};

/// The most nodes of a loop, with its helpers written out. More would take too long to compile.
const MAX_NODES: usize = 12_000;
/// The most nodes that all lanes evaluate, whether or not any needs them, in order to spare a branch.
const MAX_SPECULATED_NODES: usize = 48;

impl Gang<'_> {
    pub fn visit_node(&mut self) -> Attempt<()> {
        self.cost.nodes += 1;
        if self.cost.nodes > MAX_NODES { self.refuse("makes the loop too long") } else { Ok(()) }
    }

    /// Evaluates `expr` for its effects alone.
    pub fn effect(&mut self, expr: &Expr) -> Attempt<()> {
        if let ExprKind::Binary(BinaryOp::Comma, first, second) = &expr.kind {
            self.effect(first)?;
            return self.effect(second);
        }
        self.evaluate(expr, false).map(drop)
    }

    pub fn value(&mut self, expr: &Expr) -> Attempt<Value> {
        self.evaluate(expr, true)
    }

    pub fn number(&mut self, expr: &Expr) -> Attempt<Number> {
        let value = self.value(expr)?;
        self.as_number(value)
    }

    fn as_number(&self, value: Value) -> Attempt<Number> {
        let Value::Number(number) = value else { return self.refuse("uses an address as a number") };
        Ok(number)
    }

    /// Evaluates several expressions in order. A value is saved if a later expression might change it.
    pub fn values(&mut self, exprs: &[&Expr]) -> Attempt<Vec<Value>> {
        let mut values = Vec::new();
        for (position, expr) in exprs.iter().enumerate() {
            let value = self.value(expr)?;
            let may_change = exprs[position + 1..].iter().any(|later| has_effects(later));
            values.push(if may_change { self.save_value(value)? } else { value });
        }
        Ok(values)
    }

    fn evaluate(&mut self, expr: &Expr, is_used: bool) -> Attempt<Value> {
        self.visit_node()?;
        match &expr.kind {
            ExprKind::Literal(..) if expr.ty.is_void() => Ok(Value::Void),
            ExprKind::Literal(..) | ExprKind::Null => Ok(Value::uniform(expr.clone())),
            ExprKind::Variable(_) if let Some(constant) = self.program.fold(expr) => {
                Ok(Value::uniform(constant.into()))
            }
            ExprKind::Variable(_) | ExprKind::Index(..) | ExprKind::Member(..) | ExprKind::Unary(UnaryOp::Deref, _) => {
                let place = self.place(expr)?;
                self.load(place)
            }
            ExprKind::Unary(UnaryOp::Address, place) => Ok(Value::Pointer(self.place(place)?)),
            ExprKind::Unary(op, target) if op.writes() => {
                let is_increment = matches!(op, UnaryOp::PreIncrement | UnaryOp::PostIncrement);
                let one = Expr::int(1).cast(target.ty.scalar().map_or(Scalar::I32, Scalar::promoted));
                let step = if is_increment { BinaryOp::Add } else { BinaryOp::Sub };
                let place = self.place(target)?;
                self.update(place, step, Number::Uniform(one), is_used, op.is_postfix())
            }
            ExprKind::Unary(op, operand) => {
                let operand = self.number(operand)?;
                Ok(Value::Number(self.unary(*op, operand)))
            }
            ExprKind::Binary(op, left, right) => self.operator(expr, *op, left, right),
            ExprKind::Assign(op, target, value) => self.assignment(*op, target, value, is_used),
            ExprKind::Conditional(condition, then, otherwise) => self.conditional(condition, then, otherwise, &expr.ty),
            ExprKind::Call(callee, arguments) => self.call(expr, callee, arguments, is_used),
            ExprKind::Convert(operand) | ExprKind::Cast(operand) => self.conversion(expr, operand),
            ExprKind::List(_) => Ok(Value::Aggregate(Place::Local(self.declare_from("list", &expr.ty, expr)?))),
            ExprKind::Temporary(value) => {
                Ok(Value::Pointer(Place::Local(self.declare_from("temporary", &value.ty.unqualified(), value)?)))
            }
            ExprKind::Union(..) => self.refuse("makes a union"),
            ExprKind::String(_) => self.refuse("uses a string"),
            ExprKind::Foreign(_) | ExprKind::ForeignMember(..) => self.refuse(super::obstacles::FOREIGN),
        }
    }

    /// Declares a variable with this initialiser.
    pub fn declare_from(&mut self, name: &str, ty: &Type, init: &Expr) -> Attempt<Local> {
        if !matches!(init.kind, ExprKind::List(_)) {
            let value = self.value(init)?;
            return self.declare_with(name, ty, value);
        }
        let local = self.declare(name, ty, true)?;
        self.initialize(Place::Local(local.clone()), init)?;
        Ok(local)
    }

    fn place(&mut self, expr: &Expr) -> Attempt<Place> {
        match &expr.kind {
            ExprKind::Variable(variable) => Ok(match self.bindings.get(variable) {
                Some(&object) => Place::Local(self.whole_object(object, &expr.ty)),
                None => Place::uniform(self.program.use_of(*variable)),
            }),
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.target(pointer),
            ExprKind::Index(base, index) => {
                let mut first = self.target(base)?;
                if has_effects(index) {
                    first = self.save_place("base", first);
                }
                let index = self.number(without_widening(index))?;
                self.advance(first, index)
            }
            ExprKind::Member(record, position) => {
                let record = self.place(record)?;
                self.member(record, *position)
            }
            _ => match self.value(expr)? {
                Value::Aggregate(place) => Ok(place),
                _ => self.refuse("uses a value as a place"),
            },
        }
    }

    /// What a pointer points at, or the first element of an array.
    fn target(&mut self, pointer: &Expr) -> Attempt<Place> {
        match self.value(pointer)? {
            Value::Pointer(target) => Ok(target),
            Value::Aggregate(array) => Ok(self.decay(array)),
            Value::Void | Value::Number(_) => self.refuse("uses a number as an address"),
        }
    }

    fn conversion(&mut self, expr: &Expr, operand: &Expr) -> Attempt<Value> {
        if expr.ty.is_void() {
            self.effect(operand)?;
            return Ok(Value::Void);
        }
        if expr.ty.is_pointer() && operand.ty.element().is_some() {
            let target = self.target(operand)?;
            return Ok(Value::Pointer(self.reinterpret(target, &expr.ty)?));
        }
        match (self.value(operand)?, expr.ty.scalar()) {
            (Value::Number(number), Some(to)) => Ok(Value::Number(self.convert(number, to))),
            (value @ Value::Aggregate(_), None) if expr.ty.kind == operand.ty.kind => Ok(value),
            (value, _) => self.on_uniform_addresses(expr, &[value]),
        }
    }

    /// An operation that takes or gives an address, and has no vector form.
    fn on_uniform_addresses(&self, expr: &Expr, operands: &[Value]) -> Attempt<Value> {
        let mut rebuilt = expr.clone();
        for (operand, value) in rebuilt.operands_mut().zip(operands) {
            let Some(uniform) = value.as_uniform() else {
                return self.refuse("compares or converts addresses that differ between lanes");
            };
            *operand = uniform;
        }
        Ok(Value::uniform(rebuilt))
    }

    fn operator(&mut self, expr: &Expr, op: BinaryOp, left: &Expr, right: &Expr) -> Attempt<Value> {
        match op {
            BinaryOp::Comma => {
                self.effect(left)?;
                return self.value(right);
            }
            BinaryOp::And if !self.can_speculate(right) => {
                return self.conditional(left, right, &Expr::boolean(false), &expr.ty);
            }
            BinaryOp::Or if !self.can_speculate(right) => {
                return self.conditional(left, &Expr::boolean(true), right, &expr.ty);
            }
            _ => {}
        }
        let right = if left.ty.is_pointer() { without_widening(right) } else { right };
        match self.values(&[left, right])?.as_slice() {
            [Value::Number(left), Value::Number(right)] => {
                Ok(Value::Number(self.binary(op, left.clone(), right.clone())))
            }
            [Value::Pointer(target), Value::Number(count)] => self.moved_pointer(target.clone(), op, count.clone()),
            operands => self.on_uniform_addresses(expr, operands),
        }
    }

    fn moved_pointer(&mut self, target: Place, op: BinaryOp, mut count: Number) -> Attempt<Value> {
        if op == BinaryOp::Sub {
            let signed = if count.scalar() <= Scalar::I32 { Scalar::I32 } else { Scalar::I64 };
            count = self.convert(count, signed);
            count = self.unary(UnaryOp::Minus, count);
        }
        Ok(Value::Pointer(self.advance(target, count)?))
    }

    fn assignment(&mut self, op: Option<BinaryOp>, target: &Expr, value: &Expr, is_used: bool) -> Attempt<Value> {
        let mut value = self.value(value)?;
        if is_used || has_effects(target) {
            value = self.save_value(value)?;
        }
        let place = self.place(target)?;
        if let Some(op) = op {
            let operand = self.as_number(value)?;
            return self.update(place, op, operand, is_used, false);
        }
        self.store(&place, value.clone(), false)?;
        Ok(value)
    }

    /// `place op= operand`, which gives the old value or the new one.
    fn update(
        &mut self,
        place: Place,
        op: BinaryOp,
        operand: Number,
        is_used: bool,
        gives_old: bool,
    ) -> Attempt<Value> {
        if !is_used && place.ty().scalar().is_some() && self.update_by_lane(&place, op, &operand) {
            return Ok(Value::Void);
        }
        let mut old = self.load(place.clone())?;
        if is_used {
            old = self.save_value(old)?;
        }
        let mut new = match old.clone() {
            Value::Pointer(target) => self.moved_pointer(target, op, operand)?,
            held => {
                let held = self.as_number(held)?;
                let scalar = held.scalar();
                let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
                let common = if is_shift { scalar.promoted() } else { scalar.common(operand.scalar()) };
                let left = self.convert(held, common);
                let right = if is_shift { operand } else { self.convert(operand, common) };
                let result = self.binary(op, left, right);
                Value::Number(self.convert(result, scalar))
            }
        };
        if is_used {
            new = self.save_value(new)?;
        }
        self.store(&place, new.clone(), false)?;
        Ok(if gives_old { old } else { new })
    }

    fn conditional(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr, ty: &Type) -> Attempt<Value> {
        let condition = self.number(condition)?;
        // A branch that all lanes take alike costs less than a slow arm that none of them needs.
        let skips_slow_arm = matches!(condition, Number::Uniform(_)) && (is_slow(then) || is_slow(otherwise));
        if ty.scalar().is_some() && !skips_slow_arm && self.can_speculate(then) && self.can_speculate(otherwise) {
            let then = self.number(then)?;
            let otherwise = self.number(otherwise)?;
            return Ok(Value::Number(self.select(condition, then, otherwise)));
        }
        let result = if ty.is_void() { None } else { Some(Place::Local(self.declare("chosen", ty, false)?)) };
        let arms = [then, otherwise];
        self.branch(condition, arms.len(), &mut |gang, arm| {
            let value = gang.value(arms[arm])?;
            result.as_ref().map_or(Ok(()), |result| gang.store(result, value, false))
        })?;
        result.map_or(Ok(Value::Void), |result| self.load(result))
    }

    fn call(&mut self, call: &Expr, callee: &Callee, arguments: &[Expr], is_used: bool) -> Attempt<Value> {
        let values = self.values(&arguments.iter().collect::<Vec<_>>())?;
        match callee {
            Callee::Function(helper) => self.inline(*helper, values),
            Callee::Math(math) if matches!(math.shape(), Shape::Split(_)) => self.refuse("calls `frexp` or `modf`"),
            Callee::Math(math) => {
                let numbers = values.into_iter().map(|value| self.as_number(value)).collect::<Attempt<_>>()?;
                let result = call.ty.scalar().expect("a math function gives a number");
                Ok(Value::Number(self.math(*math, numbers, result)))
            }
            Callee::Atomic(_) | Callee::Intrinsic(Intrinsic::PendingSum) => self.atomic(call, callee, values, is_used),
            Callee::Intrinsic(_) | Callee::Printf | Callee::Assert | Callee::Foreign(_) | Callee::ForeignMethod(_) => {
                self.refuse(super::obstacles::FOREIGN)
            }
        }
    }

    /// Whether lanes that would not evaluate `expr` may do so anyway, at little cost.
    fn can_speculate(&self, expr: &Expr) -> bool {
        let mut may_harm = |part: &Expr| match &part.kind {
            ExprKind::Index(_, index) => part.is_indirection() || index.literal().is_none(),
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => {
                divisor.ty.is_integer() && self.program.fold_integer(divisor).is_none_or(|divisor| divisor <= 0)
            }
            ExprKind::Call(Callee::Math(math), _) => inline_function(*math, Scalar::F64).is_none(),
            _ => part.is_indirection(),
        };
        node_count(expr) <= MAX_SPECULATED_NODES && !has_effects(expr) && !expr.any(&mut may_harm)
    }
}

fn is_slow(expr: &Expr) -> bool {
    expr.any(&mut |part| {
        matches!(
            part.kind,
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..)
                | ExprKind::Call(Callee::Math(Math::Sqrt | Math::Rsqrt), _)
        )
    })
}

fn has_effects(expr: &Expr) -> bool {
    expr.any(&mut |part| match &part.kind {
        ExprKind::Call(callee, _) => !callee.is_pure_builtin(),
        _ => part.written_place().is_some(),
    })
}

/// An index without a conversion to 64 bits, which addressing makes anyway and which would halve the lanes of a vector.
fn without_widening(index: &Expr) -> &Expr {
    match &index.kind {
        ExprKind::Convert(narrow) | ExprKind::Cast(narrow)
            if matches!(index.ty.scalar(), Some(Scalar::I64 | Scalar::U64)) && narrow.ty.is_integer() =>
        {
            without_widening(narrow)
        }
        _ => index,
    }
}
